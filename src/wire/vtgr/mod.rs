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
pub use encoder::{Encoder, Unfit};
pub use layout::CHUNK_BYTES_MAX;
pub use lobby_calls::{
    INFO_SOURCES, defuse_ids_in_info, defuse_markup, info_in, lobby_info, remove_secrets,
};
pub use rpc::Rpc;
pub use value::Value;

/// The class of the RPCs that hold a relay room's traffic.
pub const ROOM_CLASS: &str = "MatrixRoom";
/// The entry of a recording's zip that holds its chunks. Viewers ask for it by name.
pub const DATA_NAME: &str = "data.bin";
