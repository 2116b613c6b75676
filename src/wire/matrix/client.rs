//! The client's side of a Matrix connection.

use std::time::{Duration, Instant};

use super::connection::{Connection, Departure, SendError, TimeSignal};
use super::datagram::Datagram;
use super::handshake::{Handshake, SealOffer, SocketId};
use super::limits::Limits;
use super::login::{Build, Login};
use super::packet::{Channel, Malformed};
use super::receiver::Inbox;
use super::seal::{Seal, SealSecret, TicketHash};

/// The client presents itself as build 1869.
const BUILD_NUMBER: u32 = 1869;
const POKE_VERSION: [u8; 4] = [0x00, 0x04, 0x5B, 0xA3];
const STREAMING_VERSION: u16 = 17122;

const POKE_TIMEOUT: Duration = Duration::from_millis(400);
const KISS_TIMEOUT: Duration = Duration::from_millis(800);
const TIME_REQUEST_TIMEOUT: Duration = Duration::from_millis(400);
const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(2500);
/// A client cannot tell that a router has given it a new port, so a sealed one is never silent for
/// longer than this.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_millis(200);
/// Well under the 250 ms after which the server resends, and longer than most games' ticks.
const ACK_DELAY: Duration = Duration::from_millis(60);
/// More than the real client's 8, so that heavy simulated loss still lets everyone in.
const POKES_MAX: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClientState {
    Connecting,
    Welcomed {
        player_id: u64,
    },
    /// The handshake got no answer, or an ABRT.
    Unreachable,
    Ended(Departure),
}

#[derive(Debug)]
enum Phase {
    Poking,
    Kissing(SocketId),
    Established(Box<Connection>),
    Unreachable,
}

/// Wraps a `Connection` with a client's handshake, clock samples, Login and heartbeats.
#[derive(Debug)]
pub struct Client {
    /// How long a plain ack waits to share a message's datagram, once the client is welcomed.
    pub ack_delay: Duration,
    /// When the acks that are waiting must be sent.
    ack_at: Option<Instant>,
    phase: Phase,
    /// The encoded Login, which is sent once the clock is synchronised.
    login: Option<Vec<u8>>,
    player_id: Option<u64>,
    started_at: Instant,
    /// When to send the next handshake message or time request.
    request_at: Instant,
    pokes: u32,
    kiss_sent: bool,
    sealing: Option<Box<Sealing>>,
}

#[derive(Debug)]
struct Sealing {
    secret: SealSecret,
    offer: SealOffer,
    /// The packets of the last datagram, decrypted.
    packets: Vec<u8>,
    keep_alive_at: Option<Instant>,
}

impl Client {
    /// An empty ticket makes this a connection test.
    pub fn new(ticket: &[u8], now: Instant) -> Self {
        let mut login = Vec::new();
        Login { build_number: BUILD_NUMBER, character_id: 0, ticket }.write(&mut login);
        Self {
            ack_delay: ACK_DELAY,
            ack_at: None,
            phase: Phase::Poking,
            login: Some(login),
            player_id: None,
            started_at: now,
            request_at: now,
            pokes: 0,
            kiss_sent: false,
            sealing: None,
        }
    }

    /// A client that makes only a sealed connection. `random` must be fresh each time.
    pub fn sealed(ticket: &[u8], secret: SealSecret, random: [u8; 16], now: Instant) -> Self {
        let offer = SealOffer { ticket: TicketHash::of(ticket), random };
        let sealing = Sealing { secret, offer, packets: Vec::new(), keep_alive_at: None };
        Self { sealing: Some(Box::new(sealing)), ..Self::new(ticket, now) }
    }

    pub fn state(&self) -> ClientState {
        let departure = self.connection().and_then(Connection::departure);
        match (&self.phase, departure, self.player_id) {
            (Phase::Unreachable, ..) => ClientState::Unreachable,
            (_, Some(departure), _) => ClientState::Ended(departure),
            (_, _, Some(player_id)) => ClientState::Welcomed { player_id },
            _ => ClientState::Connecting,
        }
    }

    pub fn connection(&self) -> Option<&Connection> {
        match &self.phase {
            Phase::Established(connection) => Some(connection),
            _ => None,
        }
    }

    pub fn send(&mut self, channel: Channel, message: &[u8]) -> Result<(), SendError> {
        match &mut self.phase {
            Phase::Established(connection) => connection.send(channel, message),
            _ => Err(SendError::Closed),
        }
    }

    pub fn close(&mut self, now: Instant) {
        match &mut self.phase {
            Phase::Established(connection) => connection.close(now),
            phase => *phase = Phase::Unreachable,
        }
    }

