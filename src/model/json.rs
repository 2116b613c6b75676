//! JSON that clients define, and that the server only keeps or passes on.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::de::{DeserializeOwned, Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

/// A parsed object, for the server's or the operator's JSON. Clients' JSON is a [`JsonObject`].
pub type Json = serde_json::Map<String, serde_json::Value>;

/// A value's size as JSON, by which the limits on clients' data are measured.
pub(crate) fn json_bytes(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX, |bytes| bytes.len())
}

/// A JSON object, held as validated compact text. A parsed tree could take over a hundred times the
/// memory, for every copy.
#[derive(Clone, Debug)]
pub struct JsonObject(Arc<RawValue>);

impl JsonObject {
    /// Panics unless `object` serialises with string keys.
    pub fn new(object: &impl Serialize) -> Self {
        Self(to_raw_value(object).expect("its keys are text").into())
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    /// The entries, with unparsed values. If a key repeats, its last value wins.
    pub fn entries(&self) -> BTreeMap<String, &RawValue> {
        serde_json::from_str(self.text()).expect("it has been checked")
    }

    /// `None` if the key is missing or its value is not a `T`.
    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let found = serde_json::Deserializer::from_str(self.text()).deserialize_map(Lookup(key));
        serde_json::from_str(found.ok()??.get()).ok()
    }

    /// A copy in which the entries of `patch` are added or replace those with the same key.
    pub fn merged(&self, patch: &Self) -> Self {
        let mut entries = self.entries();
        entries.extend(patch.entries());
        Self::new(&entries)
    }

    pub fn filtered(&self, is_kept: impl Fn(&str, &str) -> bool) -> Self {
        let mut entries = self.entries();
        entries.retain(|key, value| is_kept(key, value.get()));
        Self::new(&entries)
    }
}

/// Finds one key's last value, and keeps nothing else.
struct Lookup<'a>(&'a str);

impl<'de> Visitor<'de> for Lookup<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some((key, value)) = entries.next_entry::<String, _>()? {
            found = (key == self.0).then_some(value).or(found);
        }
        Ok(found)
    }
}

impl Default for JsonObject {
    fn default() -> Self {
        Self::new(&BTreeMap::<String, ()>::new())
    }
}

impl PartialEq for JsonObject {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.text() == other.text()
    }
}

/// Serialises as the object itself in JSON, and as a string in binary formats.
impl Serialize for JsonObject {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serializer.is_human_readable() {
            true => self.0.serialize(serializer),
            false => serializer.serialize_str(self.text()),
        }
    }
}

impl<'de> Deserialize<'de> for JsonObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = match deserializer.is_human_readable() {
            true => to_raw_value(&serde_transcode::Transcoder::new(deserializer)),
            false => RawValue::from_string(String::deserialize(deserializer)?),
        };
        match raw.map_err(D::Error::custom)? {
            raw if raw.get().starts_with('{') => Ok(Self(raw.into())),
            _ => Err(D::Error::custom("invalid type, expected a map")),
        }
    }
}

impl schemars::JsonSchema for JsonObject {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "JsonObject".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Json::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Option<JsonObject> {
        serde_json::from_str(text).ok()
    }

    #[test]
    fn it_is_one_line_that_any_parser_reads() {
        let object = parse("{ \"b\" :\r\n[1, 2.5, \"\\n\"], \"a\": null }").unwrap();
        assert_eq!(object.text(), r#"{"b":[1,2.5,"\n"],"a":null}"#);
        let deep = format!("{}1{}", "{\"a\":".repeat(200), "}".repeat(200));
        for bad in ["[]", "1", "{", r#"{"a":"\ud800"}"#, r#"{"a":1e999}"#, &deep] {
            assert_eq!(parse(bad), None, "{bad}");
        }
    }

    #[test]
    fn a_key_is_looked_up_only_at_the_top_and_its_last_value_counts() {
        let object = parse(r#"{"a":1,"b":{"c":2},"\u0061":3}"#).unwrap();
        assert_eq!(["a", "b", "c"].map(|key| object.get::<u8>(key)), [Some(3), None, None]);
    }

    #[test]
    fn it_crosses_between_nodes_unchanged() {
        let object = parse(r#"{"a":{"b":[true]}}"#).unwrap();
        assert_eq!(rmp_serde::from_slice(&rmp_serde::to_vec(&object).unwrap()).ok(), Some(object));
    }
}
