//! A real process, with clients that we did not write.

use std::fs::File;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use muster::store::vtgr::Archive;
use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use super::bench::{PASSWORD, config, eventually, info, line, opening, rpcs};
use crate::support::live::{LiveLobby, PATIENCE};
use crate::support::process::{MUSTER, Process};
use crate::support::skips;

struct Studio {
    process: Process,
    producer: WebSocket<TcpStream>,
    recordings: PathBuf,
}

fn connect(process: &Process) -> (WebSocket<TcpStream>, String) {
    let socket = TcpStream::connect(process.listener("liveview")).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut socket = tungstenite::client("ws://localhost/", socket).unwrap().0;
    let greeting: Value = serde_json::from_slice(&socket.read().unwrap().into_data()).unwrap();
    (socket, greeting["id"].as_str().unwrap().to_owned())
}

fn next_batch(socket: &mut WebSocket<TcpStream>) -> Vec<Value> {
    rpcs(
        &std::iter::repeat_with(|| socket.read().unwrap())
            .find(Message::is_binary)
            .unwrap()
            .into_data(),
    )
}

/// It does not compress.
fn noise(number: u64) -> Value {
    let mut random = fastrand::Rng::with_seed(number);
    json!([number, String::from_iter((0..100_000).map(|_| random.alphanumeric()))])
}

impl Studio {
    fn start(command: Command, directory: &Path, more: &str, io: &str) -> Self {
        std::fs::write(directory.join("muster.toml"), config(more)).unwrap();
        let process =
            Process::start(command, directory, &["--config=muster.toml", "--io", io]).unwrap();
        let mut producer = connect(&process).0;
        producer.send(PASSWORD.into()).unwrap();
        Self { process, producer, recordings: directory.join("data/recordings") }
    }

    fn plain(directory: &Path, more: &str) -> Self {
        Self::start(Command::new(MUSTER), directory, more, "auto")
    }

    fn send(&mut self, lines: String) {
        self.producer.send(Message::binary(lines)).unwrap();
    }

    fn open_lobby(&mut self) {
        self.send(opening("7", false, true));
        assert_eq!(next_batch(&mut self.producer)[0]["method"], "CreateLobby");
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.process.listener("liveview"))
    }

    fn spectator(&self) -> WebSocket<TcpStream> {
        let mut lobby = LiveLobby::connect(self.process.listener("spring"));
        let digest = muster_model::Password::from_plain("secret").digest().to_owned();
        lobby.send(&format!("REGISTER ada {digest}"));
        lobby.wait_for("REGISTRATION");
        let answer = ureq::post(self.url("/api/auth/token"))
            .send_form([("name", "ada"), ("password", "secret")]);
        let answer: Value =
            serde_json::from_reader(answer.unwrap().body_mut().as_reader()).unwrap();
        let (mut socket, id) = connect(&self.process);
        for (method, argument) in [
            ("unsubscribeFromLiveLobbyList", ""),
            ("setUser", answer["token"].as_str().unwrap()),
            ("subscribe", "7"),
        ] {
            socket
                .send(line(None, &format!("Client.{method}#{id}"), json!([argument])).into())
                .unwrap();
        }
        // A batch of the lobby list may still come first.
        while next_batch(&mut socket)[0]["method"] != "UpdateMissionInfo" {}
        socket
    }

    /// Waits until the catalogue lists these lobbies, newest first, and every file is finished.
    fn expect_catalogue(&self, lobbies: &[&str]) -> Vec<Value> {
        eventually(|| {
            let mut answer = ureq::get(self.url("/api/replay/recordings")).call().unwrap();
            let list: Vec<Value> = serde_json::from_reader(answer.body_mut().as_reader()).unwrap();
            let is_tidy =
                self.files("").len() == lobbies.len() && self.files(".vtgr").len() == lobbies.len();
            (is_tidy && list.iter().map(|info| &info["lobbyId"]).eq(lobbies)).then_some(list)
        })
    }

    fn files(&self, ending: &str) -> Vec<PathBuf> {
        let paths = std::fs::read_dir(&self.recordings).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.to_str().unwrap().ends_with(ending)).collect()
    }
}

const NO_LIMIT: &str = "[liveview]\nsearches_per_address_per_minute = 1000000\n\
                        [limits]\nhttp_requests_per_address_per_minute = 1000000\n";

fn numbers_in(file: &Path) -> Vec<u64> {
    let archive = Archive::open(file).unwrap();
    let (lengths, mut data) =
        (archive.chunk_lengths(), archive.into_entry("data.bin").unwrap().unwrap().1);
    let calls = lengths.into_iter().flat_map(|length| {
        let mut chunk = vec![0; length as usize];
        data.read_exact(&mut chunk).unwrap();
        rpcs(&chunk)
    });
    calls
        .filter(|call| call["method"] == "Tick")
        .map(|call| call["args"][0].as_u64().unwrap())
        .collect()
}

