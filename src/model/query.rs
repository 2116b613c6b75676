//! What the world asks of its store. Queries are answered in order, each as one atomic step. A
//! change is answered only once it is durable.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::accounts::{
    Account, CodeHash, Dodges, EmailTrust, ExternalLogin, ExternalPlayer, Moderation, Secret,
    StoredCode, StoredToken,
};
use crate::chat::{Mail, Message, RegisteredRoom, RoomEdit};
use crate::complaints::{Complaint, FiledComplaint, QuotedLine};
use crate::feed::FeedEvent;
use crate::hosting::Assignment;
use crate::ids::{MatchId, Person, QueueId, UserId, UserKey};
use crate::json::JsonObject;
use crate::matchmaking::Arrival;
use crate::operator::{
    AuditAction, AuditEntry, AuditQuery, Import, MatchQuery, PlayerHistory, PlayerSummary,
    Prediction, RelationshipKind,
};
use crate::origins::{Origin, OriginBan};
use crate::profiles::{AvatarStat, OpenedProfile, PlatformLogin, Profile, ProfileQuery};
use crate::ratings::{Ladder, LadderRules, OpenedLadder, Ranked};
use crate::recordings::{CatalogueChange, FoundRecording, RecordingQuery};
use crate::refusal::{Field, Refusal};
use crate::results::{
    AttendanceChange, Case, CaseUpdate, Conduct, MatchKey, MatchOutcome, MatchRecord,
    ResultChanges, SeenRuling, SpooledResult, Submission, UpkeepStep, Voided,
};
use crate::services::ServiceCaller;
use crate::social::{RelationAction, RelationChange, Relationships};
use crate::telemetry::StoredEvent;
use crate::timestamp::Timestamp;

/// A read or a write for the store, with the type of its answer.
pub trait Query: Into<Request> {
    type Answer;

    /// The only way to make a [`Response`], so that the store cannot give the wrong kind of answer.
    fn respond(&self, answer: Self::Answer) -> Response;

    /// `None` if the response is to another kind of query.
    fn answer_in(response: Response) -> Option<Self::Answer>;
}

/// The answer to a [`Request`], on its way from the store's thread.
#[derive(Debug, Serialize)]
pub struct Response(Answer);

