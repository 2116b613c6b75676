//! Chooses, from a short list of candidates, who plays with the first of them.

use super::balance::{Divider, Seat, even_out};
use super::packing::{Stock, pack};
use super::waiter::{Breach, POINTS_MAX, Waiter};
use super::window::Window;
use super::{Micros, Tuning};

/// A point between the teams' means counts as this many between the best and the worst player.
const GAP_WEIGHT: f64 = 1.5;
const PARTY: f64 = 1.0;
/// Larger matches take the nearest candidates that fit, without comparing line-ups.
const COMPARED_PLAYERS_MAX: usize = 16;
const COMPARE_STEPS_PER_PLAYER: usize = 250;
/// Outweighs any unevenness, even when shared among the players of the largest match.
const OVERDUE_WORTH: f64 = POINTS_MAX * 1e4;

#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub waiter: &'a Waiter,
    /// What each of its players would pay, in points, to stop waiting.
    worth: f64,
}

impl<'a> Candidate<'a> {
    pub fn new(waiter: &'a Waiter, now: Micros, tuning: &Tuning) -> Self {
        let overdue = if waiter.is_overdue(now, tuning) { OVERDUE_WORTH } else { 0.0 };
        Self { waiter, worth: waiter.window(now).points.min(OVERDUE_WORTH) + overdue }
    }
}

/// A match that could be made.
#[derive(Debug)]
pub struct Lineup<'a> {
    pub seats: Vec<Seat<'a>>,
    pub unevenness: f64,
    pub breach: Breach,
    /// By how much it beats waiting on.
    surplus: f64,
}

impl Lineup<'_> {
    /// The mean of its players' windows.
    pub fn window(&self, now: Micros) -> Window {
        let players: usize = self.seats.iter().map(|seat| seat.waiter.size).sum();
        let share =
            |seat: &Seat| seat.waiter.window(now) * (seat.waiter.size as f64 / players as f64);
        self.seats.iter().map(share).fold(Window::default(), |sum, share| sum + share)
    }
}

/// Sums over the candidates chosen so far.
#[derive(Clone, Copy)]
struct Tally {
    players: usize,
    worth: f64,
    low: f64,
    high: f64,
    /// The widest range of ratings inside one party, which no choice of others can narrow.
    party_range: f64,
    regions: u32,
    users: u64,
    avoids: u64,
    breach: Breach,
}

impl Tally {
    const EMPTY: Self = Self {
        players: 0,
        worth: 0.0,
        low: f64::MAX,
        high: f64::MIN,
        party_range: 0.0,
        regions: u32::MAX,
        users: 0,
        avoids: 0,
        breach: Breach::NONE,
    };

    fn spread(&self) -> f64 {
        self.high - self.low - self.party_range * PARTY
    }
}

/// The breaches that a search lets pass.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub wait: Micros,
    /// The least wait that would have let something more pass.
    pub next: Micros,
}

impl Tolerance {
    pub fn admits(&mut self, breach: Breach) -> bool {
        if breach.wait > self.wait {
            self.next = self.next.min(breach.wait);
        }
        breach.wait <= self.wait
    }
}

pub struct Chooser<'a, 's> {
    pub candidates: &'s [Candidate<'a>],
    pub tuning: &'s Tuning,
    pub team_count: usize,
    pub team_size: usize,
    pub tolerance: &'s mut Tolerance,
    pub steps: &'s mut usize,
}

/// The state of a branch-and-bound search.
#[derive(Default)]
struct Comparison<'a> {
    /// From each candidate on: the highest worth, the widest party, and the number of players.
    ahead: Vec<(f64, f64, usize)>,
    chosen: Vec<Seat<'a>>,
    divided: Vec<Seat<'a>>,
    divider: Divider,
    best: Option<Lineup<'a>>,
    steps_max: usize,
}

