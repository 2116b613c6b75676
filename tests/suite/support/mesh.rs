//! Three simulated nodes of two shards each, joined by a network that can lose messages. The test
//! stands in for the lease.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use muster::server::cluster::Exchange;
use muster::server::{Control, HomeControl, Membership, NodeParameters, Role};
use muster::store::Store;
use muster_engine::Simulation;
use muster_model::NodeId;
use tempfile::TempDir;

use super::millis;
use super::simulated::{Simulated, assemble_node, seed};

/// Small, so that most records are cut up.
const MESSAGE_BYTES_MAX: usize = 1024;

/// Nodes count from 0 here.
pub struct Mesh {
    controls: Vec<Arc<Control>>,
    pub wire: Rc<RefCell<Wire>>,
    pub home: usize,
    epoch: u32,
    store_directory: TempDir,
}

pub struct Wire {
    exchanges: Vec<Exchange>,
    /// Such a node neither runs nor receives.
    is_frozen: [bool; 3],
    pub is_down: bool,
    /// The chance that a message is lost.
    pub loss: f64,
    random: fastrand::Rng,
}

impl Wire {
    fn run(&mut self, now: Instant) -> Instant {
        let (mut posts, mut deadline) = (Vec::new(), now + Duration::from_hours(1));
        for from in (0..3).filter(|&node| !self.is_frozen[node]) {
            deadline = deadline.min(self.exchanges[from].turn(
                now,
                !self.is_down,
                MESSAGE_BYTES_MAX,
                &mut posts,
            ));
            for (to, message) in posts.drain(..) {
                deadline = now;
                for (exchange, is_frozen) in self.exchanges.iter_mut().zip(self.is_frozen) {
                    if !is_frozen
                        && to.map_or(usize::from(exchange.id().0) != from + 1, |to| {
                            to == exchange.id()
                        })
                        && self.random.f64() >= self.loss
                    {
                        exchange.receive(&message);
                    }
                }
            }
        }
        deadline
    }

    pub fn count(&self, name: &str) -> u64 {
        self.exchanges.iter().map(|exchange| exchange.counters.get(name)).sum()
    }
}

impl Mesh {
    /// Node 0 is the home. `config` is for each node.
    pub fn start(config: impl Fn(usize) -> String, names: &[&str]) -> (Self, Simulated) {
        let (now, store_directory) = (Instant::now(), tempfile::tempdir().unwrap());
        seed(Store::open(store_directory.path()).unwrap(), names);
        let (mut shards, mut controls, mut exchanges) = (Vec::new(), Vec::new(), Vec::new());
        for id in 1..=3 {
            let role = Role::Member(Membership {
                id: NodeId(id),
                incarnation: 1,
                secret: [1; 16],
                host: format!("198.51.100.{}", id - 1),
            });
            let (node, wakers) = assemble_node(&config(usize::from(id - 1)), 2, now, |own| {
                NodeParameters { role, seed: [id; 32], ..own }
            });
            shards.extend(node.shards.into_iter().map(|build| build(now)).zip(wakers));
            controls.push(Arc::new(node.control));
            exchanges.extend(node.exchange);
        }
        let wire = Rc::new(RefCell::new(Wire {
            exchanges,
            is_frozen: [false; 3],
            is_down: false,
            loss: 0.0,
            random: fastrand::Rng::with_seed(1),
        }));
        let (mut server, own_wire) = (Simulation::new(now, shards), wire.clone());
        server.set_backplane(Box::new(move |now| own_wire.borrow_mut().run(now)));
        let mut simulated = Simulated::on(server, controls[0].clone());
        simulated.wait(millis(300));
        let mut mesh = Self { controls, wire, home: 0, epoch: 0, store_directory };
        mesh.elect(&mut simulated, 0);
        (mesh, simulated)
    }

    /// Clients connect to this node from now on, and it is the one that is controlled.
    pub fn go_to(&self, simulated: &mut Simulated, node: usize) {
        simulated.shards = 2 * node..2 * node + 2;
        simulated.network.shards = Some(simulated.shards.clone());
        simulated.control = self.controls[node].clone();
    }

    pub fn freeze(&self, simulated: &mut Simulated, node: usize, is_frozen: bool) {
        self.wire.borrow_mut().is_frozen[node] = is_frozen;
        (2 * node..2 * node + 2).for_each(|shard| simulated.server.set_stalled(shard, is_frozen));
    }

    /// The home ends with nobody told. Its node stays frozen.
    pub fn kill_home(&self, simulated: &mut Simulated) {
        // The store's lock must go with it.
        self.wire.borrow_mut().is_frozen[self.home] = true;
        self.control(simulated, self.home, Control::stop_being_home);
        self.freeze(simulated, self.home, true);
    }

    pub fn hand_over(&mut self, simulated: &mut Simulated, node: usize) {
        self.control(simulated, self.home, Control::hold_commands);
        self.control(simulated, self.home, Control::stop_being_home);
        self.elect(simulated, node);
    }

    pub fn elect(&mut self, simulated: &mut Simulated, node: usize) {
        (self.home, self.epoch) = (node, self.epoch + 1);
        let (store, epoch) = (Store::open(self.store_directory.path()).unwrap(), self.epoch);
        let until = simulated.server.now() + Duration::from_hours(24);
        self.control(simulated, node, |control| {
            control.become_home(epoch, store, [100 + epoch as u8; 32], until)
        })
        .unwrap();
    }

    pub fn control<T: Send>(
        &self,
        simulated: &mut Simulated,
        node: usize,
        work: impl FnOnce(&Control) -> T + Send,
    ) -> T {
        let usual = std::mem::replace(&mut simulated.control, self.controls[node].clone());
        let outcome = simulated.control(work);
        simulated.control = usual;
        outcome
    }
}
