//! A pass is a token that opens only one thing, so a web page may hold it.

use std::time::Duration;

use crate::credentials::{CodeHash, Secret};
use crate::input::Caller;
use crate::output::Reply;
use crate::records::{Account, Request, StoredToken};
use crate::refusal::Refusal;
use crate::timestamp::Timestamp;
use crate::world::{Outcome, World};

const PASS_CHARACTERS: usize = 43;

/// The values are stored: each is mixed into the hash, which no ordinary token can then have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PassKind {
    Spectator = 1,
    GuestKey = 2,
    Console = 3,
}

impl PassKind {
    pub fn hash(self, code: &Secret) -> CodeHash {
        let mut hash = code.hash();
        hash[0] ^= self as u8;
        hash
    }

    pub fn request(
        self,
        from: Caller,
        owner: &Account,
        code: &Secret,
        expires_at: Timestamp,
    ) -> Request {
        let code = self.hash(code);
        Request::CreateToken {
            user: owner.person.id,
            password_hash: owner.password_hash.clone(),
            token: StoredToken { code, renewal: code, address: from.address, expires_at },
            agent: if self == Self::Console { "console" } else { "spectator" }.to_owned(),
        }
    }
}

impl World {
    pub(crate) fn issue_pass(
        &mut self,
        from: Caller,
        account: Account,
        kind: PassKind,
        life: Duration,
    ) -> Outcome {
        account.check_ban(self.clock)?;
        let (code, expires_at) = (self.random_secret(PASS_CHARACTERS), self.clock + life);
        self.ask(from, kind.request(from, &account, &code, expires_at), move |_, is_created| {
            Refusal::WrongPassword.unless(is_created)?;
            Ok(Reply::Pass { holder: account.into(), code, expires_at }.into())
        })
    }
}
