//! Parties and queues.

use muster_wire::matrix::ClientState;
use serde_json::json;

use crate::support::angen::Gamer;
use crate::support::seconds;
use crate::support::simulated::Simulated;

const QUEUES: &str = r#"queues = [
    { id = 1, name = "duel", dodge_penalty_seconds = 60 },
    { id = 2, name = "doubles", team_size = 2 },
    { id = 3, name = "hosted", host = "player", ready_seconds = 0, maps = ["Arena"] },
    { id = 4, name = "spads", host = "autohost" },
]"#;

fn world() -> (Simulated, [Gamer; 4]) {
    let names = ["ada", "bob", "cat", "dan"];
    let mut simulated = Simulated::seeded(QUEUES, &names);
    let gamers = names.map(|name| simulated.gamer(name));
    (simulated, gamers)
}

#[test]
fn a_queue_takes_only_clients_that_can_play_its_game() {
    let (mut simulated, [ada, ..]) = world();
    let list =
        simulated.get(ada.line, "matchmaking/list_queues", json!({}), "matchmaking/queue_list");
    assert_eq!(list["queues"].as_array().unwrap().len(), 3);
    let info = simulated.get(
        ada.line,
        "matchmaking/get_queue",
        json!({ "queue_id": list["queues"][1]["id"] }),
        "matchmaking/queue_info",
    );
    assert_eq!(info["queue"], list["queues"][1]);
    simulated.fails(ada.line, "matchmaking/join_queue", json!({ "queue_id": 4 }), "No queue");
    simulated.fails(ada.line, "matchmaking/accept", json!({}), "No pending match");
    assert_eq!(
        simulated.get(ada.line, "matchmaking/get_ratings", json!({}), "matchmaking/ratings")["user_id"],
        ada.id
    );
}

#[test]
fn an_angen_player_and_a_spring_player_meet_in_one_room() {
    let mut simulated = Simulated::seeded(QUEUES, &["ada", "bob"]);
    let (ada, bob) = (simulated.gamer("ada"), simulated.log_in_by_token("bob"));
    simulated.queue(&ada, "duel");
    simulated.send(bob, "c.matchmaking.join_queue 1");
    simulated.send(bob, "c.matchmaking.ready");
    assert_eq!(simulated.pushes(ada.line, "matchmaking/match_found")[0]["timeout_seconds"], 15);
    simulated.ok(ada.line, "matchmaking/accept", json!({}));
    let frames = simulated.frames(ada.line);
    assert!(
        frames[0]["name"] == "lobby/joined"
            && frames.last().unwrap()["name"] == "lobby/match_start"
    );
    let (joined, bobs) = (&frames[0]["message"], simulated.read(bob).pop().unwrap());
    assert_eq!(joined["lobby"]["host_data"]["room"]["address"], "198.51.100.7:25000");
    for (ticket, player_id) in
        [(joined["shared_secret"].as_str().unwrap(), 1), (bobs.split('\t').nth(2).unwrap(), 2)]
    {
        let gamer = simulated.network.connect(&mut simulated.server, ticket.as_bytes());
        assert_eq!(
            simulated.network.gamers[gamer].client.state(),
            ClientState::Welcomed { player_id }
        );
    }

    simulated.ok(ada.line, "connections/disconnect", json!({}));
    let ada = simulated.gamer("ada");
    assert_eq!(simulated.frames(ada.line)[0]["message"]["lobby"]["id"], joined["lobby"]["id"]);
    simulated.ok(ada.line, "lobby/leave", json!({}));
    simulated.fails(ada.line, "matchmaking/rejoin", json!({}), "Not in a match");
}

#[test]
fn in_a_player_hosted_queue_the_longest_waiting_player_hosts() {
    let (mut simulated, [ada, bob, ..]) = world();
    simulated.get(bob.line, "lobby/open", json!({ "name": "old" }), "lobby/opened");
    simulated.queue(&ada, "hosted");
    simulated.queue(&bob, "hosted");
    let lobby = simulated.pushes(bob.line, "lobby/joined").remove(0)["lobby"].take();
    assert_eq!((&lobby["host_id"], &lobby["map"]), (&ada.id, &json!("Arena")));
    assert_eq!([&ada, &bob].map(|gamer| simulated.client(gamer)["team_number"].take()), [0, 1]);
    simulated.ok(
        ada.line,
        "lobby/match_end",
        json!({ "winning_team": 1, "ended_normally?": true, "players": {} }),
    );
}

