//! The server under test, its faults, and the clients' way to it.

use std::cell::RefCell;
use std::hash::{DefaultHasher, Hasher};
use std::rc::Rc;
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use futures_lite::future::yield_now;
use muster::server::{Control, HomeControl, NodeParameters, ResumeState, Role};
use muster::store::Store;
use muster_model::Export;
use muster_wire::impairment::Faults;
use rusqlite::Connection;
use tempfile::TempDir;

use super::Outcome;
use super::ledger::Ledger;
use crate::liveview::bench;
use crate::support::network::Network;
use crate::support::simulated::{Line, Simulated, seed};
use crate::support::upgrade::Exports;
use crate::support::{millis, seconds};

pub const STEPS_PER_SECOND: u32 = 20;
const SHARDS: usize = 3;
const LOSSY: Faults = Faults { loss: 0.1, reordering: 0.1, duplication: 0.1 };
const TABLES: [&str; 4] = ["matches", "reports", "rating_history", "standings"];
/// The two pools are on different shards.
const CONFIG: &str = r#"
    limits.exempt_addresses = ["192.0.2.1", "192.0.2.200"]
    spring.commands_per_minute = 10000
    results.claim_seconds = 2
    queues = [
        { id = 1, name = "instant", ready_seconds = 0, pairing.avoid_rematch_seconds = 0 },
        { id = 2, name = "checked", ready_seconds = 2, dodge_penalty_seconds = 0, spectate = true },
    ]
"#;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Its mail piles up.
    StallShard,
    ResumeShards,
    /// Writes to it fail, often half-way through a transaction.
    BreakTable,
    MendStore,
    Crash,
    /// In a cluster, a new home takes over from the mirrors.
    Restart,
    /// Commands wait for a few steps, and then a new server goes on, or at times the old one.
    Upgrade,
}

pub type Shared = Rc<RefCell<Stage>>;

pub struct Stage {
    /// Empty only between two runs.
    simulated: Option<Simulated>,
    /// Counts the server's starts.
    pub run: u32,
    pub random: Rng,
    pub ledger: Ledger,
    pub digest: DefaultHasher,
    /// The server is a cluster of one node, and so has mirrors, which are checked after each step.
    is_cluster: bool,
    /// The home's export, while an upgrade is under way.
    upgrade: Option<Export>,
    epoch: u32,
    step_count: u32,
    is_calm: bool,
    was_mailbox_full: bool,
    database: Connection,
    directory: TempDir,
}

/// A TCP connection. It may be reset at any read, until the calm.
pub struct Socket {
    stage: Shared,
    run: u32,
    line: Line,
}

impl Stage {
    /// The accounts are `p0` and so on.
    pub fn new(seed_number: u64, account_count: usize) -> Shared {
        let directory = tempfile::tempdir().unwrap();
        let names = Vec::from_iter((0..account_count).map(|index| format!("p{index}")));
        seed(
            Store::open(directory.path()).unwrap(),
            &Vec::from_iter(names.iter().map(String::as_str)),
        );
        let mut stage = Self {
            simulated: None,
            run: 0,
            random: Rng::with_seed(seed_number),
            ledger: Ledger::default(),
            digest: DefaultHasher::new(),
            is_cluster: seed_number % 2 == 1,
            upgrade: None,
            epoch: 0,
            step_count: 0,
            is_calm: false,
            was_mailbox_full: false,
            database: Connection::open(directory.path().join("muster.db")).unwrap(),
            directory,
        };
        stage.start(None);
        Rc::new(RefCell::new(stage))
    }

    pub fn simulated(&mut self) -> &mut Simulated {
        self.simulated.as_mut().unwrap()
    }

    pub fn step(&mut self) {
        self.step_count += 1;
        self.simulated().wait(seconds(1) / STEPS_PER_SECOND);
        if self.step_count.is_multiple_of(STEPS_PER_SECOND) {
            self.ledger.check(&self.database);
        }
        if self.upgrade.is_some() && self.random.u8(..4) == 0 {
            self.finish_upgrade();
        }
    }

    pub fn suffer(&mut self, fault: Fault) {
        if matches!(fault, Fault::Restart | Fault::Upgrade) {
            self.finish_upgrade();
        }
        let (shard, table) = (self.random.usize(..SHARDS), self.random.choice(TABLES).unwrap());
        match fault {
            Fault::StallShard => self.simulated().server.set_stalled(shard, true),
            Fault::ResumeShards => {
                (0..SHARDS).for_each(|shard| self.simulated().server.set_stalled(shard, false));
                let readings = self.simulated().control(|control| control.readings(seconds(60)));
                self.was_mailbox_full |=
                    readings.iter().flatten().any(|one| one.counters.get("mailbox_full") > 0);
            }
            Fault::BreakTable => {
                let sql = format!(
                    "CREATE TRIGGER IF NOT EXISTS broken_{table} BEFORE INSERT ON {table} BEGIN SELECT RAISE(FAIL, 'broken'); END"
                );
                self.database.execute_batch(&sql).unwrap();
            }
            Fault::MendStore => {
                let sql = TABLES.map(|table| format!("DROP TRIGGER IF EXISTS broken_{table};"));
                self.database.execute_batch(&sql.concat()).unwrap();
            }
            Fault::Crash => self.start(None),
            Fault::Upgrade => {
                self.suffer(Fault::ResumeShards);
                self.upgrade = Some(self.simulated().begin_upgrade().unwrap());
            }
            Fault::Restart if self.is_cluster => {
                self.suffer(Fault::ResumeShards);
                self.simulated().control(Control::stop_being_home);
                self.elect();
            }
            Fault::Restart => {
                self.suffer(Fault::ResumeShards);
                self.simulated().control(Control::drain);
                self.simulated().wait(millis(500));
                let resumption = self.simulated().control(Control::wind_down).unwrap();
                self.start(resumption);
            }
        }
    }

