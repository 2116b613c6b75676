//! The thread that looks up routes for the shards, and follows the kernel's changes to them.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crossbeam_queue::ArrayQueue;
use hashbrown::HashMap;
use rustix::event::{EventfdFlags, PollFd, PollFlags, eventfd, poll};

use super::fallback::Fallback;
use super::frame::{Addresses, Headers, Mac};
use super::netlink::{Change, Link, Netlink};
use crate::datagram::Path;
use crate::threads::spawn_essential;

/// The most look-ups that one shard may have waiting, and the most answers.
const LOOKUPS_MAX: usize = 512;
const DEFAULT_HOP_LIMIT: u8 = 64;
const ANY_V6: IpAddr = IpAddr::V6(Ipv6Addr::UNSPECIFIED);
/// Unused neighbours are removed when the table has doubled, but not below this size.
const NEIGHBOURS_KEPT: usize = 1024;

/// A next hop's link address, shared by all routes through it, so that a change reaches them at
/// once. Zero stands for none.
#[derive(Debug, Default)]
pub struct Neighbour(AtomicU64);

impl Neighbour {
    pub fn mac(&self) -> Option<Mac> {
        let value = self.0.load(Ordering::Relaxed);
        let [mac @ .., _, _] = value.to_le_bytes();
        (value != 0).then_some(mac)
    }

    fn set(&self, mac: Option<Mac>) {
        let mut bytes = [0; 8];
        bytes[..6].copy_from_slice(&mac.unwrap_or_default());
        self.0.store(u64::from_le_bytes(bytes), Ordering::Relaxed);
    }
}

pub struct Route {
    pub headers: Headers,
    pub next_hop: Arc<Neighbour>,
}

pub struct Answer {
    pub path: Path,
    /// The answer holds until `ResolverHandle::generation` differs from this.
    pub generation: u64,
    pub route: Result<Route, Fallback>,
}

struct Queues {
    requests: ArrayQueue<Path>,
    answers: ArrayQueue<Answer>,
}

struct Shared {
    /// Indexed by shard.
    queues: Vec<Queues>,
    generation: AtomicU64,
    is_stopping: AtomicBool,
    event: OwnedFd,
}

/// Ends the thread when the last shard lets go of it.
struct Owner(Arc<Shared>);

impl Owner {
    fn wake(&self) {
        // It fails only if the count is at its limit, and then the thread wakes anyway.
        let _ = rustix::io::write(&self.0.event, &1_u64.to_ne_bytes());
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.is_stopping.store(true, Ordering::Release);
        self.wake();
    }
}

/// One shard's way to the thread. No method blocks.
pub struct ResolverHandle {
    owner: Arc<Owner>,
    shard: usize,
}

impl ResolverHandle {
    /// Returns false if too many look-ups are waiting. The thread starts on them after `wake`.
    pub fn request(&self, path: Path) -> bool {
        self.owner.0.queues[self.shard].requests.push(path).is_ok()
    }

    pub fn wake(&self) {
        self.owner.wake();
    }

    pub fn next_answer(&self) -> Option<Answer> {
        self.owner.0.queues[self.shard].answers.pop()
    }

    /// Counts the changes to the kernel's links, addresses, routes and rules.
    pub fn generation(&self) -> u64 {
        self.owner.0.generation.load(Ordering::Relaxed)
    }
}

/// Starts the thread, and returns a handle for each shard.
pub fn start(
    queries: Netlink,
    interface: u32,
    bound: SocketAddr,
    shard_count: usize,
) -> io::Result<Vec<ResolverHandle>> {
    let queues = |_| Queues {
        requests: ArrayQueue::new(LOOKUPS_MAX),
        answers: ArrayQueue::new(LOOKUPS_MAX),
    };
    let shared = Arc::new(Shared {
        queues: (0..shard_count).map(queues).collect(),
        generation: AtomicU64::new(0),
        is_stopping: AtomicBool::new(false),
        event: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
    });
    let resolver = Resolver {
        changes: Netlink::subscribe()?,
        queries,
        interface,
        bound,
        link: None,
        own_address: None,
        neighbours: HashMap::new(),
        prune_at: NEIGHBOURS_KEPT,
    };
    let owner = Arc::new(Owner(Arc::clone(&shared)));
    spawn_essential("xdp-routes".to_owned(), move || resolver.run(&shared))?;
    Ok((0..shard_count).map(|shard| ResolverHandle { owner: Arc::clone(&owner), shard }).collect())
}

