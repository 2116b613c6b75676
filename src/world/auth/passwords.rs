//! Checks passwords, and slows those who guess.

use std::net::IpAddr;
use std::time::Duration;

use muster_model::{
    Account, Caller, CodeHash, HashJob, Password, Refusal, Secret, StoredCode, UserId, UserKey,
    fold_case, query,
};
use serde::{Deserialize, Serialize};

use super::{Scope, hashing, name_attempt, with_account};
use crate::context::{Outcome, Timer};
use crate::store;

const FAILURES_MAX: u32 = 5;
const FAILURE_MEMORY: Duration = Duration::from_secs(20);

/// What a guesser aims at. An email counts as itself, so that the limit holds with or without an account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    User(UserId),
    Email(CodeHash),
}

/// A reset code that has been given in place of a password.
pub struct ResetCode {
    pub hash: CodeHash,
    /// It has had its one login, and is now good only for setting the new password.
    pub is_spent: bool,
}

/// Goes on with `then` if the password is the account's.
pub fn authenticate<W: Scope>(
    cx: &mut W,
    from: Caller,
    user: UserKey,
    password: Password,
    then: impl FnOnce(&mut W, Account) -> Outcome + 'static,
) -> Outcome {
    find(cx, from, user, move |cx, target, account| {
        verify(cx, from, target, account, password, then)
    })
}

/// As `authenticate`, but a reset code does as well.
pub fn authenticate_or_recover<W: Scope>(
    cx: &mut W,
    from: Caller,
    user: UserKey,
    password: Password,
    then: impl FnOnce(&mut W, Account, Option<ResetCode>) -> Outcome + 'static,
) -> Outcome {
    find(cx, from, user, move |cx, target, account| {
        let user =
            account.as_ref().filter(|own| own.has_reset_code).map(|own| UserKey::Id(own.person.id));
        let Some(user) = user else {
            return verify(cx, from, target, account, password, |cx, own| then(cx, own, None));
        };
        let hash = StoredCode::hash_of_password(&password);
        store::ask(
            cx,
            from,
            query::FindResetCode { user, code: hash, now: cx.clock() },
            move |cx, found| match found {
                Some((account, is_spent)) => then(cx, account, Some(ResetCode { hash, is_spent })),
                None => verify(cx, from, target, account, password, |cx, own| then(cx, own, None)),
            },
        )
    })
}

/// `then` gets no account for an email that has none.
fn find<W: Scope>(
    cx: &mut W,
    from: Caller,
    user: UserKey,
    then: impl FnOnce(&mut W, Target, Option<Account>) -> Outcome + 'static,
) -> Outcome {
    store::ask(cx, from, query::FindAccount(user.clone()), move |cx, account| {
        account.iter().for_each(|own| name_attempt(cx, from, &own.person));
        let target = match (user, &account) {
            (UserKey::Email(email), _) => Target::Email(Secret::new(fold_case(&email)).hash()),
            (_, None) => return Err(Refusal::NoUser),
            (UserKey::Name(name), Some(own)) if name != own.person.name => {
                return Err(Refusal::NameCase(own.person.clone()));
            }
            (_, Some(own)) => Target::User(own.person.id),
        };
        check_failures(cx, (target, from.network()))?;
        then(cx, target, account)
    })
}

fn verify<W: Scope>(
    cx: &mut W,
    from: Caller,
    target: Target,
    account: Option<Account>,
    password: Password,
    then: impl FnOnce(&mut W, Account) -> Outcome + 'static,
) -> Outcome {
    let (key, user) = ((target, from.network()), account.as_ref().map(|own| own.person.id));
    let hash = account.and_then(|own| own.password_hash).filter(|hash| !hash.text().is_empty());
    // An email with no account, or no password, must fail as slowly as a wrong password does.
    let decoy = || matches!(target, Target::Email(_)).then(Secret::decoy_hash);
    let hash = hash.or_else(decoy).ok_or(Refusal::WrongPassword)?;
    hashing::enqueue(cx, from, HashJob::Verify { password, hash }, move |cx, fitting| {
        // Checked again, or guesses that were sent side by side would all be answered.
        check_failures(cx, key)?;
        let Some(user) = user.filter(|_| fitting.is_some()) else {
            note_failure(cx, key);
            return Err(Refusal::WrongPassword);
        };
        // The account may have changed during the wait for the hash.
        with_account(cx, from, UserKey::Id(user), move |cx, account| {
            Refusal::WrongPassword.unless(account.password_hash == fitting)?;
            then(cx, account)
        })
    })
}

fn check_failures(cx: &impl Scope, key: (Target, IpAddr)) -> Result<(), Refusal> {
    Refusal::TooManyAttempts.unless(cx.auth().failures.get(&key).unwrap_or(&0) < &FAILURES_MAX)
}

fn note_failure(cx: &mut impl Scope, key: (Target, IpAddr)) {
    let count = cx.auth_mut().failures.entry(key).or_default();
    *count += 1;
    if *count == 1 {
        cx.auth_mut().failure_order.push_back(key);
        cx.after(FAILURE_MEMORY, Timer::ForgetOldestFailures);
    }
}

pub fn forget_oldest_failures(cx: &mut impl Scope) {
    let auth = cx.auth_mut();
    auth.failure_order.pop_front().map(|key| auth.failures.remove(&key));
}
