//! One allowance for each account and each address, whatever the connection or protocol.
//!
//! A command is charged after it has run, for what it [cost](costs). Whoever is in debt has their
//! next command [deferred](deferred) until the debt is paid. That slows a client and loses nothing.

pub mod costs;
mod debts;
mod deferred;

use std::net::IpAddr;
use std::time::{Duration, Instant};

use muster_model::{Caller, ConnectionId, Refusal, Reply, Role, Roles, UserId};
use muster_wire::rate_limit::RateLimit;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::debts::Debts;
use self::deferred::DeferredCommands;
use crate::nodes;

pub use self::deferred::{admit, hurry, release_deferred, retry, retry_commands_of};

/// This much may be spent at once. Debt beyond as much again is forgiven.
const BURST: Duration = Duration::from_secs(20);
/// An allowance counts microseconds of cost.
const ALLOWANCE: RateLimit = RateLimit::new(BURST.as_micros() as u32, BURST);
/// The bytes of private messages that one user can be sent at the ordinary price.
const HEARD_BYTES: RateLimit = RateLimit::new(1_000_000, Duration::from_secs(10));
/// Every match is stored for good, so an account may start only so many.
const MATCH_STARTS_PER_DAY: u32 = 1000;
/// How many accounts' allowances the connections of an address share before they log in.
const ANONYMOUS_SHARES: u32 = 4;
/// How many accounts' allowances a bot or a service has.
const TRUSTED_SHARES: u32 = 16;

pub trait Scope: nodes::Scope {
    fn throttle(&self) -> &Throttle;
    fn throttle_mut(&mut self) -> &mut Throttle;
}

