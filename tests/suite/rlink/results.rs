//! Reports, ladders and the community's routes.

use serde_json::{Value, json};

use super::client::{Backend, Player, Virtual, post};
use crate::support::simulated::Simulated;

const RESULT: &str = "GameResultNotificationMessage";

impl Virtual {
    /// The winning teams and the first player's rating in each unread result.
    fn results(&mut self, player: &Player) -> Value {
        std::iter::from_fn(|| self.push(player, RESULT))
            .map(|result| json!([result[0][0][4], result[1][0][12]]))
            .collect()
    }

    pub fn history(&mut self, player: &Player) -> Value {
        let form = format!("profile_ids=[{}]", player.id);
        self.succeeds(player, "Leaderboard/getRecentMatchHistory", &form)[1].take()
    }

    pub fn community(&mut self, route: &str) -> Value {
        serde_json::from_str(&self.send(&post(&format!("/community/{route}"), "")).1).unwrap()
    }
}

#[test]
fn a_lone_claim_is_rated_after_its_wait_and_a_later_conflict_reverses_it() {
    let (mut game, [host, joiner, outsider]) = Virtual::with_players("");
    let id = game.automatch(&[&host, &joiner], "");
    assert_eq!(
        [&outsider, &host].map(|player| game.report_win(player, &id, [&host, &joiner])),
        [2, 0]
    );
    game.wait(29);
    assert_eq!(game.results(&host), json!([]));
    game.wait(1);
    assert_eq!(game.results(&host), json!([[[0], 1016]]));
    assert_eq!(game.report_win(&joiner, &id, [&joiner, &host]), 0);
    assert_eq!(game.results(&host), json!([[[], 1000]]));
    assert_eq!(game.results(&joiner), json!([[[0], 1016], [[], 1000]]));
}

#[test]
fn a_loss_stands_once_the_loser_has_left_and_the_claim_has_settled() {
    let (mut game, [host, joiner]) = Virtual::with_players("");
    let id = game.automatch(&[&host, &joiner], "");
    game.leave(&joiner, &id);
    game.report_win(&host, &id, [&host, &joiner]);
    game.wait(31);
    assert_eq!(game.report_win(&joiner, &id, [&joiner, &host]), 0);
    assert_eq!(game.results(&host), json!([[[0], 1016]]));
    let conduct = game.simulated.conduct("/steam/76561190000000002");
    assert_eq!((conduct.leaves, conduct.appeals), (1, 1));
}

#[test]
fn a_guest_who_walks_away_before_the_start_is_a_no_show() {
    for route in ["advertisement/leave", "login/logout"] {
        let (mut game, [host, joiner]) = Virtual::with_players("");
        let id = game.open_automatch(&[&host, &joiner], "");
        game.succeeds(&joiner, route, &format!("advertisementid={id}"));
        game.leave(&host, &id);
        let names = [1, 2].map(|number| format!("/steam/7656119000000000{number}"));
        assert_eq!(names.map(|name| game.simulated.conduct(&name).no_shows), [0, 1], "{route}");
    }
}

#[test]
fn a_match_whose_start_was_never_announced_can_be_conceded_after_a_crash() {
    let directory = tempfile::tempdir().unwrap();
    let start = || {
        let mut game = Virtual::on(Simulated::lasting("", &[], directory.path(), None));
        let players = [1, 2].map(|number| game.log_in(number, ""));
        (game, players)
    };
    let (mut game, [host, joiner]) = start();
    let id = game.open_automatch(&[&host, &joiner], "");
    drop(game);
    let (mut game, [host, joiner]) = start();
    assert_eq!(game.report_win(&host, &id, [&host, &joiner]), 0);
    game.wait(60);
    assert_eq!(game.results(&host), json!([[[], 1000]]), "it may have fallen through");
    assert_eq!(game.report_win(&joiner, &id, [&host, &joiner]), 0);
    assert_eq!(game.results(&host), json!([[[0], 1016]]));
}

#[test]
fn every_reporter_gets_the_result_once_even_in_a_new_session() {
    let (mut game, [host, joiner]) = Virtual::with_players("");
    let id = game.automatch(&[&host, &joiner], "");
    game.succeeds(&host, "login/logout", "");
    [(); 2].into_iter().for_each(|()| _ = game.report_win(&joiner, &id, [&host, &joiner]));
    let host = game.log_in(1, "");
    game.report_win(&host, &id, [&host, &joiner]);
    assert_eq!(
        [&host, &joiner].map(|player| game.results(player)),
        [(); 2].map(|()| json!([[[0], 1016]]))
    );
}

#[test]
fn a_report_that_names_no_winner_contradicts_nobody() {
    let (mut game, [host, joiner]) = Virtual::with_players("");
    let id = game.automatch(&[&host, &joiner], "");
    game.succeeds(
        &joiner,
        "party/reportMatch",
        &format!("match_id={id}&profile_ids=[{},-1]&results=[0,1]", joiner.id),
    );
    assert_eq!(game.results(&joiner), json!([[[], 1000]]));
    game.report_win(&host, &id, [&host, &joiner]);
    game.wait(30);
    assert_eq!(game.results(&host), json!([[[0], 1016]]));
}

