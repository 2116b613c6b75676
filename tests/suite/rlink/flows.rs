//! What has been seen of real clients, from end to end over TLS and WSS on each driver.

use serde_json::{Value, json};

use super::client::{Backend, Player, Real, VERSION, post, settings};
use crate::support::skips;

fn on_each_driver(flow: fn(&mut Real, [&Player; 2])) {
    for io in skips::drivers() {
        let mut game = Real::start("", &[&format!("--io={io}")]);
        let [first, second] = [1, 2].map(|number| game.log_in(number, ""));
        flow(&mut game, [&first, &second]);
    }
}

fn length(list: &Value) -> usize {
    list.as_array().unwrap().len()
}

#[test]
fn from_login_to_the_main_menu() {
    on_each_driver(|game, [own, _]| {
        assert_eq!(own.welcome[13], json!([["", "Muster", "127.0.0.1", 27012, 27112, 27212]]));
        for ladder in [3, 4, 13, 14, 1, 2, 25, 26] {
            let form = format!("profileids=[{}]&leaderboard_id={ladder}", own.id);
            let table =
                game.succeeds(own, "Leaderboard/getStatsForLeaderboardByProfileName", &form);
            assert_eq!(
                [&table[2][0][1], &table[3][0][1], &table[3][0][7], &table[3][0][12]],
                [&own.id, &json!(ladder), &json!(-1), &json!(1000)]
            );
        }
        for route in [
            "Leaderboard/getAvailableLeaderboards",
            "Achievement/getAchievements",
            "chat/getOfflineMessages",
            "item/getInventoryByProfileIDs",
            "automatch2/getAutomatchMap",
            "account/setLanguage",
            "news/getNews",
        ] {
            game.succeeds(own, route, &format!("profileIDs=[{}]", own.id));
        }
        let file = game.succeeds(own, "cloud/getFileURL", r#"names=["_data.txt"]"#)[1][0].take();
        let path = format!("/cloudfiles/{}", file[4].as_str().unwrap());
        assert_eq!(file[3], format!("https://aoe-api.worldsedgelink.com{path}"));
        let query =
            game.succeeds(own, "cloud/getTempCredentials", &format!("key={path}"))[2].take();
        let link = format!("{path}?{}", query.as_str().unwrap());
        assert_eq!(game.send(&post(&link, "")), (200, "# LIVE SERVER\n# no data".to_owned()));
        assert_eq!(game.send(&post(&link.replace("se=2", "se=3"), "")).0, 401);
    });
}

#[test]
fn the_fourteen_steps_of_a_party_invitation() {
    on_each_driver(|game, [leader, friend]| {
        const PARTY: &str =
            "description=SESSION_MATCH_KEY&matchtype=1&maxplayers=4&mapname=&visible=0&joinable=1";
        let id = game.host(leader, PARTY);
        let add_self =
            format!("match_id={id}&profile_ids=[{}]&race_ids=[0]&teamIDs=[-1]", leader.id);
        let update = format!("advertisementid={id}&{}", settings(PARTY));
        game.succeeds(leader, "party/peerAdd", &add_self);
        game.succeeds(
            leader,
            "advertisement/updatePlatformSessionID",
            &format!("matchID={id}&platformSessionID=109775240000000001"),
        );
        game.succeeds(leader, "advertisement/update", &update);
        for name in ["y", "Y"] {
            assert_eq!(
                length(&game.succeeds(leader, "account/FindProfiles", &format!("name={name}"))[1]),
                2
            );
        }
        game.succeeds(
            leader,
            "invitation/extendInvitation",
            &format!("gatheringid={id}&gatheringpassword=&inviteeid={}", friend.id),
        );
        assert_eq!(
            game.push(friend, "ExtendInvitationMessage"),
            Some(json!([leader.welcome[5][0], id, ""]))
        );
        let advert =
            game.succeeds(friend, "advertisement/getAdvertisements", &format!("match_ids=[{id}]"))
                [1][0]
                .take();
        assert_eq!((length(&advert), &advert[1]), (27, &json!(109775240000000001_u64)));
        assert_eq!(game.call(friend, "account/getProfileName", "profile_ids=[-1]"), json!([0, []]));
        game.succeeds(
            friend,
            "invitation/replyToInvitation",
            &format!("gatheringid={id}&invitationreply=0&inviterid={}", leader.id),
        );
        assert_eq!(
            game.push(leader, "ReplyInvitationMessage"),
            Some(json!([friend.welcome[5][0], id, "0"]))
        );
        assert_eq!(game.join(friend, &id, "password=")[0], 0);
        let form = format!("match_id={id}&profile_ids=[{}]&teamIDs=[-1]", friend.id);
        game.succeeds(leader, "party/peerAdd", &form);
        assert_eq!(length(&game.succeeds(leader, "advertisement/update", &update)[1][17]), 2);
    });
}

#[test]
fn a_ranked_duel_from_the_queue_to_the_ladder_and_the_history() {
    on_each_driver(|game, [host, joiner]| {
        let vetoes = r#"vetoMapKey=[0,0]&vetoMaps=["arabia","Arena.rms","Black Forest.rms","nomad","megarandom.rms","Gold Rush"]"#;
        let waiting = game.poll(
            host,
            &format!(
                "matchTypes=[20]&raceInfoKey=[0]&raceInfoProfileID=[{}]&raceInfoRaceID=[8]",
                host.id
            ),
        );
        assert_eq!(
            [&waiting[1][0][0], &waiting[4], &waiting[12]],
            [&json!("6"), &json!(-1), &json!(-1)]
        );
        game.poll(joiner, &format!("matchTypes=[1]&{vetoes}"));
        let matched = game.poll(host, "");
        let id = &matched[12];
        let head = json!([
            host.id,
            "Yucatan.rms",
            8,
            0,
            0,
            "2",
            "1",
            "6",
            id,
            "authtoken",
            "127.0.0.1",
            27012
        ]);
        assert_eq!(matched.as_array().unwrap()[4..16], head.as_array().unwrap()[..]);
        assert_eq!(game.poll(joiner, "")[4], -1, "there is no lobby to join yet");

        game.succeeds(host, "automatch2/stoppolling", "commit=0");
        game.succeeds(
            host,
            "advertisement/updatePlatformSessionID",
            &format!("matchID={id}&platformSessionID=77"),
        );
        let update = format!("advertisementid={id}&{}", settings("password=random&joinable=0"));
        let advert = game.succeeds(host, "advertisement/update", &update)[1].take();
        assert_eq!(
            [&advert[1], &advert[11], &advert[14], &advert[16]],
            [&json!(77), &json!("Yucatan.rms"), &json!(2), &json!(19)]
        );
        let message = game.push(joiner, "Automatch2GameMessage").unwrap();
        assert_eq!(
            [&message["matchID"], &message["teamID"], &message["matchMembers"][0]["url"]],
            [id, &json!(1), &json!("127.0.0.1")]
        );
        assert_eq!(game.poll(joiner, "")[19], matched[19]);
        game.succeeds(joiner, "automatch2/stoppolling", "commit=1");
        assert_eq!(game.join(joiner, id, "")[1], "127.0.0.1");
        game.succeeds(host, "advertisement/updateState", &format!("advertisementid={id}&state=1"));

        for player in [joiner, host] {
            assert_eq!(game.push(player, "MatchStartMessage").unwrap()[4][7], 1);
            game.succeeds(player, "advertisement/leave", &format!("advertisementid={id}"));
        }
        [host, joiner, joiner]
            .into_iter()
            .for_each(|player| assert_eq!(game.report_win(player, id, [joiner, host]), 0));
        for player in [host, joiner] {
            let result = game.push(player, "GameResultNotificationMessage").unwrap();
            assert_eq!(
                [&result[0][0][4], &result[1][0][12], &result[1][1][12], &result[3]],
                [&json!([1]), &json!(984), &json!(1016), id]
            );
        }
        let table = game.succeeds(
            host,
            "Leaderboard/getPartyStat",
            &format!("statsids=[{}]", joiner.welcome[5][0][7]),
        );
        assert_eq!(
            [&table[1][0][4][0], &table[3][0][1], &table[3][0][2]],
            [&joiner.id, &json!(3), &json!(1)]
        );
        let history = game.succeeds(
            host,
            "Leaderboard/getRecentMatchHistory",
            &format!("profile_ids=[{0},{0},{1},-1]", host.id, joiner.id),
        )[1]
        .take();
        assert_eq!(
            (length(&history), &history[0][4], &history[0][7]),
            (1, &json!(26), &json!("AUTOMATCH"))
        );
        assert_eq!(
            history[0][15][0],
            json!([id, host.id, 8, host.welcome[5][0][7], 0, 0, 1, -1, 1, 0, 1000, 984, 1])
        );
    });
}

#[test]
fn a_custom_game_from_hosting_to_its_result() {
    on_each_driver(|game, [host, guest]| {
        let id = game.host(host, "password=open&passworded=1");
        let tags = r#"numericTagNames=["Speed"]&numericTagValues=[2]&stringTagNames=["Server"]&stringTagValues=["eu"]"#;
        game.succeeds(host, "advertisement/updateTags", &format!("advertisementid={id}&{tags}"));
        let found = game.succeeds(
            guest,
            "advertisement/findAdvertisements",
            &format!("{VERSION}&matchType_id=0&{tags}"),
        );
        assert_eq!([&found[1][0][0], &found[1][0][15]], [&id, &json!("c2xvdA==")]);
        assert_eq!(game.join(guest, &id, "password=open")[0], 0);
        let roles = format!(
            "match_id={id}&profile_ids=[{},{}]&race_ids=[3,4]&teamIDs=[2,5]&isNonParticipants=[0,0]",
            host.id, guest.id
        );
        game.succeeds(host, "party/peerUpdate", &roles);
        game.succeeds(host, "advertisement/updateState", &format!("advertisementid={id}&state=1"));
        assert_eq!(
            game.push(guest, "MatchStartMessage").unwrap()[1][1],
            json!([guest.id.to_string(), "4"])
        );
        [guest, host]
            .into_iter()
            .for_each(|player| assert_eq!(game.report_win(player, &id, [guest, host]), 0));
        assert_eq!(game.push(guest, "GameResultNotificationMessage").unwrap()[0][0][4], json!([5]));
        let history = game.succeeds(
            host,
            "Leaderboard/getRecentMatchHistory",
            &format!("profile_ids=[{}]", host.id),
        );
        assert_eq!([&history[1][0][4], &history[1][0][7]], [&json!(0), &json!("my map")]);
    });
}
