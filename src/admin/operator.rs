//! Lets other threads send operator commands to the world, through a front that has no sockets.

use std::net::{IpAddr, Ipv4Addr};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};
use rustc_hash::FxHashMap;

use crate::protocols::{Context, Front, Unfinished};
use muster_engine::{Event, Waker};
use muster_model::{
    Announcement, Caller, ConnectionId, ExportReader, ExportWriter, ImportError, Input,
    OperatorCommand, Principal, Push, Refusal, Reply, Secret,
};

/// The limit on commands in the queue, and also on commands that await the world's reply.
const COMMANDS_MAX: usize = 256;
/// Generous, because the largest import takes several seconds.
const TIMEOUT: Duration = Duration::from_mins(2);
/// Shorter than the console's own timeout, so that its retries cannot use up the connections while
/// the home is stalled.
const IDENTIFY_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) type Outcome = Result<Reply, Refusal>;

#[derive(Debug)]
struct QueuedCommand {
    by: Principal,
    address: IpAddr,
    command: OperatorCommand,
    outcome: Sender<Outcome>,
}

#[derive(Debug)]
pub struct Operator {
    queue: Sender<QueuedCommand>,
    waker: Waker,
}

/// The shard's end of an [`Operator`]. The default one has no queue, and receives nothing.
#[derive(Default)]
pub struct OperatorFront {
    queue: Option<Receiver<QueuedCommand>>,
    open: FxHashMap<ConnectionId, (Caller, Sender<Outcome>)>,
    shard: u16,
    serial: u32,
    is_held: bool,
}

impl Operator {
    /// The returned front must be front 0 of the shard that has this number and this waker.
    pub fn new(shard: u16, waker: Waker) -> (Self, OperatorFront) {
        let (queue, waiting) = bounded(COMMANDS_MAX);
        (
            Self { queue, waker },
            OperatorFront { queue: Some(waiting), shard, ..OperatorFront::default() },
        )
    }

    pub fn ask(&self, by: Principal, command: OperatorCommand) -> Outcome {
        self.ask_from(Ipv4Addr::LOCALHOST.into(), by, command)
    }

    pub fn ask_from(&self, address: IpAddr, by: Principal, command: OperatorCommand) -> Outcome {
        self.submit(address, by, command).recv_timeout(TIMEOUT).unwrap_or(Err(Refusal::Busy))
    }

    pub(super) fn identify(&self, address: IpAddr, pass: Secret) -> Outcome {
        let outcome = self.submit(address, Principal::operator(), OperatorCommand::Identify(pass));
        outcome.recv_timeout(IDENTIFY_TIMEOUT).unwrap_or(Err(Refusal::Busy))
    }

    /// If the queue is full, the returned channel closes without an outcome.
    pub fn submit(
        &self,
        address: IpAddr,
        by: Principal,
        command: OperatorCommand,
    ) -> Receiver<Outcome> {
        let (outcome, given) = bounded(1);
        let _ = self.queue.try_send(QueuedCommand { by, address, command, outcome });
        self.waker.wake();
        given
    }
}

impl Front for OperatorFront {
    fn handle(&mut self, _: &mut Context, _: Event) {}

    fn turn(&mut self, context: &mut Context) -> Option<Instant> {
        let queue = self.queue.as_ref().filter(|queue| !queue.is_empty() && !self.is_held)?;
        for QueuedCommand { by, address, command, outcome } in
            queue.try_iter().take(COMMANDS_MAX - self.open.len())
        {
            // Anyone can cause token checks, and they pile up while the store is stalled, so they
            // get only half of the slots.
            if matches!(command, OperatorCommand::Identify(_))
                && self.open.len() >= COMMANDS_MAX / 2
            {
                let _ = outcome.try_send(Err(Refusal::Busy));
                continue;
            }
            self.serial = self.serial.wrapping_add(1);
            let connection =
                ConnectionId { shard: self.shard, front: 0, index: 0, serial: self.serial };
            let from = Caller { connection, address };
            self.open.insert(connection, (from, outcome));
            context.to_home.push(Input::Operator { from, by, command });
        }
        None
    }

    fn stop(&mut self, _: &mut Context) {
        (self.queue, self.open) = Default::default();
    }

    fn set_held(&mut self, is_held: bool, _: Instant) {
        self.is_held = is_held;
    }

    fn unfinished(&self) -> Unfinished {
        Unfinished::Commands.only_if(!self.open.is_empty())
    }

    fn export(&self, out: &mut ExportWriter) {
        out.put("serial", &self.serial);
    }

    fn import(&mut self, _: &mut Context, from: ExportReader) -> Result<(), ImportError> {
        self.serial = from.get("serial")?;
        Ok(())
    }

    fn reply(&mut self, context: &mut Context, to: ConnectionId, result: Outcome) {
        if let Some((from, outcome)) = self.open.remove(&to) {
            // The sender may have timed out.
            let _ = outcome.try_send(result);
            context.to_home.push(Input::Disconnected { from, deliberate: true });
        }
    }

    fn push(&mut self, _: &mut Context, _: &[ConnectionId], _: &Push) {}

    fn announce(&mut self, _: &mut Context, _: &Announcement) {}
}
