//! One shard of a Matrix server. It handles handshakes, passes messages to the `Game`, and sends
//! the game's output.

use std::time::{Duration, Instant};

use super::game::Game;
use super::peers::{Peer, PeerId, Peers, Stage};
use super::pokes::PokeLimiter;
use super::schedule::Schedule;
use super::sealing::{Nonces, Sealing};
use muster_engine::{
    AddressCounts, AddressKeys, Budget, Event, Io, Mailbox, Path, Shard, ShardHints, Steering,
    Timers, earliest,
};
use muster_wire::matrix::{
    Channel, Connection, Datagram, Departure, Handshake, Inbox, KISS_ID_OFFSET, KISS_LETTERS,
    Limits, Login, Packet, Packets, Seal, SealIssuer, SealOffer, SocketId, SocketIds, TicketHash,
    TimeSignal,
};

/// Tells the kernel where a Matrix datagram names its shard.
#[doc(hidden)]
pub const STEERING: Steering = Steering { tag: KISS_LETTERS, tagged_offset: KISS_ID_OFFSET };

#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct EndpointConfig {
    /// The secret from which socket IDs are derived. It is the same on all shards.
    pub key: [u8; 16],
    /// With `None`, no connection is sealed.
    pub seals: Option<SealIssuer>,
    /// The port that HUGG names.
    pub game_port: u16,
    /// The limit for all shards together.
    pub connections_max: usize,
    pub per_address: AddressCounts,
    pub per_connection: Limits,
    /// The memory that one shard's connections may hold together.
    pub buffer_bytes_max: usize,
    /// The least time between two flushes. Messages that are queued in between share datagrams.
    /// With `None` it follows the load.
    pub flush_interval: Option<Duration>,
}

impl EndpointConfig {
    pub const DEFAULT_CONNECTIONS: u32 = 100_000;
    pub const DEFAULT_CONNECTIONS_PER_ADDRESS: u32 = 1024;
    /// A flush sends a peer 16 datagrams at most, so a longer interval would throttle it.
    pub const FLUSH_MILLIS_MAX: u8 = 50;

    pub fn with_default_limits(key: [u8; 16], address_key: [u8; 16], game_port: u16) -> Self {
        let keys = AddressKeys::new(address_key, &[]);
        Self {
            key,
            seals: None,
            game_port,
            connections_max: Self::DEFAULT_CONNECTIONS as usize,
            per_address: AddressCounts::new(keys, Self::DEFAULT_CONNECTIONS_PER_ADDRESS),
            per_connection: Limits::default(),
            buffer_bytes_max: Budget::default().bytes_max,
            flush_interval: None,
        }
    }
}

/// Handshakes, connections and timers on one shard.
#[doc(hidden)]
pub struct Endpoint<G> {
    pub game: G,
    pub peers: Peers,
    /// The limits may be changed at any time.
    pub settings: EndpointConfig,
    pub ids: SocketIds,
    /// A POKE from an expected address is answered by the shard that expects it, which then owns
    /// the connection.
    pub hints: Option<ShardHints>,
    pokes: PokeLimiter,
    timers: Timers,
    inbox: Inbox,
    /// The packets of the last sealed datagram, decrypted.
    unsealed: Vec<u8>,
    nonces: Nonces,
    schedule: Schedule,
    /// Peers whose acks are put off until the next flush. It is used only during a flush.
    waiting: Vec<u32>,
    /// Carries the datagrams that the kernel gave to the wrong shard.
    forwarding: Mailbox<Path>,
}

impl<G: Game> Endpoint<G> {
    pub fn new(game: G, settings: EndpointConfig, forwarding: Mailbox<Path>, now: Instant) -> Self {
        let ids = SocketIds::new(settings.key, forwarding.shard(), forwarding.shard_count(), now);
        let (peers, timers, inbox) = (Peers::new(now), Timers::new(now), Inbox::default());
        let pokes = PokeLimiter::new(now);
        Self {
            game,
            peers,
            settings,
            ids,
            hints: None,
            pokes,
            timers,
            inbox,
            unsealed: Vec::new(),
            nonces: Nonces::default(),
            schedule: Schedule::new(now),
            waiting: Vec::new(),
            forwarding,
        }
    }

    pub fn connection_count(&self) -> usize {
        self.peers.slots.len()
    }

