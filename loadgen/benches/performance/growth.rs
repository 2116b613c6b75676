//! Measures what a command costs with ten times the players, lobbies and history.

use anyhow::Result;
use serde_json::{Value, json};

use crate::lobby::Player;
use crate::process::{Muster, Process};
use crate::seeding;
use crate::table::{self, ROUNDS};

const PLAYERS: usize = 1000;
const LOBBIES: usize = 100;
const MATCHES: usize = 100_000;
const REPEATS: usize = 200;
const CONFIG: &str =
    "queues = [{ id = 1, name = 'duel', ready_seconds = 0, pairing.avoid_rematch_seconds = 0 }]";

struct Population {
    server: Process,
    pair: [Player; 2],
    _others: Vec<Player>,
}

type Step = fn(&Process, &mut [Player; 2]) -> Result<Value>;

const STEPS: [(&str, Step); 6] = [
    ("Connect and log in", |server, _| Player::log_in(server, "returner").map(|_| Value::Null)),
    ("Open and leave a lobby", |_, [one, _]| {
        one.call("lobby/open", json!({ "name": "x" }))?;
        one.call("lobby/leave", json!({}))
    }),
    ("List 50 lobbies", |_, [one, _]| {
        one.call("lobby/query", json!({ "filters": {}, "limit": 50 }))
    }),
    ("Queue, be matched, report and be rated, for two", |_, pair| {
        for player in &mut *pair {
            player.call("matchmaking/join_queue", json!({ "queue_id": 1 }))?;
        }
        let ids = pair.each_mut().map(|player| player.next_push("lobby/match_start"));
        for (player, id) in pair.iter_mut().zip(ids) {
            player
                .call("rating/report", json!({ "match_id": id?["match_id"], "outcome": "draw" }))?;
        }
        Ok(Value::Null)
    }),
    ("Read one's last results", |_, [one, _]| one.call("rating/list_results", json!({}))),
    ("Read a ladder's first page", |_, [one, _]| {
        one.call("rating/get_ladder", json!({ "ladder": "duel" }))
    }),
];

pub fn compare() -> Result<()> {
    let mut populations = [Population::new(1)?, Population::new(10)?];
    table::head(&format!(
        "CPU, µs | {PLAYERS} online, {LOBBIES} lobbies, {MATCHES} matches | Ten times each | Ratio"
    ));
    for (name, step) in STEPS {
        let costs =
            table::alternate(ROUNDS, &mut populations, |Population { server, pair, .. }| {
                Ok([server.cost(|| {
                    (0..REPEATS).try_for_each(|_| step(server, pair).map(drop)).map(|()| REPEATS)
                })?])
            })?;
        let ([usual], [tenfold]) = (&costs[0], &costs[1]);
        println!("| {name} | {usual} | {tenfold} | {} |", tenfold.over(usual));
    }
    Ok(())
}

impl Population {
    fn new(scale: usize) -> Result<Self> {
        let server = Muster::all()[0].start_prepared(CONFIG, |data_dir| {
            let (accounts, matches) = (scale * MATCHES / 10, scale * MATCHES);
            seeding::ladder(data_dir, "duel", accounts)?;
            seeding::duels(data_dir, accounts, matches)
        })?;
        let mut others = Vec::new();
        for number in 0..scale * PLAYERS {
            let player = others.push_mut(Player::log_in(&server, &format!("player{number}"))?);
            if number < scale * LOBBIES {
                player.call("lobby/open", json!({ "name": format!("Lobby {number}") }))?;
            }
        }
        Ok(Self {
            pair: [Player::log_in(&server, "ada")?, Player::log_in(&server, "bob")?],
            server,
            _others: others,
        })
    }
}
