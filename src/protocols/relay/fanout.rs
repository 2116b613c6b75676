//! Sends a room's message once to each shard that has a receiver.

use super::mail::{self, Down};
use muster_engine::Mailbox;
use muster_model::ConnectionId;
use muster_wire::matrix::Channel;

#[derive(Debug)]
pub struct Fanout {
    pub lane: Mailbox<Down>,
    peers: Vec<ConnectionId>,
    encoded_peers: Vec<u8>,
}

impl Fanout {
    pub fn new(lane: Mailbox<Down>) -> Self {
        Self { lane, peers: Vec::new(), encoded_peers: Vec::new() }
    }

    pub fn close(&mut self, peer: ConnectionId) {
        self.lane.send(peer.shard.into(), Down::Close { peer });
    }

    pub fn send(
        &mut self,
        receivers: impl IntoIterator<Item = ConnectionId>,
        channel: Channel,
        [head, tail]: [&[u8]; 2],
    ) {
        self.peers.clear();
        self.peers.extend(receivers);
        self.peers.sort_unstable_by_key(|peer| (peer.shard, peer.front));
        for group in self.peers.chunk_by(|a, b| (a.shard, a.front) == (b.shard, b.front)) {
            self.encoded_peers.clear();
            group.iter().for_each(|&peer| mail::write_receiver(peer, &mut self.encoded_peers));
            let delivery = Down::Deliver { front: group[0].front, receivers: group.len(), channel };
            let parts = [&self.encoded_peers, head, tail];
            self.lane.send_with(group[0].shard.into(), delivery, &parts);
        }
    }
}
