//! Starts a world from a snapshot or from mirrors, and takes nodes in and out of one that runs.

use std::collections::BTreeSet;
use std::time::Duration;

use muster_model::{ConnectionId, LogoutReason, Node, NodeId, Push};
use rustc_hash::FxHashSet;

use super::mirror::Mirror;
use super::snapshot::Snapshot;
use super::{Scope, snapshot};
use crate::{listeners, lobbies, matchmaking, nodes, rooms, sessions};

/// For users who had no connection when the last home ended.
const FAILOVER_GRACE: Duration = Duration::from_mins(2);

/// For a new world after a planned restart. Each user has `grace` to return.
pub fn resume(cx: &mut impl Scope, mut saved: Snapshot, grace: Duration) {
    saved.users.iter_mut().for_each(|user| user.connections.clear());
    saved.lobbies.retain(|lobby| lobby.view.host.is_some());
    snapshot::restore(cx, saved, grace);
}

/// For a new home. Each node comes with the mirrors of its shards.
pub fn rebuild(cx: &mut impl Scope, epoch: u32, arrivals: Vec<(Node, Vec<Mirror>)>) {
    let (mut all, mut logins, mut seen_rooms) = (Mirror::default(), Vec::new(), Vec::new());
    for (node, mirrors) in arrivals {
        nodes::add(cx, node);
        for mut mirror in mirrors {
            let shard = mirror.open.iter().next().map(|connection| connection.shard);
            seen_rooms.extend(shard.zip(Some(std::mem::take(&mut mirror.chat_rooms))));
            logins
                .extend(mirror.logins().map(|(id, user)| (id, user.view.clone(), mirror.version)));
            all.merge(mirror);
        }
    }
    // A client whose shard missed the last home's final changes would never be told of them.
    let (current, mut behind): (Vec<_>, Vec<_>) = logins
        .into_iter()
        .partition(|(_, view, version)| all.version_around(view.person.id) <= Some(*version));
    let mut saved = all.into_snapshot();
    let users = Vec::from_iter(saved.users.iter().map(|user| user.view.person.id));
    let saved_rooms = std::mem::take(&mut saved.rooms);
    snapshot::restore(cx, saved, FAILOVER_GRACE);
    lobbies::skip_numbers_before(cx, epoch);
    cx.continuity_mut().version = Some(u64::from(epoch) << 32);

    let mut kept = FxHashSet::default();
    for (connection, seen, version) in current {
        let view = cx.presence().view(seen.person.id);
        if (view.party, view.lobby) == (seen.party, seen.lobby) {
            kept.insert(connection);
        } else {
            behind.push((connection, seen, version));
        }
    }
    interrupt(cx, behind.into_iter().map(|login| login.0).collect());
    // Clients must hear that a user has left a chat room before they hear that the user is gone.
    seen_rooms.iter().for_each(|(shard, seen)| seen.tell_of_leavers(cx, *shard));
    let logins = users.iter().flat_map(|&user| &cx.presence().user(user).connections);
    let listening = logins.filter(|(_, client)| client.capabilities.lists_everyone);
    for shard in BTreeSet::from_iter(listening.map(|(from, _)| from.connection.shard)) {
        listeners::keep(cx, shard.into());
    }
    listeners::announce_state(cx);
    seen_rooms.iter().for_each(|(shard, seen)| seen.tell_of_newcomers(cx, *shard));
    nodes::announce(cx);
    saved_rooms.into_iter().for_each(|room| rooms::restore(cx, room));
    rooms::close_lobbies_without_room(cx);
    lobbies::release_reserved_battles(cx);
    users.iter().for_each(|&user| matchmaking::continue_search(cx, user));
    let connections = users.iter().flat_map(|&user| cx.presence().connections_of(user));
    sessions::cut_off(cx, connections.filter(|connection| !kept.contains(connection)).collect());
}

/// For a node that joins a running world. Its rooms play on, but its players must log in again,
/// since the world has gone on without them.
pub fn admit_node(cx: &mut impl Scope, node: Node, mirrors: Vec<Mirror>) {
    interrupt(cx, mirrors.iter().flat_map(Mirror::logins).map(|login| login.0).collect());
    listeners::remove(cx, |shard| NodeId::of_shard(shard) == node.id);
    nodes::add(cx, node);
    nodes::announce(cx);
    for mirror in mirrors {
        for room in mirror.rooms.newest_first() {
            if let Some(lobby) = mirror.lobbies.get(room.details.lobby) {
                lobbies::restore(cx, lobby.clone());
            }
            rooms::restore(cx, room);
        }
    }
    matchmaking::refill_pools(cx);
}

/// The node's players have dropped, and its rooms are over.
pub fn drop_node(cx: &mut impl Scope, node: NodeId) {
    listeners::remove(cx, |shard| NodeId::of_shard(shard) == node);
    rooms::close_all_on(cx, node);
    sessions::cut_off(cx, cx.presence().connections_on(node).collect());
    nodes::remove(cx, node);
    nodes::announce(cx);
}

/// For a shard that has stalled for so long that the home can keep no more news for it. Its
/// players must log in again, and its rooms play on if it recovers.
pub fn cut_off_shard(cx: &mut impl Scope, shard: usize) {
    let on_node = cx.presence().connections_on(NodeId::of_shard(shard));
    let connections = BTreeSet::from_iter(on_node.filter(|one| usize::from(one.shard) == shard));
    interrupt(cx, connections.iter().copied().collect());
    listeners::remove(cx, |listener| listener == shard);
    sessions::cut_off(cx, connections);
}

fn interrupt(cx: &mut impl Scope, connections: Vec<ConnectionId>) {
    cx.push_to(connections, Push::Dismissed(LogoutReason::Interrupted));
}
