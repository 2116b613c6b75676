//! One lobby's recording.

use std::sync::{Arc, Weak};
use std::time::Duration;

use uuid::Uuid;

use super::late_join::LateJoin;
use super::listing::Listing;
use super::outlet::Outlet;
use crate::protocols::liveview::library::Take;
use muster_model::MatchId;
use muster_wire::vtgr::Rpc;

/// After this a new file is begun.
const LENGTH_MILLIS_MAX: i64 = 3 * 60 * 60 * 1000;

/// One that the disk has ended is begun again, but not sooner after its start than this.
const RETRY_MILLIS: i64 = 60 * 1000;

#[derive(Debug)]
struct Running {
    hold: Weak<()>,
    id: Uuid,
    started_millis: i64,
    has_gaps: bool,
}

#[derive(Debug, Default)]
pub struct Tape {
    pub match_id: Option<MatchId>,
    /// Its match's queue opens it to anyone.
    pub is_match_public: bool,
    /// Unlike the spectators', it is never delayed.
    pub state: LateJoin,
    running: Option<Running>,
}

impl Tape {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn is_due_for_change(&self, millis: i64) -> bool {
        self.running.as_ref().is_some_and(|Running { hold, started_millis, .. }| {
            millis - started_millis
                >= if hold.strong_count() > 0 { LENGTH_MILLIS_MAX } else { RETRY_MILLIS }
        })
    }

    /// Returns the recording's id, if it has started.
    pub fn start(
        &mut self,
        lobby: &str,
        listing: &Listing,
        (millis, delay): (i64, Duration),
        outlet: &mut Outlet,
    ) -> Option<Uuid> {
        let (id, is_private, info) =
            (outlet.new_id(), listing.is_private(), listing.describe(lobby));
        let (library, hold, match_id) = (outlet.library.as_ref()?, Arc::new(()), self.match_id);
        self.running = Some(Running {
            hold: Arc::downgrade(&hold),
            id,
            started_millis: millis,
            has_gaps: false,
        });
        let (started_millis, is_match_public) = (millis, self.is_match_public);
        library.start(Take {
            id,
            match_id,
            started_millis,
            delay,
            is_private,
            is_match_public,
            hold,
            info,
        });
        let stamped = |rpc: &Rpc| Rpc { timestamp: Some(millis as f64), ..rpc.clone() };
        let opening = listing.opening().chain(self.state.rpcs()).map(stamped).collect();
        self.append(opening, self.state.bytes(), outlet);
        Some(id)
    }

    pub fn append(&mut self, rpcs: Vec<Rpc>, bytes: usize, outlet: &mut Outlet) {
        if let Some((running, library)) = self.running.as_mut().zip(outlet.library.as_ref()) {
            running.has_gaps |= !library.append(running.id, rpcs, bytes);
        }
    }

    pub fn note_gap(&mut self) {
        self.running.iter_mut().for_each(|running| running.has_gaps = true);
    }

    pub fn stop(&mut self, millis: i64, outlet: &Outlet) {
        if let Some((running, library)) = self.running.take().zip(outlet.library.as_ref()) {
            library.stop(running.id, millis, running.has_gaps);
        }
    }
}
