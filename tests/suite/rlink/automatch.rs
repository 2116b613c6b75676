use serde_json::{Value, json};

use super::client::{Backend, PARTY, Player, Virtual, settings};

impl Virtual {
    pub fn create(&mut self, host: &Player, id: &Value) -> Value {
        self.call(host, "advertisement/update", &format!("advertisementid={id}&{}", settings("")))
            [0]
        .take()
    }
}

#[test]
fn a_host_who_makes_no_lobby_in_45_seconds_costs_the_other_no_place() {
    let (mut game, [host, joiner, third]) = Virtual::with_players("");
    [&host, &joiner].into_iter().for_each(|player| _ = game.poll(player, ""));
    let id = game.poll(&host, "")[12].take();
    assert_eq!(game.create(&joiner, &id), 2);
    for _ in 0..3 {
        game.wait(15);
        assert_eq!(game.poll(&joiner, "")[12], -1);
    }
    assert_eq!(game.create(&host, &id), 2);
    assert_eq!(game.poll(&joiner, "")[1][0][1], 45, "the seconds waited");
    game.poll(&third, "");
    assert_eq!(game.poll(&joiner, "")[4], joiner.id);
}

#[test]
fn a_player_who_stops_or_falls_silent_leaves_the_queue() {
    for stops in [true, false] {
        let (mut game, [gone, next]) = Virtual::with_players("");
        game.poll(&gone, "");
        if stops {
            _ = game.succeeds(&gone, "automatch2/stoppolling", "commit=0")
        } else {
            game.wait(30)
        }
        game.poll(&next, "");
        game.poll(&gone, "");
        assert_eq!(game.poll(&next, "")[4], next.id, "the other has now waited longer");
    }
}

#[test]
fn a_joiner_who_cancels_unawares_calls_the_match_off() {
    let (mut game, [host, joiner]) = Virtual::with_players("");
    [&host, &joiner].into_iter().for_each(|player| _ = game.poll(player, ""));
    let id = game.poll(&host, "")[12].take();
    game.succeeds(&joiner, "automatch2/stoppolling", "commit=0");
    assert!(game.create(&host, &id) == 2 && game.poll(&host, "")[12] == -1);
}

#[test]
fn only_equal_versions_meet_and_only_the_matched_may_join() {
    let (mut game, [host, modded, joiner]) = Virtual::with_players("");
    game.poll(&host, "");
    game.poll(&modded, "modName=other");
    assert_eq!(game.poll(&host, "")[12], -1);
    game.poll(&joiner, "");
    let id = game.poll(&host, "")[12].take();
    game.create(&host, &id);
    assert_eq!([&modded, &joiner].map(|player| game.join(player, &id, "")[0].take()), [2, 0]);
    game.is_refused(
        &host,
        "automatch2/polling",
        "matchTypes=[999]&sessionID=x&commit=x&matchTypes=x",
    );
}

#[test]
fn a_party_stays_on_one_team_and_a_member_who_polls_hosts() {
    let (mut game, [leader, member, first, second]) = Virtual::with_players("");
    let party = game.host(&leader, PARTY);
    assert_eq!(game.add_peer(&leader, &party, &first), 2);
    game.invite(&leader, &party, &member);
    game.join(&member, &party, "");
    game.is_refused(&leader, "automatch2/polling", "matchTypes=[6]");
    let races = format!(
        "matchTypes=[6,7]&raceInfoKey=[1,1]&raceInfoProfileID=[{},{}]&raceInfoRaceID=[11,12]",
        leader.id, member.id
    );
    game.poll(&member, &races);
    [&first, &second].into_iter().for_each(|player| _ = game.poll(player, "matchTypes=[7]"));
    let matched = game.poll(&member, &races);
    assert_eq!(
        [&matched[4], &matched[6], &matched[10], &matched[11]],
        [&member.id, &json!(12), &json!("2"), &json!("7")]
    );
    game.create(&member, &matched[12]);
    let messages = [&leader, &first, &second]
        .map(|player| game.push(player, "Automatch2GameMessage").unwrap());
    assert_eq!(messages.each_ref().map(|message| &message["teamID"]), [0, 1, 1]);
    assert_eq!(messages[0]["raceID"], 11);

    [&leader, &first, &second]
        .into_iter()
        .for_each(|player| _ = game.join(player, &matched[12], ""));
    game.start_match(&member, &matched[12]);
    let winners =
        format!("match_id={}&profile_ids=[{},{}]&results=[1,1]", matched[12], first.id, second.id);
    game.succeeds(&leader, "party/reportMatch", &winners);
    let stats = game.push(&second, "GameResultNotificationMessage").unwrap()[1].take();
    assert_eq!([&stats[0][1], &stats[0][12], &stats[3][12]], [4, 984, 1016]);
}

