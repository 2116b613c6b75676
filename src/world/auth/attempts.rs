//! Logs and counts how each attempt to log in, register or reset a password has ended.
//!
//! A line names the account only once it has been found. What was typed may be a misplaced password.

use muster_model::{ACCESS_LOG, Caller, ConnectionId, Person, Refusal, Reply};

use super::{Auth, Scope};

#[derive(Debug)]
pub struct Attempt {
    kind: &'static str,
    account: Option<Person>,
}

impl<W> Auth<W> {
    pub fn attempt_counts(&self) -> Vec<(String, [u64; 2])> {
        self.attempt_counts.iter().map(|(&kind, &counts)| (kind.to_owned(), counts)).collect()
    }
}

pub fn begin_attempt(cx: &mut impl Scope, from: Caller, kind: &'static str) {
    cx.auth_mut().attempts.insert(from.connection, Attempt { kind, account: None });
}

pub fn name_attempt(cx: &mut impl Scope, from: Caller, account: &Person) {
    if let Some(attempt) = cx.auth_mut().attempts.get_mut(&from.connection) {
        attempt.account = Some(account.clone());
    }
}

/// For the end of any command.
pub fn finish_attempt(cx: &mut impl Scope, from: Caller, result: &Result<Reply, Refusal>) {
    let Some(Attempt { kind, account }) = cx.auth_mut().attempts.remove(&from.connection) else {
        return;
    };
    cx.auth_mut().attempt_counts.entry(kind).or_default()[usize::from(result.is_err())] += 1;
    let (id, name) = account.as_ref().map(|own| (own.id.0, &*own.name)).unzip();
    let address = from.address;
    match result {
        Ok(_) => tracing::info!(target: ACCESS_LOG, id, name, %address, "{kind} accepted"),
        Err(why) => tracing::info!(target: ACCESS_LOG, id, name, %address, %why, "{kind} refused"),
    }
}

/// For a command that will never end, since its connection has closed.
pub fn forget_attempt(cx: &mut impl Scope, connection: ConnectionId) {
    cx.auth_mut().attempts.remove(&connection);
}
