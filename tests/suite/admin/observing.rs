use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use muster::admin::{Admin, AdminOptions, ManagedServer, Operator, Reading};
use muster::protocols::liveview::{Listings, RecordingStore, Tap, TapRefusal};
use muster_engine::Waker;
use muster_model::Principal;
use rustix::process::Signal;
use serde_json::json;

use super::Operated;
use crate::support::{skips, until};

const QUEUE: &str = "[[queues]]\nid = 1\nname = 'a\"b\\'\nready_seconds = 0\n";

#[test]
fn metrics_and_charts_count_what_happens() {
    let own = Operated::start(QUEUE);
    let mut gamers = ["ada", "bob", "cat"].map(|name| own.gamer(name));
    let join = json!({ "queue_id": "a\"b\\" });
    gamers[..2].iter_mut().for_each(|gamer| _ = gamer.call("matchmaking/join_queue", join.clone()));
    gamers[0].next_push("lobby/match_start");
    gamers[2].call("matchmaking/join_queue", join);

    let (status, text) = own.get("/metrics");
    let total = |prefix: &str| -> f64 {
        let lines = text.lines().filter(|line| line.starts_with(prefix));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    };
    let totals = [
        "players ",
        "rooms ",
        "connections{",
        "queue_players{",
        "queue_matches_total{",
        "shard_up{",
        "command_duration_seconds_count{",
    ];
    assert_eq!(
        (status, totals.map(|name| total(&format!("muster_{name}")))),
        (200, [3.0, 1.0, 3.0, 1.0, 1.0, 2.0, 6.0]),
        "{text}"
    );
    assert!(total("muster_traffic_bytes_total") > 500.0);
    match Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn() {
        Ok(mut promtool) => {
            promtool.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
            assert!(promtool.wait().unwrap().success());
        }
        Err(_) => skips::skip("promtool"),
    }

    let queue = &own.json("queues")[0];
    assert_eq!(
        (&queue["bands"][0]["matched"], &queue["longest_waiting"][0]["members"][0]["name"]),
        (&json!(2), &json!("cat"))
    );
    assert_eq!(own.json("why cat")[0]["code"], "too_few_players");
    assert_eq!(own.json("lobbies")["lobbies"][0]["kind"], "room");
    until(|| {
        own.json("history")
            .as_array()
            .unwrap()
            .last()
            .is_some_and(|sample| sample["queued"] == 1 && sample["rooms"] == 1)
    });
    for line in
        ["status", "history", "queues", "lobbies", "players", "player ada", "matches", "ladders"]
    {
        assert!(own.admin(line).unwrap().lines().count() > 1, "{line}");
    }

    own.server.signal(Signal::TERM);
    until(|| own.get("/readyz") == (503, "the server is stopping\n".to_owned()));
    assert_eq!(own.get("/healthz").0, 200);
}

#[test]
fn health_notices_a_store_that_takes_no_writes() {
    let own = Operated::start("");
    assert_eq!(own.get("/healthz"), (200, "ok\n".to_owned()));
    let database = rusqlite::Connection::open(own.path("data/muster.db")).unwrap();
    database
        .execute_batch(
            "CREATE TRIGGER broken BEFORE UPDATE ON probes BEGIN SELECT RAISE(FAIL, 'no'); END",
        )
        .unwrap();
    until(|| own.get("/healthz") == (503, "the store refuses writes\n".to_owned()));
    assert_eq!([own.get("/readyz").0, own.get("/livez").0], [503, 200]);
    database.execute_batch("DROP TRIGGER broken").unwrap();
    until(|| own.get("/readyz").0 == 200);
}

#[test]
fn health_notices_a_shard_that_has_stalled() {
    let mut simulated = crate::support::simulated::Simulated::new("");
    simulated.server.set_stalled(1, true);
    let readings = simulated.control(|control| control.readings(Duration::from_secs(2)));
    assert!(readings[1].is_none());

    struct Stalled(Operator);
    impl ManagedServer for Stalled {
        fn trusted_proxies(&self) -> muster::protocols::TrustedProxies {
            Default::default()
        }
        fn certificate_expiries(&self) -> Vec<(String, i64)> {
            Vec::new()
        }
        fn spool(&self) -> Option<&muster::store::Spool> {
            None
        }
        fn operator(&self) -> &Operator {
            &self.0
        }
        fn tokens(&self) -> muster::admin::Tokens {
            Default::default()
        }
        fn readings(&self, _: Duration) -> Vec<Option<Reading>> {
            vec![Some(Reading::default()), None]
        }
        fn hand_over(&self, _: Principal) -> bool {
            false
        }
        fn library(&self) -> Option<Arc<dyn RecordingStore>> {
            None
        }
        fn importer(&self) -> Option<muster::store::recorder::Importer> {
            None
        }
        fn streams(&self) -> Option<Listings> {
            None
        }
        fn tap(&self, _: &str, _: bool) -> Result<Tap, TapRefusal> {
            Err(TapRefusal::Busy)
        }
        fn upgrade(&self, _: Principal) -> anyhow::Result<muster::admin::Upgraded> {
            anyhow::bail!("stalled")
        }
        fn has_config_file(&self) -> bool {
            false
        }
        fn reload(&self, _: Principal) -> anyhow::Result<Vec<String>> {
            anyhow::bail!("stalled")
        }
    }
    let (directory, console) =
        (tempfile::tempdir().unwrap(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}/livez", console.local_addr().unwrap());
    let settings = AdminOptions {
        io: String::new(),
        data_dir: directory.path().to_owned(),
        socket: Admin::bind_socket(directory.path()).unwrap(),
        console: Some(console),
        tls: None,
        history: Duration::ZERO,
    };
    let _admin =
        Admin::start(Arc::new(Stalled(Operator::new(0, Waker::new().unwrap()).0)), settings)
            .unwrap();
    if let Some(answer) = skips::curl(&["--write-out", "%{http_code}", &url]) {
        assert_eq!(answer.unwrap(), "shard 1 has stalled\n503");
    }
}
