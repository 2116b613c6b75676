//! Counters of a shard's traffic and rare events.

#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub datagrams_in: u64,
    pub datagrams_out: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
}

/// Named event counts. Each shard has its own, so the packet path shares nothing.
#[derive(Clone, Debug, Default)]
pub struct Counters(Vec<(&'static str, u64)>);

impl Counters {
    /// Searches a short list, so it suits only rare events such as drops.
    pub fn count(&mut self, name: &'static str) {
        self.add(name, 1);
    }

    pub fn get(&self, name: &str) -> u64 {
        self.0.iter().find(|(known, _)| *known == name).map_or(0, |&(_, count)| count)
    }

    pub fn add(&mut self, name: &'static str, amount: u64) {
        if amount == 0 {
            return;
        }
        match self.0.iter_mut().find(|(known, _)| *known == name) {
            Some((_, count)) => *count += amount,
            None => self.0.push((name, amount)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.0.iter().copied()
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|&(name, count)| self.add(name, count));
    }
}

impl std::fmt::Display for Counters {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.iter().try_for_each(|(name, count)| write!(formatter, " {name}={count}"))
    }
}
