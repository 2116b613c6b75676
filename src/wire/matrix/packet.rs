//! The sizes and header of a packet, and how a data packet is written.

use super::sequence::Sequence;

/// The longest datagram that is accepted. The game's own client sends this size.
pub const DATAGRAM_BYTES_MAX: usize = 1400;
/// IPv6's minimum MTU, less the IP and UDP headers. A numbered packet cannot be split again, so a
/// path that silently dropped longer datagrams would end the connection.
pub const SENT_DATAGRAM_BYTES_MAX: usize = 1280 - 40 - 8;
/// The largest payload of a packet that Muster sends.
pub const PAYLOAD_BYTES_MAX: usize = SENT_DATAGRAM_BYTES_MAX - ID_BYTES - DATA_HEADER_BYTES;
pub(super) const ID_BYTES: usize = 4;
pub(super) const HEADER_BYTES: usize = 2;
pub(super) const DATA_HEADER_BYTES: usize = HEADER_BYTES + 2;
/// The largest packet that Muster accepts.
pub(super) const PACKET_BYTES_MAX: usize = 1392;
const _: () = assert!(ID_BYTES + PACKET_BYTES_MAX <= DATAGRAM_BYTES_MAX);

pub(super) const CHANNEL_SHIFT: u16 = 14;
pub(super) const MARK_SHIFT: u16 = 12;
pub(super) const SPLIT_BIT: u16 = 0x0800;
pub(super) const LENGTH_BITS: u16 = 0x07FF;

/// A channel that carries messages. There is no order between channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Channel {
    /// Channel 1: session messages such as Login. Each arrives once, in order.
    Matrix = 1,
    /// Channel 2: game messages. Each arrives once, in order.
    Reliable = 2,
    /// Channel 3: game messages that may be lost. One older than the newest is dropped.
    Unreliable = 3,
}

impl Channel {
    #[cfg(feature = "full")]
    pub(super) const ALL: [Self; 3] = [Self::Matrix, Self::Reliable, Self::Unreliable];

    pub(super) fn index(self) -> usize {
        self as usize - 1
    }
}

/// Why bytes were dropped unread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("the datagram is under 5 or over 1400 bytes")]
    DatagramSize,
    #[error("the handshake message is unknown or too short")]
    Handshake,
    #[error("a packet's length does not fit its channel or its datagram")]
    PacketLength,
    #[error("a packet has a flag that its channel does not allow")]
    Flags,
    #[error("a control message has the wrong size")]
    Control,
}

/// Selects the mask of a resent packet. It is not a count: resends run 3, 1, 2, 3, ...
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mark(pub(super) u8);

impl Mark {
    pub const ORIGINAL: Self = Self(0);

    /// The mark of a packet that has been sent `sendings` times already.
    pub fn after(sendings: u8) -> Self {
        match sendings {
            0 => Self::ORIGINAL,
            resend => Self((resend % 3 + 1) % 3 + 1),
        }
    }

    pub(super) fn index(self) -> usize {
        usize::from(self.0)
    }

    /// Appends a masked copy of `bytes`. Masking twice gives the original back.
    pub(super) fn append_masked(self, bytes: &[u8], out: &mut Vec<u8>) {
        match [0x00, 0xFF, 0xAA, 0xCC][self.index()] {
            0 => out.extend_from_slice(bytes),
            mask => out.extend(bytes.iter().map(|byte| byte ^ mask)),
        }
    }
}

/// A packet on channel 1, 2 or 3.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Data<'a> {
    pub channel: Channel,
    pub sequence: Sequence,
    pub mark: Mark,
    /// More pieces of the same message follow.
    pub split: bool,
    /// Still masked when parsed; not yet masked when given to `write`.
    pub payload: &'a [u8],
}

impl Data<'_> {
    pub fn write(&self, out: &mut Vec<u8>) {
        let header = (self.channel as u16) << CHANNEL_SHIFT
            | u16::from(self.mark.0) << MARK_SHIFT
            | if self.split { SPLIT_BIT } else { 0 }
            | (DATA_HEADER_BYTES + self.payload.len()) as u16;
        out.extend_from_slice(&header.to_be_bytes());
        out.extend_from_slice(&self.sequence.0.to_be_bytes());
        self.mark.append_masked(self.payload, out);
    }
}
