//! Which keys a running server cannot follow.

use toml::{Table, Value};

use super::Config;

/// A table's name stands for all its keys.
const FIXED_KEYS: &[&str] = &[
    "ports",
    "store",
    "admin.bind",
    "admin.tls",
    "admin.history_minutes",
    "angen.http_tls",
    "rlink.single_certificate",
    "liveview.tls",
    "liveview.lobbies",
    "liveview.record",
    "recordings",
    "cluster",
];
/// The other nodes have been told these.
const FIXED_IN_CLUSTER: [&str; 3] = ["node_name", "public_address", "relays"];

impl Config {
    /// What can run in place of `running`, and the keys whose change must wait for a restart.
    pub fn in_place_of(&self, running: &Self) -> anyhow::Result<(Self, Vec<String>)> {
        let (old, mut new, mut held) =
            (Table::try_from(running)?, Table::try_from(self)?, Vec::new());
        for path in FIXED_KEYS {
            let (table, only) =
                path.split_once('.').map_or((*path, None), |(table, key)| (table, Some(key)));
            let (Some(Value::Table(old)), Some(Value::Table(new))) =
                (old.get(table), new.get_mut(table))
            else {
                continue;
            };
            let keys = std::collections::BTreeSet::from_iter(old.keys().chain(new.keys()).cloned());
            for key in keys.into_iter().filter(|key| only.is_none_or(|only| only == key)) {
                if old.get(&key) != new.remove(&key).as_ref() {
                    held.push(format!("{table}.{key}"));
                }
                new.extend(old.get(&key).map(|value| (key, value.clone())));
            }
        }
        let in_cluster =
            FIXED_IN_CLUSTER.into_iter().filter(|_| running.cluster.nats_url.is_some());
        for key in in_cluster.chain(["protocols"]) {
            if old.get(key) != new.remove(key).as_ref() {
                held.push(key.to_owned());
            }
            new.extend(old.get(key).map(|value| (key.to_owned(), value.clone())));
        }
        let mut config = Self { is_public: running.is_public, ..new.try_into()? };
        // A new formula re-rates the whole ladder.
        for old in running.ladder_configs() {
            let new = self.ladder_configs().into_iter().find(|new| new.name == old.name);
            // One that is no longer listed stays open, and may be listed again.
            if new.as_ref().is_none_or(|new| new.rules() != old.rules()) {
                held.extend(new.map(|_| format!("ladders.{}", old.name)));
                config.ladders.retain(|new| new.name != old.name);
                config.ladders.push(old);
            }
        }
        Ok((config, held))
    }
}
