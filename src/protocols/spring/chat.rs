//! Commands and messages for user status, channels and chat.

use std::fmt::Write;

use super::line::{Line, Words};
use super::roster::Roster;
use super::session::{Connection, Handled, Malformed, Recipient};
use super::text::{COORDINATOR, Sentence, Word};
use super::{autohost, battle_lines, coordinator, skill_service};
use muster_model::{
    Channel, ChatCommand, ChatRoomListing, Command, Message, Push, Refusal, Reply, StatusEdit,
    UserId,
};

const NAMES_PER_LINE: usize = 100;

pub fn command(conn: &mut Connection, line: &Line) -> Option<Handled> {
    let (words, is_action) = (&mut Words(line.arguments), line.command.ends_with("EX"));
    Some(match line.command {
        "MYSTATUS" => words.bits().map(|bits| {
            let (is_in_game, is_away) = (Some(bits & 1 != 0), Some(bits & 2 != 0));
            let edit = StatusEdit { is_in_game, is_away, ..StatusEdit::default() };
            conn.order(Command::SetStatus(edit));
        }),
        "JOIN" => words.name().map(|room| join(conn, room)),
        "LEAVE" => words.name().map(|room| conn.order(Command::Chat(ChatCommand::LeaveRoom(room)))),
        "CHANNELS" => list(conn),
        "CHANNELTOPIC" => words.name().map(|room| {
            let topic = words.rest().unwrap_or_default().to_owned();
            speak(conn, ChatCommand::SetTopic { room, topic })
        }),
        "SAY" | "SAYEX" => say_in_channel(conn, words, is_action),
        "SAYPRIVATE" | "SAYPRIVATEEX" => say_private(conn, words, line.command, is_action),
        "SAYBATTLE" | "SAYBATTLEEX" => say_in_battle(conn, words, is_action, None),
        "SAYBATTLEPRIVATE" | "SAYBATTLEPRIVATEEX" => words.word().and_then(|name| {
            let member = conn.spring.roster.find(name).unwrap_or(UserId::MAX);
            say_in_battle(conn, words, is_action, Some(member))
        }),
        "RING" => words.word().map(|name| {
            let roster = &conn.spring.roster;
            if let Some(user) = roster.find(name) {
                let origin = words.word().ok().and_then(|name| roster.find(name));
                conn.order(Command::Chat(ChatCommand::Ring { user, origin }));
            }
        }),
        "GETCHANNELMESSAGES" => Ok(()),
        _ => return None,
    })
}

fn is_own_battle_channel(conn: &Connection, name: &str) -> bool {
    conn.client.session.has_channels
        && conn.battle().is_some_and(|battle| battle_lines::channel(battle.id) == name)
}

fn join(conn: &mut Connection, room: String) {
    if is_own_battle_channel(conn, &room) {
        return;
    }
    conn.ask(Command::Chat(ChatCommand::JoinRoom(room.clone())), move |conn, result| {
        match (result, conn.user()) {
            (Ok(Reply::Room(view)), Some(user)) => {
                let lines = entry_lines(
                    &conn.spring.roster,
                    &view.name,
                    view.topic.as_deref(),
                    user,
                    view.members.into_iter(),
                );
                lines.lines().for_each(|line| conn.say(format_args!("{line}")));
            }
            (Err(refusal), _) => conn.say(format_args!("JOINFAILED {room} {refusal}")),
            _ => {}
        }
    });
}

pub fn entry_lines(
    roster: &Roster,
    room: &str,
    topic: Option<&str>,
    user: UserId,
    members: impl Iterator<Item = UserId>,
) -> String {
    let name = roster.name(user);
    // The line needs an author even with no topic, and a stored topic keeps none.
    let topic = topic_line(room, if topic.is_some() { COORDINATOR } else { name }, topic);
    let mut lines = format!("JOIN {room}\nJOINED {room} {name}\n{topic}");
    for names in Vec::from_iter(members.map(|member| roster.name(member))).chunks(NAMES_PER_LINE) {
        _ = writeln!(lines, "CLIENTS {room} {}", names.join(" "));
    }
    lines
}

fn topic_line(room: &str, author: &str, topic: Option<&str>) -> String {
    format!("CHANNELTOPIC {room} {author}{}\n", last_field(topic))
}

fn last_field(text: Option<&str>) -> String {
    text.map(|text| format!(" {}", Sentence(text))).unwrap_or_default()
}

