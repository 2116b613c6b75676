//! Builds the shards from the configuration. The real drivers and the simulation share it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::config::{Config, Limits, RelayConfig};
use super::fronts;
use super::game_certificate::GameCertificates;
use super::home::{Hashers, Home};
use super::lanes::{HOME_SHARD, Lanes};
use super::library::DiskLibrary;
use super::operator::Desk;
use super::shard::ServerShard;
use crate::domain::{Pools, Rules, World};
use crate::engine::{AddressCounts, AddressKeys, AddressRates, Mailbox, TlsIdentity, Waker};
use crate::protocols::liveview::{Equipment, Library};
use crate::protocols::matrix::{self, Endpoint};
use crate::protocols::relay::Relay;
use crate::protocols::{Gate, RoomAddress, rlink};
use crate::store::recorder::Recorder;
use crate::store::{Store, StoreWorker};
use crate::wire::matrix::Grant;

/// What differs between a real run and a simulated one.
#[derive(Debug)]
pub struct Surroundings {
    /// Every key and ticket is drawn from it.
    pub seed: [u8; 32],
    pub matrix_port: u16,
    pub store: Store,
    /// With none, nothing is recorded.
    pub data_dir: Option<PathBuf>,
    pub desk: Desk,
    pub tls: TlsIdentity,
    pub game_certificates: GameCertificates,
    pub server_id: uuid::Uuid,
    /// With none, the hashing and the store run on the home shard.
    pub hash_threads: usize,
    pub injected_grant: Option<Grant>,
    pub now: Instant,
}

