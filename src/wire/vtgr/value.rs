//! An RPC's argument.

use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const AXIS_NAMES: [&str; 3] = ["x", "y", "z"];
/// A double holds every integer up to this one exactly.
pub(super) const SAFE_INTEGER_MAX: u64 = (1 << 53) - 1;

/// JSON as JavaScript holds it: every number is a double, and keys keep their order.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    /// An object of just the numbers `x`, `y` and `z`, in that order.
    Vector([f64; 3]),
    Array(Vec<Value>),
    Object(Vec<(String, Value)>),
}

impl Value {
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_f64(&self) -> Option<f64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(truth) = self { Some(*truth) } else { None }
    }

    /// Also accepts any object that has the numbers `x`, `y` and `z`.
    #[inline]
    pub fn as_vector(&self) -> Option<[f64; 3]> {
        match self {
            Self::Vector(vector) => Some(*vector),
            Self::Object(fields) => vector_among(fields),
            _ => None,
        }
    }

    pub fn to_json(&self) -> serde_json::Value {
        serde_json::to_value(self).expect("every key is a string")
    }

    #[inline(always)]
    pub(super) fn set_number(&mut self, number: f64) {
        match self {
            Self::Number(old) => *old = number,
            _ => *self = Self::Number(number),
        }
    }

    #[inline(always)]
    pub(super) fn set_vector(&mut self, vector: [f64; 3]) {
        match self {
            Self::Vector(old) => *old = vector,
            _ => *self = Self::Vector(vector),
        }
    }

    fn object(fields: Vec<(String, Value)>) -> Self {
        match &fields[..] {
            [(a, Self::Number(x)), (b, Self::Number(y)), (c, Self::Number(z))]
                if [a, b, c] == AXIS_NAMES =>
            {
                Self::Vector([*x, *y, *z])
            }
            _ => Self::Object(fields),
        }
    }
}

fn vector_among(fields: &[(String, Value)]) -> Option<[f64; 3]> {
    let [x, y, z] = AXIS_NAMES.map(|axis| fields.iter().rfind(|(key, _)| key == axis)?.1.as_f64());
    Some([x?, y?, z?])
}

impl From<serde_json::Value> for Value {
    fn from(json: serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Null,
            Json::Bool(truth) => Self::Bool(truth),
            Json::Number(number) => number.as_f64().map_or(Self::Null, Self::Number),
            Json::String(text) => Self::Text(text),
            Json::Array(items) => Self::Array(items.into_iter().map(Self::from).collect()),
            Json::Object(fields) => {
                Self::object(fields.into_iter().map(|(key, value)| (key, value.into())).collect())
            }
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(truth) => serializer.serialize_bool(*truth),
            Self::Number(number) => {
                let whole = *number as i64;
                if whole as f64 == *number && whole.unsigned_abs() <= SAFE_INTEGER_MAX {
                    serializer.serialize_i64(whole)
                } else {
                    serializer.serialize_f64(*number)
                }
            }
            Self::Text(text) => serializer.serialize_str(text),
            Self::Vector(vector) => {
                serializer.collect_map(AXIS_NAMES.into_iter().zip(vector.map(Self::Number)))
            }
            Self::Array(items) => serializer.collect_seq(items),
            Self::Object(fields) => {
                serializer.collect_map(fields.iter().map(|(key, value)| (key, value)))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(Value::Bool(truth))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Number(number as f64))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(Value::Number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::Number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(Value::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut sequence: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element()? {
            items.push(item);
        }
        Ok(Value::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = Vec::new();
        while let Some(field) = map.next_entry()? {
            fields.push(field);
        }
        Ok(Value::object(fields))
    }
}
