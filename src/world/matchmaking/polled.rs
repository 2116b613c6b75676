//! Searches for clients that state all their queues again with each poll.
//!
//! Such a match is first only *reserved*. That is a ready check which its host alone must answer. So
//! if the host fails, the others keep their places.

use std::sync::Arc;

use muster_model::{
    Automatch, MatchPlan, PreferenceEdit, QueueId, QueueKey, Refusal, RoomSeat, UserId,
};

use super::searches::Leaving;
use super::{Scope, preferences, ready_checks, searches, starts};

/// Any member speaks for the party. The poll is refused only if no queue could take the party, now
/// or once a penalty is over.
pub fn keep_searching(
    cx: &mut impl Scope,
    user: UserId,
    members: &[UserId],
    wanted: &[QueueId],
    mut edit: PreferenceEdit,
) -> Result<(), Refusal> {
    let (leader, version) = (members[0], edit.version.take());
    preferences::set(cx, user, edit)?;
    for &member in members {
        let edit = || PreferenceEdit { version: version.clone(), ..PreferenceEdit::default() };
        if preferences::set(cx, member, edit()).is_err() {
            searches::drop_search(cx, member);
            preferences::set(cx, member, edit())?;
        }
    }
    let find = |&id| cx.matchmaking().find_queue(&QueueKey::Id(id)).ok();
    let queues = Vec::from_iter(wanted.iter().filter_map(find));
    searches::leave_entries(cx, leader, |queue| !queues.contains(&queue), Leaving::WITHDRAWN);
    let mut outcome = Err(Refusal::NoQueue);
    for queue in queues {
        match searches::join(cx, leader, queue, false) {
            Ok(_) | Err(Refusal::Penalised { .. }) => outcome = Ok(()),
            Err(refusal) => outcome = outcome.or(Err(refusal)),
        }
    }
    outcome
}

/// Takes the seats of `Event::PolledMatchFound`, with the host's first.
pub fn plan_polled_match(cx: &mut impl Scope, seats: Vec<RoomSeat>) -> MatchPlan {
    let check =
        cx.matchmaking().check_of(seats[0].person.id).expect("the match has just been found");
    starts::draw_plan(cx, cx.matchmaking().checks[&check].queue, seats)
}

/// Holds the players for the match until its host accepts it, or fails to.
pub fn reserve(cx: &mut impl Scope, automatch: Arc<Automatch>) {
    let host = automatch.host();
    let check = cx.matchmaking().check_of(host).expect("the match has just been found");
    cx.matchmaking_mut().edit_check(check).reservation = Some(automatch);
    ready_checks::ask(cx, check, vec![host]);
}

pub fn reservation_of(cx: &impl Scope, user: UserId) -> Option<&Arc<Automatch>> {
    cx.matchmaking().checks[&cx.matchmaking().check_of(user).ok()?].reservation.as_ref()
}
