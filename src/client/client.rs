//! The calls that a game makes, and how the lobby and the room work together.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use muster_wire::matrix::{Channel, Connection, Limits, SendError};
use muster_wire::room::{Audience, Receipt, Report};
use serde_json::Value;

use crate::angen::{Failure, Incoming, Request, SURVEY_TAG, Ticket};
use crate::event::{Event, Match};
use crate::lobby::Lobby;
use crate::options::Options;
use crate::queues::{JOIN_TAG, Queues};
use crate::report::{REPORT_TAG, Reports};
use crate::room::{Fate, Room};

const REJOIN_TAG: &str = "rejoin";
const LEAVE_TAG: &str = "leave";
/// The game's own requests have a tag, which tells their errors from a reason to hang up.
const GAME_TAG: &str = "game";
/// How long to wait after the server has asked to try again.
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// How long `close` waits for a report and for the room to be left.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(10);

/// One player's connections to Muster.
///
/// No call blocks. A request's answer, or its refusal, comes as an [`Event`]. A request made before
/// the login waits for it.
pub struct Client {
    lobby: Lobby,
    queues: Queues,
    room: Option<Room>,
    /// The match of the newest ticket, which the game has been told of.
    place: Option<Match>,
    reports: Reports,
    /// What the lobby has said, with its tags. Each takes effect only when the game has heard all
    /// before it, so that a call in answer to an event never acts on a later match.
    arrivals: VecDeque<(Incoming, Option<String>)>,
    events: VecDeque<Event>,
    /// Whether `poll` is handing out the events of one read.
    is_in_batch: bool,
    stage: Stage,
    seals: bool,
    buffer: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Running,
    ClosingBy(Instant),
    Closed,
}

impl Client {
    /// Begins to connect and log in.
    pub fn connect(options: Options) -> Self {
        Self {
            seals: options.seals,
            lobby: Lobby::new(options, Instant::now()),
            queues: Queues::default(),
            room: None,
            place: None,
            reports: Reports::default(),
            arrivals: VecDeque::new(),
            events: VecDeque::new(),
            is_in_batch: false,
            stage: Stage::Running,
            buffer: vec![0; 64 << 10],
        }
    }

    /// Returns the next event. Call it until it returns `None`, at least ten times a second.
    ///
    /// The first call reads the network, and the last sends what the game has asked for meanwhile.
    pub fn poll(&mut self) -> Option<Event> {
        if !self.is_in_batch && self.stage != Stage::Closed {
            self.receive(Instant::now());
        }
        while self.events.is_empty()
            && let Some((incoming, tag)) = self.arrivals.pop_front()
        {
            self.follow_lobby(incoming, tag.as_deref(), Instant::now());
        }
        let event = self.events.pop_front();
        self.is_in_batch = event.is_some();
        if event.is_none() {
            self.flush();
        }
        event
    }

    /// Sends now what would wait for the next `poll`.
    pub fn flush(&mut self) {
        let now = Instant::now();
        self.reports.send_due(now, self.room.as_mut(), &mut self.lobby);
        if self.lobby.is_logged_in() && self.queues.survey_at.is_some_and(|time| time <= now) {
            self.queues.survey(&mut self.lobby);
        }
        if let Some(room) = &mut self.room {
            let is_drained = room.connection().is_some_and(Connection::is_drained);
            if room.is_leaving && is_drained && self.reports.is_empty() {
                room.close(now);
            }
            if self.lobby.is_logged_in() && room.ask_at.take_if(|time| *time <= now).is_some() {
                self.lobby.send(Request::Rejoin, Some(REJOIN_TAG));
            }
            room.flush(now);
        }
        self.lobby.flush();
    }

    /// Leaves the room and logs out. Keep polling until [`Event::Closed`], or a report may be lost.
    pub fn close(&mut self) {
        if self.stage == Stage::Running {
            self.leave_room();
            self.stage = Stage::ClosingBy(Instant::now() + CLOSE_TIMEOUT);
        }
    }

    /// Starts a party, with this player as its leader.
    pub fn create_party(&mut self) {
        self.ask(Request::CreateParty);
    }

    /// Invites the player with this name to the party.
    pub fn invite(&mut self, name: &str) {
        self.ask(Request::Invite(name));
    }

    /// Joins the party of an [`Event::Invited`].
    pub fn accept_invitation(&mut self, party_id: &str) {
        self.ask(Request::AcceptInvitation(party_id));
    }

    /// Declines an [`Event::Invited`].
    pub fn decline_invitation(&mut self, party_id: &str) {
        self.ask(Request::DeclineInvitation(party_id));
    }

    /// Leaves the party.
    pub fn leave_party(&mut self) {
        self.ask(Request::LeaveParty);
    }

    /// Waits for a match in the queue with this name, with the party if the player leads one.
    pub fn join_queue(&mut self, queue: &str) {
        self.queues.join(queue, &mut self.lobby);
    }