fn list(conn: &mut Connection) -> Handled {
    conn.ask(Command::Chat(ChatCommand::ListRooms), |conn, result| {
        if let Ok(Reply::Rooms(rooms)) = result {
            for ChatRoomListing { name, member_count, topic } in rooms {
                conn.say(format_args!(
                    "CHANNEL {name} {member_count}{}",
                    last_field(topic.as_deref())
                ));
            }
        }
        conn.say(format_args!("ENDOFCHANNELS"));
    });
    Ok(())
}

fn text(conn: &Connection, words: &mut Words) -> Result<String, Malformed> {
    let characters = conn.spring.config.chat_characters.get() as usize;
    let limit = if conn.client.link.is_bot() { usize::MAX } else { characters };
    Ok(words.rest()?.chars().take(limit).collect())
}

/// Shows any refusal, except that for speaking in a channel that the user has not joined.
fn speak(conn: &mut Connection, command: ChatCommand) {
    conn.ask(Command::Chat(command), |conn, result| match result {
        Ok(_) | Err(Refusal::NotInRoom | Refusal::NotInLobby | Refusal::NotHost) => {}
        Err(refusal) => conn.complain(&refusal),
    });
}

fn say_in_channel(conn: &mut Connection, words: &mut Words, is_action: bool) -> Handled {
    let room = words.name()?;
    if is_own_battle_channel(conn, &room) {
        return say_in_battle(conn, words, is_action, None);
    }
    text(conn, words).map(|text| speak(conn, ChatCommand::SayInRoom { room, text, is_action }))
}

fn say_in_battle(
    conn: &mut Connection,
    words: &mut Words,
    is_action: bool,
    only_to: Option<UserId>,
) -> Handled {
    let text = text(conn, words)?;
    if conn.battle().is_some() {
        speak(conn, ChatCommand::SayInLobby { text, is_action, only_to });
    }
    Ok(())
}

fn say_private(
    conn: &mut Connection,
    words: &mut Words,
    command: &str,
    is_action: bool,
) -> Handled {
    let (name, text) = (words.word()?, text(conn, words)?);
    let echo = format!("{command} {} {}", Word(name), Sentence(&text));
    let receiver = conn.spring.roster.find(name);
    if let Some(service @ (Roster::COORDINATOR | Roster::SKILL_SERVICE)) = receiver {
        conn.say(format_args!("{echo}"));
        match service {
            Roster::SKILL_SERVICE => skill_service::receive_message(conn, &text),
            _ if conn.client.link.is_bot() => autohost::receive_message(conn, text),
            _ => coordinator::receive_message(conn, &text),
        }
        return Ok(());
    }
    let command = ChatCommand::SayTo { user: conn.spring.roster.key(name), text, is_action };
    conn.ask(Command::Chat(command), move |conn, result| match result {
        Ok(_) => conn.say(format_args!("{echo}")),
        Err(refusal) => conn.complain(&refusal),
    });
    Ok(())
}

pub fn render(roster: &Roster, push: &Push, recipient: Recipient) -> Option<String> {
    Some(match push {
        Push::Said { channel, message } => said(roster, channel, message, recipient)?,
        Push::Ring(user) => format!("RING {}\n", roster.name(*user)),
        Push::RoomJoined { room, user } => format!("JOINED {room} {}\n", roster.name(*user)),
        Push::TopicChanged { room, author, topic } => {
            topic_line(room, author.map_or(COORDINATOR, |user| roster.name(user)), topic.as_deref())
        }
        Push::RoomLeft { room, users } => {
            users.iter().map(|&user| format!("LEFT {room} {}\n", roster.name(user))).collect()
        }
        _ => return None,
    })
}

fn said(
    roster: &Roster,
    channel: &Channel,
    message: &Message,
    recipient: Recipient,
) -> Option<String> {
    let (name, text) = (roster.name_of(&message.sender), Sentence(&message.text));
    let action = if message.is_action { "EX" } else { "" };
    Some(match channel {
        Channel::Room(room) => format!("SAID{action} {room} {name} {text}\n"),
        Channel::Lobby(lobby, _) => match roster.battle(*lobby).map(|_| recipient.has_channels)? {
            true => format!("SAID{action} {} {name} {text}\n", battle_lines::channel(*lobby)),
            false => format!("SAIDBATTLE{action} {name} {text}\n"),
        },
        Channel::Party(_) => return None,
        Channel::Direct(_) if roster.is_online(message.sender.id) => {
            format!("SAIDPRIVATE{action} {name} {text}\n")
        }
        // Clients treat a message from a user whom they do not know as an error.
        Channel::Direct(_) => {
            format!("SERVERMSG Message from {name} at {}: {text}\n", message.sent_at)
        }
    })
}
