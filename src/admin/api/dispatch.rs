//! Carries out each call of the admin API.

use std::num::NonZeroU32;
use std::time::Duration;

use hyper::StatusCode;
use serde_json::{Value, json};
use uuid::Uuid;

use super::call::{KEPT_BY_ERASURE, TableUpload, Team};
use super::{ApiCaller, Call, Failure, aliases, export, import, scenes, views};
use crate::admin::http::{Answer, Request};

use muster_model::{
    AuditQuery, ExternalLogin, GameServer, MatchId, MatchQuery, Moderation,
    OperatorCommand as Command, Origin, Password, PlayerOrder, QueueId, QueueKey, RatingCommand,
    Reader, RecordingQuery, Refusal, Reply, SeenRuling, Timestamp, UserKey, search_key,
};

pub fn run<'a>(
    caller: ApiCaller<'a>,
    call: Call,
    upload: &[u8],
    request: Request,
) -> Result<Answer<'a>, Failure> {
    let wants_json = request.header("accept") == Some(Answer::JSON);
    let ApiCaller { admin, by, .. } = &caller;
    let show = |reply| match reply {
        // These have their aliases already, or are for programs.
        Reply::Players(_) | Reply::Document(_) => views::of(reply),
        reply => aliases::add(&caller, views::of(reply)),
    };
    let ask = |command| Ok::<_, Failure>(show(caller.ask(command)?));
    let on = |name: String, order| on_player(&caller, name, order).map(show);
    let set_operator = |room, name, is_operator| {
        ask(Command::SetRoomOperator { room, user: UserKey::Name(name), is_operator })
    };
    let moderate = |name, action| on(name, PlayerOrder::Moderate(action));
    let lifted = Timestamp::default();
    let value = match call {
        Call::Status {} => views::status(admin),
        Call::History { after } => {
            return Ok(Answer::json(StatusCode::OK, &admin.history.after(after.unwrap_or(0))));
        }
        Call::Reload {} => {
            Refusal::NotAdmin.unless(by.is_admin())?;
            let refused = |error| {
                Failure::new(StatusCode::CONFLICT, format!("Nothing was reloaded: {error:#}"))
            };
            let held = admin.server.reload(by.clone()).map_err(refused)?;
            json!({ "needs_restart": held, "has_file": admin.server.has_config_file() })
        }
        Call::Upgrade {} => {
            Refusal::NotAdmin.unless(by.is_admin())?;
            let refused = |error| Failure::new(StatusCode::CONFLICT, format!("{error:#}"));
            json!(admin.server.upgrade(by.clone()).map_err(refused)?)
        }
        Call::Nodes {} => ask(Command::ListNodes)?,
        Call::HandOver {} => {
            Refusal::NotAdmin.unless(by.is_admin())?;
            let refused = || {
                Failure::new(
                    StatusCode::CONFLICT,
                    "This node is not the home, or no other can take over now",
                )
            };
            admin.server.hand_over(by.clone()).then(|| json!({})).ok_or_else(refused)?
        }
        Call::Announce { text } => ask(Command::Announce(text))?,
        Call::Audit { before, by, subject, action } => {
            ask(Command::ListAudit(AuditQuery { before, by, subject, action }))?
        }

        Call::Players { search } => ask(Command::FindPlayers(search.unwrap_or_default()))?,
        Call::Player { name } => on(name, PlayerOrder::Describe)?,
        Call::PlayerHistory { name } => on(name, PlayerOrder::History)?,
        Call::Rename { name, new_name } => on(name, PlayerOrder::Rename(new_name))?,
        Call::ResetCode { name } => on(name, PlayerOrder::IssueResetCode)?,
        Call::AddAccount { name, role, password } => {
            ask(Command::CreateAccount { name, role, password: Password::from_plain(&password) })?
        }
        Call::SetPassword { name, password } => {
            on(name, PlayerOrder::SetPassword(Password::from_plain(&password)))?
        }
        Call::Grant { name, role } => moderate(name, Moderation::Grant(role))?,
        Call::Revoke { name, role } => moderate(name, Moderation::Revoke(role))?,
        Call::Kick { name } => on(name, PlayerOrder::Kick)?,
        Call::Ban(ban) => moderate(ban.name, Moderation::BanUntil(end_of(ban.minutes)))?,
        Call::Unban { name } => moderate(name, Moderation::BanUntil(lifted))?,
        Call::BanAddress { address, minutes } => {
            ask(Command::BanOrigin(Origin::of_range(address.trim())?, end_of(minutes)))?
        }
        Call::UnbanAddress { address } => {
            ask(Command::BanOrigin(Origin::of_range(address.trim())?, lifted))?
        }
        Call::BanMachine { machine, minutes } => {
            ask(Command::BanOrigin(Origin::of_machine(machine.trim())?, end_of(minutes)))?
        }
        Call::UnbanMachine { machine } => {
            ask(Command::BanOrigin(Origin::of_machine(machine.trim())?, lifted))?
        }
        Call::Bans { skip } => ask(Command::ListOriginBans { skipped: skip.unwrap_or(0) })?,
        Call::Mute(mute) => moderate(mute.name, Moderation::MuteUntil(end_of(mute.minutes)))?,
        Call::Unmute { name } => moderate(name, Moderation::MuteUntil(lifted))?,
        Call::Clan { name, tag } => moderate(name, Moderation::SetClan(tag))?,
        Call::ResetDevice { name } => on(name, PlayerOrder::ResetDevice)?,
        Call::ExportAccount { name } => on(name, PlayerOrder::Export)?,
        Call::Erase { name, confirm: true } => on(name, PlayerOrder::Erase)?,
        Call::Erase { .. } => {
            return Err(Failure::bad_request(format!(
                "Erasing cannot be undone, so it needs `confirm`. {KEPT_BY_ERASURE}"
            )));
        }
        Call::Reports { before, all } => {
            ask(Command::ListComplaints { before, includes_closed: all })?
        }
        Call::Report { number } => ask(Command::ReadComplaint(number))?,
        Call::CloseReport { number } => ask(Command::CloseComplaint(number))?,

        Call::Channels {} => ask(Command::ListRegisteredRooms)?,
        Call::RegisterChannel { channel, topic } => {
            ask(Command::RegisterRoom { room: channel, topic })?
        }
        Call::UnregisterChannel { channel } => ask(Command::UnregisterRoom(channel))?,
        Call::Op { channel, name } => set_operator(channel, name, true)?,
        Call::Deop { channel, name } => set_operator(channel, name, false)?,

        Call::Queues { skip } => ask(Command::ListQueues { skipped_tickets: skip.unwrap_or(0) })?,
        Call::Why { name } => on(name, PlayerOrder::ExplainWait)?,
        Call::Arrivals { queue } => return export::arrivals(caller, queue, wants_json),
        Call::Lobbies { skip } => ask(Command::ListLobbyOverviews { skipped: skip.unwrap_or(0) })?,

        Call::Ladders {} => ask(Command::Rating(RatingCommand::ListLadders))?,
        Call::Ladder { ladder, start, count, season } => {
            ask(Command::Rating(RatingCommand::Page {
                ladder,
                season,
                skipped: start.saturating_sub(1),
                count,
            }))?
        }
        Call::Ratings { name } => {
            ask(Command::Rating(RatingCommand::Ratings(UserKey::Name(name))))?
        }
        Call::Calibration { ladder } => ask(Command::ListPredictions { ladder })?,
        Call::NewSeason { ladder, ending } => ask(Command::BeginSeason { ladder, ending })?,
        Call::Matches { player, ladder, before } => {
            let player = match player
                .map(|name| on_player(&caller, name, PlayerOrder::Describe))
                .transpose()?
            {
                Some(Reply::Player(sheet)) => Some(sheet.summary.account.person.id),
                _ => None,
            };
            ask(Command::ListMatches(MatchQuery { player, ladder, before }))?
        }
        Call::Disputes { after } => ask(Command::ListDisputes { after })?,
        Call::Rule { number, outcome, replaces } => {
            let seen = match replaces.as_deref() {
                None => SeenRuling::Unstated,
                Some("unruled") => SeenRuling::Unruled,
                Some(text) => SeenRuling::Outcome(text.parse()?),
            };
            ask(Command::Rule(number, outcome.parse()?, seen))?
        }
        Call::VoidPlayer { name } => on(name, PlayerOrder::VoidMatches)?,

        Call::IssueToken { external_id, name, address } => {
            ask(Command::IssueToken { login: ExternalLogin { id: external_id, name }, address })?
        }
        Call::StartMatch { queue, teams } => {
            let queue = queue.parse().map_or(QueueKey::Name(queue), |id| QueueKey::Id(QueueId(id)));
            ask(Command::StartMatch { queue, teams: teams.into_iter().map(Team::names).collect() })?
        }
        Call::Allocations { after, wait } => {
            let list = move || Command::ListAllocations { after };
            return admin.long_polls.allocations.run(&caller, wait, list);
        }
        Call::AssignServer { match_id, address, data } => {
            ask(Command::AssignServer(MatchId(match_id), GameServer { address, data }))?
        }
        Call::RefuseMatch { match_id } => ask(Command::RefuseMatch(MatchId(match_id)))?,
        Call::ReportResult { match_id, outcome } => {
            ask(Command::ReportHosted(MatchId(match_id), outcome.parse()?))?
        }
        Call::Events { after, wait } => {
            return admin.long_polls.events.run(&caller, wait, move || Command::ReadFeed { after });
        }

        Call::Recordings { lobby, player, before } => {
            let [lobby_name, player_name] =
                [lobby, player].map(|text| search_key(&text.unwrap_or_default()));
            let before = before
                .map(|id| start_of_recording(&caller, id).map(|millis| (millis, id)))
                .transpose()?;
            ask(Command::FindRecordings(RecordingQuery {
                lobby_name,
                player_name,
                before,
                reader: Reader::Staff,
                ..Default::default()
            }))?
        }
        Call::Scene { id } => {
            return start_of_recording(&caller, id).and_then(|_| scenes::replay(&caller, id));
        }
        Call::Streams { skip } => scenes::list(&caller, skip.unwrap_or(0))?,
        Call::Watch { id, join } => return scenes::follow(caller, id, join),

        Call::ImportAccounts { file, encoding, dry_run, keep_lookalikes } => {
            let table = TableUpload { file, encoding, dry_run };
            import::accounts(&caller, upload, table, keep_lookalikes)?
        }
        Call::ImportRelationships(table) => import::relationships(&caller, upload, table)?,
        Call::ImportRatings(table) => import::ratings(&caller, upload, table)?,
        Call::ImportBans(table) => import::bans(&caller, upload, table)?,
        Call::ImportRecordings(_) => import::recording(&caller, request)?,
        Call::ExportAccounts { hashes } => {
            return export::accounts(caller, hashes, wants_json);
        }
        Call::ExportRelationships {} => return export::relationships(caller, wants_json),
        Call::ExportRatings {} => return export::ratings(caller, wants_json),

        Call::SignIn { name, password } => sign_in(&caller, name, &password)?,
        Call::SignOut {} => ask(Command::SignOut(caller.pass.clone().unwrap_or_default()))?,
        Call::Whoami {} => views::principal(by),
    };
    Ok(Answer::json(StatusCode::OK, &value))
}

