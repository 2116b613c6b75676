//! Recordings that are being made, or downloaded, during an upgrade.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use muster::store::vtgr::Archive;
use muster_wire::vtgr::ROOM_CLASS;
use serde_json::{Value, json};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::{Duel, upgrade};
use crate::admin::Operated;
use crate::liveview::bench::line;
use crate::support::live::LiveLobby;
use crate::support::until;

const CONFIG: &str = "queues = [{ id = 1, name = 'duel', record = true, public_messages = true }]";

/// Returns the finished recording's id.
fn finish(own: &Operated, mut duel: Duel) -> String {
    for player in &mut duel.players {
        player.client.close(std::time::Instant::now());
    }
    until(|| {
        duel.players.iter_mut().for_each(|player| player.take_messages(|_| {}));
        own.json("recordings")[0].is_object()
    });
    let [recording] =
        <[Value; 1]>::try_from(own.json("recordings").as_array().unwrap().clone()).unwrap();
    recording["id"].as_str().unwrap().to_owned()
}

/// It is larger than the kernel's buffers. Nothing that sends a recording looks inside it.
fn bulk() -> Vec<u8> {
    let mut bytes = vec![0; 24 << 20];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes
}

fn replace_data(path: &Path, data: &[u8], chunk_bytes: usize) {
    let mut old = ZipArchive::new(File::open(path).unwrap()).unwrap();
    let mut header: Value = serde_json::from_reader(old.by_name("header.json").unwrap()).unwrap();
    let chunks = data.chunks(chunk_bytes).enumerate();
    header["chunks"] = Value::from_iter(
        chunks.map(|(index, chunk)| json!({ "start": index * chunk_bytes, "length": chunk.len() })),
    );
    let mut new = ZipWriter::new(File::create(path).unwrap());
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (name, bytes) in [("header.json", header.to_string().as_bytes()), ("data.bin", data)] {
        new.start_file(name, options).unwrap();
        new.write_all(bytes).unwrap();
    }
    new.finish().unwrap();
}

#[test]
fn a_match_is_one_recording_with_every_message() {
    let own = Operated::start(CONFIG);
    let mut duel = Duel::start(&own.server);
    duel.play_during(|| [upgrade(&own), upgrade(&own)]);
    let count = 2 * duel.sent as usize;
    let id = finish(&own, duel);

    let archive = Archive::open(&own.path(&format!("data/recordings/{id}.vtgr"))).unwrap();
    let (mut chunks, mut recorded) = (archive.chunks().unwrap(), 0);
    while let Some(chunk) = chunks.next_from(0) {
        let rpcs = muster_wire::vtgr::decode(chunk.bytes).unwrap();
        recorded += rpcs
            .iter()
            .filter(|rpc| rpc.class_name == ROOM_CLASS && rpc.method == "Message")
            .count();
    }
    chunks.finish().unwrap();
    assert_eq!(recorded, count);
    assert!(!own.server.log().contains("ERROR"));
}

#[test]
fn a_download_goes_on_where_it_stood() {
    let own = Operated::start(CONFIG);
    let id = finish(&own, Duel::start(&own.server));
    let file = bulk();
    std::fs::write(own.path(&format!("data/recordings/{id}.vtgr")), &file).unwrap();

    let mut client = LiveLobby::connect(own.server.listener("liveview"));
    let head = "Host: x\r\nRange: bytes=1000-\r\nConnection: close";
    write!(client.0.get_mut(), "GET /api/replay/recordings/{id}/x HTTP/1.1\r\n{head}\r\n\r\n")
        .unwrap();
    client.wait_for("HTTP/1.1 206");
    let mut answer = Vec::new();
    for _ in 0..2 {
        (&mut client.0).take(2 << 20).read_to_end(&mut answer).unwrap();
        upgrade(&own);
    }
    client.0.read_to_end(&mut answer).unwrap();
    let body = answer.windows(4).position(|end| end == b"\r\n\r\n").unwrap() + 4;
    assert!(answer[body..] == file[1000..]);
}

#[test]
fn a_replay_for_an_older_viewer_goes_on_at_the_next_chunk() {
    const CHUNK_BYTES: usize = 300_000;
    let own = Operated::start(&format!("{CONFIG}\nliveview.viewer = 'chunks'"));
    let (id, data) = (finish(&own, Duel::start(&own.server)), bulk());
    replace_data(&own.path(&format!("data/recordings/{id}.vtgr")), &data, CHUNK_BYTES);

    let stream = LiveLobby::connect(own.server.listener("liveview")).0.into_inner();
    let mut socket = tungstenite::client("ws://localhost/", stream).unwrap().0;
    let greeting: Value = serde_json::from_slice(&socket.read().unwrap().into_data()).unwrap();
    let method = format!("Client.replayGame#{}", greeting["id"].as_str().unwrap());
    socket.send(line(None, &method, json!([id])).into()).unwrap();
    let messages = std::iter::repeat_with(|| socket.read().unwrap().into_data());
    let mut pieces = messages.filter(|message| message.starts_with(b"REPLAY"));
    for (number, chunk) in data.chunks(CHUNK_BYTES).enumerate() {
        assert!(pieces.next().unwrap()["REPLAY".len()..] == *chunk, "chunk {number} differs");
        if [1, 10].contains(&number) {
            upgrade(&own);
        }
    }
}
