//! Other servers' policies, with their published settings. Every player is taken to be established
//! and well behaved, and to accept each match at once.

mod faf;
mod faf_duels;
mod faf_teams;
mod first_come;
mod lichess;
mod zero_k;

use std::time::Duration;

use super::arrivals::Arrival;
use super::matchmaker::Matchmaker;
use muster_model::TicketId;
use muster_model::pairing::{Shape, Teams};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Baseline {
    FirstCome,
    Lichess,
    Faf,
    ZeroK,
}

impl Baseline {
    /// The baselines that can make matches of this shape.
    pub fn all_for(shape: Shape) -> impl Iterator<Item = Self> {
        let all = [Self::FirstCome, Self::Lichess, Self::Faf, Self::ZeroK];
        all.into_iter().filter(move |baseline| match baseline {
            Self::FirstCome => true,
            Self::Lichess => shape.team_count == 2 && shape.team_size == 1,
            Self::Faf | Self::ZeroK => shape.team_count == 2 && shape.team_size <= 8,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::FirstCome => "first-come",
            Self::Lichess => "lichess",
            Self::Faf => "FAF",
            Self::ZeroK => "Zero-K",
        }
    }

    pub(super) fn start(self, shape: Shape) -> Box<dyn Matchmaker> {
        let team_size = usize::from(shape.team_size);
        match self {
            Self::FirstCome => Queue::start(first_come::FirstCome(shape)),
            Self::Lichess => Queue::start(lichess::Lichess::new()),
            Self::Faf => Queue::start(faf::Faf::new(team_size)),
            Self::ZeroK => Queue::start(zero_k::ZeroK { team_size }),
        }
    }
}

struct Waiting {
    id: TicketId,
    since: Duration,
    size: usize,
    mean: f64,
    points: Vec<f64>,
    ticks_missed: u32,
}

impl Waiting {
    fn total(&self) -> f64 {
        self.mean * self.size as f64
    }
}

/// Each team's tickets, as indices into those waiting.
type Sides = Vec<Vec<usize>>;

/// One baseline's policy. `waiting` always has the oldest ticket first.
trait Rules {
    /// Asked at the start, and after each tick.
    fn seconds_to_next_tick(&mut self) -> f64;
    /// Whether the ticket that has just joined causes a tick at once.
    fn ticks_on_join(&mut self, waiting: &[Waiting]) -> bool;
    fn tick(&mut self, now: Duration, waiting: &[Waiting]) -> Vec<Sides>;
}

struct Queue<R> {
    rules: R,
    waiting: Vec<Waiting>,
    next_tick: Duration,
}

impl<R: Rules + 'static> Queue<R> {
    fn start(mut rules: R) -> Box<dyn Matchmaker> {
        let next_tick = Duration::from_secs_f64(rules.seconds_to_next_tick());
        Box::new(Self { rules, waiting: Vec::new(), next_tick })
    }
}

impl<R: Rules> Matchmaker for Queue<R> {
    fn join(&mut self, id: TicketId, arrival: &Arrival) {
        let (since, points) = (arrival.at, arrival.points.clone());
        let (size, total) = (points.len(), points.iter().sum::<f64>());
        let mean = total / size as f64;
        self.waiting.push(Waiting { id, since, size, mean, points, ticks_missed: 0 });
        if self.rules.ticks_on_join(&self.waiting) {
            self.next_tick = since;
        }
    }

    fn leave(&mut self, id: TicketId) {
        self.waiting.retain(|ticket| ticket.id != id);
    }

    fn deadline(&self) -> Option<Duration> {
        Some(self.next_tick)
    }

    fn pair(&mut self, now: Duration, matches: &mut Vec<Teams>) {
        let games = self.rules.tick(now, &self.waiting);
        let ids = |team: &Vec<usize>| team.iter().map(|&index| self.waiting[index].id).collect();
        let games: Vec<Teams> = games.iter().map(|sides| sides.iter().map(ids).collect()).collect();
        games.iter().flatten().flatten().for_each(|&id| self.leave(id));
        matches.extend(games);
        self.waiting.iter_mut().for_each(|ticket| ticket.ticks_missed += 1);
        self.next_tick = now + Duration::from_secs_f64(self.rules.seconds_to_next_tick());
    }
}

/// The tickets' indices, sorted by mean rating.
fn by_rating(waiting: &[Waiting]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..waiting.len());
    order.sort_by(|&a, &b| waiting[a].mean.total_cmp(&waiting[b].mean));
    order
}
