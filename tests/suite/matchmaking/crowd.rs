//! Players join, leave, drop, decline and change parties at random, while either shard may stall.
//! Each keeps only what the server has told them, and that must always add up.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::support::simulated::{Line, Simulated};
use crate::support::{millis, seconds};

const USERS: usize = 24;
/// The pools are on both shards.
const CONFIG: &str = r#"
    queues = [
        { id = 1, name = "duel", ready_seconds = 2, dodge_penalty_seconds = [0, 1] },
        { id = 2, name = "doubles", team_size = 2, ready_seconds = 2, dodge_penalty_seconds = 0 },
        { id = 3, name = "triples", team_size = 3, ready_seconds = 0 },
        { id = 4, name = "ffa", team_count = 3, ready_seconds = 2, dodge_penalty_seconds = 0 },
        { id = 5, name = "hill", winner_stays = true, tables = 2, ready_seconds = 2, dodge_penalty_seconds = 0 },
    ]
    angen = { grace_seconds = 2, commands_per_minute = 1000000 }
    results.claim_seconds = 1
"#;
const SHAPES: [(usize, usize); 5] = [(2, 1), (2, 2), (2, 3), (3, 1), (2, 1)];

#[derive(Default)]
struct Player {
    line: Option<Line>,
    /// The queues of the joins that are not yet answered.
    asked: Vec<u64>,
    party: Vec<Value>,
    invitation: Value,
    is_in_check: bool,
    /// Unless they have queued since, no match may come.
    is_spent: bool,
    last_match: Value,
}

#[derive(Default)]
struct Seen {
    queue: usize,
    members: Vec<Value>,
    /// Each user's team and party.
    seats: BTreeMap<usize, (u64, Vec<Value>)>,
}

struct Crowd {
    simulated: Simulated,
    random: Rng,
    players: Vec<Player>,
    matches: BTreeMap<String, Seen>,
}

fn id(user: usize) -> Value {
    json!(Uuid::from_u128((user as u128 + 1) << 64))
}

fn queue_index(id: &Value) -> usize {
    id.as_str().unwrap().parse::<Uuid>().unwrap().as_u128() as u8 as usize - 1
}

impl Crowd {
    fn send(&mut self, user: usize, name: &str, command: Value) {
        let frame = json!({ "name": name, "command": command });
        self.simulated.send(self.players[user].line.unwrap(), &frame.to_string());
    }

    fn read(&mut self, user: usize) {
        let player = &mut self.players[user];
        for text in player.line.map(|line| self.simulated.read(line)).unwrap_or_default() {
            let frame: Value = serde_json::from_str(&text).unwrap();
            let body = &frame["message"];
            match (frame["name"].as_str().unwrap(), body["command"].as_str()) {
                ("system/error", _) => panic!("{frame}"),
                (name, Some("matchmaking/join_queue")) => {
                    player.asked.remove(0);
                    player.is_spent &= name == "system/failure";
                }
                ("system/success", Some("matchmaking/decline" | "matchmaking/leave_queue"))
                | ("matchmaking/removed" | "matchmaking/match_cancelled", _) => {
                    player.is_in_check = false
                }
                ("matchmaking/requeued", _) => player.is_spent = false,
                ("party/updated" | "party/created", _) => {
                    let members = body["party"]["members"].as_array().unwrap();
                    if members.contains(&id(user)) {
                        player.party = members.clone();
                    } else {
                        player.invitation = body["party"]["id"].clone();
                    }
                }
                ("connections/client_updated", _)
                    if body["user_id"] == id(user)
                        && body["changes"].get("party_id") == Some(&Value::Null) =>
                {
                    player.party.clear()
                }
                ("matchmaking/match_found", _) => {
                    assert!(
                        !std::mem::replace(&mut player.is_in_check, true),
                        "p{user} is in two checks"
                    );
                }
                ("lobby/joined", _) => {
                    let (lobby, led) = (
                        &body["lobby"],
                        player.party.first().is_some_and(|leader| *leader != id(user)),
                    );
                    let seen = self.matches.entry(lobby["match_id"].to_string()).or_default();
                    // A later ticket to the same room follows a login.
                    if player.last_match != lobby["match_id"] && player.last_match != "unknown" {
                        assert!(!player.is_spent || led, "p{user} is in two matches");
                        seen.queue = queue_index(&lobby["queue_id"]);
                        seen.members = lobby["members"].as_array().unwrap().clone();
                        let team = lobby["host_data"]["room"]["team"].as_u64().unwrap();
                        seen.seats.insert(user, (team, player.party.clone()));
                        (player.is_spent, player.is_in_check) = (true, false);
                    }
                    player.last_match = lobby["match_id"].clone();
                }
                ("system/pong", _) if player.last_match == "unknown" => {
                    player.last_match = Value::Null
                }
                _ => {}
            }
        }
    }

    fn log_in(&mut self, user: usize) {
        let line = Some(self.simulated.connect_angen());
        self.players[user] = Player { line, last_match: "unknown".into(), ..Player::default() };
        self.send(user, "auth/login", json!({ "token": format!("p{user}"), "user_agent": "" }));
        self.send(user, "system/ping", json!({}));
    }

