//! Starts, feeds and stops one lobby's recording.

use std::sync::{Arc, Weak};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::late_join::LateJoin;
use super::listing::Listing;
use super::output::Output;
use crate::protocols::recordings::NewRecording;
use muster_model::MatchId;
use muster_wire::vtgr::Rpc;

/// A recording of this length is continued in a new file.
const LENGTH_MILLIS_MAX: i64 = 3 * 60 * 60 * 1000;

/// A recording that a full disk has ended is restarted, but no sooner than this after its start.
const RETRY_MILLIS: i64 = 60 * 1000;

#[derive(Debug, Serialize, Deserialize)]
struct Running {
    #[serde(skip)]
    alive: Weak<()>,
    id: Uuid,
    started_millis: i64,
    has_gaps: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Recording {
    pub match_id: Option<MatchId>,
    /// Whether the match's queue lets anyone watch it.
    pub is_match_public: bool,
    /// The state with which a new file starts. Unlike the spectators' state, it is never delayed.
    pub state: LateJoin,
    running: Option<Running>,
}

impl Recording {
    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn is_due_for_change(&self, millis: i64) -> bool {
        self.running.as_ref().is_some_and(|Running { alive, started_millis, .. }| {
            millis - started_millis
                >= if alive.strong_count() > 0 { LENGTH_MILLIS_MAX } else { RETRY_MILLIS }
        })
    }

    /// Returns the recording's id, if it has started.
    pub fn start(
        &mut self,
        lobby: &str,
        listing: &Listing,
        (millis, delay): (i64, Duration),
        output: &mut Output,
    ) -> Option<Uuid> {
        let (id, is_private, info) =
            (output.new_id(), listing.is_private(), listing.describe(lobby));
        let (recordings, alive, match_id) =
            (output.recordings.as_ref()?, Arc::new(()), self.match_id);
        let (started_millis, is_match_public) = (millis, self.is_match_public);
        self.running =
            Some(Running { alive: Arc::downgrade(&alive), id, started_millis, has_gaps: false });
        recordings.start(NewRecording {
            id,
            match_id,
            started_millis,
            delay,
            is_private,
            is_match_public,
            alive,
            info,
        });
        let stamped = |rpc: &Rpc| Rpc { timestamp: Some(millis as f64), ..rpc.clone() };
        let opening = listing.opening().chain(self.state.rpcs()).map(stamped).collect();
        self.append(opening, self.state.bytes(), output);
        Some(id)
    }

    /// For after an upgrade. A recording that the disk has ended meanwhile is noticed as usual.
    pub fn resume(&mut self, output: &Output) {
        if let Some((running, recordings)) = self.running.as_mut().zip(output.recordings.as_ref()) {
            let alive = Arc::new(());
            running.alive = Arc::downgrade(&alive);
            recordings.resume(running.id, alive);
        }
    }

    pub fn append(&mut self, rpcs: Vec<Rpc>, bytes: usize, output: &mut Output) {
        if let Some((running, recordings)) = self.running.as_mut().zip(output.recordings.as_ref()) {
            running.has_gaps |= !recordings.append(running.id, rpcs, bytes);
        }
    }

    pub fn note_gap(&mut self) {
        self.running.iter_mut().for_each(|running| running.has_gaps = true);
    }

    pub fn stop(&mut self, millis: i64, output: &Output) {
        if let Some((running, recordings)) = self.running.take().zip(output.recordings.as_ref()) {
            recordings.stop(running.id, millis, running.has_gaps);
        }
    }
}
