//! Finds the match on offer to one ticket, and when it may be made.

use super::entry::{PoolEntry, Violation};
use super::lineup::{Candidate, Lineup, LineupBuilder, Tolerance};
use super::packing::{PartyCount, pack};
use super::version_index::{SizeIndex, VersionIndex};
use super::{Micros, Obstacle, SECOND, Shape, Teams, Tuning};

/// How many tickets of one size may be passed over for breaking a rule.
const SKIPPED_MAX: usize = 128;
/// The cost, in steps, of looking up the tickets of one party size.
const LOOKUP_STEPS: usize = 20;
const NEIGHBOUR_STEPS: usize = 4;

#[derive(Debug)]
pub struct Offer<'a> {
    pub lineup: Lineup<'a>,
    pub ready_at: Micros,
    /// The rule that delays the match longest.
    pub obstacle: Obstacle,
}

impl Offer<'_> {
    /// The longest-waiting ticket comes first, in each team and overall.
    pub fn teams(mut self, team_count: usize) -> Teams {
        self.lineup.seats.sort_unstable_by_key(|seat| seat.entry.place());
        let mut teams = vec![Vec::new(); team_count];
        self.lineup.seats.iter().for_each(|seat| teams[seat.team].push(seat.entry.ticket.id));
        teams.swap(0, self.lineup.seats[0].team);
        teams
    }
}

pub struct Search<'a> {
    pub shape: Shape,
    pub tuning: &'a Tuning,
    pub lane: &'a VersionIndex,
    pub anchor: &'a PoolEntry,
    /// Whether the anchor is in the lane. A probe is not.
    pub is_listed: bool,
    pub now: Micros,
    pub steps: usize,
}

impl<'a> Search<'a> {
    /// The ready offer that breaks the rules least, or else the offer that is ready soonest.
    pub fn offer(&mut self) -> Option<Offer<'a>> {
        let mut soonest: Option<Offer> = None;
        let mut wait = 0;
        while wait != Violation::NEVER
            && soonest.as_ref().is_none_or(|offer| offer.ready_at - self.first_arrival() > wait)
        {
            let mut tolerance = Tolerance { wait, next: Violation::NEVER };
            if let Some(offer) = self.largest_offer(&mut tolerance) {
                if offer.ready_at <= self.now {
                    return Some(offer);
                }
                soonest =
                    soonest.filter(|soonest| soonest.ready_at <= offer.ready_at).or(Some(offer));
            }
            wait = tolerance.next;
        }
        soonest
    }

    /// When the lane's oldest ticket arrived. No rule is relaxed before this time plus its wait.
    fn first_arrival(&self) -> Micros {
        let oldest = self.lane.by_size.iter().filter_map(SizeIndex::oldest);
        oldest.map(|entry| entry.since).fold(self.anchor.since, Micros::min)
    }

    fn largest_offer(&mut self, tolerance: &mut Tolerance) -> Option<Offer<'a>> {
        let team_count = usize::from(self.shape.team_count);
        let players = self.lane.players + if self.is_listed { 0 } else { self.anchor.size };
        let largest = players.checked_div(team_count)?.min(self.shape.team_size.into());
        let smallest =
            self.anchor.size.max(self.shape.team_size_min.min(self.shape.team_size).into());
        (smallest..=largest).rev().find_map(|team_size| {
            if !self.sizes_add_up(team_size) {
                return None;
            }
            let candidates = &self.candidates(team_size, tolerance);
            let (tuning, steps) = (self.tuning, &mut self.steps);
            let lineup =
                LineupBuilder { candidates, tuning, team_count, team_size, tolerance, steps }
                    .best_fit()?;
            Some(self.schedule(lineup, team_size))
        })
    }

    /// A cheap check that skips the search if the waiting parties cannot form equal teams.
    fn sizes_add_up(&mut self, team_size: usize) -> bool {
        if team_size == 1 || !self.is_listed {
            return true;
        }
        let stocks = Vec::from_iter(self.lane.by_size.iter().map(|size_index| PartyCount {
            size: size_index.size,
            available: size_index.count(),
            required: usize::from(size_index.size == self.anchor.size),
        }));
        pack(&stocks, self.shape.team_count.into(), team_size, &mut self.steps).is_some()
    }

    /// The anchor, then overdue tickets, then the nearest in rating, with spares of each size.
    fn candidates(&mut self, team_size: usize, tolerance: &mut Tolerance) -> Vec<Candidate<'a>> {
        let Self { anchor, tuning, now, .. } = *self;
        let players = usize::from(self.shape.team_count) * team_size;
        let mut candidates = Vec::with_capacity(4 * players);
        candidates.push(Candidate::new(anchor, now, tuning));
        for size_index in
            self.lane.by_size.iter().take_while(|size_index| size_index.size <= team_size)
        {
            let fit = (players - anchor.size) / size_index.size;
            let wanted = fit + fit.div_ceil(2).min(4);
            let overdue = size_index.oldest().filter(|oldest| oldest.is_overdue(now, tuning));
            let is_new =
                |entry: &&PoolEntry| !overdue.is_some_and(|first| std::ptr::eq(first, *entry));
            let seen = overdue.into_iter().chain(size_index.nearest(anchor.mean).filter(is_new));
            self.steps += LOOKUP_STEPS;
            let suitable = seen.take(wanted + SKIPPED_MAX).filter(|&entry| {
                self.steps += NEIGHBOUR_STEPS;
                let regions =
                    Violation::of_regions(anchor.ticket.regions & entry.ticket.regions, tuning);
                !std::ptr::eq(anchor, entry)
                    && tolerance
                        .admits(anchor.breach_with(entry, tuning, &mut self.steps).worse(regions))
            });
            candidates
                .extend(suitable.take(wanted).map(|entry| Candidate::new(entry, now, tuning)));
        }
        let order = |Candidate { entry, .. }: &Candidate| {
            let distance = (entry.high - anchor.mean).max(anchor.mean - entry.low);
            (!entry.is_overdue(now, tuning), distance.to_bits(), entry.place())
        };
        candidates[1..].sort_unstable_by_key(order);
        candidates
    }

    fn schedule(&self, lineup: Lineup<'a>, team_size: usize) -> Offer<'a> {
        let Self { tuning, now, .. } = *self;
        let since = lineup.seats.iter().map(|seat| seat.entry.since).fold(now, Micros::min);
        let missing = self.shape.players() - usize::from(self.shape.team_count) * team_size;
        let too_few = Obstacle::TooFewPlayers { missing: missing as u32 };
        let breach =
            Violation::when(missing > 0, tuning.capped(tuning.full_teams_seconds), too_few);
        let breach = lineup.breach.worse(breach);

        let window = lineup.window(now);
        // A party that is a whole match has nobody better to wait for.
        let gap = if lineup.seats.len() == 1 { 0.0 } else { lineup.unevenness };
        let widening = (window.seconds_until(gap) * SECOND as f64).ceil() as Micros;
        let even_at = now.saturating_add(widening).min(since + tuning.longest_wait());
        let skill = Obstacle::Skill { gap, window: window.points };
        let allowed_at = since + breach.wait;
        let (ready_at, obstacle) =
            if even_at > allowed_at { (even_at, skill) } else { (allowed_at, breach.obstacle) };
        Offer { lineup, ready_at, obstacle }
    }
}
