//! Finding a player, and what staff can do about one.

use muster_model::{
    Account, Caller, Conduct, JudgeCommand, LogoutReason, Moderation, PlayerDetails, PlayerOrder,
    PlayerSummary, Principal, Refusal, Reply, UserId, UserKey, query,
};

use crate::context::{DONE, Outcome, reply};
use crate::sessions::Scope;
use crate::{accounts, auth, matchmaking, parties, results, sessions, store};

/// With no text, it finds some who are online.
pub fn find<W: Scope>(cx: &mut W, from: Caller, text: &str) -> Outcome {
    let show = |cx: &mut W, mut found: Vec<PlayerSummary>| {
        found
            .iter_mut()
            .for_each(|one| one.is_online = cx.presence().is_reachable(one.account.person.id));
        reply(Reply::Players(found))
    };
    if !text.is_empty() {
        return store::ask(cx, from, query::SearchAccounts(text.to_owned()), show);
    }
    let online = cx.presence().ids().take(PlayerSummary::FOUND_MAX).collect();
    store::ask(cx, from, query::Summarise(online), show)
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
            sessions::expel(cx, user, LogoutReason::Kicked);
            DONE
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
