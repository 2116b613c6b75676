//! Who may watch. A pass is a token that opens nothing else, so a web page may hold it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::accounts::{Role, Roles};
use super::credentials::{CodeHash, Password, Secret};
use super::ids::Person;
use super::input::{Caller, UserKey};
use super::output::Reply;
use super::recordings::RecordingQuery;
use super::records::{Account, Request, StoredToken};
use super::refusal::Refusal;
use super::timestamp::Timestamp;
use super::world::{DONE, Outcome, World};

const PASS_LIFE: Duration = Duration::from_hours(14 * 24);
const PASS_CHARACTERS: usize = 43;

#[derive(Debug, Serialize, Deserialize)]
pub enum SpectatorCommand {
    /// This and the next two give a pass.
    SignIn(UserKey, Password),
    /// For an ordinary token.
    Exchange(Secret),
    Renew(Secret),
    /// Whose pass or guest key this is.
    Identify(Secret),
    SignOut(Secret),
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
        self.is_admin() || self.roles.has(Role::Moderator)
    }
}

impl From<Account> for Spectator {
    fn from(Account { person, roles, .. }: Account) -> Self {
        Self { person, roles, is_guest: false }
    }
}

/// The values are stored: each is mixed into the hash, which no ordinary token can then have.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Pass = 1,
    GuestKey = 2,
}

impl Kind {
    fn hash(self, code: &Secret) -> CodeHash {
        let mut hash = code.hash();
        hash[0] ^= self as u8;
        hash
    }
}

impl World {
    pub(super) fn run_spectator(&mut self, from: Caller, command: SpectatorCommand) -> Outcome {
        let issue = move |world: &mut World, account| world.issue_pass(from, account);
        match command {
            SpectatorCommand::SignIn(user, password) => {
                self.authenticate(from, user, password, issue)
            }
            SpectatorCommand::Exchange(token) => self.check_token(from, &token, issue),
            SpectatorCommand::Renew(pass) => self.check_code(from, Kind::Pass.hash(&pass), issue),
            SpectatorCommand::Identify(code) => self.identify(from, code, Kind::Pass),
            SpectatorCommand::SignOut(pass) => {
                self.ask(from, Request::DeleteToken(Kind::Pass.hash(&pass)), |_, ()| DONE)
            }
            SpectatorCommand::Search(query) => {
                Refusal::Busy.unless(!self.store_jobs.is_busy())?;
                let now_millis = self.unix_time.as_millis() as i64;
                self.ask(from, Request::FindRecordings { query, now_millis }, |_, found| {
                    Ok(Reply::Recordings(found).into())
                })
            }
            SpectatorCommand::Administer(pass, command) => {
                self.check_code(from, Kind::Pass.hash(&pass), move |world, account| {
                    account.check_ban(world.clock)?;
                    Refusal::BadToken.unless(account.roles.has(Role::Admin))?;
                    world.administer_spectators(from, account, command)
                })
            }
        }
    }

    fn identify(&mut self, from: Caller, code: Secret, kind: Kind) -> Outcome {
        let request = self.token_search(from, kind.hash(&code));
        self.ask(from, request, move |world, owner: Option<Account>| {
            let account = match (owner, kind) {
                (Some(account), _) => account,
                (None, Kind::Pass) => return world.identify(from, code, Kind::GuestKey),
                (None, Kind::GuestKey) => return Err(Refusal::BadToken),
            };
            account.check_ban(world.clock)?;
            let is_guest = kind == Kind::GuestKey;
            let roles = if is_guest { Roles::default() } else { account.roles };
            Ok(Reply::Spectator(Spectator { person: account.person, roles, is_guest }).into())
        })
    }

    fn issue_pass(&mut self, from: Caller, account: Account) -> Outcome {
        account.check_ban(self.clock)?;
        let (code, expires_at) = (self.random_secret(PASS_CHARACTERS), self.clock + PASS_LIFE);
        let request = code_request(from, &account, Kind::Pass.hash(&code), expires_at);
        self.ask(from, request, move |_, is_created| {
            Refusal::WrongPassword.unless(is_created)?;
            Ok(Reply::Pass { holder: account.into(), code, expires_at }.into())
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
                let code = Kind::GuestKey.hash(&key);
                self.save(Request::DeleteToken(code));
                let request = code_request(from, &admin, code, self.clock + PASS_LIFE);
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

fn code_request(from: Caller, owner: &Account, code: CodeHash, expires_at: Timestamp) -> Request {
    Request::CreateToken {
        user: owner.person.id,
        password_hash: owner.password_hash.clone(),
        token: StoredToken { code, renewal: code, address: from.address, expires_at },
        agent: "spectator".to_owned(),
    }
}
