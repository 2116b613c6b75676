//! `muster vtgr` on sound recordings and on JSON lines.

use std::io::Write;
use std::process::{Command, Stdio};

use muster_wire::vtgr::Rpc;
use serde_json::{Value as Json, json};

use super::fixtures::{Outcome, Sample, deflated, encode, header, rpc, run, run_on, saved, zip};
use crate::support::process::MUSTER;

fn call(class: &str, method: &str, id: &str, args: Json, time: u32) -> Rpc {
    Rpc { class_name: class.into(), method: method.into(), ..rpc(id, args, time.into()) }
}

fn line(rpc: &Rpc) -> String {
    serde_json::to_string(rpc).unwrap() + "\n"
}

/// Also returns every file that was left behind.
fn pack(lines: impl AsRef<[u8]>) -> (Outcome, Vec<Vec<u8>>) {
    let directory = tempfile::tempdir().unwrap();
    let outcome = run("pack", &[&saved(lines.as_ref()), &directory.path().join("out.vtgr")]);
    let files = directory.path().read_dir().unwrap();
    (outcome, files.map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect())
}

#[test]
fn pack_takes_lines_as_editors_save_them_and_cuts_every_30_seconds() {
    let rpcs = [
        call("VTOLLobby", "UpdateMissionInfo", "9", json!(["Île", "m", "c", "w", "map"]), 1000),
        call("VTOLLobby", "UpdateLobbyInfo", "9", json!(["Evening"]), 30_999),
        call("F45A", "Die", "1", json!([]), 31_000),
        call("F45A", "Die", "2", json!([]), 200_000),
    ];
    let lines = [1, 0, 2, 3].map(|index| line(&rpcs[index])).join(" \n").replace('\n', "\r\n");
    let (outcome, files) = pack(format!("\u{feff}{}", lines.trim_end()));
    assert_eq!(outcome.succeeded().out, "chunks: 3, RPCs: 4\n");
    let [file] = &files[..] else { panic!("{} files", files.len()) };
    assert_eq!(run_on("dump", file).succeeded().rpcs(), rpcs);
    assert_eq!(run_on("dump --last-chunk 0", file).succeeded().rpcs(), rpcs[..2]);
    assert_eq!(run_on("verify", file).succeeded().out, "chunks: 3, RPCs: 4, seconds: 199.000\n");

    let info: Json = serde_json::from_str(&run_on("info", file).succeeded().out).unwrap();
    let expected = json!({
        "recordingId": info["header"]["id"].as_str().unwrap(), "startTime": 1000,
        "duration": 199_000, "lobbyId": "9", "lobbyName": "Evening", "missionName": "Île",
        "missionId": "m", "campaignId": "c", "workshopId": "w", "map": "map",
    });
    assert_eq!((&info["chunks"], &info["header"]["info"]), (&json!(3), &expected));
}

