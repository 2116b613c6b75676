//! Builds a node's shards from the configuration, for real drivers and the simulation alike.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sha2::{Digest, Sha256};

use super::recordings::DiskRecordings;
use crate::admin::Operator;
use crate::protocols::AddressLimits;
use crate::protocols::lanes::LaneBuilder;
use crate::protocols::registration::{Certificate, FrontSetup, NodeSetup, Port, PortKind};
use crate::protocols::relay::Relay;
use crate::server::cluster::home_lanes::{HOME_SHARD, HomeLanes};
use crate::server::cluster::node_table::NodeTable;
use crate::server::cluster::{Exchange, Membership};
use crate::server::config::Config;
use crate::server::shard::active_config::{ActiveConfig, NodeConstants};
use crate::server::shard::event_loop::tasks::TaskQueues;
use crate::server::shard::home::{Home, HomeResources};
use crate::server::shard::{Control, OpenListener, ResumeState, ServerShard};
use crate::store::Store;
use crate::store::recorder::{Recorder, RecorderThreads};
use muster_engine::{AddressCounts, AddressKeys, Mailbox, ShardHints, TlsIdentity, Waker};
use muster_matrix::Endpoint;
use muster_model::player_shards;

/// What the shards need besides the configuration.
pub struct NodeParameters {
    /// Seeds every random key and ticket.
    pub seed: [u8; 32],
    /// The ports that are bound, by their key in `[ports]`.
    pub ports: BTreeMap<String, u16>,
    pub role: Role,
    /// With `None`, nothing is recorded.
    pub data_dir: Option<PathBuf>,
    pub tls: TlsIdentity,
    /// What the protocols have loaded for their `PortKind::CustomTls` ports.
    pub certificates: BTreeMap<&'static str, Certificate>,
    /// With 0, hashing, the store and file reads run on the shards.
    pub hash_threads: usize,

    pub now: Instant,
}

pub enum Role {
    /// A server outside a cluster, with the state that its last run saved.
    Alone(Box<Store>, Option<ResumeState>),
    Member(Membership),
    /// A build that is to take over from a running one. Its home and its clients are imported later.
    Successor {
        server_id: uuid::Uuid,
        signing_key: [u8; 16],
        membership: Option<Membership>,
    },
}

impl Role {
    /// The server's public id. All nodes of a cluster derive the same one.
    pub fn server_id(&self, seed: &[u8; 32]) -> uuid::Uuid {
        let secret = match self {
            Self::Alone(..) => &seed[..],
            Self::Member(membership) => &membership.secret,
            Self::Successor { server_id, .. } => return *server_id,
        };
        let hash = Sha256::new().chain_update("server id").chain_update(secret).finalize();
        uuid::Builder::from_random_bytes(std::array::from_fn(|index| hash[index])).into_uuid()
    }
}

/// Must be called on the shard's thread.
pub type ShardBuilder = Box<dyn FnOnce(Instant) -> ServerShard + Send>;

pub struct Assembly {
    /// One for each shard.
    pub shards: Vec<ShardBuilder>,
    pub control: Control,
    /// `None` outside a cluster.
    pub exchange: Option<Exchange>,
    pub(super) recordings: Option<Arc<DiskRecordings>>,
    /// Only for a successor, which must start them once it has the recordings to itself.
    pub recorder: Option<RecorderThreads>,
}

