use muster::matrix::Channel::Reliable;
use muster::server::Control;
use serde_json::json;

use super::{NAMES, mesh};
use crate::liveview::bench::{self, Bench};
use crate::rlink::client::{Backend, Virtual, post};
use crate::support::mesh::Mesh;
use crate::support::{millis, seconds};

pub const INSTANT: &str = "[[queues]]\nid = 1\nname = 'duel'\nready_seconds = 0\n[[queues]]\nid = 2\nname = 'doubles'\nteam_size = 2\n";

#[test]
fn players_on_different_nodes_chat_and_are_matched_and_the_relay_stays_on_one() {
    let (mesh, mut simulated) = mesh(INSTANT);
    let [ada, bob] =
        [(1, "ada"), (2, "bob")].map(|(node, name)| mesh.gamer(&mut simulated, node, name));
    assert_eq!(
        simulated.get(ada.line, "system/nodes", json!({}), "system/nodes")["nodes"],
        json!(["muster-1", "muster-2", "muster-3"])
    );
    mesh.go_to(&mut simulated, 0);
    let eve = simulated.log_in("eve");
    assert!(simulated.read(eve).iter().any(|line| line.starts_with("ADDUSER bob")));
    simulated.ok(
        bob.line,
        "communication/send_direct_message",
        json!({ "to_id": uuid::Uuid::from_u128(3 << 64), "content": "hello" }),
    );
    assert_eq!(simulated.read(eve), ["SAIDPRIVATE bob hello"]);

    [&ada, &bob].into_iter().for_each(|gamer| simulated.queue(gamer, "duel"));
    let [(one, _), (other, _)] = [&ada, &bob].map(|gamer| mesh.enter_room(&mut simulated, gamer));
    mesh.wire.borrow_mut().is_down = true;
    simulated.say(one, Reliable, b"\0\0ping");
    simulated.wait(millis(100));
    assert!(simulated.network.gamers[other].received.last().unwrap().1.ends_with(b"ping"));
}

#[test]
fn rooms_go_to_the_players_region_and_then_by_load_but_not_to_a_node_that_stops() {
    let config = |node| {
        format!(
            "cluster = {{ regions = ['eu', 'us'], region = '{}' }}\n{INSTANT}",
            ["us", "eu", "eu"][node]
        )
    };
    let (mesh, mut simulated) = Mesh::start(config, &NAMES);
    let gamers = NAMES.map(|name| mesh.gamer(&mut simulated, 0, name));
    let mut place = |pair: usize, us: u32, drains: Option<usize>| {
        drains.map(|node| mesh.control(&mut simulated, node, Control::drain));
        for gamer in &gamers[2 * pair..][..2] {
            simulated.ok(
                gamer.line,
                "matchmaking/set_preferences",
                json!({ "pings": { "eu": 50, "us": us } }),
            );
            simulated.queue(gamer, "duel");
        }
        simulated.wait(seconds(40));
        mesh.enter_room(&mut simulated, &gamers[2 * pair]).1
    };
    assert_eq!(
        [place(0, 90, None), place(1, 90, None), place(2, 20, None), place(2, 20, Some(0))],
        [1, 2, 0, 1]
    );
}

#[test]
fn lost_messages_and_a_short_outage_only_delay() {
    let (mesh, mut simulated) = mesh("");
    mesh.go_to(&mut simulated, 1);
    let ada = simulated.log_in_by_token("ada");
    mesh.go_to(&mut simulated, 2);
    let bob = simulated.log_in_by_token("bob");
    simulated.settle_in([ada, bob]);
    mesh.wire.borrow_mut().loss = 0.2;
    simulated
        .send(ada, &String::from_iter((0..50).map(|number| format!("SAYPRIVATE bob {number}\n"))));
    simulated.wait(seconds(2));
    mesh.wire.borrow_mut().is_down = true;
    simulated.wait(seconds(20));
    mesh.wire.borrow_mut().is_down = false;
    simulated.wait(seconds(60));
    assert_eq!(
        simulated.read(bob),
        Vec::from_iter((0..50).map(|number| format!("SAIDPRIVATE ada {number}")))
    );
    let wire = mesh.wire.borrow();
    assert!(wire.count("cluster_gaps") > 0 && wire.count("cluster_links_lost") == 0);
}

#[test]
fn an_rlink_session_works_through_any_node_and_ends_with_its_own() {
    let (mesh, simulated) = mesh("");
    let mut game = Virtual::on(simulated);
    let [mut host, guest] = [1, 2].map(|node| {
        mesh.go_to(&mut game.simulated, node);
        game.log_in(node as u32, "")
    });
    mesh.go_to(&mut game.simulated, 0);
    host.socket = game.open_socket(&host.session);
    let id = game.automatch(&[&host, &guest], "");
    assert_eq!([&host, &guest].map(|player| game.report_win(player, &id, [&host, &guest])), [0, 0]);
    assert!(game.push(&host, "GameResultNotificationMessage").is_some());

    mesh.freeze(&mut game.simulated, 1, true);
    let request = post("/game/advertisement/leave", &format!("sessionID={}", host.session));
    let line = game.begin(&request);
    game.simulated.wait(seconds(4));
    assert_eq!([game.answer(line).unwrap().0, game.send(&request).0], [401, 401]);
    assert!(game.simulated.server.is_closed(game.line(host.socket)));
}

#[test]
fn every_node_gives_the_launcher_the_same_id() {
    let (mesh, simulated) = mesh("");
    let mut game = Virtual::on(simulated);
    let ids = [0, 1, 2].map(|node| {
        mesh.go_to(&mut game.simulated, node);
        let line = game.begin(&post("/test", ""));
        let answer = String::from_utf8(game.simulated.server.read(line)).unwrap();
        let id = answer.lines().find_map(|line| line.strip_prefix("X-Id: "));
        id.unwrap().parse::<uuid::Uuid>().unwrap()
    });
    assert_eq!((ids[0].get_version_num(), ids), (4, [ids[0]; 3]));
}

#[test]
fn a_stream_is_watched_from_any_node_and_closes_while_its_own_is_away() {
    let (mesh, simulated) = mesh(&bench::config(""));
    let mut bench = Bench { simulated, sockets: Vec::new() };
    mesh.go_to(&mut bench.simulated, 1);
    let producer = bench.producer(bench::PASSWORD);
    bench.send(producer, &bench::opening("7", false, true));
    bench.wait(millis(50));
    mesh.go_to(&mut bench.simulated, 2);
    let viewer = bench.viewer("ada");
    let opening = ["UpdateMissionInfo#7", "UpdateLobbyInfo#7"];
    assert_eq!(bench.ask(viewer, "subscribe", json!(["7"])), opening);
    bench.send(producer, &bench::line(Some("7"), "New.Tick", json!([1])));
    assert_eq!(bench.heard(viewer), ["Tick[1]"]);

    mesh.freeze(&mut bench.simulated, 1, true);
    bench.wait(seconds(4));
    assert_eq!(bench.heard(viewer), ["CloseLobby#7[]"]);
    mesh.freeze(&mut bench.simulated, 1, false);
    bench.wait(seconds(1));
    assert_eq!(bench.heard(viewer), [&[r#"CreateLobby["7"]"#], &opening[..]].concat());
    assert_eq!(bench.ask(viewer, "subscribe", json!(["7"])), opening);
}
