//! Logins that wait for the terms of use, or for a verified email address.

use muster_model::{Moderation, Role};
use serde_json::json;

use super::{ask_as_stranger, digest, try_login};
use crate::support::simulated::Simulated;
use crate::support::smtp::Smtp;

const TERMS: &str = "accounts.terms = \"Be kind.\\n\\nPlay fair.\"\n";

#[test]
fn terms_are_accepted_once_for_each_text_and_never_by_a_bot() {
    let mut simulated = Simulated::seeded(TERMS, &["ada", "bob", "host"]);
    simulated.moderate("host", Moderation::Grant(Role::Bot));
    assert_eq!(try_login(&mut simulated, "host", "secret"), "ACCEPTED host");
    assert_eq!(try_login(&mut simulated, "ada", "guess"), "DENIED Invalid password");
    let ada = simulated.log_in("ada");
    assert_eq!(
        simulated.read(ada)[1..],
        ["AGREEMENT Be kind.", "AGREEMENT ", "AGREEMENT Play fair.", "AGREEMENTEND"]
    );
    assert_eq!(simulated.ask(ada, "JOIN main"), ["DENIED Unauthenticated"]);
    assert_eq!(simulated.ask(ada, "CONFIRMAGREEMENT")[0], "ACCEPTED ada");
    simulated.send(ada, "EXIT");
    let ada = simulated.log_in("ada");
    simulated.settle_in([ada]);
    simulated.send(ada, "EXIT");

    let line = simulated.connect_angen();
    let login = |accepts| json!({ "token": "bob", "user_agent": "", "accept_terms?": accepts });
    simulated.fails(line, "auth/login", login(false), "Must accept the terms of use");
    let terms = simulated.get(line, "account/get_terms", json!({}), "account/terms");
    assert_eq!(terms["text"], "Be kind.\n\nPlay fair.");
    simulated.get(line, "auth/login", login(true), "auth/logged_in");

    simulated.reload("accounts.terms = 'New rules.'");
    assert_eq!(try_login(&mut simulated, "ada", "secret"), "AGREEMENT New rules.");
    simulated.server.reset(line);
    simulated.gamer("bob");
}

#[test]
fn a_new_account_waits_for_its_own_code_and_can_correct_its_address() {
    let smtp = Smtp::start();
    let config = smtp.config() + "accounts.require_verified_email = true";
    let mut simulated = Simulated::seeded(&config, &["old"]);
    assert_eq!(try_login(&mut simulated, "old", "secret"), "ACCEPTED old");
    assert_eq!(
        ask_as_stranger(&mut simulated, "REGISTER ada secret"),
        "REGISTRATIONDENIED invalid email"
    );
    let code_for = |to| smtp.next(to, "Confirm your email address").secret().to_owned();
    ask_as_stranger(&mut simulated, "REGISTER bob secret bob@example.org");
    ask_as_stranger(&mut simulated, "REGISTER ada secret typo@example.org");
    let [of_bob, mistyped] = ["bob@example.org", "typo@example.org"].map(code_for);

    let ada = simulated.log_in("ada");
    assert_eq!(simulated.read(ada).last().unwrap(), "AGREEMENTEND");
    assert_eq!(simulated.ask(ada, "CONFIRMAGREEMENT"), ["DENIED Must verify the email address"]);
    assert_eq!(
        simulated.ask(ada, &format!("CONFIRMAGREEMENT {of_bob}")),
        ["DENIED Incorrect code"]
    );
    assert_eq!(
        simulated.ask(ada, "RESENDVERIFICATION ada@example.org"),
        ["RESENDVERIFICATIONACCEPTED"]
    );
    let stranger = simulated.connect_angen();
    simulated.fails(
        stranger,
        "account/verify_email",
        json!({ "code": mistyped }),
        "Incorrect code",
    );
    // Ada's attempt has not used up Bob's code.
    simulated.ok(stranger, "account/verify_email", json!({ "code": of_bob }));
    let confirmation = format!("CONFIRMAGREEMENT {}", code_for("ada@example.org"));
    assert_eq!(simulated.ask(ada, &confirmation)[0], "ACCEPTED ada");
}

#[test]
fn the_token_of_an_account_that_needs_no_verification_cannot_move_its_address() {
    let smtp = Smtp::start();
    let mut simulated = Simulated::new(&(smtp.config() + "accounts.require_verified_email = true"));
    let (line, subject) = (simulated.connect_angen(), "Confirm your email address");
    let details = json!({ "name": "host", "password": "long enough", "user_agent": "" });
    ask_as_stranger(
        &mut simulated,
        &format!("REGISTER host {} host@example.org", digest("long enough")),
    );
    smtp.next("host@example.org", subject);
    simulated.moderate("host", Moderation::Grant(Role::Bot));
    let token =
        simulated.get(line, "auth/get_token", details, "auth/token")["token"]["identifier_code"]
            .take();
    simulated.ok(
        line,
        "account/resend_verification",
        json!({ "token": token, "email": "thief@example.org" }),
    );
    smtp.next("host@example.org", subject);
}
