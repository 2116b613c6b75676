//! Generates the tickets that join a simulated queue.

use std::f64::consts::TAU;
use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use super::random::Rng;

/// Percentiles 1, 10, 50, 90 and 99 of Lichess's blitz ratings, each after its z-score.
const RATINGS: [(f64, f64); 5] =
    [(-2.326, 810.0), (-1.282, 1074.0), (0.0, 1375.0), (1.282, 1818.0), (2.326, 2176.0)];
/// The correlation between the z-scores of a party's members.
const PARTY_CORRELATION: f64 = 0.9;
/// The relative frequency of parties of one, two, and so on. Each further size is half as common as
/// the last.
const PARTY_WEIGHTS: [f64; 4] = [70.0, 18.0, 7.0, 5.0];
/// A player gives up after a time that is uniformly distributed in this range.
pub const PATIENCE_SECONDS: Range<f64> = 300.0..900.0;
const DAY_SECONDS: f64 = 86_400.0;
const DAY_SWING: f64 = 100.0;

#[derive(Clone, Debug, PartialEq)]
pub struct Arrival {
    pub at: Duration,
    pub points: Vec<f64>,
    pub patience: Duration,
}

/// One run's arrivals, in order of time.
#[derive(Clone, Debug)]
pub struct Arrivals {
    pub all: Vec<Arrival>,
    /// The arrivals that count. The others keep the queue in its steady state before and after them.
    pub measured: Range<usize>,
}

/// A Poisson stream of tickets.
#[derive(Clone, Debug)]
pub struct Synthetic {
    pub per_second: f64,
    pub seconds: f64,
    pub party_sizes: RangeInclusive<u8>,
    /// `per_second` is the rate at noon, and it is this many times lower at midnight.
    pub swing: f64,
}

impl Synthetic {
    /// Makes a stream that lasts long enough for this many tickets.
    pub fn of(tickets: u32, per_second: f64, party_sizes: RangeInclusive<u8>) -> Self {
        Self { per_second, seconds: f64::from(tickets) / per_second, party_sizes, swing: 1.0 }
    }

    /// Makes a stream from midnight to midnight.
    pub fn day(per_second_at_noon: f64, party_sizes: RangeInclusive<u8>) -> Self {
        Self { per_second: per_second_at_noon, seconds: DAY_SECONDS, party_sizes, swing: DAY_SWING }
    }

    /// Roughly how many tickets `draw` makes, including those that are not measured.
    pub fn tickets(&self) -> f64 {
        let mean_rate = (0..24).map(|hour| self.rate(f64::from(hour) * 3600.0)).sum::<f64>() / 24.0;
        (self.warm_up_seconds() + self.seconds + PATIENCE_SECONDS.end) * mean_rate
    }

    pub fn draw(&self, seed: u64) -> Arrivals {
        let mut random = Rng::with_seed(seed);
        let start = self.warm_up_seconds();
        let end = start + self.seconds;
        let (mut all, mut now) = (Vec::new(), 0.0);
        while now < end + PATIENCE_SECONDS.end {
            now -= (1.0 - random.f64()).ln() / self.rate(now - start);
            let size = self.party_size(&mut random);
            let shared = PARTY_CORRELATION.sqrt() * normal(&mut random);
            let own = (1.0 - PARTY_CORRELATION).sqrt();
            let points = (0..size).map(|_| rating(shared + own * normal(&mut random))).collect();
            let patience = patience(&mut random);
            all.push(Arrival { at: Duration::from_secs_f64(now), points, patience });
        }
        let before = |time| all.partition_point(|arrival| arrival.at.as_secs_f64() < time);
        Arrivals { measured: before(start)..before(end), all }
    }

    fn warm_up_seconds(&self) -> f64 {
        PATIENCE_SECONDS.start.max(100.0 / self.rate(0.0))
    }

    fn rate(&self, seconds_since_midnight: f64) -> f64 {
        let night = (1.0 + (TAU * seconds_since_midnight / DAY_SECONDS).cos()) / 2.0;
        self.per_second / self.swing.powf(night)
    }

    fn party_size(&self, random: &mut Rng) -> u8 {
        let weight = |size: u8| {
            let listed = usize::from(size).clamp(1, PARTY_WEIGHTS.len());
            PARTY_WEIGHTS[listed - 1] * 0.5f64.powi(i32::from(size) - listed as i32)
        };
        let mut left = random.f64() * self.party_sizes.clone().map(weight).sum::<f64>();
        let drawn = self.party_sizes.clone().find(|&size| {
            left -= weight(size);
            left < 0.0
        });
        drawn.unwrap_or(*self.party_sizes.start())
    }
}

impl fmt::Display for Synthetic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { per_second, seconds, party_sizes, swing } = self;
        write!(formatter, "synthetic arrivals, {per_second} a second for {seconds:.0} s")?;
        if *swing > 1.0 {
            write!(formatter, ", {swing} times fewer at midnight than at noon")?;
        }
        if *party_sizes.end() > 1 {
            write!(formatter, ", parties of {} to {}", party_sizes.start(), party_sizes.end())?;
        }
        Ok(())
    }
}

pub fn patience(random: &mut Rng) -> Duration {
    let Range { start, end } = PATIENCE_SECONDS;
    Duration::from_secs_f64(start + random.f64() * (end - start))
}

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos()
}

/// Turns a z-score into a rating, by linear interpolation and extrapolation of the percentiles.
fn rating(normal: f64) -> f64 {
    let above = RATINGS.partition_point(|&(place, _)| place < normal).clamp(1, RATINGS.len() - 1);
    let ((from, low), (to, high)) = (RATINGS[above - 1], RATINGS[above]);
    low + (high - low) * (normal - from) / (to - from)
}
