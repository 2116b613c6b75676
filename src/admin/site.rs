//! The routes, and who may use each. There are no cookies, so no browser sends a pass by itself.

use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr};

use super::api::{self, Failure, Visit};
use super::exchange::{Answer, Connection};
use super::{Office, console, metrics};
use muster_model::{Mandate, Refusal, Reply, Secret};
use muster_wire::http::{Head, Request, Status};

const TEXT: &str = "text/plain; charset=utf-8";

/// With no `address`, the client has come through the data directory, and so is the operator.
pub(super) fn serve(
    office: &Office,
    connection: Connection,
    address: Option<IpAddr>,
) -> io::Result<()> {
    connection.serve(
        |head| {
            let check =
                || Ok(Refusal::NotAdmin.unless(identify(office, head, address)?.is_admin())?);
            check().map_err(|failure: Failure| failure.status)
        },
        |request, body_tail| {
            route(office, request, body_tail, address).unwrap_or_else(Failure::into_answer)
        },
    )
}

fn route<'a>(
    office: &'a Office,
    request: Request,
    body_tail: &mut dyn Read,
    address: Option<IpAddr>,
) -> Result<Answer<'a>, Failure> {
    let head = request.head;
    let is_read = matches!(head.method, "GET" | "HEAD");
    let verdict = |problems: Vec<String>| match problems.is_empty() {
        true => Answer::whole(Status::OK, TEXT, "ok\n"),
        false => Answer::whole(Status::SERVICE_UNAVAILABLE, TEXT, problems.join("\n") + "\n"),
    };
    let health = || office.health.run(&*office.plant);
    if let Some((content_type, text)) = console::file(head.path).filter(|_| is_read) {
        return Ok(Answer::whole(Status::OK, content_type, text));
    } else if is_cross_site(&head) {
        return Err(Failure::new(Status::FORBIDDEN, "Requests from other sites are refused"));
    }
    Ok(match head.path {
        path if let Some(name) = path.strip_prefix("/api/") => {
            // Signing in is all that a stranger may ask, and the world checks that for itself.
            let by = if name == "sign-in" {
                Mandate::operator()
            } else {
                identify(office, &head, address)?
            };
            let (address, pass) = (
                address.unwrap_or(Ipv4Addr::LOCALHOST.into()),
                head.bearer_token().map(Secret::new),
            );
            api::serve(Visit { office, address, pass, by }, name, request, body_tail)?
        }
        _ if !is_read => return Err(Failure::new(Status::METHOD_NOT_ALLOWED, "Use GET")),
        "/livez" => verdict(super::health::stalls(&*office.plant)),
        "/healthz" => verdict(health().faults()),
        "/readyz" => verdict(health().obstacles()),
        "/metrics" => {
            identify(
                office,
                &head,
                address.filter(|address| !address.is_loopback() || !names_loopback(&head)),
            )?;
            let text = metrics::render(office)
                .map_err(|error| Failure::new(Status::INTERNAL_SERVER_ERROR, error))?;
            Answer::whole(Status::OK, prometheus::TEXT_FORMAT, text)
        }
        _ => return Err(Failure::new(Status::NOT_FOUND, "No such page")),
    })
}

/// Not so through a proxy, or from a page whose name has been pointed at this machine.
fn names_loopback(head: &Head) -> bool {
    let host = head.header("host").unwrap_or_default();
    let name =
        host.rsplit_once(':').filter(|_| !host.ends_with(']')).map_or(host, |(name, _)| name);
    name == "localhost"
        || name.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// Browsers say where a request comes from. Other programs send neither header.
fn is_cross_site(head: &Head) -> bool {
    match (head.header("sec-fetch-site"), head.header("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").map(|(_, host)| host) != head.header("host")
        }
        (None, None) => false,
    }
}

fn identify(office: &Office, head: &Head, address: Option<IpAddr>) -> Result<Mandate, Failure> {
    let Some(address) = address else { return Ok(Mandate::operator()) };
    let stranger =
        || Failure::new(Status::UNAUTHORIZED, "Sign in, or send the admin token as a bearer token");
    let pass = Secret::new(head.bearer_token().ok_or_else(stranger)?);
    // Comparing hashes tells nothing by its timing.
    if office.plant.token().is_some_and(|token| token.hash() == pass.hash()) {
        return Ok(Mandate::operator());
    }
    match office.plant.operator().identify(address, pass) {
        Ok(Reply::Staff(staff)) => Ok(Mandate { staff: Some(staff), reason: String::new() }),
        Err(refusal @ (Refusal::Busy | Refusal::Storage)) => Err(refusal.into()),
        _ => Err(stranger()),
    }
}
