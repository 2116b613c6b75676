//! The two cookies of a signed-in browser.
//!
//! The viewer's script reads `user_token`, rewrites it on `newToken`, and erases it before it asks
//! for `logout`. So a second cookie, which no script can touch, tells `logout` what to revoke.

use std::net::Ipv4Addr;

use serde::{Deserialize, Serialize};

use crate::protocols::liveview::tokens::Token;
use muster_model::Secret;
use muster_wire::http::Head;

const TOKEN: &str = "user_token";
const LOGOUT: &str = "muster_logout";
/// The most that browsers allow. A token renewed over the WebSocket cannot renew this cookie.
const LOGOUT_SECONDS: i64 = 400 * 86_400;

/// Where a browser sends the cookies.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CookieScope {
    /// The domain with which the viewer's script writes `user_token`. A browser keeps a cookie with
    /// a domain apart from one without, and the script would read the older of the two.
    domain: Option<String>,
    /// Sets `Secure`. Without it the cookies would also go, in clear, to every port of the host.
    needs_tls: bool,
}

fn values<'a>(head: &Head<'a>, name: &'static str) -> impl Iterator<Item = &'a str> {
    let cookies = head.header("cookie").unwrap_or_default().split(';');
    cookies.filter_map(move |cookie| cookie.trim().strip_prefix(name)?.strip_prefix('='))
}

/// Reads the pass from the cookie, or else from a viewer token in `Authorization`.
pub fn pass(head: &Head) -> Option<Secret> {
    values(head, TOKEN).next().or_else(|| head.bearer_token()).map(|text| Token::read(text).pass)
}

/// A browser can hold `user_token` twice: with a domain and without.
pub fn passes_to_revoke(head: &Head) -> Vec<Secret> {
    let texts = values(head, LOGOUT).take(1).chain(values(head, TOKEN).take(2));
    texts.chain(head.bearer_token()).map(|text| Token::read(text).pass).collect()
}

impl CookieScope {
    /// `Origin` comes first, since a proxy may have replaced `Host`. Browsers give an address or a
    /// name without a dot no domain.
    pub fn of(head: &Head, has_tls: bool) -> Self {
        let origin = head.header("origin").and_then(|origin| Some(origin.split_once("://")?.1));
        let name = origin.or(head.header("host")).and_then(|host| host.split(':').next());
        let is_domain = |name: &&str| {
            name.contains('.')
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
                && name.parse::<Ipv4Addr>().is_err()
        };
        // Behind a proxy only the browser knows that it uses TLS.
        let needs_tls =
            has_tls || head.header("origin").is_some_and(|one| one.starts_with("https:"));
        Self { domain: name.filter(is_domain).map(str::to_owned), needs_tls }
    }

    /// The values of `Set-Cookie`, in order.
    pub fn sign_in(&self, token: &str, seconds: i64, pass: &Secret) -> Vec<String> {
        self.write((token, seconds), (pass.text(), LOGOUT_SECONDS))
    }

    pub fn sign_out(&self) -> Vec<String> {
        self.write(("", 0), ("", 0))
    }

    fn write(&self, token: (&str, i64), logout: (&str, i64)) -> Vec<String> {
        let secure = if self.needs_tls { "; Secure" } else { "" };
        let cookie = |name, (value, seconds): (&str, i64), scope: &str| {
            format!("{name}={value}; Max-Age={seconds}; {scope}; SameSite=Lax{secure}")
        };
        let mut cookies = match &self.domain {
            None => vec![cookie(TOKEN, token, "Path=/")],
            Some(domain) => vec![
                cookie(TOKEN, ("", 0), "Path=/"),
                cookie(TOKEN, token, &format!("Path=/; Domain={domain}")),
            ],
        };
        cookies.push(cookie(LOGOUT, logout, "Path=/api/auth/logout; HttpOnly"));
        cookies
    }
}
