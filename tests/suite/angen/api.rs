//! The HTTP API.

use muster_model::{Moderation, Role};
use serde_json::{Value, json};

use crate::rlink::client::read_response;
use crate::support::listeners::ANGEN_HTTP;
use crate::support::simulated::{Line, Simulated};

impl Simulated {
    /// A seeded account's token is its name.
    fn ask_api(&mut self, line: Line, token: &str, route: &str, body: Value) {
        let body = body.to_string();
        let method = if route == "ping" { "GET" } else { "POST" };
        let head = format!(
            "{method} /api/{route} HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {token}\r\nContent-Length: {}",
            body.len()
        );
        self.server.write(line, format!("{head}\r\n\r\n{body}").as_bytes());
    }

    fn api(&mut self, token: &str, route: &str, body: Value) -> (u16, Value) {
        let line = self.connect_to(ANGEN_HTTP);
        self.ask_api(line, token, route, body);
        let (status, text) = read_response(&*self.server.read(line)).unwrap();
        self.server.reset(line);
        (status, serde_json::from_str(&text).unwrap_or(text.into()))
    }
}

fn result(status: u16, text: &str) -> (u16, Value) {
    (status, json!({ "result": text }))
}

#[test]
fn a_token_is_issued_renewed_and_works_on_the_socket_too() {
    let mut simulated = Simulated::new("");
    let line = simulated.connect_angen();
    simulated.get(
        line,
        "account/register",
        json!({ "name": "ada", "email": "a@b", "password": "horses" }),
        "account/registered",
    );
    let refusal = |reason| (500, json!({ "result": "Error", "reason": reason }));
    assert_eq!(
        simulated.api("", "request_token", json!({ "email": "a@b" })),
        refusal("Bad parameters")
    );
    assert_eq!(
        simulated.api("", "request_token?email=a%40b&password=wrong&user_agent=x", json!({})),
        refusal("Bad authentication")
    );
    let (status, first) = simulated.api(
        "",
        "request_token",
        json!({ "email": "a@b", "password": "horses", "user_agent": "x" }),
    );
    let code = first["token"]["identifier_code"].as_str().unwrap();
    assert_eq!((status, simulated.api(code, "ping", json!({}))), (201, result(200, "Pong")));
    assert_eq!(
        simulated.api(code, "renew_token", json!({ "renewal": "wrong" })),
        refusal("No token")
    );
    let second =
        simulated.api(code, "renew_token", json!({ "renewal": first["token"]["renewal_code"] })).1;
    for route in ["ping", "renew_token", "game/create_match", "events/simple_clientapp"] {
        assert_eq!(simulated.api(code, route, json!({})), (401, json!("Unauthorised")));
    }
    simulated.gamer(second["token"]["identifier_code"].as_str().unwrap());
    assert_eq!(
        simulated.api("", "enfys/start", json!({})),
        (201, json!({ "result": { "up": true } }))
    );
}

#[test]
fn a_placeholder_takes_a_name_and_cannot_be_opened() {
    let mut simulated = Simulated::seeded("angen.load_test_logins = true", &["ada"]);
    let id = uuid::Uuid::from_u128(77);
    let created = simulated.api("ada", "account/create_user", json!({ "name": "ghost", "id": id }));
    assert_eq!(created, (201, json!({ "result": "User created", "id": id, "name": "ghost" })));
    for taken in [json!({ "name": "Ghost" }), json!({ "name": "other", "id": id }), json!({})] {
        assert_eq!(
            simulated.api("ada", "account/create_user", taken),
            result(500, "Creation failure")
        );
    }
    let line = simulated.connect_angen();
    simulated.fails(line, "enfys/login", json!({ "name": "ghost" }), "Bad authentication");
    simulated.fails(
        line,
        "auth/get_token",
        json!({ "name": "ghost", "password": "", "user_agent": "" }),
        "Bad authentication",
    );
}

#[test]
fn placeholders_count_as_registrations_from_the_moment_they_are_asked_for() {
    let mut simulated =
        Simulated::seeded("limits.registrations_per_address_per_hour = 2", &["ada"]);
    let (route, named) = ("account/create_user", |name: &str| json!({ "name": name }));
    assert_eq!(simulated.api("ada", route, named("ada")).0, 500);
    assert_eq!(simulated.api("nobody", route, named("ghost")).0, 401);

    // These land on the shard that is not the home's.
    let [one, _, two, _, three] = [(); 5].map(|()| simulated.connect_to(ANGEN_HTTP));
    simulated.server.set_stalled(0, true);
    for (line, name) in [(one, "one"), (two, "two"), (three, "three")] {
        simulated.ask_api(line, "ada", route, named(name));
    }
    simulated.server.set_stalled(0, false);
    let statuses =
        [one, two, three].map(|line| read_response(&*simulated.server.read(line)).unwrap().0);
    assert_eq!(statuses, [201, 201, 500]);
}

#[test]
fn matches_and_events_belong_to_their_host_or_a_service() {
    let mut simulated = Simulated::seeded(
        "queues = [{ id = 1, name = \"q\", ready_seconds = 0 }]",
        &["ada", "bob", "cat"],
    );
    let [ada, bob] = ["ada", "bob"].map(|name| simulated.gamer(name));
    let id = simulated
        .api("ada", "game/create_match", json!({ "public?": true, "rated?": false }))
        .1["id"]
        .take();
    let update = |id: &Value| json!({ "id": id, "winning_team": 1 });
    assert_eq!(
        simulated.api("bob", "game/update_match", update(&id)),
        result(500, "Update failed")
    );
    assert_eq!(
        simulated.api("ada", "game/update_match", update(&id)),
        result(201, "Match updated")
    );

    let in_match = format!("events/complex_match?match_id={}", id.as_str().unwrap());
    let about_bob = json!([{ "name": "a", "seconds": 1, "user_id": bob.id, "details": {} }, { "name": "b", "seconds": 2 }]);
    let (two, failure) = (
        (201, json!({ "result": "Event(s) created", "count": 2 })),
        result(500, "Creation failure"),
    );
    for (token, route, body, expected) in [
        ("ada", &*in_match, &about_bob, &two),
        ("bob", &in_match, &about_bob, &failure),
        ("bob", "events/simple_clientapp", &about_bob, &two),
        ("ada", "events/simple_clientapp", &about_bob, &failure),
        ("", "events/simple_anon", &about_bob, &two),
        ("", "events/simple_anon", &json!([]), &result(201, "No events created")),
        ("", "events/simple_anon", &json!({ "name": 1 }), &failure),
    ] {
        assert_eq!(simulated.api(token, route, body.clone()), *expected, "{token} {route}");
    }

    let played = simulated.start("q", &[&ada, &bob]);
    assert_eq!(simulated.api("cat", "game/update_match", update(&played)).0, 500);
    simulated.moderate("cat", Moderation::Grant(Role::Service));
    assert_eq!(simulated.api("cat", "game/update_match", update(&played)).0, 201);
    assert_eq!(simulated.pushes(bob.line, "rating/result")[0]["result"]["state"], "settled");
}
