//! Every command that the server's source takes has an attack in the `hostile` scenario.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex::Regex;

/// A script; the files that take its commands; and what a command's name looks like there.
const SOURCES: [(&str, &str, &str); 9] = [
    ("services", "../admin/api/access.rs", r#""([a-z-]+)""#),
    ("matrix", "../wire/room.rs", r"u8 = 0x([0-7]\w);"),
    ("spring", "spring", r#""([A-Za-z][\w.]+)"(?:, [^=\n]+\))?\s*(?:=>|\|\s|if )"#),
    ("angen", "angen/commands.rs", r#""(\w+/\w+)" =>"#),
    ("angen_http", "angen/api_orders.rs", r#""([a-z_/]+)" (?:=>|\|)"#),
    ("rlink", "rlink", r#""(/(?:game|community)/[\w/]+)""#),
    ("rlink", "rlink/launcher.rs", r#""(/[\w.]+)" =>"#),
    ("liveview", "liveview/viewers/calls.rs", r#"(?:"Client",|"Application",|" \|) "(\w+)""#),
    (
        "liveview_http",
        "liveview/http/mod.rs",
        r#"(?:\["api", (?:"\w+", )*|\(?"(?:GET|POST)", )"(\w+)""#,
    ),
];

fn source(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source(&entry.unwrap().path())).collect(),
        Err(_) => {
            fs::read_to_string(path).unwrap().split("#[cfg(test)]").next().unwrap().to_owned()
        }
    }
}

#[test]
fn every_command_has_an_attack() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut missing = BTreeSet::new();
    for (script, path, pattern) in SOURCES {
        let attacks =
            fs::read_to_string(root.join(format!("src/hostile/scripts/{script}.txt"))).unwrap();
        let (text, pattern) =
            (source(&root.join("../src/protocols").join(path)), Regex::new(pattern).unwrap());
        // Only staff may make the calls that the admin API lists before those of the limited tokens.
        let text = text.rsplit("const OF_READERS").next().unwrap();
        let names =
            BTreeSet::from_iter(pattern.captures_iter(text).map(|found| found[1].to_owned()));
        assert!(names.len() >= 3, "the pattern no longer finds the commands of {path}");
        let is_attacked = |name: &String| {
            let word = format!(r"(?m)(^|[ ./]){}($|[ ?/])", regex::escape(name));
            Regex::new(&word).unwrap().is_match(&attacks)
        };
        missing
            .extend(names.into_iter().filter(|name| !is_attacked(name)).map(|name| (script, name)));
    }
    assert!(missing.is_empty(), "add attacks to loadgen/src/hostile/scripts: {missing:?}");
}
