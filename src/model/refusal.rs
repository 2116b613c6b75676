//! The reasons for which a command can be refused.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::ids::Person;
use crate::pairing::Shape;
use crate::timestamp::Timestamp;

/// Why a command changed nothing. A protocol uses this text unless it has its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Refusal {
    #[error("Must be logged in")]
    NotLoggedIn,
    #[error("Already logged in")]
    AlreadyLoggedIn,
    #[error("The server is busy; try again shortly")]
    Busy,
    #[error("Too many attempts; try again later")]
    TooManyAttempts,
    #[error("The server could not store the change; try again later")]
    Storage,
    #[error("{}", list_problems(.0))]
    Invalid(Vec<(Field, Problem)>),
    #[error("No such user")]
    NoUser,
    #[error("Names are case sensitive")]
    NameCase(Person),
    #[error("Invalid password")]
    WrongPassword,
    #[error("Bad token")]
    BadToken,
    #[error("This id is not allowed here")]
    NotAllowed,
    #[error("The database can never store this")]
    Unstorable,
    #[error("This id is bound to another device")]
    OtherDevice,
    #[error("Anyone could claim this account, so it can have no role or password")]
    PlatformAccount,
    #[error("A service can log in to this account, so it can have no role or password")]
    ExternalAccount,
    #[error("This account takes its name from its platform")]
    PlatformName,
    #[error("This account has never logged in from a game that binds it to a device")]
    NoDevice,
    #[error("Registration is closed")]
    RegistrationClosed,
    #[error("Banned account")]
    Banned,
    #[error("This address or machine is banned")]
    BannedOrigin,
    #[error("You have been kicked, and may return in {0} seconds")]
    Kicked(u64),
    #[error("{}", describe_consent(terms.is_some(), *needs_code))]
    NeedsConsent { terms: Option<Arc<str>>, needs_code: bool },
    #[error("Incorrect code")]
    WrongCode,
    #[error("This server sends no email; a moderator can give you a code to reset your password")]
    NoResetEmail,
    #[error("This server sends no email, so no verification code is needed")]
    NoVerification,
    #[error(
        "The account has no email address to send a password to; log in with the code as your password"
    )]
    NoEmail,
    #[error("A name can be changed only {} times in 30 days", crate::RENAMES_MAX)]
    TooManyRenames,
    #[error("Staff commands need a connection with TLS")]
    NeedsTls,
    #[error("You are the only admin; make someone else an admin first")]
    OnlyAdmin,
    #[error("No such channel is registered")]
    NotRegistered,
    #[error("Must be an operator of the channel")]
    NotRoomOperator,
    #[error("You are muted until {until}")]
    Muted { until: Timestamp },
    #[error("One that lasts longer is in force, {}; to shorten it, lift it first", .0.describe_as_end())]
    LongerSanction(Timestamp),
    #[error("No changes")]
    NoChanges,
    #[error("Too large")]
    TooLarge,
    #[error("Too many")]
    TooMany,
    #[error("Settings too large")]
    SettingsTooLarge,
    #[error("That is you")]
    TargetIsSelf,
    #[error("No request")]
    NoRequest,
    #[error("That user is not connected")]
    Offline,
    #[error("That user's mailbox is full")]
    MailboxFull,
    #[error("Not in that room")]
    NotInRoom,
    #[error("Already in a party")]
    AlreadyInParty,
    #[error("Not in a party")]
    NotInParty,
    #[error("Not invited")]
    NotInvited,
    #[error("Already a member")]
    AlreadyAMember,
    #[error("Not the party leader")]
    NotLeader,
    #[error("No lobby")]
    NoLobby,
    #[error("No name supplied")]
    NoName,
    #[error("Already in a lobby")]
    AlreadyInLobby,
    #[error("Must be in a lobby")]
    NotInLobby,
    #[error("Must be a lobby host")]
    NotHost,
    #[error("Lobby is locked")]
    LobbyLocked,
    #[error("Lobby is full")]
    LobbyFull,
    #[error("The host did not answer")]
    HostTimedOut,
    #[error("{0}")]
    TurnedAway(String),
    #[error("Match has already started")]
    MatchOngoing,
    #[error("Match is not currently ongoing")]
    NoOngoingMatch,
    #[error("No players")]
    NoPlayers,
    #[error("{} has no connection that can play this queue", .0.name)]
    CannotPlay(Person),
    #[error("This queue needs a connection with TLS, and {} has none", .0.name)]
    NotPrivate(Person),
    #[error("{} is hosting a match", .0.name)]
    Hosting(Person),
    #[error("No queue")]
    NoQueue,
    #[error("Party is too large")]
    PartyTooLarge,
    #[error("This queue needs a party of at least {0}")]
    PartyTooSmall(u8),
    #[error("{} has another game version than the party leader", .0.name)]
    OtherVersion(Person),
    #[error("{}'s rating is outside this queue's range", .0.name)]
    RatingOutOfRange(Person),
    #[error("This queue is for members of one clan, and {} is not one", .0.name)]
    NotInClan(Person),
    #[error("{} lacks the role that this queue needs", .0.name)]
    LacksRole(Person),
    #[error("Leave the queues before changing your game version")]
    VersionInUse,
    #[error("That party is in a ready check")]
    InReadyCheck,
    #[error("Not in a queue")]
    NotQueued,
    #[error("Not a winner-stays queue")]
    NoChallenge,
    #[error("{} cannot queue until {until}", person.name)]
    Penalised { person: Person, until: Timestamp },
    #[error("No pending match")]
    NoReadyCheck,
    #[error("Not in a match")]
    NoMatch,
    #[error("No such match")]
    UnknownMatch,
    #[error("Only a match's players, its host or a service may report it")]
    NotYourMatch,
    #[error(
        "An outcome is `draw`, `none`, teams of the match from best to worst such as `1,0`, or joint winners such as `0+2`"
    )]
    BadOutcome,
    #[error("You have already reported another outcome")]
    AlreadyReported,
    #[error("The result is final")]
    ResultFinal,
    #[error("Must be a moderator")]
    NotModerator,
    #[error("Moderators cannot judge their own matches")]
    OwnMatch,
    #[error("Someone has ruled on this match meanwhile; look at it again")]
    OtherRuling,
    #[error("The ladder is in season {0}")]
    OtherSeason(u32),
    #[error("No ladder")]
    NoLadder,
    #[error("No such season")]
    NoSeason,
    #[error("Must be an admin")]
    NotAdmin,
    #[error("No such report")]
    NoComplaint,
    #[error("Nothing was imported")]
    BadRows(Vec<RowProblem>),
    #[error("No account is named {0:?}")]
    UnknownName(String),
    #[error("{} is named twice", .0.name)]
    NamedTwice(Person),
    #[error("{} is not online", .0.name)]
    NotOnline(Person),
    #[error("{} is in another match, or its ready check", .0.name)]
    InAnotherMatch(Person),
    #[error("This queue needs {} teams of one size, with {} to {} players each", .0.team_count, .0.team_size_min, .0.team_size)]
    WrongTeams(Shape),
    #[error("Only this queue's own pairing can make its matches")]
    OwnPairingOnly,
    #[error("The match has been called off, or is over")]
    CalledOff,
    #[error("The match is not waiting for a server")]
    NotWaitingForServer,
    #[error("The match has been given another server")]
    OtherServer,
    #[error("The match is not hosted by a service")]
    NotHostedByService,
    #[error("Only the service that hosts this match may report it")]
    HostedByService,
    #[error("The feed can continue only after a number from {} to {newest}", oldest - 1)]
    OutsideFeed { oldest: i64, newest: i64 },
    #[error("The server is about to stop")]
    Stopping,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Field {
    #[error("name")]
    Name,
    #[error("email")]
    Email,
    #[error("password")]
    Password,
    #[error("content")]
    Content,
    #[error("room")]
    Room,
    #[error("clan")]
    Clan,
    #[error("id")]
    Id,
    #[error("address")]
    Address,
    #[error("machine")]
    Machine,
    #[error("topic")]
    Topic,
    #[error("data")]
    Data,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Problem {
    #[error("can't be blank")]
    Blank,
    #[error("should be at most {0} characters")]
    TooLong(usize),
    #[error("Passwords must be at least 6 characters long")]
    ShortPassword,
    #[error("has invalid format")]
    Malformed,
    #[error("can't have invisible characters, or a space at either end")]
    Invisible,
    #[error("has already been taken")]
    Taken,
    #[error("is not allowed here")]
    NotAllowed,
    #[error("should be an IP address, or a range such as 203.0.113.0/24")]
    NoRange,
    #[error("is too wide; the widest range is a /{0}")]
    TooWide(u8),
}

impl Refusal {
    /// Whether the same request may succeed later, with no change by the player.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Busy | Self::TooManyAttempts | Self::Storage | Self::Stopping)
    }

    pub fn taken(fields: Vec<Field>) -> Self {
        Self::Invalid(fields.into_iter().map(|field| (field, Problem::Taken)).collect())
    }

    pub fn unless(self, is_fine: bool) -> Result<(), Self> {
        if is_fine { Ok(()) } else { Err(self) }
    }
}

impl Field {
    pub fn refuse(self, problem: Option<Problem>) -> Result<(), Refusal> {
        problem.map_or(Ok(()), |problem| Err(Refusal::Invalid(vec![(self, problem)])))
    }
}

impl Problem {
    pub fn of_text(text: &str, characters_max: usize) -> Option<Self> {
        if text.trim().is_empty() {
            return Some(Self::Blank);
        }
        (text.chars().count() > characters_max).then_some(Self::TooLong(characters_max))
    }
}

fn describe_consent(has_terms: bool, needs_code: bool) -> &'static str {
    match (has_terms, needs_code) {
        (true, true) => "Must accept the terms of use, and verify the email address",
        (true, false) => "Must accept the terms of use",
        (false, _) => "Must verify the email address",
    }
}

fn list_problems(problems: &[(Field, Problem)]) -> String {
    Vec::from_iter(problems.iter().map(|(field, problem)| format!("{field}: {problem}"))).join(", ")
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowProblem {
    pub row: u32,
    pub problem: String,
}