    fn receive(&mut self, io: &mut Io, path: Path, bytes: &[u8], is_forwarded: bool) {
        self.peers.set_time(io);
        self.peers.budget.note(bytes.len());
        match Datagram::parse(bytes) {
            Ok(Datagram::Game { id, .. } | Datagram::Handshake(Handshake::Kiss { id, .. }))
                if id.shard(self.forwarding.shard_count()) != self.forwarding.shard() =>
            {
                self.forward(io, id, path, bytes);
            }
            Ok(Datagram::Game { id, packets }) => match self.peers.find(id) {
                Some(peer) if self.peers.is_sealed(peer) => {
                    self.receive_sealed(io, peer, path, bytes)
                }
                Some(peer) if self.is_at(peer, path) => self.receive_packets(io, peer, packets),
                _ => io.counters.count("matrix_unknown_connection"),
            },
            Ok(Datagram::Handshake(Handshake::Poke { .. })) => {
                self.receive_poke(io, path, bytes, is_forwarded)
            }
            Ok(Datagram::Handshake(Handshake::Kiss { id, streaming_version, seal })) => {
                self.answer_kiss(io, path, id, streaming_version, seal)
            }
            Ok(Datagram::Handshake(_)) | Err(_) => io.counters.count("matrix_malformed"),
        }
    }

    fn forward(&mut self, io: &mut Io, id: SocketId, path: Path, bytes: &[u8]) {
        let shard = id.shard(self.forwarding.shard_count());
        if self.forwarding.is_congested(shard) {
            return io.counters.count("matrix_forwarding_dropped");
        }
        io.counters.count("matrix_forwarded");
        self.forwarding.send_with(shard, path, &[bytes]);
    }

    /// A plain connection takes datagrams only from its address, so a stolen ID is of no use elsewhere.
    fn is_at(&self, peer: PeerId, path: Path) -> bool {
        self.peers.slots[peer.index as usize].path.remote == path.remote
    }

    fn receive_poke(&mut self, io: &mut Io, path: Path, bytes: &[u8], is_forwarded: bool) {
        if !self.pokes.take(io.now) {
            return io.counters.count("matrix_pokes_shed");
        }
        let (address, own) = (path.remote.ip(), self.forwarding.shard());
        if let Some(hints) = &self.hints {
            if is_forwarded && self.is_full() {
                // The client repeats its POKE, and a shard that has room can then answer.
                return hints.forget(address, io.now);
            } else if !is_forwarded
                && let Some(shard) = hints.shard_for(address, io.now).filter(|&shard| shard != own)
                && !self.forwarding.is_congested(shard)
            {
                return self.forwarding.send_with(shard, path, &[bytes]);
            }
        }
        match self.ids.offer(path.remote, io.now, |id| self.peers.find(id).is_some()) {
            Some(id) => send_handshake(io, path, Handshake::Hehe { id }),
            None => io.counters.count("matrix_handshakes_refused"),
        }
    }

    fn answer_kiss(
        &mut self,
        io: &mut Io,
        path: Path,
        id: SocketId,
        streaming_version: u16,
        offer: Option<SealOffer>,
    ) {
        if self.peers.find(id).is_none() {
            self.open(io.now, path, id, streaming_version, offer);
        }
        let Some(peer) = self.peers.find(id).filter(|&peer| self.is_at(peer, path)) else {
            return io.counters.count("matrix_handshakes_refused");
        };
        let Peer { start, ref sealing, .. } = *self.peers.slots[peer.index as usize];
        // A KISS without an offer is too short to be answered with a seal.
        let seal = offer.and(sealing.as_ref()).map(|sealing| sealing.terms.answer);
        send_handshake(
            io,
            path,
            Handshake::Hugg { start, game_port: self.settings.game_port, seal },
        );
    }

    fn open(
        &mut self,
        now: Instant,
        path: Path,
        id: SocketId,
        streaming_version: u16,
        offer: Option<SealOffer>,
    ) -> Option<()> {
        let start = self.ids.verify(id, path.remote, now).filter(|_| !self.is_full())?.start;
        let EndpointConfig { key, seals, game_port, per_address, per_connection, .. } =
            &self.settings;
        let occupancy = per_address.occupy(path.remote.ip())?;
        let accept = |(issuer, offer): (&SealIssuer, SealOffer)| {
            let (secret, random) = (issuer.secret(offer.ticket), self.nonces.next(key, id));
            let (seal, answer) = Seal::accept(&secret, id, &offer, (start, *game_port), random);
            (seal, Sealing::new(offer.ticket, answer))
        };
        let (seal, sealing) = seals.as_ref().zip(offer).map(accept).unzip();
        self.peers.insert(Peer {
            _occupancy: occupancy,
            connection: Connection::new(id, start, *per_connection, now).with_seal(seal),
            sealing,
            path,
            start,
            stage: Stage::Anonymous,
            streaming_version,
            build: None,
            is_listed: false,
            has_waited: false,
        });
        self.ids.consume(id);
        self.hints.iter().for_each(|hints| hints.settle(path.remote.ip(), now));
        Some(())
    }