struct Resolver {
    changes: Netlink,
    queries: Netlink,
    interface: u32,
    bound: SocketAddr,
    /// Read again after each change.
    link: Option<Link>,
    /// The source address that was last found to be this host's.
    own_address: Option<IpAddr>,
    neighbours: HashMap<IpAddr, Arc<Neighbour>>,
    prune_at: usize,
}

impl Resolver {
    fn run(mut self, shared: &Shared) {
        while !shared.is_stopping.load(Ordering::Acquire) {
            self.follow_changes(shared);
            let mut is_idle = true;
            // One look-up for each shard in turn, so that a busy shard delays no other.
            for queues in &shared.queues {
                let Some(path) = queues.requests.pop() else { continue };
                let generation = shared.generation.load(Ordering::Relaxed);
                // If the shard has no room for the answer, it asks again.
                let _ = queues.answers.push(Answer { path, generation, route: self.resolve(path) });
                is_idle = false;
            }
            if is_idle {
                let changes = PollFd::new(&self.changes, PollFlags::IN);
                // After an interruption, the loop finds nothing to do and waits again.
                let _ = poll(&mut [changes, PollFd::new(&shared.event, PollFlags::IN)], None);
                let _ = rustix::io::read(&shared.event, &mut [0; 8]);
            }
        }
    }

    fn follow_changes(&mut self, shared: &Shared) {
        while let Some(change) = self.changes.next_change() {
            match change {
                Change::Neighbour { interface, address, mac } if interface == self.interface => {
                    self.neighbours.get(&address).inspect(|neighbour| neighbour.set(mac));
                }
                Change::Neighbour { .. } => {}
                Change::Routes => {
                    shared.generation.fetch_add(1, Ordering::Relaxed);
                    (self.link, self.own_address) = (None, None);
                    self.neighbours.clear();
                }
            }
        }
    }

    fn resolve(&mut self, path: Path) -> Result<Route, Fallback> {
        // A socket that is bound to `::` shows IPv4 addresses in their mapped form.
        let mut remote = path.remote;
        remote.set_ip(remote.ip().to_canonical());
        let port = self.bound.port();
        let chosen = Some(path.local.unwrap_or(self.bound.ip()).to_canonical())
            .filter(|address| !address.is_unspecified());
        let any = if remote.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { ANY_V6 };
        let route = (self.queries.route((chosen.unwrap_or(any), port).into(), remote))
            .map_err(|_| Fallback::OtherRoute)?;
        if route.is_local {
            return Err(Fallback::Local);
        }
        let source = chosen.or(route.preferred_source).ok_or(Fallback::OtherRoute)?;
        if route.interface != Some(self.interface) || remote.port() == 0 || !self.is_own(source) {
            return Err(Fallback::OtherRoute);
        }
        self.link = self.link.or_else(|| self.queries.link(self.interface).ok());
        let link = self.link.ok_or(Fallback::OtherRoute)?;
        let limits = [route.mtu, link.ipv6_mtu.filter(|_| remote.is_ipv6())];
        let headers = Headers {
            source_mac: link.mac.ok_or(Fallback::OtherRoute)?,
            addresses: Addresses::new(source, remote.ip()).ok_or(Fallback::OtherRoute)?,
            source_port: port,
            destination_port: remote.port(),
            hop_limit: route.hop_limit.unwrap_or(DEFAULT_HOP_LIMIT),
            mtu: limits.into_iter().flatten().fold(link.mtu, u32::min),
        };
        Ok(Route { headers, next_hop: self.neighbour(route.gateway.unwrap_or(remote.ip())) })
    }

    /// An IPv6 route look-up accepts any source, such as a multicast group that a client wrote to.
    fn is_own(&mut self, source: IpAddr) -> bool {
        let IpAddr::V6(ip) = source else { return true };
        if self.own_address != Some(source) {
            let scope = if ip.is_unicast_link_local() { self.interface } else { 0 };
            let address = std::net::SocketAddrV6::new(ip, 0, 0, scope).into();
            let route = self.queries.route((ANY_V6, 0).into(), address);
            self.own_address = route.is_ok_and(|route| route.is_local).then_some(source);
        }
        self.own_address.is_some()
    }

    fn neighbour(&mut self, address: IpAddr) -> Arc<Neighbour> {
        if self.neighbours.len() >= self.prune_at {
            self.neighbours.retain(|_, neighbour| Arc::strong_count(neighbour) > 1);
            self.prune_at = NEIGHBOURS_KEPT.max(2 * self.neighbours.len());
        }
        let neighbour = self.neighbours.entry(address).or_default();
        // The kernel tells when a neighbour stops being usable, but not always when it starts.
        if neighbour.mac().is_none() {
            neighbour.set(self.queries.neighbour(self.interface, address));
        }
        Arc::clone(neighbour)
    }
}
