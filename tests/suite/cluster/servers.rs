use std::process::Command;

use muster::server::{Config, self_signed};
use rustix::process::Signal;
use serde_json::json;

use crate::admin::Operated;
use crate::support::certificates::make_certificates;
use crate::support::cluster::{Cluster, Nats};
use crate::support::postgres::Postgres;
use crate::support::process::{MUSTER, Process};
use crate::support::until;

fn home(node: &Operated) -> u64 {
    node.json("nodes").as_array().unwrap().iter().find(|one| one["home"] == true).unwrap()["id"]
        .as_u64()
        .unwrap()
}

#[test]
fn the_home_is_handed_over_on_request_and_on_a_stop_with_no_command_refused() {
    let Some(mut cluster) = Cluster::start("angen.commands_per_minute = 10_000_000") else {
        return;
    };
    let mut gamers = [1, 2].map(|node| cluster.nodes[node].gamer(&format!("player{node}")));
    let party = gamers[0].call("party/create", json!({}))["party"]["id"].take();
    assert_eq!(
        gamers[1].call("system/nodes", json!({}))["nodes"],
        json!(["muster-1", "muster-2", "muster-3"])
    );
    assert!(cluster.nodes[1].admin("hand-over").unwrap_err().contains("not the home"));

    std::thread::scope(|scope| {
        let operator = scope.spawn(|| {
            assert!(cluster.nodes[0].server.terminate().success());
            let heir = home(&cluster.nodes[1]);
            cluster.nodes[heir as usize - 1].admin("hand-over").unwrap();
            assert_eq!(home(&cluster.nodes[1]), 5 - heir);
            assert!(cluster.nodes[1].admin("audit").unwrap().contains("hand-over"));
        });
        let mut count = 0;
        while !operator.is_finished() {
            count += 1;
            gamers[1].call("account/put_settings", json!({ "settings": { "count": count } }));
        }
        assert_eq!(gamers[1].call("account/get_settings", json!({}))["settings"]["count"], count);
    });
    assert_eq!(gamers[0].call("connections/whoami", json!({}))["client"]["party_id"], party);
}

#[test]
fn a_recording_is_fetched_from_any_node() {
    let Some(cluster) = Cluster::start(
        "[[queues]]\nid = 1\nname = 'duel'\nready_seconds = 0\nrecord = true\npublic_messages = true",
    ) else {
        return;
    };
    let mut gamers = [1, 2].map(|node| cluster.nodes[node].gamer(&format!("player{node}")));
    gamers
        .iter_mut()
        .for_each(|gamer| _ = gamer.call("matchmaking/join_queue", json!({ "queue_id": "duel" })));
    gamers.iter_mut().for_each(|gamer| _ = gamer.next_push("lobby/match_start"));
    gamers.iter_mut().for_each(|gamer| _ = gamer.call("lobby/leave", json!({})));
    until(|| cluster.nodes[2].json("recordings")[0].is_object());
    let id = cluster.nodes[2].json("recordings")[0]["id"].take();
    let file = std::fs::read(
        cluster.nodes[0].path(&format!("data/recordings/{}.vtgr", id.as_str().unwrap())),
    )
    .unwrap();
    for node in &cluster.nodes {
        let url = format!(
            "http://{}/api/replay/recordings/{}/x",
            node.server.listener("liveview"),
            id.as_str().unwrap()
        );
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        assert_eq!(agent.get(url).call().unwrap().body_mut().read_to_vec().unwrap(), file);
    }
}

#[test]
fn nats_is_reached_over_tls_and_only_with_the_right_certificate_and_token() {
    let [(chain, key), (other, _)] = [(); 2].map(|()| self_signed(&Config::default()).unwrap());
    let config =
        "authorization { token: secret-token }\ntls { cert_file: chain.pem, key_file: key.pem }";
    let Some(nats) =
        Nats::start(config, &[("chain.pem", &chain), ("key.pem", &key), ("other.pem", &other)])
    else {
        return;
    };
    let Some(postgres) = Postgres::start() else { return };
    let cluster = Cluster { nodes: Vec::new(), nats, postgres };
    let start = |token: &str, root: &str| {
        let (directory, root) =
            (tempfile::tempdir().unwrap(), cluster.nats.directory.path().join(root));
        let config = cluster.config(
            &format!("tls://{token}@127.0.0.1:{}", cluster.nats.port),
            &format!("cluster.nats_root_certificate = {root:?}"),
        );
        std::fs::write(directory.path().join("muster.toml"), config).unwrap();
        Process::start(Command::new(MUSTER), directory.path(), &["--config=muster.toml"])
            .map(|node| node.wait_for_log("this node is the home"))
    };
    for (token, root) in [("secret-token", "other.pem"), ("wrong-token", "chain.pem")] {
        let error = start(token, root).unwrap_err();
        assert!(error.contains("cluster.nats_url") && !error.contains(token), "{error}");
    }
    assert!(!start("secret-token", "chain.pem").unwrap().contains("secret-token"));
}

