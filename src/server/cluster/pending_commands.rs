//! Commands that wait for a home.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use muster_model::{ConnectionId, Input, NodeId};

/// How long a command waits for a home, or for its lease.
const PATIENCE: Duration = Duration::from_secs(15);

/// Commands that cannot be taken yet. A connection has one at most.
#[derive(Default)]
pub struct Held {
    /// In the order of their coming.
    commands: BTreeMap<u64, (Instant, ConnectionId, Input)>,
    places: FxHashMap<ConnectionId, u64>,
}

/// The connection that waits for its reply.
pub fn asker(input: &Input) -> Option<ConnectionId> {
    match input {
        Input::Command { from, .. } | Input::Operator { from, .. } => Some(from.connection),
        _ => None,
    }
}

impl Held {
    pub fn add(&mut self, now: Instant, asker: ConnectionId, command: Input) {
        let place = self.commands.last_key_value().map_or(0, |(last, _)| last + 1);
        self.commands.insert(place, (now + PATIENCE, asker, command));
        self.places.insert(asker, place);
    }

    /// A command must not come after the end of its connection.
    pub fn forget(&mut self, asker: ConnectionId) {
        self.places.remove(&asker).map(|place| self.commands.remove(&place));
    }

    pub fn forget_node(&mut self, node: NodeId) {
        self.commands.retain(|_, held| NodeId::of_shard(held.1.shard) != node);
        self.places.retain(|asker, _| NodeId::of_shard(asker.shard) != node);
    }

    pub fn next(&mut self) -> Option<Input> {
        self.pop().map(|(_, command)| command)
    }

    pub fn next_expired(&mut self, now: Instant) -> Option<ConnectionId> {
        self.deadline().filter(|&time| time <= now)?;
        self.pop().map(|(asker, _)| asker)
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.commands.first_key_value().map(|(_, held)| held.0)
    }

    fn pop(&mut self) -> Option<(ConnectionId, Input)> {
        let (_, (_, asker, command)) = self.commands.pop_first()?;
        self.places.remove(&asker);
        Some((asker, command))
    }
}