/// One builder for each waker. Each runs on the thread of its shard.
pub fn assemble(
    config: &Config,
    wakers: &[Waker],
    mut surroundings: Surroundings,
) -> anyhow::Result<Vec<impl FnOnce(Instant) -> ServerShard + Send + use<>>> {
    let mut random = StdRng::from_seed(surroundings.seed);
    let limits = &config.limits;
    let keys = AddressKeys::new(random.random(), &limits.exempt_addresses);
    let gate = gate(limits, &keys, surroundings.now);
    let public = config.public_address.as_ref();
    let room_address = RoomAddress {
        host: public.map(|address| address.host.clone()),
        port: public.and_then(|address| address.port).unwrap_or(surroundings.matrix_port),
        relays: Vec::from_iter(config.relays.iter().map(|RelayConfig { region, address }| {
            (
                region.clone(),
                RoomAddress::join(&address.host, address.port.unwrap_or(surroundings.matrix_port)),
            )
        })),
    };
    let matrix_settings = matrix::Settings {
        key: random.random(),
        game_port: room_address.port,
        connections_max: limits.matrix_connections.get() as usize,
        per_address: AddressCounts::new(keys.clone(), limits.connections_per_address.get()),
        injected: surroundings.injected_grant,
    };
    let rules = Rules {
        queues: config.queue_rules(),
        shard_count: wakers.len(),
        // Two for each thread, so that none idles while an answer travels.
        hashes_at_once: (2 * surroundings.hash_threads).max(1),
        login_queue: limits.login_queue.get() as usize,
        room_ticket_life: config.rooms.ticket_seconds.duration(),
        empty_room_life: config.rooms.empty_seconds.duration(),
        tokens_keep_address: limits.tokens_keep_address,
        claim_wait: config.results.claim_seconds.duration(),
        custom_ladder: config.custom_ladder().map(Into::into),
        dodge_memory: config.matchmaking.dodge_memory_seconds.duration(),
        records_arrivals: config.matchmaking.record_arrivals,
        platforms: config.rlink.platform_rules(),
    };
    let hashers = Hashers::start(
        "hasher",
        surroundings.hash_threads,
        rules.hashes_at_once,
        &wakers[HOME_SHARD],
        |(job, work)| (job, work.run()),
    )?;
    let (past, home_waker) =
        (surroundings.store.recall(&config.ladder_rules())?, wakers[HOME_SHARD].clone());
    let store = match surroundings.hash_threads {
        0 => StoreWorker::inline(surroundings.store, home_waker),
        _ => StoreWorker::start(surroundings.store, home_waker)?,
    };
    let recording = surroundings
        .data_dir
        .map(|data_dir| start_recorder(config, &data_dir, &wakers[HOME_SHARD]));
    let (recorder, library) = recording.transpose()?.unzip();
    let liveview =
        Arc::new(config.liveview.settings(library, gate.clone(), &keys, surroundings.now));
    let equipment = Equipment::for_shards(wakers, surroundings.hash_threads.min(1))?;
    let mut home_parts = Some((random.random(), past, hashers, store, recorder, surroundings.desk));
    let GameCertificates { identity: game_tls, root } = surroundings.game_certificates;
    let rlink = Arc::new(rlink::Settings {
        server_id: surroundings.server_id,
        root_certificate: root,
        cloud_key: random.random(),
        relays: config.rlink.relays(),
        public_host: room_address.host.clone(),
        queues: config.rlink.queues(),
        aliases: config.rlink.aliases(),
        ladders: config.rlink.ladders(),
        requests_per_minute: config.rlink.requests_per_minute.get(),
        game_message_as_array: config.rlink.game_message_as_array,
        gate: gate.clone(),
    });
    let shared =
        fronts::Shared { gate, room_address, tls: surroundings.tls, game_tls, rlink, liveview };

    let relay_lanes = Mailbox::lane(wakers).into_iter().zip(Mailbox::lane(wakers));
    let all_lanes = Lanes::for_shards(wakers)
        .zip(relay_lanes)
        .zip(Mailbox::lane(wakers))
        .zip(Mailbox::lane(wakers).into_iter().zip(equipment));
    let builders = all_lanes.enumerate().map(
        |(shard, (((lanes, (up, down)), forwarding), (rlink_lane, liveview)))| {
            let own =
                fronts::Own { shard: shard as u16, seeds: random.random(), rlink_lane, liveview };
            let home_parts = home_parts.take_if(|_| shard == HOME_SHARD);
            let (config, rules) = (config.clone(), rules.clone());
            let (matrix_settings, shared) = (matrix_settings.clone(), shared.clone());
            move |now| {
                let relay = Relay::new(up, down, config.rooms.bytes_per_second.get().into());
                ServerShard {
                    matrix: Endpoint::new(relay, matrix_settings, forwarding, now),
                    fronts: fronts::build(&config, &shared, own, now),
                    listeners: fronts::listeners(&config)
                        .into_iter()
                        .map(|listener| (listener.front, shared.identity_of(listener)))
                        .collect(),
                    streams: Default::default(),
                    streams_max: (config.limits.tcp_connections.get() as usize)
                        .div_ceil(rules.shard_count),
                    pools: Pools::new(&rules.queues, now),
                    home: home_parts.map(|(seed, past, hashers, store, recorder, desk)| Home {
                        recorder,
                        world: World::new(rules, seed, past, now),
                        hashers,
                        store,
                        desk,
                    }),
                    lanes,
                    to_home: Vec::new(),
                }
            }
        },
    );
    Ok(builders.collect())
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

fn gate(limits: &Limits, keys: &AddressKeys, now: Instant) -> Gate {
    let registrations = limits.registrations_per_address_per_hour.get();
    Gate {
        connections: AddressCounts::new(keys.clone(), limits.connections_per_address.get()),
        strangers: AddressCounts::new(keys.clone(), limits.unauthenticated_per_address.get()),
        registrations: AddressRates::new(keys.clone(), registrations, Duration::from_hours(1), now),
        requests: AddressRates::new(
            keys.clone(),
            limits.http_requests_per_address_per_minute.get(),
            Duration::from_mins(1),
            now,
        ),
    }
}
