//! What the operator and their staff may see and do.

mod audit;
mod imports;
mod overview;
mod players;
mod staff;

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use crate::accounts::{ExternalLogin, Password, Role, Secret};
use crate::hosting::GameServer;
use crate::ids::{MatchId, QueueKey, UserId, UserKey};
use crate::origins::Origin;
use crate::ratings::{LadderRules, RatingCommand};
use crate::recordings::{Recording, RecordingQuery};
use crate::results::{MatchOutcome, SeenRuling, SpooledResult};
use crate::timestamp::Timestamp;

pub use self::audit::*;
pub use self::imports::*;
pub use self::overview::*;
pub use self::players::*;
pub use self::staff::*;

#[derive(Debug, Serialize, Deserialize)]
pub enum OperatorCommand {
    /// `SignIn`, `Identify` and `SignOut` issue, check and revoke the console's passes.
    SignIn(String, Password),
    Identify(Secret),
    SignOut(Secret),

    Statistics,
    ListNodes,
    /// A health check that succeeds if the store can write.
    CheckStore,
    ListQueues {
        skipped_tickets: usize,
    },
    ListLobbyOverviews {
        skipped: usize,
    },
    /// Searches by part of a name or alias, or by origin. An empty text lists some online players.
    FindPlayers(String),
    /// Gives the profiles, and so the aliases, of those users who have one.
    FindProfiles(Vec<UserId>),
    /// A time in the past lifts the ban.
    BanOrigin(Origin, Timestamp),
    ListOriginBans {
        skipped: usize,
    },
    ListRegisteredRooms,
    RegisterRoom {
        room: String,
        topic: Option<String>,
    },
    UnregisterRoom(String),
    SetRoomOperator {
        room: String,
        user: UserKey,
        is_operator: bool,
    },
    OnPlayer(UserKey, PlayerOrder),
    CreateAccount {
        name: String,
        password: Password,
        role: Option<Role>,
    },
    /// Sends a notice to everyone who is online.
    Announce(String),

    ListComplaints {
        before: Option<u32>,
        includes_closed: bool,
    },
    ReadComplaint(u32),
    CloseComplaint(u32),
    ListDisputes {
        after: u32,
    },
    Rule(u32, MatchOutcome, SeenRuling),
    ListMatches(MatchQuery),
    Rating(RatingCommand),
    /// Lists what the ladder's ratings predicted for its latest matches.
    ListPredictions {
        ladder: String,
    },
    BeginSeason {
        ladder: String,
        /// The season that the caller means to end.
        ending: Option<u32>,
    },
    /// Lists one page of a queue's arrivals, after the given time and id.
    ListArrivals {
        queue: QueueKey,
        after: Option<(i64, i64)>,
    },
    FindRecordings(RecordingQuery),
    /// Catalogues a file that is already in place. The reply's count is 0 if the id is known.
    ImportRecording(Box<Recording>),
    ListAudit(AuditQuery),

    IssueToken {
        login: ExternalLogin,
        /// The player's, if the caller knows it.
        address: Option<IpAddr>,
    },
    /// `teams` holds names.
    StartMatch {
        queue: QueueKey,
        teams: Vec<Vec<String>>,
    },
    /// Lists the matches that wait for a game server, and whose number is above `after`.
    ListAllocations {
        after: u32,
    },
    AssignServer(MatchId, GameServer),
    RefuseMatch(MatchId),
    ReportHosted(MatchId, MatchOutcome),
    /// With `None`, it starts at the oldest event that is kept.
    ReadFeed {
        after: Option<i64>,
    },

    Import(Import),
    /// Returns one page of friends and ignores, in order of the pair of ids.
    ExportRelationships {
        after: (u32, u32),
    },
    /// Returns one page of the accounts whose id is above `after`.
    ExportAccounts {
        after: u32,
        /// Describes what is exported, for the audit log.
        contents: String,
    },

    /// The first step of a reload. Ladders that are open already stay as they are.
    OpenLadders(Vec<LadderRules>),
    /// Stores results from a node's spool, all or none. `Unstorable` means that one of them can
    /// never be stored.
    Redeliver(Vec<SpooledResult>),
    /// Records a hand-over in the audit log, and does nothing else.
    NoteHandOver,
    /// The same for an upgrade.
    NoteUpgrade,
}

impl OperatorCommand {
    pub fn needs_admin(&self) -> bool {
        match self {
            Self::OnPlayer(_, order) => order.needs_admin(),
            Self::CreateAccount { .. }
            | Self::IssueToken { .. }
            | Self::StartMatch { .. }
            | Self::ListAllocations { .. }
            | Self::AssignServer(..)
            | Self::RefuseMatch(_)
            | Self::ReportHosted(..)
            | Self::BeginSeason { .. }
            | Self::Import(_)
            | Self::ExportRelationships { .. }
            | Self::ImportRecording(_)
            | Self::ExportAccounts { .. }
            | Self::OpenLadders(_)
            | Self::Redeliver(_)
            | Self::NoteHandOver
            | Self::NoteUpgrade => true,
            _ => false,
        }
    }

    /// The action's name and details for the audit log, if the command alone determines them.
    pub fn audit_action(&self) -> Option<(&'static str, String)> {
        Some(match self {
            Self::Announce(text) => ("announce", text.clone()),
            Self::RegisterRoom { room, topic: None } => ("register-channel", room.clone()),
            Self::RegisterRoom { room, topic: Some(topic) } => {
                ("register-channel", format!("{room}: {topic}"))
            }
            Self::UnregisterRoom(room) => ("unregister-channel", room.clone()),
            Self::StartMatch { queue, .. } => ("start-match", queue.to_string()),
            Self::BeginSeason { ladder, .. } => ("new-season", ladder.clone()),
            Self::Import(import) => return import.audit_action(),
            Self::ExportRelationships { after: (0, 0) } => ("export", "relationships".to_owned()),
            Self::ImportRecording(recording) => ("import-recordings", recording.id.to_string()),
            Self::ExportAccounts { after: 0, contents } => ("export", contents.clone()),
            Self::OpenLadders(_) => ("reload", String::new()),
            Self::NoteHandOver => ("hand-over", "asked for".to_owned()),
            Self::NoteUpgrade => ("upgrade", "asked for".to_owned()),
            _ => return None,
        })
    }
}
