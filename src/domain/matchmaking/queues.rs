use std::sync::Arc;
use std::time::Duration;

use super::Matchmaking;
use crate::domain::ids::UserId;
use crate::domain::input::QueueKey;
use crate::domain::output::{QueueRef, QueueView, Reply};
use crate::domain::refusal::Refusal;
use crate::domain::rules::{Game, QueueRules};
use crate::domain::world::{Outcome, World};

/// Each wait moves the mean by one part in this many.
const WAIT_SMOOTHING: u32 = 16;

#[derive(Debug)]
pub(super) struct Queue {
    pub rules: Arc<QueueRules>,
    pub pool_shard: usize,
    pub players: u32,
    mean_wait: Option<Duration>,
}

impl Queue {
    pub fn new(rules: Arc<QueueRules>, pool_shard: usize) -> Self {
        Self { rules, pool_shard, players: 0, mean_wait: None }
    }

    pub fn game(&self) -> Game {
        self.rules.host.game()
    }

    pub fn reference(&self) -> QueueRef {
        QueueRef { id: self.rules.id, name: self.rules.name.clone() }
    }

    pub fn note_wait(&mut self, wait: Duration) {
        let mean = self.mean_wait.unwrap_or(wait);
        self.mean_wait = Some((mean * (WAIT_SMOOTHING - 1) + wait) / WAIT_SMOOTHING);
    }
}

impl Matchmaking {
    pub fn list_queues(&self, user: UserId, game: Game) -> Vec<QueueView> {
        let playable =
            (0..self.queues.len()).filter(|&queue| game.can_play(self.queues[queue].game()));
        playable.map(|queue| self.view(queue, user)).collect()
    }

    pub(super) fn find_playable_queue(&self, game: Game, key: &QueueKey) -> Result<usize, Refusal> {
        let queue = self.find_queue(key)?;
        Refusal::NoQueue.unless(game.can_play(self.queues[queue].game())).map(|()| queue)
    }

    /// Inside matchmaking a queue is named by its index.
    pub(super) fn find_queue(&self, key: &QueueKey) -> Result<usize, Refusal> {
        let position = self.queues.iter().position(|Queue { rules, .. }| match key {
            QueueKey::Id(id) => rules.id == *id,
            QueueKey::Name(name) => *rules.name == **name,
            QueueKey::Both(id, name) => rules.id == *id && *rules.name == **name,
        });
        position.ok_or(Refusal::NoQueue)
    }

    pub(super) fn view(&self, index: usize, user: UserId) -> QueueView {
        let queue = &self.queues[index];
        QueueView {
            queue: queue.reference(),
            team_size: queue.rules.team_size,
            team_count: queue.rules.team_count,
            players: queue.players,
            mean_wait: queue.mean_wait.unwrap_or_default(),
            is_joined: self.search_of(user).is_some_and(|search| search.entry(index).is_some()),
        }
    }
}

impl World {
    pub(in crate::domain) fn describe_queue(
        &self,
        user: UserId,
        game: Game,
        key: &QueueKey,
    ) -> Outcome {
        let queue = self.matchmaking.find_playable_queue(game, key)?;
        Ok(Reply::Queue(self.matchmaking.view(queue, user)).into())
    }
}
