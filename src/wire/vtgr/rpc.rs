//! One remote call, and its JSON form.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Value;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an RPC")]
pub struct Rpc {
    pub class_name: String,
    pub method: String,
    pub args: Vec<Value>,
    /// Picks an instance of the class.
    #[serde(default, deserialize_with = "read_id", skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Unix milliseconds.
    #[serde(serialize_with = "write_timestamp", skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<f64>,
}

fn read_id<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    // This does not use `Value`, whose doubles would round a lobby's 18-digit id.
    use serde_json::Value as Json;
    match Json::deserialize(deserializer)? {
        Json::Null => Ok(None),
        Json::String(id) => Ok(Some(id).filter(|id| !id.is_empty())),
        // The format's original JavaScript writer treats the id 0 as no id.
        Json::Number(id) if id.as_f64() == Some(0.0) => Ok(None),
        Json::Number(id) if id.is_f64() => Ok(id.as_f64().map(|id| id.to_string())),
        Json::Number(id) => Ok(Some(id.to_string())),
        _ => Err(D::Error::custom("an id must be a string or a number")),
    }
}

fn write_timestamp<S: Serializer>(time: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    time.map(Value::Number).serialize(serializer)
}
