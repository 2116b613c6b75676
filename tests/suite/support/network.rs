//! Matrix clients joined to simulated shards by a seeded network.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use muster_engine::{Path, Shard, Simulation, earliest};
use muster_wire::impairment::{Faults, LossyLink};
use muster_wire::matrix::{Channel, Client, ClientState, Inbox};

const LATENCY: Duration = Duration::from_millis(10);

pub struct Gamer {
    pub client: Client,
    /// What came on channels 2 and 3.
    pub received: Vec<(Channel, Vec<u8>)>,
    /// While this is set, nothing leaves or arrives.
    pub is_cut_off: bool,
    /// Where its datagrams land.
    shard: usize,
    /// Its port is its index, with or without `OTHER_PORT`.
    pub address: SocketAddr,
}

pub struct Network {
    pub gamers: Vec<Gamer>,
    /// Those of the node that the next gamer connects to. By default, all.
    pub shards: Option<std::ops::Range<usize>>,
    /// The last byte of the next gamer's address. By default it differs from that of the lobby
    /// clients, so that gamers stay on the shards that they land on, and messages cross shards.
    pub host: u8,
    /// Longer datagrams vanish, in both directions.
    pub datagram_bytes_max: usize,
    /// If it is set, it gets each gamer's datagrams, in both directions.
    pub tap: Option<Vec<(usize, Vec<u8>)>>,
    /// How many datagrams the server has sent to an address where no gamer is.
    pub stray_count: usize,
    outward: LossyLink<(usize, Vec<u8>)>,
    inward: LossyLink<(usize, Vec<u8>)>,
}

impl Network {
    pub const OTHER_PORT: u16 = 1 << 15;

    pub fn new(faults: Faults, seed: u64) -> Self {
        let [outward, inward] = [seed, !seed].map(|seed| LossyLink::new(faults, LATENCY, seed));
        Self {
            gamers: Vec::new(),
            shards: None,
            host: 200,
            datagram_bytes_max: usize::MAX,
            tap: None,
            stray_count: 0,
            outward,
            inward,
        }
    }

    /// What is under way is lost.
    pub fn with_faults(self, faults: Faults, seed: u64) -> Self {
        Self {
            gamers: self.gamers,
            datagram_bytes_max: self.datagram_bytes_max,
            ..Self::new(faults, seed)
        }
    }

    /// Returns the new gamer's index, once it is welcomed or turned away.
    pub fn connect(&mut self, server: &mut Simulation<impl Shard>, ticket: &[u8]) -> usize {
        self.connect_with(server, Client::new(ticket, server.now()))
    }

    pub fn connect_with(&mut self, server: &mut Simulation<impl Shard>, client: Client) -> usize {
        let index = self.add_with(server, client);
        while self.gamers[index].client.state() == ClientState::Connecting {
            self.run(server, LATENCY);
        }
        index
    }

    /// It connects as the network runs.
    pub fn add(&mut self, server: &Simulation<impl Shard>, ticket: &[u8]) -> usize {
        self.add_with(server, Client::new(ticket, server.now()))
    }

    pub fn add_with(&mut self, server: &Simulation<impl Shard>, client: Client) -> usize {
        let index = self.gamers.len();
        let shards = self.shards.clone().unwrap_or(0..server.shard_count());
        self.gamers.push(Gamer {
            client,
            received: Vec::new(),
            is_cut_off: false,
            shard: shards.start + index % shards.len(),
            address: ([192, 0, 2, self.host], index as u16).into(),
        });
        index
    }

    /// Each gamer's datagrams land on one shard, whichever owns its connection later.
    pub fn run(&mut self, server: &mut Simulation<impl Shard>, duration: Duration) {
        let end = server.now() + duration;
        loop {
            let now = server.now();
            while let Some((index, bytes)) = self.outward.receive(now) {
                let remote = self.gamers[index].address;
                self.tap.iter_mut().for_each(|tap| tap.push((index, bytes.clone())));
                server.send_datagram(
                    self.gamers[index].shard,
                    Path { remote, local: None },
                    &bytes,
                );
            }
            for (path, bytes) in server.take_datagrams() {
                let index = usize::from(path.remote.port() & !Self::OTHER_PORT);
                if self.gamers.get(index).is_none_or(|gamer| gamer.address != path.remote) {
                    self.stray_count += 1;
                } else if bytes.len() <= self.datagram_bytes_max {
                    self.tap.iter_mut().for_each(|tap| tap.push((index, bytes.clone())));
                    self.inward.send(now, (index, bytes));
                }
            }
            let clients_at = self.run_clients(now);
            if now == end {
                return;
            }
            let links_at = earliest([self.outward.deadline(), self.inward.deadline()]);
            let next = earliest([clients_at, links_at, server.deadline()])
                .map_or(end, |next| next.min(end));
            server.advance((next - now).max(Duration::from_micros(1)).min(end - now));
        }
    }

    fn run_clients(&mut self, now: Instant) -> Option<Instant> {
        while let Some((index, bytes)) = self.inward.receive(now) {
            let (gamer, mut inbox) = (&mut self.gamers[index], Inbox::default());
            if !gamer.is_cut_off {
                gamer.client.receive(now, &bytes, &mut inbox).unwrap();
            }
            let messages = inbox.messages().filter(|(channel, _)| *channel != Channel::Matrix);
            gamer.received.extend(messages.map(|(channel, message)| (channel, message.to_vec())));
        }
        for (index, gamer) in self.gamers.iter_mut().enumerate() {
            let mut datagram = Vec::new();
            while gamer.client.write_datagram(now, &mut datagram) {
                let datagram = std::mem::take(&mut datagram);
                if !gamer.is_cut_off && datagram.len() <= self.datagram_bytes_max {
                    self.outward.send(now, (index, datagram));
                }
            }
        }
        self.gamers.iter().filter_map(|gamer| gamer.client.deadline()).min()
    }
}
