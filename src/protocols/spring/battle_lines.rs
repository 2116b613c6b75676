//! Encodes the server's messages about battles.

use std::fmt::Write;

use super::roster::Roster;
use super::session::{Connection, Recipient};
use super::text::{Sentence, Word};
use super::{battle_status, chat};
use muster_model::{
    Ai, EngineSetup, LobbyEntry, LobbyId, LobbyView, Push, Refusal, SetupEdit, UserView,
};

pub fn channel(battle: LobbyId) -> String {
    format!("__battle__{battle}")
}

fn text(field: &Option<String>) -> Sentence<'_> {
    Sentence(field.as_deref().unwrap_or_default())
}

/// `BATTLEOPENED`, in two parts. Between them goes the host's address, which depends on the reader.
pub fn opened(roster: &Roster, battle: &LobbyView, has_channels: bool) -> Option<[String; 2]> {
    let settings = &battle.settings;
    let (engine, founder) = (settings.engine.as_ref()?, roster.name(battle.host_id()?));
    let (kind, has_password) = (u8::from(engine.is_replay), u8::from(settings.password.is_some()));
    let suffix = if has_channels { format!("\t{}", channel(battle.id)) } else { String::new() };
    let after = format!(
        " {} {} {has_password} {} {} {}\t{}\t{}\t{}\t{}{suffix}\n",
        engine.port,
        engine.players_max,
        engine.rank_min,
        engine.map_hash,
        Sentence(&engine.name),
        Sentence(&engine.version),
        text(&settings.map),
        Sentence(&settings.name),
        text(&settings.game_name),
    );
    Some([format!("BATTLEOPENED {} {kind} 0 {founder} ", battle.id), after])
}

pub fn info(battle: &LobbyView) -> String {
    let Some(engine) = &battle.settings.engine else { return String::new() };
    let (is_locked, map) = (u8::from(battle.settings.is_locked), text(&battle.settings.map));
    let EngineSetup { spectator_count, map_hash, .. } = engine;
    format!("UPDATEBATTLEINFO {} {spectator_count} {is_locked} {map_hash} {map}\n", battle.id)
}

pub fn status(roster: &Roster, user: &UserView) -> String {
    let (status, colour) = battle_status::encode(&user.slot);
    format!("CLIENTBATTLESTATUS {} {status} {colour}\n", roster.name(user.person.id))
}

pub fn say_joined(conn: &mut Connection, battle: &LobbyView) {
    let hash = battle.settings.engine.as_ref().map_or(0, |engine| engine.game_hash);
    let has_channels = conn.client.session.has_channels;
    let suffix = if has_channels { format!(" {}", channel(battle.id)) } else { String::new() };
    conn.client.session.tag = conn.client.session.join_tag.take();
    conn.say(format_args!("JOINBATTLE {} {hash}{suffix}", battle.id));
}

pub fn say_join_failed(conn: &mut Connection, refusal: &Refusal) {
    let reason = match refusal {
        Refusal::LobbyLocked => "Battle locked".to_owned(),
        Refusal::NoLobby => "No such battle".to_owned(),
        other => reason(other),
    };
    conn.client.session.tag = conn.client.session.join_tag.take();
    conn.say(format_args!("JOINBATTLEFAILED {}", Sentence(&reason)));
}

pub fn reason(refusal: &Refusal) -> String {
    match refusal {
        Refusal::AlreadyInLobby | Refusal::AlreadyAMember => "Already in a battle".to_owned(),
        other => other.to_string(),
    }
}

/// Finishes the sequence for a founder or a joiner. Its first lines came with the broadcast.
pub fn enter(conn: &mut Connection, LobbyEntry { lobby, users, setup, .. }: &LobbyEntry) {
    if conn.spring.roster.battle(lobby.id).is_none() {
        return;
    }
    let is_founder = lobby.host_id() == conn.user();
    if is_founder {
        conn.client.session.tag = conn.client.session.join_tag;
        conn.say(format_args!("OPENBATTLE {}", lobby.id));
        say_joined(conn, lobby);
    }
    let roster = &conn.spring.roster;
    let mut lines = set_tags(setup.tags.iter());
    lines.extend(users.iter().filter(|_| !is_founder).map(|user| status(roster, user)));
    lines.extend(setup.ais.iter().map(|ai| add_ai(roster, lobby.id, ai)));
    lines.extend(setup.start_areas.iter().map(|(team, area)| start_area(*team, *area)));
    lines.push_str(&words("DISABLEUNITS", &setup.disabled_units));
    lines.push_str("REQUESTBATTLESTATUS\n");
    if let Some(user) = conn.user().filter(|_| conn.client.session.has_channels) {
        lines.push_str(&chat::entry_lines(
            roster,
            &channel(lobby.id),
            None,
            user,
            lobby.audience(),
        ));
    }
    conn.write(&lines);
}

