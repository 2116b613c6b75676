//! Works out what each shard's mirror must be sent.

use std::collections::{BTreeMap, BTreeSet};

use muster_model::{LobbyId, MatchId, PartyView, UserId};

use super::mirror::MirrorUpdate;
use super::{Scope, snapshot};
use crate::context::Changes;

/// Returns each shard with its update. A server on its own has no mirrors, and so gets none.
pub fn take_updates(cx: &mut impl Scope) -> Vec<(usize, MirrorUpdate)> {
    let Some(version) = cx.continuity_mut().version.map(|last| last + 1) else { return Vec::new() };
    let Changes { users, lobbies, rooms, .. } = take_changes(cx);
    let mut by_shard = BTreeMap::<usize, (Vec<UserId>, Vec<LobbyId>, Vec<MatchId>)>::new();
    for user in users {
        for shard in shards_of(cx, circle_of(cx, user)) {
            by_shard.entry(shard).or_default().0.push(user);
        }
    }
    // A lobby goes to all of its shards at once, or the others would seem to have missed a change.
    for id in lobbies {
        let room = cx.rooms().find(cx.lobbies().view(id).match_id);
        let mut shards = shards_of(cx, cx.lobbies().audience(Some(id)));
        shards.extend(room.map(|room| room.shard));
        shards.into_iter().for_each(|shard| by_shard.entry(shard).or_default().1.push(id));
    }
    for room in rooms.into_iter().filter_map(|id| cx.rooms().find(id)) {
        by_shard.entry(room.shard).or_default().2.push(room.match_id);
    }
    if !by_shard.is_empty() {
        cx.continuity_mut().version = Some(version);
    }
    let update = |(shard, (users, lobbies, rooms))| {
        (shard, MirrorUpdate { version, records: snapshot::save(cx, users, lobbies, rooms) })
    };
    by_shard.into_iter().map(update).collect()
}

/// Every area that has a `Tracked` map is listed here.
fn take_changes(cx: &mut impl Scope) -> Changes {
    let mut changes = Changes::default();
    cx.presence_mut().take_changes(&mut changes);
    cx.penalties_mut().take_changes(&mut changes);
    cx.parties_mut().take_changes(&mut changes);
    cx.lobbies_mut().take_changes(&mut changes);
    cx.rooms_mut().take_changes(&mut changes);
    cx.chat_mut().take_changes(&mut changes);
    cx.matchmaking_mut().take_changes(&mut changes);
    cx.adverts_mut().take_changes(&mut changes);
    for &user in &changes.logins {
        changes.users.extend(circle_of(cx, user));
        changes.lobbies.extend(cx.presence().view(user).lobby);
    }
    let rooms = changes.rooms.iter().filter_map(|&id| cx.rooms().find(id));
    changes.lobbies.extend(rooms.map(|room| room.lobby));
    changes
}

fn shards_of(cx: &impl Scope, users: Vec<UserId>) -> BTreeSet<usize> {
    let connections = users.into_iter().flat_map(|user| cx.presence().connections_of(user));
    connections.map(|connection| connection.shard.into()).collect()
}

/// The user, and all with whom they share a party, a lobby or an advert. It is empty for a user who
/// is not present.
fn circle_of(cx: &impl Scope, user: UserId) -> Vec<UserId> {
    let Some(view) = cx.presence().get(user).map(|own| &own.view) else { return Vec::new() };
    let parties = view.party.iter().chain(cx.parties().invitations(user));
    let people = parties.filter_map(|&id| cx.parties().find(id)).flat_map(PartyView::people);
    let others = cx.lobbies().audience(view.lobby).into_iter().chain(cx.adverts().mates_of(user));
    people.chain(others).chain([user]).collect()
}
