//! Builds the shards from the configuration. The real drivers and the simulation share it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::config::Config;
use super::control::Control;
use super::errands::Errands;
use super::fronts::{self, Fronts};
use super::game_certificate::GameCertificates;
use super::handover::Handover;
use super::home::{Hashers, Home};
use super::lanes::{HOME_SHARD, Lanes};
use super::library::DiskLibrary;
use super::plan::{AddressTables, Fixtures, Plan};
use super::shard::ServerShard;
use crate::admin::Operator;
use crate::domain::World;
use crate::engine::{Mailbox, TlsIdentity, Waker};
use crate::protocols::liveview::{Equipment, Library};
use crate::protocols::matrix::Endpoint;
use crate::protocols::relay::Relay;
use crate::store::recorder::Recorder;
use crate::store::{Store, StoreWorker};
use crate::wire::matrix::Grant;

/// What differs between a real run and a simulated one.
pub struct Surroundings {
    /// Every key and ticket is drawn from it.
    pub seed: [u8; 32],
    pub matrix_port: u16,
    pub store: Store,
    /// With none, nothing is recorded.
    pub data_dir: Option<PathBuf>,
    pub tls: TlsIdentity,
    pub game_certificates: GameCertificates,
    pub server_id: uuid::Uuid,
    /// With none, the hashing and the store run on the home shard.
    pub hash_threads: usize,
    pub injected_grant: Option<Grant>,
    /// From the last run.
    pub handover: Option<Handover>,
    pub now: Instant,
}

/// Runs on the thread of its shard.
pub type ShardBuilder = Box<dyn FnOnce(Instant) -> ServerShard + Send>;

/// One builder for each waker.
pub fn assemble(
    config: &Config,
    wakers: &[Waker],
    surroundings: Surroundings,
) -> anyhow::Result<(Vec<ShardBuilder>, Control)> {
    let Surroundings { mut store, hash_threads, mut handover, .. } = surroundings;
    let (mut random, home_waker) = (StdRng::from_seed(surroundings.seed), &wakers[HOME_SHARD]);
    let recording =
        surroundings.data_dir.map(|data_dir| start_recorder(config, &data_dir, home_waker));
    let (recorder, library) = recording.transpose()?.unzip();
    let fixtures = Fixtures {
        shard_count: wakers.len(),
        hash_threads,
        matrix_port: surroundings.matrix_port,
        tls: surroundings.tls,
        game_certificates: surroundings.game_certificates,
        server_id: surroundings.server_id,
        library,
        injected_grant: surroundings.injected_grant,
        address_key: random.random(),
        matrix_key: random.random(),
        cloud_key: random.random(),
        tables: AddressTables::new(surroundings.now),
    };
    let plan = Arc::new(Plan::new(config.clone(), Arc::new(fixtures)));

    let hashers = Hashers::start(
        "hasher",
        hash_threads,
        plan.rules.hashes_at_once,
        home_waker,
        |(job, work)| (job, work.run()),
    )?;
    let past = store.recall(&config.ladder_rules())?;
    let store = match hash_threads {
        0 => StoreWorker::inline(store, home_waker.clone()),
        _ => StoreWorker::start(store, home_waker.clone())?,
    };
    let sessions = Arc::new(
        handover.as_mut().map(|own| std::mem::take(&mut own.sessions)).unwrap_or_default(),
    );
    let mut home_parts = Some((random.random(), past, hashers, store, recorder, handover));
    let ((operator, desk), (errands, inboxes)) =
        (Operator::new(HOME_SHARD as u16, home_waker.clone()), Errands::new(wakers));

    let (mut lanes, mut inboxes, mut desk) =
        (Lanes::for_shards(wakers), inboxes.into_iter(), Some(desk));
    let (mut up, mut down) = (Mailbox::lane(wakers).into_iter(), Mailbox::lane(wakers).into_iter());
    let (mut forwarding, mut rlink) =
        (Mailbox::lane(wakers).into_iter(), Mailbox::lane(wakers).into_iter());
    let mut liveview = Equipment::for_shards(wakers, hash_threads.min(1))?.into_iter();
    let builder = |shard| {
        let own = fronts::Own {
            shard: shard as u16,
            seeds: random.random(),
            rlink_lane: rlink.next()?,
            liveview: liveview.next()?,
            desk: desk.take_if(|_| shard == HOME_SHARD).unwrap_or_default(),
        };
        let (up, down, forwarding) = (up.next()?, down.next()?, forwarding.next()?);
        let (lanes, errands) = (lanes.next()?, inboxes.next()?);
        let (plan, sessions) = (plan.clone(), sessions.clone());
        let home_parts = home_parts.take_if(|_| shard == HOME_SHARD);
        let build = move |now| {
            let relay = Relay::new(up, down, plan.config.rooms.bytes_per_second.get().into());
            let matrix = Endpoint::new(relay, plan.matrix.clone(), forwarding, now);
            let home = home_parts.map(|(seed, past, hashers, store, recorder, handover)| Home {
                recorder,
                world: World::new(plan.rules.clone(), seed, past, now),
                hashers,
                store,
                handover,
            });
            let mut shard =
                ServerShard::new(&plan, matrix, Fronts::new(&plan, own, now), home, lanes, errands);
            shard.fronts.rlink.site.resume_sessions(&sessions, now, &mut shard.to_home);
            shard
        };
        Some(Box::new(build) as ShardBuilder)
    };
    let builders = (0..wakers.len()).map_while(builder).collect();
    Ok((builders, Control::new(plan, operator, errands)))
}

fn start_recorder(
    config: &Config,
    data_dir: &Path,
    home: &Waker,
) -> anyhow::Result<(Recorder, Arc<dyn Library>)> {
    let settings = config.recordings.settings(data_dir);
    let directory = settings.directory.clone();
    let recorder = Recorder::start(settings, home.clone()).with_context(|| {
        format!("cannot use {} (see recordings.directory)", directory.display())
    })?;
    let library = Arc::new(DiskLibrary { feed: recorder.feed(), directory });
    Ok((recorder, library))
}