#[test]
fn a_party_can_queue_again_after_a_cancel_a_change_or_a_timeout() {
    let (mut simulated, [ada, bob, cat, dan]) = world();
    let party = simulated.form_party(&ada, &bob);
    simulated.queue(&ada, "doubles");
    simulated.ok(ada.line, "matchmaking/leave_queue", json!({}));
    assert_eq!(simulated.pushes(bob.line, "matchmaking/removed").len(), 1);
    simulated.queue(&ada, "doubles");
    simulated.bring_in(&bob, &cat, &party);
    assert_eq!(simulated.pushes(ada.line, "matchmaking/removed")[0]["reason"], "party_changed");
    simulated.ok(ada.line, "party/kick", json!({ "user_id": cat.id }));
    assert_eq!(
        simulated.pushes(cat.line, "party/updated").pop().unwrap()["party"]["members"],
        json!([ada.id, bob.id])
    );

    [&ada, &cat, &dan].iter().for_each(|gamer| simulated.queue(gamer, "doubles"));
    [&ada, &cat, &dan]
        .iter()
        .for_each(|gamer| simulated.ok(gamer.line, "matchmaking/accept", json!({})));
    simulated.wait(seconds(15));
    assert_eq!(simulated.pushes(ada.line, "matchmaking/removed")[0]["reason"], "timeout");
    assert_eq!(simulated.names(cat.line), ["matchmaking/match_cancelled"]);
    simulated.queue(&ada, "doubles");
    [&ada, &bob, &cat, &dan]
        .iter()
        .for_each(|gamer| simulated.ok(gamer.line, "matchmaking/accept", json!({})));
    assert_eq!(
        [&ada, &bob, &cat, &dan].map(|gamer| simulated.client(gamer)["team_number"].take()),
        [1, 1, 0, 0]
    );
}

#[test]
fn a_refused_party_request_reaches_only_the_requester() {
    let (mut simulated, [ada, bob, cat, _]) = world();
    [&bob, &cat].iter().for_each(|gamer| simulated.queue(gamer, "duel"));
    simulated.ok(bob.line, "matchmaking/decline", json!({}));
    // The penalty outlasts a new login.
    simulated.ok(bob.line, "connections/disconnect", json!({}));
    let bob = simulated.gamer("bob");
    simulated.form_party(&ada, &bob);
    simulated.fails(
        bob.line,
        "matchmaking/join_queue",
        json!({ "queue_id": 2 }),
        "Not the party leader",
    );
    simulated.fails(
        ada.line,
        "matchmaking/join_queue",
        json!({ "queue_id": 1 }),
        "Party is too large",
    );
    simulated.fails(
        ada.line,
        "matchmaking/join_queue",
        json!({ "queue_id": 2 }),
        "bob cannot queue until 1970-01-01T00:01:00Z",
    );
    assert!(
        simulated.frames(bob.line).is_empty()
            && !simulated.is_queued(&bob)
            && simulated.is_queued(&cat)
    );
}

#[test]
fn a_member_who_drops_leaves_the_queues_but_returns_to_the_party() {
    let (mut simulated, [ada, bob, cat, _]) = world();
    let party = simulated.form_party(&ada, &bob);
    simulated.queue(&ada, "doubles");
    simulated.server.reset(bob.line);
    assert_eq!(simulated.names(ada.line), ["matchmaking/removed"]);
    simulated.fails(
        ada.line,
        "matchmaking/join_queue",
        json!({ "queue_id": 2 }),
        "bob has no connection that can play this queue",
    );
    let bob = simulated.gamer("bob");
    let roster =
        json!({ "id": party, "leader_id": ada.id, "members": [ada.id, bob.id], "invited": [] });
    assert_eq!(simulated.pushes(bob.line, "party/updated"), [json!({ "party": roster })]);

    simulated.ok(ada.line, "party/send_message", json!({ "content": "back?" }));
    assert_eq!(
        simulated.pushes(bob.line, "party/message_received")[0]["message"]["content"],
        "back?"
    );
    for (gamer, name, command) in [
        (&ada, "party/cancel_invite", json!({ "user_id": cat.id })),
        (&cat, "party/decline", json!({ "party_id": party })),
    ] {
        simulated.ok(bob.line, "party/invite", json!({ "user_id": cat.id }));
        simulated.ok(gamer.line, name, command);
        simulated.fails(cat.line, "party/accept", json!({ "party_id": party }), "Not invited");
    }
    simulated.ok(ada.line, "party/leave", json!({}));
    assert_eq!(
        simulated.pushes(bob.line, "party/updated").pop().unwrap()["party"]["leader_id"],
        bob.id
    );
}
