//! Lobbies for the matches that queues make: a room's, a player's, or a battle borrowed from a bot.

use std::sync::Arc;

use muster_model::{
    Announcement, Cause, JsonObject, LobbyId, LobbySettings, LobbyView, MatchHost, MatchPlan,
    MatchRecord, Person, QueueId, RoomSeat, SlotEdit, UserId,
};

use super::{Scope, matches, membership, set_slot, update_view};
use crate::{presence, results};

/// For a match in a room, or in a lobby that the first seat's player hosts.
pub fn draft_queued_record(
    cx: &mut impl Scope,
    MatchPlan { rules, map, seats, .. }: &MatchPlan,
) -> MatchRecord {
    let players = seats.iter().map(|one| (one.person.id, one.person.uuid, Some(one.team.into())));
    MatchRecord {
        id: results::new_match_id(cx),
        game: rules.game,
        queue: Some(rules.id),
        host: (rules.host == MatchHost::Player).then(|| seats[0].person.id),
        name: rules.name.to_string(),
        map: Some(map.to_string()),
        match_type: Some(rules.name.to_string()),
        ladder: rules.ladder.clone(),
        started_at: cx.clock(),
        players: players.collect(),
        details: None,
        end: None,
    }
}

pub fn open_for_queue(
    cx: &mut impl Scope,
    MatchPlan { rules, map, .. }: &MatchPlan,
    record: &MatchRecord,
) -> LobbyId {
    let settings = LobbySettings {
        name: rules.name.to_string(),
        options: JsonObject::new(&rules.settings),
        is_locked: true,
        is_rated: rules.ladder.is_some(),
        match_type: Some(rules.name.to_string()),
        map: Some(map.to_string()),
        ..LobbySettings::default()
    };
    membership::open(cx, rules.game, record.host, settings, Some((rules.id, record.id)))
}

pub fn start_player_hosted_match(cx: &mut impl Scope, plan: &MatchPlan, record: MatchRecord) {
    let id = open_for_queue(cx, plan, &record);
    membership::welcome(cx, id, plan.seats[0].person.id, None, false);
    for (number, seat) in (0..).zip(&plan.seats) {
        assign_place(cx, id, seat.person.id, number, seat.team);
    }
    matches::begin_match(cx, id, record);
}

/// Makes the user a player on a team that they cannot change, admitting them if need be.
pub fn assign_place(cx: &mut impl Scope, id: LobbyId, user: UserId, number: i32, team: u8) {
    if cx.presence().view(user).lobby != Some(id) {
        membership::admit(cx, id, user, None, false);
    }
    cx.lobbies_mut().edit(id).assigned.push((user, team.into()));
    set_slot(cx, id, user, Cause::Server, SlotEdit::place(number, team));
}

/// The view that a room's lobby will have once these people have been assigned their places.
pub fn view_with(
    cx: &impl Scope,
    id: LobbyId,
    people: impl IntoIterator<Item = Person>,
) -> Arc<LobbyView> {
    let mut view = LobbyView::clone(&cx.lobbies().get(id).view);
    for person in people {
        view.players.push(person.id);
        view.members.push(person);
        // Joining is one change, and becoming a player another.
        view.revision += 2;
    }
    Arc::new(view)
}

/// As `assign_place`, for a user who is in no lobby, and whose ticket has shown everyone the whole
/// lobby already. Only the changes to the user's own view are pushed.
pub fn seat_quietly(cx: &mut impl Scope, id: LobbyId, seat: &RoomSeat, number: i32) {
    let (user, secret) = (seat.person.id, membership::new_secret(cx));
    let view = view_with(cx, id, [cx.presence().person(user)]);
    let lobby = cx.lobbies_mut().edit(id);
    lobby.view = view;
    lobby.secrets.insert(user, secret.clone());
    lobby.assigned.push((user, seat.team.into()));
    cx.announce(Announcement::LobbyJoined { lobby: id, user, secret });
    presence::update_view(cx, user, Cause::JoinedLobby, |view| view.enter_lobby(id, false));
    let place = SlotEdit::place(number, seat.team);
    presence::update_view(cx, user, Cause::Server, |view| place.apply(&mut view.slot));
}

/// The battles of bots that are online, with room for this many players.
pub fn autohost_battles(cx: &impl Scope, players: usize) -> impl Iterator<Item = &Arc<LobbyView>> {
    cx.lobbies().views().filter(move |view| {
        let host = view.host_id().map(|host| cx.presence().view(host));
        let engine = view.settings.engine.as_ref();
        host.is_some_and(|host| host.is_connected && host.status.is_bot)
            && engine.is_some_and(|own| !own.is_replay && own.players_max as usize >= players)
    })
}

pub fn is_idle(cx: &impl Scope, battle: &LobbyView) -> bool {
    battle.queue.is_none()
        && battle.players.is_empty()
        && !battle.host_id().is_some_and(|host| cx.presence().view(host).status.is_in_game)
        && cx.lobbies().get(battle.id).setup.ais.is_empty()
}

/// Spectators must leave too, since an autohost waits for everyone in its battle to sync.
pub fn reserve_battle(cx: &mut impl Scope, id: LobbyId, queue: QueueId) {
    release_battle(cx, id);
    update_view(cx, id, |view| view.queue = Some(queue));
}

/// Empties the battle, or players who stayed would keep its host from the next match.
pub fn release_battle(cx: &mut impl Scope, id: LobbyId) {
    cx.lobbies_mut().edit(id).assigned.clear();
    update_view(cx, id, |view| view.queue = None);
    cx.lobbies().view(id).members.iter().for_each(|member| membership::leave(cx, member.id));
}

/// For a new home. The launches that had reserved battles ended with the last home.
pub fn release_reserved_battles(cx: &mut impl Scope) {
    let reserved = cx.lobbies().views().filter(|view| view.is_reserved()).map(|view| view.id);
    Vec::from_iter(reserved).into_iter().for_each(|id| release_battle(cx, id));
}
