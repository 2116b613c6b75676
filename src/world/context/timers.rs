//! The world's deadlines. Equal ones fire in the order in which they were set.

use std::collections::BTreeMap;
use std::time::Instant;

type Action<W> = Box<dyn FnOnce(&mut W)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimerKey(Instant, u64);

impl TimerKey {
    pub fn due_at(self) -> Instant {
        self.0
    }
}

pub struct Timers<W> {
    waiting: BTreeMap<TimerKey, Action<W>>,
    count: u64,
}

impl<W> Timers<W> {
    pub fn new() -> Self {
        Self { waiting: BTreeMap::new(), count: 0 }
    }

    pub fn set(&mut self, time: Instant, action: Action<W>) -> TimerKey {
        self.count += 1;
        let key = TimerKey(time, self.count);
        self.waiting.insert(key, action);
        key
    }

    pub fn cancel(&mut self, key: TimerKey) {
        self.waiting.remove(&key);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.waiting.keys().next().map(|key| key.0)
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<Action<W>> {
        self.waiting.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
    }
}
