//! The `[rlink]` table of the configuration file.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::catalogues::CatalogueDirectory;
use super::ladders::LadderConfig;
use super::queues::{self, QueueConfig};
use super::rlink_queues::{LADDERS, built_in_queues, catalogue_queues};
use super::{Fault, PublicAddress};
use crate::protocols::rlink::{Catalogues, LadderEntry, QueueEntry, Relay};
use muster_model::{Game, MatchHost, Platform, PlatformRules, QueueId, QueueRules};

/// How long the host of a match has to create its lobby.
const HOST_TIME: std::time::Duration = std::time::Duration::from_secs(45);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RlinkConfig {
    allowed_ids: Option<Vec<AllowedId>>,
    /// On unless it is false.
    bind_devices: Option<bool>,
    pub requests_per_minute: NonZeroU32,
    pub single_certificate: bool,
    pub game_message_as_array: bool,
    pub translate_invitation_reply: bool,
    catalogues: Option<CatalogueDirectory>,
    aliases: BTreeMap<String, i32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    ladder_ids: BTreeMap<String, i32>,
    queues: Option<Vec<QueueConfig>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    relays: Vec<GameRelayConfig>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a Steam id, or an account's name such as \"/xboxlive/HASH\""
)]
enum AllowedId {
    Steam(u64),
    Name(String),
}

