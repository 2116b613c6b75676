//! The EnterZone message, which follows Welcome.

use std::ffi::CString;
use std::time::Duration;

use super::login::{Build, MessageKind};

/// What EnterZone tells a client to load. [`Zone::new`] fills in the usual values.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Zone {
    /// The client's map, such as 448 for New Eden.
    pub id: u32,
    /// Its name.
    pub name: CString,
    /// When the client's file of that map was made, in Unix milliseconds.
    pub timestamp: i64,
    /// The entity that stands for this running copy of the zone.
    pub instance_id: u64,
    /// Who made the map.
    pub owner: CString,
    /// The server's source revision.
    pub revision: u32,
    /// The seed of the zone's simulation.
    pub seed: u32,
    /// Seconds of the game's day for each real one.
    pub day_speed: f32,
    /// Shifts the time of day, as a fraction of a day.
    pub day_phase: f32,
}

impl Zone {
    /// Makes a zone with the day speed and owner that the game's own servers sent.
    pub fn new(id: u32, name: impl Into<CString>, timestamp: i64, instance_id: u64) -> Self {
        Self {
            id,
            name: name.into(),
            timestamp,
            instance_id,
            owner: c"r5_exec".into(),
            revision: 0,
            seed: 0,
            day_speed: 12.0,
            day_phase: 0.0,
        }
    }

    /// The EnterZone message. The game's clock runs at real speed from `unix_time`.
    pub fn encode(&self, build: Build, streaming_version: u16, unix_time: Duration) -> Vec<u8> {
        let clock = (unix_time.as_micros() as u64).to_le_bytes();
        // Build 1802 has one byte fewer in each of two runs of zeros.
        let newer_byte: &[u8] = if build == Build::B1802 { &[] } else { &[0] };
        [
            &[build.message_id(MessageKind::EnterZone)][..],
            &self.instance_id.to_le_bytes(),
            &self.id.to_le_bytes(),
            &self.timestamp.to_le_bytes(),
            &[0], // No preview flags.
            self.owner.as_bytes_with_nul(),
            &streaming_version.to_le_bytes(),
            &self.revision.to_le_bytes(),
            newer_byte,
            &[0; 9], // No hotfix and no match.
            &self.seed.to_le_bytes(),
            self.name.as_bytes_with_nul(),
            newer_byte,
            &[0; 8], // No offset of the fictional date.
            &self.day_speed.to_le_bytes(),
            &self.day_phase.to_le_bytes(),
            &clock,
            &clock,
            &1.0_f64.to_le_bytes(),
            &[0; 18], // Two unknown words; not paused; not a spectator.
        ]
        .concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn session_messages_have_the_lengths_of_the_recorded_ones() {
        let zone = Zone::new(448, c"New Eden", 0, 0);
        for (build, lengths) in [(Build::B1802, [116, 10]), (Build::B1869, [118, 12])] {
            let messages = [zone.encode(build, 1, Duration::ZERO), build.matrix_status()];
            assert_eq!(messages.each_ref().map(Vec::len), lengths);
            let kinds = [MessageKind::EnterZone, MessageKind::MatrixStatus].map(Some);
            assert_eq!(messages.map(|message| build.kind_of(&message)), kinds);
        }
    }
}
