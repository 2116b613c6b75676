//! Checks the rules for imports that `docs/architecture.md` lays out.

mod imports;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::Path;

use self::imports::{Crate, Import};

/// The root crate's folders. Each may import only from the rows below its own.
const LAYERS: [&[&str]; 5] =
    [&["cli"], &["server"], &["admin"], &["protocols", "simulator", "store"], &["outbound_tls"]];
/// The folders of `src/protocols` that are not protocols, so that any protocol may use them.
const SHARED: [&str; 3] = ["config", "lines", "web"];
/// In these crates, not even the files at the top may import each other in a circle.
const STRICT_CRATES: [&str; 2] = ["src/world", "loadgen/src"];

/// The directory of each crate's root file.
fn crate_directories() -> Vec<String> {
    let folders = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").read_dir().unwrap();
    let members = folders.map(Result::unwrap).filter(|one| one.path().join("Cargo.toml").exists());
    let members = members.map(|one| format!("src/{}", one.file_name().display()));
    members.chain(["src", "loadgen/src"].map(str::to_owned)).collect()
}

fn read(directory: &str) -> Crate {
    Crate::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join(directory))
}

/// The imports between the children of one module, by the names of the importer and the imported.
type Siblings<'a> = BTreeMap<&'a str, BTreeMap<&'a str, &'a Import>>;

/// Describes the shortest circle through each folder, with an import for each of its steps.
fn circles(code: &Crate, is_strict: bool) -> Vec<String> {
    let mut families = BTreeMap::<&[String], Siblings>::new();
    for import in &code.imports {
        let Import { from, to, .. } = import;
        if let Some(depth) = from.iter().zip(to).position(|(own, other)| own != other) {
            let siblings = families.entry(&from[..depth]).or_default();
            siblings.entry(&from[depth]).or_default().entry(&to[depth]).or_insert(import);
        }
    }
    let mut found = BTreeMap::new();
    for (parent, siblings) in &families {
        for &name in siblings.keys() {
            let is_checked = is_strict && parent.is_empty()
                || code.is_folder(&[parent, &[name.to_owned()][..]].concat());
            if is_checked && let Some(circle) = shortest_circle(siblings, name) {
                let names = Vec::from_iter(circle.iter().map(|step| &*step.from[parent.len()]));
                let steps = String::from_iter(circle.iter().map(|step| format!("\n    {step}")));
                let text = format!("{} -> {name}{steps}", names.join(" -> "));
                found.entry((parent, BTreeSet::from_iter(names))).or_insert(text);
            }
        }
    }
    found.into_values().collect()
}

fn shortest_circle<'a>(siblings: &Siblings<'a>, start: &'a str) -> Option<Vec<&'a Import>> {
    let (mut routes, mut seen) = (VecDeque::from([(start, Vec::new())]), BTreeSet::new());
    while let Some((end, route)) = routes.pop_front() {
        for (&next, &import) in siblings.get(end).into_iter().flatten() {
            let route = [&route[..], &[import]].concat();
            if next == start {
                return Some(route);
            } else if seen.insert(next) {
                routes.push_back((next, route));
            }
        }
    }
    None
}

/// The root crate's imports that break a rule of its layers.
fn wrong_ways(code: &Crate) -> Vec<String> {
    let rank = |layer: &str| LAYERS.iter().position(|row| row.contains(&layer));
    let is_protocol = |module: &[String]| {
        let is_folder =
            module.len() > 1 && module[0] == "protocols" && code.is_folder(&module[..2]);
        is_folder && !SHARED.contains(&&*module[1])
    };
    let is_wrong = |Import { from, to, .. }: &&Import| match (&from[..], &to[..]) {
        ([own, ..], [other, ..]) if own != other => rank(own).is_none() || rank(other) <= rank(own),
        // A transport's folder is held to this too. The files beside the folders register them.
        _ => is_protocol(to) && from.len() > 1 && code.is_folder(&from[..2]) && from[1] != to[1],
    };
    let sees_world = |import: &&Import| {
        import.from.first().is_some_and(|layer| LAYERS[3].contains(&&**layer))
            && import.to[0] == "muster_world"
    };
    let wrong = code.imports.iter().filter(is_wrong).chain(code.external.iter().filter(sees_world));
    wrong.map(Import::to_string).collect()
}

#[test]
fn no_folder_is_in_an_import_circle() {
    let mut found = Vec::new();
    for directory in crate_directories() {
        let own = circles(&read(&directory), STRICT_CRATES.contains(&&*directory));
        found.extend(own.into_iter().map(|circle| format!("in {directory}: {circle}")));
    }
    assert!(found.is_empty(), "\n{}", found.join("\n"));
}

