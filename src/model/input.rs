//! What the world is told.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::accounts::{AccountCommand, Password, RoomKey, Secret};
use crate::adverts::AdvertCommand;
use crate::chat::ChatCommand;
use crate::client::ClientInfo;
use crate::ids::{Caller, ConnectionId, JobId, MatchId, UserId, UserKey};
use crate::lobbies::LobbyCommand;
use crate::matchmaking::{PoolAnswer, Proposal, QueueCommand};
use crate::nodes::NodeId;
use crate::operator::{Mandate, OperatorCommand};
use crate::parties::PartyCommand;
use crate::presence::StatusEdit;
use crate::profiles::{PlatformLogin, ProfileCommand};
use crate::ratings::RatingCommand;
use crate::recordings::CatalogueChange;
use crate::results::{Claim, JudgeCommand, MatchKey, MatchOutcome};
use crate::services::ServiceCommand;
use crate::social::Gesture;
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
    /// It gets one reply.
    Operator {
        from: Caller,
        by: Mandate,
        command: OperatorCommand,
    },
    /// From a session that has outlasted a restart. It gets no reply.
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
    Proposal(Proposal),
    PoolAnswered {
        job: JobId,
        answer: PoolAnswer,
    },
    /// It gets one `RoomOrder::Receipt` if the room is still open. A seat waits for that before it sends another.
    RoomReport {
        match_id: MatchId,
        seat: u8,
        user: UserId,
        outcome: MatchOutcome,
    },
    RoomKeyShown {
        peer: ConnectionId,
        key: RoomKey,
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
    },
    Record(TelemetryEvent),
    RecordAnonymously(EventBatch),
    /// With a token.
    Service(Secret, ServiceCommand),
    Spectator(SpectatorCommand),
    /// Of this and the next, only some commands need a login.
    Advert(AdvertCommand),
    Profile(ProfileCommand),
    // The rest need a login.
    WhoAmI,
    SetStatus(StatusEdit),
    Account(AccountCommand),
    Relate(UserKey, Gesture),
    IgnoreWithReason(UserKey, String),
    ListRelationships,
    Chat(ChatCommand),
    Party(PartyCommand),
    Lobby(LobbyCommand),
    Queue(QueueCommand),
    Rating(RatingCommand),
    Report(MatchKey, Claim),
    /// Of the caller's latest matches.
    ListResults,
    Judge(JudgeCommand),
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

#[derive(Debug, Serialize, Deserialize)]
pub enum Credential {
    Password(UserKey, Password),
    Token(Secret),
    /// Opens an account that has no password, creating it if need be. The protocol vouches for it.
    NameOnly(String),
    Platform(Box<PlatformLogin>),
}

impl Input {
    pub fn needs_lease(&self) -> bool {
        matches!(self, Self::Command { command, .. } if command.needs_lease())
    }
}

impl Command {
    /// Two homes that both took it could put a player in two places.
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
