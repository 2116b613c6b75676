//! The configuration file. `docs/configuration.md` explains each key.

mod accounts;
mod cluster;
mod exposure;
mod file;
mod ports;
mod reload;

use std::any::Any;
use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::accounts::Accounts;
pub use self::cluster::ClusterConfig;
pub use self::exposure::Exposure;
pub use self::file::ConfigError;
pub use self::ports::{ADMIN_PORT, Ports};
use crate::protocols::config::{
    InvalidValue, LadderConfig, Limits, PublicAddress, QueueConfig, RELAYS_MAX,
    SECRET_CHARACTERS_MIN, Seconds, check_relay, ladders, name_problem, positive, queues, table,
};
use crate::protocols::registration::Registration;
use crate::protocols::relay::config::Rooms;
use crate::protocols::{self, Protocol, with_protocols};
use crate::server::mailer::SmtpConfig;
use crate::store::recorder;
use muster_model::{Game, LadderRules, QueueRules, Secret};

/// Declares `Config`, with one table for each listed protocol.
macro_rules! declare_config {
    ($($folder:ident::$name:ident,)*) => {
        table!(Config {
            // Whether other hosts can reach the address that the server binds. `exposed` sets it.
            #[serde(skip)]
            is_public: bool = false,
            protocols: Option<BTreeSet<Protocol>> = None,
            public_address: Option<PublicAddress> = None,
            node_name: String = "muster".to_owned(),
            ports: Ports = Ports::default(),
            tls: Tls = Tls::default(),
            store: Store = Store::default(),
            admin: Admin = Admin::default(),
            accounts: Accounts = Accounts::default(),
            smtp: SmtpConfig = SmtpConfig::default(),
            stop: Stop = Stop::default(),
            cluster: ClusterConfig = ClusterConfig::default(),
            limits: Limits = Limits::default(),
            rooms: Rooms = Rooms::default(),
            $($folder: protocols::$folder::Config = Default::default(),)*
            recordings: RecordingsConfig = RecordingsConfig::default(),
            matchmaking: Matchmaking = Matchmaking::default(),
            results: Results = Results::default(),
            queues: Vec<QueueConfig> = queues::defaults(),
            #[serde(skip_serializing_if = "Vec::is_empty")]
            ladders: Vec<LadderConfig> = Vec::new(),
            #[serde(skip_serializing_if = "Vec::is_empty")]
            relays: Vec<RelayConfig> = Vec::new(),
        });

        impl Config {
            /// The table of each TCP protocol, whether it is on or off.
            pub fn sections(&self) -> impl Iterator<Item = (Protocol, &dyn Registration)> {
                [$((Protocol::$name, &self.$folder as &dyn Registration)),*].into_iter()
            }

            fn sections_mut(&mut self) -> impl Iterator<Item = &mut dyn Registration> {
                [$(&mut self.$folder as &mut dyn Registration),*].into_iter()
            }

            pub fn clone_sections(&self) -> Vec<Box<dyn Any + Send + Sync>> {
                vec![$(Box::new(self.$folder.clone())),*]
            }
        }

        /// The ports of all TCP protocols, as they are with no configuration.
        fn default_ports() -> Vec<protocols::registration::Port> {
            [$(protocols::$folder::Config::default().ports()),*].concat()
        }
    };
}

with_protocols!(declare_config);

/// An address by which the players of one region reach this server's Matrix port.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RelayConfig {
    pub region: Arc<str>,
    pub address: PublicAddress,
}

table!(Tls { certificate: Option<PathBuf> = None, key: Option<PathBuf> = None });

table!(Store { url: Option<Secret> = None });

table!(Admin {
    bind: IpAddr = Ipv4Addr::LOCALHOST.into(),
    tls: Option<bool> = None,
    token: Option<Secret> = None,
    service_token: Option<Secret> = None,
    read_token: Option<Secret> = None,
    history_minutes: u8 = 15,
});

impl Admin {
    /// Each token with its key.
    fn tokens(&self) -> impl Iterator<Item = (&'static str, &Secret)> {
        let keys = ["admin.token", "admin.service_token", "admin.read_token"];
        let tokens = keys.into_iter().zip([&self.token, &self.service_token, &self.read_token]);
        tokens.filter_map(|(key, token)| Some((key, token.as_ref()?)))
    }

    fn check(&self) -> Result<(), InvalidValue> {
        for (key, token) in self.tokens() {
            let text = if token.text().chars().count() < SECRET_CHARACTERS_MIN {
                format!("{key} needs at least {SECRET_CHARACTERS_MIN} characters")
            } else if let Some((other, _)) =
                self.tokens().find(|other| other.0 != key && other.1 == token)
            {
                format!("{key} and {other} must differ")
            } else {
                continue;
            };
            return Err(InvalidValue::new(key, text));
        }
        Ok(())
    }
}

table!(Stop { drain_seconds: u16 = 60, resume_seconds: u16 = 120 });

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

