//! The home's place on a node's first shard. In a cluster it is empty on all nodes but one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::home::{Home, Household};
use super::lanes::{Delivery, Lanes, Stamp, Upward};
use super::members::Members;
use super::plan::Plan;
use crate::store::StoreWorker;
use muster_engine::{Io, earliest};
use muster_model::{Node, NodeId};

#[derive(Default)]
pub struct HomeSlot {
    pub home: Option<Home>,
    /// The other nodes whose links are up.
    peers: BTreeMap<NodeId, Arc<Node>>,
}

fn follow(peers: &mut BTreeMap<NodeId, Arc<Node>>, mail: &Upward) {
    match mail {
        Upward::Link(id, Some(node)) => _ = peers.insert(*id, node.clone()),
        Upward::Link(id, None) => _ = peers.remove(id),
        _ => {}
    }
}

impl HomeSlot {
    pub fn take(
        &mut self,
        plan: &Plan,
        household: Household,
        epoch: u32,
        now: Instant,
        lanes: &mut Lanes,
    ) {
        let own = Arc::new(plan.rules.node.clone());
        let mut members = Members::gathering(own.id, epoch, now);
        self.peers.values().cloned().chain([own]).for_each(|node| members.hail(node, lanes));
        self.home = Some(Home::new(plan, household, members, now));
    }

    pub fn leave(&mut self, own: NodeId, lanes: &mut Lanes) -> Option<StoreWorker> {
        let home = self.home.take()?;
        for node in self.peers.keys().copied().chain([own]) {
            lanes.deliver_to_node(Stamp { node, ..Stamp::default() }, || Delivery::Lost(own));
        }
        Some(home.into_store())
    }

    pub fn turn(&mut self, io: &Io, lanes: &mut Lanes) -> Option<Instant> {
        let Some(home) = &mut self.home else {
            lanes.inputs.incoming().read_all(|(_, mail), _| follow(&mut self.peers, &mail));
            return lanes.deliveries.flush(io.now);
        };
        let deadline = home.turn(io, lanes, |mail| follow(&mut self.peers, mail));
        let retries = [lanes.deliveries.flush(io.now), lanes.pairing.flush(io.now)];
        let has_inputs = lanes.inputs.has_mail() && !lanes.is_home_held_back();
        earliest([deadline, retries[0], retries[1], has_inputs.then_some(io.now)])
    }
}
