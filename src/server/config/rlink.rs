//! The `[rlink]` table of the configuration file, and the queues and ladders that are built in.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ladders::LadderConfig;
use super::queues::{self, QueueConfig};
use super::{Fault, PublicAddress};
use crate::domain::{Game, MatchHost, Platform, PlatformRules, QueueId, QueueRules};
use crate::protocols::rlink::{LadderEntry, QueueEntry, Relay};

/// How long the host of a match has to create its lobby.
const HOST_TIME: std::time::Duration = std::time::Duration::from_secs(45);
/// The first is the one on which a newcomer is shown.
const LADDERS: [(i32, &str); 11] = [
    (3, "SOLO_RM_RANKED"),
    (4, "TEAM_RM_RANKED"),
    (1, "SOLO_DM_RANKED"),
    (2, "TEAM_DM_RANKED"),
    (5, "SOLO_BR_RANKED"),
    (13, "SOLO_EW_RANKED"),
    (14, "TEAM_EW_RANKED"),
    (15, "SOLO_RM_CONTROLLER_RANKED"),
    (16, "TEAM_RM_CONTROLLER_RANKED"),
    (25, "SOLO_POM_CUSTOM_RANKED"),
    (26, "TEAM_POM_CUSTOM_RANKED"),
];
/// Each has queues for 1v1 to 4v4, from this match type on, and these solo and team ladders.
const MODES: [(&str, u32, Option<[i32; 2]>); 6] = [
    ("RM", 6, Some([3, 4])),
    ("EW", 26, Some([13, 14])),
    ("DM", 2, Some([1, 2])),
    ("RM_CONTROLLER", 66, Some([15, 16])),
    ("QUICK_A", 11, None),
    ("QUICK_B", 18, None),
];
const FREE_FOR_ALL: (u32, i32) = (10, 5);
const MAPS: [&str; 7] = [
    "Arabia.rms",
    "Arena.rms",
    "Black_Forest.rms",
    "nomad.rms",
    "megarandom.rms2",
    "Yucatan.rms",
    "Gold_Rush.rms",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RlinkConfig {
    allowed_ids: Option<Vec<AllowedId>>,
    bind_devices: bool,
    pub requests_per_minute: NonZeroU32,
    pub single_certificate: bool,
    pub game_message_as_array: bool,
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
}

impl Default for RlinkConfig {
    fn default() -> Self {
        Self {
            allowed_ids: None,
            bind_devices: false,
            requests_per_minute: super::positive(1200),
            single_certificate: false,
            game_message_as_array: false,
            aliases: [("1".to_owned(), 6), ("20".to_owned(), 6)].into(),
            ladder_ids: BTreeMap::new(),
            queues: None,
            relays: Vec::new(),
        }
    }
}

fn built_in_queue(
    id: u32,
    name: String,
    [team_size, team_count]: [u32; 2],
    ladder: Option<i32>,
) -> QueueConfig {
    let (ladder, maps) = (LADDERS.iter().find(|one| Some(one.0) == ladder), MAPS.to_vec());
    let mut table = toml::toml! { id = id name = name team_size = team_size team_count = team_count maps = maps };
    table.extend([ladder
        .map_or(("rated".to_owned(), false.into()), |one| ("ladder".to_owned(), one.1.into()))]);
    table.try_into().expect("these keys make a queue")
}

impl RlinkConfig {
    pub fn queue_configs(&self) -> Vec<QueueConfig> {
        self.queues.clone().unwrap_or_else(|| {
            let sizes = MODES.iter().flat_map(|mode| (1..=4).map(move |size| (mode, size)));
            let queues = sizes.map(|(&(mode, first, ladders), size)| {
                let ladder = ladders.map(|ladders| ladders[usize::from(size > 1)]);
                (first + size - 1, format!("{mode}_{size}V{size}"), [size, 2], ladder)
            });
            let queues =
                queues.chain([(FREE_FOR_ALL.0, "BR_FFA".to_owned(), [1, 8], Some(FREE_FOR_ALL.1))]);
            let queues = queues.filter(|queue| !self.aliases.contains_key(&queue.0.to_string()));
            queues
                .map(|(id, name, shape, ladder)| built_in_queue(id, name, shape, ladder))
                .collect()
        })
    }

    pub fn queues(&self) -> Vec<QueueEntry> {
        let regions = Vec::from_iter(self.relays.iter().map(|relay| relay.region.clone()));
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
        all.map(|(id, name)| LadderEntry { id, name: name.into() }).collect()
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

    pub fn relays(&self) -> Vec<Relay> {
        let relay = |GameRelayConfig { region, name, address, ports }| Relay {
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
        PlatformRules { allowed, binds_devices: self.bind_devices }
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