    fn is_full(&self) -> bool {
        let limit = self.settings.connections_max.div_ceil(self.forwarding.shard_count());
        // Used IDs are remembered for two epochs, so they need a bound of their own.
        self.peers.slots.len() >= limit || self.ids.used_count() >= limit.saturating_mul(16)
    }

    /// The seal shows who sent the datagram, so its packets count wherever it came from.
    fn receive_sealed(&mut self, io: &mut Io, id: PeerId, path: Path, bytes: &[u8]) {
        let mut buffer = std::mem::take(&mut self.unsealed);
        match self.peers.slots[id.index as usize].connection.unseal(bytes, &mut buffer) {
            Some((packets, is_newest)) => {
                // A secret outlasts its ticket, so only a welcomed peer may have strangers challenged.
                if !self.is_at(id, path)
                    && matches!(self.peers.slots[id.index as usize].stage, Stage::Playing)
                {
                    self.follow(io, id, path, packets.clone(), is_newest);
                }
                self.receive_packets(io, id, packets);
            }
            None => io.counters.count("matrix_seals_refused"),
        }
        self.unsealed = buffer;
    }

    /// Moves the connection to `path` if the packets prove it. Otherwise it asks for the proof,
    /// unless the datagram is a late one from an earlier address.
    fn follow(&mut self, io: &mut Io, id: PeerId, path: Path, packets: Packets, is_newest: bool) {
        let peer = self.peers.touch(id.index);
        let Some(sealing) = &mut peer.sealing else { return };
        if !sealing.proves(path, packets) {
            if is_newest {
                sealing.probe(path, io.now, || self.nonces.next(&self.settings.key, id.socket));
            }
            return;
        }
        if path.remote.ip() != peer.path.remote.ip() {
            let Some(occupancy) = self.settings.per_address.occupy(path.remote.ip()) else {
                return io.counters.count("matrix_moves_refused");
            };
            peer._occupancy = occupancy;
        }
        peer.path = path;
        peer.connection.note_new_path(io.now);
        io.counters.count("matrix_moves");
    }

    fn receive_packets(&mut self, io: &mut Io, id: PeerId, packets: Packets) {
        for packet in packets {
            let Ok(packet) = packet else { return io.counters.count("matrix_malformed") };
            let accepting = match self.peers.slots[id.index as usize].stage {
                Stage::Testing => true,
                Stage::Deciding => false,
                // Most packets are acks, so the game is asked only about data.
                Stage::Anonymous | Stage::Playing => {
                    matches!(packet, Packet::Data(_)) && self.game.accepts(&self.peers, id)
                }
            };
            let connection = &mut self.peers.touch(id.index).connection;
            self.inbox.clear();
            let signal = connection.receive(io.now, packet, accepting, &mut self.inbox);
            if let Some(TimeSignal::Request { client_time }) = signal {
                connection.reply_time(client_time, io.unix_micros());
            }
            for (channel, message) in self.inbox.messages() {
                deliver(&mut self.game, &mut self.peers, io, id, channel, message);
            }
        }
    }

    /// Sends if a flush is due. Returns when it must run again.
    fn flush(&mut self, io: &mut Io) -> Option<Instant> {
        if self.schedule.may_flush(io.now) && !self.peers.listed.is_empty() {
            let interval =
                self.settings.flush_interval.unwrap_or_else(|| self.peers.batching.delay(io.now));
            self.write_datagrams(io, !interval.is_zero());
            self.peers.listed.extend(self.waiting.drain(..));
            if !io.outbox.is_full() {
                self.schedule.note_flush(io.now, interval);
            }
        }
        io.datagrams_due_at = self.schedule.next_read(io.now);
        io.datagrams_due_at.or((!self.peers.listed.is_empty()).then_some(io.now))
    }

