//! What lives only in memory, as plain data from which another world can go on.
//!
//! A planned restart stores it as JSON, so a later release must still read what this one writes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::accounts::Roles;
use super::adverts::{AdvertRecord, VisitorRecord};
use super::alarms::Alarm;
use super::ids::{LobbyId, PartyId, UserId};
use super::input::{Caller, ClientInfo};
use super::lobbies::LobbyRecord;
use super::matchmaking::{Dodges, Preferences, SearchRecord};
use super::output::{Dismissal, Push};
use super::parties::PartyView;
use super::presence::User;
use super::timestamp::Timestamp;
use super::user_view::{Slot, UserView};
use super::world::World;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    pub users: Vec<UserRecord>,
    pub parties: Vec<PartyView>,
    pub lobbies: Vec<LobbyRecord>,
    pub adverts: Vec<AdvertRecord>,
    pub searches: Vec<SearchRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UserRecord {
    pub view: Arc<UserView>,
    client_name: Box<str>,
    ignored: Vec<UserId>,
    muted_until: Timestamp,
    roles: Roles,
    clan: Option<String>,
    #[serde(default)]
    played: Duration,
    dodges: Dodges,
    preferences: Preferences,
    last_opponents: Vec<UserId>,
    chat_rooms: Vec<Arc<str>>,
    pub search_leader: Option<UserId>,
    pub visitor: Option<VisitorRecord>,
    /// A restart ends them, and a change of home does not.
    #[serde(default)]
    pub connections: Vec<(Caller, ClientInfo)>,
    #[serde(default)]
    invitations: Vec<PartyId>,
}

impl UserRecord {
    /// Their own, and those that have invited them.
    pub fn parties(&self) -> impl Iterator<Item = PartyId> {
        self.view.party.into_iter().chain(self.invitations.iter().copied())
    }
}

impl World {
    /// The users, with all that they are part of but their lobbies.
    pub(super) fn pack(
        &self,
        users: impl IntoIterator<Item = UserId>,
        lobbies: impl IntoIterator<Item = LobbyId>,
    ) -> Snapshot {
        let users = Vec::from_iter(users.into_iter().filter_map(|id| self.pack_user(id)));
        let parties = FxHashSet::from_iter(users.iter().flat_map(UserRecord::parties));
        let lobbies = FxHashSet::from_iter(lobbies);
        let visitors = users.iter().filter_map(|user| user.visitor.as_ref());
        let adverts = BTreeSet::from_iter(visitors.flat_map(VisitorRecord::adverts));
        let leaders = BTreeSet::from_iter(users.iter().filter_map(|user| user.search_leader));
        Snapshot {
            parties: parties.into_iter().filter_map(|id| self.parties.find(id).cloned()).collect(),
            lobbies: lobbies.into_iter().filter_map(|id| self.pack_lobby(id)).collect(),
            adverts: adverts.into_iter().filter_map(|number| self.pack_advert(number)).collect(),
            searches: leaders.into_iter().filter_map(|leader| self.pack_search(leader)).collect(),
            users,
        }
    }

    fn pack_user(&self, id: UserId) -> Option<UserRecord> {
        let user = self.presence.get(id)?;
        Some(UserRecord {
            view: user.view.clone(),
            client_name: user.client_name.clone(),
            ignored: user.ignored.iter().copied().collect(),
            muted_until: user.muted_until,
            roles: user.roles,
            clan: user.clan.clone(),
            played: user.played,
            dodges: self.dodges_of(id),
            preferences: user.preferences.clone(),
            last_opponents: user.last_opponents.clone(),
            chat_rooms: self.chat_rooms.joined(id).to_vec(),
            search_leader: self.any_leader_of(id),
            visitor: self.pack_visitor(id),
            connections: user.connections.clone(),
            invitations: self.parties.invitations(id).to_vec(),
        })
    }

