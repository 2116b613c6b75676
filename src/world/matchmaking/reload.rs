//! Changes the queues, and moves their pools, while players wait in them.

use std::sync::Arc;

use muster_model::{PoolAction, QueueRules, UserId};

use super::queues::Queue;
use super::searches::Leaving;
use super::{Scope, queues, ready_checks, searches, tickets};

/// A queue of the same id and kind keeps its players.
pub fn set_queues(cx: &mut impl Scope, new: &[Arc<QueueRules>]) {
    let old = std::mem::take(&mut cx.matchmaking_mut().listed);
    for &index in &old {
        if !new.iter().any(|rules| is_same_kind(rules, &cx.matchmaking().queues[index].rules)) {
            close(cx, index);
        }
    }
    for rules in new {
        let is_kept = |&index: &usize| is_same_kind(rules, &cx.matchmaking().queues[index].rules);
        let index = match old.iter().copied().find(is_kept) {
            Some(index) => change(cx, index, rules),
            None => open(cx, rules),
        };
        cx.matchmaking_mut().listed.push(index);
    }
}

/// Whoever has joined one of the queues could play in the other.
fn is_same_kind(one: &QueueRules, other: &QueueRules) -> bool {
    let kind = |own: &QueueRules| (own.id, own.game, own.host, own.shape, own.challenge);
    kind(one) == kind(other)
}

fn open(cx: &mut impl Scope, rules: &Arc<QueueRules>) -> usize {
    let index = cx.matchmaking().queues.len();
    let shard = shard_for_pool(cx, index);
    cx.matchmaking_mut().queues.push(Queue::new(rules.clone(), shard));
    queues::order_pool(cx, index, PoolAction::Open(rules.shape, rules.tuning.clone()));
    index
}

fn change(cx: &mut impl Scope, index: usize, new: &Arc<QueueRules>) -> usize {
    let old = std::mem::replace(&mut cx.matchmaking_mut().queues[index].rules, new.clone());
    let pairing = |own: &QueueRules| {
        (own.tuning.clone(), own.ladder.clone(), own.regions.clone(), own.ping_max)
    };
    if pairing(&old) != pairing(new) {
        reopen_pool(cx, index, cx.matchmaking().queues[index].pool_shard);
    }
    index
}

/// Moves pools off the shards that have stalled, and back to those that have recovered.
pub fn place_pools(cx: &mut impl Scope) {
    for index in cx.matchmaking().listed.clone() {
        let shard = shard_for_pool(cx, index);
        if shard != cx.matchmaking().queues[index].pool_shard {
            reopen_pool(cx, index, shard);
        }
    }
}

/// For shards that have lost their pools.
pub fn reopen_pools(cx: &mut impl Scope) {
    for index in cx.matchmaking().listed.clone() {
        reopen_pool(cx, index, cx.matchmaking().queues[index].pool_shard);
    }
}

fn shard_for_pool(cx: &impl Scope, index: usize) -> usize {
    // The home is on the first shard, so the first pool goes elsewhere.
    cx.nodes().pick_shard(&cx.rules().node, index + 1)
}

/// The searches keep the time that they have waited.
fn reopen_pool(cx: &mut impl Scope, index: usize, shard: usize) {
    let leaders = leaders_in(cx, index);
    leaders.iter().for_each(|&leader| tickets::withdraw(cx, leader, |queue| queue == index));
    queues::order_pool(cx, index, PoolAction::Close);
    let queue = &mut cx.matchmaking_mut().queues[index];
    queue.pool_shard = shard;
    let opening = PoolAction::Open(queue.rules.shape, queue.rules.tuning.clone());
    queues::order_pool(cx, index, opening);
    leaders.into_iter().for_each(|leader| tickets::issue(cx, leader));
}

fn close(cx: &mut impl Scope, index: usize) {
    ready_checks::cancel_ready_checks(cx, |queue| queue == index);
    for leader in leaders_in(cx, index) {
        searches::leave_entries(cx, leader, |queue| queue == index, Leaving::WITHDRAWN);
    }
    queues::order_pool(cx, index, PoolAction::Close);
}

fn leaders_in(cx: &impl Scope, queue: usize) -> Vec<UserId> {
    let searches = cx.matchmaking().searches.iter();
    searches.filter_map(|(&leader, search)| search.entry(queue).map(|_| leader)).collect()
}
