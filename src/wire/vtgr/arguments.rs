//! Encodes each distinct binary argument of a batch once, and chooses which ones the chunk shares.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::interner::{Interner, Slices};
use super::layout::{SHARED_TEXT_BYTES_MAX, SHARED_VALUES_MAX, tag};
use super::{Value, value_codec};

#[derive(Default)]
pub struct Arguments {
    /// Holds only indexes, so that it stays in the processor's cache.
    indexes: HashTable<u32>,
    hasher: DefaultHashBuilder,
    texts: Interner,
    /// The encoding of each distinct value, in the same order as `usages`.
    encodings: Slices,
    usages: Vec<Usage>,
}

/// A tag for the kind of value, and its content before rounding.
type Identity = (u8, u64, u64, u64);

struct Usage {
    identity: Identity,
    count: u32,
    shared_tag: Option<u8>,
}

impl Arguments {
    /// Counts one use of a value that has a binary form, and returns its index.
    pub fn add(&mut self, value: &Value) -> usize {
        let identity = self.identify(value);
        let Self { indexes, hasher, encodings, usages, .. } = self;
        let hash = hasher.hash_one(identity);
        let identity_at = |index: &u32| usages[*index as usize].identity;
        if let Some(&index) = indexes.find(hash, |index| identity_at(index) == identity) {
            usages[index as usize].count += 1;
            return index as usize;
        }
        let index = usages.len();
        indexes.insert_unique(hash, index as u32, |index| hasher.hash_one(identity_at(index)));
        encodings.push(|out| value_codec::write(value, out));
        usages.push(Usage { identity, count: 1, shared_tag: None });
        index
    }

    fn identify(&mut self, value: &Value) -> Identity {
        // Adding zero makes -0 the same as 0.
        let bits = |number: f64| (number + 0.0).to_bits();
        match (value, value.as_vector()) {
            (_, Some([x, y, z])) => (tag::MIXED_VECTOR, bits(x), bits(y), bits(z)),
            (Value::Number(number), _) => (tag::F64, bits(*number), 0, 0),
            (Value::Text(text), _) => {
                (tag::LONG_TEXT, self.texts.intern(text.as_bytes()) as u64, 0, 0)
            }
            (Value::Bool(truth), _) => (if *truth { tag::TRUE } else { tag::FALSE }, 0, 0, 0),
            _ => (tag::NULL, 0, 0, 0),
        }
    }

    /// Shares the first values that repeat, and appends their count and their list.
    pub fn write_shared(&mut self, out: &mut Vec<u8>) {
        let count_at = out.len();
        out.push(0);
        // A decoder limits only shared text. Counting every kind of value stays safely within that.
        let mut expansion_left = SHARED_TEXT_BYTES_MAX;
        for (index, usage) in self.usages.iter_mut().enumerate() {
            let encoding = self.encodings.get(index);
            let expansion = usage.count as usize * encoding.len();
            if usage.count > 1 && encoding.len() > 1 && expansion <= expansion_left {
                expansion_left -= expansion;
                usage.shared_tag = Some(tag::FIRST_SHARED + out[count_at]);
                out.extend(encoding);
                out[count_at] += 1;
                if usize::from(out[count_at]) == SHARED_VALUES_MAX {
                    break;
                }
            }
        }
    }

    pub fn write(&self, index: usize, out: &mut Vec<u8>) {
        match self.usages[index].shared_tag {
            Some(tag) => out.push(tag),
            None => out.extend(self.encodings.get(index)),
        }
    }

    pub fn clear(&mut self) {
        self.indexes.clear();
        self.texts.clear();
        self.encodings.clear();
        self.usages.clear();
    }
}
