//! One ladder in memory, where a rank or a page takes logarithmic time.

use std::cmp::Reverse;
use std::sync::Arc;

use indexset::BTreeSet;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::{Formula, Standing};
use crate::ids::UserId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LadderRules {
    pub name: Arc<str>,
    pub formula: Formula,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranked {
    pub user: UserId,
    pub standing: Standing,
    /// Counts from 1. `None` during placement games.
    pub rank: Option<u32>,
}

/// A ladder as the store has it.
#[derive(Debug, Serialize, Deserialize)]
pub struct OpenedLadder {
    pub rules: LadderRules,
    pub season: u32,
    pub latest: FxHashMap<UserId, Standing>,
    /// Every account that is banned for good.
    pub banned: Vec<UserId>,
}

impl From<OpenedLadder> for Ladder {
    fn from(OpenedLadder { rules, season, latest, banned }: OpenedLadder) -> Self {
        let mut ladder = Self::new(rules, season, latest);
        banned.into_iter().for_each(|user| ladder.set_banned(user, true));
        ladder
    }
}

/// Sorts the best rating first, and the older account first among equals.
type Key = (Reverse<i64>, UserId);

/// An in-memory copy of a ladder, as the store has committed it.
#[derive(Debug)]
pub struct Ladder {
    pub rules: LadderRules,
    season: u32,
    /// Each player's standing after their last match, which may be in an earlier season.
    latest: FxHashMap<UserId, Standing>,
    ranking: BTreeSet<Key>,
    /// The players of `ranking`, ordered by wins.
    by_wins: BTreeSet<(Reverse<u32>, UserId)>,
    /// They keep their standings, and have no rank.
    banned: FxHashSet<UserId>,
}

impl Ladder {
    pub fn new(rules: LadderRules, season: u32, latest: FxHashMap<UserId, Standing>) -> Self {
        let (ranking, by_wins, banned) = Default::default();
        let mut ladder = Self { rules, season, latest, ranking, by_wins, banned };
        let keys = ladder.latest.iter().filter_map(|(&user, standing)| ladder.key(user, standing));
        let mut keys = Vec::from_iter(keys);
        // Sorted keys make every insertion an append.
        keys.sort_unstable();
        let mut by_wins = Vec::from_iter(
            keys.iter().map(|&(_, user)| (Reverse(ladder.latest[&user].wins), user)),
        );
        by_wins.sort_unstable();
        keys.into_iter().for_each(|key| _ = ladder.ranking.insert(key));
        by_wins.into_iter().for_each(|key| _ = ladder.by_wins.insert(key));
        ladder
    }

    pub fn season(&self) -> u32 {
        self.season
    }

    pub fn ranked_count(&self) -> usize {
        self.ranking.len()
    }

    pub fn players(&self) -> impl Iterator<Item = UserId> {
        self.latest.keys().copied()
    }

    pub fn has_played(&self, user: UserId) -> bool {
        self.latest.contains_key(&user)
    }

    /// A user who has not played gets a newcomer's standing.
    pub fn standing(&self, user: UserId) -> Standing {
        self.rules.formula.standing_in(self.season, self.latest.get(&user).copied())
    }

    pub fn look_up(&self, user: UserId) -> Ranked {
        let standing = self.standing(user);
        let rank = self.key(user, &standing).map(|key| self.ranking.rank(&key) as u32 + 1);
        Ranked { user, standing, rank }
    }

    pub fn page(&self, skipped: usize, count: usize) -> Vec<Ranked> {
        let start = skipped.min(self.ranking.len());
        let keys = self.ranking.range_idx(start..self.ranking.len()).take(count);
        let row = |(&(_, user), rank): (&Key, u32)| Ranked {
            user,
            standing: self.latest[&user],
            rank: Some(rank),
        };
        keys.zip(start as u32 + 1..).map(row).collect()
    }

    pub fn page_by_wins(&self, skipped: usize, count: usize) -> Vec<Ranked> {
        let keys = self.by_wins.range_idx(skipped.min(self.by_wins.len())..self.by_wins.len());
        keys.take(count).map(|&(_, user)| self.look_up(user)).collect()
    }

    pub fn set(&mut self, user: UserId, latest: Option<Standing>) {
        let old = match latest {
            Some(standing) => self.latest.insert(user, standing),
            None => self.latest.remove(&user),
        };
        if let Some(old) = old
            && let Some(key) = self.key(user, &old)
        {
            self.ranking.remove(&key);
            self.by_wins.remove(&(Reverse(old.wins), user));
        }
        if let Some(new) = latest
            && let Some(key) = self.key(user, &new)
        {
            self.ranking.insert(key);
            self.by_wins.insert((Reverse(new.wins), user));
        }
    }

    pub fn set_banned(&mut self, user: UserId, is_banned: bool) {
        let standing = self.latest.get(&user).copied();
        self.set(user, None);
        _ = if is_banned { self.banned.insert(user) } else { self.banned.remove(&user) };
        self.set(user, standing);
    }

    pub fn begin_season(&mut self, season: u32) {
        (self.season, self.ranking, self.by_wins) = (season, BTreeSet::new(), BTreeSet::new());
    }

    fn key(&self, user: UserId, standing: &Standing) -> Option<Key> {
        let is_ranked = standing.season == self.season
            && self.rules.formula.is_placed(standing)
            && !self.banned.contains(&user);
        is_ranked.then_some((Reverse((standing.rating * 1e9) as i64), user))
    }
}
