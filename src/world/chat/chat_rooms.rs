//! Joining, leaving and listing chat rooms.

use std::cmp::Reverse;
use std::sync::Arc;

use muster_model::{
    Caller, ChatRoomListing, ChatRoomView, ConnectionId, Field, Problem, Push, Refusal, Reply,
    UserId,
};

use super::{Chat, Scope, transcript};
use crate::bans::{self, Place};
use crate::context::{DONE, Outcome, reply};
use crate::{presence, throttle};

const NAME_CHARACTERS_MAX: usize = 64;
const ROOMS_PER_USER_MAX: usize = 100;
const LISTED_MAX: usize = 5000;
/// Names that start so are left to protocols, which use them for channels of their own.
const RESERVED_PREFIX: &str = "__";

impl Chat {
    /// Fails unless the user is in that room.
    pub(super) fn view(&self, user: UserId, name: &str) -> Result<ChatRoomView, Refusal> {
        let name =
            self.joined(user).iter().find(|own| ***own == *name).ok_or(Refusal::NotInRoom)?;
        Ok(ChatRoomView {
            name: name.clone(),
            members: self.members[name].clone(),
            topic: self.topic(name),
        })
    }

    pub(super) fn remove_members(&mut self, room: &str, is_leaving: impl Fn(UserId) -> bool) {
        let Some(members) = self.members.get_mut(room) else { return };
        members.retain(|&member| !is_leaving(member));
        if members.is_empty() {
            self.members.remove(room);
        }
    }
}

/// If there are too many rooms the smallest are left out, since anyone can open those by the hundred.
pub fn list(cx: &mut impl Scope) -> Outcome {
    throttle::charge_scan(cx, cx.chat().members.len());
    let mut rooms = Vec::from_iter(cx.chat().members.iter().map(|(name, all)| (name, all.len())));
    if rooms.len() > LISTED_MAX {
        rooms.select_nth_unstable_by_key(LISTED_MAX, |&(name, count)| (Reverse(count), name));
        rooms.truncate(LISTED_MAX);
        rooms.sort_unstable();
    }
    let empty = cx.chat().registered.keys().filter(|&name| !cx.chat().members.contains_key(name));
    let listings =
        rooms.into_iter().chain(empty.map(|name| (name, 0))).map(|(name, member_count)| {
            ChatRoomListing { name: name.clone(), member_count, topic: cx.chat().topic(name) }
        });
    reply(Reply::Rooms(listings.collect()))
}

pub fn check_name(name: &str) -> Result<(), Refusal> {
    let is_malformed = name.starts_with(RESERVED_PREFIX)
        || name.contains(|one: char| one.is_whitespace() || one.is_control());
    let problem = Problem::of_text(name, NAME_CHARACTERS_MAX);
    Field::Room.refuse(problem.or(is_malformed.then_some(Problem::Malformed)))
}

pub fn join(cx: &mut impl Scope, from: Caller, user: UserId, name: &str) -> Outcome {
    check_name(name)?;
    if cx.chat().view(user, name).is_ok() {
        return DONE;
    }
    Refusal::TooMany.unless(cx.chat().joined(user).len() < ROOMS_PER_USER_MAX)?;
    bans::check_bar(cx, user, Place::ChatRoom(name.into()))?;
    if cx.chat().members(name).is_empty() && !cx.chat().registered.contains_key(name) {
        // Everyone can read the name of a new room.
        presence::check_mute(cx, user)?;
    }
    restore(cx, user, name.into());
    let view = cx.chat().view(user, name)?;
    transcript::note_move(cx, view.name.clone(), user, true);
    let earlier = view.members.iter().copied().filter(|&member| member != user);
    presence::push(cx, earlier, Push::RoomJoined { room: view.name.clone(), user });
    let others = cx.presence().connections_of(user).filter(|&other| other != from.connection);
    cx.push_to(others.collect(), Push::RoomEntered(view.clone()));
    reply(Reply::Room(view))
}

/// Puts the user in a room with nobody told.
pub fn restore(cx: &mut impl Scope, user: UserId, name: Arc<str>) {
    cx.chat_mut().joined.get_or_default(user).push(name.clone());
    cx.chat_mut().members.entry(name).or_default().push(user);
}

pub fn leave(cx: &mut impl Scope, user: UserId, name: &str) -> Outcome {
    let ChatRoomView { name, members, .. } = cx.chat().view(user, name)?;
    transcript::note_move(cx, name.clone(), user, false);
    cx.chat_mut().joined.get_or_default(user).retain(|joined| *joined != name);
    cx.chat_mut().remove_members(&name, |member| member == user);
    presence::push(cx, members, Push::RoomLeft { room: name, users: vec![user] });
    DONE
}

/// Shows a new connection the rooms that its user is in.
pub fn repeat_rooms(cx: &mut impl Scope, user: UserId, to: ConnectionId) {
    let views = cx.chat().joined(user).iter().filter_map(|name| cx.chat().view(user, name).ok());
    for view in Vec::from_iter(views) {
        cx.push_to(vec![to], Push::RoomEntered(view));
    }
}
