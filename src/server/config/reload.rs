//! Merges a reloaded configuration with the keys that cannot change while the server runs.

use toml::{Table, Value};

use super::Config;

/// Keys that need a restart, besides the protocols' own. A table's name stands for all its keys.
const FIXED_KEYS: [&str; 6] =
    ["ports", "store", "smtp", "admin.bind", "admin.tls", "admin.history_minutes"];
/// In a cluster these need a restart too, since the other nodes have been told them.
const FIXED_IN_CLUSTER: [&str; 3] = ["node_name", "public_address", "relays"];

impl Config {
    /// Returns the configuration to run next, and the changed keys that must wait for a restart.
    pub fn merge_for_reload(&self, running: &Self) -> anyhow::Result<(Self, Vec<String>)> {
        let (old, mut new, mut deferred) =
            (Table::try_from(running)?, Table::try_from(self)?, Vec::new());
        let of_protocols = self.sections().flat_map(|(_, section)| section.restart_keys());
        for path in FIXED_KEYS.iter().chain(of_protocols).chain(&["recordings", "cluster"]) {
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
                    deferred.push(format!("{table}.{key}"));
                }
                new.extend(old.get(&key).map(|value| (key, value.clone())));
            }
        }
        let in_cluster =
            FIXED_IN_CLUSTER.into_iter().filter(|_| running.cluster.nats_url.is_some());
        for key in in_cluster.chain(["protocols"]) {
            if old.get(key) != new.remove(key).as_ref() {
                deferred.push(key.to_owned());
            }
            new.extend(old.get(key).map(|value| (key.to_owned(), value.clone())));
        }
        let mut config = Self { is_public: running.is_public, ..new.try_into()? };
        // A new formula re-rates the whole ladder, so it waits for a restart.
        for old in running.ladder_configs() {
            let new = self.ladder_configs().into_iter().find(|new| new.name == old.name);
            // A ladder that is no longer listed stays open, and may be listed again.
            if new.as_ref().is_none_or(|new| new.rules() != old.rules()) {
                deferred.extend(new.map(|_| format!("ladders.{}", old.name)));
                config.ladders.retain(|new| new.name != old.name);
                config.ladders.push(old);
            }
        }
        Ok((config, deferred))
    }
}
