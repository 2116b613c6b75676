//! What the configuration comes to. A reload makes a new plan, and every shard takes it up.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::assembly::Membership;
use super::config::{Config, RelayConfig};
use super::game_certificate::GameCertificates;
use super::library::DiskLibrary;
use crate::protocols::liveview::{self, Library};
use crate::protocols::{Gate, RoomAddress, rlink};
use muster_engine::{AddressCounts, AddressKeys, AddressRates, TlsIdentity};
use muster_model::{Node, Rules};
use muster_wire::matrix::Grant;

/// What stays the same through reloads.
#[derive(Debug)]
pub struct Fixtures {
    pub shard_count: usize,
    pub hash_threads: usize,
    pub matrix_port: u16,
    pub tls: TlsIdentity,
    /// `None` if RLink is off.
    pub game_certificates: Option<GameCertificates>,
    pub server_id: uuid::Uuid,
    pub library: Option<Arc<DiskLibrary>>,
    pub injected_grant: Option<Grant>,
    pub address_key: [u8; 16],
    pub matrix_key: [u8; 16],
    pub cloud_key: [u8; 16],
    pub tables: AddressTables,
    pub membership: Option<Membership>,
    /// The regions of the game relays that did not answer their last probe.
    pub silent_relays: Mutex<BTreeSet<Arc<str>>>,
}

/// What each address holds and owes. A plan gives them their limits.
#[derive(Debug)]
pub struct AddressTables {
    matrix: AddressCounts,
    connections: AddressCounts,
    strangers: AddressCounts,
    downloads: AddressCounts,
    registrations: AddressRates,
    requests: AddressRates,
    messages: AddressRates,
    searches: AddressRates,
}

#[derive(Debug)]
pub struct Plan {
    pub config: Config,
    pub fixtures: Arc<Fixtures>,
    pub rules: Rules,
    pub gate: Gate,
    pub room_address: RoomAddress,
    pub matrix: muster_matrix::EndpointConfig,
    pub rlink: Arc<rlink::Settings>,
    pub liveview: Arc<liveview::Settings>,
}

impl AddressTables {
    pub fn new(now: Instant) -> Self {
        let keys = AddressKeys::new([0; 16], &[]);
        let counts = || AddressCounts::new(keys.clone(), 0);
        let rates = |seconds| AddressRates::new(keys.clone(), 0, Duration::from_secs(seconds), now);
        Self {
            matrix: counts(),
            connections: counts(),
            strangers: counts(),
            downloads: counts(),
            registrations: rates(3600),
            requests: rates(60),
            messages: rates(10),
            searches: rates(60),
        }
    }
}

