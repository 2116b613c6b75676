//! Winner-stays queues. The first two in line play, and the loser goes to the back. There is no
//! pool, because the order of the line decides everything.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::queues::{MeanTime, QueueRef};
use super::searches::Position;
use super::waits::WaitReason;
use crate::alarms::{Alarm, AlarmKey};
use crate::ids::{MatchId, Person, UserId};
use crate::output::{Push, Reply};
use crate::pairing::Obstacle;
use crate::refusal::Refusal;
use crate::results::{Case, MatchOutcome, ResultState};
use crate::world::{Outcome, World};

/// How much of a line is shown, and searched for two of one version.
const HEAD_LENGTH: usize = 100;
/// A match that never ends must not hold up the line for ever.
const TABLE_TIME_MAX: Duration = Duration::from_hours(3);

#[derive(Debug)]
pub(super) struct Line {
    /// The leader and the version of each search that is not in a ready check.
    pub waiting: BTreeMap<Position, (UserId, u64)>,
    table_count: usize,
    /// By a ready check or a match.
    pub tables_taken: usize,
    match_time: MeanTime,
    is_review_due: bool,
}

/// A match of a winner-stays queue, until its players return to the line.
pub(super) struct Table {
    queue: usize,
    /// The leader of each team, until someone on it leaves the queue.
    stayers: Vec<Option<UserId>>,
    players: Vec<(Person, u8)>,
    since: Instant,
    alarm: AlarmKey,
    /// Set once there is a result, which may name no winner.
    winner: Option<Option<i32>>,
    is_over: bool,
}

/// Each player comes with their wins in a row. The line shows only the leaders of parties.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChallengeView {
    pub queue: QueueRef,
    pub playing: Vec<(Person, u32)>,
    pub line: Vec<(Person, u32)>,
}

impl Line {
    pub fn new(table_count: u8) -> Self {
        Self {
            waiting: BTreeMap::new(),
            table_count: table_count.into(),
            tables_taken: 0,
            match_time: MeanTime::default(),
            is_review_due: false,
        }
    }

    /// Each match takes one from the line.
    pub fn prospect(&self, position: Position) -> (WaitReason, Option<Duration>) {
        if !self.has_free_table() {
            let ahead = self.waiting.range(..position).count();
            let matches = (ahead / self.table_count + 1) as u32;
            (WaitReason::InLine { ahead }, self.match_time.get().map(|time| time * matches))
        } else if self.waiting.len() > 1 {
            (WaitReason::Pool(Obstacle::Version), None)
        } else {
            (WaitReason::Pool(Obstacle::TooFewPlayers { missing: 1 }), None)
        }
    }

    fn has_free_table(&self) -> bool {
        self.tables_taken < self.table_count
    }

    /// The first who has an opponent, and the first of those with whom they are on good terms.
    fn next_pair(&self, are_estranged: impl Fn(UserId, UserId) -> bool) -> Option<[UserId; 2]> {
        let head = self.waiting.values().take(if self.has_free_table() { HEAD_LENGTH } else { 0 });
        head.clone().enumerate().find_map(|(index, &(first, version))| {
            let opponents = head.clone().skip(index + 1).filter(|other| other.1 == version);
            Some([first, opponents.min_by_key(|other| are_estranged(first, other.0))?.0])
        })
    }
}

impl World {
    /// By an alarm, so that whatever is changing the line has finished first.
    pub(super) fn review_line(&mut self, queue: usize) {
        if let Some(line) = &mut self.matchmaking.queues[queue].line
            && !std::mem::replace(&mut line.is_review_due, true)
        {
            self.alarms.set(self.now, Alarm::LineMoved(queue));
        }
    }

    pub(crate) fn advance_line(&mut self, queue: usize) {
        let makes_matches = self.makes_matches();
        while let Some(line) = &mut self.matchmaking.queues[queue].line {
            line.is_review_due = false;
            if !makes_matches {
                return;
            }
            let ignores = |one, other| self.presence.ignores(one, other);
            let Some(pair) = line.next_pair(|a, b| ignores(a, b) || ignores(b, a)) else { return };
            line.tables_taken += 1;
            self.open_ready_check(queue, pair.map(|leader| vec![leader]).into());
        }
    }

    pub(super) fn free_table(&mut self, queue: usize) {
        if let Some(line) = &mut self.matchmaking.queues[queue].line {
            line.tables_taken -= 1;
            self.review_line(queue);
        }
    }

    pub(super) fn has_opponent_in_line(&self, queue: usize, version: u64) -> bool {
        self.matchmaking.queues[queue].line.as_ref().is_some_and(|line| {
            line.has_free_table()
                && line.waiting.values().take(HEAD_LENGTH).any(|other| other.1 == version)
        })
    }

