//! The one rate limiter: a token bucket, kept as a single time (the generic cell rate algorithm).

use std::time::{Duration, Instant};

/// Allows a burst of `count` units, which then return evenly over `period`.
///
/// The caller keeps each bucket's state, `full_at`: the time at which the bucket will be full again.
/// Any time that is not in the future means a full bucket.
#[derive(Clone, Copy, Debug)]
pub struct RateLimit {
    period: Duration,
    /// How long one unit takes to return.
    interval: Duration,
}

impl RateLimit {
    /// A `count` of 0 is taken as 1.
    pub const fn new(count: u32, period: Duration) -> Self {
        let Some(interval) = period.checked_div(count) else { return Self::new(1, period) };
        Self { period, interval }
    }

    /// Takes `amount` units if the bucket has them all, and returns whether it did.
    pub fn try_take(self, amount: u32, full_at: &mut Instant, now: Instant) -> bool {
        let later = self.after_taking(amount, *full_at, now);
        self.overdrawn_until(later, now).is_none().then(|| *full_at = later).is_some()
    }

    /// The bucket's state after taking `amount` units, even if it lacks them.
    pub fn after_taking(self, amount: u32, full_at: Instant, now: Instant) -> Instant {
        full_at.max(now) + self.interval * amount
    }

    /// If more has been taken than the bucket held, the time at which that debt is paid off.
    pub fn overdrawn_until(self, full_at: Instant, now: Instant) -> Option<Instant> {
        (full_at > now + self.period).then(|| full_at - self.period)
    }

    /// The state of a bucket that is empty now.
    pub fn emptied(self, now: Instant) -> Instant {
        now + self.period
    }

    pub fn interval(self) -> Duration {
        self.interval
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_taken_whole_or_not_at_all_and_returns_evenly() {
        let (limit, start) = (RateLimit::new(3, Duration::from_secs(60)), Instant::now());
        let mut full_at = start;
        for (seconds, amount, is_allowed) in [
            (0, 4, false),
            (0, 3, true),
            (19, 1, false),
            (20, 1, true),
            (999, 4, false),
            (999, 3, true),
        ] {
            let now = start + Duration::from_secs(seconds);
            assert_eq!(limit.try_take(amount, &mut full_at, now), is_allowed, "{seconds} s");
        }
        let in_debt = limit.after_taking(5, start, start);
        assert_eq!(limit.overdrawn_until(in_debt, start), Some(start + Duration::from_secs(40)));
    }
}
