//! Shows that no change escapes the mirrors: a world that is rebuilt from them must equal the live one.

use std::collections::BTreeMap;
use std::time::{Duration, UNIX_EPOCH};

use muster::server::ServerShard;
use muster_engine::Simulation;
use muster_model::StoredState;
use muster_world::World;
use serde_json::{Value, json};

/// For a cluster of one node. Does nothing while a shard is stalled. An upgrade puts off the
/// world's deadlines but not the mirrors', so they may differ by `held_time`.
pub fn assert_world_is_mirrored(server: &Simulation<ServerShard>, held_time: Duration) {
    let Some(shards) = server.settled_shards() else { return };
    let mirrors = shards.iter().map(|shard| shard.mirror().unwrap().clone().report()).collect();
    let live = shards[0].world().unwrap();

    let (rules, stored) = (live.rules(), StoredState::default());
    let unix_time = server.wall_clock().duration_since(UNIX_EPOCH).unwrap();
    let mut rebuilt = World::new(rules.clone(), [0; 32], stored, server.now());
    rebuilt.advance(server.now(), unix_time);
    rebuilt.rebuild(1, vec![(rules.node.clone(), mirrors)]);

    let (live, rebuilt) = (json!(live.snapshot()), json!(rebuilt.snapshot()));
    let comparison = Comparison::new(&live, unix_time.as_secs());
    let (expected, found) = (comparison.records(&live), comparison.records(&rebuilt));
    // Saving rounds times, which may add a second.
    let leeway = held_time.as_secs() + 1;
    for name in expected.keys().chain(found.keys()) {
        let [expected, found] =
            [&expected, &found].map(|all| all.get(name).unwrap_or(&Value::Null));
        assert!(
            is_same(expected, found, leeway),
            "{name} is\n{expected}\nbut the mirrors give\n{found}"
        );
    }
}

/// Leaves out only what `docs/cluster.md` says that a failover loses or starts afresh.
struct Comparison<'a> {
    now: u64,
    /// No mirror holds what only users without a connection are part of.
    connected: Vec<&'a Value>,
    /// A new home empties the battles in which a queue's match was about to start.
    reserved_battles: Vec<&'a Value>,
    in_reserved_battles: Vec<&'a Value>,
    /// Matches whose lobbies have no connected member. Their rooms keep the seats all the same.
    deserted_matches: Vec<&'a Value>,
}

impl<'a> Comparison<'a> {
    fn new(live: &'a Value, now: u64) -> Self {
        let connected = list(&live["users"]).filter(|user| user["connections"] != json!([]));
        let connected = Vec::from_iter(connected.map(|user| &user["view"]["person"]["id"]));
        let lobbies = list(&live["lobbies"]).map(|lobby| &lobby["view"]);
        let deserted = lobbies.clone().filter(|view| {
            view["host"].is_null() && !ids(&view["members"]).any(|id| connected.contains(&id))
        });
        let reserved = lobbies.filter(|view| {
            let is_battle = !view["settings"]["engine"].is_null();
            is_battle && !view["queue"].is_null() && view["is_playing"] == false
        });
        Self {
            now,
            deserted_matches: deserted.map(|view| &view["match_id"]).collect(),
            connected,
            reserved_battles: reserved.clone().map(|view| &view["id"]).collect(),
            in_reserved_battles: reserved.flat_map(|view| ids(&view["members"])).collect(),
        }
    }

    fn records(&self, snapshot: &Value) -> BTreeMap<String, Value> {
        let mut records = BTreeMap::new();
        for (kind, all) in snapshot.as_object().unwrap() {
            for record in list(all) {
                let (view, members) = (&record["view"], &record["members"]);
                let peers = list(&view["peers"]).map(|peer| &peer["profile"]["user"]);
                let (id, users): (_, Vec<_>) = match kind.as_str() {
                    "users" => (&view["person"]["id"], vec![&view["person"]["id"]]),
                    "parties" => {
                        (&record["id"], ids(members).chain(ids(&record["invited"])).collect())
                    }
                    "lobbies" if view["host"].is_null() => (&view["match_id"], Vec::new()),
                    "lobbies" => {
                        (&view["id"], ids(&view["members"]).chain([&view["host"]["id"]]).collect())
                    }
                    "adverts" => (&record["id"], peers.collect()),
                    "searches" => (&members[0], list(members).collect()),
                    "rooms" => (&record["details"]["match_id"], Vec::new()),
                    other => panic!("say here how to compare {other}"),
                };
                let is_held =
                    users.is_empty() || users.iter().any(|id| self.connected.contains(id));
                if is_held && !self.reserved_battles.contains(&id) {
                    let mut record = record.clone();
                    if kind == "users" && self.in_reserved_battles.contains(&id) {
                        for key in ["lobby", "slot", "revision"] {
                            record["view"][key] = Value::Null;
                        }
                    }
                    if kind == "lobbies" && self.deserted_matches.contains(&id) {
                        for path in ["/view/members", "/view/players", "/secrets", "/assigned"] {
                            record.pointer_mut(path).unwrap().take();
                        }
                    }
                    self.normalise("", &mut record);
                    records.insert(format!("{id} of the {kind}"), record);
                }
            }
        }
        records
    }

    fn normalise(&self, key: &str, value: &mut Value) {
        match (key, value) {
            ("checked_in" | "observer_count", value) => *value = Value::Null,
            ("participation", value) if *value == "Expected" => *value = json!("Excused"),
            // A penalty or a key that has run out is saved as ending at the time of saving.
            ("until", value) => *value = json!({ "secs": value.as_u64().max(Some(self.now + 1)) }),
            ("seats", Value::Array(seats)) => {
                for seat in seats {
                    self.normalise("", &mut seat[0]);
                    if let Some(expiry) = seat[1]["secs"].as_u64() {
                        seat[1] = json!({ "secs": expiry.max(self.now) });
                    }
                }
            }
            ("ignored" | "secrets" | "invitations", Value::Array(set)) => {
                set.sort_by_key(Value::to_string)
            }
            (_, Value::Object(fields)) => {
                fields.iter_mut().for_each(|(key, value)| self.normalise(key, value))
            }
            _ => {}
        }
    }
}

/// Times may differ by `leeway` seconds.
fn is_same(one: &Value, other: &Value, leeway: u64) -> bool {
    match (one, other) {
        _ if let Some((a, b)) = one["secs"].as_u64().zip(other["secs"].as_u64()) => {
            a.abs_diff(b) <= leeway
        }
        (Value::Object(a), Value::Object(b)) => {
            a.keys().eq(b.keys()) && a.iter().all(|(key, own)| is_same(own, &b[key], leeway))
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b, leeway))
        }
        _ => one == other,
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

fn ids(people: &Value) -> impl Iterator<Item = &Value> {
    list(people).map(|person| &person["id"])
}
