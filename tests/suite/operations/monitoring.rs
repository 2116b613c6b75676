//! The alert rules and the dashboard that are shipped, and the metrics that they need.

use std::process::Command;

use serde_json::{Value, json};

use crate::admin::Operated;
use crate::support::live::LiveLobby;
use crate::support::skips;

const ALERTS: &str = include_str!("../../../docs/deploy/monitoring/alerts.yml");
const DASHBOARD: &str = include_str!("../../../docs/deploy/monitoring/dashboard.json");

#[test]
fn each_alert_fires_on_its_fault_alone_and_each_chart_has_a_sound_query() {
    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let rules = Vec::from_iter(panels.flat_map(|one| one["targets"].as_array().unwrap()).zip(0..).map(
        |(target, number)| json!({ "record": format!("chart_{number}"), "expr": target["expr"] }),
    ));
    let charts = tempfile::NamedTempFile::new().unwrap();
    let groups = json!({ "groups": [{ "name": "charts", "rules": rules }] });
    std::fs::write(&charts, groups.to_string().replace("$__rate_interval", "5m")).unwrap();

    let cases = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/suite/operations/alerts.yml");
    for (verb, file) in [("test", cases.as_ref()), ("check", charts.path())] {
        let Ok(output) = Command::new("promtool").args([verb, "rules"]).arg(file).output() else {
            return skips::skip("promtool");
        };
        assert!(output.status.success(), "{output:?}");
    }
}

#[test]
fn the_server_has_every_metric_that_they_use() {
    let own = Operated::start("[[queues]]\nid = 1\nname = 'duel'\nready_seconds = 0\n");
    let mut gamers = ["ada", "bob"].map(|name| own.gamer(name));
    for gamer in &mut gamers {
        gamer.call("matchmaking/join_queue", json!({ "queue_id": 1 }));
    }
    for (team, gamer) in gamers.iter_mut().enumerate() {
        let id = gamer.next_push("lobby/match_start").unwrap()["match_id"].take();
        gamer.call("rating/report", json!({ "match_id": id, "outcome": team }));
    }
    let mut stranger = LiveLobby::connect(own.server.listener("spring"));
    stranger.send("LOGIN ada wrong 0 * test");
    stranger.wait_for("DENIED");
    // The series of events appears with the first of them.
    let mut rude = LiveLobby::connect(own.server.listener("liveview"));
    rude.send("nonsense");
    rude.wait_for("HTTP/1.1 400");

    let text = own.get("/metrics").1;
    for line in [
        "muster_disputes_total 1",
        r#"muster_auth_attempts_total{kind="login",outcome="refused"} 1"#,
        r#"muster_queue_time_to_match_seconds_bucket{queue="duel",le="600"} 2"#,
        "muster_spool_files 0",
    ] {
        assert!(text.lines().any(|own| own == line), "{line} is not in {text}");
    }
    let pem = std::fs::read(own.path("data/certificate.pem")).unwrap();
    let pem = x509_parser::pem::parse_x509_pem(&pem).unwrap().1;
    let expiry = pem.parse_x509().unwrap().validity().not_after.timestamp();
    assert!(text.contains(&format!("{{certificate=\"tls\"}} {expiry}\n")), "{text}");

    let names = |text: &str| {
        let words = text.split(|letter: char| letter != '_' && !letter.is_ascii_lowercase());
        Vec::from_iter(words.filter(|word| word.starts_with("muster_")).map(str::to_owned))
    };
    let served = names(&text);
    for name in names(&[ALERTS, DASHBOARD].concat()) {
        assert!(served.contains(&name), "{name}");
    }
}
