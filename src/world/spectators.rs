//! Who may watch: spectators' passes and guests' keys.

use std::time::Duration;

use muster_model::{
    Account, Caller, Refusal, Reply, Role, Roles, Secret, Spectator, SpectatorAdminCommand,
    SpectatorCommand, StoredToken, UserKey, query,
};

use crate::auth::{PassKind, Scope};
use crate::context::{DONE, Outcome, reply};
use crate::{auth, bans, recordings, store};

const PASS_LIFE: Duration = Duration::from_hours(14 * 24);

pub fn run<W: Scope>(cx: &mut W, from: Caller, command: SpectatorCommand) -> Outcome {
    let issue =
        move |cx: &mut W, owner| auth::issue_pass(cx, from, owner, PassKind::Spectator, PASS_LIFE);
    match command {
        SpectatorCommand::SignIn(user, password) => {
            auth::begin_attempt(cx, from, "spectator's sign-in");
            auth::authenticate(cx, from, user, password, issue)
        }
        SpectatorCommand::Exchange(token) => auth::check_code(cx, from, token.hash(), issue),
        SpectatorCommand::Renew(pass) => extend_pass(cx, from, pass),
        SpectatorCommand::Identify(code) => identify(cx, from, code, PassKind::Spectator),
        SpectatorCommand::SignOut(passes) => revoke_passes(cx, from, passes),
        SpectatorCommand::Search(search) => recordings::find(cx, from, search),
        SpectatorCommand::Administer(pass, command) => {
            auth::check_code(cx, from, PassKind::Spectator.hash(&pass), move |cx, account| {
                bans::check_account(cx, from, &account, None)?;
                Refusal::BadToken.unless(account.roles.has(Role::Admin))?;
                administer(cx, from, &account, command)
            })
        }
    }
}

fn extend_pass(cx: &mut impl Scope, from: Caller, pass: Secret) -> Outcome {
    let code = PassKind::Spectator.hash(&pass);
    auth::check_code(cx, from, code, move |cx, account| {
        bans::check_account(cx, from, &account, None)?;
        let (now, expires_at) = (cx.clock(), cx.clock() + PASS_LIFE);
        let token = StoredToken { code, renewal: code, address: from.address, expires_at };
        let renewal = query::RenewToken { code, renewal: code, now, address: None, token };
        store::ask(cx, from, renewal, move |_, owner| {
            let holder = owner.ok_or(Refusal::BadToken)?.into();
            reply(Reply::Pass { holder, code: pass, expires_at })
        })
    })
}

fn revoke_passes(cx: &mut impl Scope, from: Caller, mut passes: Vec<Secret>) -> Outcome {
    let Some(pass) = passes.pop() else { return DONE };
    let deletion = query::DeleteToken(PassKind::Spectator.hash(&pass));
    store::ask(cx, from, deletion, move |cx, ()| revoke_passes(cx, from, passes))
}

/// A code that is no spectator's pass is tried as a guest's key.
fn identify(cx: &mut impl Scope, from: Caller, code: Secret, kind: PassKind) -> Outcome {
    store::ask(cx, from, auth::find_token(cx, from, kind.hash(&code)), move |cx, owner| {
        let is_guest = kind == PassKind::GuestKey;
        if owner.is_none() && !is_guest {
            return identify(cx, from, code, PassKind::GuestKey);
        }
        let account = owner.ok_or(Refusal::BadToken)?;
        bans::check_account(cx, from, &account, None)?;
        let roles = if is_guest { Roles::default() } else { account.roles };
        reply(Reply::Spectator(Spectator { person: account.person, roles, is_guest }))
    })
}

fn administer(
    cx: &mut impl Scope,
    from: Caller,
    admin: &Account,
    command: SpectatorAdminCommand,
) -> Outcome {
    match command {
        SpectatorAdminCommand::Invite(key) => {
            store::save(cx, query::DeleteToken(PassKind::GuestKey.hash(&key)));
            let creation = PassKind::GuestKey.creation(from, admin, &key, cx.clock() + PASS_LIFE);
            store::ask(cx, from, creation, |_, is_made| Refusal::BadToken.unless(is_made).and(DONE))
        }
        SpectatorAdminCommand::FindUser(name) => {
            auth::with_account(cx, from, UserKey::Name(name), |_, account| {
                reply(Reply::Spectator(account.into()))
            })
        }
    }
}
