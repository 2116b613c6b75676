//! What the trials of `capacity` show.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Obstacle {
    Latency,
    Failures,
    /// The load generator fell behind, so the server may hold more.
    Generator,
    /// The server refused players for sharing an address, so it may hold more.
    AddressLimit,
}

#[derive(Debug, Serialize)]
pub struct Trial {
    pub players: u32,
    pub p99_us: u64,
    /// Why the trial failed, if it did.
    pub obstacle: Option<Obstacle>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The server failed the next larger trial.
    Measured,
    /// Something other than the server ended the search.
    AtLeast,
    /// The server failed the first trial.
    Fewer,
    /// Something other than the server failed the first trial.
    Inconclusive,
}

#[derive(Debug, Serialize)]
pub struct Capacity {
    /// The largest number of players that passed. `None` if the verdict is inconclusive.
    pub players: Option<u32>,
    pub verdict: Verdict,
    pub bound_us: u64,
    pub trials: Vec<Trial>,
}

impl Capacity {
    /// `passed` is the size of the largest trial that passed, or 0.
    pub fn new(passed: u32, bound_us: u64, trials: Vec<Trial>) -> Self {
        let is_servers = matches!(limit_of(&trials), Some(Obstacle::Latency | Obstacle::Failures));
        let verdict = match (passed, is_servers) {
            (0, true) => Verdict::Fewer,
            (0, false) => Verdict::Inconclusive,
            (_, true) => Verdict::Measured,
            (_, false) => Verdict::AtLeast,
        };
        let players = (verdict != Verdict::Inconclusive).then_some(passed);
        Self { players, verdict, bound_us, trials }
    }

    /// Why the smallest trial that failed did so.
    pub fn limit(&self) -> Option<Obstacle> {
        limit_of(&self.trials)
    }
}

fn limit_of(trials: &[Trial]) -> Option<Obstacle> {
    let failed = trials.iter().filter(|trial| trial.obstacle.is_some());
    failed.min_by_key(|trial| trial.players)?.obstacle
}

#[cfg(test)]
mod tests {
    use super::Obstacle::*;
    use super::*;

    fn conclusion(passed: u32, failed: &[(u32, Obstacle)]) -> (Option<u32>, String) {
        let trial = |players, obstacle| Trial { players, p99_us: 1, obstacle };
        let good = (passed > 0).then(|| trial(passed, None));
        let bad = failed.iter().map(|&(players, obstacle)| trial(players, Some(obstacle)));
        let trials = Vec::from_iter(good.into_iter().chain(bad));
        let (count, capacity) = (trials.len(), Capacity::new(passed, 9, trials));
        let text = capacity.to_string();
        let words = text.lines().nth(count).unwrap().split(" can play").next().unwrap();
        (capacity.players, words.split(':').next().unwrap().to_owned())
    }

    #[test]
    fn only_a_trial_that_the_server_failed_bounds_its_capacity() {
        for (passed, failed, players, words) in [
            (8, &[(16, Generator), (12, Latency)][..], Some(8), "8 players"),
            (8, &[(16, Latency), (12, Generator)], Some(8), "at least 8 players"),
            (8, &[(16, AddressLimit)], Some(8), "at least 8 players"),
            (8, &[], Some(8), "at least 8 players"),
            (0, &[(4, Generator)], None, "inconclusive"),
            (0, &[(4, Failures)], Some(0), "fewer than 4 players"),
        ] {
            assert_eq!(conclusion(passed, failed), (players, words.to_owned()));
        }
    }
}
