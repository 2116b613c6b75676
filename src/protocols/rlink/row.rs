//! Encodes JSON arrays in which each field is known by its position.

use serde::ser::{Serialize, SerializeSeq, Serializer};

/// A list of `(field, rest)`. A field that is `None` is left out.
pub struct Row<F>(pub F);

pub trait Fields {
    fn write<S: SerializeSeq>(&self, row: &mut S) -> Result<(), S::Error>;
}

impl Fields for () {
    fn write<S: SerializeSeq>(&self, _: &mut S) -> Result<(), S::Error> {
        Ok(())
    }
}

impl<T: Serialize, Rest: Fields> Fields for (Option<T>, Rest) {
    fn write<S: SerializeSeq>(&self, row: &mut S) -> Result<(), S::Error> {
        self.0.iter().try_for_each(|field| row.serialize_element(field))?;
        self.1.write(row)
    }
}

impl<F: Fields> Serialize for Row<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = serializer.serialize_seq(None)?;
        self.0.write(&mut row)?;
        row.end()
    }
}

pub const EMPTY: [u8; 0] = [];
pub const NULL: () = ();

/// Builds a `Row`, as in `row![1, "two", when is_new => 3]`.
macro_rules! row {
    (@list) => { () };
    (@list when $condition:expr => $field:expr $(, $($rest:tt)*)?) => {
        ($condition.then_some($field), row!(@list $($($rest)*)?))
    };
    (@list $field:expr $(, $($rest:tt)*)?) => { (Some($field), row!(@list $($($rest)*)?)) };
    ($($fields:tt)*) => { $crate::protocols::rlink::row::Row(row!(@list $($fields)*)) };
}

/// Declares a record and, beside it, its one layout.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident($($field:ident: $type:ty),* $(,)?) => $layout:expr) => {
        $(#[$doc])*
        pub struct $name<'a>($(pub $type),*);

        impl serde::Serialize for $name<'_> {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let &Self($($field),*) = self;
                $layout.serialize(serializer)
            }
        }
    };
}

pub(super) use {record, row};

pub fn encode(value: impl Serialize) -> Vec<u8> {
    serde_json::to_vec(&value).expect("no record has a key that is not text")
}

/// A list that is encoded as it is walked.
pub struct Each<I>(pub I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Each<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}
