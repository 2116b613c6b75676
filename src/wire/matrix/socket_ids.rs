//! Issues and verifies socket IDs without keeping state for a handshake.

use std::hash::{Hash, Hasher};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use siphasher::sip::SipHasher13;

use super::handshake::SocketId;
use super::sequence::Sequence;

/// An ID is valid in the epoch of its HEHE and in the next, so for 10 to 20 s.
const EPOCH: Duration = Duration::from_secs(10);
/// How many IDs one address and port can be given in one epoch.
const CANDIDATES: u8 = 8;

/// The socket ID that the server sends in HEHE, and the first sequence number that it sends in HUGG.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grant {
    pub id: SocketId,
    pub start: Sequence,
}

/// Hands out one shard's socket IDs without remembering them. An ID is a keyed hash of the client's
/// address, so a KISS that repeats it proves that the client receives at that address.
pub struct SocketIds {
    grant: Box<dyn Fn(Candidate) -> Grant + Send>,
    origin: Instant,
    epoch: u64,
    /// IDs that have opened a connection, in this epoch and the one before. They stay refused
    /// after it closes, so that a late or replayed KISS cannot open another.
    used: [FxHashSet<SocketId>; 2],
}

/// A client, an epoch, and a number below `CANDIDATES`.
pub type Candidate = (SocketAddr, u64, u8);

impl SocketIds {
    pub fn new(key: [u8; 16], shard: usize, shard_count: usize, now: Instant) -> Self {
        let (shard, shard_count) = (shard as u32, shard_count as u32);
        Self::from_fn(now, move |(client, epoch, counter)| {
            let mut hasher = SipHasher13::new_with_key(&key);
            (client.ip(), client.port(), shard, epoch, counter).hash(&mut hasher);
            let hash = hasher.finish();
            // A multiple of the shard count, never zero, with room to add the shard.
            let multiple = 1 + hash as u32 % (u32::MAX / shard_count - 1);
            Grant {
                id: SocketId(multiple * shard_count + shard),
                start: Sequence((hash >> 32) as u16),
            }
        })
    }

    /// `grant` must always give the same answer for the same candidate.
    pub fn from_fn(now: Instant, grant: impl Fn(Candidate) -> Grant + Send + 'static) -> Self {
        Self { grant: Box::new(grant), origin: now, epoch: 1, used: Default::default() }
    }

    /// The ID for a POKE: the first candidate that is neither live nor used.
    pub fn offer(
        &mut self,
        client: SocketAddr,
        now: Instant,
        is_live: impl Fn(SocketId) -> bool,
    ) -> Option<SocketId> {
        self.advance(now);
        let mut ids = self.candidates(client, self.epoch).map(|grant| grant.id);
        ids.find(|&id| !is_live(id) && !self.is_used(id))
    }

    /// Checks the ID of a KISS. Call `consume` once it has opened a connection.
    pub fn verify(&mut self, id: SocketId, client: SocketAddr, now: Instant) -> Option<Grant> {
        self.advance(now);
        if self.is_used(id) {
            return None;
        }
        let epochs = [self.epoch, self.epoch - 1].into_iter();
        epochs.flat_map(|epoch| self.candidates(client, epoch)).find(|grant| grant.id == id)
    }

    pub fn consume(&mut self, id: SocketId) {
        self.used[0].insert(id);
    }

    /// How many IDs are remembered. The caller bounds this by refusing connections.
    pub fn used_count(&self) -> usize {
        self.used.iter().map(FxHashSet::len).sum()
    }

    fn is_used(&self, id: SocketId) -> bool {
        self.used.iter().any(|used| used.contains(&id))
    }

    fn advance(&mut self, now: Instant) {
        let epoch = 1 + (now - self.origin).as_secs() / EPOCH.as_secs();
        for _ in (self.epoch..epoch).take(2) {
            self.used = [FxHashSet::default(), std::mem::take(&mut self.used[0])];
        }
        self.epoch = epoch;
    }

    fn candidates(&self, client: SocketAddr, epoch: u64) -> impl Iterator<Item = Grant> {
        (0..CANDIDATES).map(move |counter| (self.grant)((client, epoch, counter)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(port: u16) -> SocketAddr {
        SocketAddr::from(([192, 0, 2, 1], port))
    }

    #[test]
    fn an_id_names_its_shard_and_fits_only_its_address() {
        let now = Instant::now();
        for (shard, count) in [(0, 1), (2, 3), (63, 64)] {
            let mut ids = SocketIds::new([1; 16], shard, count, now);
            for port in 1..200 {
                let id = ids.offer(client(port), now, |_| false).unwrap();
                assert!(id.0 != 0 && id.shard(count) == shard);
                assert!(ids.verify(id, client(port), now).is_some());
                assert!(ids.verify(id, client(port + 1), now).is_none());
            }
        }
    }

    #[test]
    fn an_id_from_the_end_of_an_epoch_lasts_ten_seconds_and_then_expires() {
        let origin = Instant::now();
        let mut ids = SocketIds::new([1; 16], 0, 1, origin);
        let offered_at = origin + Duration::from_millis(9_999);
        let id = ids.offer(client(1), offered_at, |_| false).unwrap();
        assert!(ids.verify(id, client(1), offered_at + EPOCH).is_some());
        assert!(ids.verify(id, client(1), origin + 2 * EPOCH).is_none());
    }

    #[test]
    fn live_and_used_ids_are_skipped_and_used_ones_are_forgotten_on_expiry() {
        let now = Instant::now();
        let mut ids = SocketIds::new([1; 16], 0, 1, now);
        let first = ids.offer(client(1), now, |_| false).unwrap();
        let second = ids.offer(client(1), now, |id| id == first).unwrap();
        assert_ne!(first, second);
        ids.consume(first);
        assert_eq!(ids.offer(client(1), now, |_| false), Some(second));
        assert!(ids.verify(first, client(1), now + EPOCH).is_none());
        assert!(ids.verify(second, client(1), now + EPOCH).is_some());
        assert!(ids.verify(first, client(1), now + 2 * EPOCH).is_none());
        assert_eq!(ids.used_count(), 0);
    }
}
