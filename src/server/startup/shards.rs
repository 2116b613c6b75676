//! Binds a server's ports, and starts its shards on a real driver.

use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;

use super::assembly::{Assembly, NodeParameters, Role, assemble};
use super::certificate;
use super::launch::Launch;
use super::recordings::DiskRecordings;
use super::sockets::Sockets;
use super::xdp::{self, LateOffloads};
use crate::protocols::Descriptors;
use crate::protocols::registration::{Certificate, Task};
use crate::server::cluster::Exchange;
use crate::server::cluster::lease_holder::ClusterConnections;
use crate::server::cluster::registration::NodeRegistration;
use crate::server::config::Config;
use crate::server::shard::Control;
use crate::store::recorder::RecorderThreads;
use muster_engine::{Activity, Cores, Options, Running};
use muster_model::player_shards;

/// The memory of one password hash in progress.
const HASH_MEGABYTES: u32 = 19;

/// The running shards, with what was opened for them.
pub struct Shards {
    pub control: Arc<Control>,
    pub running: Running,
    pub listeners: BTreeMap<String, SocketAddr>,
    pub descriptors: Descriptors,
    pub console: Option<TcpListener>,
    pub certificates: BTreeMap<&'static str, Certificate>,
    pub tasks: Vec<Task>,
    pub recordings: Option<Arc<DiskRecordings>>,
    exchange: Option<Exchange>,
    /// These two are set only for a successor.
    pub recorder: Option<RecorderThreads>,
    pub offloads: Option<LateOffloads>,
}

impl Shards {
    /// A successor's shards start on standby.
    pub fn start(
        config: &Config,
        launch: &Launch,
        cores: Cores,
        role: Role,
        mut descriptors: Descriptors,
    ) -> anyhow::Result<Self> {
        let is_successor = matches!(role, Role::Successor { .. });
        let tls = match config.needs_certificate() {
            true => certificate::load(config, &launch.data_dir)?,
            false => certificate::unused(config)?,
        };
        let seed = muster_engine::random_bytes()?;
        let Sockets { sockets, listeners, certificates, tasks, console } =
            Sockets::open(config, launch, cores.count(), role.server_id(&seed), &mut descriptors)?;
        let (matrix, count) =
            (listeners.get("matrix").copied(), player_shards(cores.count()).len());
        let (late_offloads, offloads) = match &launch.xdp {
            Some(interface) if is_successor => {
                LateOffloads::new(interface, matrix, count).map(|(late, own)| (Some(late), own))?
            }
            Some(interface) => (None, xdp::open(interface, matrix, count)?),
            None => (None, Vec::new()),
        };
        let parameters = NodeParameters {
            role,
            data_dir: Some(launch.data_dir.clone()),
            tls,
            certificates: certificates.clone(),
            seed,
            ports: listeners.iter().map(|(name, address)| (name.clone(), address.port())).collect(),
            // After `Cores::reserve`, this counts only the CPUs that no shard has.
            hash_threads: hash_threads(std::thread::available_parallelism()?, config),
            now: Instant::now(),
        };
        let Assembly { shards, control, exchange, recordings, recorder } =
            assemble(config, cores.wakers(), parameters)?;
        let options = Options {
            io: launch.io,
            ring_sizes: launch.ring_sizes,
            busy_poll: launch.busy_poll,
            stream_backlog_bytes: config.limits.tcp_backlog_bytes.get() as usize,
            activity: if is_successor { Activity::Standby } else { Activity::Full },
        };
        let shards = sockets.into_iter().zip(shards);
        Ok(Self {
            running: muster_engine::start_with_offloads(&cores, options, shards, offloads)?,
            control: Arc::new(control),
            listeners,
            descriptors,
            console,
            certificates,
            tasks,
            recordings,
            exchange,
            recorder,
            offloads: late_offloads,
        })
    }

    /// Connects a node's shards to NATS.
    pub fn connect(
        &mut self,
        registration: NodeRegistration,
    ) -> anyhow::Result<ClusterConnections> {
        let (exchange, local) = (self.exchange.take(), self.recordings.clone());
        let read = Arc::new(move |id, offset, count| local.as_ref()?.read_local(id, offset, count));
        let cluster = registration.connect(exchange.context("it is in no cluster")?, read)?;
        self.recordings.iter().for_each(|disk| _ = disk.remote.set(cluster.nats.files.clone()));
        Ok(cluster)
    }
}

/// One for each CPU, as far as their memory fits in one shard's budget for buffers.
fn hash_threads(cpus: NonZeroUsize, config: &Config) -> usize {
    let affordable = config.limits.buffer_megabytes.get() / HASH_MEGABYTES;
    (affordable as usize).clamp(1, cpus.get())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashing_threads_grow_with_the_cpus_within_the_memory_budget() {
        for (cpus, megabytes, threads) in [(2, 512, 2), (24, 512, 24), (64, 512, 26), (64, 8, 1)] {
            let config = Config::parse(&format!("limits.buffer_megabytes = {megabytes}")).unwrap();
            assert_eq!(hash_threads(NonZeroUsize::new(cpus).unwrap(), &config), threads);
        }
    }
}
