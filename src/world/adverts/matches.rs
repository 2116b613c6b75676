//! The match that is played from an advert, and its record.

use std::sync::Arc;

use muster_model::{
    AdvertDetails, AdvertEvent, AdvertSettings, AdvertView, Automatch, Caller, Claim, MatchId,
    MatchKey, MatchRecord, Peer, Refusal, Timestamp, UserId, fill_teams, query,
};
use uuid::Uuid;

use super::{Advert, Scope, membership, tell};
use crate::context::{DONE, Outcome};
use crate::{results, store};

/// The first of the `peers` hosts.
fn draft_record(
    id: MatchId,
    settings: &AdvertSettings,
    peers: &[Peer],
    automatch: Option<&Automatch>,
    at: Timestamp,
    is_tentative: bool,
) -> MatchRecord {
    let players = peers.iter().filter(|peer| peer.role.is_playing);
    let details = AdvertDetails {
        match_type: settings.match_type,
        players_max: settings.players_max,
        options: settings.options.clone(),
        slots: settings.slots.clone(),
        races: players.clone().map(|peer| (peer.profile.user, peer.role.race)).collect(),
        queue: automatch.map(|automatch| automatch.queue.id),
        is_tentative,
    };
    let teams = fill_teams(players.clone().map(|peer| peer.role.team).collect());
    let players =
        players.zip(teams).map(|(peer, team)| (peer.profile.user, Uuid::nil(), Some(team)));
    MatchRecord {
        id,
        game: AdvertView::GAME,
        queue: details.queue,
        host: peers.first().map(|peer| peer.profile.user),
        name: settings.description.clone(),
        map: Some(settings.map.clone()),
        match_type: None,
        ladder: automatch.and_then(|automatch| automatch.ladder.clone()),
        started_at: at,
        players: players.collect(),
        details: serde_json::to_string(&details).ok(),
        end: None,
    }
}

/// For a queue's match whose host has not started it. Its advert may be gone.
fn draft_unstarted_record(cx: &impl Scope, own: &Automatch, is_tentative: bool) -> MatchRecord {
    let advert = cx.adverts().get(own.id.number());
    let mut settings = advert.map(|one| (*one.view.settings).clone()).unwrap_or_default();
    own.apply_to(&mut settings);
    draft_record(own.id, &settings, &own.peers, Some(own), cx.clock(), is_tentative)
}

pub fn set_state(
    cx: &mut impl Scope,
    from: Caller,
    user: UserId,
    number: u32,
    state: i32,
) -> Outcome {
    let advert = cx.adverts_mut().edit_as_host(user, number)?;
    if advert.view.started_at.is_some() {
        return DONE;
    } else if state != AdvertSettings::STARTED || advert.party.is_some() {
        Arc::make_mut(&mut advert.view_mut().settings).state = state;
        return DONE;
    }
    // A peer who was only added may have inherited the advert.
    advert.turnout.note_join(user);
    let automatch = advert.automatch.clone();
    Refusal::NoPlayers.unless(cx.adverts().has_whole_roster(cx.adverts().get(number)?))?;
    Refusal::Stopping.unless(!cx.nodes().are_all_stopping())?;
    for peer in automatch.iter().flat_map(|automatch| &automatch.peers) {
        if cx.adverts().joined_by(peer.profile.user, number).is_err() {
            membership::seat(cx, peer.profile.user, number, peer.role);
        }
    }
    // A custom game is recorded only for those who joined it themselves.
    let Advert { id, view, turnout, .. } = cx.adverts().get(number)?;
    let mut peers = view.peers.clone();
    peers.retain(|peer| automatch.is_some() || turnout.has(peer.profile.user));
    let record = draft_record(*id, &view.settings, &peers, automatch.as_deref(), cx.clock(), false);
    Refusal::NoPlayers.unless(!record.players.is_empty())?;
    store::ask(cx, from, query::SaveMatch(record.clone()), move |cx, ()| {
        note_start(cx, record);
        let view = cx.adverts().get(number)?.view.clone();
        tell(cx, view.users(), AdvertEvent::Started(view.clone()));
        DONE
    })
}

/// The match is stored first, since its host may never say that it has started.
pub fn announce_automatch(cx: &mut impl Scope, automatch: Arc<Automatch>) {
    results::save_record(cx, draft_unstarted_record(cx, &automatch, true), move |cx| {
        tell(cx, automatch.users().skip(1), AdvertEvent::Matched(automatch.clone()));
    });
}

