//! The matches that are played from a lobby.

use muster_model::{
    Caller, Claim, LobbyId, MatchEnd, MatchKey, MatchRecord, MatchResult, Push, Refusal, UserId,
    query,
};

use super::{Lobby, Scope, hosted_by, queued, update_view};
use crate::context::{DONE, Event, Outcome};
use crate::{presence, results, store, throttle};

/// For a host that asks to start. Nobody is told before the match is stored.
pub fn start(cx: &mut impl Scope, from: Caller, id: LobbyId) -> Outcome {
    Refusal::MatchOngoing.unless(cx.lobbies().ongoing_match(id).is_none())?;
    Refusal::Stopping.unless(!cx.nodes().are_all_stopping())?;
    let record = draft_record(cx, id);
    Refusal::NoPlayers.unless(!record.players.is_empty())?;
    throttle::spend_match_start(cx, cx.presence().user_behind(from)?, Some(from))?;
    store::ask(cx, from, query::SaveMatch(record.clone()), move |cx, ()| {
        // Another of the host's connections may have been quicker.
        let lobby = cx.lobbies().find(id).ok_or(Refusal::NotInLobby)?;
        Refusal::MatchOngoing
            .unless(lobby.ongoing.is_none() && lobby.view.match_id == record.id)?;
        begin_match(cx, id, record);
        DONE
    })
}

/// If the result can be neither stored nor spooled, the match goes on and the host can try again.
pub fn end(cx: &mut impl Scope, from: Caller, id: LobbyId, result: MatchResult) -> Outcome {
    let mut record = cx.lobbies().ongoing_match(id).ok_or(Refusal::NoOngoingMatch)?.clone();
    let (match_id, claim) = (record.id, result.outcome(&record).into());
    record.end = Some(MatchEnd { at: cx.clock(), result: Some(result) });
    let host = cx.presence().user_behind(from)?;
    let report = results::draft_report(cx, host, MatchKey::Id(match_id), Some(record), claim);
    // The match ends even if the host's report comes too late to count.
    results::submit_report(cx, from, report, move |cx, answer| {
        let is_ongoing = cx.lobbies().is_playing(id, match_id);
        if is_ongoing {
            finish(cx, id);
        }
        answer.into_iter().for_each(|(_, changes)| results::apply(cx, changes));
        Refusal::NoOngoingMatch.unless(is_ongoing || cx.lobbies().find(id).is_none()).and(DONE)
    })
}

/// Reports the result of any match. The user need not be present.
pub fn report(
    cx: &mut impl Scope,
    from: Caller,
    by: UserId,
    key: MatchKey,
    claim: Claim,
) -> Outcome {
    let lobby = cx.presence().get(by).and_then(|user| user.view.lobby);
    let ongoing = lobby.and_then(|id| cx.lobbies().ongoing_match(id)).cloned();
    results::report(cx, from, results::draft_report(cx, by, key, ongoing, claim))
}

/// In a battle, the only sign of a match is that the host is in game.
pub fn follow_host_status(cx: &mut impl Scope, user: UserId) {
    let Some(lobby) = hosted_by(cx, user).ok().filter(|own| own.settings.is_battle()) else {
        return;
    };
    match (cx.presence().view(user).status.is_in_game, lobby.is_playing) {
        (true, false) if lobby.is_reserved() => cx.emit(Event::ReservedBattleStarted(lobby.id)),
        (true, false) if throttle::spend_match_start(cx, user, None).is_ok() => {
            start_running_match(cx, lobby.id)
        }
        (false, true) => end_without_result(cx, lobby.id),
        _ => {}
    }
}

/// The host's game runs already, but nobody hears the match's number before it is stored.
pub fn start_running_match(cx: &mut impl Scope, id: LobbyId) {
    let record = draft_record(cx, id);
    if !record.players.is_empty() {
        let match_id = record.id;
        set_ongoing(cx, id, record.clone());
        results::save_record(cx, record, move |cx| {
            if cx.lobbies().is_playing(id, match_id) {
                tell_of_start(cx, id);
            }
        });
    }
}

/// For a match whose record has been saved.
pub fn begin_match(cx: &mut impl Scope, id: LobbyId, record: MatchRecord) {
    set_ongoing(cx, id, record);
    tell_of_start(cx, id);
}

