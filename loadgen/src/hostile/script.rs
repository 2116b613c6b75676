//! The attacks on each protocol, and the placeholders in them.
//!
//! | Placeholder | Becomes |
//! |---|---|
//! | `<x:N>`, `<emoji:N>` | N letters; N characters of four bytes |
//! | `<deep:N>` | A JSON object of about N bytes, full of small objects nested 20 deep |
//! | `<list:N:ITEM>` | N copies of ITEM, in which `<i>` and `<hex>` count up |
//! | `<n>` | A number that is new for each attack |
//! | `<lookup>`, `<padding>` | A form that asks for all the players and rows it may; a long useless one |
//! | Any other | What the attacker knows by that name, or has last seen in an answer |

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const LOOKUP: &str = "leaderboard_id=3&start=1&count=200&sortBy=1&profile_ids=[<list:2000:<i>,>1]\
    &profileids=[<list:2000:<i>,>1]&statsids=[<list:2000:<i>,>1]&matchIDs=[<list:2000:<i>,>1]";

pub type Facts = HashMap<&'static str, String>;

/// A list of attacks. All attackers share one position in it, so every attack is sent however much
/// they are slowed.
pub struct Script {
    attacks: Vec<&'static str>,
    taken: AtomicUsize,
}

impl Script {
    pub fn new(text: &'static str) -> Self {
        let attacks = text.lines().filter(|line| !line.starts_with('#')).collect();
        Self { attacks, taken: AtomicUsize::new(0) }
    }

    /// The commands of the next attack, and its number.
    pub fn take(&self) -> (impl Iterator<Item = &'static str> + use<>, usize) {
        let number = self.taken.fetch_add(1, Relaxed);
        (self.attacks[number % self.attacks.len()].split(" ;; "), number)
    }

    /// How many times every attack has been started.
    pub fn rounds(&self) -> usize {
        self.taken.load(Relaxed) / self.attacks.len()
    }
}

pub fn expand(template: &str, number: usize, facts: &Facts) -> String {
    let mut text = String::new();
    expand_into(&mut text, &template.replace("\\t", "\t"), (number, 0), facts);
    text
}

fn expand_into(
    out: &mut String,
    mut template: &str,
    (number, index): (usize, usize),
    facts: &Facts,
) {
    while let Some((before, rest)) = template.split_once('<') {
        out.push_str(before);
        let mut depth = 1;
        let is_end = |next| {
            depth += i32::from(next == '<') - i32::from(next == '>');
            depth == 0
        };
        let (placeholder, after) = rest.split_once(is_end).expect("a script closes its brackets");
        let mut parts = placeholder.splitn(3, ':');
        let (name, count) =
            (parts.next().unwrap_or_default(), parts.next().and_then(|own| own.parse().ok()));
        match (name, count) {
            ("x", Some(count)) => out.push_str(&"x".repeat(count)),
            ("emoji", Some(count)) => out.push_str(&"\u{1F600}".repeat(count)),
            ("deep", Some(bytes)) => {
                let nest = format!("{}0{},", "{\"\":".repeat(20), "}".repeat(20));
                out.push_str(&format!("{{\"\":[{}{number}]}}", nest.repeat(bytes / nest.len())));
            }
            ("list", Some(count)) => {
                let item = parts.next().unwrap_or_default();
                (1..=count).for_each(|index| expand_into(out, item, (number, index), facts));
            }
            ("n", _) => out.push_str(&format!("{}", 100_000_000 + number)),
            ("i", _) => out.push_str(&index.to_string()),
            ("hex", _) => out.push_str(&format!("{index:012x}")),
            ("lookup", _) => expand_into(out, LOOKUP, (number, index), facts),
            ("padding", _) => out.push_str(&format!("a={}", "%41".repeat(80_000))),
            _ => out.push_str(facts.get(name).map_or("1", String::as_str)),
        }
        template = after;
    }
    out.push_str(template);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn placeholders_nest() {
        let facts = Facts::from([("name", "ada".to_owned())]);
        assert_eq!(expand("<name>\\t<list:2:<x:2><i>,>.", 0, &facts), "ada\txx1,xx2,.");
        let deep = expand("<deep:4000>", 0, &facts);
        assert!(serde_json::from_str::<serde_json::Value>(&deep).is_ok() && deep.len() > 3900);
    }
}
