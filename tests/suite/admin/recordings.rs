//! `muster admin import-recordings`.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};

use muster::store::vtgr::Archive;
use muster_wire::vtgr::{Rpc, decode};
use serde_json::{Value, json};

use super::{Operated, TOKEN};
use crate::liveview::bench::{info, line, opening};
use crate::support::skips;
use crate::vtgr::fixtures::{Sample, deflated, encode, header, run, stored, zip};

const ID: &str = "5b1f4d0e-7c39-4a52-9d11-0a6e3c8f2b47";

/// A file of one chunk, from a producer's lines, with `header` and `more` entries.
fn recording(lines: &str, mut header: Value, more: &[(&str, &[u8])]) -> Vec<u8> {
    let stamp = |(line, second): (&str, u32)| Rpc {
        timestamp: Some(1.7e12 + f64::from(1000 * second)),
        ..serde_json::from_str(line).unwrap()
    };
    let data = encode(&Vec::from_iter(lines.lines().zip(0..).map(stamp)));
    header["chunks"] = json!([{ "start": 0, "length": data.len() }]);
    let header = header.to_string();
    zip(&[&[("header.json", header.as_bytes()), ("data.bin", &data)], more].concat(), stored())
}

impl Operated {
    fn import_files(&self, files: &[&[u8]]) -> Result<String, String> {
        let names = Vec::from_iter((1..=files.len()).map(|number| format!("{number}.vtgr")));
        names
            .iter()
            .zip(files)
            .for_each(|(name, file)| std::fs::write(self.path(name), file).unwrap());
        self.admin(&format!("import-recordings {}", names.join(" ")))
    }

    /// From the live view, with no login.
    fn download(&self, path: &str) -> Option<Vec<u8>> {
        let url = format!("http://{}/api/{path}", self.server.listener("liveview"));
        Some(ureq::get(url).call().ok()?.body_mut().read_to_vec().unwrap())
    }

    fn entry(&self, id: &str, name: &str) -> Option<Vec<u8>> {
        self.download(&format!("storage/read_unzip/?key=recordings%2F{id}.vtgr&file={name}"))
    }

    fn public_recordings(&self) -> Vec<Value> {
        serde_json::from_slice(&self.download("replay/recordings").unwrap()).unwrap()
    }

    fn recording_file_count(&self) -> usize {
        self.path("data/recordings").read_dir().unwrap().count()
    }
}

#[test]
fn an_imported_file_is_found_and_served_without_its_secrets_and_only_once() {
    let own = Operated::start("");
    let header = json!({
        "id": ID, "includesMission": true,
        "info": { "lobbyName": "Old night", "startTime": 1e30, "missionInfo": { "id": "m1" } },
    });
    let more = [("map_0.png", &b"hills"[..]), ("page.html", b"<script>")];
    let file = recording(&opening("7", false, true), header, &more);
    assert_eq!(own.import_files(&[&file]), Ok(format!("{ID} added\n")));

    let [listed] = &own.public_recordings()[..] else { panic!("not one recording") };
    for (key, value) in [
        ("recordingId", json!(ID)),
        ("lobbyName", json!("Old night")),
        ("lobbyId", json!("7")),
        ("hostName", json!("Hosty")),
        ("duration", json!(2000)),
        ("startTime", json!(8_000_000_000_000_i64)),
    ] {
        assert_eq!(listed[key], value, "{key}");
    }
    assert_eq!(own.json("recordings --player göran")[0]["id"], ID);
    let rpcs = decode(&own.entry(ID, "data.bin").unwrap()).unwrap();
    assert_eq!((rpcs.len(), rpcs[2].args[10].as_str()), (3, Some("")));
    assert_eq!(
        (own.entry(ID, "map_0.png"), own.entry(ID, "page.html")),
        (Some(b"hills".into()), None)
    );
    let path = own.path(&format!("data/recordings/{ID}.vtgr"));
    run("verify", &[&path]).succeeded();
    let kept = Archive::open(&path).unwrap().header().clone();
    assert_eq!(
        (&kept["includesMission"], &kept["info"]["missionInfo"]["id"]),
        (&json!(true), &json!("m1"))
    );

    let namesake = recording(&opening("8", false, true), json!({ "id": ID }), &[]);
    let (bytes, skipped) = (std::fs::read(&path).unwrap(), format!("{ID} was there already\n"));
    assert_eq!(own.import_files(&[&file, &bytes, &namesake]), Ok(skipped.repeat(3)));
    assert_eq!((own.public_recordings(), own.recording_file_count()), (vec![listed.clone()], 1));
    assert!(std::fs::read(&path).unwrap() == bytes);
    let audit = &own.json("audit")[0];
    assert_eq!((&audit["action"], &audit["details"]), (&json!("import-recordings"), &json!(ID)));
}

#[test]
fn an_imported_files_ids_are_made_harmless_in_its_header_and_its_rpcs() {
    let own = Operated::start("");
    let lines = opening("7", false, true).replace("m1", "m 1<b>");
    let header = json!({ "id": ID, "info": { "type": "\"t", "campaignId": "$`" } });
    own.import_files(&[&recording(&lines, header, &[])]).unwrap();
    let kept = Archive::open(&own.path(&format!("data/recordings/{ID}.vtgr"))).unwrap();
    for info in [&kept.header()["info"], &own.public_recordings()[0]] {
        assert_eq!(
            [&info["missionId"], &info["type"], &info["campaignId"]],
            ["m 1_b_", "_t", "_`"]
        );
    }
    let rpcs = decode(&own.entry(ID, "data.bin").unwrap()).unwrap();
    assert_eq!(rpcs[1].args[1].as_str(), Some("m 1_b_"));
}

