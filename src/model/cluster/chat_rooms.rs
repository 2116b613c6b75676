//! Whom a shard's clients take to be in their chat rooms. A room can be too large to reflect at
//! each change, so a mirror follows what its clients are told.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::chat::RoomView;
use crate::ids::UserId;
use crate::output::Push;
use crate::world::World;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ChatRooms(BTreeMap<Arc<str>, FxHashSet<UserId>>);

impl ChatRooms {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn enter(&mut self, room: &RoomView) {
        self.0.insert(room.name.clone(), room.members.iter().copied().collect());
    }

    pub fn follow(&mut self, push: &Push) {
        match push {
            Push::RoomEntered(room) => self.enter(room),
            Push::RoomJoined { room, user } => {
                _ = self.0.get_mut(room).map(|members| members.insert(*user))
            }
            Push::RoomLeft { room, users } => {
                if let Some(members) = self.0.get_mut(room) {
                    users.iter().for_each(|user| _ = members.remove(user));
                }
            }
            _ => {}
        }
    }

    pub fn keep(&mut self, users: &FxHashSet<UserId>) {
        self.0.retain(|_, members| !members.is_disjoint(users));
    }
}

impl World {
    /// Tells the clients on `shard` of those who are in their rooms no longer, or else of those
    /// who are new there.
    pub(super) fn correct_chat_rooms(
        &mut self,
        shard: u16,
        seen: &ChatRooms,
        tells_of_leavers: bool,
    ) {
        for (room, seen) in &seen.0 {
            let members = FxHashSet::from_iter(self.chat_rooms.members(room).iter().copied());
            let connections = members.iter().flat_map(|&user| self.presence.connections_of(user));
            let to = Vec::from_iter(connections.filter(|connection| connection.shard == shard));
            for &user in
                if tells_of_leavers { seen.difference(&members) } else { members.difference(seen) }
            {
                let room = room.clone();
                let push = if tells_of_leavers {
                    Push::RoomLeft { room, users: vec![user] }
                } else {
                    Push::RoomJoined { room, user }
                };
                self.push_to_connections(to.clone(), push);
            }
        }
    }
}
