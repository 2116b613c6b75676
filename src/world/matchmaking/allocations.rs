//! From a match that everyone has accepted to a game server that a studio's allocator has given it.
//!
//! The ready check lasts until the allocator's answer is stored, so any failure leaves the players
//! in their places. From then on only the store knows the server, so it outlasts this world.

use std::time::Duration;

use muster_model::{
    Allocation, Assignment, Caller, Cancellation, CheckId, Game, GameServer, HostedMatch,
    HostedSeat, MatchId, MatchPlan, MatchRecord, Push, Refusal, Reply, RoomSeat, Timestamp, UserId,
    query,
};
use serde::{Deserialize, Serialize};

use super::{Scope, challenge, ordered, ready_checks, searches, starts};
use crate::context::{DONE, Outcome, Timer, reply};
use crate::{lobbies, presence, results, store};

/// The wait before a match with a player who has just been refused a server. It keeps an allocator
/// that refuses everything from filling the store with matches.
pub const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(2);
const TICKET_CHARACTERS: usize = 32;

/// A match that waits for its server.
#[derive(Debug, Serialize, Deserialize)]
pub struct Offer {
    check: CheckId,
    plan: MatchPlan,
    record: MatchRecord,
    hosted: HostedMatch,
    /// An answer is on its way to the store.
    is_answered: bool,
}

/// For a match whose record has been saved.
pub fn offer(cx: &mut impl Scope, check: CheckId, plan: MatchPlan, record: MatchRecord) {
    let seat = |RoomSeat { person, team }: &RoomSeat| HostedSeat {
        user: person.id,
        team: *team,
        ticket: cx.random_secret(TICKET_CHARACTERS),
    };
    let hosted = HostedMatch {
        id: record.id,
        queue: plan.queue(),
        map: plan.map.clone(),
        region: plan.region.clone(),
        settings: plan.rules.settings.clone(),
        seats: plan.seats.iter().map(seat).collect(),
    };
    let (id, time, now) = (record.id, plan.rules.allocation_time, cx.now());
    let own = cx.matchmaking_mut().edit_check(check);
    (own.offer, own.deadline) = (Some(id.number()), now + time);
    ready_checks::set_timer(cx, check, time, Timer::WithdrawOffer(check));
    let offer = Offer { check, plan, record, hosted, is_answered: false };
    cx.matchmaking_mut().offers.insert(id.number(), offer);
    // The service that asked may itself be the allocator, so it must not wait for the server.
    ordered::answer(cx, check, Ok(id));
}

/// For a ready check that has ended with no server.
pub fn withdraw(cx: &mut impl Scope, number: u32) {
    if let Some(Offer { record, .. }) = cx.matchmaking_mut().offers.remove(&number) {
        results::save_end(cx, MatchRecord { ladder: None, ..record });
    }
}

/// Lists the oldest matches that wait, and whose number is above `after`.
pub fn list_allocations(cx: &mut impl Scope, from: Caller, after: u32) -> Outcome {
    // After a restore from a backup, the allocator is ahead of the numbers.
    let after = if after > results::last_match_number(cx) { 0 } else { after };
    let state = cx.matchmaking();
    let waiting = state.offers.range(after.saturating_add(1)..).filter(|(_, one)| !one.is_answered);
    let waiting = Vec::from_iter(waiting.take(Allocation::PER_PAGE).map(|(_, offer)| {
        (offer.hosted.clone(), cx.clock() + (state.checks[&offer.check].deadline - cx.now()))
    }));
    if waiting.is_empty() {
        return reply(Reply::Allocations(Vec::new()));
    }
    let users = waiting.iter().flat_map(|(hosted, _)| &hosted.seats).map(|seat| seat.user);
    store::ask(cx, from, query::ExternalPlayers(users.collect()), |_, players| {
        let mut players = players.into_iter();
        let describe = |(hosted, expires_at): (HostedMatch, _)| {
            let players = players.by_ref().take(hosted.seats.len()).collect();
            Allocation { hosted, players, expires_at }
        };
        reply(Reply::Allocations(waiting.into_iter().map(describe).collect()))
    })
}

fn find(cx: &mut impl Scope, id: MatchId) -> Option<&mut Offer> {
    cx.matchmaking_mut().offers.get_mut(&id.number()).filter(|offer| offer.hosted.id == id)
}

