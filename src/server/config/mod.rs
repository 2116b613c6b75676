//! The configuration file. `docs/configuration.md` explains each key.

mod catalogues;
mod cluster;
mod exposure;
mod file;
mod ladders;
mod liveview;
mod queues;
mod reload;
mod rlink;
mod rlink_queues;

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::cluster::ClusterConfig;
pub use self::exposure::{Exposure, Protocol, is_public};
pub use self::file::ConfigError;
use self::file::Fault;
use self::ladders::LadderConfig;
use self::liveview::{LiveViewConfig, RecordingsConfig};
use self::queues::{QueueConfig, name_problem};
use self::rlink::RlinkConfig;
use crate::protocols::rlink::Relay;
use muster_engine::Budget;
use muster_model::{LadderRules, QueueRules, Secret};

/// A ticket holds one bit for each.
pub const RELAYS_MAX: usize = 32;
pub const ADMIN_PORT: u16 = 8080;
const SECRET_CHARACTERS_MIN: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Other hosts can reach the address that the server binds. `exposed` sets it.
    #[serde(skip)]
    is_public: bool,
    pub protocols: Option<BTreeSet<Protocol>>,
    pub public_address: Option<PublicAddress>,
    pub node_name: String,
    pub ports: Ports,
    pub tls: Tls,
    pub store: Store,
    pub admin: Admin,
    pub stop: Stop,
    pub cluster: ClusterConfig,
    pub limits: Limits,
    pub rooms: Rooms,
    pub spring: Spring,
    pub angen: Angen,
    pub rlink: RlinkConfig,
    pub liveview: LiveViewConfig,
    pub recordings: RecordingsConfig,
    pub matchmaking: Matchmaking,
    pub results: Results,
    pub queues: Vec<QueueConfig>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ladders: Vec<LadderConfig>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub relays: Vec<RelayConfig>,
}

const FLUSH_MILLIS_MAX: u8 = muster_matrix::EndpointConfig::FLUSH_MILLIS_MAX;

/// A way to this server's Matrix port that is good for one region.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RelayConfig {
    pub region: Arc<str>,
    pub address: PublicAddress,
}

/// Declares a table whose keys are all optional, each with its default beside it.
macro_rules! table {
    ($name:ident { $($key:ident: $type:ty = $default:expr),* $(,)? }) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $(pub $key: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: $default,)* }
            }
        }
    };
}

use table;

table!(Ports {
    matrix: u16 = 25000,
    spring: u16 = 8200,
    spring_tls: u16 = 8201,
    angen: u16 = 8202,
    angen_plain: Option<u16> = None,
    angen_http: u16 = 4000,
    rlink: u16 = 443,
    rlink_plain: Option<u16> = None,
    rlink_discovery: u16 = 31978,
    liveview: u16 = 8010,
    admin: u16 = ADMIN_PORT,
});

table!(Tls { certificate: Option<PathBuf> = None, key: Option<PathBuf> = None });

table!(Store { url: Option<Secret> = None });

table!(Admin {
    bind: IpAddr = Ipv4Addr::LOCALHOST.into(),
    tls: Option<bool> = None,
    token: Option<Secret> = None,
    history_minutes: u8 = 15,
});

table!(Stop { drain_seconds: u16 = 60, resume_seconds: u16 = 120 });

table!(Limits {
    exempt_addresses: Vec<IpAddr> = Vec::new(),
    allowance_percent: NonZeroU32 = positive(100),
    address_allowance_accounts: NonZeroU32 = positive(16),
    matrix_connections: NonZeroU32 = positive(muster_matrix::EndpointConfig::DEFAULT_CONNECTIONS),
    tcp_connections: NonZeroU32 = positive(100_000),
    connections_per_address: NonZeroU32 = positive(muster_matrix::EndpointConfig::DEFAULT_CONNECTIONS_PER_ADDRESS),
    unauthenticated_per_address: NonZeroU32 = positive(512),
    registrations_per_address_per_hour: NonZeroU32 = positive(1000),
    login_queue: NonZeroU32 = positive(4096),
    login_seconds: Seconds = Seconds(positive(60)),
    line_bytes: NonZeroU32 = positive(64 << 10),
    tcp_backlog_bytes: NonZeroU32 = positive(4 << 20),
    buffer_megabytes: NonZeroU32 = positive(Budget::DEFAULT_MEGABYTES),
    tokens_keep_address: bool = false,
    http_head_bytes: NonZeroU32 = positive(16 << 10),
    http_body_bytes: NonZeroU32 = positive(256 << 10),
    http_request_seconds: Seconds = Seconds(positive(10)),
    http_idle_seconds: Seconds = Seconds(positive(60)),
    http_requests_per_address_per_minute: NonZeroU32 = positive(3000),
    websocket_message_bytes: NonZeroU32 = positive(64 << 10),
});

impl Limits {
    pub fn throttle_rules(&self) -> muster_model::ThrottleRules {
        muster_model::ThrottleRules {
            percent: self.allowance_percent.get(),
            address_shares: self.address_allowance_accounts.get(),
            exempt: self.exempt_addresses.iter().map(IpAddr::to_canonical).collect(),
        }
    }

