//! What keeps players apart, how they are told, and the hint.

use serde_json::json;

use super::world;
use crate::support::angen::Gamer;
use crate::support::seconds;
use crate::support::simulated::Simulated;

const RELAYS: &str =
    "[[relays]]\nregion = \"eu\"\naddress = \"a\"\n[[relays]]\nregion = \"au\"\naddress = \"b\"";

/// Gives `ada` and `bob` a reason not to meet.
fn estrange(simulated: &mut Simulated, reason: &str, [ada, bob, _, dan]: &[Gamer; 4]) {
    match reason {
        "version" => simulated.prefer(bob, json!({ "game_version": "2" })),
        "kept_apart" => simulated.ok(bob.line, "social/ignore", json!({ "user_id": ada.id })),
        "rematch" => _ = simulated.start("q", &[ada, bob]),
        "region" => {
            simulated.prefer(ada, json!({ "pings": { "eu": 20, "au": 300 } }));
            simulated.prefer(bob, json!({ "pings": { "au": 20 } }));
        }
        _ => {
            let id = simulated.start("q", &[bob, dan]);
            simulated.report(dan, &id, "0");
        }
    }
}

#[test]
fn players_are_kept_apart_while_the_pool_allows_and_told_why() {
    for reason in ["version", "kept_apart", "rematch", "region", "skill"] {
        for has_third in [true, false] {
            let (mut simulated, gamers) = world(&format!("ready_seconds = 0\n{RELAYS}"));
            estrange(&mut simulated, reason, &gamers);
            let [ada, bob, cat, _] = &gamers;
            simulated.fails(ada.line, "matchmaking/why", json!({}), "Not in a queue");
            simulated.queue(ada, "q");
            assert_eq!(simulated.why(ada)["reason"], "too_few_players");
            simulated.queue(bob, "q");
            simulated.wait(seconds(1));
            let wait = simulated.why(ada);
            assert_eq!((&wait["reason"], &wait["waited_seconds"]), (&json!(reason), &json!(1)));
            assert!(reason == "version" || wait["estimate_seconds"].as_u64() > Some(0), "{wait}");
            if has_third {
                simulated.queue(cat, "q");
                assert!(
                    !simulated.is_queued(cat)
                        && simulated.is_queued(ada) != simulated.is_queued(bob)
                );
            } else {
                simulated.wait(seconds(600));
                assert_eq!(simulated.is_queued(ada), reason == "version", "{reason}");
            }
        }
    }
}

#[test]
fn a_block_made_while_waiting_counts() {
    let (mut simulated, [ada, bob, ..]) = world("");
    simulated.queue(&ada, "q");
    simulated.ok(ada.line, "social/ignore", json!({ "user_id": bob.id }));
    simulated.queue(&bob, "q");
    assert_eq!(simulated.why(&bob)["reason"], "kept_apart");
    simulated.ok(ada.line, "social/unignore", json!({ "user_id": bob.id }));
    assert_eq!(simulated.why(&bob)["reason"], "ready_check");
}

#[test]
fn smaller_teams_play_when_too_few_come() {
    let (mut simulated, gamers) = world("team_size = 4\nteam_size_min = 2\nready_seconds = 0");
    gamers.iter().for_each(|gamer| simulated.queue(gamer, "q"));
    simulated.wait(seconds(30));
    assert!(simulated.is_queued(&gamers[0]));
    simulated.wait(seconds(100));
    let mut teams = gamers.map(|gamer| simulated.client(&gamer)["team_number"].as_i64().unwrap());
    teams.sort_unstable();
    assert_eq!(teams, [0, 0, 1, 1]);
}

#[test]
fn a_hint_says_that_joining_would_match_at_once() {
    let (mut simulated, [ada, bob, ..]) =
        world("[[queues]]\nid = 2\nname = \"doubles\"\nteam_size = 2");
    let eve = simulated.log_in_by_token("eve");
    simulated.read(eve);
    assert_eq!(
        simulated.ask(eve, "c.matchmaking.watch_hints"),
        ["s.matchmaking.hints ", "OK cmd=c.matchmaking.watch_hints"]
    );
    ["q", "doubles"].into_iter().for_each(|queue| simulated.queue(&ada, queue));
    let count = |simulated: &mut Simulated, gamer: &Gamer| {
        let hints =
            simulated.get(gamer.line, "matchmaking/get_hints", json!({}), "matchmaking/hints");
        hints["queue_ids"].as_array().unwrap().len()
    };
    assert_eq!([&ada, &bob].map(|gamer| count(&mut simulated, gamer)), [0, 1]);
    simulated.prefer(&bob, json!({ "game_version": "2" }));
    assert_eq!(count(&mut simulated, &bob), 0);
    simulated.wait(seconds(10));
    assert_eq!(simulated.read(eve), ["s.matchmaking.hints 1:q"]);

    assert_eq!(simulated.ask(eve, "c.matchmaking.join_queue q")[1], "s.matchmaking.ready_check q");
    let wait =
        "s.matchmaking.wait q\t0\t15\tready_check\tA match is found, and not everyone is ready yet";
    assert_eq!(simulated.ask(eve, "c.matchmaking.why")[0], wait);
    simulated.send(eve, "c.matchmaking.unwatch_hints\nc.matchmaking.decline");
    simulated.read(eve);
    simulated.wait(seconds(10));
    assert_eq!(simulated.read(eve), [""; 0]);
}

#[test]
fn a_server_that_is_stopping_says_that_it_makes_no_matches() {
    let (mut simulated, [ada, ..]) = world("");
    simulated.queue(&ada, "q");
    simulated.control(muster::server::Control::drain);
    assert_eq!(simulated.why(&ada)["reason"], "paused");
}
