//! One simulated player, from arrival to exit.

mod recovery;
mod requeue;

use std::collections::HashMap;
use std::net::{IpAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use muster_engine::earliest;
use muster_wire::matrix::{ClientState, Connection, Departure};

use self::recovery::Recovery;
use super::ledger::Ledger;
use super::play::{Play, Traffic};
use crate::net::{
    Identity, LobbyClients, MatrixClients, MatrixEvent, Notice, Protocol, Reactor, Request,
};
use crate::seeding::Accounts;
use crate::tally::{Tally, Violation};
use crate::target::reachable;

const PING_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Absent,
    Arriving,
    /// Logged in, or connected, and waiting for the others.
    Present,
    /// Will join the queue at this time.
    Starting(Instant),
    Queued,
    Playing,
    LeavingRoom,
    Exiting,
    Gone,
}

/// What all the players of one thread share.
pub struct Shared {
    /// A player's account is chosen by this plus their index.
    pub first_account: usize,
    pub reactor: Reactor,
    pub lobbies: LobbyClients,
    pub matrix: MatrixClients,
    pub traffic: Traffic,
    pub accounts: Accounts,
    pub queue: u32,
    pub ledger: Arc<Ledger>,
    /// Whether to connect to the node that a room's ticket names.
    pub is_cluster: bool,
    /// The address of `--target`.
    pub host: Option<IpAddr>,
    /// Whether the accounts and their tokens exist already.
    pub is_seeded: bool,
    pub party_size: usize,
    /// The match and team in which each party was first seen.
    pub party_places: HashMap<usize, (u32, u8)>,
    pub patience: Duration,
}

pub struct Player {
    pub stage: Stage,
    pub index: usize,
    pub recovery: Recovery,
    /// `None` for an idle player, who only holds a Matrix connection.
    protocol: Option<Protocol>,
    /// Lobby notices that `advance` has yet to act on.
    pub notices: Vec<Notice>,
    play: Option<Play>,
    room_ending: Option<ClientState>,
    stage_since: Instant,
    progressed_at: Instant,
    pinged_at: Instant,
}

impl Shared {
    fn identity(&self, index: usize) -> Identity {
        self.accounts.identity(self.first_account + index)
    }
}

impl Player {
    pub fn new(index: usize, protocol: Option<Protocol>, now: Instant) -> Self {
        Self {
            stage: Stage::Absent,
            index,
            recovery: Recovery::default(),
            protocol,
            notices: Vec::new(),
            play: None,
            room_ending: None,
            stage_since: now,
            progressed_at: now,
            pinged_at: now,
        }
    }

    pub fn is_idler(&self) -> bool {
        self.protocol.is_none()
    }

    pub fn enter(&mut self, stage: Stage, now: Instant) {
        (self.stage, self.stage_since, self.progressed_at) = (stage, now, now);
    }

    pub fn arrive(&mut self, now: Instant, shared: &mut Shared, tally: &mut Tally) {
        self.enter(Stage::Arriving, now);
        self.connect(now, shared, tally);
    }

    pub fn connect(&mut self, now: Instant, shared: &mut Shared, tally: &mut Tally) {
        let Some(protocol) = self.protocol else {
            return shared.matrix.connect(self.index, None, None, now);
        };
        let (identity, token) =
            (shared.identity(self.index), shared.accounts.token(shared.first_account + self.index));
        let request = match (shared.is_seeded, self.recovery.is_registered) {
            (true, _) => Request::LogInByToken(&token),
            (false, true) => Request::LogIn(&identity),
            (false, false) => Request::Register(&identity),
        };
        match shared.lobbies.connect(&shared.reactor, self.index, protocol, self.recovery.attempt) {
            Ok(()) => shared.lobbies.send(self.index, request),
            Err(error) => {
                self.react(now, Notice::Closed(format!("cannot connect: {error}")), shared, tally)
            }
        }
    }

    pub fn has_room(&self) -> bool {
        self.play.is_some()
    }

    pub fn leave_room(&mut self, now: Instant, shared: &mut Shared) {
        self.enter(Stage::LeavingRoom, now);
        if let Some(client) = shared.matrix.client(self.index) {
            client.close(now);
        }
    }

