//! Truncated and corrupt files.

use muster::store::vtgr::{Archive, open_leniently};
use muster_wire::vtgr::{CHUNK_BYTES_MAX, Encoder, Rpc};
use serde_json::json;

use super::fixtures::{
    Sample, deflated, encode, header, rpc, run_on, saved, stored, streamed_zip, zip,
};

fn every_kind_of_zip(entries: &[(&str, &[u8])]) -> Vec<Vec<u8>> {
    let options = [stored(), deflated(), stored().large_file(true), deflated().large_file(true)];
    options.map(|options| [zip(entries, options), streamed_zip(entries, options)]).concat()
}

fn find(file: &[u8], bytes: &[u8]) -> usize {
    file.windows(bytes.len()).position(|window| window == bytes).unwrap()
}

fn directory_start(file: &[u8]) -> usize {
    find(file, b"PK\x01\x02")
}

fn file_of(header: &[u8], data: &[u8]) -> Vec<u8> {
    zip(&[("header.json", header), ("data.bin", data)], stored())
}

#[test]
fn a_file_without_its_directory_gives_every_rpc_and_an_error() {
    let sample = Sample::new();
    let [header, data] = sample.entries();
    for file in every_kind_of_zip(&[data, ("map_0.png", b""), header]) {
        let file = &file[..directory_start(&file)];
        let outcome = run_on("dump", file).failed_with("cut short");
        assert_eq!(outcome.rpcs(), sample.rpcs);
        assert_eq!(outcome.error.unwrap().lines().count(), 2);
        assert!(run_on("info", file).failed_with("cut short").out.contains("sample"));
        assert!(Archive::open(&saved(file)).is_err());
    }
}

#[test]
fn a_file_cut_within_a_chunk_gives_the_rpcs_before_the_cut() {
    let sample = Sample::new();
    let [header, data] = sample.entries();
    // In the second order, the cut takes the header too.
    for file in [every_kind_of_zip(&[header, data]), every_kind_of_zip(&[data, header])].concat() {
        let file = &file[..directory_start(&file) - 500];
        let rpcs = run_on("dump", file).failed_with("chunk 2, offset ").rpcs();
        assert!(rpcs.len() > 200 && sample.rpcs.starts_with(&rpcs), "{}", rpcs.len());
        run_on("verify", file).failed_with("chunk 2, offset ");
    }
}

#[test]
fn a_corrupt_chunk_is_named_and_the_others_are_saved() {
    let mut sample = Sample::new();
    let start = sample.lengths[0];
    sample.data[start as usize] = 9;
    let file = zip(&sample.entries(), deflated());
    let error = format!("chunk 1, offset {start} of data.bin: unknown chunk version 9");
    let rpcs = run_on("dump", &file).failed_with(&error).rpcs();
    assert_eq!(rpcs, [&sample.rpcs[..100], &sample.rpcs[200..]].concat());
    run_on("verify", &file).failed_with(&error);
    assert_eq!(run_on("dump --first-chunk 2", &file).succeeded().rpcs(), sample.rpcs[200..]);
}

#[test]
fn a_file_whose_first_bytes_are_lost_still_gives_every_rpc() {
    let sample = Sample::new();
    let mut file = streamed_zip(&sample.entries(), deflated());
    file[..50].fill(0);
    assert_eq!(run_on("dump", &file).failed_with("damaged").rpcs(), sample.rpcs);
}

#[test]
fn a_change_that_still_decodes_fails_the_checksum() {
    let sample = Sample::new();
    let [header, data] = sample.entries();
    for (text, error) in [("text", "checksum is wrong"), ("image", "map_0.png: the checksum")] {
        let mut file = zip(&[header, ("map_0.png", b"image"), data], stored());
        let place = find(&file, text.as_bytes());
        file[place] += 1;
        run_on("verify", &file).failed_with(error);
    }
}

