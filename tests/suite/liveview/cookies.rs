//! Signing in and out in a browser, where the viewer's script also writes the token's cookie.

use serde_json::json;

use super::access::{claims, with_claim};
use super::bench::Bench;

const LOGOUT: &str = "/api/auth/logout";

struct Cookie {
    /// The name, and whether it has a domain. A cookie replaces only one with the same key.
    key: (String, bool),
    value: String,
    path: String,
    is_http_only: bool,
}

/// One site's cookies, oldest first.
struct Browser {
    host: &'static str,
    /// Those that reach the server, which a proxy may have changed.
    headers: &'static str,
    cookies: Vec<Cookie>,
}

impl Browser {
    fn store(&mut self, line: &str) {
        let attribute = |name| line.split("; ").find_map(|part: &str| part.strip_prefix(name));
        let (name, value) = line.split("; ").next().unwrap().split_once('=').unwrap();
        let domain = attribute("Domain=").map(|domain| domain.trim_start_matches('.'));
        assert!(domain.is_none_or(|domain| domain == self.host), "a browser ignores {line}");
        // Under an address or `localhost` a domain makes no difference.
        let key = (name.to_owned(), domain.is_some_and(|domain| domain.ends_with(".example")));
        self.cookies.retain(|cookie| cookie.key != key);
        if attribute("Max-Age=") != Some("0") {
            let (value, path) = (value.to_owned(), attribute("Path=").unwrap().to_owned());
            let is_http_only = attribute("HttpOnly").is_some();
            self.cookies.push(Cookie { key, value, path, is_http_only });
        }
    }

    fn visit(&mut self, bench: &mut Bench, method: &str, path: &str, more: &str) {
        let sent = self.cookies.iter().filter(|cookie| path.starts_with(&cookie.path));
        let sent = Vec::from_iter(sent.map(|cookie| format!("{}={}", cookie.key.0, cookie.value)));
        let headers = format!("{}{more}Cookie: {}\r\n", self.headers, sent.join("; "));
        let answer = bench.http(&format!("{method} {path}"), &headers, "");
        assert_eq!(answer.status, 303);
        answer.headers("Set-Cookie").into_iter().for_each(|line| self.store(line));
    }

    /// What a script finds.
    fn readable(&self) -> Vec<String> {
        let readable = self.cookies.iter().filter(|cookie| !cookie.is_http_only);
        readable.map(|cookie| cookie.value.clone()).collect()
    }

    /// As the viewer's script does. With no token it erases the cookie.
    fn write_token(&mut self, token: &str) {
        let (host, seconds) = (self.host, if token.is_empty() { 0 } else { 1000 });
        self.store(&format!("user_token={token}; Max-Age={seconds}; Path=/; Domain=.{host}"));
    }
}

fn answers(bench: &mut Bench, token: &str) -> Vec<serde_json::Value> {
    let viewer = bench.open();
    bench.call(viewer, "setUser", json!([token]));
    bench.calls(viewer)
}

#[test]
fn a_new_token_replaces_the_old_and_logging_out_revokes_both() {
    for (host, headers) in [
        ("watch.example", "Host: watch.example:8010\r\n"),
        ("watch.example", "Host: muster.internal\r\nOrigin: https://watch.example\r\n"),
        ("192.0.2.9", "Host: 192.0.2.9:8010\r\n"),
        ("[::1]", "Host: [::1]:8010\r\n"),
        ("localhost", "Host: localhost\r\n"),
    ] {
        let (mut bench, mut browser) = (Bench::new(""), Browser { host, headers, cookies: vec![] });
        let elsewhere = bench.token("ada");
        browser.store("user_token=stale; Path=/");
        browser.visit(&mut bench, "POST", "/api/auth/login", "Authorization: Bearer ada\r\n");
        let [old] = &browser.readable()[..] else { panic!("{headers}: {:?}", browser.readable()) };

        let ending = with_claim(old, "exp", claims(old)["iat"].clone());
        let new = answers(&mut bench, &ending)[0]["args"][0].as_str().unwrap().to_owned();
        browser.write_token(&new);
        assert_eq!(browser.readable(), [&*new], "{headers}");

        browser.write_token("");
        browser.visit(&mut bench, "GET", LOGOUT, "");
        assert!(browser.cookies.is_empty(), "{headers}");
        for token in [old, &new] {
            assert_eq!(answers(&mut bench, token)[0]["method"], "invalidateToken", "{headers}");
        }
        assert!(answers(&mut bench, &elsewhere).is_empty(), "another sign-in stays");
    }
}

#[test]
fn logging_out_revokes_each_token_that_the_browser_holds() {
    let mut bench = Bench::new("");
    let tokens = [(); 2].map(|()| bench.token("ada"));
    let cookies = format!("Cookie: user_token={}; user_token={}\r\n", tokens[0], tokens[1]);
    bench.http(&format!("GET {LOGOUT}"), &cookies, "");
    for token in tokens {
        assert_eq!(answers(&mut bench, &token)[0]["method"], "invalidateToken");
    }
}

#[test]
fn a_host_header_cannot_add_to_a_cookie() {
    let answer = Bench::new("").http(&format!("GET {LOGOUT}"), "Host: a.b; Secure\r\n", "");
    assert!(answer.status == 303 && !answer.head.contains("Secure"), "{}", answer.head);
}
