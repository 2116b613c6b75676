//! The player's seat in one match's room, through as many connections as it takes.

use std::collections::{BTreeSet, VecDeque};
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::time::{Duration, Instant};

use muster_wire::matrix::{self, Channel, ClientState, Connection, Departure, Inbox, SendError};
use muster_wire::room::Notice;

use crate::angen::Ticket;
use crate::background::Background;
use crate::event::{Event, Match};

/// The most datagrams that one poll reads, so that a flood cannot stall the game.
const BATCH_DATAGRAMS: usize = 1024;
/// The seat is given up after this many connections in a row have failed, or ended within
/// `STEADY_TIME`. Either UDP is blocked, or another device keeps taking the seat.
const FAILURES_MAX: u8 = 5;
const STEADY_TIME: Duration = Duration::from_secs(10);
/// The server sends a ticket unasked after a loss or a login, so that gets a moment to arrive.
const TICKET_PAUSE: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct Room {
    pub place: Match,
    /// Whether to close the connection once all that was sent has arrived.
    pub is_leaving: bool,
    /// When to ask the lobby for a new ticket.
    pub ask_at: Option<Instant>,
    link: Link,
    /// The seats that the room has told of.
    heard: BTreeSet<u8>,
    failures: u8,
    seated_at: Option<Instant>,
    seals: bool,
}

#[derive(Debug)]
enum Link {
    None,
    Resolving(Box<Ticket>, Background<(UdpSocket, SocketAddr)>),
    /// The socket is not connected, so it follows the device from one network to another.
    Open {
        socket: UdpSocket,
        server: SocketAddr,
        matrix: Box<matrix::Client>,
        inbox: Inbox,
    },
}

/// What a poll has left of the seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Kept,
    Interrupted,
    OutOfReach,
    Lost,
}

impl Room {
    pub fn new(place: Match, seals: bool) -> Self {
        let (link, heard) = (Link::None, BTreeSet::new());
        Self {
            place,
            is_leaving: false,
            ask_at: None,
            link,
            heard,
            failures: 0,
            seated_at: None,
            seals,
        }
    }

    /// A ticket cancels the one before, so it is needed unless the seat is held.
    pub fn offer(&mut self, ticket: Ticket, prefers_ipv4: bool) {
        self.ask_at = None;
        if self.connection().is_none() {
            let address = ticket.address.clone();
            let work = Background::start(move || open_socket(&address, prefers_ipv4));
            self.link = Link::Resolving(Box::new(ticket), work);
        }
    }

    /// Asks for a ticket soon, unless one comes first.
    pub fn expect_ticket(&mut self, now: Instant) {
        self.ask_at = Some(now + TICKET_PAUSE);
    }

    /// Whether the game has left, and there is no connection to close.
    pub fn is_abandoned(&self) -> bool {
        self.is_leaving && self.connection().is_none()
    }

    /// `None` unless the seat is held.
    pub fn connection(&self) -> Option<&Connection> {
        let Link::Open { matrix, .. } = &self.link else { return None };
        matrix.connection().filter(|_| matches!(matrix.state(), ClientState::Welcomed { .. }))
    }

    pub fn send(&mut self, channel: Channel, message: &[u8]) -> Result<(), SendError> {
        match (self.connection().is_some(), &mut self.link) {
            (true, Link::Open { matrix, .. }) => matrix.send(channel, message),
            _ => Err(SendError::Closed),
        }
    }

    pub fn close(&mut self, now: Instant) {
        if let Link::Open { matrix, .. } = &mut self.link {
            matrix.close(now);
        }
    }

    pub fn flush(&mut self, now: Instant) {
        let Link::Open { socket, server, matrix, .. } = &mut self.link else { return };
        let mut datagram = Vec::new();
        while matrix.write_datagram(now, &mut datagram) {
            // A datagram that cannot be sent is as good as lost, which Matrix repairs.
            let _ = socket.send_to(&datagram, *server);
            datagram.clear();
        }
    }

