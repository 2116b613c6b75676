//! Where no capture says what the game sends, a match is rated whichever it is.

use muster::server::Control;
use serde_json::{Value, json};

use super::client::{Backend, PARTY, Player, Virtual, settings};
use crate::support::simulated::Simulated;

impl Virtual {
    fn ratings<const N: usize>(&mut self, players: [&Player; N]) -> [Value; N] {
        players.map(|player| {
            let form = format!("profileids=[{}]&leaderboard_id=3", player.id);
            self.succeeds(player, "Leaderboard/getStatsForLeaderboardByProfileName", &form)[3][0]
                [12]
            .take()
        })
    }
}

#[test]
fn a_duel_is_rated_once_whichever_optional_calls_the_clients_make() {
    for choices in 0..1 << 7 {
        let [stops, commits, joins, adds, starts, leaves_first, loser_first] =
            std::array::from_fn(|bit| choices >> bit & 1 == 1);
        let (mut game, [host, joiner]) = Virtual::with_players("");
        let id = game.open_automatch(&[&host, &joiner], "");
        assert_eq!(game.poll(&joiner, "")[12], id);
        assert_eq!(game.push(&joiner, "Automatch2GameMessage").unwrap()["matchID"], id);
        for player in [&host, &joiner].into_iter().filter(|_| stops) {
            game.succeeds(
                player,
                "automatch2/stoppolling",
                &format!("commit={}", u8::from(commits)),
            );
        }
        assert!(!joins || game.join(&joiner, &id, "")[0] == 0);
        assert!(!adds || game.add_peer(&host, &id, &joiner) == 0);
        if starts {
            assert_eq!(game.start_match(&host, &id), 0, "{choices:b}");
            let start = game.push(&joiner, "MatchStartMessage").unwrap();
            assert_eq!(start[0], json!([[host.id, []], [joiner.id, []]]));
        }
        [&host, &joiner]
            .into_iter()
            .filter(|_| leaves_first)
            .for_each(|player| game.leave(player, &id));
        let order = if loser_first { [&host, &joiner, &host] } else { [&joiner, &host, &joiner] };
        assert_eq!(order.map(|player| game.report_win(player, &id, [&joiner, &host])), [0; 3]);
        assert_eq!(game.ratings([&host, &joiner]), [984, 1016], "{choices:b}");
        for player in [&host, &joiner] {
            assert_eq!(game.push(player, "GameResultNotificationMessage").unwrap()[3], id);
            assert_eq!(game.history(player).as_array().unwrap().len(), 1);
            assert_ne!(game.poll(player, "")[12], id, "a poll starts the next search");
        }
    }
}

#[test]
fn a_joiner_whose_poll_comes_after_the_start_is_still_told_of_the_match() {
    let (mut game, [host, joiner]) = Virtual::with_players("");
    let id = game.open_automatch(&[&host, &joiner], "");
    game.start_match(&host, &id);
    game.wait(10);
    assert_eq!(game.poll(&joiner, "")[12], id);
    assert_eq!(game.join(&joiner, &id, "")[0], 0);
}

#[test]
fn a_match_that_nobody_has_joined_is_rated_after_a_restart() {
    for starts in [true, false] {
        let directory = tempfile::tempdir().unwrap();
        let mut game = Virtual::on(Simulated::lasting("", &["ada"], directory.path(), None));
        let [host, joiner] = [1, 2].map(|number| game.log_in(number, ""));
        let id = game.open_automatch(&[&host, &joiner], "");
        let written = serde_json::to_string(&game.simulated.control(Control::wind_down).unwrap());
        drop(game);
        let resumption = serde_json::from_str(&written.unwrap()).unwrap();
        let mut game = Virtual::on(Simulated::lasting("", &[], directory.path(), resumption));
        assert!(!starts || game.start_match(&host, &id) == 0);
        assert_eq!(game.report_win(&joiner, &id, [&host, &joiner]), 0);
        assert_eq!(game.ratings([&host, &joiner]), [1016, 984]);
    }
}

