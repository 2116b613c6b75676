//! What a player tells matchmaking of themselves, and the map and region that follow from it.

use std::hash::Hasher;
use std::sync::Arc;

use rand::Rng;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher;

use crate::ids::UserId;
use crate::refusal::Refusal;
use crate::rules::QueueRules;
use crate::world::{DONE, Outcome, World};

const VETOES_MAX: usize = 64;
const PINGS_MAX: usize = 64;

/// `None` leaves a value as it is. Maps and regions that no queue has are ignored.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PreferenceEdit {
    /// Empty is the version of those who name none.
    pub version: Option<String>,
    pub vetoes: Option<Vec<String>>,
    /// In milliseconds, by region.
    pub pings: Option<Vec<(String, u16)>>,
}

/// They last while the user is online. Each text is kept as its `fingerprint`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Preferences {
    pub(super) version: u64,
    vetoes: Vec<u64>,
    pings: Vec<(u64, u16)>,
}

fn fingerprint(text: &str) -> u64 {
    let mut hasher = SipHasher::new();
    hasher.write(text.as_bytes());
    if text.is_empty() { 0 } else { hasher.finish() }
}

/// Clients spell a map in many ways: `Black_Forest.rms` is `black  forest`.
fn map_fingerprint(name: &str) -> u64 {
    let name = name.trim().to_lowercase().replace('_', " ");
    let name = name.strip_suffix(".rms").or(name.strip_suffix(".rms2")).unwrap_or(&name);
    fingerprint(&Vec::from_iter(name.split_whitespace()).join(" "))
}

/// The worst and the total ping of the players who have measured any. A region that one of them
/// left out is as bad as can be.
fn pings_to(region: &str, players: &[&Preferences]) -> (u16, u32) {
    let region = fingerprint(region);
    let pings = players.iter().filter(|player| !player.pings.is_empty()).map(|player| {
        player.pings.iter().find(|ping| ping.0 == region).map_or(u16::MAX, |ping| ping.1)
    });
    pings.fold((0, 0), |(worst, total), ping| (worst.max(ping), total + u32::from(ping)))
}

pub(super) fn best_region(rules: &QueueRules, players: &[&Preferences]) -> Option<Arc<str>> {
    rules.regions.iter().min_by_key(|region| pings_to(region, players)).cloned()
}

/// A bit for each region within the queue's ping, or else for the best.
pub(super) fn suitable_regions(rules: &QueueRules, players: &[&Preferences]) -> u32 {
    let worst = Vec::from_iter(rules.regions.iter().map(|region| pings_to(region, players).0));
    let Some(&best) = worst.iter().min() else { return 1 };
    let suitable = worst.iter().enumerate().filter(|&(_, &ping)| ping <= best.max(rules.ping_max));
    suitable.map(|(index, _)| 1 << index).sum()
}

/// One that nobody has vetoed, at random. Failing that the vetoes of the host, who is the first
/// player, give way, and then as few of the others' as may be.
pub(super) fn choose_map(
    rules: &QueueRules,
    players: &[&Preferences],
    random: &mut impl Rng,
) -> Arc<str> {
    let objections = |map: &Arc<str>| {
        let map = map_fingerprint(map);
        let has_vetoed = |player: &&&Preferences| player.vetoes.contains(&map);
        (players[1..].iter().filter(has_vetoed).count(), has_vetoed(&&players[0]))
    };
    let fewest = rules.maps.iter().map(objections).min();
    let maps = Vec::from_iter(rules.maps.iter().filter(|map| Some(objections(map)) == fewest));
    maps.choose(random).map_or_else(Arc::default, |&map| map.clone())
}

impl World {
    pub(super) fn set_preferences(&mut self, user: UserId, edit: PreferenceEdit) -> Outcome {
        let PreferenceEdit { version, vetoes, pings } = edit;
        Refusal::TooMany.unless(vetoes.as_ref().is_none_or(|maps| maps.len() <= VETOES_MAX))?;
        Refusal::TooMany.unless(pings.as_ref().is_none_or(|pings| pings.len() <= PINGS_MAX))?;
        let own = &mut self.presence.get_mut(user).ok_or(Refusal::NotLoggedIn)?.preferences;
        let version = version.map_or(own.version, |text| fingerprint(&text));
        let is_searching = self.matchmaking.leaders.contains_key(&user);
        Refusal::VersionInUse.unless(version == own.version || !is_searching)?;
        own.version = version;
        if let Some(maps) = vetoes {
            own.vetoes = maps.iter().map(|map| map_fingerprint(map)).collect();
        }
        let pings = pings.map(|pings| {
            Vec::from_iter(pings.iter().map(|(region, ping)| (fingerprint(region), *ping)))
        });
        if let Some(pings) = pings.filter(|pings| *pings != own.pings) {
            own.pings = pings;
            self.renew_tickets(user);
        }
        DONE
    }
}
