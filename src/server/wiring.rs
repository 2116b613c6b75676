//! Every lane, and which of them lead to other nodes too.

use std::io;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::lanes::{Delivery, Lanes, Stamp, Upward};
use super::plan::Plan;
use crate::cluster::{Audience, Conduit, Exchange, Notice, conduit};
use crate::protocols::{liveview, relay, rlink};
use muster_engine::{Mailbox, Path, Waker};

/// One shard's ends.
pub struct Wiring {
    pub lanes: Lanes,
    /// A room and its members are always on one node.
    pub relay: (Mailbox<relay::Up>, Mailbox<relay::Down>),
    pub forwarding: Mailbox<Path>,
    pub rlink: Mailbox<rlink::Mail>,
    pub liveview: (Mailbox<liveview::Up>, Mailbox<liveview::Down>),
}

struct Layer<'a> {
    first: usize,
    wakers: &'a [Waker],
    /// That of the exchange, if there is one.
    exchange_waker: Option<Waker>,
    conduits: Vec<Box<dyn Conduit>>,
}

impl Layer<'_> {
    fn within_node<M>(&self) -> std::vec::IntoIter<Mailbox<M>> {
        Mailbox::lane_from(self.first, self.wakers).into_iter()
    }

    fn between_nodes<M>(
        &mut self,
        audience: Audience,
        notice: Notice<M>,
    ) -> std::vec::IntoIter<Mailbox<M>>
    where
        M: Serialize + DeserializeOwned + Send + 'static,
    {
        let mut lane = Mailbox::lane_from(self.first, self.wakers);
        self.conduits.extend(self.exchange_waker.as_ref().map(|exchange_waker| {
            conduit(Mailbox::open_gateway(&mut lane, exchange_waker), audience, notice)
        }));
        lane.into_iter()
    }
}

impl Wiring {
    /// One for each waker.
    pub fn lay(
        plan: &Plan,
        wakers: &[Waker],
        now: Instant,
    ) -> io::Result<(Vec<Self>, Option<Exchange>)> {
        use Audience::{EveryShard, FirstShard};
        let (node, membership) = (&plan.rules.node, plan.fixtures.membership.as_ref());
        let exchange_waker = membership.map(|_| Waker::new()).transpose()?;
        let mut layer =
            Layer { first: node.id.first_shard(), wakers, exchange_waker, conduits: Vec::new() };
        // Their order is part of the protocol between nodes. `Lost` is also sent when a link comes up,
        // ahead of that node's mail, where it does no harm.
        let mut inputs = layer.between_nodes(FirstShard, |id, node| {
            (Stamp::default(), Upward::Link(id, node.cloned()))
        });
        let mut deliveries =
            layer.between_nodes(EveryShard, |id, _| (Stamp::default(), Delivery::Lost(id)));
        let mut rlink =
            layer.between_nodes(EveryShard, |id, node| rlink::Mail::link(id, node.is_some()));
        let mut watchers =
            layer.between_nodes(EveryShard, |id, node| liveview::Up::Link(id, node.is_some()));
        let mut streams = layer.between_nodes(EveryShard, |id, _| liveview::Down::Lost(id));
        let (mut up, mut down) = (layer.within_node(), layer.within_node());
        let (mut pairing, mut forwarding) =
            (Mailbox::lane(wakers).into_iter(), Mailbox::lane(wakers).into_iter());
        let next = || {
            Some(Self {
                lanes: Lanes {
                    inputs: inputs.next()?,
                    deliveries: deliveries.next()?,
                    pairing: pairing.next()?,
                },
                relay: (up.next()?, down.next()?),
                forwarding: forwarding.next()?,
                rlink: rlink.next()?,
                liveview: (watchers.next()?, streams.next()?),
            })
        };
        let exchange = membership.zip(layer.exchange_waker).map(|(own, exchange_waker)| {
            Exchange::new(node.clone(), own.incarnation, layer.conduits, exchange_waker, now)
        });
        Ok((std::iter::from_fn(next).collect(), exchange))
    }
}
