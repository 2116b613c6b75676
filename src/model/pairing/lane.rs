//! Indexes the tickets of one game version by party size, rating and age.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Micros;
use super::entry::Waiter;
use crate::ids::TicketId;

#[derive(Debug, Default)]
pub struct Lane {
    /// One shelf for each party size that has tickets, smallest first.
    pub shelves: Vec<Shelf>,
    pub players: usize,
}

#[derive(Debug)]
pub struct Shelf {
    pub size: usize,
    by_points: BTreeMap<(i32, Micros, TicketId), Arc<Waiter>>,
    by_age: BTreeMap<(Micros, TicketId), Arc<Waiter>>,
}

impl Lane {
    pub fn insert(&mut self, waiter: &Arc<Waiter>) {
        let index = self.find(waiter).unwrap_or_else(|index| {
            let (by_points, by_age) = Default::default();
            self.shelves.insert(index, Shelf { size: waiter.size, by_points, by_age });
            index
        });
        self.shelves[index].by_points.insert(key(waiter), waiter.clone());
        self.shelves[index].by_age.insert(waiter.place(), waiter.clone());
        self.players += waiter.size;
    }

    pub fn remove(&mut self, waiter: &Waiter) {
        let Ok(index) = self.find(waiter) else { return };
        let shelf = &mut self.shelves[index];
        shelf.by_points.remove(&key(waiter));
        shelf.by_age.remove(&waiter.place());
        self.players -= waiter.size;
        if shelf.by_age.is_empty() {
            self.shelves.remove(index);
        }
    }

    fn find(&self, waiter: &Waiter) -> Result<usize, usize> {
        self.shelves.binary_search_by_key(&waiter.size, |shelf| shelf.size)
    }
}

impl Shelf {
    pub fn count(&self) -> usize {
        self.by_age.len()
    }

    pub fn oldest(&self) -> Option<&Waiter> {
        self.by_age.values().next().map(Arc::as_ref)
    }

    /// Every ticket, the closest in rating first.
    pub fn nearest(&self, points: f64) -> impl Iterator<Item = &Waiter> {
        let middle = (rank(points), Micros::MIN, TicketId(0));
        let mut below = self.by_points.range(..middle).rev().peekable();
        let mut above = self.by_points.range(middle..).peekable();
        std::iter::from_fn(move || {
            let next = match (below.peek(), above.peek()) {
                (Some((low, _)), Some((high, _))) if middle.0 - low.0 < high.0 - middle.0 => {
                    below.next()
                }
                (_, Some(_)) => above.next(),
                (_, None) => below.next(),
            };
            next.map(|(_, waiter)| waiter.as_ref())
        })
    }
}

fn key(waiter: &Waiter) -> (i32, Micros, TicketId) {
    (rank(waiter.mean), waiter.since, waiter.ticket.id)
}

fn rank(points: f64) -> i32 {
    (points * 256.0) as i32
}
