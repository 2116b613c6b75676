//! What all of the live view's HTTP responses share.

use crate::protocols::web::Web;
use muster_model::ConnectionId;
use muster_wire::http::{Response, Status};

pub const ANY_ORIGIN: (&str, &str) = ("Access-Control-Allow-Origin", "*");

pub fn refuse(web: &mut Web, id: ConnectionId, status: Status) {
    let headers = match status {
        Status::UNAUTHORIZED => &[ANY_ORIGIN, Response::BEARER_CHALLENGE][..],
        _ => &[ANY_ORIGIN],
    };
    web.respond(id, &Response { headers, ..Response::plain(status) });
}
