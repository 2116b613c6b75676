//! One allowance for each account and each address, whatever the connection or protocol.
//!
//! A command is charged after it has run, for what it [cost](costs). Whoever is in debt has their
//! next command held until they are not. That slows a client and loses nothing.

pub(super) mod costs;

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::accounts::{Role, Roles};
use super::adverts::AdvertCommand;
use super::alarms::{Alarm, AlarmKey};
use super::allowance::{Allowance, Debts};
use super::ids::{ConnectionId, UserId};
use super::input::{Caller, Command};
use super::lobbies::LobbyCommand;
use super::output::Reply;
use super::refusal::Refusal;
use super::world::World;

/// So much may be spent at once. Debt beyond as much again is forgiven.
const BURST: Duration = Duration::from_secs(20);
/// After this a command is refused.
const HOLD_TIME_MAX: Duration = Duration::from_secs(30);
/// The commands that one address may have held. Each counts as at least a 256th of it.
const HELD_BYTES_MAX: u32 = 1 << 20;
const HEARD_BYTES: Allowance = Allowance(1_000_000, Duration::from_secs(10));
/// This and the next are in accounts' allowances.
const STRANGERS_SHARES: u32 = 4;
const TRUSTED_SHARES: u32 = 16;

#[derive(Clone, Debug)]
pub struct ThrottleRules {
    /// Of the standard allowance.
    pub percent: u32,
    /// How many accounts' allowances an address has.
    pub address_shares: u32,
    pub exempt: Vec<IpAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Payer {
    Account(UserId),
    /// All connections of an address that have not logged in.
    Strangers(IpAddr),
    Address(IpAddr),
}

#[derive(Default)]
pub(super) struct Throttle {
    debts: Debts<Payer>,
    heard: Debts<UserId>,
    held: FxHashMap<ConnectionId, Held>,
    held_bytes: HashMap<IpAddr, u32>,
    /// For each command under way that is not the operator's, the account of any token that it showed.
    running: FxHashMap<ConnectionId, Option<(UserId, Roles)>>,
    /// What the running step has cost besides its outputs.
    extra_cost: Duration,
    pub held_count: u64,
    pub refused_count: u64,
}

struct Held {
    from: Caller,
    command: Command,
    bytes: u32,
    deadline: Instant,
    alarm: AlarmKey,
}

impl Command {
    fn is_report(&self) -> bool {
        matches!(
            self,
            Self::Report(..)
                | Self::Advert(AdvertCommand::Report(..))
                | Self::Lobby(LobbyCommand::EndMatch(_))
        )
    }
}

impl World {
    /// Runs the command now, or later, or refuses it.
    pub(super) fn admit_command(&mut self, from: Caller, command: Command) {
        self.presence.note_connection(from.connection);
        self.throttle.running.insert(from.connection, None);
        let bytes = costs::bytes_of(&command);
        self.run_or_hold(from, command, bytes, None);
    }

    pub(super) fn retry_held_command(&mut self, from: Caller) {
        match self.take_held(from.connection) {
            Some(held) if self.is_paused && held.command.needs_lease() => {
                self.answer(from, |_| Err(Refusal::Busy))
            }
            Some(held) => self.run_or_hold(from, held.command, held.bytes, Some(held.deadline)),
            None => {}
        }
    }

    /// For a user who has been matched, and whose answer would wait behind them.
    pub(super) fn retry_commands_of(&mut self, user: UserId) {
        for connection in self.presence.connections_of(user) {
            if let Some(held) = self.throttle.held.get_mut(&connection) {
                self.alarms.cancel(Some(held.alarm));
                held.alarm = self.alarms.set(self.now, Alarm::CommandDue(held.from));
            }
        }
    }

    /// For a connection that is ending. Only a result still matters.
    pub(super) fn release_held_command(&mut self, connection: ConnectionId) {
        match self.take_held(connection) {
            Some(Held { from, command, .. }) if command.is_report() => {
                self.answer(from, |world| world.run(from, command))
            }
            Some(_) => _ = self.throttle.running.remove(&connection),
            None => {}
        }
    }

    fn run_or_hold(
        &mut self,
        from: Caller,
        command: Command,
        bytes: u32,
        deadline: Option<Instant>,
    ) {
        let payers = self.payers(from).into_iter().flatten().map(|(payer, _)| payer);
        // A player who was late with these through a neighbour's debt would be penalised for it.
        let is_urgent = command.is_report()
            || self
                .presence
                .user_of(from.connection)
                .is_some_and(|user| self.check_of(user).is_ok());
        let binding = payers.filter(|payer| !(is_urgent && matches!(payer, Payer::Address(_))));
        let Some(due) = binding.filter_map(|payer| self.solvent_at(payer)).max() else {
            self.add_cost(costs::COMMAND + costs::BYTE * bytes);
            return self.answer(from, |world| world.run(from, command));
        };
        self.throttle.held_count += u64::from(deadline.is_none());
        let deadline = deadline.unwrap_or(self.now + HOLD_TIME_MAX);
        let held_bytes =
            self.throttle.held_bytes.get(&from.network()).unwrap_or(&0) + held_size(bytes);
        if deadline < due || held_bytes > HELD_BYTES_MAX {
            self.throttle.refused_count += 1;
            return self.answer(from, |_| Err(Refusal::TooManyAttempts));
        }
        self.throttle.held_bytes.insert(from.network(), held_bytes);
        let alarm = self.alarms.set(due, Alarm::CommandDue(from));
        self.throttle.held.insert(from.connection, Held { from, command, bytes, deadline, alarm });
    }

