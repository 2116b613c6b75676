//! Telling large chat rooms of users who have gone offline.
//!
//! Telling every member of each departure at once is quadratic when a crowd hangs up. So those who
//! leave large rooms are gathered, and the members who are still there hear of many in one push.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;

use super::alarms::Alarm;
use super::ids::UserId;
use super::output::{Announcement, Push};
use super::world::World;

/// Up to this many members of a user's rooms are told at once.
const AUDIENCE_MAX: usize = 256;
const INTERVAL: Duration = Duration::from_millis(100);
/// For one slice: its departures times the users online, and its departures alone.
const LINES_MAX: usize = 1_000_000;
const DEPARTURES_MAX: usize = 2000;

/// They are offline, but still members of their rooms and on every client's list of users.
#[derive(Debug, Default)]
pub(super) struct Departures {
    users: std::collections::BTreeSet<UserId>,
    has_alarm: bool,
}

impl World {
    /// For a listed user who is no longer present.
    pub(super) fn gather_departure(&mut self, user: UserId) {
        let rooms = self.chat_rooms.joined(user).iter();
        if rooms.map(|room| self.chat_rooms.members(room).len()).sum::<usize>() <= AUDIENCE_MAX {
            return self.tell_of_departures(vec![user]);
        }
        self.departures.users.insert(user);
        self.plan_departures();
    }

    /// For a user who is about to be present again.
    pub(super) fn complete_departure(&mut self, user: UserId) {
        if self.departures.users.remove(&user) {
            self.tell_of_departures(vec![user]);
        }
    }

    pub(super) fn complete_departures(&mut self) {
        let users = std::mem::take(&mut self.departures.users);
        self.tell_of_departures(users.into_iter().collect());
    }

    pub(super) fn tell_of_some_departures(&mut self) {
        self.departures.has_alarm = false;
        let count = (LINES_MAX / self.presence.count().max(1)).clamp(1, DEPARTURES_MAX);
        let users = std::iter::from_fn(|| self.departures.users.pop_first()).take(count).collect();
        self.tell_of_departures(users);
        self.plan_departures();
    }

    fn plan_departures(&mut self) {
        if !self.departures.users.is_empty()
            && !std::mem::replace(&mut self.departures.has_alarm, true)
        {
            self.alarms.set(self.now + INTERVAL, Alarm::DeparturesDue);
        }
    }

    fn tell_of_departures(&mut self, users: Vec<UserId>) {
        let mut by_room = BTreeMap::<Arc<str>, Vec<UserId>>::new();
        for &user in &users {
            for room in self.chat_rooms.take_joined(user) {
                by_room.entry(room).or_default().push(user);
            }
        }
        for (room, users) in by_room {
            let leavers = FxHashSet::from_iter(users.iter().copied());
            self.chat_rooms.remove_members(&room, |member| leavers.contains(&member));
            self.push(self.chat_rooms.members(&room).to_vec(), Push::RoomLeft { room, users });
        }
        users.into_iter().for_each(|user| self.announce(Announcement::UserLeft(user)));
    }
}
