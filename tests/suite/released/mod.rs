//! Files that the release with database format 2 wrote. `format-2.zip` holds:
//!
//! - `stopped`, a data directory after a planned stop, and `backup`, its backup. Ada has beaten her
//!   friend Bob, Fay is banned, Warden is an admin, and a stream was recorded. Cat and Dan wait as a
//!   party, Eve has a battle open, and `rlink-session` names the session of an RLink player.
//! - `crashed`, the same directory after a kill while a second stream was being recorded.
//! - `postgres.sql`, a dump of the same accounts and match, and `spooling`, that server's directory.
//!   Ada won again while PostgreSQL was away.

use std::collections::BTreeMap;
use std::process::Command;

use muster::store::{InheritedStore, NodeRegistry, Store};
use muster_model::Secret;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::admin::Operated;
use crate::support::live::LiveLobby;
use crate::support::postgres::Postgres;
use crate::support::process::{MUSTER, Process};
use crate::support::until;

const CONFIG: &str = "
    ports.rlink_plain = 0
    queues = [{ id = 1, name = 'duel' }, { id = 2, name = 'doubles', team_size = 2 }]";

/// The sorted values of each `table.column`.
type Columns = BTreeMap<String, Vec<String>>;

/// `data` names the folder that becomes the data directory.
fn unpack(data: Option<&str>) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let archive = std::io::Cursor::new(include_bytes!("format-2.zip"));
    zip::ZipArchive::new(archive).unwrap().extract(&directory).unwrap();
    if let Some(name) = data {
        std::fs::rename(directory.path().join(name), directory.path().join("data")).unwrap();
    }
    directory
}

fn serve(directory: TempDir, more_config: &str) -> Operated {
    std::fs::write(directory.path().join("muster.toml"), [more_config, CONFIG].join("\n")).unwrap();
    let server = Process::start(Command::new(MUSTER), directory.path(), &["--config=muster.toml"]);
    Operated { server: server.unwrap(), directory }
}

