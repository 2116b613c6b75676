//! The configuration in force and what is derived from it. A reload replaces all of it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::protocols::recordings::RecordingStore;
use crate::protocols::{AddressLimits, RoomAddress, SharedSettings};
use crate::server::cluster::Membership;
use crate::server::config::{Config, RelayConfig};
use muster_engine::{AddressCounts, AddressKeys, ShardHints, TlsIdentity};
use muster_model::{Node, NodeId, Rules, player_shards};
use muster_wire::matrix::SealIssuer;

/// The values that no reload changes.
#[derive(Debug)]
pub struct NodeConstants {
    pub shard_count: usize,
    pub hash_threads: usize,
    pub ports: BTreeMap<String, u16>,
    pub tls: TlsIdentity,

    pub server_id: uuid::Uuid,
    pub recordings: Option<Arc<dyn RecordingStore>>,
    pub address_key: [u8; 16],
    pub matrix_key: [u8; 16],
    pub signing_key: [u8; 16],
    /// The usage of each address outlasts reloads, which change only the limits.
    pub per_address: AddressLimits,
    pub matrix_per_address: AddressCounts,
    /// Set if several shards take players. It numbers them from the first that does.
    pub hints: Option<ShardHints>,
    pub membership: Option<Membership>,
}

impl NodeConstants {
    /// Lets a shard of this node take the next Matrix connection from `address`.
    pub fn expect_player(&self, shard: usize, address: IpAddr, now: Instant, life: Duration) {
        let first = NodeId::of_shard(shard).first_shard() + player_shards(self.shard_count).start;
        if let Some((hints, index)) = self.hints.as_ref().zip(shard.checked_sub(first)) {
            hints.expect(address, index, now, life);
        }
    }
}

#[derive(Debug)]
pub struct ActiveConfig {
    pub config: Config,
    pub constants: Arc<NodeConstants>,
    pub rules: Rules,
    pub shared: Arc<SharedSettings>,
    pub matrix: muster_matrix::EndpointConfig,
}

impl ActiveConfig {
    pub fn new(
        config: Config,
        constants: Arc<NodeConstants>,
        silent_relays: BTreeSet<Arc<str>>,
    ) -> Self {
        let limits = &config.limits;
        let keys = &AddressKeys::new(constants.address_key, &limits.exempt_addresses);
        let per_address = constants.per_address.with_limits(keys, limits);
        let room_address = room_address(&config, &constants);
        let buffer_bytes_max = (limits.buffer_megabytes.get() as usize) << 20;
        let matrix = muster_matrix::EndpointConfig {
            key: constants.matrix_key,
            seals: Some(room_address.seals.clone()),
            game_port: room_address.port,
            connections_max: limits.matrix_connections.get() as usize,
            per_address: constants
                .matrix_per_address
                .with_limit(keys, limits.connections_per_address.get()),
            per_connection: Default::default(),
            buffer_bytes_max,
            flush_interval: config
                .rooms
                .flush_millis
                .map(|millis| Duration::from_millis(millis.into())),
        };
        let shared = Arc::new(SharedSettings {
            sections: config.clone_sections(),
            node_name: config.node_name.clone(),
            sends_email: config.smtp.url.is_some(),
            limits: limits.clone(),
            per_address,
            address_keys: keys.clone(),
            room_address,
            bound_ports: constants.ports.clone(),
            tls: constants.tls.clone(),
            server_id: constants.server_id,
            signing_key: constants.signing_key,
            recordings: constants.recordings.clone(),
            silent_relays,
        });
        let mut rules = rules(&config, &constants, &shared);
        config.sections().for_each(|(_, section)| section.set_rules(&mut rules, &shared));
        Self { rules, shared, matrix, config, constants }
    }
}

fn room_address(config: &Config, constants: &NodeConstants) -> RoomAddress {
    let matrix_port = constants.ports.get("matrix").copied().unwrap_or_default();
    let public = config.public_address.as_ref();
    let relay = |RelayConfig { region, address }: &RelayConfig| {
        let joined = RoomAddress::join(&address.host, address.port.unwrap_or(matrix_port));
        (region.clone(), joined.into())
    };
    RoomAddress {
        host: public.map(|address| address.host.clone()),
        port: public.and_then(|address| address.port).unwrap_or(matrix_port),
        relays: config.relays.iter().map(relay).collect(),
        seals: SealIssuer::new(&constants.signing_key),
    }
}

fn node(config: &Config, constants: &NodeConstants, rooms: &RoomAddress) -> Node {
    let name = config.node_name.as_str().into();
    let alone = Node { name, shard_count: constants.shard_count, ..Node::default() };
    let Some(Membership { id, host, .. }) = &constants.membership else { return alone };
    let address = Some(RoomAddress::join(rooms.host.as_ref().unwrap_or(host), rooms.port).into());
    let region = config.cluster.region.clone();
    Node { id: *id, region, address, relays: rooms.relays.clone(), ..alone }
}

fn rules(config: &Config, constants: &NodeConstants, shared: &SharedSettings) -> Rules {
    Rules {
        queues: config.queue_rules_avoiding(&shared.silent_relays),
        node: node(config, constants, &shared.room_address),
        // Two for each thread, so that no thread idles while its last answer is on the way.
        hash_concurrency: (2 * constants.hash_threads).max(1),
        login_queue: config.limits.login_queue.get() as usize,
        room_ticket_life: config.rooms.ticket_seconds.duration(),
        empty_room_life: config.rooms.empty_seconds.duration(),
        tokens_keep_address: config.limits.tokens_keep_address,
        claim_wait: config.results.claim_seconds.duration(),
        custom_ladder: config.custom_ladder().map(Into::into),
        rated_hosts: config.results.rated_hosts.clone(),
        host_cooldown: config.matchmaking.host_rest_seconds.duration(),
        dodge_memory: config.matchmaking.dodge_memory_seconds.duration(),
        records_arrivals: config.matchmaking.record_arrivals,
        accounts: config.accounts.rules(&config.smtp),
        throttle: config.limits.throttle_rules(),
        platforms: Default::default(),
    }
}
