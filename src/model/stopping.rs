//! A node's planned stop: it gets no new room, and its rooms get a deadline. Once all nodes are
//! stopping no match starts.

use std::time::Duration;

use super::cluster::NodeId;
use super::ids::ConnectionId;
use super::output::Push;
use super::refusal::Refusal;
use super::snapshot::Snapshot;
use super::world::World;

impl World {
    pub(super) fn drain(&mut self, node: NodeId, time: Duration) {
        let Some(site) = self.sites.of_shard(node.first_shard()) else { return };
        site.stop_at = Some(self.now + time);
        if self.sites.are_all_stopping() {
            self.cancel_ready_checks(|_| true);
        }
        self.tell_of_stop(self.presence.logins_on(node).collect());
        self.relay_matches.on(node).into_iter().for_each(|room| self.tell_room_of_stop(room));
    }

    pub fn close_rooms(&mut self, node: NodeId) {
        self.relay_matches.on(node).into_iter().for_each(|room| self.close_room(room));
    }

    /// The world takes no input afterwards, or it would see everyone leave.
    pub fn hand_on(&mut self) -> Snapshot {
        self.is_handed_on = true;
        self.pack(self.presence.ids(), self.lobbies.ids())
    }

    pub(super) fn check_not_stopping(&self) -> Result<(), Refusal> {
        Refusal::Stopping.unless(!self.sites.are_all_stopping())
    }

    /// Otherwise searches stay as they are, and pools let go of their tickets in vain.
    pub(super) fn makes_matches(&self) -> bool {
        !self.is_paused && !self.sites.are_all_stopping()
    }

    /// For connections of one node.
    pub(super) fn tell_of_stop(&mut self, connections: Vec<ConnectionId>) {
        if let Some(stop_at) = connections.first().and_then(|one| self.sites.stop_at(one.shard)) {
            let advice = if self.sites.are_all_stopping() {
                "and no new match will start before that"
            } else {
                "so connect again"
            };
            let text = format!(
                "The server is stopping within {} s, {advice}",
                (stop_at - self.now).as_secs()
            );
            self.push_to_connections(connections, Push::Notice(text));
        }
    }
}
