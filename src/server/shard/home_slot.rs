//! Holds the home while this node is the home, and tracks the links to other nodes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::active_config::ActiveConfig;
use super::home::{Home, HomeResources};
use crate::server::cluster::home_lanes::{FromHome, HomeLanes, Stamp, ToHome};
use crate::server::cluster::node_table::NodeTable;
use crate::store::StoreWorker;
use muster_engine::{Io, earliest};
use muster_model::{ExportReader, ExportWriter, ImportError, Input, Node, NodeId};

/// A shorter hold is not worth the work of moving every deadline.
const PAUSE_IGNORED: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct HomeSlot {
    pub home: Option<Home>,
    /// The other nodes whose links are up.
    peers: BTreeMap<NodeId, Arc<Node>>,
    /// Set during an upgrade. The world's clock stands still, and its mail waits in `backlog`.
    is_held: bool,
    backlog: Vec<(Stamp, ToHome)>,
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

    /// Returns the home, if it is here, with its clock brought up to date.
    pub fn at(&mut self, io: &Io) -> Option<&mut Home> {
        let home = self.home.as_mut()?;
        if !self.is_held {
            home.advance(io);
        }
        Some(home)
    }

    /// Returns whether the home is here. If not, there is nothing to hold.
    pub fn hold(&mut self) -> bool {
        self.is_held = self.home.is_some();
        self.is_held
    }

    /// The players could not act meanwhile, so the time counts towards none of their deadlines.
    pub fn release(&mut self, now: Instant) {
        if std::mem::take(&mut self.is_held)
            && let Some(home) = self.home.as_mut().filter(|home| home.world.is_settled())
            && now > home.world.time() + PAUSE_IGNORED
        {
            home.world.skip_to(now);
        }
    }

    /// Whether the home is where it was when it was exported, and has not run since.
    pub fn is_ready_for_export(&self) -> bool {
        self.is_held == self.home.is_some()
    }

    pub fn export(&self, out: &mut ExportWriter) {
        out.put("peers", &self.peers);
        out.put("is_home", &self.is_held);
        out.put("backlog", &self.backlog);
    }

    /// The home itself may come later.
    pub fn import(&mut self, from: ExportReader) -> Result<(), ImportError> {
        (self.peers, self.is_held) = (from.get("peers")?, from.get("is_home")?);
        self.backlog = from.get("backlog")?;
        Ok(())
    }

    pub fn turn(&mut self, io: &Io, lanes: &mut HomeLanes) -> Option<Instant> {
        if self.is_held {
            return self.turn_while_held(io.now, lanes);
        }
        let Some(home) = &mut self.home else {
            self.backlog.drain(..).for_each(|(_, mail)| follow(&mut self.peers, &mail));
            lanes.inputs.incoming().read_all(|(_, mail), _| follow(&mut self.peers, &mail));
            return lanes.deliveries.flush(io.now);
        };
        // A flush also finds out which shards have stalled, which the home needs to know first.
        lanes.flush_from_home(io.now);
        let deadline =
            home.turn(io, lanes, &mut self.backlog, |mail| follow(&mut self.peers, mail));
        let retry_at = lanes.flush_from_home(io.now);
        let has_inputs = lanes.inputs.has_mail() && !lanes.is_home_held_back();
        earliest([deadline, retry_at, has_inputs.then_some(io.now)])
    }

    fn turn_while_held(&mut self, now: Instant, lanes: &mut HomeLanes) -> Option<Instant> {
        lanes.inputs.incoming().read_all(|(stamp, mail), _| match (&mut self.home, mail) {
            (Some(home), ToHome::Input(answer @ Input::PoolAnswered { .. })) => {
                home.world.handle(answer)
            }
            (_, mail) => self.backlog.push((stamp, mail)),
        });
        let home_at = self.home.as_mut().and_then(|home| home.finish_work(now, lanes));
        earliest([home_at, lanes.flush_from_home(now)])
    }
}
