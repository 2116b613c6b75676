use std::time::Duration;

use muster_model::{Moderation, Timestamp};
use serde_json::{Value, json};

use crate::support::seconds;
use crate::support::simulated::{Line, Simulated};

fn register(simulated: &mut Simulated, line: Line, name: &str) -> Value {
    let details = json!({ "name": name, "password": "password", "email": "ada@example" });
    simulated.get(line, "account/register", details, "account/registered")["user"].take()
}

fn get_token(simulated: &mut Simulated, line: Line, mut command: Value) -> Value {
    command["user_agent"] = "test".into();
    simulated.get(line, "auth/get_token", command, "auth/token")["token"].take()
}

fn login(token: &Value) -> Value {
    json!({ "token": token["identifier_code"], "user_agent": "test", "bot?": true })
}

fn renewal(token: &Value) -> Value {
    json!({ "identifier_code": token["identifier_code"], "renewal_code": token["renewal_code"] })
}

#[test]
fn registration_lists_every_problem() {
    let simulated = &mut Simulated::new("");
    let line = simulated.connect_angen();
    register(simulated, line, "Ada");
    for (details, problems) in [
        (
            json!({ "name": " ", "email": "", "password": "" }),
            "name: can't be blank, email: can't be blank, password: can't be blank",
        ),
        (
            json!({ "name": "ADA", "email": "Ada@Example", "password": "short" }),
            "name: has already been taken, password: Passwords must be at least 6 characters long",
        ),
    ] {
        simulated.fails(
            line,
            "account/register",
            details,
            &format!("There was an error registering: {problems}"),
        );
    }
}

#[test]
fn a_token_is_reusable_renewable_and_expires() {
    let simulated = &mut Simulated::new("");
    let [first, second] = [(); 2].map(|()| simulated.connect_angen());
    let user = register(simulated, first, "ada");
    let tokens =
        [("email", json!("ADA@example")), ("id", user["id"].clone()), ("name", json!("ada"))].map(
            |(key, value)| {
                get_token(simulated, first, json!({ key: value, "password": "password" }))
            },
        );
    assert_eq!(
        (&tokens[0]["user_id"], &tokens[0]["expires_at"]),
        (&user["id"], &json!("1970-02-01T00:00:00Z"))
    );
    for wrong in [
        json!({ "name": "ada", "password": "wrong", "user_agent": "" }),
        json!({ "password": "password", "user_agent": "" }),
    ] {
        simulated.fails(first, "auth/get_token", wrong, "Bad authentication");
    }
    assert_eq!(
        simulated.get(first, "auth/login", login(&tokens[0]), "auth/logged_in")["user"],
        user
    );
    simulated.fails(first, "auth/login", login(&tokens[0]), "Already logged in");
    assert_eq!(
        simulated.get(first, "connections/whoami", json!({}), "connections/youare")["client"]["bot?"],
        false
    );

    let mixed = json!({ "identifier_code": tokens[0]["identifier_code"], "renewal_code": tokens[1]["renewal_code"] });
    simulated.fails(second, "auth/renew", mixed, "No token");
    let renewed =
        simulated.get(second, "auth/renew", renewal(&tokens[0]), "auth/token")["token"].take();
    simulated.fails(second, "auth/login", login(&tokens[0]), "Bad token");
    simulated.get(second, "auth/login", login(&renewed), "auth/logged_in");

    simulated.wait(seconds(31 * 24 * 3600));
    let late = simulated.connect_angen();
    simulated.fails(late, "auth/login", login(&renewed), "Bad token");
    simulated.fails(late, "auth/renew", renewal(&renewed), "No token");
}

#[test]
fn a_token_can_be_tied_to_its_address() {
    let simulated = &mut Simulated::seeded("[limits]\ntokens_keep_address = true", &["ada"]);
    simulated.gamer("ada");
    simulated.host = 2;
    let line = simulated.connect_angen();
    simulated.fails(line, "auth/login", json!({ "token": "ada", "user_agent": "" }), "Bad token");
}

#[test]
fn changing_the_password_ends_every_token_and_connection_on_both_protocols() {
    let simulated = &mut Simulated::new("");
    let line = simulated.connect_angen();
    register(simulated, line, "ada");
    let token = get_token(simulated, line, json!({ "name": "ada", "password": "password" }));
    simulated.get(line, "auth/login", login(&token), "auth/logged_in");
    let spring = simulated.connect();
    assert_eq!(
        simulated.ask(spring, "LOGIN ada X03MO1qnZdYdgyfeuILPmQ== 0 * test")[1],
        "ACCEPTED ada"
    );

    let change = |current, new| json!({ "current_password": current, "new_password": new });
    let refusal = "There was an error changing your password: existing: Incorrect password";
    simulated.fails(line, "account/change_password", change("wrong", "long enough"), refusal);
    simulated.ok(line, "account/change_password", change("password", "long enough"));
    assert!(simulated.server.is_closed(line) && simulated.server.is_closed(spring));

    let line = simulated.connect_angen();
    simulated.fails(line, "auth/login", login(&token), "Bad token");
    let token = get_token(simulated, line, json!({ "name": "ada", "password": "long enough" }));
    simulated.get(line, "auth/login", login(&token), "auth/logged_in");
    simulated.ok(line, "account/revoke_tokens", json!({}));
    let line = simulated.connect_angen();
    simulated.fails(line, "auth/login", login(&token), "Bad token");
}

