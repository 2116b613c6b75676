//! Planned stops, and what the next start makes of them.

use std::process::Command;

use muster::server::{Control, ResumeState};
use serde_json::json;
use tempfile::TempDir;

use crate::admin::Operated;
use crate::rlink::client::{Backend, PARTY, Real};
use crate::support::process::{MUSTER, Process};
use crate::support::simulated::Simulated;
use crate::support::{millis, seconds, skips};

const NAMES: [&str; 5] = ["ada", "bob", "cat", "dan", "eve"];
const OPEN: &str = "OPENBATTLE 0 0 * 8452 16 -123 2 -456 Spring\t105\tDelta\tAll welcome\tBAR";
/// What format 1 wrote for `busy_world`. Every later release must go on from it.
const FORMAT_1: &str = include_str!("format_1.json");

/// Ada and Bob wait as a party in Ada's lobby, and Eve has joined Dan's battle.
fn busy_world() -> (TempDir, String) {
    let directory = tempfile::tempdir().unwrap();
    let mut simulated = Simulated::lasting("", &NAMES, directory.path(), None);
    let [ada, bob] = ["ada", "bob"].map(|name| simulated.gamer(name));
    simulated.form_party(&ada, &bob);
    simulated.get(ada.line, "lobby/open", json!({ "name": "Ada's" }), "lobby/opened");
    simulated.queue(&ada, "doubles");
    let [dan, eve] = ["dan", "eve"].map(|name| simulated.log_in_with(name, "sp"));
    simulated.send(dan, &format!("{OPEN}\nSETSCRIPTTAGS game/a=1"));
    simulated.send(eve, "JOINBATTLE 2\nMYBATTLESTATUS 4195394 7");
    simulated.wait(seconds(50));
    simulated.control(Control::drain);
    let resumption = simulated.control(Control::wind_down).unwrap().unwrap();
    (directory, serde_json::to_string(&resumption).unwrap())
}

fn restart(directory: &TempDir, resumption: &str, seconds_later: u64) -> Simulated {
    let resumption: ResumeState = serde_json::from_str(resumption).unwrap();
    let mut simulated = Simulated::lasting("", &[], directory.path(), Some(resumption));
    simulated.server.set_wall_clock(std::time::UNIX_EPOCH + seconds(50 + seconds_later));
    simulated
}

#[test]
fn players_return_to_their_party_lobby_battle_and_place_in_the_queue() {
    let (directory, written) = busy_world();
    for resumption in [&written, FORMAT_1] {
        let mut simulated = restart(&directory, resumption, 10);
        let ada = simulated.gamer("ada");
        let names = simulated.names(ada.line);
        assert!(
            ["party/updated", "lobby/joined"]
                .iter()
                .all(|name| names.contains(&(*name).to_owned())),
            "{names:?}"
        );
        assert!(!simulated.is_queued(&ada));
        simulated.gamer("bob");
        assert_eq!(simulated.pushes(ada.line, "matchmaking/requeued").len(), 1);
        assert_eq!(
            simulated.get(ada.line, "matchmaking/why", json!({}), "matchmaking/waits")["waits"][0]
                ["waited_seconds"],
            60
        );

        let eve = simulated.log_in_with("eve", "sp");
        assert!(!simulated.read(eve).concat().contains("BATTLEOPENED 2"));
        let dan = simulated.log_in_with("dan", "sp");
        let [host_hears, member_hears] = [dan, eve].map(|line| simulated.read(line).join("\n"));
        for (heard, expected) in [
            (host_hears, ["OPENBATTLE 2", "JOINEDBATTLE 2 eve"]),
            (member_hears, ["JOINBATTLE 2", "SETSCRIPTTAGS game/a=1"]),
        ] {
            assert!(
                expected
                    .iter()
                    .chain(&["CLIENTBATTLESTATUS eve 4195394 7"])
                    .all(|line| heard.contains(line)),
                "{heard}"
            );
        }
    }
}

#[test]
fn whoever_is_late_starts_afresh_and_holds_nobody_up() {
    let (directory, resumption) = busy_world();
    let mut simulated = restart(&directory, &resumption, 100);
    let bob = simulated.gamer("bob");
    simulated.wait(seconds(21));
    simulated.queue(&bob, "duel");
    drop(simulated);

    let mut simulated = restart(&directory, &resumption, 121);
    let ada = simulated.gamer("ada");
    assert_eq!(simulated.names(ada.line), [""; 0]);
    assert!(simulated.client(&ada)["lobby_id"].is_null());
}