#[test]
fn nats_may_have_a_self_signed_certificate_and_ask_for_one_of_version_1() {
    let Some((files, postgres)) = make_certificates().zip(Postgres::start()) else { return };
    let [chain, key, root, client, client_key] =
        ["own-root.crt", "own-root.key", "root.crt", "client.crt", "client.key"]
            .map(|name| files.path().join(name));
    let config = format!(
        "tls {{ cert_file: {chain:?}, key_file: {key:?}, ca_file: {root:?}, verify: true }}"
    );
    let Some(nats) = Nats::start(&config, &[]) else { return };
    let cluster = Cluster { nodes: Vec::new(), nats, postgres };
    let starts = |host: &str, more: &str| {
        let directory = tempfile::tempdir().unwrap();
        let config = cluster.config(
            &format!("tls://{host}:{}", cluster.nats.port),
            &format!("cluster.nats_root_certificate = {chain:?}\n{more}"),
        );
        std::fs::write(directory.path().join("muster.toml"), config).unwrap();
        Process::start(Command::new(MUSTER), directory.path(), &["--config=muster.toml"]).map(drop)
    };
    let identity =
        format!("cluster.nats_certificate = {client:?}\ncluster.nats_key = {client_key:?}");
    assert_eq!(starts("localhost", &identity), Ok(()));
    assert!(starts("localhost", "").is_err());
    assert!(starts("127.0.0.1", &identity).unwrap_err().contains("certificate"));
}

#[test]
fn renewed_certificates_are_used_from_the_next_connection_on() {
    let Some((files, postgres)) = make_certificates().zip(Postgres::start()) else { return };
    let path = |name: &str| files.path().join(name);
    let [chain, key, root, client, client_key] =
        ["a.crt", "a.key", "ca.crt", "b.crt", "b.key"].map(path);
    let install = |names: [&str; 5]| {
        for (name, to) in names.into_iter().zip([&chain, &key, &root, &client, &client_key]) {
            std::fs::copy(path(name), to).unwrap();
        }
    };
    install(["plain.crt", "plain.key", "root.crt", "client.crt", "client.key"]);
    let config = format!(
        "tls {{ cert_file: {chain:?}, key_file: {key:?}, ca_file: {root:?}, verify: true }}"
    );
    let Some(nats) = Nats::start(&config, &[]) else { return };
    let mut cluster = Cluster { nodes: Vec::new(), nats, postgres };
    let node = Operated::start(&cluster.config(
        &format!("tls://localhost:{}", cluster.nats.port),
        &format!(
            "cluster.nats_root_certificate = {root:?}\n\
             cluster.nats_certificate = {client:?}\ncluster.nats_key = {client_key:?}"
        ),
    ));
    let mut reconnect = |count| {
        cluster.nats.restart();
        until(|| node.server.log().matches("connected to NATS").count() == count);
    };

    install(["own-root.crt", "own-root.key", "own-root.crt", "own-root.crt", "own-root.key"]);
    reconnect(2);
    std::fs::remove_file(&client_key).unwrap();
    reconnect(3);
    node.server.wait_for_log("cannot use the client key");
}

#[test]
fn a_nats_that_is_not_on_loopback_needs_tls_unless_the_operator_says_otherwise() {
    let Some((nats, postgres)) = Nats::start("", &[]).zip(Postgres::start()) else { return };
    let cluster = Cluster { nodes: Vec::new(), nats, postgres };
    let start = |more| {
        // It is no loopback address, and still leads only to this machine.
        let url = format!("nats://0.0.0.0:{}", cluster.nats.port);
        let directory = tempfile::tempdir().unwrap();
        std::fs::write(directory.path().join("muster.toml"), cluster.config(&url, more)).unwrap();
        Process::start(Command::new(MUSTER), directory.path(), &["--config=muster.toml"]).map(drop)
    };
    assert!(start("").unwrap_err().contains("TLS is required"));
    assert_eq!(start("cluster.nats_tls = false"), Ok(()));
}

#[test]
fn a_twin_a_stalled_nats_and_a_hand_over_without_postgres_disconnect_nobody() {
    let Some(mut cluster) = Cluster::start("") else { return };
    let mut gamer = cluster.nodes[1].gamer("ada");
    let twin = tempfile::tempdir().unwrap();
    std::fs::create_dir(twin.path().join("data")).unwrap();
    for file in ["muster.toml", "data/node-id"] {
        std::fs::copy(cluster.nodes[0].path(file), twin.path().join(file)).unwrap();
    }
    let refusal =
        Process::start(Command::new(MUSTER), twin.path(), &["--config=muster.toml"]).err();
    assert!(refusal.unwrap().contains("a running node has the id"));

    cluster.nats.signal(Signal::STOP);
    cluster.nodes.iter().for_each(|node| _ = node.server.wait_for_log("NATS: disconnected"));
    cluster.nats.signal(Signal::CONT);
    gamer.call("party/create", json!({}));

    cluster.postgres.kill();
    assert!(cluster.nodes[0].admin("hand-over").unwrap_err().contains("no other can take over"));
    gamer.call("party/leave", json!({}));
}
