//! What listens, and with what protection. A public bind is tried in a network namespace that has
//! only loopback.

use std::process::Command;

use muster::server::{Config, Exposure, Protocol};
use serde_json::Value;

use crate::admin::Operated;
use crate::support::live::LiveLobby;
use crate::support::process::{MUSTER, Process};
use crate::support::skips;

const ISOLATE: &str = "ip link set lo up && unset MUSTER_STORE_URL && exec \"$0\" \"$@\"";

fn isolated(program: &str) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "sh", "-c", ISOLATE, program]);
    command
}

fn start_by(command: Command, config: &str, options: &[&str]) -> Operated {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("muster.toml"), config).unwrap();
    let options = [&["--config=muster.toml", "--cores=1"], options].concat();
    Operated { server: Process::start(command, directory.path(), &options).unwrap(), directory }
}

fn start_public(config: &str) -> Option<Operated> {
    if !isolated("true").output().is_ok_and(|output| output.status.success()) {
        skips::skip("network namespaces");
        return None;
    }
    Some(start_by(isolated(MUSTER), config, &["--bind=0.0.0.0"]))
}

fn listeners(own: &Operated) -> String {
    Vec::from_iter(own.server.ready.listeners.keys().cloned()).join(" ")
}

fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|one| one["name"].as_str().unwrap()).collect()
}

fn certificates(own: &Operated) -> Vec<String> {
    let files = own.path("data").read_dir().unwrap();
    let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
    let mut names = Vec::from_iter(names.filter(|name| name.ends_with(".pem")));
    names.sort();
    names
}

/// The head of the answer, from inside the server's namespace.
fn request(
    own: &Operated,
    scheme: &str,
    (listener, path): (&str, &str),
    body: &str,
) -> Option<String> {
    let url = format!("{scheme}://127.0.0.1:{}{path}", own.server.listener(listener).port());
    let mut command = Command::new("nsenter");
    command.args(["--user", "--net", "--preserve-credentials", "--target"]);
    command.arg(own.server.ready.pid.to_string()).args(["curl", "--noproxy", "*", "--cacert"]);
    command.arg(own.path("data/certificate.pem"));
    let output = command.args(["--silent", "--include", "--data", body, &url]).output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

#[test]
fn a_protocol_that_is_off_has_no_port_queue_ladder_certificate_or_warning() {
    let config = "protocols = ['angen', 'rlink']\nqueues = [{ id = 1, name = 'hosted', host = 'autohost' }, { id = 2, name = 'relayed' }]";
    for io in skips::drivers() {
        let options = ["--protocols=spring", &format!("--io={io}")];
        let own = start_by(Command::new(MUSTER), config, &options);
        assert_eq!(listeners(&own), "admin spring spring_tls");
        assert_eq!(names(&own.json("queues")), ["hosted"]);
        assert_eq!(names(&own.json("ladders")), ["hosted", "custom"]);
        assert_eq!(certificates(&own), ["certificate.pem", "key.pem"]);
        let log = own.server.wait_for_log("\"relayed\" is off, since it needs matrix");
        assert!(!log.contains("rlink") && !log.contains("Empires"), "{log}");
        LiveLobby::connect(own.server.listener("spring")).wait_for("TASSERVER");
        assert!(!own.admin("reload").unwrap().contains("protocols"));
    }

    let own = start_by(Command::new(MUSTER), "protocols = ['rlink']", &[]);
    assert_eq!(listeners(&own), "admin rlink");
    assert_eq!(certificates(&own), ["rlink-leaf.pem", "rlink-root.pem"]);
    let queues = own.json("queues");
    assert!(!names(&queues).is_empty() && !names(&queues).contains(&"duel"));
    std::fs::write(own.path("muster.toml"), "protocols = ['spring']").unwrap();
    assert!(own.admin("reload").unwrap().contains("protocols"));
    assert_eq!(names(&own.json("queues")), names(&queues));
}

#[test]
fn on_a_public_address_rlink_is_on_only_if_it_is_listed_or_configured() {
    let has_rlink = |bind: &str, config: &str| {
        let exposure = Exposure { bind: bind.parse().unwrap(), protocols: None };
        Config::parse(config).unwrap().exposed(&exposure).is_on(Protocol::Rlink)
    };
    let defaults = toml::to_string(&Config::default()).unwrap();
    for (config, is_on) in [
        ("", false),
        (&defaults, false),
        ("ports.rlink = 8443", false),
        ("rlink.bind_devices = false", false),
        ("protocols = ['spring']\nrlink.allowed_ids = [1]", false),
        ("protocols = ['rlink']\nports.rlink = 0", false),
        ("protocols = ['rlink']", true),
        ("rlink.allowed_ids = [1]", true),
        ("rlink.bind_devices = true", true),
        ("ports.rlink_plain = 8081", true),
        ("[[rlink.relays]]\nregion = 'eu'", true),
    ] {
        for bind in ["0.0.0.0", "::", "192.0.2.1"] {
            assert_eq!(has_rlink(bind, config), is_on, "{bind} {config}");
        }
    }
    assert!(["127.0.0.1", "::1", "::ffff:127.0.0.1"].iter().all(|bind| has_rlink(bind, "")));
}

#[test]
fn a_public_server_takes_no_password_in_clear_and_says_how_to_serve_rlink() {
    let Some(own) = start_public("admin.bind = '0.0.0.0'") else { return };
    assert_eq!(listeners(&own), "admin angen angen_http liveview matrix spring spring_tls");
    own.server.wait_for_log("list rlink in --protocols");
    if skips::curl(&["--version"]).is_none() {
        return;
    }
    own.admin_with(&["add-account", "ada", "--role", "admin"], "password\n").unwrap();
    let (login, form) = (("liveview", "/api/auth/login"), "name=ada&password=password");
    for route in [("angen_http", "/api/request_token"), login, ("admin", "/api/sign-in")] {
        assert_eq!(request(&own, "http", route, form), None, "{route:?}");
        assert!(request(&own, "https", route, form).is_some(), "{route:?}");
    }
    let answer = request(&own, "https", login, form).unwrap();
    assert_eq!(answer.matches("; Secure").count(), 2, "{answer}");

    let own = start_public("liveview.tls = false\nangen.http_tls = false").unwrap();
    for route in [("angen_http", "/api/request_token"), login] {
        assert!(request(&own, "http", route, form).is_some(), "{route:?}");
    }
}

#[test]
fn on_a_public_address_port_0_is_off() {
    let config = "admin.bind = '0.0.0.0'\n[ports]\nmatrix = 0\nspring = 0\nangen_plain = 0\nliveview = 0\nadmin = 0";
    let Some(own) = start_public(config) else { return };
    assert_eq!(listeners(&own), "angen angen_http spring_tls");
    own.server.wait_for_log("ports.spring is 0, so it is off");
    assert_eq!(names(&own.json("queues")), [""; 0]);
}
