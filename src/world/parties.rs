//! Groups that queue together and play on one team.

use muster_model::{
    Caller, Cause, ConnectionId, PartyCommand, PartyEvent, PartyId, PartyView, Person, Push,
    Refusal, Reply, UserId,
};
use serde::{Deserialize, Serialize};

use crate::context::{Changes, DONE, Event, Outcome, TrackedMap, reply};
use crate::presence;

/// Members and invitees together.
const PEOPLE_MAX: usize = 64;
const INVITATIONS_PER_USER_MAX: usize = 64;

pub trait Scope: presence::Scope {
    fn parties(&self) -> &Parties;
    fn parties_mut(&mut self) -> &mut Parties;
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Parties {
    parties: TrackedMap<PartyId, PartyView>,
    invitations: TrackedMap<UserId, Vec<PartyId>>,
    last_number: u32,
}

impl Parties {
    pub fn count(&self) -> usize {
        self.parties.len()
    }

    pub fn find(&self, id: PartyId) -> Option<&PartyView> {
        self.parties.get(&id)
    }

    pub fn invitations(&self, user: UserId) -> &[PartyId] {
        self.invitations.get(&user).map_or(&[], Vec::as_slice)
    }

    pub fn take_changes(&mut self, changes: &mut Changes) {
        changes.users.extend(self.invitations.take_changed());
        let changed = self.parties.take_changed().into_iter().filter_map(|id| self.find(id));
        changes.users.extend(changed.flat_map(PartyView::people));
    }

    fn edit(&mut self, id: PartyId) -> &mut PartyView {
        self.parties.get_mut(&id).expect("memberships and invitations end with their party")
    }

