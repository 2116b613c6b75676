//! Who is online, and through which connections.

mod connections;

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use uuid::Uuid;

use super::accounts::Roles;
use super::alarms::AlarmKey;
use super::allowance::Allowance;
use super::cluster::NodeId;
use super::ids::{ConnectionId, Person, UserId};
use super::input::{Caller, ClientInfo, UserKey};
use super::matchmaking::Preferences;
use super::output::{Announcement, Push};
use super::records::Request;
use super::refusal::Refusal;
use super::rules::Game;
use super::timestamp::Timestamp;
use super::user_view::{Cause, Status, StatusEdit, UserView};
use super::world::{DONE, Outcome, World};

/// Everyone hears of a change of status.
const STATUS_CHANGES: Allowance = Allowance(200, Duration::from_mins(1));

#[derive(Debug)]
pub(super) struct User {
    pub view: Arc<UserView>,
    /// That of the program with which they arrived.
    pub client_name: Box<str>,
    pub ignored: FxHashSet<UserId>,
    pub muted_until: Timestamp,
    pub roles: Roles,
    pub clan: Option<String>,
    pub played: Duration,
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
            played: Duration::ZERO,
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

    /// Their newest connection.
    pub fn caller(&self) -> Option<Caller> {
        self.connections.last().map(|&(caller, _)| caller)
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.caller().map(|caller| caller.address)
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

    /// Keeps the user's rank in step.
    pub(super) fn update_time_played(
        &mut self,
        id: UserId,
        change: impl FnOnce(Duration) -> Duration,
    ) {
        let Some(user) = self.presence.get_mut(id) else { return };
        user.played = change(user.played);
        let rank = Status::rank_after(user.played);
        self.update_user(id, Cause::Server, |view| view.status.rank = rank);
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
