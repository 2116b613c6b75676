//! Tells a player which queues would match them at once.

use std::time::Duration;

use muster_model::{Caller, ConnectionId, PoolAction, PoolAnswer, Push, QueueRef, Reply};
use serde::{Deserialize, Serialize};

use super::{Scope, conditions, queues, tickets};
use crate::context::{Outcome, Timer, TimerKey, WAITING, reply};
use crate::{parties, pools};

const WATCH_PERIOD: Duration = Duration::from_secs(3);

/// A connection that is told whenever its hints change.
#[derive(Serialize, Deserialize)]
pub struct HintWatch {
    told: Vec<QueueRef>,
    timer: TimerKey,
}

type Continuation<W> = Box<dyn FnOnce(&mut W, Vec<QueueRef>)>;

/// `watch` starts or stops the pushes, and `None` leaves them as they are.
pub fn give<W: Scope>(cx: &mut W, from: Caller, watch: Option<bool>) -> Outcome {
    let answer = move |cx: &mut W, queues: Vec<QueueRef>| {
        if watch.is_some() {
            stop_hints(cx, from.connection);
        }
        if watch == Some(true) && cx.presence().login_of(from).is_ok() {
            watch_from(cx, from, queues.clone());
        }
        cx.answer(from, |_| reply(Reply::Hints(queues)));
    };
    gather(cx, from, 0, Vec::new(), Box::new(answer));
    WAITING
}

pub fn stop_hints(cx: &mut impl Scope, connection: ConnectionId) {
    let watch = cx.matchmaking_mut().hint_watches.remove(&connection);
    cx.cancel(watch.map(|watch| watch.timer));
}

fn watch_from(cx: &mut impl Scope, from: Caller, told: Vec<QueueRef>) {
    let timer = cx.after(WATCH_PERIOD, Timer::RefreshHints(from));
    cx.matchmaking_mut().hint_watches.insert(from.connection, HintWatch { told, timer });
}

pub fn refresh_hints<W: Scope>(cx: &mut W, from: Caller) {
    let timer = cx.matchmaking().hint_watches[&from.connection].timer;
    let tell = move |cx: &mut W, queues: Vec<QueueRef>| {
        // The watch may have been stopped or replaced while the pools were asked.
        let watch = cx.matchmaking().hint_watches.get(&from.connection);
        let Some(watch) = watch.filter(|watch| watch.timer == timer) else { return };
        if watch.told != queues {
            cx.push_to(vec![from.connection], Push::Hints(queues.clone()));
        }
        watch_from(cx, from, queues);
    };
    gather(cx, from, 0, Vec::new(), Box::new(tell));
}

/// Asks the pools one after another, from the queue with index `first` on.
fn gather<W: Scope>(
    cx: &mut W,
    from: Caller,
    first: usize,
    mut found: Vec<QueueRef>,
    then: Continuation<W>,
) {
    let Ok(login) = cx.presence().login_of(from) else { return then(cx, found) };
    for index in first..cx.matchmaking().queues.len() {
        let (queue, search) =
            (&cx.matchmaking().queues[index], cx.matchmaking().search_of(login.user));
        let is_taken = search.is_some_and(|own| own.check.is_some() || own.entry(index).is_some());
        if queue.players == 0 || is_taken || !login.can_play(queue.rules.game) {
            continue;
        }
        let (leader, reference) = (parties::members_with(cx, login.user)[0], queue.reference());
        let Ok(members) = conditions::admit_party(cx, leader, index) else { continue };
        let ticket = tickets::draft(cx, index, &members, None);
        let Some(line) = &cx.matchmaking().queues[index].line else {
            let job = pools::await_answer(cx, move |cx, answer| {
                found.extend(matches!(answer, PoolAnswer::WouldMatch(true)).then_some(reference));
                gather(cx, from, index + 1, found, then);
            });
            return queues::order_pool(cx, index, PoolAction::Probe(job, ticket));
        };
        found.extend(line.head().any(|other| other.1 == ticket.version).then_some(reference));
    }
    then(cx, found);
}
