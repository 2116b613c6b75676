//! A log of the lines for everyone who is logged in, so that each is encoded once.
//!
//! Writing each to every connection at once would cost one send per user per line. Instead each
//! connection has a position in this log. It catches up before anything else is written to it,
//! which keeps the order, and otherwise in a sweep that is paced to leave the core responsive.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_with::As;

use super::roster::Roster;
use super::session::Session;
use super::{battle_lines, host_address};
use crate::protocols::lines::{Client, Clients};
use muster_engine::Io;
use muster_model::{Age, EngineSetup, LobbyView};

/// 16,000 writes a second: 5,000 users on one core hear of a change within 0.7 s.
const WRITE_INTERVAL: Duration = Duration::from_nanos(62_500);
const WRITES_AT_ONCE: u32 = 64;

#[derive(Debug, Serialize, Deserialize)]
pub struct BroadcastLog {
    /// Whether this log is for the clients that use battle channels.
    has_channels: bool,
    bytes: Vec<u8>,
    /// The position of `bytes[0]`.
    start: u64,
    /// The positions at which a host's address is inserted, since it differs between readers.
    hosts: VecDeque<(u64, EngineSetup)>,
    /// The running sweep's next connection, and the position that it brings everyone to.
    sweep: Option<(usize, u64)>,
    /// The pacing clock: each write moves it forward by `WRITE_INTERVAL`.
    #[serde(with = "As::<Age>")]
    paid_until: Instant,
}

impl BroadcastLog {
    pub fn new(has_channels: bool, now: Instant) -> Self {
        Self {
            has_channels,
            bytes: Vec::new(),
            start: 0,
            hosts: VecDeque::new(),
            sweep: None,
            paid_until: now,
        }
    }

    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    pub fn post(&mut self, lines: &str) {
        self.bytes.extend_from_slice(lines.as_bytes());
    }

    pub fn post_opened(&mut self, roster: &Roster, battle: &LobbyView) {
        let opened = battle_lines::opened(roster, battle, self.has_channels);
        if let Some(([before, after], engine)) = opened.zip(battle.settings.engine.as_ref()) {
            self.post(&before);
            self.hosts.push_back((self.end(), engine.clone()));
            self.post(&after);
        }
    }

    /// Returns whether there was anything to write.
    pub fn catch_up(&self, io: &mut Io, client: &mut Client<Session>) -> bool {
        let position = client.session.broadcast_position.as_mut();
        let Some(position) = position.filter(|position| **position < self.end()) else {
            return false;
        };
        let mut seen = std::mem::replace(position, self.end());
        let span = |from, to| &self.bytes[(from - self.start) as usize..(to - self.start) as usize];
        let first_unseen = self.hosts.partition_point(|host| host.0 <= seen);
        for (position, engine) in self.hosts.range(first_unseen..) {
            let address = host_address::seen_by(&client.link, engine);
            io.streams.write(client.link.stream, &[span(seen, *position), address.as_bytes()]);
            seen = *position;
        }
        io.streams.write(client.link.stream, &[span(seen, self.end())]);
        true
    }

    /// Brings some more connections up to date. Returns when it must run again.
    pub fn sweep(&mut self, io: &mut Io, clients: &mut Clients<Session>) -> Option<Instant> {
        self.paid_until = self.paid_until.max(io.now);
        while !self.bytes.is_empty() {
            let (first, target) = self.sweep.take().unwrap_or((0, self.end()));
            for index in first..clients.index_end() {
                if self.paid_until >= io.now + WRITE_INTERVAL * WRITES_AT_ONCE {
                    self.sweep = Some((index, target));
                    return Some(self.paid_until - WRITE_INTERVAL * WRITES_AT_ONCE / 2);
                }
                let client =
                    clients.at(index).filter(|one| one.session.has_channels == self.has_channels);
                if client.is_some_and(|client| self.catch_up(io, client)) {
                    self.paid_until += WRITE_INTERVAL;
                }
            }
            self.bytes.drain(..(target - self.start) as usize);
            self.hosts.retain(|&(position, _)| position > target);
            self.start = target;
        }
        None
    }
}
