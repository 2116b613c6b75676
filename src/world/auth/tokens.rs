//! Tokens stand in for a password. They are random, so a fast hash is enough to store them.

use std::net::IpAddr;
use std::time::Duration;

use muster_model::{
    Account, Caller, CodeHash, ExternalLogin, ExternalPlayer, Password, Refusal, Reply, Secret,
    StoredToken, Token, UserKey, query,
};

use super::{Scope, begin_attempt, name_attempt, passwords};
use crate::context::{Outcome, reply};
use crate::{bans, store};

const LIFE: Duration = Duration::from_hours(31 * 24);
const CODE_CHARACTERS: usize = 255;
const AGENT_BYTES_MAX: usize = 128;

pub fn issue_token(
    cx: &mut impl Scope,
    from: Caller,
    user: UserKey,
    password: Password,
    mut agent: String,
) -> Outcome {
    begin_attempt(cx, from, "token request");
    agent.truncate(agent.floor_char_boundary(AGENT_BYTES_MAX));
    passwords::authenticate(cx, from, user, password, move |cx, account| {
        bans::check_account(cx, from, &account, None)?;
        let (plain, token) = new_token(cx, from);
        let Account { person, password_hash, .. } = account;
        let creation = query::CreateToken { user: person.id, password_hash, token, agent };
        store::ask(cx, from, creation, move |_, is_created| {
            Refusal::WrongPassword.unless(is_created)?;
            reply(Reply::Token { owner: person, token: plain })
        })
    })
}

/// `address` is the player's. Without it, the token counts as issued to the caller.
pub fn issue_external_token(
    cx: &mut impl Scope,
    from: Caller,
    mut login: ExternalLogin,
    address: Option<IpAddr>,
) -> Outcome {
    login.check_id()?;
    // The name is likely the player's own choice. The account then gets the default one.
    login.name.take_if(|name| cx.rules().accounts.names.problem(name).is_some());
    let holder = Caller { address: address.map_or(from.address, |own| own.to_canonical()), ..from };
    let (plain, token) = new_token(cx, holder);
    let opening = query::OpenExternal { login, uuid: cx.random_uuid(), token, now: cx.clock() };
    store::ask(cx, from, opening, |_, account| {
        let Account { person, external_id, .. } = account?;
        reply(Reply::ExternalToken { owner: ExternalPlayer { person, external_id }, token: plain })
    })
}

pub fn renew_token(cx: &mut impl Scope, from: Caller, code: &Secret, renewal: &Secret) -> Outcome {
    let (plain, token) = new_token(cx, from);
    let query::FindToken { code, now, address } = find_token(cx, from, code.hash());
    let renewal = query::RenewToken { code, renewal: renewal.hash(), now, address, token };
    store::ask(cx, from, renewal, |_, owner| {
        reply(Reply::Token { owner: owner.ok_or(Refusal::BadToken)?.person, token: plain })
    })
}

/// Goes on with the owner of the token or pass that has this hash.
pub fn check_code<W: Scope>(
    cx: &mut W,
    from: Caller,
    code: CodeHash,
    then: impl FnOnce(&mut W, Account) -> Outcome + 'static,
) -> Outcome {
    let search = find_token(cx, from, code);
    store::ask(cx, from, search, move |cx, owner| {
        let owner = owner.ok_or(Refusal::BadToken)?;
        name_attempt(cx, from, &owner.person);
        then(cx, owner)
    })
}

pub fn find_token(cx: &impl Scope, from: Caller, code: CodeHash) -> query::FindToken {
    let address = cx.rules().tokens_keep_address.then_some(from.address);
    query::FindToken { code, now: cx.clock(), address }
}

fn new_token(cx: &mut impl Scope, Caller { address, .. }: Caller) -> (Token, StoredToken) {
    let [code, renewal] = [(); 2].map(|()| cx.random_secret(CODE_CHARACTERS));
    let expires_at = cx.clock() + LIFE;
    let stored = StoredToken { code: code.hash(), renewal: renewal.hash(), address, expires_at };
    (Token { code, renewal, expires_at }, stored)
}
