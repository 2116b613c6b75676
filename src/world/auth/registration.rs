//! Makes accounts.

use muster_model::{
    Account, Caller, EmailTrust, Field, Password, Person, Problem, Refusal, Reply, Secret, UserKey,
    check_details, query,
};
use uuid::Uuid;

use super::{Scope, begin_attempt, hashing, name_attempt, send_verification, with_account};
use crate::context::{Outcome, reply};
use crate::{bans, store};

pub fn register_stranger(
    cx: &mut impl Scope,
    from: Caller,
    name: String,
    email: Option<String>,
    password: Password,
) -> Outcome {
    begin_attempt(cx, from, "registration");
    check_registration(cx, from)?;
    let rules = &cx.rules().accounts;
    let lacks_email = email.is_none() && rules.email_trust == EmailTrust::MustVerify;
    let known = [
        (Field::Name, rules.names.problem(&name)),
        (Field::Email, lacks_email.then_some(Problem::Blank)),
    ];
    register(cx, from, name, email.clone(), password, known.into(), move |cx, person| {
        name_attempt(cx, from, &person);
        if let Some(email) = email.filter(|_| cx.rules().accounts.sends_email()) {
            // The account exists either way, and its owner can ask for another email.
            _ = send_verification(cx, person.clone(), email);
        }
        reply(Reply::Registered(person))
    })
}

/// `problems` has those that the caller has found.
pub fn register<W: Scope>(
    cx: &mut W,
    from: Caller,
    name: String,
    email: Option<String>,
    password: Password,
    mut problems: Vec<(Field, Option<Problem>)>,
    then: impl FnOnce(&mut W, Person) -> Outcome + 'static,
) -> Outcome {
    // Asked first, so that a name that is taken costs no hash.
    store::ask(cx, from, query::IsNameTaken(name.clone()), move |cx, is_taken| {
        // A client that registers at every start takes this problem, and no other, to mean success.
        problems.insert(0, (Field::Name, is_taken.then_some(Problem::Taken)));
        problems.push((Field::Password, password.problem()));
        check_details(Some(&name), email.as_deref(), &problems)?;
        hashing::hash_password(cx, from, password, move |cx, hash| {
            let (uuid, password_hash, at) = (cx.random_uuid(), Some(hash), cx.clock());
            let email = email.zip(Some(cx.rules().accounts.email_trust));
            let creation = query::CreateAccount { uuid, name, email, password_hash, at };
            store::ask(cx, from, creation, |cx, person| then(cx, person.map_err(Refusal::taken)?))
        })
    })
}

/// Goes on with the account of this name, which it makes if need be, unless that has a password.
pub fn open_passwordless<W: Scope>(
    cx: &mut W,
    from: Caller,
    name: String,
    then: impl FnOnce(&mut W, Account) -> Outcome + 'static,
) -> Outcome {
    check_details(Some(&name), None, &[])?;
    let (uuid, at, key) = (cx.random_uuid(), cx.clock(), UserKey::Name(name.clone()));
    let open = move |cx: &mut W| {
        with_account(cx, from, key, |cx, account| {
            Refusal::WrongPassword.unless(account.password_hash.is_none())?;
            then(cx, account)
        })
    };
    let creation = query::CreateAccount { uuid, name, email: None, password_hash: None, at };
    match check_registration(cx, from) {
        Ok(()) => store::ask(cx, from, creation, |cx, _| open(cx)),
        Err(_) => open(cx),
    }
}

/// Makes an account that nobody can log in to, since no password has the empty hash.
pub fn create_placeholder(
    cx: &mut impl Scope,
    from: Caller,
    name: String,
    uuid: Option<Uuid>,
) -> Outcome {
    check_details(Some(&name), None, &[(Field::Name, cx.rules().accounts.names.problem(&name))])?;
    let (uuid, password_hash) = (uuid.unwrap_or_else(|| cx.random_uuid()), Some(Secret::default()));
    Refusal::NoUser.unless(!uuid.is_nil())?;
    let creation = query::CreateAccount { uuid, name, email: None, password_hash, at: cx.clock() };
    store::ask(cx, from, creation, |_, new| reply(Reply::Registered(new.map_err(Refusal::taken)?)))
}

/// For an account that a stranger would make.
pub fn check_registration(cx: &impl Scope, from: Caller) -> Result<(), Refusal> {
    bans::check_origin(cx, from, None)?;
    Refusal::RegistrationClosed.unless(cx.rules().accounts.is_registration_open)
}