    fn take_invitation(&mut self, id: PartyId, user: UserId) -> Result<(), Refusal> {
        Refusal::NotInvited.unless(self.invitations(user).contains(&id))?;
        self.invitations.get_or_default(user).retain(|&other| other != id);
        self.edit(id).invited.retain(|invitee| invitee.id != user);
        Ok(())
    }
}

pub fn run(cx: &mut impl Scope, from: Caller, user: UserId, command: PartyCommand) -> Outcome {
    match command {
        PartyCommand::Create => {
            Refusal::AlreadyInParty.unless(party_of(cx, user).is_err())?;
            let id = open(cx);
            add_member(cx, id, user);
            reply(Reply::Party(party_of(cx, user)?.clone()))
        }
        PartyCommand::Invite(other) => presence::find_user(cx, from, other, invite),
        PartyCommand::CancelInvitation(key) => {
            presence::find_user(cx, from, key, |cx, user, other| {
                let id = party_of(cx, user)?.id;
                Refusal::Offline.unless(cx.presence().get(other.id).is_some())?;
                cancel_invitation(cx, id, other.id)
            })
        }
        PartyCommand::Accept(id) => {
            Refusal::AlreadyAMember.unless(cx.presence().view(user).party != Some(id))?;
            check_is_open(cx, id)?;
            cx.parties_mut().take_invitation(id, user)?;
            enter(cx, id, user);
            DONE
        }
        PartyCommand::Decline(id) => cancel_invitation(cx, id, user),
        PartyCommand::Kick(key) => presence::find_user(cx, from, key, |cx, user, other| {
            let members = party_of(cx, user)?.member_ids();
            Refusal::NotLeader.unless(members[0] == user)?;
            Refusal::NotInParty.unless(members.contains(&other.id))?;
            leave(cx, other.id, user, None);
            DONE
        }),
        PartyCommand::Leave => {
            party_of(cx, user)?;
            leave(cx, user, user, Some(from.connection));
            DONE
        }
    }
}

pub fn party_of(cx: &impl Scope, user: UserId) -> Result<&PartyView, Refusal> {
    let id = cx.presence().view(user).party.ok_or(Refusal::NotInParty)?;
    Ok(&cx.parties().parties[&id])
}

/// The members of the user's party with its leader first, or else the user alone.
pub fn members_with(cx: &impl Scope, user: UserId) -> Vec<UserId> {
    party_of(cx, user).map_or_else(|_| vec![user], PartyView::member_ids)
}

/// The new party has no member yet.
pub fn open(cx: &mut impl Scope) -> PartyId {
    let id = PartyId::new(cx.parties().last_number % PartyId::NUMBER_MAX + 1, cx.random_bytes());
    let parties = cx.parties_mut();
    parties.last_number = id.number();
    parties.parties.insert(id, PartyView { id, members: Vec::new(), invited: Vec::new() });
    id
}

/// Nobody may join a party during its ready check. A friend could otherwise call a match off by
/// joining, and neither would have dodged it.
pub fn check_is_open(cx: &impl Scope, id: PartyId) -> Result<(), Refusal> {
    let leader = cx.parties().find(id).and_then(|party| party.members.first());
    Refusal::InReadyCheck.unless(leader.is_none_or(|one| !cx.presence().is_in_ready_check(one.id)))
}

/// The user leaves any other party first.
pub fn enter(cx: &mut impl Scope, id: PartyId, user: UserId) {
    cx.emit(Event::PartyChanging { member: user, actor: user });
    leave(cx, user, user, None);
    if let Some(leader) = cx.parties().parties[&id].members.first() {
        cx.emit(Event::PartyChanging { member: leader.id, actor: user });
    }
    add_member(cx, id, user);
}

/// `actor` is the user, or the leader who kicks them.
pub fn leave(cx: &mut impl Scope, user: UserId, actor: UserId, asked_by: Option<ConnectionId>) {
    let Ok(&PartyView { id, ref members, .. }) = party_of(cx, user) else { return };
    let is_last = members.len() == 1;
    if !is_last {
        cx.emit(Event::PartyChanging { member: user, actor });
    }
    let party = cx.parties_mut().edit(id);
    party.members.retain(|member| member.id != user);
    let mut former = vec![user];
    for invitee in if is_last { std::mem::take(&mut party.invited) } else { Vec::new() } {
        // The invitation exists, so this cannot be refused.
        let _ = cancel_invitation(cx, id, invitee.id);
        former.push(invitee.id);
    }
    tell(cx, id, PartyEvent::Left { asked_by }, user, &former);
    if is_last {
        cx.parties_mut().parties.remove(&id);
    }
    presence::update_view(cx, user, Cause::Party, |view| view.party = None);
}

pub fn remove_user(cx: &mut impl Scope, user: UserId) {
    leave(cx, user, user, None);
    for id in cx.parties().invitations(user).to_vec() {
        // The invitation exists, so this cannot be refused.
        let _ = cancel_invitation(cx, id, user);
    }
    cx.parties_mut().invitations.remove(&user);
}

/// Shows a new connection its user's party and invitations.
pub fn repeat(cx: &mut impl Scope, user: UserId, to: ConnectionId) {
    let own = cx.presence().view(user).party;
    for id in own.into_iter().chain(cx.parties().invitations(user).to_vec()) {
        let party = cx.parties().parties[&id].clone();
        cx.push_to(vec![to], Push::PartyChanged { party, event: PartyEvent::Repeated, user });
    }
}

/// A membership counts only if the party's record and the user's agree on it.
pub fn restore(cx: &mut impl Scope, mut party: PartyView) {
    let own_party = |person: &Person| cx.presence().get(person.id).map(|user| user.view.party);
    party.members.retain(|member| own_party(member) == Some(Some(party.id)));
    party.invited.retain(|invitee| own_party(invitee).is_some_and(|own| own != Some(party.id)));
    let parties = cx.parties_mut();
    parties.last_number = parties.last_number.max(party.id.number());
    if !party.members.is_empty() {
        for invitee in &party.invited {
            parties.invitations.get_or_default(invitee.id).push(party.id);
        }
        parties.parties.insert(party.id, party);
    }
}

fn invite(cx: &mut impl Scope, user: UserId, other: Person) -> Outcome {
    let party = party_of(cx, user)?;
    let (id, invitations) = (party.id, cx.parties().invitations(other.id));
    let invitee = cx.presence().get(other.id);
    Refusal::Offline.unless(invitee.is_some_and(|one| one.view.is_connected && one.is_listed))?;
    Refusal::AlreadyAMember.unless(!party.member_ids().contains(&other.id))?;
    if invitations.contains(&id) || cx.presence().ignores(other.id, user) {
        return DONE;
    }
    Refusal::PartyTooLarge.unless(party.people().count() < PEOPLE_MAX)?;
    Refusal::TooMany.unless(invitations.len() < INVITATIONS_PER_USER_MAX)?;
    cx.parties_mut().invitations.get_or_default(other.id).push(id);
    cx.parties_mut().edit(id).invited.push(other.clone());
    tell(cx, id, PartyEvent::Invited, other.id, &[]);
    DONE
}

fn cancel_invitation(cx: &mut impl Scope, id: PartyId, user: UserId) -> Outcome {
    cx.parties_mut().take_invitation(id, user)?;
    tell(cx, id, PartyEvent::InvitationCancelled, user, &[user]);
    DONE
}

fn add_member(cx: &mut impl Scope, id: PartyId, user: UserId) {
    let person = cx.presence().person(user);
    cx.parties_mut().edit(id).members.push(person);
    tell(cx, id, PartyEvent::Joined, user, &[]);
    presence::update_view(cx, user, Cause::Party, |view| view.party = Some(id));
}

/// Tells the members, the invitees, and the `former` ones who have just ceased to be either.
fn tell(cx: &mut impl Scope, id: PartyId, event: PartyEvent, user: UserId, former: &[UserId]) {
    let party = cx.parties().parties[&id].clone();
    let audience = Vec::from_iter(party.people().chain(former.iter().copied()));
    presence::push(cx, audience, Push::PartyChanged { party, event, user });
}
