//! `muster admin upgrade`, on the real binary. The simulation upgrades too.

mod cluster;
mod failures;
mod format;
mod hosting;
mod recordings;
mod returns;
mod streams;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use muster_wire::matrix::{Channel, ClientState};
use serde_json::json;
use tempfile::TempDir;

use crate::admin::Operated;
use crate::support::live::{LiveLobby, LiveMatrix};
use crate::support::process::{MUSTER, Process};
use crate::support::{skips, until};

/// A path at which a test can put another program.
struct Installation(TempDir);

impl Installation {
    fn new() -> Self {
        let own = Self(tempfile::tempdir().unwrap());
        own.install_muster();
        own
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("muster")
    }

    fn install_muster(&self) {
        let _ = std::fs::remove_file(self.path());
        std::os::unix::fs::symlink(MUSTER, self.path()).unwrap();
    }

    /// Another process writes it, since a file that this one has had open may still be busy.
    fn install_script(&self, script: &str) {
        std::fs::remove_file(self.path()).unwrap();
        let mut write = Command::new("sh");
        write.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#]).arg(self.path()).arg(script);
        assert!(write.status().unwrap().success());
        std::fs::set_permissions(self.path(), std::fs::Permissions::from_mode(0o755)).unwrap();
    }
}

/// Two Spring players in a room, who send each other numbered messages.
struct Duel {
    lobbies: [LiveLobby; 2],
    players: [LiveMatrix; 2],
    sent: u32,
    received: [u32; 2],
}

fn sign_in(server: &Process, name: &str) -> LiveLobby {
    let mut lobby = LiveLobby::connect(server.listener("spring"));
    lobby.send(&format!("REGISTER {name} secret\nLOGIN {name} secret 0 * test"));
    lobby.wait_for("LOGININFOEND");
    lobby
}

impl Duel {
    fn start(server: &Process) -> Self {
        let mut lobbies = ["ada", "bob"].map(|name| sign_in(server, name));
        let tickets = LiveLobby::play(&mut lobbies);
        let mut players = tickets.map(|one| LiveMatrix::connect(server.listener("matrix"), &one));
        players[0].wait_for(|message| message.ends_with(b"bob"));
        Self { lobbies, players, sent: 0, received: [0; 2] }
    }

    /// Each sends one message, and none may be lost, repeated or out of order.
    fn play(&mut self) {
        self.sent += 1;
        let message = [&[0, 0][..], b"move", &self.sent.to_le_bytes()].concat();
        self.players.iter_mut().for_each(|player| player.send(Channel::Reliable, &message));
        until(|| {
            for (player, received) in self.players.iter_mut().zip(&mut self.received) {
                player.take_messages(|message| {
                    if let Some(number) = message[2..].strip_prefix(b"move") {
                        *received += 1;
                        assert_eq!(number, received.to_le_bytes());
                    }
                });
                assert!(matches!(player.client.state(), ClientState::Welcomed { .. }));
            }
            self.received == [self.sent; 2]
        });
    }

    fn play_during<T: Send>(&mut self, work: impl FnOnce() -> T + Send) -> T {
        std::thread::scope(|scope| {
            let worker = scope.spawn(work);
            while !worker.is_finished() {
                self.play();
            }
            self.play();
            worker.join().unwrap()
        })
    }

    fn assert_still_logged_in(&mut self) {
        self.lobbies[0].send("SAYPRIVATE bob still here");
        assert_eq!(self.lobbies[1].wait_for("SAIDPRIVATE"), "SAIDPRIVATE ada still here");
    }
}

/// Returns the id of the process that serves afterwards.
#[track_caller]
fn upgrade(own: &Operated) -> u64 {
    own.json("upgrade")["pid"].as_u64().unwrap()
}

#[test]
fn a_match_a_ready_check_and_a_busy_writer_go_on_and_no_connection_is_refused() {
    for io in skips::drivers() {
        let command = Process::after_shell(&format!("set -- \"$@\" --io={io}"), MUSTER);
        let limits =
            "angen.commands_per_minute = 10_000_000\nlimits.exempt_addresses = ['127.0.0.1']";
        let own = Operated::start_by(
            command,
            &format!("{limits}\nqueues = [{{ id = 1, name = 'duel', ready_seconds = 120 }}]"),
        );
        let mut duel = Duel::start(&own.server);
        duel.players.iter_mut().for_each(|player| player.loss = 0.1);
        let mut waiting = ["cat", "dan"].map(|name| sign_in(&own.server, name));
        waiting.iter_mut().for_each(|lobby| lobby.send("c.matchmaking.join_queue duel"));
        waiting.iter_mut().for_each(|lobby| _ = lobby.wait_for("s.matchmaking.ready_check"));
        waiting[0].send("c.matchmaking.ready");

        let (mut writer, is_over) = (own.gamer("writer"), AtomicBool::new(false));
        let pids = duel.play_during(|| {
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    for count in (1..).take_while(|_| !is_over.load(Relaxed)) {
                        writer.call(
                            "account/put_settings",
                            json!({ "settings": { "count": count } }),
                        );
                        assert_eq!(
                            writer.call("account/get_settings", json!({}))["settings"]["count"],
                            count
                        );
                    }
                });
                scope.spawn(|| {
                    while !is_over.load(Relaxed) {
                        LiveLobby::connect(own.server.listener("spring")).wait_for("TASSERVER");
                    }
                });
                let outcomes = [(); 3].map(|()| own.admin("upgrade --json"));
                is_over.store(true, Relaxed);
                outcomes.map(Result::unwrap)
            })
        });
        assert!(pids[0] != pids[1] && pids[1] != pids[2], "{pids:?}");

        duel.assert_still_logged_in();
        waiting[1].send("c.matchmaking.ready");
        waiting.iter_mut().for_each(|lobby| _ = lobby.wait_for("s.matchmaking.match_room"));
        let audit = own.json("audit --action upgrade");
        assert_eq!(
            (audit.as_array().unwrap().len(), &own.json("status")["io"]),
            (3, &json!(io.to_string()))
        );
    }
}

#[test]
fn the_configuration_is_applied_as_by_a_reload() {
    let own = Operated::start("queues = [{ id = 1, name = 'duel' }]");
    let mut ada = sign_in(&own.server, "ada");
    ada.send("c.matchmaking.join_queue duel\nPING");
    ada.wait_for("PONG");
    own.rewrite_config(
        "admin.history_minutes = 1\nqueues = [{ id = 1, name = 'duel' }, { id = 2, name = 'new' }]",
    );
    assert!(
        own.admin("upgrade").unwrap().ends_with(" ms\nadmin.history_minutes needs a restart\n")
    );
    let mut bob = sign_in(&own.server, "bob");
    bob.send("c.matchmaking.join_queue new\nc.matchmaking.join_queue duel");
    assert!(bob.wait_for("OK").ends_with("new"));
    ada.wait_for("s.matchmaking.ready_check");
}