    fn join(&mut self, user: usize, queue: u64) {
        self.players[user].asked.push(queue);
        self.send(user, "matchmaking/join_queue", json!({ "queue_id": queue }));
    }

    fn act(&mut self, user: usize) {
        self.read(user);
        let (player, other) = (&self.players[user], id(self.random.usize(..USERS)));
        let Some(line) = player.line else { return self.log_in(user) };
        let (name, command) = match self.random.u8(..100) {
            0 => {
                self.players[user].line = None;
                return self.simulated.server.reset(line);
            }
            2..=29 => {
                let queue = self.random.u64(1..=5);
                return self.join(user, queue);
            }
            30 => ("matchmaking/leave_queue", json!({})),
            33 => ("matchmaking/decline", json!({})),
            36 | 37 | 49 | 50 => ("party/create", json!({})),
            38..=42 => ("party/invite", json!({ "user_id": other })),
            43..=46 if player.invitation.is_string() => {
                ("party/accept", json!({ "party_id": player.invitation }))
            }
            47 => ("party/leave", json!({})),
            51 => ("party/kick", json!({ "user_id": other })),
            52 => ("social/ignore", json!({ "user_id": other })),
            53 => ("matchmaking/why", json!({})),
            54 => ("matchmaking/get_hints", json!({ "watch?": self.random.bool() })),
            55..=60 if player.last_match.as_str().is_some_and(|id| id != "unknown") => (
                "rating/report",
                json!({ "match_id": player.last_match, "outcome": self.random.u8(..2) }),
            ),
            _ => ("matchmaking/accept", json!({})),
        };
        self.send(user, name, command);
    }

    fn check_matches(&self) {
        for Seen { queue, members, seats } in
            self.matches.values().filter(|seen| !seen.seats.is_empty())
        {
            let (team_count, team_size) = SHAPES[*queue];
            let distinct = BTreeSet::from_iter(members.iter().map(Value::to_string));
            assert_eq!([members.len(), distinct.len()], [team_count * team_size; 2]);
            for (team, party) in seats.values() {
                assert!(party.iter().all(|member| members.contains(member)), "a party is split");
                let mates = seats.iter().filter(|(_, (other, _))| other == team);
                assert!(mates.count() <= team_size);
                let rivals = seats.iter().filter(|(_, (other, _))| other != team);
                assert!(
                    rivals.into_iter().all(|(&rival, _)| !party.contains(&id(rival))),
                    "a party is split"
                );
            }
        }
    }

    /// Whatever has happened, everyone can leave, queue afresh and play.
    fn check_that_nobody_is_stuck(&mut self) {
        for user in 0..USERS {
            if self.players[user].line.is_none() {
                self.log_in(user);
            }
            self.send(user, "party/leave", json!({}));
            self.send(user, "matchmaking/leave_queue", json!({}));
        }
        self.simulated.wait(seconds(5));
        let line = self.players[0].line.unwrap();
        (0..USERS).for_each(|user| self.read(user));
        let list = self.simulated.get(
            line,
            "matchmaking/list_queues",
            json!({}),
            "matchmaking/queue_list",
        );
        assert!(
            list["queues"].as_array().unwrap().iter().all(|queue| queue["player_count"] == 0),
            "{list}"
        );
        (0..USERS).for_each(|user| self.join(user, 3));
        self.simulated.wait(seconds(1000));
        for user in 0..USERS {
            let before = self.players[user].last_match.clone();
            self.read(user);
            assert!(
                self.players[user].asked.is_empty() && self.players[user].last_match != before,
                "p{user} is stuck"
            );
        }
    }
}

/// Returns how many seats went to members of parties.
fn run(seed: u64) -> usize {
    let names = Vec::from_iter((0..USERS).map(|user| format!("p{user}")));
    let simulated = Simulated::seeded(CONFIG, &Vec::from_iter(names.iter().map(String::as_str)));
    let players = (0..USERS).map(|_| Player::default()).collect();
    let mut crowd =
        Crowd { simulated, random: Rng::with_seed(seed), players, matches: BTreeMap::new() };
    for step in 0..5000 {
        let user = crowd.random.usize(..USERS);
        crowd.act(user);
        if step % 8 == 0 {
            let stalled = crowd.random.usize(..4);
            (0..2).for_each(|shard| crowd.simulated.server.set_stalled(shard, shard == stalled));
            crowd.simulated.wait(millis(100));
        }
    }
    (0..2).for_each(|shard| crowd.simulated.server.set_stalled(shard, false));
    crowd.check_that_nobody_is_stuck();
    crowd.check_matches();
    let seats = crowd.matches.values().flat_map(|seen| seen.seats.values());
    seats.filter(|(_, party)| party.len() > 1).count()
}

/// `MUSTER_SEEDS=100` makes a longer search.
#[test]
fn nobody_is_in_two_matches_matched_with_themselves_or_stuck_and_no_party_is_split() {
    let seeds = (0..crate::support::seed_count(3)).inspect(|seed| println!("seed {seed}"));
    let in_parties: usize = seeds.map(run).sum();
    assert!(in_parties > 20, "only {in_parties} in parties were matched");
}
