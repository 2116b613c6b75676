//! Making an account, and what its owner may read and change.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::names::name_problem;
use crate::credentials::{Password, Secret};
use crate::ids::{Person, UserId};
use crate::input::{Caller, UserKey};
use crate::output::{Announcement, Dismissal, Reply};
use crate::records::{Account, Request};
use crate::refusal::{Field, Problem, Refusal};
use crate::world::{DONE, Outcome, World};
use crate::{JsonObject, json_bytes};

const EMAIL_CHARACTERS_MAX: usize = 254;
const SETTINGS_BYTES_MAX: usize = 16 * 1024;
const PEOPLE_PER_QUERY_MAX: usize = 1000;

#[derive(Debug, Serialize, Deserialize)]
pub enum AccountCommand {
    Describe,
    Update {
        password: Password,
        name: Option<String>,
        email: Option<String>,
    },
    /// This and the next delete the user's tokens and close all their connections.
    ChangePassword {
        current: Password,
        new: Password,
    },
    RevokeTokens,
    FindPeople(Vec<UserKey>),
    GetSettings,
    /// A null deletes its key.
    MergeSettings(JsonObject),
}

pub fn merge_settings(settings: &JsonObject, patch: &JsonObject) -> Result<JsonObject, Refusal> {
    let settings = settings.merged(patch).filtered(|_, value| value != "null");
    Refusal::SettingsTooLarge.unless(json_bytes(&settings) <= SETTINGS_BYTES_MAX)?;
    Ok(settings)
}

impl World {
    pub(crate) fn register(
        &mut self,
        from: Caller,
        name: String,
        email: Option<String>,
        password: Password,
    ) -> Outcome {
        self.open_account(from, name, email, password, |_, person| {
            Ok(Reply::Registered(person).into())
        })
    }

    pub(crate) fn open_account(
        &mut self,
        from: Caller,
        name: String,
        email: Option<String>,
        password: Password,
        then: impl FnOnce(&mut World, Person) -> Outcome + 'static,
    ) -> Outcome {
        // Asked first, so that a taken name costs no hash.
        let request = Request::FindConflicts { name: name.clone(), email: email.clone() };
        self.ask(from, request, move |world, taken: Vec<Field>| {
            check_details(&name, email.as_deref(), password.problem(), &taken)?;
            world.hash_password(from, password, move |world, hash| {
                let request = world.new_account(name, email, Some(hash));
                world.ask(from, request, |world, named| then(world, accepted(named)?))
            })
        })
    }

    pub(super) fn open_passwordless(
        &mut self,
        from: Caller,
        name: String,
        then: impl FnOnce(&mut World, Account) -> Outcome + 'static,
    ) -> Outcome {
        check_details(&name, None, None, &[])?;
        let request = self.new_account(name.clone(), None, None);
        self.ask(from, request, move |world, _: Result<Person, Vec<Field>>| {
            world.with_account(from, UserKey::Name(name), |world, account| {
                Refusal::WrongPassword.unless(account.password_hash.is_none())?;
                then(world, account)
            })
        })
    }

    pub(crate) fn create_placeholder(
        &mut self,
        from: Caller,
        name: String,
        uuid: Option<Uuid>,
    ) -> Outcome {
        check_details(&name, None, None, &[])?;
        // No password has this for its hash.
        let (uuid, password_hash) =
            (uuid.unwrap_or_else(|| self.random_uuid()), Some(Secret::default()));
        Refusal::NoUser.unless(!uuid.is_nil())?;
        let request =
            Request::CreateAccount { uuid, name, email: None, password_hash, at: self.clock };
        self.ask(from, request, |_, named| Ok(Reply::Registered(accepted(named)?).into()))
    }

    fn new_account(
        &mut self,
        name: String,
        email: Option<String>,
        password_hash: Option<Secret>,
    ) -> Request {
        Request::CreateAccount {
            uuid: self.random_uuid(),
            name,
            email,
            password_hash,
            at: self.clock,
        }
    }

