//! Tells the mirrors what has changed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::adverts::AdvertEvent;
use crate::ids::{LobbyId, MatchId, UserId};
use crate::output::{Output, Push};
use crate::parties::PartyView;
use crate::relay_matches::RoomRecord;
use crate::snapshot::Snapshot;
use crate::world::World;

/// It travels with the replies and pushes of the same changes, so a mirror that has it has clients
/// that were told.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Reflection {
    pub(super) version: u64,
    pub(super) snapshot: Snapshot,
    pub(super) rooms: Vec<RoomRecord>,
}

/// What the mirrors lack. A server on its own has none.
#[derive(Debug, Default)]
pub struct Changes {
    /// Rises through all epochs.
    pub(super) version: u64,
    /// Each with whether their lobby, which may be large, has changed too.
    users: BTreeMap<UserId, bool>,
    rooms: Vec<MatchId>,
}

impl Push {
    /// Whether its receiver may be part of something that has changed. Whoever's own view has
    /// changed is noted where that happens.
    pub(crate) fn changes_mirror(&self) -> bool {
        use Push::*;
        !matches!(
            self,
            Said { .. }
                | Rung(_)
                | UserChanged { .. }
                | RoomJoined { .. }
                | RoomLeft { .. }
                | Hints(_)
                | Notice(_)
                | ResultChanged(_)
                | Advert(AdvertEvent::Said(..) | AdvertEvent::Presence(_))
        )
    }
}

impl World {
    /// For a change to the user, or to their party, search or adverts.
    pub(crate) fn touch(&mut self, user: UserId) {
        self.changes.iter_mut().for_each(|changes| _ = changes.users.entry(user).or_default());
    }

    /// For a change to their lobby too.
    pub(crate) fn touch_fully(&mut self, user: UserId) {
        self.changes.iter_mut().for_each(|changes| _ = changes.users.insert(user, true));
    }

    /// For when a shard may have to learn of all with whom the user shares something.
    pub(crate) fn touch_circle(&mut self, user: UserId) {
        if self.changes.is_some() {
            self.circle_of(user).into_iter().for_each(|mate| self.touch_fully(mate));
        }
    }

    pub(crate) fn touch_room(&mut self, room: MatchId) {
        if let Some(changes) =
            self.changes.as_mut().filter(|changes| changes.rooms.last() != Some(&room))
        {
            changes.rooms.push(room);
        }
    }

    /// Call it before each batch of outputs leaves.
    pub fn reflect(&mut self) {
        let Some(changes) =
            self.changes.as_mut().filter(|own| !own.users.is_empty() || !own.rooms.is_empty())
        else {
            return;
        };
        changes.version += 1;
        let (version, users, rooms) = (
            changes.version,
            std::mem::take(&mut changes.users),
            std::mem::take(&mut changes.rooms),
        );
        let mut by_shard = BTreeMap::<usize, (Vec<UserId>, Vec<LobbyId>, Vec<RoomRecord>)>::new();
        for (user, has_lobby_changed) in users {
            for shard in self.shards_of(self.circle_of(user)) {
                let (users, lobbies, _) = by_shard.entry(shard).or_default();
                users.push(user);
                lobbies.extend(self.presence.user(user).view.lobby.filter(|_| has_lobby_changed));
            }
        }
        for room in rooms.into_iter().filter_map(|room| self.pack_room(room)) {
            // Or its players' shards would seem to have missed a change to the lobby.
            for shard in self.shards_of(self.lobbies.audience(Some(room.lobby))) {
                by_shard.entry(shard).or_default().1.push(room.lobby);
            }
            let (_, lobbies, rooms) = by_shard.entry(room.shard).or_default();
            lobbies.push(room.lobby);
            rooms.push(room);
        }
        for (shard, (users, lobbies, rooms)) in by_shard {
            let reflection =
                Box::new(Reflection { version, snapshot: self.pack(users, lobbies), rooms });
            self.outputs.push(Output::Mirror { shard, reflection });
        }
    }

    fn shards_of(&self, users: impl IntoIterator<Item = UserId>) -> BTreeSet<usize> {
        let connections = users.into_iter().flat_map(|user| self.presence.connections_of(user));
        connections.map(|connection| connection.shard.into()).collect()
    }

    /// The user and their mates. It is empty for one who is not present.
    fn circle_of(&self, user: UserId) -> Vec<UserId> {
        let Some(view) = self.presence.get(user).map(|own| &own.view) else { return Vec::new() };
        let party = view
            .party
            .iter()
            .chain(self.parties.invitations(user))
            .filter_map(|&id| self.parties.find(id))
            .flat_map(PartyView::people);
        party
            .chain(self.lobbies.audience(view.lobby))
            .chain(self.mates_of(user))
            .chain([user])
            .collect()
    }
}