    /// The links stay lossy.
    pub fn calm_down(&mut self) {
        [Fault::MendStore, Fault::ResumeShards].into_iter().for_each(|cure| self.suffer(cure));
        self.is_calm = true;
        (self.ledger.finishers, self.ledger.relayed_count) = Default::default();
    }

    pub fn outcome(&self) -> Outcome {
        let Self { digest, was_mailbox_full, ledger, .. } = self;
        Outcome {
            digest: digest.finish(),
            was_mailbox_full: *was_mailbox_full,
            report_count: ledger.reports.len(),
        }
    }

    /// The server serves on afterwards.
    pub fn export(&mut self) -> Exports {
        let home = self.simulated().begin_upgrade().unwrap();
        let exports = self.simulated().freeze(home);
        self.simulated().resume();
        exports
    }

    pub fn import(&mut self, exports: Exports) {
        let simulated = self.simulated.as_mut().unwrap();
        simulated.import(exports, self.directory.path()).unwrap();
    }

    fn finish_upgrade(&mut self) {
        let Some(home) = self.upgrade.take() else { return };
        self.suffer(Fault::ResumeShards);
        let exports = self.simulated().freeze(home);
        if self.random.u8(..4) > 0 {
            self.import(exports);
        }
        self.simulated().resume();
    }

    fn start(&mut self, resumption: Option<ResumeState>) {
        (self.simulated, self.upgrade) = (None, None);
        self.ledger.check(&self.database);
        self.run += 1;
        let store = (!self.is_cluster).then(|| Store::open(self.directory.path()).unwrap());
        let role = store.map(|store| Role::Alone(Box::new(store), resumption));
        let seed = std::array::from_fn(|_| self.random.u8(..));
        let mut simulated = Simulated::with_shards(&bench::config(CONFIG), SHARDS, |own| {
            NodeParameters { role: role.unwrap_or(own.role), seed, ..own }
        });
        let elapsed = seconds(self.run.into()) + seconds(self.step_count.into()) / STEPS_PER_SECOND;
        simulated.server.set_wall_clock(UNIX_EPOCH + Duration::from_hours(1) + elapsed);
        simulated.network = Network::new(LOSSY, self.random.u64(..));
        self.simulated = Some(simulated);
        if self.is_cluster {
            self.elect();
        }
    }

    fn elect(&mut self) {
        self.epoch += 1;
        let (epoch, store) = (self.epoch, Store::open(self.directory.path()).unwrap());
        self.simulated().elect(epoch, store);
    }
}

pub async fn pause(steps: u32) {
    for _ in 0..steps {
        yield_now().await;
    }
}

impl Socket {
    pub fn open(stage: &Shared, listener: usize) -> Self {
        let own = &mut *stage.borrow_mut();
        Self { stage: stage.clone(), run: own.run, line: own.simulated().connect_to(listener) }
    }

    /// The body of the answer, if one comes and has status 200.
    pub async fn request(
        stage: &Shared,
        listener: usize,
        request: &str,
    ) -> Option<serde_json::Value> {
        let socket = Self::open(stage, listener);
        socket.write(request.as_bytes());
        let (status, body) = crate::rlink::client::read_response(&*socket.next_bytes().await?)?;
        (status == 200).then(|| serde_json::from_str(&body).unwrap())
    }

    pub fn write(&self, bytes: &[u8]) {
        let stage = &mut *self.stage.borrow_mut();
        if stage.run == self.run {
            stage.simulated().server.write(self.line, bytes);
        }
    }

    /// `None` once it has ended.
    pub fn read(&self) -> Option<Vec<u8>> {
        let stage = &mut *self.stage.borrow_mut();
        if stage.run != self.run || !stage.is_calm && stage.random.u16(..1000) == 0 {
            return None;
        }
        let bytes = stage.simulated().server.read(self.line);
        stage.digest.write(&bytes);
        (!bytes.is_empty() || !stage.simulated().server.is_closed(self.line)).then_some(bytes)
    }

    pub async fn next_bytes(&self) -> Option<Vec<u8>> {
        loop {
            pause(1).await;
            if let bytes @ [_, ..] = &self.read()?[..] {
                return Some(bytes.to_vec());
            }
        }
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let stage = &mut *self.stage.borrow_mut();
        if stage.run == self.run && !std::thread::panicking() {
            stage.simulated().server.reset(self.line);
        }
    }
}
