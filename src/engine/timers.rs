//! A hierarchical timer wheel with a resolution of 1 ms. Setting and cancelling take constant
//! time, and a waiting timer costs nothing as time passes.

use std::time::{Duration, Instant};

const SLOT_BITS: u32 = 6;
const SLOTS: usize = 1 << SLOT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(SLOT_BITS) as usize;
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
struct Entry {
    tick: u64,
    /// `level * SLOTS + slot`, or `NONE` if the timer is not set.
    list: u32,
    previous: u32,
    next: u32,
}

const UNSET: Entry = Entry { tick: 0, list: NONE, previous: NONE, next: NONE };

/// One timer for each small integer key, such as a slab index. Timers never fire early.
#[derive(Debug)]
pub struct Timers {
    origin: Instant,
    /// A timer's level is the highest base-64 digit in which its tick differs from this one.
    current_tick: u64,
    entries: Vec<Entry>,
    heads: Box<[u32; LEVELS * SLOTS]>,
    occupied: [u64; LEVELS],
}

impl Timers {
    pub fn new(now: Instant) -> Self {
        Self {
            origin: now,
            current_tick: 0,
            entries: Vec::new(),
            heads: Box::new([NONE; LEVELS * SLOTS]),
            occupied: [0; LEVELS],
        }
    }

    /// Sets the timer, unless it is already set for `deadline` or sooner. So a deadline that keeps
    /// moving later, such as an idle timeout, costs nothing: its owner checks the real one when
    /// woken.
    pub fn wake_by(&mut self, key: usize, deadline: Instant) {
        let age = deadline - self.origin;
        let tick = age.as_secs() * 1000 + u64::from(age.subsec_nanos().div_ceil(1_000_000));
        if key >= self.entries.len() {
            self.entries.resize(key + 1, UNSET);
        }
        if self.entries[key].list == NONE || tick < self.entries[key].tick {
            self.cancel(key);
            self.link(key, tick.max(self.current_tick));
        }
    }

    pub fn cancel(&mut self, key: usize) {
        let Some(entry) = self.entries.get_mut(key).filter(|entry| entry.list != NONE) else {
            return;
        };
        let Entry { list, previous, next, .. } = std::mem::replace(entry, UNSET);
        let list = list as usize;
        match previous {
            NONE => self.heads[list] = next,
            _ => self.entries[previous as usize].next = next,
        }
        if next != NONE {
            self.entries[next as usize].previous = previous;
        }
        if self.heads[list] == NONE {
            self.occupied[list / SLOTS] &= !(1 << (list % SLOTS));
        }
    }

    /// The time at which `pop_due` next has work: a timer to fire, or timers to move to a finer level.
    pub fn deadline(&self) -> Option<Instant> {
        self.first_list().map(|(_, tick)| self.origin + Duration::from_millis(tick))
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<usize> {
        let now_tick = (now - self.origin).as_millis() as u64;
        while let Some((list, start)) = self.first_list().filter(|&(_, start)| start <= now_tick) {
            self.current_tick = start;
            while self.heads[list] != NONE {
                let key = self.heads[list] as usize;
                let tick = self.entries[key].tick;
                self.cancel(key);
                if list < SLOTS {
                    return Some(key);
                }
                self.link(key, tick);
            }
        }
        self.current_tick = self.current_tick.max(now_tick);
        None
    }

    /// The earliest list that holds a timer, and the first tick that it covers.
    fn first_list(&self) -> Option<(usize, u64)> {
        let level = self.occupied.iter().position(|&slots| slots != 0)?;
        let slot = self.occupied[level].trailing_zeros();
        let shift = level as u32 * SLOT_BITS;
        let higher_digits = self.current_tick >> shift & !(SLOTS as u64 - 1);
        Some((level * SLOTS + slot as usize, (higher_digits | u64::from(slot)) << shift))
    }

    fn link(&mut self, key: usize, tick: u64) {
        let level = ((tick ^ self.current_tick) | 1).ilog2() / SLOT_BITS;
        let slot = (tick >> (level * SLOT_BITS)) as usize % SLOTS;
        let list = level as usize * SLOTS + slot;
        let next = std::mem::replace(&mut self.heads[list], key as u32);
        if next != NONE {
            self.entries[next as usize].previous = key as u32;
        }
        self.entries[key] = Entry { tick, list: list as u32, previous: NONE, next };
        self.occupied[level as usize] |= 1 << slot;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_plain_map() {
        for seed in 0..20 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut now = Instant::now();
            let (mut timers, mut model) = (Timers::new(now), BTreeMap::new());
            for _ in 0..2000 {
                let scale = 1 << random.u32(0..28);
                let span = Duration::from_millis(random.u64(0..scale));
                let key = random.usize(0..50);
                match random.u8(0..4) {
                    0 => {
                        timers.cancel(key);
                        model.remove(&key);
                    }
                    1 => {
                        now += span / 16 - Duration::from_nanos((span / 16).subsec_nanos().into());
                        now += Duration::from_millis(random.u64(0..100));
                        let mut fired = Vec::from_iter(std::iter::from_fn(|| timers.pop_due(now)));
                        fired.sort();
                        let due = model.extract_if(.., |_, deadline| *deadline <= now);
                        assert_eq!(fired, Vec::from_iter(due.map(|(key, _)| key)), "seed {seed}");
                    }
                    _ => {
                        timers.wake_by(key, now + span);
                        let deadline = model.entry(key).or_insert(now + span);
                        *deadline = (now + span).min(*deadline);
                    }
                }
                assert_eq!(timers.deadline().is_some(), !model.is_empty());
                assert!(timers.deadline() <= model.values().min().copied());
            }
        }
    }

    #[test]
    fn a_distant_timer_needs_few_wake_ups_and_is_never_early() {
        let start = Instant::now();
        let deadline = start + Duration::from_micros(29_999_500);
        let mut timers = Timers::new(start);
        timers.wake_by(7, deadline);
        let wake_ups = Vec::from_iter(std::iter::from_fn(|| {
            let now = timers.deadline()?;
            Some((now, timers.pop_due(now)))
        }));
        assert!(wake_ups.len() <= 3);
        assert_eq!(wake_ups.last(), Some(&(start + Duration::from_secs(30), Some(7))));
    }
}