table!(RecordingsConfig {
    directory: PathBuf = "recordings".into(),
    quota_megabytes: NonZeroU32 = positive(10_240),
    reserve_megabytes: u32 = 256,
    keep_days: NonZeroU32 = positive(90),
});

impl RecordingsConfig {
    pub fn settings(&self, data_dir: &Path) -> recorder::RecorderConfig {
        recorder::RecorderConfig {
            directory: data_dir.join(&self.directory),
            quota_bytes: u64::from(self.quota_megabytes.get()) << 20,
            reserve_bytes: u64::from(self.reserve_megabytes) << 20,
            retention: Duration::from_hours(24) * self.keep_days.get(),
        }
    }
}

impl Config {
    fn check(&self) -> Result<(), InvalidValue> {
        match &self.protocols {
            Some(listed) if listed.is_empty() => {
                return Err(InvalidValue::new("protocols", "protocols must list at least one"));
            }
            // Check as if all were on, since the command line may turn on a protocol that is off
            // here.
            Some(_) => return Self { protocols: None, ..self.clone() }.check(),
            None => {}
        }
        ladders::check(&self.ladders)?;
        queues::check(&self.queues, &self.ladders)?;
        self.check_relays()?;
        self.sections().try_for_each(|(_, section)| section.check(&self.queues))?;
        self.rooms.check()?;
        self.smtp.check()?;
        self.accounts.check(&self.smtp)?;
        self.cluster.check(self.store.url.is_some())?;
        (self.store.url.iter().try_for_each(crate::store::check_url))
            .map_err(|error| InvalidValue::new("store.url", format!("store.url: {error}")))?;

        let queues = self.queue_rules();

        let is_shared = |name| queues.iter().any(|queue| queue.ladder.as_deref() == Some(name));
        let problem = |name| {
            name_problem(name).or(is_shared(name).then_some("a queue is rated on this ladder"))
        };
        Err(if let Some(problem) = self.custom_ladder().and_then(problem) {
            InvalidValue::new("results.custom_ladder", format!("results.custom_ladder: {problem}"))
        } else if self.custom_ladder().is_none() && !self.results.rated_hosts.is_empty() {
            let text = "results.rated_hosts needs a results.custom_ladder";
            InvalidValue::new("results.rated_hosts", text)
        } else if self.tls.certificate.is_some() != self.tls.key.is_some() {
            InvalidValue::new("tls", "tls.certificate and tls.key must be given together")
        } else if self.regions().len() > RELAYS_MAX {
            let text = "there can be at most 32 regions, with those of the relays";
            InvalidValue::new("cluster.regions", text)
        } else {
            return self.admin.check();
        })
    }

    pub fn queue_rules(&self) -> Vec<Arc<QueueRules>> {
        self.queue_rules_avoiding(&BTreeSet::new())
    }

    /// The queues that can be played with the protocols that are on.
    pub fn queue_rules_avoiding(&self, silent_relays: &BTreeSet<Arc<str>>) -> Vec<Arc<QueueRules>> {
        let regions = self.regions();
        let listed = self.queues.iter().map(|queue| Arc::new(queue.rules(&regions)));
        let added = self.sections_on().flat_map(|section| section.queues(silent_relays));
        listed.filter(|queue| self.can_play(queue.game)).chain(added).collect()
    }

    fn regions(&self) -> Vec<Arc<str>> {
        let mut regions = self.cluster.regions.clone();
        let of_relays = self.relays.iter().map(|relay| relay.region.clone());
        regions.extend(of_relays.filter(|region| !self.cluster.regions.contains(region)));
        regions
    }

    pub fn ladder_rules(&self) -> Vec<LadderRules> {
        self.ladder_configs().iter().map(LadderConfig::rules).collect()
    }

    /// The listed ladders, and one with the defaults for each other name in use.
    fn ladder_configs(&self) -> Vec<LadderConfig> {
        let mut ladders = self.ladders.clone();
        let queues = self.queues.iter().filter(|queue| self.can_play(queue.rules(&[]).game));
        let names = queues.filter_map(QueueConfig::ladder).chain(self.custom_ladder());
        let added = self.sections_on().flat_map(Registration::ladders);
        for implied in names.map(LadderConfig::named).chain(added) {
            if ladders.iter().all(|ladder| ladder.name != implied.name) {
                ladders.push(implied);
            }
        }
        ladders
    }

    pub fn custom_ladder(&self) -> Option<&str> {
        Some(&*self.results.custom_ladder)
            .filter(|name| !name.is_empty() && self.has_clients_for(Game::Relay))
    }

    fn check_relays(&self) -> Result<(), InvalidValue> {
        for (index, RelayConfig { region, .. }) in self.relays.iter().enumerate() {
            let is_taken = self.relays[..index].iter().any(|other| other.region == *region);
            check_relay(region, index, is_taken, None)?;
        }
        Ok(())
    }
}
