//! Many Matrix clients over few sockets, behind an optional bad network.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use muster_engine::{Outbox, Path, ReceiveBatch, SendBatch, Timers, bind_udp, earliest};
use muster_wire::impairment::{Faults, LossyLink};
use muster_wire::matrix::{Channel, Client, ClientState, Inbox};

use super::messages::RoomTicket;
use super::reactor::{Reactor, Source};
use super::{player_at, source_address};

/// On loopback, where each player has their own address, this many share a socket.
const PLAYERS_PER_SOCKET: usize = 512;

#[derive(Debug)]
pub enum MatrixEvent<'a> {
    Welcomed {
        player_id: u64,
    },
    Message(Channel, &'a [u8]),
    Heartbeat(Duration),
    Malformed,
    /// The last event of a connection.
    Ended(ClientState),
}

struct Slot {
    client: Client,
    server: SocketAddr,
    is_welcomed: bool,
    is_listed: bool,
}

/// The two directions of the simulated bad network. Each datagram travels with its player's index.
struct Impairment {
    outward: LossyLink<(usize, Path, Vec<u8>)>,
    inward: LossyLink<(usize, Vec<u8>)>,
}

pub struct MatrixClients {
    server: SocketAddr,
    /// A player's source address is chosen by this plus their index.
    first_source: usize,
    players_per_socket: usize,
    sockets: Vec<(UdpSocket, Outbox)>,
    /// Sockets with something in their outbox.
    to_flush: Vec<usize>,
    clients: Clients,
    impairment: Option<Impairment>,
    timers: Timers,
    received: ReceiveBatch,
    to_send: SendBatch,
    datagram: Vec<u8>,
}

struct Clients {
    slots: Vec<Option<Slot>>,
    /// The clients that may have something to send.
    listed: Vec<usize>,
    inbox: Inbox,
}

impl MatrixClients {
    pub fn new(
        reactor: &Reactor,
        server: SocketAddr,
        players: usize,
        first_source: usize,
        faults: Faults,
        seed: u64,
        now: Instant,
    ) -> io::Result<Self> {
        let players_per_socket = source_address(server, 0).map_or(1, |_| PLAYERS_PER_SOCKET);
        let any = if server.is_ipv4() {
            Ipv4Addr::UNSPECIFIED.into()
        } else {
            Ipv6Addr::UNSPECIFIED.into()
        };
        let bind = |socket| {
            let udp = bind_udp(SocketAddr::new(any, 0), 1, None)?.remove(0);
            reactor.watch(&udp, Source::Matrix { socket }).map(|()| (udp, Outbox::default()))
        };
        let slots = (0..players).map(|_| None).collect();
        Ok(Self {
            server,
            first_source,
            players_per_socket,
            sockets: (0..players.div_ceil(players_per_socket))
                .map(bind)
                .collect::<io::Result<_>>()?,
            to_flush: Vec::new(),
            clients: Clients { slots, listed: Vec::new(), inbox: Inbox::default() },
            impairment: (faults != Faults::default()).then(|| Impairment {
                outward: LossyLink::new(faults, Duration::ZERO, seed),
                inward: LossyLink::new(faults, Duration::ZERO, !seed),
            }),
            timers: Timers::new(now),
            received: ReceiveBatch::default(),
            to_send: SendBatch::default(),
            datagram: Vec::new(),
        })
    }

    /// No ticket makes a connection test. Without `node`, it connects to the ready file's
    /// listener, since the address in a room's ticket may be reachable only from outside.
    pub fn connect(
        &mut self,
        player: usize,
        ticket: Option<&RoomTicket>,
        node: Option<SocketAddr>,
        now: Instant,
    ) {
        let key = ticket.map(|ticket| ticket.key.as_bytes()).unwrap_or_default();
        let client = match ticket.and_then(|ticket| ticket.secret) {
            Some(secret) => Client::sealed(key, secret, rand::random(), now),
            None => Client::new(key, now),
        };
        self.clients.slots[player] = Some(Slot {
            client,
            server: node.unwrap_or(self.server),
            is_welcomed: false,
            is_listed: false,
        });
        self.clients.touch(player);
    }

    pub fn client(&mut self, player: usize) -> Option<&mut Client> {
        self.clients.touch(player).map(|slot| &mut slot.client)
    }

