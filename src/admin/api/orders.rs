//! What each call asks of the server.

use std::io::Read;
use std::time::Duration;

use serde_json::{Value, json};
use uuid::Uuid;

use super::call::{KEPT_BY_ERASURE, Sentence};
use super::{Call, Failure, Visit, export, import, scenes, views};
use crate::admin::exchange::Answer;

use muster_model::{
    MatchQuery, Moderation, OperatorCommand as Order, Password, PlayerOrder, RatingCommand, Reader,
    RecordingQuery, Refusal, Reply, Timestamp, UserKey, search_key,
};
use muster_wire::http::Status;

pub fn run<'a>(
    visit: Visit<'a>,
    call: Call,
    (upload, upload_tail): (&[u8], &mut dyn Read),
    wants_json: bool,
) -> Result<Answer<'a>, Failure> {
    let ask = |order| Ok::<_, Failure>(views::of(visit.ask(order)?));
    let on = |name: String, order| on_player(&visit, name, order).map(views::of);
    let moderate = |name, action| on(name, PlayerOrder::Moderate(action));
    let lifted = Timestamp::default();
    let value = match call {
        Call::Status {} => views::status(visit.office),
        Call::History { after } => {
            return Ok(Answer::json(Status::OK, &visit.office.history.after(after.unwrap_or(0))));
        }
        Call::Reload {} => {
            Refusal::NotAdmin.unless(visit.by.is_admin())?;
            let refused =
                |error| Failure::new(Status::CONFLICT, format!("Nothing was reloaded: {error:#}"));
            json!({ "needs_restart": visit.office.plant.reload(visit.by.clone()).map_err(refused)? })
        }
        Call::Nodes {} => ask(Order::ListNodes)?,
        Call::HandOver {} => {
            Refusal::NotAdmin.unless(visit.by.is_admin())?;
            let refused = || {
                Failure::new(
                    Status::CONFLICT,
                    "This node is not the home, or no other can take over now",
                )
            };
            visit.office.plant.hand_over(visit.by.clone()).then(|| json!({})).ok_or_else(refused)?
        }
        Call::Announce { text } => ask(Order::Announce(text))?,
        Call::Audit { before } => ask(Order::ListAudit { before })?,

        Call::Players { search } => ask(Order::FindPlayers(search.unwrap_or_default()))?,
        Call::Player { name } => on(name, PlayerOrder::Describe)?,
        Call::AddAccount { name, role, password } => {
            ask(Order::CreateAccount { name, role, password: Password::from_plain(&password) })?
        }
        Call::SetPassword { name, password } => {
            on(name, PlayerOrder::SetPassword(Password::from_plain(&password)))?
        }
        Call::Grant { name, role } => moderate(name, Moderation::Grant(role))?,
        Call::Revoke { name, role } => moderate(name, Moderation::Revoke(role))?,
        Call::Kick { name } => on(name, PlayerOrder::Kick)?,
        Call::Ban(ban) => moderate(ban.name.clone(), Moderation::BanUntil(end_of(&ban)))?,
        Call::Unban { name } => moderate(name, Moderation::BanUntil(lifted))?,
        Call::Mute(mute) => moderate(mute.name.clone(), Moderation::MuteUntil(end_of(&mute)))?,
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
            ask(Order::ListComplaints { before, includes_closed: all })?
        }
        Call::CloseReport { number } => ask(Order::CloseComplaint(number))?,

        Call::Queues {} => ask(Order::ListQueues)?,
        Call::Why { name } => on(name, PlayerOrder::ExplainWait)?,
        Call::Arrivals { queue } => return export::arrivals(visit, queue, wants_json),
        Call::Lobbies { skip } => ask(Order::ListGatherings { skipped: skip.unwrap_or(0) })?,

        Call::Ladders {} => ask(Order::Rating(RatingCommand::ListLadders))?,
        Call::Ladder { ladder, start, count, season } => ask(Order::Rating(RatingCommand::Page {
            ladder,
            season,
            skipped: start.saturating_sub(1),
            count,
        }))?,
        Call::Ratings { name } => ask(Order::Rating(RatingCommand::Ratings(UserKey::Name(name))))?,
        Call::Calibration { ladder } => ask(Order::ListGuesses { ladder })?,
        Call::NewSeason { ladder } => ask(Order::BeginSeason { ladder })?,
        Call::Matches { player, ladder, before } => {
            let player = match player
                .map(|name| on_player(&visit, name, PlayerOrder::Describe))
                .transpose()?
            {
                Some(Reply::Player(sheet)) => Some(sheet.summary.account.person.id),
                _ => None,
            };
            ask(Order::ListMatches(MatchQuery { player, ladder, before }))?
        }
        Call::Disputes { after } => ask(Order::ListDisputes { after })?,
        Call::Rule { number, outcome } => ask(Order::Rule(number, outcome.parse()?))?,
        Call::VoidPlayer { name } => on(name, PlayerOrder::VoidMatches)?,

        Call::Recordings { lobby, player, before } => {
            let [lobby_name, player_name] =
                [lobby, player].map(|text| search_key(&text.unwrap_or_default()));
            let before = before
                .map(|id| start_of_recording(&visit, id).map(|millis| (millis, id)))
                .transpose()?;
            ask(Order::FindRecordings(RecordingQuery {
                lobby_name,
                player_name,
                before,
                reader: Reader::Staff,
                ..Default::default()
            }))?
        }
        Call::Scene { id } => {
            return start_of_recording(&visit, id).and_then(|_| scenes::replay(&visit, id));
        }
        Call::Streams { skip } => scenes::list(&visit, skip.unwrap_or(0))?,
        Call::Watch { id, join } => return scenes::follow(visit, id, join),

        Call::ImportAccounts { encoding, keep_lookalikes, .. } => {
            import::accounts(&visit, upload, encoding, keep_lookalikes)?
        }
        Call::ImportRatings { encoding, .. } => import::ratings(&visit, upload, encoding)?,
        Call::ImportRecordings(_) => import::recording(&visit, upload.chain(upload_tail))?,
        Call::ExportAccounts { hashes } => {
            return export::accounts(visit, hashes, wants_json);
        }
        Call::ExportRatings {} => return export::ratings(visit, wants_json),

        Call::SignIn { name, password } => sign_in(&visit, name, &password)?,
        Call::SignOut {} => ask(Order::SignOut(visit.pass.clone().unwrap_or_default()))?,
        Call::Whoami {} => views::mandate(&visit.by),
    };
    Ok(Answer::json(Status::OK, &value))
}

