//! How the queues are doing, for the operator.

use std::collections::{BTreeMap, VecDeque};

use super::Matchmaking;
use super::queues::Queue;
use crate::ids::UserId;
use crate::operator::{Band, QueueCensus, QueueOverview};
use crate::world::World;

const BAND_POINTS: f64 = 200.0;
const RECENT_TICKETS_MAX: usize = 1000;
const LONGEST_SHOWN: usize = 20;

#[derive(Debug, Default)]
pub(super) struct Tally {
    matches: u64,
    tickets: u64,
    seconds_waited: f64,
    recent: VecDeque<MatchedTicket>,
}

#[derive(Clone, Copy, Debug)]
struct MatchedTicket {
    points: f64,
    seconds: f64,
    gap: f64,
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> Option<f64> {
    let count = values.len();
    (count > 0).then(|| values.sum::<f64>() / count as f64)
}

fn band_of(points: f64) -> i32 {
    ((points / BAND_POINTS).floor() * BAND_POINTS) as i32
}

impl Queue {
    fn census(&self) -> QueueCensus {
        let Tally { matches, tickets, seconds_waited, .. } = self.tally;
        let (name, players) = (self.rules.name.clone(), self.players);
        QueueCensus { name, players, matches, tickets_matched: tickets, seconds_waited }
    }
}

impl Matchmaking {
    pub fn census(&self) -> Vec<QueueCensus> {
        self.listed.iter().map(|&index| self.queues[index].census()).collect()
    }
}

impl World {
    /// Takes the leaders on each team of a match that is about to start.
    pub(super) fn tally_match(&mut self, queue: usize, teams: &[Vec<UserId>]) {
        let members = |leader| &self.matchmaking.searches[leader].members;
        let strengths = Vec::from_iter(teams.iter().map(|leaders| {
            self.mean_points(queue, &Vec::from_iter(leaders.iter().flat_map(members).copied()))
        }));
        let extreme =
            |pick: fn(f64, f64) -> f64| strengths.iter().copied().reduce(pick).unwrap_or(0.0);
        let gap = extreme(f64::max) - extreme(f64::min);
        for leader in teams.iter().flatten() {
            let search = &self.matchmaking.searches[leader];
            let waited = self.now - search.entry(queue).map_or(self.now, |entry| entry.since);
            let (points, seconds) =
                (self.mean_points(queue, &search.members), waited.as_secs_f64());
            let Queue { tally, mean_wait, .. } = &mut self.matchmaking.queues[queue];
            mean_wait.note(waited);
            (tally.tickets, tally.seconds_waited) =
                (tally.tickets + 1, tally.seconds_waited + seconds);
            if tally.recent.len() == RECENT_TICKETS_MAX {
                tally.recent.pop_front();
            }
            tally.recent.push_back(MatchedTicket { points, seconds, gap });
        }
        self.matchmaking.queues[queue].tally.matches += 1;
    }

    pub(crate) fn survey_queues(&self) -> Vec<QueueOverview> {
        let mut waiting = vec![Vec::new(); self.matchmaking.queues.len()];
        for search in self.matchmaking.searches.values() {
            for entry in &search.entries {
                let points = self.mean_points(entry.queue, &search.members);
                waiting[entry.queue].push((
                    (self.now - entry.since).as_secs_f64(),
                    points,
                    &search.members,
                ));
            }
        }
        let survey = |&index: &usize| {
            let (queue, waiting) = (&self.matchmaking.queues[index], &mut waiting[index]);
            let mut bands = BTreeMap::<i32, (usize, Vec<MatchedTicket>)>::new();
            waiting.iter().for_each(|ticket| bands.entry(band_of(ticket.1)).or_default().0 += 1);
            queue
                .tally
                .recent
                .iter()
                .for_each(|&one| bands.entry(band_of(one.points)).or_default().1.push(one));
            waiting.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
            let longest = waiting.iter().take(LONGEST_SHOWN).map(|&(seconds, points, members)| {
                (members.iter().map(|&id| self.presence.person(id)).collect(), points, seconds)
            });
            QueueOverview {
                id: queue.rules.id.0,
                census: queue.census(),
                game: queue.rules.game,
                team_size: queue.rules.shape.team_size,
                team_count: queue.rules.shape.team_count,
                ladder: queue.rules.ladder.clone(),
                bands: Vec::from_iter(bands.into_iter().map(|(start, (waiting, matched))| Band {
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
        self.matchmaking.listed.iter().map(survey).collect()
    }

    fn mean_points(&self, queue: usize, users: &[UserId]) -> f64 {
        mean(users.iter().map(|&user| self.points_in(queue, user))).unwrap_or_default()
    }
}
