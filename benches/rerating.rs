//! What voiding the first match of a ladder of a million costs a running server, and its players.
//!
//! `MUSTER_PLAYERS` and `MUSTER_MATCHES` set the ladder's size.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use muster::server::{Config, Ready};
use muster::store::Store;
use muster_model::{LadderRules, Side, Standing, Timestamp};
use rusqlite::{Connection, params};

const MUSTER: &str = env!("CARGO_BIN_EXE_muster");
const CONFIG: &str = r#"
    ports.angen_plain = 0
    angen = { load_test_logins = true, commands_per_minute = 10000000 }
    queues = [{ id = 1, name = "duel" }]
"#;
const CLIENTS: u32 = 10;
const COMMAND_INTERVAL: Duration = Duration::from_millis(100);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

impl Server {
    fn start(directory: &Path) -> (Self, Ready) {
        std::fs::write(directory.join("muster.toml"), CONFIG).unwrap();
        let options =
            "serve --ephemeral-ports --config=muster.toml --data-dir=. --ready-file=ready";
        let mut command = Command::new(MUSTER);
        command.args(options.split(' ')).current_dir(directory).stderr(Stdio::null());
        let mut server = Self(command.spawn().unwrap());
        loop {
            if let Ok(text) = std::fs::read(directory.join("ready")) {
                return (server, serde_json::from_slice(&text).unwrap());
            }
            assert!(server.0.try_wait().unwrap().is_none(), "the server did not start");
            std::thread::sleep(POLL_INTERVAL);
        }
    }

    /// The word at that index after the label, in one of the process's files in `/proc`.
    fn reading(&self, file: &str, label: &str, index: usize) -> f64 {
        let text = std::fs::read_to_string(format!("/proc/{}/{file}", self.0.id())).unwrap();
        text.split_once(label).unwrap().1.split_whitespace().nth(index).unwrap().parse().unwrap()
    }

    fn cpu_seconds(&self) -> f64 {
        (self.reading("stat", ")", 11) + self.reading("stat", ")", 12)) / 100.0
    }

    fn mebibytes_written(&self) -> f64 {
        self.reading("io", "write_bytes:", 0) / f64::from(1 << 20)
    }
}

fn setting(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// Duels between random players, with the rows that the server would have written, in its order.
fn seed(database: &mut Connection, rules: &LadderRules, players: u32, matches: u32) {
    database.execute_batch("PRAGMA cache_size = -1000000; PRAGMA synchronous = OFF").unwrap();
    let database = database.transaction().unwrap();
    let run = |sql: &str, values: &[&dyn rusqlite::ToSql]| {
        database.prepare_cached(sql).unwrap().execute(values).unwrap();
    };
    for user in 1..=players {
        let sql = "INSERT INTO accounts (uuid, name, name_key, created_at)
                   VALUES (randomblob(16), 'p' || ?1, 'p' || ?1, 0)";
        run(sql, params![user]);
    }
    let (mut latest, mut random) = (vec![None; players as usize + 1], fastrand::Rng::with_seed(1));
    for number in 1..=matches {
        let winner = random.u32(1..=players);
        let users = [winner, (winner + random.u32(..players - 1)) % players + 1];
        let befores = users.map(|user| rules.formula.standing_in(1, latest[user as usize]));
        let mut sides = [0, 1].map(|place| Side { place, players: vec![befores[place]] });
        let time = 1_700_000_000 + i64::from(number);
        rules.formula.rate(&mut sides, Timestamp(time));
        run(
            "INSERT INTO matches (id, uuid, game, queue_id, name, started_at, ended_at, state, outcome,
                 decided_at, ladder_id, position, season)
             VALUES (?1, ?2, 0, 1, 'duel', ?3, ?3, 2, '0', ?3, (SELECT id FROM ladders WHERE name = 'duel'), ?1, 1)",
            params![number, u128::from(number).to_be_bytes(), time],
        );
        for (team, user) in users.into_iter().enumerate() {
            let after @ Standing { rating, uncertainty, peak, wins, losses, streak, .. } =
                sides[team].players[0];
            latest[user as usize] = Some(after);
            let sql = "INSERT INTO match_players (match_id, user_id, team) VALUES (?, ?, ?)";
            run(sql, params![number, user, team as u8]);
            run(
                "INSERT INTO rating_history VALUES (
                     (SELECT id FROM ladders WHERE name = 'duel'), ?, ?, ?, 1, ?, ?, ?, ?, ?, 0, ?, ?, ?)",
                params![user, number, befores[team].rating, rating, uncertainty, peak, wins, losses, streak, after.best_streak, time],
            );
        }
    }
    run(
        "INSERT INTO standings SELECT ladder_id, user_id, season, rating, uncertainty, peak, wins, losses,
             draws, streak, best_streak, max(played_at) FROM rating_history GROUP BY user_id",
        &[],
    );
    database.commit().unwrap();
}