#[test]
fn chunks_are_found_without_a_usable_header() {
    let sample = Sample::new();
    let too_long = [&sample.header[..], &vec![b' '; 4 << 20]].concat();
    for (header, error) in [
        (&b"{"[..], "header.json: EOF"),
        (b"{}", "no list of chunks"),
        (br#"{"chunks":[{"length":-1}]}"#, "chunk 0 has no possible length"),
        (br#"{"chunks":[{"length":18446744073709551615}]}"#, "chunk 0 has no possible length"),
        (&too_long, "header.json: longer than"),
    ] {
        let file = file_of(header, &sample.data);
        assert_eq!(run_on("dump", &file).failed_with(error).rpcs(), sample.rpcs);
    }
}

#[test]
fn lengths_that_disagree_with_the_data_are_reported() {
    let Sample { lengths, data, .. } = Sample::new();
    let verify = |lengths: &[u64]| run_on("verify", &file_of(&header(lengths), &data));
    verify(&lengths[..2]).failed_with("bytes follow the last chunk");
    verify(&[lengths[0], 4_000_000_000]).failed_with("of 4000000000 bytes");
    verify(&[&[0], &lengths[..]].concat())
        .failed_with("chunk 0, offset 0 of data.bin: it is empty");
    let misplaced = json!({ "chunks": [{ "start": 5, "length": data.len() }] }).to_string();
    run_on("verify", &file_of(misplaced.as_bytes(), &data)).failed_with("it starts at 5");
}

#[test]
fn a_chunk_over_the_limit_is_passed_over() {
    let Sample { rpcs, lengths, data, .. } = Sample::new();
    let header = header(&[&[CHUNK_BYTES_MAX as u64 + 1], &lengths[..]].concat());
    let file = file_of(&header, &[vec![0; CHUNK_BYTES_MAX + 1], data].concat());
    assert_eq!(run_on("dump", &file).failed_with("exceed the limit").rpcs(), rpcs);
}

#[test]
fn an_entry_inflates_no_further_than_it_declares() {
    let mut file = zip(&[("data.bin", &[0; 9999]), ("header.json", &header(&[]))], deflated());
    let declared_size = directory_start(&file) + 24;
    file[declared_size..][..4].copy_from_slice(&10u32.to_le_bytes());
    let archive = Archive::open(&saved(&file)).unwrap();
    let (size, mut reader) = archive.into_entry("data.bin").unwrap().unwrap();
    let mut inflated = Vec::new();
    assert!(reader.read_to_end(&mut inflated).is_err());
    assert_eq!((size, inflated.len()), (10, 10));
}

#[test]
fn verify_wants_timestamps_that_a_viewer_can_play() {
    let mut live = Vec::new();
    Encoder::default().encode([&Rpc::default()], false, &mut live);
    let [early, late] = [1.0, 2.0].map(|time| encode(&[rpc("", json!([]), time)]));
    for (second, error) in [(live, "no timestamp"), (early, "earlier than the recording's first")] {
        let header = header(&[late.len() as u64, second.len() as u64]);
        run_on("verify", &file_of(&header, &[&late[..], &second].concat())).failed_with(error);
    }
}

#[test]
fn what_is_no_recording_is_refused() {
    for words in ["info", "dump", "verify"] {
        run_on(words, b"").failed_with("not a .vtgr file");
        run_on(words, b"just some text").failed_with("not a .vtgr file");
        run_on(words, &zip(&[("a.txt", b"a")], stored())).failed_with("has no header.json");
    }
}

/// The bytes of every chunk, and whether anything was found wrong.
fn salvage(file: &[u8]) -> (Vec<u8>, bool) {
    let Ok((archive, problems)) = open_leniently(&saved(file)) else { return (vec![], true) };
    let Ok(mut chunks) = archive.chunks() else { return (vec![], true) };
    let (mut data, mut is_damaged) = (Vec::new(), problems.into_result("").is_err());
    while let Some(chunk) = chunks.next_from(0) {
        data.extend(chunk.bytes);
        is_damaged |= chunk.damage.is_some();
    }
    (data, chunks.finish().is_err() || is_damaged)
}

#[test]
fn no_cut_and_no_changed_byte_passes_off_wrong_data() {
    let data = encode(&Sample::new().rpcs[..3]);
    let header = header(&[data.len() as u64]);
    for file in every_kind_of_zip(&[("header.json", &header), ("data.bin", &data)]) {
        for place in 0..file.len() {
            let (saved, is_damaged) = salvage(&file[..place]);
            assert!(is_damaged && data.starts_with(&saved), "cut at {place}");
            let mut changed = file.clone();
            changed[place] ^= 0xff;
            let (saved, is_damaged) = salvage(&changed);
            assert!(is_damaged || saved == data, "changed at {place}");
        }
    }
}
