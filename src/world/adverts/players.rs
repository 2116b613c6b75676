//! The users of adverts while they are online: their presence, their chat, and what they watch.

use std::sync::Arc;

use muster_model::{
    AdvertChat, AdvertEvent, AdvertPresence, AdvertView, Profile, Refusal, Secret, UserId,
};

use super::{AdvertPlayer, Scope, attendance, membership, tell};
use crate::chat::{self, Conversation};

const PROPERTIES_MAX: usize = 32;
const PROPERTY_BYTES_MAX: usize = 256;
const CHAT_METADATA_BYTES_MAX: usize = 1024;

pub fn add_player(cx: &mut impl Scope, profile: Arc<Profile>) {
    let (user, presence) =
        (profile.user, AdvertPresence { profile, state: 1, properties: Vec::new() });
    let ((party, lobby, observed, polling), invitations_paid_until) =
        (Default::default(), cx.now());
    let player = AdvertPlayer { presence, party, lobby, observed, polling, invitations_paid_until };
    cx.adverts_mut().players.insert(user, player);
    show_presence(cx, user);
}

/// For any user who goes offline.
pub fn remove_user(cx: &mut impl Scope, user: UserId) {
    attendance::judge_absentee(cx, user);
    let Ok(player) = cx.adverts_mut().edit_player(user) else { return };
    player.presence.state = 0;
    let (adverts, timer) = ([player.party, player.lobby], player.polling.timer);
    cx.cancel(timer);
    show_presence(cx, user);
    stop_observing(cx, user, None);
    adverts.into_iter().flatten().for_each(|number| membership::leave(cx, user, number));
    cx.adverts_mut().players.remove(&user);
}

pub fn update_profile(cx: &mut impl Scope, profile: Arc<Profile>) {
    // Anyone can have a profile read again, which must not make the mirrors any work.
    if cx.adverts().player(profile.user).is_ok_and(|player| player.presence.profile != profile)
        && let Ok(player) = cx.adverts_mut().edit_player(profile.user)
    {
        player.presence.profile = profile;
    }
}

pub fn set_state(cx: &mut impl Scope, user: UserId, state: i32) -> Result<(), Refusal> {
    cx.adverts_mut().edit_player(user)?.presence.state = state;
    show_presence(cx, user);
    Ok(())
}

pub fn set_property(
    cx: &mut impl Scope,
    user: UserId,
    id: i32,
    value: String,
) -> Result<(), Refusal> {
    Refusal::TooLarge.unless(value.len() <= PROPERTY_BYTES_MAX)?;
    let properties = &mut cx.adverts_mut().edit_player(user)?.presence.properties;
    properties.retain(|property| property.0 != id);
    Refusal::TooMany.unless(properties.len() < PROPERTIES_MAX)?;
    properties.extend((!value.is_empty()).then_some((id, value)));
    show_presence(cx, user);
    Ok(())
}

/// Only the user's mates are told, so that a login costs the same however many are online.
fn show_presence(cx: &mut impl Scope, user: UserId) {
    let event = AdvertEvent::Presence(cx.adverts().players[&user].presence.clone());
    tell(cx, cx.adverts().mates_of(user).into_iter().chain([user]), event);
}

pub fn say(
    cx: &mut impl Scope,
    user: UserId,
    message: AdvertChat,
    to: Option<Vec<UserId>>,
) -> Result<(), Refusal> {
    let view = &cx.adverts().joined_by(user, message.number)?.view;
    chat::check_speech(cx, user, &message.text)?;
    Refusal::TooLarge.unless(message.metadata.len() <= CHAT_METADATA_BYTES_MAX)?;
    let is_addressed = |peer: &UserId| to.as_ref().map_or(*peer != user, |to| to.contains(peer));
    let audience = view.users().filter(|id| is_addressed(id) && !cx.presence().ignores(*id, user));
    let audience = Vec::from_iter(audience);
    chat::note_message(cx, Conversation::Advert(message.number), user, &message.text, &audience);
    tell(cx, audience, AdvertEvent::Said(user, message));
    Ok(())
}

pub fn observe(
    cx: &mut impl Scope,
    user: UserId,
    number: u32,
    version: &str,
    password: &Secret,
) -> Result<Arc<AdvertView>, Refusal> {
    let view = &cx.adverts().get(number)?.view;
    Refusal::NoOngoingMatch.unless(view.is_watchable() && view.settings.version == version)?;
    Refusal::AlreadyAMember.unless(view.peer(user).is_none())?;
    Refusal::WrongPassword.unless(view.settings.observer_password == *password)?;
    Refusal::LobbyFull.unless(view.observer_count < AdvertView::OBSERVERS_MAX)?;
    stop_observing(cx, user, None);
    cx.adverts_mut().edit_player(user)?.observed = Some(number);
    let advert = cx.adverts_mut().edit(number)?;
    advert.view_mut().observer_count += 1;
    Ok(advert.view.clone())
}

/// With no number, the user stops watching whichever advert it is.
pub fn stop_observing(cx: &mut impl Scope, user: UserId, number: Option<u32>) {
    if let Ok(player) = cx.adverts_mut().edit_player(user)
        && let Some(observed) = player.observed.take_if(|own| number.is_none_or(|one| one == *own))
        && let Ok(advert) = cx.adverts_mut().edit(observed)
    {
        advert.view_mut().observer_count -= 1;
    }
}
