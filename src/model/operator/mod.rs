//! What the operator and their staff may see and do.

mod audit;
mod overview;
mod players;
mod staff;
mod transfer;

use serde::{Deserialize, Serialize};

pub use self::audit::{AuditEntry, Deed};
pub use self::overview::{
    Band, Census, Gathering, GatheringMember, Guess, MatchQuery, QueueCensus, QueueOverview,
};
pub use self::players::{PlayerOrder, PlayerSheet, PlayerSummary};
pub use self::staff::{Mandate, Staff};
pub use self::transfer::{ImportedAccount, ImportedRating, RowProblem, Rows};
use super::accounts::Role;
use super::credentials::{Password, Secret};
use super::input::{Caller, QueueKey, UserKey};
use super::output::{Push, Reply};
use super::ratings::{LadderRules, RatingCommand};
use super::recordings::{Recording, RecordingQuery};
use super::records::{Account, Request};
use super::refusal::{Field, Problem, Refusal};
use super::results::{JudgeCommand, KeptResult, MatchKey, MatchOutcome};
use super::world::{DONE, Outcome, World};

const NOTICE_CHARACTERS_MAX: usize = 500;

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
    fn needs_admin(&self) -> bool {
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
    fn deed(&self) -> Option<(&'static str, String)> {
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

impl World {
    pub(super) fn operate(
        &mut self,
        from: Caller,
        by: Mandate,
        command: OperatorCommand,
    ) -> Outcome {
        self.presence.note_connection(from.connection);
        Refusal::NotAdmin.unless(by.is_admin() || !command.needs_admin())?;
        if let Some((action, details)) = command.deed() {
            self.audit(from, &by, action, None, details);
        }
        match command {
            OperatorCommand::SignIn(name, password) => self.sign_in_staff(from, name, password),
            OperatorCommand::Identify(pass) => self.identify_staff(from, &pass),
            OperatorCommand::SignOut(pass) => self.sign_out_staff(from, &pass),
            OperatorCommand::Census => Ok(Reply::Census(Box::new(self.census(from))).into()),
            OperatorCommand::ListNodes => Ok(Reply::Nodes(self.survey_nodes()).into()),
            OperatorCommand::CheckStore => self.ask(from, Request::Probe, |_, ()| DONE),
            OperatorCommand::ListQueues => Ok(Reply::QueueOverviews(self.survey_queues()).into()),
            OperatorCommand::ListGatherings { skipped } => self.list_gatherings(skipped),
            OperatorCommand::FindPlayers(text) => self.find_players(from, text),
            OperatorCommand::OnPlayer(key, order) => self.act_on_player(from, by, key, order),
            OperatorCommand::CreateAccount { name, password, role } => {
                self.create_for_operator(from, by, name, password, role)
            }
            OperatorCommand::Announce(text) => {
                Field::Content.refuse(Problem::of_text(&text, NOTICE_CHARACTERS_MAX))?;
                self.push(Vec::from_iter(self.presence.ids()), Push::Notice(text));
                DONE
            }
            OperatorCommand::ListComplaints { before, includes_closed } => {
                let request = Request::Complaints { before, includes_closed };
                self.ask(from, request, |_, all| Ok(Reply::Complaints(all).into()))
            }
            OperatorCommand::CloseComplaint(number) => {
                self.ask(from, Request::CloseComplaint(number), |_, is_found| {
                    Refusal::NoComplaint.unless(is_found).and(DONE)
                })
            }
            OperatorCommand::ListDisputes { after } => {
                self.judge(from, &by, JudgeCommand::ListDisputes { after })
            }
            OperatorCommand::Rule(number, outcome) => {
                self.judge(from, &by, JudgeCommand::Rule(MatchKey::Number(number), outcome))
            }
            OperatorCommand::ListMatches(query) => self.list_matches(from, query),
            OperatorCommand::Rating(command) => self.run_rating(from, command),
            OperatorCommand::ListGuesses { ladder } => {
                let request = Request::Guesses(self.ladders.get(&ladder)?.rules.name.clone());
                self.ask(from, request, |_, guesses| Ok(Reply::Guesses(guesses).into()))
            }
            OperatorCommand::BeginSeason { ladder } => self.begin_season(from, &ladder),
            OperatorCommand::ListArrivals { queue, after } => {
                self.list_arrivals(from, &queue, after)
            }
            OperatorCommand::FindRecordings(query) => self.find_recordings(from, query),
            OperatorCommand::ImportRecording(recording) => self.import_recording(from, *recording),
            OperatorCommand::ListAudit { before } => {
                self.ask(from, Request::ReadAudit { before }, |_, log| Ok(Reply::Audit(log).into()))
            }
            OperatorCommand::ImportAccounts(rows) => self.import_accounts(from, rows),
            OperatorCommand::ImportRatings(rows) => self.import_ratings(from, rows),
            OperatorCommand::ExportAccounts { after, .. } => {
                self.ask(from, Request::AccountsAfter(after), |world, page: Vec<Account>| {
                    let with_ratings = |account: Account| {
                        let user = account.person.id;
                        (account, world.ladders.ratings_of(user))
                    };
                    Ok(Reply::Accounts(page.into_iter().map(with_ratings).collect()).into())
                })
            }
            OperatorCommand::OpenLadders(ladders) => self.open_ladders(from, ladders),
            OperatorCommand::Redeliver(results) => self.redeliver(from, results),
            OperatorCommand::NoteHandOver => DONE,
        }
    }
}
