//! Parties: groups that queue together and play on one team.

use serde::{Deserialize, Serialize};

use crate::ids::{ConnectionId, PartyId, Person, UserId, UserKey};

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
    /// In order of joining. The first member is the leader.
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

impl PartyView {
    /// The members, then the invitees.
    pub fn people(&self) -> impl Iterator<Item = UserId> {
        self.members.iter().chain(&self.invited).map(|person| person.id)
    }

    pub fn member_ids(&self) -> Vec<UserId> {
        self.members.iter().map(|member| member.id).collect()
    }
}
