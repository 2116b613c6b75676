//! New builds that cannot take over.

use std::process::Command;

use muster_model::{OperatorCommand, Principal, QueueKey};

use super::{Duel, Installation, upgrade};
use crate::admin::Operated;
use crate::support::live::LiveLobby;
use crate::support::process::MUSTER;
use crate::support::seconds;
use crate::support::simulated::Simulated;
use crate::support::tls::Secure;

#[test]
fn whatever_stops_the_new_build_the_old_one_serves_on_and_says_why() {
    let installed = Installation::new();
    let config = "limits.exempt_addresses = ['127.0.0.1']\nlimits.login_seconds = 600";
    let own = Operated::start_by(Command::new(installed.path()), config);
    let mut duel = Duel::start(&own.server);
    let connect = |name| LiveLobby::connect(own.server.listener(name));
    let certificate = own.path("data/certificate.pem");
    let mut secure = Secure::over(connect("angen"), &certificate, &rustls::version::TLS13);
    let mut crowd = Vec::from_iter((0..300).map(|_| connect("spring")));
    let mut assert_refused = |reason: &str| {
        let error = duel.play_during(|| own.admin("upgrade")).unwrap_err();
        assert!(error.contains("Nothing was upgraded") && error.contains(reason), "{error}");
        duel.assert_still_logged_in();
        secure.send(r#"{"name": "system/ping", "command": {}}"#);
        assert!(secure.line().contains("pong"));
        connect("spring").wait_for("TASSERVER");
    };

    installed.install_script("exit 3");
    assert_refused("the new build ended at its start (exit status: 3)");
    installed.install_script("kill -KILL $$");
    assert_refused("SIGKILL");
    // It fails last of all, when the frozen shards' sockets arrive.
    installed.install_script(&format!("ulimit -n 250 && exec {MUSTER} \"$@\""));
    assert_refused("Too many open files");
    std::fs::remove_file(installed.path()).unwrap();
    assert_refused("cannot run");
    installed.install_muster();
    own.rewrite_config("no_such_key = 1");
    assert_refused("no_such_key");
    own.rewrite_config("tls = { certificate = 'missing.pem', key = 'missing.pem' }");
    assert_refused("cannot read missing.pem");

    own.rewrite_config(config);
    duel.play_during(|| upgrade(&own));
    for lobby in &mut crowd {
        lobby.send("PING");
        lobby.wait_for("PONG");
    }
}

#[test]
fn an_order_that_waits_for_a_host_prevents_it_and_a_ready_check_loses_no_time() {
    let simulated = &mut Simulated::new(
        "queues = [{ id = 1, name = 'duel', host = 'autohost' }, { id = 2, name = 'quick', ready_seconds = 3 }]",
    );
    let [_, _, cat, dan] = simulated.sign_in(["ada", "bob", "cat", "dan"]);
    let players = [cat, dan];
    players.into_iter().for_each(|line| simulated.send(line, "c.matchmaking.join_queue quick"));
    let teams = vec![vec!["ada".to_owned()], vec!["bob".to_owned()]];
    let order = OperatorCommand::StartMatch { queue: QueueKey::Name("duel".to_owned()), teams };
    let verdict =
        simulated.control.operator.submit([127, 0, 0, 1].into(), Principal::operator(), order);
    simulated.wait(seconds(1));

    let error = simulated.begin_upgrade().err().unwrap();
    assert_eq!(error.to_string(), "some commands are still under way; try again");
    players.into_iter().for_each(|line| simulated.send(line, "c.matchmaking.ready"));
    simulated.wait(seconds(10));
    simulated.resume();
    assert!(simulated.read(cat).iter().any(|line| line.contains("match_room")));
    assert!(verdict.is_empty());
}

#[test]
fn an_answer_to_a_ready_check_that_is_held_past_its_deadline_counts() {
    let simulated = &mut Simulated::new("queues = [{ id = 1, name = 'quick', ready_seconds = 3 }]");
    let players = simulated.sign_in(["ada", "bob"]);
    players.into_iter().for_each(|line| simulated.send(line, "c.matchmaking.join_queue quick"));
    simulated.wait(seconds(1));
    // The world runs on, as it does for a node that is not the home.
    simulated.hold_clients().unwrap();
    players.into_iter().for_each(|line| simulated.send(line, "c.matchmaking.ready"));
    simulated.wait(seconds(8));
    simulated.resume();
    assert!(simulated.read(players[0]).iter().any(|line| line.contains("match_room")));
}

#[test]
fn a_database_of_a_later_format_is_refused() {
    let own = Operated::start("");
    let Ok(true) = own.path("data/muster.db").try_exists() else { return };
    let database = rusqlite::Connection::open(own.path("data/muster.db")).unwrap();
    database.pragma_update(None, "user_version", 999).unwrap();
    assert!(own.admin("upgrade").unwrap_err().contains("it has format 999, from a newer version"));
    own.gamer("ada");
}

#[test]
fn a_server_that_is_stopping_is_not_upgraded() {
    let mut own = Operated::start("");
    let mut duel = Duel::start(&own.server);
    own.server.signal(rustix::process::Signal::TERM);
    own.server.wait_for_log("stopping within");
    assert!(duel.play_during(|| own.admin("upgrade")).unwrap_err().contains("is stopping"));
    assert!(own.server.terminate().success());
}
