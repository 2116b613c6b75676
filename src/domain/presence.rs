//! Who is online, and through which connections.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use uuid::Uuid;

use super::accounts::Roles;
use super::alarms::{Alarm, AlarmKey};
use super::allowance::Allowance;
use super::cluster::NodeId;
use super::ids::{ConnectionId, Person, UserId};
use super::input::{Caller, ClientInfo, UserKey};
use super::matchmaking::Preferences;
use super::output::{Announcement, Dismissal, Push, Reply};
use super::records::{Account, Request};
use super::refusal::Refusal;
use super::rules::Game;
use super::timestamp::Timestamp;
use super::user_view::{Cause, Slot, StatusEdit, UserView};
use super::world::{DONE, Outcome, World};

/// One more replaces the oldest.
const CONNECTIONS_PER_USER_MAX: usize = 16;
/// Everyone hears of a change of status.
const STATUS_CHANGES: Allowance = Allowance(200, Duration::from_mins(1));
const CLIENT_NAME_BYTES_MAX: usize = 64;

#[derive(Debug)]
pub(super) struct User {
    pub view: Arc<UserView>,
    /// That of the program with which they arrived.
    pub client_name: Box<str>,
    pub ignored: FxHashSet<UserId>,
    pub muted_until: Timestamp,
    pub roles: Roles,
    pub clan: Option<String>,
    pub preferences: Preferences,
    /// In their last match from a queue.
    pub last_opponents: Vec<UserId>,
    /// The last kept message that has been delivered.
    pub mail_seen: i64,
    pub connections: Vec<(Caller, ClientInfo)>,
    /// When the changes of status so far are paid for.
    status_paid_until: Instant,
    /// Set while the user has no connection, or none for their lobby's game.
    pub grace: Option<AlarmKey>,
    /// They were here before a restart, and have not been since.
    pub is_returning: bool,
}

impl User {
    pub fn new(view: UserView, client_name: Box<str>, now: Instant) -> Self {
        Self {
            view: Arc::new(view),
            client_name,
            ignored: FxHashSet::default(),
            muted_until: Timestamp::default(),
            roles: Roles::default(),
            clan: None,
            preferences: Preferences::default(),
            last_opponents: Vec::new(),
            mail_seen: 0,
            status_paid_until: now,
            connections: Vec::with_capacity(1),
            grace: None,
            is_returning: false,
        }
    }

    pub fn arrival(&self) -> Announcement {
        let (person, client) = (self.view.person.clone(), self.client_name.to_string());
        Announcement::UserArrived { person, client, status: self.view.status }
    }
    pub fn can_play(&self, game: Game) -> bool {
        self.connections.iter().any(|(_, client)| client.game.can_play(game))
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.connections.last().map(|(caller, _)| caller.address)
    }
}

#[derive(Debug, Default)]
pub(super) struct Presence {
    /// Every connection that has sent a command, with its user once it has logged in.
    connections: FxHashMap<ConnectionId, Option<(UserId, Game)>>,
    users: FxHashMap<UserId, User>,
    by_uuid: HashMap<Uuid, UserId>,
}

