//! A session's pushes, numbered from 0 and kept until they are known to have arrived.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::row::encode;
use muster_model::{MatchId, MatchOutcome, UserId};

/// Beyond this size, the oldest pushes are dropped.
const BYTES_MAX: usize = 256 * 1024;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outbox {
    #[serde(with = "serde_with::As::<VecDeque<serde_with::Bytes>>")]
    kept: VecDeque<Vec<u8>>,
    bytes: usize,
    /// The number of the oldest push that is kept.
    first: u64,
    /// The number of the first push that the current WebSocket has not been sent.
    next: u64,
    /// Set once the client has shown that it acknowledges pushes.
    acknowledged: Option<u64>,
    /// The last result sent, so that the client is not told of it twice.
    pub last_result: Option<(MatchId, Option<MatchOutcome>)>,
}

impl Outbox {
    pub fn add(&mut self, to: UserId, name: &str, payload: impl Serialize) {
        let push = encode((0, name, to, payload));
        self.bytes += push.len();
        self.kept.push_back(push);
        while self.bytes > BYTES_MAX {
            self.forget_before(self.first + 1);
        }
    }

    /// Returns the number of the oldest push, and all the pushes.
    pub fn pack(&self) -> (u64, Vec<String>) {
        let pushes = self.kept.iter().map(|push| String::from_utf8_lossy(push).into_owned());
        (self.first, pushes.collect())
    }

    pub fn unpack(first: u64, pushes: &[String]) -> Self {
        let kept = pushes.iter().map(|push| push.clone().into_bytes()).collect();
        let bytes = pushes.iter().map(String::len).sum();
        Self { kept, bytes, first, next: first, ..Self::default() }
    }

    pub fn end(&self) -> u64 {
        self.first + self.kept.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    pub fn forget_before(&mut self, number: u64) {
        while self.first < number
            && let Some(push) = self.kept.pop_front()
        {
            (self.first, self.bytes) = (self.first + 1, self.bytes - push.len());
        }
        self.next = self.next.max(self.first);
    }

    /// Returns the unsent pushes, each with its number.
    pub fn take_unsent(&mut self) -> impl Iterator<Item = (u64, &[u8])> {
        let (end, skipped) = (self.end(), (self.next - self.first) as usize);
        let numbers = std::mem::replace(&mut self.next, end)..;
        numbers.zip(self.kept.range(skipped..).map(Vec::as_slice))
    }

    /// For a client that never acknowledges, a push has arrived once its socket is heard from after
    /// it was written.
    pub fn note_progress(&mut self, written: u64, acknowledgements: u64) {
        if acknowledgements > 0 {
            let count = self.acknowledged.unwrap_or(self.first).saturating_add(acknowledgements);
            self.acknowledged = Some(count.min(self.next));
        }
        self.forget_before(self.acknowledged.unwrap_or(written));
    }

    /// Resends what the last WebSocket may have lost. That is little, since a silent one is closed.
    pub fn rewind(&mut self) {
        self.next = self.first;
        self.acknowledged = self.acknowledged.map(|_| self.first);
    }

    /// The body of an answer to `readSession`. It is not JSON.
    pub fn as_poll_answer(&self) -> Vec<u8> {
        if self.is_empty() {
            return format!("{},[null]", self.end()).into();
        }
        let pushes = Vec::from_iter(self.kept.iter().map(Vec::as_slice)).join(&b',');
        [format!("{},[[", self.end()).as_bytes(), &pushes, b"]]"].concat()
    }
}
