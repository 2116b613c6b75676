//! One client against the rest: each pays for what they cause.

use muster_model::{Moderation, Role};
use muster_wire::websocket::{Opcode, masked};
use serde_json::json;

use crate::rlink::client::{Backend, Virtual, post, read_response};
use crate::support::listeners::{ANGEN_HTTP, ANGEN_PLAIN, LIVEVIEW};
use crate::support::simulated::{Line, Simulated};
use crate::support::{millis, seconds};

fn frame(name: &str, command: serde_json::Value) -> String {
    json!({ "name": name, "command": command }).to_string()
}

fn numbered(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("p{number}")).collect()
}

fn seeded(config: &str, names: &[String]) -> Simulated {
    Simulated::seeded(config, &Vec::from_iter(names.iter().map(String::as_str)))
}

/// Logs in and joins the room.
fn member(simulated: &mut Simulated, name: &str) -> Line {
    let line = simulated.connect_angen();
    simulated.send(line, &frame("auth/login", json!({ "token": name, "user_agent": "a" })));
    simulated.send(line, &frame("communication/join_room", json!({ "room": "hub" })));
    line
}

/// Each message has 16 KiB.
fn shout(simulated: &mut Simulated, line: Line, count: usize) {
    let content = "\u{1F600}".repeat(4096);
    let frame =
        frame("communication/send_room_message", json!({ "room": "hub", "content": content }));
    (0..count).for_each(|_| simulated.send(line, &frame));
}

fn heard(simulated: &mut Simulated, line: Line) -> usize {
    simulated.read(line).iter().filter(|frame| frame.contains("received_room_message")).count()
}

#[test]
fn a_talker_is_slowed_on_all_connections_and_loses_nothing() {
    let simulated = &mut Simulated::seeded("", &["ada", "bob"]);
    let [listener, first, second] = ["bob", "ada", "ada"].map(|name| member(simulated, name));
    [first, second].into_iter().for_each(|line| shout(simulated, line, 40));
    let at_once = heard(simulated, listener);
    assert!((30..45).contains(&at_once), "{at_once}");
    simulated.wait(seconds(10));
    let later = heard(simulated, listener);
    assert!((15..21).contains(&later), "{later}");
    simulated.wait(seconds(20));
    assert_eq!(at_once + later + heard(simulated, listener), 80);
}

#[test]
fn debt_outlasts_a_reconnection_and_is_shared_with_other_protocols() {
    let simulated = &mut Simulated::seeded("", &["ada", "bob"]);
    let [_, talker] = ["bob", "ada"].map(|name| member(simulated, name));
    shout(simulated, talker, 60);
    simulated.send(talker, &frame("connections/disconnect", json!({})));
    simulated.server.reset(talker);
    let again = simulated.log_in_by_token("ada");
    simulated.read(again);
    assert_eq!(simulated.ask(again, "JOIN other"), [""; 0]);
    simulated.wait(seconds(1));
    assert_eq!(simulated.read(again)[0], "JOIN other");
}

#[test]
fn accounts_on_one_address_share_a_larger_allowance_which_spares_bots_and_exempt_addresses() {
    let names = numbered(9);
    for (config, is_bot, expected) in [
        ("", false, 19..22),
        ("", true, 40..41),
        ("limits.exempt_addresses = ['192.0.2.1']", false, 40..41),
    ] {
        let simulated =
            &mut seeded(&format!("limits.address_allowance_accounts = 2\n{config}"), &names);
        names
            .iter()
            .filter(|_| is_bot)
            .for_each(|name| simulated.moderate(name, Moderation::Grant(Role::Bot)));
        let guessers =
            Vec::from_iter(names[1..].iter().map(|name| simulated.log_in_by_token(name)));
        simulated.host = 2;
        let host = simulated.log_in_by_token("p0");
        simulated.send(host, "OPENBATTLE 0 0 secret 1 16 1 0 1 e\tv\tm\tt\tg");
        guessers.iter().for_each(|&line| simulated.send(line, &"JOINBATTLE 1 guess\n".repeat(5)));
        let answers = guessers.iter().flat_map(|&line| simulated.read(line));
        let count = answers.filter(|line| line.starts_with("JOINBATTLEFAILED")).count();
        assert!(expected.contains(&count), "{count} with {config:?}");
        assert!(simulated.ask(host, "JOIN hub").contains(&"JOIN hub".to_owned()));
    }
}

