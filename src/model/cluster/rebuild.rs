//! Nodes that come and go, and a new world from their mirrors.

use std::collections::BTreeSet;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::{Changes, Mirror, Node, NodeId};
use crate::ids::{ConnectionId, UserId};
use crate::output::{Announcement, Dismissal, Push};
use crate::world::World;

/// For those who had no connection when the last home ended.
const GRACE: Duration = Duration::from_mins(2);

impl World {
    /// For a new world whose time is set. Each node comes with the mirrors of its shards.
    pub fn rebuild(&mut self, epoch: u32, nodes: Vec<(Node, Vec<Mirror>)>) {
        let (mut all, mut logins, mut chat_rooms) = (Mirror::default(), Vec::new(), Vec::new());
        for (node, mirrors) in nodes {
            self.sites.add(node);
            for mut mirror in mirrors {
                let shard = mirror.open.iter().next().map(|connection| connection.shard);
                chat_rooms.extend(shard.zip(Some(std::mem::take(&mut mirror.chat_rooms))));
                logins.extend(
                    mirror
                        .logins()
                        .map(|(connection, user)| (connection, user.view.clone(), mirror.version)),
                );
                all.merge(mirror);
            }
        }
        // A client whose shard missed the last home's last words would never be told.
        let (current, mut behind): (Vec<_>, Vec<_>) = logins
            .into_iter()
            .partition(|(_, view, version)| all.version_around(view.person.id) <= Some(*version));
        let (snapshot, rooms) = all.into_snapshot();
        let users = Vec::from_iter(snapshot.users.iter().map(|user| user.view.person.id));
        self.unpack(snapshot, GRACE);
        self.number_lobbies_in(epoch);
        let mut changes = Changes::default();
        changes.version = u64::from(epoch) << 32;
        self.changes = Some(changes);

        let mut kept = FxHashSet::default();
        for (connection, seen, version) in current {
            let view = &self.presence.user(seen.person.id).view;
            if (view.party, view.lobby) == (seen.party, seen.lobby) {
                kept.insert(connection);
            } else {
                behind.push((connection, seen, version));
            }
        }
        self.interrupt(behind.into_iter().map(|login| login.0).collect());
        chat_rooms.iter().for_each(|(shard, seen)| self.correct_chat_rooms(*shard, seen, true));
        self.announce(self.public_state());
        chat_rooms.iter().for_each(|(shard, seen)| self.correct_chat_rooms(*shard, seen, false));
        self.announce_nodes();
        rooms.into_iter().for_each(|room| self.adopt_room(room));
        self.close_lobbies_without_room();
        self.release_reserved_battles();
        users.iter().for_each(|&user| self.continue_search(user));
        let connections = users.iter().flat_map(|&user| self.presence.connections_of(user));
        self.cut(connections.filter(|connection| !kept.contains(connection)).collect());
        users.into_iter().for_each(|user| self.touch_fully(user));
    }

    /// The players of a node that comes while the world runs must log in again, since the world
    /// has gone on without them. They must be told before they hear how it is now.
    pub fn turn_away(&mut self, mirrors: &[Mirror]) {
        // The state that the node is given must name all who are in a room.
        self.complete_departures();
        self.interrupt(mirrors.iter().flat_map(Mirror::logins).map(|login| login.0).collect());
    }

    /// Its rooms play on.
    pub fn admit_node(&mut self, node: Node, mirrors: Vec<Mirror>) {
        self.sites.add(node);
        self.announce_nodes();
        for mirror in mirrors {
            for room in mirror.rooms.newest_first() {
                mirror
                    .lobbies
                    .get(room.lobby)
                    .into_iter()
                    .for_each(|lobby| self.unpack_lobby(lobby.clone()));
                self.adopt_room(room);
            }
        }
        self.refill_pools();
    }

    /// Its players have dropped, and its rooms are over.
    pub fn drop_node(&mut self, node: NodeId) {
        self.close_rooms(node);
        self.cut(self.presence.connections_on(node).collect());

        self.sites.remove(node);
        self.announce_nodes();
    }

    /// While it is paused no match is made.
    pub fn set_paused(&mut self, is_paused: bool) {
        match (std::mem::replace(&mut self.is_paused, is_paused), is_paused) {
            (false, true) => self.cancel_ready_checks(|_| true),
            (true, false) => {
                self.note_outage();
                self.refill_pools();
            }
            _ => {}
        }
    }

    /// No command waits for the store or for a password's hash.
    pub fn is_settled(&self) -> bool {
        self.store_jobs.count() == 0 && self.login_queue.is_idle()
    }

    /// What a newcomer must be told first.
    pub fn public_state(&self) -> Announcement {
        let listed = self.presence.ids().filter(|id| !self.adverts.visitors.contains_key(id));
        Announcement::State(
            listed
                .map(|id| self.presence.user(id).arrival())
                .chain(self.lobby_announcements())
                .collect(),
        )
    }

    fn interrupt(&mut self, connections: Vec<ConnectionId>) {
        self.push_to_connections(connections, Push::Dismissed(Dismissal::Interrupted));
    }

    /// It is nobody's fault, so nobody has dodged a match.
    fn cut(&mut self, connections: BTreeSet<ConnectionId>) {
        for &connection in &connections {
            let is_last = |user: &UserId| {
                self.presence.connections_of(*user).all(|own| connections.contains(&own))
            };
            self.presence
                .user_of(connection)
                .filter(is_last)
                .into_iter()
                .for_each(|user| self.drop_search(user));
            self.stop_watching(connection);
            self.release_held_command(connection);
            self.disconnect(connection, false);
        }
    }
}
