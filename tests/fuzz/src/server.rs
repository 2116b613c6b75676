//! A whole server on one simulated shard, for the parsers that lie behind a login.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use muster::server::{Config, NodeParameters, Role, ServerShard, assemble, self_signed};
use muster::store::Store;
use muster_engine::{Path, Simulation, StreamId, TlsIdentity, Waker};
use muster_model::{Secret, StoredToken, Timestamp, UserId, query};

/// Each is also that account's token.
pub const NAMES: [&str; 3] = ["ada", "bob", "eve"];
pub const PRODUCER_PASSWORD: &str = "a producer's password";
/// A new server costs more than an input. A finding may need the inputs before it.
const INPUTS_PER_SERVER: u32 = 32;
const CONFIG: &str = r#"
    ports = { angen_plain = 0, rlink_plain = 0 }
    limits.exempt_addresses = ["192.0.2.1"]
    spring.commands_per_minute = 1000000
    angen = { commands_per_minute = 1000000, grace_seconds = 1 }
    liveview.producers = [{ password = "a producer's password" }]
    queues = [{ id = 1, name = "duel" }, { id = 2, name = "quick", ready_seconds = 0, spectate = true, dodge_penalty_seconds = 0, pairing.policy = "first_come", pairing.avoid_rematch_seconds = 0 }]
"#;

pub type Line = (usize, StreamId);

#[derive(Clone, Copy)]
pub enum Listener {
    Spring = 0,
    Angen = 3,
    AngenHttp = 4,
    Rlink = 6,
    LiveView = 7,
}

pub struct Server {
    simulation: Simulation<ServerShard>,
    lines: Vec<Line>,
    input_count: u32,
}

impl Server {
    /// The connections that `work` opens end with it.
    pub fn with(work: impl FnOnce(&mut Self)) {
        thread_local!(static KEPT: RefCell<Option<Server>> = const { RefCell::new(None) });
        let kept = KEPT.take().filter(|server| server.input_count < INPUTS_PER_SERVER);
        let mut server = kept.unwrap_or_else(Self::start);
        work(&mut server);
        server.wait(1);
        server.lines.drain(..).for_each(|line| server.simulation.reset(line));
        server.wait(2);
        server.input_count += 1;
        KEPT.set(Some(server));
    }

    fn start() -> Self {
        let (config, now, waker) =
            (Config::parse(CONFIG).unwrap(), Instant::now(), Waker::new().unwrap());
        let mut store = Store::in_memory().unwrap();
        for (id, name) in (1..).zip(NAMES) {
            let (code, uuid) =
                (Secret::new(name).hash(), uuid::Uuid::from_u128(u128::from(id) << 64));
            let token = StoredToken {
                code,
                renewal: code,
                address: [192, 0, 2, 1].into(),
                expires_at: Timestamp::NEVER,
            };
            store.answer_all(&[
                query::CreateAccount {
                    uuid,
                    name: name.into(),
                    email: None,
                    password_hash: None,
                    at: Timestamp(0),
                }
                .into(),
                query::CreateToken {
                    user: UserId(id),
                    password_hash: None,
                    token,
                    agent: String::new(),
                }
                .into(),
            ]);
        }
        let (chain, key) = self_signed(&config).unwrap();
        let parameters = NodeParameters {
            seed: [1; 32],
            ports: [("matrix".to_owned(), 25000)].into(),
            role: Role::Alone(Box::new(store), None),
            data_dir: None,
            tls: TlsIdentity::from_pem(chain.as_bytes(), key.as_bytes()).unwrap(),
            certificates: Default::default(),
            hash_threads: 0,
            now,
        };
        let shards = assemble(&config, std::slice::from_ref(&waker), parameters).unwrap().shards;
        let simulation =
            Simulation::new(now, shards.into_iter().map(|build| build(now)).zip([waker]));
        Self { simulation, lines: Vec::new(), input_count: 0 }
    }

    /// No input can have revoked a token yet.
    pub fn is_fresh(&self) -> bool {
        self.input_count == 0
    }

    pub fn connect(&mut self, listener: Listener) -> Line {
        let [peer, local] = [1, 2].map(|host| ([192, 0, 2, host], 1).into());
        *self.lines.push_mut(self.simulation.connect(0, listener as usize, peer, local))
    }

    /// Returns all that the connection has been sent since the last time.
    pub fn say(&mut self, line: Line, bytes: &[u8]) -> Vec<u8> {
        self.simulation.write(line, bytes);
        self.simulation.read(line)
    }

    /// `start` is the method and the target. Returns the body of the response.
    pub fn request(
        &mut self,
        listener: Listener,
        start: &[u8],
        token: &str,
        body: &[u8],
    ) -> String {
        let headers = format!(
            " HTTP/1.0\r\nAuthorization: Bearer {token}\r\nContent-Length: {}\r\n\r\n",
            body.len()
        );
        let line = self.connect(listener);
        let response = self.say(line, &[start, headers.as_bytes(), body].concat());
        String::from_utf8_lossy(&response).split_once("\r\n\r\n").unwrap_or_default().1.to_owned()
    }

    pub fn wait(&mut self, seconds: u64) {
        self.advance(Duration::from_secs(seconds));
    }

    pub fn advance(&mut self, duration: Duration) {
        self.simulation.advance(duration);
    }

    pub fn now(&self) -> Instant {
        self.simulation.now()
    }

    pub fn send_datagram(&mut self, from_port: u16, datagram: &[u8]) {
        let remote = ([192, 0, 2, 1], from_port).into();
        self.simulation.send_datagram(0, Path { remote, local: None }, datagram);
    }

    pub fn take_datagrams(&mut self) -> Vec<Vec<u8>> {
        self.simulation.take_datagrams().into_iter().map(|(_, datagram)| datagram).collect()
    }
}
