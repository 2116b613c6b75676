//! What the launcher needs: discovery, identity and certificates.

use std::net::UdpSocket;
use std::process::Command;

use muster::protocols::rlink::load_certificate;
use std::time::{Duration, SystemTime};
use x509_parser::pem::parse_x509_pem;

use super::client::{Backend, Real, Virtual, post};
use crate::support::live::PATIENCE;
use crate::support::process::MUSTER;
use crate::support::skips;

#[test]
fn curl_trusts_every_host_of_the_game_by_the_root_that_the_server_hands_out() {
    for config in ["", "rlink.single_certificate = true"] {
        let game = Real::start(config, &[]);
        let (port, root) =
            (game.server.listener("rlink").port(), game.directory.path().join("root.pem"));
        let Some(text) = skips::curl(&[
            "--insecure",
            &format!("https://127.0.0.1:{port}/cacert.pem?gameId=age2"),
        ]) else {
            return;
        };
        let text = text.unwrap();
        let pem = parse_x509_pem(text.as_bytes()).unwrap().1;
        let subject = pem.parse_x509().unwrap().subject().to_string();
        assert!(
            subject.contains("O=github.com/luskaner/ageLANServer")
                && subject.contains("CN=ageLANServer")
                && !text.contains("PRIVATE KEY")
        );
        std::fs::write(&root, &text).unwrap();
        let test = |host: &str, option: &str| {
            let (route, url) =
                (format!("{host}:{port}:127.0.0.1"), format!("https://{host}:{port}/test"));
            skips::curl(&["--cacert", root.to_str().unwrap(), "--resolve", &route, option, &url])
                .unwrap()
        };
        for host in [
            "aoe-api.reliclink.com",
            "pb-live-release9-api.worldsedgelink.com",
            "cdn.ageofempires.com",
        ] {
            assert!(test(host, "--get").unwrap().starts_with(r#"{"GameTitle":"age2","#));
            assert!(test(host, "--head").unwrap().contains("X-Version: 2\r\n"));
        }
        assert!(test("bank.example", "--head").is_err());
    }
}

#[test]
fn a_public_server_answers_discovery_with_the_id_that_it_serves() {
    assert!(!Real::start("", &[]).server.ready.listeners.contains_key("rlink_discovery"));
    let game = Real::start("", &["--bind=0.0.0.0", "--protocols=rlink"]);
    let (socket, mut reply) = (UdpSocket::bind("127.0.0.1:0").unwrap(), [0; 64]);
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    for datagram in ["other", "ageLANServer"] {
        socket
            .send_to(
                datagram.as_bytes(),
                ("127.0.0.1", game.server.listener("rlink_discovery").port()),
            )
            .unwrap();
    }
    assert_eq!((socket.recv(&mut reply).unwrap(), &reply[..12]), (28, &b"ageLANServer"[..]));
    let url = format!("https://127.0.0.1:{}/test", game.server.listener("rlink").port());
    let Some(head) = skips::curl(&["--insecure", "--head", &url]) else { return };
    assert!(
        head.unwrap()
            .contains(&format!("X-Id: {}\r\n", uuid::Uuid::from_slice(&reply[12..28]).unwrap()))
    );
}

#[test]
fn the_leaf_renews_itself_under_a_root_that_lasts_and_is_limited_to_the_game() {
    let (directory, now) = (tempfile::tempdir().unwrap(), SystemTime::now());
    let files = [0, 300, 340].map(|days| {
        let root = load_certificate(directory.path(), false, now + Duration::from_hours(24 * days))
            .unwrap()
            .root;
        (root, std::fs::read(directory.path().join("rlink-leaf.pem")).unwrap())
    });
    assert!(files[0] == files[1] && files[0].0 == files[2].0 && files[0].1 != files[2].1);

    let export = Command::new(MUSTER)
        .args(["rlink", "export-certificate", "relay", "--data-dir=."])
        .current_dir(&directory)
        .output();
    assert!(export.unwrap().status.success());
    let relay = std::fs::read(directory.path().join("relay/relay-certificate.pem")).unwrap();
    let [root, relay] = [files[0].0.as_bytes(), &relay].map(|text| parse_x509_pem(text).unwrap().1);
    let (root, relay) = (root.parse_x509().unwrap(), relay.parse_x509().unwrap());
    relay.verify_signature(Some(root.public_key())).unwrap();
    let constraints = root.name_constraints().unwrap().unwrap().value;
    assert_eq!(
        [&constraints.permitted_subtrees, &constraints.excluded_subtrees]
            .map(|list| list.as_ref().unwrap().len()),
        [3, 2]
    );
    assert!(root.validity().not_after.to_datetime() > now + Duration::from_hours(24 * 3650));
    assert_eq!(relay.public_key().parsed().unwrap().key_size(), 2048);
}

#[test]
fn the_other_hosts_allow_every_name_and_have_no_status() {
    let mut game = Virtual::new("");
    assert!(
        game.send(&post("/textmoderation", r#"{"textType":"SanitisationUsername"}"#))
            .1
            .contains(r#""filterResult":"Allow""#)
    );
    assert_eq!(game.send(&post("/textmoderation", r#"{"textType":"Chat"}"#)), (200, String::new()));
    assert_eq!(game.send(&post("/aoe/rl-server-status.json", "")).0, 404);
}
