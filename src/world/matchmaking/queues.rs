//! One queue's state, and the way to its pool.

use std::sync::Arc;
use std::time::Duration;

use muster_model::{
    Formula, Ladder, Output, PoolAction, PoolOrder, QueueKey, QueueRef, QueueRules, QueueView,
    Refusal, UserId,
};
use serde::{Deserialize, Serialize};

use super::challenge::Line;
use super::statistics::Tally;
use super::{Matchmaking, Scope};

#[derive(Debug, Serialize, Deserialize)]
pub struct Queue {
    pub rules: Arc<QueueRules>,
    pub pool_shard: usize,
    /// A winner-stays queue has this in place of a pool.
    pub line: Option<Line>,
    pub players: u32,
    pub mean_wait: MeanTime,
    pub tally: Tally,
}

/// A mean that is weighted towards recent times.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct MeanTime(pub Option<Duration>);

impl MeanTime {
    /// Each time moves the mean by one part in this many.
    const SMOOTHING: u32 = 16;

    pub fn note(&mut self, time: Duration) {
        self.0 = Some((self.0.unwrap_or(time) * (Self::SMOOTHING - 1) + time) / Self::SMOOTHING);
    }
}

impl Queue {
    pub fn new(rules: Arc<QueueRules>, pool_shard: usize) -> Self {
        let (line, (players, mean_wait, tally)) =
            (rules.challenge.map(Line::new), Default::default());
        Self { rules, pool_shard, line, players, mean_wait, tally }
    }

    pub fn reference(&self) -> QueueRef {
        (&*self.rules).into()
    }
}

impl Matchmaking {
    pub(super) fn find_queue(&self, key: &QueueKey) -> Result<usize, Refusal> {
        let is_meant = |rules: &QueueRules| match key {
            QueueKey::Id(id) => rules.id == *id,
            QueueKey::Name(name) => *rules.name == **name,
            QueueKey::Both(id, name) => rules.id == *id && *rules.name == **name,
        };
        let mut listed = self.listed.iter().copied();
        listed.find(|&index| is_meant(&self.queues[index].rules)).ok_or(Refusal::NoQueue)
    }

    pub(super) fn view(&self, index: usize, user: UserId) -> QueueView {
        let queue @ Queue { rules, .. } = &self.queues[index];
        QueueView {
            queue: queue.reference(),
            team_size: rules.shape.team_size,
            team_count: rules.shape.team_count,
            players: queue.players,
            mean_wait: queue.mean_wait.0.unwrap_or_default(),
            is_joined: self.search_of(user).is_some_and(|search| search.entry(index).is_some()),
            winner_stays: rules.challenge.is_some(),
            ladder: rules.ladder.clone(),
            maps: rules.maps.clone(),
            regions: rules.regions.clone(),
            settings: rules.settings.clone(),
            conditions: rules.conditions.clone(),
        }
    }
}

pub fn ladder_of(cx: &impl Scope, queue: usize) -> Option<&Ladder> {
    cx.ratings().ladder(cx.matchmaking().queues[queue].rules.ladder.as_ref()?).ok()
}

/// The user's rating in this queue, on the scale that pairing uses.
pub fn points_in(cx: &impl Scope, queue: usize, user: UserId) -> f64 {
    ladder_of(cx, queue).map_or(Formula::START_POINTS, |ladder| {
        ladder.rules.formula.points(ladder.standing(user).rating)
    })
}

pub fn order_pool(cx: &mut impl Scope, queue: usize, action: PoolAction) {
    let Queue { rules, pool_shard, .. } = &cx.matchmaking().queues[queue];
    cx.output(Output::Pool { shard: *pool_shard, order: PoolOrder { queue: rules.id, action } });
}
