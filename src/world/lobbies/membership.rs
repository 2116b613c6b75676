//! Opening, entering, leaving and closing a lobby.

use std::sync::Arc;

use muster_model::{
    Announcement, Cause, Game, LobbyEntry, LobbyId, LobbySettings, LobbyView, MatchId, Push,
    QueueId, Refusal, Secret, SetupEdit, UserId, UserView,
};

use super::{
    Lobbies, Lobby, Scope, applications, change_view, lobby_of, matches, queued, tell_of_change,
    update_view,
};
use crate::context::Event;
use crate::{presence, results};

const SECRET_CHARACTERS: usize = 24;

/// A host leaves any other lobby first. `queued` is set if a queue has made the lobby's match.
pub fn open(
    cx: &mut impl Scope,
    game: Game,
    host: Option<UserId>,
    settings: LobbySettings,
    queued: Option<(QueueId, MatchId)>,
) -> LobbyId {
    host.into_iter().for_each(|host| leave(cx, host));
    let Lobbies { by_number, last_number, .. } = cx.lobbies_mut();
    // There are fewer lobbies than users, so some number is free.
    let mut numbers = (*last_number + 1..=LobbyId::NUMBER_MAX).chain(1..);
    *last_number = numbers.find(|number| !by_number.contains_key(number)).unwrap_or(0);
    let id = LobbyId::new(*last_number, cx.random_bytes());
    let view = Arc::new(LobbyView {
        id,
        game,
        host: host.map(|host| cx.presence().person(host)),
        members: Vec::new(),
        players: Vec::new(),
        match_id: queued.map_or_else(|| results::new_match_id(cx), |(_, id)| id),
        is_playing: false,
        queue: queued.map(|(queue, _)| queue),
        settings: Arc::new(settings),
        revision: 1,
    });
    let (setup, secrets, ongoing, assigned) = Default::default();
    let lobby = Lobby { view: view.clone(), setup, secrets, ongoing, assigned, is_resumed: false };
    cx.lobbies_mut().by_number.insert(id.number(), lobby);
    cx.announce(Announcement::LobbyOpened(view));
    if let Some(host) = host {
        presence::update_view(cx, host, Cause::OpenedLobby, |view| view.enter_lobby(id, true));
    }
    id
}

pub fn new_secret(cx: &mut impl Scope) -> Secret {
    cx.random_secret(SECRET_CHARACTERS)
}

/// Adds a member as a spectator, taking them out of any other lobby.
pub fn admit(
    cx: &mut impl Scope,
    id: LobbyId,
    user: UserId,
    secret: Option<Secret>,
    was_asked: bool,
) -> Arc<LobbyEntry> {
    leave(cx, user);
    let (earlier, person) = (cx.lobbies().view(id), cx.presence().person(user));
    let secret = secret.unwrap_or_else(|| new_secret(cx));
    cx.announce(Announcement::LobbyJoined { lobby: id, user, secret: secret.clone() });
    let lobby_change = change_view(cx, id, |view| view.members.push(person));
    let user_change = presence::change_view(cx, user, |view| view.enter_lobby(id, false));

    // The newcomer must hear of the lobby before the changes that their joining makes.
    let view = cx.presence().view(user).clone();
    let joined = |secret| Push::MemberJoined { lobby: id, user: view.clone(), secret };
    presence::push(cx, earlier.host_id(), joined(Some(secret.clone())));
    presence::push(cx, earlier.members.iter().map(|member| member.id), joined(None));
    let entry = welcome(cx, id, user, Some(secret), was_asked);
    lobby_change.into_iter().for_each(|before| tell_of_change(cx, before));
    user_change.into_iter().for_each(|change| presence::tell_of(cx, change, Cause::JoinedLobby));
    entry
}

