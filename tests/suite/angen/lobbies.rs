use serde_json::{Value, json};

use crate::support::angen::Gamer;
use crate::support::seconds;
use crate::support::simulated::Simulated;

/// Ada hosts, and Bob has joined.
fn lobby() -> (Simulated, [Gamer; 3], Value) {
    let mut simulated = Simulated::seeded("", &["ada", "bob", "cat"]);
    let gamers @ [ada, bob, _] = &["ada", "bob", "cat"].map(|name| simulated.gamer(name));
    let id = simulated.get(ada.line, "lobby/open", json!({ "name": "Ada's" }), "lobby/opened")["lobby_id"].take();
    simulated.get(bob.line, "lobby/join", json!({ "id": id }), "lobby/joined");
    gamers.iter().for_each(|gamer| _ = simulated.frames(gamer.line));
    (simulated, gamers.clone(), id)
}

#[test]
fn a_join_tells_everyone_and_only_the_host_learns_the_secret() {
    let (mut simulated, [ada, bob, cat], id) = lobby();
    let joined = simulated.get(
        cat.line,
        "lobby/join",
        json!({ "id": id, "password": "needless" }),
        "lobby/joined",
    );
    assert_eq!(
        (&joined["lobby"]["host_id"], &joined["lobby"]["spectators"]),
        (&ada.id, &json!([bob.id, cat.id]))
    );
    let changes = json!({ "lobby_id": id, "update_id": 1, "updated_id": 1 });
    let update = json!({ "user_id": cat.id, "changes": changes, "reason": "joined_lobby" });
    assert_eq!(simulated.pushes(cat.line, "connections/client_updated"), [update]);
    assert_eq!(
        simulated.pushes(ada.line, "lobby/user_joined")[0]["shared_secret"],
        joined["shared_secret"]
    );
    assert_eq!(simulated.pushes(bob.line, "lobby/user_joined")[0].get("shared_secret"), None);
}

#[test]
fn changes_hold_only_what_differs_and_never_the_password() {
    let (mut simulated, [ada, bob, cat], id) = lobby();
    simulated.ok(
        ada.line,
        "lobby/change",
        json!({ "name": "Ada's", "tags": ["a"], "password": "pw" }),
    );
    simulated.ok(ada.line, "lobby/change", json!({ "tags": ["a"] }));
    assert_eq!(
        simulated.pushes(bob.line, "lobby/updated"),
        [json!({ "changes": { "tags": ["a"], "passworded?": true, "update_id": 3 } })]
    );
    simulated.fails(cat.line, "lobby/join", json!({ "id": id }), "Incorrect password");
    simulated.ok(ada.line, "lobby/change", json!({ "password": null, "locked?": true }));
    simulated.fails(cat.line, "lobby/join", json!({ "id": id }), "Lobby is locked");
    simulated.fails(
        ada.line,
        "lobby/change",
        json!({ "host_data": { "a": "x".repeat(40_000) } }),
        "Too large",
    );

    simulated.ok(
        bob.line,
        "lobby/update_client",
        json!({ "player?": true, "team_number": 1, "player_colour": "red" }),
    );
    simulated.ok(
        bob.line,
        "connections/update_client",
        json!({ "ready?": true, "sync": { "map": 100 } }),
    );
    assert_eq!(
        simulated.pushes(ada.line, "lobby/updated")[0]["changes"]["players"],
        json!([bob.id])
    );
    simulated.ok(bob.line, "lobby/leave", json!({}));
    let reset = json!({ "lobby_id": null, "player?": false, "ready?": false, "player_colour": null, "sync": {}, "update_id": 4, "updated_id": 4 });
    assert_eq!(simulated.pushes(bob.line, "connections/client_updated")[0]["changes"], reset);
    assert_eq!(
        simulated.pushes(ada.line, "lobby/user_left"),
        [json!({ "lobby_id": id, "user_id": bob.id })]
    );
}