#[test]
fn private_messages_from_many_cannot_flood_one_listener() {
    let names = numbered(17);
    let simulated = &mut seeded("", &names);
    let gamers = Vec::from_iter(names.iter().map(|name| simulated.gamer(name)));
    let message = json!({ "to_id": gamers[0].id, "content": "\u{1F600}".repeat(4096) });
    let message = frame("communication/send_direct_message", message);
    for _ in 0..30 {
        gamers[1..].iter().for_each(|gamer| simulated.send(gamer.line, &message));
    }
    let bytes: usize = simulated.read(gamers[0].line).iter().map(String::len).sum();
    assert!((1_000_000..1_300_000).contains(&bytes), "{bytes}");
}

#[test]
fn a_neighbours_debt_does_not_make_a_matched_player_late() {
    let config = "limits.address_allowance_accounts = 1";
    let simulated = &mut Simulated::seeded(config, &["ada", "bob", "cat"]);
    let [ada, cat] = ["ada", "cat"].map(|name| simulated.log_in_by_token(name));
    simulated.send(ada, "c.matchmaking.join_queue 1");
    simulated.host = 2;
    let bob = simulated.log_in_by_token("bob");
    simulated.send(bob, "OPENBATTLE 0 0 secret 1 16 1 0 1 e\tv\tm\tt\tg");
    simulated.send(cat, &"JOINBATTLE 1 guess\n".repeat(20));
    simulated.read(ada);
    assert_eq!(simulated.ask(ada, "JOIN hub"), [""; 0]);
    simulated.send(bob, "LEAVEBATTLE\nc.matchmaking.join_queue 1");
    simulated.wait(millis(1500));
    let told = simulated.read(ada);
    assert!(told.iter().any(|line| line.starts_with("s.matchmaking.ready_check")), "{told:?}");
    assert!(told.contains(&"JOIN hub".to_owned()), "{told:?}");
}

#[test]
fn five_hundred_players_behind_one_address_log_in_and_talk_with_no_delay() {
    let names = numbered(500);
    let simulated = &mut seeded("", &names);
    for name in &names {
        let line = simulated.log_in_by_token(name);
        let told =
            simulated.ask(line, "JOIN main\nMYSTATUS 2\nSAY main hello, is anyone up for a game?");
        assert!(told.last().unwrap().starts_with("SAID main"), "{name}");
        simulated.wait(millis(20));
    }
}

#[test]
fn strangers_events_are_bounded_for_each_address_and_in_all() {
    let event = json!({ "name": "e", "details": { "a": "x".repeat(8000) } });
    let request = post("/api/events/complex_anon", &json!(vec![event; 30]).to_string());
    for (addresses, most) in [(1, 12), (100, 42)] {
        let simulated = &mut Simulated::new("");
        let lines = Vec::from_iter((0..100).map(|number| {
            simulated.host = number % addresses;
            let line = simulated.connect_to(ANGEN_HTTP);
            simulated.server.write(line, request.as_bytes());
            line
        }));
        let answers =
            lines.into_iter().filter_map(|line| read_response(&simulated.server.read(line)[..]));
        let stored = answers.filter(|answer| answer.0 == 201).count();
        assert!((most - 3..=most).contains(&stored), "{stored} from {addresses}");
    }
}

