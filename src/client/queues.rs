//! Remembers which queues the game wants, and restores that after a lost connection.

use std::time::Instant;

use serde_json::json;

use crate::angen::{Queue, Request, SURVEY_TAG};
use crate::lobby::Lobby;

/// A tag that goes on with the queue's name.
pub const JOIN_TAG: &str = "join ";

#[derive(Debug, Default)]
pub struct Queues {
    /// Names or ids.
    wanted: Vec<String>,
    /// Whether the game has left every queue since its last match. That request may have been lost.
    has_left: bool,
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

    /// `has_left` is false if the server has ended the search.
    pub fn forget_all(&mut self, has_left: bool) {
        (self.wanted, self.has_left) = (Vec::new(), has_left);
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
        // This also ends a search that waits for another member's return, which no list shows.
        if self.has_left && self.wanted.is_empty() {
            lobby.send(Request::LeaveQueue(None), None);
            return;
        }
        for queue in joined.clone().filter(|_| self.has_left) {
            if !self.wanted.iter().any(|wanted| names(queue, wanted)) {
                lobby.send(Request::LeaveQueue(Some(&queue.id)), None);
            }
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
