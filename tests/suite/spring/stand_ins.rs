//! An autohost that behaves as SPADS was seen to, and players with plain lobby clients.

use std::collections::BTreeMap;
use std::time::Duration;

use muster_model::{Moderation, Role};

use crate::support::millis;
use crate::support::simulated::{Line, Simulated};

const SYNCED: u32 = 1 << 22;
const UNSYNCED: u32 = 2 << 22;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conduct {
    Obeys,
    /// Coordinator has no rights in its `users.conf`.
    RefusesOrders,
    LacksMap,
    Bans(&'static str),
    Kicks(&'static str),
    /// It hears this many orders to start before it acts on one.
    MissesStarts(usize),
    Hangs,
}

pub struct Host {
    pub line: Line,
    pub conduct: Conduct,
    pub heard: Vec<String>,
    /// Each member's battle status.
    pub members: BTreeMap<String, u32>,
    /// The number of the rated match that it runs.
    pub rated_match: Option<String>,
    pub is_in_game: bool,
    battle: String,
}

pub struct Player {
    pub line: Line,
    pub has_content: bool,
    pub heard: Vec<String>,
}

pub struct Community {
    pub simulated: Simulated,
    pub hosts: Vec<Host>,
    pub players: Vec<Player>,
}

impl Host {
    /// Returns its answer.
    fn hear(&mut self, line: &str) -> Option<String> {
        let say = |text: &str| format!("SAYPRIVATE Coordinator {text}");
        match (&Vec::from_iter(line.split(' '))[..], self.conduct) {
            (["OPENBATTLE", battle], _) => self.battle = battle.to_string(),
            (_, Conduct::Hangs) => {}
            (["JOINBATTLEREQUEST", name, _], Conduct::Bans(banned)) if *name == banned => {
                return Some(format!("JOINBATTLEDENY {name} Banned for griefing"));
            }
            (["JOINBATTLEREQUEST", name, _], _) => return Some(format!("JOINBATTLEACCEPT {name}")),
            (["JOINEDBATTLE", _, name, _], Conduct::Kicks(kicked)) if *name == kicked => {
                return Some(format!("KICKFROMBATTLE {name}"));
            }
            (["JOINEDBATTLE", _, name, _], _) => _ = self.members.insert(name.to_string(), 0),
            (["LEFTBATTLE", battle, name], _) if *battle == self.battle => {
                _ = self.members.remove(*name)
            }
            (["CLIENTBATTLESTATUS", name, status, _], _) => {
                *self.members.get_mut(*name)? = status.parse().unwrap()
            }
            (["s.rating.match_started", number], _) => self.rated_match = Some(number.to_string()),
            (["SAIDPRIVATE", "Coordinator", ..], Conduct::RefusesOrders) => {
                return Some(say(
                    "Coordinator, you are not allowed to call command \"set\" in current context.",
                ));
            }
            (["SAIDPRIVATE", "Coordinator", "!map", ..], Conduct::LacksMap) => {
                return Some(say("Could not find matching map for \"Comet\" in current map list"));
            }
            (["SAIDPRIVATE", "Coordinator", "!forcestart"], Conduct::MissesStarts(left @ 1..)) => {
                self.conduct = Conduct::MissesStarts(left - 1);
                return Some(say("Game start is already in progress"));
            }
            (["SAIDPRIVATE", "Coordinator", "!forcestart"], _) => {
                self.is_in_game = self.members.values().all(|status| status & SYNCED != 0);
                return Some(match self.is_in_game {
                    true => "MYSTATUS 1".to_owned(),
                    false => say("Unable to start game, following players are unsynced"),
                });
            }
            _ => {}
        }
        None
    }

    pub fn orders(&self) -> Vec<&str> {
        self.heard.iter().filter_map(|line| line.strip_prefix("SAIDPRIVATE Coordinator ")).collect()
    }
}

impl Community {
    pub const HOSTS: [&str; 2] = ["host1", "host2"];
    pub const PLAYERS: [&str; 4] = ["ada", "bob", "cat", "dan"];

    /// No host is online yet.
    pub fn new(config: &str) -> Self {
        Self::on(Simulated::seeded(config, &[&Self::PLAYERS[..], &Self::HOSTS].concat()))
    }

    pub fn on(mut simulated: Simulated) -> Self {
        Self::HOSTS.iter().for_each(|name| simulated.moderate(name, Moderation::Grant(Role::Bot)));
        let players = Self::PLAYERS.map(|name| Player {
            line: simulated.log_in_by_token(name),
            has_content: true,
            heard: Vec::new(),
        });
        Self { simulated, hosts: Vec::new(), players: players.into() }
    }

    pub fn add_host(&mut self, conduct: Conduct) {
        self.add_host_of("*", "Tiny 1", conduct);
    }

    pub fn add_host_of(&mut self, password: &str, game: &str, conduct: Conduct) {
        let line = self.simulated.log_in_with(Self::HOSTS[self.hosts.len()], "b sp");
        let open =
            format!("OPENBATTLE 0 0 {password} 8452 16 1 0 1 spring\t106\tFlat\tWelcome\t{game}");
        self.simulated.send(line, &open);
        self.hosts.push(Host {
            line,
            conduct,
            heard: Vec::new(),
            members: BTreeMap::new(),
            rated_match: None,
            is_in_game: false,
            battle: String::new(),
        });
        self.run(millis(0));
    }

    /// Hosts answer at once, and players a moment later.
    pub fn run(&mut self, duration: Duration) {
        const STEP: Duration = Duration::from_millis(250);
        for _ in 0..=duration.div_duration_f32(STEP) as usize {
            while self.run_hosts() {}
            self.simulated.wait(STEP);
            for player in &mut self.players {
                for line in self.simulated.read(player.line) {
                    if line == "REQUESTBATTLESTATUS" {
                        let status = if player.has_content { SYNCED } else { UNSYNCED };
                        self.simulated.send(player.line, &format!("MYBATTLESTATUS {status} 0"));
                    }
                    player.heard.push(line);
                }
            }
        }
        while self.run_hosts() {}
    }

    /// Returns whether any heard something.
    fn run_hosts(&mut self) -> bool {
        let mut has_heard = false;
        for host in &mut self.hosts {
            for line in self.simulated.read(host.line) {
                host.hear(&line)
                    .into_iter()
                    .for_each(|answer| self.simulated.send(host.line, &answer));
                host.heard.push(line);
                has_heard = true;
            }
        }
        has_heard
    }

    /// Takes what Coordinator has told the player since the last call.
    pub fn messages(&mut self, player: usize) -> Vec<String> {
        let Player { line, heard, .. } = &mut self.players[player];
        let lines = heard.drain(..).chain(self.simulated.read(*line));
        lines
            .filter_map(|line| Some(line.strip_prefix("SAIDPRIVATE Coordinator ")?.to_owned()))
            .collect()
    }

    pub fn say(&mut self, player: usize, text: &str) {
        self.simulated.send(self.players[player].line, &format!("SAYPRIVATE Coordinator {text}"));
    }

    /// Returns only the answer.
    pub fn ask(&mut self, player: usize, text: &str) -> Vec<String> {
        self.messages(player);
        self.say(player, text);
        self.messages(player)
    }

    /// The first `count` players join the queue and get ready. What they were told is discarded.
    pub fn queue(&mut self, name: &str, count: usize) {
        (0..count).for_each(|player| self.say(player, &format!("join {name}")));
        self.ready(count);
    }

    pub fn ready(&mut self, count: usize) {
        (0..count).for_each(|player| _ = self.messages(player));
        (0..count).for_each(|player| self.say(player, "ready"));
        self.run(millis(500));
    }

    /// The host reports, as its plugin does, and leaves the game.
    pub fn finish(&mut self, host: usize, outcome: &str) {
        let host = &mut self.hosts[host];
        assert!(std::mem::take(&mut host.is_in_game), "{:?}", host.heard);
        let number = host.rated_match.take().expect("the match is rated");
        self.simulated.send(host.line, &format!("c.rating.report {number} {outcome}\nMYSTATUS 0"));
        self.run(millis(0));
    }
}
