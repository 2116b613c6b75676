//! Calls that wait for something to list.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hyper::StatusCode;
use serde_json::json;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::{ApiCaller, Failure, views};
use crate::admin::http::{Answer, WholeAnswer};
use muster_model::{OperatorCommand, Refusal};

/// A long poll asks the world again this often, and so needs no state that a failover could lose.
const INTERVAL: Duration = Duration::from_millis(100);
const SECONDS_MAX: u16 = 60;
/// Each holds a connection, even after its caller has gone.
const WAITING_MAX: usize = 16;

/// Each call has its own places, so that readers cannot crowd out the allocator.
#[derive(Default)]
pub struct LongPolls {
    pub allocations: LongPoll,
    pub events: LongPoll,
}

pub struct LongPoll(Arc<Semaphore>);

impl Default for LongPoll {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(WAITING_MAX)))
    }
}

impl LongPoll {
    /// Answers with the first list that is not empty, or with an empty one after `seconds`.
    pub fn run(
        &self,
        caller: &ApiCaller,
        seconds: u16,
        command: impl Fn() -> OperatorCommand + Send + Sync + 'static,
    ) -> Result<Answer<'static>, Failure> {
        if seconds > SECONDS_MAX {
            return Err(Failure::bad_request(format!("wait: can be {SECONDS_MAX} at most")));
        }
        let deadline = Instant::now() + Duration::from_secs(seconds.into());
        let (admin, address, by) = (caller.admin.clone(), caller.address, caller.by.clone());
        let poll = Arc::new(move || {
            match admin.server.operator().ask_from(address, by.clone(), command()).map(views::of) {
                Ok(items) if items == json!([]) && Instant::now() < deadline => None,
                Ok(items) => Some(WholeAnswer::json(StatusCode::OK, &items)),
                Err(refusal) => Some(Failure::from(refusal).into_answer()),
            }
        });
        if let Some(answer) = poll() {
            return Ok(Answer::Whole(answer));
        }
        let place = self.0.clone().try_acquire_owned().map_err(|_| {
            let text = format!("{WAITING_MAX} such calls are waiting already; try again shortly");
            Failure::new(StatusCode::TOO_MANY_REQUESTS, text)
        })?;
        Ok(Answer::Deferred(Box::pin(async move {
            let _place = place;
            loop {
                sleep(INTERVAL).await;
                let poll = poll.clone();
                match spawn_blocking(move || poll()).await {
                    Ok(None) => {}
                    Ok(Some(answer)) => return answer,
                    Err(_) => return Failure::from(Refusal::Stopping).into_answer(),
                }
            }
        })))
    }
}