#[test]
fn a_player_who_has_gone_cannot_be_made_to_lose() {
    for way in ["leaves", "logs out", "queues again", "hosts"] {
        let (mut game, [host, joiner]) = Virtual::with_players("");
        let id = game.open_automatch(&[&host, &joiner], "");
        game.succeeds(&joiner, "automatch2/stoppolling", "commit=1");
        match way {
            "leaves" => game.leave(&joiner, &id),
            "logs out" => _ = game.succeeds(&joiner, "login/logout", ""),
            "queues again" => _ = game.poll(&joiner, ""),
            _ => _ = game.host(&joiner, ""),
        }
        assert_eq!(game.add_peer(&host, &id, &joiner), 2, "{way}");
        assert_eq!(game.start_match(&host, &id), 2, "{way}");
        game.wait(45);
        game.report_win(&host, &id, [&host, &joiner]);
        game.wait(30);
        assert_eq!(game.ratings([&host]), [1000], "{way}");
    }
}

#[test]
fn a_lone_claim_wins_an_unstarted_match_only_after_the_time_for_joining() {
    for (seconds, ratings) in [(44, [1000, 1000]), (45, [1016, 984])] {
        let (mut game, [host, joiner]) = Virtual::with_players("");
        let id = game.open_automatch(&[&host, &joiner], "");
        game.wait(seconds);
        assert_eq!(game.report_win(&host, &id, [&host, &joiner]), 0);
        game.wait(30);
        assert_eq!(game.ratings([&host, &joiner]), ratings);
    }
}

#[test]
fn a_long_game_with_no_start_is_rated_whoever_goes_before_the_report() {
    for way in ["loser leaves", "loser logs out", "winner leaves", "winner logs in again"] {
        let (mut game, [mut host, joiner]) = Virtual::with_players("");
        let id = game.open_automatch(&[&host, &joiner], "");
        game.wait(1800);
        match way {
            "loser leaves" => game.leave(&joiner, &id),
            "loser logs out" => _ = game.succeeds(&joiner, "login/logout", ""),
            "winner leaves" => game.leave(&host, &id),
            _ => host = game.log_in(1, ""),
        }
        assert_eq!(game.report_win(&host, &id, [&host, &joiner]), 0, "{way}");
        game.wait(30);
        assert_eq!(game.ratings([&host]), [1016], "{way}");
    }
}

#[test]
fn a_restart_on_either_side_of_the_time_for_joining_loses_no_lone_claim() {
    for (before, after) in [(0, 45), (45, 0)] {
        let directory = tempfile::tempdir().unwrap();
        let mut game = Virtual::on(Simulated::lasting("", &["ada"], directory.path(), None));
        let [host, joiner] = [1, 2].map(|number| game.log_in(number, ""));
        let id = game.open_automatch(&[&host, &joiner], "");
        game.wait(before);
        let resumption = game.simulated.control(Control::wind_down).unwrap();
        let written = serde_json::to_string(&resumption).unwrap();
        drop(game);
        let resumption = serde_json::from_str(&written).unwrap();
        let mut game = Virtual::on(Simulated::lasting("", &[], directory.path(), resumption));
        game.wait(after);
        game.leave(&joiner, &id);
        assert_eq!(game.report_win(&host, &id, [&host, &joiner]), 0);
        game.wait(30);
        assert_eq!(game.ratings([&host, &joiner]), [1016, 984], "{before} s before");
    }
}

#[test]
fn a_match_can_be_joined_and_started_after_the_time_for_joining() {
    let (mut game, [host, joiner]) = Virtual::with_players("");
    let id = game.open_automatch(&[&host, &joiner], "");
    game.wait(60);
    assert_eq!(game.join(&joiner, &id, "")[0], 0);
    assert_eq!(game.push(&joiner, "MatchStartMessage"), None);
    assert_eq!(game.start_match(&host, &id), 0);
    assert!(game.push(&joiner, "MatchStartMessage").is_some());
    assert_eq!(game.report_win(&joiner, &id, [&host, &joiner]), 0);
    assert_eq!(game.ratings([&host, &joiner]), [1016, 984]);
}

