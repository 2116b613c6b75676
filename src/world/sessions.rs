//! Logging in and out: how a user comes and goes with their connections, and what every other area
//! must do then.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use muster_model::{
    Account, Age, Announcement, Caller, Cause, ClientInfo, ConnectionId, Consent, Credential,
    LobbyView, LogoutReason, Origin, PlatformLogin, PlatformRules, Profile, Push, Refusal, Reply,
    UserId, query, visible_part,
};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use serde_with::As;

use crate::auth::ResetCode;
use crate::bans::Place;
use crate::context::{Outcome, Timer, TimerKey, reply};
use crate::{
    adverts, auth, bans, chat, listeners, lobbies, matchmaking, nodes, parties, penalties,
    presence, profiles, rooms, store, throttle,
};

/// One more replaces the oldest.
const CONNECTIONS_PER_USER_MAX: usize = 16;
const CLIENT_NAME_BYTES_MAX: usize = 64;
const ALIAS_CHARACTERS_MAX: usize = 40;
const COUNTRY_CHARACTERS_MAX: usize = 2;
const CODE_NOTICE: &str = "That code will not log you in again. Change your password now, and give the code as the old one.";

pub trait Scope: adverts::Scope + profiles::Scope {
    fn sessions(&self) -> &Sessions;
    fn sessions_mut(&mut self) -> &mut Sessions;
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Sessions {
    /// These end the grace of users who have no connection, or none for their lobby's game.
    grace_timers: FxHashMap<UserId, TimerKey>,
    /// The users who were here before a restart, and have not been since.
    returning: FxHashSet<UserId>,
    /// Until then, an upgrade may be why a connection drops.
    #[serde(default, with = "As::<Option<Age>>")]
    drops_excused_until: Option<Instant>,
}

pub fn log_in<W: Scope>(
    cx: &mut W,
    from: Caller,
    credential: Credential,
    client: ClientInfo,
    consent: Option<Consent>,
) -> Outcome {
    Refusal::AlreadyLoggedIn.unless(cx.presence().login_of(from).is_err())?;
    auth::begin_attempt(cx, from, "login");
    match credential {
        Credential::Password(user, password) => {
            auth::authenticate_or_recover(cx, from, user, password, move |cx, account, code| {
                admit(cx, from, account, client, consent, code)
            })
        }
        Credential::Token(code) => auth::check_code(cx, from, code.hash(), move |cx, account| {
            admit(cx, from, account, client, consent, None)
        }),
        Credential::NameOnly(name) => {
            auth::open_passwordless(cx, from, name, move |cx, account| {
                enter(cx, from, account, client)
            })
        }
        Credential::Platform(login) => log_in_by_platform(cx, from, *login, client),
    }
}

/// For an account whose owner has proved who they are.
fn admit(
    cx: &mut impl Scope,
    from: Caller,
    account: Account,
    client: ClientInfo,
    consent: Option<Consent>,
    code: Option<ResetCode>,
) -> Outcome {
    Refusal::WrongPassword.unless(code.as_ref().is_none_or(|code| !code.is_spent))?;
    bans::check_account(cx, from, &account, client.machine.as_ref())?;
    auth::check_consent(cx, from, account, consent, move |cx, account| {
        let reply = enter(cx, from, account, client)?;
        if let Some(ResetCode { hash, .. }) = code {
            store::save(cx, query::SpendResetCode(hash));
            cx.push_to(vec![from.connection], Push::Notice(CODE_NOTICE.to_owned()));
        }
        Ok(reply)
    })
}

fn log_in_by_platform(
    cx: &mut impl Scope,
    from: Caller,
    mut login: PlatformLogin,
    client: ClientInfo,
) -> Outcome {
    let PlatformRules { allowed, binds_devices } = cx.rules().platforms.clone();
    let name = login.platform.account_name(login.platform_id);
    Refusal::NotAllowed.unless(allowed.is_none_or(|names| names.contains(&name)))?;
    bans::check_origin(cx, from, client.machine.as_ref())?;
    login.alias = visible_part(&login.alias, ALIAS_CHARACTERS_MAX);
    if cx.rules().accounts.names.problem(&login.alias).is_some() {
        login.alias = Profile::NEUTRAL_ALIAS.to_owned();
    }
    login.country = visible_part(&login.country.to_lowercase(), COUNTRY_CHARACTERS_MAX);
    let (uuid, is_registration_open) = (cx.random_uuid(), cx.rules().accounts.is_registration_open);
    let opening =
        query::OpenProfile { login, uuid, binds_devices, is_registration_open, at: cx.clock() };
    store::ask(cx, from, opening, move |cx, opened| {
        let (account, opened) = *opened?;
        profiles::remember(cx, &opened.profile);
        // The game starts afresh with each login.
        if !cx.presence().is_reachable(account.person.id) {
            remove_user(cx, account.person.id);
        }
        enter(cx, from, account, client)?;
        adverts::add_player(cx, opened.profile.clone());
        reply(Reply::ProfileOpened(opened))
    })
}

/// The last step of every kind of login.
fn enter(cx: &mut impl Scope, from: Caller, account: Account, mut client: ClientInfo) -> Outcome {
    let user = account.person.id;
    auth::name_attempt(cx, from, &account.person);
    Refusal::NotLoggedIn.unless(cx.presence().is_open(from.connection))?;
    bans::check_account(cx, from, &account, client.machine.as_ref())?;
    bans::check_bar(cx, user, Place::Server)?;
    note_origins(cx, from, user, &client);
    client.name.truncate(client.name.floor_char_boundary(CLIENT_NAME_BYTES_MAX));
    let is_full = cx.presence().connections_of(user).count() >= CONNECTIONS_PER_USER_MAX;
    dismiss(cx, user, LogoutReason::Replaced, |index, _, other| {
        client.is_exclusive && other.is_exclusive || is_full && index == 0
    });
    if cx.presence().get(user).is_none() {
        chat::complete_departure(cx, user);
        presence::arrive(cx, &account, &client);
        penalties::restore(cx, user, account.dodges);
    }
    presence::update_time_played(cx, user, |_| account.played);
    attach(cx, from, user, client);
    let view = cx.presence().view(user).clone();

    cx.place_reply_here();
    chat::repeat_rooms(cx, user, from.connection);
    parties::repeat(cx, user, from.connection);
    matchmaking::repeat_ready_check(cx, user, from.connection);
    welcome_back(cx, user);
    rooms::offer_seat_again(cx, user);
    matchmaking::repeat_server(cx, user);
    nodes::tell_of_stop(cx, vec![from.connection]);
    if account.has_mail {
        chat::deliver_mail(cx, user);
    }
    reply(Reply::LoggedIn(view))
}

fn note_origins(cx: &mut impl Scope, from: Caller, user: UserId, client: &ClientInfo) {
    if !cx.rules().accounts.origin_memory.is_zero() && !cx.store().is_busy() {
        let origins = [Origin::of_address(from.address)].into_iter().chain(client.machine.clone());
        store::save(cx, query::NoteLogin { user, origins: origins.collect(), at: cx.clock() });
    }
}

fn attach(cx: &mut impl Scope, from: Caller, user: UserId, client: ClientInfo) {
    if lobbies::lobby_of(cx, user).map_or(true, |lobby| client.can_play(lobby.game)) {
        cancel_grace(cx, user);
    }
    if client.capabilities.lists_everyone {
        listeners::add(cx, from.connection.shard.into());
    }
    presence::attach(cx, from, user, client);
}

/// For a user whom a new world has restored with no connection.
pub fn await_return(cx: &mut impl Scope, user: UserId, grace: Duration) {
    cx.sessions_mut().returning.insert(user);
    begin_grace(cx, user, grace);
}

/// For a session that has outlasted a restart by itself, and so needs no login.
pub fn reattach(cx: &mut impl Scope, from: Caller, user: UserId, client: ClientInfo) {
    if cx.sessions().returning.contains(&user) {
        attach(cx, from, user, client);
        welcome_back(cx, user);
    } else {
        cx.push_to(vec![from.connection], Push::Dismissed(LogoutReason::Revoked));
    }
}

fn welcome_back(cx: &mut impl Scope, user: UserId) {
    if cx.sessions_mut().returning.remove(&user) {
        lobbies::return_to_lobby(cx, user);
    }
    matchmaking::resume_search(cx, user);
}

/// Whoever drops within `time` has dodged no match, and finds their search again if they return.
pub fn excuse_drops(cx: &mut impl Scope, time: Duration) {
    cx.sessions_mut().drops_excused_until = Some(cx.now() + time);
}

/// For a connection that has closed, whether or not it had logged in.
pub fn close_connection(cx: &mut impl Scope, from: Caller, is_deliberate: bool) {
    if auth::forget_hashes_of(cx, from) {
        auth::forget_attempt(cx, from.connection);
        throttle::charge_step(cx, from, cx.runtime().outputs.len(), Some(&Err(Refusal::Offline)));
    }
    matchmaking::stop_hints(cx, from.connection);
    throttle::charge_departure(cx, from, |cx| detach(cx, from.connection, is_deliberate));
}

/// For connections that the server has lost. That is nobody's fault, so nobody has dodged a match.
pub fn cut_off(cx: &mut impl Scope, connections: BTreeSet<ConnectionId>) {
    for &connection in &connections {
        let is_cut_off = |user: &UserId| {
            cx.presence().connections_of(*user).all(|own| connections.contains(&own))
        };
        if let Some(user) = cx.presence().user_of(connection).filter(is_cut_off) {
            matchmaking::drop_search(cx, user);
        }
        matchmaking::stop_hints(cx, connection);
        throttle::release_deferred(cx, connection);
        detach(cx, connection, false);
    }
}

/// Closes those of a user's connections that `is_chosen` picks. The oldest has index 0.
pub fn dismiss(
    cx: &mut impl Scope,
    user: UserId,
    reason: LogoutReason,
    is_chosen: impl Fn(usize, ConnectionId, &ClientInfo) -> bool,
) {
    let connections = cx.presence().get(user).into_iter().flat_map(|user| &user.connections);
    let chosen = connections
        .enumerate()
        .filter(|(index, (from, client))| is_chosen(*index, from.connection, client));
    let chosen = Vec::from_iter(chosen.map(|(_, (from, _))| from.connection));
    cx.push_to(chosen.clone(), Push::Dismissed(reason));
    chosen.into_iter().for_each(|connection| detach(cx, connection, true));
}

/// Closes every connection of the user's, and takes them out of all that they are in but a room.
pub fn log_out(cx: &mut impl Scope, user: UserId, reason: LogoutReason) {
    dismiss(cx, user, reason, |_, _, _| true);
    remove_user(cx, user);
}

/// As `log_out`, and the user loses their seat in a room too.
pub fn expel(cx: &mut impl Scope, user: UserId, reason: LogoutReason) {
    log_out(cx, user, reason);
    rooms::forfeit_seat(cx, user);
    cx.announce(Announcement::AccessChanged { user, is_kicked: reason == LogoutReason::Kicked });
}

fn detach(cx: &mut impl Scope, connection: ConnectionId, is_deliberate: bool) {
    let Some((id, ClientInfo { game, grace, .. })) = presence::detach(cx, connection) else {
        return;
    };
    let (user, is_final) = (cx.presence().user(id), is_deliberate || grace.is_zero());
    let (is_last, can_still_play) = (user.connections.is_empty(), user.can_play(game));
    let is_excused =
        !is_deliberate && cx.sessions().drops_excused_until.is_some_and(|end| cx.now() < end);
    if !is_final && !can_still_play {
        begin_grace(cx, id, grace);
    }
    if is_last && is_final {
        if is_excused {
            matchmaking::drop_search(cx, id);
        }
        remove_user(cx, id);
    } else if is_last {
        match is_excused {
            true => matchmaking::suspend_search(cx, id),
            false => matchmaking::abandon_search(cx, id),
        }
        let since = Some(cx.clock());
        presence::update_view(cx, id, Cause::Connection, |view| {
            (view.is_connected, view.last_disconnected) = (false, since)
        });
    } else if !can_still_play {
        // The user stays for another game, but has no way left to take part in this one.
        matchmaking::leave_queues_of(cx, id, game, is_excused);
        if is_final {
            lobbies::leave_lobbies_of(cx, id, game);
        }
    }
}

fn begin_grace(cx: &mut impl Scope, user: UserId, grace: Duration) {
    cancel_grace(cx, user);
    let timer = cx.after(grace, Timer::EndGrace(user));
    cx.sessions_mut().grace_timers.insert(user, timer);
}

pub fn end_grace(cx: &mut impl Scope, user: UserId) {
    let is_unplayable = |lobby: Arc<LobbyView>| !cx.presence().user(user).can_play(lobby.game);
    if !cx.presence().is_reachable(user) {
        matchmaking::drop_search(cx, user);
        remove_user(cx, user);
    } else if lobbies::lobby_of(cx, user).is_ok_and(is_unplayable) {
        lobbies::leave(cx, user);
    }
}

fn cancel_grace(cx: &mut impl Scope, user: UserId) {
    let timer = cx.sessions_mut().grace_timers.remove(&user);
    cx.cancel(timer);
}

/// Ends a user's presence. Their seat in a room outlives it.
fn remove_user(cx: &mut impl Scope, user: UserId) {
    let Some(is_listed) = cx.presence().get(user).map(|own| own.is_listed) else { return };
    matchmaking::abandon_search(cx, user);
    adverts::remove_user(cx, user);
    parties::remove_user(cx, user);
    lobbies::leave(cx, user);
    matchmaking::remove_user(cx, user);
    presence::remove(cx, user);
    cancel_grace(cx, user);
    cx.sessions_mut().returning.remove(&user);
    if is_listed {
        chat::remove_user(cx, user);
    }
}
