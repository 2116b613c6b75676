//! The routes for standings. The client drops an answer unless its three lists align by index.

use super::{Route, handled};
use crate::protocols::rlink::params::Params;
use crate::protocols::rlink::records::{
    LeaderboardStat, Lib, ProfileInfo, StatGroup, stat_group_owner,
};
use crate::protocols::rlink::route_context::{RouteContext, Step, ask};
use crate::protocols::rlink::row::{Each, record, row};
use crate::protocols::rlink::settings::{LadderEntry, RlinkSettings};
use muster_model::{ProfileCommand, ProfileQuery, ProfileRow, Reply, UserId};

const NO_TABLE: &str = "[2,[],[],[]]";
const ROWS_DEFAULT: usize = 100;
/// An estimate, so that a page's buffer seldom has to grow.
const ROW_BYTES: usize = 256;

pub const ROUTES: &[Route] = &[
    handled("/game/Leaderboard/getLeaderBoard", NO_TABLE, page),
    handled("/game/Leaderboard/getStatsForLeaderboardByProfileName", NO_TABLE, on_one_ladder),
    handled("/game/Leaderboard/getStatGroupsByProfileIDs", NO_TABLE, |ctx, params| {
        on_all(ctx, params.users("profileids"))
    }),
    handled("/game/Leaderboard/getPartyStat", NO_TABLE, of_stat_groups),
    handled("/game/Leaderboard/getPersonalStat", NO_TABLE, |ctx, _| {
        on_all(ctx, vec![ctx.recipient.user])
    }),
];

record! {
    /// `ladders` are those that were asked for.
    Stats(rows: &'a [ProfileRow], ladders: &'a [LadderEntry], lib: Lib) => Each(rows.iter().map(|row| {
        LeaderboardStat(&row.ranked, ladders[row.ladder].id, row.ranked_count, lib)
    }))
}

record! {
    Table(rows: &'a [ProfileRow], ladders: &'a [LadderEntry], lib: Lib) => row![
        0,
        Each(rows.iter().map(|row| StatGroup(&row.profile))),
        Each(rows.iter().map(|row| ProfileInfo(&row.profile, None, lib))),
        Stats(rows, ladders, lib),
    ]
}

pub fn all_standings(settings: &RlinkSettings, query: ProfileQuery) -> ProfileCommand {
    let names = settings.ladders.iter().map(|ladder| ladder.name.clone());
    ProfileCommand::Standings(query, names.collect())
}

/// `start` counts from 1.
pub fn page_command(ladder: &LadderEntry, params: &Params) -> ProfileCommand {
    ProfileCommand::Page {
        ladder: ladder.name.clone(),
        skipped: params.number("start").unwrap_or(1_usize).saturating_sub(1),
        count: params.number("count").unwrap_or(ROWS_DEFAULT),
        by_wins: params.get("sortBy") == Some("0"),
    }
}

/// With no `ladder`, the command asks for all.
fn table(command: ProfileCommand, ladder: Option<i32>) -> Option<Step> {
    ask(command, move |ctx, reply| {
        let Reply::ProfileRows(rows) = reply else { return None };
        let settings = ctx.recipient.settings;
        let chosen = ladder.and_then(|id| settings.ladder(id));
        let ladders = chosen.map_or(&*settings.ladders, std::slice::from_ref);
        let mut body = Vec::with_capacity(rows.len() * ROW_BYTES);
        serde_json::to_writer(&mut body, &Table(&rows, ladders, ctx.recipient.lib)).ok()?;
        Some(Step::Answer(body))
    })
}

fn page(ctx: &mut RouteContext, params: &Params) -> Option<Step> {
    let ladder = ctx.recipient.settings.ladder(params.number("leaderboard_id")?)?;
    table(page_command(ladder, params), Some(ladder.id))
}

fn on_all(ctx: &RouteContext, users: Vec<UserId>) -> Option<Step> {
    table(all_standings(ctx.recipient.settings, ProfileQuery::Ids(users)), None)
}

/// The game asks for ladders that a server may not have, and those are simply empty.
fn on_one_ladder(ctx: &mut RouteContext, params: &Params) -> Option<Step> {
    let users = params.users("profileids");
    let Some(id @ 0..) = params.number("leaderboard_id") else { return on_all(ctx, users) };
    let names = ctx.recipient.settings.ladder(id).into_iter().map(|ladder| ladder.name.clone());
    table(ProfileCommand::Standings(ProfileQuery::Ids(users), names.collect()), Some(id))
}

fn of_stat_groups(ctx: &mut RouteContext, params: &Params) -> Option<Step> {
    on_all(ctx, params.ids("statsids").into_iter().map(stat_group_owner).collect())
}
