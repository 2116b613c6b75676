//! How a player recovers from a fault with `--persevere`. Like a real client, they connect to the
//! next node and continue.

use std::time::{Duration, Instant};

use super::requeue::Requeue;
use super::{Player, Shared, Stage};
use crate::net::{Notice, Request};
use crate::tally::Tally;

const RETRY_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, Default)]
pub struct Recovery {
    pub is_registered: bool,
    /// How many connections the player has lost or given up.
    pub attempt: usize,
    pub requeue: Requeue,
    next: Option<(Instant, Step)>,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Connect,
    /// This step is delayed, since the login may be followed by a ticket to a match that was made
    /// meanwhile.
    Queue,
}

impl Player {
    /// Handles a notice that a fault caused, and returns any other for ordinary handling.
    pub fn recover_from(
        &mut self,
        now: Instant,
        notice: Notice,
        shared: &mut Shared,
        tally: &mut Tally,
    ) -> Option<Notice> {
        match (&notice, self.stage) {
            (_, Stage::Gone) | (Notice::LoggedIn(_), Stage::Arriving) => return Some(notice),
            // The name is taken because an earlier attempt to register did succeed.
            (Notice::Refused(why), Stage::Arriving)
                if self.recovery.attempt > 0 && why.contains("taken") =>
            {
                return Some(Notice::Registered);
            }
            (Notice::Refused(_) | Notice::Closed(_), _) => {
                shared.lobbies.cut(self.index);
                (self.recovery.attempt, tally.retries) =
                    (self.recovery.attempt + 1, tally.retries + 1);
                self.recovery.next = Some((now + RETRY_INTERVAL, Step::Connect));
            }
            (Notice::LoggedIn(_), _) => {
                self.recovery.next = Some((now + RETRY_INTERVAL, Step::Queue));
                if self.has_room() {
                    self.undo_requeue(shared);
                }
            }
            (Notice::Room(_), _) => {
                self.undo_requeue(shared);
                return Some(notice);
            }
            // It is never accepted, so a ticket to a second match is still a violation.
            (Notice::ReadyCheck, _) if self.recovery.requeue.explains_ready_check() => {}
            (Notice::Pong, _) => self.recovery.requeue.note_pong(),
            _ => return Some(notice),
        }
        None
    }

    fn undo_requeue(&mut self, shared: &mut Shared) {
        if self.recovery.requeue.begin_leaving() {
            shared.lobbies.send(self.index, Request::LeaveQueue(shared.queue));
            self.ping(shared);
        }
    }

    /// Takes the next step if it is due, and returns the time of the one after.
    pub fn go_on_recovering(
        &mut self,
        now: Instant,
        shared: &mut Shared,
        tally: &mut Tally,
    ) -> Option<Instant> {
        match self.recovery.next.take_if(|(time, _)| *time <= now) {
            Some((_, Step::Connect)) => {
                self.recovery.requeue.note_new_connection();
                self.connect(now, shared, tally);
            }
            Some((_, Step::Queue)) if self.stage == Stage::Queued && !self.has_room() => {
                shared.lobbies.send(self.index, Request::JoinQueue(shared.queue));
                self.recovery.requeue.note_join();
                self.ping(shared);
            }
            _ => {}
        }
        self.recovery.next.map(|(time, _)| time)
    }
}
