//! The commands by which players change their own password, name and email, or recover an account.

use super::line::{Line, Words};
use super::session::{Connection, Handled, Malformed};
use super::text::{self, Sentence, Word};
use muster_model::{
    AccountCommand, Command, Password, RecoveryCommand, Refusal, Reply, Secret, UserKey,
};

/// A password digest has 24 bytes. The bound keeps the login queue small.
const PASSWORD_BYTES_MAX: usize = 256;

pub fn password(digest: &str) -> Result<Password, Malformed> {
    (digest.len() <= PASSWORD_BYTES_MAX).then(|| Password::from_digest(digest)).ok_or(Malformed)
}

/// Handles the commands that work before login too.
pub fn recovery_command(conn: &mut Connection, line: &Line) -> Option<Handled> {
    let words = &mut Words(line.arguments);
    Some(match line.command {
        "RESETPASSWORDREQUEST" => words.word().map(|email| {
            let request = RecoveryCommand::RequestReset { email: email.to_owned() };
            ask(conn, "RESETPASSWORDREQUEST", Command::Recovery(request))
        }),
        "RESETPASSWORD" => reset_password(conn, words),
        "RESENDVERIFICATION" if conn.user().is_none() => {
            let (login, email) = (conn.client.session.held_login.as_ref()?, words.word().ok());
            let (credential, email) = (login.credential.clone(), email.map(str::to_owned));
            let request = RecoveryCommand::ResendVerification { credential, email };
            ask(conn, "RESENDVERIFICATION", Command::Recovery(request));
            Ok(())
        }
        _ => return None,
    })
}

pub fn command(conn: &mut Connection, line: &Line) -> Option<Handled> {
    let words = &mut Words(line.arguments);
    Some(match line.command {
        "GETUSERINFO" => describe(conn),
        "CHANGEPASSWORD" => change_password(conn, words),
        "RENAMEACCOUNT" => words.rest().map(|name| rename(conn, name)),
        // These ask for no password, and whoever sets the email can then reset the password.
        "CHANGEEMAIL" | "CHANGEEMAILREQUEST" | "RESENDVERIFICATION"
            if conn.client.session.is_by_token =>
        {
            conn.say(format_args!("{}DENIED Log in with your password first", line.command));
            Ok(())
        }
        "CHANGEEMAILREQUEST" => request_code(conn, "CHANGEEMAILREQUEST", words),
        "RESENDVERIFICATION" => request_code(conn, "RESENDVERIFICATION", words),
        "CHANGEEMAIL" => change_email(conn, words),
        _ => return None,
    })
}

/// Answers with `NAMEACCEPTED`, or `NAMEDENIED reason`.
fn ask(conn: &mut Connection, name: &'static str, command: Command) {
    conn.ask(command, move |conn, result| match result {
        Ok(_) => conn.say(format_args!("{name}ACCEPTED")),
        Err(refusal) => deny(conn, name, &refusal),
    });
}

fn deny(conn: &mut Connection, name: &str, refusal: &Refusal) {
    conn.say(format_args!("{name}DENIED {}", Sentence(&refusal.to_string())));
}

fn describe(conn: &mut Connection) -> Handled {
    conn.ask(Command::Account(AccountCommand::Describe), |conn, result| match result {
        Ok(Reply::Details { email, created_at, played }) => {
            conn.say(format_args!("SERVERMSG Registration date: {created_at}"));
            let email = Sentence(email.as_deref().unwrap_or("none"));
            conn.say(format_args!("SERVERMSG Email address: {email}"));
            conn.say(format_args!("SERVERMSG Ingame time: {} minutes", played.as_secs() / 60));
        }
        Ok(_) => {}
        Err(refusal) => conn.complain(&refusal),
    });
    Ok(())
}

fn change_password(conn: &mut Connection, words: &mut Words) -> Handled {
    let (current, new) = (password(words.word()?)?, password(words.word()?)?);
    let change = AccountCommand::ChangePassword { current, new, keeps_own_connection: true };
    conn.ask(Command::Account(change), |conn, result| match result {
        // These are the words of uberserver, which a client may look for.
        Ok(_) => conn.say(format_args!("SERVERMSG Password changed successfully.")),
        Err(refusal) => conn.complain(&refusal),
    });
    Ok(())
}

/// The protocol cannot rename a user who is online, so the connection ends.
fn rename(conn: &mut Connection, name: &str) {
    let refuse = |conn: &mut Connection, why: &str| {
        conn.say(format_args!("SERVERMSG Failed to rename: {}", Sentence(why)))
    };
    if let Some(problem) = text::name_problem(name) {
        return refuse(conn, problem);
    }
    let name = name.to_owned();
    let update = AccountCommand::Update { password: None, name: Some(name.clone()), email: None };
    conn.ask(Command::Account(update), move |conn, result| match result {
        Ok(_) => {
            conn.say(format_args!(
                "SERVERMSG Your account has been renamed to <{name}>. Log in again with that name."
            ));
            conn.client.link.close(conn.context, true);
        }
        Err(refusal) => refuse(conn, &refusal.to_string()),
    });
}

fn request_code(conn: &mut Connection, name: &'static str, words: &mut Words) -> Handled {
    let email = words.word()?.to_owned();
    ask(conn, name, Command::Account(AccountCommand::RequestEmailChange(email)));
    Ok(())
}

/// `email [code]`. A server that sends no email needs no code.
fn change_email(conn: &mut Connection, words: &mut Words) -> Handled {
    let (email, code) = (words.word()?.to_owned(), words.word().unwrap_or_default());
    let command = match conn.spring.sends_email {
        true => Command::Recovery(RecoveryCommand::VerifyEmail(Secret::new(code))),
        false => Command::Account(AccountCommand::Update {
            password: None,
            name: None,
            email: Some(email.clone()),
        }),
    };
    conn.ask(command, move |conn, result| {
        let email = match result {
            Ok(Reply::EmailVerified(verified)) => verified,
            Ok(_) => email,
            Err(refusal) => return deny(conn, "CHANGEEMAIL", &refusal),
        };
        conn.say(format_args!("CHANGEEMAILACCEPTED {}", Word(&email)));
    });
    Ok(())
}

/// `email code [password]`, where a name does for the email.
fn reset_password(conn: &mut Connection, words: &mut Words) -> Handled {
    let (typed, code) = (words.name()?, Secret::new(words.word()?));
    let user = if typed.contains('@') { UserKey::Email(typed.clone()) } else { text::key(&typed) };
    let password = words.word().ok().map(password).transpose()?;
    conn.ask(
        Command::Recovery(RecoveryCommand::Reset { user, code, password }),
        move |conn, result| match result {
            Ok(Reply::PasswordReset(person)) => {
                conn.say(format_args!("RESETPASSWORDACCEPTED {typed} {}", text::handle(&person)))
            }
            Ok(_) => {}
            Err(refusal) => deny(conn, "RESETPASSWORD", &refusal),
        },
    );
    Ok(())
}
