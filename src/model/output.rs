//! What the world asks for and tells.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::JsonObject;
use super::accounts::Token;
use super::adverts::{AdvertEvent, AdvertView, PollAnswer, VisitorPresence};
use super::chat::{Channel, Message, RoomView};
use super::cluster::{NodeView, Reflection};
use super::credentials::{HashJob, RoomKey, Secret};
use super::ids::{ConnectionId, JobId, LobbyId, MatchId, Person, UserId};
use super::lobbies::{LobbyEntry, LobbyView, SetupEdit};
use super::matchmaking::{Arrival, ChallengeView, PoolOrder, QueueRef, QueueView, Wait};
use super::operator::{
    AuditEntry, Census, Gathering, Guess, PlayerSheet, PlayerSummary, QueueOverview, Staff,
};
use super::parties::{PartyEvent, PartyView};
use super::profiles::{AvatarStat, FiledComplaint, OpenedProfile, Profile, ProfileRow};
use super::ratings::{LadderPage, LadderView, Ranked, Skills};
use super::recordings::{Billing, CatalogueChange, FoundRecording};
use super::records::{Account, Request};
use super::refusal::Refusal;
use super::results::{Case, ResultState};
use super::social::{Gesture, Relationships};
use super::spectators::Spectator;
use super::timestamp::Timestamp;
use super::user_view::{Cause, Status, UserView};

