//! What a player tells matchmaking of themselves, and the map and region that follow from it.

use std::hash::Hasher;
use std::sync::Arc;

use muster_model::{PreferenceEdit, QueueRules, Refusal, UserId};
use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher;

use super::{Scope, tickets};

const VETOES_MAX: usize = 64;
const PINGS_MAX: usize = 64;

/// Each text is kept only as its `fingerprint`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Preferences {
    pub(super) version: u64,
    vetoes: Vec<u64>,
    pings: Vec<(u64, u16)>,
}

impl Preferences {
    pub(super) const NONE: Self = Self { version: 0, vetoes: Vec::new(), pings: Vec::new() };
}

pub fn set(cx: &mut impl Scope, user: UserId, edit: PreferenceEdit) -> Result<(), Refusal> {
    let PreferenceEdit { version, vetoes, pings } = edit;
    Refusal::TooMany.unless(vetoes.as_ref().is_none_or(|maps| maps.len() <= VETOES_MAX))?;
    Refusal::TooMany.unless(pings.as_ref().is_none_or(|pings| pings.len() <= PINGS_MAX))?;
    let is_searching = cx.matchmaking().is_searching(user);
    let own = &mut cx.matchmaking_mut().players.get_or_default(user).preferences;
    let version = version.map_or(own.version, |text| fingerprint(&text));
    Refusal::VersionInUse.unless(version == own.version || !is_searching)?;
    own.version = version;
    if let Some(maps) = vetoes {
        own.vetoes = maps.iter().map(|map| map_fingerprint(map)).collect();
    }
    let pings = pings.map(|all| Vec::from_iter(all.iter().map(|one| (fingerprint(&one.0), one.1))));
    if let Some(pings) = pings.filter(|pings| *pings != own.pings) {
        own.pings = pings;
        tickets::renew_tickets(cx, user);
    }
    Ok(())
}

pub fn best_region(rules: &QueueRules, players: &[&Preferences]) -> Option<Arc<str>> {
    rules.regions.iter().min_by_key(|region| pings_to(region, players)).cloned()
}

/// One bit for each region within the queue's ping, or else for the best region.
pub fn suitable_regions(rules: &QueueRules, players: &[&Preferences]) -> u32 {
    let worst = Vec::from_iter(rules.regions.iter().map(|region| pings_to(region, players).0));
    let Some(&best) = worst.iter().min() else { return 1 };
    let suitable = worst.iter().enumerate().filter(|&(_, &ping)| ping <= best.max(rules.ping_max));
    suitable.map(|(index, _)| 1 << index).sum()
}

/// The maps that nobody has vetoed. Failing that the vetoes of the host, who is the
/// first player, give way, and then as few of the others' as may be.
pub fn best_maps(rules: &QueueRules, players: &[&Preferences]) -> Vec<Arc<str>> {
    let objections = |map: &Arc<str>| {
        let map = map_fingerprint(map);
        let has_vetoed = |player: &&&Preferences| player.vetoes.contains(&map);
        (players[1..].iter().filter(has_vetoed).count(), has_vetoed(&&players[0]))
    };
    let fewest = rules.maps.iter().map(objections).min();
    rules.maps.iter().filter(|map| Some(objections(map)) == fewest).cloned().collect()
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
