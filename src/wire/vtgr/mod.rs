//! VTGR chunks: batches of RPCs, as recordings store them and live frames carry them.

mod arguments;
mod classes;
mod cursor;
mod decoder;
mod encoder;
mod half;
mod interner;
mod json_body;
mod layout;
mod lobby_calls;
mod rpc;
mod value;
mod value_codec;

pub use classes::base_class;
pub use cursor::{DecodeError, Fault};
pub use decoder::{Decoder, decode};
pub use encoder::{EncodeError, Encoder};
pub use layout::CHUNK_BYTES_MAX;
pub use lobby_calls::{
    INFO_SOURCES, info_in, lobby_info, remove_secrets, sanitise_ids_in_info, sanitise_markup,
};
pub use rpc::Rpc;
pub use value::Value;

/// The class of the RPCs that hold a relay room's traffic.
pub const ROOM_CLASS: &str = "MatrixRoom";
/// The entry of a recording's zip that holds its chunks. Viewers ask for it by name.
pub const DATA_NAME: &str = "data.bin";