    pub fn receive(
        &mut self,
        socket: usize,
        on_event: &mut impl FnMut(usize, Instant, MatrixEvent),
    ) -> io::Result<()> {
        loop {
            let has_more = self.received.receive(&self.sockets[socket].0)?;
            let now = Instant::now();
            for (path, bytes) in self.received.datagrams().flatten() {
                let is_shared = self.players_per_socket > 1;
                let own = |address| player_at(address)?.checked_sub(self.first_source);
                let player = if is_shared { path.local.and_then(own) } else { Some(socket) };
                match (player, &mut self.impairment) {
                    (None, _) => {}
                    (Some(player), Some(links)) => links.inward.send(now, (player, bytes.to_vec())),
                    (Some(player), None) => self.clients.deliver(player, now, bytes, on_event),
                }
            }
            if !has_more {
                return Ok(());
            }
        }
    }

    /// Runs the timers and sends what is due. Returns the time at which it must run again.
    pub fn flush(
        &mut self,
        now: Instant,
        on_event: &mut impl FnMut(usize, Instant, MatrixEvent),
    ) -> Option<Instant> {
        while let Some((player, bytes)) =
            self.impairment.as_mut().and_then(|links| links.inward.receive(now))
        {
            self.clients.deliver(player, now, &bytes, on_event);
        }
        while let Some(player) = self.timers.pop_due(now) {
            self.clients.touch(player);
        }
        let mut listed = std::mem::take(&mut self.clients.listed);
        listed.drain(..).for_each(|player| self.write_datagrams(player, now, on_event));
        self.clients.listed = listed;
        while let Some((player, path, bytes)) =
            self.impairment.as_mut().and_then(|links| links.outward.receive(now))
        {
            self.datagram = bytes;
            self.queue_datagram(player, path);
        }
        for socket in self.to_flush.drain(..) {
            let (socket, outbox) = &mut self.sockets[socket];
            self.to_send.send(socket, outbox);
        }
        let held = self
            .impairment
            .as_ref()
            .map(|links| [links.inward.deadline(), links.outward.deadline()]);
        earliest([self.timers.deadline(), held.and_then(earliest)])
    }

    fn write_datagrams(
        &mut self,
        player: usize,
        now: Instant,
        on_event: &mut impl FnMut(usize, Instant, MatrixEvent),
    ) {
        let Some(mut slot) = self.clients.slots[player].take() else { return };
        let path = Path {
            remote: slot.server,
            local: source_address(self.server, self.first_source + player),
        };
        self.datagram.clear();
        while slot.client.write_datagram(now, &mut self.datagram) {
            match &mut self.impairment {
                Some(links) => links.outward.send(now, (player, path, self.datagram.clone())),
                None => self.queue_datagram(player, path),
            }
            self.datagram.clear();
        }
        slot.is_listed = false;
        match slot.client.deadline() {
            Some(deadline) => {
                self.timers.wake_by(player, deadline);
                self.clients.slots[player] = Some(slot);
            }
            None => on_event(player, now, MatrixEvent::Ended(slot.client.state())),
        }
    }

    fn queue_datagram(&mut self, player: usize, path: Path) {
        let index = player / self.players_per_socket;
        let (socket, outbox) = &mut self.sockets[index];
        if outbox.is_full() {
            self.to_send.send(socket, outbox);
        } else if outbox.is_empty() {
            self.to_flush.push(index);
        }
        outbox.push_with(path, |out| out.extend_from_slice(&self.datagram));
    }
}

impl Clients {
    fn touch(&mut self, player: usize) -> Option<&mut Slot> {
        let slot = self.slots.get_mut(player)?.as_mut()?;
        if !std::mem::replace(&mut slot.is_listed, true) {
            self.listed.push(player);
        }
        Some(slot)
    }

    fn deliver(
        &mut self,
        player: usize,
        now: Instant,
        bytes: &[u8],
        on_event: &mut impl FnMut(usize, Instant, MatrixEvent),
    ) {
        self.touch(player);
        let Some(Some(slot)) = self.slots.get_mut(player) else { return };
        self.inbox.clear();
        match slot.client.receive(now, bytes, &mut self.inbox) {
            Ok(Some(round_trip)) if slot.is_welcomed => {
                on_event(player, now, MatrixEvent::Heartbeat(round_trip))
            }
            Ok(_) => {}
            Err(_) => on_event(player, now, MatrixEvent::Malformed),
        }
        if let ClientState::Welcomed { player_id } = slot.client.state()
            && !std::mem::replace(&mut slot.is_welcomed, true)
        {
            on_event(player, now, MatrixEvent::Welcomed { player_id });
        }
        for (channel, message) in
            self.inbox.messages().filter(|(channel, _)| *channel != Channel::Matrix)
        {
            on_event(player, now, MatrixEvent::Message(channel, message));
        }
    }
}
