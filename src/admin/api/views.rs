//! Turns the world's replies into the API's JSON. Scripts depend on it, so a key is never removed
//! or renamed.

use serde_json::{Value, json};

use super::moderation_views::{
    audit_entry, channel, complaint, complaint_with_chat, history, origin_ban,
};
use super::services::{Allocation, Event, IssuedToken, Ladder, LadderPage, Match, Rating};
use crate::admin::AdminState;
use muster_model::{
    Case, Conduct, Game, Identity, LadderView, LobbyOverview, NodeView, PlayerDetails,
    PlayerSummary, Prediction, Principal, QueueOverview, Ranked, Reply, Timestamp, Wait,
};

const CALIBRATION_BINS: usize = 10;

pub fn now() -> Timestamp {
    Timestamp(jiff::Timestamp::now().as_second())
}

pub fn of(reply: Reply) -> Value {
    match reply {
        Reply::Pass { holder, code, expires_at } => json!({
            "name": holder.person.name, "roles": holder.roles.names(),
            "token": code.text(), "expires_at": expires_at.to_string(),
        }),
        Reply::Nodes(all) => all.iter().map(node).collect(),
        Reply::Audit(log) => log.iter().map(audit_entry).collect(),
        Reply::Players(found) => found.iter().map(account).collect(),
        Reply::Player(sheet) => player(&sheet),
        Reply::Document(all) => all,
        Reply::Complaints(all) => all.iter().map(complaint).collect(),
        Reply::Complaint(one, chat) => complaint_with_chat(&one, &chat),
        Reply::PlayerHistory(own) => history(&own),
        Reply::ResetCode { code, expires_at } => {
            json!({ "code": code.text(), "expires_at": expires_at.to_string() })
        }
        Reply::OriginBans { page, total } => {
            json!({ "total": total, "bans": Value::from_iter(page.iter().map(origin_ban)) })
        }
        Reply::OriginBanned { disconnected_count } => json!({ "disconnected": disconnected_count }),
        Reply::NothingToLift => json!({ "was_in_force": false }),
        Reply::OriginUnbanned { was_banned } => json!({ "was_banned": was_banned }),
        Reply::RegisteredRooms(all) => all.iter().map(channel).collect(),
        Reply::QueueOverviews(all) => all.iter().map(queue).collect(),
        Reply::Waits(all) => all.iter().map(wait).collect(),
        Reply::LobbyOverviews { page, total } => {
            json!({ "total": total, "lobbies": Value::from_iter(page.iter().map(gathering)) })
        }
        Reply::Ladders(all) => json!(Vec::from_iter(all.iter().map(Ladder::from))),
        Reply::LadderPage(page) => json!(LadderPage::from(page)),
        Reply::ExternalToken { owner, token } => json!(IssuedToken::new(owner, &token)),
        Reply::MatchCreated(id) => json!(Match::from(id)),
        Reply::Allocations(all) => json!(Vec::from_iter(all.into_iter().map(Allocation::from))),
        Reply::Feed(all) => json!(Vec::from_iter(all.into_iter().map(Event::from))),
        Reply::Ratings { ratings: all, .. } => ratings(&all),
        Reply::Predictions(all) => calibration(&all),
        Reply::Case(one) => case(&one),
        Reply::Cases(all) => all.iter().map(case).collect(),
        Reply::Count(count) => json!({ "count": count }),
        Reply::Voided(voided) => json!({ "count": voided.count, "skipped": voided.skipped }),
        Reply::Kicked { was_online } => json!({ "was_online": was_online }),
        Reply::Recordings(all) => Value::from_iter(all.iter().map(|one| {
            json!({
                "id": one.id, "started_at": Timestamp(one.started_millis / 1000).to_string(),
                "info": serde_json::from_str::<Value>(&one.info).unwrap_or_default(),
            })
        })),
        _ => json!({}),
    }
}

