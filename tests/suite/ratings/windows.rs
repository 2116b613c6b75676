//! For how long a player can contest a claim, and what the server's own trouble does to that.

use std::time::{Duration, UNIX_EPOCH};

use muster::server::{self, NodeParameters};
use muster::store::Store;
use muster_model::{Moderation, Role};
use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::results::{CONFIG, world};
use crate::support::angen::Gamer;
use crate::support::simulated::{Simulated, seed};
use crate::support::{millis, seconds};

const WON: Option<(i64, i64)> = Some((1516, 1));
const LOST: Option<(i64, i64)> = Some((1484, 1));

impl Simulated {
    /// Returns the match's id, and each player's ticket.
    pub fn start_room<const N: usize>(
        &mut self,
        queue: &str,
        gamers: [&Gamer; N],
    ) -> (Value, [String; N]) {
        gamers.iter().for_each(|gamer| self.queue(gamer, queue));
        let lobbies =
            gamers.map(|one| self.pushes(one.line, "lobby/joined").pop().unwrap()["lobby"].take());
        let ticket =
            |lobby: Value| lobby["host_data"]["room"]["ticket"].as_str().unwrap().to_owned();
        (lobbies[0]["match_id"].clone(), lobbies.map(ticket))
    }

    pub fn leave_room(&mut self, member: usize) {
        self.network.gamers[member].client.close(self.server.now());
        self.wait(millis(100));
    }

    pub fn disputes(&mut self, moderator: &Gamer) -> Vec<Value> {
        let list =
            self.get(moderator.line, "rating/list_disputes", json!({}), "rating/result_list");
        list["results"].as_array().unwrap().iter().map(|one| one["match_id"].clone()).collect()
    }
}

/// Always on SQLite, whose failures these tests arrange.
pub fn start_in(directory: &TempDir, new_accounts: &[&str]) -> Simulated {
    let store = seed(Store::open(directory.path()).unwrap(), new_accounts);
    let role = server::Role::Alone(Box::new(store), None);
    Simulated::with_shards(CONFIG, 2, |own| NodeParameters { role, ..own })
}

fn duellists_in(directory: &TempDir, is_new: bool) -> (Simulated, [Gamer; 2]) {
    let names = ["ada", "bob"];
    let mut simulated = start_in(directory, if is_new { &names } else { &[] });
    let gamers = names.map(|name| simulated.gamer(name));
    (simulated, gamers)
}

/// Writes then fail as on a full disk: through no fault of the request, while reads go on.
fn set_disk_full(directory: &TempDir, is_full: bool) {
    let database = Connection::open(directory.path().join("muster.db")).unwrap();
    for table in ["matches", "match_players", "reports", "report_windows"] {
        for change in ["INSERT", "UPDATE", "DELETE"] {
            let name = format!("full_{table}_{change}");
            let sql = match is_full {
                true => format!(
                    "CREATE TRIGGER {name} BEFORE {change} ON {table} BEGIN SELECT zeroblob(1 << 40); END"
                ),
                false => format!("DROP TRIGGER {name}"),
            };
            database.execute_batch(&sql).unwrap();
        }
    }
}

#[test]
fn a_loss_stands_once_the_loser_has_left_and_the_claim_has_settled() {
    for (queue, delay) in [("duel", 60), ("duel", 900_000), ("hosted", 60)] {
        let (mut simulated, [ada, bob, cat]) = world();
        simulated.moderate("cat", Moderation::Grant(Role::Moderator));
        let id = simulated.start(queue, &[&ada, &bob]);
        simulated.ok(bob.line, "lobby/leave", json!({}));
        simulated.report(&ada, &id, "0");
        simulated.wait(seconds(delay));
        for _ in 0..2 {
            assert_eq!(simulated.report(&bob, &id, "none"), "settled");
        }
        assert_eq!([&ada, &bob].map(|one| simulated.rating(one)), [WON, LOST]);
        assert_eq!(simulated.disputes(&cat), std::slice::from_ref(&id), "it is an appeal");
        assert_eq!(simulated.conduct("bob").appeals, 1);
        simulated.get(
            cat.line,
            "rating/rule",
            json!({ "match_id": id, "outcome": "none" }),
            "rating/result",
        );
        assert_eq!((simulated.disputes(&cat), simulated.rating(&bob)), (vec![], None));
    }
}

