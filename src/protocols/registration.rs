//! What a protocol tells the server about itself. The server knows protocols only through this.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Instant;

use muster_engine::{TlsIdentity, Waker};
use muster_model::{Game, QueueRules, Rules, Secret};

use super::config::{InvalidValue, LadderConfig, QueueConfig};
use super::descriptors::Descriptors;
use super::front::Front;
use super::lanes::LaneBuilder;
use super::shared_settings::SharedSettings;

/// Implemented by a protocol's table of the configuration. Only the first two methods are required.
pub trait Registration {
    /// Its keys in `[ports]`.
    fn ports(&self) -> Vec<Port>;

    /// Adds its fronts and lanes. This runs even if the protocol is off, so that all nodes number
    /// them alike.
    fn add_fronts(&self, node: &mut NodeSetup) -> io::Result<()>;

    /// Validates the table. `queues` are the top-level `[[queues]]`.
    fn check(&self, _queues: &[QueueConfig]) -> Result<(), InvalidValue> {
        Ok(())
    }

    /// Its keys that a reload cannot change, as `table.key`.
    fn restart_keys(&self) -> &'static [&'static str] {
        &[]
    }

    /// The environment variable whose value goes to `set_secret`.
    fn secret_variable(&self) -> Option<&'static str> {
        None
    }

    fn set_secret(&mut self, _secret: Secret) {}

    /// The values that `muster check-config` must hide.
    fn secrets_mut(&mut self) -> Vec<&mut Secret> {
        Vec::new()
    }

    /// Fills in the defaults that depend on whether other hosts can reach the server.
    fn set_exposure(&mut self, _is_public: bool) {}

    /// Why it stays off on the public address `bind` unless the operator lists it, if it does.
    fn public_objection(&self, _bind: IpAddr, _ports: &PortNumbers) -> Option<String> {
        None
    }

    /// The games that its clients can play. A queue is off unless some protocol has its game.
    fn games(&self) -> &'static [Game] {
        &[]
    }

    /// The queues that it adds to `[[queues]]`. They must avoid the `silent_relays`.
    fn queues(&self, _silent_relays: &BTreeSet<Arc<str>>) -> Vec<Arc<QueueRules>> {
        Vec::new()
    }

    /// The ladders that it adds to `[[ladders]]`.
    fn ladders(&self) -> Vec<LadderConfig> {
        Vec::new()
    }

    /// Sets those of the world's rules that its table holds.
    fn set_rules(&self, _rules: &mut Rules, _: &SharedSettings) {}

    /// Opens its own files and sockets. Runs if the protocol is on, and never in a simulation.
    fn open(&self, _host: &mut HostSetup) -> anyhow::Result<()> {
        Ok(())
    }

    /// Starts a thread that watches the running server. Runs under the same conditions as `open`.
    fn monitor(&self, _: Weak<dyn RunningServer>, _bind: IpAddr) -> io::Result<Option<Task>> {
        Ok(None)
    }
}

/// A key of `[ports]`, which is also the listener's name in the ready file and in metrics.
#[derive(Clone, Copy, Debug)]
pub struct Port {
    pub name: &'static str,
    /// With `None`, the port is closed until it is configured.
    pub default: Option<u16>,
    pub kind: PortKind,
    /// Ends the warning that port 443 is not permitted and 8443 is used.
    pub fallback_warning: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PortKind {
    Plain,
    /// TLS from the first byte, with the certificate of `[tls]`.
    Tls,
    /// TLS from the first byte, with the certificate that `open` has loaded.
    CustomTls,
    /// Not a TCP listener. `open` binds it.
    Other,
}

impl Port {
    pub fn new(name: &'static str, default: Option<u16>, kind: PortKind) -> Self {
        Self { name, default, kind, fallback_warning: "" }
    }
}

impl PortKind {
    pub fn tls_if(has_tls: bool) -> Self {
        if has_tls { Self::Tls } else { Self::Plain }
    }
}

/// The contents of `[ports]`, with the defaults filled in.
pub type PortNumbers = BTreeMap<&'static str, u16>;

/// Dropping it ends a protocol's thread.
pub type Task = Box<dyn Debug + Send + Sync>;

/// The certificate of a `PortKind::CustomTls` listener.
#[derive(Clone, Debug)]
pub struct Certificate {
    pub identity: TlsIdentity,
    /// What clients must trust, in PEM.
    pub root: String,
}

/// The inputs and outputs of `Registration::open`.
pub struct HostSetup<'a> {
    pub data_dir: &'a Path,
    pub server_id: uuid::Uuid,
    pub has_public_address: bool,
    pub ports: &'a PortNumbers,
    /// Where to bind the port of this name. `None` if it is off.
    pub address_of: &'a dyn Fn(&str) -> Option<SocketAddr>,
    /// Every port is bound through this, so that it stays open in an upgrade.
    pub descriptors: &'a mut Descriptors,
    /// The bound ports, for the ready file.
    pub listeners: BTreeMap<String, SocketAddr>,
    /// By the name of their port.
    pub certificates: BTreeMap<&'static str, Certificate>,
    pub tasks: Vec<Task>,
}

/// What a `Registration::monitor` thread can do.
pub trait RunningServer: Send + Sync {
    fn settings(&self) -> Arc<SharedSettings>;
    /// Makes new lobbies and matches avoid the game relays of these regions.
    fn avoid_relays(&self, silent: BTreeSet<Arc<str>>);
}

/// What a front is built from, on the thread of its shard.
pub struct FrontSetup<'a> {
    pub settings: &'a SharedSettings,
    /// The numbers of the shard and of the front, as a `ConnectionId` holds them.
    pub id: (u16, u8),
    /// Secret, and different for each front of each shard.
    pub seed: [u8; 32],
    pub now: Instant,
}

pub type FrontBuilder = Box<dyn FnOnce(&FrontSetup) -> Box<dyn Front> + Send>;

/// The inputs and outputs of `Registration::add_fronts`.
pub struct NodeSetup<'a> {
    pub lanes: LaneBuilder<'a>,
    /// One for each shard.
    pub wakers: &'a [Waker],
    /// If false, work that would go to a worker thread runs on the shard.
    pub has_threads: bool,
    pub certificates: &'a BTreeMap<&'static str, Certificate>,
    pub now: Instant,
    /// The number of the front that serves each port.
    pub routes: BTreeMap<&'static str, u8>,
    /// For each shard, its fronts in the order of their numbers.
    pub builders: Vec<Vec<FrontBuilder>>,
}

impl NodeSetup<'_> {
    /// Adds a front to every shard, to serve the connections of these `ports`.
    pub fn add_front<F: Front>(&mut self, ports: &[&'static str], build: fn(&FrontSetup) -> F) {
        self.add_front_with(ports, std::iter::repeat(build), |build, setup| build(setup));
    }

    /// Like `add_front`, but gives each shard's front one of the `parts`, such as its end of a lane.
    pub fn add_front_with<T: Send + 'static, F: Front>(
        &mut self,
        ports: &[&'static str],
        parts: impl IntoIterator<Item = T>,
        build: fn(T, &FrontSetup) -> F,
    ) {
        let number = self.builders[0].len() as u8;
        self.routes.extend(ports.iter().map(|&port| (port, number)));
        for (builders, part) in self.builders.iter_mut().zip(parts) {
            builders.push(Box::new(move |setup| Box::new(build(part, setup))));
        }
    }
}
