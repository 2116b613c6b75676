//! Checks Angen frames against our own schema, and against the upstream ones where they exist.

use std::collections::HashMap;
use std::path::Path;
use std::sync::LazyLock;

use jsonschema::Validator;
use serde_json::Value;

static OWN: LazyLock<Validator> = LazyLock::new(|| compile(&muster::protocols::angen::schema()));

/// By `$id`. It is empty without the outside data, which one test reports.
pub static UPSTREAM: LazyLock<HashMap<String, Validator>> = LazyLock::new(|| {
    let mut schemas = HashMap::new();
    read_all(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/vectors/angen/schema"),
        &mut schemas,
    );
    schemas.iter().map(|(id, schema)| (id.clone(), compile(&inlined(schema, &schemas)))).collect()
});

fn compile(schema: &Value) -> Validator {
    jsonschema::draft7::options().should_validate_formats(true).build(schema).unwrap()
}

fn read_all(path: &Path, schemas: &mut HashMap<String, Value>) {
    for path in std::fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path()) {
        if path.extension().is_some_and(|extension| extension == "json") {
            let mut schema: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
            let id = schema.as_object_mut().unwrap().remove("$id").unwrap();
            schemas.insert(id.as_str().unwrap().to_owned(), schema);
        }
        read_all(&path, schemas);
    }
}

/// Upstream's references are ids, and not URIs that a validator could resolve.
fn inlined(schema: &Value, schemas: &HashMap<String, Value>) -> Value {
    match schema {
        Value::Object(object) if let Some(id) = object.get("$ref") => {
            inlined(&schemas[id.as_str().unwrap()], schemas)
        }
        Value::Object(object) => {
            object.iter().map(|(key, value)| (key.clone(), inlined(value, schemas))).collect()
        }
        Value::Array(items) => items.iter().map(|item| inlined(item, schemas)).collect(),
        other => other.clone(),
    }
}

/// `kind` is `command` or `message`.
pub fn check(frame: &Value, kind: &str) {
    assert!(OWN.is_valid(frame), "against our schema: {frame}");
    let name = frame["name"].as_str().unwrap();
    let envelope = if kind == "command" { "request.json" } else { "response.json" };
    let checks = [
        (envelope.to_owned(), frame),
        (format!("{name}_{kind}.json"), &frame[kind]),
        (format!("{name}.json"), &frame[kind]),
    ];
    for (id, value) in checks {
        if let Some(Err(error)) = UPSTREAM.get(&id).map(|validator| validator.validate(value)) {
            panic!("against {id}: {error} in {frame}");
        }
    }
}
