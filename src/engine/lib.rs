//! Shards, I/O drivers, timers and mailboxes. The engine knows nothing about games.
//!
//! A shard is a synchronous state machine. A driver (io_uring, epoll or the simulation) gives it
//! [`Event`]s, and performs the output that it queues in [`Io`].

// The kernel interfaces used here have no safe form. Each block states why it is sound.
#![allow(unsafe_code)]

mod address_limits;
mod alarm;
mod batched_udp;
mod batching;
mod budget;
mod cores;
mod counters;
mod cpu_list;
mod datagram;
mod driver;
mod entropy;
mod epoll;
mod mailbox;
mod mmsg;
mod msghdr;
mod offload;
mod prefetch;
mod probe;
mod runtime;
mod shard;
mod shard_hints;
mod signals;
mod simulation;
mod slots;
mod sockets;
mod steering;
mod streams;
mod sync;
mod threads;
mod timers;
#[cfg(feature = "tls")]
mod tls;
mod uring;
mod waker;
mod workers;
#[cfg(feature = "xdp")]
mod xdp;

pub use address_limits::{AddressCounts, AddressKeys, AddressRates, Occupancy};
pub use alarm::Alarm;
pub use batching::{Batching, BatchingRule};
pub use budget::Budget;
pub use cores::{Cores, check_pinning};
pub use counters::{Counters, Traffic};
pub use cpu_list::CpuList;
pub use datagram::{Outbox, Path};
pub use entropy::random_bytes;
pub use mailbox::{Gateway, Mailbox};
pub use mmsg::{ReceiveBatch, SendBatch};
pub use offload::SendOffload;
pub use prefetch::prefetch;
pub use probe::try_uring;
pub use runtime::{IoMode, Options, Running, StartError, start, start_with_offloads, uring_remedy};
pub use shard::{Activity, Event, Io, Shard, earliest};
pub use shard_hints::ShardHints;
pub use signals::set_signals_blocked;
pub use simulation::Simulation;
pub use slots::put_at;
pub use sockets::{ShardSockets, UDP_BUFFER_BYTES, bind_tcp, bind_udp, raise_descriptor_limit};
pub use steering::Steering;
#[cfg(feature = "tls")]
pub use streams::ExportedStreams;
pub use streams::{CloseCause, StreamId, Streams};
pub use threads::{PANIC_EXIT_CODE, StoppableThread, spawn_essential};
pub use timers::Timers;
#[cfg(feature = "tls")]
pub use tls::{TlsIdentity, crypto_provider};
pub use uring::{LOCKED_KIB_PER_SHARD, RingSizes};
pub use waker::Waker;
pub use workers::{Workers, give_way_to_shards};
#[cfg(feature = "xdp")]
pub use xdp::{Xdp, XdpError};
