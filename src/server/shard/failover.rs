//! Makes a node of a cluster the home, and ends that. Like the rest of `Control`, each call waits.

use std::time::Instant;

use anyhow::Context;

use super::control::Control;
use super::home::Household;
use super::lanes::HOME_SHARD;
use crate::store::Store;

impl Control {
    /// The node has the lease of this epoch, and `store` is fenced by it.
    pub fn become_home(
        &self,
        epoch: u32,
        store: Store,
        seed: [u8; 32],
        steady_until: Instant,
    ) -> anyhow::Result<()> {
        let household = Household::new(&self.plan(), store, seed, self.errands.waker(HOME_SHARD))?;
        // Read again, since a reload may have come meanwhile.
        let plan = self.plan();
        let outcome = self.at_first_shard(move |shard, io| {
            shard.home_slot.take(&plan, household, epoch, io.now, &mut shard.lanes);
            shard.home_slot.home.iter_mut().for_each(|home| home.steady_until = Some(steady_until));
        });
        outcome.context("the first shard has stalled")
    }

    /// Matches are made only until then. Returns whether the home can go on in its epoch.
    pub fn keep_steady(&self, until: Instant) -> bool {
        let outcome = self.at_home(move |home| {
            home.steady_until = Some(until);
            !home.members.is_worn_out()
        });
        outcome.unwrap_or(false)
    }

    /// The nodes keep their commands for the next home.
    pub fn begin_recess(&self) {
        self.at_first_shard(|shard, _| {
            shard.home_slot.home.as_ref().map(|home| home.begin_recess(&mut shard.lanes))
        });
    }

    /// No command is under way.
    pub fn is_settled(&self) -> bool {
        self.at_home(|home| home.world.is_settled()).unwrap_or(true)
    }

    pub fn stop_being_home(&self) {
        let node = self.plan().rules.node.id;
        drop(self.at_first_shard(move |shard, _| shard.home_slot.leave(node, &mut shard.lanes)));
    }
}
