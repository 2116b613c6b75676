use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use muster_model::{OperatorCommand, Principal, Refusal, Reply, Secret};
use serde_json::json;

use super::{Operated, TOKEN};
use crate::support::live::LiveLobby;
use crate::support::simulated::Simulated;
use crate::support::skips;

#[test]
fn the_api_needs_staff_even_on_loopback_and_follows_their_roles() {
    let own = Operated::start("");
    assert!(own.server.log().contains("muster admin add-account"));
    assert_eq!(
        [own.get("/").0, own.get("/api/status").0, own.call("wrong", "status", json!({})).0],
        [200, 401, 401]
    );
    let [admin, moderator] =
        [("ada", "admin"), ("bob", "moderator")].map(|(name, role)| own.staff(name, role));
    own.admin_with(&["add-account", "cat"], "long secret").unwrap();
    let sign_in =
        |name, password| own.call("", "sign-in", json!({ "name": name, "password": password }));
    assert_eq!(sign_in("cat", "long secret").0, 403);
    assert_eq!(sign_in("ada", "wrong"), sign_in("nobody", "wrong"));

    assert_eq!(
        own.call(&moderator, "mute", json!({ "name": "cat", "minutes": 5, "reason": "spam" })).0,
        200
    );
    for (name, parameters) in [
        ("grant", json!({ "name": "bob", "role": "admin" })),
        ("ban", json!({ "name": "ada" })),
        ("erase", json!({ "name": "cat", "confirm": true })),
        ("export-accounts", json!({})),
        ("import-accounts", json!({})),
        ("import-recordings", json!({})),
        ("reload", json!({})),
    ] {
        assert_eq!(own.call(&moderator, name, parameters).0, 403, "{name}");
    }
    assert_eq!(own.call(&admin, "revoke", json!({ "name": "bob", "role": "moderator" })).0, 200);
    assert_eq!(own.call(&moderator, "status", json!({})).0, 401);
    assert_eq!(own.call(&admin, "sign-out", json!({})).0, 200);
    assert_eq!(own.call(&admin, "status", json!({})).0, 401);

    let log = own.json("audit");
    let entry = |index: usize| {
        ["/by/name", "/action", "/subject/name", "/reason"]
            .map(|key| log[index].pointer(key).unwrap().clone())
    };
    assert_eq!(
        [entry(0), entry(1)],
        [["ada", "revoke", "bob", ""], ["bob", "mute", "cat", "spam"]]
    );
}

#[test]
fn a_pass_opens_only_the_console() {
    let own = Operated::start("");
    let (pass, mut gamer) =
        (own.staff("ada", "admin"), LiveLobby::connect(own.server.listener("angen_plain")));
    let reply =
        gamer.try_call("auth/login", json!({ "token": pass, "user_agent": "test" })).unwrap();
    assert_eq!(reply["name"], "system/failure");
}

#[test]
fn other_sites_are_refused_and_nothing_changes_by_get() {
    let (own, bearer) = (Operated::start(""), format!("Bearer {TOKEN}"));
    let origin = format!("http://{}", own.server.listener("admin"));
    for (header, status) in [
        (("Origin", "http://example.org"), 403),
        (("Origin", "null"), 403),
        (("Sec-Fetch-Site", "same-site"), 403),
        (("Origin", &*origin), 200),
    ] {
        assert_eq!(
            own.request("POST", "/api/status", &[("Authorization", &bearer), header], b"").0,
            status,
            "{header:?}"
        );
    }
    assert_eq!(
        own.request("GET", "/api/announce?text=hello", &[("Authorization", &bearer)], b"").0,
        405
    );
}

#[test]
fn a_bad_call_is_told_what_is_wrong() {
    let own = Operated::start("");
    for (name, parameters, status, problem) in [
        ("bann", json!({}), 404, "No call is named"),
        ("ban", json!({}), 400, "missing field `name`"),
        ("ban", json!({ "name": "ada", "minute": 5 }), 400, "unknown field `minute`"),
        ("ban", json!({ "name": "ada", "minutes": "soon" }), 400, "minutes: "),
        ("ban", json!({ "name": ["ada"] }), 400, "name: "),
        ("ban", json!({ "name": "ada" }), 404, "no account is named \"ada\""),
        ("erase", json!({ "name": "ada" }), 400, "confirm"),
        ("rule", json!({ "number": 1, "outcome": "x" }), 400, "An outcome is"),
    ] {
        let answer = own.call(TOKEN, name, parameters);
        assert!(
            answer.0 == status && answer.1["error"].as_str().unwrap().contains(problem),
            "{name}: {answer:?}"
        );
    }
}