#[test]
fn the_next_start_finishes_what_a_kill_or_a_stop_has_left() {
    for is_killed in [true, false] {
        let directory = tempfile::tempdir().unwrap();
        let mut studio = Studio::plain(directory.path(), NO_LIMIT);
        studio.open_lobby();
        (0..3).for_each(|number| studio.send(line(Some("7"), "New.Tick", noise(number))));
        let journal = eventually(|| {
            studio.files(".journal").pop().filter(|path| path.metadata().unwrap().len() > 300_000)
        });
        if is_killed {
            drop(studio);
            let torn =
                [std::fs::read(&journal).unwrap(), b"\x02\xff\x00\x00\x00torn record".to_vec()]
                    .concat();
            std::fs::write(&journal, torn).unwrap();
        } else {
            assert!(studio.process.terminate().success());
            assert_eq!(numbers_in(&studio.files(".vtgr")[0]), [0, 1, 2]);
        }
        let studio = Studio::plain(directory.path(), NO_LIMIT);
        let metadata = &studio.expect_catalogue(&["7"])[0]["metadata"];
        assert_eq!(
            (&metadata["totalPackets"], &metadata["errored"]),
            (&json!(5), &json!(is_killed))
        );
        assert_eq!(numbers_in(&studio.files(".vtgr")[0]), [0, 1, 2]);
    }
}

#[test]
fn the_oldest_recordings_give_way_to_the_quota_and_to_time() {
    let (directory, config) = (
        tempfile::tempdir().unwrap(),
        format!("{NO_LIMIT}[recordings]\nquota_megabytes = 1\nkeep_days = 2"),
    );
    let mut studio = Studio::plain(directory.path(), &config);
    let names = Vec::from_iter((0..15).map(|number| number.to_string()));
    for (number, lobby) in (0..).zip(&names) {
        studio.send(
            [
                opening(lobby, false, true),
                line(Some(lobby), "New.Tick", noise(number)),
                info(lobby, false, false),
            ]
            .join("\n"),
        );
        eventually(|| {
            let is_listed = ureq::get(studio.url("/api/replay/recordings"))
                .call()
                .unwrap()
                .body_mut()
                .read_to_string()
                .unwrap()
                .contains(&format!("\"Lobby {lobby}\""));
            (is_listed && studio.files(".journal").is_empty()).then_some(())
        });
    }
    let kept = eventually(|| {
        let sizes = Vec::from_iter(
            studio.files(".vtgr").iter().filter_map(|path| Some(path.metadata().ok()?.len())),
        );
        (sizes.iter().sum::<u64>() <= 1 << 20).then_some(sizes.len())
    });
    assert!((10..15).contains(&kept), "{kept}");
    let newest = Vec::from_iter(names.iter().rev().take(kept).map(String::as_str));
    let aged = studio.expect_catalogue(&newest)[0]["recordingId"].as_str().unwrap().to_owned();
    let file = File::open(studio.recordings.join(format!("{aged}.vtgr"))).unwrap();
    drop(studio);
    file.set_modified(SystemTime::now() - Duration::from_hours(49)).unwrap();
    Studio::plain(directory.path(), &config).expect_catalogue(&newest[1..]);
}

/// A limit on file size fails writes as a full disk does, and needs no privileges.
#[test]
fn a_full_disk_ends_the_recording_and_the_stream_goes_on() {
    let directory = tempfile::tempdir().unwrap();
    let mut studio = Studio::start(
        Process::after_shell("ulimit -f 2000", MUSTER),
        directory.path(),
        NO_LIMIT,
        "auto",
    );
    studio.open_lobby();
    let (mut spectator, mut number) = (studio.spectator(), 0);
    let mut tick = |studio: &mut Studio| {
        studio.send(line(Some("7"), "New.Tick", noise(number)));
        assert_eq!(next_batch(&mut spectator)[0]["args"][0], number);
        number += 1;
    };
    tick(&mut studio);
    eventually(|| {
        studio.files(".journal").pop().filter(|path| path.metadata().unwrap().len() > 100_000)
    });
    (0..12).for_each(|_| tick(&mut studio));
    studio.expect_catalogue(&["7"]);
    studio.process.wait_for_log("cannot write the recording");
    let saved = numbers_in(&studio.files(".vtgr")[0]);
    assert!(
        (1..13).contains(&saved.len()) && saved.iter().copied().eq(0..saved.len() as u64),
        "{saved:?}"
    );
    tick(&mut studio);
}

#[test]
fn nothing_is_recorded_into_the_reserve() {
    let directory = tempfile::tempdir().unwrap();
    let mut studio =
        Studio::plain(directory.path(), "[recordings]\nreserve_megabytes = 4000000000");
    studio.open_lobby();
    eventually(|| studio.process.log().contains("recordings.reserve_megabytes").then_some(()));
    assert!(studio.files("").is_empty());
}

#[test]
fn a_spectator_that_stops_reading_is_dropped_and_the_other_gets_everything() {
    for io in skips::drivers() {
        let directory = tempfile::tempdir().unwrap();
        let config = "[liveview]\nrecord = false\npong_seconds = 600";
        let mut studio =
            Studio::start(Command::new(MUSTER), directory.path(), config, &io.to_string());
        studio.open_lobby();
        let (mut healthy, _stalled, payload) =
            (studio.spectator(), studio.spectator(), "x".repeat(300_000));
        for number in 0..60 {
            studio.send(line(Some("7"), "New.Tick", json!([number, payload])));
            assert_eq!(next_batch(&mut healthy)[0]["args"][0], number);
        }
        assert!(studio.process.terminate().success());
        assert!(studio.process.log().contains("spectators_dropped=1"), "{}", studio.process.log());
    }
}