    pub(super) fn seat_at_table(
        &mut self,
        queue: usize,
        match_id: MatchId,
        leaders: Vec<UserId>,
        players: Vec<(Person, u8)>,
    ) {
        let alarm = self.alarms.set(self.now + TABLE_TIME_MAX, Alarm::TableExpired(match_id));
        let stayers = leaders.into_iter().map(Some).collect();
        self.matchmaking.tables.insert(
            match_id,
            Table { queue, stayers, players, since: self.now, alarm, winner: None, is_over: false },
        );
    }

    /// The user's team will not return to those lines after its match.
    pub(super) fn leave_tables(&mut self, user: UserId, is_left: impl Fn(usize) -> bool) {
        for table in self.matchmaking.tables.values_mut().filter(|table| is_left(table.queue)) {
            if let Some(&(_, team)) = table.players.iter().find(|(person, _)| person.id == user) {
                table.stayers[usize::from(team)] = None;
            }
        }
    }

    /// The line waits for a result only as long as a claim made now would take.
    pub(crate) fn note_match_over(&mut self, match_id: MatchId) {
        if let Some(table) = self.matchmaking.tables.get_mut(&match_id) {
            table.is_over = true;
            let claim_time = self.rules.claim_wait + Duration::from_secs(5);
            let wait = if table.winner.is_some() { Duration::ZERO } else { claim_time };
            let alarm = self.alarms.set(self.now + wait, Alarm::TableExpired(match_id));
            self.alarms.cancel(Some(std::mem::replace(&mut table.alarm, alarm)));
        }
    }

    /// The line waits for the match's end if the losers have not spoken, since they may still be
    /// playing, or if a player hosts it, since a host cannot queue.
    pub(crate) fn note_result(&mut self, case: &Case) {
        let table = self.matchmaking.tables.get_mut(&case.match_id);
        let Some(table) = table.filter(|_| case.state != ResultState::Claimed) else { return };
        table.winner = Some(case.decision().and_then(MatchOutcome::winner));
        let (host, is_over) = (table.players[0].0.id, table.is_over);
        let is_hosting = self.presence.get(host).is_some() && self.is_hosting_match(host);
        let is_bare_claim = case.state == ResultState::Settled
            && case.decision().is_some_and(|outcome| !case.is_confirmed(outcome));
        if is_over || !is_hosting && !is_bare_claim {
            self.clear_table(case.match_id);
        }
    }

    /// With no winner, both teams go to the back.
    pub(crate) fn clear_table(&mut self, match_id: MatchId) {
        let Some(table) = self.matchmaking.tables.remove(&match_id) else { return };
        let Table { queue, stayers, since, alarm, winner, .. } = table;
        self.alarms.cancel(Some(alarm));
        if let Some(line) = &mut self.matchmaking.queues[queue].line {
            line.match_time.note(self.now - since);
        }
        self.free_table(queue);
        for (team, leader) in (0..).zip(stayers) {
            let Some(leader) = leader.filter(|&leader| self.presence.is_reachable(leader)) else {
                continue;
            };
            if let Ok(members) = self.join_queue(leader, queue, winner == Some(Some(team))) {
                self.push(members, Push::Requeued(self.matchmaking.queues[queue].reference()));
            }
        }
    }

    /// A table keeps its players' names after they have left.
    pub(crate) fn rename_at_tables(&mut self, person: &Person) {
        let players = self.matchmaking.tables.values_mut().flat_map(|table| &mut table.players);
        players.filter(|(old, _)| old.id == person.id).for_each(|(old, _)| *old = person.clone());
    }

    pub(super) fn describe_challenge(&self, index: usize) -> Outcome {
        let (queue, ladder) = (&self.matchmaking.queues[index], self.ladder_of(index));
        let line = queue.line.as_ref().ok_or(Refusal::NoChallenge)?;
        let with_streak = |person: Person| {
            let streak = ladder.map_or(0, |ladder| ladder.standing(person.id).streak);
            (person, streak.max(0) as u32)
        };
        let tables = self.matchmaking.tables.values().filter(|table| table.queue == index);
        let playing = tables.flat_map(|table| &table.players).map(|(person, _)| person.clone());
        let waiting = line.waiting.values().map(|&(leader, _)| self.presence.person(leader));
        Ok(Reply::Challenge(ChallengeView {
            queue: queue.reference(),
            playing: playing.map(with_streak).collect(),
            line: waiting.take(HEAD_LENGTH).map(with_streak).collect(),
        })
        .into())
    }
}
