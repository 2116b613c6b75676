//! One lobby's recording.

use uuid::Uuid;

use super::late_join::LateJoin;
use super::listing::Listing;
use super::outlet::Outlet;
use crate::domain::MatchId;
use crate::protocols::liveview::library::Take;
use crate::wire::vtgr::Rpc;

/// After this a new file is begun.
const LENGTH_MILLIS_MAX: i64 = 3 * 60 * 60 * 1000;

#[derive(Debug)]
struct Running {
    id: Uuid,
    started_millis: i64,
    has_gaps: bool,
}

#[derive(Debug, Default)]
pub struct Tape {
    pub match_id: Option<MatchId>,
    /// Unlike the spectators', it is never delayed.
    pub state: LateJoin,
    running: Option<Running>,
}

impl Tape {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn is_full(&self, millis: i64) -> bool {
        self.running.as_ref().is_some_and(|one| millis - one.started_millis >= LENGTH_MILLIS_MAX)
    }

    /// Returns the recording's id, if it has started.
    pub fn start(
        &mut self,
        lobby: &str,
        listing: &Listing,
        millis: i64,
        outlet: &mut Outlet,
    ) -> Option<Uuid> {
        let (id, is_private, info) =
            (outlet.new_id(), listing.is_private(), listing.describe(lobby));
        let take = Take { id, match_id: self.match_id, started_millis: millis, is_private, info };
        outlet.library.as_ref().filter(|library| library.start(take))?;
        self.running = Some(Running { id, started_millis: millis, has_gaps: false });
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
