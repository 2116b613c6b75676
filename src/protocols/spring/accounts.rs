//! Registration, logins, tokens, and the burst of state that follows a login.

use std::fmt::Write;
use std::time::Duration;

use super::line::{Line, Words};
use super::session::{Connection, Handled, Malformed};
use super::text::{self, NAME_BYTES_MAX, Sentence, Word, is_name_character};
use muster_model::{
    AccountCommand, Capabilities, ClientInfo, Command, Credential, Field, Game, Password, Problem,
    Refusal, Reply, Secret, UserId, UserKey,
};

/// A password digest has 24 bytes. The bound keeps the login queue small.
const PASSWORD_BYTES_MAX: usize = 256;
const BAD_LOGIN: &str = "DENIED Invalid details format";

/// Handles the commands that work before login.
pub fn command(conn: &mut Connection, line: &Line) -> Option<Handled> {
    match line.command {
        "REGISTER" => return Some(register(conn, line.arguments)),
        "LOGIN" => log_in(conn, line.arguments),
        "c.user.login" => log_in_by_token(conn, line.arguments),
        "c.user.get_token_by_email" => {
            issue_token(conn, line, |email| UserKey::Email(email.to_owned()))
        }
        "c.user.get_token_by_name" => issue_token(conn, line, text::key),
        _ => return None,
    }
    Some(Ok(()))
}

fn register(conn: &mut Connection, arguments: &str) -> Handled {
    let (name, password, email) = match Vec::from_iter(arguments.split_ascii_whitespace())[..] {
        [_, password, ..] if password.len() > PASSWORD_BYTES_MAX => return Err(Malformed),
        [name, password] => (name, password, None),
        [name, password, email] => (name, password, Some(email.to_owned())),
        _ => return Err(Malformed),
    };
    let deny =
        |conn: &mut Connection, reason: &str| conn.say(format_args!("REGISTRATIONDENIED {reason}"));
    if name.chars().count() > NAME_BYTES_MAX {
        deny(conn, "Max length 20 characters");
    } else if !name.chars().all(is_name_character) {
        deny(conn, "Invalid characters in name (only a-z, A-Z, 0-9, [, ] and _ allowed)");
    } else if text::is_reserved(name) {
        deny(conn, "Username already taken");
    } else {
        let (name, password) = (name.to_owned(), Password::from_digest(password));
        conn.ask(Command::Register { name, email, password }, move |conn, result| match result {
            Ok(_) => conn.say(format_args!("REGISTRATIONACCEPTED")),
            Err(Refusal::Invalid(problems)) => match problems.first() {
                Some((Field::Name, _)) => deny(conn, "Username already taken"),
                Some((_, Problem::Taken)) => deny(conn, "Email already attached to a user"),
                _ => deny(conn, "invalid email"),
            },
            Err(other) => deny(conn, &other.to_string()),
        });
    }
    Ok(())
}

/// `name password cpu localIP {client name}[\t{machine id}[\t{flags}]]`
fn log_in(conn: &mut Connection, arguments: &str) {
    let words = &mut Words(arguments);
    let (Ok(name), Ok(password), Ok(_cpu), Ok(lan_address), Ok(rest)) =
        (words.word(), words.word(), words.word(), words.word(), words.rest())
    else {
        return conn.say(format_args!("{BAD_LOGIN}"));
    };
    if password.len() > PASSWORD_BYTES_MAX {
        return conn.say(format_args!("{BAD_LOGIN}"));
    }
    if conn.user().is_none() {
        conn.client.session.lan_address = lan_address.parse().ok();
    }
    let mut fields = rest.split('\t');
    let client = fields.next().unwrap_or_default();
    let name = Word(&name[..name.floor_char_boundary(4 * NAME_BYTES_MAX)]).to_string();
    let credential = Credential::Password(text::key(&name), Password::from_digest(password));
    let flags = fields.nth(1).unwrap_or_default();
    enter(conn, credential, client, flags, move |refusal| match refusal {
        Refusal::NoUser => format!("No user found for '{name}'"),
        Refusal::NameCase(person) => {
            format!("Username is case sensitive, try '{}'", text::handle(&person))
        }
        Refusal::TooManyAttempts => {
            "Flood protection - Please wait 20 seconds and try again".to_owned()
        }
        other => other.to_string(),
    });
}