/// A room keeps track of its own players, and a player who is in a battle's game plays on.
pub fn note_player_leaving(cx: &mut impl Scope, id: LobbyId, user: UserId) {
    let lobby = cx.lobbies().get(id);
    // After a restart, it may be the server that has lost the player.
    let (view, must_stay) = (lobby.view.clone(), !lobby.is_resumed && lobby.is_assigned(user));
    let plays_on = view.settings.is_battle() && cx.presence().view(user).status.is_in_game;
    if view.host.is_some()
        && !plays_on
        && let Some(record) = lobby.ongoing.clone()
    {
        let stays = |other| must_stay && view.audience().any(|one| one == other);
        results::record_lobby_departure(cx, &record, user, stays);
    }
}

pub fn end_without_result(cx: &mut impl Scope, id: LobbyId) {
    if let Some(record) = cx.lobbies().ongoing_match(id) {
        results::save_end(cx, record.clone());
        finish(cx, id);
    }
}

fn draft_record(cx: &impl Scope, id: LobbyId) -> MatchRecord {
    let (Lobby { view, setup, assigned, .. }, rules) = (cx.lobbies().get(id), cx.rules());
    let users =
        || view.audience().map(|id| cx.presence().view(id)).filter(|one| one.slot.is_player);
    let players =
        Vec::from_iter(users().map(|one| (one.person.id, one.person.uuid, one.slot.team)));
    let is_on_assigned_team = |&(user, _, team): &(_, _, Option<i32>)| {
        team.is_some_and(|team| assigned.contains(&(user, team)))
    };
    let is_as_matched = players.len() == assigned.len() && players.iter().all(is_on_assigned_team);
    let is_rated = view.settings.is_rated
        || view.host_id().is_some_and(|host| rules.is_rated_host(cx.presence().view(host)));
    let is_fair = has_equal_teams(players.iter().map(|player| player.2));
    let is_unaided = setup.ais.is_empty() && users().all(|one| one.slot.handicap == 0);
    let ladder = match view.queue.and_then(|queue| rules.queue(queue)) {
        Some(queue) => queue.ladder.clone().filter(|_| is_as_matched),
        None => rules.custom_ladder.clone().filter(|_| is_rated && is_fair),
    };
    MatchRecord {
        id: view.match_id,
        game: view.game,
        queue: view.queue,
        host: view.host_id(),
        name: view.settings.name.clone(),
        map: view.settings.map.clone(),
        match_type: view.settings.match_type.clone(),
        ladder: ladder.filter(|_| is_unaided),
        started_at: cx.clock(),
        players,
        details: None,
        end: None,
    }
}

/// There are at least two teams, all of one size, and every player is on one.
fn has_equal_teams(teams: impl Iterator<Item = Option<i32>>) -> bool {
    let mut teams = Vec::from_iter(teams);
    teams.sort_unstable();
    let sizes = Vec::from_iter(teams.chunk_by(PartialEq::eq).map(<[_]>::len));
    !teams.contains(&None) && sizes.len() > 1 && sizes.iter().all(|&size| size == sizes[0])
}

fn set_ongoing(cx: &mut impl Scope, id: LobbyId, record: MatchRecord) {
    record.host.into_iter().for_each(|host| cx.emit(Event::HostingMatch(host)));
    cx.lobbies_mut().edit(id).ongoing = Some(record);
    update_view(cx, id, |view| view.is_playing = true);
}

fn tell_of_start(cx: &mut impl Scope, id: LobbyId) {
    let Some(record) = cx.lobbies().ongoing_match(id) else { return };
    let push =
        Push::MatchStarted { lobby: id, match_id: record.id, is_rated: record.ladder.is_some() };
    presence::push(cx, cx.lobbies().audience(Some(id)), push);
}

fn finish(cx: &mut impl Scope, id: LobbyId) {
    let (view, next) = (cx.lobbies().view(id), results::new_match_id(cx));
    let lobby = cx.lobbies_mut().edit(id);
    lobby.assigned.clear();
    if let Some(MatchRecord { players, started_at, .. }) = lobby.ongoing.take() {
        let length = cx.clock().since(started_at);
        for (player, ..) in players {
            presence::update_time_played(cx, player, |played| played + length);
        }
    }
    cx.emit(Event::MatchOver(view.match_id));
    presence::push(cx, view.audience(), Push::MatchEnded { lobby: id, match_id: view.match_id });
    update_view(cx, id, |view| (view.is_playing, view.match_id, view.queue) = (false, next, None));
    if view.is_used_by_queue() {
        queued::release_battle(cx, id);
    }
}
