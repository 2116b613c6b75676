//! Tells chat rooms, and everyone, of users who have gone offline.
//!
//! Telling every member of each departure at once is quadratic when a crowd hangs up. So departures
//! from large rooms are batched, and the members who are still there hear of many in one push.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use muster_model::{Announcement, Push, UserId};
use rustc_hash::FxHashSet;

use super::{Scope, transcript};
use crate::context::Timer;
use crate::presence;

/// A departure is told at once if the user's rooms have no more members than this.
const AUDIENCE_MAX: usize = 256;
const BATCH_INTERVAL: Duration = Duration::from_millis(100);
/// Bounds a batch's departures times the users online.
const LINES_PER_BATCH_MAX: usize = 1_000_000;
const DEPARTURES_PER_BATCH_MAX: usize = 2000;

pub fn begin(cx: &mut impl Scope, user: UserId) {
    let rooms = cx.chat().joined(user).iter();
    if rooms.map(|room| cx.chat().members(room).len()).sum::<usize>() <= AUDIENCE_MAX {
        return tell_of(cx, vec![user]);
    }
    cx.chat_mut().departing.insert(user);
    plan_batch(cx);
}

/// For a user who is about to be present again.
pub fn complete_departure(cx: &mut impl Scope, user: UserId) {
    if cx.chat_mut().departing.remove(&user) {
        tell_of(cx, vec![user]);
    }
}

pub fn complete_departures(cx: &mut impl Scope) {
    let users = std::mem::take(&mut cx.chat_mut().departing);
    tell_of(cx, users.into_iter().collect());
}

fn plan_batch(cx: &mut impl Scope) {
    let chat = cx.chat_mut();
    if !chat.departing.is_empty() && !std::mem::replace(&mut chat.has_departure_timer, true) {
        cx.after(BATCH_INTERVAL, Timer::TellOfDepartures);
    }
}

pub fn tell_of_batch(cx: &mut impl Scope) {
    cx.chat_mut().has_departure_timer = false;
    let count =
        (LINES_PER_BATCH_MAX / cx.presence().count().max(1)).clamp(1, DEPARTURES_PER_BATCH_MAX);
    let users = std::iter::from_fn(|| cx.chat_mut().departing.pop_first()).take(count).collect();
    tell_of(cx, users);
    plan_batch(cx);
}

fn tell_of(cx: &mut impl Scope, users: Vec<UserId>) {
    let mut by_room = BTreeMap::<Arc<str>, Vec<UserId>>::new();
    for &user in &users {
        for room in cx.chat_mut().joined.remove(&user).unwrap_or_default() {
            transcript::note_move(cx, room.clone(), user, false);
            by_room.entry(room).or_default().push(user);
        }
    }
    for (room, users) in by_room {
        let leavers = FxHashSet::from_iter(users.iter().copied());
        cx.chat_mut().remove_members(&room, |member| leavers.contains(&member));
        presence::push(cx, cx.chat().members(&room).to_vec(), Push::RoomLeft { room, users });
    }
    users.into_iter().for_each(|user| cx.announce(Announcement::UserLeft(user)));
}
