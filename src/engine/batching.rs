//! Decides how long output may wait, so that more of it shares a system call and a packet.
//!
//! The delay follows the rate of messages, which waiting does not change, so it cannot oscillate.

use std::time::{Duration, Instant};

/// The rate is measured over at least this long, so that one burst does not count as load.
const WINDOW: Duration = Duration::from_millis(100);

/// Each full multiple of `messages_per_second` adds a `step` of delay. A lower rate is sent at once.
#[derive(Clone, Copy, Debug)]
pub struct BatchingRule {
    pub messages_per_second: u32,
    pub step: Duration,
    pub steps_max: u32,
}

#[derive(Debug)]
pub struct Batching {
    rule: BatchingRule,
    delay: Duration,
    /// The messages since `counted_since`.
    count: u64,
    counted_since: Instant,
}

impl Batching {
    pub fn new(rule: BatchingRule, now: Instant) -> Self {
        Self { rule, delay: Duration::ZERO, count: 0, counted_since: now }
    }

    pub fn count_message(&mut self) {
        self.count += 1;
    }

    pub fn delay(&mut self, now: Instant) -> Duration {
        if now >= self.counted_since + WINDOW {
            let elapsed = now - std::mem::replace(&mut self.counted_since, now);
            let rate = std::mem::take(&mut self.count) as f64 / elapsed.as_secs_f64();
            let steps = (rate / f64::from(self.rule.messages_per_second)) as u32;
            self.delay = self.rule.step * steps.min(self.rule.steps_max);
        }
        self.delay
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_rises_by_steps_to_its_limit_and_ends_with_the_load() {
        let mut now = Instant::now();
        let step = Duration::from_millis(1);
        let mut batching =
            Batching::new(BatchingRule { messages_per_second: 20_000, step, steps_max: 5 }, now);
        let millis_after = |(messages, millis)| {
            (0..messages).for_each(|_| batching.count_message());
            now += Duration::from_millis(millis);
            batching.delay(now).as_millis()
        };
        let phases =
            [(1999, 1), (0, 99), (2001, 100), (6001, 100), (90_000, 100), (90_000, 10_000)];
        assert_eq!(phases.map(millis_after), [0, 0, 1, 3, 5, 0]);
    }
}
