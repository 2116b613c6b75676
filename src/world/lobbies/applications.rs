//! Who may join a lobby, and the requests that wait for a host who vets each join.

use std::time::Duration;

use muster_model::{LobbyId, LobbySettings, LobbyView, Push, Refusal, Reply, Role, Secret, UserId};
use serde::{Deserialize, Serialize};

use super::{Lobby, Scope, membership};
use crate::bans::{self, Place};
use crate::context::{DONE, Outcome, Timer, TimerKey, reply};
use crate::presence;

const MEMBERS_MAX: usize = 255;
const SECRET_BYTES_MAX: usize = 128;
const ANSWER_TIME: Duration = Duration::from_secs(30);

#[derive(Debug, Serialize, Deserialize)]
pub struct Application {
    pub lobby: LobbyId,
    secret: Secret,
    expiry: TimerKey,
}

pub fn ask_to_join(
    cx: &mut impl Scope,
    user: UserId,
    lobby: &LobbyView,
    password: Option<Secret>,
    secret: Option<Secret>,
) -> Outcome {
    let has_password = lobby.settings.password.is_none() || password == lobby.settings.password;
    check_may_join(cx, user, lobby, has_password)?;
    Refusal::TooLarge
        .unless(secret.as_ref().is_none_or(|own| own.text().len() <= SECRET_BYTES_MAX))?;
    let (Some(host), true) = (lobby.host_id(), lobby.settings.vets_joins) else {
        return reply(Reply::Lobby(membership::admit(cx, lobby.id, user, secret, true)));
    };
    withdraw(cx, user);
    let secret = secret.unwrap_or_else(|| membership::new_secret(cx));
    let expiry = cx.after(ANSWER_TIME, Timer::RefuseApplication(user));
    cx.lobbies_mut().applications.insert(user, Application { lobby: lobby.id, secret, expiry });
    ask_host_about(cx, host, user);
    DONE
}

pub fn ask_host_about(cx: &mut impl Scope, host: UserId, user: UserId) {
    // Autohosts keep bans by address. Anyone else could open a battle just to collect addresses.
    let roles = cx.presence().user(host).roles;
    let connection = cx.presence().user(user).newest_connection();
    let address =
        connection.filter(|_| roles.has(Role::Bot) || roles.is_staff()).map(|from| from.address);
    presence::push(cx, [host], Push::JoinRequested { user, address });
}

/// `refusal` is the host's reason, if the answer is no.
pub fn answer(cx: &mut impl Scope, id: LobbyId, user: UserId, refusal: Option<String>) {
    let is_here = cx.lobbies().applications.get(&user).is_some_and(|own| own.lobby == id);
    let Some(secret) = is_here.then(|| withdraw(cx, user)).flatten() else { return };
    let verdict = refusal.map_or(Ok(()), |reason| Err(Refusal::TurnedAway(reason)));
    match verdict.and_then(|()| check_may_join(cx, user, &cx.lobbies().view(id), true)) {
        Ok(()) => _ = membership::admit(cx, id, user, Some(secret), true),
        Err(refusal) => presence::push(cx, [user], Push::JoinRefused(refusal)),
    }
}

pub fn refuse(cx: &mut impl Scope, user: UserId, refusal: Refusal) {
    if withdraw(cx, user).is_some() {
        presence::push(cx, [user], Push::JoinRefused(refusal));
    }
}

pub fn withdraw(cx: &mut impl Scope, user: UserId) -> Option<Secret> {
    let application = cx.lobbies_mut().applications.remove(&user)?;
    cx.cancel(Some(application.expiry));
    Some(application.secret)
}

fn check_may_join(
    cx: &impl Scope,
    user: UserId,
    lobby: &LobbyView,
    has_password: bool,
) -> Result<(), Refusal> {
    Refusal::AlreadyAMember.unless(cx.presence().view(user).lobby != Some(lobby.id))?;
    check_is_free(cx, user, &lobby.settings)?;
    bans::check_bar(cx, user, Place::Lobby(lobby.id))?;
    Refusal::WrongPassword.unless(has_password)?;
    Refusal::LobbyLocked.unless(!lobby.settings.is_locked && !lobby.is_reserved())?;
    Refusal::LobbyFull.unless(lobby.members.len() < MEMBERS_MAX)
}

/// A lobby that the user's clients do not show cannot keep them out of the `wanted` one. A client
/// that asks for a battle shows no room's lobby, and may not show one that outlasted a restart.
pub fn check_is_free(cx: &impl Scope, user: UserId, wanted: &LobbySettings) -> Result<(), Refusal> {
    let user = cx.presence().user(user);
    let is_hidden = |Lobby { view, is_resumed, .. }: &Lobby| {
        !user.can_play(view.game) || wanted.is_battle() && (view.host.is_none() || *is_resumed)
    };
    Refusal::AlreadyInLobby.unless(user.view.lobby.is_none_or(|id| is_hidden(cx.lobbies().get(id))))
}
