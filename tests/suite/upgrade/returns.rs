//! Players whose connections do not outlast an upgrade.

use muster_model::{OperatorCommand, QueueKey, Reply};
use serde_json::json;

use crate::support::angen::Gamer;
use crate::support::seconds;
use crate::support::simulated::{Line, Simulated};

const QUEUES: &str = r#"queues = [
    { id = 1, name = "duel", dodge_penalty_seconds = 600 },
    { id = 2, name = "doubles", team_size = 2 },
    { id = 3, name = "hosted", host = "player", dodge_penalty_seconds = 600 },
]"#;

fn world() -> (Simulated, [Gamer; 2]) {
    let mut simulated = Simulated::seeded(QUEUES, &["ada", "bob", "cat"]);
    let gamers = ["ada", "bob"].map(|name| simulated.gamer(name));
    (simulated, gamers)
}

fn in_ready_check(queue: &str) -> (Simulated, [Gamer; 2]) {
    let (mut simulated, gamers) = world();
    gamers.iter().for_each(|gamer| simulated.queue(gamer, queue));
    assert_eq!(simulated.pushes(gamers[0].line, "matchmaking/match_found").len(), 1);
    (simulated, gamers)
}

/// The hold is long enough for the client library to give up on its connection.
fn drop_during_hold(simulated: &mut Simulated, lines: &[Line]) {
    simulated.begin_upgrade().unwrap();
    simulated.wait(seconds(20));
    lines.iter().for_each(|&line| simulated.server.reset(line));
    simulated.wait(seconds(5));
    simulated.resume();
    simulated.wait(seconds(1));
}

fn waited_seconds(simulated: &mut Simulated, gamer: &Gamer) -> u64 {
    let answer = simulated.get(gamer.line, "matchmaking/why", json!({}), "matchmaking/waits");
    answer["waits"][0]["waited_seconds"].as_u64().unwrap()
}

#[test]
fn a_party_finds_its_queue_and_its_time_waited_once_all_are_back() {
    let (mut simulated, [ada, bob]) = world();
    simulated.form_party(&ada, &bob);
    simulated.queue(&ada, "doubles");
    simulated.wait(seconds(40));
    drop_during_hold(&mut simulated, &[ada.line, bob.line]);

    let ada = simulated.gamer("ada");
    assert!(!simulated.is_queued(&ada));
    simulated.gamer("bob");
    assert_eq!(simulated.pushes(ada.line, "matchmaking/requeued").len(), 1);
    assert!(waited_seconds(&mut simulated, &ada) > 40);
    let queue = QueueKey::Name("doubles".to_owned());
    let recorded = simulated.operate(OperatorCommand::ListArrivals { queue, after: None });
    assert!(matches!(&recorded, Ok(Reply::Arrivals(all)) if all.is_empty()), "{recorded:?}");
}

#[test]
fn a_ready_check_waits_for_the_player() {
    let (mut simulated, [ada, bob]) = in_ready_check("duel");
    simulated.ok(bob.line, "matchmaking/accept", json!({}));
    drop_during_hold(&mut simulated, &[ada.line]);

    let ada = simulated.gamer("ada");
    assert_eq!(simulated.pushes(ada.line, "matchmaking/match_found").len(), 1);
    simulated.ok(ada.line, "matchmaking/accept", json!({}));
    assert_eq!(simulated.pushes(bob.line, "lobby/match_start").len(), 1);
}

#[test]
fn a_player_who_had_accepted_is_given_their_seat_on_returning() {
    let (mut simulated, [ada, bob]) = in_ready_check("duel");
    simulated.ok(ada.line, "matchmaking/accept", json!({}));
    drop_during_hold(&mut simulated, &[ada.line]);
    simulated.ok(bob.line, "matchmaking/accept", json!({}));

    let ada = simulated.gamer("ada");
    let lobbies = [ada, bob].map(|gamer| simulated.pushes(gamer.line, "lobby/joined").remove(0));
    assert_eq!(lobbies[0]["lobby"]["id"], lobbies[1]["lobby"]["id"]);
}

