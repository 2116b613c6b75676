//! What clients can ask of adverts.

use std::sync::Arc;

use muster_model::{
    AdvertCommand, AdvertFilter, Caller, Profile, Refusal, Reply, UserId, check_tags,
};

use super::{Advert, Scope, automatch, invitations, matches, membership, players};
use crate::context::{DONE, Outcome, reply};
use crate::throttle;

const LISTED_MAX: usize = 500;
const LAN_REGIONS_MAX: usize = 64;

pub fn run(cx: &mut impl Scope, from: Caller, command: AdvertCommand) -> Outcome {
    let user = cx.presence().user_behind(from);
    let show = |view| reply(Reply::Advert(view));
    match command {
        AdvertCommand::Find(filter) => return find(cx, &filter, user.ok()),
        AdvertCommand::Get(numbers) => {
            let (user, numbers) = (user?, numbers.into_iter().take(Profile::FOUND_MAX));
            let adverts = numbers.filter_map(|number| cx.adverts().get(number).ok());
            let shown = adverts.filter(|advert| is_shown_to(advert, user));
            return reply(Reply::Adverts(shown.map(|advert| advert.view.clone()).collect()));
        }
        AdvertCommand::Host { settings, site, role, is_party, party } => {
            party.map(|number| cx.adverts().get(number)).transpose()?;
            return show(membership::host(cx, user?, *settings, site, role, is_party)?);
        }
        AdvertCommand::Update(number, settings) => {
            return show(membership::update(cx, user?, number, *settings)?);
        }
        AdvertCommand::SetState(number, state) => {
            return matches::set_state(cx, from, user?, number, state);
        }
        AdvertCommand::Report(number, claim) => {
            return matches::report(cx, from, user?, number, claim);
        }
        AdvertCommand::SetTags(number, tags) => {
            check_tags(&tags)?;
            cx.adverts_mut().edit_as_host(user?, number)?.view_mut().tags = Arc::new(tags);
        }
        AdvertCommand::SetPlatformSession(number, session) => {
            membership::set_platform_session(cx, user?, number, session)?
        }
        AdvertCommand::Join { number, version, password, role } => {
            return show(membership::join(cx, user?, number, &version, &password, role)?);
        }
        AdvertCommand::Leave(number) => membership::ask_to_leave(cx, user?, number)?,
        AdvertCommand::AddPeers(number, peers) => membership::add_peers(cx, user?, number, peers)?,
        AdvertCommand::UpdatePeers(number, roles) => {
            membership::update_peers(cx, user?, number, &roles)?
        }
        // The longest-standing peer hosts from the moment that the one before leaves.
        AdvertCommand::ClaimHost(number) => _ = cx.adverts_mut().edit_as_host(user?, number)?,
        AdvertCommand::Observe { number, version, password } => {
            return show(players::observe(cx, user?, number, &version, &password)?);
        }
        AdvertCommand::StopObserving(number) => players::stop_observing(cx, user?, Some(number)),
        AdvertCommand::Say { chat, to } => players::say(cx, user?, chat, to)?,
        AdvertCommand::Invite { number, user: invitee, password } => {
            invitations::invite(cx, user?, number, invitee, password)?
        }
        AdvertCommand::AnswerInvitation { number, inviter, answer } => {
            invitations::answer(cx, user?, number, inviter, answer)?
        }
        AdvertCommand::CancelInvitation { number, user: invitee } => {
            invitations::cancel(cx, user?, number, invitee)?
        }
        AdvertCommand::SetPresence(state) => players::set_state(cx, user?, state)?,
        AdvertCommand::SetPresenceProperty(id, value) => {
            players::set_property(cx, user?, id, value)?
        }
        AdvertCommand::ListMates => {
            let presence = |mate| cx.adverts().players[&mate].presence.clone();
            return reply(Reply::Presences(
                cx.adverts().mates_of(user?).into_iter().map(presence).collect(),
            ));
        }
        AdvertCommand::Poll(poll) => {
            return reply(Reply::Automatch(automatch::poll(cx, user?, *poll)?));
        }
        AdvertCommand::StopPolling { is_final } => automatch::stop_polling(cx, user?, is_final)?,
    }
    DONE
}

fn find(cx: &mut impl Scope, filter: &AdvertFilter, seeker: Option<UserId>) -> Outcome {
    check_tags(&filter.tags)?;
    Refusal::TooMany.unless(filter.lan_regions.as_ref().map_or(0, Vec::len) <= LAN_REGIONS_MAX)?;
    throttle::charge_scan(cx, cx.adverts().count() * (1 + filter.tags.len()));
    let mut fitting = (cx.adverts().by_number.values())
        .filter(|advert| advert.party.is_none())
        .map(|advert| &advert.view)
        .filter(|view| filter.admits(view) && seeker.is_none_or(|user| view.peer(user).is_none()));
    let ordered =
        std::iter::from_fn(
            || if filter.newest_first { fitting.next_back() } else { fitting.next() },
        );
    let listed = cx.presence().order_fairly(ordered, |view| Some(view.host())).into_iter();
    let count = filter.count.unwrap_or(LISTED_MAX).min(LISTED_MAX);
    reply(Reply::Adverts(listed.skip(filter.skipped).take(count).cloned().collect()))
}

/// Numbers are easy to guess. Whoever has one can join a hidden advert that has no password, and so
/// may see it.
fn is_shown_to(advert @ Advert { view, automatch, .. }: &Advert, user: UserId) -> bool {
    view.settings.is_visible
        || view.is_watchable()
        || view.settings.password.text().is_empty() && !view.settings.is_passworded
        || view.peer(user).is_some()
        || advert.has_invited(user)
        || automatch.as_ref().is_some_and(|own| own.role_of(user).is_some())
}
