//! What the world asks of its store. Queries are answered in order, each as one atomic step. A
//! change is answered only once it is durable.

use std::net::IpAddr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::accounts::{
    Account, CodeHash, Dodges, ExternalLogin, ExternalPlayer, Moderation, Secret, StoredToken,
};
use crate::chat::{Mail, Message};
use crate::feed::FeedEvent;
use crate::hosting::Assignment;
use crate::ids::{MatchId, Person, QueueId, UserId, UserKey};
use crate::json::JsonObject;
use crate::matchmaking::Arrival;
use crate::operator::{
    AuditAction, AuditEntry, AuditQuery, Import, MatchQuery, PlayerSummary, Prediction,
    RelationshipKind,
};
use crate::profiles::{
    AvatarStat, Complaint, FiledComplaint, OpenedProfile, PlatformLogin, Profile, ProfileQuery,
};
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
    /// Returns the fields whose value an account already has.
    FindConflicts { name: String, email: Option<String> } -> Vec<Field>;
    /// Fails with the fields whose value another account has.
    CreateAccount {
        uuid: Uuid,
        name: String,
        email: Option<String>,
        password_hash: Option<Secret>,
        at: Timestamp,
    } -> Result<Person, Vec<Field>>;
    /// Fails with the fields whose value another account has.
    SetDetails { user: UserId, name: String, email: Option<String> } -> Result<Person, Vec<Field>>;
    FindAccount(UserKey) -> Option<Account>;
    /// Skips users who do not exist.
    FindPeople(Vec<UserKey>) -> Vec<Person>;
    /// Returns the changed account.
    Moderate { name: String, action: Moderation, now: Timestamp } -> Result<Account, Refusal>;
    SetDodges { user: UserId, dodges: Dodges } -> ();
    /// Merges the patch, if any, and returns all of the user's settings.
    Settings { user: UserId, patch: Option<JsonObject> } -> Result<JsonObject, Refusal>;

    /// Deletes the user's tokens, and sets a new password if one is given.
    Revoke { user: UserId, password_hash: Option<Secret> } -> ();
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
    Complain(Complaint) -> Result<u32, Refusal>;
    /// Returns one page of complaints, newest first.
    Complaints { before: Option<u32>, includes_closed: bool } -> Vec<FiledComplaint>;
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
    StoreImport { import: Import, at: Timestamp } -> Result<ImportChanges, Refusal>;
    /// Returns one page of the friends and ignores whose pair of ids is higher.
    RelationshipsAfter((u32, u32)) -> Vec<(Person, Person, Vec<RelationshipKind>)>;
    /// Returns one page of the accounts with a higher id.
    AccountsAfter(u32) -> Vec<Account>;
    ExportAccount(UserId) -> serde_json::Value;
    /// Returns the account's new, anonymous identity, under which its matches stay.
    Erase { user: UserId, uuid: Uuid, now: Timestamp } -> Person;
}

/// What an import has changed, of the things that the world holds a copy of.
#[derive(Debug, Default, Serialize)]
pub struct ImportChanges {
    pub results: ResultChanges,
    /// Each user who now ignores another, with that other.
    pub ignores: Vec<(UserId, UserId)>,
}

/// The stored state that a new world starts from.
#[derive(Debug, Default)]
pub struct StoredState {
    pub last_match_number: u32,
    pub ladders: Vec<Ladder>,
    /// The profiles of the players who are on those ladders.
    pub ranked_profiles: Vec<Arc<Profile>>,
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
                | Answer::BeginSeason(Err(_))
                | Answer::ResetDevice(false)
                | Answer::CloseComplaint(false)
                | Answer::Rule((Err(_), _))
                | Answer::StoreImport(Err(_))
        )
    }
}
