//! Indexes the tickets of one game version by party size, rating and age.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Micros;
use super::entry::PoolEntry;
use crate::ids::TicketId;

#[derive(Debug, Default)]
pub struct VersionIndex {
    /// One entry for each party size that has tickets, smallest first.
    pub by_size: Vec<SizeIndex>,
    pub players: usize,
}

#[derive(Debug)]
pub struct SizeIndex {
    pub size: usize,
    by_points: BTreeMap<(i32, Micros, TicketId), Arc<PoolEntry>>,
    by_age: BTreeMap<(Micros, TicketId), Arc<PoolEntry>>,
}

impl VersionIndex {
    pub fn insert(&mut self, entry: &Arc<PoolEntry>) {
        let index = self.find(entry).unwrap_or_else(|index| {
            let (by_points, by_age) = Default::default();
            self.by_size.insert(index, SizeIndex { size: entry.size, by_points, by_age });
            index
        });
        self.by_size[index].by_points.insert(key(entry), entry.clone());
        self.by_size[index].by_age.insert(entry.place(), entry.clone());
        self.players += entry.size;
    }

    pub fn remove(&mut self, entry: &PoolEntry) {
        let Ok(index) = self.find(entry) else { return };
        let size_index = &mut self.by_size[index];
        size_index.by_points.remove(&key(entry));
        size_index.by_age.remove(&entry.place());
        self.players -= entry.size;
        if size_index.by_age.is_empty() {
            self.by_size.remove(index);
        }
    }

    fn find(&self, entry: &PoolEntry) -> Result<usize, usize> {
        self.by_size.binary_search_by_key(&entry.size, |size_index| size_index.size)
    }
}

impl SizeIndex {
    pub fn count(&self) -> usize {
        self.by_age.len()
    }

    pub fn oldest(&self) -> Option<&PoolEntry> {
        self.by_age.values().next().map(Arc::as_ref)
    }

    /// Every ticket, the closest in rating first.
    pub fn nearest(&self, points: f64) -> impl Iterator<Item = &PoolEntry> {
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
            next.map(|(_, entry)| entry.as_ref())
        })
    }
}

fn key(entry: &PoolEntry) -> (i32, Micros, TicketId) {
    (rank(entry.mean), entry.since, entry.ticket.id)
}

fn rank(points: f64) -> i32 {
    (points * 256.0) as i32
}
