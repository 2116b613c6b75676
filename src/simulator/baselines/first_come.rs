//! First come, first served: the oldest tickets go into the first team with room, whatever their
//! ratings.

use std::time::Duration;

use super::{Rules, Sides, Waiting};
use muster_model::pairing::Shape;

pub struct FirstCome(pub Shape);

impl Rules for FirstCome {
    /// Only an arrival can complete a match, so no timed tick is needed.
    fn seconds_to_next_tick(&mut self) -> f64 {
        1e12
    }

    fn ticks_on_join(&mut self, _: &[Waiting]) -> bool {
        true
    }

    fn tick(&mut self, _: Duration, waiting: &[Waiting]) -> Vec<Sides> {
        let mut left = Vec::from_iter(0..waiting.len());
        let next_game = || {
            let team = |_| {
                let mut room = usize::from(self.0.team_size);
                let team = Vec::from_iter(left.extract_if(.., |&mut index| {
                    room.checked_sub(waiting[index].size).inspect(|&less| room = less).is_some()
                }));
                (room == 0).then_some(team)
            };
            (0..self.0.team_count).map(team).collect()
        };
        std::iter::from_fn(next_game).collect()
    }
}
