//! Zero-K's policy: each ticket, oldest first, gathers the nearest tickets within a window that
//! widens over time.
//!
//! Zero-K seats a party only as a whole team, in a game that shrinks to fit. At a fixed size that
//! would leave most parties unmatched, so here they fill teams with others.

use std::time::Duration;

use super::{Rules, Sides, Waiting};

const WIDENING_SECONDS: f64 = 120.0;
const PARTY_NARROWING: f64 = 0.7;

pub struct ZeroK {
    pub team_size: usize,
}

/// A ticket's window, and its rating as windows compare it.
#[derive(Clone, Copy)]
struct View {
    width: f64,
    rating: f64,
    /// A rating under 1500 may also count as higher, the longer its player waits.
    raised: f64,
}

impl Rules for ZeroK {
    fn seconds_to_next_tick(&mut self) -> f64 {
        30.0
    }

    fn ticks_on_join(&mut self, _: &[Waiting]) -> bool {
        true
    }

    fn tick(&mut self, now: Duration, waiting: &[Waiting]) -> Vec<Sides> {
        let views = Vec::from_iter(waiting.iter().map(|ticket| self.view(now, ticket)));
        let (mut left, mut games) = (Vec::from_iter(0..waiting.len()), Vec::new());
        for owner in 0..waiting.len() {
            if left.contains(&owner)
                && let Some(group) = self.gather(waiting, &views, owner, &left)
                && let Some(sides) = self.most_even(waiting, &group)
            {
                left.retain(|index| !group.contains(index));
                games.push(sides);
            }
        }
        games
    }
}

impl ZeroK {
    fn view(&self, now: Duration, ticket: &Waiting) -> View {
        let waited = ((now - ticket.since).as_secs_f64() / WIDENING_SECONDS).min(1.0);
        let for_size = (1.0 + 0.1 * (2.0 * self.team_size as f64 - 4.0)).max(1.0);
        let mean_raised_by = |share: f64| {
            let raised =
                ticket.points.iter().map(|&points| points + (1500.0 - points).max(0.0) * share);
            raised.map(compress).sum::<f64>() / ticket.size as f64
        };
        let width = (80.0 + 240.0 * waited) * for_size;
        View { width, rating: mean_raised_by(0.0), raised: mean_raised_by(waited) }
    }

    fn gather(
        &self,
        waiting: &[Waiting],
        views: &[View],
        owner: usize,
        left: &[usize],
    ) -> Option<Vec<usize>> {
        let distance = |index: usize| (waiting[index].mean - waiting[owner].mean).abs();
        let mut others = Vec::from_iter(left.iter().copied().filter(|&index| index != owner));
        others.sort_by(|&a, &b| distance(a).total_cmp(&distance(b)));
        let mut group = vec![owner];
        let (mut low, mut high) = (views[owner].raised, views[owner].rating);
        let mut players = waiting[owner].size;
        for other in others {
            let (size, view) = (waiting[other].size, views[other]);
            let has_party = size > 1 || players > group.len();
            let width = views[owner].width * if has_party { PARTY_NARROWING } else { 1.0 };
            let is_near = view.rating - low <= width && high - view.raised <= width;
            if is_near
                && players + size <= 2 * self.team_size
                && self.has_room(waiting, &group, size)
            {
                group.push(other);
                (low, high, players) =
                    (low.min(view.raised), high.max(view.rating), players + size);
            }
            if players == 2 * self.team_size {
                return Some(group);
            }
        }
        None
    }

    /// Packs the parties so far, largest first, and sees whether a team has room for one more.
    fn has_room(&self, waiting: &[Waiting], group: &[usize], size: usize) -> bool {
        let mut parties =
            Vec::from_iter(group.iter().map(|&index| waiting[index].size).filter(|&size| size > 1));
        parties.sort_unstable_by(|a, b| b.cmp(a));
        let mut rooms = [self.team_size; 2];
        parties.into_iter().chain([size]).all(|size| {
            rooms.iter_mut().find(|room| **room >= size).map(|room| *room -= size).is_some()
        })
    }

    fn most_even(&self, waiting: &[Waiting], group: &[usize]) -> Option<Sides> {
        let side = |mask: u32| {
            (0..group.len()).filter(move |bit| mask >> bit & 1 == 1).map(|bit| group[bit])
        };
        let total = |mask| side(mask).map(|index| waiting[index].total()).sum::<f64>();
        let gap = |mask: u32| (total(mask) - total(!mask)).abs();
        let is_full = |&mask: &u32| {
            side(mask).map(|index| waiting[index].size).sum::<usize>() == self.team_size
        };
        let masks = (0..1 << (group.len() - 1)).filter(is_full);
        let best = masks.min_by(|&a, &b| gap(a).total_cmp(&gap(b)))?;
        Some(vec![side(best).collect(), side(!best).collect()])
    }
}

/// Brings ratings far from 1500 a little closer together.
fn compress(points: f64) -> f64 {
    1500.0 + (points - 1500.0).abs().powf(0.975).copysign(points - 1500.0)
}
