//! Finding a player, and what staff can do about one.

use muster_model::{
    Account, Caller, Conduct, JudgeCommand, LogoutReason, Moderation, PlayerDetails, PlayerOrder,
    PlayerSummary, Principal, Refusal, Reply, UserId, UserKey, fold_case, query,
};
use rustc_hash::FxHashSet;

use crate::context::{DONE, Outcome, reply};
use crate::sessions::Scope;
use crate::{accounts, auth, matchmaking, parties, results, sessions, store};

/// Exact matches come first, and then those who are online. With no text, it finds only those.
pub fn find(cx: &mut impl Scope, from: Caller, text: &str) -> Outcome {
    let (presence, key) = (cx.presence(), fold_case(text));
    let fits = |&user: &UserId| {
        presence.is_reachable(user) && fold_case(&presence.view(user).person.name).contains(&key)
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
    let (person, user) = (&account.person, account.person.id);
    let entry = match &order {
        PlayerOrder::Describe | PlayerOrder::ExplainWait => None,
        // `judge` checks and logs this one, since game clients can order it too.
        PlayerOrder::VoidMatches => None,
        PlayerOrder::Moderate(action) => Some(action.audit_action(cx.clock())),
        PlayerOrder::Kick => Some(("kick", String::new())),
        PlayerOrder::ResetDevice => Some(("reset-device", String::new())),
        PlayerOrder::SetPassword(_) => Some(("set-password", String::new())),
        PlayerOrder::Export => Some(("export-account", String::new())),
        PlayerOrder::Erase => Some(("erase", String::new())),
    };
    if let Some((action, details)) = entry {
        by.check_may_act_on(&account)?;
        store::audit(cx, from, &by, action, Some(user), details);
    }
    match order {
        PlayerOrder::Describe => {
            store::ask(cx, from, query::ReadConduct(user), move |cx, conduct| {
                describe(cx, from, user, conduct)
            })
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
            reply(Reply::Kicked { was_online })
        }),
        PlayerOrder::ResetDevice => {
            store::ask(cx, from, query::ResetDevice(person.name.clone()), |_, is_found| {
                Refusal::NoUser.unless(is_found).and(DONE)
            })
        }
        PlayerOrder::VoidMatches => {
            results::judge(cx, from, by, JudgeCommand::VoidMatchesOf(UserKey::Id(user)))
        }
        PlayerOrder::SetPassword(password) => {
            account.check_may_have_credentials()?;
            accounts::set_password(cx, from, user, password)
        }
        PlayerOrder::Export => store::fetch(cx, from, query::ExportAccount(user), Reply::Document),
        PlayerOrder::Erase => accounts::erase(cx, from, user),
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
            reply(Reply::Player(Box::new(PlayerDetails {
                summary: PlayerSummary { is_online: cx.presence().is_reachable(user), ..summary },
                played,
                connections: connections.collect(),
                party: party.map(|party| party.members.clone()).unwrap_or_default(),
                lobby: present.and_then(|user| user.view.lobby),
                is_queued: cx.matchmaking().is_searching(user),
                ratings: cx.ratings().of(user),
                conduct,
            })))
        })
    })
}
