//! Whom a shard's clients take to be in their chat rooms. A room can be too large to send at each
//! change, so a mirror follows what its clients are told instead.

use std::collections::BTreeMap;
use std::sync::Arc;

use muster_model::{ChatRoomView, ConnectionId, Push, UserId};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::Scope;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SeenChatRooms(BTreeMap<Arc<str>, FxHashSet<UserId>>);

impl SeenChatRooms {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn enter(&mut self, room: &ChatRoomView) {
        self.0.insert(room.name.clone(), room.members.iter().copied().collect());
    }

    pub fn follow(&mut self, push: &Push) {
        match push {
            Push::RoomEntered(room) => self.enter(room),
            Push::RoomJoined { room, user } => {
                _ = self.0.get_mut(room).map(|all| all.insert(*user))
            }
            Push::RoomLeft { room, users } => {
                if let Some(members) = self.0.get_mut(room) {
                    users.iter().for_each(|user| _ = members.remove(user));
                }
            }
            _ => {}
        }
    }

    pub fn keep_rooms_of(&mut self, users: &FxHashSet<UserId>) {
        self.0.retain(|_, members| !members.is_disjoint(users));
    }

    pub fn tell_of_leavers(&self, cx: &mut impl Scope, shard: u16) {
        for (room, seen) in &self.0 {
            let (members, to) = members_and_listeners(cx, room, shard);
            for &user in seen.difference(&members) {
                cx.push_to(to.clone(), Push::RoomLeft { room: room.clone(), users: vec![user] });
            }
        }
    }

    pub fn tell_of_newcomers(&self, cx: &mut impl Scope, shard: u16) {
        for (room, seen) in &self.0 {
            let (members, to) = members_and_listeners(cx, room, shard);
            for &user in members.difference(seen) {
                cx.push_to(to.clone(), Push::RoomJoined { room: room.clone(), user });
            }
        }
    }
}

/// The room's members, and their connections on this shard.
fn members_and_listeners(
    cx: &impl Scope,
    room: &str,
    shard: u16,
) -> (FxHashSet<UserId>, Vec<ConnectionId>) {
    let members = FxHashSet::from_iter(cx.chat().members(room).iter().copied());
    let connections = members.iter().flat_map(|&user| cx.presence().connections_of(user));
    let listeners = connections.filter(|connection| connection.shard == shard).collect();
    (members, listeners)
}
