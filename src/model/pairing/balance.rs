//! Divides a match's tickets into the most even teams.

use super::entry::PoolEntry;

/// Enough to try every division of eight players into two teams.
const DIVIDE_STEPS_MAX: usize = 160;
const SWAP_STEPS_MAX: usize = 8000;

#[derive(Clone, Copy, Debug)]
pub struct Seat<'a> {
    pub entry: &'a PoolEntry,
    pub team: usize,
}

#[derive(Clone, Copy)]
struct Team {
    room: usize,
    points: f64,
}

/// Keeps its buffers from one division to the next.
#[derive(Default)]
pub struct TeamSplitter {
    teams: Vec<Team>,
    /// Each ticket's size, total points and team.
    trial: Vec<(usize, f64, usize)>,
    best: Option<f64>,
    steps: usize,
}

impl TeamSplitter {
    /// Sets each seat's team. Returns the gap between the best and the worst team's mean.
    pub fn divide(
        &mut self,
        seats: &mut [Seat],
        team_count: usize,
        team_size: usize,
        steps: &mut usize,
    ) -> Option<f64> {
        seats.sort_unstable_by(|a, b| {
            b.entry.size.cmp(&a.entry.size).then(b.entry.mean.total_cmp(&a.entry.mean))
        });
        self.teams.clear();
        self.teams.resize(team_count, Team { room: team_size, points: 0.0 });
        self.trial.clear();
        self.trial.extend(seats.iter().map(|seat| (seat.entry.size, total(seat), 0)));
        (self.best, self.steps) = (None, 0);
        self.place(seats, 0, 0);
        *steps += self.steps + seats.len();
        self.best.map(|gap| gap / team_size as f64)
    }

    /// Tries each team for the ticket at `index`. Empty teams are alike, so only one is tried.
    fn place(&mut self, seats: &mut [Seat], index: usize, opened: usize) {
        let Some(&(size, points, _)) = self.trial.get(index) else {
            let gap = range(self.teams.iter().map(|team| team.points));
            if self.best.is_none_or(|best| gap < best) {
                self.best = Some(gap);
                seats.iter_mut().zip(&self.trial).for_each(|(seat, trial)| seat.team = trial.2);
            }
            return;
        };
        let choices = self.teams.len().min(opened + 1);
        // Starting with the weakest team makes the first division a fair one.
        let weakest = (1..choices).fold(0, |weakest, team| {
            if self.teams[team].points < self.teams[weakest].points { team } else { weakest }
        });
        for team in (weakest..choices).chain(0..weakest) {
            let before = self.teams[team];
            if before.room >= size && self.steps < DIVIDE_STEPS_MAX {
                self.steps += 1;
                self.teams[team] =
                    Team { room: before.room - size, points: before.points + points };
                self.trial[index].2 = team;
                self.place(seats, index + 1, opened.max(team + 1));
                self.teams[team] = before;
            }
        }
    }
}

/// Swaps parties of equal size while that brings two teams closer. Returns the remaining gap.
pub fn even_out(seats: &mut [Seat], team_count: usize, team_size: usize, steps: &mut usize) -> f64 {
    let mut totals = vec![0.0; team_count];
    seats.iter().for_each(|seat| totals[seat.team] += total(seat));
    let limit = *steps + SWAP_STEPS_MAX;
    let mut unchanged = if team_size == 1 { seats.len() } else { 0 };
    for one in (0..seats.len()).cycle() {
        if unchanged >= seats.len() || *steps >= limit {
            break;
        }
        unchanged += 1;
        *steps += seats.len();
        for other in 0..seats.len() {
            let (a, b) = (seats[one], seats[other]);
            let (lead, moved) = (totals[a.team] - totals[b.team], total(&a) - total(&b));
            if a.entry.size == b.entry.size && (lead - 2.0 * moved).abs() < lead.abs() - 0.01 {
                totals[a.team] -= moved;
                totals[b.team] += moved;
                (seats[one].team, seats[other].team, unchanged) = (b.team, a.team, 0);
            }
        }
    }
    range(totals.into_iter()) / team_size as f64
}

fn total(seat: &Seat) -> f64 {
    seat.entry.mean * seat.entry.size as f64
}

fn range(values: impl Iterator<Item = f64>) -> f64 {
    let ends = |(low, high): (f64, f64), value| (low.min(value), high.max(value));
    let (low, high) = values.fold((f64::MAX, f64::MIN), ends);
    high - low
}
