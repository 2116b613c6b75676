//! Turns a request into a call, and a call into commands for the world.

mod access;
mod aliases;
mod call;
mod dispatch;
mod export;
mod failure;
mod import;
mod long_poll;
mod moderation_views;
mod openapi;
mod scenes;
mod services;
mod views;

use std::net::IpAddr;
use std::sync::Arc;

use hyper::StatusCode;
use serde_json::value::RawValue;

pub use self::access::Tokens;
pub use self::call::{Call, TableUpload};
pub use self::dispatch::run;
pub use self::failure::Failure;
pub(super) use self::long_poll::LongPolls;
pub use self::openapi::openapi;

use super::AdminState;
use muster_model::{JsonObject, OperatorCommand, Principal, Refusal, Reply, Secret};

/// Who sent a request.
pub struct ApiCaller<'a> {
    pub(super) admin: &'a Arc<AdminState>,
    pub address: IpAddr,
    pub pass: Option<Secret>,
    pub by: Principal,
}

impl ApiCaller<'_> {
    pub fn ask(&self, command: OperatorCommand) -> Result<Reply, Refusal> {
        self.admin.server.operator().ask_from(self.address, self.by.clone(), command)
    }
}

/// Returns the call, and the reason given for the audit log.
pub fn read_call(
    name: &str,
    method: &str,
    query: &[u8],
    body: &[u8],
) -> Result<(Call, String), Failure> {
    let mut parameters = Vec::from_iter(form_urlencoded::parse(query).into_owned());
    if !name.starts_with("import-") {
        parameters.extend(read_body(body)?);
    }
    let reason =
        parameters.extract_if(.., |(key, _)| key == "reason").map(|(_, text)| text).collect();
    let call = Call::from_parts(name, &parameters).map_err(|error| {
        match error.path().iter().collect::<Vec<_>>()[..] {
            [] => Failure::new(StatusCode::NOT_FOUND, format!("No call is named {name:?}")),
            [_, parameter] if !error.inner().to_string().starts_with("unknown field") => {
                Failure::bad_request(format!("{parameter}: {}", error.inner()))
            }
            _ => Failure::bad_request(error.inner()),
        }
    })?;
    let accepts_get = access::accepts_get(name) && !matches!(call, Call::Watch { join: true, .. });
    match method {
        "POST" => Ok((call, reason)),
        "GET" if accepts_get => Ok((call, reason)),
        _ => Err(Failure::wrong_method(if accepts_get { "GET, POST" } else { "POST" })),
    }
}

/// Reads the parameters from a JSON object or a form.
fn read_body(body: &[u8]) -> Result<Vec<(String, String)>, Failure> {
    if !body.trim_ascii_start().starts_with(b"{") {
        return Ok(form_urlencoded::parse(body).into_owned().collect());
    }
    let object: JsonObject = serde_json::from_slice(body).map_err(Failure::bad_request)?;
    let pair = |(key, value): (String, &RawValue)| match value.get() {
        text if text.starts_with(['[', '{']) && key != "teams" => {
            Err(Failure::bad_request(format!("{key}: expected text, a number or a boolean")))
        }
        text => Ok((key, serde_json::from_str(text).unwrap_or_else(|_| text.to_owned()))),
    };
    object.entries().into_iter().filter(|(_, value)| value.get() != "null").map(pair).collect()
}
