//! A ticket with precomputed values for the search, and the rules that keep two tickets apart.

use super::window::{Conditions, Window};
use super::{Entrant, Micros, Obstacle, Policy, Ticket, Tuning, seconds};
use crate::ids::{TicketId, UserId};

/// Points are clamped to this, so that no sum overflows.
pub const POINTS_MAX: f64 = 1e6;

#[derive(Debug)]
pub struct PoolEntry {
    pub ticket: Ticket,
    pub since: Micros,
    pub size: usize,
    pub mean: f64,
    pub low: f64,
    pub high: f64,
    /// A Bloom filter of the ticket's players.
    pub users: u64,
    /// A Bloom filter of the players and of everyone they avoid.
    pub avoids: u64,
    first_window: Window,
}

/// A rule that a match would break, and the wait after which that is allowed.
#[derive(Clone, Copy, Debug)]
pub struct Violation {
    pub wait: Micros,
    pub obstacle: Obstacle,
}

impl Violation {
    pub const NONE: Self = Self { wait: 0, obstacle: Obstacle::None };
    pub const NEVER: Micros = Micros::MAX;

    pub fn worse(self, other: Self) -> Self {
        if other.wait > self.wait { other } else { self }
    }

    pub fn of_regions(shared: u32, tuning: &Tuning) -> Self {
        Self::when(shared == 0, tuning.capped(tuning.same_region_seconds), Obstacle::Region)
    }

    pub fn when(broken: bool, wait: Micros, obstacle: Obstacle) -> Self {
        if broken { Self { wait, obstacle } } else { Self::NONE }
    }
}

impl PoolEntry {
    /// `None` if the ticket fits no team.
    pub fn new(ticket: Ticket, conditions: Conditions, now: Micros) -> Option<Self> {
        let Conditions { shape, tuning, .. } = conditions;
        let size = ticket.players.len();
        if size == 0 || size > usize::from(shape.team_size) {
            return None;
        }
        let points = ticket.players.iter().map(|player| match tuning.policy {
            Policy::Skill if !player.points.is_nan() => {
                player.points.clamp(-POINTS_MAX, POINTS_MAX)
            }
            _ => 1500.0,
        });
        let mean = points.clone().sum::<f64>() / size as f64;
        let users = bloom(ticket.players.iter().map(|player| &player.user));
        let waited = ticket.waited.unwrap_or_default().as_micros().min(1 << 50);
        Some(Self {
            since: now - waited as Micros,
            size,
            mean,
            low: points.clone().fold(f64::MAX, f64::min),
            high: points.fold(f64::MIN, f64::max),
            users,
            avoids: users | bloom(ticket.blocked.iter().chain(&ticket.last_opponents)),
            first_window: Window::new(conditions, now, mean),
            ticket,
        })
    }

    pub fn window(&self, now: Micros) -> Window {
        self.first_window.after(seconds(now - self.since).max(0.0))
    }

    /// A sort key that puts the longest-waiting ticket first.
    pub fn place(&self) -> (Micros, TicketId) {
        (self.since, self.ticket.id)
    }

    pub fn is_overdue(&self, now: Micros, tuning: &Tuning) -> bool {
        now - self.since >= tuning.longest_wait()
    }

    /// The worst rule that matching the two tickets would break. Regions are checked separately.
    pub fn breach_with(&self, other: &Self, tuning: &Tuning, steps: &mut usize) -> Violation {
        *steps += 1;
        self.objection_to(other, tuning, steps).worse(other.objection_to(self, tuning, steps))
    }

    fn objection_to(&self, other: &Self, tuning: &Tuning, steps: &mut usize) -> Violation {
        let Ticket { players, blocked, last_opponents, .. } = &self.ticket;
        let mut breach = Violation::NONE;
        if self.avoids & other.users == 0 {
            return breach;
        }
        let search_steps = (1 + blocked.len() + last_opponents.len()).ilog2() as usize;
        *steps += other.size * (1 + search_steps + self.size / 8);
        for Entrant { user, .. } in &other.ticket.players {
            if players.iter().any(|player| player.user == *user) {
                return Violation { wait: Violation::NEVER, obstacle: Obstacle::None };
            }
            for (list, seconds, obstacle) in [
                (blocked, tuning.avoid_blocked_seconds, Obstacle::Block),
                (last_opponents, tuning.avoid_rematch_seconds, Obstacle::Rematch),
            ] {
                let is_listed = list.binary_search(user).is_ok();
                breach = breach.worse(Violation::when(is_listed, tuning.capped(seconds), obstacle));
            }
        }
        breach
    }
}

fn bloom<'a>(users: impl Iterator<Item = &'a UserId>) -> u64 {
    users.fold(0, |bits, user| bits | 1 << (user.0 % 64))
}