pub(super) fn status(admin: &AdminState) -> Value {
    let health = admin.health.run(&*admin.server);
    let own = json!({
        "version": env!("CARGO_PKG_VERSION"), "io": admin.io,
        "uptime_seconds": admin.started_at.elapsed().as_secs(), "problems": health.readiness_problems(),
        "history_minutes": admin.history.length().as_secs() / 60,
    });
    let Some(statistics) = health.statistics else { return own };
    join(
        own,
        json!({
            "players": statistics.players, "parties": statistics.parties, "lobbies": statistics.lobbies, "rooms": statistics.rooms,
            "players_away": statistics.players_away, "queued": statistics.queued,
            "matches_made": statistics.queues.iter().map(|queue| queue.matches).sum::<u64>(),
            "logins_waiting": statistics.logins_waiting, "store_waiting": statistics.store_waiting,
        }),
    )
}

/// Describes who is signed in. The operator's name is null.
pub fn principal(by: &Principal) -> Value {
    let staff = by.staff.as_ref();
    json!({ "name": staff.map(|one| &one.person.name), "roles": staff.map_or(vec!["admin"], |one| one.roles.names()) })
}

pub fn join(mut first: Value, mut second: Value) -> Value {
    first
        .as_object_mut()
        .zip(second.as_object_mut())
        .into_iter()
        .for_each(|(first, second)| first.append(second));
    first
}

pub fn person(one: &Identity) -> Value {
    json!({ "id": one.id, "name": one.name })
}

fn game(game: Game) -> &'static str {
    match game {
        Game::Relay => "relay",
        Game::Spring => "spring",
        Game::Angen => "angen",
        Game::Rlink => "rlink",
        Game::Service => "service",
    }
}

fn node(NodeView { node, is_home, is_stopping, connections, seats }: &NodeView) -> Value {
    json!({
        "id": node.id, "name": node.name, "home": is_home, "stopping": is_stopping, "cores": node.shard_count,
        "region": node.region, "address": node.address, "logins": connections, "seats": seats,
    })
}

/// Formats the end of a ban or mute, as null if that has passed.
pub fn until(until: Timestamp) -> Value {
    if until == Timestamp::NEVER {
        "forever".into()
    } else {
        (until > now()).then(|| until.to_string()).into()
    }
}

fn account(PlayerSummary { account, alias, is_online }: &PlayerSummary) -> Value {
    join(
        person(&account.person),
        json!({
            "uuid": account.person.uuid, "alias": alias, "email": account.email, "external_id": account.external_id,
            "roles": account.roles.names(),
            "clan": account.clan, "created_at": account.created_at.to_string(), "online": is_online,
            "banned_until": until(account.banned_until), "muted_until": until(account.muted_until),
        }),
    )
}

fn player(sheet: &PlayerDetails) -> Value {
    let connections = sheet.connections.iter().map(|(own, client, address)| json!({ "game": game(*own), "client": client, "address": address }));
    join(
        account(&sheet.summary),
        json!({
            "played_seconds": sheet.played.as_secs(), "connections": Value::from_iter(connections),
            "party": Value::from_iter(sheet.party.iter().map(|one| person(one))),
            "lobby": sheet.lobby.map(|own| own.1), "lobby_game": sheet.lobby.map(|own| game(own.0)),
            "queued": sheet.is_queued, "ratings": ratings(&sheet.ratings),
            "conduct": conduct(&sheet.conduct),
        }),
    )
}

fn conduct(own: &Conduct) -> Value {
    json!({
        "distrusted": own.is_distrusted, "open_disputes": own.open_disputes, "disputes_won": own.disputes_won,
        "disputes_lost": own.disputes_lost, "appeals": own.appeals, "false_reports": own.false_reports,
        "leaves": own.leaves, "no_shows": own.no_shows,
    })
}