#[test]
fn a_player_who_is_too_late_for_the_ready_check_has_not_dodged_it() {
    let (mut simulated, [ada, bob]) = in_ready_check("duel");
    simulated.ok(bob.line, "matchmaking/accept", json!({}));
    drop_during_hold(&mut simulated, &[ada.line]);
    simulated.wait(seconds(15));
    assert_eq!(simulated.names(bob.line), ["matchmaking/match_cancelled"]);

    let ada = simulated.gamer("ada");
    simulated.wait(seconds(1));
    assert_eq!(simulated.names(ada.line), ["matchmaking/requeued", "matchmaking/match_found"]);
}

#[test]
fn a_match_that_a_player_hosts_does_not_start_without_them() {
    let (mut simulated, [ada, bob]) = in_ready_check("hosted");
    simulated.ok(ada.line, "matchmaking/accept", json!({}));
    drop_during_hold(&mut simulated, &[ada.line]);
    simulated.ok(bob.line, "matchmaking/accept", json!({}));
    assert_eq!(simulated.names(bob.line), ["matchmaking/match_cancelled"]);

    simulated.gamer("ada");
    simulated.wait(seconds(1));
    assert_eq!(simulated.names(bob.line), ["matchmaking/match_found"]);
}

#[test]
fn a_player_who_stays_connected_for_another_game_has_not_dodged() {
    let (mut simulated, [ada, bob]) = in_ready_check("hosted");
    simulated.log_in_by_token("ada");
    drop_during_hold(&mut simulated, &[ada.line]);
    assert_eq!(simulated.pushes(bob.line, "matchmaking/match_cancelled").len(), 1);

    let ada = simulated.gamer("ada");
    simulated.queue(&ada, "hosted");
}

#[test]
fn a_player_who_returns_for_another_game_leaves_the_ready_check_and_has_not_dodged() {
    let (mut simulated, [ada, bob]) = in_ready_check("hosted");
    simulated.ok(ada.line, "matchmaking/accept", json!({}));
    drop_during_hold(&mut simulated, &[ada.line]);
    simulated.log_in_by_token("ada");
    assert_eq!(simulated.pushes(bob.line, "matchmaking/match_cancelled").len(), 1);

    let ada = simulated.gamer("ada");
    simulated.queue(&ada, "hosted");
}

#[test]
fn a_player_who_returns_and_misses_the_ready_check_has_not_dodged_it() {
    let (mut simulated, [ada, bob]) = in_ready_check("duel");
    simulated.ok(bob.line, "matchmaking/accept", json!({}));
    drop_during_hold(&mut simulated, &[ada.line]);
    let ada = simulated.gamer("ada");
    simulated.wait(seconds(15));
    assert_eq!(simulated.pushes(ada.line, "matchmaking/removed").len(), 1);
    simulated.queue(&ada, "duel");
}

#[test]
fn nobody_is_matched_with_a_player_who_has_yet_to_return() {
    let (mut simulated, [ada, bob]) = in_ready_check("duel");
    drop_during_hold(&mut simulated, &[ada.line]);
    simulated.ok(bob.line, "matchmaking/decline", json!({}));
    let cat = simulated.log_in_by_token("cat");
    simulated.send(cat, "c.matchmaking.join_queue duel");
    simulated.wait(seconds(60));
    assert!(!simulated.read(cat).concat().contains("ready_check"));

    simulated.gamer("ada");
    simulated.wait(seconds(1));
    assert!(simulated.read(cat).concat().contains("ready_check"));
}

#[test]
fn a_spring_player_who_is_cut_off_has_not_dodged() {
    let (mut simulated, [ada, _]) = world();
    let cat = simulated.log_in_by_token("cat");
    simulated.queue(&ada, "duel");
    simulated.send(cat, "c.matchmaking.join_queue duel");
    drop_during_hold(&mut simulated, &[cat]);
    assert_eq!(simulated.pushes(ada.line, "matchmaking/match_cancelled").len(), 1);

    let cat = simulated.gamer("cat");
    simulated.queue(&cat, "duel");
}

#[test]
fn a_drop_well_after_the_upgrade_is_a_dodge_again() {
    let (mut simulated, [ada, bob]) = world();
    drop_during_hold(&mut simulated, &[]);
    simulated.wait(seconds(12));
    [&ada, &bob].iter().for_each(|gamer| simulated.queue(gamer, "duel"));
    simulated.server.reset(ada.line);

    let ada = simulated.gamer("ada");
    let answer = simulated.request(ada.line, "matchmaking/join_queue", json!({ "queue_id": 1 }));
    assert!(answer.to_string().contains("ada cannot queue until"), "{answer}");
}
