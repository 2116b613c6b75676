//! `muster backup` and `muster restore`, with the real binary.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::SystemTime;

use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;
use uuid::Uuid;

use super::{assert_refused, muster};
use crate::support::live::LiveLobby;
use crate::support::process::{MUSTER, Process};
use crate::support::seconds;

const CONFIG: &str = "ports.angen_plain = 0\nrecordings.directory = '../tapes'\n\
                      angen = { load_test_logins = true, commands_per_minute = 10000000 }";

fn home() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("muster.toml"), CONFIG).unwrap();
    directory
}

fn start(home: &Path) -> Process {
    Process::start(Command::new(MUSTER), home, &["--config=muster.toml"]).unwrap()
}

fn put(client: &mut LiveLobby, key: &str, number: u64) {
    client.call("account/put_settings", json!({ "settings": { key: number } }));
}

fn settings(server: &Process, name: &str) -> Value {
    LiveLobby::angen(server, name).call("account/get_settings", json!({}))["settings"].take()
}

/// Every file below `directory`.
fn contents(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match fs::read(&path) {
        _ if path.is_dir() => contents(&path),
        bytes => [(path, bytes.unwrap_or_default())].into(),
    };
    paths.flat_map(read).collect()
}

/// `saved` holds ada with n = 1, and the killed server's log a later n = 2.
fn home_with_backup() -> TempDir {
    let home = home();
    let server = start(home.path());
    let mut ada = LiveLobby::angen(&server, "ada");
    put(&mut ada, "n", 1);
    muster(home.path(), "backup saved --data-dir data").unwrap();
    put(&mut ada, "n", 2);
    home
}

#[test]
fn a_backup_taken_under_writes_restores_to_one_moment() {
    let (old, new, is_done) = (home(), home(), AtomicBool::new(false));
    let (server, progress) = (start(old.path()), [0; 4].map(AtomicU64::new));
    let acknowledged = || progress.each_ref().map(|count| count.load(SeqCst));
    let (before, outcome, after) = std::thread::scope(|scope| {
        for (index, count) in progress.iter().enumerate() {
            let (mut client, is_done) = (LiveLobby::angen(&server, &format!("w{index}")), &is_done);
            put(&mut client, "second", 0);
            scope.spawn(move || {
                for number in (1..).take_while(|_| !is_done.load(SeqCst)) {
                    put(&mut client, "first", number);
                    put(&mut client, "second", number);
                    count.store(number, SeqCst);
                }
            });
        }
        while acknowledged().contains(&0) {
            std::thread::yield_now();
        }
        let arguments = format!("backup {}/saved --data-dir data", new.path().display());
        let seen = (acknowledged(), muster(old.path(), &arguments), acknowledged());
        is_done.store(true, SeqCst);
        seen
    });
    outcome.unwrap();
    muster(new.path(), "restore saved --data-dir data").unwrap();
    for directory in ["saved", "data"].map(|name| new.path().join(name)) {
        for path in contents(&directory).into_keys().chain([directory]) {
            assert_eq!(path.metadata().unwrap().mode() & 0o077, 0, "{path:?}");
        }
    }

    let restored = start(new.path());
    for index in 0..progress.len() {
        let kept = settings(&restored, &format!("w{index}"));
        let [first, second] = ["first", "second"].map(|key| kept[key].as_u64().unwrap());
        assert!((before[index]..=after[index] + 1).contains(&second), "{before:?} {kept}");
        assert!(first == second || first == second + 1, "{kept}");
    }
    for name in ["certificate.pem", "key.pem", "rlink-root.pem", "rlink-leaf.pem"] {
        let [old, new] = [&old, &new].map(|home| fs::read(home.path().join("data").join(name)));
        assert!(old.unwrap() == new.unwrap(), "{name}");
    }
}

#[test]
fn existing_data_is_replaced_only_when_asked_and_then_kept_aside() {
    let home = home_with_backup();
    let (home, data) = (home.path(), home.path().join("data"));
    let server = start(home);
    assert_refused(home, "restore saved --data-dir data --replace", "a server is using data");
    drop(server);
    fs::write(data.join("resume.json"), "{}").unwrap();
    fs::write(data.join("notes.txt"), "mine").unwrap();
    muster(home, "backup of-stopped --data-dir data").unwrap();
    for name in ["resume.json", "admin.sock"] {
        assert!(data.join(name).exists() && !home.join("of-stopped").join(name).exists(), "{name}");
    }
    let before = contents(&data);
    assert_refused(home, "restore saved --data-dir data", "--replace");
    assert!(contents(&data) == before);

    let said = muster(home, "restore saved --data-dir data --replace").unwrap();
    let aside = home.join(said.lines().next().unwrap().rsplit(' ').next().unwrap());
    for name in ["muster.db", "muster.db-wal", "muster.db-shm", "resume.json", "key.pem"] {
        assert!(fs::read(aside.join(name)).unwrap() == before[&data.join(name)], "{name}");
        assert_eq!(data.join(name).exists(), home.join("saved").join(name).exists(), "{name}");
    }
    assert!(data.join("notes.txt").exists() && !data.join("admin.sock").exists());
    assert_eq!(settings(&start(home), "ada")["n"], 1);
    muster(home, "restore of-stopped --data-dir data --replace").unwrap();
    assert_eq!(settings(&start(home), "ada")["n"], 2);
}

