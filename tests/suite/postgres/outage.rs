//! A real server whose PostgreSQL is killed.

use muster::matrix::Channel::Reliable;
use muster_model::{StoreError, query};
use serde_json::json;

use super::{directory, meet, pair, serve, spooled, wins};
use crate::support::live::{LiveLobby, LiveMatrix};
use crate::support::postgres::{Postgres, take_over};
use crate::support::until;

#[test]
fn changes_are_refused_while_rooms_play_on_and_are_rated_afterwards() {
    let Some(mut postgres) = Postgres::start() else { return };
    let directory = directory();
    let server = serve(&directory, &postgres.url()).unwrap();
    let mut players = pair(&server);
    let mut lobbies = ["ada", "bob"].map(|name| {
        let mut lobby = LiveLobby::connect(server.listener("spring"));
        lobby.send(&format!("REGISTER {name} secret\nLOGIN {name} secret 0 * test"));
        lobby.wait_for("LOGININFOEND");
        lobby
    });
    let put = |client: &mut LiveLobby| {
        client.try_call("account/put_settings", json!({ "settings": { "a": 1 } })).unwrap()
    };

    postgres.kill();
    let reason = "The server could not store the change; try again later";
    assert_eq!(put(&mut players[0])["message"]["reason"], reason);
    lobbies.iter_mut().for_each(|lobby| lobby.send("c.matchmaking.join_queue duel"));
    let mut gamers = lobbies.each_mut().map(|lobby| {
        let line = lobby.wait_for("s.matchmaking.match_room");
        LiveMatrix::connect(server.listener("matrix"), line.split('\t').nth(2).unwrap())
    });
    for gamer in &mut gamers {
        gamer.send(Reliable, b"\x03\x00\x00");
        gamer.wait_for(|message| message == b"\x83\x01");
    }
    let report = meet(&mut players);
    assert_eq!(players[1].try_call("rating/report", report).unwrap()["name"], "system/success");
    assert!(spooled(&directory) > 0 && wins(&mut players[0]) == 0);

    postgres.restart();
    until(|| spooled(&directory) == 0);
    assert_eq!(put(&mut players[0])["name"], "system/success");
    assert_eq!(wins(&mut players[0]), 1);
    while !lobbies[0].wait_for("s.rating.result").contains("settled") {}
    assert_eq!(postgres.query("SELECT state FROM matches"), ["2", "2"]);
    assert_eq!(postgres.query("SELECT count(*), max(wins) FROM rating_history"), ["4|1"]);
}

#[test]
fn kept_results_outlive_the_server_and_count_once_however_often_they_are_delivered() {
    let Some(mut postgres) = Postgres::start() else { return };
    let directory = directory();
    let server = serve(&directory, &postgres.url()).unwrap();
    let mut players = pair(&server);
    let mut host = LiveLobby::angen(&server, "host");
    postgres.kill();
    let report = meet(&mut players);
    players[1].call("rating/report", report);
    host.call("lobby/open", json!({ "name": "x" }));
    let end = json!({ "winning_team": 7, "ended_normally?": true, "players": {} });
    for (name, command) in [
        ("lobby/update_client", json!({ "player?": true })),
        ("lobby/match_start", json!({})),
        ("lobby/match_end", end),
    ] {
        assert_eq!(host.try_call(name, command).unwrap()["name"], "system/success");
    }
    drop(server);

    let spool = std::fs::read_dir(directory.path().join("data/spool")).unwrap();
    let paths = spool.map(|entry| entry.unwrap().path());
    let files = Vec::from_iter(paths.map(|path| (std::fs::read(&path).unwrap(), path)));
    postgres.restart();
    for _ in 0..2 {
        files.iter().for_each(|(contents, path)| std::fs::write(path, contents).unwrap());
        let mut server = serve(&directory, &postgres.url()).unwrap();
        until(|| spooled(&directory) == 0);
        assert_eq!(wins(&mut LiveLobby::angen(&server, "winner")), 1);
        assert_eq!(postgres.query("SELECT count(*), max(winning_team) FROM matches"), ["2|7"]);
        assert_eq!(postgres.query("SELECT count(*) FROM rating_history"), ["2"]);
        assert!(server.terminate().success());
    }
}

#[test]
fn a_restart_between_requests_goes_unnoticed_and_a_statement_that_hangs_is_given_up() {
    let Some(mut postgres) = Postgres::start() else { return };
    let directory = directory();
    let mut store = take_over(&postgres.url(), directory.path());
    postgres.restart();
    assert!(store.ask(query::Probe {}).is_ok());

    postgres.query(
        "CREATE FUNCTION hang() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3600); END';
         CREATE TRIGGER hang BEFORE UPDATE ON probes EXECUTE FUNCTION hang()",
    );
    assert_eq!(store.ask(query::Probe {}).err(), Some(StoreError::Failed));
    postgres.query("DROP TRIGGER hang ON probes");
    assert!(store.ask(query::Probe {}).is_ok());
    assert_eq!(postgres.query("SELECT count FROM probes"), ["2"]);
}

#[test]
fn spooled_results_show_in_the_metrics_and_at_a_stop() {
    let Some(mut postgres) = Postgres::start() else { return };
    let directory = directory();
    let mut server = serve(&directory, &postgres.url()).unwrap();
    let mut players = pair(&server);
    postgres.kill();
    let report = meet(&mut players);
    players[1].call("rating/report", report);
    let mut scraper = LiveLobby::connect(server.listener("admin"));
    scraper.send("GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r");
    for name in ["muster_spool_bytes ", "muster_spool_files "] {
        assert_ne!(scraper.wait_for(name).strip_prefix(name), Some("0"));
    }
    assert!(server.terminate().success());
    assert!(server.log().contains("data/spool are not in the database yet"), "{}", server.log());
}
