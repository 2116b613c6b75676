//! A batch's binary arguments, each encoded once, and the choice of which to share.

use super::interner::{Interner, Slices};
use super::layout::{SHARED_TEXT_BYTES_MAX, SHARED_VALUES_MAX, tag};
use super::{Value, value_codec};

#[derive(Default)]
pub struct Arguments {
    identities: Interner,
    identity: Vec<u8>,
    /// This and `usages` have an item for each distinct value.
    encodings: Slices,
    usages: Vec<Usage>,
}

#[derive(Default)]
struct Usage {
    count: usize,
    shared_tag: Option<u8>,
}

impl Arguments {
    /// Counts one use of a value that has a binary form, and returns its index.
    pub fn add(&mut self, value: &Value) -> usize {
        self.identity.clear();
        write_identity(value, &mut self.identity);
        let index = self.identities.intern(&self.identity);
        if index == self.usages.len() {
            self.encodings.push(|out| value_codec::write(value, out));
            self.usages.push(Usage::default());
        }
        self.usages[index].count += 1;
        index
    }

    /// Shares the first values that repeat, and appends their count and their list.
    pub fn write_shared(&mut self, out: &mut Vec<u8>) {
        let count_at = out.len();
        out.push(0);
        // Charging every kind of value keeps within what a decoder allows for text alone.
        let mut expansion_left = SHARED_TEXT_BYTES_MAX;
        for (index, usage) in self.usages.iter_mut().enumerate() {
            let encoding = self.encodings.get(index);
            let expansion = usage.count * encoding.len();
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
        self.identities.clear();
        self.encodings.clear();
        self.usages.clear();
    }
}

/// Values are compared before rounding. Adding zero makes -0 the same as 0.
fn write_identity(value: &Value, out: &mut Vec<u8>) {
    if let Some(vector) = value.as_vector() {
        out.push(tag::MIXED_VECTOR);
        out.extend(vector.map(|component| (component + 0.0).to_le_bytes()).as_flattened());
    } else if let Value::Number(number) = value {
        out.push(tag::F64);
        out.extend((number + 0.0).to_le_bytes());
    } else {
        value_codec::write(value, out);
    }
}
