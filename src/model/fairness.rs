//! Keeps one address from crowding others out of a list that is cut short.

use std::collections::HashMap;

use super::ids::UserId;
use super::world::World;

const ENTRIES_PER_ROUND: usize = 8;

impl World {
    /// Keeps the order, but moves an address's entries beyond each eighth behind everyone else's.
    pub(super) fn order_fairly<T>(
        &self,
        entries: impl Iterator<Item = T>,
        owner: impl Fn(&T) -> Option<UserId>,
    ) -> Vec<T> {
        let mut counts = HashMap::new();
        let mut entries = Vec::from_iter(entries.map(|entry| {
            let network = owner(&entry)
                .and_then(|user| self.presence.get(user)?.caller())
                .map(|caller| caller.network());
            let count = counts.entry(network).and_modify(|count| *count += 1).or_insert(0);
            (*count / ENTRIES_PER_ROUND, entry)
        }));
        entries.sort_by_key(|&(round, _)| round);
        entries.into_iter().map(|(_, entry)| entry).collect()
    }
}