#[test]
fn a_claim_in_mid_game_can_be_contested_until_the_wait_after_leaving_is_over() {
    for (wait, state) in [(29, "disputed"), (31, "settled")] {
        let (mut simulated, [ada, bob, _]) = world();
        let (id, tickets) = simulated.start_room("duel", [&ada, &bob]);
        let [own, _] = tickets.map(|ticket| simulated.enter(&ticket));
        simulated.report(&bob, &id, "1");
        simulated.wait(seconds(300));
        simulated.leave_room(own);
        simulated.wait(seconds(wait));
        assert_eq!(simulated.report(&ada, &id, "0"), state);
        assert_eq!(simulated.rating(&bob), WON.filter(|_| wait > 30));
    }
}

#[test]
fn a_loser_who_never_leaves_cannot_keep_the_result_open() {
    let (mut simulated, [ada, bob, _]) = world();
    let id = simulated.start("hosted", &[&ada, &bob]);
    simulated.report(&ada, &id, "0");
    simulated.wait(Duration::from_hours(6) + seconds(1));
    assert_eq!(simulated.report(&bob, &id, "1"), "settled");
}

#[test]
fn a_step_of_the_wall_clock_neither_delays_a_claim_nor_hastens_it() {
    let start = UNIX_EPOCH + Duration::from_hours(1000);
    for stepped in [start - Duration::from_hours(1), start + Duration::from_hours(2400)] {
        let (mut simulated, [ada, bob, _]) = world();
        simulated.server.set_wall_clock(start);
        let id = simulated.start("duel", &[&ada, &bob]);
        simulated.report(&ada, &id, "0");
        simulated.wait(seconds(10));
        simulated.server.set_wall_clock(stepped);
        simulated.wait(seconds(19));
        assert_eq!(simulated.rating(&ada), None);
        simulated.wait(seconds(2));
        assert_eq!(simulated.rating(&ada), WON);
    }
}

#[test]
fn a_restart_renews_an_open_window_and_leaves_a_closed_one_closed() {
    for (before, after, state) in [(25, 25, "disputed"), (25, 35, "settled"), (35, 0, "settled")] {
        let directory = tempfile::tempdir().unwrap();
        let (mut simulated, [ada, bob]) = duellists_in(&directory, true);
        let id = simulated.start("duel", &[&ada, &bob]);
        simulated.ok(bob.line, "lobby/leave", json!({}));
        simulated.report(&ada, &id, "0");
        simulated.wait(seconds(before));
        drop(simulated);
        let (mut simulated, [_, bob]) = duellists_in(&directory, false);
        simulated.server.set_wall_clock(UNIX_EPOCH + Duration::from_hours(5));
        simulated.wait(seconds(after));
        assert_eq!(simulated.report(&bob, &id, "1"), state);
    }
}

#[test]
fn time_on_a_full_disk_does_not_count() {
    let directory = tempfile::tempdir().unwrap();
    let (mut simulated, [ada, bob]) = duellists_in(&directory, true);
    let id = simulated.start("duel", &[&ada, &bob]);
    simulated.ok(ada.line, "lobby/leave", json!({}));
    simulated.report(&bob, &id, "1");
    set_disk_full(&directory, true);
    simulated.wait(seconds(600));
    set_disk_full(&directory, false);
    simulated.wait(seconds(25));
    assert_eq!(simulated.report(&ada, &id, "0"), "disputed");
}

#[test]
fn a_match_that_was_played_on_a_full_disk_is_rated_once_there_is_room() {
    for (queue, pause) in [("duel", 0), ("duel", 10), ("hosted", 10)] {
        let directory = tempfile::tempdir().unwrap();
        let (mut simulated, [ada, bob]) = duellists_in(&directory, true);
        set_disk_full(&directory, true);
        let id = simulated.start(queue, &[&ada, &bob]);
        let report = json!({ "match_id": id, "outcome": "0" });
        assert_eq!(simulated.request(bob.line, "rating/report", report)["name"], "system/failure");
        [&bob, &ada].iter().for_each(|one| simulated.ok(one.line, "lobby/leave", json!({})));
        simulated.wait(seconds(200));
        set_disk_full(&directory, false);
        let (mut simulated, bob) = if pause > 0 {
            simulated.wait(seconds(pause));
            drop(simulated);
            let (restarted, [_, bob]) = duellists_in(&directory, false);
            (restarted, bob)
        } else {
            (simulated, bob)
        };
        assert_eq!(simulated.report(&bob, &id, "0"), "settled");
        assert_eq!(simulated.rating(&bob), LOST);
    }
}
