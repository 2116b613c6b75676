//! Adverts: who may do what, and who finds them.

use muster_model::{Moderation, Timestamp};
use serde_json::{Value, json};

use super::client::{Backend, Player, VERSION, Virtual, settings};

const LAN: &str = "1b4e28ba-2fa1-41d2-883f-0016d3cca427";

impl Virtual {
    fn advert(&mut self, viewer: &Player, id: &Value) -> Value {
        self.succeeds(viewer, "advertisement/getAdvertisements", &format!("match_ids=[{id},999]"))
            [1][0]
            .clone()
    }

    fn find(&mut self, viewer: &Player, route: &str, more: &str) -> Vec<Value> {
        let found =
            self.succeeds(viewer, &format!("advertisement/{route}"), &format!("{VERSION}&{more}"));
        found[1].as_array().unwrap().iter().map(|advert| advert[0].clone()).collect()
    }
}

#[test]
fn only_the_host_changes_a_lobby_and_only_peers_speak_in_it() {
    let (mut game, [host, peer, outsider]) = Virtual::with_players("");
    let id = game.host(&host, &format!("hostid={}", outsider.id));
    game.join(&peer, &id, "");
    let form = format!(
        "advertisementid={id}&match_id={id}&matchID={id}&gatheringid={id}&inviteeid={0}&platformSessionID=1&message=x\
         &profile_ids=[{0}]&race_ids=[0]&teamIDs=[0]&{1}&state=1",
        peer.id,
        settings("")
    );
    for route in [
        "advertisement/update",
        "advertisement/updateState",
        "advertisement/updateTags",
        "party/peerAdd",
        "party/peerUpdate",
        "party/updateHost",
    ] {
        [&peer, &outsider].into_iter().for_each(|player| game.is_refused(player, route, &form));
    }
    for route in [
        "party/sendMatchChat",
        "advertisement/updatePlatformSessionID",
        "invitation/extendInvitation",
        "invitation/cancelInvitation",
        "advertisement/leave",
    ] {
        game.is_refused(&outsider, route, &form);
    }
    assert_eq!(game.advert(&outsider, &id)[6], host.id);
    game.succeeds(
        &host,
        "party/sendMatchChat",
        &format!("match_id={id}&message=x&to_profile_ids=[{}]", outsider.id),
    );
    assert_eq!(game.push(&outsider, "MatchReceivedChatMessage"), None);
}

#[test]
fn a_refused_join_adds_nobody() {
    let (mut game, [host, guest, late]) = Virtual::with_players("");
    let id = game.host(&host, "password=open&maxplayers=2");
    for more in ["", "password=open&datachecksum=5"] {
        assert_eq!(game.join(&guest, &id, more), json!([2, "", "", 0, 0, 0, [[]]]));
    }
    assert_eq!(
        [&guest, &guest, &late].map(|player| game.join(player, &id, "password=open")[0].take()),
        [0, 0, 2]
    );
    assert_eq!(game.advert(&late, &id)[17].as_array().unwrap().len(), 2);
}

#[test]
fn the_longest_standing_peer_takes_over_and_the_last_one_ends_it() {
    let (mut game, [host, second, third]) = Virtual::with_players("");
    let party = game.host(&second, "matchtype=1&maxplayers=4");
    let id = game.host(&host, "");
    [&second, &third].into_iter().for_each(|player| _ = game.join(player, &id, ""));
    game.succeeds(&host, "login/logout", "");
    assert_eq!(
        std::iter::from_fn(|| game.push(&third, "PresenceMessage")).last().unwrap()[0][15],
        0
    );
    game.is_refused(&third, "party/updateHost", &format!("match_id={id}"));
    game.succeeds(&second, "party/updateHost", &format!("match_id={id}"));
    assert_eq!(game.succeeds(&third, "relationship/getRelationships", "")[5][0][1], second.id);
    [&second, &third].into_iter().for_each(|player| _ = game.host(player, ""));
    assert_eq!(game.advert(&second, &id), Value::Null, "hosting again leaves the stale lobby");
    assert_eq!(game.advert(&second, &party)[6], second.id, "but not the party");
}