#[test]
fn ladders_are_aligned_count_from_one_and_sort_two_ways() {
    let (mut game, [a, b, c]) = Virtual::with_players(
        r#"ladders = [{ name = "SOLO_RM_RANKED", system = "elo", start = 1000, k = 4, placement_games = 1 }]
        rlink.queues = [{ id = 6, name = "rm", ladder = "SOLO_RM_RANKED", pairing.policy = "first_come", pairing.avoid_rematch_seconds = 0 }]"#,
    );
    for [winner, loser] in [[&b, &a], [&a, &b], [&b, &a], [&a, &b], [&c, &b], [&c, &a], [&a, &b]] {
        let id = game.automatch(&[winner, loser], "");
        game.report_win(loser, &id, [winner, loser]);
    }
    for (more, expected) in [
        ("", vec![(&c, 1), (&a, 2), (&b, 3)]),
        ("start=2&count=1", vec![(&a, 2)]),
        ("sortBy=0&count=1", vec![(&a, 2)]),
        ("start=9", vec![]),
    ] {
        let table =
            game.succeeds(&a, "Leaderboard/getLeaderBoard", &format!("leaderboard_id=3&{more}"));
        assert_eq!(
            [1, 2, 3].map(|list| table[list].as_array().unwrap().len()),
            [expected.len(); 3]
        );
        for (index, (player, rank)) in expected.into_iter().enumerate() {
            let (group, stat) = (&table[1][index], &table[3][index]);
            assert_eq!(
                [&group[4][0], &table[2][index][1], &stat[0], &stat[7], &stat[8]],
                [&player.id, &player.id, &group[0], &json!(rank), &json!(3)]
            );
        }
    }
    game.is_refused(&a, "Leaderboard/getLeaderBoard", "leaderboard_id=99");

    assert_eq!(
        game.community("leaderboard/getLeaderBoard2?leaderboard_id=3&count=1")["statGroups"][0]["members"]
            [0]["country"],
        "de"
    );
    assert_eq!(
        game.community("leaderboard/GetPersonalStat?aliases=[player3]")["leaderboardStats"][0]["wins"],
        2
    );
    let history = game
        .community("leaderboard/getRecentMatchHistory?profile_names=[/steam/76561190000000003]");
    assert_eq!(
        (
            &history["matchHistoryStats"][1]["matchtype_id"],
            history["profiles"].as_array().unwrap().len()
        ),
        (&json!(6), 3)
    );
    let id = &history["matchHistoryStats"][1]["id"];
    assert_eq!(
        game.community(&format!("leaderboard/getMatchHistory?matchIDs=[{id},99]"))["matchHistory"],
        json!([history["matchHistoryStats"][1]])
    );
    assert_eq!(
        game.community("leaderboard/getLeaderBoard2?leaderboard_id=99")["statGroups"],
        json!([])
    );
}

#[test]
fn a_custom_game_has_the_teams_of_its_report_and_the_teamless_have_their_own() {
    for (lobby_team, reported, [winning, losing]) in
        [(0, "[0,1]", [0, 1]), (-1, "[2,5]", [2, 5]), (0, "[-1,0]", [1, 0]), (-1, "[]", [0, 1])]
    {
        let (mut game, [host, guest]) = Virtual::with_players("");
        let id = game.host(&host, &format!("team={lobby_team}"));
        game.join(&guest, &id, &format!("team={lobby_team}"));
        game.start_match(&host, &id);
        let form = format!("match_id={id}&profile_ids=[{},{}]&results=[1,0]", host.id, guest.id);
        game.succeeds(&guest, "party/reportMatch", &format!("{form}&teamIDs={reported}"));
        game.succeeds(&host, "party/reportMatch", &format!("{form}&teamIDs=[7,7]"));
        let result = game.push(&guest, RESULT).unwrap();
        [&host, &guest].into_iter().for_each(|player| game.leave(player, &id));
        let history = game.history(&guest);
        for (player, team, has_won) in [(&host, winning, 1), (&guest, losing, 0)] {
            let own = |rows: &Value, at: usize| {
                rows.as_array().unwrap().iter().find(|row| row[at] == player.id).unwrap().clone()
            };
            let (pushed, past) = (own(&result[0], 0), own(&history[0][11], 1));
            assert_eq!(
                json!([pushed[3], pushed[4], past[3], past[2]]),
                json!([team, [winning], team, has_won]),
                "{reported}"
            );
        }
    }
}

#[test]
fn a_report_cannot_change_the_teams_that_a_queue_made() {
    let (mut game, [host, joiner]) = Virtual::with_players("");
    let id = game.automatch(&[&host, &joiner], "");
    let form = format!(
        "match_id={id}&profile_ids=[{},{}]&results=[1,0]&teamIDs=[3,3]",
        host.id, joiner.id
    );
    game.succeeds(&joiner, "party/reportMatch", &form);
    assert_eq!(game.results(&host), json!([[[0], 1016]]));
}

#[test]
fn a_custom_game_is_recorded_only_for_those_who_joined_it_themselves() {
    for joins in [true, false] {
        let (mut game, [host, guest]) = Virtual::with_players("");
        let id = game.host(&host, "");
        assert_eq!(game.add_peer(&host, &id, &guest), 0);
        if joins {
            game.join(&guest, &id, "");
        }
        game.start_match(&host, &id);
        assert_eq!(game.report_win(&host, &id, [&host, &guest]), 0);
        game.wait(30);
        assert_eq!(game.history(&guest) != json!([]), joins);
    }
}
