//! What the simulator needs from a matchmaker, whether Muster's or a baseline.

use std::time::Duration;

use super::arrivals::Arrival;
use muster_model::TicketId;
use muster_model::pairing::Teams;

/// A ticket's id is its index among the arrivals.
pub trait Matchmaker {
    fn join(&mut self, id: TicketId, arrival: &Arrival);
    fn leave(&mut self, id: TicketId);
    fn deadline(&self) -> Option<Duration>;
    fn pair(&mut self, now: Duration, matches: &mut Vec<Teams>);
    fn estimate(&self, _now: Duration, _id: TicketId) -> Option<Duration> {
        None
    }
}
