//! Remembers which queues the game wants, and restores that after a lost connection.

use std::time::Instant;

use serde_json::json;

use crate::angen::{Queue, Request, SURVEY_TAG};
use crate::lobby::Lobby;

/// A tag that goes on with the queue's name.
pub const JOIN_TAG: &str = "join ";
/// A tag that goes on with the count of the game's withdrawals.
const WITHDRAWAL_TAG: &str = "withdrawal ";

#[derive(Debug, Default)]
pub struct Queues {
    /// Names or ids.
    wanted: Vec<String>,
    /// Whether the game has left every queue, and the server has yet to answer that. It must not
    /// last longer, since a party's leader may queue the player again unannounced.
    has_left: bool,
    withdrawals: u64,
    /// Whether the server has said, since the login, which queues the player is still in.
    is_surveyed: bool,
    /// When to ask that.
    pub survey_at: Option<Instant>,
}

impl Queues {
    pub fn join(&mut self, queue: &str, lobby: &mut Lobby) {
        self.remember(queue);
        if self.is_surveyed && lobby.is_logged_in() {
            send_join(queue, lobby);
        }
    }

    /// A login puts a player back in the queues that a restart or an upgrade has interrupted, even if
    /// the game has left them meanwhile.
    pub fn note_requeued(&mut self, queue: &str) {
        if self.is_surveyed || !self.has_left {
            self.remember(queue);
        }
    }

    fn remember(&mut self, queue: &str) {
        self.forget(queue);
        self.wanted.push(queue.to_owned());
    }

    pub fn forget(&mut self, queue: &str) {
        self.wanted.retain(|wanted| wanted != queue);
    }

    /// For a search that the server has ended.
    pub fn forget_all(&mut self) {
        (self.wanted, self.has_left) = (Vec::new(), false);
    }

    /// Returns the tag for the request that ends the search.
    pub fn withdraw(&mut self) -> String {
        (self.wanted, self.has_left) = (Vec::new(), true);
        self.withdrawals += 1;
        self.withdrawal_tag()
    }

    pub fn note_answer(&mut self, tag: &str) {
        self.has_left = self.has_left && tag != self.withdrawal_tag();
    }

    fn withdrawal_tag(&self) -> String {
        format!("{WITHDRAWAL_TAG}{}", self.withdrawals)
    }

    /// A match made during a lost connection must be heard of before any queue is joined, or the
    /// player would be matched twice. Only the world answers the first request, and it does so
    /// after the login's pushes.
    pub fn survey(&mut self, lobby: &mut Lobby) {
        (self.is_surveyed, self.survey_at) = (false, None);
        lobby
            .send(Request::Other("account/get_settings", &json!({ "keys": [] })), Some(SURVEY_TAG));
        lobby.send(Request::ListQueues, Some(SURVEY_TAG));
    }

    pub fn restore(&mut self, listed: &[Queue], lobby: &mut Lobby) {
        self.is_surveyed = true;
        let names = |queue: &Queue, wanted: &String| queue.name == *wanted || queue.id == *wanted;
        let joined = listed.iter().filter(|queue| queue.is_joined);
        let is_wanted = |queue| self.wanted.iter().any(|wanted| names(queue, wanted));
        let unwanted = match self.has_left {
            false => Vec::new(),
            // This also ends a search that waits for another member's return, which no list shows.
            true if self.wanted.is_empty() => vec![None],
            true => {
                joined.clone().filter(|own| !is_wanted(own)).map(|own| Some(&*own.id)).collect()
            }
        };
        self.has_left = !unwanted.is_empty();
        for queue in unwanted {
            lobby.send(Request::LeaveQueue(queue), Some(&self.withdrawal_tag()));
        }
        for wanted in &self.wanted {
            if !joined.clone().any(|queue| names(queue, wanted)) {
                send_join(wanted, lobby);
            }
        }
    }
}

fn send_join(queue: &str, lobby: &mut Lobby) {
    lobby.send(Request::JoinQueue(queue), Some(&format!("{JOIN_TAG}{queue}")));
}
