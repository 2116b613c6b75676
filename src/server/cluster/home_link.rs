//! One shard's way to the home, wherever that is.

use std::time::Instant;

use rustc_hash::FxHashMap;

use super::held::{Held, asker};
use super::lanes::{HOME_SHARD, Stamp, Upward};
use crate::admin::Histogram;
use muster_engine::Mailbox;
use muster_model::{ConnectionId, Input, Mirror, NodeId, OperatorCommand};

type Lane = Mailbox<(Stamp, Upward)>;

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
            // It is for this node's own home. The next may run a release that cannot read it.
            (Some(asker), home)
                if matches!(
                    input,
                    Input::Operator { command: OperatorCommand::NoteHandOver, .. }
                ) && (self.is_in_recess || home != Some(NodeId::of_shard(asker.shard))) =>
            {
                self.refused.push(asker)
            }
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
