//! A pass is a token that opens only one thing, so a web page may hold it.

use std::time::Duration;

use muster_model::{
    Account, Caller, CodeHash, Refusal, Reply, Secret, StoredToken, Timestamp, query,
};

use super::{Scope, check_verified};
use crate::context::{Outcome, reply};
use crate::{bans, store};

const PASS_CHARACTERS: usize = 43;

/// The values are stored. Each is mixed into the hash, so that a pass is no good as another token.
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

    pub fn creation(
        self,
        from: Caller,
        owner: &Account,
        code: &Secret,
        expires_at: Timestamp,
    ) -> query::CreateToken {
        let code = self.hash(code);
        query::CreateToken {
            user: owner.person.id,
            password_hash: owner.password_hash.clone(),
            token: StoredToken { code, renewal: code, address: from.address, expires_at },
            agent: if self == Self::Console { "console" } else { "spectator" }.to_owned(),
        }
    }
}

pub fn issue_pass(
    cx: &mut impl Scope,
    from: Caller,
    account: Account,
    kind: PassKind,
    life: Duration,
) -> Outcome {
    bans::check_account(cx, from, &account, None)?;
    check_verified(cx, &account)?;
    let (code, expires_at) = (cx.random_secret(PASS_CHARACTERS), cx.clock() + life);
    store::ask(cx, from, kind.creation(from, &account, &code, expires_at), move |_, is_created| {
        Refusal::WrongPassword.unless(is_created)?;
        reply(Reply::Pass { holder: account.into(), code, expires_at })
    })
}
