//! Who may join a queue.

use serde::{Deserialize, Serialize};

use crate::accounts::Role;
use crate::ids::UserId;
use crate::refusal::Refusal;
use crate::world::World;

/// As the configuration spells them. They are checked on joining.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Conditions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rating_min: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rating_max: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub party_size_min: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub party_size_max: Option<u8>,
    /// A player or party that does not fill a team may join.
    pub partial_teams: bool,
    /// Everyone needs a clan tag, and a party's must all be the same.
    pub clan_only: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
}

impl Default for Conditions {
    fn default() -> Self {
        Self {
            rating_min: None,
            rating_max: None,
            party_size_min: None,
            party_size_max: None,
            partial_teams: true,
            clan_only: false,
            role: None,
        }
    }
}

impl World {
    /// Returns those whom `leader` would take into the queue: the whole party, or nobody.
    pub(super) fn admit_party(&self, leader: UserId, queue: usize) -> Result<Vec<UserId>, Refusal> {
        let members = self.searchers_with(leader);
        let sizes = &self.matchmaking.queues[queue].rules.party_sizes;
        Refusal::NotLeader.unless(members[0] == leader)?;
        Refusal::PartyTooLarge.unless(members.len() <= usize::from(*sizes.end()))?;
        Refusal::PartyTooSmall(*sizes.start())
            .unless(members.len() >= usize::from(*sizes.start()))?;
        members.iter().try_for_each(|&member| self.admit_member(member, leader, queue))?;
        Ok(members)
    }

    fn admit_member(&self, id: UserId, leader: UserId, queue: usize) -> Result<(), Refusal> {
        let rules = &self.matchmaking.queues[queue].rules;
        let (member, leader) = (self.presence.user(id), self.presence.user(leader));
        let Conditions { rating_min, rating_max, clan_only, role, .. } = rules.conditions;
        let is_in_range = self.ladder_of(queue).is_none_or(|ladder| {
            (rating_min.unwrap_or(f64::MIN)..=rating_max.unwrap_or(f64::MAX))
                .contains(&ladder.standing(id).rating)
        });
        let person = member.view.person.clone();
        Err(if let Some(until) = self.penalty_of(id) {
            Refusal::Penalised { person, until }
        } else if self.is_hosting_match(id) {
            Refusal::Hosting(person)
        } else if !member.can_play(rules.game) {
            Refusal::CannotPlay(person)
        } else if member.preferences.version != leader.preferences.version {
            Refusal::OtherVersion(person)
        } else if !is_in_range {
            Refusal::RatingOutOfRange(person)
        } else if clan_only && (member.clan.is_none() || member.clan != leader.clan) {
            Refusal::NotInClan(person)
        } else if role.is_some_and(|role| !member.roles.has(role)) {
            Refusal::LacksRole(person)
        } else {
            return Ok(());
        })
    }
}