#[test]
fn the_relay_suits_the_worst_placed_player_and_the_message_can_be_an_array() {
    let (mut game, [host, joiner]) = Virtual::with_players(
        r#"[rlink]
        game_message_as_array = true
        relays = [{ region = "eu" }, { region = "us", address = "192.0.2.9" }]"#,
    );
    let pings = |times: &str| format!(r#"relayRegions=["eu","us"]&relayPingTimes={times}"#);
    game.poll(&host, &pings("[10,80]"));
    game.poll(&joiner, &pings("[110,20]"));
    let matched = game.poll(&host, "");
    assert_eq!([&matched[14], &matched[18], &matched[19][1][6]], ["192.0.2.9", "us", "192.0.2.9"]);
    game.create(&host, &matched[12]);
    let message = game.push(&joiner, "Automatch2GameMessage").unwrap();
    assert_eq!(
        (message.as_array().unwrap().len(), &message[4], &message[9]),
        (15, &json!("1"), &json!("192.0.2.9"))
    );
}

#[test]
fn a_host_who_cancels_unawares_calls_the_match_off() {
    let (mut game, [host, joiner, third]) = Virtual::with_players("");
    [&host, &joiner].into_iter().for_each(|player| _ = game.poll(player, ""));
    game.succeeds(&host, "automatch2/stoppolling", "commit=0");
    game.poll(&third, "");
    assert_eq!(game.poll(&joiner, "")[4], joiner.id);
}

#[test]
fn a_member_whose_party_has_stopped_is_not_made_host_until_they_poll_again() {
    for stopper in 0..2 {
        let (mut game, [leader, member, first, second]) = Virtual::with_players("");
        let party = game.host(&leader, PARTY);
        game.invite(&leader, &party, &member);
        game.join(&member, &party, "");
        game.poll(&leader, "matchTypes=[7]");
        game.succeeds([&leader, &member][stopper], "automatch2/stoppolling", "commit=0");
        [&member, &first, &second]
            .into_iter()
            .for_each(|player| _ = game.poll(player, "matchTypes=[7]"));
        assert_eq!(game.poll(&member, "matchTypes=[7]")[4], member.id);
    }
}

#[test]
fn a_former_opponent_cannot_pull_a_player_back() {
    for has_started in [true, false] {
        let (mut game, [host, player, next]) = Virtual::with_players("");
        let old = game.open_automatch(&[&host, &player], "");
        assert_eq!(game.add_peer(&host, &old, &player), 0);
        game.join(&player, &old, "");
        if has_started {
            game.start_match(&host, &old);
        }
        game.leave(&player, &old);
        assert!(!has_started || game.add_peer(&host, &old, &player) == 2);
        let new = game.open_automatch(&[&player, &next], "");
        assert_eq!(game.add_peer(&host, &old, &player), 2);
        assert_eq!(game.join(&next, &new, "")[0], 0);
    }
}

#[test]
fn a_host_who_leaves_before_the_start_has_dodged_unless_let_down() {
    for (joiner_does, seconds, is_dodge) in [
        ("nothing", 44, true),
        ("nothing", 45, false),
        ("join", 45, true),
        ("join", 164, true),
        ("join", 165, false),
        ("join", 1800, false),
        ("leave", 0, false),
    ] {
        let (mut game, [host, joiner, next]) = Virtual::with_players(
            r#"rlink.queues = [{ id = 6, name = "rm", ladder = "SOLO_RM_RANKED", dodge_penalty_seconds = 60 }]"#,
        );
        let id = game.open_automatch(&[&host, &joiner], "");
        if joiner_does != "nothing" {
            game.join(&joiner, &id, "");
        }
        if joiner_does == "leave" {
            game.leave(&joiner, &id);
        }
        game.wait(seconds);
        game.leave(&host, &id);
        game.report_win(&host, &id, [&host, &joiner]);
        assert_eq!(game.push(&host, "GameResultNotificationMessage"), None);
        [&host, &next].into_iter().for_each(|player| _ = game.poll(player, ""));
        assert_eq!(game.poll(&host, "")[12] == -1, is_dodge, "{joiner_does} for {seconds} s");
    }
}
