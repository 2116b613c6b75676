//! Resets forgotten passwords, and verifies email addresses.

use muster_model::{
    Account, Caller, CodePurpose, Credential, Email, EmailContent, Output, Password,
    RecoveryCommand, Refusal, Reply, Secret, StoredCode, UserKey, check_details, query,
};

use crate::context::{DONE, Outcome, reply};
use crate::sessions::Scope;
use crate::{accounts, auth, bans, store};

const PASSWORD_CHARACTERS: usize = 16;

pub fn run<W: Scope>(cx: &mut W, from: Caller, command: RecoveryCommand) -> Outcome {
    match command {
        RecoveryCommand::GetTerms => reply(Reply::Terms(cx.rules().accounts.terms.clone())),
        RecoveryCommand::RequestReset { email } => request_reset(cx, email),
        RecoveryCommand::Reset { user, code, password } => reset(cx, from, user, &code, password),
        RecoveryCommand::VerifyEmail(code) => {
            let user = cx.presence().user_behind(from).ok();
            let verification =
                query::VerifyEmail { user, code: StoredCode::hash_of(&code), now: cx.clock() };
            store::ask(cx, from, verification, |_, email| reply(Reply::EmailVerified(email?)))
        }
        RecoveryCommand::ResendVerification { credential, email } => {
            Refusal::NoVerification.unless(cx.rules().accounts.sends_email())?;
            let resend = move |cx: &mut W, account: Account| {
                bans::check_account(cx, from, &account, None)?;
                // A token must not be enough to move an account that is in use to another address.
                let email =
                    email.filter(|_| auth::awaits_verification(cx, &account)).or(account.email);
                let email = email.filter(|_| !account.owns_email).ok_or(Refusal::NoChanges)?;
                auth::send_verification(cx, account.person, email).and(DONE)
            };
            match credential {
                Credential::Password(user, password) => {
                    auth::authenticate(cx, from, user, password, resend)
                }
                Credential::Token(code) => auth::check_code(cx, from, code.hash(), resend),
                Credential::NameOnly(_) | Credential::Platform(_) => Err(Refusal::NoChanges),
            }
        }
    }
}

/// Replies before the store is asked, so that not even the delay tells whether there is an account.
fn request_reset(cx: &mut impl Scope, email: String) -> Outcome {
    Refusal::NoResetEmail.unless(cx.rules().accounts.sends_email())?;
    check_details(None, Some(&email), &[])?;
    let (text, code) = auth::new_emailed_code(cx, CodePurpose::ResetByEmail)?;
    store::submit(
        cx,
        query::IssueResetCode { user: UserKey::Email(email), code },
        |cx, account| {
            if let Ok(Some(account)) = account {
                send_to_owner(cx, account, EmailContent::ResetCode(text));
            }
        },
    );
    DONE
}

fn reset(
    cx: &mut impl Scope,
    from: Caller,
    user: UserKey,
    code: &Secret,
    chosen: Option<Password>,
) -> Outcome {
    auth::begin_attempt(cx, from, "password reset");
    Refusal::NoResetEmail.unless(chosen.is_some() || cx.rules().accounts.sends_email())?;
    let search = query::FindResetCode { user, code: StoredCode::hash_of(code), now: cx.clock() };
    store::ask(cx, from, search, move |cx, found| {
        let Some((account, false)) = found else { return Err(Refusal::WrongCode) };
        auth::name_attempt(cx, from, &account.person);
        let done = reply(Reply::PasswordReset(account.person.clone()));
        if let Some(password) = chosen {
            return accounts::set_password(cx, from, &account, password, None, |_| done);
        }
        Refusal::NoEmail.unless(account.owns_email)?;
        let text = cx.random_secret(PASSWORD_CHARACTERS);
        accounts::set_password(
            cx,
            from,
            &account.clone(),
            Password::from_plain(text.text()),
            None,
            |cx| {
                send_to_owner(cx, account, EmailContent::NewPassword(text));
                done
            },
        )
    })
}

fn send_to_owner(cx: &mut impl Scope, account: Account, content: EmailContent) {
    if let Some(to) = account.email {
        cx.output(Output::Email(Email { to, name: account.person.name.clone(), content }));
    }
}
