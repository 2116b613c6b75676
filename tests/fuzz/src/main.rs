//! Runs the target that `TARGET` names under libFuzzer, after writing its seeds to `corpus/` and its
//! words to `dictionary`.

#![no_main]

use std::sync::LazyLock;

use muster_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = std::env::var("TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).expect("TARGET must name a target")
});

fn prepare() -> std::io::Result<()> {
    std::fs::create_dir_all("corpus")?;
    for (index, seed) in (TARGET.seeds)().iter().enumerate() {
        std::fs::write(format!("corpus/seed-{index}"), seed)?;
    }
    let words = TARGET.words().into_iter().map(|word| format!("\"{word}\"\n"));
    std::fs::write("dictionary", String::from_iter(words))
}

libfuzzer_sys::fuzz_target!(init: prepare().unwrap(), |input: &[u8]| (TARGET.run)(input));
