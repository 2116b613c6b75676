//! What a poll may say, and what is made of it.

use serde_json::json;

use super::client::{Backend, PARTY, Virtual};

const POOL: &str = r#"rlink.queues = [{ id = 6, name = "rm", rated = false, maps = ["Arabia.rms", "Arabian_Desert", "nomad.rms2"] }]"#;

#[test]
fn bans_go_by_name_or_else_by_index_and_give_way_from_the_hosts() {
    for (of_host, of_joiner, map) in [
        ("vetoMapKey=[0]", "vetoMapKey=[2,99,-1]", "Arabian_Desert"),
        (r#"vetoMapKey=[0,0]&vetoMaps=["ARABIAN  Desert.rms","Nomad.rms"]"#, "", "Arabia.rms"),
        ("vetoMapKey=[0,1]&vetoMaps=[]", "", "nomad.rms2"),
        ("vetoMapKey=[0,1,2]", r#"vetoMaps=["Arabia.rms2","arabian desert"]"#, "nomad.rms2"),
    ] {
        let (mut game, [host, joiner]) = Virtual::with_players(POOL);
        game.poll(&host, of_host);
        game.poll(&joiner, of_joiner);
        assert_eq!(game.poll(&host, of_host)[5], map, "{of_host}");
    }
}

#[test]
fn a_poll_with_an_impossible_party_or_civilisation_is_refused() {
    let (mut game, [own, other]) = Virtual::with_players("");
    let [party, foreign] = [&own, &other].map(|player| game.host(player, PARTY));
    let parties = [json!(-5), json!("x"), foreign, json!(-1), json!(414_290_718), party];
    let codes = parties.map(|id| {
        game.call(&own, "automatch2/polling", &format!("matchTypes=[6]&partySessionID={id}"))[0]
            .take()
    });
    assert_eq!(codes, [2, 2, 2, 0, 0, 0]);
    let codes = ["9999", "-2", "x", "-1", "255"].map(|race| {
        let form = format!(
            "matchTypes=[6]&raceInfoKey=[0]&raceInfoProfileID=[{}]&raceInfoRaceID=[{race}]",
            own.id
        );
        game.call(&own, "automatch2/polling", &form)[0].take()
    });
    assert_eq!(codes, [2, 2, 2, 0, 0]);
}

#[test]
fn an_impossible_civilisation_in_a_lobby_is_unknown() {
    let (mut game, [host, guest, added]) = Virtual::with_players("");
    let id = game.host(&host, "race=9999");
    game.join(&guest, &id, "race=9999");
    game.succeeds(
        &host,
        "party/peerAdd",
        &format!("match_id={id}&profile_ids=[{}]&race_ids=[9999]", added.id),
    );
    let found =
        game.succeeds(&host, "advertisement/getAdvertisements", &format!("match_ids=[{id}]"));
    assert_eq!([0, 1, 2].map(|peer| &found[1][0][17][peer][4]), [-1; 3]);
}

#[test]
fn a_civilisation_is_keyed_by_a_match_types_index_or_by_its_value() {
    let (mut game, [host, joiner]) = Virtual::with_players("");
    for (player, key, race) in [(&host, 0, 8), (&joiner, 6, 9)] {
        game.poll(
            player,
            &format!(
                "raceInfoKey=[{key}]&raceInfoProfileID=[{}]&raceInfoRaceID=[{race}]",
                player.id
            ),
        );
    }
    let peers = game.poll(&host, "")[19].take();
    assert_eq!([&peers[0][4], &peers[1][4]], [8, 9]);
}

#[test]
fn every_answer_has_the_seconds_waited_in_this_search() {
    let (mut game, [host, joiner]) = Virtual::with_players("");
    game.poll(&host, "");
    game.wait(7);
    game.poll(&joiner, "");
    game.wait(5);
    let matched = game.poll(&host, "");
    assert_eq!([&matched[1][0][1], &game.poll(&joiner, "")[1][0][1]], [12, 5]);
    game.create(&host, &matched[12]);
    game.wait(3);
    assert_eq!(game.poll(&joiner, "")[1][0][1], 8);
    game.leave(&joiner, &matched[12]);
    assert_eq!(game.poll(&joiner, "")[1][0][1], 0);
}
