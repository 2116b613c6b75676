//! What the world asks of its store. Requests are answered in order, each as one atomic step, and
//! a change only once it is durable.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::JsonObject;
use super::accounts::{Moderation, Roles};
use super::chat::Message;
use super::credentials::{CodeHash, Secret};
use super::ids::{MatchId, Person, QueueId, UserId};
use super::input::UserKey;
use super::lobbies::MatchRecord;
use super::matchmaking::{Arrival, Dodges};
use super::operator::{
    AuditEntry, Deed, Guess, ImportedAccount, ImportedRating, MatchQuery, PlayerSummary, Rows,
};
use super::profiles::{
    AvatarStat, Complaint, FiledComplaint, OpenedProfile, PlatformLogin, Profile, ProfileQuery,
};
use super::ratings::{LadderRules, OpenedLadder, Ranked};
use super::recordings::{CatalogueChange, FoundRecording, RecordingQuery};
use super::refusal::{Field, Refusal};
use super::results::{
    AttendanceChange, Case, Conduct, Docket, Hearing, KeptResult, MatchKey, MatchOutcome,
    Testimony, UpkeepStep,
};
use super::services::Agent;
use super::social::{Gesture, Related, Relationships};
use super::telemetry::StoredEvent;
use super::timestamp::Timestamp;

/// Each is followed by the kind of its `Response`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// `Conflicts`: which of the two an account has.
    FindConflicts { name: String, email: Option<String> },
    /// `Named`
    CreateAccount {
        uuid: Uuid,
        name: String,
        email: Option<String>,
        password_hash: Option<Secret>,
        at: Timestamp,
    },
    /// `Named`
    SetDetails { user: UserId, name: String, email: Option<String> },
    /// `Account`
    FindAccount(UserKey),
    /// `People`: those that exist.
    FindPeople(Vec<UserKey>),
    /// `Account`, as it is afterwards.
    Moderate { name: String, action: Moderation },
    /// `Done`
    SetDodges { user: UserId, dodges: Dodges },
    /// `Done`. Deletes the user's tokens, and sets a new password if one is given.
    Revoke { user: UserId, password_hash: Option<Secret> },
    /// `Flag`: false if the password has changed meanwhile.
    CreateToken { user: UserId, password_hash: Option<Secret>, token: StoredToken, agent: String },
    /// `Account`: the owner, if the token is good at this time and, if one is given, address.
    FindToken { code: CodeHash, now: Timestamp, address: Option<IpAddr> },
    /// `Account`: the owner, if the old token was good and has been replaced.
    RenewToken {
        code: CodeHash,
        renewal: CodeHash,
        now: Timestamp,
        address: Option<IpAddr>,
        token: StoredToken,
    },
    /// `Settings`: all of the user's, after merging the patch if there is one.
    Settings { user: UserId, patch: Option<JsonObject> },
    /// `Related`
    Relate { user: UserId, other: UserId, gesture: Gesture, reason: Option<String> },
    /// `Relationships`
    Relationships(UserId),
    /// `Flag`: false if the mailbox is full. Mail from someone who is ignored is discarded.
    KeepMail { to: UserId, message: Message },
    /// `Mail`, oldest first.
    ReadMail(UserId),
    /// `Done`
    DeleteMail { user: UserId, through: i64 },
    /// `Done`. A match that has ended is never changed.
    SaveMatch(MatchRecord),
    /// `Flag`: whether it counts as a leave.
    SetAttendance(AttendanceChange),
    /// `Conduct`
    Conduct(UserId),
    /// `Hearing`
    Report(Box<Testimony>),
    /// `Docket`. Repeating it changes nothing.
    Redeliver(Vec<KeptResult>),
    /// `Hearing`
    Rule { key: MatchKey, moderator: Option<UserId>, outcome: MatchOutcome, now: Timestamp },
    /// `Voided`: how many. The moderator's own are left alone.
    VoidMatchesOf { user: UserId, moderator: Option<UserId>, now: Timestamp },
    /// `Docket`. Settles some claims that are due, and re-rates some matches.
    Upkeep(UpkeepStep),
    /// `Cases`, newest first.
    RecentMatches(UserId),
    /// `Cases`
    Disputes { after: u32 },
    /// `Season`: the new one's number.
    BeginSeason(Arc<str>),
    /// `Rows`
    NameRows(Vec<Ranked>),
    /// `Rows`
    PastPage { ladder: Arc<str>, season: u32, skipped: usize, count: usize },
    /// `Done`
    SaveArrival(Arrival),
    /// `Arrivals`: one page, in order of time and number, from after the given ones.
    Arrivals { queue: QueueId, after: (i64, i64) },
    /// `Done`
    SaveEvent(StoredEvent),
    /// `Verdict`. With no agent they are anonymous. Each may be about another user.
    SaveEvents(Option<Agent>, Vec<(StoredEvent, Option<UserKey>)>),
    /// `Amended`: whether the match has players, and so was left as it is.
    AmendMatch { id: MatchId, agent: Agent, details: JsonObject },
    /// `Opened`
    OpenProfile { login: PlatformLogin, uuid: Uuid, binds_devices: bool, at: Timestamp },
    /// `Profiles`
    FindProfiles(ProfileQuery),
    /// `Profiles`: the one that it has changed.
    SetMetadata(UserId, String),
    /// `Flag`: whether an account of this name has a profile.
    ResetDevice(String),
    /// `AvatarStats`
    AvatarStats(Vec<UserId>),
    /// `Flag`: false if the user would have too many.
    SetAvatarStats(UserId, Vec<AvatarStat>),
    /// `Numbered`
    Complain(Complaint),
    /// `Complaints`, newest first.
    Complaints { before: Option<u32>, includes_closed: bool },
    /// `Flag`: whether there is such a one.
    CloseComplaint(u32),
    /// `Cases`
    AdvertHistory { users: Vec<UserId>, numbers: Vec<u32> },
    /// `Done`
    DeleteToken(CodeHash),
    /// `Done`
    Catalogue(CatalogueChange),
    /// `Recordings`
    FindRecordings { query: RecordingQuery, now_millis: i64 },
    /// `Done`. It writes, to show that the store can.
    Probe,
    /// `Done`
    Audit(Deed),
    /// As the inner request. The entry is stored with it, unless it is refused.
    Audited(Deed, Box<Request>),
    /// `Audit`, newest first.
    ReadAudit { before: Option<i64> },
    /// `Summaries`: those that exist.
    Summarise(Vec<UserId>),
    /// `Summaries`
    SearchAccounts(String),
    /// `Cases`
    ListMatches(MatchQuery),
    /// `Guesses`
    Guesses(Arc<str>),
    /// `Imported`
    ImportAccounts(Rows<ImportedAccount>, Timestamp),
    /// `Imported`
    ImportRatings(Rows<ImportedRating>),
    /// `Accounts`: one page of those with a higher id.
    AccountsAfter(u32),
    /// `Document`
    ExportAccount(UserId),
    /// `Person`. The account's matches stay, under this name and UUID, which say nothing.
    Erase { user: UserId, uuid: Uuid, now: Timestamp },
    /// `Ladders`
    OpenLadders(Vec<LadderRules>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    pub person: Person,
    pub email: Option<String>,
    pub password_hash: Option<Secret>,
    pub roles: Roles,
    pub created_at: Timestamp,
    pub banned_until: Timestamp,
    pub muted_until: Timestamp,
    pub dodges: Dodges,
    pub clan: Option<String>,
    /// In matches that have ended.
    pub played: Duration,
    pub ignored: Vec<UserId>,
    pub has_mail: bool,
}

