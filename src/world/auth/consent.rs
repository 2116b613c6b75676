//! Holds a login back until the terms of use are accepted and the email address is verified.

use muster_model::{
    Account, Caller, Consent, EmailTrust, Refusal, Role, Secret, StoredCode, UserKey, query,
};

use super::{Scope, with_account};
use crate::context::Outcome;
use crate::store;

/// Programs cannot read terms or email, and a studio's service has its own.
fn is_exempt(account: &Account) -> bool {
    account.roles.has(Role::Bot)
        || account.roles.has(Role::Service)
        || account.external_id.is_some()
}

/// Whether the account can do nothing until its email address is verified.
pub fn awaits_verification(cx: &impl Scope, account: &Account) -> bool {
    let is_required = cx.rules().accounts.email_trust == EmailTrust::MustVerify;
    is_required && account.must_verify_email && !is_exempt(account)
}

/// For the ways in that are no login, and so have no step at which to give a code.
pub fn check_verified(cx: &impl Scope, account: &Account) -> Result<(), Refusal> {
    Refusal::NeedsConsent { terms: None, needs_code: true }
        .unless(!awaits_verification(cx, account))
}

/// Goes on with `then` if nothing is owed, or if `consent` gives all that is.
pub fn check_consent<W: Scope>(
    cx: &mut W,
    from: Caller,
    account: Account,
    consent: Option<Consent>,
    then: impl FnOnce(&mut W, Account) -> Outcome + 'static,
) -> Outcome {
    let (rules, user) = (&cx.rules().accounts, account.person.id);
    // New terms must not keep a player who has dropped from their lobby or their match.
    let is_asked = !is_exempt(&account) && cx.presence().get(user).is_none();
    let terms =
        rules.terms.clone().filter(|_| is_asked).map(|text| (Secret::new(&*text).hash(), text));
    let (hash, terms) = terms.filter(|own| account.accepted_terms != Some(own.0)).unzip();
    let needs_code = awaits_verification(cx, &account);
    if terms.is_none() && !needs_code {
        return then(cx, account);
    }
    let owed = Refusal::NeedsConsent { terms, needs_code };
    let Consent { email_code } = consent.ok_or(owed.clone())?;
    let code = email_code.filter(|_| needs_code);
    owed.unless(code.is_some() == needs_code)?;
    hash.into_iter().for_each(|terms| store::save(cx, query::AcceptTerms { user, terms }));
    let Some(code) = code else { return then(cx, account) };
    let verification =
        query::VerifyEmail { user: Some(user), code: StoredCode::hash_of(&code), now: cx.clock() };
    store::ask(cx, from, verification, move |cx, verdict| {
        verdict?;
        with_account(cx, from, UserKey::Id(user), move |cx, latest| {
            // The password may have changed meanwhile.
            Refusal::WrongPassword.unless(latest.password_hash == account.password_hash)?;
            then(cx, latest)
        })
    })
}