impl AllowedId {
    fn account_name(&self) -> String {
        match self {
            Self::Steam(id) => Platform::Steam.account_name(*id),
            Self::Name(name) => name.clone(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct GameRelayConfig {
    region: Arc<str>,
    name: Option<String>,
    address: Option<PublicAddress>,
    ports: Option<[u16; 3]>,
    /// On unless it is false.
    check: Option<bool>,
}

impl Default for RlinkConfig {
    fn default() -> Self {
        Self {
            allowed_ids: None,
            bind_devices: None,
            requests_per_minute: super::positive(1200),
            single_certificate: false,
            game_message_as_array: false,
            translate_invitation_reply: false,
            catalogues: None,
            aliases: [("1".to_owned(), 6), ("20".to_owned(), 6)].into(),
            ladder_ids: BTreeMap::new(),
            queues: None,
            relays: Vec::new(),
        }
    }
}

impl RlinkConfig {
    /// Whether any key differs from its default. `bind_devices = false` does not count, since a
    /// file that only turns a check off must not open the protocol.
    pub fn is_configured(&self) -> bool {
        let own = Self { bind_devices: self.bind_devices.filter(|&is_on| is_on), ..self.clone() };
        toml::Table::try_from(own).ok() != toml::Table::try_from(Self::default()).ok()
    }

    pub fn catalogues(&self) -> Arc<Catalogues> {
        self.catalogues.as_ref().map(|own| own.contents.clone()).unwrap_or_default()
    }

    pub fn has_own_queues(&self) -> bool {
        self.queues.is_some()
    }

    pub fn queue_configs(&self) -> Vec<QueueConfig> {
        self.queues.clone().unwrap_or_else(|| {
            let listed = self.catalogues.as_ref().map(|own| catalogue_queues(&own.contents));
            let mut queues = listed.filter(|all| !all.is_empty()).unwrap_or_else(built_in_queues);
            // A team queue stays beside an alias, for the parties that the alias may not fit.
            queues.retain(|queue| {
                queue.shape[0] > 1 || !self.aliases.contains_key(&queue.match_type.to_string())
            });
            let ladders = self.ladders();
            queues.into_iter().map(|queue| queue.config(&ladders)).collect()
        })
    }

    /// They use those of the `relays` that are up.
    pub fn queues(&self, relays: &[Relay]) -> Vec<QueueEntry> {
        let working = relays.iter().filter(|relay| !relay.is_down);
        let regions = Vec::from_iter(working.map(|relay| relay.region.clone()));
        let entry = |queue: QueueConfig| {
            let rules = queue.rules(&[]);
            let (id, regions) = (QueueId(queues::ID_MAX + 1 + rules.id.0), regions.clone());
            let (game, host, ready_check) = (Game::Rlink, MatchHost::Player, Some(HOST_TIME));
            QueueEntry {
                match_type: rules.id.0 as i32,
                rules: Arc::new(QueueRules { id, game, host, regions, ready_check, ..rules }),
            }
        };
        self.queue_configs().into_iter().map(entry).collect()
    }

    pub fn ladders(&self) -> Vec<LadderEntry> {
        let is_free = |&(id, name): &(i32, &str)| {
            self.ladder_ids.iter().all(|own| own.0 != name && *own.1 != id)
        };
        let all = LADDERS
            .into_iter()
            .filter(is_free)
            .chain(self.ladder_ids.iter().map(|(name, &id)| (id, &**name)));
        let mut all = Vec::from_iter(all.map(|(id, name)| LadderEntry { id, name: name.into() }));
        // Named by number, since the catalogue's names repeat, and change with the game's versions.
        for &(id, _) in self.catalogues.iter().flat_map(|own| &own.contents.ladder_map) {
            if all.iter().all(|ladder| ladder.id != id) {
                all.push(LadderEntry { id, name: format!("LADDER_{id}").into() });
            }
        }
        all
    }

    /// What each ladder is unless `[[ladders]]` lists it.
    pub fn ladder_configs(&self) -> Vec<LadderConfig> {
        let config = |LadderEntry { name, .. }| {
            let name = &*name;
            let table =
                toml::toml! { name = name system = "elo" start = 1000.0 placement_games = 10 };
            table.try_into().expect("these keys make a ladder")
        };
        self.ladders().into_iter().map(config).collect()
    }

    pub fn aliases(&self) -> Vec<(i32, i32)> {
        self.aliases
            .iter()
            .filter_map(|(alias, &queue)| Some((alias.parse().ok()?, queue)))
            .collect()
    }

    /// Those that the server is to probe.
    pub fn checked_relays(&self) -> Vec<Relay> {
        let relays = self.relays(&BTreeSet::new()).into_iter().zip(&self.relays);
        relays.filter(|(_, own)| own.check != Some(false)).map(|(relay, _)| relay).collect()
    }

    /// `silent` are the regions whose probe failed. If all did, the fault may be in the server's
    /// own way to them, and players are sent there all the same.
    pub fn relays(&self, silent: &BTreeSet<Arc<str>>) -> Vec<Relay> {
        let has_answer = self.relays.iter().any(|relay| !silent.contains(&relay.region));
        let relay = |GameRelayConfig { region, name, address, ports, .. }| Relay {
            is_down: has_answer && silent.contains(&region),
            region,
            name,
            host: address.map(|address: PublicAddress| address.host),
            ports: ports.unwrap_or(Relay::DEFAULT_PORTS),
        };
        self.relays.iter().cloned().map(relay).collect()
    }

    pub fn platform_rules(&self) -> PlatformRules {
        let allowed = self
            .allowed_ids
            .as_ref()
            .map(|ids| Arc::new(ids.iter().map(AllowedId::account_name).collect()));
        PlatformRules { allowed, binds_devices: self.bind_devices != Some(false) }
    }

    pub fn check(&self) -> Result<(), Fault> {
        let (ladders, queues) = (self.ladder_configs(), self.queue_configs());
        super::ladders::check(&ladders)?;
        queues::check(&queues, &ladders)?;
        let has_id = |name: &str| ladders.iter().any(|ladder| ladder.name == name);
        if let Some(ladder) =
            queues.iter().filter_map(QueueConfig::ladder).find(|name| !has_id(name))
        {
            return Err(Fault::new(
                "queues",
                format!("the ladder {ladder:?} needs an id in ladder_ids"),
            ));
        } else if queues.iter().any(|queue| queue.rules(&[]).challenge.is_some()) {
            return Err(Fault::new("queues", "its queues cannot have winner_stays"));
        } else if self.aliases().len() < self.aliases.len() {
            return Err(Fault::new("aliases", "each key of aliases must be a match type's number"));
        }
        let mut allowed = self.allowed_ids.iter().flatten().map(AllowedId::account_name);
        if let Some(name) = allowed.find(|name| !name.starts_with(Platform::NAME_PREFIX)) {
            return Err(Fault::new(
                "allowed_ids",
                format!(
                    "{name:?} in allowed_ids must be a Steam id with no quotes, /steam/ID or /xboxlive/HASH"
                ),
            ));
        }
        for (index, GameRelayConfig { region, address, .. }) in self.relays.iter().enumerate() {
            let is_taken = self.relays[..index].iter().any(|other| other.region == *region);
            let has_port = address.as_ref().is_some_and(|address| address.port.is_some());
            let problem = uuid::Uuid::try_parse(region)
                .is_ok()
                .then_some("the game takes a UUID for a LAN relay")
                .or(has_port.then_some("give its three ports in ports"));
            super::check_relay(region, index, is_taken, problem)?;
        }
        Ok(())
    }
}
