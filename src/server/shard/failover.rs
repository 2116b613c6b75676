//! Starts and stops the home on this node, for the lease holder.

use std::time::Instant;

use anyhow::Context;

use super::control::Control;
use super::home::HomeResources;
use crate::server::cluster::HomeControl;
use crate::server::cluster::home_lanes::HOME_SHARD;
use crate::store::Store;

impl HomeControl for Control {
    fn become_home(
        &self,
        epoch: u32,
        store: Store,
        seed: [u8; 32],
        lease_valid_until: Instant,
    ) -> anyhow::Result<()> {
        let resources =
            HomeResources::new(&self.active(), store, seed, self.tasks.waker(HOME_SHARD))?;
        // Read the configuration again, since it may have been reloaded meanwhile.
        let active = self.active();
        let outcome = self.at_first_shard(move |shard, io| {
            shard.home_slot.take(&active, resources, epoch, io.now, &mut shard.lanes);
            if let Some(home) = &mut shard.home_slot.home {
                home.lease_valid_until = Some(lease_valid_until);
            }
        });
        outcome.context("the first shard has stalled")
    }

    fn extend_lease(&self, until: Instant) -> bool {
        let outcome = self.at_home(move |home| {
            home.lease_valid_until = Some(until);
            !home.nodes.is_short_of_serials()
        });
        outcome.unwrap_or(false)
    }

    fn hold_commands(&self) {
        self.at_first_shard(|shard, _| {
            shard.home_slot.home.as_ref().map(|home| home.hold_commands(&mut shard.lanes))
        });
    }

    fn is_settled(&self) -> bool {
        self.at_home(|home| home.world.is_settled()).unwrap_or(true)
    }

    fn stop_being_home(&self) {
        let node = self.active().rules.node.id;
        drop(self.at_first_shard(move |shard, _| shard.home_slot.leave(node, &mut shard.lanes)));
    }
}
