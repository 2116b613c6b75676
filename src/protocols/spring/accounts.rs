//! Registration, the logins and their burst, and tokens.

use std::fmt::Write;
use std::time::Duration;

use super::line::{Line, Words};
use super::session::{Handled, Malformed, Talk};
use super::text::{self, NAME_BYTES_MAX, Sentence, Word, is_name_character};
use muster_model::{
    AccountCommand, Capabilities, ClientInfo, Command, Credential, Field, Game, Password, Problem,
    Refusal, Reply, Secret, UserId, UserKey,
};

/// A digest has 24. The bound keeps the login queue small.
const PASSWORD_BYTES_MAX: usize = 256;
const BAD_LOGIN: &str = "DENIED Invalid details format";

/// These work before login.
pub fn command(talk: &mut Talk, line: &Line) -> Option<Handled> {
    match line.command {
        "REGISTER" => return Some(register(talk, line.arguments)),
        "LOGIN" => log_in(talk, line.arguments),
        "c.user.login" => log_in_by_token(talk, line.arguments),
        "c.user.get_token_by_email" => {
            issue_token(talk, line, |email| UserKey::Email(email.to_owned()))
        }
        "c.user.get_token_by_name" => issue_token(talk, line, text::key),
        _ => return None,
    }
    Some(Ok(()))
}

fn register(talk: &mut Talk, arguments: &str) -> Handled {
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
    } else if text::is_reserved(name) {
        deny(talk, "Username already taken");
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
fn log_in(talk: &mut Talk, arguments: &str) {
    let words = &mut Words(arguments);
    let (Ok(name), Ok(password), Ok(_cpu), Ok(lan_address), Ok(rest)) =
        (words.word(), words.word(), words.word(), words.word(), words.rest())
    else {
        return talk.say(format_args!("{BAD_LOGIN}"));
    };
    if password.len() > PASSWORD_BYTES_MAX {
        return talk.say(format_args!("{BAD_LOGIN}"));
    }
    if talk.user().is_none() {
        talk.client.session.lan_address = lan_address.parse().ok();
    }
    let mut fields = rest.split('\t');
    let client = fields.next().unwrap_or_default();
    let name = Word(&name[..name.floor_char_boundary(4 * NAME_BYTES_MAX)]).to_string();
    let credential = Credential::Password(text::key(&name), Password::from_digest(password));
    enter(
        talk,
        credential,
        client,
        fields.nth(1).unwrap_or_default(),
        move |refusal| match refusal {
            Refusal::NoUser => format!("No user found for '{name}'"),
            Refusal::NameCase(person) => {
                format!("Username is case sensitive, try '{}'", text::handle(&person))
            }
            Refusal::TooManyAttempts => {
                "Flood protection - Please wait 20 seconds and try again".to_owned()
            }
            other => other.to_string(),
        },
    );
}

/// `token\t{client name}[\t...]`
fn log_in_by_token(talk: &mut Talk, arguments: &str) {
    let mut fields = arguments.split('\t');
    let credential = Credential::Token(Secret::new(fields.next().unwrap_or_default()));
    enter(talk, credential, fields.next().unwrap_or_default(), "", |refusal| match refusal {
        Refusal::BadToken => "token_login_failed".to_owned(),
        other => other.to_string(),
    });
}

fn enter(
    talk: &mut Talk,
    credential: Credential,
    client: &str,
    flags: &str,
    explain: impl FnOnce(Refusal) -> String + 'static,
) {
    let [has_channels, vets_joins] =
        ["u", "b"].map(|flag| flags.split(' ').any(|given| given == flag));
    let client = ClientInfo {
        name: client.to_owned(),
        game: Game::Spring,
        capabilities: Capabilities { enters_rooms: true, is_listed: true, lists_everyone: true },
        is_exclusive: true,
        grace: Duration::ZERO,
    };
    talk.ask(Command::LogIn { credential, client }, move |talk, result| match result {
        Ok(Reply::LoggedIn(user)) => {
            (talk.client.session.has_channels, talk.client.session.vets_joins) =
                (has_channels, vets_joins);
            write_burst(talk, user.person.id);
        }
        Ok(_) => {}
        Err(refusal) => talk.say(format_args!("DENIED {}", explain(refusal))),
    });
}

/// The roster is as the home had it at this reply, so live events follow on without a gap.
fn write_burst(talk: &mut Talk, user: UserId) {
    let has_channels = talk.client.session.has_channels;
    let mut lines = format!("ACCEPTED {}\n", talk.spring.roster.name(user));
    for line in talk.spring.settings.motd.lines().filter(|line| !line.trim().is_empty()) {
        _ = writeln!(lines, "MOTD {}", Sentence(line));
    }
    talk.spring.roster.write_burst(&talk.client.link, has_channels, &mut lines);
    lines.push_str("LOGININFOEND\n");
    talk.context.io.streams.allow(talk.client.link.stream, lines.len());
    talk.write(&lines);
    talk.skip_bulletin();
    talk.spring.local.insert(user, talk.client.link.id);
}

fn issue_token(talk: &mut Talk, line: &Line, key: fn(&str) -> UserKey) {
    let command = line.command.to_owned();
    let refuse =
        move |talk: &mut Talk, reason: &str| talk.say(format_args!("NO cmd={command}\t{reason}"));
    if !talk.context.io.streams.is_encrypted(talk.client.link.stream) {
        return refuse(talk, "cannot get token over insecure connection");
    }
    let Some((user, password)) = line.arguments.split_once('\t') else {
        return refuse(talk, "bad format");
    };
    let (password, agent, echo) =
        (Password::from_plain(password), "Spring".to_owned(), Word(user).to_string());
    talk.ask(Command::IssueToken { user: key(user), password, agent }, move |talk, result| {
        match result {
            Ok(Reply::Token { token, .. }) => {
                talk.say(format_args!("s.user.user_token {echo}\t{}", token.code.text()))
            }
            Ok(_) | Err(Refusal::NoUser | Refusal::NameCase(_) | Refusal::WrongPassword) => {
                refuse(talk, "invalid credentials")
            }
            Err(other) => refuse(talk, &other.to_string()),
        }
    });
}

pub fn describe(talk: &mut Talk) {
    talk.ask(Command::Account(AccountCommand::Describe), |talk, result| match result {
        Ok(Reply::Details { email, created_at, played }) => {
            talk.say(format_args!("SERVERMSG Registration date: {created_at}"));
            talk.say(format_args!(
                "SERVERMSG Email address: {}",
                Sentence(email.as_deref().unwrap_or("none"))
            ));
            talk.say(format_args!("SERVERMSG Ingame time: {} minutes", played.as_secs() / 60));
        }
        Ok(_) => {}
        Err(refusal) => talk.complain(&refusal),
    });
}
