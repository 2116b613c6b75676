//! Who is online, and through which connections.

use rustc_hash::FxHashMap;

use super::alarms::{Alarm, AlarmKey};
use super::ids::{ConnectionId, Person, UserId};
use super::input::{Caller, ClientInfo};
use super::output::{Announcement, Dismissal, Push, Reply};
use super::records::Account;
use super::refusal::Refusal;
use super::world::{Outcome, World};

#[derive(Debug)]
pub(super) struct User {
    pub person: Person,
    connections: Vec<(ConnectionId, ClientInfo)>,
    /// Set while the user has no connection.
    grace: Option<AlarmKey>,
}

#[derive(Debug, Default)]
pub(super) struct Presence {
    /// Every connection that has sent a command, with its user once it has logged in.
    connections: FxHashMap<ConnectionId, Option<UserId>>,
    users: FxHashMap<UserId, User>,
}

impl Presence {
    pub fn note_connection(&mut self, connection: ConnectionId) -> Option<UserId> {
        *self.connections.entry(connection).or_default()
    }

    pub fn is_connected(&self, connection: ConnectionId) -> bool {
        self.connections.contains_key(&connection)
    }

    /// For a user who is known to be present.
    pub fn user(&self, id: UserId) -> &User {
        &self.users[&id]
    }

    pub fn connections_of(&self, id: UserId) -> impl Iterator<Item = ConnectionId> {
        let connections = self.users.get(&id).into_iter().flat_map(|user| &user.connections);
        connections.map(|(connection, _)| *connection)
    }
}

impl World {
    /// The last step of every kind of login.
    pub(super) fn enter(&mut self, from: Caller, account: Account, client: ClientInfo) -> Outcome {
        if !self.presence.is_connected(from.connection) {
            return Err(Refusal::NotLoggedIn);
        }
        let (person, id) = (account.person.clone(), account.person.id);
        if client.is_exclusive {
            self.dismiss(id, Dismissal::Replaced, |other| other.is_exclusive);
        }
        if !self.presence.users.contains_key(&id) {
            let (person, client) = (person.clone(), client.name.clone());
            self.announce(Announcement::UserArrived { person, client });
        }
        let new_user = || User { person: person.clone(), connections: Vec::new(), grace: None };
        let user = self.presence.users.entry(id).or_insert_with(new_user);
        self.alarms.cancel(user.grace.take());
        user.connections.push((from.connection, client));
        self.presence.connections.insert(from.connection, Some(id));

        self.place_reply_here();
        self.repeat_ready_check(id, from.connection);
        self.offer_seat_again(id);
        Ok(Reply::LoggedIn(person).into())
    }

    pub(super) fn disconnect(&mut self, connection: ConnectionId, deliberate: bool) {
        let Some(Some(id)) = self.presence.connections.remove(&connection) else { return };
        let Some(user) = self.presence.users.get_mut(&id) else { return };
        let removed = user.connections.extract_if(.., |(known, _)| *known == connection).last();
        let Some((_, client)) = removed.filter(|_| user.connections.is_empty()) else { return };
        if deliberate || client.grace.is_zero() {
            return self.remove_user(id);
        }
        user.grace = Some(self.alarms.set(self.now + client.grace, Alarm::GraceEnded(id)));
        self.abandon_search(id);
    }

    /// Closes those of a user's connections that `is_chosen` picks.
    fn dismiss(&mut self, id: UserId, reason: Dismissal, is_chosen: impl Fn(&ClientInfo) -> bool) {
        let connections =
            self.presence.users.get(&id).into_iter().flat_map(|user| &user.connections);
        let chosen = connections.filter(|(_, client)| is_chosen(client));
        let chosen = Vec::from_iter(chosen.map(|(connection, _)| *connection));
        self.push_to_connections(chosen.clone(), Push::Dismissed(reason));
        chosen.into_iter().for_each(|connection| self.disconnect(connection, true));
    }

    /// Ends a user's presence. A seat in a running match outlives it.
    pub(super) fn remove_user(&mut self, id: UserId) {
        self.abandon_search(id);
        if let Some(user) = self.presence.users.remove(&id) {
            self.alarms.cancel(user.grace);
            self.announce(Announcement::UserLeft(id));
        }
    }
}
