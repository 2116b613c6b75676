//! Verification and resets by email, and what a stranger can learn about an address.

use std::time::Duration;

use serde_json::{Value, json};

use super::{ask_as_stranger, digest, try_login};
use crate::support::simulated::{Line, Simulated};
use crate::support::smtp::Smtp;

const ADA: &str = "ada@example.org";
const VERIFY: &str = "Confirm your email address";
const RESET: &str = "Reset your password";

/// Ada is logged in, and has verified her address.
fn start() -> (Simulated, Smtp, Line) {
    let smtp = Smtp::start();
    let mut simulated = Simulated::seeded(&smtp.config(), &["ada", "bob"]);
    let ada = simulated.log_in("ada");
    simulated.settle_in([ada]);
    assert_eq!(
        simulated.ask(ada, &format!("CHANGEEMAILREQUEST {ADA}")),
        ["CHANGEEMAILREQUESTACCEPTED"]
    );
    let code = smtp.next(ADA, VERIFY).secret().to_owned();
    assert_eq!(
        simulated.ask(ada, &format!("CHANGEEMAIL {ADA} wrong")),
        ["CHANGEEMAILDENIED Incorrect code"]
    );
    assert_eq!(
        simulated.ask(ada, &format!("CHANGEEMAIL {ADA} {code}")),
        [format!("CHANGEEMAILACCEPTED {ADA}")]
    );
    (simulated, smtp, ada)
}

fn request_reset(simulated: &mut Simulated, email: &str) {
    let answer = ask_as_stranger(simulated, &format!("RESETPASSWORDREQUEST {email}"));
    assert_eq!(answer, "RESETPASSWORDREQUESTACCEPTED");
}

#[test]
fn spring_resets_by_a_code_and_then_a_password_that_are_both_emailed() {
    let (mut simulated, smtp, ada) = start();
    request_reset(&mut simulated, "ADA@example.org");
    let reset = format!("RESETPASSWORD {ADA} {}", smtp.next(ADA, RESET).secret());
    assert_eq!(ask_as_stranger(&mut simulated, &reset), format!("RESETPASSWORDACCEPTED {ADA} ada"));
    assert!(simulated.server.is_closed(ada));
    let password = digest(smtp.next(ADA, "Your new password").secret());
    assert_eq!(try_login(&mut simulated, "ada", &password), "ACCEPTED ada");
}

#[test]
fn a_client_with_no_form_for_it_asks_by_logging_in_with_its_email() {
    let (mut simulated, smtp, _) = start();
    assert!(try_login(&mut simulated, ADA, &digest("reset")).starts_with("DENIED If that address"));
    let code = digest(smtp.next(ADA, RESET).secret());
    assert_eq!(try_login(&mut simulated, "ada", &code), "ACCEPTED ada");
}

#[test]
fn angen_registers_verifies_and_resets_within_the_hour() {
    let smtp = Smtp::start();
    let mut simulated = Simulated::new(&smtp.config());
    let line = simulated.connect_angen();
    let details = json!({ "name": "ada", "email": ADA, "password": "long enough" });
    simulated.get(line, "account/register", details, "account/registered");
    let verification = smtp.next(ADA, VERIFY);
    // An address that nobody has verified gets no code.
    request_reset(&mut simulated, ADA);
    simulated.ok(line, "account/verify_email", json!({ "code": verification.secret() }));

    for (minutes, outcome) in [(61, "system/failure"), (59, "system/success")] {
        let line = simulated.connect_angen();
        simulated.ok(line, "account/request_reset", json!({ "email": ADA }));
        let reset = json!({ "email": ADA, "code": smtp.next(ADA, RESET).secret(), "new_password": "another one" });
        simulated.wait(Duration::from_mins(minutes));
        let line = simulated.connect_angen();
        simulated.get(line, "account/reset_password", reset, outcome);
    }
    assert_eq!(try_login(&mut simulated, "ada", &digest("another one")), "ACCEPTED ada");
}

