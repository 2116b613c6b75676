//! Which queries answer each request.

use super::rerating::Rerating;
use super::sql::{Result, Sql};
use muster_model::{Request, Response};

impl Sql<'_> {
    pub fn answer(self, request: &Request, rerating: &Rerating) -> Result<Response> {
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
            Request::Relate { user, other, gesture, reason } => {
                Response::Related(self.relate(*user, *other, *gesture, reason.as_deref())?)
            }
            Request::Relationships(user) => Response::Relationships(self.relationships(*user)?),
            Request::KeepMail { to, message } => Response::Flag(self.keep_mail(*to, message)?),
            Request::ReadMail(user) => Response::Mail(self.mail(*user)?),
            Request::DeleteMail { user, through } => {
                Response::Done(self.delete_mail(*user, *through)?)
            }
            Request::SaveMatch(record) => Response::Done(self.save_match(record)?),
            Request::Report(testimony) => Response::Hearing(self.report(testimony)?),
            Request::Redeliver(results) => Response::Docket(self.redeliver(results)?),
            Request::Rule { key, moderator, outcome, now } => {
                Response::Hearing(self.rule(*key, *moderator, outcome, *now)?)
            }
            Request::VoidMatchesOf { user, moderator, now } => {
                Response::Voided(self.void_matches_of(*user, *moderator, *now)?)
            }
            Request::Upkeep(step) => Response::Docket(self.upkeep(step, rerating)?),
            Request::SetAttendance(change) => Response::Flag(self.set_attendance(change)?),
            Request::Conduct(user) => Response::Conduct(self.conduct(*user)?),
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
            Request::Probe => Response::Done(self.run("UPDATE probes SET count = count + 1", ())?),
            Request::Audit(deed) => Response::Done(self.audit(deed).map(drop)?),
            Request::Audited(deed, request) => self.answer_audited(deed, request, rerating)?,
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
            Request::Erase { user, uuid, now } => Response::Person(self.erase(*user, *uuid, *now)?),
            Request::OpenLadders(ladders) => Response::Ladders(self.open_ladders(ladders)?),
        })
    }
}