impl Plan {
    pub fn new(config: Config, fixtures: Arc<Fixtures>) -> Self {
        let (limits, tables) = (&config.limits, &fixtures.tables);
        let keys = &AddressKeys::new(fixtures.address_key, &limits.exempt_addresses);
        let gate = Gate {
            connections: tables.connections.with_limit(keys, limits.connections_per_address.get()),
            strangers: tables.strangers.with_limit(keys, limits.unauthenticated_per_address.get()),
            registrations: tables
                .registrations
                .with_count(keys, limits.registrations_per_address_per_hour.get()),
            requests: tables
                .requests
                .with_count(keys, limits.http_requests_per_address_per_minute.get()),
            messages: tables
                .messages
                .with_count(keys, limits.messages_per_address_in_ten_seconds()),
        };
        let room_address = room_address(&config, fixtures.matrix_port);
        let buffer_bytes_max = (limits.buffer_megabytes.get() as usize) << 20;
        let matrix = muster_matrix::EndpointConfig {
            key: fixtures.matrix_key,
            game_port: room_address.port,
            connections_max: limits.matrix_connections.get() as usize,
            per_address: tables.matrix.with_limit(keys, limits.connections_per_address.get()),
            per_connection: Default::default(),
            buffer_bytes_max,
            flush_interval: Duration::from_millis(config.rooms.flush_millis.into()),
            injected: fixtures.injected_grant,
        };
        let game_relays = config.rlink.relays(&fixtures.silent_relays.lock());
        let rlink = Arc::new(rlink::Settings {
            server_id: fixtures.server_id,
            root_certificate: fixtures
                .game_certificates
                .as_ref()
                .map(|own| own.root.clone())
                .unwrap_or_default(),
            cloud_key: fixtures.cloud_key,
            public_host: room_address.host.clone(),
            queues: config.rlink.queues(&game_relays),
            relays: game_relays,
            has_own_queues: config.rlink.has_own_queues(),
            catalogues: config.rlink.catalogues(),
            translate_invitation_reply: config.rlink.translate_invitation_reply,
            aliases: config.rlink.aliases(),
            ladders: config.rlink.ladders(),
            requests_per_minute: config.rlink.requests_per_minute.get(),
            game_message_as_array: config.rlink.game_message_as_array,
            gate: gate.clone(),
        });
        let liveview = Arc::new(config.liveview.settings(
            fixtures.library.clone().map(|library| library as Arc<dyn Library>),
            gate.clone(),
            tables.searches.with_count(keys, config.liveview.searches_per_address_per_minute.get()),
            tables.downloads.with_limit(keys, config.liveview.downloads_per_address.get()),
        ));
        Self {
            rules: rules(&config, &fixtures, &room_address, &rlink.relays),
            gate,
            room_address,
            matrix,
            rlink,
            liveview,
            config,
            fixtures,
        }
    }
}

fn room_address(config: &Config, matrix_port: u16) -> RoomAddress {
    let public = config.public_address.as_ref();
    let relay = |RelayConfig { region, address }: &RelayConfig| {
        (
            region.clone(),
            RoomAddress::join(&address.host, address.port.unwrap_or(matrix_port)).into(),
        )
    };
    RoomAddress {
        host: public.map(|address| address.host.clone()),
        port: public.and_then(|address| address.port).unwrap_or(matrix_port),
        relays: config.relays.iter().map(relay).collect(),
    }
}

fn node(config: &Config, fixtures: &Fixtures, rooms: &RoomAddress) -> Node {
    let alone = Node {
        name: config.node_name.as_str().into(),
        shard_count: fixtures.shard_count,
        ..Node::default()
    };
    let Some(Membership { id, host, .. }) = &fixtures.membership else { return alone };
    let address = Some(RoomAddress::join(rooms.host.as_ref().unwrap_or(host), rooms.port).into());
    Node {
        id: *id,
        region: config.cluster.region.clone(),
        address,
        relays: rooms.relays.clone(),
        ..alone
    }
}

fn rules(
    config: &Config,
    fixtures: &Fixtures,
    rooms: &RoomAddress,
    game_relays: &[rlink::Relay],
) -> Rules {
    Rules {
        queues: config.queue_rules_on(game_relays),
        node: node(config, fixtures, rooms),
        // Two for each thread, so that none idles while an answer travels.
        hashes_at_once: (2 * fixtures.hash_threads).max(1),
        login_queue: config.limits.login_queue.get() as usize,
        room_ticket_life: config.rooms.ticket_seconds.duration(),
        empty_room_life: config.rooms.empty_seconds.duration(),
        tokens_keep_address: config.limits.tokens_keep_address,
        claim_wait: config.results.claim_seconds.duration(),
        custom_ladder: config.custom_ladder().map(Into::into),
        rated_hosts: config.results.rated_hosts.clone(),
        host_rest: config.matchmaking.host_rest_seconds.duration(),
        dodge_memory: config.matchmaking.dodge_memory_seconds.duration(),
        records_arrivals: config.matchmaking.record_arrivals,
        throttle: config.limits.throttle_rules(),
        platforms: config.rlink.platform_rules(),
    }
}