impl<'a> Chooser<'a, '_> {
    pub fn choose(&mut self) -> Option<Lineup<'a>> {
        if self.players() > COMPARED_PLAYERS_MAX {
            return self.first_that_fit();
        }
        let steps_max = *self.steps + COMPARE_STEPS_PER_PLAYER * self.players();
        let mut comparison = Comparison { ahead: self.ahead(), steps_max, ..Default::default() };
        self.branch(&mut comparison, Tally::EMPTY, 0);
        let mut best = comparison.best;
        if *self.steps >= steps_max {
            let rivals = best.into_iter().chain(self.first_that_fit());
            best = rivals.max_by(|a, b| a.surplus.total_cmp(&b.surplus));
        }
        best
    }

    fn players(&self) -> usize {
        self.team_count * self.team_size
    }

    fn ahead(&self) -> Vec<(f64, f64, usize)> {
        let mut ahead = vec![(0.0f64, 0.0f64, 0); self.candidates.len() + 1];
        for (index, &Candidate { waiter, worth }) in self.candidates.iter().enumerate().rev() {
            let (most, widest, players) = ahead[index + 1];
            ahead[index] =
                (most.max(worth), widest.max(waiter.high - waiter.low), players + waiter.size);
        }
        ahead
    }

    /// Tries the candidate at `index` in the line-up, and then every way to complete it.
    fn branch(&mut self, comparison: &mut Comparison<'a>, tally: Tally, index: usize) {
        let candidate = self.candidates[index];
        let Some(tally) = self.admit(tally, &comparison.chosen, candidate) else { return };
        let room = self.players() - tally.players;
        comparison.chosen.push(Seat { waiter: candidate.waiter, team: 0 });
        for next in index + 1..=self.candidates.len() {
            let (worth, widest, players) = comparison.ahead[next];
            let hoped = if room == 0 {
                tally
            } else {
                let worth = tally.worth + worth * room as f64;
                Tally { worth, party_range: tally.party_range.max(widest), ..tally }
            };
            let bound = hoped.worth / self.players() as f64 - hoped.spread().max(0.0);
            let beaten = comparison.best.as_ref().is_some_and(|best| best.surplus >= bound);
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
        let Comparison { chosen, divided, divider, best, .. } = comparison;
        divided.clone_from(chosen);
        let gap = if self.team_size == 1 {
            divided.iter_mut().enumerate().for_each(|(team, seat)| seat.team = team);
            Some(0.0)
        } else {
            divider.divide(divided, self.team_count, self.team_size, self.steps)
        };
        let Some(mut lineup) = gap.map(|gap| self.lineup(Vec::new(), tally, gap)) else { return };
        if best.as_ref().is_none_or(|best| lineup.surplus > best.surplus) {
            lineup.seats = std::mem::take(divided);
            *divided = best.replace(lineup).map(|beaten| beaten.seats).unwrap_or_default();
        }
    }

    /// Takes each candidate in turn, unless the teams could not then be completed.
    fn first_that_fit(&mut self) -> Option<Lineup<'a>> {
        let (team_count, team_size) = (self.team_count, self.team_size);
        let mut stocks = self.stocks();
        let mut slots = pack(&stocks, team_count, team_size, self.steps)?;
        stocks.iter_mut().for_each(|stock| stock.required = 0);
        let steps_max = *self.steps + COMPARE_STEPS_PER_PLAYER * self.players();
        let (mut tally, mut seats) = (Tally::EMPTY, Vec::new());
        for &candidate in self.candidates {
            let size = candidate.waiter.size;
            let kind = stocks.partition_point(|stock| stock.size < size);
            if tally.players == self.players() || stocks[kind].available == stocks[kind].required {
                continue;
            }
            let planned = slots.iter().filter(|slot| slot.size == size).count();
            *self.steps += 1 + slots.len() / 8;
            let Some(larger) = self.admit(tally, &seats, candidate) else {
                stocks[kind].available -= 1;
                if stocks[kind].available < planned {
                    slots = pack(&stocks, team_count, team_size, self.steps)?;
                }
                continue;
            };
            stocks[kind].required += 1;
            if stocks[kind].required > planned {
                let affordable = *self.steps < steps_max;
                match affordable.then(|| pack(&stocks, team_count, team_size, self.steps)).flatten()
                {
                    Some(replanned) => slots = replanned,
                    None => {
                        (stocks[kind].required, stocks[kind].available) = (planned, planned);
                        continue;
                    }
                }
            }
            tally = larger;
            seats.push(Seat { waiter: candidate.waiter, team: 0 });
        }
        seats.sort_by_key(|seat| seat.waiter.size);
        slots.sort_by_key(|slot| slot.size);
        seats.iter_mut().zip(slots).for_each(|(seat, slot)| seat.team = slot.team);
        let gap = even_out(&mut seats, team_count, team_size, self.steps);
        (tally.players == self.players()).then(|| self.lineup(seats, tally, gap))
    }

    /// The candidates by size, with the first one required.
    fn stocks(&self) -> Vec<Stock> {
        let mut stocks = Vec::from_iter((0..=self.team_size).map(|size| Stock {
            size,
            available: 0,
            required: 0,
        }));
        self.candidates.iter().for_each(|candidate| stocks[candidate.waiter.size].available += 1);
        stocks[self.candidates[0].waiter.size].required = 1;
        stocks.retain(|stock| stock.available > 0);
        stocks
    }

    fn admit(&mut self, tally: Tally, chosen: &[Seat], candidate: Candidate) -> Option<Tally> {
        let Candidate { waiter, worth } = candidate;
        *self.steps += 1;
        if tally.players + waiter.size > self.players() {
            return None;
        }
        let regions = tally.regions & waiter.ticket.regions;
        let mut breach = tally.breach.worse(Breach::of_regions(regions, self.tuning));
        if tally.users & waiter.avoids != 0 || tally.avoids & waiter.users != 0 {
            *self.steps += tally.players;
            let with_each = chosen.iter().map(|seat| seat.waiter.breach_with(waiter, self.tuning));
            breach = with_each.fold(breach, Breach::worse);
        }
        self.tolerance.admits(breach).then(|| Tally {
            players: tally.players + waiter.size,
            worth: tally.worth + worth * waiter.size as f64,
            low: tally.low.min(waiter.low),
            high: tally.high.max(waiter.high),
            party_range: tally.party_range.max(waiter.high - waiter.low),
            regions,
            users: tally.users | waiter.users,
            avoids: tally.avoids | waiter.avoids,
            breach,
        })
    }

    fn lineup(&self, seats: Vec<Seat<'a>>, tally: Tally, gap: f64) -> Lineup<'a> {
        // Between teams of one, the gap is the spread over again.
        let unevenness = tally.spread() + if self.team_size == 1 { 0.0 } else { GAP_WEIGHT * gap };
        let surplus = tally.worth / self.players() as f64 - unevenness;
        Lineup { seats, unevenness, breach: tally.breach, surplus }
    }
}
