//! The world's inputs: clients' commands, and events from the rest of the server.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::accounts::{AccountCommand, Consent, Password, RoomKey, Secret};
use crate::adverts::AdvertCommand;
use crate::chat::ChatCommand;
use crate::client::ClientInfo;
use crate::ids::{Caller, ConnectionId, JobId, MatchId, UserId, UserKey};
use crate::lobbies::LobbyCommand;
use crate::matchmaking::{PoolAnswer, Proposal, QueueCommand};
use crate::nodes::NodeId;
use crate::operator::{OperatorCommand, Principal, StaffCommand};
use crate::parties::PartyCommand;
use crate::presence::StatusEdit;
use crate::profiles::{PlatformLogin, ProfileCommand};
use crate::ratings::RatingCommand;
use crate::recordings::CatalogueChange;
use crate::results::{Claim, JudgeCommand, MatchKey, MatchOutcome};
use crate::services::ServiceCommand;
use crate::social::RelationAction;
use crate::spectators::SpectatorCommand;
use crate::telemetry::{EventBatch, TelemetryEvent};

#[derive(Debug, Serialize, Deserialize)]
pub enum Input {
    /// Gets exactly one reply. A connection waits for it before it sends another.
    Command {
        from: Caller,
        command: Command,
    },
    /// Comes once for each connection that has sent a command.
    Disconnected {
        from: Caller,
        deliberate: bool,
    },
    /// A command from the operator or staff. Gets exactly one reply.
    Operator {
        from: Caller,
        by: Principal,
        command: OperatorCommand,
    },
    /// Logs in a session that has outlasted a restart. Gets no reply.
    Resumed {
        from: Caller,
        user: UserId,
        client: ClientInfo,
    },
    /// The recorder repeats a change until it is confirmed.
    Catalogue {
        shard: usize,
        change: CatalogueChange,
    },
    /// The node will stop within this time.
    Draining(NodeId, Duration),
    /// The node is about to be upgraded, and waits for the answers to its commands. With
    /// `is_overdue`, those that still wait for a password's hash are refused.
    Hurry {
        node: NodeId,
        is_overdue: bool,
    },
    Proposal(Proposal),
    PoolAnswered {
        job: JobId,
        answer: PoolAnswer,
    },
    /// A result from a seat. An open room answers with `RoomOrder::Receipt`, which the seat awaits
    /// before it reports again.
    RoomReport {
        match_id: MatchId,
        seat: u8,
        user: UserId,
        outcome: MatchOutcome,
    },
    RoomKeyPresented {
        peer: ConnectionId,
        key: RoomKey,
        is_sealed: bool,
    },
    SeatVacated {
        match_id: MatchId,
        seat: u8,
        peer: ConnectionId,
        dropped: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    Register {
        name: String,
        email: Option<String>,
        password: Password,
    },
    IssueToken {
        user: UserKey,
        password: Password,
        agent: String,
    },
    RenewToken {
        code: Secret,
        renewal: Secret,
    },
    LogIn {
        credential: Credential,
        client: ClientInfo,
        consent: Option<Consent>,
    },
    Recovery(RecoveryCommand),
    Record(TelemetryEvent),
    RecordAnonymously(EventBatch),
    /// Authenticated by the token, without a login.
    Service(Secret, ServiceCommand),
    Spectator(SpectatorCommand),
    /// Only some advert and profile commands need a login.
    Advert(AdvertCommand),
    Profile(ProfileCommand),
    // The commands below need a login.
    WhoAmI,
    SetStatus(StatusEdit),
    Account(AccountCommand),
    Relate(UserKey, RelationAction),
    IgnoreWithReason(UserKey, String),
    ListRelationships,
    Chat(ChatCommand),
    Party(PartyCommand),
    Lobby(LobbyCommand),
    Queue(QueueCommand),
    Rating(RatingCommand),
    Report(MatchKey, Claim),
    /// Lists the results of the caller's latest matches.
    ListResults,
    Judge(JudgeCommand),
    /// The reply's count is the complaint's number.
    Complain {
        about: UserKey,
        reason: i32,
        comment: String,
    },
    /// Needs a connection that nobody else can read. The reason is for the audit log.
    Staff {
        command: StaffCommand,
        reason: String,
        is_over_tls: bool,
    },
}

impl From<AdvertCommand> for Command {
    fn from(command: AdvertCommand) -> Self {
        Self::Advert(command)
    }
}

impl From<ProfileCommand> for Command {
    fn from(command: ProfileCommand) -> Self {
        Self::Profile(command)
    }
}

/// These need no login.
#[derive(Debug, Serialize, Deserialize)]
pub enum RecoveryCommand {
    GetTerms,
    /// Emails a code. The reply is the same whether or not the address has an account.
    RequestReset {
        email: String,
    },
    /// With no password, the server makes one and emails it.
    Reset {
        user: UserKey,
        code: Secret,
        password: Option<Password>,
    },
    VerifyEmail(Secret),
    /// For an account that cannot log in until it is verified. `email` corrects its address.
    ResendVerification {
        credential: Credential,
        email: Option<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Credential {
    Password(UserKey, Password),
    Token(Secret),
    /// Logs in to a passwordless account, creating it if needed. Only for load tests.
    NameOnly(String),
    Platform(Box<PlatformLogin>),
}

impl Input {
    pub fn needs_lease(&self) -> bool {
        matches!(self, Self::Command { command, .. } if command.needs_lease())
    }
}

impl Command {
    /// Whether only the lease's holder may run the command. If two homes both ran it, a player
    /// could be in two places.
    pub fn needs_lease(&self) -> bool {
        match self {
            Command::Queue(command) => {
                matches!(command, QueueCommand::Join(_) | QueueCommand::Accept)
            }
            Command::Lobby(command) => !matches!(
                command,
                LobbyCommand::Query { .. } | LobbyCommand::Describe | LobbyCommand::EndMatch(_)
            ),
            Command::Advert(command) => {
                use AdvertCommand::*;
                matches!(
                    command,
                    Host { .. } | Update(..) | SetState(..) | Join { .. } | AddPeers(..)
                )
            }
            _ => false,
        }
    }

    pub fn is_report(&self) -> bool {
        matches!(
            self,
            Self::Report(..)
                | Self::Advert(AdvertCommand::Report(..))
                | Self::Lobby(LobbyCommand::EndMatch(_))
        )
    }
}
