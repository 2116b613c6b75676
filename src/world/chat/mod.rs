//! Messages to a chat room, a lobby, a party or one user.

mod chat_rooms;
mod departures;
mod registered;
mod transcript;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use muster_model::{
    Caller, Channel, ChatCommand, ChatRoomView, Field, Mail, Message, Person, Problem, Push,
    Refusal, RegisteredRoom, UserId, query,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::transcript::Transcript;
use crate::context::{Changes, DONE, Outcome, TrackedMap};
use crate::presence::check_mute;
use crate::{lobbies, parties, presence, store, throttle};

pub use self::chat_rooms::{repeat_rooms, restore};
pub use self::departures::{complete_departure, complete_departures, tell_of_batch};
pub use self::registered::{edit_room, load_registered, reload_topics};
pub use self::transcript::{Conversation, forget_lines_of, note_message, quote, sweep_transcript};

const TEXT_CHARACTERS_MAX: usize = 4096;

pub trait Scope: lobbies::Scope {
    fn chat(&self) -> &Chat;
    fn chat_mut(&mut self) -> &mut Chat;
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Chat {
    /// By user, the chat rooms that they are in.
    joined: TrackedMap<UserId, Vec<Arc<str>>>,
    /// The same by chat room, for those that have members.
    members: BTreeMap<Arc<str>, Vec<UserId>>,
    /// A copy of what the store has committed.
    registered: BTreeMap<Arc<str>, RegisteredRoom>,
    transcript: Transcript,
    /// Users who are offline, but still in their chat rooms and on every client's list of users.
    departing: BTreeSet<UserId>,
    has_departure_timer: bool,
    /// By user, the last stored message that has been delivered.
    mail_seen: FxHashMap<UserId, i64>,
}

impl Chat {
    pub fn members(&self, room: &str) -> &[UserId] {
        self.members.get(room).map_or(&[], Vec::as_slice)
    }

    pub fn joined(&self, user: UserId) -> &[Arc<str>] {
        self.joined.get(&user).map_or(&[], Vec::as_slice)
    }

    pub fn take_changes(&mut self, changes: &mut Changes) {
        changes.users.extend(self.joined.take_changed());
    }
}

pub fn run(cx: &mut impl Scope, from: Caller, user: UserId, command: ChatCommand) -> Outcome {
    match command {
        ChatCommand::ListRooms => chat_rooms::list(cx),
        ChatCommand::JoinRoom(name) => chat_rooms::join(cx, from, user, &name),
        ChatCommand::LeaveRoom(name) => chat_rooms::leave(cx, user, &name),
        ChatCommand::SetTopic { room, topic } => {
            registered::set_topic(cx, from, user, &room, topic)
        }
        ChatCommand::KickFromRoom { room, user: target } => {
            presence::find_user(cx, from, target, move |cx, user, target| {
                registered::kick(cx, from, user, room, target)
            })
        }
        ChatCommand::SayInRoom { room, text, is_action } => {
            let ChatRoomView { name, members, .. } = cx.chat().view(user, &room)?;
            say(cx, members, Channel::Room(name), compose(cx, user, text, is_action)?)
        }
        ChatCommand::SayInLobby { text, is_action, only_to } => {
            let lobby = lobbies::lobby_of(cx, user)?;
            Refusal::NotHost.unless(only_to.is_none() || lobby.host_id() == Some(user))?;
            let audience = lobby.audience().filter(|&id| only_to.is_none_or(|only| only == id));
            let channel = Channel::Lobby(lobby.id, lobby.match_id);
            say(cx, audience.collect(), channel, compose(cx, user, text, is_action)?)
        }
        ChatCommand::SayInParty { text } => {
            let party = parties::party_of(cx, user)?;
            say(cx, party.member_ids(), Channel::Party(party.id), compose(cx, user, text, false)?)
        }
        ChatCommand::SayTo { user: to, text, is_action } => {
            presence::find_user(cx, from, to, move |cx, user, to| {
                say_to(cx, from, to, compose(cx, user, text, is_action)?)
            })
        }
        ChatCommand::Ring { user: target, origin } => {
            check_mute(cx, user)?;
            let is_bot = cx.presence().view(user).status.is_bot;
            let origin = origin.filter(|&id| is_bot && cx.presence().get(id).is_some());
            let origin = origin.unwrap_or(user);
            if !cx.presence().ignores(target, origin) {
                presence::push(cx, [target], Push::Ring(origin));
            }
            DONE
        }
    }
}

pub fn check_speech(cx: &impl Scope, user: UserId, text: &str) -> Result<(), Refusal> {
    Field::Content.refuse(Problem::of_text(text, TEXT_CHARACTERS_MAX))?;
    check_mute(cx, user)
}

/// Mail is deleted after it is sent, so a crash in between repeats it and does not lose it.
pub fn deliver_mail(cx: &mut impl Scope, user: UserId) {
    if !cx.presence().is_reachable(user) {
        return;
    }
    store::submit(cx, query::ReadMail(user), move |cx, result| {
        let (true, Ok(mut mail)) = (cx.presence().is_reachable(user), result) else { return };
        mail.retain(|letter| Some(&letter.id) > cx.chat().mail_seen.get(&user));
        let Some(through) = mail.last().map(|letter| letter.id) else { return };
        cx.chat_mut().mail_seen.insert(user, through);
        for Mail { message, .. } in mail {
            let channel = Channel::Direct(cx.presence().person(user));
            let sender = message.sender.id;
            note_message(cx, Conversation::between(sender, user), sender, &message.text, &[user]);
            presence::push(cx, [user], Push::Said { channel, message });
        }
        store::save(cx, query::DeleteMail { user, through });
    });
}

/// For a listed user who is no longer present.
pub fn remove_user(cx: &mut impl Scope, user: UserId) {
    cx.chat_mut().mail_seen.remove(&user);
    departures::begin(cx, user);
}

fn compose(
    cx: &impl Scope,
    user: UserId,
    text: String,
    is_action: bool,
) -> Result<Message, Refusal> {
    check_speech(cx, user, &text)?;
    Ok(Message { sender: cx.presence().person(user), text, is_action, sent_at: cx.clock() })
}

fn say(cx: &mut impl Scope, mut to: Vec<UserId>, channel: Channel, message: Message) -> Outcome {
    to.retain(|&listener| !cx.presence().ignores(listener, message.sender.id));
    if matches!(channel, Channel::Direct(_) | Channel::Party(_)) {
        throttle::charge_private_message(cx, &to, message.text.len() as u32);
    }
    let place = match &channel {
        Channel::Room(name) => Conversation::Room(name.clone()),
        Channel::Lobby(lobby, _) => Conversation::Lobby(*lobby),
        Channel::Party(party) => Conversation::Party(*party),
        Channel::Direct(listener) => Conversation::between(message.sender.id, listener.id),
    };
    note_message(cx, place, message.sender.id, &message.text, &to);
    presence::push(cx, to, Push::Said { channel, message });
    DONE
}

fn say_to(cx: &mut impl Scope, from: Caller, to: Person, message: Message) -> Outcome {
    Refusal::Offline.unless(!to.is_platform_account())?;
    if cx.presence().is_reachable(to.id) {
        return say(cx, vec![to.id], Channel::Direct(to), message);
    }
    store::ask(cx, from, query::StoreMail { to: to.id, message }, move |cx, is_kept| {
        Refusal::MailboxFull.unless(is_kept)?;
        // The user may have logged in meanwhile, too early to find the message.
        deliver_mail(cx, to.id);
        DONE
    })
}
