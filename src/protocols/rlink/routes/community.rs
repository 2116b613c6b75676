//! `/community/`: JSON objects for websites and bots, with no session.

use std::sync::Arc;

use serde_json::{Value, json};

use super::catalogue::{REGIONS, ladder_map, match_types};
use super::ladders::{all_standings, page_command};
use super::matches::PastMatch;
use super::{Route, handled, open};
use crate::protocols::rlink::params::Params;
use crate::protocols::rlink::records::{
    UNKNOWN, UNKNOWN_REGION, rank, rank_level, stat_group_id, whole, xbox_session,
};
use crate::protocols::rlink::route_context::{Handler, RouteContext, Step, answer, ask};
use crate::protocols::rlink::settings::LadderEntry;
use muster_model::{
    AdvertCommand, AdvertView, Profile, ProfileCommand, ProfileQuery, ProfileRow, Reply,
};

pub const ROUTES: &[Route] = &[
    route("/community/leaderboard/getAvailableLeaderboards", catalogue),
    route("/community/leaderboard/getLeaderBoard2", page),
    route("/community/leaderboard/getPersonalStat", personal_stats),
    route("/community/leaderboard/getRecentMatchHistory", |_, params| {
        history(ProfileCommand::RecentMatches(query(params)), "matchHistoryStats")
    }),
    route("/community/leaderboard/getMatchHistory", |_, params| {
        history(ProfileCommand::Matches(params.ids("matchIDs")), "matchHistory")
    }),
    route("/community/leaderboard/getAvatarStatForProfile", avatar_stats),
    route("/community/leaderboard/getReplayFiles", |ctx, _| {
        success(json!({ "expiryUnix": ctx.clock, "replayFiles": [] }))
    }),
    route("/community/advertisement/findAdvertisements", lobbies),
];

