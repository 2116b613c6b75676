//! The whole server on two simulated shards, with virtual time.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use muster::unstable::engine::{Simulation, StreamId, Waker};
use muster::unstable::server::{Config, ServerShard, Surroundings, assemble};
use muster::unstable::wire::impairment::Faults;
use muster::unstable::wire::matrix::Grant;

use super::network::Network;

pub type Line = (usize, StreamId);

pub struct Simulated {
    pub server: Simulation<ServerShard>,
    pub network: Network,
    /// The last byte of the address from which clients connect.
    pub host: u8,
    connection_count: usize,
}

impl Simulated {
    pub fn new(config: &str) -> Self {
        Self::with(config, 25000, None)
    }

    pub fn with(config: &str, matrix_port: u16, injected_grant: Option<Grant>) -> Self {
        let (now, wakers) = (Instant::now(), [Waker::new().unwrap(), Waker::new().unwrap()]);
        let surroundings =
            Surroundings { seed: [1; 32], matrix_port, hash_threads: 0, injected_grant, now };
        let shards = assemble(&Config::parse(config).unwrap(), &wakers, surroundings).unwrap();
        let server = Simulation::new(now, shards.into_iter().map(|build| build(now)).zip(wakers));
        Self { server, network: Network::new(Faults::default(), 0), host: 1, connection_count: 0 }
    }

    /// Connections land on the two shards in turn.
    pub fn connect(&mut self) -> Line {
        self.connection_count += 1;
        let peer = SocketAddr::from(([192, 0, 2, self.host], self.connection_count as u16));
        self.server.connect(self.connection_count % 2, 0, peer, ([198, 51, 100, 7], 8200).into())
    }

    pub fn log_in(&mut self, name: &str) -> Line {
        let line = self.connect();
        self.send(line, &format!("LOGIN {name} secret 0 * test"));
        line
    }

    /// Registers and logs in each name, and discards all that they have been told.
    pub fn sign_in<const N: usize>(&mut self, names: [&str; N]) -> [Line; N] {
        let lines = names.map(|name| {
            let line = self.connect();
            self.send(line, &format!("REGISTER {name} secret\nLOGIN {name} secret 0 * test"));
            line
        });
        for line in lines {
            assert!(self.read(line).contains(&"LOGININFOEND".to_owned()));
        }
        lines
    }

    pub fn send(&mut self, line: Line, text: &str) {
        self.server.write(line, format!("{text}\n").as_bytes());
    }

    pub fn read(&mut self, line: Line) -> Vec<String> {
        let text = String::from_utf8(self.server.read(line)).unwrap();
        text.split_terminator('\n').map(str::to_owned).collect()
    }

    pub fn ask(&mut self, line: Line, text: &str) -> Vec<String> {
        self.send(line, text);
        self.read(line)
    }

    pub fn wait(&mut self, duration: Duration) {
        self.network.run(&mut self.server, duration);
    }
}