fn queue(queue: &QueueOverview) -> Value {
    let bands = queue.bands.iter().map(|band| json!({
        "from_points": band.points.start, "to_points": band.points.end, "waiting": band.waiting, "matched": band.matched,
        "mean_wait_seconds": band.mean_wait_seconds, "longest_wait_seconds": band.longest_wait_seconds,
        "mean_gap_points": band.mean_gap_points,
    }));
    let longest = queue.longest.iter().map(|(members, points, seconds)| json!({
        "members": Value::from_iter(members.iter().map(|one| person(one))), "points": points, "waited_seconds": seconds,
    }));
    let statistics = &queue.statistics;
    json!({
        "id": queue.id, "name": statistics.name, "game": game(queue.game), "team_size": queue.team_size,
        "team_count": queue.team_count, "ladder": queue.ladder, "players": statistics.players, "matches_made": statistics.matches,
        "mean_wait_seconds": (statistics.tickets_matched > 0).then(|| statistics.seconds_waited / statistics.tickets_matched as f64),
        "bands": Value::from_iter(bands), "longest_waiting": Value::from_iter(longest),
    })
}

fn wait(wait: &Wait) -> Value {
    json!({
        "queue": wait.queue.name, "code": wait.reason.code(), "reason": wait.reason.to_string(),
        "waited_seconds": wait.waited.as_secs(), "estimate_seconds": wait.estimate_seconds(),
    })
}

fn gathering(one: &LobbyOverview) -> Value {
    let members = one.members.iter().map(|member| join(person(&member.person), json!({
        "team": member.team, "plays": member.is_player, "connected": member.is_connected, "hosts": one.host == Some(member.person.id),
    })));
    json!({
        "number": one.number, "kind": if one.host.is_some() { "lobby" } else { "room" }, "game": game(one.game),
        "name": one.name, "map": one.map, "match": one.match_number,
        "started_at": one.started_at.map(|time| time.to_string()), "members": Value::from_iter(members),
    })
}

fn ratings(all: &[(LadderView, Ranked)]) -> Value {
    json!(Vec::from_iter(all.iter().map(Rating::from)))
}

/// Bins the matches by the favourite's predicted chance, so that each counts once.
fn calibration(predictions: &[Prediction]) -> Value {
    let mut bins = [(0, 0.0, 0.0); CALIBRATION_BINS];
    for &Prediction { chance, score } in predictions {
        let (chance, score) =
            if chance < 0.5 { (1.0 - chance, 1.0 - score) } else { (chance, score) };
        let bin = &mut bins
            [(((chance - 0.5) * 2.0 * CALIBRATION_BINS as f64) as usize).min(CALIBRATION_BINS - 1)];
        *bin = (bin.0 + 1, bin.1 + chance, bin.2 + score);
    }
    let bins = bins.into_iter().filter(|bin| bin.0 > 0).map(|(count, chances, scores)| {
        json!({ "matches": count, "predicted": chances / f64::from(count), "actual": scores / f64::from(count) })
    });
    let error: f64 = predictions.iter().map(|one| (one.chance - one.score).powi(2)).sum();
    let brier_score = (!predictions.is_empty()).then(|| error / predictions.len() as f64);
    json!({ "matches": predictions.len(), "brier_score": brier_score, "bins": Value::from_iter(bins) })
}

fn case(case: &Case) -> Value {
    let players = case.players.iter().map(|one| {
        let (before, after) = one.ratings().unzip();
        join(
            person(&one.person),
            json!({ "team": one.team, "rating_before": before, "rating_after": after, "believed": one.is_believed }),
        )
    });
    let reports = case.reports.iter().map(|one| json!({ "by": person(&one.by), "outcome": one.outcome.to_string(), "trusted": one.is_trusted, "late": one.is_late, "appeal": case.is_appeal(one) }));
    json!({
        "number": case.match_id.number(), "id": case.match_id, "ladder": case.ladder, "map": case.map,
        "started_at": case.started_at.to_string(), "state": case.state.name(),
        "outcome": case.outcome.as_ref().map(ToString::to_string), "players": Value::from_iter(players),
        "reports": Value::from_iter(reports), "recordings": case.replays,
    })
}
