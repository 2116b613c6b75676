//! Sends one shard's inputs to the home, whichever node that is on.

use std::time::Instant;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_with::{As, Same};

use super::home_lanes::{HOME_SHARD, Stamp, ToHome};
use super::pending_commands::{PendingCommands, requester};
use crate::admin::Histogram;
use muster_engine::Mailbox;
use muster_model::{Age, ConnectionId, Input, NodeId, OperatorCommand};
use muster_world::Mirror;

type Lane = Mailbox<(Stamp, ToHome)>;

#[derive(Default, Serialize, Deserialize)]
pub struct HomeLink {
    stamp: Stamp,
    home: Option<NodeId>,
    is_holding: bool,
    /// When each command that has no reply yet was sent.
    #[serde(with = "As::<FxHashMap<Same, Age>>")]
    unanswered: FxHashMap<ConnectionId, Instant>,
    pending: PendingCommands,
    /// The connections whose commands must be refused, since no home will answer them.
    refused: Vec<ConnectionId>,
    /// This shard's share of the state from which a new home rebuilds. `None` outside a cluster.
    pub mirror: Option<Mirror>,
    #[serde(skip)]
    pub latency: Histogram,
}

impl HomeLink {
    pub fn new(node: NodeId) -> Self {
        let is_alone = node.is_alone();
        let mirror = (!is_alone).then(Mirror::default);
        Self { home: is_alone.then_some(node), mirror, ..Self::default() }
    }

    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    pub fn is_current(&self, stamp: Stamp) -> bool {
        stamp == self.stamp && self.home.is_some()
    }

    /// While there is no home, only commands are kept. The next home learns the rest from the
    /// mirror, or from `resend_unconfirmed`.
    pub fn send(&mut self, now: Instant, input: Input, lane: &mut Lane) {
        self.mirror.iter_mut().for_each(|mirror| mirror.note(&input));
        if let Input::Disconnected { from, .. } = &input {
            self.unanswered.remove(&from.connection);
            self.pending.forget(from.connection);
        }
        let is_hand_over =
            matches!(input, Input::Operator { command: OperatorCommand::NoteHandOver, .. });
        match (requester(&input), self.home) {
            // Only a home on this node can be handed over, so no other may log that it was.
            (Some(requester), home)
                if is_hand_over
                    && (self.is_holding || home != Some(NodeId::of_shard(requester.shard))) =>
            {
                self.refused.push(requester)
            }
            (Some(requester), home) if home.is_none() || self.is_holding => {
                self.pending.add(now, requester, input)
            }
            (requester, Some(home)) => {
                self.unanswered.extend(requester.map(|requester| (requester, now)));
                lane.send(home.first_shard() + HOME_SHARD, (self.stamp, ToHome::Input(input)));
            }
            (_, None) => {}
        }
    }

    /// Returns whether the connection still waits for the reply.
    pub fn note_reply(&mut self, now: Instant, to: ConnectionId) -> bool {
        self.unanswered.remove(&to).map(|sent_at| self.latency.record(now - sent_at)).is_some()
    }

    /// Returns whether the shard has a new home.
    pub fn accept_invite(
        &mut self,
        now: Instant,
        stamp: Stamp,
        home: NodeId,
        lane: &mut Lane,
    ) -> bool {
        if stamp <= self.stamp {
            return false;
        }
        self.home.into_iter().for_each(|old| self.lose(old));
        (self.stamp, self.home, self.is_holding) = (stamp, Some(home), false);
        let report = self.mirror.get_or_insert_default().report();
        lane.send(home.first_shard() + HOME_SHARD, (stamp, ToHome::Report(Box::new(report))));
        while let Some(command) = self.pending.next() {
            self.send(now, command, lane);
        }
        true
    }

    pub fn hold_commands(&mut self) {
        self.is_holding = true;
    }

    /// Forgets a lost home. Its unanswered commands may have run, so they are refused, not resent.
    pub fn lose(&mut self, node: NodeId) {
        if self.home.take_if(|home| *home == node).is_some() {
            self.refused.extend(self.unanswered.drain().map(|(requester, _)| requester));
        }
    }

    pub fn next_refused(&mut self, now: Instant) -> Option<ConnectionId> {
        self.refused.pop().or_else(|| self.pending.next_expired(now))
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.pending.deadline()
    }
}