impl Account {
    pub(super) fn check_ban(&self, now: Timestamp) -> Result<(), Refusal> {
        Refusal::Banned.unless(self.banned_until <= now)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredToken {
    pub code: CodeHash,
    pub renewal: CodeHash,
    pub address: IpAddr,
    pub expires_at: Timestamp,
}

impl StoredToken {
    /// One more deletes the oldest.
    pub const PER_USER_MAX: u32 = 100;
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Mail {
    /// Rises with each message kept.
    pub id: i64,
    pub message: Message,
}

impl Mail {
    pub const PER_RECIPIENT_MAX: u32 = 500;
    /// Even with each byte escaped as six, a mailbox must fit in a connection's backlog.
    pub const BYTES_PER_RECIPIENT_MAX: u32 = 256 * 1024;
    /// These two keep one sender from filling a mailbox.
    pub const BYTES_PER_PAIR_MAX: u32 = 64 * 1024;
    pub const PER_PAIR_MAX: u32 = 100;
}

/// The store has logged why.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StoreError {
    /// The request changed nothing, and may succeed later.
    Failed,
    /// It changed nothing, and never will.
    Invalid,
    /// It is a report, and waits on this machine's disk to be redelivered.
    Kept,
}

macro_rules! responses {
    ($($variant:ident($payload:ty)),* $(,)?) => {
        #[derive(Debug, Serialize, Deserialize)]
        pub enum Response {
            $($variant($payload)),*
        }

        $(impl From<Response> for $payload {
            fn from(response: Response) -> Self {
                let Response::$variant(payload) = response else {
                    unreachable!("the store answered another request");
                };
                payload
            }
        })*
    };
}

responses! {
    Done(()),
    Flag(bool),
    Conflicts(Vec<Field>),
    Named(Result<Person, Vec<Field>>),
    Account(Option<Account>),
    Person(Person),
    People(Vec<Person>),
    Settings(Result<JsonObject, Refusal>),
    Related(Result<Box<Related>, Refusal>),
    Relationships(Relationships),
    Mail(Vec<Mail>),
    Hearing(Hearing),
    Voided((u32, Docket)),
    Docket(Docket),
    Cases(Vec<Case>),
    Conduct(Conduct),
    Season(u32),
    Verdict(Result<(), Refusal>),
    Amended(Result<bool, Refusal>),
    Numbered(Result<u32, Refusal>),
    Opened(Result<Box<(Account, OpenedProfile)>, Refusal>),
    Profiles(Vec<Arc<Profile>>),
    AvatarStats(Vec<AvatarStat>),
    Complaints(Vec<FiledComplaint>),
    Audit(Vec<AuditEntry>),
    Summaries(Vec<PlayerSummary>),
    Guesses(Vec<Guess>),
    Imported(Result<Docket, Refusal>),
    Accounts(Vec<Account>),
    Document(serde_json::Value),
    Ladders(Vec<OpenedLadder>),
    Rows(Vec<(Person, Ranked)>),
    Arrivals(Vec<(i64, Arrival)>),
    Recordings(Vec<FoundRecording>),
}
