//! `REGISTER`, `LOGIN` and the login burst.

use std::fmt::Write;
use std::time::Duration;

use super::session::{Handled, Malformed, Talk};
use super::text::{Handle, NAME_BYTES_MAX, Sentence, Word, is_name_character};
use crate::domain::{
    ClientInfo, Command, Field, Identity, Password, Problem, Refusal, Reply, UserKey,
};

const CLIENT_NAME_BYTES_MAX: usize = 64;
/// A digest has 24. The bound keeps the login queue small.
const PASSWORD_BYTES_MAX: usize = 256;

pub fn register(talk: &mut Talk, arguments: &str) -> Handled {
    let (name, password, email) = match Vec::from_iter(arguments.split_ascii_whitespace())[..] {
        [_, password, ..] if password.len() > PASSWORD_BYTES_MAX => return Err(Malformed),
        [name, password] => (name, password, None),
        [name, password, email] => (name, password, Some(email.to_owned())),
        _ => return Err(Malformed),
    };
    let deny =
        |talk: &mut Talk, reason: &str| talk.say(format_args!("REGISTRATIONDENIED {reason}"));
    if name.chars().count() > NAME_BYTES_MAX {
        deny(talk, "Max length 20 characters");
    } else if !name.chars().all(is_name_character) {
        deny(talk, "Invalid characters in name (only a-z, A-Z, 0-9, [, ] and _ allowed)");
    } else {
        let (name, password) = (name.to_owned(), Password::from_digest(password));
        talk.ask(Command::Register { name, email, password }, move |talk, result| match result {
            Ok(_) => talk.say(format_args!("REGISTRATIONACCEPTED")),
            Err(Refusal::Invalid(problems)) => match problems.first() {
                Some((Field::Name, _)) => deny(talk, "Username already taken"),
                Some((_, Problem::Taken)) => deny(talk, "Email already attached to a user"),
                _ => deny(talk, "invalid email"),
            },
            Err(other) => deny(talk, &other.to_string()),
        });
    }
    Ok(())
}

/// `name password cpu localIP {client name}[\t{machine id}[\t{flags}]]`
pub fn log_in(talk: &mut Talk, arguments: &str) {
    let head = arguments.split('\t').next().unwrap_or_default();
    let (name, password, client) = match Vec::from_iter(head.splitn(5, ' '))[..] {
        [name, password, _, _, client] if password.len() <= PASSWORD_BYTES_MAX => {
            (String::from_iter(name.chars().take(2 * NAME_BYTES_MAX)), password, client)
        }
        _ => return talk.say(format_args!("DENIED Invalid details format")),
    };
    let (user, password) = (UserKey::Name(name.clone()), Password::from_digest(password));
    talk.ask(
        Command::LogIn { user, password, client: client_info(client) },
        move |talk, result| {
            let reason = match result {
                Ok(Reply::LoggedIn(person)) => return write_burst(talk, &person),
                Ok(_) => return,
                Err(Refusal::NoUser) => format!("No user found for '{}'", Word(&name)),
                Err(Refusal::NameCase(person)) => {
                    format!("Username is case sensitive, try '{}'", Handle(&person))
                }
                Err(Refusal::TooManyAttempts) => {
                    "Flood protection - Please wait 20 seconds and try again".to_owned()
                }
                Err(other) => other.to_string(),
            };
            talk.say(format_args!("DENIED {reason}"));
        },
    );
}

fn client_info(name: &str) -> ClientInfo {
    let name = name[..name.floor_char_boundary(CLIENT_NAME_BYTES_MAX)].trim().to_owned();
    ClientInfo { name, is_exclusive: true, grace: Duration::ZERO }
}

/// The roster is as the home had it at this reply, so live events follow on without a gap.
fn write_burst(talk: &mut Talk, user: &Identity) {
    let mut lines = format!("ACCEPTED {}\n", Handle(user));
    for line in talk.spring.settings.motd.lines().filter(|line| !line.trim().is_empty()) {
        _ = writeln!(lines, "MOTD {}", Sentence(line));
    }
    talk.spring.roster.write_burst(&mut lines);
    lines.push_str("LOGININFOEND\n");
    talk.context.io.streams.allow(talk.client.link.stream, lines.len());
    talk.write(&lines);
    talk.client.session.bulletin_position = Some(talk.spring.bulletin.end());
}