#[test]
fn the_layers_run_one_way_and_no_protocol_imports_another() {
    let code = read("src");
    let wrong = wrong_ways(&code);
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
    assert!(code.imports.len() > 500, "only {} imports were found", code.imports.len());
}

/// A crate with these files. Each file is declared as a module by the `mod.rs` or `lib.rs` above it.
fn planted(files: &[(&str, &str)]) -> Crate {
    let (directory, mut texts) = (tempfile::tempdir().unwrap(), BTreeMap::<_, BTreeSet<_>>::new());
    for &(file, text) in files {
        texts.entry(directory.path().join(file)).or_default().insert(text.to_owned());
        let mut parent = directory.path().join("lib.rs");
        for name in
            file.trim_end_matches(".rs").split('/').filter(|name| !["mod", "lib"].contains(name))
        {
            texts.entry(parent.clone()).or_default().insert(format!("mod {name};"));
            parent = parent.with_file_name(name).join("mod.rs");
        }
    }
    for (path, lines) in texts {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, String::from_iter(lines)).unwrap();
    }
    Crate::read(directory.path())
}

#[test]
fn a_planted_circle_is_caught_however_it_is_spelled() {
    let with = |way_back| {
        let code = planted(&[
            ("lib.rs", "pub use self::top::a::Far as Renamed;"),
            ("top/mod.rs", "pub use self::a::A; pub use a::deep::*; pub struct Shared;"),
            ("top/a/mod.rs", "pub struct A; pub struct Far;"),
            ("top/a/deep.rs", "use super::super::b::B; pub struct Globbed;"),
            ("top/b.rs", "use crate::top::c::C; pub struct B;"),
            ("top/c.rs", way_back),
        ]);
        circles(&code, false)
    };
    for way_back in [
        "use crate::top::a::A;",
        "use super::a;",
        "use crate::{top::{Shared, a::{self as other}}};",
        "use super::A;",
        "use super::Globbed;",
        "use crate::Renamed;",
        "use super::a::*;",
        "use super::*; fn f(_: A) {}",
        "use crate::top; fn f(_: top::A) {}",
        "fn f() { use super::A; }",
        "fn f() { super::a::A::new(); }",
        "fn f() { assert!(matches!(x, crate::top::A)); }",
        "mod inner { use super::super::A; }",
    ] {
        let found = with(way_back);
        assert!(
            found.len() == 1 && found[0].starts_with("a -> b -> c -> a\n"),
            "{way_back} {found:?}"
        );
        assert!(found[0].contains("top/c.rs"), "{found:?}");
    }
    for harmless in ["use super::Shared;", "#[cfg(test)] mod tests { use crate::top::A; }"] {
        assert_eq!(with(harmless), [""; 0], "{harmless}");
    }
}

#[test]
fn a_circle_of_plain_files_counts_only_at_the_top_of_a_strict_crate() {
    let code = planted(&[("a.rs", "use crate::b::B;"), ("b.rs", "use crate::a::A;")]);
    assert_eq!([false, true].map(|is_strict| circles(&code, is_strict).len()), [0, 1]);
}

#[test]
fn each_wrong_way_is_caught() {
    for (file, text, count) in [
        ("store/rows.rs", "use crate::admin::Admin;", 1),
        ("admin/routes.rs", "use super::super::server::Config;", 1),
        ("store/sql/row.rs", "use crate::protocols::Front;", 1),
        ("store/sql/row.rs", "use muster_world::World;", 1),
        ("protocols/spring/chat.rs", "use muster_world::World;", 1),
        ("store/sql/row.rs", "fn f(_: muster_world::World) {}", 1),
        ("protocols/spring/chat.rs", "use super::super::angen::Angen;", 1),
        ("protocols/spring/chat.rs", "use crate::protocols::Angen;", 1),
        ("protocols/web/serve.rs", "use crate::protocols::Angen;", 1),
        ("unlisted/mod.rs", "use crate::store::Store;", 1),
        ("protocols/spring/chat.rs", "use crate::protocols::{Front, web::Web};", 0),
        ("admin/routes.rs", "use crate::store::Store; use muster_world::World;", 0),
    ] {
        let code = planted(&[
            ("admin/mod.rs", ""),
            ("server/mod.rs", ""),
            ("store/mod.rs", ""),
            ("protocols/mod.rs", "pub use angen::Angen;"),
            ("protocols/angen/front.rs", ""),
            ("protocols/web/routes.rs", ""),
            (file, text),
        ]);
        assert_eq!(wrong_ways(&code).len(), count, "{file}: {text}");
    }
}
