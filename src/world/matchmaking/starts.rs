//! From a match that everyone has accepted to the place where it is played.

use std::time::Duration;

use muster_model::{Cancellation, CheckId, MatchHost, MatchPlan, MatchRecord, QueueExit, RoomSeat};

use super::host_choice::NoHost;
use super::ready_checks::ReadyCheck;
use super::searches::Leaving;
use super::{
    Scope, allocations, challenge, host_choice, launches, ordered, preferences, ready_checks,
    searches, statistics,
};
use crate::context::{Event, Timer};
use crate::{lobbies, results, rooms};

const AUTOHOST_RETRY: Duration = Duration::from_secs(1);

/// Starts the match, or hands it to an autohost or an allocator, or waits for one.
pub fn seek_host(cx: &mut impl Scope, id: CheckId) {
    let ReadyCheck { queue, deadline, ref reservation, .. } = cx.matchmaking().checks[&id];
    let (rules, seats) = (cx.matchmaking().queues[queue].rules.clone(), seats_of(cx, id));
    if let Some(automatch) = reservation.clone() {
        end_searches(cx, id, &seats);
        return cx.emit(Event::PolledMatchAccepted(automatch));
    } else if rules.host == MatchHost::Service && take_excuses(cx, id) {
        let pause = allocations::PAUSE_AFTER_REFUSAL;
        return ready_checks::set_timer(cx, id, pause, Timer::SeekHost(id));
    } else if rules.host != MatchHost::Autohost {
        let plan = draw_plan(cx, queue, seats);
        return start(cx, id, plan);
    }
    let players = Vec::from_iter(seats.iter().map(|seat| seat.person.id));
    match host_choice::choose(cx, &rules.autohosts, &players) {
        Ok(battle) => {
            let plan = draw_plan(cx, queue, seats);
            launches::begin(cx, id, battle, plan);
        }
        Err(lack) if deadline <= cx.now() => {
            tracing::warn!(queue = &*rules.name, "a match was called off: {lack}");
            match lack {
                // A player whom no host takes would keep one opponent after another from playing.
                NoHost::NoneFor(unwanted) => {
                    ready_checks::fail(cx, id, &unwanted, &[], QueueExit::TurnedAway)
                }
                _ => ready_checks::cancel(cx, id, Cancellation::NoHost),
            }
        }
        Err(_) => ready_checks::set_timer(cx, id, AUTOHOST_RETRY, Timer::SeekHost(id)),
    }
}

/// The roster is stored before anyone is told, so that a crash cannot lose a match that is being
/// played. The ready check lasts until then.
fn start(cx: &mut impl Scope, id: CheckId, plan: MatchPlan) {
    let record = lobbies::draft_queued_record(cx, &plan);
    results::save_record(cx, record.clone(), move |cx| {
        // A login repeats a room's ticket and a server's address, but not a lobby's start.
        if plan.rules.host == MatchHost::Player
            && cx.matchmaking().checks.contains_key(&id)
            && plan.seats.iter().any(|seat| !cx.presence().is_reachable(seat.person.id))
        {
            ready_checks::cancel(cx, id, Cancellation::Server);
        }
        if cx.nodes().has_stopped() || !cx.matchmaking().checks.contains_key(&id) {
            return results::save_end(cx, MatchRecord { ladder: None, ..record });
        } else if plan.rules.host == MatchHost::Service {
            return allocations::offer(cx, id, plan, record);
        }
        ordered::answer(cx, id, Ok(record.id));
        let (check, match_id) = (end_searches(cx, id, &plan.seats), record.id);
        match plan.rules.host {
            MatchHost::Player => lobbies::start_player_hosted_match(cx, &plan, record),
            _ => rooms::open(cx, &plan, record),
        }
        challenge::take_table(cx, &check, match_id, plan);
    });
}

/// Returns whether a host has failed any of the check's searches since they were last sent to one.
pub fn take_excuses(cx: &mut impl Scope, id: CheckId) -> bool {
    let (state, mut has_any) = (cx.matchmaking_mut(), false);
    for leader in state.checks[&id].teams.concat() {
        has_any |= std::mem::take(&mut state.edit_search(leader).is_excused);
    }
    has_any
}

/// For a match that is now certain to be played.
pub fn end_searches(cx: &mut impl Scope, id: CheckId, seats: &[RoomSeat]) -> ReadyCheck {
    let check = ready_checks::take(cx, id);
    statistics::tally_match(cx, check.queue, &check.teams);
    for &leader in check.teams.iter().flatten() {
        searches::leave_entries(cx, leader, |_| true, Leaving::MatchedIn(check.queue));
    }
    for RoomSeat { person, team } in seats {
        rooms::forfeit_seat(cx, person.id);
        challenge::leave_tables(cx, person.id, |_| true);
        let opponents = seats.iter().filter(|other| other.team != *team).map(|one| one.person.id);
        cx.matchmaking_mut().players.get_or_default(person.id).last_opponents = opponents.collect();
    }
    check
}

/// Chooses the map and the region.
pub fn draw_plan(cx: &mut impl Scope, queue: usize, seats: Vec<RoomSeat>) -> MatchPlan {
    let rules = cx.matchmaking().queues[queue].rules.clone();
    let players = seats.iter().map(|seat| &cx.matchmaking().player(seat.person.id).preferences);
    let players = Vec::from_iter(players);
    let (maps, region) =
        (preferences::best_maps(&rules, &players), preferences::best_region(&rules, &players));
    let map = cx.random_choice(&maps).cloned().unwrap_or_default();
    MatchPlan { rules, map, region, seats }
}

pub fn seats_of(cx: &impl Scope, id: CheckId) -> Vec<RoomSeat> {
    let mut seats = Vec::new();
    for (team, leaders) in (0..=u8::MAX).zip(&cx.matchmaking().checks[&id].teams) {
        let members = leaders.iter().flat_map(|leader| &cx.matchmaking().searches[leader].members);
        seats.extend(members.map(|&id| RoomSeat { person: cx.presence().person(id), team }));
    }
    seats
}
