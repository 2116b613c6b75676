//! Matrix, Firefall's reliable UDP. `docs/matrix.md` describes the wire format.

mod cipher;
mod client;
mod connection;
mod control;
mod datagram;
mod handshake;
mod limits;
mod login;
#[cfg(feature = "full")]
mod observer;
mod pacing;
mod packet;
mod receiver;
#[cfg(feature = "saving")]
mod saved;
mod seal;
mod segments;
mod send_queue;
mod sender;
mod sequence;
mod socket_ids;
mod zone;

pub use client::{Client, ClientState};
pub use connection::{Connection, Departure, SendError, TimeSignal};
pub use control::{Ack, Control};
pub use datagram::{Datagram, Packet, Packets};
pub use handshake::{Handshake, KISS_ID_OFFSET, KISS_LETTERS, SealAnswer, SealOffer, SocketId};
pub use limits::Limits;
pub use login::{Build, Login, MessageKind};
#[cfg(feature = "full")]
pub use observer::{Direction, Gap, Observer, Summary};
pub use packet::{
    Channel, DATAGRAM_BYTES_MAX, Data, Malformed, Mark, PAYLOAD_BYTES_MAX, SENT_DATAGRAM_BYTES_MAX,
};
pub use receiver::Inbox;
#[cfg(feature = "saving")]
pub use saved::SavedConnection;
pub use seal::{Seal, SealIssuer, SealSecret, TicketHash, short_hash};
pub use segments::split_segments;
pub use sequence::Sequence;
pub use socket_ids::{Grant, SocketIds};
pub use zone::Zone;
