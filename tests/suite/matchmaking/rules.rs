//! A queue's conditions, penalties, maps, settings and regions.

use muster_model::{Moderation, Role};
use serde_json::json;

use super::world;
use crate::support::seconds;

#[test]
fn a_party_must_fit_the_sizes_that_the_queue_takes() {
    let (mut simulated, [ada, bob, cat, _]) =
        world("team_size = 2\nconditions.partial_teams = false");
    simulated.turn_away(&ada, "This queue needs a party of at least 2");
    simulated.form_party(&ada, &bob);
    simulated.prefer(&bob, json!({ "game_version": "2" }));
    simulated.turn_away(&ada, "bob has another game version than the party leader");
    simulated.prefer(&ada, json!({ "game_version": "2" }));
    simulated.queue(&ada, "q");
    let reason = "Leave the queues before changing your game version";
    simulated.fails(
        bob.line,
        "matchmaking/set_preferences",
        json!({ "game_version": "3" }),
        reason,
    );

    let (mut simulated, _) = world("team_size = 2\nconditions.party_size_max = 1");
    simulated.form_party(&ada, &bob);
    simulated.turn_away(&ada, "Party is too large");
    simulated.queue(&cat, "q");
}

#[test]
fn every_member_needs_the_clan_and_the_role() {
    let (mut simulated, [ada, bob, ..]) =
        world("team_size = 2\nconditions = { clan_only = true, role = \"bot\" }");
    simulated.form_party(&ada, &bob);
    let clan = |tag: &str| Moderation::SetClan(Some(tag.to_owned()));
    for (reason, name, remedy) in [
        ("This queue is for members of one clan, and ada is not one", "ada", clan("A")),
        ("ada lacks the role that this queue needs", "ada", Moderation::Grant(Role::Bot)),
        ("This queue is for members of one clan, and bob is not one", "bob", clan("B")),
        ("This queue is for members of one clan, and bob is not one", "bob", clan("A")),
        ("bob lacks the role that this queue needs", "bob", Moderation::Grant(Role::Bot)),
    ] {
        simulated.turn_away(&ada, reason);
        simulated.moderate(name, remedy);
    }
    simulated.queue(&ada, "q");
}

#[test]
fn a_rating_outside_the_range_is_refused() {
    let (mut simulated, [ada, bob, ..]) = world("ready_seconds = 0\nconditions.rating_max = 26");
    let id = simulated.start("q", &[&ada, &bob]);
    simulated.report(&bob, &id, "0");
    simulated.turn_away(&ada, "ada's rating is outside this queue's range");
    simulated.queue(&bob, "q");
}

#[test]
fn each_dodge_costs_more_until_they_are_forgotten() {
    let (mut simulated, [mut ada, bob, ..]) = world("dodge_penalty_seconds = [0, 10, 100]");
    simulated.queue(&bob, "q");
    for (pause, penalty) in [(0, 0), (0, 10), (0, 100), (86_000, 100), (86_500, 0), (0, 10)] {
        simulated.wait(seconds(pause));
        simulated.queue(&ada, "q");
        simulated.ok(ada.line, "matchmaking/decline", json!({}));
        simulated.ok(ada.line, "connections/disconnect", json!({}));
        ada = simulated.gamer("ada");
        if penalty > 0 {
            simulated.wait(seconds(penalty - 1));
            let refusal = simulated.get(
                ada.line,
                "matchmaking/join_queue",
                json!({ "queue_id": 1 }),
                "system/failure",
            );
            assert!(refusal["reason"].as_str().unwrap().starts_with("ada cannot queue until"));
            simulated.wait(seconds(1));
        }
    }
    assert_eq!(simulated.why(&bob)["waited_seconds"], 86_000 + 86_500 + 220);
}

#[test]
fn vetoes_give_way_for_the_host_first_then_for_the_joiner() {
    for (hosts, joiners, expected) in [
        (&["arabia"][..], &["black  forest"][..], &["Nomad"][..]),
        (&["Arabia", "Nomad"], &["Black Forest", "Nomad"], &["Arabia.rms"]),
        (&["Arabia", "Nomad"], &["Arabia", "Black Forest", "Nomad"], &["Black_Forest.rms"]),
        (
            &["Arabia", "Black Forest", "Nomad"],
            &["Arabia", "Black Forest", "Nomad"],
            &["Arabia.rms", "Black_Forest.rms", "Nomad"],
        ),
    ] {
        let (mut simulated, [ada, bob, ..]) = world(
            "ready_seconds = 0\nmaps = [\"Arabia.rms\", \"Black_Forest.rms\", \"Nomad\"]\npairing.avoid_rematch_seconds = 0",
        );
        simulated.prefer(&ada, json!({ "vetoes": hosts }));
        simulated.prefer(&bob, json!({ "vetoes": joiners }));
        let maps = std::collections::BTreeSet::from_iter((0..16).map(|_| {
            [&ada, &bob].into_iter().for_each(|gamer| simulated.queue(gamer, "q"));
            simulated.pushes(bob.line, "lobby/joined")[0]["lobby"]["map"]
                .as_str()
                .unwrap()
                .to_owned()
        }));
        assert_eq!(Vec::from_iter(maps), expected);
    }
}

#[test]
fn the_relay_is_the_best_one_for_the_worst_placed_player() {
    let (mut simulated, [ada, ..]) = world(
        r#"ready_seconds = 0
        settings = { speed = "fast 2" }
        [[relays]]
        region = "eu"
        address = "eu.example.org"
        [[relays]]
        region = "us"
        address = "us.example.org:7""#,
    );
    let eve = simulated.log_in_by_token("eve");
    simulated.prefer(&ada, json!({ "pings": { "eu": 5, "us": 90, "moon": 1 } }));
    simulated.send(eve, "c.matchmaking.set_pings eu=100\tus=60\nc.matchmaking.join_queue q");
    simulated.queue(&ada, "q");
    let lobby = simulated.pushes(ada.line, "lobby/joined").remove(0)["lobby"].take();
    assert_eq!(lobby["host_data"]["room"]["address"], "us.example.org:7");
    assert_eq!(lobby["settings"], json!({ "speed": "fast 2" }));
    let room = simulated.read(eve).pop().unwrap();
    assert!(
        room.contains("\tus.example.org:7\t") && room.ends_with("\tus\tspeed=fast 2"),
        "{room}"
    );
    let details = [
        "s.matchmaking.queue_details q\t1\t2\tq\t0",
        "s.matchmaking.queue_maps q\tdefault",
        "s.matchmaking.queue_regions q\teu\tus",
        "s.matchmaking.queue_settings q\tspeed=fast 2",
        "s.matchmaking.queue_conditions q\tclan_only=false\tpartial_teams=true",
        "OK cmd=c.matchmaking.get_queue_details",
    ];
    assert_eq!(simulated.ask(eve, "c.matchmaking.get_queue_details q"), details);
}

#[test]
fn a_friend_cannot_call_a_match_off_by_joining_the_party() {
    let (mut simulated, [ada, bob, cat, _]) = world("");
    let party =
        simulated.get(ada.line, "party/create", json!({}), "party/created")["party"]["id"].take();
    simulated.ok(ada.line, "party/invite", json!({ "user_id": cat.id }));
    [&ada, &bob].into_iter().for_each(|gamer| simulated.queue(gamer, "q"));
    simulated.fails(
        cat.line,
        "party/accept",
        json!({ "party_id": party }),
        "That party is in a ready check",
    );
}