#[test]
fn a_concession_rates_a_team_game_with_no_start_only_if_it_has_lasted() {
    for (seconds, rated_count) in [(5, 0), (45, 8)] {
        let (mut game, players) = Virtual::with_players::<8>("");
        let id = game.open_automatch(&players.each_ref(), "matchTypes=[9]");
        let teams = players[1..].iter().map(|player| {
            (player, game.push(player, "Automatch2GameMessage").unwrap()["teamID"].take())
        });
        let teams = Vec::from_iter(teams);
        let loser = teams[0].0;
        let winners = teams.iter().filter(|other| other.1 != teams[0].1);
        let winner = winners.map(|other| other.0).next().unwrap();
        game.wait(seconds);
        players.iter().for_each(|player| game.leave(player, &id));
        game.wait(60);
        assert_eq!(game.report_win(loser, &id, [winner, loser]), 0);
        game.wait(30);
        let results =
            players.iter().filter_map(|player| game.push(player, "GameResultNotificationMessage"));
        assert_eq!(results.count(), rated_count, "after {seconds} s");
    }
}

#[test]
fn the_reserved_lobby_is_created_by_update_or_by_host_and_keeps_what_the_queue_chose() {
    for (route, more) in [
        ("update", None),
        ("host", Some("advertisementid=-1&matchtype=19")),
        ("host", Some("advertisementid=-1&automatchPoll_id=7")),
    ] {
        let (mut game, [host, joiner]) = Virtual::with_players("");
        [&host, &joiner].into_iter().for_each(|player| _ = game.poll(player, ""));
        let matched = game.poll(&host, "");
        let id = &matched[12];
        game.succeeds(
            &host,
            "advertisement/updatePlatformLobbyID",
            &format!("matchID={id}&platformlobbyID=77"),
        );
        let form = more.map_or(format!("advertisementid={id}"), settings);
        game.succeeds(&host, &format!("advertisement/{route}"), &form);
        assert_eq!(game.poll(&joiner, "")[12], *id);
        let later = format!(
            "advertisementid={id}&maxplayers=8&mapname=x&matchtype=0&joinable=0&password=p"
        );
        let advert = game.succeeds(&host, "advertisement/update", &later)[1].take();
        assert_eq!(
            json!([advert[1], advert[11], advert[14], advert[16]]),
            json!([77, matched[5], 2, 19])
        );
        assert_eq!(game.join(&joiner, id, "team=0")[6][0][5], 1, "the queue's team");
    }
}

#[test]
fn match_type_20_is_the_ranked_duel_for_one_player_and_the_3v3_for_a_party() {
    let (mut game, players) = Virtual::with_players::<8>("");
    for player in &players[6..] {
        let rows = game.poll(player, "matchTypes=[20,21,22,23]")[1].take();
        assert_eq!([&rows[0][0], &rows[1][0], &rows[2]], [&json!("6"), &json!("21"), &Value::Null]);
    }
    assert_eq!(game.poll(&players[6], "matchTypes=[20]")[11], "6");

    for members in [&players[..3], &players[3..5]] {
        let party = game.host(&members[0], PARTY);
        for member in &members[1..] {
            game.invite(&members[0], &party, member);
            game.join(member, &party, "");
        }
        assert_eq!(game.poll(&members[0], "matchTypes=[20]")[1][0][0], "20");
    }
    game.poll(&players[5], "matchTypes=[20]");
    let matched = game.poll(&players[0], "matchTypes=[20]");
    assert_eq!([&matched[10], &matched[11]], ["3", "20"]);
}

#[test]
fn a_reply_to_an_invitation_is_passed_on_or_translated() {
    for (translates, reply, told) in
        [(false, 0, "0"), (false, 1, "1"), (true, 0, "1"), (true, 1, "0")]
    {
        let (mut game, [leader, friend]) =
            Virtual::with_players(&format!("rlink.translate_invitation_reply = {translates}"));
        let id = game.host(&leader, PARTY);
        game.invite(&leader, &id, &friend);
        let form = format!("gatheringid={id}&invitationreply={reply}&inviterid={}", leader.id);
        game.succeeds(&friend, "invitation/replyToInvitation", &form);
        assert_eq!(game.push(&leader, "ReplyInvitationMessage").unwrap()[2], told);
        assert_eq!(game.join(&friend, &id, "")[0], 0);
    }
}
