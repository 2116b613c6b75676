//! Holds one queue's tickets, and schedules the search for each.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::entry::Waiter;
use super::lane::Lane;
use super::search::Search;
use super::traffic::Traffic;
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
    tickets: FxHashMap<TicketId, Entry>,
    lanes: FxHashMap<u64, Lane>,
    players: usize,
    agenda: BTreeSet<(Micros, TicketId)>,
}

#[derive(Debug)]
struct Entry {
    waiter: Arc<Waiter>,
    /// `None` while only a new arrival could give the ticket a match.
    next_look: Option<Micros>,
}

impl Pool {
    pub fn new(shape: Shape, tuning: &Tuning, now: Instant) -> Self {
        Self {
            shape,
            tuning: tuning.clone(),
            epoch: now,
            traffic: Traffic::new(),
            tickets: FxHashMap::default(),
            lanes: FxHashMap::default(),
            players: 0,
            agenda: BTreeSet::new(),
        }
    }

    /// A ticket that fits no team is ignored.
    pub fn add(&mut self, now: Instant, ticket: Ticket) {
        let (now, id) = (self.micros(now), ticket.id);
        self.withdraw(id);
        let Some(waiter) = self.waiter(now, ticket).map(Arc::new) else { return };
        if waiter.ticket.waited.is_none() {
            self.traffic.record(now, waiter.mean, waiter.size);
        }
        self.lanes.entry(waiter.ticket.version).or_default().insert(&waiter);
        self.players += waiter.size;
        self.agenda.insert(waiter.place());
        self.tickets.insert(id, Entry { next_look: Some(waiter.since), waiter });
    }

    /// An unknown id is ignored.
    pub fn withdraw(&mut self, id: TicketId) {
        let Some(Entry { waiter, next_look }) = self.tickets.remove(&id) else { return };
        if let Some(time) = next_look {
            self.agenda.remove(&(time, id));
        }
        self.players -= waiter.size;
        let version = waiter.ticket.version;
        if let Some(lane) = self.lanes.get_mut(&version) {
            lane.remove(&waiter);
            if lane.players == 0 {
                self.lanes.remove(&version);
            }
        }
    }

    /// Does one bounded slice of the work that is due. Matched tickets leave the pool.
    pub fn run(&mut self, now: Instant, matches: &mut Vec<Teams>) {
        let (now, mut steps) = (self.micros(now), 0);
        while let Some(&(time, id)) = self.agenda.first()
            && time <= now
            && steps < SLICE_STEPS
        {
            steps += self.look(now, id, matches);
        }
    }

    /// When `run` is next needed, which may be in the past.
    pub fn deadline(&self) -> Option<Instant> {
        let &(time, _) = self.agenda.first()?;
        Some(self.epoch + Duration::from_micros(time.max(0).unsigned_abs()))
    }

    /// Whether this ticket would be matched at once if it were added.
    pub fn would_match(&self, now: Instant, ticket: &Ticket) -> bool {
        let (now, empty) = (self.micros(now), Lane::default());
        let Some(probe) = self.waiter(now, ticket.clone()) else { return false };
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
        let shelves = self.lanes.get(&version).into_iter().flat_map(|lane| &lane.shelves);
        for id in shelves.filter_map(|shelf| Some(shelf.oldest()?.ticket.id)) {
            if let Some(Entry { next_look: next_look @ None, .. }) = self.tickets.get_mut(&id) {
                self.agenda.insert((*next_look.insert(now + SECOND_LOOK), id));
            }
        }
    }

    fn plan(&mut self, id: TicketId, next_look: Option<Micros>) {
        let Some(entry) = self.tickets.get_mut(&id) else { return };
        if let Some(time) = std::mem::replace(&mut entry.next_look, next_look) {
            self.agenda.remove(&(time, id));
        }
        self.agenda.extend(next_look.map(|time| (time, id)));
    }

    fn search_for(&self, now: Micros, id: TicketId) -> Option<Search<'_>> {
        let waiter = &self.tickets.get(&id)?.waiter;
        Some(self.search(now, waiter, self.lanes.get(&waiter.ticket.version)?))
    }

    fn search<'a>(&'a self, now: Micros, anchor: &'a Waiter, lane: &'a Lane) -> Search<'a> {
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

    fn waiter(&self, now: Micros, ticket: Ticket) -> Option<Waiter> {
        Waiter::new(ticket, self.shape, &self.tuning, &self.traffic, now)
    }

    fn micros(&self, now: Instant) -> Micros {
        now.saturating_duration_since(self.epoch).as_micros() as Micros
    }
}