#[test]
fn lines_that_never_reach_the_home_are_slowed_for_each_address() {
    let simulated =
        &mut Simulated::new("limits = { address_allowance_accounts = 1, allowance_percent = 6 }");
    let lines = [(); 2].map(|()| simulated.connect_to(ANGEN_PLAIN));
    let pings = vec![frame("system/ping", json!({})); 50].join("\n");
    lines.iter().for_each(|&line| simulated.send(line, &pings));
    assert_eq!(lines.map(|line| simulated.read(line).len()), [50, 24]);
    simulated.wait(seconds(20));
    assert_eq!(simulated.read(lines[1]).len(), 26);
}

#[test]
fn requests_and_websocket_frames_are_slowed_in_the_same_way() {
    let simulated =
        &mut Simulated::new("limits = { address_allowance_accounts = 1, allowance_percent = 6 }");
    let [socket, http] = [LIVEVIEW, ANGEN_HTTP].map(|listener| simulated.connect_to(listener));
    let upgrade = "GET / HTTP/1.1\r\nHost: h\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
                   Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
    simulated.server.write(socket, upgrade.as_bytes());
    simulated.server.write(socket, &masked(Opcode::Ping, b"echo", [0; 4]).repeat(100));
    simulated.server.write(http, &b"GET /none HTTP/1.1\r\nHost: h\r\n\r\n".repeat(5));
    let answers = |simulated: &mut Simulated| {
        [(socket, "echo"), (http, "HTTP/1.1")].map(|(line, mark)| {
            String::from_utf8_lossy(&simulated.server.read(line)).matches(mark).count()
        })
    };
    assert_eq!(answers(simulated), [73, 1]);
    let newcomer = simulated.connect_to(ANGEN_HTTP);
    simulated.server.write(newcomer, b"GET /none HTTP/1.1\r\nHost: h\r\n\r\n");
    assert!(simulated.server.read(newcomer).is_empty());
    simulated.wait(seconds(9));
    assert_eq!(answers(simulated), [27, 4]);
    assert!(!simulated.server.read(newcomer).is_empty());
}

#[test]
fn the_hosts_at_one_address_share_a_days_matches() {
    let config = "limits = { address_allowance_accounts = 1, allowance_percent = 100000 }";
    let (mut game, [ada, bob]) = Virtual::with_players(config);
    let opened =
        [&ada, &bob].map(|host| (0..600).filter(|_| game.try_to_host(host, "")[0] == 0).count());
    assert_eq!(opened, [600, 400]);
}

#[test]
fn a_lobbys_password_cannot_be_guessed_quickly() {
    let simulated = &mut Simulated::seeded("", &["ada", "bob"]);
    let [ada, bob] = ["ada", "bob"].map(|name| simulated.log_in_by_token(name));
    simulated.send(ada, "OPENBATTLE 0 0 secret 1 16 1 0 1 e\tv\tm\tt\tg");
    simulated.send(bob, &"JOINBATTLE 1 guess\n".repeat(100));
    simulated.wait(seconds(10));
    let tries =
        simulated.read(bob).iter().filter(|line| line.starts_with("JOINBATTLEFAILED")).count();
    assert_eq!(tries, 15);
}

#[test]
fn the_address_with_most_logins_waiting_loses_its_places() {
    let simulated = &mut Simulated::seeded("limits.login_queue = 4", &["ada", "bob"]);
    simulated.server.set_stalled(0, true);
    let lines = [
        (1, "ada"),
        (1, "ada"),
        (1, "ada"),
        (1, "ada"),
        (1, "ada"),
        (1, "ada"),
        (1, "ada"),
        (2, "bob"),
    ]
    .map(|(host, name)| {
        // All on the second shard, so that they reach the home together and in order.
        (simulated.host, simulated.shards) = (host, 1..2);
        simulated.log_in(name)
    });
    simulated.server.set_stalled(0, false);
    simulated.wait(seconds(1));
    let answers = lines.map(|line| simulated.read(line).remove(1));
    assert_eq!(answers[7], "ACCEPTED bob");
    assert_eq!(answers.iter().filter(|answer| answer.contains("busy")).count(), 3, "{answers:?}");
}

