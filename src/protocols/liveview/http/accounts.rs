//! The routes that give a viewer its token.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::cookies::CookieScope;
use crate::protocols::liveview::responses::refuse;
use crate::protocols::liveview::tokens;
use crate::protocols::web::Web;
use muster_model::{
    ConnectionId, JsonObject, Password, Refusal, Reply, Secret, SpectatorCommand, UserKey,
};
use muster_wire::http::{Form, Head, Response, Status};

const SIGN_IN_PAGE: &str = include_str!("sign_in.html");
const NO_STORE: (&str, &str) = ("Cache-Control", "no-store");

/// How the new token is delivered to the client.
#[derive(Debug, Serialize, Deserialize)]
pub enum TokenDelivery {
    Json,
    Cookie(CookieScope),
    SignOut(CookieScope),
}

/// Accepts a name or email address with a password, as JSON or a form, or an ordinary token.
pub fn sign_in(head: &Head, body: &mut [u8]) -> Result<SpectatorCommand, Status> {
    if let Some(token) = head.bearer_token() {
        return Ok(SpectatorCommand::Exchange(Secret::new(token)));
    }
    let fields: JsonObject = if body.trim_ascii_start().starts_with(b"{") {
        serde_json::from_slice(body).or(Err(Status::BAD_REQUEST))?
    } else {
        let mut form = Form::default();
        form.add(body)?;
        JsonObject::new(&std::collections::BTreeMap::from_iter(form.iter().copied()))
    };
    let text = |key| fields.get::<String>(key).filter(|text| !text.is_empty());
    let user = text("name").map(UserKey::Name);
    let user = user.or(text("email").map(UserKey::Email));
    let (user, password) = user.zip(text("password")).ok_or(Status::BAD_REQUEST)?;
    Ok(SpectatorCommand::SignIn(user, Password::from_plain(&password)))
}

/// `notice` must be the server's own words, since it is not escaped.
pub fn show_form(web: &mut Web, id: ConnectionId, status: Status, notice: &'static str) {
    let policy =
        "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'";
    let headers = &[NO_STORE, ("Content-Security-Policy", policy)];
    let page = SIGN_IN_PAGE.replace("{notice}", notice);
    let content_type = "text/html;charset=utf-8";
    web.respond(id, &Response { status, content_type, headers, body: page.as_bytes() });
}

pub fn redirect(web: &mut Web, id: ConnectionId, cookies: &[String]) {
    let mut headers = vec![NO_STORE, ("Location", "/")];
    headers.extend(cookies.iter().map(|cookie| ("Set-Cookie", &**cookie)));
    web.respond(id, &Response { headers: &headers, ..Response::plain(Status::SEE_OTHER) });
}

pub fn hand_over(
    web: &mut Web,
    id: ConnectionId,
    handover: TokenDelivery,
    result: Result<Reply, Refusal>,
) {
    let now = web.clock();
    let (status, notice) = match (&handover, result) {
        (TokenDelivery::Json, Ok(Reply::Pass { holder, code, expires_at })) => {
            let body =
                json!({ "token": tokens::write(&holder, &code, now, expires_at) }).to_string();
            let response = Response::json(Status::OK, body.as_bytes());
            return web.respond(id, &Response { headers: &[NO_STORE], ..response });
        }
        (TokenDelivery::Cookie(scope), Ok(Reply::Pass { holder, code, expires_at })) => {
            let token = tokens::write(&holder, &code, now, expires_at);
            return redirect(web, id, &scope.sign_in(&token, expires_at.0 - now.0, &code));
        }
        (TokenDelivery::SignOut(scope), Ok(_))
        | (TokenDelivery::Cookie(scope), Err(Refusal::BadToken)) => {
            return redirect(web, id, &scope.sign_out());
        }
        (TokenDelivery::SignOut(_), Err(_)) => {
            (Status::SERVICE_UNAVAILABLE, "You are not signed out yet. Reload this page shortly.")
        }
        (_, Err(Refusal::Busy | Refusal::Storage)) => {
            (Status::SERVICE_UNAVAILABLE, "The server is busy. Try again shortly.")
        }
        (_, Err(Refusal::TooManyAttempts)) => {
            (Status::TOO_MANY_REQUESTS, "Too many attempts. Try again later.")
        }
        (_, Err(Refusal::Banned)) => (Status::FORBIDDEN, "This account is banned."),
        (_, Err(Refusal::BannedOrigin)) => (Status::FORBIDDEN, "This address is banned."),
        _ => (Status::UNAUTHORIZED, "The name or the password is wrong."),
    };
    match handover {
        TokenDelivery::Json => refuse(web, id, status),
        _ => show_form(web, id, status, notice),
    }
}
