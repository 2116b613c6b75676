//! Translates the store's SQL and values for PostgreSQL, and PostgreSQL's values back.

use std::borrow::Cow;
use std::fmt::Write;

use bytes::BytesMut;
use rusqlite::types::ValueRef;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::store::sql::Value;

type Coded<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Replaces text blindly, so no query may have a `?` or a replaced function's name in quotes.
pub fn translate(sql: &str) -> String {
    let sql = sql.replace("instr(", "strpos(").replace("octet_length(", "unescaped_length(");
    let mut parts = sql.split('?');
    let mut translated = parts.next().unwrap_or_default().to_owned();
    for (count, part) in (1..).zip(parts) {
        // A query numbers all of its parameters or none.
        let _ = match part.starts_with(|first: char| first.is_ascii_digit()) {
            true => write!(translated, "${part}"),
            false => write!(translated, "${count}{part}"),
        };
    }
    translated
}

/// Escapes NUL, which PostgreSQL's text cannot hold. Escaping preserves the sort order.
fn escape(text: &str) -> Cow<'_, str> {
    match memchr::memchr2(0, 1, text.as_bytes()) {
        Some(_) => text.replace('\x01', "\x01\x02").replace('\0', "\x01\x01").into(),
        None => text.into(),
    }
}

fn unescape(text: &str) -> Cow<'_, str> {
    match text.contains('\x01') {
        true => text.replace("\x01\x01", "\0").replace("\x01\x02", "\x01").into(),
        false => text.into(),
    }
}

pub fn type_of(value: &Value) -> Type {
    match value {
        Value::Integer(_) => Type::INT8,
        Value::Real(_) => Type::FLOAT8,
        Value::Text(_) => Type::TEXT,
        Value::Blob(_) => Type::BYTEA,
    }
}

/// A parameter in binary form. It owns its bytes, so that a statement can be queued.
#[derive(Debug)]
pub struct Encoded(Option<Vec<u8>>);

impl From<&Value<'_>> for Encoded {
    fn from(value: &Value) -> Self {
        Self(match *value {
            Value::Integer(number) => number.map(|number| number.to_be_bytes().into()),
            Value::Real(number) => number.map(|number| number.to_be_bytes().into()),
            Value::Text(text) => text.map(|text| escape(text).into_owned().into()),
            Value::Blob(bytes) => bytes.map(Vec::from),
        })
    }
}

impl ToSql for Encoded {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Coded<IsNull> {
        let Some(bytes) = &self.0 else { return Ok(IsNull::Yes) };
        out.extend_from_slice(bytes);
        Ok(IsNull::No)
    }

    /// The statement was prepared with this value's type, so no check is needed.
    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

/// A PostgreSQL value, converted to what SQLite would have returned.
pub enum Cell<'a> {
    Plain(ValueRef<'a>),
    Text(Cow<'a, str>),
}

impl Cell<'_> {
    pub fn value(&self) -> ValueRef<'_> {
        match self {
            Self::Plain(value) => *value,
            Self::Text(text) => ValueRef::Text(text.as_bytes()),
        }
    }
}

impl<'a> FromSql<'a> for Cell<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Coded<Self> {
        Ok(Self::Plain(match *kind {
            Type::BOOL => ValueRef::Integer(bool::from_sql(kind, raw)?.into()),
            Type::INT8 => ValueRef::Integer(i64::from_sql(kind, raw)?),
            Type::FLOAT8 => ValueRef::Real(f64::from_sql(kind, raw)?),
            Type::BYTEA => ValueRef::Blob(raw),
            Type::TEXT => return Ok(Self::Text(unescape(std::str::from_utf8(raw)?))),
            _ => return Err(format!("the store has no use for {kind}").into()),
        }))
    }

    fn from_sql_null(_: &Type) -> Coded<Self> {
        Ok(Self::Plain(ValueRef::Null))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn escaped_text_has_no_nul_and_keeps_its_order(a in "[\0-\x03é]{0,6}", b in "[\0-\x03é]{0,6}") {
            let escaped = escape(&a);
            prop_assert!(!escaped.contains('\0'));
            prop_assert_eq!(unescape(&escaped), &*a);
            prop_assert_eq!(escaped.cmp(&escape(&b)), a.cmp(&b));
        }
    }
}
