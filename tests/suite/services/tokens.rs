//! Accounts that a service knows by its own ids.

use serde_json::{Value, json};

use crate::admin::Operated;
use crate::support::live::LiveLobby;

pub fn log_in(own: &Operated, token: &Value) -> (LiveLobby, Value) {
    let mut lobby = LiveLobby::connect(own.server.listener("angen_plain"));
    let answer = lobby.try_call("auth/login", json!({ "token": token, "user_agent": "test" }));
    (lobby, answer.unwrap()["message"].take())
}

#[test]
fn an_id_keeps_one_account_and_never_reaches_a_password_or_a_role() {
    let own = Operated::start("");
    own.staff("ada", "admin");
    let [first, again, other_case, by_name, by_number] =
        ["x:1 --name eve", "x:1 --name zoe", "X:1", "ada", "1"]
            .map(|line| own.json(&format!("issue-token {line}")));
    assert_eq!(
        [&first["name"], &again["name"], &again["id"]],
        [&json!("eve"), &json!("eve"), &first["id"]]
    );
    assert_eq!(
        [&first, &other_case, &by_name, &by_number].map(|one| one["id"].clone()),
        [2, 3, 4, 5]
    );
    assert!(own.admin("issue-token x:2 --name ADA").unwrap_err().contains("taken"));

    let (mut eve, answer) = log_in(&own, &first["token"]);
    assert_eq!(answer["user"], json!({ "id": first["uuid"], "name": "eve" }));
    for (name, command) in [
        (
            "account/change_password",
            json!({ "current_password": "", "new_password": "long secret" }),
        ),
        ("auth/get_token", json!({ "name": "eve", "password": "", "user_agent": "" })),
    ] {
        assert_eq!(eve.try_call(name, command).unwrap()["name"], "system/failure", "{name}");
    }
    let mut stranger = LiveLobby::connect(own.server.listener("angen_plain"));
    assert_eq!(
        stranger.try_call("enfys/login", json!({ "name": "eve" })).unwrap()["name"],
        "system/failure"
    );
    for refused in
        [own.admin("grant eve moderator"), own.admin_with(&["set-password", "eve"], "long secret")]
    {
        assert!(refused.unwrap_err().contains("no role or password"));
    }
    assert_eq!(own.call(first["token"].as_str().unwrap(), "status", json!({})).0, 401);
}

#[test]
fn a_banned_id_gets_no_token_even_after_its_erasure() {
    let own = Operated::start("");
    own.json("issue-token 7 --name eve");
    for line in ["ban eve", "erase eve --confirm"] {
        own.admin(line).unwrap();
        assert!(own.admin("issue-token 7").unwrap_err().contains("anned"), "{line}");
    }
    assert!(!own.admin("events --json").unwrap().contains("\"eve\""));
}

#[test]
fn closed_registration_admits_only_the_services_and_the_operators_accounts() {
    let own = Operated::start("accounts.registration = 'closed'");
    let mut angen = LiveLobby::connect(own.server.listener("angen_plain"));
    for (name, command) in [
        (
            "account/register",
            json!({ "name": "eve", "password": "long secret", "email": "e@example.org" }),
        ),
        ("enfys/login", json!({ "name": "eve" })),
    ] {
        assert_eq!(angen.try_call(name, command).unwrap()["name"], "system/failure", "{name}");
    }
    let mut spring = LiveLobby::connect(own.server.listener("spring"));
    spring.send("REGISTER eve secret");
    assert!(spring.wait_for("REGISTRATION").ends_with("DENIED Registration is closed"));
    own.staff("ada", "admin");
    assert_eq!(
        log_in(&own, &own.json("issue-token 1 --name eve")["token"]).1["user"]["name"],
        "eve"
    );
}
