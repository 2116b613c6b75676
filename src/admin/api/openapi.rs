//! Generates the API's OpenAPI description from the types of its calls and answers.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::access::{Scope, accepts_get};
use super::call::Call;
use super::services::{Allocation, Event, IssuedToken, Ladder, LadderPage, Match, Rating};

const INTRODUCTION: &str = "The parameters of a POST may also be sent in the query string or as a form. \
    After a 503 a call may still have taken effect. The answers to the calls that a service or a \
    reader may make are described in full, and the others in Muster's docs/admin.md.";

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it only describes the answer that `Failure` writes")]
struct Error {
    /// What went wrong, for people to read.
    error: String,
}

pub fn openapi() -> Value {
    let settings = || {
        SchemaSettings::draft2020_12()
            .with(|own| own.definitions_path = "/components/schemas".into())
    };
    let mut answers = settings().for_serialize().into_generator();
    let mut calls = settings().with(|own| own.inline_subschemas = true).into_generator();
    let mut paths = Map::new();
    for variant in
        Call::json_schema(&mut calls).as_value()["oneOf"].as_array().into_iter().flatten()
    {
        for (name, parameters) in variant["properties"].as_object().into_iter().flatten() {
            paths.insert(
                format!("/api/{name}"),
                path(name, &variant["description"], parameters, &mut answers),
            );
        }
    }
    let bearer =
        |description| json!({ "type": "http", "scheme": "bearer", "description": description });
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Muster's admin API", "version": env!("CARGO_PKG_VERSION"), "description": INTRODUCTION },
        "paths": paths,
        "components": {
            "schemas": answers.take_definitions(true),
            "securitySchemes": {
                "admin": bearer("admin.token, or a staff member's token from sign-in"),
                "service": bearer("admin.service_token"),
                "reader": bearer("admin.read_token"),
            },
        },
    })
}

fn path(name: &str, summary: &Value, parameters: &Value, answers: &mut SchemaGenerator) -> Value {
    let scopes =
        [(Scope::Operator, "admin"), (Scope::Service, "service"), (Scope::Reader, "reader")];
    let allowed = scopes.iter().filter(|(scope, _)| name != "sign-in" && scope.allows(name));
    let mut operation = json!({
        "operationId": name,
        "summary": summary.as_str().unwrap_or(name).replace('\n', " "),
        "security": Value::from_iter(allowed.map(|&(_, scheme)| json!({ scheme: [] }))),
        "responses": {
            "200": { "description": "The call has succeeded", "content": answer(name, answers) },
            "default": { "description": "The call has failed", "content": json_content(answers.subschema_for::<Error>()) },
        },
    });
    if accepts_get(name) {
        operation["parameters"] = in_query(parameters);
        return json!({ "get": operation });
    } else if name.starts_with("import-") {
        operation["parameters"] = in_query(parameters);
        operation["requestBody"] =
            json!({ "required": true, "content": { "application/octet-stream": {} } });
    } else {
        let mut schema = parameters.clone();
        schema["properties"]["reason"] =
            json!({ "type": "string", "description": "Why, for the audit log" });
        operation["requestBody"] = json!({ "required": parameters["required"].is_array(), "content": json_content(schema) });
    }
    json!({ "post": operation })
}

fn in_query(parameters: &Value) -> Value {
    let is_required = |name: &str| {
        parameters["required"].as_array().is_some_and(|all| all.contains(&name.into()))
    };
    let parameter = |(name, schema): (&String, &Value)| {
        let mut schema = schema.clone();
        // A query string cannot hold null. The parameter is left out instead.
        if let Some(types) = schema["type"].as_array_mut() {
            types.retain(|kind| kind != "null");
        }
        json!({ "name": name, "in": "query", "required": is_required(name), "schema": schema })
    };
    parameters["properties"].as_object().into_iter().flatten().map(parameter).collect()
}

fn answer(name: &str, generator: &mut SchemaGenerator) -> Value {
    json_content(match name {
        "issue-token" => generator.subschema_for::<IssuedToken>(),
        "allocations" => generator.subschema_for::<Vec<Allocation>>(),
        "start-match" | "report-result" => generator.subschema_for::<Match>(),
        "events" => generator.subschema_for::<Vec<Event>>(),
        "ladders" => generator.subschema_for::<Vec<Ladder>>(),
        "ladder" => generator.subschema_for::<LadderPage>(),
        "ratings" => generator.subschema_for::<Vec<Rating>>(),
        "assign-server" | "refuse-match" => generator.subschema_for::<Map<String, Value>>(),
        _ => return json!({ "*/*": {} }),
    })
}

fn json_content(schema: impl Into<Value>) -> Value {
    json!({ "application/json": { "schema": schema.into() } })
}
