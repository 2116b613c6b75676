//! Winner-stays queues. The first two in line play, and the loser goes to the back. There is no
//! pool, because the order of the line decides everything.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use muster_model::pairing::Obstacle;
use muster_model::{
    Age, Case, MatchId, MatchOutcome, MatchPlan, Person, Push, Refusal, Reply, ResultState,
    RoomSeat, UserId, WaitReason, WinnerStaysView,
};
use serde::{Deserialize, Serialize};
use serde_with::As;
use serde_with::rust::double_option;

use super::queues::MeanTime;
use super::ready_checks::ReadyCheck;
use super::searches::Position;
use super::{Scope, queues, ready_checks, searches};
use crate::context::{Outcome, Timer, TimerKey, reply};
use crate::{lobbies, presence};

/// How much of a line is shown, and searched for two players of one version.
const HEAD_LENGTH: usize = 100;
/// A match that never ends must not hold up the line for ever.
const TABLE_TIME_MAX: Duration = Duration::from_hours(3);

#[derive(Debug, Serialize, Deserialize)]
pub struct Line {
    /// The leader and the version of each search that is not in a ready check.
    pub waiting: BTreeMap<Position, (UserId, u64)>,
    /// A table is the right to run one match. A ready check or a match takes one.
    free_tables: usize,
    table_count: usize,
    match_time: MeanTime,
    is_review_due: bool,
}

/// A match of a winner-stays queue, until its players return to the line.
#[derive(Serialize, Deserialize)]
pub struct Table {
    queue: usize,
    /// The leader of each team, until someone on that team leaves the queue.
    stayers: Vec<Option<UserId>>,
    players: Vec<RoomSeat>,
    #[serde(with = "As::<Age>")]
    since: Instant,
    expiry: TimerKey,
    /// Set once there is a result, which may name no winner.
    #[serde(default, skip_serializing_if = "Option::is_none", with = "double_option")]
    winner: Option<Option<i32>>,
    is_over: bool,
}

impl Line {
    pub fn new(table_count: u8) -> Self {
        let (table_count, (waiting, match_time)) = (table_count.into(), Default::default());
        Self { waiting, free_tables: table_count, table_count, match_time, is_review_due: false }
    }

    /// Why the search at this position waits, and for about how much longer.
    pub fn outlook(&self, position: Position) -> (WaitReason, Option<Duration>) {
        if self.free_tables == 0 {
            let ahead = self.waiting.range(..position).count();
            let matches = (ahead / self.table_count + 1) as u32;
            (WaitReason::InLine { ahead }, self.match_time.0.map(|time| time * matches))
        } else if self.waiting.len() > 1 {
            (WaitReason::Pool(Obstacle::Version), None)
        } else {
            (WaitReason::Pool(Obstacle::TooFewPlayers { missing: 1 }), None)
        }
    }

    /// The searches that could be matched now.
    pub fn head(&self) -> impl Iterator<Item = &(UserId, u64)> + Clone {
        self.waiting.values().take(if self.free_tables > 0 { HEAD_LENGTH } else { 0 })
    }

    /// The first search that has an opponent, with the first opponent that it does not avoid.
    fn next_pair(&self, avoid: impl Fn(UserId, UserId) -> bool) -> Option<[UserId; 2]> {
        self.head().enumerate().find_map(|(index, &(first, version))| {
            let opponents = self.head().skip(index + 1).filter(|other| other.1 == version);
            Some([first, opponents.min_by_key(|other| avoid(first, other.0))?.0])
        })
    }
}

fn line_mut(cx: &mut impl Scope, queue: usize) -> Option<&mut Line> {
    cx.matchmaking_mut().queues[queue].line.as_mut()
}

/// The review runs by a timer, so that whatever is changing the line has finished first.
pub fn plan_review(cx: &mut impl Scope, queue: usize) {
    if line_mut(cx, queue).is_some_and(|line| !std::mem::replace(&mut line.is_review_due, true)) {
        cx.after(Duration::ZERO, Timer::ReviewLine(queue));
    }
}

pub fn review_line(cx: &mut impl Scope, queue: usize) {
    loop {
        let avoid = |a, b| cx.presence().ignores(a, b) || cx.presence().ignores(b, a);
        let line = cx.matchmaking().queues[queue].line.as_ref();
        let pair =
            line.filter(|_| cx.nodes().can_start_matches()).and_then(|own| own.next_pair(avoid));
        let Some(line) = line_mut(cx, queue) else { return };
        line.is_review_due = false;
        let Some(pair) = pair else { return };
        line.free_tables -= 1;
        ready_checks::open(cx, queue, pair.map(|leader| vec![leader]).into());
    }
}

pub fn free_table(cx: &mut impl Scope, queue: usize) {
    line_mut(cx, queue).into_iter().for_each(|line| line.free_tables += 1);
    plan_review(cx, queue);
}

