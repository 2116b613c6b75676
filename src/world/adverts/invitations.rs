//! An invitation passes on an advert's number and password. Only a party needs one for joining.

use std::time::Duration;

use muster_model::{AdvertEvent, Refusal, Secret, UserId};
use muster_wire::rate_limit::RateLimit;
use serde::{Deserialize, Serialize};

use super::{Advert, Scope, tell};

/// One more pushes out the advert's oldest.
const INVITATIONS_MAX: usize = 32;
/// For each inviter, who could otherwise crowd out the invitee's other pushes.
const INVITATIONS: RateLimit = RateLimit::new(15, Duration::from_mins(1));

/// It outlasts its answer, which comes before the join and does not tell yes from no.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Invitation {
    invitee: UserId,
    inviter: UserId,
    is_answered: bool,
}

impl Advert {
    pub(super) fn has_invited(&self, user: UserId) -> bool {
        self.invitations.iter().any(|one| one.invitee == user)
    }

    /// Returns whether any was still unanswered.
    pub(super) fn end_invitations_of(&mut self, invitee: UserId) -> bool {
        let ended = self.invitations.extract_if(.., |one| one.invitee == invitee);
        ended.filter(|one| !one.is_answered).count() > 0
    }

    pub(super) fn end_invitations_by(&mut self, inviter: UserId) {
        self.invitations.retain(|one| one.inviter != inviter);
    }
}

pub fn invite(
    cx: &mut impl Scope,
    inviter: UserId,
    number: u32,
    invitee: UserId,
    password: Secret,
) -> Result<(), Refusal> {
    let (by, now) = (cx.adverts().player(inviter)?.presence.profile.clone(), cx.now());
    cx.adverts().player(invitee)?;
    let advert = cx.adverts().joined_by(inviter, number)?;
    Refusal::WrongPassword.unless(advert.view.settings.password == password)?;
    let invitation = Invitation { invitee, inviter, is_answered: false };
    if advert.invitations.contains(&invitation) || cx.presence().ignores(invitee, inviter) {
        return Ok(());
    }
    Refusal::TooManyAttempts.unless(INVITATIONS.try_take(
        1,
        &mut cx.adverts_mut().edit_player(inviter)?.invitations_paid_until,
        now,
    ))?;
    let invitations = &mut cx.adverts_mut().edit(number)?.invitations;
    invitations.retain(|old| (old.invitee, old.inviter) != (invitee, inviter));
    if invitations.len() == INVITATIONS_MAX {
        invitations.remove(0);
    }
    invitations.push(invitation);
    tell(cx, [invitee], AdvertEvent::Invited { number, by, password });
    Ok(())
}

pub fn answer(
    cx: &mut impl Scope,
    invitee: UserId,
    number: u32,
    inviter: UserId,
    answer: i32,
) -> Result<(), Refusal> {
    let by = cx.adverts().player(invitee)?.presence.profile.clone();
    let pending = Invitation { invitee, inviter, is_answered: false };
    let invitations = &cx.adverts().get(number)?.invitations;
    if let Some(index) = invitations.iter().position(|one| *one == pending) {
        cx.adverts_mut().edit(number)?.invitations[index].is_answered = true;
        tell(cx, [inviter], AdvertEvent::InvitationAnswered { number, by, answer });
    }
    Ok(())
}

pub fn cancel(
    cx: &mut impl Scope,
    user: UserId,
    number: u32,
    invitee: UserId,
) -> Result<(), Refusal> {
    let by = cx.adverts().player(user)?.presence.profile.clone();
    cx.adverts().joined_by(user, number)?;
    if cx.adverts_mut().edit(number)?.end_invitations_of(invitee) {
        tell(cx, [invitee], AdvertEvent::InvitationCancelled { number, by });
    }
    Ok(())
}
