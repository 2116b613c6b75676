//! Durability, with the real binary and a real database.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rusqlite::Connection;
use serde_json::json;
use tempfile::TempDir;

use crate::support::live::LiveLobby;
use crate::support::postgres::Postgres;
use crate::support::process::{MUSTER, Process};

const CONFIG: &str =
    "ports.angen_plain = 0\nangen = { load_test_logins = true, commands_per_minute = 10000000 }";

fn home() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("muster.toml"), CONFIG).unwrap();
    directory
}

fn start(directory: &TempDir) -> Result<Process, String> {
    Process::start(Command::new(MUSTER), directory.path(), &["--config=muster.toml"])
}

fn database(directory: &TempDir) -> Connection {
    Connection::open(directory.path().join("data/muster.db")).unwrap()
}

/// Hosts matches and counts them in its settings, until the server is killed. Returns the last
/// number whose result was acknowledged, and the last whose setting was.
fn play_until_killed(mut host: LiveLobby, first: i64, progress: &AtomicU64) -> [i64; 2] {
    let mut acknowledged = [first - 1; 2];
    let mut step = |name, command| {
        host.try_call(name, command)
            .map(|reply| assert_eq!(reply["name"], "system/success", "{reply}"))
    };
    let _: Option<()> = (first..).try_for_each(|number| {
        step("lobby/match_start", json!({}))?;
        step(
            "lobby/match_end",
            json!({ "winning_team": number, "ended_normally?": true, "players": {} }),
        )?;
        acknowledged[0] = number;
        step("account/put_settings", json!({ "settings": { "count": number } }))?;
        acknowledged[1] = number;
        progress.fetch_add(1, Relaxed);
        Some(())
    });
    acknowledged
}

#[test]
fn what_was_acknowledged_survives_being_killed_under_load() {
    let directory = home();
    let count = |sql: &str| database(&directory).query_row(sql, [], |row| row.get(0)).unwrap();
    kill_under_load(|| start(&directory).unwrap(), count);
}

#[test]
fn what_postgresql_acknowledged_survives_being_killed_under_load() {
    let Some(postgres) = Postgres::start() else { return };
    let directory = home();
    let config = format!("{CONFIG}\nstore.url = {:?}", postgres.url());
    std::fs::write(directory.path().join("muster.toml"), config).unwrap();
    start(&directory).unwrap();
    let restart = || {
        // Saves waiting for the lease of the one that was killed.
        postgres.query("UPDATE lease SET expires_at = NULL");
        start(&directory).unwrap()
    };
    kill_under_load(restart, |sql| postgres.query(sql)[0].parse().unwrap());
}

fn kill_under_load(start: impl Fn() -> Process, count: impl Fn(&str) -> i64) {
    const HOSTS: i64 = 8;
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..6 {
        let (server, progress, first) = (start(), AtomicU64::new(0), round * 1_000_000 + 1);
        let acknowledged = std::thread::scope(|scope| {
            let threads = Vec::from_iter((0..HOSTS).map(|number| {
                let (mut host, progress) =
                    (LiveLobby::angen(&server, &format!("host{number}")), &progress);
                host.call("lobby/open", json!({ "name": "x" }));
                host.call("lobby/update_client", json!({ "player?": true }));
                scope.spawn(move || play_until_killed(host, first, progress))
            }));
            let target = progress.load(Relaxed) + random.u64(20..100);
            while progress.load(Relaxed) < target
                && !threads.iter().any(|thread| thread.is_finished())
            {
                std::thread::yield_now();
            }
            drop(server);
            Vec::from_iter(threads.into_iter().map(|thread| thread.join().unwrap()))
        });

        let server = start();
        for (number, [result, setting]) in (0..).zip(acknowledged) {
            let settings = LiveLobby::angen(&server, &format!("host{number}"))
                .call("account/get_settings", json!({}));
            assert!(
                setting < first
                    || (setting..=setting + 1)
                        .contains(&settings["settings"]["count"].as_i64().unwrap())
            );
            let stored = count(&format!(
                "SELECT count(*) FROM matches JOIN match_players ON match_id = id
                 WHERE user_id = {number} + 1 AND winning_team BETWEEN {first} AND {result}"
            ));
            assert_eq!(stored, result - first + 1, "round {round}, host {number}");
        }
    }
}

