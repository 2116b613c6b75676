//! Each record that the client reads by position, field by field.

use serde_json::{Value, json};

use super::client::{Backend, Virtual};

/// The address that the simulated clients connect to.
const LOCAL: &str = "198.51.100.7";

#[test]
fn an_advertisement_has_27_fields() {
    let (mut game, [host]) = Virtual::with_players("");
    let id = game.host(&host, "passworded=1&isObservable=1&observerDelay=180&race=3&team=2");
    game.succeeds(
        &host,
        "advertisement/updatePlatformSessionID",
        &format!("matchID={id}&onlinePlatform=STEAM&platformSessionID=77"),
    );
    let advert =
        game.succeeds(&host, "advertisement/getAdvertisements", &format!("match_ids=[{id}]"))[1][0]
            .take();
    let (xbox_session, url) = (advert[5].as_str().unwrap(), advert[17][0][6].as_str().unwrap());
    let peers = json!([[id, host.id, -1, host.welcome[5][0][7], 3, 2, url]]);
    let expected = json!([
        id,
        77,
        "0",
        "",
        "",
        xbox_session,
        host.id,
        0,
        "Game",
        "Game",
        1,
        "my map",
        "b3B0",
        1,
        8,
        "c2xvdA==",
        0,
        peers,
        0,
        512,
        1,
        180,
        0,
        0,
        null,
        "eu",
        "Muster"
    ]);
    assert_eq!(advert, expected);
}

#[test]
fn the_game_message_is_an_object_and_goes_only_to_the_joiner() {
    let (mut game, [host, joiner]) = Virtual::with_players("");
    let id = game.open_automatch(&[&host, &joiner], "vetoMapKey=[1,2,3,4,5,6]");
    let members = [(&host, 0, LOCAL), (&joiner, 1, "")].map(|(player, team, url)| {
        json!({
            "sessionID": player.id, "profileID": player.id, "statGroupID": player.welcome[5][0][7],
            "raceID": 0, "teamID": team, "ranking": 0, "url": url,
        })
    });
    let expected = json!({
        "hostProfileID": host.id, "matchID": id, "mapName": "Arabia.rms", "raceID": 0, "teamID": 1,
        "factionID": 0, "teamCount": 2, "maxPlayersPerTeam": 1, "relayAuthToken": "authtoken",
        "relayIP": LOCAL, "relayPortRaw": 27012, "relayPortWebSockets": 27112,
        "relayPortOutOfBandSocket": 27212, "matchMembers": members, "options": "",
    });
    assert_eq!(
        [&joiner, &host].map(|player| game.push(player, "Automatch2GameMessage")),
        [Some(expected), None]
    );
    let matched = game.poll(&joiner, "");
    assert_eq!([&matched[14], &matched[19][0][6], &matched[19][1][6]], [LOCAL; 3]);
}

#[test]
fn the_four_ladder_routes_and_the_login_agree_on_a_players_rows() {
    let (mut game, [winner, loser]) = Virtual::with_players(
        r#"ladders = [{ name = "SOLO_RM_RANKED", system = "elo", start = 1000, placement_games = 1 }]"#,
    );
    let id = game.automatch(&[&winner, &loser], "");
    game.wait(60);
    game.report_win(&loser, &id, [&winner, &loser]);
    for (lib, is_long) in [(190, true), (189, false)] {
        let own = game.log_in(1, &format!("clientLibVersion={lib}"));
        let (group, time) = (&own.welcome[10][3][0][0], &own.welcome[10][3][0][13]);
        let steam = "76561190000000001";
        let mut profile = json!([
            1,
            own.id,
            format!("/steam/{steam}"),
            "",
            "Player1",
            "Player1",
            "",
            group,
            0,
            1,
            7,
            null,
            steam,
            3,
            []
        ]);
        let mut stat =
            json!([group, 3, 1, 0, 1, 0, 0, 1, 2, -1, -1, 1, 1016, time, 1, 1, 1016, -1, -1]);
        if !is_long {
            profile.as_array_mut().unwrap().remove(5);
            stat.as_array_mut().unwrap().truncate(17);
        }
        assert_eq!([&own.welcome[10][1], &own.welcome[10][3][0]], [&profile, &stat]);
        let form = format!(
            "leaderboard_id=3&start=1&count=1&profileids=[{},999]&statsids=[{group},5]",
            own.id
        );
        for route in [
            "getLeaderBoard",
            "getPartyStat",
            "getStatGroupsByProfileIDs",
            "getStatsForLeaderboardByProfileName",
        ] {
            let table = game.call(&own, &format!("Leaderboard/{route}"), &form);
            assert_eq!(
                table,
                json!([0, [[group, "", "", 1, [own.id]]], [profile], [stat]]),
                "{route}"
            );
        }
    }
}

#[test]
fn a_past_match_has_16_fields_with_rows_of_9_and_13() {
    let (mut game, [host, joiner]) = Virtual::with_players("");
    game.wait(5);
    let id = game.automatch(&[&host, &joiner], "vetoMapKey=[1,2,3,4,5,6]");
    game.wait(60);
    game.report_win(&joiner, &id, [&host, &joiner]);
    let rows = [(&host, 0, 1, 1016), (&joiner, 1, 0, 984)].map(|(player, team, won, rating)| {
        let group = &player.welcome[5][0][7];
        [
            json!([id, player.id, won, team, 0, 0, "{}", "{}", 5]),
            json!([
                id,
                player.id,
                0,
                group,
                team,
                won,
                1 - won,
                2 * won - 1,
                1,
                won,
                1000,
                rating,
                1
            ]),
        ]
    });
    let [results, members] =
        [0, 1].map(|list| Value::from_iter(rows.iter().map(|own| own[list].clone())));
    let version = json!(["INVALID", "INVALID", "INVALID", 0, 0, 0, 0]);
    let expected = json!([
        id,
        host.id,
        "Arabia.rms",
        2,
        26,
        "b3B0",
        "c2xvdA==",
        "AUTOMATCH",
        5,
        65,
        0,
        results,
        [],
        [],
        version,
        members
    ]);
    let padded = format!("profile_ids=[0,-1,{0},{0},999]", host.id);
    assert_eq!(
        game.call(&host, "Leaderboard/getRecentMatchHistory", &padded),
        json!([0, [expected]])
    );
}
