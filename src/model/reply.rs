//! The answers to commands.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::accounts::{Account, ExternalPlayer, Secret, Token};
use crate::adverts::{AdvertPresence, AdvertView, PollAnswer};
use crate::chat::{ChatRoomListing, ChatRoomView, RegisteredRoom};
use crate::complaints::{FiledComplaint, QuotedLine};
use crate::feed::FeedEvent;
use crate::hosting::Allocation;
use crate::ids::{MatchId, Person, UserId};
use crate::json::JsonObject;
use crate::lobbies::{LobbyEntry, LobbyView};
use crate::matchmaking::{Arrival, QueueRef, QueueView, Wait, WinnerStaysView};
use crate::nodes::NodeView;
use crate::operator::{
    AuditEntry, LobbyOverview, PlayerDetails, PlayerHistory, PlayerSummary, Prediction,
    QueueOverview, RelationshipKind, Staff, Statistics,
};
use crate::origins::OriginBan;
use crate::parties::PartyView;
use crate::presence::UserView;
use crate::profiles::{AvatarStat, OpenedProfile, Profile, ProfileRow};
use crate::ratings::{LadderPage, LadderView, Ranked, Skills};
use crate::recordings::FoundRecording;
use crate::results::{Case, Voided};
use crate::social::Relationships;
use crate::spectators::Spectator;
use crate::timestamp::Timestamp;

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
    Terms(Option<Arc<str>>),
    EmailVerified(String),
    PasswordReset(Person),
    ResetCode {
        code: Secret,
        expires_at: Timestamp,
    },
    Rooms(Vec<ChatRoomListing>),
    RegisteredRooms(Vec<RegisteredRoom<Person>>),
    Room(ChatRoomView),
    Party(PartyView),
    Lobbies(Vec<Arc<LobbyView>>),
    Lobby(Arc<LobbyEntry>),
    Queues(Vec<QueueView>),
    Queue(QueueView),
    Challenge(WinnerStaysView),
    Hints(Vec<QueueRef>),
    Waits(Vec<Wait>),
    /// Each arrival with its id, which orders arrivals of the same time.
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
    Voided(Voided),
    Kicked {
        /// The user was present in the lobby or in a room.
        was_online: bool,
    },
    MatchCreated(MatchId),
    ProfileOpened(OpenedProfile),
    Profiles(Vec<Arc<Profile>>),
    ProfileRows(Vec<ProfileRow>),
    /// Matches, and the profiles of their players.
    History(Vec<Case>, Vec<Arc<Profile>>),
    AvatarStats(Vec<AvatarStat>),
    Complaints(Vec<FiledComplaint>),
    Complaint(Box<FiledComplaint>, Vec<QuotedLine<Person>>),
    OriginBans {
        page: Vec<OriginBan>,
        total: usize,
    },
    OriginBanned {
        disconnected_count: usize,
    },
    /// The account was under no such ban or mute.
    NothingToLift,
    OriginUnbanned {
        was_banned: bool,
    },
    Presences(Vec<AdvertPresence>),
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
    Statistics(Box<Statistics>),
    Nodes(Vec<NodeView>),
    QueueOverviews(Vec<QueueOverview>),
    LobbyOverviews {
        page: Vec<LobbyOverview>,
        total: usize,
    },
    Players(Vec<PlayerSummary>),
    Player(Box<PlayerDetails>),
    PlayerHistory(Box<PlayerHistory>),
    /// Each account with its ratings.
    Accounts(Vec<(Account, Vec<(LadderView, Ranked)>)>),
    /// Each user with another, and what the first is to the second.
    RelationshipPage(Vec<(Person, Person, Vec<RelationshipKind>)>),
    Predictions(Vec<Prediction>),
    Audit(Vec<AuditEntry>),
    ExternalToken {
        owner: ExternalPlayer,
        token: Token,
    },
    Allocations(Vec<Allocation>),
    Feed(Vec<FeedEvent>),
    Document(serde_json::Value),
}
