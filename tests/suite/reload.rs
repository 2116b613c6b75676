use muster::server::{Config, self_signed};
use rustix::process::Signal;
use serde_json::json;

use crate::admin::Operated;
use crate::support::simulated::Simulated;
use crate::support::{seconds, skips};

fn queue(id: u32, name: &str, more: &str) -> String {
    format!("[[queues]]\nid = {id}\nname = '{name}'\nready_seconds = 0\n{more}\n")
}

#[test]
fn a_queue_that_stays_keeps_its_players_and_one_that_goes_tells_them() {
    let mut simulated =
        Simulated::seeded(&(queue(1, "duel", "") + &queue(2, "old", "")), &["ada", "bob", "cat"]);
    let [ada, bob, cat] = ["ada", "bob", "cat"].map(|name| simulated.gamer(name));
    simulated.queue(&ada, "duel");
    simulated.queue(&cat, "old");
    simulated.wait(seconds(40));
    let duel = queue(1, "duel", "maps = ['Arena']\npairing.points_per_second = 9");
    assert_eq!(
        simulated.reload(&format!(
            "ports.spring = 1\nlimits.line_bytes = 200\n{duel}{}",
            queue(3, "new", "")
        )),
        ["ports.spring"]
    );

    assert_eq!(simulated.pushes(cat.line, "matchmaking/removed").len(), 1);
    let waits = simulated.get(ada.line, "matchmaking/why", json!({}), "matchmaking/waits");
    assert_eq!(waits["waits"][0]["waited_seconds"], 40, "{waits}");
    simulated.queue(&bob, "duel");
    assert!(simulated.frames(ada.line).iter().any(|frame| frame.to_string().contains("Arena")));
    simulated.queue(&cat, "new");
    simulated.send(cat.line, &"x".repeat(300));
    assert!(simulated.server.is_closed(cat.line));
}

#[test]
fn sighup_takes_a_new_certificate_and_refuses_a_bad_file_whole() {
    let own = Operated::start("angen.http_tls = true");
    let (mut gamer, (chain, key)) = (own.gamer("ada"), self_signed(&Config::default()).unwrap());
    std::fs::write(own.path("chain.pem"), chain).unwrap();
    let config = format!(
        "angen.http_tls = true\ntls = {{ certificate = 'chain.pem', key = 'key.pem' }}\n{}",
        queue(9, "new", "")
    );
    let (url, root) =
        (format!("https://{}/", own.server.listener("angen_http")), own.path("chain.pem"));
    let is_trusted =
        || skips::curl(&["--cacert", root.to_str().unwrap(), &url]).map(|answer| answer.is_ok());

    own.rewrite_config(&config);
    own.server.signal(Signal::HUP);
    own.server.wait_for_log("nothing was reloaded");
    own.rewrite_config(&format!("{config}team_sise = 2"));
    assert!(own.admin("reload").unwrap_err().contains("Did you mean `team_size`?"));
    assert!(own.json("queues")[0]["name"] == "duel" && is_trusted() != Some(true));

    std::fs::write(own.path("key.pem"), key).unwrap();
    own.rewrite_config(&format!("ports.spring = 1\n{config}"));
    own.server.signal(Signal::HUP);
    own.server.wait_for_log("these need a restart: ports.spring");
    assert_ne!(is_trusted(), Some(false));
    gamer.call("matchmaking/join_queue", json!({ "queue_id": "new" }));
}

#[test]
fn a_secret_in_a_file_is_read_again() {
    let secret = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&secret, "the first of two secrets\n").unwrap();
    let mut command = std::process::Command::new(crate::support::process::MUSTER);
    command.env("MUSTER_ADMIN_TOKEN_FILE", secret.path());
    let own = Operated::start_by(command, "");
    let statuses = || {
        ["first", "second"]
            .map(|which| own.call(&format!("the {which} of two secrets"), "whoami", json!({})).0)
    };
    assert_eq!(statuses(), [200, 401]);
    std::fs::write(&secret, "\n").unwrap();
    assert!(own.admin("reload").unwrap_err().contains("the file is empty"));
    let second = "\u{FEFF}the second of two secrets".encode_utf16().flat_map(u16::to_le_bytes);
    std::fs::write(&secret, Vec::from_iter(second)).unwrap();
    own.admin("reload").unwrap();
    assert_eq!(statuses(), [401, 200]);
}

#[test]
fn a_ladder_keeps_its_formula_even_after_a_reload_without_it() {
    let mut simulated = Simulated::new("[[ladders]]\nname = 'solo'");
    assert_eq!(simulated.reload(""), [""; 0]);
    assert_eq!(simulated.reload("[[ladders]]\nname = 'solo'\nsystem = 'elo'"), ["ladders.solo"]);
}

#[test]
fn what_a_node_has_told_the_others_waits_for_a_restart() {
    let cluster = "store.url = 'postgres://db/x'\ncluster.nats_url = 'nats://a'";
    for (more, expected) in [(cluster, &["node_name", "public_address"][..]), ("", &[])] {
        let [old, new] = ["", "node_name = 'b'\npublic_address = 'b.example'"]
            .map(|own| Config::parse(&format!("{own}\n{more}")).unwrap());
        let (running, held) = new.merge_for_reload(&old).unwrap();
        assert_eq!(held, expected);
        assert_eq!(running.public_address.is_some(), held.is_empty());
    }
}
