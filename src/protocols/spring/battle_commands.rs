//! Handles battle commands. Most are ignored outside a battle, or from a mere member.

use super::line::{Line, Words};
use super::session::{Connection, Handled, Malformed};
use super::text::Sentence;
use super::{battle_lines, battle_status};
use muster_model::{
    Ai, Command, EngineSetup, LobbyCommand, LobbyEdit, LobbySettings, Refusal, Reply, Secret,
    SetupEdit, SlotEdit, UserId,
};

const HANDICAP_MAX: u8 = 100;

pub fn command(conn: &mut Connection, line: &Line) -> Option<Handled> {
    let words = &mut Words(line.arguments);
    let order = match line.command {
        "OPENBATTLE" => return Some(open(conn, words)),
        "JOINBATTLE" => return Some(join(conn, line.arguments)),
        "MYBATTLESTATUS" => return Some(set_own_status(conn, words)),
        "c.battle.queue_status" => return Some(list_waiting(conn)),
        "LEAVEBATTLE" => Ok(Some(LobbyCommand::Leave)),
        "UPDATEBATTLEINFO" => update_info(words).map(Some),
        "JOINBATTLEACCEPT" | "JOINBATTLEDENY" | "KICKFROMBATTLE" | "FORCETEAMNO"
        | "FORCEALLYNO" | "FORCETEAMCOLOR" | "HANDICAP" | "FORCESPECTATORMODE" => {
            words.word().and_then(|name| {
                let member = conn.spring.roster.find(name);
                let order = about_member(line.command, member.unwrap_or(UserId::MAX), words)?;
                Ok(member.map(|_| order))
            })
        }
        other => {
            setup_edit(other, words).transpose()?.map(|edit| Some(LobbyCommand::EditSetup(edit)))
        }
    };
    Some(order.map(|order| {
        // The lobby of a relay match is no battle, and these commands must not reach it.
        if let Some(order) = order.filter(|_| conn.battle().is_some()) {
            conn.ask(Command::Lobby(order), |conn, result| {
                if let Err(refusal @ Refusal::Muted { .. }) = result {
                    conn.complain(&refusal);
                }
            });
        }
    }))
}

/// Parses a battle's password. Clients write "no password" in several ways.
fn password(word: &str) -> Option<Secret> {
    (!["", "*", "empty"].contains(&word)).then(|| Secret::new(word))
}

fn open(conn: &mut Connection, words: &mut Words) -> Handled {
    let (kind, nat, password) = (words.number::<u8>()?, words.word()?, password(words.word()?));
    let (port, players_max, game_hash) = (words.number()?, words.number()?, words.number()?);
    let (rank_min, map_hash) = (words.number()?, words.number()?);
    let [name, version, map, title, game, ..] = Vec::from_iter(words.rest()?.split('\t'))[..]
    else {
        return Err(Malformed);
    };
    let engine = EngineSetup {
        name: name.to_owned(),
        version: version.to_owned(),
        address: conn.client.link.address,
        lan_address: conn.client.session.lan_address,
        server_address: conn.spring.room_address.host.clone(),
        port,
        is_replay: kind == 1,
        players_max,
        rank_min,
        spectator_count: 0,
        game_hash,
        map_hash,
    };
    let settings = LobbySettings {
        name: title.to_owned(),
        password,
        is_public: true,
        vets_joins: conn.client.session.vets_joins,
        game_name: Some(game.to_owned()),
        map: Some(map.to_owned()),
        engine: Some(engine),
        ..LobbySettings::default()
    };
    if conn.spring.config.only_bots_host && !conn.client.link.is_bot() {
        conn.say(format_args!("OPENBATTLEFAILED Not a bot"));
        return Ok(());
    }
    conn.client.session.join_tag = conn.client.session.tag;
    let wants_nat_help = nat != "0";
    let command = Command::Lobby(LobbyCommand::Open(Box::new(settings)));
    conn.ask(command, move |conn, result| match result {
        Ok(_) if wants_nat_help => conn.tell(format_args!(
            "SERVERMSG This server does not help with NAT traversal. Guests can join your \
             game only if UDP port {port} is open and forwarded to your computer."
        )),
        Ok(_) => {}
        Err(refusal) => {
            conn.client.session.join_tag = None;
            let reason = battle_lines::reason(&refusal);
            conn.say(format_args!("OPENBATTLEFAILED {}", Sentence(&reason)));
        }
    });
    Ok(())
}