    pub fn observe(
        &mut self,
        now: Instant,
        event: MatrixEvent,
        traffic: &Traffic,
        tally: &mut Tally,
    ) {
        match (event, self.stage) {
            (_, Stage::Gone) => {}
            (MatrixEvent::Welcomed { player_id: 0 }, Stage::Arriving) => {
                self.enter(Stage::Present, now)
            }
            (MatrixEvent::Welcomed { player_id: 1.. }, Stage::Queued) => {
                tally.matchmaking.record(self.stage_since, now);
                self.enter(Stage::Playing, now);
            }
            (MatrixEvent::Message(channel, message), _) if let Some(play) = &mut self.play => {
                self.progressed_at = now;
                play.receive(now, (channel, message), traffic, tally);
            }
            (MatrixEvent::Heartbeat(round_trip), _) => {
                tally.heartbeats.record(now - round_trip, now)
            }
            (MatrixEvent::Ended(state), _) => self.room_ending = Some(state),
            _ => tally.violation(Violation::Corrupt, 1),
        }
    }

    /// Acts on what has been observed, and returns the time at which it must run again.
    pub fn advance(
        &mut self,
        now: Instant,
        shared: &mut Shared,
        tally: &mut Tally,
    ) -> Option<Instant> {
        for notice in std::mem::take(&mut self.notices) {
            self.react(now, notice, shared, tally);
        }
        if let Some(ending) = self.room_ending.take() {
            self.after_room(now, ending, shared, tally);
        }
        let due_at = match self.stage {
            Stage::Absent | Stage::Gone => return None,
            Stage::Starting(time) if time <= now => {
                self.gather_party(shared);
                self.enter(Stage::Queued, time);
                None
            }
            Stage::Starting(time) => Some(time),
            Stage::Playing => self.keep_playing(now, shared, tally),
            _ => None,
        };
        if self.pinged_at + PING_INTERVAL <= now {
            self.pinged_at = now;
            self.ping(shared);
        }
        let is_waiting_on_server = self.stage != Stage::Present && due_at.is_none();
        let stuck_at = is_waiting_on_server.then_some(self.progressed_at + shared.patience);
        if stuck_at.is_some_and(|time| time <= now) {
            tally.violation(Violation::Stuck, 1);
            self.give_up(now, shared);
        }
        earliest([
            due_at,
            stuck_at,
            self.go_on_recovering(now, shared, tally),
            Some(self.pinged_at + PING_INTERVAL),
        ])
    }

    fn ping(&mut self, shared: &mut Shared) {
        self.recovery.requeue.note_ping();
        shared.lobbies.send(self.index, Request::Ping);
    }

    /// Queues a solo player, or has a leader invite their party. The leader queues once all have
    /// joined.
    fn gather_party(&self, shared: &mut Shared) {
        if shared.party_size == 1 {
            shared.lobbies.send(self.index, Request::JoinQueue(shared.queue));
        } else if self.index.is_multiple_of(shared.party_size) {
            shared.lobbies.send(self.index, Request::CreateParty);
            for member in self.index + 1..self.index + shared.party_size {
                shared.lobbies.send(self.index, Request::Invite(&shared.identity(member).name));
            }
        }
    }

