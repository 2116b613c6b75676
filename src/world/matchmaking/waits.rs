//! Answers "Why am I waiting?"

use std::time::Duration;

use muster_model::pairing::Obstacle;
use muster_model::{Caller, PoolAction, PoolAnswer, Refusal, Reply, UserId, Wait, WaitReason};

use super::{Scope, queues};
use crate::context::{Outcome, WAITING, reply};
use crate::pools;

pub fn explain_wait(cx: &mut impl Scope, from: Caller, user: UserId) -> Outcome {
    Refusal::NotQueued.unless(cx.matchmaking().is_searching(user))?;
    gather(cx, from, user, 0, Vec::new())
}

/// Asks the pools one after another, from the queue with index `first` on.
fn gather(
    cx: &mut impl Scope,
    from: Caller,
    user: UserId,
    first: usize,
    mut waits: Vec<Wait>,
) -> Outcome {
    let Some(search) = cx.matchmaking().search_of(user) else { return reply(Reply::Waits(waits)) };
    for index in first..cx.matchmaking().queues.len() {
        let (queue, Some(entry)) = (&cx.matchmaking().queues[index], search.entry(index)) else {
            continue;
        };
        let (reference, waited) = (queue.reference(), cx.now() - entry.since);
        let wait = move |(reason, estimate)| Wait { queue: reference, waited, reason, estimate };
        if let Some(check) = search.check.map(|id| &cx.matchmaking().checks[&id]) {
            let reason = match check.battle {
                Some(_) => WaitReason::Starting,
                None if check.is_accepted() => WaitReason::NoHost,
                None => WaitReason::ReadyCheck,
            };
            waits.push(wait((reason, Some(check.deadline.saturating_duration_since(cx.now())))));
        } else if !cx.nodes().can_start_matches() {
            waits.push(wait((WaitReason::Paused, None)));
        } else if let Some(line) = &queue.line {
            waits.push(wait(line.outlook(entry.position)));
        } else if let Some(ticket) = entry.ticket {
            let job = pools::await_answer(cx, move |cx, answer| {
                waits.push(wait(match answer {
                    PoolAnswer::Outlook(Some(own)) => {
                        (WaitReason::Pool(own.obstacle), own.estimate)
                    }
                    _ => (WaitReason::Pool(Obstacle::None), Some(Duration::ZERO)),
                }));
                cx.answer(from, |cx| gather(cx, from, user, index + 1, waits));
            });
            queues::order_pool(cx, index, PoolAction::Explain(job, ticket));
            return WAITING;
        }
    }
    reply(Reply::Waits(waits))
}