#[test]
fn a_search_finds_only_what_fits() {
    let (mut game, [seeker, a, b, c, d, e, f]) = Virtual::with_players("");
    let ids = [
        (&seeker, ""),
        (&a, ""),
        (&b, ""),
        (&c, "visible=0"),
        (&d, "modname=other"),
        (&e, "matchtype=60"),
        (&f, &format!("relayRegion={LAN}")),
    ]
    .map(|(host, more)| game.host(host, more));
    game.succeeds(
        &b,
        "advertisement/updateTags",
        &format!(r#"advertisementid={}&numericTagNames=["A"]&numericTagValues=[1]"#, ids[2]),
    );
    for (route, more, expected) in [
        ("findAdvertisements", "matchType_id=0", &[1, 2][..]),
        ("findAdvertisements", "matchType_id=0&start=1&count=1&desc=1", &[1]),
        (
            "findAdvertisements",
            r#"matchType_id=0&numericTagNames=["A"]&numericTagValues=[1]"#,
            &[2],
        ),
        ("getLanAdvertisements", &format!("matchType_id=0&lanServerGuids=[{LAN}]"), &[6]),
        ("getLanAdvertisements", "matchType_id=0&lanServerGuids=[]", &[]),
    ] {
        assert_eq!(
            game.find(&seeker, route, more),
            Vec::from_iter(expected.iter().map(|&index| ids[index].clone())),
            "{more}"
        );
    }
    let joined = game.join(&seeker, &ids[6], "");
    assert_eq!([&joined[2], &joined[3]], [&json!(""), &json!(0)]);
}

#[test]
fn only_a_running_observable_game_can_be_watched_with_its_password() {
    let (mut game, [host, watcher]) = Virtual::with_players("");
    let id = game.host(&host, "isObservable=1&observerPassword=look");
    let form = format!("advertisementid={id}&{VERSION}&password=look");
    game.is_refused(&watcher, "advertisement/startObserving", &form);
    game.succeeds(&host, "advertisement/updateState", &format!("advertisementid={id}&state=1"));
    assert_eq!(game.find(&watcher, "findObservableAdvertisements", ""), std::slice::from_ref(&id));
    assert!(
        game.find(&watcher, "findAdvertisements", "").is_empty()
            && game.join(&watcher, &id, "")[0] == 2
    );
    game.is_refused(&watcher, "advertisement/startObserving", &format!("{form}&password="));
    for (route, count) in
        [("startObserving", 1), ("startObserving", 1), ("stopObserving", 0), ("stopObserving", 0)]
    {
        game.succeeds(&watcher, &format!("advertisement/{route}"), &form);
        assert_eq!(game.advert(&host, &id)[18], count);
    }
}

#[test]
fn ignores_and_mutes_stop_chat_and_invitations() {
    let (mut game, [host, guest]) = Virtual::with_players("");
    let id = game.host(&host, "");
    let form = format!(
        "match_id={id}&message=hi&gatheringid={id}&inviteeid={}&targetProfileID={}",
        guest.id, host.id
    );
    game.join(&guest, &id, "");
    for (route, is_heard) in [("ignore", false), ("clearRelationship", true)] {
        game.succeeds(&guest, &format!("relationship/{route}"), &form);
        for (route, push) in [
            ("party/sendMatchChat", "MatchReceivedChatMessage"),
            ("invitation/extendInvitation", "ExtendInvitationMessage"),
            ("invitation/cancelInvitation", "CancelInvitationMessage"),
        ] {
            game.succeeds(&host, route, &form);
            assert_eq!(game.push(&guest, push).is_some(), is_heard, "{route}");
        }
    }
    game.simulated.moderate("/steam/76561190000000001", Moderation::MuteUntil(Timestamp::NEVER));
    game.is_refused(&host, "party/sendMatchChat", &form);
}

#[test]
fn a_remote_client_is_never_sent_to_loopback_or_an_unknown_region() {
    let (mut game, [own]) = Virtual::with_players(
        r#"rlink.relays = [{ region = "eu", address = "127.0.0.1" }, { region = "us", name = "East", address = "192.0.2.9", ports = [1, 2, 3] }]"#,
    );
    assert_eq!(
        own.welcome[13],
        json!([
            ["eu", null, "198.51.100.7", 27012, 27112, 27212],
            ["us", "East", "192.0.2.9", 1, 2, 3]
        ])
    );
    for more in ["relayRegion=moon", "advertisementid=5", "party=999"] {
        game.is_refused(&own, "advertisement/host", &format!("relayRegion=eu&{}", settings(more)));
    }
}