/// Declares a struct for each `Name { fields } -> Answer` or `Name(Field) -> Answer`.
macro_rules! queries {
    ($(
        $(#[$doc:meta])*
        $name:ident $({ $($field:ident: $kind:ty),* $(,)? })? $(($only:ty))? -> $answer:ty;
    )*) => {
        /// Any query, on its way to the store's thread.
        #[derive(Debug, Serialize)]
        pub enum Request {
            $($name($name),)*
            /// Stores an audit entry with the inner request, unless that request is refused.
            Audited(AuditAction, Box<Request>),
        }

        #[derive(Debug, Serialize)]
        enum Answer {
            $($name($answer),)*
        }

        $(
            $(#[$doc])*
            #[derive(Debug, Serialize)]
            pub struct $name $({ $(pub $field: $kind),* })? $((pub $only);)?

            impl From<$name> for Request {
                fn from(query: $name) -> Self {
                    Self::$name(query)
                }
            }

            impl Query for $name {
                type Answer = $answer;

                fn respond(&self, answer: $answer) -> Response {
                    Response(Answer::$name(answer))
                }

                fn answer_in(response: Response) -> Option<$answer> {
                    if let Answer::$name(answer) = response.0 { Some(answer) } else { None }
                }
            }
        )*
    };
}

queries! {
    IsNameTaken(String) -> bool;
    /// Fails with the fields whose value another account has.
    CreateAccount {
        uuid: Uuid,
        name: String,
        email: Option<(String, EmailTrust)>,
        password_hash: Option<Secret>,
        at: Timestamp,
    } -> Result<Person, Vec<Field>>;
    /// The old name is held for a while. Its owner may go back to it, unless staff took it away.
    Rename { user: UserId, name: String, is_by_staff: bool, now: Timestamp } -> Result<Person, Refusal>;
    /// For a server that cannot verify it.
    SetEmail { user: UserId, email: String } -> ();
    AcceptTerms { user: UserId, terms: CodeHash } -> ();
    /// Counts those who are not banned at this time.
    CountAdmins(Timestamp) -> i64;
    FindAccount(UserKey) -> Option<Account>;
    /// Skips users who do not exist.
    FindPeople(Vec<UserKey>) -> Vec<Person>;
    /// Returns the changed account.
    Moderate { name: String, action: Moderation, now: Timestamp } -> Result<Account, Refusal>;
    SetDodges { user: UserId, dodges: Dodges } -> ();
    /// Merges the patch, if any, and returns all of the user's settings.
    Settings { user: UserId, patch: Option<JsonObject> } -> Result<JsonObject, Refusal>;

    /// Returns the account, unless it cannot have a password or has had too many codes.
    IssueResetCode { user: UserKey, code: StoredCode } -> Option<Account>;
    /// Returns the code's owner if that is `user`, and whether the code has had its one login.
    FindResetCode { user: UserKey, code: CodeHash, now: Timestamp } -> Option<(Account, bool)>;
    SpendResetCode(CodeHash) -> ();
    IssueEmailCode { user: UserId, email: String, code: StoredCode } -> EmailCodeVerdict;
    /// Gives the code's address to its account, and returns the address. If `user` is known, the
    /// code must be theirs.
    VerifyEmail { user: Option<UserId>, code: CodeHash, now: Timestamp } -> Result<String, Refusal>;

    NoteLogin { user: UserId, origins: Vec<Origin>, at: Timestamp } -> ();
    /// A time in the past lifts the ban.
    BanOrigin {
        origin: Origin,
        until: Timestamp,
        by: Option<UserId>,
        reason: String,
        now: Timestamp,
    } -> Result<(), Refusal>;
    /// Returns one page of the bans in force, newest first, and their count.
    OriginBans { skipped: usize, now: Timestamp } -> (Vec<OriginBan>, usize);
    /// Deletes some of what has outlived its time, and returns whether more is due.
    Expire { now: Timestamp, origin_memory: Duration } -> bool;

    /// Returns the room as it now is, if it is registered.
    EditRoom { room: Arc<str>, edit: RoomEdit } -> Result<Option<RegisteredRoom>, Refusal>;
    RegisteredRooms {} -> Vec<RegisteredRoom<Person>>;

    /// Deletes the user's tokens. With a new password, it also deletes their one-time codes. Returns
    /// false if the password has changed meanwhile.
    Revoke { user: UserId, change: Option<PasswordChange> } -> bool;
    /// Returns false if the password's hash is no longer `password_hash`.
    CreateToken {
        user: UserId,
        password_hash: Option<Secret>,
        token: StoredToken,
        agent: String,
    } -> bool;
    /// Returns the token's owner, if the token is valid at `now` and from `address`, if given.
    FindToken { code: CodeHash, now: Timestamp, address: Option<IpAddr> } -> Option<Account>;
    /// Replaces a valid token, and returns its owner.
    RenewToken {
        code: CodeHash,
        renewal: CodeHash,
        now: Timestamp,
        address: Option<IpAddr>,
        token: StoredToken,
    } -> Option<Account>;
    DeleteToken(CodeHash) -> ();
    /// Gives a token to the account of an external id, which it makes if need be.
    OpenExternal {
        login: ExternalLogin,
        uuid: Uuid,
        token: StoredToken,
        now: Timestamp,
    } -> Result<Account, Refusal>;
    /// Skips users who do not exist.
    ExternalPlayers(Vec<UserId>) -> Vec<ExternalPlayer>;

    Relate {
        user: UserId,
        other: UserId,
        action: RelationAction,
        reason: Option<String>,
    } -> Result<Box<RelationChange>, Refusal>;
    ListRelationships(UserId) -> Relationships;
    /// Returns false if the mailbox is full. Mail from an ignored user is discarded.
    StoreMail { to: UserId, message: Message } -> bool;
    /// Returns the user's mail, oldest first.
    ReadMail(UserId) -> Vec<Mail>;
    DeleteMail { user: UserId, through: i64 } -> ();

    /// A match that has ended is never changed.
    SaveMatch(MatchRecord) -> ();
    /// Returns whether the change counts as abandoning the match.
    SetAttendance(AttendanceChange) -> bool;
    ReadConduct(UserId) -> Conduct;
    Report(Box<Submission>) -> CaseUpdate;
    /// Stores spooled results. Repeating the query changes nothing.
    Redeliver(Vec<SpooledResult>) -> ResultChanges;
    Rule {
        key: MatchKey,
        moderator: Option<UserId>,
        outcome: MatchOutcome,
        seen: SeenRuling,
        now: Timestamp,
    } -> CaseUpdate;
    VoidMatchesOf { user: UserId, moderator: Option<UserId>, now: Timestamp } -> (Voided, ResultChanges);
    /// Settles some claims that are due, and re-rates some matches.
    Upkeep(UpkeepStep) -> ResultChanges;
    /// Returns the user's latest matches, newest first.
    RecentMatches(UserId) -> Vec<Case>;
    Disputes { after: u32 } -> Vec<Case>;
    ListMatches(MatchQuery) -> Vec<Case>;
    AdvertHistory { users: Vec<UserId>, numbers: Vec<u32> } -> Vec<Case>;
    /// Merges `details` into a match that has no players. Returns true, unchanged, if it has any.
    AmendMatch { id: MatchId, agent: ServiceCaller, details: JsonObject } -> Result<bool, Refusal>;

    AssignServer(Assignment) -> bool;
    /// Finds a match that is still being played, and those of its players who have had no later one.
    FindAssignment(MatchId) -> Option<(Assignment, Vec<UserId>)>;
    /// Finds a latest match of these users that a service hosts, and that is still being played.
    AssignmentOf { users: Vec<UserId>, since: Timestamp } -> Option<Assignment>;
    ReportHosted { id: MatchId, outcome: MatchOutcome, now: Timestamp } -> CaseUpdate;
    ReadFeed { after: Option<i64> } -> Result<Vec<FeedEvent>, Refusal>;

    OpenLadders(Vec<LadderRules>) -> Vec<OpenedLadder>;
    /// Returns the new season's number. Refuses if `ending` is set and is not the current season.
    BeginSeason { ladder: Arc<str>, ending: Option<u32> } -> Result<u32, Refusal>;
    NameRows(Vec<Ranked>) -> Vec<(Person, Ranked)>;
    PastPage {
        ladder: Arc<str>,
        season: u32,
        skipped: usize,
        count: usize,
    } -> Vec<(Person, Ranked)>;
    Predictions(Arc<str>) -> Vec<Prediction>;

    SaveArrival(Arrival) -> ();
    /// Returns one page of arrivals in order of time and id, starting after `after`.
    Arrivals { queue: QueueId, after: (i64, i64) } -> Vec<(i64, Arrival)>;
    SaveEvent(StoredEvent) -> ();
    /// With no caller the events are anonymous. Each event may name the user that it is about.
    SaveEvents {
        agent: Option<ServiceCaller>,
        events: Vec<(StoredEvent, Option<UserKey>)>,
    } -> Result<(), Refusal>;

    OpenProfile {
        login: PlatformLogin,
        uuid: Uuid,
        binds_devices: bool,
        is_registration_open: bool,
        at: Timestamp,
    } -> Result<Box<(Account, OpenedProfile)>, Refusal>;
    FindProfiles(ProfileQuery) -> Vec<Arc<Profile>>;
    /// Returns the changed profile, if there is one.
    SetMetadata { user: UserId, metadata: String } -> Vec<Arc<Profile>>;
    /// Unbinds the named account from its device. Returns whether the account has a profile.
    ResetDevice(String) -> bool;
    AvatarStats(Vec<UserId>) -> Vec<AvatarStat>;
    /// Returns false if the user would have too many stats.
    SetAvatarStats { user: UserId, stats: Vec<AvatarStat> } -> bool;
    /// Returns the complaint's number.
    Complain { complaint: Complaint, chat: Vec<QuotedLine> } -> Result<u32, Refusal>;
    ReadComplaint(u32) -> Option<(FiledComplaint, Vec<QuotedLine<Person>>)>;
    /// Returns one page of complaints, newest first, except those about `hidden`.
    Complaints { before: Option<u32>, includes_closed: bool, hidden: Option<UserId> } -> Vec<FiledComplaint>;
    /// Returns false if there is no such complaint.
    CloseComplaint(u32) -> bool;

    Catalogue(CatalogueChange) -> ();
    FindRecordings { query: RecordingQuery, now_millis: i64 } -> Vec<FoundRecording>;

    /// A health check that makes the store write.
    Probe {} -> ();
    Audit(AuditAction) -> ();
    /// Returns one page of the audit log, newest first.
    ReadAudit(AuditQuery) -> Result<Vec<AuditEntry>, Refusal>;
    /// Skips users who do not exist.
    Summarise(Vec<UserId>) -> Vec<PlayerSummary>;
    SearchAccounts(String) -> Vec<PlayerSummary>;
    ReadHistory(UserId) -> Box<PlayerHistory>;
    StoreImport { import: Import, at: Timestamp } -> Result<ImportChanges, Refusal>;
    /// Returns one page of the friends and ignores whose pair of ids is higher.
    RelationshipsAfter((u32, u32)) -> Vec<(Person, Person, Vec<RelationshipKind>)>;
    /// Returns one page of the accounts with a higher id.
    AccountsAfter(u32) -> Vec<Account>;
    ExportAccount(UserId) -> serde_json::Value;
    /// Returns the account's new, anonymous identity, under which its matches stay.
    Erase { user: UserId, uuid: Uuid, now: Timestamp } -> Person;
}

#[derive(Debug, Serialize)]
pub enum EmailCodeVerdict {
    Issued,
    /// The code must not be sent, since this other account has the address.
    Taken(Person),
    TooMany,
}

/// What an import has changed, of the things that the world holds a copy of.
#[derive(Debug, Default, Serialize)]
pub struct ImportChanges {
    pub results: ResultChanges,
    /// Each user who now ignores another, with that other.
    pub ignores: Vec<(UserId, UserId)>,
    pub banned_for_good: Vec<UserId>,
    pub origin_bans: Vec<(Origin, Timestamp)>,
}

/// The stored state that a new world starts from.
#[derive(Debug, Default)]
pub struct StoredState {
    pub last_match_number: u32,
    pub ladders: Vec<Ladder>,
    /// The profiles of the players who are on those ladders.
    pub ranked_profiles: Vec<Arc<Profile>>,
    pub origin_bans: Vec<(Origin, Timestamp)>,
    pub registered_rooms: Vec<RegisteredRoom>,
}

/// Why the store failed a request. The store has logged the details.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StoreError {
    /// The request changed nothing, and may succeed later.
    Failed,
    /// The request changed nothing, and can never succeed.
    Invalid,
    /// The request is a report, which now waits in this node's spool to be redelivered.
    Spooled,
}

impl Request {
    pub fn without_audit(&self) -> &Self {
        if let Self::Audited(_, request) = self { request } else { self }
    }

    /// Whether this request is the write that carries out a staff member's order.
    pub fn is_staff_write(&self) -> bool {
        matches!(
            self,
            Self::Moderate(_)
                | Self::Revoke(_)
                | Self::Rename(_)
                | Self::IssueResetCode(_)
                | Self::BanOrigin(_)
                | Self::EditRoom(_)
                | Self::ResetDevice(_)
                | Self::Erase(_)
                | Self::Rule(_)
                | Self::VoidMatchesOf(_)
                | Self::CloseComplaint(_)
                | Self::BeginSeason(_)
                | Self::StoreImport(_)
                | Self::Catalogue(_)
        )
    }
}

impl Response {
    /// Whether the store refused a request that carries out an order.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self.0,
            Answer::Moderate(Err(_))
                | Answer::Rename(Err(_))
                | Answer::IssueResetCode(None)
                | Answer::BanOrigin(Err(_))
                | Answer::EditRoom(Err(_))
                | Answer::BeginSeason(Err(_))
                | Answer::ResetDevice(false)
                | Answer::CloseComplaint(false)
                | Answer::Rule((Err(_), _))
                | Answer::StoreImport(Err(_))
        )
    }
}

/// The hashes of a password, and of the one that it replaces.
#[derive(Debug, Serialize)]
pub struct PasswordChange {
    pub old: Option<Secret>,
    pub new: Secret,
}
