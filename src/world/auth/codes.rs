//! Makes one-time codes, and emails those that verify an address.

use std::time::Duration;

use muster_model::query::{self, EmailCodeVerdict};
use muster_model::{
    CodePurpose, Email, EmailContent, Output, Person, Refusal, Secret, StoredCode, check_details,
};

use super::Scope;
use crate::{store, throttle};

/// Charged whether or not an email goes out, so that the sender's allowance tells nothing.
const EMAIL_COST: Duration = Duration::from_secs(5);

pub fn new_code(cx: &mut impl Scope, purpose: CodePurpose) -> (Secret, StoredCode) {
    let letters = std::iter::repeat_with(|| cx.random_choice(StoredCode::ALPHABET).copied());
    let text = Secret::new(String::from_iter(
        letters.flatten().take(StoredCode::CHARACTERS).map(char::from),
    ));
    let stored = StoredCode { purpose, hash: StoredCode::hash_of(&text), issued_at: cx.clock() };
    (text, stored)
}

/// For a code that is stored after its command has been answered.
pub fn new_emailed_code(
    cx: &mut impl Scope,
    purpose: CodePurpose,
) -> Result<(Secret, StoredCode), Refusal> {
    Refusal::Busy.unless(!cx.store().is_busy())?;
    throttle::add_cost(cx, EMAIL_COST);
    Ok(new_code(cx, purpose))
}

/// Only the address's reader learns whether another account has it.
pub fn send_verification(cx: &mut impl Scope, user: Person, to: String) -> Result<(), Refusal> {
    check_details(None, Some(&to), &[])?;
    let (text, code) = new_emailed_code(cx, CodePurpose::VerifyEmail)?;
    store::submit(
        cx,
        query::IssueEmailCode { user: user.id, email: to.clone(), code },
        move |cx, verdict| {
            let (account, content) = match verdict {
                Ok(EmailCodeVerdict::Issued) => (user, EmailContent::Verification(text)),
                Ok(EmailCodeVerdict::Taken(owner)) => (owner, EmailContent::AddressInUse),
                Ok(EmailCodeVerdict::TooMany) | Err(_) => return,
            };
            cx.output(Output::Email(Email { to, name: account.name.clone(), content }));
        },
    );
    Ok(())
}
