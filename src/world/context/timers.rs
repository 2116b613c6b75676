//! The world's deadlines. Equal ones fire in the order in which they were set.

use std::collections::BTreeMap;
use std::time::Instant;

use muster_model::{Age, Caller, CheckId, LobbyId, MatchId, QueueId, Refusal, UserId};
use serde::{Deserialize, Serialize};
use serde_with::As;

/// What is to be done at a deadline. It is data, so that it can outlast an upgrade. `World::fire`
/// shows who does each.
#[derive(Debug, Serialize, Deserialize)]
pub enum Timer {
    /// These two answer a command after the one that is running.
    Refuse(Caller, Refusal),
    AnswerOrder(Caller, Result<MatchId, Refusal>),
    RetryCommand(Caller),
    LiftOldestBar,
    ForgetOldestFailures,
    ForgetPenalty(UserId),
    ExpireStoredData,
    UpkeepResults,
    EndGrace(UserId),

    RefuseApplication(UserId),
    ForgetParkedBattles,
    TellOfDepartures,
    SweepTranscript,

    StopWaitingForArrivals(MatchId),
    PenaliseDropOut {
        room: MatchId,
        queue: QueueId,
        user: UserId,
    },
    CloseRoom(MatchId),

    EndReadyCheck(CheckId),
    SeekHost(CheckId),
    ReviewLaunch(LobbyId),
    WithdrawOffer(CheckId),
    /// Names a queue by its index.
    ReviewLine(usize),
    ClearTable(MatchId),
    RefreshHints(Caller),

    NoteSilentPoller(UserId),
    EndJoinTime(MatchId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TimerKey(#[serde(with = "As::<Age>")] Instant, u64);

impl TimerKey {
    pub fn due_at(self) -> Instant {
        self.0
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Timers {
    waiting: BTreeMap<TimerKey, Timer>,
    count: u64,
}

impl Timers {
    pub fn set(&mut self, time: Instant, timer: Timer) -> TimerKey {
        self.count += 1;
        let key = TimerKey(time, self.count);
        self.waiting.insert(key, timer);
        key
    }

    pub fn cancel(&mut self, key: TimerKey) {
        self.waiting.remove(&key);
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.waiting.keys().next().map(|key| key.0)
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<Timer> {
        self.waiting.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
    }
}
