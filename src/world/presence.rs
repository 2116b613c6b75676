//! Who is online, and through which connections.

use std::collections::BTreeSet;
use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use muster_model::{
    Account, Age, Announcement, Caller, Capabilities, Cause, ClientInfo, ConnectionId, Game,
    NodeId, Person, Principal, Push, Refusal, Roles, Slot, Staff, Status, StatusEdit, Timestamp,
    UserId, UserKey, UserView, query,
};
use muster_wire::rate_limit::RateLimit;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use serde_with::As;
use uuid::Uuid;

use crate::context::{Changes, Event, Outcome, TrackedMap};
use crate::store;

/// Everyone hears of a change of status, so a user may make only so many.
const STATUS_CHANGES: RateLimit = RateLimit::new(200, Duration::from_mins(1));
const ENTRIES_PER_ADDRESS_AND_ROUND: usize = 8;

pub trait Scope: store::Scope {
    fn presence(&self) -> &Presence;
    fn presence_mut(&mut self) -> &mut Presence;
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Presence {
    /// Every connection that has sent a command, with its login once it has one.
    connections: TrackedMap<ConnectionId, Option<Login>>,
    users: TrackedMap<UserId, User>,
    by_uuid: HashMap<Uuid, UserId>,
    /// How many users have a connection.
    connected_count: usize,
    /// Those whom matchmaking has put in a ready check.
    in_ready_check: FxHashSet<UserId>,
}

/// Other areas can read a user, and change one only through this module's functions.
#[derive(Debug, Serialize, Deserialize)]
pub struct User {
    pub view: Arc<UserView>,
    /// The program with which the user arrived.
    pub client_name: Box<str>,
    pub is_listed: bool,
    pub ignored: FxHashSet<UserId>,
    pub muted_until: Timestamp,
    pub roles: Roles,
    pub clan: Option<String>,
    pub played: Duration,
    pub connections: Vec<(Caller, ClientInfo)>,
    /// When the changes of status so far are paid for.
    #[serde(with = "As::<Age>")]
    pub status_paid_until: Instant,
}

/// What the rules need to know of a connection that has logged in.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Login {
    pub user: UserId,
    pub game: Game,
    pub capabilities: Capabilities,
}

/// A user's view before and after a change that nobody has been told of yet.
#[must_use]
pub struct ViewChange(Arc<UserView>, Arc<UserView>);

impl Login {
    fn new(user: UserId, client: &ClientInfo) -> Self {
        Self { user, game: client.game, capabilities: client.capabilities }
    }

    pub fn can_play(self, game: Game) -> bool {
        self.capabilities.can_play(self.game, game)
    }
}

impl User {
    pub fn arrival(&self) -> Announcement {
        let (person, client) = (self.view.person.clone(), self.client_name.to_string());
        Announcement::UserArrived { person, client, status: self.view.status }
    }

    pub fn principal(&self, reason: String) -> Principal {
        Principal {
            staff: Some(Staff { person: self.view.person.clone(), roles: self.roles }),
            reason,
        }
    }

    pub fn can_play(&self, game: Game) -> bool {
        self.connections.iter().any(|(_, client)| client.can_play(game))
    }

    pub fn has_private_connection(&self) -> bool {
        self.connections.iter().any(|(_, client)| client.capabilities.is_private)
    }

    pub fn newest_connection(&self) -> Option<Caller> {
        self.connections.last().map(|&(caller, _)| caller)
    }
}

impl Presence {
    pub fn count(&self) -> usize {
        self.users.len()
    }

    pub fn connected_count(&self) -> usize {
        self.connected_count
    }

    pub fn ids(&self) -> impl Iterator<Item = UserId> {
        self.users.keys().copied()
    }

    pub fn get(&self, id: UserId) -> Option<&User> {
        self.users.get(&id)
    }

    /// Panics unless the user is present. So do `view` and `person`.
    pub fn user(&self, id: UserId) -> &User {
        &self.users[&id]
    }

