//! How another thread gives the world an order: through a front that has no sockets.

use std::net::{IpAddr, Ipv4Addr};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, bounded};
use rustc_hash::FxHashMap;

use crate::protocols::{Context, Front};
use muster_engine::{Event, Waker};
use muster_model::{
    Announcement, Caller, ConnectionId, Input, Mandate, OperatorCommand, Push, Refusal, Reply,
    Secret,
};

/// The most that may wait for the desk, and the most that may wait for the world.
const COMMANDS_MAX: usize = 256;
/// The largest import takes some seconds.
const TIMEOUT: Duration = Duration::from_mins(2);
/// Less than the console waits, so that its retries do not use up the connections while the home is stalled.
const IDENTIFY_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) type Outcome = Result<Reply, Refusal>;

#[derive(Debug)]
struct QueuedCommand {
    by: Mandate,
    address: IpAddr,
    command: OperatorCommand,
    outcome: Sender<Outcome>,
}

#[derive(Debug)]
pub struct Operator {
    orders: Sender<QueuedCommand>,
    waker: Waker,
}

/// The default one gets no orders.
#[derive(Default)]
pub struct OperatorFront {
    orders: Option<Receiver<QueuedCommand>>,
    open: FxHashMap<ConnectionId, (Caller, Sender<Outcome>)>,
    shard: u16,
    serial: u32,
}

impl Operator {
    /// The desk must be front 0 of the shard that has this number and this waker.
    pub fn new(shard: u16, waker: Waker) -> (Self, OperatorFront) {
        let (orders, waiting) = bounded(COMMANDS_MAX);
        (
            Self { orders, waker },
            OperatorFront { orders: Some(waiting), shard, ..OperatorFront::default() },
        )
    }

    pub fn ask(&self, by: Mandate, command: OperatorCommand) -> Outcome {
        self.ask_from(Ipv4Addr::LOCALHOST.into(), by, command)
    }

    pub fn ask_from(&self, address: IpAddr, by: Mandate, command: OperatorCommand) -> Outcome {
        self.submit(address, by, command).recv_timeout(TIMEOUT).unwrap_or(Err(Refusal::Busy))
    }

    pub(super) fn identify(&self, address: IpAddr, pass: Secret) -> Outcome {
        let outcome = self.submit(address, Mandate::operator(), OperatorCommand::Identify(pass));
        outcome.recv_timeout(IDENTIFY_TIMEOUT).unwrap_or(Err(Refusal::Busy))
    }

    /// The channel closes with no outcome if too many orders wait.
    pub fn submit(
        &self,
        address: IpAddr,
        by: Mandate,
        command: OperatorCommand,
    ) -> Receiver<Outcome> {
        let (outcome, given) = bounded(1);
        let _ = self.orders.try_send(QueuedCommand { by, address, command, outcome });
        self.waker.wake();
        given
    }
}

impl Front for OperatorFront {
    fn handle(&mut self, _: &mut Context, _: Event) {}

    fn turn(&mut self, context: &mut Context) -> Option<Instant> {
        let orders = self.orders.as_ref().filter(|orders| !orders.is_empty())?;
        for QueuedCommand { by, address, command, outcome } in
            orders.try_iter().take(COMMANDS_MAX - self.open.len())
        {
            // Anyone can cause these, and while the store is stalled they stay.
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
        (self.orders, self.open) = Default::default();
    }

    fn reply(&mut self, context: &mut Context, to: ConnectionId, result: Outcome) {
        if let Some((from, outcome)) = self.open.remove(&to) {
            // Whoever asked may have given up.
            let _ = outcome.try_send(result);
            context.to_home.push(Input::Disconnected { from, deliberate: true });
        }
    }

    fn push(&mut self, _: &mut Context, _: &[ConnectionId], _: &Push) {}

    fn announce(&mut self, _: &mut Context, _: &Announcement) {}
}
