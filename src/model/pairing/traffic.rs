//! A running estimate of how fast players arrive, and with what ratings.

use serde::{Deserialize, Serialize};
use serde_with::{As, Same};

use super::{Micros, seconds};

const LOWEST_POINTS: f64 = -1000.0;
const BIN_POINTS: f64 = 50.0;
const EDGES: usize = 128;

/// How many arrivals each estimate remembers. The rate changes by the hour, the ratings slowly.
const RATE_MEMORY: f64 = 64.0;
const RATINGS_MEMORY: f32 = 2000.0;
/// Caps the gap between arrivals, or the first players after a quiet night would accept anyone.
const SILENCE_SECONDS_MAX: f64 = 100.0;
/// The weight, in arrivals, of the prior distribution of ratings.
const GUESS_WEIGHT: f32 = 30.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Traffic {
    /// The share of arrivals rated below each edge.
    #[serde(with = "As::<[Same; EDGES]>")]
    below: [f32; EDGES],
    weight: f32,
    recent_players: f64,
    recent_seconds: f64,
    last_arrival: Micros,
}

impl Traffic {
    pub fn new() -> Self {
        let guess = |edge| 1.0 / (1.0 + ((1500.0 - points_at(edge)) / 170.0).exp() as f32);
        Self {
            below: std::array::from_fn(guess),
            weight: GUESS_WEIGHT,
            recent_players: 1.0,
            recent_seconds: 1.0,
            last_arrival: 0,
        }
    }

    pub fn record(&mut self, now: Micros, points: f64, players: usize) {
        let kept = 1.0 - 1.0 / RATE_MEMORY;
        self.recent_seconds = self.seconds_watched(now) * kept;
        self.recent_players = self.recent_players * kept + players as f64;
        self.last_arrival = now;

        self.weight = RATINGS_MEMORY.min(self.weight + 1.0);
        let step = self.weight.recip();
        let (under, over) = self.below.split_at_mut(bin(points).0 + 1);
        // Decaying all the way to zero would end in slow subnormal numbers.
        under.iter_mut().for_each(|share| *share += (1e-9 - *share) * step);
        over.iter_mut().for_each(|share| *share += (1.0 - *share) * step);
    }

    /// For a clock that starts again from 0 at `now`.
    pub fn rebased(&self, now: Micros) -> Self {
        Self { last_arrival: self.last_arrival - now, ..self.clone() }
    }

    pub fn players_per_second(&self, now: Micros) -> f64 {
        self.recent_players / self.seconds_watched(now).max(1e-6)
    }

    /// Whether enough tickets have arrived to estimate the rate.
    pub fn is_known(&self) -> bool {
        self.weight >= GUESS_WEIGHT + 4.0
    }

    /// The share of arrivals rated within `reach` of `points`.
    pub fn share_near(&self, points: f64, reach: f64) -> f64 {
        (self.share_below(points + reach) - self.share_below(points - reach)).max(0.0)
    }

    fn share_below(&self, points: f64) -> f64 {
        let (bin, part) = bin(points);
        f64::from(self.below[bin]) * (1.0 - part) + f64::from(self.below[bin + 1]) * part
    }

    fn seconds_watched(&self, now: Micros) -> f64 {
        self.recent_seconds + seconds(now - self.last_arrival).clamp(0.0, SILENCE_SECONDS_MAX)
    }
}

fn points_at(edge: usize) -> f64 {
    LOWEST_POINTS + edge as f64 * BIN_POINTS
}

/// The bin that holds `points`, and the fraction of that bin below them.
fn bin(points: f64) -> (usize, f64) {
    let place = ((points - LOWEST_POINTS) * BIN_POINTS.recip()).clamp(0.0, EDGES as f64 - 1.001);
    let bin = place as u32;
    (bin as usize, place - f64::from(bin))
}