#[test]
fn a_private_lobby_stays_private_and_a_file_with_no_id_gets_the_same_one_each_time() {
    let own = Operated::start("");
    let lines = [opening("7", false, true), info("7", true, true)].join("\n");
    let file = recording(&lines, json!({ "id": "../../muster" }), &[]);
    let printed = own.import_files(&[&file, &file]).unwrap();
    let id = own.json("recordings")[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(printed, format!("{id} added\n{id} was there already\n"));
    assert_eq!((own.public_recordings(), own.entry(&id, "data.bin")), (vec![], None));
}

#[test]
fn each_bad_file_is_named_with_its_fault_and_the_good_ones_are_taken() {
    let (own, sample) = (Operated::start(""), Sample::new());
    let good = zip(&sample.entries(), deflated());
    let garbled =
        zip(&[sample.entries()[0], ("data.bin", &vec![5; sample.data.len()])], deflated());
    let empty = zip(&[("header.json", &header(&[])), ("data.bin", b"")], deflated());
    let no_data = zip(&sample.entries()[..1], deflated());
    let files = [b"hello", &good[..good.len() / 2], &garbled, &empty, &no_data, b"", &good];
    let error = own.import_files(&files).unwrap_err();
    for expected in [
        "6 of 7 files were not imported",
        "1.vtgr: not a .vtgr file",
        "2.vtgr: the file is damaged:\n  the zip of",
        "3.vtgr: the file is damaged:\n  chunk 0",
        "4.vtgr: it holds no RPCs",
        "5.vtgr: the zip has no data.bin",
        "6.vtgr: not a .vtgr file",
    ] {
        assert!(error.contains(expected), "{expected:?} is not in {error}");
    }
    assert_eq!((own.public_recordings().len(), own.recording_file_count()), (1, 1));
    assert!(own.admin("import-recordings data").unwrap_err().contains("data: not a regular file"));
}

#[test]
fn a_file_may_exceed_other_uploads_but_never_displaces_a_recording() {
    let own = Operated::start("recordings.quota_megabytes = 1");
    let (lines, mut noise) = (opening("7", false, true), vec![0; 700_000]);
    fastrand::Rng::with_seed(1).fill(&mut noise);
    let padding = vec![0; 33 << 20];
    let first =
        recording(&lines, json!({ "id": ID }), &[("map_0.png", &noise), ("padding", &padding)]);
    let second = recording(&lines, json!({}), &[("map_0.png", &noise)]);
    let error = own.import_files(&[&first, &second]).unwrap_err();
    assert!(error.contains("2.vtgr: the recording does not fit in recordings.quota"), "{error}");
    assert!(own.entry(ID, "map_0.png") == Some(noise) && own.recording_file_count() == 1);
}

#[test]
fn an_upload_needs_an_admin_a_length_within_the_limit_and_all_its_bytes() {
    let own = Operated::start("");
    let moderator = own.staff("bob", "moderator");
    for (token, framing, expected) in [
        ("nobody", "Content-Length: 100000", "401"),
        (&moderator, "Content-Length: 100000", "403"),
        (TOKEN, "Content-Length: 1073741825", "413"),
        (TOKEN, "Transfer-Encoding: chunked", "411"),
        (TOKEN, "Content-Length: 100000", "the upload was cut short"),
    ] {
        let (mut stream, mut answer) =
            (TcpStream::connect(own.server.listener("admin")).unwrap(), String::new());
        let request = format!(
            "POST /api/import-recordings HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {token}\r\n{framing}\r\n\r\n"
        );
        stream.write_all(request.as_bytes()).unwrap();
        stream.shutdown(Shutdown::Write).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.contains(expected), "{answer}");
    }
    assert_eq!(own.recording_file_count(), 0);
}

#[test]
fn files_of_the_reference_recorder_keep_every_rpc() {
    let Some(directory) = skips::vectors("vtgr/files") else { return };
    let own = Operated::start("");
    for name in ["server_v5", "converted_v5", "seed_era_v3"] {
        let original = directory.join(name).with_extension("vtgr");
        let printed = own.import_files(&[&std::fs::read(&original).unwrap()]).unwrap();
        let id = printed.strip_suffix(" added\n").unwrap();
        assert_eq!(Archive::open(&original).unwrap().header()["id"], id);
        let [before, after] =
            [original, own.path(&format!("data/recordings/{id}.vtgr"))].map(|path| {
                let rpcs = run("dump", &[&path]).succeeded().rpcs().into_iter();
                Vec::from_iter(rpcs.map(|rpc| (rpc.timestamp, rpc.method, rpc.id, rpc.args.len())))
            });
        assert!(before == after && !before.is_empty(), "{name}");
        assert_eq!(own.entry(id, "data.bin").unwrap()[0], 5);
    }
}

#[test]
fn the_imported_file_of_a_room_is_not_public() {
    let own = Operated::start("");
    let message = line(Some("7"), "MatrixRoom.Message#7", json!([0, 1, 0, true, "b25l"]));
    let lines = [opening("7", false, true), message].join("\n");
    own.import_files(&[&recording(&lines, json!({ "id": ID }), &[])]).unwrap();
    assert!(own.public_recordings().is_empty() && own.entry(ID, "data.bin").is_none());
    assert!(own.admin("recordings --json").unwrap().contains(ID));
}