    /// 125 a second for each account's allowance that an address has.
    pub fn messages_per_address_in_ten_seconds(&self) -> u32 {
        (self.address_allowance_accounts.get())
            .saturating_mul(self.allowance_percent.get())
            .saturating_mul(25)
            / 2
    }
}

table!(Rooms {
    ticket_seconds: Seconds = Seconds(positive(60)),
    empty_seconds: Seconds = Seconds(positive(120)),
    bytes_per_second: NonZeroU32 = positive(128 << 10),
    flush_millis: u8 = 0,
});

table!(Spring {
    motd: String = "Welcome to Muster".to_owned(),
    bare_queue_names: bool = false,
    silence_seconds: Seconds = Seconds(positive(120)),
    commands_per_minute: NonZeroU32 = positive(200),
    chat_characters: NonZeroU32 = positive(257),
    only_bots_host: bool = false,
});

table!(Angen {
    grace_seconds: Seconds = Seconds(positive(300)),
    commands_per_minute: NonZeroU32 = positive(6000),
    load_test_logins: bool = false,
    http_tls: Option<bool> = None,
});

table!(Matchmaking {
    dodge_memory_seconds: Seconds = Seconds(positive(86_400)),
    host_rest_seconds: Seconds = Seconds(positive(60)),
    record_arrivals: bool = true,
});

table!(Results {
    claim_seconds: Seconds = Seconds(positive(30)),
    custom_ladder: String = "custom".to_owned(),
    rated_hosts: Vec<String> = Vec::new(),
});

impl Default for Config {
    fn default() -> Self {
        Self {
            is_public: false,
            protocols: None,
            public_address: None,
            node_name: "muster".to_owned(),
            ports: Ports::default(),
            tls: Tls::default(),
            store: Store::default(),
            admin: Admin::default(),
            stop: Stop::default(),
            cluster: ClusterConfig::default(),
            angen: Angen::default(),
            limits: Limits::default(),
            rooms: Rooms::default(),
            spring: Spring::default(),
            rlink: RlinkConfig::default(),
            liveview: LiveViewConfig::default(),
            recordings: RecordingsConfig::default(),
            matchmaking: Matchmaking::default(),
            results: Results::default(),
            queues: queues::defaults(),
            ladders: Vec::new(),
            relays: Vec::new(),
        }
    }
}

impl Config {
    fn check(&self) -> Result<(), Fault> {
        match &self.protocols {
            Some(listed) if listed.is_empty() => {
                return Err(Fault::new("protocols", "protocols must list at least one"));
            }
            // The command line may turn on one that is off here.
            Some(_) => return Self { protocols: None, ..self.clone() }.check(),
            None => {}
        }
        ladders::check(&self.ladders)?;
        queues::check(&self.queues, &self.ladders)?;
        self.check_relays()?;
        self.liveview.check()?;
        self.cluster.check(self.store.url.is_some())?;
        (self.store.url.iter().try_for_each(crate::store::check_url))
            .map_err(|error| Fault::new("store.url", format!("store.url: {error}")))?;
        self.rlink.check().map_err(|fault| fault.within("rlink"))?;
        let queues = self.queue_rules();
        let has_twin = |one: &Arc<QueueRules>| {
            queues.iter().any(|other| other.name == one.name && other.id != one.id)
        };
        if let Some(index) = queues.iter().position(has_twin) {
            let text =
                format!("two queues are named {:?}; one of them is RLink's", queues[index].name);
            return Err(Fault::new(format!("queues.{index}.name"), text));
        }
        let is_shared = |name| queues.iter().any(|queue| queue.ladder.as_deref() == Some(name));
        let problem = |name| {
            name_problem(name).or(is_shared(name).then_some("a queue is rated on this ladder"))
        };
        let is_short = |token: &Secret| token.text().chars().count() < SECRET_CHARACTERS_MIN;
        Err(if let Some(problem) = self.custom_ladder().and_then(problem) {
            Fault::new("results.custom_ladder", format!("results.custom_ladder: {problem}"))
        } else if self.custom_ladder().is_none() && !self.results.rated_hosts.is_empty() {
            Fault::new("results.rated_hosts", "results.rated_hosts needs a results.custom_ladder")
        } else if self.tls.certificate.is_some() != self.tls.key.is_some() {
            Fault::new("tls", "tls.certificate and tls.key must be given together")
        } else if self.regions().len() > RELAYS_MAX {
            Fault::new(
                "cluster.regions",
                "there can be at most 32 regions, with those of the relays",
            )
        } else if self.rooms.flush_millis > FLUSH_MILLIS_MAX {
            Fault::new(
                "rooms.flush_millis",
                format!("rooms.flush_millis can be {FLUSH_MILLIS_MAX} at most"),
            )
        } else if self.spring.motd.trim().is_empty() {
            Fault::new("spring.motd", "spring.motd must not be blank: clients wait for one line")
        } else if self.admin.token.as_ref().is_some_and(is_short) {
            Fault::new(
                "admin.token",
                format!("admin.token needs at least {SECRET_CHARACTERS_MIN} characters"),
            )
        } else {
            return Ok(());
        })
    }