    /// For a new world whose time is set. Each user has `grace` to return.
    pub fn resume(&mut self, mut snapshot: Snapshot, grace: Duration) {
        snapshot.users.iter_mut().for_each(|user| user.connections.clear());
        snapshot.lobbies.retain(|lobby| lobby.view.host.is_some());
        self.unpack(snapshot, grace);
        self.announce(self.public_state());
        // With no grace left, everyone leaves before a session can bring them back.
        self.advance(self.now, self.unix_time);
    }

    /// Nobody is told. `grace` is for the users who have no connection.
    pub(super) fn unpack(&mut self, snapshot: Snapshot, grace: Duration) {
        let Snapshot { mut users, parties, lobbies, adverts, searches } = snapshot;
        users.iter().for_each(|record| self.unpack_user(record, grace));
        parties.into_iter().for_each(|party| self.unpack_party(party));
        lobbies.into_iter().for_each(|lobby| self.unpack_lobby(lobby));
        users.iter().for_each(|record| self.drop_broken_ties(record.view.person.id));
        self.unpack_adverts(
            users.iter_mut().filter_map(|user| user.visitor.take()).collect(),
            adverts,
        );

        let ties = FxHashSet::from_iter(
            users.iter().map(|user| (user.view.person.id, user.search_leader)),
        );
        for search in searches {
            let leader = search.members.first().copied();
            if leader.is_some() && search.members.iter().all(|&id| ties.contains(&(id, leader))) {
                self.park_search(search);
            }
        }
        self.alarms.set(self.now + grace, Alarm::ReturnsOver);
    }

    fn unpack_user(&mut self, record: &UserRecord, grace: Duration) {
        let (id, mut view) = (record.view.person.id, UserView::clone(&record.view));
        if record.connections.is_empty() {
            (view.is_connected, view.last_disconnected) = (false, Some(self.clock));
        }
        let mut user = User::new(view, record.client_name.clone(), self.now);
        user.ignored = record.ignored.iter().copied().collect();
        user.played = record.played;
        (user.muted_until, user.roles, user.clan) =
            (record.muted_until, record.roles, record.clan.clone());
        (user.preferences, user.last_opponents) =
            (record.preferences.clone(), record.last_opponents.clone());
        (user.connections, user.is_returning) =
            (record.connections.clone(), record.connections.is_empty());
        user.grace =
            user.is_returning.then(|| self.alarms.set(self.now + grace, Alarm::GraceEnded(id)));
        self.presence.add(user);
        self.recall_dodges(id, record.dodges);
        record.chat_rooms.iter().for_each(|name| self.chat_rooms.add(id, name.clone()));
    }

    fn drop_broken_ties(&mut self, id: UserId) {
        let view = &self.presence.user(id).view;
        let is_member = |party: &PartyView| party.member_ids().contains(&id);
        let party = view.party.filter(|&party| self.parties.find(party).is_some_and(is_member));
        let has_lobby = view.lobby.is_some_and(|lobby| self.is_in_lobby(id, lobby));
        let Some(view) = self.presence.get_mut(id).map(|user| Arc::make_mut(&mut user.view)) else {
            return;
        };
        view.party = party;
        if !has_lobby {
            (view.lobby, view.is_host, view.slot) = (None, false, Slot::default());
        }
    }

    /// For a session that has outlasted the restart by itself, and so needs no login.
    pub(super) fn reattach(&mut self, from: Caller, user: UserId, client: ClientInfo) {
        if self.presence.get(user).is_some_and(|user| user.is_returning) {
            self.attach(from, user, client);
            self.welcome_back(user);
        } else {
            self.push_to_connections(vec![from.connection], Push::Dismissed(Dismissal::Revoked));
        }
    }

    pub(super) fn welcome_back(&mut self, id: UserId) {
        if self.presence.get_mut(id).is_some_and(|user| std::mem::take(&mut user.is_returning)) {
            self.return_to_lobby(id);
            self.resume_search(id);
        }
    }
}
