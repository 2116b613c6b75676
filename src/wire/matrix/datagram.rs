//! Parses a datagram into a handshake message or packets.

use super::control::Control;
use super::handshake::{Handshake, SocketId};
use super::packet::{
    CHANNEL_SHIFT, Channel, DATAGRAM_BYTES_MAX, Data, HEADER_BYTES, LENGTH_BITS, MARK_SHIFT,
    Malformed, Mark, PACKET_BYTES_MAX, SPLIT_BIT,
};
use super::sequence::Sequence;

#[derive(Clone, Debug)]
pub enum Datagram<'a> {
    Handshake(Handshake),
    Game { id: SocketId, packets: Packets<'a> },
}

impl<'a> Datagram<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let (id, rest) = bytes
            .split_first_chunk()
            .filter(|(_, rest)| !rest.is_empty() && bytes.len() <= DATAGRAM_BYTES_MAX)
            .ok_or(Malformed::DatagramSize)?;
        match u32::from_be_bytes(*id) {
            0 => Handshake::parse(rest).map(Self::Handshake),
            id => Ok(Self::Game { id: SocketId(id), packets: Packets(rest) }),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet<'a> {
    Control(Control<'a>),
    Data(Data<'a>),
}

/// The packets of one datagram. A malformed packet is the last item.
#[derive(Clone, Debug)]
pub struct Packets<'a>(pub(super) &'a [u8]);

impl<'a> Iterator for Packets<'a> {
    type Item = Result<Packet<'a>, Malformed>;

    fn next(&mut self) -> Option<Self::Item> {
        let bytes = std::mem::take(&mut self.0);
        // One stray final byte is not an error.
        let header = u16::from_be_bytes(*bytes.first_chunk()?);
        let length = usize::from(header & LENGTH_BITS);
        if length <= HEADER_BYTES || length > bytes.len().min(PACKET_BYTES_MAX) {
            return Some(Err(Malformed::PacketLength));
        }
        let packet = parse_packet(header, &bytes[HEADER_BYTES..length]);
        if packet.is_ok() {
            self.0 = &bytes[length..];
        }
        Some(packet)
    }
}

fn parse_packet(header: u16, body: &[u8]) -> Result<Packet<'_>, Malformed> {
    let mark = Mark((header >> MARK_SHIFT & 3) as u8);
    let split = header & SPLIT_BIT != 0;
    let channel = match header >> CHANNEL_SHIFT {
        0 if split || mark != Mark::ORIGINAL => return Err(Malformed::Flags),
        0 => return Control::parse(body).map(Packet::Control),
        1 => Channel::Matrix,
        2 => Channel::Reliable,
        _ if split => return Err(Malformed::Flags),
        _ => Channel::Unreliable,
    };
    let (sequence, payload) = body
        .split_first_chunk()
        .filter(|(_, payload)| !payload.is_empty())
        .ok_or(Malformed::PacketLength)?;
    let sequence = Sequence(u16::from_be_bytes(*sequence));
    Ok(Packet::Data(Data { channel, sequence, mark, split, payload }))
}
