//! Generates the JSON Schema of Angen's frames.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::commands::Request;
use super::messages;

/// A JSON Schema that any frame in either direction fits, generated from the types that the server
/// parses and sends.
pub fn schema() -> Value {
    let mut readers = SchemaSettings::draft07().for_deserialize().into_generator();
    let mut writers = SchemaSettings::draft07().for_serialize().into_generator();
    let envelopes = |bodies: Vec<(&str, schemars::Schema)>, key: &str| {
        let envelope = |(name, body)| {
            json!({
                "title": name,
                "type": "object",
                "required": ["name", key],
                "properties": { "name": { "const": name }, key: body, "message_id": { "type": "string" } },
            })
        };
        json!({ "oneOf": Vec::from_iter(bodies.into_iter().map(envelope)) })
    };
    let request = envelopes(Request::schemas(&mut readers), "command");
    let response = envelopes(messages::schemas(&mut writers), "message");
    let mut definitions = readers.take_definitions(true);
    definitions.extend(writers.take_definitions(true));
    definitions.extend([("Request".to_owned(), request), ("Response".to_owned(), response)]);
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "The Angen protocol, as Muster speaks it",
        "anyOf": [{ "$ref": "#/definitions/Request" }, { "$ref": "#/definitions/Response" }],
        "definitions": definitions,
    })
}
