//! Forged Alliance Forever's timer, which aims at enough players for two and a half games a tick.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Rules, Sides, Waiting, faf_duels, faf_teams};

const TICK_SECONDS_MAX: f64 = 90.0;
/// Models the time that a tick takes. Without it, unmatched tickets could shrink the interval to zero.
const TICK_SECONDS_MIN: f64 = 0.01;
const TICKS_AVERAGED: usize = 5;
const RATINGS_AVERAGED: usize = 1000;

pub struct Faf {
    team_size: usize,
    interval: f64,
    /// The interval before each recent tick, and the players waiting at it.
    ticks: VecDeque<(f64, usize)>,
    ratings: VecDeque<f64>,
}

impl Faf {
    pub fn new(team_size: usize) -> Self {
        let (ticks, ratings) = Default::default();
        Self { team_size, interval: TICK_SECONDS_MAX / 2.0, ticks, ratings }
    }
}

impl Rules for Faf {
    fn seconds_to_next_tick(&mut self) -> f64 {
        self.interval
    }

    fn ticks_on_join(&mut self, waiting: &[Waiting]) -> bool {
        self.ratings.extend(waiting.last().into_iter().flat_map(|ticket| &ticket.points));
        self.ratings.drain(..self.ratings.len().saturating_sub(RATINGS_AVERAGED));
        false
    }

    fn tick(&mut self, _: Duration, waiting: &[Waiting]) -> Vec<Sides> {
        self.ticks.push_front((self.interval, waiting.iter().map(|ticket| ticket.size).sum()));
        self.ticks.truncate(TICKS_AVERAGED);
        let seconds: f64 = self.ticks.iter().map(|tick| tick.0).sum();
        let players: usize = self.ticks.iter().map(|tick| tick.1).sum();
        let interval = 5.0 * self.team_size as f64 * seconds / players as f64;
        self.interval = interval.clamp(TICK_SECONDS_MIN, TICK_SECONDS_MAX);
        if self.team_size == 1 || waiting.is_empty() {
            return faf_duels::games(waiting);
        }
        let peak = self.ratings.iter().sum::<f64>() / self.ratings.len() as f64;
        faf_teams::games(waiting, self.team_size, peak)
    }
}