    pub fn view(&self, id: UserId) -> &Arc<UserView> {
        &self.user(id).view
    }

    pub fn person(&self, id: UserId) -> Person {
        self.view(id).person.clone()
    }

    /// False during the grace period in which a user is present with no connection.
    pub fn is_reachable(&self, id: UserId) -> bool {
        self.get(id).is_some_and(|user| user.view.is_connected)
    }

    pub fn is_in_ready_check(&self, id: UserId) -> bool {
        self.in_ready_check.contains(&id)
    }

    pub fn ignores(&self, id: UserId, other: UserId) -> bool {
        self.get(id).is_some_and(|user| user.ignored.contains(&other))
    }

    pub fn is_open(&self, connection: ConnectionId) -> bool {
        self.connections.contains_key(&connection)
    }

    pub fn login_of(&self, from: Caller) -> Result<Login, Refusal> {
        self.connections.get(&from.connection).copied().flatten().ok_or(Refusal::NotLoggedIn)
    }

    pub fn user_behind(&self, from: Caller) -> Result<UserId, Refusal> {
        self.login_of(from).map(|login| login.user)
    }

    pub fn user_of(&self, connection: ConnectionId) -> Option<UserId> {
        self.connections.get(&connection)?.map(|login| login.user)
    }

    pub fn connections_of(&self, id: UserId) -> impl Iterator<Item = ConnectionId> {
        self.get(id).into_iter().flat_map(|user| &user.connections).map(|(from, _)| from.connection)
    }

    pub fn addresses_of(&self, id: UserId) -> BTreeSet<IpAddr> {
        let connections = self.get(id).into_iter().flat_map(|user| &user.connections);
        connections.map(|(from, _)| from.address).collect()
    }

    pub fn connections_on(&self, node: NodeId) -> impl Iterator<Item = ConnectionId> {
        self.connections.keys().copied().filter(move |one| NodeId::of_shard(one.shard) == node)
    }

    pub fn logins_on(&self, node: NodeId) -> impl Iterator<Item = ConnectionId> {
        self.connections_on(node).filter(|&connection| self.user_of(connection).is_some())
    }

    /// Keeps one address from crowding others out of a list that is cut short. The order stays,
    /// but each further eight entries of an address go behind everyone else's.
    pub fn order_fairly<T>(
        &self,
        entries: impl Iterator<Item = T>,
        owner: impl Fn(&T) -> Option<UserId>,
    ) -> Vec<T> {
        let mut counts = HashMap::new();
        let mut entries = Vec::from_iter(entries.map(|entry| {
            let caller = owner(&entry).and_then(|user| self.get(user)?.newest_connection());
            let count = counts.entry(caller.map(Caller::network));
            (*count.and_modify(|n| *n += 1).or_insert(0) / ENTRIES_PER_ADDRESS_AND_ROUND, entry)
        }));
        entries.sort_by_key(|&(round, _)| round);
        entries.into_iter().map(|(_, entry)| entry).collect()
    }

    pub fn take_changes(&mut self, changes: &mut Changes) {
        changes.users.extend(self.users.take_changed());
        let connections = self.connections.take_changed();
        changes.logins.extend(connections.into_iter().filter_map(|one| self.user_of(one)));
    }
}

/// For anything by which the user would write to others.
pub fn check_mute(cx: &impl Scope, user: UserId) -> Result<(), Refusal> {
    let until = cx.presence().user(user).muted_until;
    Refusal::Muted { until }.unless(until <= cx.clock())
}

/// Tells every connection of each user. Users who are offline are skipped.
pub fn push(cx: &mut impl Scope, users: impl IntoIterator<Item = UserId>, push: Push) {
    let to = users.into_iter().flat_map(|user| cx.presence().connections_of(user)).collect();
    cx.push_to(to, push);
}

pub fn note_connection(cx: &mut impl Scope, connection: ConnectionId) {
    if !cx.presence().is_open(connection) {
        cx.presence_mut().connections.insert(connection, None);
    }
}

