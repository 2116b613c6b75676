//! The ways to prove an account: passwords, tokens, passes and one-time codes.

mod attempts;
mod codes;
mod consent;
mod hashing;
mod passes;
mod passwords;
mod registration;
mod tokens;

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::net::IpAddr;

use muster_model::{Account, Caller, ConnectionId, Refusal, UserKey, query};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::attempts::Attempt;
use self::hashing::HashQueue;
use self::passwords::Target;
use crate::context::Outcome;
use crate::{bans, store, throttle};

pub use self::attempts::{begin_attempt, finish_attempt, forget_attempt, name_attempt};
pub use self::codes::{new_code, new_emailed_code, send_verification};
pub use self::consent::{awaits_verification, check_consent, check_verified};
pub use self::hashing::{complete_hash, forget_hashes_of, hash_password, refuse_waiting_hashes};
pub use self::passes::{PassKind, issue_pass};
pub use self::passwords::{
    ResetCode, authenticate, authenticate_or_recover, forget_oldest_failures,
};
pub use self::registration::{
    check_registration, create_placeholder, open_passwordless, register, register_stranger,
};
pub use self::tokens::{check_code, find_token, issue_external_token, issue_token, renew_token};

pub trait Scope: bans::Scope + throttle::Scope {
    fn auth(&self) -> &Auth<Self>;
    fn auth_mut(&mut self) -> &mut Auth<Self>;
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Auth<W> {
    #[serde(skip, default = "HashQueue::new")]
    hashes: HashQueue<W>,
    /// Recent wrong passwords. They count for each pair of account and address, so that nobody can
    /// lock out the other players at their address, or an account's owner elsewhere.
    failures: HashMap<(Target, IpAddr), u32>,
    /// The keys of `failures`, oldest first.
    failure_order: VecDeque<(Target, IpAddr)>,
    #[serde(skip)]
    attempts: FxHashMap<ConnectionId, Attempt>,
    /// The accepted and the refused attempts of each kind.
    #[serde(skip)]
    attempt_counts: BTreeMap<&'static str, [u64; 2]>,
}

impl<W> Default for Auth<W> {
    fn default() -> Self {
        Self {
            hashes: HashQueue::new(),
            failures: HashMap::new(),
            failure_order: VecDeque::new(),
            attempts: FxHashMap::default(),
            attempt_counts: BTreeMap::new(),
        }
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
