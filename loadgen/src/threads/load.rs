//! Whether one of the generator's threads kept up.

use std::time::{Duration, Instant};

use serde::Serialize;

const BUSY_SHARE_MAX: f64 = 0.9;
const LATENESS_MICROS_MAX: u64 = 5000;

#[derive(Clone, Copy, Debug)]
pub struct ThreadTimes {
    at: Instant,
    /// The time on a core, and the time spent waiting for one.
    spent: Option<[Duration; 2]>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct ThreadLoad {
    pub load_cores: Option<f64>,
    /// The share of the time in which it had work to do, but no core.
    pub waiting_share: Option<f64>,
    pub lateness_p99_us: u64,
    pub was_bottleneck: bool,
}

impl ThreadTimes {
    /// Those of the calling thread.
    pub fn now() -> Self {
        let text = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
        let mut fields = text.split(' ').map(|field| field.parse().ok().map(Duration::from_nanos));
        let spent = fields.next().flatten().zip(fields.next().flatten());
        Self { at: Instant::now(), spent: spent.map(Into::into) }
    }
}

impl ThreadLoad {
    pub fn new(before: ThreadTimes, after: ThreadTimes, lateness_p99_us: u64) -> Self {
        let [load_cores, waiting_share] = [0, 1].map(|field| {
            let spent = after.spent?[field].saturating_sub(before.spent?[field]);
            Some(spent.div_duration_f64(after.at - before.at))
        });
        let busy_share = load_cores.unwrap_or(0.0) + waiting_share.unwrap_or(0.0);
        let was_bottleneck = lateness_p99_us > LATENESS_MICROS_MAX || busy_share > BUSY_SHARE_MAX;
        Self { load_cores, waiting_share, lateness_p99_us, was_bottleneck }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_the_bottleneck_if_it_was_never_idle_or_sent_late() {
        let before = ThreadTimes { at: Instant::now(), spent: Some([Duration::ZERO; 2]) };
        let verdict = |millis: [u64; 2], lateness| {
            let spent = Some(millis.map(Duration::from_millis));
            let after = ThreadTimes { at: before.at + Duration::from_secs(1), spent };
            ThreadLoad::new(before, after, lateness).was_bottleneck
        };
        assert!(!verdict([600, 200], 4000));
        assert!(verdict([950, 0], 0) && verdict([500, 450], 0) && verdict([10, 0], 6000));
    }
}
