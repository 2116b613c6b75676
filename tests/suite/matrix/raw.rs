//! A Matrix endpoint spoken to in literal bytes, so that no mistake is shared by both sides.

use std::net::SocketAddr;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Instant;

use muster::matrix::{Channel, Departure, Game, Login, PeerId, Peers};
use muster_engine::{AddressCounts, AddressKeys, Mailbox, Path, Simulation, Waker};
use muster_matrix::{Endpoint, EndpointConfig};
use muster_wire::matrix::{Grant, Sequence, SocketId, SocketIds};

use crate::support::bytes;

pub const POKE: &str = "00000000 504f4b45 0004 5ba3";
pub const TIME_REQUEST: &str = "000b 04 0102030405060708";
pub const CLOSE: &str = "00070000000000";
pub const ID: &str = "00000008";

#[derive(Debug, PartialEq)]
pub enum Seen {
    Message(Channel, Vec<u8>),
    Left(Departure),
}

/// Welcomes everyone and reports what it sees. It sends back messages that start with `E`.
pub struct Witness(pub Sender<Seen>);

impl Game for Witness {
    fn login(&mut self, peers: &mut Peers, peer: PeerId, _: &Login) {
        peers.welcome(peer, 5);
    }

    fn message(&mut self, peers: &mut Peers, peer: PeerId, channel: Channel, message: &[u8]) {
        let _ = self.0.send(Seen::Message(channel, message.to_vec()));
        if message[0] == b'E' {
            let _ = peers.send(peer, channel, message);
        }
    }

    fn left(&mut self, _: &mut Peers, _: PeerId, departure: Departure) {
        let _ = self.0.send(Seen::Left(departure));
    }
}

pub struct Raw {
    pub server: Simulation<Endpoint<Witness>>,
    pub seen: Receiver<Seen>,
    /// Where the next datagram comes from, and the shard on which it lands.
    pub port: u16,
    pub shard: usize,
}

impl Raw {
    /// Two shards. With a `start`, every connection gets that number and the socket ID `ID`.
    pub fn new(start: Option<u16>) -> Self {
        let (now, wakers) = (Instant::now(), [Waker::new().unwrap(), Waker::new().unwrap()]);
        let settings = EndpointConfig {
            connections_max: 100,
            per_address: AddressCounts::new(AddressKeys::new([0; 16], &[]), 20),

            ..EndpointConfig::with_default_limits([9; 16], [0; 16], 25000)
        };
        let (witness, seen) = channel();
        let endpoint = |lane| {
            let mut endpoint = Endpoint::new(Witness(witness.clone()), settings.clone(), lane, now);
            if let Some(start) = start {
                endpoint.ids = SocketIds::from_fn(now, move |_| Grant {
                    id: SocketId(8),
                    start: Sequence(start),
                });
            }
            endpoint
        };
        let server =
            Simulation::new(now, Mailbox::lane(&wakers).into_iter().map(endpoint).zip(wakers));
        Self { server, seen, port: 1, shard: 0 }
    }

    pub fn connected(start: u16) -> Self {
        let mut raw = Self::new(Some(start));
        raw.send(&format!("00000000 4b495353 {ID} 42e2"));
        raw.packets(&[TIME_REQUEST, TIME_REQUEST].concat());
        raw
    }

    /// Channel 1 has used `start` in both directions.
    pub fn logged_in(start: u16) -> Self {
        let mut raw = Self::connected(start);
        raw.packets(&login(start));
        raw.packets(&format!("0007 02 {:04x} {start:04x}", start.wrapping_add(1)));
        raw
    }

    pub fn send_bytes(&mut self, datagram: &[u8]) -> Vec<String> {
        let remote = SocketAddr::from(([192, 0, 2, 1], self.port));
        self.server.send_datagram(self.shard, Path { remote, local: None }, datagram);
        self.take()
    }

    /// Returns the answers, in hexadecimal.
    pub fn send(&mut self, datagram: &str) -> Vec<String> {
        self.send_bytes(&bytes(datagram))
    }

    /// Sends packets under `ID`, and returns the answers without it.
    pub fn packets(&mut self, packets: &str) -> Vec<String> {
        let answers = self.send(&format!("{ID}{packets}"));
        answers.iter().map(|answer| answer.strip_prefix(ID).unwrap().to_owned()).collect()
    }

    pub fn take(&mut self) -> Vec<String> {
        self.server.take_datagrams().into_iter().map(|(_, bytes)| hex::encode(bytes)).collect()
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.try_iter().collect()
    }

    /// POKE and KISS. Returns the socket ID and the HUGG.
    pub fn shake_hands(&mut self) -> (String, Option<String>) {
        let id = self.send(POKE)[0][16..].to_owned();
        let hugg = self.kiss(&id);
        (id, hugg)
    }

    pub fn kiss(&mut self, id: &str) -> Option<String> {
        self.send(&format!("00000000 4b495353 {id} 42e2")).pop()
    }
}

/// Build 1869, with the ticket `T`.
pub fn login(sequence: u16) -> String {
    format!("4020 {sequence:04x} 11 00 4d070000 {} 54", "00".repeat(21))
}

pub fn reliable(message: &[u8]) -> Seen {
    Seen::Message(Channel::Reliable, message.to_vec())
}
