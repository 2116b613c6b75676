//! The new build's side of an upgrade.

use std::fs::File;
use std::net::TcpStream;
use std::num::NonZeroUsize;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, ensure};

use super::channel::Channel;
use super::messages::{Accepted, Committed, HomeState, Offer, Order, Serving, ShardStates};
use super::predecessor::SUCCESSOR_VARIABLE;
use crate::admin::Upgraded;
use crate::protocols::Descriptors;
use crate::server::cluster::EXCHANGE_VERSION;
use crate::server::cluster::HomeControl;
use crate::server::cluster::lease_holder::{ClusterConnections, Term};
use crate::server::cluster::registration::NodeRegistration;
use crate::server::config::Config;
use crate::server::startup::assembly::Role;
use crate::server::startup::launch::Launch;
use crate::server::startup::server::{LOCK, Server};
use crate::server::startup::shards::Shards;
use crate::server::startup::storage::Storage;
use crate::server::startup::xdp::LateOffloads;
use crate::store::InheritedStore;
use crate::store::recorder::RecorderThreads;
use muster_engine::{IoMode, random_bytes};
use muster_model::Export;

/// Descriptors beyond the streams', for which the table is grown ahead.
const SPARE_DESCRIPTORS: usize = 1024;

/// The running build that has started this process.
pub struct Predecessor {
    channel: Channel,
    needs_restart: Vec<String>,
    /// These start once the predecessor has ended.
    recorder: Option<RecorderThreads>,
    offloads: Option<LateOffloads>,
}

/// All that the successor has when it commits.
struct Imported {
    supervisor: UnixStream,
    shards: Shards,
    storage: Storage,
    cluster: Option<(ClusterConnections, Option<Term>)>,
    /// Set if the database must be migrated first, which cannot be undone.
    waiting_home: Option<(InheritedStore, Export)>,
}

impl Predecessor {
    /// `None` for an ordinary start.
    pub fn find() -> std::io::Result<Option<Self>> {
        if std::env::var_os(SUCCESSOR_VARIABLE).is_none() {
            return Ok(None);
        }
        let channel = Channel(std::io::stdin().as_fd().try_clone_to_owned()?.into());
        Ok(Some(Self { channel, needs_restart: Vec::new(), recorder: None, offloads: None }))
    }

    /// Returns the server, with the link to the supervisor. Call `release` next.
    pub fn take_over(&mut self, launch: &Launch) -> anyhow::Result<(Server, UnixStream)> {
        let outcome = self.import(launch).and_then(|imported| self.commit(imported, launch));
        outcome.inspect_err(|error| self.channel.refuse(&format!("{error:#}")))
    }

    /// Lets the predecessor end, and then starts what only one process can have. Returns the orders
    /// that it has left.
    pub fn release(self) -> Vec<Order> {
        let (version, pid) = (env!("CARGO_PKG_VERSION").to_owned(), std::process::id());
        let outcome = Upgraded { version, pid, pause_ms: 0, needs_restart: self.needs_restart };
        // If it has ended already, there is nobody to tell.
        let _ = self.channel.send(&Serving { outcome }, &[]);
        let (orders, _) = self.channel.receive().unwrap_or_default();
        self.channel.wait_for_close();
        if let Some(Err(error)) = self.recorder.map(RecorderThreads::start) {
            tracing::error!("nothing is recorded until a restart: {error}");
        }
        if let Some(Err(error)) = self.offloads.map(LateOffloads::open) {
            tracing::error!("datagrams go through the UDP socket until a restart: {error:#}");
        }
        orders
    }