/// `token\t{client name}[\t...]`
fn log_in_by_token(conn: &mut Connection, arguments: &str) {
    let mut fields = arguments.split('\t');
    let credential = Credential::Token(Secret::new(fields.next().unwrap_or_default()));
    enter(conn, credential, fields.next().unwrap_or_default(), "", |refusal| match refusal {
        Refusal::BadToken => "token_login_failed".to_owned(),
        other => other.to_string(),
    });
}

fn enter(
    conn: &mut Connection,
    credential: Credential,
    client: &str,
    flags: &str,
    explain: impl FnOnce(Refusal) -> String + 'static,
) {
    let [has_channels, vets_joins] =
        ["u", "b"].map(|flag| flags.split(' ').any(|given| given == flag));
    let is_private = conn.context.io.streams.is_encrypted(conn.client.link.stream);
    let client = ClientInfo {
        name: client.to_owned(),
        game: Game::Spring,
        capabilities: Capabilities {
            enters_rooms: true,
            is_private,
            is_listed: true,
            lists_everyone: true,
        },
        is_exclusive: true,
        grace: Duration::ZERO,
    };
    conn.ask(Command::LogIn { credential, client }, move |conn, result| match result {
        Ok(Reply::LoggedIn(user)) => {
            (conn.client.session.has_channels, conn.client.session.vets_joins) =
                (has_channels, vets_joins);
            write_burst(conn, user.person.id);
        }
        Ok(_) => {}
        Err(refusal) => conn.say(format_args!("DENIED {}", explain(refusal))),
    });
}

/// The roster matches the home's state at this reply, so later events follow without a gap.
fn write_burst(conn: &mut Connection, user: UserId) {
    let has_channels = conn.client.session.has_channels;
    let mut lines = format!("ACCEPTED {}\n", conn.spring.roster.name(user));
    for line in conn.spring.config.motd.lines().filter(|line| !line.trim().is_empty()) {
        _ = writeln!(lines, "MOTD {}", Sentence(line));
    }
    conn.spring.roster.write_burst(&conn.client.link, has_channels, &mut lines);
    lines.push_str("LOGININFOEND\n");
    conn.context.io.streams.allow(conn.client.link.stream, lines.len());
    conn.write(&lines);
    conn.skip_broadcasts();
    conn.spring.local.insert(user, conn.client.link.id);
}

fn issue_token(conn: &mut Connection, line: &Line, key: fn(&str) -> UserKey) {
    let command = line.command.to_owned();
    let refuse = move |conn: &mut Connection, reason: &str| {
        conn.say(format_args!("NO cmd={command}\t{reason}"))
    };
    if !conn.context.io.streams.is_encrypted(conn.client.link.stream) {
        return refuse(conn, "cannot get token over insecure connection");
    }
    let Some((user, password)) = line.arguments.split_once('\t') else {
        return refuse(conn, "bad format");
    };
    let (password, agent, echo) =
        (Password::from_plain(password), "Spring".to_owned(), Word(user).to_string());
    conn.ask(Command::IssueToken { user: key(user), password, agent }, move |conn, result| {
        match result {
            Ok(Reply::Token { token, .. }) => {
                conn.say(format_args!("s.user.user_token {echo}\t{}", token.code.text()))
            }
            Ok(_) | Err(Refusal::NoUser | Refusal::NameCase(_) | Refusal::WrongPassword) => {
                refuse(conn, "invalid credentials")
            }
            Err(other) => refuse(conn, &other.to_string()),
        }
    });
}

pub fn describe(conn: &mut Connection) {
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
}
