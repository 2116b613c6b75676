//! The admin listener's routes, and who may use each. There are no cookies, so a browser never
//! sends a token by itself.

use std::io::Read;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use hyper::body::{Body, Incoming};
use hyper::http::request::Parts;
use hyper::{Request, StatusCode};

use super::api::{self, Failure, Requester};
use super::http::{Answer, BodyReader, header};
use super::{AdminState, console, metrics};
use muster_model::{Mandate, Refusal, Reply, Secret};

const TEXT: &str = "text/plain; charset=utf-8";
/// The time allowed for a request's head, counting the idle time before it, and again for a small
/// body.
pub const REQUEST_TIME: Duration = Duration::from_secs(15);
const UPLOAD_TIME: Duration = Duration::from_mins(5);
/// Only an admin may send a longer body.
const SMALL_BODY_BYTES_MAX: u64 = 32 << 10;
const BODY_BYTES_MAX: u64 = 32 << 20;
/// A recording is streamed to disk, and never held in memory.
const RECORDING_BYTES_MAX: u64 = 1 << 30;

/// With no `address`, the client has come through the data directory, and so is the operator.
pub(super) fn answer(
    admin: &AdminState,
    request: Request<Incoming>,
    address: Option<IpAddr>,
) -> Answer<'_> {
    let (head, body) = request.into_parts();
    route(admin, &head, BodyReader::new(body, REQUEST_TIME), address)
        .unwrap_or_else(Failure::into_answer)
}

fn route<'a>(
    admin: &'a AdminState,
    head: &Parts,
    mut reader: BodyReader,
    address: Option<IpAddr>,
) -> Result<Answer<'a>, Failure> {
    let is_admin = || Ok(Refusal::NotAdmin.unless(identify(admin, head, address)?.is_admin())?);
    let body = read_body(head, &mut reader, is_admin)?;
    let is_read = matches!(head.method.as_str(), "GET" | "HEAD");
    let report = |problems: Vec<String>| match problems.is_empty() {
        true => Answer::whole(StatusCode::OK, TEXT, "ok\n"),
        false => Answer::whole(StatusCode::SERVICE_UNAVAILABLE, TEXT, problems.join("\n") + "\n"),
    };
    let health = || admin.health.run(&*admin.server);
    if let Some((content_type, text)) = console::file(head.uri.path()).filter(|_| is_read) {
        return Ok(Answer::whole(StatusCode::OK, content_type, text));
    } else if is_cross_site(head) {
        return Err(Failure::new(StatusCode::FORBIDDEN, "Requests from other sites are refused"));
    }
    Ok(match head.uri.path() {
        path if let Some(name) = path.strip_prefix("/api/") => {
            // Signing in needs no token. The world checks the password.
            let by = if name == "sign-in" {
                Mandate::operator()
            } else {
                identify(admin, head, address)?
            };
            let (address, pass) = (
                address.unwrap_or(Ipv4Addr::LOCALHOST.into()),
                bearer_token(head).map(Secret::new),
            );
            api::serve(Requester { admin, address, pass, by }, name, head, &body, &mut reader)?
        }
        _ if !is_read => return Err(Failure::new(StatusCode::METHOD_NOT_ALLOWED, "Use GET")),
        "/livez" => report(super::health::stalls(&*admin.server)),
        "/healthz" => report(health().faults()),
        "/readyz" => report(health().readiness_problems()),
        "/metrics" => {
            identify(
                admin,
                head,
                address.filter(|address| !address.is_loopback() || !names_loopback(head)),
            )?;
            let text = metrics::render(admin)
                .map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
            Answer::whole(StatusCode::OK, prometheus::TEXT_FORMAT, text)
        }
        _ => return Err(Failure::new(StatusCode::NOT_FOUND, "No such page")),
    })
}

/// Returns the whole body, except that a recording is left in `reader`.
fn read_body(
    head: &Parts,
    reader: &mut BodyReader,
    check_admin: impl Fn() -> Result<(), Failure>,
) -> Result<Vec<u8>, Failure> {
    let (length, mut body) = (reader.incoming.size_hint(), Vec::new());
    let check_length = |length, length_max| match length <= length_max {
        true => Ok(()),
        false => Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "Content Too Large")),
    };
    if head.method == "POST" && head.uri.path() == "/api/import-recordings" {
        let unknown = || Failure::new(StatusCode::LENGTH_REQUIRED, "Length Required");
        reader.extend_deadline(UPLOAD_TIME);
        return check_length(length.exact().ok_or_else(unknown)?, RECORDING_BYTES_MAX)
            .map(|()| body);
    }
    check_length(length.lower(), BODY_BYTES_MAX)?;
    reader.take(SMALL_BODY_BYTES_MAX + 1).read_to_end(&mut body).map_err(Failure::bad_request)?;
    if body.len() as u64 > SMALL_BODY_BYTES_MAX {
        check_admin()?;
        reader.extend_deadline(UPLOAD_TIME);
        reader.take(BODY_BYTES_MAX).read_to_end(&mut body).map_err(Failure::bad_request)?;
    }
    check_length(body.len() as u64, BODY_BYTES_MAX).map(|()| body)
}

fn bearer_token(head: &Parts) -> Option<&str> {
    let (scheme, token) = header(head, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// False for a request through a proxy, or from a page whose DNS name was rebound to this machine.
fn names_loopback(head: &Parts) -> bool {
    let host = header(head, "host").unwrap_or_default();
    let name =
        host.rsplit_once(':').filter(|_| !host.ends_with(']')).map_or(host, |(name, _)| name);
    name == "localhost"
        || name.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// Browsers say where a request comes from. Other programs send neither header.
fn is_cross_site(head: &Parts) -> bool {
    match (header(head, "sec-fetch-site"), header(head, "origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").map(|(_, host)| host) != header(head, "host")
        }
        (None, None) => false,
    }
}

fn identify(admin: &AdminState, head: &Parts, address: Option<IpAddr>) -> Result<Mandate, Failure> {
    let Some(address) = address else { return Ok(Mandate::operator()) };
    let unauthorized = || {
        Failure::new(StatusCode::UNAUTHORIZED, "Sign in, or send the admin token as a bearer token")
    };
    let pass = Secret::new(bearer_token(head).ok_or_else(unauthorized)?);
    // The hashes are compared, so that the timing reveals nothing about the token.
    if admin.server.token().is_some_and(|token| token.hash() == pass.hash()) {
        return Ok(Mandate::operator());
    }
    match admin.server.operator().identify(address, pass) {
        Ok(Reply::Staff(staff)) => Ok(Mandate { staff: Some(staff), reason: String::new() }),
        Err(refusal @ (Refusal::Busy | Refusal::Storage)) => Err(refusal.into()),
        _ => Err(unauthorized()),
    }
}