    fn react(&mut self, now: Instant, notice: Notice, shared: &mut Shared, tally: &mut Tally) {
        let Some(notice) = (if shared.traffic.expects_faults {
            self.recover_from(now, notice, shared, tally)
        } else {
            Some(notice)
        }) else {
            return;
        };
        if !matches!(notice, Notice::Pong) {
            self.progressed_at = now;
        }
        match (notice, self.stage) {
            (_, Stage::Gone) => {}
            (Notice::Registered, Stage::Arriving) => {
                self.recovery.is_registered = true;
                shared.ledger.registered(&shared.identity(self.index).name);
                shared.lobbies.send(self.index, Request::LogIn(&shared.identity(self.index)));
            }
            (Notice::PartySize(size), Stage::Queued)
                if size == shared.party_size && self.index.is_multiple_of(size) =>
            {
                shared.lobbies.send(self.index, Request::JoinQueue(shared.queue));
            }
            (Notice::PartySize(_) | Notice::Pong, _) => {}
            (Notice::LoggedIn(_), Stage::Arriving) => {
                tally.sign_ins.record(self.stage_since, now);
                self.enter(Stage::Present, now);
            }
            (Notice::Room(ticket), _) if let Some(play) = &self.play => {
                // If our close was lost, the server sees a drop and sends a new ticket to the same
                // match. That is allowed.
                tally.violation(
                    Violation::TwoMatches,
                    (ticket.match_id != play.ticket.match_id).into(),
                );
            }
            (Notice::ReadyCheck, _) if self.play.is_some() => {
                tally.violation(Violation::TwoMatches, 1)
            }
            (Notice::ReadyCheck, Stage::Queued) => shared.lobbies.send(self.index, Request::Ready),
            (Notice::Room(ticket), Stage::Queued) => {
                let place = (ticket.match_id, ticket.team);
                let first =
                    shared.party_places.entry(self.index / shared.party_size).or_insert(place);
                tally.violation(Violation::PartySplit, (*first != place).into());
                let node = shared
                    .is_cluster
                    .then(|| ticket.address.to_socket_addrs().ok()?.next())
                    .flatten()
                    .map(|address| reachable(address, shared.host));
                shared.matrix.connect(self.index, Some(&ticket), node, now);
                shared.ledger.in_room("matched", &ticket);
                self.play = Some(Play::new(ticket));
            }
            (Notice::Closed(_), Stage::Exiting) => self.finish(now, tally),
            (Notice::Refused(why) | Notice::Closed(why), _) => self.fail(&why, now, shared, tally),
            (notice, stage) => {
                self.fail(&format!("{notice:?} came while {stage:?}"), now, shared, tally)
            }
        }
    }

    fn keep_playing(
        &mut self,
        now: Instant,
        shared: &mut Shared,
        tally: &mut Tally,
    ) -> Option<Instant> {
        let (play, client) = (self.play.as_mut()?, shared.matrix.client(self.index)?);
        // A send that fails ends the connection, which is reported then.
        play.send_due(now, &shared.traffic, tally, |channel, message| {
            self.progressed_at = now;
            _ = client.send(channel, message);
        });
        if !play.is_over() {
            return play.next_send(&shared.traffic);
        }
        if !client.connection().is_some_and(Connection::is_drained) {
            return Some(now + shared.traffic.interval.min(Duration::from_millis(50)));
        }
        shared.ledger.in_room("receipt", &play.ticket);
        self.leave_room(now, shared);
        None
    }

    fn after_room(
        &mut self,
        now: Instant,
        ending: ClientState,
        shared: &mut Shared,
        tally: &mut Tally,
    ) {
        match (ending, self.stage) {
            (_, stage) if shared.traffic.expects_faults && stage != Stage::Gone => {
                if let Some(play) = self.play.as_ref().filter(|play| !play.is_over()) {
                    shared.ledger.in_room("room_lost", &play.ticket);
                    tally.seats_lost += 1;
                }
                shared.lobbies.cut(self.index);
                self.finish(now, tally);
            }
            (ClientState::Ended(Departure::ClosedHere), Stage::LeavingRoom) if self.is_idler() => {
                self.finish(now, tally);
            }
            (ClientState::Ended(Departure::ClosedHere), Stage::LeavingRoom) => {
                shared.lobbies.send(self.index, Request::Exit);
                self.enter(Stage::Exiting, now);
            }
            (_, Stage::Gone) => {}
            _ => self.fail(&format!("Matrix connection: {ending:?}"), now, shared, tally),
        }
    }

    fn finish(&mut self, now: Instant, tally: &mut Tally) {
        tally.completed += 1;
        self.enter(Stage::Gone, now);
    }

    fn fail(&mut self, why: &str, now: Instant, shared: &mut Shared, tally: &mut Tally) {
        tally.error(why);
        self.give_up(now, shared);
    }

    fn give_up(&mut self, now: Instant, shared: &mut Shared) {
        self.leave_room(now, shared);
        shared.lobbies.cut(self.index);
        self.enter(Stage::Gone, now);
    }
}