#[test]
fn each_refusal_has_its_own_words() {
    let (mut simulated, [ada, bob, cat], id) = lobby();
    let (none, result) =
        (json!({}), json!({ "winning_team": 1, "ended_normally?": true, "players": {} }));
    for (gamer, name, command, reason) in [
        (&bob, "lobby/open", json!({ "name": "" }), "Already in a lobby"),
        (&cat, "lobby/open", json!({ "name": " " }), "No name supplied"),
        (&cat, "lobby/join", json!({ "id": "nonsense" }), "No lobby"),
        (&bob, "lobby/join", json!({ "id": id }), "Already an existing member"),
        (&cat, "lobby/leave", none.clone(), "Not in a lobby"),
        (&cat, "lobby/send_message", json!({ "content": "" }), "Not in a lobby"),
        (
            &bob,
            "lobby/send_message",
            json!({ "content": "" }),
            "There was an error changing your details: content: can't be blank",
        ),
        (&cat, "lobby/update_client", none.clone(), "Must be in a lobby"),
        (&bob, "lobby/update_client", none.clone(), "No changes"),
        (&bob, "connections/update_client", none.clone(), "No changes"),
        (&cat, "lobby/close", none.clone(), "Must be in a lobby"),
        (&bob, "lobby/change", none.clone(), "Must be a lobby host"),
        (&ada, "lobby/match_start", none.clone(), "No players"),
        (&ada, "lobby/match_end", result, "Match is not currently ongoing"),
        (
            &bob,
            "events/match",
            json!({ "event": "e", "game_seconds": 1 }),
            "Must be in an ongoing match",
        ),
    ] {
        simulated.fails(gamer.line, name, command, reason);
    }
}

#[test]
fn a_match_runs_and_the_lobby_then_has_a_new_match_id() {
    let (mut simulated, [ada, bob, cat], id) = lobby();
    simulated.ok(bob.line, "lobby/update_client", json!({ "player?": true }));
    simulated.ok(ada.line, "lobby/match_start", json!({}));
    assert_eq!(simulated.names(ada.line), ["lobby/updated", "lobby/match_start"]);
    let played = simulated.pushes(bob.line, "lobby/match_start").remove(0);
    simulated.fails(ada.line, "lobby/match_start", json!({}), "Match has already started");
    simulated.ok(bob.line, "lobby/send_message", json!({ "content": "gl" }));
    assert_eq!(
        simulated.pushes(bob.line, "lobby/message_received")[0]["message"]["match_id"],
        played["match_id"]
    );

    let event = json!({ "event": "e", "game_seconds": 1, "user_id": bob.id, "hash_id": id, "details": { "a": 1 } });
    simulated.fails(bob.line, "events/host_match", event.clone(), "Must be the host of the lobby");
    let stranger = simulated.connect_angen();
    for (line, name) in [
        (ada.line, "host_match"),
        (bob.line, "match"),
        (cat.line, "client"),
        (stranger, "anonymous"),
    ] {
        simulated.ok(line, &format!("events/{name}"), event.clone());
    }

    simulated.ok(
        ada.line,
        "lobby/match_end",
        json!({ "winning_team": 0, "ended_normally?": true, "players": {} }),
    );
    let [end, update] = simulated.frames(ada.line).try_into().unwrap();
    assert_eq!((&end["name"], &end["message"]), (&json!("lobby/match_end"), &played));
    assert!(
        update["message"]["changes"]["match_ongoing?"] == false
            && update["message"]["changes"]["match_id"].is_string()
    );
}

#[test]
fn a_query_applies_every_filter() {
    let (mut simulated, [ada, bob, cat], _) = lobby();
    simulated.ok(
        ada.line,
        "lobby/change",
        json!({ "tags": ["a", "b"], "match_type": "duel", "game_version": "1", "public?": false }),
    );
    simulated.ok(bob.line, "lobby/update_client", json!({ "player?": true }));
    simulated.get(cat.line, "lobby/open", json!({ "name": "Cat's" }), "lobby/opened");
    for (filters, names) in [
        (
            json!({ "match_ongoing?": false, "passworded?": false, "locked?": false, "rated?": true }),
            &["Ada's", "Cat's"][..],
        ),
        (json!({ "public?": true }), &["Cat's"]),
        (json!({ "game_version": "1", "match_type": ["ffa", "duel"] }), &["Ada's"]),
        (json!({ "game_name": "other" }), &[]),
        (json!({ "require_all_tags": ["a", "c"] }), &[]),
        (json!({ "require_any_tags": ["a", "c"] }), &["Ada's"]),
        (json!({ "exclude_tags": ["b"] }), &["Cat's"]),
        (json!({ "min_player_count": 1, "max_player_count": 1 }), &["Ada's"]),
    ] {
        let list =
            simulated.get(bob.line, "lobby/query", json!({ "filters": filters }), "lobby/list");
        assert_eq!(
            Vec::from_iter(list["lobbies"].as_array().unwrap().iter().map(|lobby| &lobby["name"])),
            names,
            "{filters}"
        );
    }
}

