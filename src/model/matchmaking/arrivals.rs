//! A record of who came to a queue when, for the simulator. It names nobody.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::searches::Entry;
use crate::ids::{QueueId, UserId};
use crate::input::{Caller, QueueKey};
use crate::output::Reply;
use crate::records::Request;
use crate::world::{Outcome, World};

/// Points are rounded to this, since an exact rating could be looked up on the ladder.
const POINTS_STEP: f64 = 10.0;

#[derive(Debug, Serialize, Deserialize)]
pub struct Arrival {
    pub queue: QueueId,
    pub unix_millis: i64,
    pub points: Vec<i32>,
    /// With none, it was matched.
    pub gave_up_after: Option<Duration>,
}

impl Arrival {
    /// Older ones are deleted.
    pub const KEPT_MAX: i64 = 250_000;
    pub const PER_PAGE: u32 = 2000;
}

impl World {
    /// When the entry ends, since only then is it known how.
    pub(super) fn record_arrival(&mut self, entry: &Entry, members: &[UserId], is_matched: bool) {
        // Joining and leaving costs a client nothing, and so must not use up the store.
        if !self.rules.records_arrivals || self.store_jobs.is_busy() {
            return;
        }
        let waited = self.now - entry.since;
        let points = members.iter().map(|&member| self.points_in(entry.queue, member));
        self.save(Request::SaveArrival(Arrival {
            queue: self.matchmaking.queues[entry.queue].rules.id,
            unix_millis: self.unix_time.saturating_sub(waited).as_millis() as i64,
            points: points
                .map(|points| ((points / POINTS_STEP).round() * POINTS_STEP) as i32)
                .collect(),
            gave_up_after: (!is_matched).then_some(waited),
        }));
    }

    pub(crate) fn list_arrivals(
        &mut self,
        from: Caller,
        key: &QueueKey,
        after: Option<(i64, i64)>,
    ) -> Outcome {
        let queue = self.matchmaking.queues[self.matchmaking.find_queue(key)?].rules.id;
        let request = Request::Arrivals { queue, after: after.unwrap_or_default() };
        self.ask(from, request, |_, page| Ok(Reply::Arrivals(page).into()))
    }
}
