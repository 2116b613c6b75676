//! Steers a queue's `points_per_second` so that its median wait meets a target.
//!
//! Waits fall with the square root of the price times the rate of arrivals. So the product of the
//! two is what is learnt, and the price follows a change in traffic at once. Each player who waits
//! longer than the target raises the product a little, and each who is matched sooner lowers it as
//! much. It rests where the two are equally many, which is the median.

use std::collections::BTreeMap;

use super::entry::PoolEntry;
use super::{Micros, PRICES, SECOND, Shape, seconds};
use crate::ids::TicketId;

// The constants come from simulation, on the tuning seeds.

/// In a duel, the price times the rate times the square of the median wait is about this.
const DUEL_PRODUCT: f64 = 5.0;
/// The most by which one player of a duel moves the product's logarithm.
const PLAYER_STEP: f64 = 0.025;
/// The most by which it moves during one target wait. Any faster, and it would overshoot, because
/// a new price shows only in the waits of those who arrive under it.
const WAIT_STEP: f64 = 1.0;
/// How far it may stray from the first guess, so that it soon returns from a night on which the
/// target was out of reach.
const RANGE: f64 = 5.0;

#[derive(Debug)]
pub struct Steering {
    target: Micros,
    guess: f64,
    /// The logarithm of the product's ratio to `guess`.
    pub correction: f64,
    player_step: f64,
    /// The sizes of the waiting tickets that have not yet passed the target, oldest first.
    timed: BTreeMap<(Micros, TicketId), usize>,
}

impl Steering {
    pub fn new(shape: Shape, target_seconds: f64) -> Self {
        let others = shape.players().saturating_sub(1).max(1) as f64;
        Self {
            target: (target_seconds * SECOND as f64) as Micros,
            guess: DUEL_PRODUCT * (others / target_seconds).powi(2),
            correction: 0.0,
            // The waits of one match rise and fall together, so each says less in a larger one.
            player_step: PLAYER_STEP / others.sqrt(),
            timed: BTreeMap::new(),
        }
    }

    pub fn price(&self, players_per_second: f64) -> f64 {
        let price = self.guess * self.correction.exp() / players_per_second;
        price.clamp(*PRICES.start(), *PRICES.end())
    }

    pub fn arrived(&mut self, entry: &PoolEntry) {
        self.timed.insert(entry.place(), entry.size);
    }

    /// Leaving early says nothing about the wait, and must not let a player steer by doing it often.
    pub fn withdrawn(&mut self, entry: &PoolEntry) {
        self.timed.remove(&entry.place());
    }

    pub fn matched(&mut self, entry: &PoolEntry, players_per_second: f64) {
        if let Some(size) = self.timed.remove(&entry.place()) {
            self.correct(-(size as f64), players_per_second);
        }
    }

    /// Counts the players who have passed the target by now, without waiting for their matches.
    pub fn advance(&mut self, now: Micros, players_per_second: f64) {
        while let Some(oldest) = self.timed.first_entry()
            && now - oldest.key().0 > self.target
        {
            let size = oldest.remove();
            self.correct(size as f64, players_per_second);
        }
    }

    fn correct(&mut self, players: f64, players_per_second: f64) {
        let step = self.player_step.min(WAIT_STEP / (players_per_second * seconds(self.target)));
        self.correction = (self.correction + players * step).clamp(-RANGE, RANGE);
    }
}
