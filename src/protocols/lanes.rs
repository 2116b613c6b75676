//! Creates lanes between shards, and encodes the mail of those that lead to other nodes.

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use muster_engine::{Gateway, Mailbox, Waker};
use muster_model::{Node, NodeId};

/// Makes the message that says that a node's link is up, or with `None` that it is down.
pub type Notice<M> = fn(NodeId, Option<&Arc<Node>>) -> M;

#[derive(Clone, Copy)]
pub enum Audience {
    FirstShard,
    EveryShard,
}

pub trait LaneCodec: Send {
    /// Encodes one shard's batch, if one waits. `put` gets each message with the shard it is for.
    fn export(&mut self, put: &mut dyn FnMut(usize, &[u8])) -> bool;
    /// Delivers messages that `export` encoded on another node. `None` if they cannot be read.
    fn import(&mut self, items: &[u8]) -> Option<()>;
    /// Delivers a `Notice`, in order with the mail from that node.
    fn notify(&mut self, id: NodeId, node: Option<&Arc<Node>>);
    /// Returns when to flush again.
    fn flush(&mut self, now: Instant) -> Option<Instant>;
    fn must_slow_down(&self) -> bool;
    /// Whether no mail waits to be exported or delivered.
    fn is_empty(&self) -> bool;
    /// Returns true, once, when a shard reads again after mail for it was dropped. Call this after a
    /// flush.
    fn take_gap(&mut self) -> bool;
}

/// Creates the lanes of one node. Each method returns one mailbox for each shard.
pub struct LaneBuilder<'a> {
    pub first_shard: usize,
    pub wakers: &'a [Waker],
    /// Wakes the thread that talks to other nodes. `None` outside a cluster.
    pub cluster_waker: Option<Waker>,
    /// One for each lane between nodes. Nodes identify a lane by its position here.
    pub codecs: Vec<Box<dyn LaneCodec>>,
}

impl LaneBuilder<'_> {
    pub fn within_node<M>(&self) -> Vec<Mailbox<M>> {
        Mailbox::lane_from(self.first_shard, self.wakers)
    }

    /// The `audience` gets a `notice` whenever a link to another node comes up or goes down.
    pub fn between_nodes<M>(&mut self, audience: Audience, notice: Notice<M>) -> Vec<Mailbox<M>>
    where
        M: Serialize + DeserializeOwned + Send + 'static,
    {
        let mut lane = self.within_node();
        let gateway = self.cluster_waker.as_ref().map(|one| Mailbox::open_gateway(&mut lane, one));
        self.codecs.extend(gateway.map(|gateway| lane_codec(gateway, audience, notice)));
        lane
    }
}

struct Lane<M> {
    gateway: Gateway<M>,
    audience: Audience,
    notice: Notice<M>,
    item: Vec<u8>,
    /// Whether mail has been dropped for a shard that is overrun.
    has_gap: bool,
}

pub fn lane_codec<M>(
    gateway: Gateway<M>,
    audience: Audience,
    notice: Notice<M>,
) -> Box<dyn LaneCodec>
where
    M: Serialize + DeserializeOwned + Send + 'static,
{
    Box::new(Lane { gateway, audience, notice, item: Vec::new(), has_gap: false })
}

/// An item holds the shard's index in its node, two lengths, the message and its attachment. The
/// message is MessagePack with named fields.
const HEADER_BYTES: usize = 12;

impl<M: Serialize + DeserializeOwned + Send> LaneCodec for Lane<M> {
    fn export(&mut self, put: &mut dyn FnMut(usize, &[u8])) -> bool {
        let item = &mut self.item;
        self.gateway.outgoing().read_batch(|(to, message), attachment| {
            item.clear();
            item.resize(HEADER_BYTES, 0);
            rmp_serde::encode::write_named(item, &message).expect("mail is plain data");
            let header = [
                to - NodeId::of_shard(to).first_shard(),
                item.len() - HEADER_BYTES,
                attachment.len(),
            ];
            item[..HEADER_BYTES]
                .copy_from_slice(header.map(|number| (number as u32).to_le_bytes()).as_flattened());
            item.extend_from_slice(attachment);
            put(to, item);
        })
    }

    fn import(&mut self, mut items: &[u8]) -> Option<()> {
        while !items.is_empty() {
            let (header, rest) = items.split_first_chunk::<HEADER_BYTES>()?;
            let [to, message_bytes, attachment_bytes] = std::array::from_fn(|index| {
                u32::from_le_bytes(header.as_chunks().0[index]) as usize
            });
            let (message, rest) = rest.split_at_checked(message_bytes)?;
            let (attachment, rest) = rest.split_at_checked(attachment_bytes)?;
            let count = self.gateway.shard_count();
            // The index wraps, since it may come from a session key that a client made up.
            for shard in
                if to == NodeId::SHARDS_MAX { 0..count } else { to % count..to % count + 1 }
            {
                if self.gateway.is_overrun(shard) {
                    self.has_gap = true;
                } else {
                    self.gateway.deliver(shard, rmp_serde::from_slice(message).ok()?, attachment);
                }
            }
            items = rest;
        }
        Some(())
    }

    fn notify(&mut self, id: NodeId, node: Option<&Arc<Node>>) {
        let count =
            if let Audience::FirstShard = self.audience { 1 } else { self.gateway.shard_count() };
        (0..count).for_each(|shard| self.gateway.deliver(shard, (self.notice)(id, node), &[]));
    }

    fn flush(&mut self, now: Instant) -> Option<Instant> {
        self.gateway.flush(now)
    }

    fn must_slow_down(&self) -> bool {
        self.gateway.must_slow_down()
    }

    fn is_empty(&self) -> bool {
        self.gateway.is_empty()
    }

    fn take_gap(&mut self) -> bool {
        let mut shards = 0..self.gateway.shard_count();
        let is_over = self.has_gap && !shards.any(|shard| self.gateway.is_overrun(shard));
        self.has_gap &= !is_over;
        is_over
    }
}