#[test]
fn a_damaged_or_unknown_backup_is_refused_before_anything_changes() {
    let home = home_with_backup();
    let (home, before) = (home.path(), contents(&home.path().join("data")));
    let manifest = fs::read_to_string(home.join("saved/manifest.json")).unwrap();
    let mut flipped = fs::read(home.join("saved/muster.db")).unwrap();
    flipped[5000] ^= 1;
    let edited = |from, to| manifest.replace(from, to).into_bytes();
    for (name, bytes, reason) in [
        ("muster.db", flipped, "muster.db is damaged"),
        ("key.pem", Vec::new(), "key.pem is damaged"),
        ("manifest.json", b"{".to_vec(), "as a backup's manifest"),
        ("manifest.json", edited("\"format\": 1", "\"format\": 2"), "has format 2"),
        ("manifest.json", edited("key.pem", "../key.pem"), "does not belong"),
        ("manifest.json", edited("key.pem", "lost.pem"), "lost.pem: No such file"),
        ("manifest.json", edited("muster.db", "other.pem"), "no database"),
    ] {
        let path = home.join("saved").join(name);
        let sound = fs::read(&path).unwrap();
        fs::write(&path, bytes).unwrap();
        assert_refused(home, "restore saved --data-dir data --replace", reason);
        fs::write(path, sound).unwrap();
    }
    muster(home, "restore saved --data-dir newer").unwrap();
    let newer = Connection::open(home.join("newer/muster.db")).unwrap();
    newer.pragma_update(None, "user_version", 99).unwrap();
    muster(home, "backup from-newer --data-dir newer").unwrap();
    assert_refused(home, "restore from-newer --data-dir data --replace", "from a newer version");
    assert!(contents(&home.join("data")) == before);
}

#[test]
fn a_backup_that_fails_leaves_nothing_and_overwrites_nothing() {
    let home = home_with_backup();
    let (home, names) = (home.path(), || fs::read_dir(home.path()).unwrap().count());
    let (count, saved) = (names(), contents(&home.join("saved")));
    assert_refused(home, "backup saved --data-dir data", "saved already exists");
    assert_refused(home, "backup other --data-dir typo", "cannot find typo/muster.db");
    // As on a full disk.
    let mut command = Process::after_shell("trap '' XFSZ && ulimit -f 80", MUSTER);
    let output = command.args(["backup", "other", "--data-dir=data"]).current_dir(home).output();
    assert!(String::from_utf8(output.unwrap().stderr).unwrap().contains("cannot copy"));
    assert!(names() == count && contents(&home.join("saved")) == saved);
}

#[test]
fn finished_recordings_keep_their_age_and_follow_the_configured_directory() {
    let (old, new) = (home_with_backup(), home());
    let (old, new) = (old.path(), new.path());
    let [listed, deleted, unlisted, under_way] = [1, 2, 3, 4].map(Uuid::from_u128);
    let database = Connection::open(old.join("data/muster.db")).unwrap();
    for id in [listed, deleted] {
        let sql =
            "INSERT INTO recordings (id, started_millis, visible_millis, is_private, lobby_key,
                       host_key, player_keys, info) VALUES (?, 0, 0, 0, '', '', '', '{}')";
        database.execute(sql, [id]).unwrap();
    }
    let finished =
        [format!("{listed}.vtgr"), format!("{unlisted}.journal"), format!("{unlisted}.vtgr")];
    let time = SystemTime::UNIX_EPOCH + seconds(1_700_000_000);
    for name in finished.iter().chain([&format!("{under_way}.journal")]) {
        fs::write(old.join("tapes").join(name), name).unwrap();
        File::open(old.join("tapes").join(name)).unwrap().set_modified(time).unwrap();
    }
    let backup = |name: &str| format!("backup {} --data-dir data", new.join(name).display());
    muster(old, &backup("unaided")).unwrap();
    assert_eq!(contents(&new.join("unaided/recordings")).len(), finished.len());
    fs::remove_file(old.join("data/layout.json")).unwrap();
    assert_refused(old, &backup("all"), "pass the server's --config");
    muster(old, &(backup("all") + " --config muster.toml")).unwrap();
    muster(old, &(backup("lean") + " --no-recordings")).unwrap();
    assert!(!new.join("lean/recordings").exists());

    muster(new, "restore all --data-dir data --config muster.toml").unwrap();
    let expected = finished.map(|name| (new.join("tapes").join(&name), name.into_bytes())).into();
    assert_eq!(contents(&new.join("tapes")), expected);
    assert!(expected.keys().all(|path| path.metadata().unwrap().modified().unwrap() == time));
    let catalogue = Connection::open(new.join("data/muster.db")).unwrap();
    assert_eq!(catalogue.query_one("SELECT id FROM recordings", [], |row| row.get(0)), Ok(listed));
    assert_refused(new, "restore all --data-dir other --config muster.toml", "tapes already holds");
    muster(new, "restore lean --data-dir data --config muster.toml --replace").unwrap();
    assert_eq!(contents(&new.join("tapes")), expected);
}
