//! Channel 0: acks, clock messages, the close, and proofs of a new address.

use super::packet::{Channel, HEADER_BYTES, Malformed};
use super::sequence::Sequence;

const CLOSE: u8 = 0;
const KEEP_ALIVE: u8 = 1;
const MATRIX_ACK: u8 = 2;
const RELIABLE_ACK: u8 = 3;
const TIME_REQUEST: u8 = 4;
const TIME_REPLY: u8 = 5;
const PATH_CHALLENGE: u8 = 0x40;
const PATH_RESPONSE: u8 = 0x41;

/// The real client sends no more than this many, so its parser may not accept more either.
const SELECTIVE_ACKS_MAX: usize = 124;
pub(super) const ACK_BYTES_MAX: usize = HEADER_BYTES + 5 + 2 * SELECTIVE_ACKS_MAX;
pub(super) const TIME_REPLY_BYTES: usize = HEADER_BYTES + 17;

/// A message on channel 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control<'a> {
    Close,
    Ack(Ack<'a>),
    TimeRequest {
        client_time: u64,
    },
    TimeReply {
        client_time: u64,
        unix_micros: u64,
    },
    /// On a sealed connection, asks the client to show that it receives at a new address.
    PathChallenge([u8; 16]),
    PathResponse([u8; 16]),
    /// Keep-alives, MTU probes and unknown ids. They show that the peer is alive, and need no answer.
    Other {
        id: u8,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ack<'a> {
    pub channel: Channel,
    /// The next number that the acking side expects: the base of the sender's window.
    pub next: Sequence,
    /// This number and all before it have arrived. It may lag behind `next - 1`.
    pub through: Sequence,
    list: &'a [[u8; 2]],
}

impl Ack<'_> {
    /// Single numbers that arrived beyond a gap.
    pub fn selective(&self) -> impl Iterator<Item = Sequence> {
        self.list.iter().map(|word| Sequence(u16::from_be_bytes(*word)))
    }
}

impl<'a> Control<'a> {
    pub(super) fn parse(payload: &'a [u8]) -> Result<Self, Malformed> {
        let (&id, fields) = payload.split_first().ok_or(Malformed::Control)?;
        let sequence = |word: &[u8; 2]| Sequence(u16::from_be_bytes(*word));
        match id {
            CLOSE => Ok(Self::Close),
            MATRIX_ACK | RELIABLE_ACK => match fields.as_chunks() {
                ([next, through, list @ ..], []) => Ok(Self::Ack(Ack {
                    channel: if id == MATRIX_ACK { Channel::Matrix } else { Channel::Reliable },
                    next: sequence(next),
                    through: sequence(through),
                    list,
                })),
                _ => Err(Malformed::Control),
            },
            TIME_REQUEST => match fields.as_chunks() {
                ([time], []) => Ok(Self::TimeRequest { client_time: u64::from_le_bytes(*time) }),
                _ => Err(Malformed::Control),
            },
            TIME_REPLY => match fields.as_chunks() {
                ([client, server], []) => Ok(Self::TimeReply {
                    client_time: u64::from_le_bytes(*client),
                    unix_micros: u64::from_le_bytes(*server),
                }),
                _ => Err(Malformed::Control),
            },
            PATH_CHALLENGE if let Ok(token) = fields.try_into() => Ok(Self::PathChallenge(token)),
            PATH_RESPONSE if let Ok(token) = fields.try_into() => Ok(Self::PathResponse(token)),
            id => Ok(Self::Other { id }),
        }
    }

    pub fn id(&self) -> u8 {
        match *self {
            Self::Close => CLOSE,
            Self::Ack(ack) => ack_id(ack.channel),
            Self::TimeRequest { .. } => TIME_REQUEST,
            Self::TimeReply { .. } => TIME_REPLY,
            Self::PathChallenge(_) => PATH_CHALLENGE,
            Self::PathResponse(_) => PATH_RESPONSE,
            Self::Other { id } => id,
        }
    }
}

fn ack_id(channel: Channel) -> u8 {
    if channel == Channel::Matrix { MATRIX_ACK } else { RELIABLE_ACK }
}

fn write_header(id: u8, field_bytes: usize, out: &mut Vec<u8>) {
    let [high, low] = ((HEADER_BYTES + 1 + field_bytes) as u16).to_be_bytes();
    out.extend_from_slice(&[high, low, id]);
}

pub(super) fn write_close(out: &mut Vec<u8>) {
    write_header(CLOSE, 4, out);
    out.extend_from_slice(&[0; 4]);
}

pub(super) fn write_ack(
    channel: Channel,
    next: Sequence,
    held: impl ExactSizeIterator<Item = Sequence>,
    out: &mut Vec<u8>,
) {
    let held = held.take(SELECTIVE_ACKS_MAX);
    write_header(ack_id(channel), 4 + 2 * held.len(), out);
    for sequence in [next, next.previous()].into_iter().chain(held) {
        out.extend_from_slice(&sequence.0.to_be_bytes());
    }
}

pub(super) fn write_time_request(client_time: u64, out: &mut Vec<u8>) {
    write_header(TIME_REQUEST, 8, out);
    out.extend_from_slice(&client_time.to_le_bytes());
}

pub(super) fn write_time_reply(client_time: u64, unix_micros: u64, out: &mut Vec<u8>) {
    write_header(TIME_REPLY, 16, out);
    out.extend_from_slice(&client_time.to_le_bytes());
    out.extend_from_slice(&unix_micros.to_le_bytes());
}

pub(super) fn write_keep_alive(out: &mut Vec<u8>) {
    write_header(KEEP_ALIVE, 0, out);
}

pub(super) fn write_path_challenge(token: [u8; 16], out: &mut Vec<u8>) {
    write_header(PATH_CHALLENGE, token.len(), out);
    out.extend_from_slice(&token);
}

pub(super) fn write_path_response(token: [u8; 16], out: &mut Vec<u8>) {
    write_header(PATH_RESPONSE, token.len(), out);
    out.extend_from_slice(&token);
}
