//! An invitation passes on an advert's number and password. Only a party needs one for joining.

use std::time::Duration;

use super::{Advert, AdvertEvent};
use crate::allowance::Allowance;
use crate::credentials::Secret;
use crate::ids::UserId;
use crate::refusal::Refusal;
use crate::world::World;

/// One more pushes out the oldest.
const INVITATIONS_MAX: usize = 32;
/// For each inviter, who could otherwise crowd out the invitee's other pushes.
const INVITATIONS: Allowance = Allowance(15, Duration::from_mins(1));

/// It outlasts its answer, which comes before the join and does not tell yes from no.
#[derive(Debug, PartialEq)]
pub(super) struct Invitation {
    invitee: UserId,
    inviter: UserId,
    is_answered: bool,
}

impl Invitation {
    fn pending(invitee: UserId, inviter: UserId) -> Self {
        Self { invitee, inviter, is_answered: false }
    }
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

impl World {
    pub(super) fn invite_to_advert(
        &mut self,
        user: UserId,
        number: u32,
        invitee: UserId,
        password: Secret,
    ) -> Result<(), Refusal> {
        let by = self.adverts.visitor(user)?.presence.profile.clone();
        self.adverts.visitor(invitee)?;
        let advert = self.adverts.joined_by(user, number)?;
        Refusal::WrongPassword.unless(advert.view.settings.password == password)?;
        let invitation = Invitation::pending(invitee, user);
        if advert.invitations.contains(&invitation) || self.presence.ignores(invitee, user) {
            return Ok(());
        }
        INVITATIONS.spend(&mut self.adverts.visitor(user)?.invitations_paid_until, self.now)?;
        let invitations = &mut self.adverts.get(number)?.invitations;
        invitations.retain(|old| (old.invitee, old.inviter) != (invitee, user));
        if invitations.len() == INVITATIONS_MAX {
            invitations.remove(0);
        }
        invitations.push(invitation);
        self.tell([invitee], AdvertEvent::Invited { number, by, password });
        Ok(())
    }

    pub(super) fn answer_invitation(
        &mut self,
        user: UserId,
        number: u32,
        inviter: UserId,
        answer: i32,
    ) -> Result<(), Refusal> {
        let by = self.adverts.visitor(user)?.presence.profile.clone();
        let invitations = &mut self.adverts.get(number)?.invitations;
        let pending = Invitation::pending(user, inviter);
        if let Some(invitation) = invitations.iter_mut().find(|one| **one == pending) {
            invitation.is_answered = true;
            self.tell([inviter], AdvertEvent::InvitationAnswered { number, by, answer });
        }
        Ok(())
    }

    pub(super) fn withdraw_invitation(
        &mut self,
        user: UserId,
        number: u32,
        invitee: UserId,
    ) -> Result<(), Refusal> {
        let by = self.adverts.visitor(user)?.presence.profile.clone();
        if self.adverts.joined_by(user, number)?.end_invitations_of(invitee) {
            self.tell([invitee], AdvertEvent::InvitationCancelled { number, by });
        }
        Ok(())
    }
}