/// For any match that starts. A winner-stays queue takes its players back afterwards.
pub fn take_table(cx: &mut impl Scope, check: &ReadyCheck, id: MatchId, plan: MatchPlan) {
    if plan.rules.challenge.is_some() {
        let table = Table {
            queue: check.queue,
            stayers: check.teams.concat().into_iter().map(Some).collect(),
            players: plan.seats,
            since: cx.now(),
            expiry: cx.after(TABLE_TIME_MAX, Timer::ClearTable(id)),
            winner: None,
            is_over: false,
        };
        cx.matchmaking_mut().tables.insert(id, table);
    }
}

/// The user's team will not return to the lines that `is_left` picks after its match.
pub fn leave_tables(cx: &mut impl Scope, user: UserId, is_left: impl Fn(usize) -> bool) {
    for table in cx.matchmaking_mut().tables.values_mut().filter(|table| is_left(table.queue)) {
        if let Some(seat) = table.players.iter().find(|seat| seat.person.id == user) {
            table.stayers[usize::from(seat.team)] = None;
        }
    }
}

/// The line waits for a result only as long as a claim that is made now would take.
pub fn note_match_over(cx: &mut impl Scope, id: MatchId) {
    let Some(table) = cx.matchmaking().tables.get(&id) else { return };
    let (old, claim_time) = (table.expiry, cx.rules().claim_wait + Duration::from_secs(5));
    let wait = if table.winner.is_some() { Duration::ZERO } else { claim_time };
    cx.cancel(Some(old));
    let expiry = cx.after(wait, Timer::ClearTable(id));
    cx.matchmaking_mut()
        .tables
        .entry(id)
        .and_modify(|own| (own.is_over, own.expiry) = (true, expiry));
}

/// The line waits for the match's end if the losers have not reported, since they may still be
/// playing, or if a player hosts it, since a host cannot queue.
pub fn note_result(cx: &mut impl Scope, case: &Case) {
    let table = cx.matchmaking_mut().tables.get_mut(&case.match_id);
    let Some(table) = table.filter(|_| case.state != ResultState::Claimed) else { return };
    table.winner = Some(case.decision().and_then(MatchOutcome::winner));
    let (host, is_over) = (table.players[0].person.id, table.is_over);
    let is_hosting = cx.presence().get(host).is_some() && lobbies::is_hosting_match(cx, host);
    let is_bare_claim = case.state == ResultState::Settled
        && case.decision().is_some_and(|outcome| !case.is_confirmed(outcome));
    if is_over || !is_hosting && !is_bare_claim {
        clear_table(cx, case.match_id);
    }
}

/// With no winner, both teams go to the back of the line.
pub fn clear_table(cx: &mut impl Scope, id: MatchId) {
    let Some(table) = cx.matchmaking_mut().tables.remove(&id) else { return };
    let (queue, length) = (table.queue, cx.now() - table.since);
    cx.cancel(Some(table.expiry));
    line_mut(cx, queue).into_iter().for_each(|line| line.match_time.note(length));
    free_table(cx, queue);
    for (team, leader) in (0..).zip(table.stayers) {
        if let Some(leader) = leader.filter(|&leader| cx.presence().is_reachable(leader))
            && let Ok(members) = searches::join(cx, leader, queue, table.winner == Some(Some(team)))
        {
            presence::push(cx, members, Push::Requeued(cx.matchmaking().queues[queue].reference()));
        }
    }
}

/// A table keeps its players' names after they have left, so an erasure must replace them.
pub fn rename(cx: &mut impl Scope, person: &Person) {
    let seats = cx.matchmaking_mut().tables.values_mut().flat_map(|table| &mut table.players);
    seats.filter(|seat| seat.person.id == person.id).for_each(|seat| seat.person = person.clone());
}

pub fn describe(cx: &impl Scope, index: usize) -> Outcome {
    let (queue, ladder) = (&cx.matchmaking().queues[index], queues::ladder_of(cx, index));
    let line = queue.line.as_ref().ok_or(Refusal::NoChallenge)?;
    let with_streak = |person: Person| {
        let streak = ladder.map_or(0, |ladder| ladder.standing(person.id).streak);
        (person, streak.max(0) as u32)
    };
    let tables = cx.matchmaking().tables.values().filter(|table| table.queue == index);
    let playing = tables.flat_map(|table| &table.players).map(|seat| seat.person.clone());
    let waiting = line.waiting.values().map(|&(leader, _)| cx.presence().person(leader));
    reply(Reply::Challenge(WinnerStaysView {
        queue: queue.reference(),
        playing: playing.map(with_streak).collect(),
        line: waiting.take(HEAD_LENGTH).map(with_streak).collect(),
    }))
}
