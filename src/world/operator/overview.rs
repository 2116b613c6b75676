//! The state of the world, summed up.

use muster_model::{
    AdvertView, Caller, LobbyOverview, LobbyOverviewMember, LobbyView, Peer, Reply, Statistics,
    UserView,
};

use crate::context::{Outcome, reply};
use crate::sessions::Scope;

/// It costs the same however many are online.
pub fn count(cx: &impl Scope, from: Caller) -> Statistics {
    let (commands_deferred, commands_refused) = cx.throttle().counts();
    Statistics {
        players: cx.presence().connected_count(),
        players_away: cx.presence().count() - cx.presence().connected_count(),
        queued: cx.matchmaking().searching_count(),
        parties: cx.parties().count(),
        lobbies: cx.lobbies().count() - cx.rooms().count() + cx.adverts().lobby_count(),
        rooms: cx.rooms().count(),
        logins_waiting: cx.auth().waiting_count(),
        store_waiting: cx.store().count(),
        store_failures: cx.store().failure_count(),
        commands_deferred,
        commands_refused,
        attempts: cx.auth().attempt_counts(),
        disputes: cx.results().dispute_count,
        is_draining: cx.nodes().stop_at(from.connection.shard).is_some(),
        is_paused: cx.nodes().is_paused(),
        queues: cx.matchmaking().statistics(),
    }
}

/// One page of the lobbies, followed by the adverts.
pub fn list_lobbies(cx: &impl Scope, skipped: usize) -> Outcome {
    let lobbies = cx.lobbies().views().skip(skipped).map(|view| describe_lobby(cx, view));
    let adverts = cx.adverts().lobby_views().skip(skipped.saturating_sub(cx.lobbies().count()));
    let all = lobbies.chain(adverts.map(|view| describe_advert(cx, view)));
    let total = cx.lobbies().count() + cx.adverts().lobby_count();
    reply(Reply::LobbyOverviews { page: all.take(LobbyOverview::PER_PAGE).collect(), total })
}

fn describe_lobby(cx: &impl Scope, view: &LobbyView) -> LobbyOverview {
    let member = |id| {
        let UserView { ref person, ref slot, is_connected, .. } = **cx.presence().view(id);
        let (person, team, is_player) = (person.clone(), slot.team, slot.is_player);
        LobbyOverviewMember { person, team, is_player, is_connected }
    };
    let seats = cx.rooms().describe_seats(view.match_id);
    LobbyOverview {
        number: view.id.number(),
        game: view.game,
        name: view.settings.name.clone(),
        map: view.settings.map.clone(),
        host: view.host_id(),
        match_number: view.match_id.number(),
        started_at: cx.lobbies().ongoing_match(view.id).map(|record| record.started_at),
        members: seats.unwrap_or_else(|| view.audience().map(member).collect()),
    }
}

fn describe_advert(cx: &impl Scope, view: &AdvertView) -> LobbyOverview {
    let member = |Peer { profile, role }: &Peer| LobbyOverviewMember {
        person: cx.presence().person(profile.user),
        team: Some(role.team).filter(|&team| team >= 0),
        is_player: role.is_playing,
        is_connected: cx.presence().is_reachable(profile.user),
    };
    LobbyOverview {
        number: view.number,
        game: AdvertView::GAME,
        name: view.settings.description.clone(),
        map: Some(view.settings.map.clone()),
        host: Some(view.host()),
        match_number: view.number,
        started_at: view.started_at,
        members: view.peers.iter().map(member).collect(),
    }
}
