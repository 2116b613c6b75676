//! Lines for everyone who is logged in, encoded once.
//!
//! Writing each to every connection at once would cost one send per user per line. Instead each
//! connection has a position in this log. It catches up before anything else is written to it,
//! which keeps the order, and otherwise in a sweep that is paced to leave the core responsive.

use std::time::{Duration, Instant};

use super::session::Session;
use crate::engine::Io;
use crate::protocols::lines::{Client, Clients};

/// 16,000 writes a second: 5,000 users on one core hear of a change within 0.7 s.
const WRITE_INTERVAL: Duration = Duration::from_nanos(62_500);
const WRITES_AT_ONCE: u32 = 64;

#[derive(Debug)]
pub struct Bulletin {
    /// Which clients it is for.
    has_channels: bool,
    bytes: Vec<u8>,
    /// The position of `bytes[0]`.
    start: u64,
    /// The next connection of the sweep under way, and the position that it brings everyone to.
    sweep: Option<(usize, u64)>,
    /// When the sweep's writes so far are paid for.
    paid_until: Instant,
}

impl Bulletin {
    pub fn new(has_channels: bool, now: Instant) -> Self {
        Self { has_channels, bytes: Vec::new(), start: 0, sweep: None, paid_until: now }
    }

    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    pub fn post(&mut self, lines: &str) {
        self.bytes.extend_from_slice(lines.as_bytes());
    }

    /// Returns whether there was anything to write.
    pub fn catch_up(&self, io: &mut Io, client: &mut Client<Session>) -> bool {
        let Some(position) = &mut client.session.bulletin_position else { return false };
        let unseen = &self.bytes[(std::mem::replace(position, self.end()) - self.start) as usize..];
        if !unseen.is_empty() {
            io.streams.write(client.link.stream, &[unseen]);
        }
        !unseen.is_empty()
    }

    /// Returns when to go on.
    pub fn sweep(&mut self, io: &mut Io, clients: &mut Clients<Session>) -> Option<Instant> {
        self.paid_until = self.paid_until.max(io.now);
        while !self.bytes.is_empty() {
            let (first, target) = self.sweep.take().unwrap_or((0, self.end()));
            for index in first..clients.index_end() {
                if self.paid_until >= io.now + WRITE_INTERVAL * WRITES_AT_ONCE {
                    self.sweep = Some((index, target));
                    return Some(self.paid_until - WRITE_INTERVAL * WRITES_AT_ONCE / 2);
                }
                let client = clients
                    .at(index)
                    .filter(|client| client.session.has_channels == self.has_channels);
                if client.is_some_and(|client| self.catch_up(io, client)) {
                    self.paid_until += WRITE_INTERVAL;
                }
            }
            self.bytes.drain(..(target - self.start) as usize);
            self.start = target;
        }
        None
    }
}