/// Makes a user present with no connection yet, and tells everyone.
pub fn arrive(cx: &mut impl Scope, account: &Account, client: &ClientInfo) {
    let status = Status { rank: Status::rank_after(account.played), ..Status::default() };
    let view = UserView {
        person: account.person.clone(),
        status: account.roles.apply_to_status(status),
        is_connected: true,
        last_disconnected: None,
        party: None,
        lobby: None,
        is_host: false,
        slot: Slot::default(),
        revision: 0,
    };
    let user = User {
        view: Arc::new(view),
        // Everyone reads the name of the program.
        client_name: if account.muted_until > cx.clock() { "" } else { &client.name }.into(),
        is_listed: client.capabilities.is_listed,
        ignored: account.ignored.iter().copied().collect(),
        muted_until: account.muted_until,
        roles: account.roles,
        clan: account.clan.clone(),
        played: account.played,
        connections: Vec::with_capacity(1),
        status_paid_until: cx.now(),
    };
    if user.is_listed {
        cx.announce(user.arrival());
    }
    insert(cx, user);
}

/// Nobody is told, here or in `remove`.
pub fn insert(cx: &mut impl Scope, user: User) {
    remove(cx, user.view.person.id);
    let (presence, id) = (cx.presence_mut(), user.view.person.id);
    for (from, client) in &user.connections {
        presence.connections.insert(from.connection, Some(Login::new(id, client)));
    }
    presence.connected_count += usize::from(!user.connections.is_empty());
    presence.by_uuid.insert(user.view.person.uuid, id);
    presence.users.insert(id, user);
}

pub fn remove(cx: &mut impl Scope, id: UserId) {
    let presence = cx.presence_mut();
    if let Some(user) = presence.users.remove(&id) {
        presence.by_uuid.remove(&user.view.person.uuid);
        presence.connected_count -= usize::from(!user.connections.is_empty());
    }
}

pub fn attach(cx: &mut impl Scope, from: Caller, id: UserId, client: ClientInfo) {
    cx.presence_mut().connections.insert(from.connection, Some(Login::new(id, &client)));
    // The new connection must hear nothing before its reply, so it is listed only afterwards.
    update_view(cx, id, Cause::Connection, |view| view.is_connected = true);
    let is_first = cx.presence().get(id).is_some_and(|user| user.connections.is_empty());
    cx.presence_mut().connected_count += usize::from(is_first);
    edit(cx, id, |user| user.connections.push((from, client)));
}

/// Forgets a connection. Returns its user and client if it had logged in.
pub fn detach(cx: &mut impl Scope, connection: ConnectionId) -> Option<(UserId, ClientInfo)> {
    let id = cx.presence_mut().connections.remove(&connection)??.user;
    let connections = &mut cx.presence_mut().users.get_mut(&id)?.connections;
    let index = connections.iter().position(|(from, _)| from.connection == connection)?;
    let (client, was_last) = (connections.remove(index).1, connections.is_empty());
    cx.presence_mut().connected_count -= usize::from(was_last);
    Some((id, client))
}

/// Tells the user and their lobby if `change` changes anything, and returns whether it did.
pub fn update_view(
    cx: &mut impl Scope,
    id: UserId,
    cause: Cause,
    change: impl FnOnce(&mut UserView),
) -> bool {
    change_view(cx, id, change).map(|change| tell_of(cx, change, cause)).is_some()
}

/// The first half of `update_view`, for a caller that has something to tell in between.
pub fn change_view(
    cx: &mut impl Scope,
    id: UserId,
    change: impl FnOnce(&mut UserView),
) -> Option<ViewChange> {
    let before = cx.presence().get(id)?.view.clone();
    let mut after = UserView::clone(&before);
    change(&mut after);
    if after == *before {
        return None;
    }
    let after = Arc::new(UserView { revision: before.revision + 1, ..after });
    edit(cx, id, |user| user.view = after.clone());
    Some(ViewChange(before, after))
}

