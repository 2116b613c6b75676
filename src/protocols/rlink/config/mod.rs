//! The `[rlink]` table of the configuration file.

mod catalogue_directory;
mod default_queues;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::catalogue_directory::CatalogueDirectory;
use self::default_queues::{LADDERS, built_in_queues, catalogue_queues};
use super::settings::{LadderEntry, QueueEntry, Relay, RlinkSettings};
use crate::protocols::SharedSettings;
use crate::protocols::config::{
    InvalidValue, LadderConfig, PublicAddress, QueueConfig, check_relay, ladders, positive, queues,
    table,
};
use muster_model::{Game, Identity, MatchHost, Platform, PlatformRules, QueueId, QueueRules};

/// How long the host of a match has to create its lobby.
const HOST_TIME: std::time::Duration = std::time::Duration::from_secs(45);

table!(RlinkConfig {
    allowed_ids: Option<Vec<AllowedId>> = None,
    // Unset counts as true.
    bind_devices: Option<bool> = None,
    requests_per_minute: NonZeroU32 = positive(1200),
    single_certificate: bool = false,
    game_message_as_array: bool = false,
    translate_invitation_reply: bool = false,
    catalogues: Option<CatalogueDirectory> = None,
    aliases: BTreeMap<String, i32> = [("1".to_owned(), 6), ("20".to_owned(), 6)].into(),
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    ladder_ids: BTreeMap<String, i32> = BTreeMap::new(),
    queues: Option<Vec<QueueConfig>> = None,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    relays: Vec<GameRelayConfig> = Vec::new(),
});

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "expected a Steam id, or an account's name such as \"/xboxlive/HASH\""
)]
pub enum AllowedId {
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
pub struct GameRelayConfig {
    region: Arc<str>,
    name: Option<String>,
    address: Option<PublicAddress>,
    ports: Option<[u16; 3]>,
    /// Unset counts as true.
    check: Option<bool>,
}

impl RlinkConfig {
    /// Whether any key differs from its default. `bind_devices = false` does not count, since a
    /// file that only turns a check off must not open the protocol.
    pub fn is_configured(&self) -> bool {
        let config =
            Self { bind_devices: self.bind_devices.filter(|&is_on| is_on), ..self.clone() };
        toml::Table::try_from(config).ok() != toml::Table::try_from(Self::default()).ok()
    }

    pub fn settings(shared: &SharedSettings, root_certificate: String) -> RlinkSettings {
        let config: &Self = shared.section();
        let relays = config.relays(&shared.silent_relays);
        let catalogues = config.catalogues.as_ref().map(|directory| directory.contents.clone());
        RlinkSettings {
            server_id: shared.server_id,
            root_certificate,
            cloud_key: shared.signing_key,
            public_host: shared.room_address.host.clone(),
            queues: config.queue_entries(&relays),
            relays,
            has_configured_queues: config.queues.is_some(),
            catalogues: catalogues.unwrap_or_default(),
            translate_invitation_reply: config.translate_invitation_reply,
            aliases: config.aliases(),
            ladders: config.ladder_entries(),
            requests_per_minute: config.requests_per_minute.get(),
            game_message_as_array: config.game_message_as_array,
            per_address: shared.per_address.clone(),
        }
    }

    pub fn queue_configs(&self) -> Vec<QueueConfig> {
        self.queues.clone().unwrap_or_else(|| {
            let listed =
                self.catalogues.as_ref().map(|directory| catalogue_queues(&directory.contents));
            let mut queues = listed.filter(|all| !all.is_empty()).unwrap_or_else(built_in_queues);
            // A team queue stays beside an alias, for the parties that the alias may not fit.
            queues.retain(|queue| {
                queue.shape[0] > 1 || !self.aliases.contains_key(&queue.match_type.to_string())
            });
            let ladders = self.ladder_entries();
            queues.into_iter().map(|queue| queue.config(&ladders)).collect()
        })
    }

    /// Returns the queues, which use those of the `relays` that are up.
    pub fn queue_entries(&self, relays: &[Relay]) -> Vec<QueueEntry> {
        let working = relays.iter().filter(|relay| !relay.is_down);
        let regions = Vec::from_iter(working.map(|relay| relay.region.clone()));
        let entry = |queue: QueueConfig| {
            let rules = queue.rules(&[]);
            let (id, regions) = (QueueId(queues::ID_MAX + 1 + rules.id.0), regions.clone());
            let (game, host, ready_check) = (Game::Rlink, MatchHost::Player, Some(HOST_TIME));
            let match_type = rules.id.0 as i32;
            let rules =
                QueueRules { id, game, host, is_polled: true, regions, ready_check, ..rules };
            QueueEntry { match_type, rules: Arc::new(rules) }
        };
        self.queue_configs().into_iter().map(entry).collect()
    }