fn on_player(visit: &Visit, name: String, order: PlayerOrder) -> Result<Reply, Failure> {
    visit.ask(Order::OnPlayer(UserKey::Name(name.clone()), order)).map_err(
        |refusal| match refusal {
            Refusal::NoUser => {
                Failure::new(Status::NOT_FOUND, format!("no account is named {name:?}"))
            }
            other => other.into(),
        },
    )
}

fn end_of(sentence: &Sentence) -> Timestamp {
    let time = sentence.minutes.map(|minutes| Duration::from_mins(minutes.get().into()));
    time.map_or(Timestamp::NEVER, |time| views::now() + time)
}

fn start_of_recording(visit: &Visit, id: Uuid) -> Result<i64, Failure> {
    let query = RecordingQuery { id: Some(id), reader: Reader::Staff, ..Default::default() };
    match visit.ask(Order::FindRecordings(query))? {
        Reply::Recordings(found) if !found.is_empty() => Ok(found[0].started_millis),
        _ => Err(Failure::new(Status::NOT_FOUND, "No such recording")),
    }
}

fn sign_in(visit: &Visit, name: String, password: &str) -> Result<Value, Failure> {
    visit.ask(Order::SignIn(name, Password::from_plain(password))).map(views::of).map_err(
        |refusal| match refusal {
            Refusal::NoUser | Refusal::WrongPassword | Refusal::NameCase(_) => {
                Failure::new(Status::UNAUTHORIZED, "Wrong name or password")
            }
            other => other.into(),
        },
    )
}
