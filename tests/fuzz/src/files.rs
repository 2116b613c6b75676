//! The parsers of files.

use std::io::Read;

use muster::admin::{import_tables, scene};
use muster::cli::capture;
use muster::cli::vtgr::Packer;
use muster::protocols::liveview::Entry;
use muster::server::Config;
use muster::simulator::Recording;
use muster::store::recorder::Metadata;
use muster::store::recorder::journal::{self, Record};
use muster::store::vtgr::{Archive, write_file};
use muster::store::{check_url, hide_password};
use muster_engine::CpuList;
use muster_model::Secret;
use muster_wire::text::Encoding;
use muster_wire::vtgr::{Encoder, Rpc, decode};
use serde_json::json;
use tempfile::NamedTempFile;

fn file_with(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

/// Whatever is decoded, or read as JSON, and then encoded must decode again.
pub fn chunk(input: &[u8]) {
    let Some(rpcs) = decode(input).ok().or_else(|| serde_json::from_slice(input).ok()) else {
        return;
    };
    let mut again = Vec::new();
    let unfit_count = Encoder::default().encode(&rpcs, true, &mut again);
    if unfit_count < rpcs.len() {
        assert_eq!(decode(&again).unwrap().len(), rpcs.len() - unfit_count);
    }
}

pub fn chunk_seeds() -> Vec<Vec<u8>> {
    let vector = json!({ "x": 1.5, "y": -2, "z": 1e9 });
    let list = json!([
        { "className": "A", "method": "m", "id": "5", "timestamp": 9, "args": [1, -300, 2.5, "é", true, null, vector] },
        { "className": "A", "method": "n", "id": "x", "timestamp": 7, "args": [{ "a": ["日", 1e300] }, 5_000_000_000_u64] },
        { "className": "B", "method": "m", "args": [1, "é", vector] },
    ]);
    let rpcs: Vec<Rpc> = serde_json::from_value(list.clone()).unwrap();
    let encode = |timestamps| {
        let mut chunk = Vec::new();
        Encoder::default().encode(&rpcs, timestamps, &mut chunk);
        chunk
    };
    vec![encode(true), encode(false), list.to_string().into()]
}

/// Any RPCs, as JSON, must become a scene of whole lines for the console's map.
pub fn scene(input: &[u8]) {
    let Ok(rpcs) = serde_json::from_slice::<Vec<Rpc>>(input) else { return };
    let (mut chunk, mut lines) = (Vec::new(), Vec::new());
    Encoder::default().encode(&rpcs, true, &mut chunk);
    let (size, header) = (
        chunk.len() as u64,
        serde_json::Map::from_iter([("info".to_owned(), json!({ "duration": 9000 }))]),
    );
    let entry = Entry {
        header,
        chunk_lengths: vec![size],
        size,
        reader: Box::new(std::io::Cursor::new(chunk)),
    };
    scene::replay(entry, &mut lines).unwrap();
    for line in String::from_utf8(lines).unwrap().lines() {
        assert!(serde_json::from_str::<serde_json::Value>(line).unwrap().is_object());
    }
}

pub fn scene_seeds() -> Vec<Vec<u8>> {
    let (vector, words) = (json!({ "x": 1.5, "y": -2, "z": 1e9 }), crate::literals("admin/scene"));
    let call = |class: &str, method: &str, time: u32, args| json!({ "className": class, "method": method, "id": "5", "timestamp": time, "args": args });
    let seed = |method: &String| {
        let birth = call(
            "MessageHandler",
            "NetInstantiate",
            1,
            json!([5, "9", "Vehicles/A", vector, vector, true]),
        );
        let calls = ["MessageHandler", "VTOLLobby", "PlayerVehicle", "MatrixRoom"]
            .into_iter()
            .flat_map(|class| {
                [
                    json!([vector, vector, vector, vector]),
                    json!([5, "a", 1, 8, false, true, [{ "pilotName": "p" }]]),
                ]
                .map(|args| call(class, method, 2000, args))
            });
        serde_json::Value::from_iter([birth].into_iter().chain(calls)).to_string().into()
    };
    words.iter().filter(|word| word.starts_with(char::is_uppercase)).map(seed).collect()
}

/// The input is read as a whole recording, a damaged one, and a journal.
pub fn recording(input: &[u8]) {
    let file = file_with(input);
    let _ = journal::scan(file.as_file());
    let salvaged = file.reopen().and_then(Archive::salvage).map(|(archive, _)| archive);
    for archive in [Archive::open(file.path()), salvaged].into_iter().flatten() {
        if let Ok(mut chunks) = archive.chunks() {
            while let Some(chunk) = chunks.next_from(0) {
                let _ = decode(chunk.bytes);
            }
            let _ = chunks.finish();
        }
        if let Ok(Some((_, entry))) = archive.into_entry("data.bin") {
            let _ = std::io::copy(&mut entry.take(1 << 20), &mut std::io::sink());
        }
    }
}

pub fn recording_seeds() -> Vec<Vec<u8>> {
    let (chunk, mut files) = (chunk_seeds().remove(0), [file_with(&[]), file_with(&[])]);
    let (header, lengths) = (json!({ "info": { "lobbyId": "7" } }), [chunk.len() as u64; 2]);
    write_file(
        files[0].reopen().unwrap(),
        header.as_object().unwrap(),
        &lengths,
        &chunk.repeat(2)[..],
    )
    .unwrap();
    let label = serde_json::to_vec(&Metadata::default()).unwrap();
    for (kind, payload) in
        [(Record::Metadata, &label), (Record::Draft, &chunk), (Record::Chunk, &chunk)]
    {
        journal::append(files[1].as_file_mut(), kind, payload).unwrap();
    }
    files.map(|file| std::fs::read(file).unwrap()).into()
}

/// Lines that are accepted must give a recording that holds every one of them.
pub fn pack(input: &[u8]) {
    let (directory, mut packer) =
        (tempfile::tempdir().unwrap(), Packer::new(tempfile::tempfile().unwrap()));
    if packer.read(input).is_err() {
        return;
    }
    let path = directory.path().join("packed.vtgr");
    packer.write(directory.path(), &path).unwrap();
    let archive = Archive::open(&path).unwrap();
    let (mut chunks, mut count) = (archive.chunks().unwrap(), 0);
    while let Some(chunk) = chunks.next_from(0) {
        count += decode(chunk.bytes).unwrap().len() as u64;
    }
    chunks.finish().unwrap();
    assert_eq!(count, packer.rpc_count());
}

pub fn pack_seeds() -> Vec<Vec<u8>> {
    let lines = [
        json!({ "className": "VTOLLobby", "method": "UpdateLobbyInfo", "id": "7", "timestamp": 5, "args": ["a", "b", 1] }),
        json!({ "className": "A", "method": "m", "timestamp": 3, "args": [2.5, "é", { "x": 1, "y": 2, "z": 3 }] }),
        json!({ "className": "A", "method": "n", "id": "x", "timestamp": 90_000, "args": [[true, null], { "a": -1 }] }),
    ];
    vec![String::from_iter(lines.map(|line| format!("{line}\r\n"))).into()]
}

/// What an operator hands to a command. The first byte says which.
pub fn operator(input: &[u8]) {
    let Some((kind, input)) = input.split_first() else { return };
    let text = String::from_utf8_lossy(input);
    match kind % 6 {
        0 => drop(Config::parse(&text).map(|config| (config.queue_rules(), config.ladder_rules()))),
        1 => drop((
            import_tables::read_accounts(input, Encoding::UTF_8, false),
            import_tables::read_relationships(input, Encoding::UTF_8),
            import_tables::read_ratings(input, Encoding::UTF_8),
        )),
        2 => drop(capture::read(file_with(input).path(), |_, _| {})),
        3 => drop((text.parse::<CpuList>(), hide_password(&text), check_url(&Secret::new(&*text)))),
        _ => drop(
            Recording::read(input, Encoding::UTF_8, &(1..=3)).map(|recording| recording.draw(1)),
        ),
    }
}

pub fn operator_seeds() -> Vec<Vec<u8>> {
    let manual = include_str!("../../../docs/configuration.md").split("```").nth(1).unwrap();
    let tables =
        manual.split("\n\n").skip(1).map(|table| format!("0{}", table.replace("\n# ", "\n")));
    let others = [
        "0[[queues]]\nid = 1\nname = 'a'\nteam_size = 3\nconditions.party_size_min = 1\npairing.team_gap_weight = 2.0",
        "1title;;\r\n\"Name\";ladder;rating;wins\r\nada;duel;1,5;3\r\n",
        "1name,password,password_hash,roles,banned_until\nada,secret,,bot admin,2030-01-31 18:00\nbob,,$argon2id$v=19$m=8,t=1,p=1$c2FsdHNhbHQ$aGFzaGhhc2hoYXNo,,forever\n",
        "2{\"dir\":\"C\",\"hex\":\"00000000504f4b4500000000\"}\n",
        "30,2-4",
        "3postgres://a:b@c:5/d?sslmode=require&password=e",
        "4seconds,points,gave_up_after\n2.5,1500 1.4e3,\n1,-20,30\n,,\n",
    ];
    let udp = b"\x45\0\0\x1D\0\0\0\0\x40\x11\0\0\x7F\0\0\x01\x7F\0\0\x01\0\x01\0\x02\0\x09\0\0x";
    let pcap = [
        &b"2\xD4\xC3\xB2\xA1\x02\0\x04\0\0\0\0\0\0\0\0\0\xFF\xFF\0\0\x65\0\0\0"[..],
        &[0; 8],
        b"\x1D\0\0\0\x1D\0\0\0",
        udp,
    ];
    tables.map(Vec::from).chain(others.map(Vec::from)).chain([pcap.concat()]).collect()
}
