//! What the world is told.

use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::accounts::AccountCommand;
use super::adverts::AdvertCommand;
use super::chat::ChatCommand;
use super::cluster::NodeId;
use super::credentials::{Password, RoomKey, Secret};
use super::ids::{ConnectionId, JobId, MatchId, QueueId, UserId};
use super::lobbies::LobbyCommand;
use super::matchmaking::{PoolAnswer, Proposal, QueueCommand};
use super::operator::{Mandate, OperatorCommand};
use super::parties::PartyCommand;
use super::profiles::{PlatformLogin, ProfileCommand};
use super::ratings::RatingCommand;
use super::recordings::CatalogueChange;
use super::results::{Claim, JudgeCommand, MatchKey, MatchOutcome};
use super::rules::Game;
use super::services::ServiceCommand;
use super::social::Gesture;
use super::spectators::SpectatorCommand;
use super::telemetry::{EventBatch, TelemetryEvent};
use super::user_view::StatusEdit;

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

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Caller {
    pub connection: ConnectionId,
    pub address: IpAddr,
}

impl Caller {
    /// The address for limits: one subscriber holds a whole IPv6 /64.
    pub(super) fn network(self) -> IpAddr {
        match self.address {
            IpAddr::V4(_) => self.address,
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        }
    }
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

/// How a connection takes part in its user's presence.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClientInfo {
    /// The program's name, shown to other users.
    pub name: String,
    pub game: Game,
    /// It replaces the user's other exclusive connection, if there is one.
    pub is_exclusive: bool,
    /// How long the user stays present if this is their last connection and it drops.
    pub grace: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum UserKey {
    Id(UserId),
    Uuid(Uuid),
    /// This and the next match whatever the case.
    Name(String),
    Email(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueueKey {
    Id(QueueId),
    Name(String),
    Both(QueueId, String),
}
