//! Interns byte strings, and numbers them in the order in which they first appear.

use std::hash::BuildHasher;

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

/// A list of byte strings in one buffer.
#[derive(Default)]
pub struct Slices {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Slices {
    /// Adds what `write` appends.
    pub fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.bytes);
        self.ends.push(self.bytes.len());
    }

    pub fn get(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.bytes[start..self.ends[index]]
    }

    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }
}

#[derive(Default)]
pub struct Interner {
    keys: Slices,
    indexes: HashTable<usize>,
    /// Seeded at random, since players choose some of the keys.
    hasher: DefaultHashBuilder,
}

impl Interner {
    pub fn intern(&mut self, key: &[u8]) -> usize {
        let Self { keys, indexes, hasher } = self;
        let rehash = |&index: &usize| hasher.hash_one(keys.get(index));
        match indexes.entry(hasher.hash_one(key), |&index| keys.get(index) == key, rehash) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(slot) => {
                let index = *slot.insert(keys.count()).get();
                keys.push(|bytes| bytes.extend(key));
                index
            }
        }
    }

    pub fn keys(&self) -> &Slices {
        &self.keys
    }

    pub fn clear(&mut self) {
        self.keys.clear();
        self.indexes.clear();
    }
}