#[derive(Default, Serialize, Deserialize)]
pub struct Throttle {
    debts: Debts<Payer>,
    heard: Debts<UserId>,
    match_starts: Debts<Payer>,
    deferred: DeferredCommands,
    /// The players' commands under way, each with the account of any token that it has shown.
    running: FxHashMap<ConnectionId, Option<(UserId, Roles)>>,
    /// What the running step has cost besides its outputs.
    extra_cost: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Payer {
    Account(UserId),
    /// All connections of an address that have not logged in.
    Anonymous(IpAddr),
    Address(IpAddr),
}

/// The account and the address that pay, each with how many accounts' allowances it has.
type Payers = [Option<(Payer, u32)>; 2];

/// Leaving is charged too, or it would be a free way to tell a crowd something.
pub fn charge_departure<W: Scope>(cx: &mut W, from: Caller, depart: impl FnOnce(&mut W)) {
    release_deferred(cx, from.connection);
    let (payers, first_output) = (payers(cx, from), cx.runtime().outputs.len());
    depart(cx);
    let cost = cost_since(cx, from, first_output);
    charge(cx, payers, cost);
}

/// Charges for a step of a command, whose outputs begin at `first_output`. Only the last step of a
/// command has a `result`.
pub fn charge_step(
    cx: &mut impl Scope,
    from: Caller,
    first_output: usize,
    result: Option<&Result<Reply, Refusal>>,
) {
    if !cx.throttle().running.contains_key(&from.connection) {
        return cx.throttle_mut().extra_cost = Duration::ZERO;
    }
    let client = cx.presence().login_of(from).ok().map(|login| login.capabilities);
    let reply = result.map(|result| costs::of_reply(result, client, cx.presence().count()));
    let cost = cost_since(cx, from, first_output) + reply.unwrap_or_default();
    charge(cx, payers(cx, from), cost);
    if result.is_some() {
        cx.throttle_mut().running.remove(&from.connection);
    }
}

/// For work of the running command that leaves no trace in its outputs.
pub fn add_cost(cx: &mut impl Scope, cost: Duration) {
    cx.throttle_mut().extra_cost += cost;
}

/// For a command that looks through this many lobbies or the like.
pub fn charge_scan(cx: &mut impl Scope, items: usize) {
    add_cost(cx, costs::SCANNED_ITEM * items as u32);
}

/// Charges the rest of the running command to an account, though its connection has no login.
/// Returns whether the account can afford it.
pub fn bill_account(cx: &mut impl Scope, from: Caller, user: UserId, roles: Roles) -> bool {
    cx.throttle_mut().running.entry(from.connection).and_modify(|own| *own = Some((user, roles)));
    let is_exempt = payers(cx, from)[0].is_none();
    is_exempt || solvent_at(cx, Payer::Account(user)).is_none()
}

/// Private messages cannot be skipped for a slow listener, as a crowd's chat is. So they cost more
/// once the listener has been sent too many, by anyone.
pub fn charge_private_message(cx: &mut impl Scope, listeners: &[UserId], bytes: u32) {
    let (now, mut is_flooded) = (cx.now(), false);
    for &listener in listeners {
        let paid_until = cx.throttle_mut().heard.entry(listener, now);
        is_flooded |= !HEARD_BYTES.try_take(bytes, paid_until, now);
    }
    add_cost(cx, costs::BYTE_FOR_FLOODED * bytes * u32::from(is_flooded));
}

/// Counts a match against its host's daily limit, and against that of the host's address.
pub fn spend_match_start(
    cx: &mut impl Scope,
    host: UserId,
    from: Option<Caller>,
) -> Result<(), Refusal> {
    let from = from.or_else(|| cx.presence().get(host)?.newest_connection());
    let (now, address) = (cx.now(), from.and_then(|from| payers(cx, from)[1]));
    for (payer, shares) in [Some((Payer::Account(host), 1)), address].into_iter().flatten() {
        let limit =
            RateLimit::new(MATCH_STARTS_PER_DAY.saturating_mul(shares), Duration::from_hours(24));
        let paid_until = cx.throttle_mut().match_starts.entry(payer, now);
        Refusal::TooManyAttempts.unless(limit.try_take(1, paid_until, now))?;
    }
    Ok(())
}

fn cost_since(cx: &mut impl Scope, from: Caller, first_output: usize) -> Duration {
    let cost = |output| costs::of_output(output, from.connection, cx.presence().count());
    let outputs: Duration = cx.runtime().outputs[first_output..].iter().map(cost).sum();
    outputs + std::mem::take(&mut cx.throttle_mut().extra_cost)
}

fn payers(cx: &impl Scope, from: Caller) -> Payers {
    let (rules, network, presence) = (&cx.rules().throttle, from.network(), cx.presence());
    let user = presence.user_of(from.connection).and_then(|id| Some((id, presence.get(id)?.roles)));
    let account = user.or_else(|| *cx.throttle().running.get(&from.connection)?);
    let address = Some((Payer::Address(network), rules.address_shares));
    match account {
        _ if rules.exempt.contains(&from.address.to_canonical()) => [None; 2],
        // The operator vouches for these accounts, and may run many on one machine.
        Some((user, roles)) if roles.has(Role::Bot) || roles.has(Role::Service) => {
            [Some((Payer::Account(user), TRUSTED_SHARES)), None]
        }
        Some((user, _)) => [Some((Payer::Account(user), 1)), address],
        None => [Some((Payer::Anonymous(network), ANONYMOUS_SHARES)), address],
    }
}

/// When the payer will be out of debt. `None` if they are not in debt.
fn solvent_at(cx: &impl Scope, payer: Payer) -> Option<Instant> {
    ALLOWANCE.overdrawn_until(cx.throttle().debts.paid_until(&payer)?, cx.now())
}

fn charge(cx: &mut impl Scope, payers: Payers, cost: Duration) {
    let (now, percent) = (cx.now(), cx.rules().throttle.percent);
    for (payer, shares) in payers.into_iter().flatten() {
        let paid_until = cx.throttle_mut().debts.entry(payer, now);
        let share = (cost * 100 / percent / shares).min(2 * BURST).as_micros() as u32;
        *paid_until = ALLOWANCE.after_taking(share, *paid_until, now).min(now + 2 * BURST);
    }
}
