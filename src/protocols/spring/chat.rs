//! Status, channels, and every kind of message.

use std::fmt::Write;

use super::line::{Line, Words};
use super::roster::Roster;
use super::session::{Handled, Malformed, Talk, Viewer};
use super::text::{Sentence, Word};
use super::{autohost, battle_lines, coordinator, skill_service};
use muster_model::{
    Channel, ChatCommand, Command, Message, Push, Refusal, Reply, StatusEdit, UserId,
};

const NAMES_PER_LINE: usize = 100;

pub fn command(talk: &mut Talk, line: &Line) -> Option<Handled> {
    let (words, is_action) = (&mut Words(line.arguments), line.command.ends_with("EX"));
    Some(match line.command {
        "MYSTATUS" => words.bits().map(|bits| {
            let (is_in_game, is_away) = (Some(bits & 1 != 0), Some(bits & 2 != 0));
            talk.order(Command::SetStatus(StatusEdit {
                is_in_game,
                is_away,
                ..StatusEdit::default()
            }));
        }),
        "JOIN" => words.name().map(|room| join(talk, room)),
        "LEAVE" => words.name().map(|room| talk.order(Command::Chat(ChatCommand::LeaveRoom(room)))),
        "CHANNELS" => list(talk),
        "SAY" | "SAYEX" => say_in_channel(talk, words, is_action),
        "SAYPRIVATE" | "SAYPRIVATEEX" => say_private(talk, words, line.command, is_action),
        "SAYBATTLE" | "SAYBATTLEEX" => say_in_battle(talk, words, is_action, None),
        "SAYBATTLEPRIVATE" | "SAYBATTLEPRIVATEEX" => words.word().and_then(|name| {
            let member = talk.spring.roster.find(name).unwrap_or(UserId::MAX);
            say_in_battle(talk, words, is_action, Some(member))
        }),
        "RING" => words.word().map(|name| {
            let roster = &talk.spring.roster;
            if let Some(user) = roster.find(name) {
                let origin = words.word().ok().and_then(|name| roster.find(name));
                talk.order(Command::Chat(ChatCommand::Ring { user, origin }));
            }
        }),
        "GETCHANNELMESSAGES" => Ok(()),
        _ => return None,
    })
}

fn is_own_battle_channel(talk: &Talk, name: &str) -> bool {
    talk.client.session.has_channels
        && talk.battle().is_some_and(|battle| battle_lines::channel(battle.id) == name)
}

fn join(talk: &mut Talk, room: String) {
    if is_own_battle_channel(talk, &room) {
        return;
    }
    talk.ask(Command::Chat(ChatCommand::JoinRoom(room.clone())), move |talk, result| {
        match (result, talk.user()) {
            (Ok(Reply::Room(view)), Some(user)) => {
                let lines =
                    entry_lines(&talk.spring.roster, &view.name, user, view.members.into_iter());
                lines.lines().for_each(|line| talk.say(format_args!("{line}")));
            }
            (Err(refusal), _) => talk.say(format_args!("JOINFAILED {room} {refusal}")),
            _ => {}
        }
    });
}

pub fn entry_lines(
    roster: &Roster,
    room: &str,
    user: UserId,
    members: impl Iterator<Item = UserId>,
) -> String {
    let name = roster.name(user);
    // There are no topics, so the joiner stands as the author of the empty one.
    let mut lines = format!("JOIN {room}\nJOINED {room} {name}\nCHANNELTOPIC {room} {name}\n");
    for names in Vec::from_iter(members.map(|member| roster.name(member))).chunks(NAMES_PER_LINE) {
        _ = writeln!(lines, "CLIENTS {room} {}", names.join(" "));
    }
    lines
}

fn list(talk: &mut Talk) -> Handled {
    talk.ask(Command::Chat(ChatCommand::ListRooms), |talk, result| {
        if let Ok(Reply::Rooms(rooms)) = result {
            rooms.iter().for_each(|(name, count)| talk.say(format_args!("CHANNEL {name} {count}")));
        }
        talk.say(format_args!("ENDOFCHANNELS"));
    });
    Ok(())
}