#[test]
fn a_drain_starts_no_match_and_gives_rooms_a_deadline() {
    let mut simulated = Simulated::seeded("stop.drain_seconds = 300", &NAMES);
    let lines @ [ada, bob, cat, dan] =
        ["ada", "bob", "cat", "dan"].map(|name| simulated.log_in(name));
    lines.iter().for_each(|&line| simulated.send(line, "c.matchmaking.join_queue duel"));
    [ada, bob, cat].iter().for_each(|&line| simulated.send(line, "c.matchmaking.ready"));
    let ticket = simulated.new_ticket(ada).unwrap();
    let gamer = simulated.enter(&ticket);

    assert_eq!(simulated.control(Control::drain), seconds(300));
    simulated.wait(millis(50));
    assert_eq!(simulated.network.gamers[gamer].received.last().unwrap().1, [0x84, 44, 1]);
    simulated.send(dan, "c.matchmaking.ready");
    simulated.wait(seconds(20));
    let heard = simulated.read(dan).join("\n");
    assert!(
        heard.contains("match_cancelled")
            && heard.contains("SERVERMSG The server is stopping within 300 s"),
        "{heard}"
    );
    assert!(heard.matches("ready_check").count() == 1 && !heard.contains("match_room"), "{heard}");
    assert!(simulated.control(Control::has_rooms));
}

#[test]
fn rlink_sessions_and_lobbies_outlast_a_restart_with_other_cores() {
    for io in skips::drivers() {
        let mut game = Real::start("", &[&format!("--io={io}")]);
        let [mut host, guest, other] = [1, 2, 3].map(|number| game.log_in(number, ""));
        let (lobby, party) = (game.host(&host, ""), game.host(&other, PARTY));
        assert_eq!(game.join(&guest, &lobby, "")[0], 0);
        assert!(game.server.terminate().success());

        game.server =
            Process::start(Command::new(MUSTER), game.directory.path(), &["--cores=1"]).unwrap();
        assert!(!game.directory.path().join("data/resume.json").exists());
        host.socket = game.open_socket(&host.session);
        game.succeeds(
            &guest,
            "party/sendMatchChat",
            &format!("match_id={lobby}&message=back&to_profile_ids=[{}]", host.id),
        );
        assert!(game.push(&host, "MatchReceivedChatMessage").unwrap().to_string().contains("back"));
        assert_eq!(game.invite(&other, &party, &guest), 0);
    }
}

#[test]
fn a_stop_closes_a_recording_and_a_damaged_hand_over_stops_no_start() {
    let config = "stop.drain_seconds = 0\n[[queues]]\nid = 1\nname = 'duel'\nready_seconds = 0\nrecord = true";
    let mut own = Operated::start(config);
    let mut gamers = ["ada", "bob"].map(|name| own.gamer(name));
    gamers
        .iter_mut()
        .for_each(|gamer| _ = gamer.call("matchmaking/join_queue", json!({ "queue_id": "duel" })));
    gamers[0].next_push("lobby/match_start");
    assert!(own.server.terminate().success());
    assert!(gamers[0].next_push("system/notice").is_some());
    let files = Vec::from_iter(
        std::fs::read_dir(own.path("data/recordings")).unwrap().map(|entry| entry.unwrap().path()),
    );
    assert!(matches!(&files[..], [file] if file.extension().unwrap() == "vtgr"), "{files:?}");

    std::fs::write(own.path("data/resume.json"), "{").unwrap();
    own.server = Process::start(Command::new(MUSTER), own.directory.path(), &[]).unwrap();
    assert!(own.server.log().contains("start empty"));
    assert_eq!(own.json("recordings").as_array().unwrap().len(), 1);
}

#[test]
fn a_database_of_format_1_is_upgraded_whole() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::create_dir(directory.path().join("data")).unwrap();
    rusqlite::Connection::open(directory.path().join("data/muster.db"))
        .unwrap()
        .execute_batch(concat!(
            include_str!("../../../src/store/migrations/001.sql"),
            include_str!("format_1.sql")
        ))
        .unwrap();
    let server = Process::start(Command::new(MUSTER), directory.path(), &[]).unwrap();
    let own = Operated { server, directory };
    assert_eq!(own.call("", "sign-in", json!({ "name": "ada", "password": "long secret" })).0, 200);
    assert_eq!(
        [&own.json("ratings bob")[0]["losses"], &own.json("calibration duel")["matches"]],
        [1, 1]
    );
    assert_eq!(own.json("reports")[0]["comment"], "rude");
}
