//! Redelivers the spool through the desk, so that it reaches whichever node is home by then and
//! the world follows what is committed.

use std::net::Ipv4Addr;
use std::sync::Arc;

use std::time::Duration;

use crossbeam_channel::{Receiver, RecvTimeoutError, select};

use crate::admin::{ManagedServer, Operator};
use crate::store::Spool;
use muster_engine::StoppableThread;
use muster_model::{KeptResult, Mandate, OperatorCommand, Refusal};

const INTERVAL: Duration = Duration::from_millis(250);
/// An answer can be lost on its way from another node. Asking again does no harm.
const PATIENCE: Duration = Duration::from_secs(30);

/// Dropping it ends its thread at once. What is left waits for the next start.
#[derive(Debug)]
pub struct Courier {
    _thread: StoppableThread,
}

impl Courier {
    pub fn start(spool: Spool, plant: Arc<dyn ManagedServer>) -> std::io::Result<Self> {
        let thread = StoppableThread::spawn("courier", move |stopped| {
            let mut failure_count = 0_u64;
            loop {
                let has_work = !spool.is_empty();
                match spool.deliver(|results| redeliver(plant.operator(), results, &stopped)) {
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
        })?;
        Ok(Self { _thread: thread })
    }
}

fn redeliver(
    operator: &Operator,
    results: Vec<KeptResult>,
    stopped: &Receiver<()>,
) -> Result<(), Refusal> {
    let command = OperatorCommand::Redeliver(results);
    let verdict = operator.submit(Ipv4Addr::LOCALHOST.into(), Mandate::operator(), command);
    select! {
        recv(verdict) -> verdict => verdict.unwrap_or(Err(Refusal::Busy)).map(drop),
        recv(stopped) -> _ => Err(Refusal::Stopping),
        default(PATIENCE) => Err(Refusal::Busy),
    }
}
