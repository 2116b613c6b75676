//! What all of the live view's HTTP responses share.

use crate::protocols::web::Web;
use muster_model::ConnectionId;
use muster_wire::http::{Response, Status};

pub const ANY_ORIGIN: (&str, &str) = ("Access-Control-Allow-Origin", "*");

pub fn refuse(web: &mut Web, id: ConnectionId, status: Status) {
    web.respond(id, &Response { headers: &[ANY_ORIGIN], ..Response::plain(status) });
}
