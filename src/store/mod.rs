//! The durable state, in SQLite. `docs/storage.md` describes it.

mod accounts;
mod audit;
pub mod backup;
mod browsing;
mod catalogue;
mod history;
mod imports;
mod ladders;
mod opening;
mod personal_data;
mod profiles;
mod rating;
pub mod recorder;
mod results;
mod services;
mod social;
mod tokens;
pub mod vtgr;
mod worker;

use rusqlite::types::Type;
use rusqlite::{Connection, Error, OptionalExtension, Params, Result, Row};

pub use self::worker::StoreWorker;
use crate::domain::{LadderRules, Past, Request, Response, StoreError};

#[derive(Debug)]
pub struct Store {
    database: Connection,
    failure_count: u64,
    /// Held for as long as the database is open, and so declared after it.
    _lock: Option<std::fs::File>,
}

impl Store {
    /// Commits the requests as one group. If that fails each is tried alone, so that reads still
    /// succeed and one bad write does not take the others with it.
    pub fn answer_all(&mut self, requests: &[Request]) -> Vec<Result<Response, StoreError>> {
        match self.commit(requests) {
            Ok(responses) => responses.into_iter().map(Ok).collect(),
            Err(_) if requests.len() > 1 => {
                requests.chunks(1).flat_map(|one| self.answer_all(one)).collect()
            }
            Err(error) => {
                self.failure_count += 1;
                // Ever more rarely, so that a full disk cannot flood the log.
                if self.failure_count.is_power_of_two() {
                    tracing::error!(
                        "the database refused a request ({} so far): {error}",
                        self.failure_count
                    );
                }
                requests.iter().map(|_| Err(StoreError)).collect()
            }
        }
    }

    /// A ladder that is new is created, and one whose formula has changed is set to be re-rated.
    pub fn recall(&mut self, ladders: &[LadderRules]) -> Result<Past> {
        let sql = Sql(&self.database);
        Ok(Past {
            last_match_number: sql.number("SELECT coalesce(max(id), 0) FROM matches", [])? as u32,
            ladders: sql.open_ladders(ladders)?.into_iter().map(Into::into).collect(),
        })
    }

    fn commit(&mut self, requests: &[Request]) -> Result<Vec<Response>> {
        let transaction = self.database.transaction()?;
        let responses = requests
            .iter()
            .map(|request| Sql(&transaction).answer(request))
            .collect::<Result<_>>()?;
        transaction.commit().map(|()| responses)
    }
}

/// Runs cached statements. Each table's file adds its own queries.
#[derive(Clone, Copy)]
struct Sql<'a>(&'a Connection);

