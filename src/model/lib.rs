//! The rules: accounts, presence, chat, parties, lobbies, matchmaking, results and ratings. It does no I/O
//! and knows no protocol.
//!
//! The [`World`] lives on one shard, the home. It takes [`Input`]s and time, and leaves
//! [`Output`]s. Both are plain data, so they can cross a mailbox or a network.

mod accounts;
mod adverts;
mod alarms;
mod allowance;
mod chat;
mod cluster;
mod credentials;
mod departures;
mod fairness;
mod ids;
mod input;
mod jobs;
mod json_object;
mod lobbies;
mod matchmaking;
mod operator;
mod output;
pub mod pairing;
mod parties;
mod presence;
mod profiles;
mod ratings;
mod recordings;
mod records;
mod refusal;
mod relay_matches;
mod results;
mod rules;
mod services;
mod snapshot;
mod social;
mod spectators;
mod stopping;
mod telemetry;
mod throttle;
mod timestamp;
mod user_view;
mod world;

pub use accounts::{AccountCommand, Moderation, Role, Roles, Token, fold_case, merge_settings};
pub use accounts::{look_alike, name_skeletons, typed_form};
pub use adverts::{
    AdvertChat, AdvertCommand, AdvertDetails, AdvertEvent, AdvertFilter, AdvertSettings,
    AdvertView, Automatch, Peer, PeerRole, Poll, PollAnswer, RelaySite, Tags, VisitorPresence,
};
pub use allowance::Allowance;
pub use chat::{Channel, ChatCommand, Message, RoomView};
pub use cluster::{Mirror, Node, NodeId, NodeView, Reflection};
pub use credentials::{CodeHash, HashJob, Hashed, Password, RoomKey, Secret};
pub use ids::{
    ConnectionId, Identity, JobId, LobbyId, MatchId, PartyId, Person, QueueId, TicketId, UserId,
};
pub use input::{Caller, ClientInfo, Command, Credential, Input, QueueKey, UserKey};
pub use json_object::JsonObject;
pub use lobbies::{
    Ai, EngineSetup, LobbyCommand, LobbyEdit, LobbyEntry, LobbyFilter, LobbySettings, LobbyView,
    MatchEnd, MatchRecord, MatchResult, Setup, SetupEdit,
};
pub use matchmaking::{
    Arrival, ChallengeView, Conditions, Dodges, PoolOrder, Pools, PreferenceEdit, QueueCommand,
    QueueRef, QueueView, Wait,
};
pub use operator::{
    AuditEntry, Band, Census, Deed, Gathering, GatheringMember, Guess, ImportedAccount,
    ImportedRating, Mandate, MatchQuery, OperatorCommand, PlayerOrder, PlayerSheet, PlayerSummary,
    QueueCensus, QueueOverview, RowProblem, Rows, Staff,
};
pub use output::{
    Announcement, Cancellation, Dismissal, Output, Push, QueueExit, Reply, RoomOrder, RoomSeat,
    RoomTicket,
};
pub use parties::{PartyCommand, PartyEvent, PartyView};
pub use profiles::{
    AvatarStat, Complaint, FiledComplaint, OpenedProfile, Platform, PlatformLogin, PlatformRules,
    Profile, ProfileCommand, ProfileQuery, ProfileRow,
};
pub use ratings::{
    Formula, Ladder, LadderPage, LadderRules, LadderView, OpenedLadder, PAST_RANKS_MAX, Ranked,
    RatingCommand, Side, Skill, Skills, Standing, System, elo_expectation,
};
pub use recordings::{
    Billing, CatalogueChange, Coverage, FoundRecording, Reader, Recording, RecordingQuery,
    RoomEvent, search_key,
};
pub use records::{Account, Mail, Request, Response, StoreError, StoredToken};
pub use refusal::{Field, Problem, Refusal};
pub use results::{
    Attendance, AttendanceChange, Case, Claim, Conduct, Docket, Hearing, Incident, Interruption,
    JudgeCommand, KeptResult, MatchKey, MatchOutcome, Participant, RecentConduct, Report,
    ResultState, Testimony, UpkeepStep,
};
pub use rules::{AutohostRules, Game, MatchHost, QueueRules, Rules};
pub use services::{Agent, ServiceCommand, Ties};
pub use snapshot::Snapshot;
pub use social::{Bond, Friendship, Gesture, Ignore, IgnoreLevel, Related, Relationships};
pub use spectators::{Spectator, SpectatorAdminCommand, SpectatorCommand};
pub use telemetry::{BatchedEvent, EventBatch, EventSource, StoredEvent, TelemetryEvent};
pub use throttle::ThrottleRules;
pub use timestamp::Timestamp;
pub use user_view::{Cause, Slot, SlotEdit, Status, StatusEdit, UserView};
pub use world::{Past, World};

/// For JSON that the server or its operator makes. A client's is a [`JsonObject`].
pub type Json = serde_json::Map<String, serde_json::Value>;

/// The measure for limits on what clients may have the server keep.
fn json_bytes(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX, |bytes| bytes.len())
}
