//! Holds the home while this node is the home, and tracks the links to other nodes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::active_config::ActiveConfig;
use super::home::{Home, HomeResources};
use crate::server::cluster::home_lanes::{FromHome, HomeLanes, Stamp, ToHome};
use crate::server::cluster::node_table::NodeTable;
use crate::store::StoreWorker;
use muster_engine::{Io, earliest};
use muster_model::{Node, NodeId};

#[derive(Default)]
pub struct HomeSlot {
    pub home: Option<Home>,
    /// The other nodes whose links are up.
    peers: BTreeMap<NodeId, Arc<Node>>,
}

fn follow(peers: &mut BTreeMap<NodeId, Arc<Node>>, mail: &ToHome) {
    match mail {
        ToHome::Link(id, Some(node)) => _ = peers.insert(*id, node.clone()),
        ToHome::Link(id, None) => _ = peers.remove(id),
        _ => {}
    }
}

impl HomeSlot {
    pub fn take(
        &mut self,
        active: &ActiveConfig,
        resources: HomeResources,
        epoch: u32,
        now: Instant,
        lanes: &mut HomeLanes,
    ) {
        let local = Arc::new(active.rules.node.clone());
        let mut nodes = NodeTable::gathering(local.id, epoch, now);
        self.peers.values().cloned().chain([local]).for_each(|node| nodes.invite(node, lanes));
        self.home = Some(Home::new(active, resources, nodes, now));
    }

    pub fn leave(&mut self, local: NodeId, lanes: &mut HomeLanes) -> Option<StoreWorker> {
        let home = self.home.take()?;
        for node in self.peers.keys().copied().chain([local]) {
            lanes.deliver_to_node(Stamp { node, ..Stamp::default() }, || FromHome::Lost(local));
        }
        Some(home.into_store())
    }

    pub fn turn(&mut self, io: &Io, lanes: &mut HomeLanes) -> Option<Instant> {
        let Some(home) = &mut self.home else {
            lanes.inputs.incoming().read_all(|(_, mail), _| follow(&mut self.peers, &mail));
            return lanes.deliveries.flush(io.now);
        };
        // A flush also finds out which shards have stalled, which the home needs to know first.
        lanes.flush_from_home(io.now);
        let deadline = home.turn(io, lanes, |mail| follow(&mut self.peers, mail));
        let retry_at = lanes.flush_from_home(io.now);
        let has_inputs = lanes.inputs.has_mail() && !lanes.is_home_held_back();
        earliest([deadline, retry_at, has_inputs.then_some(io.now)])
    }
}
