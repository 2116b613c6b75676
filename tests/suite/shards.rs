//! How work is spread over shards, and what goes on while one has stalled.

use std::io::{Read, Write};

use muster::matrix::Channel::Reliable;

use crate::support::live::{Launcher, LiveLobby, LiveMatrix, PATIENCE};
use crate::support::simulated::{Line, Simulated};
use crate::support::{millis, seconds, skips};

pub const UNLIMITED: &str = "rooms.bytes_per_second = 100_000_000\nspring.commands_per_minute = 100_000_000\n\
                         limits = { allowance_percent = 10_000_000, exempt_addresses = ['192.0.2.1'] }";
const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

impl Simulated {
    pub fn log_in_on(&mut self, shard: usize, name: &str) -> Line {
        self.shards = shard..shard + 1;
        self.log_in_by_token(name)
    }

    pub fn whisper(&mut self, from: Line, to: &str, count: usize) {
        for _ in 0..count / 100 {
            self.server.write(from, format!("SAYPRIVATE {to} hi\n").repeat(100).as_bytes());
            self.server.advance(millis(10));
        }
    }

    fn enter_on(&mut self, shard: usize, ticket: &str) -> usize {
        self.network.shards = Some(shard..shard + 1);
        self.enter(ticket)
    }
}

#[test]
fn a_stalled_shard_holds_back_only_the_rooms_that_have_a_member_on_it() {
    let mut simulated = Simulated::seeded(UNLIMITED, &NAMES);
    let lines = NAMES.map(|name| simulated.log_in_on(0, name));
    // The second match and the fourth are on the first shard.
    let [_, held, _, free] =
        [0, 2, 4, 6].map(|one| simulated.make_match([lines[one], lines[one + 1]]));
    let [sender, sleeper, ada, bob] = [(0, &held[0]), (1, &held[1]), (0, &free[0]), (0, &free[1])]
        .map(|(shard, ticket)| simulated.enter_on(shard, ticket));
    [sleeper, bob].into_iter().for_each(|gamer| drop(simulated.heard(gamer)));

    simulated.server.set_stalled(1, true);
    let message = |number: u32| [&[0, 0][..], &number.to_le_bytes(), &[7; 1000]].concat();
    for number in 0..600 {
        simulated.say(sender, Reliable, &message(number));
        simulated.wait(millis(2));
    }
    simulated.wait(seconds(1));
    assert!(!simulated.network.gamers[sender].client.connection().unwrap().is_drained());
    simulated.say(ada, Reliable, b"\0\0hello");
    assert!(simulated.heard(bob).concat().ends_with(b"hello"));

    simulated.server.set_stalled(1, false);
    simulated.wait(seconds(20));
    let bodies = simulated.heard(sleeper).into_iter().map(|message| message[2..].to_vec());
    assert!(bodies.eq((0..600).map(|number| message(number)[2..].to_vec())));
}

/// Returns the lines that a player on a stalled shard finds once it runs again.
fn whisper_to_a_stalled_shard(simulated: &mut Simulated, count: usize) -> (Line, Vec<String>) {
    let [talker, sleeper] =
        [(0, "a"), (1, "b")].map(|(shard, name)| simulated.log_in_on(shard, name));
    simulated.read(sleeper);
    simulated.server.set_stalled(1, true);
    simulated.whisper(talker, "b", count);
    simulated.wait(seconds(1));
    let newcomer = simulated.log_in_on(0, "c");
    assert!(simulated.read(newcomer).contains(&"LOGININFOEND".to_owned()));
    simulated.server.set_stalled(1, false);
    simulated.wait(seconds(1));
    (sleeper, simulated.read(sleeper))
}

#[test]
fn the_home_serves_others_and_keeps_a_stalled_shards_news() {
    let mut simulated = Simulated::seeded(UNLIMITED, &NAMES);
    let (sleeper, lines) = whisper_to_a_stalled_shard(&mut simulated, 8000);
    assert_eq!(lines.iter().filter(|line| *line == "SAIDPRIVATE a hi").count(), 8000);
    assert!(!simulated.server.is_closed(sleeper));
}