#[test]
fn a_large_room_hears_of_a_crowds_departure_in_order_and_together() {
    let names = numbered(300);
    let simulated = &mut seeded("limits.exempt_addresses = ['192.0.2.1']", &names);
    let crowd = Vec::from_iter(names[1..].iter().map(|name| member(simulated, name)));
    let watcher = simulated.log_in_by_token("p0");
    simulated.ask(watcher, "JOIN hub");
    for &line in &crowd[..200] {
        simulated.send(line, &frame("connections/disconnect", json!({})));
    }
    simulated.log_in_by_token("p1");
    simulated.wait(seconds(1));
    let told = simulated.read(watcher);
    assert_eq!(told[..3], ["LEFT hub p1", "REMOVEUSER p1", "ADDUSER p1 ?? 2 test"]);
    let kinds = Vec::from_iter(told[4..].iter().map(|line| line.split(' ').next().unwrap()));
    assert_eq!(kinds, [["LEFT"; 199], ["REMOVEUSER"; 199]].concat());
    assert_eq!(simulated.ask(watcher, "CHANNELS")[0], "CHANNEL hub 100");
}

#[test]
fn one_addresss_lobbies_cannot_push_others_off_the_list() {
    let names = numbered(21);
    let simulated = &mut seeded("", &names);
    let hosts = Vec::from_iter(names.iter().enumerate().map(|(index, name)| {
        simulated.host = if index < 20 { 1 } else { 2 };
        let host = simulated.gamer(name);
        simulated.get(host.line, "lobby/open", json!({ "name": name }), "lobby/opened");
        host
    }));
    let list = simulated.get(
        hosts[0].line,
        "lobby/query",
        json!({ "filters": {}, "limit": 9 }),
        "lobby/list",
    );
    assert_eq!([&list["lobbies"][7]["name"], &list["lobbies"][8]["name"]], ["p7", "p20"]);
}

#[test]
fn a_lobby_that_is_not_public_is_only_for_party_friends_and_those_with_its_password() {
    let simulated = &mut Simulated::seeded("", &["ada", "bob", "cat", "dan"]);
    let [ada, bob, cat, dan] = ["ada", "bob", "cat", "dan"].map(|name| simulated.gamer(name));
    let id =
        simulated.get(ada.line, "lobby/open", json!({ "name": "a" }), "lobby/opened")["lobby_id"]
            .take();
    simulated.ok(ada.line, "lobby/change", json!({ "public?": false }));
    simulated.form_party(&ada, &bob);
    simulated.ok(ada.line, "social/request_friend", json!({ "user_id": cat.id }));
    simulated.ok(cat.line, "social/accept_friend", json!({ "user_id": ada.id }));
    let listed = [&ada, &bob, &dan].map(|one| {
        let list = simulated.get(one.line, "lobby/query", json!({ "filters": {} }), "lobby/list");
        list["lobbies"].as_array().unwrap().len()
    });
    assert_eq!(listed, [1, 1, 0]);
    simulated.fails(dan.line, "lobby/join", json!({ "id": id }), "No lobby");
    for one in [&bob, &cat] {
        simulated.get(one.line, "lobby/join", json!({ "id": id }), "lobby/joined");
    }
    simulated.ok(ada.line, "lobby/change", json!({ "password": "word" }));
    simulated.get(dan.line, "lobby/join", json!({ "id": id, "password": "word" }), "lobby/joined");
}

#[test]
fn a_hidden_advert_with_a_password_is_shown_only_to_its_peers_and_invitees() {
    let (mut game, [host, invitee, stranger]) = Virtual::with_players("");
    let id = game.host(&host, "visible=0&passworded=1&password=word");
    let invitation = format!("gatheringid={id}&inviteeid={}&gatheringpassword=word", invitee.id);
    game.succeeds(&host, "invitation/extendInvitation", &invitation);
    let shown = [&host, &invitee, &stranger].map(|player| {
        let answer =
            game.succeeds(player, "advertisement/getAdvertisements", &format!("match_ids=[{id}]"));
        answer[1].as_array().unwrap().len()
    });
    assert_eq!(shown, [1, 1, 0]);
}
