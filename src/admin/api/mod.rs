//! Turns a request into a call, and a call into orders for the world.

mod call;
mod export;
mod failure;
mod import;
mod orders;
mod scenes;
mod views;

use std::io::Read;
use std::net::IpAddr;

pub use self::call::Call;
pub use self::failure::Failure;

use super::Office;
use super::exchange::Answer;
use serde_json::value::RawValue;

use muster_model::{JsonObject, Mandate, OperatorCommand, Refusal, Reply, Secret};
use muster_wire::http::{Request, Status};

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

pub fn serve<'a>(
    mut visit: Visit<'a>,
    name: &str,
    request: Request,
    body_tail: &mut dyn Read,
) -> Result<Answer<'a>, Failure> {
    let (call, reason) = read_call(name, &request)?;
    visit.by.reason = reason;
    let wants_json = request.head.header("accept") == Some(Answer::JSON);
    orders::run(visit, call, (request.body, body_tail), wants_json)
}

/// Returns it with its reason.
pub fn read_call(
    name: &str,
    Request { head, query, body }: &Request,
) -> Result<(Call, String), Failure> {
    let mut parameters = Vec::from_iter(form_urlencoded::parse(query).into_owned());
    if !name.starts_with("import-") {
        parameters.extend(read_body(body)?);
    }
    let reason =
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
        "POST" => Ok((call, reason)),
        "GET" if call.only_reads() => Ok((call, reason)),
        _ => Err(Failure::new(Status::METHOD_NOT_ALLOWED, "Use POST")),
    }
}

/// A JSON object, or a form.
fn read_body(body: &[u8]) -> Result<Vec<(String, String)>, Failure> {
    if !body.trim_ascii_start().starts_with(b"{") {
        return Ok(form_urlencoded::parse(body).into_owned().collect());
    }
    let object: JsonObject = serde_json::from_slice(body).map_err(Failure::bad_request)?;
    let pair = |(key, value): (String, &RawValue)| match value.get() {
        text if text.starts_with(['[', '{']) => {
            Err(Failure::bad_request(format!("{key}: expected text, a number or a boolean")))
        }
        text => Ok((key, serde_json::from_str(text).unwrap_or_else(|_| text.to_owned()))),
    };
    object.entries().into_iter().filter(|(_, value)| value.get() != "null").map(pair).collect()
}
