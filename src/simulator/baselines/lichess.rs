//! Lichess's 3+0 pool: waves of maximum-weight matching.

use std::time::Duration;

use mwmatching::{Matching, SENTINEL};

use super::{Rules, Sides, Waiting};
use crate::simulator::random::Rng;

const WAVE_SECONDS: f64 = 12.0;
const WAVE_PLAYERS: usize = 40;
const GOOD_CONDUCT_BONUS: i32 = 30;

pub struct Lichess {
    jitter: Rng,
}

impl Lichess {
    pub fn new() -> Self {
        Self { jitter: Rng::with_seed(0) }
    }
}

impl Rules for Lichess {
    fn seconds_to_next_tick(&mut self) -> f64 {
        WAVE_SECONDS + self.jitter.f64()
    }

    fn ticks_on_join(&mut self, waiting: &[Waiting]) -> bool {
        waiting.len() >= WAVE_PLAYERS
    }

    /// Finds the matching with the most pairs, and among those the least total cost.
    fn tick(&mut self, _: Duration, waiting: &[Waiting]) -> Vec<Sides> {
        let pairs = (0..waiting.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let costs = Vec::from_iter(
            pairs.filter_map(|(a, b)| Some((a, b, cost(&waiting[a], &waiting[b])?))),
        );
        let Some(highest) = costs.iter().map(|&(.., cost)| cost).max() else { return Vec::new() };
        let edges = costs.into_iter().map(|(a, b, cost)| (a, b, highest + 1 - cost)).collect();
        let mates = Matching::new(edges).max_cardinality().solve().into_iter().enumerate();
        mates
            .filter(|&(a, b)| b != SENTINEL && a < b)
            .map(|(a, b)| vec![vec![a], vec![b]])
            .collect()
    }
}

/// Returns `None` if the two may not be paired.
fn cost(a: &Waiting, b: &Waiting) -> Option<i32> {
    let (rating_a, rating_b) = (a.mean.round() as i32, b.mean.round() as i32);
    let miss_bonus = (12 * a.ticks_missed.min(b.ticks_missed)).min(400) as i32;
    let cost = (rating_a - rating_b).abs() - miss_bonus - GOOD_CONDUCT_BONUS;
    let cap = match rating_a.min(rating_b) {
        ..1000 => 130,
        1000..1500 => 100,
        rating => rating / 15,
    };
    (cost <= cap).then_some(cost)
}
