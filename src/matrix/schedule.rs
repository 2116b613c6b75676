//! When an endpoint sends and reads, while it lets messages wait to share datagrams.

use std::time::{Duration, Instant};

/// Reads are timed to find about this many datagrams. The smallest buffer that Linux gives a socket
/// by default holds 180 full ones.
const DATAGRAMS_PER_READ: u32 = 128;

#[derive(Debug)]
pub(super) struct Schedule {
    /// The earliest time of the next flush.
    flush_at: Instant,
    read_at: Instant,
    last_read_at: Instant,
    /// The datagrams since `last_read_at`.
    datagram_count: u32,
}

impl Schedule {
    pub fn new(now: Instant) -> Self {
        Self { flush_at: now, read_at: now, last_read_at: now, datagram_count: 0 }
    }

    pub fn count_datagram(&mut self) {
        self.datagram_count = self.datagram_count.saturating_add(1);
    }

    pub fn may_flush(&self, now: Instant) -> bool {
        self.flush_at <= now
    }

    /// A late flush does not delay those after it.
    pub fn note_flush(&mut self, now: Instant, interval: Duration) {
        let on_time = Some(self.flush_at + interval).filter(|&time| time > now);
        self.flush_at = on_time.unwrap_or(now + interval);
    }

    /// Until when datagrams may wait in the socket: the next flush, unless they come so fast that
    /// its buffer could overflow. `None` if they must be read as they come.
    pub fn next_read(&mut self, now: Instant) -> Option<Instant> {
        if self.read_at <= now {
            let elapsed = now - std::mem::replace(&mut self.last_read_at, now);
            let count = std::mem::take(&mut self.datagram_count);
            self.read_at = match count > DATAGRAMS_PER_READ / 2 {
                true => self.flush_at.min(now + elapsed * DATAGRAMS_PER_READ / count),
                false => self.flush_at,
            };
        }
        (self.flush_at > now).then_some(self.read_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_come_between_flushes_only_when_datagrams_come_fast() {
        let millis = Duration::from_millis;
        for (count, wait) in [(0, 10), (100, 10), (256, 5), (1280, 1)] {
            let start = Instant::now();
            let (mut schedule, now) = (Schedule::new(start), start + millis(10));
            (0..count).for_each(|_| schedule.count_datagram());
            schedule.note_flush(now, millis(10));
            assert_eq!(schedule.next_read(now), Some(now + millis(wait)), "{count}");
            assert_eq!(schedule.next_read(now + millis(10)), None);
        }
    }
}
