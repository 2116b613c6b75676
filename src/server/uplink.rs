//! One shard's way to the home, wherever that is.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::lanes::{HOME_SHARD, Stamp, Upward};
use crate::admin::Histogram;
use crate::domain::{ConnectionId, Input, Mirror, NodeId};
use crate::engine::Mailbox;

/// How long a command waits for a home, or for its lease.
const PATIENCE: Duration = Duration::from_secs(15);

type Lane = Mailbox<(Stamp, Upward)>;

/// Commands that cannot be taken yet. A connection has one at most.
#[derive(Default)]
pub struct Held {
    /// In the order of their coming.
    commands: BTreeMap<u64, (Instant, ConnectionId, Input)>,
    places: FxHashMap<ConnectionId, u64>,
}

#[derive(Default)]
pub struct Uplink {
    stamp: Stamp,
    home: Option<NodeId>,
    is_in_recess: bool,
    /// When each command that has no reply yet was sent.
    unanswered: FxHashMap<ConnectionId, Instant>,
    held: Held,
    /// Those whose commands will get no other answer.
    refused: Vec<ConnectionId>,
    /// A server on its own has none.
    pub mirror: Option<Mirror>,
    pub latency: Histogram,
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

impl Uplink {
    pub fn new(node: NodeId) -> Self {
        let is_alone = node.is_alone();
        Self {
            home: is_alone.then_some(node),
            mirror: (!is_alone).then(Mirror::default),
            ..Self::default()
        }
    }

    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    pub fn is_current(&self, stamp: Stamp) -> bool {
        stamp == self.stamp && self.home.is_some()
    }

    /// With no home, only commands are kept. The next home learns the rest from the mirror, or is
    /// told again.
    pub fn send(&mut self, now: Instant, input: Input, lane: &mut Lane) {
        self.mirror.iter_mut().for_each(|mirror| mirror.note(&input));
        if let Input::Disconnected { from, .. } = &input {
            self.unanswered.remove(&from.connection);
            self.held.forget(from.connection);
        }
        match (asker(&input), self.home) {
            (Some(asker), home) if home.is_none() || self.is_in_recess => {
                self.held.add(now, asker, input)
            }
            (asker, Some(home)) => {
                self.unanswered.extend(asker.map(|asker| (asker, now)));
                lane.send(home.first_shard() + HOME_SHARD, (self.stamp, Upward::Input(input)));
            }
            (_, None) => {}
        }
    }

    /// Returns whether the connection still waits for it.
    pub fn note_reply(&mut self, now: Instant, to: ConnectionId) -> bool {
        self.unanswered.remove(&to).map(|sent_at| self.latency.record(now - sent_at)).is_some()
    }

    /// Returns whether the shard has a new home.
    pub fn hear_hail(&mut self, now: Instant, stamp: Stamp, home: NodeId, lane: &mut Lane) -> bool {
        if stamp <= self.stamp {
            return false;
        }
        self.home.into_iter().for_each(|old| self.lose(old));
        (self.stamp, self.home, self.is_in_recess) = (stamp, Some(home), false);
        let report = self.mirror.get_or_insert_default().report();
        lane.send(home.first_shard() + HOME_SHARD, (stamp, Upward::Report(Box::new(report))));
        while let Some(command) = self.held.next() {
            self.send(now, command, lane);
        }
        true
    }

    pub fn begin_recess(&mut self) {
        self.is_in_recess = true;
    }

    /// Nobody knows what became of the commands under way, so none is sent again.
    pub fn lose(&mut self, node: NodeId) {
        if self.home.take_if(|home| *home == node).is_some() {
            self.refused.extend(self.unanswered.drain().map(|(asker, _)| asker));
        }
    }

    pub fn next_refused(&mut self, now: Instant) -> Option<ConnectionId> {
        self.refused.pop().or_else(|| self.held.next_expired(now))
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.held.deadline()
    }
}
