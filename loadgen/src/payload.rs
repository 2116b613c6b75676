//! Self-checking messages, whose filler is computed from their header.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

pub const HEADER_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Payload {
    pub sender: u32,
    pub number: u32,
    /// When it was due to be sent, in microseconds since the run began.
    pub scheduled: u64,
}

impl Payload {
    pub fn write(self, length: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.sender.to_le_bytes());
        out.extend_from_slice(&self.number.to_le_bytes());
        out.extend_from_slice(&self.scheduled.to_le_bytes());
        out.extend(self.filler().take(length - HEADER_BYTES));
    }

    /// Returns `None` if the message is corrupt.
    pub fn parse(bytes: &[u8], length: usize) -> Option<Self> {
        let (sender, rest) = bytes.split_first_chunk()?;
        let (number, rest) = rest.split_first_chunk()?;
        let (scheduled, filler) = rest.split_first_chunk()?;
        let payload = Self {
            sender: u32::from_le_bytes(*sender),
            number: u32::from_le_bytes(*number),
            scheduled: u64::from_le_bytes(*scheduled),
        };
        payload.filler().take(length - HEADER_BYTES).eq(filler.iter().copied()).then_some(payload)
    }

    fn filler(self) -> impl Iterator<Item = u8> {
        let name = u64::from(self.sender) << 32 | u64::from(self.number);
        let mut random = SmallRng::seed_from_u64(name ^ self.scheduled.rotate_left(17));
        std::iter::repeat_with(move || random.random::<u64>().to_le_bytes()).flatten()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_changed_or_missing_byte_is_noticed() {
        let (payload, mut bytes) = (Payload { sender: 3, number: 9, scheduled: 77 }, Vec::new());
        payload.write(64, &mut bytes);
        assert_eq!(Payload::parse(&bytes, 64), Some(payload));
        for index in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[index] ^= 1;
            assert_eq!(Payload::parse(&changed, 64), None);
            assert_eq!(Payload::parse(&bytes[..index], 64), None);
        }
    }
}
