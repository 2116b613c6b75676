//! "Why am I waiting?"

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::pools::{PoolAction, PoolAnswer};
use super::queues::QueueRef;
use crate::ids::UserId;
use crate::input::Caller;
use crate::output::Reply;
use crate::pairing::Obstacle;
use crate::refusal::Refusal;
use crate::world::{Outcome, Step, World};

#[derive(Debug, Serialize, Deserialize)]
pub struct Wait {
    pub queue: QueueRef,
    pub waited: Duration,
    pub reason: WaitReason,
    /// How much longer. With none, there is nothing to go by.
    pub estimate: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum WaitReason {
    Pool(Obstacle),
    ReadyCheck,
    NoHost,
    Starting,
    InLine { ahead: usize },
}

impl Wait {
    /// Rounded up.
    pub fn estimate_seconds(&self) -> Option<u64> {
        self.estimate.map(|time| time.as_secs_f64().ceil() as u64)
    }
}

impl WaitReason {
    /// For programs. The text, for players, may change.
    pub fn code(self) -> &'static str {
        match self {
            Self::Pool(Obstacle::None) => "none",
            Self::Pool(Obstacle::TooFewPlayers { .. }) => "too_few_players",
            Self::Pool(Obstacle::Version) => "version",
            Self::Pool(Obstacle::PartySizes) => "party_sizes",
            Self::Pool(Obstacle::Skill { .. }) => "skill",
            Self::Pool(Obstacle::Region) => "region",

            Self::Pool(Obstacle::Block) => "kept_apart",
            Self::Pool(Obstacle::Rematch) => "rematch",
            Self::ReadyCheck => "ready_check",
            Self::NoHost => "no_host",
            Self::Starting => "starting",
            Self::InLine { .. } => "in_line",
        }
    }
}

impl fmt::Display for WaitReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match *self {
            Self::Pool(Obstacle::TooFewPlayers { missing }) => {
                return write!(formatter, "Too few are waiting: {missing} more needed");
            }
            Self::Pool(Obstacle::Skill { gap, window }) => {
                return write!(
                    formatter,
                    "The best match is {gap:.0} points uneven, and {window:.0} are accepted so far"
                );
            }
            Self::InLine { ahead } => return write!(formatter, "In line, with {ahead} ahead"),
            Self::Pool(Obstacle::None) => "A match is being made",
            Self::Pool(Obstacle::Version) => "Too few are waiting with your game version",
            Self::Pool(Obstacle::PartySizes) => "The waiting parties do not add up to equal teams",
            Self::Pool(Obstacle::Region) => "The others are far from your regions",
            Self::Pool(Obstacle::Block) => "Some of those waiting are being kept apart",
            Self::Pool(Obstacle::Rematch) => "The only match would be an instant rematch",
            Self::ReadyCheck => "A match is found, and not everyone is ready yet",
            Self::NoHost => "Everyone is ready, and no host is free yet",
            Self::Starting => "The game starts when everyone has its map and content",
        })
    }
}

impl World {
    pub(crate) fn explain_wait(&mut self, from: Caller, user: UserId) -> Outcome {
        Refusal::NotQueued.unless(self.matchmaking.search_of(user).is_some())?;
        self.gather_waits(from, user, 0, Vec::new())
    }

    /// Asks the pools one after another, from the queue with index `first` on.
    fn gather_waits(
        &mut self,
        from: Caller,
        user: UserId,
        first: usize,
        mut waits: Vec<Wait>,
    ) -> Outcome {
        for (index, queue) in self.matchmaking.queues.iter().enumerate().skip(first) {
            let Some(search) = self.matchmaking.search_of(user) else { break };
            let Some(entry) = search.entry(index) else { continue };
            let (reference, waited) = (queue.reference(), self.now - entry.since);
            let wait = move |reason, estimate| Wait { queue: reference, waited, reason, estimate };
            if let Some(check) = search.check.map(|id| &self.matchmaking.checks[&id]) {
                let reason = match check.battle {
                    Some(_) => WaitReason::Starting,
                    None if check.is_accepted() => WaitReason::NoHost,
                    None => WaitReason::ReadyCheck,
                };
                waits.push(wait(reason, Some(check.deadline.saturating_duration_since(self.now))));
            } else if let Some(line) = &queue.line {
                let (reason, estimate) = line.prospect(entry.position);
                waits.push(wait(reason, estimate));
            } else if let Some(ticket) = entry.ticket {
                self.ask_pool(
                    index,
                    |job| PoolAction::Explain(job, ticket),
                    move |world, answer| {
                        waits.push(match answer {
                            PoolAnswer::Outlook(Some(outlook)) => {
                                wait(WaitReason::Pool(outlook.obstacle), outlook.estimate)
                            }
                            _ => wait(WaitReason::Pool(Obstacle::None), Some(Duration::ZERO)),
                        });
                        world
                            .answer(from, |world| world.gather_waits(from, user, index + 1, waits));
                    },
                );
                return Ok(Step::Waiting);
            }
        }
        Ok(Reply::Waits(waits).into())
    }
}