    pub fn queue_rules(&self) -> Vec<Arc<QueueRules>> {
        self.queue_rules_on(&self.rlink.relays(&Default::default()))
    }

    /// RLink's queues use those of the `game_relays` that are up.
    pub fn queue_rules_on(&self, game_relays: &[Relay]) -> Vec<Arc<QueueRules>> {
        let regions = self.regions();
        let own = self.queues.iter().map(|queue| Arc::new(queue.rules(&regions)));
        let all = own.chain(self.rlink.queues(game_relays).into_iter().map(|queue| queue.rules));
        all.filter(|queue| self.can_play(queue.game)).collect()
    }

    fn regions(&self) -> Vec<Arc<str>> {
        let mut regions = self.cluster.regions.clone();
        regions.extend(
            self.relays
                .iter()
                .map(|relay| relay.region.clone())
                .filter(|region| !self.cluster.regions.contains(region)),
        );
        regions
    }

    pub fn ladder_rules(&self) -> Vec<LadderRules> {
        self.ladder_configs().iter().map(LadderConfig::rules).collect()
    }

    /// Those that are listed, and one with the defaults for each other name in use.
    fn ladder_configs(&self) -> Vec<LadderConfig> {
        let mut ladders = self.ladders.clone();
        let queues = self.queues.iter().filter(|queue| self.can_play(queue.rules(&[]).game));
        let names = queues.filter_map(QueueConfig::ladder).chain(self.custom_ladder());
        let of_rlink = self.is_on(Protocol::Rlink).then(|| self.rlink.ladder_configs());
        for implied in names.map(LadderConfig::named).chain(of_rlink.unwrap_or_default()) {
            if ladders.iter().all(|ladder| ladder.name != implied.name) {
                ladders.push(implied);
            }
        }
        ladders
    }

    pub fn custom_ladder(&self) -> Option<&str> {
        Some(&*self.results.custom_ladder)
            .filter(|name| !name.is_empty() && self.has_lobby_protocol())
    }

    fn check_relays(&self) -> Result<(), Fault> {
        for (index, RelayConfig { region, .. }) in self.relays.iter().enumerate() {
            let is_taken = self.relays[..index].iter().any(|other| other.region == *region);
            check_relay(region, index, is_taken, None)?;
        }
        Ok(())
    }
}

/// `own_problem` is that of its kind of relay.
fn check_relay(
    region: &str,
    index: usize,
    is_taken: bool,
    own_problem: Option<&str>,
) -> Result<(), Fault> {
    let problem = name_problem(region)
        .or(is_taken.then_some("another relay has this region"))
        .or((index >= RELAYS_MAX).then_some("there can be at most 32 relays"));
    problem.or(own_problem).map_or(Ok(()), |problem| {
        Err(Fault::new(format!("relays.{index}"), format!("relay {region:?}: {problem}")))
    })
}

pub const fn positive(number: u32) -> NonZeroU32 {
    NonZeroU32::new(number).expect("no default is zero")
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Seconds(pub(super) NonZeroU32);

impl Seconds {
    pub fn duration(self) -> Duration {
        Duration::from_secs(self.0.get().into())
    }
}

/// `host` or `host:port`. The port is that of Matrix as players see it, behind a port forward.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicAddress {
    pub host: String,
    pub port: Option<u16>,
}

impl TryFrom<String> for PublicAddress {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const EXPECTED: &str = "expected a host name or IP address that players can reach, \
                                optionally with :port";
        let is_bare = text.ends_with(']') || text.parse::<Ipv6Addr>().is_ok();
        let (host, port) = match text.rsplit_once(':').filter(|_| !is_bare) {
            Some((host, port)) => (host, Some(port.parse::<NonZeroU16>().or(Err(EXPECTED))?.get())),
            None => (&*text, None),
        };
        let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b".-_".contains(&byte);
        let is_usable = match host.parse::<IpAddr>() {
            Ok(address) => !address.is_unspecified(),
            Err(_) => !host.is_empty() && host.bytes().all(is_name_byte),
        };
        is_usable.then(|| Self { host: host.to_owned(), port }).ok_or(EXPECTED)
    }
}

impl From<PublicAddress> for String {
    fn from(PublicAddress { host, port }: PublicAddress) -> Self {
        match port {
            Some(port) => crate::protocols::RoomAddress::join(&host, port),
            None => host,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_public_address_is_a_host_with_an_optional_port() {
        for (text, host, port) in [
            ("play.example.org", "play.example.org", None),
            ("192.0.2.1:26000", "192.0.2.1", Some(26000)),
            ("2001:db8::1", "2001:db8::1", None),
            ("[2001:db8::1]:9", "2001:db8::1", Some(9)),
        ] {
            let address = PublicAddress::try_from(text.to_owned()).unwrap();
            assert_eq!((&*address.host, address.port), (host, port));
            assert_eq!(String::from(address), text);
        }
        for text in ["", "0.0.0.0", "a b", "a\tb", "host:0", "host:x", "udp://host:1"] {
            assert!(PublicAddress::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
