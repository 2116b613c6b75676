//! Holds one queue's tickets, and schedules the search for each.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::entry::PoolEntry;
use super::search::Search;
use super::steering::Steering;
use super::traffic::Traffic;
use super::version_index::VersionIndex;
use super::window::Conditions;
use super::{Micros, Outlook, SECOND, Shape, Teams, Ticket, Tuning, outlook};
use crate::ids::TicketId;

/// One `run` ends with the search that exceeds this many steps. A step takes about 10 ns.
const SLICE_STEPS: usize = 25_000;
/// The cost, in steps, of taking a ticket off the agenda or out of the pool.
const TICKET_STEPS: usize = 40;
const SECOND_LOOK: Micros = SECOND / 2;

#[derive(Debug)]
pub struct Pool {
    shape: Shape,
    tuning: Tuning,
    epoch: Instant,
    traffic: Traffic,
    steering: Option<Steering>,
    tickets: FxHashMap<TicketId, Scheduled>,
    lanes: FxHashMap<u64, VersionIndex>,
    players: usize,
    schedule: BTreeSet<(Micros, TicketId)>,
}

/// What a pool has learnt from its players.
#[derive(Debug, Serialize, Deserialize)]
pub struct Estimates {
    traffic: Traffic,
    price_correction: f64,
}

#[derive(Debug)]
struct Scheduled {
    entry: Arc<PoolEntry>,
    /// `None` while only a new arrival could give the ticket a match.
    next_search: Option<Micros>,
}

impl Pool {
    pub fn new(shape: Shape, tuning: &Tuning, now: Instant) -> Self {
        Self {
            shape,
            tuning: tuning.clone(),
            epoch: now,
            traffic: Traffic::new(),
            steering: tuning.target_wait_seconds.map(|target| Steering::new(shape, target)),
            tickets: FxHashMap::default(),
            lanes: FxHashMap::default(),
            players: 0,
            schedule: BTreeSet::new(),
        }
    }

    pub fn estimates(&self, now: Instant) -> Estimates {
        let price_correction = self.steering.as_ref().map_or(0.0, |own| own.correction);
        Estimates { traffic: self.traffic.rebased(self.micros(now)), price_correction }
    }

    /// For a pool that has just been made.
    pub fn adopt(&mut self, Estimates { traffic, price_correction }: Estimates) {
        self.traffic = traffic;
        self.steering.iter_mut().for_each(|own| own.correction = price_correction);
    }

    /// A ticket that fits no team is ignored.
    pub fn add(&mut self, now: Instant, ticket: Ticket) {
        let (now, id) = (self.micros(now), ticket.id);
        self.withdraw(id);
        let Some(entry) = self.entry(now, ticket).map(Arc::new) else { return };
        if entry.ticket.waited.is_none() {
            self.traffic.record(now, entry.mean, entry.size);
            self.steering.iter_mut().for_each(|steering| steering.arrived(&entry));
        }
        self.lanes.entry(entry.ticket.version).or_default().insert(&entry);
        self.players += entry.size;
        self.schedule.insert(entry.place());
        self.tickets.insert(id, Scheduled { next_search: Some(entry.since), entry });
    }

    /// An unknown id is ignored.
    pub fn withdraw(&mut self, id: TicketId) {
        let Some(Scheduled { entry, next_search }) = self.tickets.remove(&id) else { return };
        if let Some(time) = next_search {
            self.schedule.remove(&(time, id));
        }
        self.players -= entry.size;
        self.steering.iter_mut().for_each(|steering| steering.withdrawn(&entry));
        let version = entry.ticket.version;
        if let Some(lane) = self.lanes.get_mut(&version) {
            lane.remove(&entry);
            if lane.players == 0 {
                self.lanes.remove(&version);
            }
        }
    }

    /// Does one bounded slice of the work that is due. Matched tickets leave the pool.
    pub fn run(&mut self, now: Instant, matches: &mut Vec<Teams>) {
        let (now, mut steps) = (self.micros(now), 0);
        if let Some(steering) = &mut self.steering {
            steering.advance(now, self.traffic.players_per_second(now));
        }
        while let Some(&(time, id)) = self.schedule.first()
            && time <= now
            && steps < SLICE_STEPS
        {
            steps += self.look(now, id, matches);
        }
    }

