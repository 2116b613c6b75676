//! One fuzz target for each family of parsers. `.ci/fuzz` runs them under libFuzzer. `cargo test`
//! runs their seeds, a few changes of each, and all that is in `findings/TARGET/`.

mod files;
mod fronts;
mod server;
mod streams;
mod studio;

use std::collections::BTreeSet;
use std::path::Path;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Below `src/`.
    sources: &'static [&'static str],
}

macro_rules! targets {
    ($($module:ident::$name:ident, $seeds:ident, $sources:expr;)*) => {
        pub const TARGETS: &[Target] = &[$(Target {
            name: stringify!($name), run: $module::$name, seeds: $module::$seeds, sources: &$sources,
        }),*];
    };
}

targets! {
    streams::matrix, matrix_seeds, ["wire/matrix"];
    streams::http, http_seeds, ["wire/http"];
    streams::websocket, websocket_seeds, ["wire/websocket.rs"];
    streams::proxy, proxy_seeds, ["protocols/proxies.rs"];
    streams::admin, admin_seeds, ["admin/api"];
    streams::cluster, cluster_seeds, ["server/cluster", "protocols/lanes.rs"];
    fronts::spring, spring_seeds, ["protocols/spring"];
    fronts::angen, angen_seeds, ["protocols/angen"];
    fronts::rlink, rlink_seeds, ["protocols/rlink"];
    fronts::liveview, liveview_seeds, ["protocols/liveview"];
    studio::room, room_seeds, ["protocols/angen/commands.rs"];
    studio::client, client_seeds, ["client/angen.rs", "client/event.rs"];
    files::chunk, chunk_seeds, ["wire/vtgr"];
    files::scene, scene_seeds, ["admin/scene"];
    files::recording, recording_seeds, ["store/vtgr"];
    files::pack, pack_seeds, ["wire/vtgr", "cli/vtgr/packer.rs"];
    files::operator, operator_seeds, ["server/config", "protocols/config", "protocols/rlink/config", "protocols/liveview/settings.rs", "protocols/spring/config.rs", "protocols/angen/config.rs", "admin/import_tables.rs", "cli/capture", "simulator/recording.rs"];
}

impl Target {
    pub fn words(&self) -> BTreeSet<String> {
        self.sources.iter().flat_map(literals).collect()
    }
}

/// The short string literals in a file or folder, so that a new command is fuzzed unasked.
fn literals(source: impl AsRef<Path>) -> BTreeSet<String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../src").join(source);
    if let Ok(entries) = path.read_dir() {
        return entries.flat_map(|entry| literals(entry.unwrap().path())).collect();
    }
    let is_word = |text: &&str| {
        let is_plain = |one: char| one.is_ascii_alphanumeric() || "_-./?".contains(one);
        (2..60).contains(&text.len()) && text.chars().all(is_plain)
    };
    let text = std::fs::read_to_string(path).unwrap();
    text.split('"').filter(is_word).map(str::to_owned).collect()
}

/// An input as pieces, each after two bytes of length.
fn pieces(mut input: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = input.split_first_chunk()?;
        let piece;
        (piece, input) = rest.split_at(usize::from(u16::from_le_bytes(*length)).min(rest.len()));
        Some(piece)
    })
}

fn join(pieces: &[Vec<u8>]) -> Vec<u8> {
    let framed = |piece: &Vec<u8>| [&(piece.len() as u16).to_le_bytes(), &piece[..]].concat();
    pieces.iter().flat_map(framed).collect()
}

#[test]
fn every_target_takes_its_seeds_some_changes_of_them_and_its_findings() {
    let mut random = fastrand::Rng::with_seed(1);
    for target in TARGETS {
        println!("{}", target.name);
        // This fails if a source that the dictionary is made from has moved.
        target.words();
        let seeds = (target.seeds)();
        seeds.iter().for_each(|seed| (target.run)(seed));
        for _ in 0..50 {
            let mut input = random.choice(&seeds).expect("a target needs seeds").clone();
            let place = random.usize(..input.len());
            input[place] = random.u8(..);
            (target.run)(&input);
        }
        let findings = Path::new(env!("CARGO_MANIFEST_DIR")).join("findings").join(target.name);
        for entry in findings.read_dir().into_iter().flatten() {
            (target.run)(&std::fs::read(entry.unwrap().path()).unwrap());
        }
    }
}
