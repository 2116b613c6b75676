use std::sync::Arc;

use crate::domain::{
    Announcement, ConnectionId, Input, PoolOrder, Push, Refusal, Reply, RoomOrder,
};
use crate::engine::{Mailbox, Waker};

pub const HOME_SHARD: usize = 0;

/// From the home to one shard. One lane carries all kinds, so that they keep their order.
#[derive(Debug)]
pub enum Delivery {
    Reply {
        to: ConnectionId,
        result: Result<Reply, Refusal>,
    },
    /// All the receivers are on one front.
    Push {
        to: Vec<ConnectionId>,
        push: Arc<Push>,
    },
    Announce(Arc<Announcement>),
    Room(RoomOrder),
}

/// One shard's ends of the lanes to and from the home.
#[derive(Debug)]
pub struct Lanes {
    /// A connection has one command on it at most. While it is congested, new connections are
    /// refused and Matrix logins wait.
    pub inputs: Mailbox<Input>,
    /// While either of these is congested, the home takes no more inputs.
    pub deliveries: Mailbox<Delivery>,
    pub pairing: Mailbox<PoolOrder>,
}

impl Lanes {
    pub fn for_shards(wakers: &[Waker]) -> impl Iterator<Item = Self> + use<> {
        let lanes = Mailbox::lane(wakers).into_iter().zip(Mailbox::lane(wakers));
        let lanes = lanes.zip(Mailbox::lane(wakers));
        lanes.map(|((inputs, deliveries), pairing)| Self { inputs, deliveries, pairing })
    }

    pub fn is_home_held_back(&self) -> bool {
        self.deliveries.is_congested() || self.pairing.is_congested()
    }
}
