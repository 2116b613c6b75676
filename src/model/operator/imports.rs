//! Validates accounts, relationships and ratings for import. An import takes every row or none.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::accounts::{
    ExternalLogin, Moderation, Roles, Secret, check_details, fold_case, name_skeletons,
    normalise_name,
};
use crate::ids::UserId;
use crate::origins::Origin;
use crate::profiles::Platform;
use crate::ratings::{Formula, Standing};
use crate::refusal::{Refusal, RowProblem};
use crate::social::Ignore;
use crate::timestamp::Timestamp;

/// Leaves ids for a million more accounts, since a new one gets an id above all the others.
const ID_MAX: u32 = 15_000_000;

const RATING_MAX: f64 = 1e6;

const GAMES_MAX: u32 = 100_000_000;

/// Imported rows, each with its row number in the file.
pub type Rows<T> = Vec<(u32, T)>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Import {
    pub rows: ImportedRows,
    /// Checks every row, and stores nothing.
    pub is_dry_run: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum ImportedRows {
    Accounts(Rows<ImportedAccount>),
    Relationships(Rows<ImportedRelationship>),
    Ratings(Rows<ImportedRating>),
    Bans(Rows<(Origin, ImportedSanction)>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportedAccount {
    /// With `None`, the account gets a new id.
    pub id: Option<UserId>,
    pub uuid: Uuid,
    pub name: String,
    /// Allows a lookalike name, since a migrating community may already have such names.
    pub may_look_alike: bool,
    pub email: Option<String>,
    /// With `None`, nobody can log in by password until one is set.
    pub password_hash: Option<Secret>,
    pub roles: Roles,
    pub clan: Option<String>,
    pub external_id: Option<String>,
    /// With `None`, the time of the import.
    pub created_at: Option<Timestamp>,
    pub played: Duration,
    pub ban: ImportedSanction,
    pub mute: ImportedSanction,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ImportedSanction {
    pub until: Timestamp,
    pub reason: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ImportedRelationship {
    pub name: String,
    pub other: String,
    pub kind: RelationshipKind,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum RelationshipKind {
    /// It holds in both directions.
    Friend,
    Ignore(Ignore),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ImportedRating {
    pub name: String,
    pub ladder: Arc<str>,
    pub rating: f64,
    pub uncertainty: Option<f64>,
    pub wins: u32,
    pub losses: u32,
    pub draws: u32,
}

impl Import {
    /// The action's name and details for the audit log.
    pub fn audit_action(&self) -> Option<(&'static str, String)> {
        let size = format!("{} rows", self.rows.count());
        (!self.is_dry_run).then(|| match &self.rows {
            ImportedRows::Accounts(rows) => {
                let role_count = rows.iter().filter(|(_, account)| account.roles.0 != 0).count();
                ("import-accounts", format!("{size}, {role_count} with roles"))
            }
            ImportedRows::Relationships(_) => ("import-relationships", size),
            ImportedRows::Ratings(_) => ("import-ratings", size),
            ImportedRows::Bans(_) => ("import-bans", size),
        })
    }
}

impl ImportedRows {
    pub fn count(&self) -> usize {
        match self {
            Self::Accounts(rows) => rows.len(),
            Self::Relationships(rows) => rows.len(),
            Self::Ratings(rows) => rows.len(),
            Self::Bans(rows) => rows.len(),
        }
    }
}

/// Remembers on which row each key was first seen.
#[derive(Default)]
struct FirstRows(HashMap<String, u32>);

impl FirstRows {
    fn repeat(&mut self, what: &str, key: &str, row: u32) -> Option<String> {
        self.earlier_row(what, key, row).map(|first| format!("row {first} has the same {what}"))
    }

    fn earlier_row(&mut self, what: &str, key: &str, row: u32) -> Option<u32> {
        let first = *self.0.entry(format!("{what} {}", fold_case(key))).or_insert(row);
        (first != row).then_some(first)
    }
}

impl ImportedAccount {
    /// The problems that can be found without the store. Too slow to run on a shard.
    pub fn problems(rows: &Rows<Self>) -> Vec<RowProblem> {
        let mut seen = FirstRows::default();
        let problem = |(row, account): &(u32, Self)| {
            let email = account.email.as_ref().and_then(|email| seen.repeat("email", email, *row));
            let skeletons = name_skeletons(&account.name).into_iter();
            let lookalike =
                skeletons.filter_map(|one| seen.earlier_row("skeleton", &one, *row)).min();
            let lookalike = (lookalike.filter(|_| !account.may_look_alike))
                .map(|first| Self::lookalike_problem(&format!("that of row {first}")));
            let id = account.id.and_then(|id| match id.0 {
                1..=ID_MAX => seen.repeat("id", &id.to_string(), *row),
                _ => Some("id must be from 1 to 15,000,000".to_owned()),
            });
            // Unlike the other keys, its case counts.
            let external_id = (account.external_id.as_ref())
                .and_then(|id| seen.repeat("external_id", &hex::encode(id), *row));
            let name = seen.repeat("name", &account.name, *row);
            let repeat = name.or(lookalike).or(email).or(id).or(external_id);
            let problem = account.check().err().map(|refusal| refusal.to_string()).or(repeat)?;
            Some(RowProblem { row: *row, problem })
        };
        rows.iter().filter_map(problem).collect()
    }

    pub fn lookalike_problem(other: &str) -> String {
        format!("name: it looks like {other}; change it, or add --keep-lookalikes")
    }

    fn check(&self) -> Result<(), Refusal> {
        let is_platform_account = Platform::is_account_name(&self.name);
        let is_bare = self.password_hash.is_none() && self.roles == Roles::default();
        Refusal::PlatformAccount.unless(is_bare || !is_platform_account)?;
        if let Some(id) = self.external_id.clone() {
            Refusal::ExternalAccount.unless(is_bare && !is_platform_account)?;
            ExternalLogin { id, name: None }.check_id()?;
        }
        Moderation::SetClan(self.clan.clone()).check()?;
        check_details(
            Some(&self.name[usize::from(is_platform_account)..]),
            self.email.as_deref(),
            &[],
        )
    }

    /// A missing hash is stored as an empty one, which no password matches. An account with no hash
    /// at all would be open to `Credential::NameOnly`.
    pub fn stored_hash(&self) -> Option<Secret> {
        self.password_hash
            .clone()
            .or((!Platform::is_account_name(&self.name)).then(Secret::default))
    }
}

impl ImportedRating {
    /// The problems that can be found without the store.
    pub fn problems(rows: &Rows<Self>) -> Vec<RowProblem> {
        let mut seen = FirstRows::default();
        let problem = |(row, own): &(u32, Self)| {
            let key = format!("{} {}", own.ladder, normalise_name(&own.name));
            let problem = if !(-RATING_MAX..=RATING_MAX).contains(&own.rating) {
                "rating must be from -1,000,000 to 1,000,000".to_owned()
            } else if own.uncertainty.is_some_and(|one| !(0.0..=RATING_MAX).contains(&one)) {
                "uncertainty must be from 0 to 1,000,000".to_owned()
            } else if own.wins.max(own.losses).max(own.draws) > GAMES_MAX {
                "wins, losses and draws must be at most 100,000,000".to_owned()
            } else {
                seen.repeat("name and ladder", &key, *row)?
            };
            Some(RowProblem { row: *row, problem })
        };
        rows.iter().filter_map(problem).collect()
    }

    pub fn standing(&self, formula: &Formula, season: u32) -> Standing {
        let (Self { rating, wins, losses, draws, .. }, start) =
            (self, formula.standing_in(season, None));
        // Elo has no uncertainty.
        let uncertainty =
            self.uncertainty.filter(|_| start.uncertainty > 0.0).unwrap_or(start.uncertainty);
        Standing {
            wins: *wins,
            losses: *losses,
            draws: *draws,
            ..Standing::new(season, *rating, uncertainty)
        }
    }
}
