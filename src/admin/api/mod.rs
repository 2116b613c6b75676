//! Turns a request into a call, and a call into orders for the world.

mod call;
mod failure;
mod orders;
mod scenes;
mod views;

use std::net::IpAddr;

pub use self::call::Call;
pub use self::failure::Failure;
pub use self::views::sentence;
use super::Office;
use super::exchange::Answer;
use crate::domain::{Json, Mandate, OperatorCommand, Refusal, Reply, Secret};
use crate::wire::http::{Request, Status};

/// One request's sender.
pub struct Visit<'a> {
    pub(super) office: &'a Office,
    pub address: IpAddr,
    pub pass: Option<Secret>,
    pub by: Mandate,
}

impl Visit<'_> {
    pub fn ask(&self, command: OperatorCommand) -> Result<Reply, Refusal> {
        self.office.plant.operator().ask_from(self.address, self.by.clone(), command)
    }
}

/// `by` is an error for a stranger, who may only sign in.
pub fn serve<'a>(
    mut visit: Visit<'a>,
    by: Result<Mandate, Failure>,
    name: &str,
    request: Request,
) -> Result<Answer<'a>, Failure> {
    if name != "sign-in" {
        visit.by = by?;
    }
    let Request { head, query, body } = request;
    let mut parameters = Vec::from_iter(form_urlencoded::parse(query).into_owned());
    if !name.starts_with("import-") {
        parameters.extend(read_body(body)?);
    }
    visit.by.reason =
        parameters.extract_if(.., |(key, _)| key == "reason").map(|(_, text)| text).collect();
    let call = Call::from_parts(name, &parameters).map_err(|error| {
        match error.path().iter().collect::<Vec<_>>()[..] {
            [] => Failure::new(Status::NOT_FOUND, format!("No call is named {name:?}")),
            [_, parameter] if !error.inner().to_string().starts_with("unknown field") => {
                Failure::bad_request(format!("{parameter}: {}", error.inner()))
            }
            _ => Failure::bad_request(error.inner()),
        }
    })?;
    match head.method {
        "POST" => {}
        "GET" if call.only_reads() => {}
        _ => return Err(Failure::new(Status::METHOD_NOT_ALLOWED, "Use POST")),
    }
    orders::run(visit, call, body, head.header("accept") == Some(Answer::JSON))
}

/// A JSON object, or a form.
fn read_body(body: &[u8]) -> Result<Vec<(String, String)>, Failure> {
    if !body.trim_ascii_start().starts_with(b"{") {
        return Ok(form_urlencoded::parse(body).into_owned().collect());
    }
    let object: Json = serde_json::from_slice(body).map_err(Failure::bad_request)?;
    let pair = |(key, value)| match value {
        serde_json::Value::String(text) => Ok((key, text)),
        serde_json::Value::Array(_) | serde_json::Value::Object(_) => {
            Err(Failure::bad_request(format!("{key}: expected text, a number or a boolean")))
        }
        other => Ok((key, other.to_string())),
    };
    object.into_iter().filter(|(_, value)| !value.is_null()).map(pair).collect()
}
