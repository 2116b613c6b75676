//! Winner-stays queues.

use serde_json::{Value, json};

use super::world;
use crate::support::angen::Gamer;
use crate::support::seconds;
use crate::support::simulated::Simulated;

const QUEUE: &str = "winner_stays = true\nready_seconds = 0";

impl Simulated {
    /// Such as `ada2 bob0 | cat0`: who plays, who waits, and their streaks.
    fn board(&mut self, gamer: &Gamer) -> String {
        let board = self.get(
            gamer.line,
            "matchmaking/get_challenge",
            json!({ "queue_id": "q" }),
            "matchmaking/challenge",
        );
        let entry =
            |one: &Value| format!("{}{}", one["user"]["name"].as_str().unwrap(), one["win_streak"]);
        let part = |key| Vec::from_iter(board[key].as_array().unwrap().iter().map(entry)).join(" ");
        format!("{} | {}", part("playing"), part("line"))
    }

    fn concede(&mut self, gamer: &Gamer) {
        let lobby = self.get(gamer.line, "lobby/get", json!({}), "lobby/joined")["lobby"].take();
        let winner = 1 - self.client(gamer)["team_number"].as_i64().unwrap();
        self.report(gamer, &lobby["match_id"], &winner.to_string());
    }
}

#[test]
fn the_winner_stays_and_the_loser_goes_to_the_back() {
    let (mut simulated, gamers) = world(QUEUE);
    gamers.iter().for_each(|gamer| simulated.queue(gamer, "q"));
    let [ada, bob, cat, dan] = &gamers;
    assert_eq!(simulated.board(ada), "ada0 bob0 | cat0 dan0");
    assert_eq!(simulated.why(dan)["explanation"], "In line, with 1 ahead");
    simulated.wait(seconds(100));
    simulated.concede(bob);
    assert_eq!(simulated.pushes(bob.line, "matchmaking/requeued").len(), 1);
    assert_eq!(simulated.board(ada), "ada1 cat0 | dan0 bob0");
    assert_eq!(simulated.why(bob)["estimate_seconds"], 200);
    simulated.concede(cat);
    assert_eq!(simulated.board(ada), "ada2 dan0 | bob0 cat0");
    simulated.ok(ada.line, "matchmaking/leave_queue", json!({}));
    simulated.concede(ada);
    assert_eq!(simulated.board(ada), "dan1 bob0 | cat0");

    let eve = simulated.log_in_by_token("eve");
    simulated.read(eve);
    let board = [
        "s.matchmaking.challenge_playing 1\tdan 1\tbob 0",
        "s.matchmaking.challenge_line 1\tcat 0",
    ];
    assert_eq!(simulated.ask(eve, "c.matchmaking.get_challenge 1")[..2], board);
}

#[test]
fn the_line_moves_on_after_a_match_with_no_result() {
    let (mut simulated, gamers) = world(QUEUE);
    gamers.iter().for_each(|gamer| simulated.queue(gamer, "q"));
    simulated.wait(seconds(200));
    assert_eq!(simulated.board(&gamers[0]), "cat0 dan0 | ada0 bob0");
}

#[test]
fn a_declined_check_frees_the_table() {
    let (mut simulated, [ada, bob, cat, _]) = world("winner_stays = true");
    [&ada, &bob, &cat].into_iter().for_each(|gamer| simulated.queue(gamer, "q"));
    simulated.ok(bob.line, "matchmaking/decline", json!({}));
    [&ada, &cat]
        .into_iter()
        .for_each(|gamer| simulated.ok(gamer.line, "matchmaking/accept", json!({})));
    assert_eq!(simulated.board(&ada), "ada0 cat0 | ");
}

#[test]
fn a_winner_who_hosts_stays_even_if_the_loser_reports_first() {
    let (mut simulated, [ada, bob, cat, _]) = world(&format!("{QUEUE}\nhost = \"player\""));
    [&ada, &bob, &cat].into_iter().for_each(|gamer| simulated.queue(gamer, "q"));
    simulated.concede(&bob);
    simulated.ok(
        ada.line,
        "lobby/match_end",
        json!({ "winning_team": 0, "ended_normally?": true, "players": {} }),
    );
    assert_eq!(simulated.board(&ada), "ada1 cat0 | bob0");
}

#[test]
fn a_bare_claim_takes_no_table_while_the_match_goes_on() {
    let (mut simulated, [ada, bob, cat, _]) = world(QUEUE);
    let id = simulated.start("q", &[&ada, &bob]);
    simulated.queue(&cat, "q");
    simulated.report(&ada, &id, "0");
    simulated.wait(seconds(100));
    assert_eq!(simulated.board(&ada), "ada1 bob0 | cat0");
    simulated.wait(seconds(30));
    assert_eq!(simulated.board(&ada), "ada1 cat0 | bob0");
}

#[test]
fn the_line_keeps_versions_and_blocks_apart() {
    let (mut simulated, [ada, bob, cat, dan]) = world(QUEUE);
    simulated.prefer(&dan, json!({ "game_version": "2" }));
    simulated.ok(cat.line, "social/ignore", json!({ "user_id": ada.id }));
    [&dan, &ada].into_iter().for_each(|gamer| simulated.queue(gamer, "q"));
    assert_eq!(simulated.why(&ada)["reason"], "version");
    [&bob, &cat].into_iter().for_each(|gamer| simulated.queue(gamer, "q"));
    simulated.concede(&bob);
    assert_eq!(simulated.board(&ada), "ada1 bob0 | dan0 cat0");
}
