use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Matchmaking;
use super::challenge::Line;
use super::conditions::Conditions;
use super::survey::Tally;
use crate::ids::{QueueId, UserId};
use crate::input::QueueKey;
use crate::ratings::Ladder;
use crate::refusal::Refusal;
use crate::rules::{Game, QueueRules};
use crate::world::World;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueRef {
    pub id: QueueId,
    pub name: Arc<str>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct QueueView {
    pub queue: QueueRef,
    pub team_size: u8,
    pub team_count: u8,
    pub players: u32,
    pub mean_wait: Duration,
    pub is_joined: bool,
    pub winner_stays: bool,
    pub ladder: Option<Arc<str>>,
    pub maps: Vec<Arc<str>>,
    pub regions: Vec<Arc<str>>,
    pub settings: Arc<BTreeMap<String, String>>,
    pub conditions: Conditions,
}

/// Weighted towards recent times.
#[derive(Debug, Default)]
pub(super) struct MeanTime(Option<Duration>);

#[derive(Debug)]
pub(super) struct Queue {
    pub rules: Arc<QueueRules>,
    pub pool_shard: usize,
    /// A winner-stays queue has this in place of a pool.
    pub line: Option<Line>,
    pub players: u32,
    pub mean_wait: MeanTime,
    pub tally: Tally,
}

impl From<&QueueRules> for QueueRef {
    fn from(rules: &QueueRules) -> Self {
        Self { id: rules.id, name: rules.name.clone() }
    }
}

impl MeanTime {
    /// Each time moves the mean by one part in this many.
    const SMOOTHING: u32 = 16;

    pub fn note(&mut self, time: Duration) {
        self.0 = Some((self.0.unwrap_or(time) * (Self::SMOOTHING - 1) + time) / Self::SMOOTHING);
    }

    pub fn get(&self) -> Option<Duration> {
        self.0
    }
}

impl Queue {
    pub fn new(rules: Arc<QueueRules>, pool_shard: usize) -> Self {
        let line = rules.challenge.map(Line::new);
        Self {
            rules,
            pool_shard,
            line,
            players: 0,
            mean_wait: MeanTime::default(),
            tally: Tally::default(),
        }
    }

    pub fn reference(&self) -> QueueRef {
        (&*self.rules).into()
    }
}

impl Matchmaking {
    pub fn list_queues(&self, user: UserId, game: Game) -> Vec<QueueView> {
        let playable = self
            .listed
            .iter()
            .copied()
            .filter(|&queue| game.can_play(self.queues[queue].rules.game));
        playable.map(|queue| self.view(queue, user)).collect()
    }

    pub(super) fn find_playable_queue(&self, game: Game, key: &QueueKey) -> Result<usize, Refusal> {
        let queue = self.find_queue(key)?;
        Refusal::NoQueue.unless(game.can_play(self.queues[queue].rules.game)).map(|()| queue)
    }

    /// Inside matchmaking a queue is named by its index.
    pub(super) fn find_queue(&self, key: &QueueKey) -> Result<usize, Refusal> {
        let position = self.listed.iter().map(|&index| (index, &self.queues[index].rules)).find(
            |(_, rules)| match key {
                QueueKey::Id(id) => rules.id == *id,
                QueueKey::Name(name) => *rules.name == **name,
                QueueKey::Both(id, name) => rules.id == *id && *rules.name == **name,
            },
        );
        position.map(|(index, _)| index).ok_or(Refusal::NoQueue)
    }

    pub(super) fn view(&self, index: usize, user: UserId) -> QueueView {
        let queue @ Queue { rules, .. } = &self.queues[index];
        QueueView {
            queue: queue.reference(),
            team_size: rules.shape.team_size,
            team_count: rules.shape.team_count,
            players: queue.players,
            mean_wait: queue.mean_wait.get().unwrap_or_default(),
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

impl World {
    pub(super) fn ladder_of(&self, queue: usize) -> Option<&Ladder> {
        self.ladders.get(self.matchmaking.queues[queue].rules.ladder.as_ref()?).ok()
    }
}