fn text(talk: &Talk, words: &mut Words) -> Result<String, Malformed> {
    let limit =
        if talk.client.link.is_bot() { usize::MAX } else { talk.spring.settings.chat_characters };
    Ok(words.rest()?.chars().take(limit).collect())
}

/// A refusal is shown, unless it is for speaking where one is not.
fn speak(talk: &mut Talk, command: ChatCommand) {
    talk.ask(Command::Chat(command), |talk, result| match result {
        Ok(_) | Err(Refusal::NotInRoom | Refusal::NotInLobby | Refusal::NotHost) => {}
        Err(refusal) => talk.complain(&refusal),
    });
}

fn say_in_channel(talk: &mut Talk, words: &mut Words, is_action: bool) -> Handled {
    let room = words.name()?;
    if is_own_battle_channel(talk, &room) {
        return say_in_battle(talk, words, is_action, None);
    }
    text(talk, words).map(|text| speak(talk, ChatCommand::SayInRoom { room, text, is_action }))
}

fn say_in_battle(
    talk: &mut Talk,
    words: &mut Words,
    is_action: bool,
    only_to: Option<UserId>,
) -> Handled {
    let text = text(talk, words)?;
    if talk.battle().is_some() {
        speak(talk, ChatCommand::SayInLobby { text, is_action, only_to });
    }
    Ok(())
}

fn say_private(talk: &mut Talk, words: &mut Words, command: &str, is_action: bool) -> Handled {
    let (name, text) = (words.word()?, text(talk, words)?);
    let echo = format!("{command} {} {}", Word(name), Sentence(&text));
    if let Some(own @ (Roster::COORDINATOR | Roster::SKILL_SERVICE)) = talk.spring.roster.find(name)
    {
        talk.say(format_args!("{echo}"));
        match own {
            Roster::SKILL_SERVICE => skill_service::hear(talk, &text),
            _ if talk.client.link.is_bot() => autohost::hear(talk, text),
            _ => coordinator::hear(talk, &text),
        }
        return Ok(());
    }
    let command = ChatCommand::SayTo { user: talk.spring.roster.key(name), text, is_action };
    talk.ask(Command::Chat(command), move |talk, result| match result {
        Ok(_) => talk.say(format_args!("{echo}")),
        Err(refusal) => talk.complain(&refusal),
    });
    Ok(())
}

pub fn render(roster: &Roster, push: &Push, viewer: Viewer) -> Option<String> {
    Some(match push {
        Push::Said { channel, message } => said(roster, channel, message, viewer)?,
        Push::Rung(user) => format!("RING {}\n", roster.name(*user)),
        Push::RoomJoined { room, user } => format!("JOINED {room} {}\n", roster.name(*user)),
        Push::RoomLeft { room, users } => {
            users.iter().map(|&user| format!("LEFT {room} {}\n", roster.name(user))).collect()
        }
        _ => return None,
    })
}

fn said(roster: &Roster, channel: &Channel, message: &Message, viewer: Viewer) -> Option<String> {
    let (name, text) = (roster.name_of(&message.sender), Sentence(&message.text));
    let action = if message.is_action { "EX" } else { "" };
    Some(match channel {
        Channel::Room(room) => format!("SAID{action} {room} {name} {text}\n"),
        Channel::Lobby(lobby, _) => match roster.battle(*lobby).map(|_| viewer.has_channels)? {
            true => format!("SAID{action} {} {name} {text}\n", battle_lines::channel(*lobby)),
            false => format!("SAIDBATTLE{action} {name} {text}\n"),
        },
        Channel::Party(_) => return None,
        Channel::Direct(_) if roster.is_online(message.sender.id) => {
            format!("SAIDPRIVATE{action} {name} {text}\n")
        }
        // A line from a user whom the client does not know would be an inconsistency.
        Channel::Direct(_) => {
            format!("SERVERMSG Message from {name} at {}: {text}\n", message.sent_at)
        }
    })
}
