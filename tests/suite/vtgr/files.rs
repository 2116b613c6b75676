//! Writing and opening sound files.

use std::fs::File;
use std::io::{self, ErrorKind, Read};

use muster::store::vtgr::{Archive, write_file};
use serde_json::{Map, json};

use super::fixtures::{Sample, deflated, run_on, saved, stored, streamed_zip, zip};

#[test]
fn a_written_file_lists_its_chunks_and_streams_them_back() {
    let path = saved(&[]);
    let header = Map::from_iter([("unknown".into(), json!({ "kept": "é" }))]);
    write_file(File::create(&path).unwrap(), &header, &[2, 0, 3], &b"abcdef"[..]).unwrap();

    let archive = Archive::open(&path).unwrap();
    let chunks = json!([{ "start": 0, "length": 2 }, { "start": 2, "length": 3 }]);
    assert_eq!(json!(archive.header()), json!({ "unknown": { "kept": "é" }, "chunks": chunks }));
    assert_eq!(archive.chunk_lengths(), [2, 3]);
    let names: Vec<_> = archive.entries().map(|(name, _)| name).collect();
    assert_eq!(names, ["header.json", "data.bin"]);
    let (size, reader) = archive.into_entry("data.bin").unwrap().unwrap();
    assert_eq!((size, io::read_to_string(reader).unwrap()), (5, "abcde".into()));
    assert!(Archive::open(&path).unwrap().into_entry("map_0.png").unwrap().is_none());
}

#[test]
fn writing_fails_if_the_data_runs_out() {
    let written = write_file(tempfile::tempfile().unwrap(), &Map::new(), &[4], &b"abc"[..]);
    assert_eq!(written.unwrap_err().kind(), ErrorKind::UnexpectedEof);
}

#[test]
fn a_file_zipped_again_reads_the_same() {
    let sample = Sample::new();
    let header = ["\u{feff}".as_bytes(), &sample.header].concat();
    let from_a_mac: [(&str, &[u8]); 5] = [
        ("__MACOSX/game/._header.json", b"junk"),
        ("game/.DS_Store", b"junk"),
        ("game/._data.bin", b"junk"),
        ("game/data.bin", &sample.data),
        ("game/header.json", &header),
    ];
    let from_windows = [("a\\b\\data.bin", &sample.data[..]), ("a\\b\\header.json", &header)];
    for entries in [&sample.entries()[..], &from_a_mac, &from_windows] {
        for options in [stored(), deflated(), deflated().large_file(true)] {
            for file in [zip(entries, options), streamed_zip(entries, options)] {
                assert_eq!(run_on("dump", &file).succeeded().rpcs(), sample.rpcs);
            }
        }
    }
}

#[test]
#[ignore = "deflates and inflates over 4 GiB, which needs --release"]
fn a_file_over_4_gibibytes_uses_zip64() {
    let (path, lengths) = (saved(&[]), [1 << 20; 4100]);
    let data = io::repeat(0).take((4100 << 20) - 3).chain(&b"end"[..]);
    write_file(File::create(&path).unwrap(), &Map::new(), &lengths, data).unwrap();

    let (size, mut reader) = Archive::open(&path).unwrap().into_entry("data.bin").unwrap().unwrap();
    assert_eq!(size, 4100 << 20);
    io::copy(&mut reader.by_ref().take(size - 3), &mut io::sink()).unwrap();
    assert_eq!(io::read_to_string(reader).unwrap(), "end");
}
