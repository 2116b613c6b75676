//! Who may join a queue.

use muster_model::{Conditions, Refusal, UserId};

use super::{Scope, queues};
use crate::{lobbies, parties, penalties};

/// Returns those whom `leader` would take into the queue. It is the whole party, or nobody.
pub fn admit_party(cx: &impl Scope, leader: UserId, queue: usize) -> Result<Vec<UserId>, Refusal> {
    let members = parties::members_with(cx, leader);
    let (fewest, most) = cx.matchmaking().queues[queue].rules.party_sizes.clone().into_inner();
    Refusal::NotLeader.unless(members[0] == leader)?;
    Refusal::PartyTooLarge.unless(members.len() <= most.into())?;
    Refusal::PartyTooSmall(fewest).unless(members.len() >= fewest.into())?;
    members.iter().try_for_each(|&member| admit_member(cx, member, leader, queue))?;
    Ok(members)
}

fn admit_member(cx: &impl Scope, id: UserId, leader: UserId, queue: usize) -> Result<(), Refusal> {
    let (rules, member) = (&cx.matchmaking().queues[queue].rules, cx.presence().user(id));
    let Conditions { rating_min, rating_max, clan_only, role, .. } = rules.conditions;
    let ratings = rating_min.unwrap_or(f64::MIN)..=rating_max.unwrap_or(f64::MAX);
    let rating = queues::ladder_of(cx, queue).map(|ladder| ladder.standing(id).rating);
    let version = |user| cx.matchmaking().player(user).preferences.version;
    let person = member.view.person.clone();
    Err(if let Some(until) = penalties::penalised_until(cx, id) {
        Refusal::Penalised { person, until }
    } else if lobbies::is_hosting_match(cx, id) {
        Refusal::Hosting(person)
    } else if !member.can_play(rules.game) {
        Refusal::CannotPlay(person)
    } else if rules.requires_sealing && !member.has_private_connection() {
        Refusal::NotPrivate(person)
    } else if version(id) != version(leader) {
        Refusal::OtherVersion(person)
    } else if rating.is_some_and(|rating| !ratings.contains(&rating)) {
        Refusal::RatingOutOfRange(person)
    } else if clan_only && (member.clan.is_none() || member.clan != cx.presence().user(leader).clan)
    {
        Refusal::NotInClan(person)
    } else if role.is_some_and(|role| !member.roles.has(role)) {
        Refusal::LacksRole(person)
    } else {
        return Ok(());
    })
}