/// Each command waits for the store, and is timed from when it was due.
fn time_commands(ready: &Ready, index: u32, is_over: &AtomicBool) -> Vec<Duration> {
    let mut stream = BufReader::new(TcpStream::connect(ready.listeners["angen_plain"]).unwrap());
    let mut call = |name: &str, command: &str| {
        let frame =
            format!("{{\"name\":\"{name}\",\"command\":{command},\"message_id\":\"own\"}}\n");
        stream.get_mut().write_all(frame.as_bytes()).unwrap();
        let reply = (&mut stream).lines().map(Result::unwrap).find(|line| line.contains("\"own\""));
        assert!(reply.is_some_and(|line| !line.contains("system/failure")));
    };
    call("enfys/login", &format!("{{\"name\":\"client{index}\"}}"));
    let (mut due, mut times) = (Instant::now() + COMMAND_INTERVAL * index / CLIENTS, Vec::new());
    while !is_over.load(Relaxed) {
        std::thread::sleep(due.saturating_duration_since(Instant::now()));
        call("rating/list_results", "{}");
        times.push(due.elapsed());
        due += COMMAND_INTERVAL;
    }
    times
}

fn main() {
    let (players, matches) =
        (setting("MUSTER_PLAYERS", 100_000), setting("MUSTER_MATCHES", 1_000_000));
    let directory = tempfile::tempdir().unwrap();
    let mut rules = Config::parse(CONFIG).unwrap().ladder_rules();
    rules.retain(|own| &*own.name == "duel");
    Store::open(directory.path()).unwrap().load_state(&rules).unwrap();
    let open = || Connection::open(directory.path().join("muster.db")).unwrap();
    seed(&mut open(), &rules[0], players, matches);
    std::fs::File::open(directory.path().join("muster.db")).unwrap().sync_all().unwrap();

    let ((server, ready), database) = (Server::start(directory.path()), open());
    let count = |sql| database.query_row(sql, [], |row| row.get::<_, u32>(0)).unwrap();
    let (is_over, began) = (AtomicBool::new(false), Instant::now());
    let (cpu, written) = (server.cpu_seconds(), server.mebibytes_written());
    let mut times = std::thread::scope(|scope| {
        let (ready, is_over) = (&ready, &is_over);
        let clients =
            (0..CLIENTS).map(|index| scope.spawn(move || time_commands(ready, index, is_over)));
        let clients = Vec::from_iter(clients);
        let mut void = Command::new(MUSTER);
        let void = void
            .args(["admin", "--data-dir=.", "rule", "1", "none"])
            .current_dir(&directory)
            .output();
        while count("SELECT count(coalesce(rerate_from, round_from)) FROM ladders") > 0 {
            std::thread::sleep(POLL_INTERVAL);
        }
        is_over.store(true, Relaxed);
        assert!(void.unwrap().status.success());
        Vec::from_iter(clients.into_iter().flat_map(|client| client.join().unwrap()))
    });
    let (seconds, cpu) = (began.elapsed().as_secs_f64(), server.cpu_seconds() - cpu);
    let (written, memory) =
        (server.mebibytes_written() - written, server.reading("status", "VmHWM:", 0) / 1024.0);
    assert_eq!(count("SELECT sum(wins) FROM standings"), matches - 1);
    times.sort_unstable();
    let [p50, p99, max] =
        [50, 99, 100].map(|share| times[(times.len() - 1) * share / 100].as_secs_f64() * 1e3);
    println!(
        "| Players | Seconds | CPU seconds | Written, MiB | Peak memory, MiB | p50, ms | p99, ms | Longest, ms |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    println!(
        "| {players} | {seconds:.1} | {cpu:.1} | {written:.0} | {memory:.0} | {p50:.1} | {p99:.1} | {max:.0} |"
    );
}
