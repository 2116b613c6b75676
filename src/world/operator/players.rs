//! Finding a player, and what staff can do about one.

use muster_model::{
    Account, AdvertView, Caller, CodePurpose, Conduct, JudgeCommand, LogoutReason, Moderation,
    PlayerDetails, PlayerOrder, PlayerSummary, Principal, Refusal, Reply, Roles, UserId, UserKey,
    check_details, fold_case, query,
};
use rustc_hash::FxHashSet;

use crate::bans::{self, Place};
use crate::context::{DONE, Outcome, reply};
use crate::sessions::Scope;
use crate::{accounts, auth, lobbies, matchmaking, parties, results, sessions, store};

/// Exact matches come first, and then those who are online. With no text, it finds only those.
pub fn find(cx: &mut impl Scope, from: Caller, text: &str) -> Outcome {
    let (presence, key) = (cx.presence(), fold_case(text));
    let fits = |&user: &UserId| {
        let mut names =
            cx.adverts().alias_of(user).into_iter().chain([&*presence.view(user).person.name]);
        presence.is_reachable(user) && names.any(|name| fold_case(name).contains(&key))
    };
    let online = presence.ids().filter(fits).take(PlayerSummary::FOUND_MAX).collect();
    store::ask(cx, from, query::Summarise(online), move |cx, online| {
        if key.is_empty() {
            return rank(cx, online, &key);
        }
        store::ask(cx, from, query::SearchAccounts(key.clone()), move |cx, mut found| {
            found.extend(online);
            rank(cx, found, &key)
        })
    })
}

fn rank(cx: &impl Scope, mut found: Vec<PlayerSummary>, key: &str) -> Outcome {
    let mut seen = FxHashSet::default();
    found.retain(|one| seen.insert(one.account.person.id));
    for one in &mut found {
        one.is_online = cx.presence().is_reachable(one.account.person.id);
    }
    found.sort_by_cached_key(|PlayerSummary { account, is_online, .. }| {
        let Account { person, email, .. } = account;
        let is_exact = [&person.id.to_string(), &person.name]
            .into_iter()
            .chain(email)
            .any(|own| fold_case(own) == key);
        (!is_exact, !is_online)
    });
    found.truncate(PlayerSummary::FOUND_MAX);
    reply(Reply::Players(found))
}

pub fn act_on(
    cx: &mut impl Scope,
    from: Caller,
    by: Principal,
    account: Account,
    order: PlayerOrder,
) -> Outcome {
    if by.user() != Some(account.person.id) || !by.is_admin() || !order.ends_admin(cx.clock()) {
        return carry_out(cx, from, by, account, order);
    }
    store::ask(cx, from, query::CountAdmins(cx.clock()), move |cx, count| {
        Refusal::OnlyAdmin.unless(count > 1)?;
        carry_out(cx, from, by, account, order)
    })
}

