//! RPCs a second through the VTGR codec, on one core.

use std::hint::black_box;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use muster_wire::vtgr::{Decoder, Encoder, Rpc, decode};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const DURATION: Duration = Duration::from_secs(2);

/// Times each pass alone, so that the median is not that of a core shared with something else.
fn report(name: &str, rpc_count: usize, mut pass: impl FnMut()) {
    let (began, mut rates) = (Instant::now(), Vec::new());
    while began.elapsed() < DURATION {
        let pass_began = Instant::now();
        pass();
        rates.push(rpc_count as f64 / pass_began.elapsed().as_secs_f64() / 1e6);
    }
    rates.sort_by(f64::total_cmp);
    println!("| {name} | {:.1} |", rates[rates.len() / 2]);
}

fn main() {
    let vectors = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/vectors/vtgr");
    let Ok(chunk) = std::fs::read(vectors.join("v5/dogfight_modern.bin")) else {
        return eprintln!("SKIPPED for lack of ../shared");
    };
    let input = std::fs::File::open(vectors.join("inputs/dogfight_modern.json.gz")).unwrap();
    let mut json = String::new();
    flate2::read::GzDecoder::new(input).read_to_string(&mut json).unwrap();
    let rpcs: Vec<Rpc> = serde_json::from_str(&json).unwrap();

    println!("dogfight_modern: {} RPCs in {} bytes\n", rpcs.len(), chunk.len());
    println!("| Work | Million RPCs a second, median |\n|---|---|");
    report("Decode, each whole `Rpc` into the buffers of the last", rpcs.len(), || {
        let mut decoder = Decoder::new(black_box(&chunk)).unwrap();
        while let Some(rpc) = decoder.next_rpc().unwrap() {
            black_box(rpc);
        }
    });
    report("Decode into a new `Vec<Rpc>`, and free it", rpcs.len(), || {
        black_box(decode(black_box(&chunk)).unwrap());
    });
    let (mut encoder, mut out) = (Encoder::default(), Vec::new());
    report("Encode, with timestamps", rpcs.len(), || {
        out.clear();
        encoder.encode(black_box(&rpcs), true, &mut out);
    });
    assert!(out == chunk, "the encoder's bytes differ from the reference's");
}
