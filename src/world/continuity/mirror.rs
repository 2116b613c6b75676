//! What one shard knows of its own players and rooms, and of all with whom they share something.

use std::hash::Hash;

use muster_model::{
    ConnectionId, Input, LobbyId, MatchId, PartyId, PartyView, Push, Reply, UserId,
};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::chat_rooms::SeenChatRooms;
use super::snapshot::{Snapshot, UserRecord};
use crate::adverts::AdvertRecord;
use crate::lobbies::LobbyRecord;
use crate::matchmaking::SearchRecord;
use crate::rooms::RoomRecord;

/// So that a small mirror is not swept after each change.
const SWEEP_SLACK: usize = 64;

/// The records that have changed for one shard.
#[derive(Debug, Serialize, Deserialize)]
pub struct MirrorUpdate {
    pub(super) version: u64,
    pub(super) records: Snapshot,
}

/// Each record with the version of the update that brought it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Records<K: Eq + Hash, T>(FxHashMap<K, (u64, T)>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mirror {
    /// That of the last update.
    pub(super) version: u64,
    /// The shard's connections that are open and have sent a command.
    pub(super) open: FxHashSet<ConnectionId>,
    pub(super) users: Records<UserId, UserRecord>,
    parties: Records<PartyId, PartyView>,
    pub(super) lobbies: Records<LobbyId, LobbyRecord>,
    adverts: Records<u32, AdvertRecord>,
    /// By leader.
    searches: Records<UserId, SearchRecord>,
    pub(super) rooms: Records<MatchId, RoomRecord>,
    pub(super) chat_rooms: SeenChatRooms,
    /// How many records the last sweep left.
    swept_count: usize,
}

impl<K: Eq + Hash, T> Default for Records<K, T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: Copy + Eq + Hash, T> Records<K, T> {
    pub fn get(&self, key: K) -> Option<&T> {
        self.0.get(&key).map(|(_, record)| record)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.values().map(|(_, record)| record)
    }

    pub fn newest_first(self) -> Vec<T> {
        let mut all = Vec::from_iter(self.0.into_values());
        all.sort_by_key(|&(version, _)| std::cmp::Reverse(version));
        all.into_iter().map(|(_, record)| record).collect()
    }

    fn version(&self, key: K) -> Option<u64> {
        self.0.get(&key).map(|&(version, _)| version)
    }

    fn add(&mut self, version: u64, records: Vec<T>, key: impl Fn(&T) -> K) {
        self.0.extend(records.into_iter().map(|record| (key(&record), (version, record))));
    }

    fn merge(&mut self, other: Self) {
        for (key, record) in other.0 {
            if self.version(key) < Some(record.0) {
                self.0.insert(key, record);
            }
        }
    }

    fn keep(&mut self, keys: impl Iterator<Item = K>) {
        let keys = FxHashSet::from_iter(keys);
        self.0.retain(|key, _| keys.contains(key));
    }
}

impl Mirror {
    /// Must see each input that the shard has for the home, even while there is no home.
    pub fn note(&mut self, input: &Input) {
        match input {
            Input::Command { from, .. } => _ = self.open.insert(from.connection),
            Input::Disconnected { from, .. } => _ = self.open.remove(&from.connection),
            _ => {}
        }
    }

    pub fn apply(&mut self, MirrorUpdate { version, records }: MirrorUpdate) {
        self.version = version;
        self.users.add(version, records.users, |user| user.view.person.id);
        self.parties.add(version, records.parties, |party| party.id);
        self.lobbies.add(version, records.lobbies, |lobby| lobby.view.id);
        self.adverts.add(version, records.adverts, |advert| advert.view.number);
        self.searches.add(version, records.searches, |search| search.members[0]);
        self.rooms.add(version, records.rooms, |room| room.details.match_id);
        if self.count() > 2 * self.swept_count + SWEEP_SLACK {
            self.sweep();
        }
    }

    /// Must see each push to the shard's clients.
    pub fn hear_push(&mut self, push: &Push) {
        self.chat_rooms.follow(push);
    }

    /// Must see each reply to the shard's clients.
    pub fn hear_reply(&mut self, reply: &Reply) {
        if let Reply::Room(room) = reply {
            self.chat_rooms.enter(room);
        }
    }

    pub fn forget_room(&mut self, room: MatchId) {
        self.rooms.0.remove(&room);
    }

    /// A copy for a new home.
    pub fn report(&mut self) -> Self {
        self.sweep();
        self.clone()
    }

    /// The shard's logged-in connections, each with its user.
    pub(super) fn logins(&self) -> impl Iterator<Item = (ConnectionId, &UserRecord)> {
        let all = self
            .users
            .values()
            .flat_map(|user| user.connections.iter().map(move |(from, _)| (from.connection, user)));
        all.filter(|(connection, _)| self.open.contains(connection))
    }

    /// The newest of each record stays.
    pub(super) fn merge(&mut self, other: Self) {
        self.users.merge(other.users);
        self.parties.merge(other.parties);
        self.lobbies.merge(other.lobbies);
        self.adverts.merge(other.adverts);
        self.searches.merge(other.searches);
        self.rooms.merge(other.rooms);
    }

    /// The version of the last change to the user, or to anything that they are in.
    pub(super) fn version_around(&self, user: UserId) -> Option<u64> {
        let own = self.users.get(user)?;
        let parties = own.parties().map(|id| self.parties.version(id));
        let lobby = own.view.lobby.and_then(|id| self.lobbies.version(id));
        let adverts = own.adverts().map(|number| self.adverts.version(number));
        adverts.chain(parties).chain([self.users.version(user), lobby]).max()?
    }

    pub(super) fn into_snapshot(self) -> Snapshot {
        Snapshot {
            users: self.users.newest_first(),
            parties: self.parties.newest_first(),
            lobbies: self.lobbies.newest_first(),
            adverts: self.adverts.newest_first(),
            searches: self.searches.newest_first(),
            rooms: self.rooms.newest_first(),
        }
    }

    fn count(&self) -> usize {
        self.users.0.len()
            + self.parties.0.len()
            + self.lobbies.0.len()
            + self.adverts.0.len()
            + self.searches.0.len()
            + self.chat_rooms.count()
    }

    /// Nothing tells a mirror what has ended. It drops whatever its own players are not part of.
    fn sweep(&mut self) {
        let own_ids = FxHashSet::from_iter(self.logins().map(|(_, user)| user.view.person.id));
        let own = || own_ids.iter().filter_map(|&id| self.users.get(id));
        self.chat_rooms.keep_rooms_of(&own_ids);
        self.parties.keep(own().flat_map(UserRecord::parties));
        self.lobbies.keep(
            own()
                .filter_map(|user| user.view.lobby)
                .chain(self.rooms.values().map(|room| room.details.lobby)),
        );
        self.adverts.keep(own().flat_map(UserRecord::adverts));
        self.searches.keep(own().filter_map(|user| user.search_leader));
        let mates = (self.parties.values().flat_map(PartyView::people))
            .chain(self.lobbies.values().flat_map(|lobby| lobby.view.audience()))
            .chain(self.adverts.values().flat_map(|advert| advert.view.users()));
        self.users.keep(mates.chain(own_ids));
        self.swept_count = self.count();
    }
}
