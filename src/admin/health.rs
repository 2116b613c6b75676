//! Checks that every shard answers and that the store accepts a write.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, TryRecvError};
use parking_lot::Mutex;

use super::ManagedServer;
use super::operator::Outcome;
use muster_model::{OperatorCommand, Principal, Refusal, Reply, Statistics};

pub const TIMEOUT: Duration = Duration::from_secs(2);
/// How long a result is cached. Anyone may request a check, and each one writes to the disk.
const FRESH_FOR: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub struct Health {
    stalls: Vec<String>,
    pub store: Result<(), Refusal>,
    pub statistics: Option<Statistics>,
}

#[derive(Default)]
pub struct HealthCheck(Mutex<Checks>);

#[derive(Default)]
struct Checks {
    last: Option<(Instant, Health)>,
    probe: Probe,
}

/// The store check that is still unanswered. Sending another each time would fill the operator's
/// queue.
#[derive(Default)]
struct Probe(Option<Receiver<Outcome>>);

impl Probe {
    fn ask(&mut self, timeout: Duration, submit: impl FnOnce() -> Receiver<Outcome>) -> Outcome {
        // An answer that arrived before this check is stale, so the store is asked again.
        let open = self.0.take().filter(|old| matches!(old.try_recv(), Err(TryRecvError::Empty)));
        let outcome = open.unwrap_or_else(submit);
        outcome.recv_timeout(timeout).unwrap_or_else(|_| {
            self.0 = Some(outcome);
            Err(Refusal::Busy)
        })
    }
}

fn submit(server: &dyn ManagedServer, command: OperatorCommand) -> Receiver<Outcome> {
    server.operator().submit(Ipv4Addr::LOCALHOST.into(), Principal::operator(), command)
}

pub fn statistics(server: &dyn ManagedServer) -> Option<Statistics> {
    match submit(server, OperatorCommand::Statistics).recv_timeout(TIMEOUT) {
        Ok(Ok(Reply::Statistics(statistics))) => Some(*statistics),
        _ => None,
    }
}

/// Describes each shard that has stalled, which only a restart can fix.
pub fn stalls(server: &dyn ManagedServer) -> Vec<String> {
    let silent = server.readings(TIMEOUT).into_iter().enumerate().filter(|(_, one)| one.is_none());
    silent.map(|(shard, _)| format!("shard {shard} has stalled")).collect()
}

impl HealthCheck {
    pub fn run(&self, server: &dyn ManagedServer) -> Health {
        let Checks { last, probe } = &mut *self.0.lock();
        last.take_if(|(at, _)| at.elapsed() > FRESH_FOR);
        let check = || {
            let stalls = stalls(server);
            let store = probe.ask(TIMEOUT, || submit(server, OperatorCommand::CheckStore));
            (
                Instant::now(),
                Health { stalls, store: store.map(drop), statistics: statistics(server) },
            )
        };
        last.get_or_insert_with(check).1.clone()
    }
}

impl Health {
    pub fn faults(&self) -> Vec<String> {
        let store = self.store.as_ref().err().map(|refusal| match refusal {
            Refusal::Storage => "the store refuses writes".to_owned(),
            _ if self.statistics.is_none() => "no home answers".to_owned(),
            _ => "the store does not answer".to_owned(),
        });
        self.stalls.iter().cloned().chain(store).collect()
    }

    /// The reasons why this node should get no new players.
    pub fn readiness_problems(&self) -> Vec<String> {
        let stop = self
            .statistics
            .as_ref()
            .filter(|statistics| statistics.is_draining)
            .map(|_| "the server is stopping".to_owned());
        let pause = self
            .statistics
            .as_ref()
            .filter(|statistics| statistics.is_paused)
            .map(|_| "the home lacks its lease or NATS".to_owned());
        self.faults().into_iter().chain(stop).chain(pause).collect()
    }
}

#[cfg(test)]
mod tests {
    use crossbeam_channel::bounded;

    use super::*;

    #[test]
    fn a_stalled_store_is_asked_once_and_its_late_answer_is_not_believed() {
        let (mut probe, mut questions) = (Probe::default(), Vec::new());
        for _ in 0..3 {
            let outcome = probe.ask(Duration::ZERO, || {
                let (answer, outcome) = bounded(1);
                questions.push(answer);
                outcome
            });
            assert_eq!(outcome.err(), Some(Refusal::Busy));
        }
        assert_eq!(questions.len(), 1);

        questions[0].send(Ok(Reply::Done)).unwrap();
        let (answer, fresh) = bounded(1);
        answer.send(Err(Refusal::Storage)).unwrap();
        assert_eq!(probe.ask(Duration::ZERO, || fresh).err(), Some(Refusal::Storage));
    }
}