pub fn tell_of(cx: &mut impl Scope, ViewChange(before, after): ViewChange, cause: Cause) {
    if before.status != after.status {
        cx.announce(Announcement::StatusChanged(after.person.id, after.status));
    }
    cx.emit(Event::UserChanged { before, after, cause });
}

/// Changes a view with nobody told and no new revision.
pub fn correct_view(cx: &mut impl Scope, id: UserId, change: impl FnOnce(&mut UserView)) {
    edit(cx, id, |user| change(Arc::make_mut(&mut user.view)));
}

pub fn set_status(cx: &mut impl Scope, id: UserId, edit: StatusEdit) -> Result<(), Refusal> {
    edit.check()?;
    let now = cx.now();
    let user = cx.presence_mut().users.get_mut(&id).ok_or(Refusal::NotLoggedIn)?;
    if edit.changes(user.view.status) && !user.view.status.is_bot {
        Refusal::TooManyAttempts.unless(STATUS_CHANGES.try_take(
            1,
            &mut user.status_paid_until,
            now,
        ))?;
    }
    update_view(cx, id, Cause::Own, |view| edit.apply(view));
    Ok(())
}

/// Also keeps the user's rank in step.
pub fn update_time_played(
    cx: &mut impl Scope,
    id: UserId,
    change: impl FnOnce(Duration) -> Duration,
) {
    let Some(played) = cx.presence().get(id).map(|user| change(user.played)) else { return };
    edit(cx, id, |user| user.played = played);
    update_view(cx, id, Cause::Server, |view| view.status.rank = Status::rank_after(played));
}

/// Takes over the roles, the mute and the clan of an account that staff have changed.
pub fn apply_moderation(cx: &mut impl Scope, account: &Account) {
    let Account { person, muted_until, roles, clan, .. } = account.clone();
    edit(cx, person.id, |user| {
        (user.muted_until, user.roles, user.clan) = (muted_until, roles, clan)
    });
    update_view(cx, person.id, Cause::Server, |view| {
        view.status = roles.apply_to_status(view.status)
    });
}

pub fn set_ignored(cx: &mut impl Scope, id: UserId, ignored: FxHashSet<UserId>) {
    edit(cx, id, |user| user.ignored = ignored);
}

pub fn set_in_ready_check(cx: &mut impl Scope, id: UserId, is_in: bool) {
    let users = &mut cx.presence_mut().in_ready_check;
    _ = if is_in { users.insert(id) } else { users.remove(&id) };
}

fn edit(cx: &mut impl Scope, id: UserId, change: impl FnOnce(&mut User)) {
    cx.presence_mut().users.get_mut(&id).into_iter().next().map(change);
}

/// Goes on with the caller's user and the one that `key` names, who may be offline.
pub fn find_user<W: Scope>(
    cx: &mut W,
    from: Caller,
    key: UserKey,
    then: impl FnOnce(&mut W, UserId, Person) -> Outcome + 'static,
) -> Outcome {
    find_person(cx, from, key, move |cx, other| then(cx, cx.presence().user_behind(from)?, other))
}

pub fn find_person<W: Scope>(
    cx: &mut W,
    from: Caller,
    key: UserKey,
    then: impl FnOnce(&mut W, Person) -> Outcome + 'static,
) -> Outcome {
    let id = match &key {
        UserKey::Id(id) => Some(*id),
        UserKey::Uuid(uuid) => cx.presence().by_uuid.get(uuid).copied(),
        UserKey::Name(_) | UserKey::Email(_) => None,
    };
    if let Some(user) = id.and_then(|id| cx.presence().get(id)) {
        return then(cx, user.view.person.clone());
    }
    store::ask(cx, from, query::FindPeople(vec![key]), move |cx, mut people| {
        then(cx, people.pop().ok_or(Refusal::NoUser)?)
    })
}
