//! The pairing pools that one shard runs.

use std::collections::VecDeque;
use std::time::Instant;

use crate::ids::{JobId, QueueId};
use crate::input::Input;
use crate::matchmaking::{PoolAction, PoolAnswer, PoolOrder, Proposal};
use crate::pairing::{Estimates, Pool};

/// The most orders in one turn. A question searches the pool, so it counts as `QUESTION_WEIGHT`.
const ORDERS_PER_TURN: usize = 256;

const QUESTION_WEIGHT: usize = 16;

#[derive(Default)]
pub struct Pools {
    /// In round-robin order.
    pools: VecDeque<(QueueId, Pool)>,
    orders: VecDeque<PoolOrder>,
    deadline: Option<Instant>,
    /// From before an upgrade, for pools that have yet to be opened again.
    inherited: Vec<(QueueId, Estimates)>,
}

impl Pools {
    pub fn with_estimates(inherited: Vec<(QueueId, Estimates)>) -> Self {
        Self { inherited, ..Self::default() }
    }

    pub fn estimates(&self, now: Instant) -> Vec<(QueueId, Estimates)> {
        self.pools.iter().map(|(queue, pool)| (*queue, pool.estimates(now))).collect()
    }

    /// While this is false, further orders should wait in their mailbox.
    pub fn wants_orders(&self) -> bool {
        self.orders.len() < ORDERS_PER_TURN
    }

    pub fn receive(&mut self, order: PoolOrder) {
        self.orders.push_back(order);
    }

    /// Applies some orders and runs one slice of one pool. Returns when the next turn is due.
    pub fn turn(&mut self, now: Instant, to_home: &mut Vec<Input>) -> Option<Instant> {
        if self.orders.is_empty() && self.deadline.is_none_or(|deadline| now < deadline) {
            return self.deadline;
        }
        let mut weight = 0;
        while weight < ORDERS_PER_TURN
            && let Some(order) = self.orders.pop_front()
        {
            let answer = self.apply_order(now, order);
            weight += if answer.is_some() { QUESTION_WEIGHT } else { 1 };
            to_home.extend(answer.map(|(job, answer)| Input::PoolAnswered { job, answer }));
        }
        let is_due = |(_, pool): &(_, Pool)| pool.deadline().is_some_and(|time| time <= now);
        if let Some(index) = self.pools.iter().position(is_due) {
            let ((queue, pool), mut matches) = (&mut self.pools[index], Vec::new());
            pool.run(now, &mut matches);
            let propose = |teams| Input::Proposal(Proposal { queue: *queue, teams });
            to_home.extend(matches.into_iter().map(propose));
            self.pools.rotate_left(index + 1);
        }
        self.deadline = self.pools.iter().filter_map(|(_, pool)| pool.deadline()).min();
        if self.orders.is_empty() { self.deadline } else { Some(now) }
    }

    fn apply_order(&mut self, now: Instant, order: PoolOrder) -> Option<(JobId, PoolAnswer)> {
        if matches!(order.action, PoolAction::Open(..) | PoolAction::Close) {
            self.pools.retain(|(queue, _)| *queue != order.queue);
        }
        if let PoolAction::Open(shape, tuning) = &order.action {
            let mut pool = Pool::new(*shape, tuning, now);
            let inherited = self.inherited.extract_if(.., |(queue, _)| *queue == order.queue);
            inherited.for_each(|(_, estimates)| pool.adopt(estimates));
            self.pools.push_back((order.queue, pool));
        }
        let (_, pool) = self.pools.iter_mut().find(|(queue, _)| *queue == order.queue)?;
        match order.action {
            PoolAction::Open(..) | PoolAction::Close => {}
            PoolAction::Add(ticket) => pool.add(now, ticket),
            PoolAction::Withdraw(ticket) => pool.withdraw(ticket),
            PoolAction::Probe(job, ticket) => {
                return Some((job, PoolAnswer::WouldMatch(pool.would_match(now, &ticket))));
            }
            PoolAction::Explain(job, ticket) => {
                return Some((job, PoolAnswer::Outlook(pool.explain(now, ticket))));
            }
        }
        None
    }
}