    pub fn ladder_entries(&self) -> Vec<LadderEntry> {
        let is_free = |&(id, name): &(i32, &str)| {
            self.ladder_ids.iter().all(|listed| listed.0 != name && *listed.1 != id)
        };
        let listed = self.ladder_ids.iter().map(|(name, &id)| (id, &**name));
        let all = LADDERS.into_iter().filter(is_free).chain(listed);
        let mut all = Vec::from_iter(all.map(|(id, name)| LadderEntry { id, name: name.into() }));
        // Named by number, since the catalogue's names repeat, and change with the game's versions.
        for &(id, _) in self.catalogues.iter().flat_map(|directory| &directory.contents.ladder_map)
        {
            if all.iter().all(|ladder| ladder.id != id) {
                all.push(LadderEntry { id, name: format!("LADDER_{id}").into() });
            }
        }
        all
    }

    /// Returns each ladder's defaults, which apply unless `[[ladders]]` lists it.
    pub fn ladder_configs(&self) -> Vec<LadderConfig> {
        let config = |LadderEntry { name, .. }| {
            let name = &*name;
            let table =
                toml::toml! { name = name system = "elo" start = 1000.0 placement_games = 10 };
            table.try_into().expect("these keys make a ladder")
        };
        self.ladder_entries().into_iter().map(config).collect()
    }

    pub fn aliases(&self) -> Vec<(i32, i32)> {
        let pairs = self.aliases.iter();
        pairs.filter_map(|(alias, &queue)| Some((alias.parse().ok()?, queue))).collect()
    }

    /// Returns the relays that the server must probe.
    pub fn checked_relays(&self) -> Vec<Relay> {
        let relays = self.relays(&BTreeSet::new()).into_iter().zip(&self.relays);
        relays.filter(|(_, config)| config.check != Some(false)).map(|(relay, _)| relay).collect()
    }

    /// `silent` are the regions whose probe failed. If all did, the server's own network may be at
    /// fault, so none counts as down.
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
        let names = |ids: &[AllowedId]| Arc::new(ids.iter().map(AllowedId::account_name).collect());
        let allowed = self.allowed_ids.as_deref().map(names);
        PlatformRules { allowed, binds_devices: self.bind_devices != Some(false) }
    }

    pub fn check_table(&self) -> Result<(), InvalidValue> {
        let (ladders, queues) = (self.ladder_configs(), self.queue_configs());
        ladders::check(&ladders)?;
        queues::check(&queues, &ladders)?;
        let has_id = |name: &str| ladders.iter().any(|ladder| ladder.name == name);
        let mut rated_on = queues.iter().filter_map(QueueConfig::ladder);
        if let Some(ladder) = rated_on.find(|name| !has_id(name)) {
            let text = format!("the ladder {ladder:?} needs an id in ladder_ids");
            return Err(InvalidValue::new("queues", text));
        } else if queues.iter().any(|queue| queue.rules(&[]).challenge.is_some()) {
            return Err(InvalidValue::new("queues", "its queues cannot have winner_stays"));
        } else if self.aliases().len() < self.aliases.len() {
            let text = "each key of aliases must be a match type's number";
            return Err(InvalidValue::new("aliases", text));
        }
        let mut allowed = self.allowed_ids.iter().flatten().map(AllowedId::account_name);
        if let Some(name) = allowed.find(|name| !name.starts_with(Identity::PLATFORM_PREFIX)) {
            let forms = "a Steam id with no quotes, /steam/ID or /xboxlive/HASH";
            let text = format!("{name:?} in allowed_ids must be {forms}");
            return Err(InvalidValue::new("allowed_ids", text));
        }
        for (index, GameRelayConfig { region, address, .. }) in self.relays.iter().enumerate() {
            let is_taken = self.relays[..index].iter().any(|other| other.region == *region);
            let has_port = address.as_ref().is_some_and(|address| address.port.is_some());
            let is_uuid = uuid::Uuid::try_parse(region).is_ok();
            let problem = is_uuid
                .then_some("the game takes a UUID for a LAN relay")
                .or(has_port.then_some("give its three ports in ports"));
            check_relay(region, index, is_taken, problem)?;
        }
        Ok(())
    }
}