pub fn assign_server(
    cx: &mut impl Scope,
    from: Caller,
    id: MatchId,
    server: GameServer,
) -> Outcome {
    server.check()?;
    let Some(offer) = find(cx, id) else { return confirm(cx, from, id, server) };
    Refusal::Busy.unless(!offer.is_answered)?;
    let assignment = Assignment { hosted: offer.hosted.clone(), server };
    let saving = query::AssignServer(assignment.clone());
    let outcome = store::try_ask(cx, from, saving, move |cx, result| {
        find(cx, id).into_iter().for_each(|offer| offer.is_answered = false);
        let is_stored = result.or(Err(Refusal::Storage))?;
        match find(cx, id).filter(|_| is_stored) {
            Some(_) => complete(cx, &assignment),
            // The offer may have run out meanwhile, but only the store can say that it is off.
            None => return confirm(cx, from, id, assignment.server),
        }
        DONE
    });
    find(cx, id).into_iter().for_each(|offer| offer.is_answered = matches!(outcome, Ok(None)));
    outcome
}

fn complete(cx: &mut impl Scope, assignment: &Assignment) {
    let id = assignment.hosted.id;
    let Some(Offer { check, plan, .. }) = cx.matchmaking_mut().offers.remove(&id.number()) else {
        return;
    };
    let check = starts::end_searches(cx, check, &plan.seats);
    for user in plan.users() {
        lobbies::leave(cx, user);
        tell(cx, assignment, user);
    }
    challenge::take_table(cx, &check, id, plan);
}

/// For an allocator that repeats its answer. The world that stored it may have ended before it told
/// the players, so they are told again.
fn confirm(cx: &mut impl Scope, from: Caller, id: MatchId, server: GameServer) -> Outcome {
    store::ask(cx, from, query::FindAssignment(id), move |cx, found| {
        // Players who have moved on may have played it first, so it stands until it has a result.
        let (assignment, users) = found.ok_or(Refusal::CalledOff)?;
        Refusal::OtherServer.unless(assignment.server == server)?;
        send_late(cx, &assignment, users);
        DONE
    })
}

/// For players who may have been put back in their queues, although their match has a server.
fn send_late(cx: &mut impl Scope, assignment: &Assignment, users: Vec<UserId>) {
    for user in users {
        searches::drop_search(cx, user);
        tell(cx, assignment, user);
    }
}

/// For a search that was in a ready check when the last world ended. That world may have stored its
/// match's server, and told nobody.
pub fn recover(cx: &mut impl Scope, users: Vec<UserId>, since: Timestamp) {
    if cx.rules().has_hosted_queue() {
        store::submit(cx, query::AssignmentOf { users: users.clone(), since }, move |cx, found| {
            found.into_iter().flatten().for_each(|found| send_late(cx, &found, users.clone()));
        });
    }
}

/// Asks for a match that any of these users is playing.
pub fn running_match(cx: &impl Scope, users: Vec<UserId>) -> query::AssignmentOf {
    query::AssignmentOf {
        users,
        since: Timestamp(cx.clock().0 - Assignment::LIFE.as_secs() as i64),
    }
}

pub fn refuse_match(cx: &mut impl Scope, id: MatchId) -> Outcome {
    let offer = find(cx, id).ok_or(Refusal::NotWaitingForServer)?;
    Refusal::Busy.unless(!offer.is_answered)?;
    let check = offer.check;
    ready_checks::cancel(cx, check, Cancellation::HostFailed);
    DONE
}

/// For a user who has logged in.
pub fn repeat_server(cx: &mut impl Scope, user: UserId) {
    if cx.rules().has_hosted_queue() && cx.presence().user(user).can_play(Game::Service) {
        store::submit(cx, running_match(cx, vec![user]), move |cx, found| {
            found.into_iter().flatten().for_each(|assignment| tell(cx, &assignment, user));
        });
    }
}

/// For a user who has no seat in a room, and asks where their match is.
pub fn rejoin(cx: &mut impl Scope, from: Caller, user: UserId) -> Outcome {
    Refusal::NoMatch.unless(cx.rules().has_hosted_queue())?;
    store::ask(cx, from, running_match(cx, vec![user]), move |cx, found| {
        tell(cx, &found.ok_or(Refusal::NoMatch)?, user);
        DONE
    })
}

fn tell(cx: &mut impl Scope, assignment: &Assignment, user: UserId) {
    if let Some(ticket) = assignment.ticket_of(user) {
        presence::push(cx, [user], Push::ServerTicket(Box::new(ticket)));
    }
}

pub fn withdraw_offer(cx: &mut impl Scope, check: CheckId) {
    let number = cx.matchmaking().checks[&check].offer;
    tracing::warn!(number, "a match was called off: no allocator answered");
    ready_checks::cancel(cx, check, Cancellation::NoHost);
}
