//! Hundreds of users act at random, on both protocols, while every Spring client keeps a mirror.

use fastrand::Rng;
use muster_model::{Moderation, Role};
use serde_json::{Value, json};

use super::mirror::Mirror;
use crate::support::simulated::{Line, Simulated};
use crate::support::{millis, seconds};

const USERS: usize = 200;
const OPEN_BATTLE: &str = "OPENBATTLE 0 0 * 1 16 1 0 1 e\tv\tm\tt\tg";
pub const CONFIG: &str = r#"
    queues = [
        { id = 1, name = "relay", team_size = 2, ready_seconds = 3, dodge_penalty_seconds = 1 },
        { id = 2, name = "spads", host = "autohost", ready_seconds = 0 },
        { id = 3, name = "hosted", host = "player", ready_seconds = 0 },
        { id = 4, name = "instant", ready_seconds = 0 },
    ]
    spring = { silence_seconds = 10000, commands_per_minute = 10000 }
    angen = { grace_seconds = 2 }
"#;

struct Crowd {
    simulated: Simulated,
    random: Rng,
    spring: Vec<Option<(Line, Mirror)>>,
    angen: Vec<Option<Line>>,
    line_count: usize,
}

impl Crowd {
    /// A few users do most of the acting, so that they meet each other.
    fn someone(&mut self) -> usize {
        if self.random.u8(..4) == 0 { self.random.usize(..USERS) } else { self.random.usize(..16) }
    }

    fn read(&mut self, user: usize) {
        let Some((line, mirror)) = &mut self.spring[user] else { return };
        for text in self.simulated.read(*line) {
            self.line_count += 1;
            assert!(mirror.apply(&text).is_some(), "p{user} cannot fit {text:?} into {mirror:?}");
        }
    }

    fn log_in(&mut self, user: usize) {
        self.read(user);
        // Flags need a password, which is slow, so only a few have them.
        let line = match ["b sp", "sp u", "b u"].get(user) {
            Some(flags) => self.simulated.log_in_with(&format!("p{user}"), flags),
            None => self.simulated.log_in_by_token(&format!("p{user}")),
        };
        self.spring[user] = Some((line, Mirror::default()));
    }

    fn act_in_spring(&mut self, user: usize) {
        self.read(user);
        let (other, number) = (format!("p{}", self.someone()), self.random.u32(1..5));
        let Some((line, mirror)) = &self.spring[user] else { return self.log_in(user) };
        let battle = self.random.choice(mirror.public.battles.keys()).map_or("0", String::as_str);
        let party = self.random.choice(mirror.parties.keys()).map_or("0", String::as_str);
        let command = match self.random.u8(..40) {
            0 => return self.log_in(user),
            1 => return self.simulated.server.reset(self.spring[user].take().unwrap().0),
            2 | 3 => OPEN_BATTLE.to_owned(),
            4..=8 => format!("JOINBATTLE {battle} empty word"),
            9 | 10 => "LEAVEBATTLE".to_owned(),
            11 => format!("MYBATTLESTATUS {} 1", self.random.i32(..)),
            12 => format!("ADDBOT ai{number} 0 0 lib"),
            13 => format!("REMOVEBOT ai{number}"),
            14 => format!("KICKFROMBATTLE {other}"),
            15 | 16 => (0..16).map(|user| format!("JOINBATTLEACCEPT p{user}\n")).collect(),
            17 => format!(
                "FORCEALLYNO {other} {number}\nSETSCRIPTTAGS a={number}\nUPDATEBATTLEINFO {number} 0 1 m"
            ),
            18 => "SAYBATTLE hello".to_owned(),
            19 => format!("MYSTATUS {}", number & 2),
            20 | 21 => format!("JOIN room{number}\nSAY room{number} hello"),
            22 => format!("LEAVE room{number}"),
            23 => format!("SAYPRIVATE {other} hello\nRING {other}"),
            24..=26 => format!("c.party.create_new_party\nc.party.invite_to_party {other}"),
            27..=29 => format!("c.party.accept_invite_to_party {party}"),
            30 => format!("c.party.decline_invite_to_party {party}"),
            31 => "c.party.leave_current_party".to_owned(),
            32..=34 => format!("c.matchmaking.join_queue {number}"),
            36 => format!(
                "SAYPRIVATE Coordinator join spads\nMYBATTLESTATUS 4194304 0\nMYSTATUS {}",
                number & 1
            ),
            35 => "c.matchmaking.decline".to_owned(),
            _ => "c.matchmaking.ready".to_owned(),
        };
        self.simulated.send(*line, &command);
    }