#[test]
fn a_dropped_member_keeps_their_seat_for_the_grace_period() {
    let (mut simulated, [ada, bob, _], id) = lobby();
    let second = simulated.gamer("bob");
    simulated.server.reset(bob.line);
    assert!(simulated.frames(ada.line).is_empty());
    simulated.server.reset(second.line);
    assert_eq!(
        simulated.pushes(ada.line, "connections/client_updated")[0]["changes"]["connected?"],
        false
    );
    simulated.wait(seconds(299));
    let bob = simulated.gamer("bob");
    assert_eq!(simulated.client(&bob)["lobby_id"], id);

    simulated.server.reset(ada.line);
    simulated.wait(seconds(299));
    assert_eq!(simulated.names(bob.line), ["connections/client_updated"]);
    simulated.wait(seconds(1));
    let [closed, update] = simulated.frames(bob.line).try_into().unwrap();
    assert!(closed["name"] == "lobby/closed" && update["message"]["reason"] == "lobby closed");
}

#[test]
fn a_hosts_close_resets_its_client() {
    let (mut simulated, [ada, ..], _) = lobby();
    simulated.ok(ada.line, "lobby/close", json!({}));
    let changes =
        json!({ "lobby_id": null, "lobby_host?": false, "update_id": 2, "updated_id": 2 });
    let update = json!({ "user_id": ada.id, "changes": changes, "reason": "closed lobby" });
    assert_eq!(simulated.pushes(ada.line, "connections/client_updated"), [update]);
}

#[test]
fn a_returning_member_can_fetch_the_lobby_and_their_secret() {
    let (mut simulated, [ada, _, cat], id) = lobby();
    let joined = simulated.get(cat.line, "lobby/join", json!({ "id": id }), "lobby/joined");
    simulated.server.reset(cat.line);
    simulated.ok(ada.line, "lobby/change", json!({ "host_data": { "port": 1 } }));
    let cat = simulated.gamer("cat");
    let now = simulated.get(cat.line, "lobby/get", json!({}), "lobby/joined");
    assert!(
        now["shared_secret"] == joined["shared_secret"] && now["lobby"]["host_data"]["port"] == 1
    );
}

#[test]
fn a_lobby_is_commanded_and_kept_open_only_by_connections_of_its_game() {
    let (mut simulated, [ada, bob, cat], _) = lobby();
    simulated.server.reset(ada.line);
    let host = simulated.log_in_by_token("ada");
    simulated.wait(seconds(100));
    let spring = simulated.log_in_by_token("cat");
    simulated.send(spring, "OPENBATTLE 0 0 * 1 16 1 0 1 e\tv\tm\tt\tg");
    simulated.fails(cat.line, "lobby/change", json!({ "locked?": true }), "Must be in a lobby");
    for _ in 0..2 {
        simulated.send(host, "PING");
        simulated.wait(seconds(100));
    }
    assert_eq!(simulated.pushes(bob.line, "lobby/closed").len(), 1);
    assert!(!simulated.server.is_closed(host));
}

#[test]
fn the_host_of_a_running_match_is_in_no_queue() {
    let (mut simulated, [ada, bob, _], _) = lobby();
    simulated.ok(bob.line, "lobby/update_client", json!({ "player?": true }));
    simulated.ok(ada.line, "matchmaking/join_queue", json!({ "queue_id": 1 }));
    simulated.ok(ada.line, "lobby/match_start", json!({}));
    assert_eq!(simulated.pushes(ada.line, "matchmaking/removed").len(), 1);
    simulated.fails(
        ada.line,
        "matchmaking/join_queue",
        json!({ "queue_id": 1 }),
        "ada is hosting a match",
    );
}

#[test]
fn changes_of_status_are_limited_because_everyone_hears_them() {
    let (mut simulated, [.., cat], _) = lobby();
    let mut toggle = |count: u32| {
        simulated.request(cat.line, "connections/update_client", json!({ "afk?": count % 2 == 1 }))
    };
    assert_eq!((1..1000).find(|&count| toggle(count)["name"] == "system/failure"), Some(201));
}