    /// Stops waiting in every queue.
    pub fn leave_queues(&mut self) {
        self.withdraw(Request::LeaveQueue(None));
    }

    /// Accepts an [`Event::ReadyCheck`].
    pub fn accept_match(&mut self) {
        self.ask(Request::AcceptMatch);
    }

    /// Declines an [`Event::ReadyCheck`], which leaves every queue and may cost a penalty.
    pub fn decline_match(&mut self) {
        self.withdraw(Request::DeclineMatch);
    }

    /// Asks for `count` rows of a ladder, from the rank `start`. They come as [`Event::Ladder`].
    pub fn get_ladder(&mut self, name: &str, start: u32, count: u32) {
        self.ask(Request::Ladder { name, start, count });
    }

    /// Sends any other command of Angen. Its answer comes as [`Event::Other`], unless it is a bare success.
    pub fn request(&mut self, name: &str, command: &Value) {
        self.ask(Request::Other(name, command));
    }

    /// The player's place in their present match, or else in their last.
    pub fn place(&self) -> Option<&Match> {
        self.place.as_ref()
    }

    /// The time that a message takes to the room and back.
    pub fn round_trip(&self) -> Option<Duration> {
        self.room.as_ref()?.connection()?.round_trip()
    }

    /// Sends up to 65,534 bytes that arrive once and in order. It fails unless the player is in the room.
    pub fn send(&mut self, to: Audience, data: &[u8]) -> Result<(), SendError> {
        self.send_on(Channel::Reliable, to, data)
    }

    /// Sends a message that is not repeated if it is lost.
    pub fn send_unreliable(&mut self, to: Audience, data: &[u8]) -> Result<(), SendError> {
        self.send_on(Channel::Unreliable, to, data)
    }

    /// Reports how the match ended, until an [`Event::Receipt`] answers. The room may have closed.
    pub fn report(&mut self, report: Report) {
        match &self.place {
            Some(place) => self.reports.add(&place.match_id, report, Instant::now()),
            None => self.refuse("rating/report", "Not in a match"),
        }
    }

    /// Leaves the room, once the report and every reliable message have arrived.
    pub fn leave_room(&mut self) {
        self.room.iter_mut().for_each(|room| room.is_leaving = true);
    }

    fn send_on(&mut self, channel: Channel, to: Audience, data: &[u8]) -> Result<(), SendError> {
        let (room, message) =
            (self.room.as_mut().ok_or(SendError::Closed)?, [&to.header(), data].concat());
        if message.len() > Limits::default().message_bytes {
            return Err(SendError::TooLarge);
        }
        room.send(channel, &message)
    }

    fn withdraw(&mut self, request: Request) {
        let tag = self.queues.withdraw();
        self.ask_tagged(request, &tag);
    }

    fn ask(&mut self, request: Request) {
        self.ask_tagged(request, GAME_TAG);
    }

    fn ask_tagged(&mut self, request: Request, tag: &str) {
        if !self.lobby.send(request, Some(tag)) {
            self.refuse("", "Too many requests are waiting for the server");
        }
    }

    pub(crate) fn refuse(&mut self, command: &str, reason: &str) {
        self.tell(Event::Refused { command: command.to_owned(), reason: reason.to_owned() });
    }

    /// Stops for good.
    pub(crate) fn end(&mut self, reason: Option<String>) {
        self.lobby.close();
        self.lose_room();
        self.tell(Event::Closed { reason });
        self.stage = Stage::Closed;
    }

    fn tell(&mut self, event: Event) {
        self.events.extend((self.stage != Stage::Closed).then_some(event));
    }

    fn receive(&mut self, now: Instant) {
        self.receive_from_room(now);
        self.arrivals.extend(self.lobby.receive(now, &mut self.buffer));
        if self.room.as_ref().is_some_and(Room::is_abandoned) && self.reports.is_empty() {
            self.give_up_seat();
        }
        if let Stage::ClosingBy(deadline) = self.stage
            && (deadline <= now || self.room.is_none() && self.reports.is_empty())
        {
            self.end((!self.reports.is_empty()).then(|| "the report has had no answer".to_owned()));
        }
    }

    fn receive_from_room(&mut self, now: Instant) {
        let Some(room) = &mut self.room else { return };
        let mut events = VecDeque::new();
        let fate = room.receive(now, &mut self.buffer, &mut events);
        for event in events {
            match (event, &self.place) {
                (Event::Receipt { receipt }, Some(place)) => {
                    self.follow_receipt(&place.match_id.clone(), receipt, now)
                }
                (event, _) => self.tell(event),
            }
        }
        match fate {
            Fate::Kept => {}
            Fate::Interrupted => {
                self.reports.repeat_at(now);
                self.tell(Event::RoomInterrupted);
            }
            Fate::OutOfReach => {
                self.refuse("room", "The room cannot be reached; UDP may be blocked");
                self.give_up_seat();
            }
            Fate::Lost => self.lose_room(),
        }
    }

