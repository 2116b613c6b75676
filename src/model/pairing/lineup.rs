//! What a group of tickets is worth as a match, and which rules it breaks.

use super::balance::Seat;
use super::entry::{POINTS_MAX, PoolEntry, Violation};
use super::window::Window;
use super::{Micros, Tuning};

/// The share of a party's own rating range that does not count as unevenness.
const PARTY_RANGE_EXCUSED: f64 = 0.9;
/// Outweighs any unevenness, even when shared among the players of the largest match.
const OVERDUE_WORTH: f64 = POINTS_MAX * 1e4;

#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub entry: &'a PoolEntry,
    /// The unevenness, in points, that each of the ticket's players would accept to stop waiting.
    pub worth: f64,
}

impl<'a> Candidate<'a> {
    pub fn new(entry: &'a PoolEntry, now: Micros, tuning: &Tuning) -> Self {
        let overdue = if entry.is_overdue(now, tuning) { OVERDUE_WORTH } else { 0.0 };
        Self { entry, worth: entry.window(now).points.min(OVERDUE_WORTH) + overdue }
    }
}

/// A match that could be made.
#[derive(Debug)]
pub struct Lineup<'a> {
    pub seats: Vec<Seat<'a>>,
    pub unevenness: f64,
    pub breach: Violation,
    /// The players' mean worth minus the unevenness: how much better the match is than waiting.
    pub surplus: f64,
}

impl Lineup<'_> {
    /// The mean of the players' windows.
    pub fn window(&self, now: Micros) -> Window {
        let players: usize = self.seats.iter().map(|seat| seat.entry.size).sum();
        let share =
            |seat: &Seat| seat.entry.window(now) * (seat.entry.size as f64 / players as f64);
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
    breach: Violation,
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
        breach: Violation::NONE,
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
    pub fn admits(&mut self, breach: Violation) -> bool {
        if breach.wait > self.wait {
            self.next = self.next.min(breach.wait);
        }
        breach.wait <= self.wait
    }
}

/// Chooses, from a short list of candidates, who plays with the first of them.
pub struct LineupBuilder<'a, 's> {
    pub candidates: &'s [Candidate<'a>],
    pub tuning: &'s Tuning,
    pub team_count: usize,
    pub team_size: usize,
    pub tolerance: &'s mut Tolerance,
    pub steps: &'s mut usize,
}

impl<'a> LineupBuilder<'a, '_> {
    pub fn players(&self) -> usize {
        self.team_count * self.team_size
    }

    pub fn admit(&mut self, tally: Tally, chosen: &[Seat], candidate: Candidate) -> Option<Tally> {
        let Candidate { entry, worth } = candidate;
        *self.steps += 1;
        if tally.players + entry.size > self.players() {
            return None;
        }
        let regions = tally.regions & entry.ticket.regions;
        let mut breach = tally.breach.worse(Violation::of_regions(regions, self.tuning));
        if tally.users & entry.avoids != 0 || tally.avoids & entry.users != 0 {
            let with_each =
                chosen.iter().map(|seat| seat.entry.breach_with(entry, self.tuning, self.steps));
            breach = with_each.fold(breach, Violation::worse);
        }
        self.tolerance.admits(breach).then(|| Tally {
            players: tally.players + entry.size,
            worth: tally.worth + worth * entry.size as f64,
            low: tally.low.min(entry.low),
            high: tally.high.max(entry.high),
            party_range: tally.party_range.max(entry.high - entry.low),
            regions,
            users: tally.users | entry.users,
            avoids: tally.avoids | entry.avoids,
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
