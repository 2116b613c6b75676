//! Small recordings, and ways to zip them and to run `muster vtgr` on them.

use std::io::{Cursor, Write};
use std::path::Path;
use std::process::Command;

use muster_wire::vtgr::{Encoder, Rpc};
use serde_json::{Value as Json, json};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::support::process::MUSTER;

pub fn rpc(id: &str, args: Json, timestamp: f64) -> Rpc {
    let json = json!({ "className": "C", "method": "M", "args": args, "id": id });
    Rpc { timestamp: Some(timestamp), ..serde_json::from_value(json).unwrap() }
}

/// With timestamps, and leaving nothing out.
pub fn encode(rpcs: &[Rpc]) -> Vec<u8> {
    let mut chunk = Vec::new();
    assert_eq!(Encoder::default().encode(rpcs, true, &mut chunk), 0);
    chunk
}

/// Three chunks of 100 RPCs, 300 ms apart.
pub struct Sample {
    pub rpcs: Vec<Rpc>,
    pub lengths: Vec<u64>,
    pub header: Vec<u8>,
    pub data: Vec<u8>,
}

impl Sample {
    pub fn new() -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let rpcs: Vec<_> = (0..300)
            .map(|index| rpc("7", json!([random.u32(..), "text"]), f64::from(1000 + 300 * index)))
            .collect();
        let chunks: Vec<_> = rpcs.chunks(100).map(encode).collect();
        let lengths: Vec<_> = chunks.iter().map(|chunk| chunk.len() as u64).collect();
        Self { rpcs, header: header(&lengths), lengths, data: chunks.concat() }
    }

    pub fn entries(&self) -> [(&str, &[u8]); 2] {
        [("header.json", &self.header), ("data.bin", &self.data)]
    }
}

pub fn header(lengths: &[u64]) -> Vec<u8> {
    let start = |index| lengths[..index].iter().sum::<u64>();
    let chunk = |(index, length)| json!({ "start": start(index), "length": length });
    let chunks: Json = lengths.iter().enumerate().map(chunk).collect();
    json!({ "id": "sample", "chunks": chunks }).to_string().into()
}

pub fn deflated() -> SimpleFileOptions {
    SimpleFileOptions::default().compression_method(zip::CompressionMethod::Deflated)
}

pub fn stored() -> SimpleFileOptions {
    SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored)
}

/// With each entry's sizes before its data.
pub fn zip(entries: &[(&str, &[u8])], options: SimpleFileOptions) -> Vec<u8> {
    fill(ZipWriter::new(Cursor::new(Vec::new())), entries, options).into_inner()
}

/// With each entry's sizes after its data.
pub fn streamed_zip(entries: &[(&str, &[u8])], options: SimpleFileOptions) -> Vec<u8> {
    fill(ZipWriter::new_stream(Vec::new()), entries, options).into_inner()
}

fn fill<W: Write + std::io::Seek>(
    mut zip: ZipWriter<W>,
    entries: &[(&str, &[u8])],
    options: SimpleFileOptions,
) -> W {
    for (name, bytes) in entries {
        zip.start_file(name, options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap()
}

pub struct Outcome {
    pub out: String,
    /// What was said with exit status 1, or `None` after status 0.
    pub error: Option<String>,
}

impl Outcome {
    pub fn rpcs(&self) -> Vec<Rpc> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!(self.error, None);
        self
    }

    #[track_caller]
    pub fn failed_with(self, text: &str) -> Self {
        let said = self.error.as_ref().is_some_and(|error| error.contains(text));
        assert!(said, "expected {text:?} in {:?}", self.error);
        self
    }
}

/// Runs `muster vtgr WORDS PATHS`.
pub fn run(words: &str, paths: &[&Path]) -> Outcome {
    let output = Command::new(MUSTER).arg("vtgr").args(words.split(' ')).args(paths).output();
    let output = output.unwrap();
    let [out, error] = [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
    assert_eq!(output.status.code(), Some((!error.is_empty()).into()), "{error}");
    Outcome { out, error: Some(error).filter(|error| !error.is_empty()) }
}

pub fn saved(bytes: &[u8]) -> tempfile::TempPath {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file.into_temp_path()
}

pub fn run_on(words: &str, bytes: &[u8]) -> Outcome {
    run(words, &[&saved(bytes)])
}
