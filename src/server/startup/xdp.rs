//! Opens the AF_XDP sockets for `--xdp`, and logs how they will be used.

use std::net::SocketAddr;

use anyhow::{Context, anyhow};
use muster_engine::{SendOffload, Xdp};

/// `matrix` is the address of the Matrix listener, if that is on.
pub fn open(
    interface: &str,
    matrix: Option<SocketAddr>,
    shard_count: usize,
) -> anyhow::Result<Vec<Box<dyn SendOffload>>> {
    let matrix = matrix.context(
        "cannot use --xdp: it sends only Matrix datagrams, and Matrix is off (see --protocols and ports.matrix)",
    )?;
    let Xdp { offloads, queue_count, zero_copy_count } = Xdp::open(interface, matrix, shard_count)
        .map_err(|error| {
            anyhow!("cannot use --xdp {interface}: {error}. Remedy: {}", error.remedy())
        })?;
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