#[test]
fn only_an_admin_may_upload() {
    let own = Operated::start("");
    for (pass, status) in [(String::new(), 401), (own.staff("bob", "moderator"), 403)] {
        let mut stream = TcpStream::connect(own.server.listener("admin")).unwrap();
        let mut answer = String::new();
        let head = format!(
            "POST /api/import-accounts HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {pass}\r\nContent-Length: 1000000\r\n\r\n"
        );
        stream.write_all(&[head.as_bytes(), &[b'x'; 40_000]].concat()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert!(
            answer.starts_with(&format!("HTTP/1.1 {status}"))
                && answer.contains("Content-Security-Policy"),
            "{answer}"
        );
    }
}

#[test]
fn a_request_is_held_to_the_limits_on_its_head_and_body() {
    let own = Operated::start("");
    let post =
        format!("POST /api/players HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {TOKEN}\r\n");
    let padded = |bytes| format!("X-Padding: {}\r\n\r\n", "x".repeat(bytes));
    for (rest, status) in [
        (padded(15 << 10), 200),
        (padded(17 << 10), 431),
        ("Host: another\r\n\r\n".to_owned(), 400),
        ("X: y\r\n".repeat(65) + "\r\n", 431),
        (format!("Content-Length: {}\r\n\r\n", (32 << 20) + 1), 413),
        ("Content-Length: 10\r\n\r\n{}".to_owned(), 400),
        ("Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n".to_owned(), 200),
    ] {
        let (mut stream, mut answer) =
            (TcpStream::connect(own.server.listener("admin")).unwrap(), String::new());
        stream.write_all((post.clone() + &rest).as_bytes()).unwrap();
        stream.shutdown(std::net::Shutdown::Write).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{rest:.40}: {answer}");
    }
}

#[test]
fn checks_of_passes_take_only_half_of_the_operators_slots() {
    let mut simulated = Simulated::new("");
    let submit = |command| {
        simulated.control.operator.submit([10, 0, 0, 1].into(), Principal::operator(), command)
    };
    let checks = [(); 200].map(|()| submit(OperatorCommand::Identify(Secret::new("wrong"))));
    let statistics = submit(OperatorCommand::Statistics);
    simulated.server.advance(Duration::ZERO);
    let verdicts = checks.iter().map(|check| check.try_recv().unwrap());
    assert_eq!(verdicts.filter(|verdict| matches!(verdict, Err(Refusal::Busy))).count(), 200 - 128);
    assert!(matches!(statistics.try_recv(), Ok(Ok(Reply::Statistics(_)))));
}

#[test]
fn strangers_cannot_crowd_out_the_command() {
    let own = Operated::start("");
    let connect = || TcpStream::connect(own.server.listener("admin")).unwrap();
    let mut crowd = Vec::from_iter((0..65).map(|_| connect()));
    assert_eq!(crowd[64].read(&mut [0]).unwrap(), 0);
    assert_eq!(own.json("status")["problems"], json!([]));
}

#[test]
fn a_body_that_is_slow_to_come_holds_no_thread() {
    let own = Operated::start("");
    let threads = || std::fs::read_dir(format!("/proc/{}/task", own.server.id())).unwrap().count();
    let before = threads();
    let slow = [(); 60].map(|()| {
        let mut client = LiveLobby::connect(own.server.listener("admin"));
        client.send("POST /api/status HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nContent-Length: 3\r\n\r");
        client.wait_for("HTTP/1.1 100");
        client
    });
    assert!(threads() < before + slow.len() / 2);
    for mut client in slow {
        client.send("{}");
        client.wait_for("HTTP/1.1 401");
    }
}

#[test]
fn the_console_can_have_tls() {
    let own = Operated::start("admin.tls = true");
    let (url, root) = (
        format!("https://{}/readyz", own.server.listener("admin")),
        own.path("data/certificate.pem"),
    );
    if let Some(answer) = skips::curl(&["--cacert", root.to_str().unwrap(), &url]) {
        assert_eq!(answer.unwrap(), "ok\n");
    }
}
