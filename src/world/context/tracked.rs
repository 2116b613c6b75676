//! Maps for state that must survive a failover. They note every key that is borrowed for a change,
//! so nothing in them can change without the shards' mirrors being told.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::ops::Deref;

use muster_model::{LobbyId, MatchId, UserId};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

pub type TrackedMap<K, V> = Tracked<K, FxHashMap<K, V>>;
pub type TrackedOrderedMap<K, V> = Tracked<K, BTreeMap<K, V>>;

/// The records that the mirrors must be sent again.
#[derive(Debug, Default)]
pub struct Changes {
    /// A user's record goes out with those of their parties, search and adverts.
    pub users: BTreeSet<UserId>,
    /// These users have a new connection, whose shard may know nothing of their mates.
    pub logins: Vec<UserId>,
    pub lobbies: FxHashSet<LobbyId>,
    pub rooms: FxHashSet<MatchId>,
}

/// It reads like the map inside it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tracked<K: Eq + Hash, M> {
    map: M,
    /// `None` until someone asks for changes, which a server on its own never does.
    changed: Option<FxHashSet<K>>,
}

impl<K: Eq + Hash, M: Default> Default for Tracked<K, M> {
    fn default() -> Self {
        Self { map: M::default(), changed: None }
    }
}

impl<K: Eq + Hash, M> Deref for Tracked<K, M> {
    type Target = M;

    fn deref(&self) -> &M {
        &self.map
    }
}

impl<K: Eq + Hash, M> Tracked<K, M> {
    fn edit(&mut self, key: K) -> &mut M {
        self.changed.as_mut().map(|changed| changed.insert(key));
        &mut self.map
    }
}

macro_rules! map_methods {
    ($map:ident, $($bound:tt)+) => {
        impl<K: Copy + Eq + $($bound)+, V> $map<K, V> {
            pub fn insert(&mut self, key: K, value: V) -> Option<V> {
                self.edit(key).insert(key, value)
            }

            pub fn remove(&mut self, key: &K) -> Option<V> {
                self.edit(*key).remove(key)
            }

            pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
                self.edit(*key).get_mut(key)
            }

            /// The keys that may have changed since the last call. The first call gives all.
            pub fn take_changed(&mut self) -> FxHashSet<K> {
                let changed = self.changed.replace(FxHashSet::default());
                changed.unwrap_or_else(|| self.map.keys().copied().collect())
            }
        }
    };
}

map_methods!(TrackedMap, Hash);
map_methods!(TrackedOrderedMap, Hash + Ord);

impl<K: Copy + Eq + Hash, V: Default> TrackedMap<K, V> {
    pub fn get_or_default(&mut self, key: K) -> &mut V {
        self.edit(key).entry(key).or_default()
    }
}