    fn follow_lobby(&mut self, incoming: Incoming, tag: Option<&str>, now: Instant) {
        if let Some(match_id) = tag.and_then(|tag| tag.strip_prefix(REPORT_TAG)) {
            self.follow_receipt(match_id, incoming.as_receipt(), now);
        }
        if !matches!(incoming, Incoming::Failure(Failure { is_transient: true, .. })) {
            tag.into_iter().for_each(|tag| self.queues.note_answer(tag));
        }
        // The game must hear that the last room has closed while its match is still the present one.
        if self.room.is_some() && incoming.place().is_some_and(|place| self.is_new(place)) {
            self.lose_room();
            return self.arrivals.push_front((incoming, None));
        }
        match incoming {
            Incoming::Ticket(ticket) => self.take_ticket(ticket),
            Incoming::Queues(listed) => self.queues.restore(&listed, &mut self.lobby),
            Incoming::Failure(failure) => self.follow_failure(failure, tag, now),
            Incoming::Event(Event::Closed { reason }) => self.end(reason),
            Incoming::Event(event) if tag != Some(SURVEY_TAG) => self.follow_event(event, now),
            _ => {}
        }
    }

    fn follow_event(&mut self, event: Event, now: Instant) {
        match &event {
            Event::LoggedIn { .. } => {
                self.queues.survey(&mut self.lobby);
                self.reports.repeat_at(now);
                // A login brings a ticket if the room still exists. If none comes, asking settles it.
                self.room.iter_mut().for_each(|room| room.expect_ticket(now));
            }
            Event::QueueLeft { .. } => self.queues.forget_all(),
            Event::Other { name, message } if name == "matchmaking/requeued" => message["queue_id"]
                .as_str()
                .into_iter()
                .for_each(|id| self.queues.note_requeued(id)),
            Event::HostedMatch(hosted) if !self.begin_match(&hosted.place) => return,
            _ => {}
        }
        self.tell(event);
    }

    fn follow_failure(&mut self, failure: Failure, tag: Option<&str>, now: Instant) {
        let Failure { command, reason, is_transient, .. } = failure;
        let queue = tag.and_then(|tag| tag.strip_prefix(JOIN_TAG));
        match (tag, is_transient) {
            (Some(tag), true) if tag.starts_with(REPORT_TAG) => {}
            (Some(REJOIN_TAG), true) => {
                self.room.iter_mut().for_each(|room| room.expect_ticket(now))
            }
            (Some(REJOIN_TAG), false) => self.lose_room(),
            (_, true) if queue.is_some() || tag == Some(SURVEY_TAG) => {
                self.queues.survey_at = Some(now + RETRY_PAUSE)
            }
            (Some(SURVEY_TAG | LEAVE_TAG), _) => {}
            // The server's reason for hanging up comes with `Disconnected`.
            (None, _) if command.is_none() => {}
            _ => {
                queue.into_iter().for_each(|queue| self.queues.forget(queue));
                self.refuse(&command.unwrap_or_default(), &reason);
            }
        }
    }

    fn follow_receipt(&mut self, match_id: &str, receipt: Receipt, now: Instant) {
        let is_present = self.place.as_ref().is_some_and(|place| place.match_id == match_id);
        if receipt == Receipt::TryAgain {
            self.reports.repeat_at(now + RETRY_PAUSE);
        } else if self.reports.remove(match_id) && is_present {
            self.tell(Event::Receipt { receipt });
        }
    }

    fn take_ticket(&mut self, ticket: Ticket) {
        if self.stage == Stage::Running && self.begin_match(&ticket.place) {
            self.room = Some(Room::new(ticket.place.clone(), self.seals));
            self.tell(Event::Match(ticket.place.clone()));
        }
        if let Some(room) = &mut self.room {
            room.offer(ticket, self.lobby.is_ipv4);
        }
    }

    fn is_new(&self, place: &Match) -> bool {
        self.place.as_ref().is_none_or(|known| known.match_id != place.match_id)
    }

    /// Returns false for a match that the game knows of already.
    fn begin_match(&mut self, place: &Match) -> bool {
        let is_new = self.is_new(place);
        if is_new {
            self.queues.forget_all();
            self.place = Some(place.clone());
        }
        is_new
    }

    fn give_up_seat(&mut self) {
        // Later, the request could meet the player in another match.
        if self.lobby.is_logged_in() {
            self.lobby.send(Request::GiveUpSeat, Some(LEAVE_TAG));
        }
        self.lose_room();
    }

    fn lose_room(&mut self) {
        if self.room.take().is_some() {
            self.reports.repeat_at(Instant::now());
            self.tell(Event::RoomClosed);
        }
    }
}
