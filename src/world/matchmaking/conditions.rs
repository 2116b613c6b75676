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
    } else if let Err(refusal) = check_can_play(cx, id, queue) {
        refusal
    } else if cx.matchmaking().search_of(id).is_some_and(|search| search.is_ordered) {
        Refusal::InAnotherMatch(person)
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

/// Whether the user could take part in one of the queue's matches now.
pub fn check_can_play(cx: &impl Scope, id: UserId, queue: usize) -> Result<(), Refusal> {
    let (rules, user) = (&cx.matchmaking().queues[queue].rules, cx.presence().user(id));
    let person = || user.view.person.clone();
    Refusal::Hosting(person()).unless(!lobbies::is_hosting_match(cx, id))?;
    Refusal::CannotPlay(person()).unless(user.can_play(rules.game))?;
    Refusal::NotPrivate(person()).unless(!rules.requires_sealing || user.has_private_connection())
}
