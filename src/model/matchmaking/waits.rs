//! The answer to "Why am I waiting?"

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::QueueRef;
use crate::pairing::Obstacle;

#[derive(Debug, Serialize, Deserialize)]
pub struct Wait {
    pub queue: QueueRef,
    pub waited: Duration,
    pub reason: WaitReason,
    /// The expected remaining wait. `None` if there is no basis for an estimate.
    pub estimate: Option<Duration>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum WaitReason {
    Pool(Obstacle),
    ReadyCheck,
    NoHost,
    Starting,
    /// The server is stopping, or its home has lost contact with the cluster.
    Paused,
    InLine {
        ahead: usize,
    },
}

impl Wait {
    /// The estimate, rounded up.
    pub fn estimate_seconds(&self) -> Option<u64> {
        self.estimate.map(|time| time.as_secs_f64().ceil() as u64)
    }
}

impl WaitReason {
    /// A stable code for programs. The `Display` text is for players, and may change.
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
            Self::Paused => "paused",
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
            Self::Paused => "The server is making no matches for now",
            Self::NoHost => "Everyone is ready, and no host is free yet",
            Self::Starting => "The game starts when everyone has its map and content",
        })
    }
}
