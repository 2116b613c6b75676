//! Friends and ignores. The store holds them, and presence has a copy of whom each user ignores.

use std::sync::Arc;

use muster_model::{Caller, Push, Refusal, RelationAction, RelationChange, UserKey, query};

use crate::context::{DONE, Outcome};
use crate::matchmaking::Scope;
use crate::{matchmaking, presence, store};

const REASON_CHARACTERS_MAX: usize = 128;

pub fn relate(
    cx: &mut impl Scope,
    from: Caller,
    other: UserKey,
    action: RelationAction,
    reason: Option<String>,
) -> Outcome {
    cx.presence().login_of(from)?;
    let characters = reason.as_ref().map_or(0, |reason| reason.chars().count());
    Refusal::TooLarge.unless(characters <= REASON_CHARACTERS_MAX)?;
    presence::find_user(cx, from, other, move |cx, user, target| {
        Refusal::TargetIsSelf.unless(user != target.id)?;
        let actor = cx.presence().person(user);
        let change = query::Relate { user, other: target.id, action, reason };
        store::ask(cx, from, change, move |cx, related| {
            let RelationChange { action, own, other } = *related?;
            for (id, lists) in [(user, own), (target.id, other)] {
                let (Some(lists), Some(present)) = (lists, cx.presence().get(id)) else { continue };
                let ignored = lists.ignored.iter().map(|(person, _)| person.id).collect();
                if present.ignored != ignored {
                    presence::set_ignored(cx, id, ignored);
                    matchmaking::renew_tickets(cx, id);
                }
                let (actor, target, lists) = (actor.clone(), target.clone(), Arc::new(lists));
                presence::push(cx, [id], Push::RelationChange { action, actor, target, lists });
            }
            DONE
        })
    })
}
