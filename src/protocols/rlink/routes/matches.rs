//! The routes that report results and list past matches.

use super::{NO_LIST, Route, constant, handled};
use crate::protocols::rlink::params::Params;
use crate::protocols::rlink::pushes::{add_result, match_type, winning_teams};
use crate::protocols::rlink::records::{UNKNOWN, stat_group_id, whole};
use crate::protocols::rlink::route_context::{
    Recipient, RouteContext, SUCCESS, Step, answer, ask, fixed,
};
use crate::protocols::rlink::row::{EMPTY, Each, record, row};
use muster_model::{
    AdvertCommand, AdvertDetails, Case, Claim, Participant, ProfileCommand, ProfileQuery, Reply,
    Standing, UserId,
};

/// The match type that the history gives every ranked 1v1, whichever queue made it.
const RANKED_DUEL: i32 = 26;

/// The answer to a report. It asks the client for no replay.
macro_rules! receipt {
    ($code:literal) => {
        concat!(
            "[",
            $code,
            r#",[],[-1,"","","",0,""],[-1,"","","",0,""],null,[],[],[],[],[],[],0,null,[],[],[]]"#
        )
    };
}

pub const ROUTES: &[Route] = &[
    handled("/game/party/reportMatch", receipt!(2), report),
    constant("/game/party/finalizeReplayUpload", SUCCESS),
    handled("/game/Leaderboard/getRecentMatchHistory", NO_LIST, history),
    constant("/game/Leaderboard/getRecentMatchSinglePlayerHistory", "[0,[]]"),
];

fn report(_: &mut RouteContext, params: &Params) -> Option<Step> {
    let (users, results) = (params.users("profile_ids"), params.list("results"));
    if users.len() != results.len() {
        return None;
    }
    let teams = users.iter().copied().zip(params.numbers("teamIDs").unwrap_or_default()).collect();
    let winners =
        users.into_iter().zip(results).filter(|(_, result)| result == "1").map(|(user, _)| user);
    let claim = Claim::Winners { winners: winners.collect(), teams };
    ask(AdvertCommand::Report(params.number("match_id")?, claim), |ctx, reply| {
        // There is no case if the report was spooled to disk, or came too early to count.
        if let Reply::Case(case) = reply {
            add_result(&ctx.recipient, ctx.outbox, &case);
        }
        fixed(receipt!(0))
    })
}

fn history(_: &mut RouteContext, params: &Params) -> Option<Step> {
    let query = ProfileQuery::Ids(params.users("profile_ids"));
    ask(ProfileCommand::RecentMatches(query), |ctx, reply| {
        let Reply::History(cases, _) = reply else { return None };
        let matches = Vec::from_iter(cases.iter().map(|case| PastMatch::new(case, &ctx.recipient)));
        answer(row![0, Each(matches.iter().map(Match))])
    })
}

/// A match as both the game's and the community's routes show it.
pub struct PastMatch<'a> {
    pub case: &'a Case,
    pub details: AdvertDetails,
    pub match_type: i32,
    pub players: Vec<PastPlayer>,
}

pub struct PastPlayer {
    pub user: UserId,
    pub team: i32,
    pub race: i32,
    pub has_won: u8,
    /// The player's standing after the match.
    pub standing: Standing,
    pub old_rating: i32,
}

impl<'a> PastMatch<'a> {
    pub fn new(case: &'a Case, recipient: &Recipient) -> Self {
        let details = case.advert_details();
        let player = |player: &Participant| {
            let (before, standing) = player.change.unwrap_or((0.0, Standing::new(0, 0.0, 0.0)));
            PastPlayer {
                user: player.person.id,
                team: player.team.unwrap_or(UNKNOWN),
                race: details.race_of(player.person.id),
                has_won: player.team.is_some_and(|team| winning_teams(case).contains(&team)).into(),
                standing,
                old_rating: whole(before),
            }
        };
        let players = case.players.iter().map(player).collect();
        Self { case, players, match_type: match_type(recipient, &details), details }
    }

    pub fn description(&self) -> &str {
        if self.details.queue.is_some() { "AUTOMATCH" } else { self.map() }
    }

    pub fn map(&self) -> &str {
        self.case.map.as_deref().unwrap_or_default()
    }

    pub fn number(&self) -> u32 {
        self.case.match_id.number()
    }
}

record! {
    Match(past: &'a PastMatch<'a>) => row![
        past.number(),
        past.case.host,
        past.map(),
        past.details.players_max,
        if past.case.ladder.is_some() && past.players.len() == 2 { RANKED_DUEL } else { past.match_type },
        &past.details.options,
        &past.details.slots,
        past.description(),
        past.case.started_at,
        past.case.decided_at,
        0,
        Each(past.players.iter().map(|player| ReportResult(player, past))),
        EMPTY,
        EMPTY,
        row!["INVALID", "INVALID", "INVALID", 0, 0, 0, 0],
        Each(past.players.iter().map(|player| MemberStats(player, past))),
    ]
}

record! {
    ReportResult(player: &'a PastPlayer, past: &'a PastMatch<'a>) => row![
        past.number(), player.user, player.has_won, player.team, player.race, 0, "{}", "{}", past.case.started_at,
    ]
}

record! {
    MemberStats(player: &'a PastPlayer, past: &'a PastMatch<'a>) => row![
        past.number(),
        player.user,
        player.race,
        stat_group_id(player.user),
        player.team,
        player.standing.wins,
        player.standing.losses,
        player.standing.streak,
        1,
        player.has_won,
        player.old_rating,
        whole(player.standing.rating),
        1,
    ]
}
