//! Moves the lanes' mail over a node's links to all other nodes. It does no I/O.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::link::{Header, Link};
use crate::protocols::lanes::LaneCodec;
use muster_engine::{Counters, Waker};
use muster_model::{ExportReader, ExportWriter, ImportError, Node, NodeId};

/// The version of the messages and the mail in them. Nodes of different versions ignore each other.
pub const VERSION: u8 = 6;
const HELLO: u8 = 0;
const GOODBYE: u8 = 1;
const DATA: u8 = 2;
/// The version, the kind, the sender and the link's header.
const HEADER_BYTES: usize = 3 + size_of::<Header>();

const TICK: Duration = Duration::from_millis(125);
/// Silence is counted in ticks, so that a node that was paused does not blame its peers.
const SILENT_TICKS_MAX: u32 = 24;
/// While NATS is away, silence is not counted, and the links keep their mail for this long.
const OFFLINE_TICKS_MAX: u32 = 240;
/// The most batches taken from one lane in a turn, so that no lane starves the others.
const BATCHES_MAX: usize = 256;

/// A message for one node, or with `None` for all nodes.
pub type Outgoing = (Option<NodeId>, Vec<u8>);

#[derive(Serialize, Deserialize)]
struct Peer {
    node: Arc<Node>,
    link: Link,
    silent_ticks: u32,
    /// The record being put together.
    record: Vec<u8>,
}

pub struct Exchange {
    local: Node,
    /// Higher than any session number of this node's earlier runs.
    first_session: u64,
    /// One for each lane, in the same order on every node.
    codecs: Vec<Box<dyn LaneCodec>>,
    peers: BTreeMap<NodeId, Peer>,
    tick_at: Instant,
    tick_count: u64,
    offline_ticks: u32,
    /// Set while another build has the links, or is about to. Nothing is sent or received.
    pub is_suspended: bool,
    /// The shards wake it when they have mail for another node.
    pub waker: Waker,
    pub counters: Counters,
}

impl std::fmt::Debug for Exchange {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Exchange({:?})", self.local.id)
    }
}

impl Exchange {
    /// `incarnation` rises with each start of the node.
    pub fn new(
        local: Node,
        incarnation: u32,
        codecs: Vec<Box<dyn LaneCodec>>,
        waker: Waker,
        now: Instant,
    ) -> Self {
        let (first_session, peers) = (u64::from(incarnation) << 32 | 1, BTreeMap::new());
        Self {
            local,
            first_session,
            codecs,
            peers,
            tick_at: now,
            tick_count: 0,
            offline_ticks: 0,
            is_suspended: false,
            waker,
            counters: Counters::default(),
        }
    }

    pub fn id(&self) -> NodeId {
        self.local.id
    }

    pub fn peer_count(&self) -> usize {
        self.peers.values().filter(|peer| peer.link.is_up()).count()
    }

    /// Whether the peers have acknowledged all mail sent so far.
    pub fn is_flushed(&self) -> bool {
        self.peers.values().all(|peer| peer.link.is_flushed())
    }

    /// The last message of a stopping node, so that its peers need not wait for a timeout.
    pub fn goodbye(&self) -> Option<Outgoing> {
        (!self.is_suspended).then(|| (None, vec![VERSION, GOODBYE, self.local.id.0]))
    }

    /// Moves mail between the lanes and the links. Returns whether none is left in between.
    pub fn suspend_and_pass_mail(&mut self, now: Instant) -> bool {
        self.is_suspended = true;
        self.collect_mail();
        self.codecs.iter_mut().for_each(|codec| _ = codec.flush(now));
        self.codecs.iter().all(|codec| codec.is_empty())
    }

    pub fn resume(&mut self) {
        self.is_suspended = false;
        self.waker.wake();
    }

    /// What either end sends while the links are suspended is sent again, as after any loss.
    pub fn export(&self, out: &mut ExportWriter) {
        out.put("peers", &self.peers);
    }

    pub fn import(&mut self, from: ExportReader) -> Result<(), ImportError> {
        self.peers = from.get("peers")?;
        Ok(())
    }

    pub fn receive(&mut self, message: &[u8]) {
        let is_sound = match *message {
            _ if self.is_suspended => Some(()),
            [VERSION, _, from, ..] if NodeId(from) == self.local.id => Some(()),
            [VERSION, HELLO, from, ref rest @ ..] => self.receive_hello(NodeId(from), rest),
            [VERSION, GOODBYE, from, ..] => return self.drop_link(NodeId(from), "it has stopped"),
            [VERSION, DATA, from, ref rest @ ..] => self.read(NodeId(from), rest),
            _ => None,
        };
        if is_sound.is_none() {
            self.counters.count("cluster_messages_unreadable");
            tracing::warn!(
                "a message from another node cannot be read; does it run another version?"
            );
        }
    }

