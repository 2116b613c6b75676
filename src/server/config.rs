//! The configuration file. `docs/configuration.md` explains each key.

use std::net::{IpAddr, Ipv6Addr};
use std::num::{NonZeroU16, NonZeroU32};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ladder_config::{self, LadderConfig};
use super::liveview_config::{LiveViewConfig, RecordingsConfig};
use super::queue_config::{self, QueueConfig, name_problem};
use super::rlink_config::RlinkConfig;
use crate::domain::{LadderRules, QueueRules};
use crate::protocols::matrix;

/// A ticket holds one bit for each.
pub const RELAYS_MAX: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub public_address: Option<PublicAddress>,
    pub node_name: String,
    pub ports: Ports,
    pub tls: Tls,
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

pub(super) use table;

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
});

table!(Tls { certificate: Option<PathBuf> = None, key: Option<PathBuf> = None });

table!(Limits {
    exempt_addresses: Vec<IpAddr> = Vec::new(),
    matrix_connections: NonZeroU32 = positive(matrix::Settings::DEFAULT_CONNECTIONS),
    tcp_connections: NonZeroU32 = positive(100_000),
    connections_per_address: NonZeroU32 = positive(matrix::Settings::DEFAULT_CONNECTIONS_PER_ADDRESS),
    unauthenticated_per_address: NonZeroU32 = positive(512),
    registrations_per_address_per_hour: NonZeroU32 = positive(1000),
    login_queue: NonZeroU32 = positive(4096),
    login_seconds: Seconds = Seconds(positive(60)),
    line_bytes: NonZeroU32 = positive(64 << 10),
    tcp_backlog_bytes: NonZeroU32 = positive(4 << 20),
    tokens_keep_address: bool = false,
    http_head_bytes: NonZeroU32 = positive(16 << 10),
    http_body_bytes: NonZeroU32 = positive(256 << 10),
    http_request_seconds: Seconds = Seconds(positive(10)),
    http_idle_seconds: Seconds = Seconds(positive(60)),
    http_requests_per_address_per_minute: NonZeroU32 = positive(3000),
    websocket_message_bytes: NonZeroU32 = positive(64 << 10),
});

table!(Rooms {
    ticket_seconds: Seconds = Seconds(positive(60)),
    empty_seconds: Seconds = Seconds(positive(120)),
    bytes_per_second: NonZeroU32 = positive(128 << 10),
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
    http_tls: bool = false,
});

table!(Matchmaking {
    dodge_memory_seconds: Seconds = Seconds(positive(86_400)),
    record_arrivals: bool = true,
});

table!(Results {
    claim_seconds: Seconds = Seconds(positive(30)),

    custom_ladder: String = "custom".to_owned(),
});

impl Default for Config {
    fn default() -> Self {
        Self {
            public_address: None,
            node_name: "muster".to_owned(),
            ports: Ports::default(),
            tls: Tls::default(),
            angen: Angen::default(),
            limits: Limits::default(),
            rooms: Rooms::default(),
            spring: Spring::default(),
            rlink: RlinkConfig::default(),
            liveview: LiveViewConfig::default(),
            recordings: RecordingsConfig::default(),
            matchmaking: Matchmaking::default(),
            results: Results::default(),
            queues: queue_config::defaults(),
            ladders: Vec::new(),
            relays: Vec::new(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct ConfigError {
    path: PathBuf,
    problem: String,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let text = std::fs::read_to_string(path).map_err(|error| match error.kind() {
            std::io::ErrorKind::InvalidData => "the file is not UTF-8; save it as UTF-8".to_owned(),
            _ => error.to_string(),
        });
        let config = text.and_then(|text| Self::parse(&text));
        config.map_err(|problem| ConfigError { path: path.to_owned(), problem })
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let config: Self = toml::from_str(text).map_err(|error| error.to_string())?;
        ladder_config::check(&config.ladders)?;
        queue_config::check(&config.queues, &config.ladders)?;
        config.check_relays()?;
        config.liveview.check()?;
        config.rlink.check().map_err(|problem| format!("rlink: {problem}"))?;
        let queues = config.queue_rules();
        if let Some(twin) = queues
            .iter()
            .find(|one| queues.iter().any(|other| other.name == one.name && other.id != one.id))
        {
            return Err(format!("two queues are named {:?}; one of them is RLink's", twin.name));
        }
        let is_shared = |name| queues.iter().any(|queue| queue.ladder.as_deref() == Some(name));
        let problem = |name| {
            name_problem(name).or(is_shared(name).then_some("a queue is rated on this ladder"))
        };
        if let Some(problem) = config.custom_ladder().and_then(problem) {
            return Err(format!("results.custom_ladder: {problem}"));
        }
        if config.tls.certificate.is_some() != config.tls.key.is_some() {
            return Err("tls.certificate and tls.key must be given together".to_owned());
        }
        if config.spring.motd.trim().is_empty() {
            return Err("spring.motd must not be blank: clients wait for one line".to_owned());
        }
        Ok(config)
    }

    pub fn queue_rules(&self) -> Vec<Arc<QueueRules>> {
        let regions = Vec::from_iter(self.relays.iter().map(|relay| relay.region.clone()));
        let own = self.queues.iter().map(|queue| Arc::new(queue.rules(&regions)));
        own.chain(self.rlink.queues().into_iter().map(|queue| queue.rules)).collect()
    }

    /// Those that are listed, and one with the defaults for each other name in use.
    pub fn ladder_rules(&self) -> Vec<LadderRules> {
        let mut ladders = self.ladders.clone();
        let names = self.queues.iter().filter_map(QueueConfig::ladder).chain(self.custom_ladder());
        for implied in names.map(LadderConfig::named).chain(self.rlink.ladder_configs()) {
            if ladders.iter().all(|ladder| ladder.name != implied.name) {
                ladders.push(implied);
            }
        }
        ladders.iter().map(LadderConfig::rules).collect()
    }

    pub fn custom_ladder(&self) -> Option<&str> {
        Some(&*self.results.custom_ladder).filter(|name| !name.is_empty())
    }

    fn check_relays(&self) -> Result<(), String> {
        for (index, RelayConfig { region, .. }) in self.relays.iter().enumerate() {
            let is_taken = self.relays[..index].iter().any(|other| other.region == *region);
            let problem = name_problem(region)
                .or(is_taken.then_some("another relay has this region"))
                .or((index >= RELAYS_MAX).then_some("there can be at most 32 relays"));
            if let Some(problem) = problem {
                return Err(format!("relay {region:?}: {problem}"));
            }
        }
        Ok(())
    }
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
