//! Picks one connection out of everything that a network capture holds.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};

use crate::cli::capture::{Interface, Udp};
use muster_wire::matrix::{Datagram, Direction, Handshake, SocketId};

/// A datagram of the chosen connection, or several that the kernel sent as one.
pub struct Captured {
    pub frame: u64,
    pub direction: Direction,
    pub interface: Interface,
    pub payload: Vec<u8>,
    pub is_cut: bool,
}

#[derive(Clone, Copy)]
struct Chosen {
    id: SocketId,
    client: SocketAddr,
    server: SocketAddr,
    /// The port on which the server continues after the handshake.
    game_port: u16,
}

#[derive(Default)]
struct Attempt {
    datagrams: Vec<Captured>,
    kissed: Option<SocketId>,
}

#[derive(Default)]
pub struct Connections {
    /// The connection to decode, counted from 1 in the order in which handshakes complete.
    wanted: usize,
    chosen: Option<Chosen>,
    /// Handshakes that are under way, by client and server.
    attempts: HashMap<(SocketAddr, SocketAddr), Attempt>,
    established: HashSet<SocketId>,
    /// The connections that carried packets.
    active: HashSet<SocketId>,
    /// Connections to the chosen connection's server whose handshake is not in the capture.
    without_handshake: HashSet<SocketId>,
}

impl Connections {
    pub fn new(wanted: usize) -> Self {
        Self { wanted, ..Self::default() }
    }

    /// Returns the datagrams that belong to the chosen connection. Those of its handshake are all
    /// returned when its HUGG is seen.
    pub fn select(&mut self, frame: u64, udp: &Udp) -> Vec<Captured> {
        let captured = |direction| Captured {
            frame,
            direction,
            interface: udp.interface,
            payload: udp.payload.to_vec(),
            is_cut: udp.is_cut,
        };
        let id = udp.payload.first_chunk().map(|&bytes| SocketId(u32::from_be_bytes(bytes)));
        let direction = self.chosen.and_then(|chosen| chosen.direction(udp));
        match (Datagram::parse(udp.payload), id) {
            (Ok(Datagram::Handshake(message)), _) => self.follow_handshake(message, udp, captured),
            (_, Some(id)) if self.established.contains(&id) => {
                self.active.insert(id);
                let is_chosen = self.chosen.is_some_and(|chosen| chosen.id == id);
                Vec::from_iter(direction.filter(|_| is_chosen).map(captured))
            }
            (Ok(Datagram::Game { id, mut packets }), _) if direction.is_none() => {
                let is_at_server =
                    self.chosen.is_some_and(|own| own.is_server(udp.from) || own.is_server(udp.to));
                if is_at_server && packets.all(|packet| packet.is_ok()) {
                    self.without_handshake.insert(id);
                }
                Vec::new()
            }
            _ => Vec::from_iter(direction.map(captured)),
        }
    }

    fn follow_handshake(
        &mut self,
        message: Handshake,
        udp: &Udp,
        captured: impl Fn(Direction) -> Captured,
    ) -> Vec<Captured> {
        let (direction, ends @ (client, server)) = match message {
            Handshake::Poke { .. } | Handshake::Kiss { .. } => {
                (Direction::FromClient, (udp.from, udp.to))
            }
            _ => (Direction::FromServer, (udp.to, udp.from)),
        };
        let attempt = self.attempts.entry(ends).or_default();
        attempt.datagrams.push(captured(direction));
        match (message, attempt.kissed) {
            (Handshake::Kiss { id, .. }, _) => attempt.kissed = Some(id),
            (Handshake::Hugg { game_port, .. }, Some(id)) => {
                let datagrams = std::mem::take(&mut attempt.datagrams);
                let is_next = self.established.insert(id) && self.established.len() == self.wanted;
                // A client whose HUGG was lost starts over, and may be given another ID.
                let is_retry = self.chosen.is_some_and(|own| {
                    (own.client, own.server) == ends && !self.active.contains(&own.id)
                });
                if is_next || is_retry {
                    self.chosen = Some(Chosen { id, client, server, game_port });
                    return datagrams;
                }
            }
            _ => {}
        }
        Vec::new()
    }

    pub fn count(&self) -> usize {
        self.established.len()
    }

    /// Whether any connection other than the chosen one carried packets.
    pub fn has_others(&self) -> bool {
        self.active.iter().any(|&id| self.chosen.is_none_or(|chosen| chosen.id != id))
    }

    pub fn without_handshake_count(&self) -> usize {
        self.without_handshake.len()
    }

    /// Whether a frame between these hosts could belong to the chosen connection.
    pub fn may_concern(&self, hosts: [IpAddr; 2]) -> bool {
        self.chosen.is_none_or(|Chosen { client, server, .. }| {
            hosts == [client.ip(), server.ip()] || hosts == [server.ip(), client.ip()]
        })
    }
}

impl Chosen {
    fn is_server(self, address: SocketAddr) -> bool {
        address.ip() == self.server.ip()
            && [self.server.port(), self.game_port].contains(&address.port())
    }

    /// Ignores the server's port, which behind a port forward may differ from the one in the HUGG.
    fn direction(self, Udp { from, to, .. }: &Udp) -> Option<Direction> {
        if *from == self.client && to.ip() == self.server.ip() {
            Some(Direction::FromClient)
        } else {
            (*to == self.client && from.ip() == self.server.ip()).then_some(Direction::FromServer)
        }
    }
}
