//! A reliable stream of records between two nodes, over lossy messages of limited size.
//!
//! The sender resends from the first missing byte. If that fails, either end starts a new session,
//! and both then know that mail was lost.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

/// The most unacknowledged bytes in flight. It bounds what the receiver must hold.
const WINDOW_BYTES: usize = 4 << 20;
/// The most bytes that may wait for a peer. Beyond it the session ends.
const BACKLOG_BYTES_MAX: usize = 256 << 20;
const LENGTH_BYTES: usize = 4;

/// The sessions of the sender and of the receiver, the offset of the payload, and how much the
/// sender has received.
pub type Header = [u64; 4];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Link {
    /// Each end's session number rises whenever that end starts afresh.
    local_session: u64,
    peer_session: u64,
    /// Whether each end knows the other's session.
    is_up: bool,
    /// The unacknowledged bytes, which start at the offset `acknowledged`.
    backlog: VecDeque<u8>,
    acknowledged: u64,
    sent: u64,
    /// The value of `acknowledged` at the last tick, if more had been sent by then.
    stuck_at: Option<u64>,
    received: u64,
    /// Received bytes that have not yet been taken as records.
    incoming: Vec<u8>,
    owes_header: bool,
}

/// What changed when a message was received.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Effect {
    /// The peer has given up the session that was up.
    pub went_down: bool,
    pub came_up: bool,
    pub shows_gap: bool,
}

impl Link {
    /// `session` must be above any that this node has had with the peer.
    pub fn new(session: u64) -> Self {
        Self { local_session: session, owes_header: true, ..Self::default() }
    }

    pub fn is_up(&self) -> bool {
        self.is_up
    }

    pub fn is_flushed(&self) -> bool {
        self.backlog.is_empty()
    }

    pub fn is_overrun(&self) -> bool {
        self.backlog.len() > BACKLOG_BYTES_MAX
    }

    pub fn reset(&mut self) {
        *self = Self { peer_session: self.peer_session, ..Self::new(self.local_session + 1) };
    }

    /// A record arrives whole or not at all. It is dropped if the link is down.
    pub fn send(&mut self, record: &[u8]) {
        if self.is_up {
            self.backlog.extend((record.len() as u32).to_le_bytes());
            self.backlog.extend(record);
        }
    }

    /// Without `has_room` the payload is ignored, and the peer sends it again later.
    pub fn receive(
        &mut self,
        [session, addressee, offset, acknowledged]: Header,
        payload: &[u8],
        has_room: bool,
    ) -> Effect {
        let mut effect = Effect::default();
        if session > self.peer_session {
            effect.went_down = self.is_up;
            *self = Self { peer_session: session, ..Self::new(self.local_session) };
        }
        if (session, addressee) != (self.peer_session, self.local_session) {
            return effect;
        }
        effect.came_up = !std::mem::replace(&mut self.is_up, true);
        let count = acknowledged.saturating_sub(self.acknowledged).min(self.backlog.len() as u64);
        self.backlog.drain(..count as usize);
        self.acknowledged += count;
        self.sent = self.sent.max(self.acknowledged);
        effect.shows_gap = offset > self.received && !payload.is_empty();
        self.owes_header |= effect.came_up;
        let fresh = self.received.checked_sub(offset).and_then(|seen| payload.get(seen as usize..));
        if let Some(fresh) = fresh.filter(|_| has_room) {
            self.incoming.extend_from_slice(fresh);
            let step = |offset| offset / (WINDOW_BYTES as u64 / 8);
            self.owes_header |= step(self.received) != step(self.received + fresh.len() as u64);
            self.received += fresh.len() as u64;
        }
        effect
    }

    /// Passes each whole record to `take`. Returns false if it refuses one, or if one is too large.
    pub fn take_records(&mut self, mut take: impl FnMut(&[u8]) -> bool) -> bool {
        let mut rest = &self.incoming[..];
        while let Some((length, after)) = rest.split_first_chunk::<LENGTH_BYTES>()
            && let Some((record, after)) =
                after.split_at_checked(u32::from_le_bytes(*length) as usize)
        {
            if !take(record) {
                return false;
            }
            rest = after;
        }
        self.incoming.drain(..self.incoming.len() - rest.len());
        self.incoming.len() <= BACKLOG_BYTES_MAX
    }

    /// Resends from the first missing byte. Every tick acknowledges, so bytes that have waited
    /// through two whole ticks were lost.
    pub fn tick(&mut self, may_repeat: bool) {
        self.owes_header = true;
        if may_repeat {
            if self.stuck_at == Some(self.acknowledged) {
                self.sent = self.acknowledged;
            }
            self.stuck_at = (self.sent > self.acknowledged).then_some(self.acknowledged);
        }
    }

    /// The next message's header and payload, if one is due.
    pub fn next_message(
        &mut self,
        payload_bytes_max: usize,
    ) -> Option<(Header, impl Iterator<Item = &u8>)> {
        let start = (self.sent - self.acknowledged) as usize;
        let end = self.backlog.len().min(WINDOW_BYTES).min(start + payload_bytes_max).max(start);
        let header = [self.local_session, self.peer_session, self.sent, self.received];
        self.sent += (end - start) as u64;
        (std::mem::take(&mut self.owes_header) || end > start)
            .then(|| (header, self.backlog.range(start..end)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns what `to` took, and the effects.
    fn carry(
        from: &mut Link,
        to: &mut Link,
        mut is_lost: impl FnMut() -> bool,
    ) -> (Vec<Vec<u8>>, Vec<Effect>) {
        let (mut records, mut effects) = (Vec::new(), Vec::new());
        from.tick(true);
        while let Some((header, payload)) = from.next_message(100) {
            if !is_lost() {
                effects.push(to.receive(header, &Vec::from_iter(payload.copied()), !is_lost()));
                assert!(to.take_records(|record| !records.push_mut(record.to_vec()).is_empty()));
            }
        }
        (records, effects)
    }

    fn joined() -> [Link; 2] {
        let [mut one, mut other] = [1, 1].map(Link::new);
        while !one.is_up || !other.is_up {
            carry(&mut one, &mut other, || false);
            carry(&mut other, &mut one, || false);
        }
        [one, other]
    }

    #[test]
    fn records_of_any_size_arrive_once_and_in_order_despite_loss() {
        for seed in 0..20 {
            let ([mut sender, mut receiver], mut random) =
                (joined(), fastrand::Rng::with_seed(seed));
            let sent = Vec::from_iter(
                (0..=u8::MAX).take(40).map(|number| vec![number; random.usize(1..350)]),
            );
            sent.iter().for_each(|record| sender.send(record));
            let (mut taken, mut saw_gap) = (Vec::new(), false);
            while !sender.is_flushed() {
                let (records, effects) = carry(&mut sender, &mut receiver, || random.u8(..10) == 0);
                (taken, saw_gap) =
                    ([taken, records].concat(), saw_gap || effects.iter().any(|one| one.shows_gap));
                carry(&mut receiver, &mut sender, || random.bool());
            }
            assert!(taken == sent && saw_gap, "seed {seed}");
        }
    }

    #[test]
    fn both_ends_learn_of_a_new_session_and_nothing_of_the_old_one_follows() {
        let [mut one, mut other] = joined();
        other.send(b"old");
        one.reset();
        assert_eq!(carry(&mut other, &mut one, || false), (vec![], vec![Effect::default()]));
        assert!(carry(&mut one, &mut other, || false).1[0].went_down);
        other.send(b"new");
        let (records, effects) = carry(&mut other, &mut one, || false);
        assert!(effects[0].came_up && records == [b"new"]);
    }
}