#[test]
fn a_rename_keeps_springs_roster_consistent() {
    let simulated = &mut Simulated::seeded("spring.silence_seconds = 3600", &["bob"]);
    let (watcher, line) = (simulated.log_in_by_token("bob"), simulated.connect_angen());
    register(simulated, line, "ada");
    let token = get_token(simulated, line, json!({ "name": "ada", "password": "password" }));
    simulated.get(line, "auth/login", login(&token), "auth/logged_in");
    let refusal = "There was an error changing your details: ";
    simulated.fails(
        line,
        "account/update",
        json!({ "password": "no" }),
        &format!("{refusal}password_confirmation: Incorrect password"),
    );
    simulated.fails(
        line,
        "account/update",
        json!({ "password": "password", "name": "BOB" }),
        &format!("{refusal}name: has already been taken"),
    );
    simulated.ok(
        line,
        "account/update",
        json!({ "password": "password", "name": "Zoë Smith", "email": "zoe@example" }),
    );
    assert_eq!(
        simulated.get(line, "connections/whoami", json!({}), "connections/youare")["user"]["name"],
        "Zoë Smith"
    );

    // The old name is free again once its hold has expired.
    simulated
        .server
        .set_wall_clock(simulated.server.wall_clock() + Duration::from_hours(30 * 24 + 1));
    simulated.wait(Duration::from_mins(6));
    let other = simulated.connect_angen();
    register(simulated, other, "ada");
    let second = get_token(simulated, other, json!({ "name": "ada", "password": "password" }));
    simulated.get(other, "auth/login", login(&second), "auth/logged_in");
    simulated.ok(line, "connections/disconnect", json!({}));
    let line = simulated.connect_angen();
    simulated.get(line, "auth/login", login(&token), "auth/logged_in");
    let roster =
        Vec::from_iter(simulated.read(watcher).into_iter().filter(|line| line.contains("USER ")));
    assert_eq!(
        roster[3..],
        [
            "ADDUSER ada ?? 2 test",
            "ADDUSER _3_ada ?? 3 test",
            "REMOVEUSER ada",
            "ADDUSER _2_Zo__Smith ?? 2 test"
        ]
    );
}

#[test]
fn users_are_found_by_id_and_exact_name() {
    let simulated = &mut Simulated::seeded("", &["ada", "bob"]);
    let [ada, bob] = ["ada", "bob"].map(|name| simulated.gamer(name));
    let (ids, unknown) = (json!([ada.id, bob.id, bob.id, uuid::Uuid::max()]), json!([]));
    for (query, names) in [
        (json!({ "filters": { "id": ids } }), &["ada", "bob"][..]),
        (json!({ "filters": { "id": ids }, "limit": 1 }), &["ada"]),
        (json!({ "filters": { "id": ids, "name": "bob" } }), &["bob"]),
        (json!({ "filters": { "id": unknown, "name": "bob" } }), &[]),
        (json!({ "filters": { "name": "Bob" } }), &[]),
    ] {
        let found = simulated.get(ada.line, "account/user_query", query, "account/user_list");
        assert_eq!(
            Vec::from_iter(found["users"].as_array().unwrap().iter().map(|user| &user["name"])),
            names
        );
    }
    simulated.fails(
        ada.line,
        "account/user_query",
        json!({ "filters": {} }),
        "Must provide at least 1 filter",
    );
}

#[test]
fn settings_merge_and_are_bounded() {
    let simulated = &mut Simulated::seeded("", &["ada"]);
    let line = simulated.gamer("ada").line;
    simulated.ok(
        line,
        "account/put_settings",
        json!({ "settings": { "a": 1, "b": [2], "c": "'; --" } }),
    );
    simulated.ok(line, "account/put_settings", json!({ "settings": { "a": null, "d": 4 } }));
    simulated.fails(
        line,
        "account/put_settings",
        json!({ "settings": { "e": "x".repeat(17_000) } }),
        "Settings too large",
    );
    let mut get = |command| {
        simulated.get(line, "account/get_settings", command, "account/settings")["settings"].take()
    };
    assert_eq!(get(json!({})), json!({ "b": [2], "c": "'; --", "d": 4 }));
    assert_eq!(get(json!({ "keys": ["a", "d"] })), json!({ "d": 4 }));
}

#[test]
fn a_load_test_login_opens_only_accounts_without_a_password() {
    let simulated = &mut Simulated::seeded("[angen]\nload_test_logins = true", &["ada"]);
    let lines = [(); 2].map(|()| simulated.connect_angen());
    simulated.fails(lines[0], "enfys/login", json!({ "name": "ada" }), "Bad authentication");
    let users = lines
        .map(|line| simulated.get(line, "enfys/login", json!({ "name": "bot" }), "auth/logged_in"));
    assert_eq!(users[0], users[1]);
    let spring = simulated.log_in("bot");
    assert_eq!(simulated.read(spring)[1], "DENIED Invalid password");
}

#[test]
fn a_ban_takes_effect_at_once_on_both_protocols_and_runs_out() {
    let simulated = &mut Simulated::seeded("", &["ada"]);
    let (angen, spring) = (simulated.gamer("ada").line, simulated.log_in_by_token("ada"));
    simulated.moderate("ADA", Moderation::BanUntil(Timestamp(50)));
    assert_eq!(
        simulated.pushes(angen, "system/error"),
        [json!({ "reason": "Banned account", "final?": true })]
    );
    assert_eq!(simulated.read(spring).last().unwrap(), "s.system.disconnect Banned account");
    let (angen, spring) = (simulated.connect_angen(), simulated.log_in("ada"));
    simulated.fails(
        angen,
        "auth/login",
        json!({ "token": "ada", "user_agent": "" }),
        "Banned account",
    );
    assert_eq!(simulated.read(spring)[1], "DENIED Banned account");
    simulated.wait(seconds(50));
    simulated.gamer("ada");
}
