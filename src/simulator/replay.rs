//! Plays arrivals to one matchmaker, jumping from event to event.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

use super::arrivals::{Arrival, Arrivals};
use super::baselines::Baseline;
use super::matchmaker::Matchmaker;
use muster_model::pairing::{Entrant, Pool, Shape, Teams, Ticket, Tuning};
use muster_model::{TicketId, UserId};

#[derive(Clone, Copy, Debug)]
pub enum Contender<'a> {
    Muster(&'a Tuning),
    /// Muster, which is also asked to estimate each ticket's wait. That doubles the running time.
    MusterWithEstimates(&'a Tuning),
    Baseline(Baseline),
}

/// What became of a ticket.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TicketOutcome {
    /// The time until it was matched or gave up.
    pub wait_seconds: f64,
    pub game: Option<Game>,
    /// The wait that it was told to expect on joining, if it was not matched at once.
    pub estimate_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Game {
    /// The difference between the best and the worst team's mean rating.
    pub gap: f64,
    /// The difference between the best and the worst player's rating.
    pub spread: f64,
}

/// Returns the outcome of each measured arrival.
pub fn replay(contender: Contender, shape: Shape, arrivals: &Arrivals) -> Vec<TicketOutcome> {
    let mut matchmaker: Box<dyn Matchmaker> = match contender {
        Contender::Muster(tuning) | Contender::MusterWithEstimates(tuning) => {
            Box::new(Muster::new(shape, tuning))
        }
        Contender::Baseline(baseline) => baseline.start(shape),
    };
    let Arrivals { all, measured } = arrivals;
    let (mut outcomes, mut estimates) = (vec![None; all.len()], vec![None; all.len()]);
    let mut departures = BinaryHeap::<Reverse<(Duration, usize)>>::new();
    let (mut now, mut joined, mut unsettled) = (Duration::ZERO, 0, measured.start);
    let mut matches = Vec::new();
    let id = |index: usize| TicketId(index as u64);
    while unsettled < measured.end {
        let arrival = all.get(joined).map_or(Duration::MAX, |arrival| arrival.at);
        let departure = departures.peek().map_or(Duration::MAX, |&Reverse((time, _))| time);
        let deadline = matchmaker.deadline().unwrap_or(Duration::MAX);
        now = now.max(arrival.min(departure).min(deadline));
        if deadline <= now {
            matchmaker.pair(now, &mut matches);
        } else if arrival <= now {
            matchmaker.join(id(joined), &all[joined]);
            if matchmaker.deadline().is_some_and(|deadline| deadline <= now) {
                matchmaker.pair(now, &mut matches);
            }
            if let Contender::MusterWithEstimates(_) = contender {
                estimates[joined] = matchmaker.estimate(now, id(joined));
            }
            departures.push(Reverse((now + all[joined].patience, joined)));
            joined += 1;
        } else if let Some(Reverse((_, index))) = departures.pop()
            && outcomes[index].is_none()
        {
            matchmaker.leave(id(index));
            outcomes[index] = Some((now, None));
        }
        for teams in matches.drain(..) {
            let game = Game::of(&teams, all);
            teams.iter().flatten().for_each(|id| outcomes[id.0 as usize] = Some((now, Some(game))));
        }
        unsettled += outcomes[unsettled..].iter().take_while(|outcome| outcome.is_some()).count();
    }
    let outcome = |index: usize| {
        let (end, game) = outcomes[index]?;
        let estimate_seconds = estimates[index].map(|estimate: Duration| estimate.as_secs_f64());
        Some(TicketOutcome {
            wait_seconds: (end - all[index].at).as_secs_f64(),
            game,
            estimate_seconds,
        })
    };
    measured.clone().filter_map(outcome).collect()
}

impl Game {
    fn of(teams: &Teams, all: &[Arrival]) -> Self {
        let players = |id: &TicketId| all[id.0 as usize].points.iter().copied();
        let means = teams.iter().map(|team| {
            let points = team.iter().flat_map(players);
            points.clone().sum::<f64>() / points.count() as f64
        });
        Self { gap: range(means), spread: range(teams.iter().flatten().flat_map(players)) }
    }
}

fn range(values: impl Iterator<Item = f64> + Clone) -> f64 {
    values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min)
}

struct Muster {
    pool: Pool,
    /// An arbitrary origin for virtual time.
    epoch: Instant,
    users: u32,
}

impl Muster {
    fn new(shape: Shape, tuning: &Tuning) -> Self {
        let epoch = Instant::now();
        Self { pool: Pool::new(shape, tuning, epoch), epoch, users: 0 }
    }
}

impl Matchmaker for Muster {
    fn join(&mut self, id: TicketId, arrival: &Arrival) {
        let players = arrival.points.iter().map(|&points| {
            self.users += 1;
            Entrant { user: UserId(self.users), points }
        });
        self.pool.add(self.epoch + arrival.at, Ticket::new(id, players.collect()));
    }

    fn leave(&mut self, id: TicketId) {
        self.pool.withdraw(id);
    }

    fn deadline(&self) -> Option<Duration> {
        Some(self.pool.deadline()? - self.epoch)
    }

    fn pair(&mut self, now: Duration, matches: &mut Vec<Teams>) {
        self.pool.run(self.epoch + now, matches);
    }

    fn estimate(&self, now: Duration, id: TicketId) -> Option<Duration> {
        self.pool.explain(self.epoch + now, id)?.estimate
    }
}