const fn route(path: &'static str, handler: Handler) -> Route {
    open(handled(path, r#"{"result":{"code":2,"message":"FAILURE"}}"#, handler))
}

fn success(mut body: Value) -> Option<Step> {
    body["result"] = json!({ "code": 0, "message": "SUCCESS" });
    answer(body)
}

fn each<T>(items: impl IntoIterator<Item = T>, show: impl FnMut(T) -> Value) -> Value {
    items.into_iter().map(show).collect()
}

fn query(params: &Params) -> ProfileQuery {
    match [params.get("profile_names"), params.get("aliases")] {
        [Some(_), _] => ProfileQuery::Names(params.list("profile_names")),
        [_, Some(_)] => ProfileQuery::Aliases(params.list("aliases")),
        _ => ProfileQuery::Ids(params.users("profile_ids")),
    }
}

fn profile(profile: &Arc<Profile>) -> Value {
    json!({
        "profile_id": profile.user, "name": profile.name, "alias": profile.alias,
        "personal_statgroup_id": stat_group_id(profile.user), "xp": 0, "level": 1,
        "leaderboardregion_id": UNKNOWN_REGION, "country": profile.country, "clanlist_name": profile.clan,
    })
}

fn catalogue(ctx: &mut RouteContext, _: &Params) -> Option<Step> {
    let settings = ctx.recipient.settings;
    let named = |id: i32, name: &str| json!({ "id": id, "name": name, "locstringid": UNKNOWN });
    let ladder = |LadderEntry { id, name }: &LadderEntry| {
        let kinds = ladder_map(settings).filter(|(ladder, _)| ladder == id);
        let row =
            |(_, kind)| json!({ "matchtype_id": kind, "statgroup_type": 1, "race_id": UNKNOWN });
        json!({ "id": id, "name": name, "isranked": 1, "leaderboardmap": each(kinds, row) })
    };
    let race = |(id, name): &(i32, String)| json!({ "id": id, "name": name, "faction_id": 0, "locstringid": UNKNOWN });
    success(json!({
        "leaderboards": each(&settings.ladders, ladder),
        "matchTypes": each(match_types(settings), |kind| named(kind.id, &kind.name)),
        "leaderboardRegions": each((0..).zip(REGIONS), |(id, name)| named(id, name)),
        "races": each(&settings.catalogues.races, race), "factions": [],
    }))
}

/// `ladder_ids` are of the ladders that were asked for.
fn table(rows: &[ProfileRow], ladder_ids: &[i32]) -> Value {
    let players =
        rows.chunk_by(|a, b| a.profile.user == b.profile.user).map(|rows| &rows[0].profile);
    let group = |player: &Arc<Profile>| json!({ "id": stat_group_id(player.user), "name": "", "type": 1, "members": [profile(player)] });
    let stat = |ProfileRow { ranked, ladder, ranked_count, .. }: &ProfileRow| {
        let standing = &ranked.standing;
        json!({
            "statgroup_id": stat_group_id(ranked.user), "leaderboard_id": ladder_ids[*ladder],
            "wins": standing.wins, "losses": standing.losses, "streak": standing.streak, "disputes": 0, "drops": 0,
            "rank": rank(ranked), "ranktotal": ranked_count, "ranklevel": rank_level(ranked),
            "rating": whole(standing.rating), "highestrating": whole(standing.peak),
            "regionrank": UNKNOWN, "regionranktotal": UNKNOWN, "lastmatchdate": standing.played_at,
        })
    };
    json!({ "statGroups": each(players, group), "leaderboardStats": each(rows, stat) })
}

fn page(ctx: &mut RouteContext, params: &Params) -> Option<Step> {
    let show = |rows: &[ProfileRow], id| {
        let mut body = table(rows, &[id]);
        body["rankTotal"] = rows.first().map_or(0, |row| row.ranked_count).into();
        success(body)
    };
    let id = params.number("leaderboard_id").unwrap_or(0);
    let Some(ladder) = ctx.recipient.settings.ladder(id) else { return show(&[], id) };
    ask(page_command(ladder, params), move |_, reply| {
        if let Reply::ProfileRows(rows) = reply { show(&rows, id) } else { None }
    })
}

fn personal_stats(ctx: &mut RouteContext, params: &Params) -> Option<Step> {
    ask(all_standings(ctx.recipient.settings, query(params)), |ctx, reply| {
        let Reply::ProfileRows(rows) = reply else { return None };
        let ladder_ids = ctx.recipient.settings.ladders.iter().map(|ladder| ladder.id);
        success(table(&rows, &Vec::from_iter(ladder_ids)))
    })
}

fn history(command: ProfileCommand, key: &'static str) -> Option<Step> {
    ask(command, move |ctx, reply| {
        let Reply::History(cases, profiles) = reply else { return None };
        let matches = each(&cases, |case| past_match(&PastMatch::new(case, &ctx.recipient)));
        success(json!({ key: matches, "profiles": each(&profiles, profile) }))
    })
}

/// Older clients know a civilisation as `race_id`, and newer ones as `civilization_id`.
fn past_match(past: &PastMatch) -> Value {
    let (id, started_at) = (past.number(), past.case.started_at);
    let results = each(&past.players, |player| {
        json!({
            "matchhistory_id": id, "profile_id": player.user, "resulttype": player.has_won,
            "teamid": player.team, "race_id": player.race, "civilization_id": player.race,
            "xpgained": 0, "counters": "{}", "matchstartdate": started_at,
        })
    });
    let members = each(&past.players, |player| {
        json!({
            "matchhistory_id": id, "profile_id": player.user, "statgroup_id": stat_group_id(player.user),
            "teamid": player.team, "race_id": player.race, "civilization_id": player.race,
            "wins": player.standing.wins, "losses": player.standing.losses, "streak": player.standing.streak,
            "arbitration": 1, "outcome": player.has_won, "reporttype": 1,
            "oldrating": player.old_rating, "newrating": whole(player.standing.rating),
        })
    });
    json!({
        "id": id, "creator_profile_id": past.case.host, "mapname": past.map(), "gamemod_id": 0,
        "maxplayers": past.details.players_max, "matchtype_id": past.match_type,
        "options": past.details.options, "slotinfo": past.details.slots, "description": past.description(),
        "startgametime": started_at, "completiontime": past.case.decided_at, "observertotal": 0,
        "matchhistoryreportresults": results, "matchhistorymember": members,
        "matchhistoryitems": [], "matchurls": [],
    })
}

fn avatar_stats(_: &mut RouteContext, params: &Params) -> Option<Step> {
    ask(ProfileCommand::AvatarStats(query(params)), |_, reply| {
        let Reply::AvatarStats(stats) = reply else { return None };
        let stats = each(
            stats,
            |stat| json!({ "profile_id": stat.user, "avatarstat_id": stat.id, "value": stat.value, "lastupdated": stat.at }),
        );
        success(json!({ "avatarStatsForProfile": stats }))
    })
}

fn lobbies(_: &mut RouteContext, params: &Params) -> Option<Step> {
    let (skipped, count) = (params.number("start").unwrap_or(0), params.number("count"));
    let filter =
        muster_model::AdvertFilter { skipped, count: count.or(Some(100)), ..Default::default() };
    ask(AdvertCommand::Find(Box::new(filter)), |_, reply| {
        let Reply::Adverts(adverts) = reply else { return None };
        let peers = adverts.iter().flat_map(|advert| &advert.peers);
        let avatars = each(peers, |peer| profile(&peer.profile));
        success(json!({ "matches": each(&adverts, |advert| lobby(advert)), "avatars": avatars }))
    })
}

fn lobby(advert: &AdvertView) -> Value {
    let settings = &advert.settings;
    let members = each(&advert.peers, |peer| {
        json!({
            "match_id": advert.number, "profile_id": peer.profile.user, "ranking": UNKNOWN,
            "statgroup_id": stat_group_id(peer.profile.user), "race_id": peer.role.race, "teamid": peer.role.team,
        })
    });
    json!({
        "id": advert.number, "steamlobbyid": advert.platform_session, "xboxsessionid": xbox_session(advert),
        "host_profile_id": advert.host(), "state": settings.state, "description": settings.description,
        "visible": u8::from(settings.is_visible), "mapname": settings.map, "options": settings.options,
        "passwordprotected": u8::from(settings.is_passworded), "maxplayers": settings.players_max,
        "slotinfo": settings.slots, "matchtype_id": settings.match_type, "matchmembers": members,
        "observernum": advert.observer_count, "observermax": AdvertView::OBSERVERS_MAX,
        "isobservable": u8::from(settings.is_observable), "observerdelay": settings.observer_delay,
        "hasobserverpassword": u8::from(!settings.observer_password.text().is_empty()),
        "servicetype": 0, "relayserver_region": advert.site.region,
    })
}
