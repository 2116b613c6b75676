//! Checks passwords, and slows those who guess.

use std::net::IpAddr;
use std::time::Duration;

use muster_model::{Account, Caller, HashJob, Password, Refusal, UserId, UserKey};

use super::{Scope, hashing, with_account};
use crate::context::Outcome;

const FAILURES_MAX: u32 = 5;
const FAILURE_MEMORY: Duration = Duration::from_secs(20);

/// Goes on with `then` if the password is the account's.
pub fn authenticate<W: Scope>(
    cx: &mut W,
    from: Caller,
    user: UserKey,
    password: Password,
    then: impl FnOnce(&mut W, Account) -> Outcome + 'static,
) -> Outcome {
    with_account(cx, from, user.clone(), move |cx, account| {
        if matches!(user, UserKey::Name(name) if name != account.person.name) {
            return Err(Refusal::NameCase(account.person));
        }
        let key = (account.person.id, from.network());
        check_failures(cx, key)?;
        let hash = account.password_hash.ok_or(Refusal::WrongPassword)?;
        hashing::enqueue(cx, from, HashJob::Verify { password, hash }, move |cx, fitting| {
            // Checked again, or guesses that were sent side by side would all be answered.
            check_failures(cx, key)?;
            if fitting.is_none() {
                note_failure(cx, key);
                return Err(Refusal::WrongPassword);
            }
            // The account may have changed during the wait for the hash.
            with_account(cx, from, UserKey::Id(key.0), move |cx, account| {
                Refusal::WrongPassword.unless(account.password_hash == fitting)?;
                then(cx, account)
            })
        })
    })
}

fn check_failures(cx: &impl Scope, key: (UserId, IpAddr)) -> Result<(), Refusal> {
    Refusal::TooManyAttempts.unless(cx.auth().failures.get(&key).unwrap_or(&0) < &FAILURES_MAX)
}

fn note_failure(cx: &mut impl Scope, key: (UserId, IpAddr)) {
    let count = cx.auth_mut().failures.entry(key).or_default();
    *count += 1;
    if *count == 1 {
        cx.after(FAILURE_MEMORY, move |cx| _ = cx.auth_mut().failures.remove(&key));
    }
}