/// Outputs for one shard must reach it in order.
#[derive(Debug, Serialize, Deserialize)]
pub enum Output {
    Reply {
        to: ConnectionId,
        result: Result<Reply, Refusal>,
    },
    Push {
        to: Vec<ConnectionId>,
        push: Arc<Push>,
    },
    /// For every shard. Replaying these gives the public state of the world.
    Announce(Arc<Announcement>),
    Pool {
        shard: usize,
        order: PoolOrder,
    },
    Room {
        shard: usize,
        order: RoomOrder,
    },
    Store {
        job: JobId,
        request: Request,
    },
    Hash {
        job: JobId,
        work: HashJob,
    },
    /// For the recorder of that shard's node.
    Catalogued {
        shard: usize,
        change: CatalogueChange,
    },
    Mirror {
        shard: usize,
        reflection: Box<Reflection>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Registered(Person),
    LoggedIn(Arc<UserView>),
    Token {
        owner: Person,
        token: Token,
    },
    User(Arc<UserView>),
    Details {
        email: Option<String>,
        created_at: Timestamp,
        played: Duration,
    },
    People(Vec<Person>),
    Settings(JsonObject),
    Relationships(Relationships),
    /// Each with its number of members.
    Rooms(Vec<(Arc<str>, usize)>),
    Room(RoomView),
    Party(PartyView),
    Lobbies(Vec<Arc<LobbyView>>),
    Lobby(Arc<LobbyEntry>),
    Queues(Vec<QueueView>),
    Queue(QueueView),
    Challenge(ChallengeView),
    Hints(Vec<QueueRef>),
    Waits(Vec<Wait>),
    /// Each with a number that tells it from others of the same time.
    Arrivals(Vec<(i64, Arrival)>),
    Ladders(Vec<LadderView>),
    LadderPage(LadderPage),
    Ratings {
        person: Person,
        ratings: Vec<(LadderView, Ranked)>,
    },
    Skills(Vec<(UserId, Skills)>),
    Case(Arc<Case>),
    Cases(Vec<Case>),
    Count(u32),
    MatchCreated(MatchId),
    ProfileOpened(OpenedProfile),
    Profiles(Vec<Arc<Profile>>),
    ProfileRows(Vec<ProfileRow>),
    /// With the profiles of their players.
    History(Vec<Case>, Vec<Arc<Profile>>),
    AvatarStats(Vec<AvatarStat>),
    Complaints(Vec<FiledComplaint>),
    Presences(Vec<VisitorPresence>),
    Advert(Arc<AdvertView>),
    Adverts(Vec<Arc<AdvertView>>),
    Automatch(PollAnswer),
    Spectator(Spectator),
    Pass {
        holder: Spectator,
        code: Secret,
        expires_at: Timestamp,
    },
    Recordings(Vec<FoundRecording>),
    Staff(Staff),
    Census(Box<Census>),
    Nodes(Vec<NodeView>),
    QueueOverviews(Vec<QueueOverview>),
    Gatherings {
        page: Vec<Gathering>,
        total: usize,
    },
    Players(Vec<PlayerSummary>),
    Player(Box<PlayerSheet>),
    /// Each with its ratings.
    Accounts(Vec<(Account, Vec<(LadderView, Ranked)>)>),
    Guesses(Vec<Guess>),
    Audit(Vec<AuditEntry>),
    Document(serde_json::Value),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Push {
    /// The connection no longer speaks for its user, and must close.
    Dismissed(Dismissal),
    /// For the user and their lobby.
    UserChanged {
        before: Arc<UserView>,
        after: Arc<UserView>,
        cause: Cause,
    },
    /// `lists` are the receiver's own.
    Related {
        gesture: Gesture,
        actor: Person,
        target: Person,
        lists: Arc<Relationships>,
    },
    Said {
        channel: Channel,
        message: Message,
    },
    Rung(UserId),
    /// The receiver's user is in this room, by another connection's doing.
    RoomEntered(RoomView),
    RoomJoined {
        room: Arc<str>,
        user: UserId,
    },
    RoomLeft {
        room: Arc<str>,
        users: Vec<UserId>,
    },
    PartyChanged {
        party: PartyView,
        event: PartyEvent,
        user: UserId,
    },
    /// The receiver has opened or joined a lobby, or been put in one.
    LobbyEntered {
        entry: Arc<LobbyEntry>,
        was_asked: bool,
    },
    LobbyChanged {
        before: Arc<LobbyView>,
        after: Arc<LobbyView>,
    },
    LobbyClosed(LobbyId),
    /// Only the host is told the secret.
    MemberJoined {
        lobby: LobbyId,
        user: Arc<UserView>,
        secret: Option<Secret>,
    },
    MemberLeft {
        lobby: LobbyId,
        user: Person,
    },
    Kicked(LobbyId),
    JoinRequested {
        user: UserId,
        address: Option<IpAddr>,
    },
    JoinRefused(Refusal),
    SetupEdited {
        lobby: LobbyId,
        edit: SetupEdit,
    },
    MatchStarted {
        lobby: LobbyId,
        match_id: MatchId,
        is_rated: bool,
    },
    MatchEnded {
        lobby: LobbyId,
        match_id: MatchId,
    },
    /// For an autohost: it is to set its battle up for a queue's match.
    HostReserved {
        map: Arc<str>,
        settings: Arc<BTreeMap<String, String>>,
    },
    /// For that autohost: the players can start. It is repeated until the game does.
    StartOrdered,
    MatchFound {
        queue: QueueRef,
        timeout: Duration,
    },
    /// The receiver keeps their place in every queue.
    MatchCancelled {
        queue: QueueRef,
        reason: Cancellation,
    },
    /// The receiver has dodged a match, and cannot queue for this long.
    Penalised(Duration),
    QueuesLeft {
        left: Vec<QueueRef>,
        remaining: Vec<QueueRef>,
        reason: QueueExit,
    },
    /// The receiver is back in a queue, after a winner-stays match or a restart.
    Requeued(QueueRef),
    /// The queues that would now match the receiver at once.
    Hints(Vec<QueueRef>),
    RoomTicket(RoomTicket),
    ResultChanged(Arc<Case>),
    Advert(AdvertEvent),
    /// From the operator.
    Notice(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dismissal {
    Replaced,
    Revoked,
    Banned,
    Kicked,
    /// Its node has lost touch with the home.
    Interrupted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueueExit {
    TimedOut,
    /// Someone in the search left, declined or dropped. The connection that asked is not told.
    Withdrawn,
    PartyChanged,
    /// Someone in the search lacked the match's content for too long, or stayed in another game.
    NotSynced,
    /// Every host has lately failed to start a match with someone in the search.
    TurnedAway,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cancellation {
    /// Another player did not take part.
    Player,
    NoHost,
    HostFailed,
    /// The server is stopping or changing its home, or the queue has closed.
    Server,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Announcement {
    UserArrived {
        person: Person,
        client: String,
        status: Status,
    },
    StatusChanged(UserId, Status),
    UserLeft(UserId),
    LobbyOpened(Arc<LobbyView>),
    /// Its settings have changed.
    LobbyChanged(Arc<LobbyView>),
    /// The secret is for the member and the host alone.
    LobbyJoined {
        lobby: LobbyId,
        user: UserId,
        secret: Secret,
    },
    LobbyLeft {
        lobby: LobbyId,
        user: UserId,
    },
    LobbyClosed(LobbyId),
    /// All who are online and all that is open, in place of whatever was announced before.
    State(Vec<Announcement>),
    /// The names of a cluster's nodes.
    Nodes(Vec<String>),
    /// For those who hold a pass, and so are not present.
    AccessChanged {
        user: UserId,
        is_kicked: bool,
    },
    /// With the name that the account now has.
    Erased(Person),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoomTicket {
    pub queue: QueueRef,
    pub lobby: Arc<LobbyView>,
    pub match_id: MatchId,
    pub key: RoomKey,
    pub seat: u8,
    pub seat_count: u8,
    pub team: u8,
    pub map: Arc<str>,
    pub region: Option<Arc<str>>,
    /// In a cluster, that of the room's node.
    pub address: Option<Arc<str>>,
    pub expires_at: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum RoomOrder {
    Open {
        match_id: MatchId,
        seats: Vec<RoomSeat>,
        /// Set if its traffic is watched or recorded.
        billing: Option<Billing>,
    },
    /// Gives a seat to `peer`, and closes whoever had it.
    Seat {
        match_id: MatchId,
        seat: u8,
        peer: ConnectionId,
    },
    /// Closes whoever has the seat, and tells the others not to wait for it.
    Vacate {
        match_id: MatchId,
        seat: u8,
        dropped: bool,
    },
    Close {
        match_id: MatchId,
    },
    /// The room will be closed in this many seconds.
    Deadline {
        match_id: MatchId,
        seconds: u16,
    },
    /// Answers a report.
    Receipt {
        match_id: MatchId,
        seat: u8,
        result: Result<ResultState, Refusal>,
    },
    /// For the peer's own shard: its key opens nothing.
    Refuse {
        peer: ConnectionId,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoomSeat {
    pub person: Person,
    pub team: u8,
}