/// `id [password] [scriptPassword]`, where the password may be nothing between two spaces.
fn join(conn: &mut Connection, arguments: &str) -> Handled {
    let mut parts = arguments.split(' ');
    let number = Words(parts.next().unwrap_or_default()).number()?;
    let password = parts.next().and_then(password);
    let secret = parts.find(|part| !part.is_empty()).map(Secret::new);
    conn.client.session.join_tag = conn.client.session.tag;
    let command = LobbyCommand::Join { number, id: None, password, secret };
    conn.ask(Command::Lobby(command), |conn, result| {
        if let Err(refusal) = result {
            battle_lines::say_join_failed(conn, &refusal);
        }
    });
    Ok(())
}

/// Teiserver keeps a line of spectators who wait for a player's place. Here it is always empty.
fn list_waiting(conn: &mut Connection) -> Handled {
    if let Some(id) = conn.battle().map(|battle| battle.id) {
        conn.say(format_args!("s.battle.queue_status {id}"));
    }
    Ok(())
}

fn set_own_status(conn: &mut Connection, words: &mut Words) -> Handled {
    let edit = battle_status::decode(words.bits()?, words.number()?);
    if conn.battle().is_some() {
        conn.ask(Command::Lobby(LobbyCommand::SetOwnSlot(edit)), |conn, result| {
            if let (Ok(Reply::User(user)), Some(_)) = (result, conn.battle()) {
                conn.write(&battle_lines::status(&conn.spring.roster, &user));
            }
        });
    }
    Ok(())
}

fn update_info(words: &mut Words) -> Result<LobbyCommand, Malformed> {
    Ok(LobbyCommand::Edit(Box::new(LobbyEdit {
        spectator_count: Some(words.number()?),
        is_locked: Some(words.number::<u8>()? != 0),
        map_hash: Some(words.number()?),
        map: Some(words.rest()?.to_owned()),
        ..LobbyEdit::default()
    })))
}

fn about_member(command: &str, user: UserId, words: &mut Words) -> Result<LobbyCommand, Malformed> {
    let mut edit = SlotEdit::default();
    match command {
        "JOINBATTLEACCEPT" => return Ok(LobbyCommand::AnswerApplication { user, refusal: None }),
        "JOINBATTLEDENY" => {
            let refusal = Some(words.rest().unwrap_or("Denied by the host").to_owned());
            return Ok(LobbyCommand::AnswerApplication { user, refusal });
        }
        "KICKFROMBATTLE" => return Ok(LobbyCommand::Kick(user)),
        "FORCETEAMNO" => edit.number = Some(words.number::<u8>()?.into()),
        "FORCEALLYNO" => edit.team = Some(words.number::<u8>()?.into()),
        "FORCETEAMCOLOR" => edit.colour = Some(words.number::<i64>()?.to_string()),
        "HANDICAP" => edit.handicap = Some(words.number::<u8>()?.min(HANDICAP_MAX)),
        _ => edit.is_player = Some(false),
    }
    Ok(LobbyCommand::SetSlot(user, edit))
}

fn setup_edit(command: &str, words: &mut Words) -> Result<Option<SetupEdit>, Malformed> {
    let list = |text: &str| Vec::from_iter(text.split_ascii_whitespace().map(str::to_owned));
    Ok(Some(match command {
        "SETSCRIPTTAGS" => {
            let tags = words.rest()?.split('\t').filter_map(|tag| tag.split_once('='));
            let tags = tags.map(|(key, value)| (key.trim().to_lowercase(), value.to_owned()));
            SetupEdit::SetTags(tags.collect())
        }
        "REMOVESCRIPTTAGS" => SetupEdit::RemoveTags(list(&words.rest()?.to_lowercase())),
        "ADDBOT" => SetupEdit::AddAi(Ai {
            name: words.name()?,
            // A placeholder. The home replaces it with the sender.
            owner: UserId::MAX,
            status: words.bits()? as i32,
            colour: words.number()?,
            library: words.rest()?.to_owned(),
        }),
        "UPDATEBOT" => SetupEdit::UpdateAi {
            name: words.name()?,
            status: words.bits()? as i32,
            colour: words.number()?,
        },
        "REMOVEBOT" => SetupEdit::RemoveAi(words.name()?),
        "ADDSTARTRECT" => SetupEdit::SetStartArea(
            words.number()?,
            [words.number()?, words.number()?, words.number()?, words.number()?],
        ),
        "REMOVESTARTRECT" => SetupEdit::RemoveStartArea(words.number()?),
        "DISABLEUNITS" => SetupEdit::DisableUnits(list(words.rest()?)),
        "ENABLEUNITS" => SetupEdit::EnableUnits(list(words.rest()?)),
        "ENABLEALLUNITS" => SetupEdit::EnableAllUnits,
        _ => return Ok(None),
    }))
}
