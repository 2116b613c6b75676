//! Friends and ignores. The store holds them, and presence has a copy of whom each user ignores.

use std::sync::Arc;

use muster_model::{
    Caller, Ignore, Push, Refusal, RelationAction, RelationChange, UserId, UserKey, query,
};
use rustc_hash::FxHashSet;

use crate::context::{DONE, Outcome};
use crate::matchmaking::Scope;
use crate::{matchmaking, presence, store};

pub fn relate(
    cx: &mut impl Scope,
    from: Caller,
    other: UserKey,
    action: RelationAction,
    reason: Option<String>,
) -> Outcome {
    cx.presence().login_of(from)?;
    let characters = reason.as_ref().map_or(0, |reason| reason.chars().count());
    Refusal::TooLarge.unless(characters <= Ignore::REASON_CHARACTERS_MAX)?;
    presence::find_user(cx, from, other, move |cx, user, target| {
        Refusal::TargetIsSelf.unless(user != target.id)?;
        let actor = cx.presence().person(user);
        let change = query::Relate { user, other: target.id, action, reason };
        store::ask(cx, from, change, move |cx, related| {
            let RelationChange { action, own, other } = *related?;
            for (id, lists) in [(user, own), (target.id, other)] {
                let Some(lists) = lists else { continue };
                set_ignored(cx, id, lists.ignored.iter().map(|(person, _)| person.id).collect());
                let (actor, target, lists) = (actor.clone(), target.clone(), Arc::new(lists));
                presence::push(cx, [id], Push::RelationChange { action, actor, target, lists });
            }
            DONE
        })
    })
}

/// For an ignore that the store has committed.
pub fn add_ignore(cx: &mut impl Scope, user: UserId, other: UserId) {
    if let Some(mut ignored) = cx.presence().get(user).map(|own| own.ignored.clone()) {
        ignored.insert(other);
        set_ignored(cx, user, ignored);
    }
}

fn set_ignored(cx: &mut impl Scope, user: UserId, ignored: FxHashSet<UserId>) {
    if cx.presence().get(user).is_some_and(|own| own.ignored != ignored) {
        presence::set_ignored(cx, user, ignored);
        matchmaking::renew_tickets(cx, user);
    }
}
