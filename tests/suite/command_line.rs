use std::net::TcpListener;
use std::process::Command;

use muster::matrix::Departure;
use muster_wire::matrix::ClientState;

use crate::support::live::{LiveLobby, LiveMatrix};
use crate::support::process::{MUSTER, Process};
use crate::support::skips;

/// What the command prints, or its error.
fn run_with(contents: &[u8], arguments: &[&str]) -> Result<String, String> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("muster.toml"), contents).unwrap();
    let output = Command::new(MUSTER).args(arguments).current_dir(&directory).output().unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    if output.status.success() { Ok(out) } else { Err(error) }
}

fn check(contents: &str) -> Result<String, String> {
    run_with(contents.as_bytes(), &["check-config", "muster.toml"])
}

#[test]
fn the_effective_configuration_reads_back_unchanged_however_the_file_was_saved() {
    let file = "public_address = \"play.example.org\"\n[[queues]]\nid = 7\nname = \"duel\"\n";
    let effective = check(file).unwrap();
    assert!(effective.contains("ready_seconds = 15") && !effective.contains("doubles"));
    for same in [effective.clone(), format!("\u{FEFF}{}", file.replace('\n', "  \r\n"))] {
        assert_eq!(check(&same).as_ref(), Ok(&effective));
    }
}

#[test]
fn the_documented_configuration_is_the_default_one() {
    let manual = include_str!("../../docs/configuration.md");
    let listing = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    assert_eq!(check(listing).unwrap(), check("").unwrap());
    for line in check("").unwrap().lines().filter_map(|line| line.split_once(" = ")) {
        assert!(listing.contains(&format!("\n{} = ", line.0)), "{} is not documented", line.0);
    }
}

#[test]
fn a_bad_configuration_is_refused_with_its_reason() {
    let queue = |rest: &str| format!("[[queues]]\nid = 1\nname = \"duel\"\n{rest}");
    for (file, reason) in [
        ("\n[limits]\nlogin_secs = 5".to_owned(), "line 3"),
        ("[limits]\nlogin_seconds = 0".to_owned(), "nonzero"),
        ("[limits]\nlogin_secs = 5".to_owned(), "Did you mean `login_seconds`?"),
        ("[limts]".to_owned(), "Did you mean `limits`?"),
        ("motd = \"Hello\"".to_owned(), "belongs under [spring]"),
        (queue("\n\nteam_size = 65"), "line 6"),
        ("bind = \"0.0.0.0\"".to_owned(), "muster serve --bind"),
        ("ports.spring = 8201".to_owned(), "ports.spring and ports.spring_tls"),
        ("protocols = []".to_owned(), "at least one"),
        ("protocols = [\"sprng\"]".to_owned(), "Did you mean `spring`?"),
        ("admin.token = \"short\"".to_owned(), "at least 16"),
        ("public_address = \"0.0.0.0\"".to_owned(), "that players can reach"),
        (queue("team_size = 0"), "team_size"),
        (queue("maps = []"), "maps"),
        (queue("ladder = \"typo\""), "no [[ladders]] entry"),
        (
            queue("team_size = 3\nconditions = { party_size_min = 2, party_size_max = 2 }"),
            "fill a team",
        ),
        (queue("").replace("duel", "custom"), "a queue is rated on this ladder"),
        ("[[ladders]]\nname = \"x\"\nk = 20".to_owned(), "need system"),
        ("[[ladders]]\nname = \"x\"\nsigma = nan".to_owned(), "must be from"),
        (queue("host = \"elsewhere\""), "relay"),
        (queue(&queue("")), "another queue has this id"),
        (queue("").replace("duel", "12"), "more than digits"),
        (queue("").replace("duel", "a b"), "no space"),
    ] {
        let error = check(&file).unwrap_err();
        assert!(error.contains("muster.toml") && error.contains(reason), "{error}");
    }
    assert!(
        run_with(b"# caf\xE9\n", &["check-config", "muster.toml"]).unwrap_err().contains("UTF-8")
    );
}

#[test]
fn no_secret_is_shown_in_a_sound_file_or_in_a_mistake() {
    let sound = "admin.token = 'hunter2-and-more-of-it'
        store.url = 'postgres://a:hunter2@db/x'
        cluster.nats_url = 'nats://hunter2@a,nats://b:hunter2,x@b,c:hunter2@c'
        liveview.producers = [{ password = 'hunter2-and-more-of-it' }, { password = 'hunter2-of-the-second' }]";
    let shown = check(sound).unwrap();
    assert!(
        shown.matches("password = \"***\"").count() == 2 && !shown.contains("hunter2"),
        "{shown}"
    );
    for mistake in [
        "[admin]\ntokn = 'hunter2'",
        "[admin]\ntoken = hunter2",
        "[admin]\ntoken = 2222222222",
        "[liveview]\nproducers = ['hunter2']",
        "[liveview]\nproducers = [{ delay_seconds = 'x', password = 'hunter2' }]",
        "[store]\nurl = \"postgres://a:hunter2",
    ] {
        let error = check(mistake).unwrap_err();
        assert!(
            error.contains("line 2") && !error.contains("hunter2") && !error.contains("22222"),
            "{error}"
        );
    }
}

#[test]
fn a_port_in_use_names_the_listener_and_its_setting() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let config = format!("[ports]\nmatrix = 0\nspring = {}", taken.local_addr().unwrap().port());
    let error = run_with(config.as_bytes(), &["serve", "--config=muster.toml"]).unwrap_err();
    assert!(error.contains("ports.spring") && error.contains("in use"), "{error}");
}

#[test]
fn on_sigterm_every_client_is_told() {
    for io in skips::drivers() {
        let directory = tempfile::tempdir().unwrap();
        let mut server =
            Process::start(Command::new(MUSTER), directory.path(), &[&format!("--io={io}")])
                .unwrap();
        assert_eq!(server.ready.io, io.to_string());
        let mut lobby = LiveLobby::connect(server.listener("spring"));
        let mut matrix = LiveMatrix::connect(server.listener("matrix"), "");
        lobby.wait_for("TASSERVER");
        assert!(server.terminate().success());
        assert_eq!(lobby.wait_for("s.system"), "s.system.disconnect Server stopping");
        while matches!(matrix.client.state(), ClientState::Welcomed { .. }) {
            matrix.exchange();
        }
        assert_eq!(matrix.client.state(), ClientState::Ended(Departure::ClosedByPeer));
    }
}
