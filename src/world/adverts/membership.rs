//! Hosting, joining and leaving. A player is in at most one party's advert and one other.

use std::sync::Arc;

use muster_model::{
    AdvertEvent, AdvertSettings, AdvertView, Automatch, MatchId, Peer, PeerRole, Refusal,
    RelayLocation, Secret, UserId,
};

use super::attendance::Turnout;
use super::{Advert, Scope, attendance, automatch, tell};
use crate::{matchmaking, parties, presence, results, throttle};

type Shown = Result<Arc<AdvertView>, Refusal>;

pub fn host(
    cx: &mut impl Scope,
    user: UserId,
    mut settings: AdvertSettings,
    site: RelayLocation,
    role: PeerRole,
    is_party: bool,
) -> Shown {
    settings.check()?;
    if let Some(number) = automatch::reserved_for(cx, user)
        && settings.match_type == Automatch::MATCH_TYPE
    {
        return update(cx, user, number, settings);
    }
    cx.adverts().player(user)?;
    throttle::spend_match_start(cx, user, None)?;
    // A refusal would keep a muted player out of parties too.
    if presence::check_mute(cx, user).is_err() {
        (settings.description, settings.map) = Default::default();
    }
    let id = results::new_match_id(cx);
    open(cx, id, user, settings, site, role, is_party);
    Ok(cx.adverts().get(id.number())?.view.clone())
}

pub fn open(
    cx: &mut impl Scope,
    id: MatchId,
    host: UserId,
    settings: AdvertSettings,
    site: RelayLocation,
    role: PeerRole,
    is_party: bool,
) {
    let view = AdvertView {
        number: id.number(),
        settings: Arc::new(settings),
        peers: Vec::new(),
        site,
        tags: Arc::default(),
        platform_session: 0,
        observer_count: 0,
        started_at: None,
    };
    let advert = Advert {
        id,
        view: Arc::new(view),
        party: is_party.then(|| parties::open(cx)),
        automatch: None,
        turnout: Turnout::new(vec![host], cx.now()),
        record: None,
        invitations: Vec::new(),
    };
    cx.adverts_mut().insert(advert);
    seat(cx, host, id.number(), role);
}

/// From the host of a reserved match, this also accepts the match and so creates its advert.
pub fn update(
    cx: &mut impl Scope,
    user: UserId,
    number: u32,
    mut settings: AdvertSettings,
) -> Shown {
    settings.check()?;
    if automatch::reserved_for(cx, user) == Some(number) {
        matchmaking::accept(cx, user)?;
    }
    let is_muted = presence::check_mute(cx, user).is_err();
    let advert = cx.adverts_mut().edit_as_host(user, number)?;
    if is_muted {
        settings.description.clone_from(&advert.view.settings.description);
        settings.map.clone_from(&advert.view.settings.map);
    }
    advert.automatch.iter().for_each(|automatch| automatch.apply_to(&mut settings));
    if settings.players_max == 0 {
        settings.players_max = advert.view.settings.players_max;
    }
    if advert.view.started_at.is_some() {
        settings.close();
    }
    advert.view_mut().settings = Arc::new(settings);
    Ok(advert.view.clone())
}

pub fn set_platform_session(
    cx: &mut impl Scope,
    user: UserId,
    number: u32,
    session: u64,
) -> Result<(), Refusal> {
    if [automatch::reserved_for(cx, user), cx.adverts().only_expected_in(user)]
        .contains(&Some(number))
    {
        cx.adverts_mut().edit_player(user)?.polling.platform_session = session;
        return Ok(());
    }
    cx.adverts().joined_by(user, number)?;
    cx.adverts_mut().edit(number)?.view_mut().platform_session = session;
    let view = cx.adverts().get(number)?.view.clone();
    tell(cx, view.users(), AdvertEvent::PlatformSessionSet(view.clone()));
    Ok(())
}

pub fn join(
    cx: &mut impl Scope,
    user: UserId,
    number: u32,
    version: &str,
    password: &Secret,
    role: PeerRole,
) -> Shown {
    cx.adverts().player(user)?;
    let advert @ Advert { view, automatch, party, .. } = cx.adverts().get(number)?;
    if view.peer(user).is_none() {
        // A party needs an invitation, since any member can take it into a rated match.
        Refusal::NotInvited.unless(party.is_none() || advert.has_invited(user))?;
        let role = match automatch {
            Some(automatch) => automatch.role_of(user).ok_or(Refusal::NotInvited)?,
            None if view.settings.password != *password => return Err(Refusal::WrongPassword),
            None => role,
        };
        // A queue has compared its players' versions already.
        Refusal::NoLobby.unless(automatch.is_some() || view.settings.version == version)?;
        Refusal::LobbyLocked.unless(view.settings.is_joinable)?;
        check_room(cx, advert, 1)?;
        seat(cx, user, number, role);
    }
    let advert = cx.adverts_mut().edit(number)?;
    advert.turnout.note_join(user);
    advert.end_invitations_of(user);
    Ok(advert.view.clone())
}