    /// When `run` is next needed, which may be in the past.
    pub fn deadline(&self) -> Option<Instant> {
        let &(time, _) = self.schedule.first()?;
        Some(self.epoch + Duration::from_micros(time.max(0).unsigned_abs()))
    }

    /// Whether this ticket would be matched at once if it were added.
    pub fn would_match(&self, now: Instant, ticket: &Ticket) -> bool {
        let (now, empty) = (self.micros(now), VersionIndex::default());
        let Some(probe) = self.entry(now, ticket.clone()) else { return false };
        let lane = self.lanes.get(&ticket.version).unwrap_or(&empty);
        let mut search = Search { is_listed: false, ..self.search(now, &probe, lane) };
        search.offer().is_some_and(|offer| offer.ready_at <= now)
    }

    /// `None` if the ticket is not in the pool.
    pub fn explain(&self, now: Instant, id: TicketId) -> Option<Outlook> {
        let search = self.search_for(self.micros(now), id)?;
        Some(outlook::explain(search, &self.traffic, self.players))
    }

    /// Matches the ticket or schedules its next search. Returns the steps taken.
    fn look(&mut self, now: Micros, id: TicketId, matches: &mut Vec<Teams>) -> usize {
        let mut search = self.search_for(now, id).expect("the agenda lists only waiting tickets");
        let offer = search.offer();
        let (since, version) = (search.anchor.since, search.anchor.ticket.version);
        let mut steps = search.steps + TICKET_STEPS;
        match offer {
            None => {
                self.plan(id, None);
                return steps;
            }
            Some(offer) if offer.ready_at <= now => {
                let teams = offer.teams(self.shape.team_count.into());
                for &id in teams.iter().flatten() {
                    if let Some(steering) = &mut self.steering {
                        let rate = self.traffic.players_per_second(now);
                        steering.matched(&self.tickets[&id].entry, rate);
                    }
                    self.withdraw(id);
                    steps += TICKET_STEPS;
                }
                matches.push(teams);
            }
            Some(offer) => {
                // The search saw only the ticket's neighbours, which change, so it is repeated.
                let again = now + SECOND_LOOK.max((now - since) / 2);
                self.plan(id, Some(offer.ready_at.min(again)));
            }
        }
        self.reschedule_oldest(now, version);
        steps
    }

    /// Schedules the oldest ticket of each size again, since the lane now has possible matches.
    fn reschedule_oldest(&mut self, now: Micros, version: u64) {
        let by_size = self.lanes.get(&version).into_iter().flat_map(|lane| &lane.by_size);
        for id in by_size.filter_map(|size_index| Some(size_index.oldest()?.ticket.id)) {
            if let Some(Scheduled { next_search: next_search @ None, .. }) =
                self.tickets.get_mut(&id)
            {
                self.schedule.insert((*next_search.insert(now + SECOND_LOOK), id));
            }
        }
    }

    fn plan(&mut self, id: TicketId, next_search: Option<Micros>) {
        let Some(entry) = self.tickets.get_mut(&id) else { return };
        if let Some(time) = std::mem::replace(&mut entry.next_search, next_search) {
            self.schedule.remove(&(time, id));
        }
        self.schedule.extend(next_search.map(|time| (time, id)));
    }

    fn search_for(&self, now: Micros, id: TicketId) -> Option<Search<'_>> {
        let entry = &self.tickets.get(&id)?.entry;
        Some(self.search(now, entry, self.lanes.get(&entry.ticket.version)?))
    }

    fn search<'a>(
        &'a self,
        now: Micros,
        anchor: &'a PoolEntry,
        lane: &'a VersionIndex,
    ) -> Search<'a> {
        Search {
            shape: self.shape,
            tuning: &self.tuning,
            lane,
            anchor,
            is_listed: true,
            now,
            steps: 0,
        }
    }

    fn entry(&self, now: Micros, ticket: Ticket) -> Option<PoolEntry> {
        let Self { shape, tuning, traffic, steering, .. } = self;
        let steered = |steering: &Steering| steering.price(traffic.players_per_second(now));
        let price = steering.as_ref().map_or(tuning.points_per_second, steered);
        PoolEntry::new(ticket, Conditions { shape: *shape, tuning, traffic, price }, now)
    }

    fn micros(&self, now: Instant) -> Micros {
        now.saturating_duration_since(self.epoch).as_micros() as Micros
    }
}