/// The subject is the member who left, or the founder whose setup changed.
pub fn render(roster: &Roster, push: &Push, recipient: Recipient) -> Option<String> {
    let in_channel =
        |lobby| roster.battle(lobby).filter(|_| recipient.has_channels).map(|_| channel(lobby));
    Some(match push {
        Push::UserChanged { before, after, .. }
            if before.lobby == after.lobby && before.slot != after.slot =>
        {
            roster.battle(after.lobby?).map(|_| status(roster, after))?
        }
        Push::MemberJoined { lobby, user, .. } => {
            format!("JOINED {} {}\n", in_channel(*lobby)?, roster.name(user.person.id))
        }
        Push::MemberLeft { lobby, user } => {
            format!("LEFT {} {}\n", in_channel(*lobby)?, roster.name(user.id))
        }
        Push::Kicked(lobby) => roster.battle(*lobby).map(|_| "FORCEQUITBATTLE\n".to_owned())?,
        Push::JoinRequested { user, address } => {
            let address = address.map_or("*".to_owned(), |address| address.to_string());
            format!("JOINBATTLEREQUEST {} {address}\n", roster.name(*user))
        }
        Push::SetupEdited { lobby, edit } => {
            roster.battle(*lobby).and_then(|_| setup_edit(roster, *lobby, edit, recipient))?
        }
        _ => return None,
    })
}

fn setup_edit(
    roster: &Roster,
    battle: LobbyId,
    edit: &SetupEdit,
    recipient: Recipient,
) -> Option<String> {
    Some(match edit {
        SetupEdit::SetTags(tags) => set_tags(tags.iter().map(|(key, value)| (key, value))),
        SetupEdit::RemoveTags(keys) => words("REMOVESCRIPTTAGS", keys),
        SetupEdit::AddAi(ai) => add_ai(roster, battle, ai),
        SetupEdit::UpdateAi { name, status, colour } => {
            format!("UPDATEBOT {battle} {} {status} {colour}\n", Word(name))
        }
        SetupEdit::RemoveAi(name) => format!("REMOVEBOT {battle} {}\n", Word(name)),
        // An autohost has applied the other edits already, and treats an echo as an error.
        _ if recipient.is_subject => return None,
        SetupEdit::SetStartArea(team, area) => start_area(*team, *area),
        SetupEdit::RemoveStartArea(team) => format!("REMOVESTARTRECT {team}\n"),
        SetupEdit::DisableUnits(units) => words("DISABLEUNITS", units),
        SetupEdit::EnableUnits(units) => words("ENABLEUNITS", units),
        SetupEdit::EnableAllUnits => "ENABLEALLUNITS\n".to_owned(),
    })
}

fn add_ai(roster: &Roster, battle: LobbyId, ai: &Ai) -> String {
    let (name, owner, library) = (Word(&ai.name), roster.name(ai.owner), Sentence(&ai.library));
    format!("ADDBOT {battle} {name} {owner} {} {} {library}\n", ai.status, ai.colour)
}

fn start_area(team: u8, [left, top, right, bottom]: [i32; 4]) -> String {
    format!("ADDSTARTRECT {team} {left} {top} {right} {bottom}\n")
}

/// Gives no line for an empty list, since clients would refuse it.
fn set_tags<'a>(tags: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    let tags =
        Vec::from_iter(tags.map(|(key, value)| Sentence(&format!("{key}={value}")).to_string()));
    if tags.is_empty() { String::new() } else { format!("SETSCRIPTTAGS {}\n", tags.join("\t")) }
}

fn words<'a>(command: &str, words: impl IntoIterator<Item = &'a String>) -> String {
    let mut line = String::new();
    words.into_iter().for_each(|word| _ = write!(line, " {}", Word(word)));
    if line.is_empty() { line } else { format!("{command}{line}\n") }
}
