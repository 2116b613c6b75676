//! An invitation only passes on an advert's number and password. Joining does not need one.

use super::AdvertEvent;
use crate::domain::credentials::Secret;
use crate::domain::ids::UserId;
use crate::domain::refusal::Refusal;
use crate::domain::world::World;

/// One more pushes out the oldest.
const INVITATIONS_MAX: usize = 32;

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
        if advert.invitations.contains(&(invitee, user)) || self.presence.ignores(invitee, user) {
            return Ok(());
        }
        if advert.invitations.len() == INVITATIONS_MAX {
            advert.invitations.remove(0);
        }
        advert.invitations.push((invitee, user));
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
        if invitations.extract_if(.., |pending| *pending == (user, inviter)).count() > 0 {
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
        let invitations = &mut self.adverts.joined_by(user, number)?.invitations;
        if invitations.extract_if(.., |pending| pending.0 == invitee).count() > 0 {
            self.tell([invitee], AdvertEvent::InvitationCancelled { number, by });
        }
        Ok(())
    }
}
