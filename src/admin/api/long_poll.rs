//! Calls that wait for something to list.

use std::time::{Duration, Instant};

use hyper::StatusCode;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::Failure;

/// A long poll asks the world again this often, and so needs no state that a failover could lose.
const INTERVAL: Duration = Duration::from_millis(100);
const SECONDS_MAX: u16 = 60;
/// Each holds a thread and a connection, even after its caller has gone.
const WAITING_MAX: usize = 16;

/// Each call has its own places, so that readers cannot crowd out the allocator.
#[derive(Default)]
pub struct LongPolls {
    pub allocations: LongPoll,
    pub events: LongPoll,
}

pub struct LongPoll(Semaphore);

impl Default for LongPoll {
    fn default() -> Self {
        Self(Semaphore::new(WAITING_MAX))
    }
}

impl LongPoll {
    /// Returns the first list that is not empty, or an empty one after `seconds`.
    pub fn run(
        &self,
        seconds: u16,
        list: impl Fn() -> Result<Value, Failure>,
    ) -> Result<Value, Failure> {
        if seconds > SECONDS_MAX {
            return Err(Failure::bad_request(format!("wait: can be {SECONDS_MAX} at most")));
        }
        let (deadline, place) =
            (Instant::now() + Duration::from_secs(seconds.into()), self.0.try_acquire());
        loop {
            let items = list()?;
            if items != json!([]) || Instant::now() >= deadline {
                return Ok(items);
            } else if place.is_err() {
                let text =
                    format!("{WAITING_MAX} such calls are waiting already; try again shortly");
                return Err(Failure::new(StatusCode::TOO_MANY_REQUESTS, text));
            }
            std::thread::sleep(INTERVAL);
        }
    }
}
