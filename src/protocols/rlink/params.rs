//! A request's parameters. Names match whatever their case, and the last of a name wins.

use std::str::FromStr;

use serde_json::value::RawValue;

use muster_model::{Secret, UserId};

/// Higher than any route's own limit on a list.
const ENTRIES_MAX: usize = 2048;

#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Params(Vec<(String, String)>);

pub fn find<'a>(pairs: &'a [(impl AsRef<str>, impl AsRef<str>)], name: &str) -> Option<&'a str> {
    let pair = pairs.iter().rfind(|pair| pair.0.as_ref().eq_ignore_ascii_case(name))?;
    Some(pair.1.as_ref())
}

impl Params {
    pub fn new(pairs: &[(&str, &str)]) -> Self {
        Self(pairs.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        find(&self.0, name)
    }

    /// Returns an empty string if the parameter is missing.
    pub fn text(&self, name: &str) -> String {
        self.get(name).unwrap_or_default().to_owned()
    }

    pub fn secret(&self, name: &str) -> Secret {
        Secret::new(self.text(name))
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.get(name)?.parse().ok()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.get(name) == Some("1")
    }

    pub fn user(&self, name: &str) -> Option<UserId> {
        self.number(name).map(UserId)
    }

    /// Parses a JSON array. Some clients leave its strings unquoted.
    pub fn list(&self, name: &str) -> Vec<String> {
        let text = self.get(name).unwrap_or_default();
        let Ok(values) = serde_json::from_str::<Vec<&RawValue>>(text) else {
            let entries = text.trim_matches(['[', ']']).split(',');
            let entries = entries.map(|entry| entry.trim_matches([' ', '"']));
            let entries = entries.filter(|entry| !entry.is_empty());
            return entries.take(ENTRIES_MAX).map(str::to_owned).collect();
        };
        let plain =
            |value: &RawValue| serde_json::from_str(value.get()).unwrap_or(value.to_string());
        values.into_iter().take(ENTRIES_MAX).map(plain).collect()
    }

    /// `None` if any entry is not a number.
    pub fn numbers<T: FromStr>(&self, name: &str) -> Option<Vec<T>> {
        self.list(name).iter().map(|entry| entry.parse().ok()).collect()
    }

    /// An entry that is not an id, such as the -1 that clients send, becomes 0, which names
    /// nothing.
    pub fn ids(&self, name: &str) -> Vec<u32> {
        self.list(name).iter().map(|entry| entry.parse().unwrap_or(0)).collect()
    }

    pub fn users(&self, name: &str) -> Vec<UserId> {
        self.ids(name).into_iter().map(UserId).collect()
    }

    /// Returns the version of the game and its mods. Polls spell three of the names differently.
    pub fn version(&self) -> String {
        let parts = [
            ["appBinaryChecksum", "appBinCRC"],
            ["dataChecksum", "dataCRC"],
            ["modDllChecksum", "modDllCRC"],
            ["modDllFile"; 2],
            ["modName"; 2],
            ["modVersion"; 2],
            ["versionFlags"; 2],
        ];
        let part = |names: [&str; 2]| names.iter().find_map(|name| self.get(name));
        parts.map(|names| part(names).unwrap_or_default()).join("\n")
    }
}
