//! Changing a password, and resetting one on a server that sends no email.

use std::time::Duration;

use muster_model::{PlayerOrder, Refusal, Reply};
use serde_json::json;

use super::{ask_as_stranger, digest, try_login};
use crate::support::simulated::Simulated;

const WRONG: &str = "DENIED Invalid password";

fn issue_code(simulated: &mut Simulated, name: &str) -> String {
    let Ok(Reply::ResetCode { code, .. }) = simulated.order(name, PlayerOrder::IssueResetCode)
    else {
        panic!()
    };
    code.text().to_owned()
}

#[test]
fn a_new_password_needs_the_old_one_and_ends_every_other_session() {
    let mut simulated = Simulated::seeded("", &["ada"]);
    let (own, elsewhere) = (simulated.log_in("ada"), simulated.gamer("ada"));
    simulated.settle_in([own]);
    assert!(simulated.ask(own, "CHANGEPASSWORD guess fresh")[0].ends_with("Invalid password"));
    assert_eq!(
        simulated.ask(own, "CHANGEPASSWORD secret fresh")[0],
        "SERVERMSG Password changed successfully."
    );
    assert_eq!(simulated.ask(own, "PING"), ["PONG"]);
    assert!(simulated.server.is_closed(elsewhere.line));
    assert_eq!(
        ask_as_stranger(&mut simulated, "c.user.login ada\ttest"),
        "DENIED token_login_failed"
    );
    assert_eq!(try_login(&mut simulated, "ada", "secret"), WRONG);
    assert_eq!(try_login(&mut simulated, "ada", "fresh"), "ACCEPTED ada");
}

#[test]
fn without_smtp_each_protocol_refuses_in_its_own_way() {
    let mut simulated = Simulated::new("");
    let reason = Refusal::NoResetEmail.to_string();
    let answer = ask_as_stranger(&mut simulated, "RESETPASSWORDREQUEST a@example.org");
    assert_eq!(answer, format!("RESETPASSWORDREQUESTDENIED {reason}"));
    let line = simulated.connect_angen();
    simulated.fails(line, "account/request_reset", json!({ "email": "a@example.org" }), &reason);
}

#[test]
fn a_moderators_code_sets_the_password_of_its_own_account_once_and_within_a_day() {
    let mut simulated = Simulated::seeded("", &["ada", "bob"]);
    let code = issue_code(&mut simulated, "ada");
    let reset =
        |name, code: &str| json!({ "name": name, "code": code, "new_password": "long enough" });
    let line = simulated.connect_angen();
    simulated.fails(line, "account/reset_password", reset("bob", &code), "Incorrect code");
    simulated.ok(
        line,
        "account/reset_password",
        reset("ada", &format!(" {}", code.to_uppercase())),
    );
    simulated.fails(line, "account/reset_password", reset("ada", &code), "Incorrect code");
    assert_eq!(try_login(&mut simulated, "ada", &digest("long enough")), "ACCEPTED ada");

    let [late, timely] = ["ada", "bob"]
        .map(|name| format!("RESETPASSWORD {name} {} fresh", issue_code(&mut simulated, name)));
    simulated.wait(Duration::from_hours(23));
    assert_eq!(ask_as_stranger(&mut simulated, &timely), "RESETPASSWORDACCEPTED bob bob");
    simulated.wait(Duration::from_hours(2));
    assert_eq!(ask_as_stranger(&mut simulated, &late), "RESETPASSWORDDENIED Incorrect code");
}

#[test]
fn a_code_logs_in_once_in_place_of_the_password_and_then_replaces_it() {
    let mut simulated = Simulated::seeded("", &["ada"]);
    let (code, own) = (digest(&issue_code(&mut simulated, "ada")), simulated.connect());
    simulated.send(own, &format!("LOGIN ada {code} 0 * test"));
    simulated.settle_in([own]);
    assert_eq!(try_login(&mut simulated, "ada", &code), WRONG);
    assert!(simulated.ask(own, &format!("CHANGEPASSWORD {code} fresh"))[0].contains("changed"));
    assert!(simulated.ask(own, &format!("CHANGEPASSWORD {code} again"))[0].contains("Invalid"));
    assert_eq!(try_login(&mut simulated, "ada", "fresh"), "ACCEPTED ada");
}

#[test]
fn of_two_who_use_one_code_at_once_one_succeeds() {
    let mut simulated = Simulated::seeded("", &["ada"]);
    let (code, lines) = (issue_code(&mut simulated, "ada"), [(); 2].map(|()| simulated.connect()));
    simulated.server.set_stalled(0, true);
    lines.iter().for_each(|&line| simulated.send(line, &format!("RESETPASSWORD ada {code} fresh")));
    simulated.server.set_stalled(0, false);
    let answers = lines.map(|line| simulated.read(line).remove(1));
    assert_eq!(
        answers.iter().filter(|answer| answer.contains("ACCEPTED")).count(),
        1,
        "{answers:?}"
    );
}
