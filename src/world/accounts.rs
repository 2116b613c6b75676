//! What an account's owner, or staff, may read and change about it. A change takes effect at once,
//! on every protocol.

use muster_model::{
    Account, AccountCommand, Announcement, Caller, Field, JsonObject, LogoutReason, Moderation,
    Password, Person, Refusal, Reply, Secret, UserId, UserKey, check_fields, query,
};

use crate::context::{DONE, Outcome, reply};
use crate::sessions::Scope;
use crate::{auth, matchmaking, presence, profiles, ratings, rooms, sessions, store};

const PEOPLE_PER_QUERY_MAX: usize = 1000;

pub fn run(cx: &mut impl Scope, from: Caller, user: UserId, command: AccountCommand) -> Outcome {
    let own = UserKey::Id(user);
    match command {
        AccountCommand::Describe => auth::with_account(cx, from, own, |_, account| {
            let Account { email, created_at, played, .. } = account;
            reply(Reply::Details { email, created_at, played })
        }),
        AccountCommand::Update { password, name, email } => {
            auth::authenticate(cx, from, own, password, move |cx, account| {
                let (own_name, email) = (&account.person.name, email.or(account.email));
                // A name from before today's rules stays good for as long as it is kept.
                let name = name.filter(|name| name != own_name);
                check_fields(name.as_deref(), email.as_deref(), None, &[])?;
                let name = name.unwrap_or_else(|| own_name.clone());
                store::ask(cx, from, query::SetDetails { user, name, email }, move |cx, person| {
                    let person = person.map_err(Refusal::taken)?;
                    presence::correct_view(cx, user, |view| view.person = person);
                    DONE
                })
            })
        }
        AccountCommand::ChangePassword { current, new } => {
            auth::authenticate(cx, from, own, current, move |cx, _| {
                set_password(cx, from, user, new)
            })
        }
        AccountCommand::RevokeTokens => revoke(cx, from, user, None),
        AccountCommand::FindPeople(keys) => {
            Refusal::TooLarge.unless(keys.len() <= PEOPLE_PER_QUERY_MAX)?;
            store::fetch(cx, from, query::FindPeople(keys), Reply::People)
        }
        AccountCommand::GetSettings => merge_settings(cx, from, user, None),
        AccountCommand::MergeSettings(patch) => merge_settings(cx, from, user, Some(patch)),
    }
}

/// Also deletes the user's tokens and closes their connections.
pub fn set_password(cx: &mut impl Scope, from: Caller, user: UserId, new: Password) -> Outcome {
    Field::Password.refuse(new.problem())?;
    auth::hash_password(cx, from, new, move |cx, hash| revoke(cx, from, user, Some(hash)))
}

pub fn moderate(cx: &mut impl Scope, from: Caller, person: &Person, action: Moderation) -> Outcome {
    action.check()?;
    store::ask(
        cx,
        from,
        query::Moderate { name: person.name.clone(), action, now: cx.clock() },
        |cx, account| {
            let account = account?;
            let user = account.person.id;
            profiles::forget(cx, user);
            presence::apply_moderation(cx, &account);
            match account.check_ban(cx.clock()) {
                Ok(()) => cx.announce(Announcement::AccessChanged { user, is_kicked: false }),
                Err(_) => sessions::expel(cx, user, LogoutReason::Banned),
            }
            DONE
        },
    )
}

/// The user is expelled first, so that nothing of theirs is written afterwards, and again in case
/// they were just logging in.
pub fn erase(cx: &mut impl Scope, from: Caller, user: UserId) -> Outcome {
    sessions::expel(cx, user, LogoutReason::Banned);
    let erasure = query::Erase { user, uuid: cx.random_uuid(), now: cx.clock() };
    store::ask(cx, from, erasure, move |cx, erased| {
        sessions::expel(cx, user, LogoutReason::Banned);
        rooms::rename(cx, &erased);
        matchmaking::rename(cx, &erased);
        cx.announce(Announcement::Erased(erased));
        profiles::forget(cx, user);
        ratings::erase(cx, user);
        DONE
    })
}

fn merge_settings(
    cx: &mut impl Scope,
    from: Caller,
    user: UserId,
    patch: Option<JsonObject>,
) -> Outcome {
    store::ask(cx, from, query::Settings { user, patch }, |_, all| reply(Reply::Settings(all?)))
}

fn revoke(
    cx: &mut impl Scope,
    from: Caller,
    user: UserId,
    password_hash: Option<Secret>,
) -> Outcome {
    store::ask(cx, from, query::Revoke { user, password_hash }, move |cx, ()| {
        sessions::dismiss(cx, user, LogoutReason::Revoked, |_, _| true);
        cx.announce(Announcement::AccessChanged { user, is_kicked: false });
        DONE
    })
}