impl Presence {
    pub fn count(&self) -> usize {
        self.users.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = UserId> {
        self.users.keys().copied()
    }

    pub fn add(&mut self, user: User) {
        let logins = user
            .connections
            .iter()
            .map(|(from, client)| (from.connection, Some((user.view.person.id, client.game))));
        self.connections.extend(logins);
        self.by_uuid.insert(user.view.person.uuid, user.view.person.id);
        self.users.insert(user.view.person.id, user);
    }

    pub fn note_connection(&mut self, connection: ConnectionId) {
        self.connections.entry(connection).or_default();
    }

    pub fn is_connected(&self, connection: ConnectionId) -> bool {
        self.connections.contains_key(&connection)
    }

    pub fn user_of(&self, connection: ConnectionId) -> Option<UserId> {
        self.connections.get(&connection)?.map(|(user, _)| user)
    }

    pub fn connections_on(&self, node: NodeId) -> impl Iterator<Item = ConnectionId> {
        self.connections
            .keys()
            .copied()
            .filter(move |connection| NodeId::of_shard(connection.shard) == node)
    }

    pub fn logins_on(&self, node: NodeId) -> impl Iterator<Item = ConnectionId> {
        self.connections_on(node).filter(|&connection| self.user_of(connection).is_some())
    }

    /// The caller's user, and the game that their connection plays.
    pub fn login_of(&self, from: Caller) -> Result<(UserId, Game), Refusal> {
        self.connections.get(&from.connection).copied().flatten().ok_or(Refusal::NotLoggedIn)
    }

    pub fn user_behind(&self, from: Caller) -> Result<UserId, Refusal> {
        self.login_of(from).map(|(user, _)| user)
    }

    /// For a user who is known to be present.
    pub fn user(&self, id: UserId) -> &User {
        &self.users[&id]
    }

    pub fn person(&self, id: UserId) -> Person {
        self.user(id).view.person.clone()
    }

    pub fn get(&self, id: UserId) -> Option<&User> {
        self.users.get(&id)
    }

    pub fn get_mut(&mut self, id: UserId) -> Option<&mut User> {
        self.users.get_mut(&id)
    }

    pub fn is_reachable(&self, id: UserId) -> bool {
        self.get(id).is_some_and(|user| user.view.is_connected)
    }

    pub fn ignores(&self, id: UserId, other: UserId) -> bool {
        self.get(id).is_some_and(|user| user.ignored.contains(&other))
    }

    pub fn connections_of(&self, id: UserId) -> impl Iterator<Item = ConnectionId> {
        self.get(id).into_iter().flat_map(|user| &user.connections).map(|(from, _)| from.connection)
    }
}

impl World {
    /// The last step of every kind of login.
    pub(super) fn enter(
        &mut self,
        from: Caller,
        account: Account,
        mut client: ClientInfo,
    ) -> Outcome {
        Refusal::NotLoggedIn.unless(self.presence.is_connected(from.connection))?;
        account.check_ban(self.clock)?;
        let id = account.person.id;
        client.name.truncate(client.name.floor_char_boundary(CLIENT_NAME_BYTES_MAX));
        let is_full = self.presence.connections_of(id).count() >= CONNECTIONS_PER_USER_MAX;
        self.dismiss(id, Dismissal::Replaced, |index, other| {
            client.is_exclusive && other.is_exclusive || is_full && index == 0
        });
        if self.presence.get(id).is_none() {
            self.add_user(&account, &client);
        }
        self.attach(from, id, client);
        let view = self.presence.user(id).view.clone();

        self.place_reply_here();
        self.repeat_rooms(id, from.connection);
        self.repeat_parties(id, from.connection);
        self.repeat_ready_check(id, from.connection);
        self.welcome_back(id);
        self.offer_seat_again(id);
        self.tell_of_stop(vec![from.connection]);
        if account.has_mail {
            self.deliver_mail(id);
        }
        Ok(Reply::LoggedIn(view).into())
    }

    /// For a user who is present.
    pub(super) fn attach(&mut self, from: Caller, id: UserId, client: ClientInfo) {
        self.presence.connections.insert(from.connection, Some((id, client.game)));
        // Before the connection is listed, since it must hear nothing before its reply.
        self.update_user(id, Cause::Connection, |view| view.is_connected = true);
        let resumes_all = self.lobby_of(id).map_or(true, |lobby| client.game.can_play(lobby.game));
        let user = self.presence.get_mut(id).expect("the user is present");
        self.alarms.cancel(user.grace.take_if(|_| resumes_all));
        user.connections.push((from, client));
        self.touch_circle(id);
    }

    fn add_user(&mut self, account: &Account, client: &ClientInfo) {
        let (person, status) = (account.person.clone(), account.roles.show_in(Default::default()));
        let view = UserView {
            person: person.clone(),
            status,
            is_connected: true,
            last_disconnected: None,
            party: None,
            lobby: None,
            is_host: false,
            slot: Slot::default(),
            revision: 0,
        };
        let user = User {
            ignored: account.ignored.iter().copied().collect(),
            muted_until: account.muted_until,
            roles: account.roles,
            clan: account.clan.clone(),
            ..User::new(view, client.name.as_str().into(), self.now)
        };
        // Such a player can neither see nor talk to those of other games.
        if client.game != Game::Rlink {
            self.announce(user.arrival());
        }
        self.presence.add(user);
        self.recall_dodges(person.id, account.dodges);
    }

    pub(super) fn disconnect(&mut self, connection: ConnectionId, deliberate: bool) {
        let Some(Some((id, game))) = self.presence.connections.remove(&connection) else { return };
        self.touch(id);
        let Some(user) = self.presence.get_mut(id) else { return };
        let removed = user.connections.extract_if(.., |(from, _)| from.connection == connection);
        let Some((_, client)) = removed.last() else { return };
        let (is_final, is_last) =
            (deliberate || client.grace.is_zero(), user.connections.is_empty());
        if !is_final && !user.can_play(game) {
            let alarm = self.alarms.set(self.now + client.grace, Alarm::GraceEnded(id));
            self.alarms.cancel(user.grace.replace(alarm));
        }
        if is_last && is_final {
            self.remove_user(id);
        } else if is_last {
            self.abandon_search(id);
            let since = Some(self.clock);
            self.update_user(id, Cause::Connection, |view| {
                (view.is_connected, view.last_disconnected) = (false, since);
            });
        } else if !user.can_play(game) {
            // The user stays for another game, but has no way left to take part in this one.
            self.leave_queues_of(id, game);
            if is_final {
                self.leave_lobby_of(id, game);
            }
        }
    }