    fn act_in_angen(&mut self, user: usize) {
        let (other, number) =
            (uuid::Uuid::from_u128((self.someone() as u128 + 1) << 64), self.random.u32(1..5));
        let line = *self.angen[user].get_or_insert_with(|| self.simulated.connect_angen());
        let frames = self
            .simulated
            .read(line)
            .into_iter()
            .map(|frame| serde_json::from_str::<Value>(&frame).unwrap());
        let party =
            frames.filter_map(|frame| frame["message"]["party"].get("id").cloned()).next_back();
        let (name, command) = match self.random.u8(..16) {
            0 => return self.simulated.server.reset(self.angen[user].take().unwrap()),
            1..=3 => ("auth/login", json!({ "token": format!("p{user}"), "user_agent": "a\tb\n" })),
            4 => ("communication/join_room", json!({ "room": format!("room{number}") })),
            5 => (
                "communication/send_room_message",
                json!({ "room": format!("room{number}"), "content": "a\nOK " }),
            ),
            6 => {
                ("communication/send_direct_message", json!({ "to_id": other, "content": "\u{1}" }))
            }
            7 => ("party/kick", json!({ "user_id": other })),
            8 => ("party/accept", json!({ "party_id": party.unwrap_or("".into()) })),
            9 => ("lobby/open", json!({ "name": "x" })),
            10 => ("lobby/leave", json!({})),
            11 => ("lobby/match_start", json!({})),
            12 => (
                "connections/update_client",
                json!({ "in_game?": number == 1, "ready?": number == 2 }),
            ),
            13 | 14 => ("matchmaking/join_queue", json!({ "queue_id": number })),
            _ => ("matchmaking/accept", json!({})),
        };
        self.simulated.send(line, &json!({ "name": name, "command": command }).to_string());
    }
}

/// `disturb` is called now and then, with the step's number, and may stall shards.
pub fn run(
    seed: u64,
    steps: usize,
    start: impl FnOnce(&[&str]) -> Simulated,
    mut disturb: impl FnMut(&mut Simulated, &mut Rng, usize),
) {
    let names = Vec::from_iter((0..USERS).map(|user| format!("p{user}")));
    let mut simulated = start(&Vec::from_iter(names.iter().map(String::as_str)));
    names[2..6].iter().for_each(|name| simulated.moderate(name, Moderation::Grant(Role::Bot)));
    let (spring, angen) = ((0..USERS).map(|_| None).collect(), vec![None; USERS]);
    let mut crowd = Crowd { simulated, random: Rng::with_seed(seed), spring, angen, line_count: 0 };
    for step in 0..steps {
        let user = crowd.someone();
        if crowd.random.u8(..4) == 0 {
            crowd.act_in_angen(user)
        } else {
            crowd.act_in_spring(user)
        }
        if step % 10 == 0 {
            disturb(&mut crowd.simulated, &mut crowd.random, step);
            crowd.simulated.wait(millis(50));
        }
    }
    (0..2).for_each(|shard| crowd.simulated.server.set_stalled(shard, false));
    crowd.simulated.wait(seconds(200));
    crowd.log_in(USERS - 2);
    let founder = crowd.spring[USERS - 2].as_ref().unwrap().0;
    crowd.simulated.send(founder, &format!("LEAVEBATTLE\n{OPEN_BATTLE}"));
    crowd.log_in(USERS - 1);
    crowd.simulated.wait(seconds(200));

    (0..USERS).for_each(|user| crowd.read(user));
    let fresh = &crowd.spring[USERS - 1].as_ref().unwrap().1.public;
    assert!(
        fresh.users.len() > USERS / 4 && !fresh.battles.is_empty() && crowd.line_count > 10 * steps
    );
    for (_, mirror) in
        crowd.spring.iter().flatten().filter(|(line, _)| !crowd.simulated.server.is_closed(*line))
    {
        assert_eq!(mirror.public, *fresh, "{}, seed {seed}", mirror.name);
    }
}

/// `MUSTER_SEEDS=100` makes a longer search.
#[test]
fn every_mirror_stays_consistent_and_ends_equal_to_a_fresh_login() {
    // While a shard is stalled, commands and their effects cross each other.
    let stall = |simulated: &mut Simulated, random: &mut Rng, _| {
        let stalled = random.usize(..4);
        (0..2).for_each(|shard| simulated.server.set_stalled(shard, shard == stalled));
    };
    (0..crate::support::seed_count(2))
        .for_each(|seed| run(seed, 4000, |names| Simulated::seeded(CONFIG, names), stall));
}
