//! Tokens stand in for a password. They are random, so a fast hash is enough to store them.

use std::net::IpAddr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::credentials::{CodeHash, Password, Secret};
use crate::ids::Person;
use crate::input::{Caller, UserKey};
use crate::output::Reply;
use crate::records::{Account, Request, StoredToken};
use crate::refusal::Refusal;
use crate::timestamp::Timestamp;
use crate::world::{Outcome, World};

const LIFE: Duration = Duration::from_hours(31 * 24);
const CODE_CHARACTERS: usize = 255;
const AGENT_BYTES_MAX: usize = 128;

#[derive(Debug, Serialize, Deserialize)]
pub struct Token {
    pub code: Secret,
    pub renewal: Secret,
    pub expires_at: Timestamp,
}

impl World {
    pub(crate) fn issue_token(
        &mut self,
        from: Caller,
        user: UserKey,
        password: Password,
        mut agent: String,
    ) -> Outcome {
        agent.truncate(agent.floor_char_boundary(AGENT_BYTES_MAX));
        self.authenticate(from, user, password, move |world, account| {
            account.check_ban(world.clock)?;
            let (plain, token) = world.new_token(from);
            let Account { person, password_hash, .. } = account;
            let request = Request::CreateToken { user: person.id, password_hash, token, agent };
            world.ask(from, request, move |_, is_created| {
                Refusal::WrongPassword.unless(is_created)?;
                issued(person, plain)
            })
        })
    }

    pub(crate) fn renew_token(&mut self, from: Caller, code: &Secret, renewal: &Secret) -> Outcome {
        let ((plain, token), address) = (self.new_token(from), self.token_address(from));
        let (code, renewal) = (code.hash(), renewal.hash());
        let request = Request::RenewToken { code, renewal, now: self.clock, address, token };
        self.ask(from, request, |_, owner: Option<Account>| {
            issued(owner.ok_or(Refusal::BadToken)?.person, plain)
        })
    }

    pub(crate) fn check_token(
        &mut self,
        from: Caller,
        code: &Secret,
        then: impl FnOnce(&mut World, Account) -> Outcome + 'static,
    ) -> Outcome {
        self.check_code(from, code.hash(), then)
    }

    pub(crate) fn check_code(
        &mut self,
        from: Caller,
        code: CodeHash,
        then: impl FnOnce(&mut World, Account) -> Outcome + 'static,
    ) -> Outcome {
        self.ask(from, self.token_search(from, code), |world, owner: Option<Account>| {
            then(world, owner.ok_or(Refusal::BadToken)?)
        })
    }

    pub(crate) fn token_search(&self, from: Caller, code: CodeHash) -> Request {
        Request::FindToken { code, now: self.clock, address: self.token_address(from) }
    }

    fn token_address(&self, from: Caller) -> Option<IpAddr> {
        self.rules.tokens_keep_address.then_some(from.address)
    }

    fn new_token(&mut self, from: Caller) -> (Token, StoredToken) {
        let [code, renewal] = [(); 2].map(|()| self.random_secret(CODE_CHARACTERS));
        let expires_at = self.clock + LIFE;
        let stored = StoredToken {
            code: code.hash(),
            renewal: renewal.hash(),
            address: from.address,
            expires_at,
        };
        (Token { code, renewal, expires_at }, stored)
    }
}

fn issued(owner: Person, token: Token) -> Outcome {
    Ok(Reply::Token { owner, token }.into())
}