    pub(crate) fn run_account(
        &mut self,
        from: Caller,
        user: UserId,
        command: AccountCommand,
    ) -> Outcome {
        let own = UserKey::Id(user);
        let settings = |_: &mut World, settings: Result<JsonObject, Refusal>| {
            Ok(Reply::Settings(settings?).into())
        };
        match command {
            AccountCommand::Describe => self.with_account(from, own, |_, account| {
                let Account { email, created_at, played, .. } = account;
                Ok(Reply::Details { email, created_at, played }.into())
            }),
            AccountCommand::Update { password, name, email } => {
                self.authenticate(from, own, password, move |world, account| {
                    let (own_name, email) = (&account.person.name, email.or(account.email));
                    // A name from before today's rules stays good for as long as it is kept.
                    let name = name.filter(|name| name != own_name);
                    check_fields(name.as_deref(), email.as_deref(), None, &[])?;
                    world.set_details(from, user, name.unwrap_or_else(|| own_name.clone()), email)
                })
            }
            AccountCommand::ChangePassword { current, new } => {
                self.authenticate(from, own, current, move |world, _| {
                    Field::Password.refuse(new.problem())?;
                    world.hash_password(from, new, move |world, hash| {
                        world.revoke(from, user, Some(hash))
                    })
                })
            }
            AccountCommand::RevokeTokens => self.revoke(from, user, None),
            AccountCommand::FindPeople(keys) => {
                Refusal::TooLarge.unless(keys.len() <= PEOPLE_PER_QUERY_MAX)?;
                self.ask(from, Request::FindPeople(keys), |_, people| {
                    Ok(Reply::People(people).into())
                })
            }
            AccountCommand::GetSettings => {
                self.ask(from, Request::Settings { user, patch: None }, settings)
            }
            AccountCommand::MergeSettings(patch) => {
                self.ask(from, Request::Settings { user, patch: Some(patch) }, settings)
            }
        }
    }

    fn set_details(
        &mut self,
        from: Caller,
        user: UserId,
        name: String,
        email: Option<String>,
    ) -> Outcome {
        self.ask(from, Request::SetDetails { user, name, email }, move |world, named| {
            let person = accepted(named)?;
            if let Some(user) = world.presence.get_mut(user) {
                std::sync::Arc::make_mut(&mut user.view).person = person;
            }
            DONE
        })
    }

    pub(crate) fn revoke(
        &mut self,
        from: Caller,
        user: UserId,
        password_hash: Option<Secret>,
    ) -> Outcome {
        self.ask(from, Request::Revoke { user, password_hash }, move |world, ()| {
            world.dismiss(user, Dismissal::Revoked, |_, _| true);
            world.announce(Announcement::AccessChanged { user, is_kicked: false });
            DONE
        })
    }
}

fn accepted(named: Result<Person, Vec<Field>>) -> Result<Person, Refusal> {
    named.map_err(|taken| {
        Refusal::Invalid(taken.into_iter().map(|field| (field, Problem::Taken)).collect())
    })
}

pub fn check_details(
    name: &str,
    email: Option<&str>,
    password: Option<Problem>,
    taken: &[Field],
) -> Result<(), Refusal> {
    check_fields(Some(name), email, password, taken)
}

fn check_fields(
    name: Option<&str>,
    email: Option<&str>,
    password: Option<Problem>,
    taken: &[Field],
) -> Result<(), Refusal> {
    let is_address = |email: &str| {
        let sides = email.split_once('@');
        sides.is_some_and(|(user, host)| !user.is_empty() && !host.is_empty())
            && !email.contains(char::is_whitespace)
    };
    let email_problem = |email| {
        Problem::of_text(email, EMAIL_CHARACTERS_MAX)
            .or((!is_address(email)).then_some(Problem::Malformed))
    };
    let check = |field, problem: Option<Problem>| {
        let problem = problem.or(taken.contains(&field).then_some(Problem::Taken));
        problem.map(|problem| (field, problem))
    };
    let problems = [
        name.and_then(|name| check(Field::Name, name_problem(name))),
        email.and_then(|email| check(Field::Email, email_problem(email))),
        password.map(|problem| (Field::Password, problem)),
    ];
    let problems = Vec::from_iter(problems.into_iter().flatten());
    if problems.is_empty() { Ok(()) } else { Err(Refusal::Invalid(problems)) }
}
