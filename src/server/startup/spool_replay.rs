//! Stores the results that were spooled to disk while PostgreSQL was away.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, select};

use crate::admin::{ManagedServer, Operator};
use crate::store::Spool;
use muster_engine::StoppableThread;
use muster_model::{OperatorCommand, Principal, Refusal, SpooledResult};

const INTERVAL: Duration = Duration::from_millis(250);
/// A reply from another node can be lost. Sending the results again is harmless.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Sends results as operator commands, so that they reach whichever node is the home. Dropping the
/// thread ends it, and the next start sends the rest.
pub fn start(spool: Spool, backend: Arc<dyn ManagedServer>) -> std::io::Result<StoppableThread> {
    StoppableThread::spawn("spool-replay", move |stopped| {
        let mut failure_count = 0_u64;
        loop {
            let has_work = !spool.is_empty();
            match spool.deliver(|results| redeliver(backend.operator(), results, &stopped)) {
                Ok(()) if has_work => tracing::info!("the results that waited are stored"),
                // The store logs its own refusals.
                Err(error) if !error.is::<Refusal>() => {
                    failure_count += 1;
                    if failure_count.is_power_of_two() {
                        tracing::error!("cannot redeliver the spool: {error}");
                    }
                }
                _ => {}
            }
            if stopped.recv_timeout(INTERVAL) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        }
    })
}

fn redeliver(
    operator: &Operator,
    results: Vec<SpooledResult>,
    stopped: &Receiver<()>,
) -> Result<(), Refusal> {
    let command = OperatorCommand::Redeliver(results);
    let verdict = operator.submit(Ipv4Addr::LOCALHOST.into(), Principal::operator(), command);
    select! {
        recv(verdict) -> verdict => verdict.unwrap_or(Err(Refusal::Busy)).map(drop),
        recv(stopped) -> _ => Err(Refusal::Stopping),
        default(TIMEOUT) => Err(Refusal::Busy),
    }
}
