//! Converts Rust values to a query's parameters.

use rusqlite::ToSql;
use rusqlite::types::{Assign, ValueRef};
use uuid::Uuid;

/// One parameter. A null has a type too, since PostgreSQL cannot always infer one.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Integer(Option<i64>),
    Real(Option<f64>),
    Text(Option<&'a str>),
    Blob(Option<&'a [u8]>),
}

impl ToSql for Value<'_> {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        let value = match *self {
            Self::Integer(number) => number.map(ValueRef::Integer),
            Self::Real(number) => number.map(ValueRef::Real),
            Self::Text(text) => text.map(|text| ValueRef::Text(text.as_bytes())),
            Self::Blob(bytes) => bytes.map(ValueRef::Blob),
        };
        value.unwrap_or(ValueRef::Null).to_sql(place)
    }
}

pub trait Parameter {
    const NULL: Value<'static>;

    fn value(&self) -> Value<'_>;
}

macro_rules! parameter {
    ($variant:ident, |$own:ident| $value:expr, $($type:ty),*) => {
        $(impl Parameter for $type {
            const NULL: Value<'static> = Value::$variant(None);

            fn value(&self) -> Value<'_> {
                let $own = self;
                Value::$variant(Some($value))
            }
        })*
    };
}

parameter!(Integer, |own| i64::from(*own), bool, u8, u16, u32, i32);
parameter!(Integer, |own| *own, i64);
parameter!(Real, |own| *own, f64);
parameter!(Text, |own| own, str, String, std::sync::Arc<str>);
parameter!(Blob, |own| own, [u8; 32]);
parameter!(Blob, |own| own.as_bytes(), Uuid);

impl<T: Parameter + ?Sized> Parameter for &T {
    const NULL: Value<'static> = T::NULL;

    fn value(&self) -> Value<'_> {
        (**self).value()
    }
}

impl<T: Parameter> Parameter for Option<T> {
    const NULL: Value<'static> = T::NULL;

    fn value(&self) -> Value<'_> {
        self.as_ref().map_or(T::NULL, T::value)
    }
}

/// A query's parameters: a tuple, an array of one type, or a slice of values.
pub trait Parameters {
    fn with_values<R>(self, use_values: impl FnOnce(&[Value]) -> R) -> R;
}

impl Parameters for &[Value<'_>] {
    fn with_values<R>(self, use_values: impl FnOnce(&[Value]) -> R) -> R {
        use_values(self)
    }
}

impl<T: Parameter, const N: usize> Parameters for [T; N] {
    fn with_values<R>(self, use_values: impl FnOnce(&[Value]) -> R) -> R {
        use_values(&self.each_ref().map(T::value))
    }
}

macro_rules! tuples {
    (@one $($name:ident)*) => {
        impl<$($name: Parameter),*> Parameters for ($($name,)*) {
            #[allow(non_snake_case)]
            fn with_values<R>(self, use_values: impl FnOnce(&[Value]) -> R) -> R {
                let ($($name,)*) = self;
                use_values(&[$($name.value()),*])
            }
        }
    };
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@one $first $($rest)*);
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L M N);
