//! Imports run one way, as `docs/architecture.md` lays out.

use std::path::{Path, PathBuf};

/// Each may import only from those after it. Those of one row may not import each other.
const LAYERS: [&[&str]; 5] = [
    &["cli"],
    &["server"],
    &["admin"],
    &["protocols", "simulator", "store"],
    &["engine", "matrix", "model", "wire", "world"],
];
/// Any protocol may use these.
const SHARED: [&str; 3] = ["config", "lines", "web"];
/// The folders of `server`. Each may import only from those after it.
const SERVER: [&str; 4] = ["startup", "shard", "cluster", "config"];

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|end| end == "rs").then_some(path)),
    }
}

/// Rewrites `a::{b, c}` as `a::b a::c`.
fn expand_groups(text: &str) -> String {
    let expand = |part: &str| {
        let Some((before, names)) = part.rsplit_once("::{") else { return part.to_owned() };
        let (before, prefix) = before.rsplit_once(' ').unwrap_or(("", before));
        let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
        names.fold(before.to_owned(), |text, name| format!("{text} {prefix}::{name}"))
    };
    Vec::from_iter(text.split('}').map(expand)).join(" ")
}

/// `file` starts below `src/`. Returns the paths in it that go the wrong way.
fn violations(file: &Path, text: &str) -> Vec<String> {
    let file = file.with_extension("");
    let module = Vec::from_iter(
        file.iter().map(|part| part.to_str().unwrap()).filter(|part| *part != "mod"),
    );
    let rank = |layer: &str| LAYERS.iter().position(|row| row.contains(&layer));
    let is_protocol = |name: &str| {
        Path::new(env!("CARGO_MANIFEST_DIR")).join("src/protocols").join(name).is_dir()
    };
    let is_allowed = |path: &&str| {
        let mut parts = path.split("::").peekable();
        let mut target =
            if parts.next_if_eq(&"crate").is_some() { Vec::new() } else { module.clone() };
        parts.for_each(|part| if part == "super" { _ = target.pop() } else { target.push(part) });
        match (&module[..], &target[..]) {
            (["protocols", own, ..], ["protocols", other, ..]) if is_protocol(other) => {
                own == other || SHARED.contains(other)
            }
            (["server", own, ..], ["server", other, ..]) => {
                SERVER.iter().skip_while(|folder| *folder != own).any(|folder| folder == other)
            }
            ([own, ..], [other, ..]) => {
                own == other || rank(own).is_some() && rank(other) > rank(own)
            }
            _ => true,
        }
    };
    // What follows is the tests' own module, where `super` is the file itself.
    let text = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let text = expand_groups(text);
    let paths = text.split(|one: char| !one.is_alphanumeric() && !"_:".contains(one));
    let paths = paths.filter(|path| path.starts_with("crate::") || path.starts_with("super::"));
    paths.filter(|path| !is_allowed(path)).map(str::to_owned).collect()
}

#[test]
fn imports_run_one_way() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let crates = LAYERS[4].iter().map(|name| root.join(name));
    let others = Vec::from_iter(crates.chain([root.join("lib.rs")]));
    let is_of_root = |path: &PathBuf| !others.iter().any(|other| path.starts_with(other));
    for path in sources(root.clone()).into_iter().filter(is_of_root) {
        let (file, text) =
            (path.strip_prefix(&root).unwrap(), std::fs::read_to_string(&path).unwrap());
        assert_eq!(violations(file, &text), [""; 0], "in {}", file.display());
    }
}

#[test]
fn each_wrong_way_is_caught() {
    for (file, import) in [
        ("store/mod.rs", "crate::admin::Desk"),
        ("admin/mod.rs", "super::server::Config"),
        ("store/sql/row.rs", "crate::protocols::AddressLimits"),
        ("server/cluster/nats.rs", "crate::server::shard::Control"),
        ("protocols/spring/chat.rs", "super::super::angen::Angen"),
        ("unlisted/mod.rs", "crate::engine::Io"),
    ] {
        assert_eq!(violations(file.as_ref(), &format!("use {import};")), [import]);
    }
    let group = "use crate::protocols::{Context, angen::Config};";
    assert_eq!(
        violations("protocols/spring/chat.rs".as_ref(), group),
        ["crate::protocols::angen::Config"]
    );
}