    fn take_held(&mut self, connection: ConnectionId) -> Option<Held> {
        let held @ Held { from, .. } = self.throttle.held.remove(&connection)?;
        self.alarms.cancel(Some(held.alarm));
        let rest = self.throttle.held_bytes.remove(&from.network())? - held_size(held.bytes);
        self.throttle.held_bytes.extend((rest > 0).then_some((from.network(), rest)));
        Some(held)
    }

    /// Leaving is charged too, or it would be a free way to tell a crowd something.
    pub(super) fn charge_departure(&mut self, from: Caller, depart: impl FnOnce(&mut Self)) {
        self.release_held_command(from.connection);
        let (payers, first_output) = (self.payers(from), self.outputs.len());
        depart(self);
        let cost = self.cost_since(from, first_output);
        self.charge(payers, cost);
    }

    /// For a step of a command, whose outputs begin at `first_output`. The last step has a `result`.
    pub(super) fn charge_step(
        &mut self,
        from: Caller,
        first_output: usize,
        result: Option<&Result<Reply, Refusal>>,
    ) {
        if !self.throttle.running.contains_key(&from.connection) {
            return self.throttle.extra_cost = Duration::ZERO;
        }
        let game = self.presence.login_of(from).ok().map(|(_, game)| game);
        let reply = result.map(|result| costs::of_reply(result, game, self.presence.count()));
        let cost = self.cost_since(from, first_output) + reply.unwrap_or_default();
        self.charge(self.payers(from), cost);
        if result.is_some() {
            self.throttle.running.remove(&from.connection);
        }
    }

    /// For work of the running command that leaves no trace in its outputs.
    pub(super) fn add_cost(&mut self, cost: Duration) {
        self.throttle.extra_cost += cost;
    }

    /// The rest of the running command is that account's, though its connection has no login.
    /// Returns whether the account can afford it.
    pub(super) fn bill_account(&mut self, from: Caller, user: UserId, roles: Roles) -> bool {
        self.throttle.running.entry(from.connection).and_modify(|own| *own = Some((user, roles)));
        let is_exempt = self.payers(from)[0].is_none();
        is_exempt || self.solvent_at(Payer::Account(user)).is_none()
    }

    /// Private messages cannot be skipped for a slow listener, as a crowd's chat is. So they cost
    /// more once the listener has been sent too many, by anyone.
    pub(super) fn charge_for_attention(&mut self, listeners: &[UserId], bytes: u32) {
        let mut is_crowded = false;
        for &listener in listeners {
            let paid_until = self.throttle.heard.entry(listener, self.now);
            is_crowded |= HEARD_BYTES.spend_many(bytes, paid_until, self.now).is_err();
        }
        self.add_cost(costs::BYTE_FOR_CROWDED * bytes * u32::from(is_crowded));
    }

    /// Spends one of something that is rationed for each account, and so for each address.
    pub(super) fn ration(
        &mut self,
        (user, caller): (UserId, Option<Caller>),
        allowance @ Allowance(count, period): Allowance,
        debts: fn(&mut Self) -> &mut Debts<Payer>,
    ) -> Result<(), Refusal> {
        let (now, caller) = (self.now, caller.or_else(|| self.presence.get(user)?.caller()));
        let address = caller.and_then(|caller| self.payers(caller)[1]);
        allowance.spend(debts(self).entry(Payer::Account(user), now), now)?;
        address.map_or(Ok(()), |(payer, shares)| {
            Allowance(count.saturating_mul(shares), period)
                .spend(debts(self).entry(payer, now), now)
        })
    }

    fn cost_since(&mut self, from: Caller, first_output: usize) -> Duration {
        let cost = |output| costs::of_output(output, from.connection, self.presence.count());
        let outputs: Duration = self.outputs[first_output..].iter().map(cost).sum();
        outputs + std::mem::take(&mut self.throttle.extra_cost)
    }

    /// Each with how many accounts' allowances they have.
    fn payers(&self, from: Caller) -> [Option<(Payer, u32)>; 2] {
        let (rules, network) = (&self.rules.throttle, from.network());
        let user = self
            .presence
            .user_of(from.connection)
            .and_then(|id| Some((id, self.presence.get(id)?.roles)));
        let account = user.or_else(|| *self.throttle.running.get(&from.connection)?);
        let address = Some((Payer::Address(network), rules.address_shares));
        match account {
            _ if rules.exempt.contains(&from.address.to_canonical()) => [None; 2],
            // The operator vouches for these, and may run many on one machine.
            Some((user, roles)) if roles.has(Role::Bot) || roles.has(Role::Service) => {
                [Some((Payer::Account(user), TRUSTED_SHARES)), None]
            }
            Some((user, _)) => [Some((Payer::Account(user), 1)), address],
            None => [Some((Payer::Strangers(network), STRANGERS_SHARES)), address],
        }
    }

    /// `None` if they are not in debt.
    fn solvent_at(&self, payer: Payer) -> Option<Instant> {
        self.throttle.debts.paid_until(&payer)?.checked_sub(BURST).filter(|&time| self.now < time)
    }

    fn charge(&mut self, payers: [Option<(Payer, u32)>; 2], cost: Duration) {
        let now = self.now;
        for (payer, shares) in payers.into_iter().flatten() {
            let paid_until = self.throttle.debts.entry(payer, now);
            let share = cost * 100 / self.rules.throttle.percent / shares;
            *paid_until = ((*paid_until).max(now) + share).min(now + 2 * BURST);
        }
    }
}

fn held_size(bytes: u32) -> u32 {
    bytes.max(HELD_BYTES_MAX / 256)
}
