//! The admin listener's routes, and who may use each. There are no cookies, so a browser never
//! sends a token by itself.

use std::io::Read;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use hyper::body::Body;
use hyper::{StatusCode, Version};

use super::api::{self, ApiCaller, Failure};
use super::http::{Answer, Request};
use super::{AdminState, console, metrics};
use muster_model::{Principal, Refusal, Reply, Secret};

const TEXT: &str = "text/plain; charset=utf-8";
const UPLOAD_TIME: Duration = Duration::from_mins(5);
/// Only an admin may send a longer body.
const SMALL_BODY_BYTES_MAX: usize = 32 << 10;
const BODY_BYTES_MAX: u64 = 32 << 20;
/// A recording is streamed to disk, and never held in memory.
const RECORDING_BYTES_MAX: u64 = 1 << 30;

/// Anyone may ask for it, so it is generated only once.
static OPENAPI: LazyLock<String> = LazyLock::new(|| api::openapi().to_string());

/// Takes as much of the body as anyone may send. A recording is left to be read from `request`.
pub(super) async fn receive(request: &mut Request) -> Result<Vec<u8>, Failure> {
    // A proxy and this server could each believe a different one.
    let hosts = request.head.headers.get_all("host").iter().count();
    if hosts > 1 || hosts == 0 && request.head.version == Version::HTTP_11 {
        return Err(Failure::bad_request("A request needs exactly one Host header"));
    }
    let (length, mut body) = (request.body.size_hint(), Vec::new());
    let is_recording = request.head.uri.path() == "/api/import-recordings";
    if length.lower() > if is_recording { RECORDING_BYTES_MAX } else { BODY_BYTES_MAX } {
        return Err(too_large());
    } else if is_recording {
        length.exact().ok_or(Failure::new(StatusCode::LENGTH_REQUIRED, "Length Required"))?;
        request.deadline = Instant::now() + UPLOAD_TIME;
    } else {
        request.receive(&mut body, SMALL_BODY_BYTES_MAX + 1).await.map_err(Failure::bad_request)?;
    }
    Ok(body)
}

/// `body` is what [`receive`] has taken.
pub(super) fn route(
    admin: &Arc<AdminState>,
    mut request: Request,
    mut body: Vec<u8>,
) -> Result<Answer<'_>, Failure> {
    if body.len() > SMALL_BODY_BYTES_MAX {
        read_upload(admin, &mut request, &mut body)?;
    }
    let head = &request.head;
    let is_read = matches!(head.method.as_str(), "GET" | "HEAD");
    let report = |problems: Vec<String>| match problems.is_empty() {
        true => Answer::whole(StatusCode::OK, TEXT, "ok\n"),
        false => Answer::whole(StatusCode::SERVICE_UNAVAILABLE, TEXT, problems.join("\n") + "\n"),
    };
    let health = || admin.health.run(&*admin.server);
    if let Some((content_type, text)) = console::file(head.uri.path()).filter(|_| is_read) {
        return Ok(Answer::whole(StatusCode::OK, content_type, text));
    } else if is_cross_site(&request) {
        return Err(Failure::new(StatusCode::FORBIDDEN, "Requests from other sites are refused"));
    }
    Ok(match head.uri.path() {
        path if let Some(name) = path.strip_prefix("/api/") => {
            // Signing in needs no token. The world checks the password.
            let by = if name == "sign-in" {
                Principal::operator()
            } else {
                identify(admin, &request, name)?
            };
            let query = head.uri.query().unwrap_or_default().as_bytes();
            let (call, reason) = api::read_call(name, head.method.as_str(), query, &body)?;
            let address = request.address.unwrap_or(Ipv4Addr::LOCALHOST.into());
            let (pass, by) = (bearer_token(&request), Principal { reason, ..by });
            api::run(ApiCaller { admin, address, pass, by }, call, &body, request)?
        }
        _ if !is_read => return Err(Failure::wrong_method("GET, HEAD")),
        "/openapi.json" => Answer::whole(StatusCode::OK, Answer::JSON, OPENAPI.clone()),
        "/livez" => report(super::health::stalls(&*admin.server)),
        "/healthz" => report(health().faults()),
        "/readyz" => report(health().readiness_problems()),
        "/metrics" => {
            if !request.address.is_some_and(|ip| ip.is_loopback() && names_loopback(&request)) {
                identify(admin, &request, "metrics")?;
            }
            let text = metrics::render(admin)
                .map_err(|error| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
            Answer::whole(StatusCode::OK, prometheus::TEXT_FORMAT, text)
        }
        _ => return Err(Failure::new(StatusCode::NOT_FOUND, "No such page")),
    })
}

fn read_upload(
    admin: &AdminState,
    request: &mut Request,
    body: &mut Vec<u8>,
) -> Result<(), Failure> {
    Refusal::NotAdmin.unless(identify(admin, request, "upload")?.is_admin())?;
    request.deadline = Instant::now() + UPLOAD_TIME;
    request.take(BODY_BYTES_MAX).read_to_end(body).map_err(Failure::bad_request)?;
    if body.len() as u64 > BODY_BYTES_MAX { Err(too_large()) } else { Ok(()) }
}

fn too_large() -> Failure {
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "Content Too Large")
}

fn bearer_token(request: &Request) -> Option<Secret> {
    let (scheme, token) = request.header("authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| Secret::new(token.trim()))
}

/// False for a request through a proxy, or from a page whose DNS name was rebound to this machine.
fn names_loopback(request: &Request) -> bool {
    let host = request.header("host").unwrap_or_default();
    let name =
        host.rsplit_once(':').filter(|_| !host.ends_with(']')).map_or(host, |(name, _)| name);
    name == "localhost"
        || name.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// Browsers say where a request comes from. Other programs send neither header.
fn is_cross_site(request: &Request) -> bool {
    match (request.header("sec-fetch-site"), request.header("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").map(|(_, host)| host) != request.header("host")
        }
        (None, None) => false,
    }
}

/// `call` is the name of what is asked for. A limited token acts as the operator, for its calls alone.
fn identify(admin: &AdminState, request: &Request, call: &str) -> Result<Principal, Failure> {
    let Some(address) = request.address else { return Ok(Principal::operator()) };
    let unauthorized =
        || Failure::unauthorized("Sign in, or send the admin token as a bearer token");
    let pass = bearer_token(request).ok_or_else(unauthorized)?;
    if let Some(scope) = admin.server.tokens().scope_of(&pass) {
        let forbidden = || Failure::new(StatusCode::FORBIDDEN, "This token does not allow that");
        return scope.allows(call).then(Principal::operator).ok_or_else(forbidden);
    }
    match admin.server.operator().identify(address, pass) {
        Ok(Reply::Staff(staff)) => Ok(Principal { staff: Some(staff), reason: String::new() }),
        Err(refusal @ (Refusal::Busy | Refusal::Storage)) => Err(refusal.into()),
        _ => Err(unauthorized()),
    }
}
