//! What the operator and their staff may see and do.

mod audit;
mod overview;
mod players;
mod staff;
mod transfer;

use serde::{Deserialize, Serialize};

use crate::accounts::{Password, Role, Secret};
use crate::ids::{QueueKey, UserKey};
use crate::ratings::{LadderRules, RatingCommand};
use crate::recordings::{Recording, RecordingQuery};
use crate::results::{KeptResult, MatchOutcome};

pub use self::audit::*;
pub use self::overview::*;
pub use self::players::*;
pub use self::staff::*;
pub use self::transfer::*;

#[derive(Debug, Serialize, Deserialize)]
pub enum OperatorCommand {
    /// This and the next two are for the console's passes.
    SignIn(String, Password),
    Identify(Secret),
    SignOut(Secret),

    Census,
    ListNodes,
    /// Writes to the store, and succeeds if that does.
    CheckStore,
    ListQueues,
    ListGatherings {
        skipped: usize,
    },
    /// By a part of a name or an alias. With none, some who are online.
    FindPlayers(String),
    OnPlayer(UserKey, PlayerOrder),
    CreateAccount {
        name: String,
        password: Password,
        role: Option<Role>,
    },
    /// For everyone who is online.
    Announce(String),

    ListComplaints {
        before: Option<u32>,
        includes_closed: bool,
    },
    CloseComplaint(u32),
    ListDisputes {
        after: u32,
    },
    Rule(u32, MatchOutcome),
    ListMatches(MatchQuery),
    Rating(RatingCommand),
    /// What the ladder's ratings foretold of its latest matches.
    ListGuesses {
        ladder: String,
    },
    BeginSeason {
        ladder: String,
    },
    /// One page of those that came after the given one.
    ListArrivals {
        queue: QueueKey,
        after: Option<(i64, i64)>,
    },
    FindRecordings(RecordingQuery),
    /// Its file is in place already. The count is 0 if the catalogue has that id.
    ImportRecording(Box<Recording>),
    ListAudit {
        before: Option<i64>,
    },

    ImportAccounts(Rows<ImportedAccount>),
    ImportRatings(Rows<ImportedRating>),
    /// One page of those with a higher id.
    ExportAccounts {
        after: u32,
        /// What of them is exported, for the audit log.
        contents: String,
    },

    /// The first step of a reload. Ladders that are open already stay as they are.
    OpenLadders(Vec<LadderRules>),
    /// Results that waited on a node's disk: all or none. `NotAllowed` means that one of them can
    /// never be stored.
    Redeliver(Vec<KeptResult>),
    /// Only for the audit log.
    NoteHandOver,
}

impl OperatorCommand {
    pub fn needs_admin(&self) -> bool {
        match self {
            Self::OnPlayer(_, order) => order.needs_admin(),
            Self::CreateAccount { .. }
            | Self::BeginSeason { .. }
            | Self::ImportAccounts(_)
            | Self::ImportRatings(_)
            | Self::ImportRecording(_)
            | Self::ExportAccounts { .. }
            | Self::OpenLadders(_)
            | Self::Redeliver(_)
            | Self::NoteHandOver => true,
            _ => false,
        }
    }

    /// For the audit log: the action and its details.
    pub fn deed(&self) -> Option<(&'static str, String)> {
        Some(match self {
            Self::Announce(text) => ("announce", text.clone()),
            Self::CloseComplaint(number) => ("close-report", format!("report {number}")),
            Self::BeginSeason { ladder } => ("new-season", ladder.clone()),
            Self::ImportAccounts(rows) => {
                let role_count = rows.iter().filter(|(_, account)| account.roles.0 != 0).count();
                ("import-accounts", format!("{} rows, {role_count} with roles", rows.len()))
            }
            Self::ImportRatings(rows) => ("import-ratings", format!("{} rows", rows.len())),
            Self::ImportRecording(recording) => ("import-recordings", recording.id.to_string()),
            Self::ExportAccounts { after: 0, contents } => ("export", contents.clone()),
            Self::OpenLadders(_) => ("reload", String::new()),
            Self::NoteHandOver => ("hand-over", "asked for".to_owned()),
            _ => return None,
        })
    }
}
