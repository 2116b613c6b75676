//! Upgrades a simulated server, by the steps that two real builds take.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use muster::server::{Assembly, Control, HomeControl, NodeParameters, Role, ServerShard};
use muster::store::InheritedStore;
use muster_engine::{Simulation, Waker};
use muster_model::Export;
use serde::{Deserialize, Serialize};

use super::simulated::{Simulated, assemble_node};

/// All that passes from one build to the next.
#[derive(Serialize, Deserialize)]
pub struct Exports {
    pub home: Export,
    pub shards: Vec<Export>,
    pub taken_at: SystemTime,
}

impl Simulated {
    /// Rooms play on afterwards, and commands wait. Returns the home's export.
    pub fn begin_upgrade(&mut self) -> anyhow::Result<Export> {
        self.hold_clients()?;
        Ok(self.control(Control::export_home)?.expect("it is the home"))
    }

    pub fn hold_clients(&mut self) -> anyhow::Result<()> {
        self.is_upgrading = true;
        self.control(Control::hold_clients)
    }

    pub fn freeze(&mut self, home: Export) -> Exports {
        let shards = self.control(|control| control.export_shards(|| true)).unwrap();
        let shards = shards.into_iter().map(|(export, _)| export).collect();
        Exports { home, shards, taken_at: self.server.wall_clock() }
    }

    /// Replaces the server with a new one, whose database is in `directory`.
    pub fn import(&mut self, exports: Exports, directory: &Path) -> anyhow::Result<()> {
        let ((server_id, signing_key), now) = (self.control.identity(), self.server.now());
        self.upgrade_count += 1;
        let seed =
            std::array::from_fn(|index| (self.upgrade_count >> (index % 4 * 8)) as u8 ^ 0x55);
        let count = self.server.shard_count();
        let (Assembly { shards, control, exchange, .. }, wakers) =
            assemble_node(&self.config, count, now, |own| {
                let Role::Member(membership) = own.role else { unreachable!() };
                let membership = self.checks_mirrors.then_some(membership);
                NodeParameters {
                    role: Role::Successor { server_id, signing_key, membership },
                    seed,
                    ..own
                }
            });
        self.last_waker = wakers.last().cloned();
        let mut successor =
            self.server.successor(shards.into_iter().map(|build| build(now)).zip(wakers));
        self.server.pass_clients_to(&mut successor);
        if let Some(mut exchange) = exchange {
            exchange.resume();
            successor.set_backplane(Box::new(move |now| {
                exchange.turn(now, true, 1 << 20, &mut Vec::new())
            }));
        }
        (self.server, self.control) = (successor, Arc::new(control));

        let store = InheritedStore::check(None, directory, tempfile::tempfile()?)?.open(None)?;
        let lease_end = self.checks_mirrors.then(|| now + Duration::from_hours(24 * 365));
        self.control(|control| {
            control.import_home(store, seed, exports.home)?;
            lease_end.map(|until| control.extend_lease(until));
            control.import_shards(exports.shards.into_iter().map(|one| (one, Vec::new())).collect())
        })
    }

    /// Ends an upgrade, in the new server or, if it has failed, in the old one.
    pub fn resume(&mut self) {
        self.is_upgrading = false;
        for step in [Control::resume_rooms, Control::release_clients] {
            let last_waker = self.last_waker.as_ref().unwrap();
            run_on_all_at_once(&mut self.server, last_waker, || step(&self.control));
        }
    }

    /// Does nothing if a command is under way that only time can end.
    pub fn upgrade_server(&mut self, directory: &Path) {
        if let Ok(home) = self.begin_upgrade() {
            let exports = self.freeze(home);
            self.import(exports, directory).unwrap();
        }
        self.resume();
    }
}

/// No shard runs until each has its task, so that their order does not depend on the threads'.
fn run_on_all_at_once(
    server: &mut Simulation<ServerShard>,
    last: &Waker,
    give_tasks: impl FnOnce() + Send,
) {
    std::thread::scope(|scope| {
        scope.spawn(give_tasks);
        while !last.resume() {
            std::thread::yield_now();
        }
        last.wake();
        server.advance(Duration::ZERO);
    });
}
