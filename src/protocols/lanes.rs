//! One lane's mail as bytes: MessagePack with named fields, so that a release may add some.

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use muster_engine::Gateway;
use muster_model::{Node, NodeId};

/// What a lane's shards are told of a link. With no node, it has gone down.
pub type Notice<M> = fn(NodeId, Option<&Arc<Node>>) -> M;

#[derive(Clone, Copy)]
pub enum Audience {
    FirstShard,
    EveryShard,
}

pub trait Conduit: Send {
    /// Encodes one shard's batch, if one waits. `put` gets each message with the shard it is for.
    fn export(&mut self, put: &mut dyn FnMut(usize, &[u8])) -> bool;
    /// Takes messages as `export` gave them, back to back. `None` if they cannot be read.
    fn import(&mut self, items: &[u8]) -> Option<()>;
    /// It keeps its place among the node's messages.
    fn notify(&mut self, id: NodeId, node: Option<&Arc<Node>>);
    /// Returns when it must be tried again.
    fn flush(&mut self, now: Instant) -> Option<Instant>;
    fn is_congested(&self) -> bool;
}

struct Lane<M> {
    gateway: Gateway<M>,
    audience: Audience,
    notice: Notice<M>,
    item: Vec<u8>,
}

pub fn conduit<M>(gateway: Gateway<M>, audience: Audience, notice: Notice<M>) -> Box<dyn Conduit>
where
    M: Serialize + DeserializeOwned + Send + 'static,
{
    Box::new(Lane { gateway, audience, notice, item: Vec::new() })
}

/// An item is the shard within its node, the lengths of the message and its attachment, and both.
const HEADER_BYTES: usize = 12;

impl<M: Serialize + DeserializeOwned + Send> Conduit for Lane<M> {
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
            // A client can name any shard, in a session's key.
            for shard in
                if to == NodeId::SHARDS_MAX { 0..count } else { to % count..to % count + 1 }
            {
                self.gateway.deliver(shard, rmp_serde::from_slice(message).ok()?, attachment);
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

    fn is_congested(&self) -> bool {
        self.gateway.is_congested()
    }
}
