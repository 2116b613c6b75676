//! Congestion control for a connection's sending.

use std::time::{Duration, Instant};

use super::packet::SENT_DATAGRAM_BYTES_MAX;
#[cfg(feature = "saving")]
use super::saved::SavedPace;
use super::sender::Feedback;
use super::sequence::WINDOW;

const BURST_BYTES: i64 = 16 * SENT_DATAGRAM_BYTES_MAX as i64;
const WINDOW_BYTES_MIN: u64 = BURST_BYTES as u64;
const WINDOW_BYTES_MAX: u64 = WINDOW as u64 * SENT_DATAGRAM_BYTES_MAX as u64;
/// Random loss and slow acks must not starve a game, whose traffic is well under this.
const BYTES_PER_SECOND_MIN: u64 = 128 * 1024;
const ROUND_TRIP_ASSUMED: Duration = Duration::from_millis(100);
const MICROS_PER_SECOND: u64 = 1_000_000;

/// Spreads a large transfer over time: one window of bytes per round trip, after a short burst. The
/// window grows while it limits the sender, and shrinks on loss.
#[derive(Debug)]
pub(super) struct Pacer {
    round_trip: Option<Duration>,
    window_bytes: u64,
    /// The bytes that could be sent at `credited_at`. One datagram may make it negative.
    credit: i64,
    credited_at: Instant,
    was_limiting: bool,
}

impl Pacer {
    pub fn new(now: Instant) -> Self {
        Self {
            round_trip: None,
            window_bytes: 2 * WINDOW_BYTES_MIN,
            credit: BURST_BYTES,
            credited_at: now,
            was_limiting: false,
        }
    }

    pub fn round_trip(&self) -> Option<Duration> {
        self.round_trip
    }

    pub fn learn(&mut self, feedback: &Feedback) {
        if let Some(sample) = feedback.round_trip {
            self.round_trip = Some(self.round_trip.map_or(sample, |old| (old * 7 + sample) / 8));
        }
        if feedback.lost {
            self.window_bytes = (self.window_bytes * 7 / 10).max(WINDOW_BYTES_MIN);
        } else if self.was_limiting {
            let grown = self.window_bytes + feedback.acked_bytes as u64;
            self.window_bytes = grown.min(WINDOW_BYTES_MAX);
        }
    }

    /// When the next datagram may be sent. A time in the past means at once.
    pub fn ready_at(&self) -> Instant {
        let owed = (-self.credit).max(0) as u64;
        let micros = (owed * MICROS_PER_SECOND).div_ceil(self.bytes_per_second());
        self.credited_at + Duration::from_micros(micros)
    }

    pub fn permits(&self, now: Instant) -> bool {
        self.credit >= 0 || self.ready_at() <= now
    }

    pub fn spend(&mut self, bytes: usize, now: Instant) {
        let micros = (now - self.credited_at).min(Duration::from_secs(1)).as_micros() as u64;
        let earned = (micros * self.bytes_per_second() / MICROS_PER_SECOND) as i64;
        self.credit = (self.credit + earned).min(BURST_BYTES) - bytes as i64;
        self.credited_at = now;
        self.was_limiting = self.credit < BURST_BYTES / 2;
    }

    fn bytes_per_second(&self) -> u64 {
        let micros = self.round_trip.unwrap_or(ROUND_TRIP_ASSUMED).as_micros().max(1) as u64;
        (self.window_bytes * MICROS_PER_SECOND / micros).max(BYTES_PER_SECOND_MIN)
    }
}

#[cfg(feature = "saving")]
impl Pacer {
    pub fn save(&self) -> SavedPace {
        SavedPace { round_trip: self.round_trip, window_bytes: self.window_bytes }
    }

    pub fn restore(&mut self, saved: &SavedPace) {
        (self.round_trip, self.window_bytes) = (saved.round_trip, saved.window_bytes);
    }
}