/// Adds all or none. A party can be taken into a rated match, so it gains only those who join it.
pub fn add_peers(
    cx: &mut impl Scope,
    host: UserId,
    number: u32,
    mut peers: Vec<(UserId, PeerRole)>,
) -> Result<(), Refusal> {
    let advert @ Advert { view, automatch, party, .. } = cx.adverts().get(number)?;
    Refusal::NotHost.unless(view.host() == host)?;
    peers.retain(|&(user, _)| view.peer(user).is_none());
    peers.sort_unstable_by_key(|peer| peer.0);
    peers.dedup_by_key(|peer| peer.0);
    for (user, role) in &mut peers {
        let player = cx.adverts().player(*user)?;
        let is_available = player.polling.expected_in == Some(number)
            || automatch.is_none() && player.lobby.is_none() && !cx.presence().ignores(*user, host);
        Refusal::NotInvited.unless(is_available && party.is_none() && view.started_at.is_none())?;
        if let Some(automatch) = automatch {
            *role = automatch.role_of(*user).ok_or(Refusal::NotInvited)?;
        }
    }
    if !peers.is_empty() {
        check_room(cx, advert, peers.len())?;
    }
    peers.into_iter().for_each(|(user, role)| seat(cx, user, number, role));
    Ok(())
}

/// In a match that a queue has made, only the races can change.
pub fn update_peers(
    cx: &mut impl Scope,
    host: UserId,
    number: u32,
    roles: &[(UserId, PeerRole)],
) -> Result<(), Refusal> {
    let advert = cx.adverts_mut().edit_as_host(host, number)?;
    let is_fixed = advert.automatch.is_some();
    for peer in &mut advert.view_mut().peers {
        match roles.iter().find(|(user, _)| *user == peer.profile.user) {
            Some(&(_, role)) if !is_fixed => peer.role = role,
            Some(&(_, role)) if role.race >= 0 => peer.role.race = role.race,
            _ => {}
        }
    }
    Ok(())
}

fn check_room(cx: &impl Scope, advert: &Advert, count: usize) -> Result<(), Refusal> {
    Refusal::LobbyFull.unless(advert.view.has_room_for(count))?;
    advert.party.map_or(Ok(()), |party| parties::check_is_open(cx, party))
}

/// Makes the user a peer, and takes them out of any other advert of the same kind.
pub fn seat(cx: &mut impl Scope, user: UserId, number: u32, role: PeerRole) {
    let party = cx.adverts().by_number[&number].party;
    let Ok(player) = cx.adverts().player(user) else { return };
    let profile = player.presence.profile.clone();
    if let Some(old) = if party.is_some() { player.party } else { player.lobby } {
        leave(cx, user, old);
    }
    if let Ok(player) = cx.adverts_mut().edit_player(user) {
        *(if party.is_some() { &mut player.party } else { &mut player.lobby }) = Some(number);
        player.polling.expected_in.take_if(|own| party.is_none() && *own != number);
    }
    if let Ok(advert) = cx.adverts_mut().edit(number) {
        advert.view_mut().peers.push(Peer { profile, role });
    }
    party.into_iter().for_each(|party| parties::enter(cx, party, user));
}

pub fn ask_to_leave(cx: &mut impl Scope, user: UserId, number: u32) -> Result<(), Refusal> {
    if cx.adverts().only_expected_in(user) == Some(number) {
        attendance::judge_absentee(cx, user);
        cx.adverts_mut().edit_player(user)?.polling.forget(number);
    } else {
        cx.adverts().joined_by(user, number)?;
        leave(cx, user, number);
    }
    Ok(())
}

/// An advert goes with its last peer.
pub fn leave(cx: &mut impl Scope, user: UserId, number: u32) {
    attendance::judge_leaver(cx, user, number);
    if let Ok(player) = cx.adverts_mut().edit_player(user) {
        for place in [&mut player.party, &mut player.lobby] {
            place.take_if(|own| *own == number);
        }
        player.polling.forget(number);
    }
    let Ok(advert) = cx.adverts_mut().edit(number) else { return };
    advert.turnout.note_leave(user);
    advert.end_invitations_by(user);
    advert.view_mut().peers.retain(|peer| peer.profile.user != user);
    let is_empty = advert.view.peers.is_empty();
    if advert.party.is_some() {
        parties::leave(cx, user, user, None);
    }
    if is_empty && let Some(Advert { record: Some(record), .. }) = cx.adverts_mut().remove(number) {
        results::save_end(cx, record);
    }
}