    /// Adds the messages to send to `outgoing`. Returns when it must run again.
    pub fn turn(
        &mut self,
        now: Instant,
        is_online: bool,
        message_bytes_max: usize,
        outgoing: &mut Vec<Outgoing>,
    ) -> Instant {
        if self.is_suspended {
            return now + TICK;
        }
        let has_more = self.collect_mail();
        if now >= self.tick_at {
            self.tick_at = now + TICK;
            self.tick(is_online, outgoing);
        }
        for (&id, Peer { link, .. }) in self.peers.iter_mut().filter(|_| is_online) {
            while let Some((header, payload)) = link.next_message(message_bytes_max - HEADER_BYTES)
            {
                let header = header.map(u64::to_le_bytes);
                let mut message =
                    [&[VERSION, DATA, self.local.id.0], header.as_flattened()].concat();
                message.extend(payload);
                self.counters.add("cluster_bytes_sent", message.len() as u64);
                outgoing.push((Some(id), message));
            }
        }
        let retry_at = self.codecs.iter_mut().filter_map(|codec| codec.flush(now)).min();
        // Only a new link brings a shard that has missed mail up to date.
        let has_gap = self.codecs.iter_mut().fold(false, |found, codec| found | codec.take_gap());
        if has_gap {
            for id in Vec::from_iter(self.peers.keys().copied()) {
                self.drop_link(id, "a shard here stalled, and has missed its mail");
            }
        }
        let again_at = (has_more || has_gap).then_some(now);
        retry_at.into_iter().chain(again_at).fold(self.tick_at, Instant::min)
    }

    fn receive_hello(&mut self, id: NodeId, hello: &[u8]) -> Option<()> {
        let node: Node = rmp_serde::from_slice(hello).ok()?;
        let is_sound = node.id == id
            && (NodeId(1)..=NodeId::MAX).contains(&id)
            && (1..=NodeId::SHARDS_MAX).contains(&node.shard_count);
        let (node, link) = (Arc::new(is_sound.then_some(node)?), Link::new(self.first_session));
        self.peers
            .entry(id)
            .and_modify(|peer| peer.node = node.clone())
            .or_insert(Peer { node, link, silent_ticks: 0, record: Vec::new() })
            .silent_ticks = 0;
        Some(())
    }

    fn read(&mut self, id: NodeId, message: &[u8]) -> Option<()> {
        let (header, payload) = message.split_first_chunk::<{ size_of::<Header>() }>()?;
        // The node's hello has not arrived yet.
        let Some(peer) = self.peers.get_mut(&id) else { return Some(()) };
        let header = std::array::from_fn(|index| u64::from_le_bytes(header.as_chunks().0[index]));
        let has_room = !self.codecs.iter().any(|codec| codec.must_slow_down());
        let effect = peer.link.receive(header, payload, has_room);
        self.counters.add("cluster_gaps", effect.shows_gap.into());
        if effect.went_down {
            tracing::warn!("node {} has started afresh with this one", id.0);
            self.codecs.iter_mut().for_each(|codec| codec.notify(id, None));
        }
        if effect.came_up {
            tracing::info!("in touch with node {} ({})", id.0, peer.node.name);
            self.codecs.iter_mut().for_each(|codec| codec.notify(id, Some(&peer.node)));
        }
        let mut import = |record: &[u8]| {
            let (&lane, items) = record.split_first()?;
            self.codecs.get_mut(usize::from(lane))?.import(items)
        };
        peer.link.take_records(|record| import(record).is_some()).then_some(()).or_else(|| {
            self.drop_link(id, "its mail cannot be read");
            None
        })
    }

    /// One shard's batch becomes one record for each node, and so arrives whole or not at all.
    /// Returns whether more may wait.
    fn collect_mail(&mut self) -> bool {
        let mut has_more = false;
        for (lane, codec) in (0..).zip(&mut self.codecs) {
            let peers = &mut self.peers;
            has_more |= (0..BATCHES_MAX).all(|_| {
                let has_batch = codec.export(&mut |to, item| {
                    let nodes = if to == NodeId::OTHER_NODES {
                        NodeId(1)..=NodeId::MAX
                    } else {
                        NodeId::of_shard(to)..=NodeId::of_shard(to)
                    };
                    for (_, peer) in peers.range_mut(nodes) {
                        peer.record.extend(peer.record.is_empty().then_some(lane));
                        peer.record.extend_from_slice(item);
                    }
                });
                for peer in peers.values_mut().filter(|peer| !peer.record.is_empty()) {
                    peer.link.send(&peer.record);
                    peer.record.clear();
                }
                has_batch
            });
        }
        has_more
    }

    fn tick(&mut self, is_online: bool, outgoing: &mut Vec<Outgoing>) {
        self.tick_count += 1;
        self.offline_ticks = if is_online { 0 } else { self.offline_ticks.saturating_add(1) };
        if is_online {
            let hello = rmp_serde::to_vec_named(&self.local).expect("a node is plain data");
            outgoing.push((None, [&[VERSION, HELLO, self.local.id.0], &hello[..]].concat()));
        }
        for id in Vec::from_iter(self.peers.keys().copied()) {
            let peer = self.peers.get_mut(&id).expect("it was just listed");
            peer.silent_ticks = if is_online { peer.silent_ticks.saturating_add(1) } else { 0 };
            if peer.silent_ticks <= SILENT_TICKS_MAX {
                peer.link.tick(self.tick_count.is_multiple_of(2));
            }
            if self.offline_ticks > OFFLINE_TICKS_MAX {
                self.drop_link(id, "NATS has been away for too long");
            } else if peer.silent_ticks > SILENT_TICKS_MAX {
                self.drop_link(id, "it has been silent");
            } else if peer.link.is_overrun() {
                self.drop_link(id, "it has fallen too far behind");
            }
        }
    }

    fn drop_link(&mut self, id: NodeId, why: &str) {
        if let Some(peer) = self.peers.get_mut(&id).filter(|peer| peer.link.is_up()) {
            tracing::warn!("out of touch with node {} ({}): {why}", id.0, peer.node.name);
            peer.link.reset();
            self.counters.count("cluster_links_lost");
            self.codecs.iter_mut().for_each(|codec| codec.notify(id, None));
        }
    }
}
