//! `exports.msgpack.gz` holds what the simulation has exported at several moments. While this build
//! reads them, it can take over from the release that wrote them.
//!
//! If a change breaks that, give the new field a default, or else raise `FORMAT` in
//! `src/server/startup/upgrade/messages.rs` and say so in the changelog. `UPDATE_EXPORTS=1` writes
//! the file anew, which is due then and after each release.

use std::fs::File;
use std::path::Path;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use crate::simulation::{sample_exports, take_over};
use crate::support::upgrade::Exports;

#[test]
fn this_build_takes_over_from_the_last_release() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite/upgrade/exports.msgpack.gz");
    if std::env::var_os("UPDATE_EXPORTS").is_some() {
        let mut file = GzEncoder::new(File::create(&path).unwrap(), Compression::best());
        rmp_serde::encode::write_named(&mut file, &[0, 1].map(sample_exports)).unwrap();
    }
    let samples: [Vec<Exports>; 2] =
        rmp_serde::from_read(GzDecoder::new(File::open(path).unwrap())).unwrap();
    for (seed, samples) in (0..).zip(samples) {
        let counts = Vec::from_iter(samples.into_iter().map(|exports| take_over(seed, exports)));
        assert!(counts.iter().any(|&(players, rooms)| players > 5 && rooms > 0), "{counts:?}");
    }
}
