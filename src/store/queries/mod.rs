//! Routes each query to the SQL that answers it.

mod accounts;
mod audit;
mod catalogue;
mod catalogue_erasure;
mod chat_rooms;
mod codes;
mod complaints;
mod conduct;
mod erased_names;
mod expiry;
mod external;
mod feed;
mod history;
mod hosting;
mod imports;
mod ladders;
mod names;
mod origins;
mod personal_data;
mod profiles;
mod rating;
mod report_windows;
mod rerating;
mod results;
mod services;
mod social;
mod staff;
mod tokens;

pub use self::rerating::Rerating;
use crate::store::sql::{Result, Sql};
use muster_model::{Query, Refusal, Request, Response};

/// The result of a query that can fail in SQL (outer) or be refused by a rule (inner).
type Verdict<T> = Result<std::result::Result<T, Refusal>>;

impl Sql<'_> {
    pub fn answer(self, request: &Request, rerating: &Rerating) -> Result<Response> {
        Ok(match request {
            Request::IsNameTaken(q) => q.respond(self.is_name_taken(&q.0, None)?),
            Request::CreateAccount(q) => q.respond(self.create_account(
                q.uuid,
                &q.name,
                q.email.as_ref(),
                q.password_hash.as_ref(),
                q.at,
            )?),
            Request::Rename(q) => q.respond(self.rename(q)?),
            Request::SetEmail(q) => q.respond(self.set_email(q.user, &q.email)?),
            Request::AcceptTerms(q) => q.respond(self.accept_terms(q.user, &q.terms)?),
            Request::CountAdmins(q) => q.respond(self.count_admins(q.0)?),
            Request::IssueResetCode(q) => q.respond(self.issue_reset_code(&q.user, &q.code)?),
            Request::FindResetCode(q) => q.respond(self.find_reset_code(&q.user, &q.code, q.now)?),
            Request::SpendResetCode(q) => q.respond(self.spend_reset_code(&q.0)?),
            Request::IssueEmailCode(q) => {
                q.respond(self.issue_email_code(q.user, &q.email, &q.code)?)
            }
            Request::VerifyEmail(q) => q.respond(self.verify_email(q.user, &q.code, q.now)?),
            Request::NoteLogin(q) => q.respond(self.note_login(q.user, &q.origins, q.at)?),
            Request::BanOrigin(q) => q.respond(self.ban_origin(q)?),
            Request::OriginBans(q) => q.respond(self.origin_bans(q.skipped, q.now)?),
            Request::Expire(q) => q.respond(self.expire(q.now, q.origin_memory)?),
            Request::EditRoom(q) => q.respond(self.edit_room(&q.room, &q.edit)?),
            Request::RegisteredRooms(q) => q.respond(self.rooms_with_names()?),
            Request::FindAccount(q) => q.respond(self.account(&q.0)?),
            Request::FindPeople(q) => q.respond(self.people(&q.0)?),
            Request::Moderate(q) => q.respond(self.moderate(&q.name, &q.action, q.now)?),
            Request::SetDodges(q) => q.respond(self.set_dodges(q.user, q.dodges)?),
            Request::Settings(q) => q.respond(self.settings(q.user, q.patch.as_ref())?),
            Request::Revoke(q) => q.respond(self.revoke(q.user, q.change.as_ref())?),
            Request::CreateToken(q) => q.respond(self.create_token(
                q.user,
                q.password_hash.as_ref(),
                &q.token,
                &q.agent,
            )?),
            Request::FindToken(q) => q.respond(self.token_owner(&q.code, None, q.now, q.address)?),
            Request::RenewToken(q) => {
                let owner = self.token_owner(&q.code, Some(&q.renewal), q.now, q.address)?;
                owner.as_ref().map(|_| self.replace_token(&q.code, &q.token)).transpose()?;
                q.respond(owner)
            }
            Request::DeleteToken(q) => q.respond(self.delete_token(&q.0)?),
            Request::OpenExternal(q) => {
                q.respond(self.open_external(&q.login, q.uuid, &q.token, q.now)?)
            }
            Request::ExternalPlayers(q) => q.respond(self.external_players(&q.0)?),
            Request::Relate(q) => {
                q.respond(self.relate(q.user, q.other, q.action, q.reason.as_deref())?)
            }
            Request::ListRelationships(q) => q.respond(self.relationships(q.0)?),
            Request::StoreMail(q) => q.respond(self.store_mail(q.to, &q.message)?),
            Request::ReadMail(q) => q.respond(self.mail(q.0)?),
            Request::DeleteMail(q) => q.respond(self.delete_mail(q.user, q.through)?),
            Request::SaveMatch(q) => q.respond(self.save_match(&q.0)?),
            Request::SetAttendance(q) => q.respond(self.set_attendance(&q.0)?),
            Request::ReadConduct(q) => q.respond(self.conduct(q.0)?),
            Request::Report(q) => q.respond(self.report(&q.0)?),
            Request::Redeliver(q) => q.respond(self.redeliver(&q.0)?),
            Request::Rule(q) => q.respond(self.rule(q)?),
            Request::VoidMatchesOf(q) => {
                q.respond(self.void_matches_of(q.user, q.moderator, q.now)?)
            }
            Request::Upkeep(q) => q.respond(self.upkeep(&q.0, rerating)?),
            Request::RecentMatches(q) => q.respond(self.recent_matches(q.0)?),
            Request::Disputes(q) => q.respond(self.disputes(q.after)?),
            Request::ListMatches(q) => q.respond(self.list_matches(&q.0)?),
            Request::AdvertHistory(q) => q.respond(self.advert_history(&q.users, &q.numbers)?),
            Request::AmendMatch(q) => q.respond(self.amend_match(q.id, q.agent, &q.details)?),
            Request::AssignServer(q) => q.respond(self.assign_server(&q.0)?),
            Request::FindAssignment(q) => q.respond(self.assignment(q.0)?),
            Request::AssignmentOf(q) => q.respond(self.assignment_of(&q.users, q.since)?),
            Request::ReportHosted(q) => q.respond(self.report_hosted(q.id, &q.outcome, q.now)?),
            Request::ReadFeed(q) => q.respond(self.read_feed(q.after)?),
            Request::OpenLadders(q) => q.respond(self.open_ladders(&q.0)?),
            Request::BeginSeason(q) => q.respond(self.begin_season(&q.ladder, q.ending)?),
            Request::NameRows(q) => q.respond(self.name_rows(&q.0)?),
            Request::PastPage(q) => q.respond(
                self.name_rows(&self.past_page(&q.ladder, q.season, q.skipped, q.count)?)?,
            ),
            Request::Predictions(q) => q.respond(self.predictions(&q.0)?),
            Request::SaveArrival(q) => q.respond(self.save_arrival(&q.0)?),
            Request::Arrivals(q) => q.respond(self.arrivals(q.queue, q.after)?),
            Request::SaveEvent(q) => q.respond(self.save_event(&q.0)?),
            Request::SaveEvents(q) => q.respond(self.save_events(q.agent, &q.events)?),
            Request::OpenProfile(q) => q.respond(self.open_profile(q)?),
            Request::FindProfiles(q) => q.respond(self.find_profiles(&q.0)?),
            Request::SetMetadata(q) => q.respond(self.set_metadata(q.user, &q.metadata)?),
            Request::ResetDevice(q) => q.respond(self.reset_device(&q.0)?),
            Request::AvatarStats(q) => q.respond(self.avatar_stats(&q.0)?),
            Request::SetAvatarStats(q) => q.respond(self.set_avatar_stats(q.user, &q.stats)?),
            Request::Complain(q) => q.respond(self.complain(&q.complaint, &q.chat)?),
            Request::ReadComplaint(q) => q.respond(self.complaint_with_chat(q.0)?),
            Request::Complaints(q) => {
                q.respond(self.complaints(q.before, q.includes_closed, q.hidden)?)
            }
            Request::CloseComplaint(q) => q.respond(self.close_complaint(q.0)?),
            Request::Catalogue(q) => q.respond(self.catalogue(&q.0)?),
            Request::FindRecordings(q) => q.respond(self.find_recordings(&q.query, q.now_millis)?),
            Request::Probe(q) => q.respond(self.run("UPDATE probes SET count = count + 1", ())?),
            Request::Audit(q) => q.respond(self.audit(&q.0).map(drop)?),
            Request::ReadAudit(q) => q.respond(self.read_audit(&q.0)?),
            Request::Summarise(q) => q.respond(self.summarise(&q.0)?),
            Request::SearchAccounts(q) => q.respond(self.search_accounts(&q.0)?),
            Request::ReadHistory(q) => q.respond(Box::new(self.player_history(q.0)?)),
            Request::StoreImport(q) => q.respond(self.import(&q.import, q.at)?),
            Request::RelationshipsAfter(q) => q.respond(self.relationships_after(q.0)?),
            Request::AccountsAfter(q) => q.respond(self.accounts_after(q.0)?),
            Request::ExportAccount(q) => q.respond(self.export_account(q.0)?),
            Request::Erase(q) => q.respond(self.erase(q.user, q.uuid, q.now)?),
            Request::Audited(entry, request) => self.answer_audited(entry, request, rerating)?,
        })
    }
}