fn carry_out(
    cx: &mut impl Scope,
    from: Caller,
    by: Principal,
    account: Account,
    order: PlayerOrder,
) -> Outcome {
    let (person, user) = (&account.person, account.person.id);
    let entry = match &order {
        PlayerOrder::Describe | PlayerOrder::History | PlayerOrder::ExplainWait => None,
        // `judge` checks and logs this one, since game clients can order it too.
        PlayerOrder::VoidMatches => None,
        PlayerOrder::Moderate(action) => Some(action.audit_action(cx.clock())),
        PlayerOrder::Kick => Some(("kick", String::new())),
        PlayerOrder::Rename(name) => Some(("rename", format!("{} to {name}", person.name))),
        PlayerOrder::IssueResetCode => Some(("reset-code", String::new())),
        PlayerOrder::ResetDevice => Some(("reset-device", String::new())),
        PlayerOrder::SetPassword(_) => Some(("set-password", String::new())),
        PlayerOrder::Export => Some(("export-account", String::new())),
        PlayerOrder::Erase => Some(("erase", String::new())),
    };
    if let Some((action, details)) = entry {
        by.check_may_act_on(&account)?;
        if matches!(&order, PlayerOrder::Moderate(own) if own.lifts_nothing(&account, cx.clock())) {
            return reply(Reply::NothingToLift);
        }
        store::audit(cx, from, &by, action, Some(user), details);
    }
    match order {
        PlayerOrder::Describe => {
            store::ask(cx, from, query::ReadConduct(user), move |cx, conduct| {
                describe(cx, from, user, conduct)
            })
        }
        PlayerOrder::History => {
            store::ask(cx, from, query::ReadHistory(user), move |cx, mut history| {
                history
                    .complaints
                    .retain(|own| by.hidden_subject() != Some(own.complaint.about.id));
                history
                    .sightings
                    .iter_mut()
                    .for_each(|own| own.banned_until = cx.bans().end_for(&own.origin));
                reply(Reply::PlayerHistory(history))
            })
        }
        PlayerOrder::Rename(name) => {
            Refusal::PlatformName.unless(!person.is_platform_account())?;
            check_details(Some(&name), None, &[])?;
            accounts::rename(cx, from, user, name, true, move |cx, _| {
                // Others' clients keep a name for as long as its user is online.
                sessions::log_out(cx, user, LogoutReason::Renamed);
                DONE
            })
        }
        PlayerOrder::IssueResetCode => {
            account.check_may_have_credentials()?;
            // Whoever has the code can take the account, and with it a bot's or service's rights.
            Refusal::NotAdmin.unless(by.is_admin() || account.roles == Roles::default())?;
            let (text, code) = auth::new_code(cx, CodePurpose::ResetByStaff);
            store::ask(
                cx,
                from,
                query::IssueResetCode { user: UserKey::Id(user), code },
                move |_, owner| {
                    owner.ok_or(Refusal::NoUser)?;
                    reply(Reply::ResetCode { code: text, expires_at: code.expires_at() })
                },
            )
        }
        PlayerOrder::ExplainWait => matchmaking::explain_wait(cx, from, user),
        PlayerOrder::Moderate(action) => {
            if let Moderation::Grant(_) = action {
                account.check_may_have_credentials()?;
            }
            accounts::moderate(cx, from, person, action)
        }
        PlayerOrder::Kick => store::once_audited(cx, from, move |cx| {
            let was_online = cx.presence().get(user).is_some() || cx.rooms().has_seat(user);
            sessions::expel(cx, user, LogoutReason::Kicked);
            if was_online {
                bans::bar(cx, user, Place::Server);
            }
            reply(Reply::Kicked { was_online })
        }),
        PlayerOrder::ResetDevice => {
            store::ask(cx, from, query::ResetDevice(person.name.clone()), |_, is_found| {
                Refusal::NoDevice.unless(is_found).and(DONE)
            })
        }
        PlayerOrder::VoidMatches => {
            results::judge(cx, from, by, JudgeCommand::VoidMatchesOf(UserKey::Id(user)))
        }
        PlayerOrder::SetPassword(password) => {
            account.check_may_have_credentials()?;
            accounts::set_password(cx, from, &account, password, None, |_| DONE)
        }
        PlayerOrder::Export => store::fetch(cx, from, query::ExportAccount(user), Reply::Document),
        PlayerOrder::Erase => accounts::erase(cx, from, person.clone()),
    }
}

fn describe(cx: &mut impl Scope, from: Caller, user: UserId, conduct: Conduct) -> Outcome {
    auth::with_account(cx, from, UserKey::Id(user), move |cx, Account { played, .. }| {
        store::ask(cx, from, query::Summarise(vec![user]), move |cx, mut found| {
            let (summary, present) = (found.pop().ok_or(Refusal::NoUser)?, cx.presence().get(user));
            let connections = present.into_iter().flat_map(|user| &user.connections);
            let connections =
                connections.map(|(from, own)| (own.game, own.name.clone(), from.address));
            let party = present.and_then(|_| parties::party_of(cx, user).ok());
            let lobby = present.and_then(|_| lobbies::lobby_of(cx, user).ok());
            let advert = cx.adverts().lobby_of(user).map(|number| (AdvertView::GAME, number));
            reply(Reply::Player(Box::new(PlayerDetails {
                summary: PlayerSummary { is_online: cx.presence().is_reachable(user), ..summary },
                played,
                connections: connections.collect(),
                party: party.map(|party| party.members.clone()).unwrap_or_default(),
                lobby: lobby.map(|own| (own.game, own.id.number())).or(advert),
                is_queued: cx.matchmaking().is_searching(user),
                ratings: cx.ratings().of(user),
                conduct,
            })))
        })
    })
}