#[test]
fn an_address_gets_three_codes_an_hour() {
    let (mut simulated, smtp, ada) = start();
    for host in 10..20 {
        simulated.host = host;
        request_reset(&mut simulated, ADA);
    }
    simulated.send(ada, "CHANGEEMAILREQUEST new@example.org");
    (0..3).for_each(|_| _ = smtp.next(ADA, RESET));
    smtp.next("new@example.org", VERIFY);
}

#[test]
fn a_token_is_not_enough_to_change_the_email() {
    let mut simulated = Simulated::seeded("", &["ada"]);
    let ada = simulated.log_in_by_token("ada");
    simulated.settle_in([ada]);
    assert_eq!(
        simulated.ask(ada, "CHANGEEMAIL thief@example.org"),
        ["CHANGEEMAILDENIED Log in with your password first"]
    );
}

/// Every answer that Bob, or a stranger, can get about an address.
fn probe(simulated: &mut Simulated, email: &str, tag: u8) -> Vec<String> {
    simulated.host = tag;
    let spring = [
        format!("RESETPASSWORDREQUEST {email}"),
        format!("RESETPASSWORD {email} guess fresh"),
        format!("LOGIN {email} {} 0 * test", digest("reset")),
    ];
    let mut answers = Vec::from(spring.map(|text| ask_as_stranger(simulated, &text)));
    let mut angen = |name: &str, command: Value| {
        let line = simulated.connect_angen();
        let reply = simulated.request(line, name, command);
        answers.push(format!("{} {}", reply["name"], reply["message"]["reason"]));
    };
    // The last of these is over the limit on wrong passwords.
    for _ in 0..6 {
        angen("auth/get_token", json!({ "email": email, "password": "a guess", "user_agent": "" }));
    }
    angen("account/request_reset", json!({ "email": email }));
    angen(
        "account/reset_password",
        json!({ "email": email, "code": "guess", "new_password": "long enough" }),
    );
    angen(
        "account/register",
        json!({ "name": format!("one{tag}"), "email": email, "password": "long enough" }),
    );
    answers.push(ask_as_stranger(simulated, &format!("REGISTER two{tag} secret {email}")));
    let bob = simulated.log_in("bob");
    simulated.settle_in([bob]);
    for command in ["CHANGEEMAILREQUEST", "CHANGEEMAIL", "GETUSERINFO"] {
        answers.extend(simulated.ask(bob, &format!("{command} {email}")));
    }
    answers.iter().map(|answer| answer.replace(email, "EMAIL")).collect()
}

#[test]
fn no_answer_tells_whether_an_address_has_an_account() {
    let mut without_smtp = Simulated::seeded("", &["bob"]);
    ask_as_stranger(&mut without_smtp, &format!("REGISTER ada secret {ADA}"));
    let (with_smtp, _smtp, _) = start();
    for mut simulated in [without_smtp, with_smtp] {
        let taken = probe(&mut simulated, ADA, 10);
        assert!(taken.contains(&"REGISTRATIONACCEPTED".to_owned()), "{taken:?}");
        assert_eq!(taken, probe(&mut simulated, "free@example.org", 20));
    }
}

#[test]
fn an_address_stays_with_its_owner_who_is_told_when_another_wants_it() {
    let (mut simulated, smtp, _) = start();
    ask_as_stranger(&mut simulated, &format!("REGISTER thief secret {ADA}"));
    smtp.next(ADA, "You already have an account");
    request_reset(&mut simulated, ADA);
    let reset = format!("RESETPASSWORD {ADA} {} fresh", smtp.next(ADA, RESET).secret());
    assert_eq!(ask_as_stranger(&mut simulated, &reset), format!("RESETPASSWORDACCEPTED {ADA} ada"));
}

#[test]
fn one_stranger_cannot_use_up_the_codes_for_an_address() {
    let smtp = Smtp::start();
    let mut simulated = Simulated::seeded(&smtp.config(), &["stranger"]);
    let stranger = simulated.log_in("stranger");
    for _ in 0..4 {
        simulated.send(stranger, "CHANGEEMAILREQUEST eve@example.org");
        simulated.wait(Duration::from_secs(10));
    }
    ask_as_stranger(&mut simulated, "REGISTER eve secret eve@example.org");
    (0..4).for_each(|_| _ = smtp.next("eve@example.org", VERIFY));
}
