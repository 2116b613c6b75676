//! The world's state in memory, as plain data from which another world can go on.
//!
//! A planned restart stores it as JSON, so a later release must still read what this one writes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use muster_model::{
    Caller, ClientInfo, Dodges, LobbyId, MatchId, PartyId, PartyView, Roles, Timestamp, UserId,
    UserView,
};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::Scope;
use crate::adverts::{AdvertRecord, PlayerRecord};
use crate::context::Timer;
use crate::lobbies::LobbyRecord;
use crate::matchmaking::{Player, Preferences, SearchRecord};
use crate::presence::User;
use crate::rooms::RoomRecord;
use crate::{adverts, chat, lobbies, matchmaking, parties, penalties, presence, rooms, sessions};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Snapshot {
    pub(super) users: Vec<UserRecord>,
    pub(super) parties: Vec<PartyView>,
    pub(super) lobbies: Vec<LobbyRecord>,
    pub(super) adverts: Vec<AdvertRecord>,
    pub(super) searches: Vec<SearchRecord>,
    /// A restart ends the rooms, and a change of home does not.
    pub(super) rooms: Vec<RoomRecord>,
}

/// What all the areas hold about one user.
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
    #[serde(rename = "visitor")]
    advert_player: Option<PlayerRecord>,
    /// A restart ends the connections, and a change of home does not.
    #[serde(default)]
    pub connections: Vec<(Caller, ClientInfo)>,
    #[serde(default)]
    invitations: Vec<PartyId>,
}

impl UserRecord {
    /// The user's own party, and those that have invited them.
    pub fn parties(&self) -> impl Iterator<Item = PartyId> {
        self.view.party.into_iter().chain(self.invitations.iter().copied())
    }

    pub fn adverts(&self) -> impl Iterator<Item = u32> {
        self.advert_player.iter().flat_map(PlayerRecord::adverts)
    }
}

/// Each user is saved with their parties, adverts and search.
pub fn save(
    cx: &impl Scope,
    users: impl IntoIterator<Item = UserId>,
    lobbies: impl IntoIterator<Item = LobbyId>,
    rooms: impl IntoIterator<Item = MatchId>,
) -> Snapshot {
    let users = Vec::from_iter(users.into_iter().filter_map(|id| save_user(cx, id)));
    let parties = FxHashSet::from_iter(users.iter().flat_map(UserRecord::parties));
    let adverts = BTreeSet::from_iter(users.iter().flat_map(UserRecord::adverts));
    let leaders = BTreeSet::from_iter(users.iter().filter_map(|user| user.search_leader));
    Snapshot {
        users,
        parties: parties.into_iter().filter_map(|id| cx.parties().find(id).cloned()).collect(),
        lobbies: lobbies.into_iter().filter_map(|id| cx.lobbies().record(id)).collect(),
        adverts: adverts.into_iter().filter_map(|number| cx.adverts().record(number)).collect(),
        searches: leaders.into_iter().filter_map(|id| matchmaking::record(cx, id)).collect(),
        rooms: rooms.into_iter().filter_map(|id| rooms::record(cx, id)).collect(),
    }
}

fn save_user(cx: &impl Scope, id: UserId) -> Option<UserRecord> {
    let user = cx.presence().get(id)?;
    let Player { preferences, last_opponents } = cx.matchmaking().player(id).clone();
    Some(UserRecord {
        view: user.view.clone(),
        client_name: user.client_name.clone(),
        ignored: user.ignored.iter().copied().collect(),
        muted_until: user.muted_until,
        roles: user.roles,
        clan: user.clan.clone(),
        played: user.played,
        dodges: penalties::dodges_of(cx, id),
        preferences,
        last_opponents,
        chat_rooms: cx.chat().joined(id).to_vec(),
        search_leader: cx.matchmaking().leader_of(id),
        advert_player: cx.adverts().player_record(id),
        connections: user.connections.clone(),
        invitations: cx.parties().invitations(id).to_vec(),
    })
}

/// Restores all but the rooms, and tells nobody. Users with no connection have `grace` to return.
pub fn restore(cx: &mut impl Scope, snapshot: Snapshot, grace: Duration) {
    let Snapshot { users, parties, lobbies, adverts, searches, rooms: _ } = snapshot;
    let leaders =
        FxHashMap::from_iter(users.iter().map(|one| (one.view.person.id, one.search_leader)));
    let players = users.into_iter().filter_map(|user| restore_user(cx, user, grace)).collect();
    parties.into_iter().for_each(|party| parties::restore(cx, party));
    lobbies.into_iter().for_each(|lobby| lobbies::restore(cx, lobby));
    leaders.keys().for_each(|&user| drop_broken_memberships(cx, user));
    adverts::restore(cx, players, adverts);
    for search in searches {
        let leader = search.members.first().copied();
        if leader.is_some() && search.members.iter().all(|id| leaders.get(id) == Some(&leader)) {
            matchmaking::park(cx, search);
        }
    }
    cx.after(grace, Timer::ForgetParkedBattles);
}

/// Returns the part of the record that must be restored with the adverts.
fn restore_user(
    cx: &mut impl Scope,
    mut record: UserRecord,
    grace: Duration,
) -> Option<PlayerRecord> {
    let id = record.view.person.id;
    if record.connections.is_empty() {
        let view = Arc::make_mut(&mut record.view);
        (view.is_connected, view.last_disconnected) = (false, Some(cx.clock()));
        sessions::await_return(cx, id, grace);
    }
    let user = User {
        view: record.view,
        client_name: record.client_name,
        is_listed: record.advert_player.is_none(),
        ignored: record.ignored.into_iter().collect(),
        muted_until: record.muted_until,
        roles: record.roles,
        clan: record.clan,
        played: record.played,
        connections: record.connections,
        status_paid_until: cx.now(),
    };
    presence::insert(cx, user);
    penalties::restore(cx, id, record.dodges);
    let player = Player { preferences: record.preferences, last_opponents: record.last_opponents };
    matchmaking::restore_player(cx, id, player);
    record.chat_rooms.into_iter().for_each(|name| chat::restore(cx, id, name));
    record.advert_player
}

/// Takes a user out of a party or a lobby whose own record does not have them.
fn drop_broken_memberships(cx: &mut impl Scope, id: UserId) {
    let UserView { party, lobby, .. } = **cx.presence().view(id);
    let is_member = |party: &PartyView| party.member_ids().contains(&id);
    let party = party.filter(|&party| cx.parties().find(party).is_some_and(is_member));
    presence::correct_view(cx, id, |view| view.party = party);
    if !lobby.is_some_and(|lobby| cx.lobbies().has_member(lobby, id)) {
        presence::correct_view(cx, id, UserView::leave_lobby);
    }
}