    /// Stops when the outbox is full. The peer being served then goes to the back of the list.
    fn write_datagrams(&mut self, io: &mut Io, may_wait: bool) {
        while let Some(index) = self.peers.listed.pop_front() {
            let peer = &mut self.peers.slots[index as usize];
            // Acks wait for one flush, since in a busy room they can then share a message's datagram.
            peer.has_waited = may_wait && !peer.has_waited && peer.connection.has_only_plain_acks();
            if peer.has_waited {
                self.waiting.push(index);
                continue;
            }
            let (now, path, connection) = (io.now, peer.path, &mut peer.connection);
            let challenge_at = peer.sealing.as_mut().and_then(|own| own.challenge(io, connection));
            while io.send_datagram(path, |out| _ = connection.write_datagram(now, out)) {}
            io.counters.add("matrix_resends", connection.take_resend_count().into());
            if io.outbox.is_full() {
                return self.peers.listed.push_back(index);
            }
            peer.is_listed = false;
            let Some(departure) = connection.departure() else {
                let deadline = challenge_at.into_iter().fold(connection.deadline(), Instant::min);
                self.timers.wake_by(index as usize, deadline);
                continue;
            };
            self.timers.cancel(index as usize);
            if let (id, Stage::Deciding | Stage::Playing) = self.peers.remove(index) {
                self.game.left(&mut self.peers, id, departure);
            }
        }
    }
}

impl<G: Game> Shard for Endpoint<G> {
    fn handle(&mut self, io: &mut Io, event: Event) {
        if let Event::Datagram { path, bytes } = event {
            self.schedule.count_datagram();
            self.receive(io, path, bytes, false);
        }
    }

    fn turn(&mut self, io: &mut Io) -> Option<Instant> {
        self.peers.set_time(io);
        self.forwarding.incoming().read_all(|path, bytes| self.receive(io, path, bytes, true));
        while let Some(index) = self.timers.pop_due(io.now) {
            self.peers.touch(index as u32).connection.expire(io.now);
        }
        let tick_at = self.game.tick(&mut self.peers);
        let peer_count = self.peers.slots.len();
        let closed_count = self.peers.keep_within(self.settings.buffer_bytes_max);
        io.counters.add("matrix_over_budget", closed_count as u64);
        let flush_at = self.flush(io);
        // A departure may have given the game work for its next tick.
        let again_at = (self.peers.slots.len() < peer_count).then_some(io.now);
        earliest([
            tick_at,
            flush_at,
            again_at,
            self.timers.deadline(),
            self.forwarding.flush(io.now),
        ])
    }

    fn stop(&mut self, io: &mut Io) {
        self.settings.connections_max = 0;
        (self.settings.flush_interval, self.schedule) =
            (Some(Duration::ZERO), Schedule::new(io.now));
        for index in Vec::from_iter(self.peers.slots.iter().map(|(index, _)| index as u32)) {
            self.peers.touch(index).connection.abort(Departure::ClosedHere);
        }
    }
}

fn send_handshake(io: &mut Io, path: Path, message: Handshake) {
    if !io.send_datagram(path, |out| message.write(out)) {
        io.counters.count("matrix_handshakes_refused");
    }
}

fn deliver(
    game: &mut impl Game,
    peers: &mut Peers,
    io: &mut Io,
    id: PeerId,
    channel: Channel,
    message: &[u8],
) {
    let peer = &mut peers.slots[id.index as usize];
    match peer.stage {
        Stage::Playing => game.message(peers, id, channel, message),
        Stage::Testing => {}
        Stage::Anonymous if channel == Channel::Matrix && Login::is_login(message) => {
            let fits_seal = |login: &Login| {
                peer.sealing
                    .as_ref()
                    .is_none_or(|own| own.terms.ticket == TicketHash::of(login.ticket))
            };
            let Some(login) = Login::parse(message).filter(fits_seal) else {
                io.counters.count("matrix_malformed");
                return peer.connection.close(io.now);
            };
            peer.connection.note_login();
            if login.ticket.is_empty() && login.character_id == 0 {
                peer.stage = Stage::Testing;
                // It fails only if the connection is closing anyway.
                let _ = peer.send_welcome(login.build(), 0);
            } else {
                (peer.stage, peer.build) = (Stage::Deciding, Some(login.build()));
                game.login(peers, id, &login);
            }
        }
        Stage::Anonymous | Stage::Deciding => io.counters.count("matrix_messages_before_welcome"),
    }
}