fn on_player(caller: &ApiCaller, name: String, order: PlayerOrder) -> Result<Reply, Failure> {
    caller.ask(Command::OnPlayer(UserKey::Name(name.clone()), order)).map_err(|refusal| {
        match refusal {
            Refusal::NoUser => {
                Failure::new(StatusCode::NOT_FOUND, format!("no account is named {name:?}"))
            }
            other => other.into(),
        }
    })
}

fn end_of(minutes: Option<NonZeroU32>) -> Timestamp {
    let time = minutes.map(|minutes| Duration::from_mins(minutes.get().into()));
    time.map_or(Timestamp::NEVER, |time| views::now() + time)
}

fn start_of_recording(caller: &ApiCaller, id: Uuid) -> Result<i64, Failure> {
    let query = RecordingQuery { id: Some(id), reader: Reader::Staff, ..Default::default() };
    match caller.ask(Command::FindRecordings(query))? {
        Reply::Recordings(found) if !found.is_empty() => Ok(found[0].started_millis),
        _ => Err(Failure::new(StatusCode::NOT_FOUND, "No such recording")),
    }
}

fn sign_in(caller: &ApiCaller, name: String, password: &str) -> Result<Value, Failure> {
    caller.ask(Command::SignIn(name, Password::from_plain(password))).map(views::of).map_err(
        |refusal| match refusal {
            Refusal::NoUser | Refusal::WrongPassword | Refusal::NameCase(_) => {
                Failure::unauthorized("Wrong name or password")
            }
            other => other.into(),
        },
    )
}
