//! How the queues are doing, for the operator and for the simulator.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use muster_model::{
    Arrival, Caller, QueueKey, QueueOverview, QueueStatistics, Reply, SkillBand, UserId, query,
};
use serde::{Deserialize, Serialize};

use super::queues::Queue;
use super::searches::{Entry, Search};
use super::{Matchmaking, Scope, queues};
use crate::context::Outcome;
use crate::store;

const BAND_POINTS: f64 = 200.0;
const RECENT_TICKETS_MAX: usize = 1000;
const LONGEST_SHOWN: usize = 20;
/// An arrival's points are rounded to this, since an exact rating could be looked up on the ladder.
const ARRIVAL_POINTS_STEP: f64 = 10.0;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    matches: u64,
    tickets: u64,
    seconds_waited: f64,
    matched_within: [u64; QueueStatistics::WAIT_BOUNDS_SECONDS.len()],
    recent: VecDeque<MatchedTicket>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct MatchedTicket {
    points: f64,
    seconds: f64,
    gap: f64,
}

impl Queue {
    fn statistics(&self) -> QueueStatistics {
        let Tally { matches, tickets, seconds_waited, matched_within, .. } = self.tally;
        let (name, players) = (self.rules.name.clone(), self.players);
        QueueStatistics {
            name,
            players,
            matches,
            tickets_matched: tickets,
            seconds_waited,
            matched_within,
        }
    }
}

impl Matchmaking {
    pub fn searching_count(&self) -> usize {
        self.leaders.len()
    }

    pub fn statistics(&self) -> Vec<QueueStatistics> {
        self.listed.iter().map(|&index| self.queues[index].statistics()).collect()
    }
}

/// Takes the leaders on each team of a match that is about to start.
pub fn tally_match(cx: &mut impl Scope, queue: usize, teams: &[Vec<UserId>]) {
    let members = |leader| &cx.matchmaking().searches[leader].members;
    let strengths = Vec::from_iter(teams.iter().map(|leaders| {
        mean_points(cx, queue, &Vec::from_iter(leaders.iter().flat_map(members).copied()))
    }));
    let extreme = |pick: fn(f64, f64) -> f64| strengths.iter().copied().reduce(pick).unwrap_or(0.0);
    let gap = extreme(f64::max) - extreme(f64::min);
    for leader in teams.iter().flatten() {
        let search = &cx.matchmaking().searches[leader];
        if search.is_ordered {
            continue;
        }
        let waited = search.entry(queue).map_or(Duration::ZERO, |entry| cx.now() - entry.since);
        let (points, seconds) = (mean_points(cx, queue, &search.members), waited.as_secs_f64());
        let Queue { tally, mean_wait, .. } = &mut cx.matchmaking_mut().queues[queue];
        mean_wait.note(waited);
        (tally.tickets, tally.seconds_waited) = (tally.tickets + 1, tally.seconds_waited + seconds);
        let buckets = tally.matched_within.iter_mut().zip(QueueStatistics::WAIT_BOUNDS_SECONDS);
        buckets.for_each(|(count, bound)| *count += u64::from(seconds <= bound));
        if tally.recent.len() == RECENT_TICKETS_MAX {
            tally.recent.pop_front();
        }
        tally.recent.push_back(MatchedTicket { points, seconds, gap });
    }
    cx.matchmaking_mut().queues[queue].tally.matches += 1;
}

pub fn describe_queues(cx: &impl Scope, skipped_tickets: usize) -> Vec<QueueOverview> {
    let Matchmaking { queues, listed, searches, .. } = cx.matchmaking();
    let mut waiting = vec![Vec::new(); queues.len()];
    for Search { members, entries, .. } in searches.values() {
        for &Entry { queue, since, .. } in entries {
            let seconds = (cx.now() - since).as_secs_f64();
            waiting[queue].push((seconds, mean_points(cx, queue, members), members));
        }
    }
    let describe = |&index: &usize| {
        let (queue, waiting) = (&queues[index], &mut waiting[index]);
        let mut bands = BTreeMap::<i32, (usize, Vec<MatchedTicket>)>::new();
        waiting.iter().for_each(|ticket| bands.entry(band_of(ticket.1)).or_default().0 += 1);
        for &ticket in &queue.tally.recent {
            bands.entry(band_of(ticket.points)).or_default().1.push(ticket);
        }
        waiting.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.2.cmp(b.2)));
        let longest = waiting.iter().skip(skipped_tickets).take(LONGEST_SHOWN).map(
            |&(seconds, points, members)| {
                (members.iter().map(|&id| cx.presence().person(id)).collect(), points, seconds)
            },
        );
        QueueOverview {
            id: queue.rules.id.0,
            statistics: queue.statistics(),
            game: queue.rules.game,
            team_size: queue.rules.shape.team_size,
            team_count: queue.rules.shape.team_count,
            ladder: queue.rules.ladder.clone(),
            bands: Vec::from_iter(bands.into_iter().map(|(start, (waiting, matched))| SkillBand {
                points: start..start.saturating_add(BAND_POINTS as i32),
                waiting,
                matched: matched.len(),
                mean_wait_seconds: mean(matched.iter().map(|one| one.seconds)),
                longest_wait_seconds: matched.iter().map(|one| one.seconds).reduce(f64::max),
                mean_gap_points: mean(matched.iter().map(|one| one.gap)),
            })),
            longest: longest.collect(),
        }
    };
    listed.iter().map(describe).collect()
}

/// Runs when a search leaves a queue, since only then is it known how its wait ended.
pub fn record_arrival(cx: &mut impl Scope, entry: &Entry, members: &[UserId], is_matched: bool) {
    // Joining and leaving costs a client little, and so must not use up the store.
    if !cx.rules().records_arrivals || cx.store().is_busy() {
        return;
    }
    let waited = cx.now() - entry.since;
    let points = members.iter().map(|&member| queues::points_in(cx, entry.queue, member));
    let round = |points: f64| ((points / ARRIVAL_POINTS_STEP).round() * ARRIVAL_POINTS_STEP) as i32;
    let arrival = Arrival {
        queue: cx.matchmaking().queues[entry.queue].rules.id,
        unix_millis: cx.unix_time().saturating_sub(waited).as_millis() as i64,
        points: points.map(round).collect(),
        gave_up_after: (!is_matched).then_some(waited),
    };
    store::save(cx, query::SaveArrival(arrival));
}

pub fn list_arrivals(
    cx: &mut impl Scope,
    from: Caller,
    key: &QueueKey,
    after: (i64, i64),
) -> Outcome {
    let queue = cx.matchmaking().queues[cx.matchmaking().find_queue(key)?].rules.id;
    store::fetch(cx, from, query::Arrivals { queue, after }, Reply::Arrivals)
}

fn mean_points(cx: &impl Scope, queue: usize, users: &[UserId]) -> f64 {
    mean(users.iter().map(|&user| queues::points_in(cx, queue, user))).unwrap_or_default()
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> Option<f64> {
    let count = values.len();
    (count > 0).then(|| values.sum::<f64>() / count as f64)
}

fn band_of(points: f64) -> i32 {
    ((points / BAND_POINTS).floor() * BAND_POINTS) as i32
}
