//! The handshake's messages, and the socket ID that it assigns.

use super::packet::Malformed;
use super::seal::TicketHash;
use super::sequence::Sequence;

pub const KISS_LETTERS: [u8; 4] = *b"KISS";
pub const KISS_ID_OFFSET: u32 = 8;
/// Opens the two fields that a sealed connection adds to KISS and to HUGG.
const SEAL_LETTERS: &[u8] = b"SEAL";

/// The four bytes that open every datagram of a connection, read as big-endian. Never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SocketId(pub u32);

impl SocketId {
    /// The shard that owns the connection. The kernel's steering program computes the same.
    pub fn shard(self, shard_count: usize) -> usize {
        self.0 as usize % shard_count
    }
}

/// A handshake message. On the wire, it follows four zero bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handshake {
    Poke { version: [u8; 4] },
    Hehe { id: SocketId },
    Kiss { id: SocketId, streaming_version: u16, seal: Option<SealOffer> },
    Hugg { start: Sequence, game_port: u16, seal: Option<SealAnswer> },
    Abort { reason: u8 },
}

/// A client's request to seal the connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SealOffer {
    pub ticket: TicketHash,
    pub random: [u8; 16],
}

/// The server's share of the key, and its proof that it knows the secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SealAnswer {
    pub random: [u8; 16],
    pub tag: [u8; 16],
}

impl Handshake {
    /// Trailing bytes are ignored, as the real client ignores them.
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Malformed> {
        let (letters, fields) = bytes.split_first_chunk().ok_or(Malformed::Handshake)?;
        let id = |bytes| SocketId(u32::from_be_bytes(bytes));
        Ok(match (letters, fields) {
            (b"POKE", &[a, b, c, d, ..]) => Self::Poke { version: [a, b, c, d] },
            (b"HEHE", &[a, b, c, d, ..]) => Self::Hehe { id: id([a, b, c, d]) },
            (&KISS_LETTERS, &[a, b, c, d, e, f, ref rest @ ..]) => Self::Kiss {
                id: id([a, b, c, d]),
                streaming_version: u16::from_be_bytes([e, f]),
                seal: parse_seal(rest)
                    .map(|[ticket, random]| SealOffer { ticket: TicketHash(ticket), random }),
            },
            (b"HUGG", &[a, b, c, d, ref rest @ ..]) => Self::Hugg {
                start: Sequence(u16::from_be_bytes([a, b])),
                game_port: u16::from_be_bytes([c, d]),
                seal: parse_seal(rest).map(|[random, tag]| SealAnswer { random, tag }),
            },
            (b"ABRT", &[reason, ..]) => Self::Abort { reason },
            _ => return Err(Malformed::Handshake),
        })
    }

    /// Appends the whole datagram.
    pub fn write(self, out: &mut Vec<u8>) {
        let mut put = |letters: &[u8; 4], first: &[u8], second: &[u8]| {
            for part in [&[0; 4], letters, first, second] {
                out.extend_from_slice(part);
            }
        };
        match self {
            Self::Poke { version } => put(b"POKE", &version, &[]),
            Self::Hehe { id } => put(b"HEHE", &id.0.to_be_bytes(), &[]),
            Self::Kiss { id, streaming_version, seal } => {
                put(&KISS_LETTERS, &id.0.to_be_bytes(), &streaming_version.to_be_bytes());
                write_seal(seal.map(|offer| [offer.ticket.0, offer.random]), out);
            }
            Self::Hugg { start, game_port, seal } => {
                put(b"HUGG", &start.0.to_be_bytes(), &game_port.to_be_bytes());
                write_seal(seal.map(|answer| [answer.random, answer.tag]), out);
            }
            Self::Abort { reason } => put(b"ABRT", &[reason], &[]),
        }
    }
}

fn parse_seal(trailer: &[u8]) -> Option<[[u8; 16]; 2]> {
    trailer.strip_prefix(SEAL_LETTERS)?.as_chunks().0.first_chunk().copied()
}

fn write_seal(fields: Option<[[u8; 16]; 2]>, out: &mut Vec<u8>) {
    if let Some(fields) = fields {
        out.extend_from_slice(SEAL_LETTERS);
        out.extend_from_slice(fields.as_flattened());
    }
}