    /// Closes those of a user's connections that `is_chosen` picks. The oldest has index 0.
    pub(super) fn dismiss(
        &mut self,
        id: UserId,
        reason: Dismissal,
        is_chosen: impl Fn(usize, &ClientInfo) -> bool,
    ) {
        let connections = self.presence.get(id).into_iter().flat_map(|user| &user.connections);
        let chosen =
            connections.enumerate().filter(|(index, (_, client))| is_chosen(*index, client));
        let chosen = Vec::from_iter(chosen.map(|(_, (from, _))| from.connection));
        self.push_to_connections(chosen.clone(), Push::Dismissed(reason));
        chosen.into_iter().for_each(|connection| self.disconnect(connection, true));
    }

    pub(super) fn end_grace(&mut self, id: UserId) {
        if !self.presence.is_reachable(id) {
            self.remove_user(id);
        } else if self.lobby_of(id).is_ok_and(|lobby| !self.presence.user(id).can_play(lobby.game))
        {
            self.leave_lobby(id);
        }
    }

    /// Ends a user's presence. A seat in a relay room outlives it.
    pub(super) fn remove_user(&mut self, id: UserId) {
        if self.presence.get(id).is_none() {
            return;
        }
        let is_listed = !self.adverts.visitors.contains_key(&id);
        self.abandon_search(id);
        self.remove_visitor(id);
        self.leave_parties(id);
        self.leave_lobby(id);
        self.leave_rooms(id);
        if let Some(user) = self.presence.users.remove(&id) {
            self.presence.by_uuid.remove(&user.view.person.uuid);
            self.alarms.cancel(user.grace);
        }
        if is_listed {
            self.announce(Announcement::UserLeft(id));
        }
    }

    /// Tells the user and their lobby if `change` changes anything, and returns whether it did.
    pub(super) fn update_user(
        &mut self,
        id: UserId,
        cause: Cause,
        change: impl FnOnce(&mut UserView),
    ) -> bool {
        let Some(user) = self.presence.get_mut(id) else { return false };
        let mut after = UserView::clone(&user.view);
        change(&mut after);
        if after == *user.view {
            return false;
        }
        after.revision += 1;
        let after = Arc::new(after);
        let before = std::mem::replace(&mut user.view, after.clone());
        self.touch(id);
        if before.status != after.status {
            self.announce(Announcement::StatusChanged(id, after.status));
        }
        let mut audience = self.lobbies.audience(after.lobby.or(before.lobby));
        if !audience.contains(&id) {
            audience.push(id);
        }
        self.push(audience, Push::UserChanged { before, after, cause });
        true
    }

    pub(super) fn set_status(&mut self, id: UserId, edit: StatusEdit) -> Outcome {
        edit.check()?;
        let user = self.presence.get_mut(id).ok_or(Refusal::NotLoggedIn)?;
        if edit.changes(user.view.status) && !user.view.status.is_bot {
            STATUS_CHANGES.spend(&mut user.status_paid_until, self.now)?;
        }
        self.update_user(id, Cause::Own, |view| edit.apply(view));
        self.follow_host_status(id);
        DONE
    }

    /// Goes on with the caller and the user that `key` names, who may be offline.
    pub(super) fn find_user(
        &mut self,
        from: Caller,
        key: UserKey,
        then: impl FnOnce(&mut World, UserId, Person) -> Outcome + 'static,
    ) -> Outcome {
        self.find_person(from, key, move |world, other| {
            then(world, world.presence.user_behind(from)?, other)
        })
    }

    pub(super) fn find_person(
        &mut self,
        from: Caller,
        key: UserKey,
        then: impl FnOnce(&mut World, Person) -> Outcome + 'static,
    ) -> Outcome {
        let present = match &key {
            UserKey::Id(id) => self.presence.get(*id),
            UserKey::Uuid(uuid) => {
                self.presence.by_uuid.get(uuid).map(|&id| self.presence.user(id))
            }
            UserKey::Name(_) | UserKey::Email(_) => None,
        };
        if let Some(other) = present.map(|user| user.view.person.clone()) {
            return then(self, other);
        }
        self.ask(from, Request::FindPeople(vec![key]), move |world, mut people: Vec<Person>| {
            then(world, people.pop().ok_or(Refusal::NoUser)?)
        })
    }
}
