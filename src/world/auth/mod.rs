//! The ways to prove an account: passwords, tokens and passes.

mod hashing;
mod passes;
mod passwords;
mod registration;
mod tokens;

use std::collections::HashMap;
use std::net::IpAddr;

use muster_model::{Account, Caller, Refusal, UserId, UserKey, query};

use self::hashing::HashQueue;
use crate::context::Outcome;
use crate::{presence, store};

pub use self::hashing::{complete_hash, forget_hashes_of, hash_password};
pub use self::passes::{PassKind, issue_pass};
pub use self::passwords::authenticate;
pub use self::registration::{check_registration, create_placeholder, open_passwordless, register};
pub use self::tokens::{check_code, find_token, issue_external_token, issue_token, renew_token};

pub trait Scope: presence::Scope {
    fn auth(&self) -> &Auth<Self>;
    fn auth_mut(&mut self) -> &mut Auth<Self>;
}

pub struct Auth<W> {
    hashes: HashQueue<W>,
    /// Recent wrong passwords. They count for each pair of account and address, so that nobody can
    /// lock out the other players at their address, or an account's owner elsewhere.
    failures: HashMap<(UserId, IpAddr), u32>,
}

impl<W> Default for Auth<W> {
    fn default() -> Self {
        Self { hashes: HashQueue::new(), failures: HashMap::new() }
    }
}

pub fn with_account<W: Scope>(
    cx: &mut W,
    from: Caller,
    user: UserKey,
    then: impl FnOnce(&mut W, Account) -> Outcome + 'static,
) -> Outcome {
    store::ask(cx, from, query::FindAccount(user), |cx, account| {
        then(cx, account.ok_or(Refusal::NoUser)?)
    })
}
