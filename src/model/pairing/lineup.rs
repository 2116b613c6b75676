//! What a group of tickets is worth as a match, and which rules it breaks.

use super::balance::Seat;
use super::entry::{Breach, POINTS_MAX, Waiter};
use super::window::Window;
use super::{Micros, Tuning};

/// The share of a party's own rating range that does not count as unevenness.
const PARTY_RANGE_EXCUSED: f64 = 0.9;
/// Outweighs any unevenness, even when shared among the players of the largest match.
const OVERDUE_WORTH: f64 = POINTS_MAX * 1e4;

#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub waiter: &'a Waiter,
    /// The unevenness, in points, that each of the ticket's players would accept to stop waiting.
    pub worth: f64,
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
    /// The players' mean worth minus the unevenness: how much better the match is than waiting.
    pub surplus: f64,
}

impl Lineup<'_> {
    /// The mean of the players' windows.
    pub fn window(&self, now: Micros) -> Window {
        let players: usize = self.seats.iter().map(|seat| seat.waiter.size).sum();
        let share =
            |seat: &Seat| seat.waiter.window(now) * (seat.waiter.size as f64 / players as f64);
        self.seats.iter().map(share).fold(Window::default(), |sum, share| sum + share)
    }
}

/// Sums over the candidates chosen so far.
#[derive(Clone, Copy)]
pub struct Tally {
    pub players: usize,
    pub worth: f64,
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
    pub const EMPTY: Self = Self {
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

    /// An upper bound on the surplus after adding `room` players, given the highest worth and the
    /// widest party among them.
    pub fn surplus_at_most(mut self, room: usize, worth: f64, party_range: f64) -> f64 {
        if room > 0 {
            self.party_range = self.party_range.max(party_range);
        }
        let worth = self.worth + worth * room as f64;
        worth / (self.players + room) as f64 - self.spread().max(0.0)
    }

    fn spread(&self) -> f64 {
        self.high - self.low - self.party_range * PARTY_RANGE_EXCUSED
    }
}

/// A search allows the breaches whose wait is at most `wait`.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub wait: Micros,
    /// The shortest wait among the breaches that were refused.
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

/// Chooses, from a short list of candidates, who plays with the first of them.
pub struct Chooser<'a, 's> {
    pub candidates: &'s [Candidate<'a>],
    pub tuning: &'s Tuning,
    pub team_count: usize,
    pub team_size: usize,
    pub tolerance: &'s mut Tolerance,
    pub steps: &'s mut usize,
}

impl<'a> Chooser<'a, '_> {
    pub fn players(&self) -> usize {
        self.team_count * self.team_size
    }

    pub fn admit(&mut self, tally: Tally, chosen: &[Seat], candidate: Candidate) -> Option<Tally> {
        let Candidate { waiter, worth } = candidate;
        *self.steps += 1;
        if tally.players + waiter.size > self.players() {
            return None;
        }
        let regions = tally.regions & waiter.ticket.regions;
        let mut breach = tally.breach.worse(Breach::of_regions(regions, self.tuning));
        if tally.users & waiter.avoids != 0 || tally.avoids & waiter.users != 0 {
            let with_each =
                chosen.iter().map(|seat| seat.waiter.breach_with(waiter, self.tuning, self.steps));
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

    pub fn lineup(&self, seats: Vec<Seat<'a>>, tally: Tally, gap: f64) -> Lineup<'a> {
        // With teams of one, the gap equals the spread and must not count twice.
        let unevenness = tally.spread()
            + if self.team_size == 1 { 0.0 } else { self.tuning.team_gap_weight * gap };
        let surplus = tally.worth / self.players() as f64 - unevenness;
        Lineup { seats, unevenness, breach: tally.breach, surplus }
    }
}
