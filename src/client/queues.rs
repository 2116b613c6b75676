//! Remembers the queues that the game has joined, and joins them again after a lost connection.

use serde_json::json;

use crate::angen::{Queue, Request, SURVEY_TAG};
use crate::lobby::Lobby;

/// A tag that goes on with the queue's name.
pub const JOIN_TAG: &str = "join ";

#[derive(Debug, Default)]
pub struct Queues {
    wanted: Vec<String>,
    /// Whether the server has said, since the login, which queues the player is still in.
    is_surveyed: bool,
}

impl Queues {
    pub fn join(&mut self, queue: &str, lobby: &mut Lobby) {
        self.forget(queue);
        self.wanted.push(queue.to_owned());
        if self.is_surveyed && lobby.is_logged_in() {
            send_join(queue, lobby);
        }
    }

    pub fn forget(&mut self, queue: &str) {
        self.wanted.retain(|wanted| wanted != queue);
    }

    pub fn forget_all(&mut self) {
        self.wanted.clear();
    }

    /// For a new login. A match made meanwhile must be heard of before any queue is joined, or the
    /// player would be matched twice. Only the world answers the first request, and it does so
    /// after the login's pushes.
    pub fn survey(&mut self, lobby: &mut Lobby) {
        self.is_surveyed = false;
        lobby
            .send(Request::Other("account/get_settings", &json!({ "keys": [] })), Some(SURVEY_TAG));
        lobby.send(Request::ListQueues, Some(SURVEY_TAG));
    }

    pub fn rejoin(&mut self, listed: &[Queue], lobby: &mut Lobby) {
        if std::mem::replace(&mut self.is_surveyed, true) {
            return;
        }
        for wanted in &self.wanted {
            let is_it = |queue: &Queue| queue.name == *wanted || queue.id == *wanted;
            if !listed.iter().any(|queue| queue.is_joined && is_it(queue)) {
                send_join(wanted, lobby);
            }
        }
    }
}

fn send_join(queue: &str, lobby: &mut Lobby) {
    lobby.send(Request::JoinQueue(queue), Some(&format!("{JOIN_TAG}{queue}")));
}