/// For a match that the store now has.
fn note_start(cx: &mut impl Scope, record: MatchRecord) {
    results::forget_unsaved(cx, record.id);
    forget_unstarted(cx, &record);
    let Ok(advert) = cx.adverts_mut().edit(record.id.number()) else {
        return results::save_end(cx, record);
    };
    let view = advert.view_mut();
    view.started_at = Some(record.started_at);
    Arc::make_mut(&mut view.settings).close();
    advert.record = Some(record);
}

fn forget_unstarted(cx: &mut impl Scope, MatchRecord { id, players, .. }: &MatchRecord) {
    for &(user, ..) in players {
        cx.adverts_mut().change_polling(user, |own| _ = own.unstarted.take_if(|one| one.id == *id));
    }
}

/// Takes a queue's match as played if nobody has gone from it, so that it can be reported whoever
/// goes later. The advert stays open, since its host may still start it.
pub fn end_join_time(cx: &mut impl Scope, id: MatchId) {
    if let Ok(advert @ Advert { record: None, automatch: Some(automatch), .. }) =
        cx.adverts().get(id.number())
        && cx.adverts().has_whole_roster(advert)
    {
        let record = draft_unstarted_record(cx, automatch, false);
        forget_unstarted(cx, &record);
        results::save_record(cx, record.clone(), |_| {});
        _ = cx.adverts_mut().edit(id.number()).map(|advert| advert.record = Some(record));
    }
}

/// A host may never say that a queue's match has started. It is then taken as played once a player
/// concedes it, or if everyone has stayed past the time for joining. An earlier claim of victory
/// counts for nothing, or it would win a match that fell through.
pub fn report(
    cx: &mut impl Scope,
    from: Caller,
    user: UserId,
    number: u32,
    claim: Claim,
) -> Outcome {
    let unstarted = cx.adverts().player(user)?.polling.unstarted.clone();
    let advert = cx.adverts().get(number);
    if let Some(automatch) = unstarted.filter(|own| own.id.number() == number) {
        let has_lasted = advert.is_ok_and(|advert| {
            advert.turnout.is_join_time_over(cx.now()) && cx.adverts().has_whole_roster(advert)
        });
        if !has_lasted && !is_concession(&automatch, user, &claim) {
            return DONE;
        }
        let record = draft_unstarted_record(cx, &automatch, false);
        return store::ask(cx, from, query::SaveMatch(record.clone()), move |cx, ()| {
            start_by_report(cx, &automatch, record);
            submit_report(cx, from, user, number, claim)
        });
    }
    if let Ok(Advert { view, automatch: Some(automatch), record: Some(record), .. }) = advert
        && view.started_at.is_none()
        && automatch.role_of(user).is_some()
    {
        start_by_report(cx, &automatch.clone(), record.clone());
    }
    cx.adverts_mut().change_polling(user, |own| own.forget(number));
    submit_report(cx, from, user, number, claim)
}

/// A player's report shows that the match did start, and so its players' polls may search again.
fn start_by_report(cx: &mut impl Scope, automatch: &Automatch, record: MatchRecord) {
    note_start(cx, record);
    for player in automatch.users() {
        cx.adverts_mut().change_polling(player, |own| own.forget(automatch.id.number()));
    }
}

fn submit_report(
    cx: &mut impl Scope,
    from: Caller,
    by: UserId,
    number: u32,
    claim: Claim,
) -> Outcome {
    let own = cx.adverts().player(by).ok().and_then(|player| cx.adverts().get(player.lobby?).ok());
    let ongoing = own.and_then(|advert| advert.record.clone());
    results::report(
        cx,
        from,
        results::draft_report(cx, by, MatchKey::Number(number), ongoing, claim),
    )
}

/// Only a duel can be conceded, since any other concession would rate players who have had no say.
fn is_concession(automatch: &Automatch, user: UserId, claim: &Claim) -> bool {
    let Claim::Winners { winners, .. } = claim else { return false };
    let team_of = |user| automatch.role_of(user).map(|role| role.team);
    let teams = Vec::from_iter(winners.iter().filter_map(|&winner| team_of(winner)));
    automatch.peers.len() == 2
        && !teams.is_empty()
        && team_of(user).is_some_and(|own| !teams.contains(&own))
}
