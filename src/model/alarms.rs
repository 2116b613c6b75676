use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Instant;

use super::ids::{LobbyId, MatchId, UserId};
use super::input::Caller;
use super::matchmaking::CheckId;

#[derive(Clone, Copy, Debug)]
pub(super) enum Alarm {
    GraceEnded(UserId),
    CommandDue(Caller),
    LoginDisplaced(Caller),
    DeparturesDue,
    FailuresForgotten(UserId, IpAddr),
    ReadyCheckExpired(CheckId),
    AutohostDue(CheckId),
    LaunchDue(LobbyId),
    DodgesForgotten(UserId),
    HintsDue(Caller),
    LineMoved(usize),
    TableExpired(MatchId),
    UpkeepDue,
    PollMissed(UserId),
    JoinTimeOver(MatchId),
    ApplicationExpired(UserId),
    ArrivalsDue(MatchId),
    ReturnDue(MatchId, u8),
    RoomAbandoned(MatchId),
    ReturnsOver,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct AlarmKey(Instant, u64);

/// The world's deadlines. Equal ones ring in the order in which they were set.
#[derive(Debug, Default)]
pub(super) struct Alarms {
    waiting: BTreeMap<AlarmKey, Alarm>,
    count: u64,
}

impl Alarms {
    pub fn set(&mut self, time: Instant, alarm: Alarm) -> AlarmKey {
        self.count += 1;
        let key = AlarmKey(time, self.count);
        self.waiting.insert(key, alarm);
        key
    }

    pub fn cancel(&mut self, key: Option<AlarmKey>) {
        if let Some(key) = key {
            self.waiting.remove(&key);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.waiting.keys().next().map(|key| key.0)
    }

    pub fn pop_due(&mut self, now: Instant) -> Option<Alarm> {
        self.waiting.first_entry().filter(|first| first.key().0 <= now).map(|first| first.remove())
    }
}
