//! The whole server on simulated shards, with virtual time.

use std::collections::{HashMap, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use muster::protocols::registration::Certificate;
use muster::server::{
    Assembly, Config, Control, HomeControl, Membership, NodeParameters, ResumeState, Role,
    ServerShard, assemble, self_signed,
};
use muster::store::Store;
use muster_engine::{Simulation, StreamId, TlsIdentity, Waker};
use muster_model::{
    HashJob, Moderation, NodeId, OperatorCommand, Password, PlayerOrder, Principal, Refusal, Reply,
    Secret, StoredToken, Timestamp, UserId, UserKey, query,
};
use muster_wire::impairment::Faults;
use tempfile::TempDir;

use super::mirrors::assert_world_is_mirrored;
use super::network::Network;
use super::postgres::named_store;

pub type Line = (usize, StreamId);

/// Of the Spring password `secret`.
static HASH: LazyLock<Option<Secret>> = LazyLock::new(|| {
    HashJob::Hash { password: Password::from_digest("secret"), salt: [1; 16] }.run().0
});

pub struct Simulated {
    pub server: Simulation<ServerShard>,
    pub network: Network,
    /// The last byte of the address from which clients connect.
    pub host: u8,
    /// Of the node to which they connect.
    pub shards: Range<usize>,
    pub control: Arc<Control>,
    pub(super) config: String,
    pub(super) checks_mirrors: bool,
    /// The world is held meanwhile, so it has not heard of hang-ups that the mirrors know of.
    pub(super) is_upgrading: bool,
    /// For how long upgrades have held the world.
    held_time: Duration,
    pub(super) upgrade_count: u32,
    /// That of the last shard.
    pub(super) last_waker: Option<Waker>,
    /// With `MUSTER_TEST_UPGRADES`, where the database is, and the steps between upgrades.
    upgrades: Option<(TempDir, usize)>,
    step_count: usize,
    connection_count: usize,
    unread: HashMap<Line, VecDeque<String>>,
}

impl Simulated {
    pub fn new(config: &str) -> Self {
        Self::seeded(config, &[])
    }

    /// The accounts get ids from 1, the password `secret`, and their name as a token.
    pub fn seeded(config: &str, names: &[&str]) -> Self {
        Self::recording(config, names, None)
    }

    /// With a directory, the recorder's threads run too.
    pub fn recording(config: &str, names: &[&str], data_dir: Option<&Path>) -> Self {
        let data_dir = data_dir.map(Path::to_owned);
        if std::env::var_os("MUSTER_TEST_MIRRORS").is_some() {
            let mut simulated = Self::build(config, |own| NodeParameters { data_dir, ..own });
            simulated.elect(1, seeded_store(names));
            return simulated;
        }
        // The recorder's threads would need a second process.
        if let (Ok(steps), None) = (std::env::var("MUSTER_TEST_UPGRADES"), &data_dir) {
            let directory = tempfile::tempdir().unwrap();
            let role = alone(seed(Store::open(directory.path()).unwrap(), names));
            let simulated = Self::build(config, |own| NodeParameters { role, ..own });
            return Self { upgrades: Some((directory, steps.parse().unwrap())), ..simulated };
        }
        Self::build(config, |own| NodeParameters {
            role: alone(seeded_store(names)),
            data_dir,
            ..own
        })
    }

    /// Its store is in the directory, so that another can go on from it.
    pub fn lasting(
        config: &str,
        names: &[&str],
        directory: &Path,
        resumption: Option<ResumeState>,
    ) -> Self {
        let store = named_store(directory).unwrap_or_else(|| Store::open(directory).unwrap());
        let role = Role::Alone(Box::new(seed(store, names)), resumption);
        Self::build(config, |own| NodeParameters { role, seed: [names.len() as u8; 32], ..own })
    }

    fn build(config: &str, adapt: impl FnOnce(NodeParameters) -> NodeParameters) -> Self {
        Self::with_shards(config, 2, adapt)
    }

    pub fn with_shards(
        config: &str,
        count: usize,
        adapt: impl FnOnce(NodeParameters) -> NodeParameters,
    ) -> Self {
        let now = Instant::now();
        let (Assembly { shards, control, exchange, .. }, wakers) =
            assemble_node(config, count, now, adapt);
        let (config, last_waker) = (config.to_owned(), wakers.last().cloned());
        let mut server =
            Simulation::new(now, shards.into_iter().map(|build| build(now)).zip(wakers));
        if let Some(mut exchange) = exchange {
            server.set_backplane(Box::new(move |now| {
                exchange.turn(now, true, 1 << 20, &mut Vec::new())
            }));
        }
        Self { shards: 0..count, config, last_waker, ..Self::on(server, control.into()) }
    }

    pub fn on(server: Simulation<ServerShard>, control: Arc<Control>) -> Self {
        let network = Network::new(Faults::default(), 0);
        Self {
            server,
            network,
            host: 1,
            shards: 0..2,
            control,
            config: String::new(),
            checks_mirrors: false,
            is_upgrading: false,
            held_time: Duration::ZERO,
            upgrade_count: 0,
            last_waker: None,
            upgrades: None,
            step_count: 0,
            connection_count: 0,
            unread: HashMap::new(),
        }
    }

    /// For a cluster of one node, which becomes its home. Its mirrors are checked from then on.
    pub fn elect(&mut self, epoch: u32, store: Store) {
        self.checks_mirrors = true;
        let until = self.server.now() + Duration::from_hours(24 * 365);
        self.control(|control| control.become_home(epoch, store, [epoch as u8; 32], until))
            .unwrap();
    }

    /// Runs the shards, with no time passing, while `work` waits for them.
    pub fn control<T: Send>(&mut self, work: impl FnOnce(&Control) -> T + Send) -> T {
        let outcome = std::thread::scope(|scope| {
            let worker = scope.spawn(|| work(&self.control));
            while !worker.is_finished() {
                self.server.advance(Duration::ZERO);
                std::thread::yield_now();
            }
            worker.join().unwrap()
        });
        self.server.advance(Duration::ZERO);
        outcome
    }

    /// Returns the keys that need a restart.
    pub fn reload(&mut self, config: &str) -> Vec<String> {
        self.config = config.to_owned();
        self.control(|control| control.reload(Principal::operator(), &parse(config), None)).unwrap()
    }

    pub fn connect(&mut self) -> Line {
        self.connect_to(super::listeners::SPRING)
    }

    /// Connections land on the shards in turn.
    pub fn connect_to(&mut self, listener: usize) -> Line {
        self.connect_from([192, 0, 2, self.host].into(), listener)
    }

    pub fn connect_from(&mut self, address: IpAddr, listener: usize) -> Line {
        self.connection_count += 1;
        let peer = SocketAddr::from((address, self.connection_count as u16));
        self.server.connect(
            self.shards.start + self.connection_count % self.shards.len(),
            listener,
            peer,
            ([198, 51, 100, 7], 8200).into(),
        )
    }

    pub fn log_in(&mut self, name: &str) -> Line {
        self.log_in_with(name, "")
    }

    pub fn log_in_with(&mut self, name: &str, flags: &str) -> Line {
        let line = self.connect();
        self.send(line, &format!("LOGIN {name} secret 0 * test\t0\t{flags}"));
        line
    }

    pub fn log_in_by_token(&mut self, name: &str) -> Line {
        let line = self.connect();
        self.send(line, &format!("c.user.login {name}\ttest"));
        line
    }

    /// Registers and logs in each name, and discards all that they have been told.
    pub fn sign_in<const N: usize>(&mut self, names: [&str; N]) -> [Line; N] {
        let lines = names.map(|name| {
            let line = self.connect();
            self.send(line, &format!("REGISTER {name} secret\nLOGIN {name} secret 0 * test"));
            line
        });
        self.settle_in(lines)
    }

    /// Discards all that they have been told, which must include a login burst.
    pub fn settle_in<const N: usize>(&mut self, lines: [Line; N]) -> [Line; N] {
        for line in lines {
            assert!(self.read(line).contains(&"LOGININFOEND".to_owned()));
        }
        lines
    }

    pub fn moderate(&mut self, name: &str, action: Moderation) {
        self.order(name, PlayerOrder::Moderate(action)).unwrap();
    }

    pub fn order(&mut self, name: &str, order: PlayerOrder) -> Result<Reply, Refusal> {
        self.operate(OperatorCommand::OnPlayer(UserKey::Name(name.to_owned()), order))
    }

    pub fn operate(&mut self, command: OperatorCommand) -> Result<Reply, Refusal> {
        let verdict =
            self.control.operator.submit([127, 0, 0, 1].into(), Principal::operator(), command);
        self.server.advance(Duration::ZERO);
        self.end_step();
        verdict.try_recv().unwrap()
    }

    pub fn send(&mut self, line: Line, text: &str) {
        self.write(line, format!("{text}\n").as_bytes());
    }

    pub fn write(&mut self, line: Line, bytes: &[u8]) {
        self.server.write(line, bytes);
        self.end_step();
    }

    pub fn read(&mut self, line: Line) -> Vec<String> {
        self.unread(line).drain(..).collect()
    }

    pub fn read_one(&mut self, line: Line) -> String {
        self.unread(line).pop_front().expect("no line came")
    }

    pub fn ask(&mut self, line: Line, text: &str) -> Vec<String> {
        self.send(line, text);
        self.read(line)
    }

    pub fn wait(&mut self, duration: Duration) {
        self.network.run(&mut self.server, duration);
        if self.is_upgrading {
            self.held_time += duration;
        }
        self.end_step();
    }

    fn end_step(&mut self) {
        self.step_count += 1;
        if self.is_upgrading {
            return;
        }
        if self.checks_mirrors {
            assert_world_is_mirrored(&self.server, self.held_time);
        } else if let Some((directory, steps)) = &self.upgrades
            && self.step_count.is_multiple_of(*steps)
            && self.server.settled_shards().is_some()
        {
            let path = directory.path().to_owned();
            self.upgrade_server(&path);
        }
    }

    fn unread(&mut self, line: Line) -> &mut VecDeque<String> {
        let (text, unread) = (
            String::from_utf8(self.server.read(line)).unwrap(),
            self.unread.entry(line).or_default(),
        );
        unread.extend(text.split_terminator('\n').map(str::to_owned));
        unread
    }
}

pub fn alone(store: Store) -> Role {
    Role::Alone(Box::new(store), None)
}

pub fn assemble_node(
    config: &str,
    shard_count: usize,
    now: Instant,
    adapt: impl FnOnce(NodeParameters) -> NodeParameters,
) -> (Assembly, Vec<Waker>) {
    let (config, wakers) =
        (parse(config), Vec::from_iter((0..shard_count).map(|_| Waker::new().unwrap())));
    let member = Membership {
        id: NodeId(1),
        incarnation: 1,
        secret: [1; 16],
        host: "198.51.100.1".to_owned(),
    };
    let (root, key) = self_signed(&config).unwrap();
    let tls = TlsIdentity::from_pem(root.as_bytes(), key.as_bytes()).unwrap();
    // With no threads and no files, a run depends on its seed alone.
    let parameters = NodeParameters {
        seed: [1; 32],
        ports: config.ports.0.iter().map(|(&name, &port)| (name.to_owned(), port)).collect(),
        role: Role::Member(member),
        data_dir: None,
        certificates: [("rlink", Certificate { identity: tls.clone(), root })].into(),
        tls,
        hash_threads: 0,
        now,
    };
    (assemble(&config, &wakers, adapt(parameters)).unwrap(), wakers)
}

fn parse(config: &str) -> Config {
    let mut config = Config::parse(config).unwrap();
    config.ports.0.extend([("angen_plain", 0), ("rlink_plain", 0)]);
    config
}

pub fn seeded_store(names: &[&str]) -> Store {
    // No result is ever spooled here, so the directory can go at once.
    let directory = tempfile::tempdir().unwrap();
    seed(named_store(directory.path()).unwrap_or_else(|| Store::in_memory().unwrap()), names)
}

pub fn seed(mut store: Store, names: &[&str]) -> Store {
    for (id, &name) in (1..).zip(names) {
        let (code, uuid) = (Secret::new(name).hash(), uuid::Uuid::from_u128(u128::from(id) << 64));
        let token = StoredToken {
            code,
            renewal: code,
            address: [192, 0, 2, 1].into(),
            expires_at: Timestamp::NEVER,
        };
        let answers = store.answer_all(&[
            query::CreateAccount {
                uuid,
                name: name.to_owned(),
                email: None,
                password_hash: HASH.clone(),
                at: Timestamp(0),
            }
            .into(),
            query::CreateToken {
                user: UserId(id),
                password_hash: HASH.clone(),
                token,
                agent: String::new(),
            }
            .into(),
        ]);
        assert!(answers.iter().all(Result::is_ok));
    }
    store
}
