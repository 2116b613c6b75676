//! The server's log has each login, refusal and dispute, and no secret.

use serde_json::json;

use crate::admin::Operated;
use crate::support::live::LiveLobby;

#[test]
fn logins_and_refusals_are_logged_without_what_was_typed() {
    let own = Operated::start("");
    let mut lobby = LiveLobby::connect(own.server.listener("spring"));
    lobby.send("REGISTER ada hunter2\nLOGIN hunter3 ada 0 * test\nLOGIN ada hunter4 0 * test\nLOGIN ada hunter2 0 * test");
    lobby.wait_for("LOGININFOEND");
    let (code, pass) = (own.json("reset-code ada")["code"].take(), own.staff("warden", "admin"));
    let log = own.server.wait_for_log("console sign-in accepted");
    let lines = Vec::from_iter(log.lines().filter(|line| line.contains("address=\"127.0.0.1\"")));
    let expected = [
        ("registration accepted", "ada"),
        ("login refused", "No such user"),
        ("login refused", "Invalid password"),
        ("login accepted", "ada"),
        ("console sign-in accepted", "warden"),
    ];
    assert_eq!(lines.len(), expected.len(), "{log}");
    for (line, (what, detail)) in lines.iter().zip(expected) {
        assert!(line.contains(what) && line.contains(detail), "{line}");
    }
    for secret in ["hunter", "long secret", code.as_str().unwrap(), &pass] {
        assert!(!log.contains(secret), "{log}");
    }
}

#[test]
fn a_dispute_is_logged_and_joins_both_players_histories() {
    let own = Operated::start("[[queues]]\nid = 1\nname = 'duel'\nready_seconds = 0");
    let mut gamers = ["ada", "bob"].map(|name| own.gamer(name));
    gamers
        .iter_mut()
        .for_each(|gamer| _ = gamer.call("matchmaking/join_queue", json!({ "queue_id": "duel" })));
    for (gamer, outcome) in gamers.iter_mut().zip(["0", "1"]) {
        let id = gamer.next_push("lobby/match_start").unwrap()["match_id"].take();
        gamer.call("rating/report", json!({ "match_id": id, "outcome": outcome }));
    }
    own.server.wait_for_log("disputed");
    for name in ["ada", "bob"] {
        assert_eq!(
            own.json(&format!("player-history {name}"))["incidents"][0]["kind"],
            "open_dispute"
        );
    }
}
