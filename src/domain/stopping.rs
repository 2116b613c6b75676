//! A planned stop: no match starts, the rooms get a deadline, and the rest is handed on.

use std::time::Duration;

use super::ids::UserId;
use super::output::Push;
use super::refusal::Refusal;
use super::snapshot::Snapshot;
use super::world::World;

impl World {
    pub fn drain(&mut self, time: Duration) {
        self.stop_at = Some(self.now + time);
        self.cancel_ready_checks(|_| true);
        self.tell_of_stop(Vec::from_iter(self.presence.ids()));
        self.relay_matches.ids().into_iter().for_each(|room| self.tell_room_of_stop(room));
    }

    pub fn close_rooms(&mut self) {
        self.relay_matches.ids().into_iter().for_each(|room| self.close_room(room));
    }

    /// The world takes no input afterwards, or it would see everyone leave.
    pub fn hand_on(&mut self) -> Snapshot {
        self.is_handed_on = true;
        self.pack(self.presence.ids())
    }

    pub(super) fn check_not_stopping(&self) -> Result<(), Refusal> {
        Refusal::Stopping.unless(self.stop_at.is_none())
    }

    pub(super) fn tell_of_stop(&mut self, users: impl IntoIterator<Item = UserId>) {
        if let Some(stop_at) = self.stop_at {
            let seconds = (stop_at - self.now).as_secs();
            let text = format!(
                "The server is stopping within {seconds} s, and no new match will start before that"
            );
            self.push(users, Push::Notice(text));
        }
    }
}
