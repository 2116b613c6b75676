//! Chunks and files that the reference implementation wrote.

use std::io::Read;
use std::path::{Path, PathBuf};

use muster::store::vtgr::Archive;
use muster_wire::vtgr::{Encoder, Rpc, decode};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::fixtures::run;
use crate::support::skips::vectors;

struct Case {
    directory: PathBuf,
    entry: Json,
}

impl Case {
    fn all(section: &str) -> Option<Vec<Self>> {
        let directory = vectors("vtgr")?;
        let manifest: Json = read_json(&directory.join("manifest.json"));
        let case = |entry: &Json| Self { directory: directory.clone(), entry: entry.clone() };
        Some(manifest[section].as_array().unwrap().iter().map(case).collect())
    }

    fn path(&self, key: &str) -> Option<PathBuf> {
        Some(self.directory.join(self.entry[key].as_str()?))
    }

    fn rpcs(&self, key: &str) -> Vec<Rpc> {
        read_json(&self.path(key).unwrap())
    }

    fn encode(&self, encoder: &mut Encoder, rpcs: &[Rpc]) -> (Vec<u8>, usize) {
        let mut chunk = Vec::new();
        let left_out = encoder.encode(rpcs, self.entry["timestamps"] == true, &mut chunk);
        (chunk, left_out)
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> T {
    let mut bytes = std::fs::read(path).unwrap();
    if path.extension().unwrap() == "gz" {
        let packed = std::mem::take(&mut bytes);
        flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut bytes).unwrap();
    }
    serde_json::from_slice(&bytes).unwrap()
}

#[test]
fn every_chunk_decodes_as_the_reference_does_or_is_refused() {
    let Some(cases) = Case::all("chunks") else { return };
    let mut versions = std::collections::BTreeSet::new();
    for case in cases.iter().filter(|case| case.entry["encoder"] != "fails") {
        let decoded = decode(&std::fs::read(case.path("chunk").unwrap()).unwrap());
        if case.entry["decoder"] == "fails" {
            assert!(decoded.is_err(), "{}", case.entry);
        } else {
            // As plain JSON, so that the expected values do not pass through `Rpc`.
            let expected: Json = read_json(&case.path("decoded").unwrap());
            let decoded = serde_json::to_value(decoded.unwrap()).unwrap();
            assert!(is_same(&decoded, &expected), "{}", case.entry);
        }
        versions.insert(case.entry["version"].as_u64().unwrap());
    }
    assert_eq!(versions, [1, 2, 3, 4, 5].into());
}

/// Compares numbers as doubles.
fn is_same(a: &Json, b: &Json) -> bool {
    match (a, b) {
        (Json::Number(a), Json::Number(b)) => a.as_f64() == b.as_f64(),
        (Json::Array(a), Json::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        (Json::Object(a), Json::Object(b)) => {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| is_same(a, b))
        }
        _ => a == b,
    }
}

#[test]
fn version_5_is_written_byte_for_byte() {
    let Some(mut cases) = Case::all("chunks") else { return };
    cases.retain(|Case { entry, .. }| entry["version"] == 5 && entry["kind"] == "ok");
    cases.retain(|case| case.entry["name"] != "non_ascii");
    assert!(cases.len() >= 18);
    let mut encoder = Encoder::default();
    for case in cases {
        let rpcs = case.rpcs("input");
        let expected = std::fs::read(case.path("chunk").unwrap()).unwrap();
        assert!(case.encode(&mut encoder, &rpcs) == (expected, 0), "{}", case.entry);
    }
}

#[test]
fn what_the_reference_mishandles_survives() {
    let Some(mut cases) = Case::all("chunks") else { return };
    cases.retain(|Case { entry, .. }| entry["kind"] == "bug" || entry["name"] == "non_ascii");
    assert!(cases.len() >= 11);
    for case in cases {
        let mut rpcs = case.rpcs("input");
        let (chunk, left_out) = case.encode(&mut Encoder::default(), &rpcs);
        let offered = rpcs.len();
        rpcs.retain(|rpc| {
            let mut names = [&rpc.class_name, &rpc.method].into_iter().chain(&rpc.id);
            names.all(|name| name.len() < 256 && name.chars().all(|c| c <= 'ÿ'))
        });
        assert_eq!(left_out, offered - rpcs.len(), "{}", case.entry);
        assert_eq!(decode(&chunk).unwrap(), rpcs, "{}", case.entry);
    }
}

#[test]
fn whole_files_give_their_header_and_rpcs() {
    let Some(cases) = Case::all("files") else { return };
    assert!(cases.len() >= 3);
    for case in cases {
        let file = case.path("file").unwrap();
        let header: serde_json::Map<String, Json> = read_json(&case.path("header").unwrap());
        assert_eq!(Archive::open(&file).unwrap().header(), &header);
        assert!(run("dump", &[&file]).succeeded().rpcs() == case.rpcs("decoded"), "{}", case.entry);
        let chunk_count = case.entry["chunkVersions"].as_array().unwrap().len();
        let summary = format!("chunks: {chunk_count}, RPCs: {},", case.entry["rpcs"]);
        assert!(run("verify", &[&file]).succeeded().out.starts_with(&summary));
    }
}
