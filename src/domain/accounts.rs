//! Registration and the checking of passwords.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

use super::alarms::Alarm;
use super::credentials::{HashJob, Password};
use super::ids::{Person, UserId};
use super::input::{Caller, UserKey};
use super::output::Reply;
use super::records::{Account, Request};
use super::refusal::{Field, Problem, Refusal};
use super::world::{Outcome, World};

const NAME_CHARACTERS_MAX: usize = 64;
const EMAIL_CHARACTERS_MAX: usize = 254;
const FAILURES_MAX: u32 = 5;
const FAILURE_MEMORY: Duration = Duration::from_secs(20);

/// Recent wrong passwords. Counted per account and address, so that nobody can lock out the other
/// players at their address, or an account's owner elsewhere.
#[derive(Debug, Default)]
pub(super) struct Failures(HashMap<(UserId, IpAddr), u32>);

impl Failures {
    pub fn forget(&mut self, user: UserId, address: IpAddr) {
        self.0.remove(&(user, address));
    }
}

/// The form in which names and emails are compared.
pub fn fold_case(text: &str) -> String {
    text.to_lowercase()
}

impl World {
    pub(super) fn register(
        &mut self,
        from: Caller,
        name: String,
        email: Option<String>,
        password: Password,
    ) -> Outcome {
        // Asked first, so that a taken name costs no hash.
        let request = Request::FindConflicts { name: name.clone(), email: email.clone() };
        self.ask(from, request, move |world, taken: Vec<Field>| {
            check_details(&name, email.as_deref(), &taken)?;
            let work = HashJob::Hash { password, salt: world.random_bytes() };
            world.hash(from, work, move |world, hash| {
                let password_hash = hash.ok_or(Refusal::Busy)?;
                let uuid = uuid::Builder::from_random_bytes(world.random_bytes()).into_uuid();
                let request = Request::CreateAccount { uuid, name, email, password_hash };
                world.ask(from, request, |_, created: Result<Person, Vec<Field>>| {
                    Ok(Reply::Registered(created.map_err(already_taken)?).into())
                })
            })
        })
    }

    /// Goes on with `then` if the password is the account's.
    pub(super) fn authenticate(
        &mut self,
        from: Caller,
        user: UserKey,
        password: Password,
        then: impl FnOnce(&mut World, Account) -> Outcome + 'static,
    ) -> Outcome {
        self.ask(
            from,
            Request::FindAccount(user.clone()),
            move |world, account: Option<Account>| {
                let account = account.ok_or(Refusal::NoUser)?;
                if matches!(user, UserKey::Name(name) if name != account.person.name) {
                    return Err(Refusal::NameCase(account.person));
                }
                let key = (account.person.id, from.address);
                world.check_failures(key)?;
                let hash = account.password_hash.clone().ok_or(Refusal::WrongPassword)?;
                world.hash(from, HashJob::Verify { password, hash }, move |world, fitting| {
                    // Again, or guesses sent side by side would all be answered.
                    world.check_failures(key)?;
                    if fitting.is_some() {
                        return then(world, account);
                    }
                    *world.failures.0.entry(key).or_insert_with(|| {
                        let alarm = Alarm::FailuresForgotten(key.0, key.1);
                        world.alarms.set(world.now + FAILURE_MEMORY, alarm);
                        0
                    }) += 1;
                    Err(Refusal::WrongPassword)
                })
            },
        )
    }

    fn check_failures(&self, key: (UserId, IpAddr)) -> Result<(), Refusal> {
        match self.failures.0.get(&key) {
            Some(FAILURES_MAX..) => Err(Refusal::TooManyAttempts),
            _ => Ok(()),
        }
    }
}

fn already_taken(fields: Vec<Field>) -> Refusal {
    Refusal::Invalid(fields.into_iter().map(|field| (field, Problem::Taken)).collect())
}

fn check_details(name: &str, email: Option<&str>, taken: &[Field]) -> Result<(), Refusal> {
    let is_address = |email: &str| {
        let sides = email.split_once('@');
        sides.is_some_and(|(user, host)| !user.is_empty() && !host.is_empty())
            && !email.contains(char::is_whitespace)
    };
    let check = |field, text: &str, length_max, is_well_formed: bool| {
        let problem = match text {
            _ if text.trim().is_empty() => Problem::Blank,
            _ if text.chars().count() > length_max => Problem::TooLong(length_max),
            _ if !is_well_formed => Problem::Malformed,
            _ if taken.contains(&field) => Problem::Taken,
            _ => return None,
        };
        Some((field, problem))
    };
    let problems = [
        check(Field::Name, name, NAME_CHARACTERS_MAX, true),
        email.and_then(|email| check(Field::Email, email, EMAIL_CHARACTERS_MAX, is_address(email))),
    ];
    let problems = Vec::from_iter(problems.into_iter().flatten());
    if problems.is_empty() { Ok(()) } else { Err(Refusal::Invalid(problems)) }
}