#[test]
fn too_much_news_for_a_stalled_shard_logs_its_players_out_and_they_can_return() {
    let mut simulated = Simulated::seeded(UNLIMITED, &NAMES);
    let (_, lines) = whisper_to_a_stalled_shard(&mut simulated, 34_000);
    assert!((32_000..33_000).contains(&lines.len()), "{}", lines.len());
    assert_eq!(lines.last().unwrap(), "s.system.disconnect Connection interrupted; log in again");
    let again = simulated.log_in_on(1, "b");
    assert_eq!(listed_users(&mut simulated, again), ["a", "b", "c"]);
}

fn listed_users(simulated: &mut Simulated, line: Line) -> Vec<String> {
    let lines = simulated.read(line);
    let names = lines.iter().filter_map(|line| line.strip_prefix("ADDUSER ")?.split(' ').next());
    names.filter(|name| NAMES.contains(name)).map(str::to_owned).collect()
}

#[test]
fn a_stalled_shards_pool_moves_and_it_gets_no_new_room() {
    let mut simulated = Simulated::seeded(UNLIMITED, &NAMES);
    let [ada, bob] = ["a", "b"].map(|name| simulated.log_in_on(0, name));
    simulated.server.set_stalled(1, true);
    [ada, bob].into_iter().for_each(|line| simulated.send(line, "c.matchmaking.join_queue 1"));
    simulated.wait(millis(250));
    let tickets = simulated.make_match([ada, bob]);
    let [first, second] = tickets.map(|ticket| simulated.enter_on(0, &ticket));
    simulated.say(first, Reliable, b"\0\0hello");
    assert!(simulated.heard(second).concat().ends_with(b"hello"));
}

#[test]
fn a_shard_hears_of_logins_only_once_one_of_its_clients_lists_everyone() {
    let mut simulated = Simulated::seeded(UNLIMITED, &NAMES);
    let ada = simulated.log_in_on(0, "a");
    // Mail for a stalled shard fills its queue, which shows whether any is sent.
    let is_told = |simulated: &mut Simulated| {
        simulated.server.set_stalled(1, true);
        (0..40).for_each(|turn| simulated.send(ada, ["MYSTATUS 2", "MYSTATUS 0"][turn % 2]));
        simulated.server.set_stalled(1, false);
        let readings = simulated.control(|control| control.readings(PATIENCE));
        readings[0].as_ref().unwrap().counters.get("mailbox_full") > 0
    };
    simulated.shards = 1..2;
    simulated.gamer("b");
    assert!(!is_told(&mut simulated));
    let cat = simulated.log_in_on(1, "c");
    assert_eq!(listed_users(&mut simulated, cat), ["a", "b", "c"]);
    assert!(is_told(&mut simulated));
}

#[test]
fn of_eight_shards_the_first_keeps_to_the_home_and_no_message_crosses() {
    for io in skips::drivers() {
        let server = Launcher { io, cores: 8, ..Launcher::default() }.start();
        let mut lobbies = ["ada", "bob"].map(|name| LiveLobby::sign_in(&server, name));
        let _idle = [(); 40].map(|()| {
            let mut lobby = LiveLobby::connect(server.server.ready.listeners["spring"]);
            lobby.wait_for("TASSERVER");
            lobby
        });
        let _tests = [(); 40].map(|()| LiveMatrix::join(&server, ""));
        let [mut ada, mut bob] =
            LiveLobby::play(&mut lobbies).map(|key| LiveMatrix::join(&server, &key));
        ada.wait_for(|message| message.ends_with(b"bob"));
        ada.send(Reliable, b"\0\0hello");
        bob.wait_for(|message| message.ends_with(b"hello"));

        let mut stream =
            std::net::TcpStream::connect(server.server.ready.listeners["admin"]).unwrap();
        stream.write_all(b"GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n").unwrap();
        let mut metrics = String::new();
        stream.read_to_string(&mut metrics).unwrap();
        let sum = |name: &str, label: &str| {
            let lines =
                metrics.lines().filter(|line| line.starts_with(name) && line.contains(label));
            lines.map(|line| line.rsplit_once(' ').unwrap().1.parse::<u32>().unwrap()).sum::<u32>()
        };
        let [on_first, on_all] = ["shard=\"0\"", ""].map(|label| sum("muster_connections{", label));
        assert_eq!([on_first, on_all], [0, 84], "{io}");
        let deliveries = ["no", "yes"]
            .map(|word| sum("muster_relay_deliveries_total{", &format!("crossed=\"{word}\"")));
        assert_eq!(deliveries, [1, 0], "{io}");
    }
}
