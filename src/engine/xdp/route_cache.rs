//! One shard's routes. It asks the resolver for those that it lacks, and never waits for an answer.

use std::time::{Duration, Instant};

use hashbrown::HashMap;

use super::fallback::Fallback;
use super::frame::{Headers, Mac};
use super::resolver::{ResolverHandle, Route};
use crate::datagram::Path;

/// While the cache is full, new peers take the socket.
const PEERS_MAX: usize = 32_768;
/// A peer is removed if nothing was sent to it between two sweeps.
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
/// How often a route that cannot be used yet is looked up.
const RETRY: Duration = Duration::from_millis(20);
/// How often any other route is. The kernel announces neither a redirect nor a lower path MTU.
const REFRESH: Duration = Duration::from_secs(10);
/// How often for a datagram that a lower path MTU could stop.
const REFRESH_WHEN_LONG: Duration = Duration::from_secs(1);
/// With its headers, this fits in the lowest path MTU that Linux accepts, 552.
const SHORT_BYTES_MAX: usize = 512;

pub struct RouteCache {
    resolver: ResolverHandle,
    peers: HashMap<Path, Peer>,
    generation: u64,
    /// Numbers the batches, which are each one turn's datagrams.
    batch: u64,
    has_requests: bool,
    swept_at: Option<Instant>,
}

struct Peer {
    route: Result<Route, Fallback>,
    generation: u64,
    asked_at: Option<Instant>,
    /// The last batch in which a datagram for this peer took the socket.
    fallback_batch: u64,
    is_used: bool,
}

impl RouteCache {
    pub fn new(resolver: ResolverHandle) -> Self {
        let peers = HashMap::new();
        Self { resolver, peers, generation: 0, batch: 0, has_requests: false, swept_at: None }
    }

    pub fn begin_batch(&mut self, now: Instant) {
        self.batch += 1;
        while let Some(answer) = self.resolver.next_answer() {
            if let Some(peer) = self.peers.get_mut(&answer.path) {
                (peer.route, peer.generation) = (answer.route, answer.generation);
            }
        }
        self.generation = self.resolver.generation();
        if now - *self.swept_at.get_or_insert(now) >= SWEEP_INTERVAL {
            self.peers.retain(|_, peer| std::mem::take(&mut peer.is_used));
            self.swept_at = Some(now);
        }
    }

    pub fn end_batch(&mut self) {
        if std::mem::take(&mut self.has_requests) {
            self.resolver.wake();
        }
    }

    /// Calls `send` with the headers and the next hop, if the datagram can go through AF_XDP.
    ///
    /// The ring is sent before the socket. So once one of a peer's datagrams takes the socket, the
    /// rest of them in that batch do too.
    pub fn send_with(
        &mut self,
        now: Instant,
        path: Path,
        payload: &[u8],
        send: impl FnOnce(&Headers, Mac) -> Result<(), Fallback>,
    ) -> Result<(), Fallback> {
        let Some(peer) = self.peers.get_mut(&path) else {
            // The look-up waits for a second datagram, so that a flood of handshakes from forged
            // addresses causes none.
            if self.peers.len() < PEERS_MAX {
                self.peers.insert(path, Peer::new(self.batch));
            }
            return Err(Fallback::Unresolved);
        };
        let hop = match &peer.route {
            _ if peer.generation != self.generation => Err(Fallback::Unresolved),
            Err(reason) => Err(*reason),
            Ok(route) if !route.headers.fits(payload) => Err(Fallback::TooLong),
            Ok(route) => route.next_hop.mac().map(|mac| (route, mac)).ok_or(Fallback::Neighbour),
        };
        let interval = match hop {
            Err(Fallback::Unresolved | Fallback::Neighbour) => RETRY,
            _ if payload.len() > SHORT_BYTES_MAX => REFRESH_WHEN_LONG,
            _ => REFRESH,
        };
        if peer.asked_at.is_none_or(|time| now - time >= interval) && self.resolver.request(path) {
            (peer.asked_at, self.has_requests) = (Some(now), true);
        }
        let outcome = match hop {
            Ok(_) if peer.fallback_batch == self.batch => Err(Fallback::Order),
            Ok((route, mac)) => send(&route.headers, mac),
            Err(reason) => Err(reason),
        };
        if outcome.is_err() {
            peer.fallback_batch = self.batch;
        }
        peer.is_used = true;
        outcome
    }
}

impl Peer {
    fn new(fallback_batch: u64) -> Self {
        let route = Err(Fallback::Unresolved);
        Self { route, generation: 0, asked_at: None, fallback_batch, is_used: true }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{netlink::Netlink, resolver};
    use super::*;

    #[test]
    fn a_flood_of_new_peers_causes_no_look_up_and_leaves_the_cache_in_two_sweeps() {
        let bound = ([127, 0, 0, 1], 1).into();
        let mut resolvers = resolver::start(Netlink::open().unwrap(), 1, bound, 1).unwrap();
        let (mut cache, now) = (RouteCache::new(resolvers.remove(0)), Instant::now());
        cache.begin_batch(now);
        for port in 0..=u16::MAX {
            let path = Path { remote: ([127, 0, 0, 2], port).into(), local: None };
            assert_eq!(cache.send_with(now, path, b"a", |_, _| Ok(())), Err(Fallback::Unresolved));
        }
        assert_eq!((cache.peers.len(), cache.has_requests), (PEERS_MAX, false));
        cache.begin_batch(now + SWEEP_INTERVAL);
        assert_eq!(cache.peers.len(), PEERS_MAX);
        cache.begin_batch(now + 2 * SWEEP_INTERVAL);
        assert!(cache.peers.is_empty());
    }
}