fn run(directory: &TempDir, arguments: &[&str]) -> String {
    let output = Command::new(MUSTER).args(arguments).current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn log_in(own: &Operated, name: &str) -> LiveLobby {
    let mut lobby = LiveLobby::connect(own.server.listener("spring"));
    lobby.send(&format!("LOGIN {name} secret 0 * test"));
    lobby
}

/// `names` lists each `table.column`.
fn read_columns(query: impl Fn(&str) -> Vec<String>, names: &str) -> Columns {
    let read = |name: String| {
        let (table, column) = name.split_once('.').unwrap();
        let mut values = query(&format!(r#"SELECT "{column}" FROM {table}"#));
        values.sort();
        (name, values)
    };
    query(names).into_iter().map(read).collect()
}

/// The columns that have lost or changed a value.
fn changed<'a>(before: &'a Columns, after: &Columns) -> Vec<&'a str> {
    assert!(before.values().flatten().count() > 100);
    let changed =
        before.iter().filter(|&(name, old)| !old.is_empty() && after.get(name) != Some(old));
    changed.map(|(name, _)| &**name).collect()
}

/// As a new build does during an upgrade, while the old one may still have to go on.
fn rehearse_migration(url: Option<&Secret>, directory: &TempDir) {
    let (data, lock) = (directory.path().join("data"), tempfile::tempfile().unwrap());
    let mut store = InheritedStore::check(url, &data, lock).unwrap();
    assert!(!store.is_current);
    store.rehearse(&[]).unwrap();
}

#[track_caller]
fn assert_community_is_there(own: &Operated, wins: u32) {
    until(|| own.json("ratings ada")[0]["wins"] == wins);
    assert_eq!(own.json("ratings bob")[0]["losses"], wins);
    assert_eq!(
        own.call("", "sign-in", json!({ "name": "warden", "password": "long secret" })).0,
        200
    );
    assert!(log_in(own, "fay").wait_for("DENIED").contains("anned"));
    let mut ada = log_in(own, "ada");
    ada.send("FRIENDLIST");
    assert_eq!(ada.wait_for("FRIENDLIST "), "FRIENDLIST userName=bob");
}

#[track_caller]
fn assert_recordings_are_whole(own: &Operated, count: usize) {
    until(|| own.json("recordings").as_array().unwrap().len() == count);
    for recording in own.json("recordings").as_array().unwrap() {
        let file = format!("data/recordings/{}.vtgr", recording["id"].as_str().unwrap());
        assert!(run(&own.directory, &["vtgr", "dump", &file]).contains("last words"));
    }
}

#[test]
fn the_sqlite_database_keeps_every_value() {
    let directory = unpack(Some("stopped"));
    let columns = || {
        let database = rusqlite::Connection::open(directory.path().join("data/muster.db")).unwrap();
        let query = |sql: &str| {
            let show = |row: &rusqlite::Row| {
                row.get::<_, String>(0).or_else(|_| Ok(format!("{:?}", row.get_ref(0)?)))
            };
            let mut statement = database.prepare(sql).unwrap();
            statement.query_map([], show).unwrap().map(Result::unwrap).collect()
        };
        let names = "SELECT own.name || '.' || field.name
                     FROM sqlite_schema AS own, pragma_table_info(own.name) AS field WHERE own.type = 'table'";
        read_columns(query, names)
    };
    let before = columns();
    rehearse_migration(None, &directory);
    assert!(columns() == before);
    drop(Store::open(&directory.path().join("data")).unwrap());
    assert_eq!(changed(&before, &columns()), [""; 0]);
}

#[test]
fn players_resume_where_that_release_stopped() {
    let directory = unpack(Some("stopped"));
    let path = directory.path().join("data/resume.json");
    let mut saved: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    saved["return_by"] = json!(jiff::Timestamp::now().as_second() + 600);
    std::fs::write(path, saved.to_string()).unwrap();
    let own = serve(directory, "");
    assert_community_is_there(&own, 1);
    assert_recordings_are_whole(&own, 1);

    let mut back = ["cat", "dan", "eve"].map(|name| log_in(&own, name));
    assert!(back[2].wait_for("BATTLEOPENED").contains("Delta"));
    until(|| own.json("queues")[1]["players"] == 2);
    assert_eq!(own.json("player cat")["party"].as_array().unwrap().len(), 2);
    let session = std::fs::read_to_string(own.path("rlink-session")).unwrap();
    let mut game = LiveLobby::connect(own.server.listener("rlink_plain"));
    game.send(&format!(
        "GET /game/relationship/getRelationships?sessionID={session} HTTP/1.0\r\n\r"
    ));
    assert_eq!(game.wait_for("HTTP"), "HTTP/1.1 200 OK");
}

#[test]
fn the_backup_is_restored() {
    let directory = unpack(None);
    run(&directory, &["restore", "backup", "--data-dir=data"]);
    let own = serve(directory, "");
    assert_community_is_there(&own, 1);
    assert_recordings_are_whole(&own, 1);
}

#[test]
fn the_journal_becomes_a_recording() {
    assert_recordings_are_whole(&serve(unpack(Some("crashed")), ""), 2);
}

#[test]
fn the_postgres_database_keeps_every_value_and_takes_the_spool() {
    let Some(postgres) = Postgres::start() else { return };
    let directory = unpack(Some("spooling"));
    postgres.query(&std::fs::read_to_string(directory.path().join("postgres.sql")).unwrap());
    let names = "SELECT table_name || '.' || column_name FROM information_schema.columns
                 WHERE table_schema = 'public'";
    let columns = || read_columns(|sql| postgres.query(sql), names);
    let before = columns();
    rehearse_migration(Some(&Secret::new(postgres.url())), &directory);
    assert!(columns() == before);
    NodeRegistry::connect(&Secret::new(postgres.url())).unwrap();
    assert_eq!(changed(&before, &columns()), ["muster_format.version"]);

    let own = serve(directory, &format!("store.url = '{}'", postgres.url()));
    assert_community_is_there(&own, 2);
    until(|| own.path("data/spool").read_dir().unwrap().count() == 0);
}