    /// Handles one datagram. If it answers a heartbeat, returns the round trip.
    pub fn receive(
        &mut self,
        now: Instant,
        datagram: &[u8],
        inbox: &mut Inbox,
    ) -> Result<Option<Duration>, Malformed> {
        let (connection, packets) = match (Datagram::parse(datagram)?, &mut self.phase) {
            (Datagram::Game { id, packets }, Phase::Established(connection))
                if id == connection.id() =>
            {
                (connection, packets)
            }
            (Datagram::Game { .. }, _) => return Ok(None),
            (Datagram::Handshake(message), _) => {
                self.receive_handshake(now, message);
                return Ok(None);
            }
        };
        let packets = match &mut self.sealing {
            Some(sealing) => match connection.unseal(datagram, &mut sealing.packets) {
                Some((packets, _)) => packets,
                None => return Ok(None),
            },
            None => packets,
        };
        let mut round_trip = None;
        for packet in packets {
            let accepting = connection.is_synchronised();
            let signal = connection.receive(now, packet?, accepting, inbox);
            if let Some(TimeSignal::Reply { client_time }) = signal {
                round_trip =
                    (now - self.started_at).checked_sub(Duration::from_micros(client_time));
                connection.count_time_reply();
                if !connection.is_synchronised() {
                    self.request_at = now;
                } else if let Some(login) = self.login.take() {
                    connection.note_login();
                    // It fails only if the connection is closing, which `state` reports.
                    let _ = connection.send(Channel::Matrix, &login);
                    self.request_at = now + HEARTBEAT_INTERVAL;
                }
            }
        }
        if self.player_id.is_none() {
            let build = Build::from_number(BUILD_NUMBER);
            let mut session = inbox.messages().filter(|(channel, _)| *channel == Channel::Matrix);
            self.player_id = session.find_map(|(_, message)| build.parse_welcome(message));
        }
        Ok(round_trip)
    }

    fn receive_handshake(&mut self, now: Instant, message: Handshake) {
        self.phase = match (&self.phase, message) {
            (Phase::Poking, Handshake::Hehe { id }) => Phase::Kissing(id),
            (&Phase::Kissing(id), Handshake::Hugg { start, game_port, seal }) if game_port != 0 => {
                let seal = self.sealing.as_ref().and_then(|own| {
                    Seal::confirm(&own.secret, id, &own.offer, (start, game_port), &seal?)
                });
                if seal.is_some() != self.sealing.is_some() {
                    return;
                }
                let connection = Connection::new(id, start, Limits::default(), now);
                Phase::Established(Box::new(connection.with_seal(seal)))
            }
            // Anyone could forge an ABRT, so a sealed client ignores it.
            (Phase::Poking | Phase::Kissing(_), Handshake::Abort { .. })
                if self.sealing.is_none() =>
            {
                Phase::Unreachable
            }
            _ => return,
        };
        self.request_at = now;
        self.kiss_sent = false;
    }

    pub fn deadline(&self) -> Option<Instant> {
        match self.state() {
            ClientState::Unreachable | ClientState::Ended(_) => None,
            _ => {
                let keep_alive_at = self.sealing.as_ref().and_then(|own| own.keep_alive_at);
                let others =
                    [self.connection().map(Connection::deadline), self.ack_at, keep_alive_at];
                Some(others.into_iter().flatten().fold(self.request_at, Instant::min))
            }
        }
    }

    /// Runs the timers, then appends one datagram and returns true if one is due.
    pub fn write_datagram(&mut self, now: Instant, out: &mut Vec<u8>) -> bool {
        let request_due = self.request_at <= now;
        match &mut self.phase {
            Phase::Established(connection) => {
                if request_due {
                    connection.request_time((now - self.started_at).as_micros() as u64);
                    let synchronised = connection.is_synchronised();
                    self.request_at =
                        now + if synchronised { HEARTBEAT_INTERVAL } else { TIME_REQUEST_TIMEOUT };
                }
                if self
                    .sealing
                    .as_ref()
                    .and_then(|own| own.keep_alive_at)
                    .is_some_and(|time| time <= now)
                {
                    connection.keep_alive();
                }
                connection.expire(now);
                if self.player_id.is_some()
                    && connection.has_only_plain_acks()
                    && now < *self.ack_at.get_or_insert(now + self.ack_delay)
                {
                    return false;
                }
                self.ack_at = None;
                let has_written = connection.write_datagram(now, out);
                if let Some(sealing) = self.sealing.as_mut().filter(|_| has_written) {
                    sealing.keep_alive_at = Some(now + KEEP_ALIVE_INTERVAL);
                }
                return has_written;
            }
            Phase::Unreachable => return false,
            _ if !request_due => return false,
            &mut Phase::Kissing(id) if !self.kiss_sent => {
                let seal = self.sealing.as_ref().map(|own| own.offer);
                Handshake::Kiss { id, streaming_version: STREAMING_VERSION, seal }.write(out);
                self.kiss_sent = true;
                self.request_at = now + KISS_TIMEOUT;
            }
            phase if self.pokes == POKES_MAX => {
                *phase = Phase::Unreachable;
                return false;
            }
            // Like the real client, answer a lost HUGG by starting over.
            phase => {
                *phase = Phase::Poking;
                self.pokes += 1;
                Handshake::Poke { version: POKE_VERSION }.write(out);
                self.request_at = now + POKE_TIMEOUT;
            }
        }
        true
    }
}
