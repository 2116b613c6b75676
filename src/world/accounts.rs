//! What an account's owner, or staff, may read and change about it. A change takes effect at once,
//! on every protocol.

use muster_model::query::PasswordChange;
use muster_model::{
    Account, AccountCommand, Announcement, Caller, ConnectionId, Field, JsonObject, LogoutReason,
    Moderation, Password, Person, Refusal, Reply, Timestamp, UserId, UserKey, check_details, query,
};

use crate::context::{DONE, Outcome, reply};
use crate::sessions::Scope;
use crate::{auth, chat, matchmaking, presence, profiles, ratings, rooms, sessions, store};

const PEOPLE_PER_QUERY_MAX: usize = 1000;

pub fn run<W: Scope>(cx: &mut W, from: Caller, user: UserId, command: AccountCommand) -> Outcome {
    let own = UserKey::Id(user);
    match command {
        AccountCommand::Describe => auth::with_account(cx, from, own, |_, account| {
            let Account { email, created_at, played, .. } = account;
            reply(Reply::Details { email, created_at, played })
        }),
        AccountCommand::Update { password, name, email } => {
            let update = move |cx: &mut W, account| update(cx, from, account, name, email);
            match password {
                Some(password) => auth::authenticate(cx, from, own, password, update),
                None => auth::with_account(cx, from, own, update),
            }
        }
        AccountCommand::RequestEmailChange(email) => {
            Refusal::NoVerification.unless(cx.rules().accounts.sends_email())?;
            auth::with_account(cx, from, own, move |cx, account| {
                update(cx, from, account, None, Some(email))
            })
        }
        AccountCommand::ChangePassword { current, new, keeps_own_connection } => {
            auth::authenticate_or_recover(cx, from, own, current, move |cx, account, _| {
                let kept = keeps_own_connection.then_some(from.connection);
                set_password(cx, from, &account, new, kept, |_| DONE)
            })
        }
        AccountCommand::RevokeTokens => revoke(cx, from, user, None, None, |_| DONE),
        AccountCommand::FindPeople(keys) => {
            Refusal::TooLarge.unless(keys.len() <= PEOPLE_PER_QUERY_MAX)?;
            store::fetch(cx, from, query::FindPeople(keys), Reply::People)
        }
        AccountCommand::GetSettings => merge_settings(cx, from, user, None),
        AccountCommand::MergeSettings(patch) => merge_settings(cx, from, user, Some(patch)),
    }
}

fn update<W: Scope>(
    cx: &mut W,
    from: Caller,
    account: Account,
    name: Option<String>,
    email: Option<String>,
) -> Outcome {
    account.check_may_have_credentials()?;
    // A name from before today's rules stays good for as long as it is kept.
    let name = name.filter(|name| *name != account.person.name);
    let email = email.filter(|email| !account.owns_email || Some(email) != account.email.as_ref());
    let problem = name.as_ref().and_then(|name| cx.rules().accounts.names.problem(name));
    check_details(name.as_deref(), email.as_deref(), &[(Field::Name, problem)])?;
    let change_email = move |cx: &mut W, person: Person| match email {
        None => DONE,
        Some(email) if cx.rules().accounts.sends_email() => {
            auth::send_verification(cx, person, email).and(DONE)
        }
        Some(email) => {
            store::ask(cx, from, query::SetEmail { user: person.id, email }, |_, ()| DONE)
        }
    };
    let Some(name) = name else { return change_email(cx, account.person) };
    Refusal::Muted { until: account.muted_until }.unless(account.muted_until <= cx.clock())?;
    rename(cx, from, account.person.id, name, false, change_email)
}

pub fn rename<W: Scope>(
    cx: &mut W,
    from: Caller,
    user: UserId,
    name: String,
    is_by_staff: bool,
    then: impl FnOnce(&mut W, Person) -> Outcome + 'static,
) -> Outcome {
    store::ask(
        cx,
        from,
        query::Rename { user, name, is_by_staff, now: cx.clock() },
        move |cx, person| {
            let person = person?;
            presence::correct_view(cx, user, |view| view.person = person.clone());
            rooms::rename(cx, &person);
            matchmaking::rename(cx, &person);
            then(cx, person)
        },
    )
}

/// Also deletes the user's tokens and codes, and closes their connections but for `kept`.
pub fn set_password<W: Scope>(
    cx: &mut W,
    from: Caller,
    account: &Account,
    new: Password,
    kept: Option<ConnectionId>,
    then: impl FnOnce(&mut W) -> Outcome + 'static,
) -> Outcome {
    Field::Password.refuse(new.problem())?;
    let (user, old) = (account.person.id, account.password_hash.clone());
    auth::hash_password(cx, from, new, move |cx, new| {
        revoke(cx, from, user, Some(PasswordChange { old, new }), kept, then)
    })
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
            ratings::set_banned(cx, user, account.banned_until == Timestamp::NEVER);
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
pub fn erase(cx: &mut impl Scope, from: Caller, person: Person) -> Outcome {
    let user = person.id;
    sessions::expel(cx, user, LogoutReason::Banned);
    let erasure = query::Erase { user, uuid: cx.random_uuid(), now: cx.clock() };
    store::ask(cx, from, erasure, move |cx, erased| {
        sessions::expel(cx, user, LogoutReason::Banned);
        rooms::rename(cx, &erased);
        matchmaking::rename(cx, &erased);
        cx.announce(Announcement::Erased(erased));
        profiles::forget(cx, user);
        ratings::erase(cx, user);
        chat::forget_lines_of(cx, &person);
        chat::reload_topics(cx);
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

fn revoke<W: Scope>(
    cx: &mut W,
    from: Caller,
    user: UserId,
    change: Option<PasswordChange>,
    kept: Option<ConnectionId>,
    then: impl FnOnce(&mut W) -> Outcome + 'static,
) -> Outcome {
    store::ask(cx, from, query::Revoke { user, change }, move |cx, is_done| {
        Refusal::WrongPassword.unless(is_done)?;
        sessions::dismiss(cx, user, LogoutReason::Revoked, |_, connection, _| {
            Some(connection) != kept
        });
        cx.announce(Announcement::AccessChanged { user, is_kicked: false });
        then(cx)
    })
}
