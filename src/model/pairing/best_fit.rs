//! Finds the best line-up by branch and bound.

use super::balance::{Seat, TeamSplitter};
use super::lineup::{Candidate, Lineup, LineupBuilder, Tally};

/// Larger matches have too many line-ups to compare.
const PLAYERS_MAX: usize = 16;
const STEPS_PER_PLAYER: usize = 120;
/// A line-up that is outside its window by less than this share may soon be inside it.
const NEAR_MISS: f64 = 0.1;

#[derive(Default)]
struct Comparison<'a> {
    /// For each suffix of the candidates: its highest worth, widest party and number of players.
    ahead: Vec<(f64, f64, usize)>,
    chosen: Vec<Seat<'a>>,
    divided: Vec<Seat<'a>>,
    divider: TeamSplitter,
    best: Option<Lineup<'a>>,
    /// The surplus that a line-up must be able to exceed, once `best` is set.
    to_beat: f64,
    steps_max: usize,
}

impl<'a> LineupBuilder<'a, '_> {
    pub fn best_fit(&mut self) -> Option<Lineup<'a>> {
        if self.players() > PLAYERS_MAX {
            return self.first_fit();
        }
        let steps_max = *self.steps + STEPS_PER_PLAYER * self.players();
        let mut comparison = Comparison { ahead: self.ahead(), steps_max, ..Default::default() };
        self.branch(&mut comparison, Tally::EMPTY, 0);
        let mut best = comparison.best;
        if *self.steps >= steps_max {
            let rivals = best.into_iter().chain(self.first_fit());
            best = rivals.max_by(|a, b| a.surplus.total_cmp(&b.surplus));
        }
        best
    }

    fn ahead(&self) -> Vec<(f64, f64, usize)> {
        let mut ahead = vec![(0.0f64, 0.0f64, 0); self.candidates.len() + 1];
        for (index, &Candidate { entry, worth }) in self.candidates.iter().enumerate().rev() {
            let (most, widest, players) = ahead[index + 1];
            ahead[index] =
                (most.max(worth), widest.max(entry.high - entry.low), players + entry.size);
        }
        ahead
    }

    /// Tries the candidate at `index` in the line-up, and then every way to complete it.
    fn branch(&mut self, comparison: &mut Comparison<'a>, tally: Tally, index: usize) {
        let candidate = self.candidates[index];
        let Some(tally) = self.admit(tally, &comparison.chosen, candidate) else { return };
        let room = self.players() - tally.players;
        comparison.chosen.push(Seat { entry: candidate.entry, team: 0 });
        for next in index + 1..=self.candidates.len() {
            let (worth, widest, players) = comparison.ahead[next];
            let bound = tally.surplus_at_most(room, worth, widest);
            let beaten = comparison.best.is_some() && comparison.to_beat >= bound;
            if beaten || players < room || *self.steps >= comparison.steps_max {
                break;
            }
            if room == 0 {
                self.weigh(comparison, tally);
                break;
            }
            self.branch(comparison, tally, next);
        }
        comparison.chosen.pop();
    }

    fn weigh(&mut self, comparison: &mut Comparison<'a>, tally: Tally) {
        let Comparison { chosen, divided, divider, best, to_beat, .. } = comparison;
        divided.clone_from(chosen);
        let gap = if self.team_size == 1 {
            divided.iter_mut().enumerate().for_each(|(team, seat)| seat.team = team);
            Some(0.0)
        } else {
            divider.divide(divided, self.team_count, self.team_size, self.steps)
        };
        let Some(mut lineup) = gap.map(|gap| self.lineup(Vec::new(), tally, gap)) else { return };
        if best.as_ref().is_none_or(|best| lineup.surplus > best.surplus) {
            // A line-up far outside its window only explains the wait, and need not improve.
            let near_miss = -NEAR_MISS * tally.worth / tally.players as f64;
            let is_good_enough = lineup.unevenness <= self.tuning.good_enough();
            *to_beat = if is_good_enough { f64::MAX } else { lineup.surplus.max(near_miss) };
            lineup.seats = std::mem::take(divided);
            *divided = best.replace(lineup).map(|beaten| beaten.seats).unwrap_or_default();
        }
    }
}
