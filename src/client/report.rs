//! Keeps a report until the server has stored it, through the room or else through the lobby.

use std::time::{Duration, Instant};

use muster_wire::matrix::Channel;
use muster_wire::room::Report;

use crate::angen::Request;
use crate::lobby::Lobby;
use crate::room::Room;

pub const REPORT_TAG: &str = "report";
/// How long to wait after the server has asked to try again.
pub const RETRY_PAUSE: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct PendingReport {
    pub match_id: String,
    for_room: Vec<u8>,
    for_lobby: String,
    /// `None` while an answer is awaited.
    pub send_at: Option<Instant>,
}

impl PendingReport {
    pub fn new(match_id: &str, report: Report, now: Instant) -> Self {
        let for_lobby = match report {
            Report::Ranking(teams) => Vec::from_iter(teams.iter().map(u8::to_string)).join(","),
            Report::Draw => "draw".to_owned(),
            Report::NoContest => "none".to_owned(),
        };
        Self {
            match_id: match_id.to_owned(),
            for_room: report.encode(),
            for_lobby,
            send_at: Some(now),
        }
    }

    pub fn send_if_due(&mut self, now: Instant, room: Option<&mut Room>, lobby: &mut Lobby) {
        if self.send_at.is_none_or(|time| now < time) {
            return;
        }
        let room = room.filter(|room| room.place.match_id == self.match_id);
        let request = Request::Report { match_id: &self.match_id, outcome: &self.for_lobby };
        if room.is_some_and(|room| room.send(Channel::Reliable, &self.for_room).is_ok())
            || lobby.is_logged_in() && lobby.send(request, Some(REPORT_TAG))
        {
            self.send_at = None;
        }
    }
}