/// Shows the lobby to a host or member who has just entered it.
pub fn welcome(
    cx: &mut impl Scope,
    id: LobbyId,
    user: UserId,
    secret: Option<Secret>,
    was_asked: bool,
) -> Arc<LobbyEntry> {
    let secret = secret.unwrap_or_else(|| new_secret(cx));
    cx.lobbies_mut().edit(id).secrets.insert(user, secret);
    let entry = entry(cx, id, user);
    presence::push(cx, [user], Push::LobbyEntered { entry: entry.clone(), was_asked });
    entry
}

pub fn entry(cx: &impl Scope, id: LobbyId, user: UserId) -> Arc<LobbyEntry> {
    let Lobby { view, setup, secrets, .. } = cx.lobbies().get(id);
    let users = view.audience().map(|id| cx.presence().view(id).clone()).collect();
    let (lobby, setup, secret) = (view.clone(), setup.clone(), secrets[&user].clone());
    Arc::new(LobbyEntry { lobby, users, setup, secret })
}

/// Ends the user's membership and their request to join, where those are of this game.
pub fn leave_lobbies_of(cx: &mut impl Scope, user: UserId, game: Game) {
    let application = cx.lobbies().applications.get(&user);
    if application.is_some_and(|own| cx.lobbies().view(own.lobby).game == game) {
        applications::withdraw(cx, user);
    }
    if lobby_of(cx, user).is_ok_and(|lobby| lobby.game == game) {
        leave(cx, user);
    }
}

/// Also ends a request to join a lobby.
pub fn leave(cx: &mut impl Scope, user: UserId) {
    applications::refuse(cx, user, Refusal::AlreadyInLobby);
    let Ok(view) = lobby_of(cx, user) else { return };
    let id = view.id;
    if view.host_id() == Some(user) {
        return close(cx, id);
    } else if view.is_reserved() {
        // The match cannot start without them, so they have dodged it and everyone leaves.
        cx.emit(Event::ReservedBattleLeft(user));
        return queued::release_battle(cx, id);
    }
    matches::note_player_leaving(cx, id, user);
    remove_ais_of(cx, &view, user);
    let lobby = cx.lobbies_mut().edit(id);
    lobby.secrets.remove(&user);
    lobby.assigned.retain(|own| own.0 != user);
    let person = cx.presence().person(user);
    presence::push(cx, view.audience(), Push::MemberLeft { lobby: id, user: person });
    cx.announce(Announcement::LobbyLeft { lobby: id, user });
    presence::update_view(cx, user, Cause::LeftLobby, UserView::leave_lobby);
    update_view(cx, id, |view| {
        view.members.retain(|member| member.id != user);
        view.players.retain(|&player| player != user);
    });
}

pub fn close(cx: &mut impl Scope, id: LobbyId) {
    cx.emit(Event::LobbyClosing(id));
    if let Some(host) = cx.lobbies().view(id).host_id() {
        matches::note_player_leaving(cx, id, host);
    }
    matches::end_without_result(cx, id);
    let applicants = cx.lobbies().applications.iter().filter(|(_, own)| own.lobby == id);
    for user in Vec::from_iter(applicants.map(|(&user, _)| user)) {
        applications::refuse(cx, user, Refusal::NoLobby);
    }
    let Some(Lobby { view, .. }) = cx.lobbies_mut().by_number.remove(&id.number()) else { return };
    cx.emit(Event::MatchOver(view.match_id));
    presence::push(cx, view.audience(), Push::LobbyClosed(id));
    cx.announce(Announcement::LobbyClosed(id));
    for user in view.audience() {
        presence::update_view(cx, user, Cause::LobbyClosed, UserView::leave_lobby);
    }
}

fn remove_ais_of(cx: &mut impl Scope, view: &LobbyView, user: UserId) {
    let setup = &mut cx.lobbies_mut().edit(view.id).setup;
    if setup.ais.iter().any(|ai| ai.owner == user) {
        for ai in Vec::from_iter(Arc::make_mut(setup).ais.extract_if(.., |ai| ai.owner == user)) {
            let edit = SetupEdit::RemoveAi(ai.name);
            presence::push(cx, view.audience(), Push::SetupEdited { lobby: view.id, edit });
        }
    }
}
