//! Rooms, and messages to a room, a lobby, a party or one user.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::ids::{ConnectionId, LobbyId, MatchId, PartyId, Person, UserId};
use super::input::{Caller, UserKey};
use super::output::{Push, Reply};

use super::records::{Mail, Request};
use super::refusal::{Field, Problem, Refusal};
use super::throttle::costs;
use super::timestamp::Timestamp;
use super::world::{DONE, Outcome, World};

const TEXT_CHARACTERS_MAX: usize = 4096;
const ROOM_NAME_CHARACTERS_MAX: usize = 64;
const ROOMS_PER_USER_MAX: usize = 100;
const ROOMS_LISTED_MAX: usize = 5000;
/// Names that start so are left to protocols, which use them for channels of their own.
const RESERVED_PREFIX: &str = "__";

#[derive(Debug, Serialize, Deserialize)]
pub enum ChatCommand {
    ListRooms,
    /// A room exists while it has members.
    JoinRoom(String),
    LeaveRoom(String),
    SayInRoom {
        room: String,
        text: String,
        is_action: bool,
    },
    /// Only the host may speak to one member.
    SayInLobby {
        text: String,
        is_action: bool,
        only_to: Option<UserId>,
    },
    SayInParty {
        text: String,
    },
    /// It is kept if the user is offline.
    SayTo {
        user: UserKey,
        text: String,
        is_action: bool,
    },
    /// Asks for a user's attention. Only a bot may do so for another.
    Ring {
        user: UserId,
        origin: Option<UserId>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub sender: Person,
    pub text: String,
    /// As in "/me waves".
    pub is_action: bool,
    pub sent_at: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Channel {
    Room(Arc<str>),
    Lobby(LobbyId, MatchId),
    Party(PartyId),
    Direct(Person),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RoomView {
    pub name: Arc<str>,
    pub members: Vec<UserId>,
}

#[derive(Debug, Default)]
pub(super) struct Rooms {
    members: BTreeMap<Arc<str>, Vec<UserId>>,
    joined: FxHashMap<UserId, Vec<Arc<str>>>,
}

impl Rooms {
    pub fn add(&mut self, user: UserId, name: Arc<str>) {
        self.joined.entry(user).or_default().push(name.clone());
        self.members.entry(name).or_default().push(user);
    }

    pub fn members(&self, room: &str) -> &[UserId] {
        self.members.get(room).map_or(&[], Vec::as_slice)
    }

    pub fn joined(&self, user: UserId) -> &[Arc<str>] {
        self.joined.get(&user).map_or(&[], Vec::as_slice)
    }

    pub fn take_joined(&mut self, user: UserId) -> Vec<Arc<str>> {
        self.joined.remove(&user).unwrap_or_default()
    }

    pub fn remove_members(&mut self, room: &str, is_leaving: impl Fn(UserId) -> bool) {
        let Some(members) = self.members.get_mut(room) else { return };
        members.retain(|&member| !is_leaving(member));
        if members.is_empty() {
            self.members.remove(room);
        }
    }

    /// If there are too many the smallest are left out, since anyone can open those by the hundred.
    fn list(&self) -> Vec<(Arc<str>, usize)> {
        let mut rooms =
            Vec::from_iter(self.members.iter().map(|(name, members)| (name, members.len())));
        if rooms.len() > ROOMS_LISTED_MAX {
            rooms.select_nth_unstable_by_key(ROOMS_LISTED_MAX, |&(name, count)| {
                (std::cmp::Reverse(count), name)
            });
            rooms.truncate(ROOMS_LISTED_MAX);
            rooms.sort_unstable();
        }
        rooms.into_iter().map(|(name, count)| (name.clone(), count)).collect()
    }

    fn view(&self, user: UserId, name: &str) -> Result<RoomView, Refusal> {
        let name =
            self.joined(user).iter().find(|joined| ***joined == *name).ok_or(Refusal::NotInRoom)?;
        Ok(RoomView { name: name.clone(), members: self.members[name].clone() })
    }
}

impl World {
    pub(super) fn run_chat(&mut self, from: Caller, user: UserId, command: ChatCommand) -> Outcome {
        match command {
            ChatCommand::ListRooms => {
                self.add_cost(costs::SCANNED_ITEM * self.chat_rooms.members.len() as u32);
                Ok(Reply::Rooms(self.chat_rooms.list()).into())
            }
            ChatCommand::JoinRoom(name) => self.join_room(from, user, &name),
            ChatCommand::LeaveRoom(name) => self.leave_room(user, &name),
            ChatCommand::SayInRoom { room, text, is_action } => {
                let RoomView { name, members } = self.chat_rooms.view(user, &room)?;
                self.say(members, Channel::Room(name), self.compose(user, text, is_action)?)
            }
            ChatCommand::SayInLobby { text, is_action, only_to } => {
                let lobby = self.lobby_of(user)?;
                Refusal::NotHost.unless(only_to.is_none() || lobby.host_id() == Some(user))?;
                let audience = lobby.audience().filter(|&id| only_to.is_none_or(|only| only == id));
                let channel = Channel::Lobby(lobby.id, lobby.match_id);
                self.say(audience.collect(), channel, self.compose(user, text, is_action)?)
            }
            ChatCommand::SayInParty { text } => {
                let party = self.party_of(user)?;
                self.say(
                    party.member_ids(),
                    Channel::Party(party.id),
                    self.compose(user, text, false)?,
                )
            }
            ChatCommand::SayTo { user: to, text, is_action } => {
                self.find_user(from, to, move |world, user, to| {
                    world.say_to(from, to, world.compose(user, text, is_action)?)
                })
            }
            ChatCommand::Ring { user: target, origin } => {
                self.check_mute(user)?;
                let is_bot = self.presence.user(user).view.status.is_bot;
                let origin = origin
                    .filter(|&origin| is_bot && self.presence.get(origin).is_some())
                    .unwrap_or(user);
                if !self.presence.ignores(target, origin) {
                    self.push([target], Push::Rung(origin));
                }
                DONE
            }
        }
    }

    fn join_room(&mut self, from: Caller, user: UserId, name: &str) -> Outcome {
        let is_bad = name.starts_with(RESERVED_PREFIX)
            || name.contains(|c: char| c.is_whitespace() || c.is_control());
        let problem = Problem::of_text(name, ROOM_NAME_CHARACTERS_MAX)
            .or(is_bad.then_some(Problem::Malformed));
        Field::Room.refuse(problem)?;
        if self.chat_rooms.view(user, name).is_ok() {
            return DONE;
        }
        Refusal::TooMany.unless(self.chat_rooms.joined(user).len() < ROOMS_PER_USER_MAX)?;
        self.chat_rooms.add(user, name.into());
        let view = self.chat_rooms.view(user, name)?;
        let earlier = view.members.iter().copied().filter(|&member| member != user);
        self.push(earlier, Push::RoomJoined { room: view.name.clone(), user });
        let others = self.presence.connections_of(user).filter(|&other| other != from.connection);
        self.push_to_connections(others.collect(), Push::RoomEntered(view.clone()));
        Ok(Reply::Room(view).into())
    }

    fn leave_room(&mut self, user: UserId, name: &str) -> Outcome {
        let RoomView { name, members } = self.chat_rooms.view(user, name)?;
        self.chat_rooms.joined.entry(user).or_default().retain(|joined| *joined != name);
        self.chat_rooms.remove_members(&name, |member| member == user);
        self.push(members, Push::RoomLeft { room: name, users: vec![user] });
        DONE
    }

    /// Shows a new connection the rooms that its user is in.
    pub(super) fn repeat_rooms(&mut self, user: UserId, to: ConnectionId) {
        let views = self
            .chat_rooms
            .joined(user)
            .iter()
            .filter_map(|name| self.chat_rooms.view(user, name).ok());
        for view in Vec::from_iter(views) {
            self.push_to_connections(vec![to], Push::RoomEntered(view));
        }
    }

    fn check_mute(&self, user: UserId) -> Result<(), Refusal> {
        let until = self.presence.user(user).muted_until;
        Refusal::Muted { until }.unless(until <= self.clock)
    }

    pub(super) fn check_speech(&self, user: UserId, text: &str) -> Result<(), Refusal> {
        Field::Content.refuse(Problem::of_text(text, TEXT_CHARACTERS_MAX))?;
        self.check_mute(user)
    }

    /// The user is connected, with a client that has messages and invitations from anyone.
    pub(super) fn can_converse(&self, user: UserId) -> bool {
        self.presence.is_reachable(user) && !self.adverts.visitors.contains_key(&user)
    }

    fn compose(&self, user: UserId, text: String, is_action: bool) -> Result<Message, Refusal> {
        self.check_speech(user, &text)?;
        Ok(Message { sender: self.presence.person(user), text, is_action, sent_at: self.clock })
    }

    fn say(&mut self, mut audience: Vec<UserId>, channel: Channel, message: Message) -> Outcome {
        audience.retain(|&listener| !self.presence.ignores(listener, message.sender.id));
        if matches!(channel, Channel::Direct(_) | Channel::Party(_)) {
            self.charge_for_attention(&audience, message.text.len() as u32);
        }
        self.push(audience, Push::Said { channel, message });
        DONE
    }

    fn say_to(&mut self, from: Caller, to: Person, message: Message) -> Outcome {
        Refusal::Offline.unless(!to.is_of_platform())?;
        if self.presence.is_reachable(to.id) {
            return self.say(vec![to.id], Channel::Direct(to), message);
        }
        self.ask(from, Request::KeepMail { to: to.id, message }, move |world, is_kept| {
            Refusal::MailboxFull.unless(is_kept)?;
            // The user may have logged in since, too early to find it.
            world.deliver_mail(to.id);
            DONE
        })
    }

    /// Mail is deleted after it is sent, so a crash in between repeats it and does not lose it.
    pub(super) fn deliver_mail(&mut self, id: UserId) {
        if !self.presence.is_reachable(id) {
            return;
        }
        self.submit(Request::ReadMail(id), move |world, result| {
            let user = world.presence.get_mut(id).filter(|user| user.view.is_connected);
            let (Some(user), Ok(response)) = (user, result) else { return };
            let mut mail = Vec::<Mail>::from(response);
            mail.retain(|letter| letter.id > user.mail_seen);
            let Some(through) = mail.last().map(|letter| letter.id) else { return };
            user.mail_seen = through;
            for Mail { message, .. } in mail {
                let channel = Channel::Direct(world.presence.person(id));
                world.push([id], Push::Said { channel, message });
            }
            world.save(Request::DeleteMail { user: id, through });
        });
    }
}