impl Sql<'_> {
    fn answer(self, request: &Request) -> Result<Response> {
        Ok(match request {
            Request::FindConflicts { name, email } => {
                Response::Conflicts(self.conflicts(name, email.as_deref(), None)?)
            }
            Request::CreateAccount { uuid, name, email, password_hash, at } => Response::Named(
                self.create_account(*uuid, name, email.as_deref(), password_hash.as_ref(), *at)?,
            ),
            Request::SetDetails { user, name, email } => {
                Response::Named(self.set_details(*user, name, email.as_deref())?)
            }
            Request::FindAccount(key) => Response::Account(self.account(key)?),
            Request::FindPeople(keys) => Response::People(self.people(keys)?),
            Request::Moderate { name, action } => Response::Account(self.moderate(name, action)?),
            Request::SetDodges { user, dodges } => Response::Done(self.set_dodges(*user, *dodges)?),
            Request::Revoke { user, password_hash } => {
                Response::Done(self.revoke(*user, password_hash.as_ref())?)
            }
            Request::CreateToken { user, password_hash, token, agent } => {
                Response::Flag(self.create_token(*user, password_hash.as_ref(), token, agent)?)
            }
            Request::FindToken { code, now, address } => {
                Response::Account(self.token_owner(code, None, *now, *address)?)
            }
            Request::RenewToken { code, renewal, now, address, token } => {
                let owner = self.token_owner(code, Some(renewal), *now, *address)?;
                owner.as_ref().map(|_| self.replace_token(code, token)).transpose()?;
                Response::Account(owner)
            }
            Request::Settings { user, patch } => {
                Response::Settings(self.settings(*user, patch.as_ref())?)
            }
            Request::PlayTime(user) => Response::Played(self.play_time(*user)?),
            Request::Relate { user, other, gesture } => {
                Response::Related(self.relate(*user, *other, *gesture)?)
            }
            Request::Relationships(user) => Response::Relationships(self.relationships(*user)?),
            Request::KeepMail { to, message } => Response::Flag(self.keep_mail(*to, message)?),
            Request::ReadMail(user) => Response::Mail(self.mail(*user)?),
            Request::DeleteMail { user, through } => {
                Response::Done(self.delete_mail(*user, *through)?)
            }
            Request::SaveMatch(record) => Response::Done(self.save_match(record)?),
            Request::Report(testimony) => Response::Hearing(self.report(testimony)?),
            Request::Rule { key, moderator, outcome, now } => {
                Response::Hearing(self.amend(*key, |case| case.rule(*moderator, outcome, *now))?)
            }
            Request::VoidMatchesOf { user, moderator, now } => {
                Response::Voided(self.void_matches_of(*user, *moderator, *now)?)
            }
            Request::Upkeep(now) => Response::Docket(self.upkeep(*now)?),
            Request::RecentMatches(user) => Response::Cases(self.recent_matches(*user)?),
            Request::Disputes { after } => Response::Cases(self.disputes(*after)?),
            Request::BeginSeason(ladder) => Response::Season(self.begin_season(ladder)?),
            Request::NameRows(rows) => Response::Rows(self.name_rows(rows)?),
            Request::PastPage { ladder, season, skipped, count } => {
                Response::Rows(self.name_rows(&self.past_page(ladder, *season, *skipped, *count)?)?)
            }
            Request::SaveArrival(arrival) => Response::Done(self.save_arrival(arrival)?),
            Request::Arrivals { queue, after } => {
                Response::Arrivals(self.arrivals(*queue, *after)?)
            }
            Request::SaveEvents(agent, events) => {
                Response::Verdict(self.save_events(*agent, events)?)
            }
            Request::AmendMatch { id, agent, details } => {
                Response::Amended(self.amend_match(*id, *agent, details)?)
            }
            Request::OpenProfile { login, uuid, binds_devices, at } => {
                Response::Opened(self.open_profile(login, *uuid, *binds_devices, *at)?)
            }
            Request::FindProfiles(query) => Response::Profiles(self.find_profiles(query)?),
            Request::SetMetadata(user, metadata) => {
                Response::Profiles(self.set_metadata(*user, metadata)?)
            }
            Request::ResetDevice(name) => Response::Flag(self.reset_device(name)?),
            Request::AvatarStats(users) => Response::AvatarStats(self.avatar_stats(users)?),
            Request::SetAvatarStats(user, stats) => {
                Response::Flag(self.set_avatar_stats(*user, stats)?)
            }
            Request::Complain(complaint) => Response::Numbered(self.complain(complaint)?),
            Request::Complaints { before, includes_closed } => {
                Response::Complaints(self.complaints(*before, *includes_closed)?)
            }
            Request::CloseComplaint(number) => Response::Flag(self.close_complaint(*number)?),
            Request::AdvertHistory { users, numbers } => {
                Response::Cases(self.advert_history(users, numbers)?)
            }
            Request::DeleteToken(code) => Response::Done(self.delete_token(code)?),
            Request::Catalogue(change) => Response::Done(self.catalogue(change)?),
            Request::FindRecordings { query, now_millis } => {
                Response::Recordings(self.find_recordings(query, *now_millis)?)
            }
            Request::SaveEvent(event) => Response::Done(self.save_event(event)?),
            Request::Probe => Response::Done(self.run("UPDATE probes SET count = count + 1", [])?),
            Request::Audit(deed) => Response::Done(self.audit(deed)?),
            Request::ReadAudit { before } => Response::Audit(self.read_audit(*before)?),
            Request::Summarise(users) => Response::Summaries(self.summarise(users)?),
            Request::SearchAccounts(text) => Response::Summaries(self.search_accounts(text)?),
            Request::ListMatches(query) => Response::Cases(self.list_matches(query)?),
            Request::Guesses(ladder) => Response::Guesses(self.guesses(ladder)?),
            Request::ImportAccounts(rows, at) => {
                Response::Imported(self.import_accounts(rows, *at)?)
            }
            Request::ImportRatings(rows) => Response::Imported(self.import_ratings(rows)?),
            Request::AccountsAfter(id) => Response::Accounts(self.accounts_after(*id)?),
            Request::ExportAccount(user) => Response::Document(self.export_account(*user)?),
            Request::Erase { user, uuid } => Response::Done(self.erase(*user, *uuid)?),
            Request::OpenLadders(ladders) => Response::Ladders(self.open_ladders(ladders)?),
        })
    }

    /// Returns how many rows it changed.
    fn change(self, sql: &str, parameters: impl Params) -> Result<usize> {
        self.0.prepare_cached(sql)?.execute(parameters)
    }

    fn run(self, sql: &str, parameters: impl Params) -> Result<()> {
        self.change(sql, parameters).map(drop)
    }

    fn first<T>(
        self,
        sql: &str,
        parameters: impl Params,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.0.prepare_cached(sql)?.query_row(parameters, read).optional()
    }

    fn all<T>(
        self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.0.prepare_cached(sql)?.query_map(parameters, read)?.collect()
    }

    fn number(self, sql: &str, parameters: impl Params) -> Result<i64> {
        self.0.prepare_cached(sql)?.query_row(parameters, |row| row.get(0))
    }
}

/// For a text column that holds a value of its own syntax.
fn parse_column<T, E: std::error::Error + Send + Sync + 'static>(
    row: &Row,
    column: usize,
    parse: impl FnOnce(&str) -> std::result::Result<T, E>,
) -> Result<T> {
    parse(row.get_ref(column)?.as_str()?)
        .map_err(|error| Error::FromSqlConversionFailure(column, Type::Text, error.into()))
}