    /// Touches no client, and changes nothing that the predecessor could not go on with.
    fn import(&mut self, launch: &Launch) -> anyhow::Result<Imported> {
        muster_engine::raise_descriptor_limit();
        let (offer, attached) = self.channel.receive::<Offer>()?;
        let mut attached = attached.into_iter();
        let supervisor = attached.next().context("the supervisor's link is missing")?.into();
        let group = |(name, count)| (name, attached.by_ref().take(count).collect());
        let mut descriptors = Descriptors(offer.descriptors.into_iter().map(group).collect());
        // Growing the table of descriptors takes tens of milliseconds, which the pause is spared.
        let highest = (offer.stream_count + SPARE_DESCRIPTORS) as i32;
        drop(rustix::io::fcntl_dupfd_cloexec(&self.channel.0, highest));

        let running: Config = toml::from_str(&offer.config)
            .context("the new build cannot read the running configuration")?;
        let config = Config::load(launch.config_file.as_deref())?.exposed(&launch.exposure);
        let (config, deferred) = config.merge_for_reload(&running.exposed(&launch.exposure))?;
        self.needs_restart = deferred;

        let lock: File = descriptors.single(LOCK, || Err(std::io::ErrorKind::NotFound.into()))?;
        let mut store = InheritedStore::check(config.store.url.as_ref(), &launch.data_dir, lock)?;
        let mut registration = None;
        if let Some((enrolment, version)) = offer.cluster {
            ensure!(
                version == EXCHANGE_VERSION && store.is_current,
                "the new build cannot be in one cluster with this one; stop all nodes to change to it"
            );
            registration = Some(NodeRegistration::inherit(&config, &launch.data_dir, enrolment)?);
        }
        let role = Role::Successor {
            server_id: offer.server_id,
            signing_key: offer.signing_key,
            membership: registration.as_ref().map(|own| own.enrolment.membership.clone()),
        };
        let io = if offer.uses_uring { IoMode::Uring } else { launch.io };
        let launch = &Launch { cores: NonZeroUsize::new(offer.shard_count), io, ..launch.clone() };
        let mut shards = Shards::start(&config, launch, launch.claim_cores()?, role, descriptors)?;
        (self.recorder, self.offloads) = (shards.recorder.take(), shards.offloads.take());
        let connections = registration.map(|own| shards.connect(own)).transpose()?;
        self.channel.send(&Accepted {}, &[])?;

        let HomeState { home, epoch } = self.channel.receive()?.0;
        let storage =
            Storage::with_spool(store.open_spool()?, epoch.filter(|_| connections.is_none()));
        let (control, mut waiting_home) = (Arc::clone(&shards.control), None);
        match home {
            Some(home) if store.is_current => {
                control.import_home(store.open(epoch)?, random_bytes()?, home)?
            }
            Some(home) => {
                control.check_home(store.rehearse(&config.ladder_rules())?, &home)?;
                waiting_home = Some((store, home));
            }
            None => {}
        }
        let mut cluster = None;
        if let Some(connections) = connections {
            let term = epoch.map(|epoch| Term::renew(&connections.registry, epoch)).transpose()?;
            if let Some(term) = &term {
                control.extend_lease(term.safe_until);
            }
            cluster = Some((connections, term));
        }
        self.channel.send(&Accepted {}, &[])?;

        let (ShardStates { shards: states, exchange }, sockets) = self.channel.receive()?;
        let mut sockets = sockets.into_iter().map(TcpStream::from);
        let with_sockets = |(export, count)| (export, sockets.by_ref().take(count).collect());
        control.import_shards(states.into_iter().map(with_sockets).collect())?;
        if let Some(((connections, _), export)) = cluster.as_ref().zip(exchange) {
            connections.nats.exchange.lock().import(export.read(Instant::now()))?;
        }
        Ok(Imported { supervisor, shards, storage, cluster, waiting_home })
    }

    fn commit(
        &self,
        Imported { supervisor, shards, mut storage, cluster, waiting_home }: Imported,
        launch: &Launch,
    ) -> anyhow::Result<(Server, UnixStream)> {
        self.channel.send(&Committed {}, &[])?;
        let (control, config) = (&shards.control, shards.control.active().config.clone());
        if let Some((connections, _)) = &cluster {
            connections.nats.resume();
        }
        control.resume_rooms();
        if let Some((store, home)) = waiting_home {
            control.import_home(store.open(storage.epoch)?, random_bytes()?, home)?;
        }
        control.release_clients();
        storage.keep_inherited_lease(&config)?;
        Ok((Server::open(shards, storage, cluster, launch)?, supervisor))
    }
}
