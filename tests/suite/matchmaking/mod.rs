mod challenge;
mod crowd;
mod rules;
mod waiting;

use serde_json::{Value, json};

use crate::support::angen::Gamer;
use crate::support::simulated::Simulated;

/// `queue` holds further keys of the queue `q`, and may go on with other tables.
fn world(queue: &str) -> (Simulated, [Gamer; 4]) {
    let names = ["ada", "bob", "cat", "dan"];
    let config =
        format!("spring.silence_seconds = 100000\n[[queues]]\nid = 1\nname = \"q\"\n{queue}");
    let mut simulated = Simulated::seeded(&config, &[&names[..], &["eve", "fay"]].concat());
    let gamers = names.map(|name| simulated.gamer(name));
    (simulated, gamers)
}

impl Simulated {
    fn prefer(&mut self, gamer: &Gamer, preferences: Value) {
        self.ok(gamer.line, "matchmaking/set_preferences", preferences);
    }

    #[track_caller]
    fn turn_away(&mut self, gamer: &Gamer, reason: &str) {
        self.fails(gamer.line, "matchmaking/join_queue", json!({ "queue_id": "q" }), reason);
    }

    fn why(&mut self, gamer: &Gamer) -> Value {
        self.get(gamer.line, "matchmaking/why", json!({}), "matchmaking/waits")["waits"][0].take()
    }
}
