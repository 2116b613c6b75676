//! Queues commands while there is no home, or while the home's lease is in doubt.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_with::{As, Same};

use muster_model::{Age, ConnectionId, Input, NodeId};

/// How long a command waits for a home, or for its lease.
const TIMEOUT: Duration = Duration::from_secs(15);

/// Each connection has at most one command here.
#[derive(Default, Serialize, Deserialize)]
pub struct PendingCommands {
    /// In order of arrival, each with its deadline.
    #[serde(with = "As::<BTreeMap<Same, (Age, Same, Same)>>")]
    commands: BTreeMap<u64, (Instant, ConnectionId, Input)>,
    places: FxHashMap<ConnectionId, u64>,
}

/// The connection that waits for a reply to `input`, if any.
pub fn requester(input: &Input) -> Option<ConnectionId> {
    match input {
        Input::Command { from, .. } | Input::Operator { from, .. } => Some(from.connection),
        _ => None,
    }
}

impl PendingCommands {
    pub fn add(&mut self, now: Instant, requester: ConnectionId, command: Input) {
        let place = self.commands.last_key_value().map_or(0, |(last, _)| last + 1);
        self.commands.insert(place, (now + TIMEOUT, requester, command));
        self.places.insert(requester, place);
    }

    /// Drops a closed connection's command, which must not reach the world after the disconnect.
    pub fn forget(&mut self, requester: ConnectionId) {
        self.places.remove(&requester).map(|place| self.commands.remove(&place));
    }

    pub fn forget_node(&mut self, node: NodeId) {
        self.commands.retain(|_, entry| NodeId::of_shard(entry.1.shard) != node);
        self.places.retain(|requester, _| NodeId::of_shard(requester.shard) != node);
    }

    pub fn next(&mut self) -> Option<Input> {
        self.pop().map(|(_, command)| command)
    }

    pub fn next_expired(&mut self, now: Instant) -> Option<ConnectionId> {
        self.deadline().filter(|&time| time <= now)?;
        self.pop().map(|(requester, _)| requester)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.commands.first_key_value().map(|(_, entry)| entry.0)
    }

    fn pop(&mut self) -> Option<(ConnectionId, Input)> {
        let (_, (_, requester, command)) = self.commands.pop_first()?;
        self.places.remove(&requester);
        Some((requester, command))
    }
}
