//! Keeps each report until the server has stored it, through the room or else through the lobby.

use std::collections::BTreeMap;
use std::time::Instant;

use muster_wire::matrix::Channel;
use muster_wire::room::Report;

use crate::angen::Request;
use crate::lobby::Lobby;
use crate::room::Room;

/// A tag that goes on with the match's id.
pub const REPORT_TAG: &str = "report ";

/// By the ids of their matches.
#[derive(Debug, Default)]
pub struct Reports(BTreeMap<String, Pending>);

#[derive(Debug)]
struct Pending {
    for_room: Vec<u8>,
    for_lobby: String,
    /// `None` while an answer is awaited.
    send_at: Option<Instant>,
}

impl Reports {
    pub fn add(&mut self, match_id: &str, report: Report, now: Instant) {
        let for_lobby = match report {
            Report::Ranking(teams) => Vec::from_iter(teams.iter().map(u8::to_string)).join(","),
            Report::Draw => "draw".to_owned(),
            Report::NoContest => "none".to_owned(),
        };
        let pending = Pending { for_room: report.encode(), for_lobby, send_at: Some(now) };
        self.0.insert(match_id.to_owned(), pending);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns false if the report has been answered before.
    pub fn remove(&mut self, match_id: &str) -> bool {
        self.0.remove(match_id).is_some()
    }

    /// For reports that may have been lost, or that the server could not store.
    pub fn repeat_at(&mut self, time: Instant) {
        self.0.values_mut().for_each(|pending| pending.send_at = Some(time));
    }

    pub fn send_due(&mut self, now: Instant, mut room: Option<&mut Room>, lobby: &mut Lobby) {
        let due = self.0.iter_mut().filter(|(_, own)| own.send_at.is_some_and(|time| time <= now));
        for (match_id, pending) in due {
            let room = room.as_mut().filter(|room| room.place.match_id == *match_id);
            let request = Request::Report { match_id, outcome: &pending.for_lobby };
            if room.is_some_and(|room| room.send(Channel::Reliable, &pending.for_room).is_ok())
                || lobby.is_logged_in()
                    && lobby.send(request, Some(&format!("{REPORT_TAG}{match_id}")))
            {
                pending.send_at = None;
            }
        }
    }
}
