//! Makes accounts.

use muster_model::{
    Account, Caller, Password, Person, Refusal, Reply, Secret, UserKey, check_details, query,
};
use uuid::Uuid;

use super::{Scope, hashing, with_account};
use crate::context::{Outcome, reply};
use crate::store;

pub fn register<W: Scope>(
    cx: &mut W,
    from: Caller,
    name: String,
    email: Option<String>,
    password: Password,
    then: impl FnOnce(&mut W, Person) -> Outcome + 'static,
) -> Outcome {
    // Asked first, so that a name that is taken costs no hash.
    let conflicts = query::FindConflicts { name: name.clone(), email: email.clone() };
    store::ask(cx, from, conflicts, move |cx, taken| {
        check_details(&name, email.as_deref(), password.problem(), &taken)?;
        hashing::hash_password(cx, from, password, move |cx, hash| {
            let (uuid, password_hash, at) = (cx.random_uuid(), Some(hash), cx.clock());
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
    check_details(&name, None, None, &[])?;
    let (uuid, at, key) = (cx.random_uuid(), cx.clock(), UserKey::Name(name.clone()));
    let open = move |cx: &mut W| {
        with_account(cx, from, key, |cx, account| {
            Refusal::WrongPassword.unless(account.password_hash.is_none())?;
            then(cx, account)
        })
    };
    let creation = query::CreateAccount { uuid, name, email: None, password_hash: None, at };
    match check_registration(cx) {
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
    check_details(&name, None, None, &[])?;
    let (uuid, password_hash) = (uuid.unwrap_or_else(|| cx.random_uuid()), Some(Secret::default()));
    Refusal::NoUser.unless(!uuid.is_nil())?;
    let creation = query::CreateAccount { uuid, name, email: None, password_hash, at: cx.clock() };
    store::ask(cx, from, creation, |_, new| reply(Reply::Registered(new.map_err(Refusal::taken)?)))
}

/// For an account that a stranger would make.
pub fn check_registration(cx: &impl Scope) -> Result<(), Refusal> {
    Refusal::RegistrationClosed.unless(cx.rules().is_registration_open)
}