    pub fn receive(
        &mut self,
        now: Instant,
        buffer: &mut [u8],
        events: &mut VecDeque<Event>,
    ) -> Fate {
        let state = match &mut self.link {
            Link::None => return Fate::Kept,
            Link::Resolving(ticket, work) => {
                let Some(outcome) = work.outcome() else { return Fate::Kept };
                if let (Ok((socket, server)), Ok(matrix)) =
                    (outcome, ticket.redeem(self.seals, now))
                {
                    let (matrix, inbox) = (Box::new(matrix), Inbox::default());
                    self.link = Link::Open { socket, server, matrix, inbox };
                    return Fate::Kept;
                }
                ClientState::Unreachable
            }
            Link::Open { socket, server, matrix, inbox } => {
                inbox.clear();
                for _ in 0..BATCH_DATAGRAMS {
                    match socket.recv_from(buffer) {
                        Ok((length, from)) if from == *server => {
                            _ = matrix.receive(now, &buffer[..length], inbox)
                        }
                        Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                        // Windows reports here that an earlier datagram found nobody.
                        _ => {}
                    }
                }
                for event in inbox.messages().filter_map(|(channel, bytes)| event(channel, bytes)) {
                    let is_last_seat = matches!(event, Event::Joined { seat, .. } | Event::Left { seat, .. }
                        if self.heard.insert(seat) && self.heard.len() == usize::from(self.place.seats));
                    events.push_back(event);
                    events.extend(is_last_seat.then_some(Event::Started));
                }
                matrix.state()
            }
        };
        self.judge(state, now)
    }

    fn judge(&mut self, state: ClientState, now: Instant) -> Fate {
        match state {
            ClientState::Connecting => return Fate::Kept,
            ClientState::Welcomed { .. } => {
                self.seated_at.get_or_insert(now);
                return Fate::Kept;
            }
            ClientState::Ended(Departure::ClosedHere) => return Fate::Lost,
            ClientState::Ended(_) | ClientState::Unreachable => {}
        }
        // The server may be waiting for the ack of its close.
        self.flush(now);
        self.link = Link::None;
        self.expect_ticket(now);
        let was_steady = self.seated_at.take().is_some_and(|time| time + STEADY_TIME <= now);
        self.failures = if was_steady { 0 } else { self.failures + 1 };
        match state {
            _ if self.failures < FAILURES_MAX => Fate::Interrupted,
            ClientState::Unreachable => Fate::OutOfReach,
            _ => Fate::Lost,
        }
    }
}

fn event(channel: Channel, message: &[u8]) -> Option<Event> {
    Some(match Notice::parse(message).filter(|_| channel != Channel::Matrix)? {
        Notice::Relayed { from, body } => Event::Message {
            seat: from,
            is_reliable: channel == Channel::Reliable,
            data: body.to_vec(),
        },
        Notice::Joined { seat, team, name, .. } => {
            Event::Joined { seat, team, name: name.to_owned() }
        }
        Notice::Left { seat, dropped } => Event::Left { seat, dropped },
        Notice::Receipt(receipt) => Event::Receipt { receipt },
        Notice::Deadline { seconds } => Event::RoomStopping { seconds },
        Notice::Undeliverable { .. } => Event::Refused {
            command: "send".to_owned(),
            reason: "The match has no such team or seat".to_owned(),
        },
    })
}

/// Blocks.
fn open_socket(address: &str, prefers_ipv4: bool) -> io::Result<(UdpSocket, SocketAddr)> {
    let server = address.to_socket_addrs()?.min_by_key(|server| server.is_ipv4() != prefers_ipv4);
    let server = server.ok_or(ErrorKind::NotFound)?;
    let any: IpAddr =
        if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0))?;
    socket.set_nonblocking(true)?;
    Ok((socket, server))
}
