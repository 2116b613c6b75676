//! Opens the AF_XDP sockets for `--xdp`, and logs how they will be used.

use std::net::SocketAddr;
use std::time::Instant;

use anyhow::{Context, anyhow};
use crossbeam_channel::{Receiver, Sender, bounded};
use muster_engine::{Io, SendOffload, Xdp, XdpError};

/// Opens the sockets for shards that run already. They send on the UDP socket until then.
pub struct LateOffloads {
    interface: String,
    matrix: Option<SocketAddr>,
    shards: Vec<Sender<Box<dyn SendOffload>>>,
}

struct Awaited {
    arrival: Receiver<Box<dyn SendOffload>>,
    offload: Option<Box<dyn SendOffload>>,
}

impl SendOffload for Awaited {
    fn send(&mut self, io: &mut Io) -> Option<Instant> {
        if self.offload.is_none() {
            self.offload = self.arrival.try_recv().ok();
        }
        self.offload.as_mut()?.send(io)
    }
}

impl LateOffloads {
    /// Returns them with a stand-in for each shard.
    pub fn new(
        interface: &str,
        matrix: Option<SocketAddr>,
        shard_count: usize,
    ) -> anyhow::Result<(Self, Vec<Box<dyn SendOffload>>)> {
        Xdp::check_permitted().map_err(|error| refusal(interface, &error))?;
        let channels = (0..shard_count).map(|_| bounded(1));
        let (shards, stand_ins) = channels
            .map(|(sender, arrival)| (sender, Box::new(Awaited { arrival, offload: None }) as _))
            .unzip();
        Ok((Self { interface: interface.to_owned(), matrix, shards }, stand_ins))
    }

    pub fn open(self) -> anyhow::Result<()> {
        let offloads = open(&self.interface, self.matrix, self.shards.len())?;
        // A shard that has stopped needs none.
        self.shards.iter().zip(offloads).for_each(|(shard, offload)| _ = shard.send(offload));
        Ok(())
    }
}

fn refusal(interface: &str, error: &XdpError) -> anyhow::Error {
    anyhow!("cannot use --xdp {interface}: {error}. Remedy: {}", error.remedy())
}

/// `matrix` is the address of the Matrix listener, if that is on.
pub fn open(
    interface: &str,
    matrix: Option<SocketAddr>,
    shard_count: usize,
) -> anyhow::Result<Vec<Box<dyn SendOffload>>> {
    let matrix = matrix.context(
        "cannot use --xdp: it sends only Matrix datagrams, and Matrix is off (see --protocols and ports.matrix)",
    )?;
    let Xdp { offloads, queue_count, zero_copy_count } =
        Xdp::open(interface, matrix, shard_count).map_err(|error| refusal(interface, &error))?;
    tracing::info!(
        "sending Matrix datagrams through AF_XDP: interface={interface} zero_copy_queues={zero_copy_count} copy_queues={}",
        queue_count - zero_copy_count
    );
    if queue_count < shard_count {
        tracing::warn!(
            "{interface} has a transmit queue for only {queue_count} of the {shard_count} shards, so the others \
             send on the UDP socket; `ethtool -L {interface} combined {shard_count}` adds queues"
        );
    }
    if matrix.ip().is_loopback() {
        tracing::warn!(
            "--xdp has no effect while the server listens only on loopback (see --bind)"
        );
    }
    Ok(offloads)
}
