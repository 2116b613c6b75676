//! What a player does about a fault, with `--persevere`: as a real client would, they connect to
//! the next node and go on from where they were.

use std::time::{Duration, Instant};

use super::{Commons, Player, Stage};
use crate::net::{Notice, Request};
use crate::tally::Tally;

const RETRY_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub struct Recovery {
    pub is_registered: bool,
    /// How many connections the player has lost or given up.
    pub attempt: usize,
    next: Option<(Instant, Step)>,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Connect,
    /// Not at once, since a login may be followed by the ticket to a match that was made meanwhile.
    Queue,
}

impl Player {
    /// Returns the notice if it is part of the ordinary journey.
    pub fn recover_from(
        &mut self,
        now: Instant,
        notice: Notice,
        commons: &mut Commons,
        tally: &mut Tally,
    ) -> Option<Notice> {
        match (&notice, self.stage) {
            (_, Stage::Gone) | (Notice::LoggedIn(_), Stage::Arriving) => return Some(notice),
            // An earlier attempt has gone through after all.
            (Notice::Refused(why), Stage::Arriving)
                if self.recovery.attempt > 0 && why.contains("taken") =>
            {
                return Some(Notice::Registered);
            }
            (Notice::Refused(_) | Notice::Closed(_), _) => {
                commons.lobbies.cut(self.index);
                (self.recovery.attempt, tally.retries) =
                    (self.recovery.attempt + 1, tally.retries + 1);
                self.recovery.next = Some((now + RETRY_INTERVAL, Step::Connect));
            }
            (Notice::LoggedIn(_), _) => {
                self.recovery.next = Some((now + RETRY_INTERVAL, Step::Queue))
            }
            _ => return Some(notice),
        }
        None
    }

    /// Returns when it must run again.
    pub fn go_on_recovering(
        &mut self,
        now: Instant,
        commons: &mut Commons,
        tally: &mut Tally,
    ) -> Option<Instant> {
        match self.recovery.next.take_if(|(time, _)| *time <= now) {
            Some((_, Step::Connect)) => self.connect(now, commons, tally),
            Some((_, Step::Queue)) if self.stage == Stage::Queued && !self.has_room() => {
                commons.lobbies.send(self.index, Request::JoinQueue(commons.queue));
            }
            _ => {}
        }
        self.recovery.next.map(|(time, _)| time)
    }
}
