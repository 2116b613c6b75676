//! Builds the shards from the configuration. The real drivers and the simulation share it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sha2::{Digest, Sha256};

use super::certificate::self_signed;
use super::config::Config;
use super::control::Control;
use super::errands::Errands;
use super::fronts::{self, Fronts};
use super::game_certificate::GameCertificates;
use super::home::{Home, Household};
use super::lanes::HOME_SHARD;
use super::library::DiskLibrary;
use super::members::Members;
use super::plan::{AddressTables, Fixtures, Plan};
use super::resumption::Resumption;
use super::shard::ServerShard;
use super::wiring::Wiring;
use crate::admin::Operator;
use crate::cluster::Exchange;
use crate::protocols::liveview::Equipment;
use crate::protocols::relay::Relay;
use crate::store::Store;
use crate::store::recorder::Recorder;
use muster_engine::{TlsIdentity, Waker};
use muster_matrix::Endpoint;
use muster_model::NodeId;
use muster_wire::matrix::Grant;

/// What differs between a real run and a simulated one.
pub struct Surroundings {
    /// Every key and ticket is drawn from it.
    pub seed: [u8; 32],
    pub matrix_port: u16,
    pub role: Role,
    /// With none, nothing is recorded.
    pub data_dir: Option<PathBuf>,
    pub tls: TlsIdentity,
    pub game_certificates: Option<GameCertificates>,
    /// With none, the hashing and the store run on the home shard.
    pub hash_threads: usize,
    pub injected_grant: Option<Grant>,
    pub now: Instant,
}

impl Surroundings {
    /// With no threads and no files, for a simulation.
    pub fn simulated(config: &Config, role: Role, now: Instant) -> anyhow::Result<Self> {
        let (chain, key) = self_signed(config)?;
        let tls =
            TlsIdentity::from_pem(chain.as_bytes(), key.as_bytes()).map_err(anyhow::Error::msg)?;
        Ok(Self {
            seed: [1; 32],
            matrix_port: config.ports.matrix,
            role,
            data_dir: None,
            game_certificates: Some(GameCertificates { identity: tls.clone(), root: chain }),
            tls,
            hash_threads: 0,
            injected_grant: None,
            now,
        })
    }
}

pub enum Role {
    /// It is the home for good, and goes on from what its last run left.
    Alone(Box<Store>, Option<Resumption>),
    Member(Membership),
}

impl Role {
    /// What Age of Empires II's launcher knows the server by. All nodes of a cluster give the same.
    pub fn server_id(&self, seed: &[u8; 32]) -> uuid::Uuid {
        let secret = match self {
            Self::Alone(..) => &seed[..],
            Self::Member(membership) => &membership.secret,
        };
        let hash = Sha256::new().chain_update("server id").chain_update(secret).finalize();
        uuid::Builder::from_random_bytes(std::array::from_fn(|index| hash[index])).into_uuid()
    }
}

#[derive(Clone, Debug)]
pub struct Membership {
    pub id: NodeId,
    /// Rises with each start of the node.
    pub incarnation: u32,
    /// The same on all nodes.
    pub secret: [u8; 16],
    /// Where players find its rooms, unless `public_address` says so.
    pub host: String,
}

/// Runs on the thread of its shard.
pub type ShardBuilder = Box<dyn FnOnce(Instant) -> ServerShard + Send>;

pub struct Assembly {
    /// One for each waker.
    pub shards: Vec<ShardBuilder>,
    pub control: Control,
    /// For a member of a cluster.
    pub exchange: Option<Exchange>,
}

pub fn assemble(
    config: &Config,
    wakers: &[Waker],
    surroundings: Surroundings,
) -> anyhow::Result<Assembly> {
    let (mut random, home_waker) = (StdRng::from_seed(surroundings.seed), &wakers[HOME_SHARD]);
    let server_id = surroundings.role.server_id(&surroundings.seed);
    let (membership, store, mut resumption) = match surroundings.role {
        Role::Alone(store, resumption) => (None, Some(store), resumption),
        Role::Member(membership) => (Some(membership), None, None),
    };
    let start_recorder = |data_dir: PathBuf| {
        let settings = config.recordings.settings(&data_dir);
        let directory = settings.directory.clone();
        let recorder = Recorder::start(settings, home_waker.clone());
        let recorder = recorder.with_context(|| {
            format!("cannot use {} (see recordings.directory)", directory.display())
        })?;
        anyhow::Ok((Arc::new(DiskLibrary::new(&recorder, directory)), recorder))
    };
    let (library, mut recorder) = surroundings.data_dir.map(start_recorder).transpose()?.unzip();
    let fixtures = Fixtures {
        shard_count: wakers.len(),
        hash_threads: surroundings.hash_threads,
        matrix_port: surroundings.matrix_port,
        tls: surroundings.tls,
        game_certificates: surroundings.game_certificates,
        server_id,
        library,
        injected_grant: surroundings.injected_grant,
        address_key: random.random(),
        matrix_key: random.random(),
        cloud_key: membership.as_ref().map_or(random.random(), |own| own.secret),
        tables: AddressTables::new(surroundings.now),
        membership,
        silent_relays: Default::default(),
    };
    let plan = Arc::new(Plan::new(config.clone(), Arc::new(fixtures)));
    let (node, home_seed) = (plan.rules.node.clone(), random.random());
    let mut household =
        store.map(|store| Household::new(&plan, *store, home_seed, home_waker)).transpose()?;
    let sessions = Arc::new(
        resumption.as_mut().map(|own| std::mem::take(&mut own.sessions)).unwrap_or_default(),
    );
    let (operator, desk) =
        Operator::new((node.id.first_shard() + HOME_SHARD) as u16, home_waker.clone());
    let ((errands, inboxes), mut desk) = (Errands::new(wakers), Some(desk));
    let (wirings, exchange) = Wiring::lay(&plan, wakers, surroundings.now)?;

    let mut shards = Vec::<ShardBuilder>::new();
    // The first takes what only the home's shard has.
    for ((wiring, errands), waker) in wirings.into_iter().zip(inboxes).zip(wakers) {
        let own = fronts::Own {
            shard: wiring.lanes.inputs.shard() as u16,
            seeds: random.random(),
            rlink_lane: wiring.rlink,
            liveview: Equipment::new(wiring.liveview, surroundings.hash_threads.min(1), waker)?,
            desk: desk.take().unwrap_or_default(),
        };
        let (plan, sessions) = (plan.clone(), sessions.clone());
        let (household, resumption, recorder) =
            (household.take(), resumption.take(), recorder.take());
        shards.push(Box::new(move |now| {
            let relay = Relay::new(
                wiring.relay.0,
                wiring.relay.1,
                plan.config.rooms.bytes_per_second.get().into(),
            );
            let matrix = Endpoint::new(relay, plan.matrix.clone(), wiring.forwarding, now);
            let mut shard = ServerShard::new(
                &plan,
                matrix,
                Fronts::new(&plan, own, now),
                wiring.lanes,
                errands,
            );
            shard.recorder = recorder;
            if let Some(household) = household {
                let members = Members::alone(plan.rules.node.clone());
                shard.home_slot.home.insert(Home::new(&plan, household, members, now)).resumption =
                    resumption;
            }
            shard.fronts.rlink.site.resume_sessions(&sessions, now, &mut shard.to_home);
            shard
        }));
    }
    Ok(Assembly { shards, control: Control::new(plan, operator, errands), exchange })
}