/// A limit on file size fails writes as a full disk does, and needs no privileges.
#[test]
fn a_full_disk_refuses_changes_and_keeps_serving_reads() {
    let directory = home();
    let command = Process::after_shell("ulimit -f 1000", MUSTER);
    let server = Process::start(command, directory.path(), &["--config=muster.toml"]).unwrap();
    let mut client = LiveLobby::angen(&server, "ada");
    let mut put = |number: u32| {
        client.try_call(
            "account/put_settings",
            json!({ "settings": { "n": number, "filler": number.to_string().repeat(3000) } }),
        )
    };
    let (refused, reply) = (1..1000)
        .map(|number| (number, put(number).unwrap()))
        .find(|(_, reply)| reply["name"] != "system/success")
        .unwrap();
    assert_eq!(
        reply["message"]["reason"],
        "The server could not store the change; try again later"
    );
    assert_eq!(client.call("account/get_settings", json!({}))["settings"]["n"], refused - 1);
    server.wait_for_log("the database refused a request");

    drop(server);
    let server = start(&directory).unwrap();
    let mut client = LiveLobby::angen(&server, "ada");
    assert_eq!(client.call("account/get_settings", json!({}))["settings"]["n"], refused - 1);
}

#[test]
fn a_held_newer_or_corrupt_database_is_refused_by_name_and_left_untouched() {
    let directory = home();
    let path = directory.path().join("data/muster.db");
    let assert_refused = |problem: &str| {
        let (before, log) = (std::fs::read(&path).unwrap(), start(&directory).err().unwrap());
        assert!(log.contains("data/muster.db") && log.contains(problem), "{log}");
        assert!(std::fs::read(&path).unwrap() == before);
    };
    let mut server = start(&directory).unwrap();
    LiveLobby::angen(&server, "ada");
    assert_refused("another server holds it");
    assert!(server.terminate().success());
    let sound = std::fs::read(&path).unwrap();

    database(&directory).pragma_update(None, "user_version", 99).unwrap();
    assert_refused("format 99, from a newer version");
    database(&directory).pragma_update(None, "application_id", 1).unwrap();
    assert_refused("another program");
    let scribbled = [&sound[..4096], &[0xAB; 4096], &sound[8192..]].concat();
    for damaged in [&scribbled[..], &sound[..sound.len() / 2], b"x", &[7; 5000]] {
        std::fs::write(&path, damaged).unwrap();
        assert_refused("corrupt");
    }
}

fn admin(directory: &Path, arguments: &str) -> Result<(), String> {
    let output = Command::new(MUSTER)
        .arg("admin")
        .args(arguments.split(' '))
        .arg("--data-dir")
        .arg(directory.join("data"))
        .output()
        .unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8(output.stderr).unwrap()) }
}

#[test]
fn accounts_roles_and_tokens_outlast_a_restart_and_no_file_shows_a_secret() {
    let directory = home();
    assert!(admin(directory.path(), "grant ada bot").unwrap_err().contains("no running server"));
    let server = start(&directory).unwrap();
    let mut client = LiveLobby::connect(server.listener("angen_plain"));
    let account =
        json!({ "name": "ada", "email": "a@b", "password": "password", "user_agent": "test" });
    client.call("account/register", account.clone());
    let token = client.call("auth/get_token", account)["token"].take();
    assert_eq!(admin(directory.path(), "grant ada bot"), Ok(()));
    assert!(
        admin(directory.path(), "grant bob bot")
            .unwrap_err()
            .contains("no account is named \"bob\"")
    );
    assert!(
        admin(directory.path(), "grant ada king").unwrap_err().contains("expected bot, service")
    );

    let data = directory.path().join("data");
    let secrets = [
        token["identifier_code"].as_str().unwrap(),
        token["renewal_code"].as_str().unwrap(),
        "X03MO1qnZdYdgyfeuILPmQ==",
    ];
    for path in
        std::fs::read_dir(&data).unwrap().map(|entry| entry.unwrap().path()).chain([data.clone()])
    {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        let contents = String::from_utf8_lossy(&std::fs::read(&path).unwrap_or_default())
            .into_owned()
            + &server.log();
        assert!(!secrets.iter().any(|secret| contents.contains(secret)), "{path:?}");
    }

    let certificate = std::fs::read(data.join("certificate.pem")).unwrap();
    drop(server);
    let server = start(&directory).unwrap();
    let mut spring = LiveLobby::connect(server.listener("spring"));
    spring.send(&format!("c.user.login {}\ttest", secrets[0]));
    assert_eq!(spring.wait_for("CLIENTSTATUS"), "CLIENTSTATUS ada 64");
    assert_eq!(admin(directory.path(), "ban ada --minutes 5"), Ok(()));
    assert_eq!(spring.wait_for("s.system"), "s.system.disconnect Banned account");
    assert!(std::fs::read(data.join("certificate.pem")).unwrap() == certificate);
}
