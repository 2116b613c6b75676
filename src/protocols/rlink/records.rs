//! The records that several routes and pushes share. Flags are 0 or 1, never booleans.

use serde::{Deserialize, Serialize};

use super::route_context::Recipient;
use super::row::{EMPTY, Each, NULL, record, row};
use super::settings::RelayAddress;
use muster_model::{AdvertView, Automatch, Profile, Ranked, UserId};

pub const AUTH_TOKEN: &str = "authtoken";
pub const UNKNOWN: i32 = -1;
pub const UNKNOWN_REGION: u8 = 7;
/// Each kind of derived id is the user's id plus a multiple of this, so the kinds never collide.
const ID_RANGE: u32 = UserId::MAX.0 + 1;

/// A client's `clientLibVersion`, on which some layouts depend.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Lib(pub u32);

impl Lib {
    fn has_long_records(self) -> bool {
        self.0 >= 190
    }

    pub fn has_long_login(self) -> bool {
        self.0 >= 193
    }

    pub fn has_chat_metadata(self) -> bool {
        self.0 >= 194
    }
}

pub fn stat_group_id(user: UserId) -> u32 {
    user.0 + ID_RANGE
}

pub fn stat_group_owner(group: u32) -> UserId {
    UserId(group.saturating_sub(ID_RANGE))
}

pub fn account_id(user: UserId) -> u32 {
    user.0 + 2 * ID_RANGE
}

record! {
    /// With a presence, this is the layout that the game calls profileWithPresence.
    ProfileInfo(profile: &'a Profile, presence: Option<&'a muster_model::AdvertPresence>, lib: Lib) => row![
        1,
        profile.user,
        &profile.name,
        &profile.metadata,
        &profile.alias,
        when lib.has_long_records() => &profile.alias,
        &profile.clan,
        stat_group_id(profile.user),
        0,
        1,
        UNKNOWN_REGION,
        NULL,
        &profile.platform_id,
        profile.platform as u8,
        EMPTY,
        when presence.is_some() => presence.map(|presence| presence.state),
        when presence.is_some() => NULL,
        when presence.is_some() => presence.map(|presence| &presence.properties),
    ]
}

record! {
    StatGroup(profile: &'a Profile) => row![stat_group_id(profile.user), "", "", 1, [profile.user]]
}

record! {
    /// The highest rank is not kept, so it repeats the current one.
    LeaderboardStat(ranked: &'a Ranked, ladder: i32, ranked_count: usize, lib: Lib) => row![
        stat_group_id(ranked.user),
        ladder,
        ranked.standing.wins,
        ranked.standing.losses,
        ranked.standing.streak,
        0,
        0,
        rank(ranked),
        ranked.rank.map_or(UNKNOWN, |_| ranked_count as i32),
        UNKNOWN,
        UNKNOWN,
        rank_level(ranked),
        whole(ranked.standing.rating),
        ranked.standing.played_at,
        rank(ranked),
        rank_level(ranked),
        whole(ranked.standing.peak),
        when lib.has_long_records() => UNKNOWN,
        when lib.has_long_records() => UNKNOWN,
    ]
}

pub fn rank(ranked: &Ranked) -> i32 {
    ranked.rank.map_or(UNKNOWN, |rank| rank as i32)
}

pub fn rank_level(ranked: &Ranked) -> i32 {
    ranked.rank.map_or(UNKNOWN, |_| 1)
}

pub fn whole(rating: f64) -> i32 {
    rating.round() as i32
}

record! {
    AvatarStat(stat: &'a muster_model::AvatarStat) => row![stat.id, stat.user, stat.value, "", stat.at]
}

record! {
    Relay(address: &'a RelayAddress) => row![
        &address.region,
        &address.name,
        &address.host,
        address.ports[0],
        address.ports[1],
        address.ports[2],
    ]
}

record! {
    Peer(peer: &'a muster_model::Peer, advert: u32, url: &'a str) => row![
        advert,
        peer.profile.user,
        UNKNOWN,
        stat_group_id(peer.profile.user),
        peer.role.race,
        peer.role.team,
        url,
    ]
}

record! {
    Peers(peers: &'a [muster_model::Peer], advert: u32, url: &'a str) => Each(peers.iter().map(|peer| Peer(peer, advert, url)))
}

/// The client connects to this URL in a match from a queue. Elsewhere it is only a label.
pub fn peer_url(advert: &AdvertView, relay: &RelayAddress) -> String {
    if advert.settings.match_type == Automatch::MATCH_TYPE {
        return relay.host.clone();
    }
    format!("/10.0.11.{}", advert.number % 254 + 1)
}

pub fn xbox_session(advert: &AdvertView) -> String {
    if advert.site.is_lan {
        return "0".to_owned();
    }
    format!(
        r#"{{"templateName":"GameSession","name":"00000000-0000-4000-8000-{:012x}","scid":"00000000-0000-0000-0000-000068a451d4"}}"#,
        advert.number
    )
}

record! {
    Advertisement(advert: &'a AdvertView, recipient: &'a Recipient<'a>) => row![
        advert.number,
        advert.platform_session,
        "0",
        "",
        "",
        xbox_session(advert),
        advert.host(),
        advert.settings.state,
        &advert.settings.description,
        &advert.settings.description,
        u8::from(advert.settings.is_visible),
        &advert.settings.map,
        &advert.settings.options,
        u8::from(advert.settings.is_passworded),
        advert.settings.players_max,
        &advert.settings.slots,
        advert.settings.match_type,
        Peers(&advert.peers, advert.number, &peer_url(advert, &recipient.relay_at(&advert.site))),
        advert.observer_count,
        AdvertView::OBSERVERS_MAX,
        u8::from(advert.settings.is_observable),
        advert.settings.observer_delay,
        u8::from(!advert.settings.observer_password.text().is_empty()),
        u8::from(advert.site.is_lan),
        advert.started_at,
        &advert.site.region,
        recipient.relay_at(&advert.site).name,
    ]
}

record! {
    /// One empty list for each peer, under the id as a number or as text.
    PeerLists(advert: &'a AdvertView, as_text: bool) => Each(advert.users().map(|user| {
        row![when !as_text => user, when as_text => user.to_string(), EMPTY]
    }))
}