#[test]
fn pack_names_a_bad_line_and_leaves_nothing() {
    let at = |time| line(&rpc("1", json!([]), time));
    for (third, error) in [
        (r#"{"className":5}"#.into(), "line 3: invalid type: integer `5`"),
        (r#"{"className":"C","#.into(), "at column 17"),
        ("[".into(), "line 3: expected one JSON object"),
        (line(&Rpc::default()), "line 3: the RPC has no timestamp"),
        (line(&rpc("日", json!([]), 50_000.0)), "line 3: a class, method or id"),
        (at(9999.0), "line 3: the RPC is over 30 s earlier"),
        (at(999.0), "line 3: the RPC is earlier than the recording's first"),
    ] {
        let (outcome, files) = pack(at(1000.0) + &at(40_000.0) + &third);
        outcome.failed_with(error);
        assert!(files.is_empty());
    }
    pack("\n").0.failed_with("no RPCs");
    for time in [1_750_011_029.0, 1_750_011_029.923, 12.5] {
        pack(at(time)).0.failed_with(&format!("line 1: the timestamp {time} looks like seconds"));
    }
    pack(at(1_750_011_029_923_000.0)).0.failed_with("looks like microseconds");
}

#[test]
fn pack_reads_the_encoding_that_a_mark_or_the_option_names_and_guesses_none() {
    let rpcs = [rpc("1", json!([]), 0.0), rpc("1", json!(["Иван".repeat(3000)]), 1.0)];
    let text = String::from_iter(rpcs.iter().map(line));
    let utf16 = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let legacy = encoding_rs::WINDOWS_1251.encode(&text).0;
    for (options, file) in [
        ("", &[b"\xFF\xFE", &utf16[..]].concat()[..]),
        (" --encoding utf-16le", &utf16),
        (" --encoding windows-1251", &legacy),
    ] {
        let output = saved(b"");
        run(&format!("pack --force{options}"), &[&saved(file), &output]).succeeded();
        assert_eq!(run("dump", &[&output]).succeeded().rpcs(), rpcs, "{options}");
    }
    pack(&utf16).0.failed_with("--encoding");
    pack(&legacy).0.failed_with("line 2: the text is not UTF-8; name its encoding");
}

#[test]
fn pack_replaces_a_file_only_when_forced() {
    let rpcs = [rpc("1", json!([]), 0.0)];
    let output = saved(b"precious");
    run("pack", &[&saved(line(&rpcs[0]).as_bytes()), &output]).failed_with("--force");
    assert_eq!(std::fs::read(&output).unwrap(), b"precious");

    let mut command = Command::new(MUSTER);
    command.args(["vtgr", "pack", "--force", "-"]).arg(&output);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(line(&rpcs[0]).as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(run("dump", &[&output]).succeeded().rpcs(), rpcs);
}

#[test]
fn dump_filters_by_class_and_entity() {
    let rpcs = [
        call("MessageHandler", "NetInstantiate", "9", json!([7]), 0),
        call("F45A", "SetLock", "7", json!([8]), 1),
        call("PlayerVehicle", "Die", "8", json!([]), 2),
        call("MALD", "Detonate", "70", json!([7]), 1001),
    ];
    for (filter, expected) in [
        ("--class PlayerVehicle", &[1, 2][..]),
        ("--class T55", &[1, 2]),
        ("--class MissileEntity --class MessageHandler", &[0, 3]),
        ("--entity 7", &[0, 1]),
        ("--entity 7 --class F45A", &[1]),
        ("--from 0.002 --to 1.001", &[2, 3]),
    ] {
        let dumped = run_on(&format!("dump --chunk {filter}"), &encode(&rpcs)).succeeded().rpcs();
        assert!(dumped.iter().eq(expected.iter().map(|&index| &rpcs[index])), "{filter}");
    }
}

#[test]
fn dump_seeks_by_time_and_by_chunk() {
    let sample = Sample::new();
    let file = zip(&sample.entries(), deflated());
    for (filter, expected) in [
        ("--from 29.7 --to 30.3", 99..102),
        ("--from 500", 0..0),
        ("--first-chunk 1 --last-chunk 1", 100..200),
        ("--first-chunk 2 --to 60.3", 200..202),
    ] {
        let dumped = run_on(&format!("dump {filter}"), &file).succeeded().rpcs();
        assert_eq!(dumped, sample.rpcs[expected], "{filter}");
    }
    run_on("dump --first-chunk 3", &file).failed_with("there is no chunk 3");
    run_on("dump --chunk", &file).failed_with("leave out --chunk");
}

#[test]
fn dump_finds_an_rpc_that_came_late_and_then_stops_reading() {
    let rpcs = [0.0, 31e3, 29e3, 100e3].map(|time| rpc("1", json!([]), time));
    let mut chunks = rpcs.clone().map(|rpc| encode(&[rpc])).to_vec();
    chunks.push(b"corrupt".into());
    let header = header(&chunks.iter().map(|chunk| chunk.len() as u64).collect::<Vec<_>>());
    let file = zip(&[("header.json", &header), ("data.bin", &chunks.concat())], deflated());
    let dumped = run_on("dump --to 30", &file).succeeded().rpcs();
    assert!(dumped.iter().eq([&rpcs[0], &rpcs[2]]));
}

#[test]
fn a_cut_bare_chunk_gives_its_first_rpcs() {
    let rpcs = &Sample::new().rpcs[..3];
    let chunk = encode(rpcs);
    let error = format!("chunk 0, offset {}: the data ends too soon", chunk.len() - 1);
    let outcome = run_on("dump --chunk", &chunk[..chunk.len() - 1]).failed_with(&error);
    assert_eq!(outcome.rpcs(), rpcs[..2]);
}

#[test]
fn a_reader_that_stops_early_is_no_error() {
    // More output than a pipe holds.
    let chunk = saved(&encode(&vec![rpc("1", json!(["x".repeat(200)]), 0.0); 5000]));
    let mut command = Command::new(MUSTER);
    command.args(["vtgr", "dump", "--chunk"]).arg(&chunk);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}
