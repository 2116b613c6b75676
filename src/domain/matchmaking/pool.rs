//! First-come pairing for one queue.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::domain::ids::{QueueId, TicketId};
use crate::domain::rules::QueueRules;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum PoolOrder {
    /// A lower `position` has waited longer.
    Add {
        queue: QueueId,
        position: u64,
        ticket: TicketId,
        size: u8,
    },
    Withdraw {
        queue: QueueId,
        position: u64,
    },
}

impl PoolOrder {
    pub fn queue(self) -> QueueId {
        match self {
            Self::Add { queue, .. } | Self::Withdraw { queue, .. } => queue,
        }
    }
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proposal {
    pub queue: QueueId,
    pub teams: Vec<Vec<TicketId>>,
}

#[derive(Debug)]
pub struct Pool {
    queue: QueueId,
    team_count: usize,
    /// The tickets of one player, of two, and so on up to a team, each by position.
    by_size: Vec<BTreeMap<u64, TicketId>>,
}

impl Pool {
    pub fn new(rules: &QueueRules) -> Self {
        let by_size = vec![BTreeMap::new(); usize::from(rules.team_size)];
        Self { queue: rules.id, team_count: usize::from(rules.team_count), by_size }
    }

    pub fn apply(&mut self, order: PoolOrder) {
        match order {
            PoolOrder::Add { position, ticket, size, .. } => {
                self.by_size[usize::from(size) - 1].insert(position, ticket);
            }
            PoolOrder::Withdraw { position, .. } => {
                self.by_size.iter_mut().for_each(|tickets| _ = tickets.remove(&position));
            }
        }
    }

    /// Takes a match's tickets out of the pool. The cost does not grow with the pool's size.
    pub fn propose(&mut self) -> Option<Proposal> {
        let players = self.by_size.len() * self.team_count;
        let mut candidates = Vec::new();
        for (size, tickets) in (1..).zip(&self.by_size) {
            candidates
                .extend(tickets.keys().take(players / size).map(|&position| (position, size)));
        }
        candidates.sort_unstable();
        let mut teams = Vec::new();
        for _ in 0..self.team_count {
            teams.push(take_team(&mut candidates, self.by_size.len())?);
        }
        let mut remove = |(position, size): (u64, usize)| self.by_size[size - 1].remove(&position);
        let teams =
            teams.into_iter().map(|team| team.into_iter().filter_map(&mut remove).collect());
        Some(Proposal { queue: self.queue, teams: teams.collect() })
    }
}

/// Takes the oldest tickets that fill a team exactly. One that fits no team holds nobody up.
fn take_team(candidates: &mut Vec<(u64, usize)>, team_size: usize) -> Option<Vec<(u64, usize)>> {
    // Bit n of `sums[i]` is set if some of the candidates from i on hold n players together.
    let mut sums = vec![1u128; candidates.len() + 1];
    for (index, (_, size)) in candidates.iter().enumerate().rev() {
        sums[index] = sums[index + 1] | sums[index + 1] << size;
    }
    let (mut room, mut later) = (team_size, sums.into_iter().skip(1));
    let team = Vec::from_iter(candidates.extract_if(.., |&mut (_, size)| {
        let sums = later.next().unwrap_or(0);
        let fits = size <= room && sums >> (room - size) & 1 == 1;
        room -= if fits { size } else { 0 };
        fits
    }));
    (room == 0).then_some(team)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each ticket's id is its position. Returns the teams of the first proposal.
    fn pair(team_size: usize, sizes: &[u8]) -> Option<Vec<Vec<u64>>> {
        let queue = QueueId(1);
        let mut pool = Pool { queue, team_count: 2, by_size: vec![BTreeMap::new(); team_size] };
        for (position, &size) in (0..).zip(sizes) {
            pool.apply(PoolOrder::Add { queue, position, ticket: TicketId(position), size });
        }
        let teams = pool.propose()?.teams.into_iter();
        Some(teams.map(|team| team.into_iter().map(|ticket| ticket.0).collect()).collect())
    }

    #[test]
    fn the_oldest_tickets_that_fill_the_teams_are_taken() {
        assert_eq!(pair(1, &[1]), None);
        assert_eq!(pair(1, &[1, 1, 1]), Some(vec![vec![0], vec![1]]));
        assert_eq!(pair(2, &[1, 2, 1]), Some(vec![vec![0, 2], vec![1]]));
        assert_eq!(pair(3, &[2, 2, 2]), None);
    }

    #[test]
    fn a_ticket_that_fits_no_team_holds_nobody_up() {
        assert_eq!(pair(2, &[1, 2, 2]), Some(vec![vec![1], vec![2]]));
        assert_eq!(pair(4, &[3, 2, 2, 4]), Some(vec![vec![1, 2], vec![3]]));
    }
}
