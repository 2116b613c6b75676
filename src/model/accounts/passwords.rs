use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use crate::alarms::Alarm;
use crate::credentials::{HashJob, Password, Secret};
use crate::ids::UserId;
use crate::input::{Caller, UserKey};
use crate::records::{Account, Request};
use crate::refusal::Refusal;
use crate::world::{Outcome, World};

const FAILURES_MAX: u32 = 5;
const FAILURE_MEMORY: Duration = Duration::from_secs(20);

/// Recent wrong passwords. Counted per account and address, so that nobody can lock out the other
/// players at their address, or an account's owner elsewhere.
#[derive(Debug, Default)]
pub struct Failures(HashMap<(UserId, IpAddr), u32>);

impl Failures {
    pub fn forget(&mut self, user: UserId, address: IpAddr) {
        self.0.remove(&(user, address));
    }

    fn check(&self, key: (UserId, IpAddr)) -> Result<(), Refusal> {
        Refusal::TooManyAttempts.unless(self.0.get(&key).is_none_or(|&count| count < FAILURES_MAX))
    }
}

impl World {
    pub(crate) fn hash_password(
        &mut self,
        from: Caller,
        password: Password,
        then: impl FnOnce(&mut World, Secret) -> Outcome + 'static,
    ) -> Outcome {
        let work = HashJob::Hash { password, salt: self.random_bytes() };
        self.hash(from, work, |world, hash| then(world, hash.ok_or(Refusal::Busy)?))
    }

    /// Goes on with `then` if the password is the account's.
    pub(crate) fn authenticate(
        &mut self,
        from: Caller,
        user: UserKey,
        password: Password,
        then: impl FnOnce(&mut World, Account) -> Outcome + 'static,
    ) -> Outcome {
        self.with_account(from, user.clone(), move |world, account| {
            if matches!(user, UserKey::Name(name) if name != account.person.name) {
                return Err(Refusal::NameCase(account.person));
            }
            let key = (account.person.id, from.network());
            world.failures.check(key)?;
            let hash = account.password_hash.ok_or(Refusal::WrongPassword)?;
            world.hash(from, HashJob::Verify { password, hash }, move |world, fitting| {
                // Again, or guesses sent side by side would all be answered.
                world.failures.check(key)?;
                if fitting.is_none() {
                    world.note_failure(key);
                    return Err(Refusal::WrongPassword);
                }
                // The account may have changed during the wait for the hash.
                world.with_account(from, UserKey::Id(key.0), move |world, account| {
                    Refusal::WrongPassword.unless(account.password_hash == fitting)?;
                    then(world, account)
                })
            })
        })
    }

    pub(crate) fn with_account(
        &mut self,
        from: Caller,
        user: UserKey,
        then: impl FnOnce(&mut World, Account) -> Outcome + 'static,
    ) -> Outcome {
        self.ask(from, Request::FindAccount(user), |world, account: Option<Account>| {
            then(world, account.ok_or(Refusal::NoUser)?)
        })
    }

    fn note_failure(&mut self, key @ (user, address): (UserId, IpAddr)) {
        *self.failures.0.entry(key).or_insert_with(|| {
            self.alarms.set(self.now + FAILURE_MEMORY, Alarm::FailuresForgotten(user, address));
            0
        }) += 1;
    }
}
