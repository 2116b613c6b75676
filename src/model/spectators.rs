//! Who may watch.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::accounts::{PassKind, Role, Roles};
use super::credentials::{Password, Secret};
use super::ids::Person;
use super::input::{Caller, UserKey};
use super::output::Reply;
use super::recordings::{Reader, RecordingQuery};
use super::records::{Account, Request, StoredToken};
use super::refusal::Refusal;

use super::world::{DONE, Outcome, World};

const PASS_LIFE: Duration = Duration::from_hours(14 * 24);

#[derive(Debug, Serialize, Deserialize)]
pub enum SpectatorCommand {
    /// Gives a pass.
    SignIn(UserKey, Password),
    /// Gives a pass for an ordinary token.
    Exchange(Secret),
    /// Extends the pass itself, so that one sign-out ends every token made from a sign-in.
    Renew(Secret),
    /// Whose pass or guest key this is.
    Identify(Secret),
    SignOut(Vec<Secret>),
    Search(RecordingQuery),
    /// With an admin's pass.
    Administer(Secret, SpectatorAdminCommand),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum SpectatorAdminCommand {
    /// The key then lets a guest watch, for as long as a pass would.
    Invite(Secret),
    FindUser(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spectator {
    /// For a guest, who invited them.
    pub person: Person,
    pub roles: Roles,
    pub is_guest: bool,
}

impl Spectator {
    pub const GUEST_KEY_CHARACTERS_MIN: usize = 16;

    pub fn is_admin(&self) -> bool {
        self.roles.has(Role::Admin)
    }

    /// Private lobbies and their recordings.
    pub fn sees_private(&self) -> bool {
        self.roles.is_staff()
    }

    pub fn reader(&self) -> Reader {
        if self.sees_private() {
            Reader::Staff
        } else if self.is_guest {
            Reader::Anyone
        } else {
            Reader::Player(self.person.id)
        }
    }
}

impl From<Account> for Spectator {
    fn from(Account { person, roles, .. }: Account) -> Self {
        Self { person, roles, is_guest: false }
    }
}

impl World {
    pub(super) fn run_spectator(&mut self, from: Caller, command: SpectatorCommand) -> Outcome {
        let issue = move |world: &mut World, account| {
            world.issue_pass(from, account, PassKind::Spectator, PASS_LIFE)
        };
        match command {
            SpectatorCommand::SignIn(user, password) => {
                self.authenticate(from, user, password, issue)
            }
            SpectatorCommand::Exchange(token) => self.check_token(from, &token, issue),
            SpectatorCommand::Renew(pass) => self.extend_pass(from, pass),
            SpectatorCommand::Identify(code) => self.identify(from, code, PassKind::Spectator),
            SpectatorCommand::SignOut(passes) => self.revoke_passes(from, passes),
            SpectatorCommand::Search(query) => self.find_recordings(from, query),
            SpectatorCommand::Administer(pass, command) => {
                self.check_code(from, PassKind::Spectator.hash(&pass), move |world, account| {
                    account.check_ban(world.clock)?;
                    Refusal::BadToken.unless(account.roles.has(Role::Admin))?;
                    world.administer_spectators(from, account, command)
                })
            }
        }
    }

    fn extend_pass(&mut self, from: Caller, pass: Secret) -> Outcome {
        let code = PassKind::Spectator.hash(&pass);
        self.check_code(from, code, move |world, account| {
            account.check_ban(world.clock)?;
            let (now, expires_at) = (world.clock, world.clock + PASS_LIFE);
            let token = StoredToken { code, renewal: code, address: from.address, expires_at };
            let request = Request::RenewToken { code, renewal: code, now, address: None, token };
            world.ask(from, request, move |_, owner: Option<Account>| {
                let holder = owner.ok_or(Refusal::BadToken)?.into();
                Ok(Reply::Pass { holder, code: pass, expires_at }.into())
            })
        })
    }

    fn revoke_passes(&mut self, from: Caller, mut passes: Vec<Secret>) -> Outcome {
        let Some(pass) = passes.pop() else { return DONE };
        let request = Request::DeleteToken(PassKind::Spectator.hash(&pass));
        self.ask(from, request, move |world, ()| world.revoke_passes(from, passes))
    }

    fn identify(&mut self, from: Caller, code: Secret, kind: PassKind) -> Outcome {
        let request = self.token_search(from, kind.hash(&code));
        self.ask(from, request, move |world, owner: Option<Account>| {
            let account = match (owner, kind) {
                (Some(account), _) => account,
                (None, PassKind::Spectator) => {
                    return world.identify(from, code, PassKind::GuestKey);
                }
                (None, _) => return Err(Refusal::BadToken),
            };
            account.check_ban(world.clock)?;
            let is_guest = kind == PassKind::GuestKey;
            let roles = if is_guest { Roles::default() } else { account.roles };
            Ok(Reply::Spectator(Spectator { person: account.person, roles, is_guest }).into())
        })
    }

    pub(super) fn find_recordings(&mut self, from: Caller, query: RecordingQuery) -> Outcome {
        Refusal::Busy.unless(!self.store_jobs.is_busy())?;
        let now_millis = self.unix_time.as_millis() as i64;
        self.ask(from, Request::FindRecordings { query, now_millis }, |_, found| {
            Ok(Reply::Recordings(found).into())
        })
    }

    fn administer_spectators(
        &mut self,
        from: Caller,
        admin: Account,
        command: SpectatorAdminCommand,
    ) -> Outcome {
        match command {
            SpectatorAdminCommand::Invite(key) => {
                self.save(Request::DeleteToken(PassKind::GuestKey.hash(&key)));
                let request =
                    PassKind::GuestKey.request(from, &admin, &key, self.clock + PASS_LIFE);
                self.ask(from, request, |_, is_created| {
                    Refusal::BadToken.unless(is_created).and(DONE)
                })
            }
            SpectatorAdminCommand::FindUser(name) => {
                self.with_account(from, UserKey::Name(name), |_, account| {
                    Ok(Reply::Spectator(account.into()).into())
                })
            }
        }
    }
}
