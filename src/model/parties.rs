//! Groups that queue together and play on one team.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::ids::{ConnectionId, PartyId, Person, UserId};
use super::input::{Caller, UserKey};
use super::output::{Push, Reply};
use super::refusal::Refusal;
use super::user_view::Cause;
use super::world::{DONE, Outcome, World};

/// Members and invitees together.
const PEOPLE_MAX: usize = 64;
const INVITATIONS_PER_USER_MAX: usize = 64;

#[derive(Debug, Serialize, Deserialize)]
pub enum PartyCommand {
    Create,
    Invite(UserKey),
    CancelInvitation(UserKey),
    /// Leaves any other party first.
    Accept(PartyId),
    Decline(PartyId),
    Kick(UserKey),
    Leave,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartyView {
    pub id: PartyId,
    /// In order of joining. The first leads.
    pub members: Vec<Person>,
    pub invited: Vec<Person>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PartyEvent {
    Joined,
    Invited,
    InvitationCancelled,
    Left {
        asked_by: Option<ConnectionId>,
    },
    /// Nothing changed: a new connection is shown its user's party or invitation.
    Repeated,
}

#[derive(Debug, Default)]
pub(super) struct Parties {
    parties: FxHashMap<PartyId, PartyView>,
    invitations: FxHashMap<UserId, Vec<PartyId>>,
    last_number: u32,
}

impl PartyView {
    /// The members, then the invitees.
    pub(super) fn people(&self) -> impl Iterator<Item = UserId> {
        self.members.iter().chain(&self.invited).map(|person| person.id)
    }

    pub(super) fn member_ids(&self) -> Vec<UserId> {
        self.members.iter().map(|member| member.id).collect()
    }
}

impl Parties {
    pub fn count(&self) -> usize {
        self.parties.len()
    }

    pub fn find(&self, id: PartyId) -> Option<&PartyView> {
        self.parties.get(&id)
    }

    fn get(&mut self, id: PartyId) -> &mut PartyView {
        self.parties.get_mut(&id).expect("memberships and invitations end with their party")
    }

    pub fn invitations(&self, user: UserId) -> &[PartyId] {
        self.invitations.get(&user).map_or(&[], Vec::as_slice)
    }

    fn take_invitation(&mut self, id: PartyId, user: UserId) -> Result<(), Refusal> {
        Refusal::NotInvited.unless(self.invitations(user).contains(&id))?;
        self.invitations.entry(user).or_default().retain(|&other| other != id);
        self.get(id).invited.retain(|invitee| invitee.id != user);
        Ok(())
    }
}

impl World {
    pub(super) fn party_of(&self, user: UserId) -> Result<&PartyView, Refusal> {
        let id = self.presence.user(user).view.party.ok_or(Refusal::NotInParty)?;
        Ok(&self.parties.parties[&id])
    }

    /// The user's party with its leader first, or else the user alone.
    pub(super) fn searchers_with(&self, user: UserId) -> Vec<UserId> {
        self.party_of(user).map_or_else(|_| vec![user], PartyView::member_ids)
    }

    pub(super) fn run_party(
        &mut self,
        from: Caller,
        user: UserId,
        command: PartyCommand,
    ) -> Outcome {
        match command {
            PartyCommand::Create => {
                Refusal::AlreadyInParty.unless(self.party_of(user).is_err())?;
                let id = self.open_party();
                self.add_to_party(id, user);
                Ok(Reply::Party(self.parties.get(id).clone()).into())
            }
            PartyCommand::Invite(other) => self.find_user(from, other, Self::invite),
            PartyCommand::CancelInvitation(other) => {
                self.find_user(from, other, |world, user, other| {
                    let id = world.party_of(user)?.id;
                    Refusal::Offline.unless(world.presence.get(other.id).is_some())?;
                    world.cancel_invitation(id, other.id)
                })
            }
            PartyCommand::Accept(id) => {
                Refusal::AlreadyAMember.unless(self.presence.user(user).view.party != Some(id))?;
                self.check_party_is_open(id)?;
                self.parties.take_invitation(id, user)?;
                self.enter_party(id, user);
                DONE
            }
            PartyCommand::Decline(id) => self.cancel_invitation(id, user),
            PartyCommand::Kick(other) => self.find_user(from, other, |world, user, other| {
                let members = world.party_of(user)?.member_ids();
                Refusal::NotLeader.unless(members[0] == user)?;
                Refusal::NotInParty.unless(members.contains(&other.id))?;
                world.leave_party(other.id, user, None);
                DONE
            }),
            PartyCommand::Leave => {
                self.party_of(user)?;
                self.leave_party(user, user, Some(from.connection));
                DONE
            }
        }
    }

    pub(super) fn open_party(&mut self) -> PartyId {
        self.parties.last_number = self.parties.last_number % PartyId::NUMBER_MAX + 1;
        let id = PartyId::new(self.parties.last_number, self.random_bytes());
        self.parties.parties.insert(id, PartyView { id, members: Vec::new(), invited: Vec::new() });
        id
    }

    /// A membership counts if the party's record and the user's agree on it.
    pub(super) fn unpack_party(&mut self, mut party: PartyView) {
        let own_party = |person: &Person| self.presence.get(person.id).map(|user| user.view.party);
        party.members.retain(|member| own_party(member) == Some(Some(party.id)));
        party.invited.retain(|invitee| own_party(invitee).is_some_and(|own| own != Some(party.id)));
        self.parties.last_number = self.parties.last_number.max(party.id.number());
        if !party.members.is_empty() {
            party
                .invited
                .iter()
                .for_each(|one| self.parties.invitations.entry(one.id).or_default().push(party.id));
            self.parties.parties.insert(party.id, party);
        }
    }

    /// Or a friend could call a match off by joining, and neither would have dodged it.
    pub(super) fn check_party_is_open(&self, id: PartyId) -> Result<(), Refusal> {
        let leader = self.parties.parties.get(&id).and_then(|party| party.members.first());
        Refusal::InReadyCheck.unless(leader.is_none_or(|leader| self.check_of(leader.id).is_err()))
    }

    /// Leaves any other first, and ends the searches of both.
    pub(super) fn enter_party(&mut self, id: PartyId, user: UserId) {
        self.end_search(user, user);
        self.leave_party(user, user, None);
        if let Some(leader) = self.parties.get(id).members.first().map(|leader| leader.id) {
            self.end_search(leader, user);
        }
        self.add_to_party(id, user);
    }

    fn invite(&mut self, user: UserId, other: Person) -> Outcome {
        let party = self.party_of(user)?;
        let (id, invitations) = (party.id, self.parties.invitations(other.id));
        Refusal::Offline.unless(self.can_converse(other.id))?;
        Refusal::AlreadyAMember.unless(!party.member_ids().contains(&other.id))?;
        if invitations.contains(&id) || self.presence.ignores(other.id, user) {
            return DONE;
        }
        Refusal::PartyTooLarge.unless(party.members.len() + party.invited.len() < PEOPLE_MAX)?;
        Refusal::TooMany.unless(invitations.len() < INVITATIONS_PER_USER_MAX)?;
        self.parties.invitations.entry(other.id).or_default().push(id);
        self.parties.get(id).invited.push(other.clone());
        self.tell_party(id, PartyEvent::Invited, other.id, &[]);
        DONE
    }

    fn cancel_invitation(&mut self, id: PartyId, user: UserId) -> Outcome {
        self.parties.take_invitation(id, user)?;
        self.tell_party(id, PartyEvent::InvitationCancelled, user, &[user]);
        DONE
    }

    fn add_to_party(&mut self, id: PartyId, user: UserId) {
        let person = self.presence.person(user);
        self.parties.get(id).members.push(person);
        self.tell_party(id, PartyEvent::Joined, user, &[]);
        self.update_user(user, Cause::Party, |view| view.party = Some(id));
    }

    pub(super) fn leave_party(
        &mut self,
        user: UserId,
        actor: UserId,
        asked_by: Option<ConnectionId>,
    ) {
        let Some(id) = self.presence.user(user).view.party else { return };
        if self.parties.get(id).members.len() > 1 {
            self.end_search(user, actor);
        }
        let party = self.parties.get(id);
        party.members.retain(|member| member.id != user);
        let (is_empty, mut former) = (party.members.is_empty(), vec![user]);
        for invitee in if is_empty { std::mem::take(&mut party.invited) } else { Vec::new() } {
            // The invitation exists, so this cannot be refused.
            let _ = self.cancel_invitation(id, invitee.id);
            former.push(invitee.id);
        }
        self.tell_party(id, PartyEvent::Left { asked_by }, user, &former);
        if is_empty {
            self.parties.parties.remove(&id);
        }
        self.update_user(user, Cause::Party, |view| view.party = None);
    }

    /// For a user who goes offline.
    pub(super) fn leave_parties(&mut self, user: UserId) {
        self.leave_party(user, user, None);
        for id in self.parties.invitations(user).to_vec() {
            // Likewise.
            let _ = self.cancel_invitation(id, user);
        }
        self.parties.invitations.remove(&user);
    }

    pub(super) fn repeat_parties(&mut self, user: UserId, to: ConnectionId) {
        let own = self.presence.user(user).view.party;
        for id in
            Vec::from_iter(own.into_iter().chain(self.parties.invitations(user).iter().copied()))
        {
            let party = self.parties.get(id).clone();
            self.push_to_connections(
                vec![to],
                Push::PartyChanged { party, event: PartyEvent::Repeated, user },
            );
        }
    }

    /// Tells the members, the invitees, and those who have just ceased to be either.
    fn tell_party(&mut self, id: PartyId, event: PartyEvent, user: UserId, former: &[UserId]) {
        let party = self.parties.get(id).clone();
        let audience = Vec::from_iter(party.people().chain(former.iter().copied()));
        self.push(audience, Push::PartyChanged { party, event, user });
    }
}