pub fn assemble(
    config: &Config,
    wakers: &[Waker],
    parameters: NodeParameters,
) -> anyhow::Result<Assembly> {
    let (mut random, home_waker) = (StdRng::from_seed(parameters.seed), &wakers[HOME_SHARD]);
    let server_id = parameters.role.server_id(&parameters.seed);
    let (membership, store, mut resumption, inherited_key) = match parameters.role {
        Role::Alone(store, resumption) => (None, Some(store), resumption, None),
        Role::Member(membership) => (Some(membership), None, None, None),
        Role::Successor { signing_key, membership, .. } => {
            (membership, None, None, Some(signing_key))
        }
    };
    let (is_successor, mut waiting_threads) = (inherited_key.is_some(), None);
    let start_recorder = |data_dir: PathBuf| {
        let settings = config.recordings.settings(&data_dir);
        let directory = settings.directory.clone();
        let (recorder, threads) = Recorder::new(settings, home_waker.clone());
        match is_successor {
            true => waiting_threads = Some(threads),
            false => threads.start().with_context(|| {
                format!("cannot use {} (see recordings.directory)", directory.display())
            })?,
        }
        anyhow::Ok((Arc::new(DiskRecordings::new(&recorder, directory)), recorder))
    };
    let (recordings, mut recorder) = parameters.data_dir.map(start_recorder).transpose()?.unzip();
    let (address_key, player_shards) = (random.random(), player_shards(wakers.len()));
    let constants = NodeConstants {
        shard_count: wakers.len(),
        hash_threads: parameters.hash_threads,
        ports: parameters.ports,
        tls: parameters.tls,

        server_id,
        recordings: recordings.clone().map(|disk| disk as _),
        address_key,
        matrix_key: random.random(),
        signing_key: inherited_key
            .or(membership.as_ref().map(|own| own.secret))
            .unwrap_or(random.random()),
        per_address: AddressLimits::new(parameters.now),
        matrix_per_address: AddressCounts::new(AddressKeys::new([0; 16], &[]), 0),
        hints: (player_shards.len() > 1).then(|| ShardHints::new(address_key, parameters.now)),
        membership,
    };
    let active =
        Arc::new(ActiveConfig::new(config.clone(), Arc::new(constants), Default::default()));
    let (node, home_seed) = (active.rules.node.clone(), random.random());
    let mut resources = store
        .map(|store| HomeResources::new(&active, *store, home_seed, home_waker))
        .transpose()?;
    let saved = resumption.as_mut().map(|state| std::mem::take(&mut state.fronts));
    let (saved, first_shard) = (Arc::new(saved.unwrap_or_default()), node.id.first_shard());
    let (operator, admin_front) =
        Operator::new((first_shard + HOME_SHARD) as u16, home_waker.clone());
    let (tasks, inboxes) = TaskQueues::new(wakers);

    let membership = active.constants.membership.as_ref();
    let cluster_waker = membership.map(|_| Waker::new()).transpose()?;
    let mut setup = NodeSetup {
        lanes: LaneBuilder { first_shard, wakers, cluster_waker, codecs: Vec::new() },
        wakers,
        has_threads: parameters.hash_threads > 0,
        certificates: &parameters.certificates,
        now: parameters.now,
        routes: BTreeMap::new(),
        builders: wakers.iter().map(|_| Vec::new()).collect(),
    };
    // Nodes number lanes and fronts by this order. The admin front must be the first.
    let home_lanes = HomeLanes::create(&mut setup.lanes);
    let admin_fronts = [admin_front].into_iter().chain(std::iter::repeat_with(Default::default));
    setup.add_front_with(&[], admin_fronts, |front, _| front);
    config.sections().try_for_each(|(_, section)| section.add_fronts(&mut setup))?;
    let open = |(Port { name, kind, .. }, _)| {
        let custom = parameters.certificates.get(name).map(|certificate| &certificate.identity);
        let tls = (kind != PortKind::Plain).then(|| custom.unwrap_or(&active.shared.tls).clone());
        OpenListener { name, front: setup.routes[name], tls, open_count: 0 }
    };
    let listeners = Vec::from_iter(config.listeners().into_iter().map(open));
    // A room and its members are always on one node.
    let room_lanes = setup.lanes.within_node().into_iter().zip(setup.lanes.within_node());
    // Socket IDs name only the shards that take players.
    let (home_only, for_players) = wakers.split_at(player_shards.start);
    let matrix_lanes = room_lanes.zip([home_only, for_players].into_iter().flat_map(Mailbox::lane));

    let mut shards = Vec::<ShardBuilder>::new();
    let parts = home_lanes.into_iter().zip(matrix_lanes).zip(setup.builders).zip(inboxes);
    for (((lanes, ((up, down), forwarding)), builders), inbox) in parts {
        let seeds = Vec::from_iter(builders.iter().map(|_| random.random()));
        let (active, saved, listeners) = (active.clone(), saved.clone(), listeners.clone());
        // Only the first shard gets these.
        let (resources, resumption, recorder) =
            (resources.take(), resumption.take(), recorder.take());
        shards.push(Box::new(move |now| {
            let relay = Relay::new(up, down, active.config.rooms.rate());
            let mut matrix = Endpoint::new(relay, active.matrix.clone(), forwarding, now);
            matrix.hints = active.constants.hints.clone();
            let (mut fronts, mut to_home) = (Vec::new(), Vec::new());
            for (build, seed) in builders.into_iter().zip(seeds) {
                let id = (lanes.inputs.shard() as u16, fronts.len() as u8);
                let front = build(&FrontSetup { settings: &active.shared, id, seed, now });
                fronts.push_mut(front).resume(&saved, now, &mut to_home);
            }
            let mut shard = ServerShard::new(&active, matrix, fronts, listeners, lanes, inbox);
            (shard.recorder, shard.to_home) = (recorder, to_home);
            if let Some(resources) = resources {
                let nodes = NodeTable::alone(active.rules.node.clone());
                let home = shard.home_slot.home.insert(Home::new(&active, resources, nodes, now));
                home.resumption = resumption;
            }
            shard
        }));
    }
    let exchange = membership.zip(setup.lanes.cluster_waker).map(|(member, waker)| {
        let mut exchange =
            Exchange::new(node, member.incarnation, setup.lanes.codecs, waker, parameters.now);
        exchange.is_suspended = is_successor;
        exchange
    });
    Ok(Assembly {
        shards,
        control: Control::new(active, operator, tasks),
        exchange,
        recordings,
        recorder: waiting_threads,
    })
}
