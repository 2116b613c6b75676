//! Commands that wait until their sender is out of debt.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use muster_model::{Age, Caller, Command, ConnectionId, NodeId, Refusal, UserId};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_with::As;

use super::{Payer, Scope, Throttle, add_cost, costs, payers, solvent_at};
use crate::context::{Timer, TimerKey};
use crate::presence;

/// A command that would have to wait longer is refused.
const WAIT_MAX: Duration = Duration::from_secs(30);
/// For all the deferred commands of one address. Each counts as at least a 256th of it.
const BYTES_PER_ADDRESS_MAX: u32 = 1 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct DeferredCommands {
    commands: FxHashMap<ConnectionId, (Pending, TimerKey)>,
    bytes_by_address: HashMap<IpAddr, u32>,
    deferred_count: u64,
    refused_count: u64,
}

#[derive(Serialize, Deserialize)]
struct Pending {
    from: Caller,
    command: Command,
    bytes: u32,
    #[serde(with = "As::<Age>")]
    deadline: Instant,
}

impl Pending {
    fn weight(&self) -> u32 {
        self.bytes.max(BYTES_PER_ADDRESS_MAX / 256)
    }
}

impl Throttle {
    /// How many commands have been deferred, and how many refused, since the start.
    pub fn counts(&self) -> (u64, u64) {
        (self.deferred.deferred_count, self.deferred.refused_count)
    }
}

/// Runs the command now, or later, or refuses it.
pub fn admit(cx: &mut impl Scope, from: Caller, command: Command) {
    presence::note_connection(cx, from.connection);
    cx.throttle_mut().running.insert(from.connection, None);
    let (bytes, deadline) = (costs::bytes_of(&command), cx.now() + WAIT_MAX);
    let must_wait = run_or_defer(cx, Pending { from, command, bytes, deadline });
    cx.throttle_mut().deferred.deferred_count += u64::from(must_wait);
}

/// For a user who has just been matched, and whose answer would wait behind a deferred command.
pub fn retry_commands_of(cx: &mut impl Scope, user: UserId) {
    let commands = &cx.throttle().deferred.commands;
    let waiting = cx.presence().connections_of(user).filter(|one| commands.contains_key(one));
    for connection in Vec::from_iter(waiting) {
        take(cx, connection).into_iter().for_each(|pending| defer(cx, pending, Duration::ZERO));
    }
}

/// Runs the deferred commands of a node's connections, whatever their senders owe.
pub fn hurry(cx: &mut impl Scope, node: NodeId) {
    let all = cx.throttle().deferred.commands.keys().copied();
    let chosen = all.filter(|one| NodeId::of_shard(one.shard) == node && !cx.nodes().is_paused());
    for connection in Vec::from_iter(chosen) {
        take(cx, connection).into_iter().for_each(|pending| run(cx, pending));
    }
}

/// For a connection that is ending. Only the report of a result still matters.
pub fn release_deferred(cx: &mut impl Scope, connection: ConnectionId) {
    match take(cx, connection) {
        Some(Pending { from, command, .. }) if command.is_report() => {
            cx.answer(from, |cx| cx.run(from, command))
        }
        Some(_) => _ = cx.throttle_mut().running.remove(&connection),
        None => {}
    }
}

/// Returns whether the sender was in debt.
fn run_or_defer(cx: &mut impl Scope, pending: Pending) -> bool {
    let (from, presence) = (pending.from, cx.presence());
    // A player who was late with these because of a neighbour's debt would be penalised for it.
    let is_urgent = pending.command.is_report()
        || presence.user_behind(from).is_ok_and(|user| presence.is_in_ready_check(user));
    let payers = payers(cx, from).into_iter().flatten().map(|(payer, _)| payer);
    let binding = payers.filter(|payer| !(is_urgent && matches!(payer, Payer::Address(_))));
    let Some(due) = binding.filter_map(|payer| solvent_at(cx, payer)).max() else {
        run(cx, pending);
        return false;
    };
    let bytes = cx.throttle().deferred.bytes_by_address.get(&from.network()).unwrap_or(&0);
    if pending.deadline < due || bytes + pending.weight() > BYTES_PER_ADDRESS_MAX {
        cx.throttle_mut().deferred.refused_count += 1;
        cx.answer(from, |_| Err(Refusal::TooManyAttempts));
    } else {
        defer(cx, pending, due - cx.now());
    }
    true
}

fn run(cx: &mut impl Scope, Pending { from, command, bytes, .. }: Pending) {
    add_cost(cx, costs::COMMAND + costs::BYTE * bytes);
    cx.answer(from, |cx| cx.run(from, command));
}

fn defer(cx: &mut impl Scope, pending: Pending, delay: Duration) {
    let from = pending.from;
    let timer = cx.after(delay, Timer::RetryCommand(from));
    let deferred = &mut cx.throttle_mut().deferred;
    *deferred.bytes_by_address.entry(from.network()).or_default() += pending.weight();
    deferred.commands.insert(from.connection, (pending, timer));
}

pub fn retry(cx: &mut impl Scope, from: Caller) {
    match take(cx, from.connection) {
        Some(_) if cx.nodes().has_stopped() => {}
        Some(pending) if cx.nodes().is_paused() && pending.command.needs_lease() => {
            cx.answer(from, |_| Err(Refusal::Busy))
        }
        Some(pending) => _ = run_or_defer(cx, pending),
        None => {}
    }
}

fn take(cx: &mut impl Scope, connection: ConnectionId) -> Option<Pending> {
    let deferred = &mut cx.throttle_mut().deferred;
    let (pending, timer) = deferred.commands.remove(&connection)?;
    let address = pending.from.network();
    let rest = deferred.bytes_by_address.remove(&address)? - pending.weight();
    deferred.bytes_by_address.extend((rest > 0).then_some((address, rest)));
    cx.cancel(Some(timer));
    Some(pending)
}
