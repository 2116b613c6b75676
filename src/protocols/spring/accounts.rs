//! Registration, logins, tokens, and the burst of state that follows a login.

use std::fmt::Write;
use std::time::Duration;

use super::line::{Line, Words};
use super::self_service::password;
use super::session::{Connection, Handled, Login, Malformed};
use super::text::{self, NAME_BYTES_MAX, Sentence, Word};
use muster_model::{
    Capabilities, ClientInfo, Command, Consent, Credential, Field, Game, Origin, Password, Problem,
    RecoveryCommand, Refusal, Reply, Secret, UserId, UserKey,
};

/// As the password of a login with an email address, it asks for a reset. SpringLobby has no other way.
const RESET_WORD: &str = "reset";

/// Handles the commands that work before login.
pub fn command(conn: &mut Connection, line: &Line) -> Option<Handled> {
    match line.command {
        "REGISTER" => return Some(register(conn, line.arguments)),
        "LOGIN" => log_in(conn, line.arguments)
            .unwrap_or_else(|_| conn.say(format_args!("DENIED Invalid details format"))),
        "CONFIRMAGREEMENT" => {
            let email_code = Words(line.arguments).word().ok().map(Secret::new);
            if let Some(login) = conn.client.session.held_login.clone() {
                enter(conn, *login, Some(Consent { email_code }));
            }
        }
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
        [name, digest] => (name, password(digest)?, None),
        [name, digest, email] => (name, password(digest)?, Some(email.to_owned())),
        _ => return Err(Malformed),
    };
    let deny =
        |conn: &mut Connection, reason: &str| conn.say(format_args!("REGISTRATIONDENIED {reason}"));
    if let Some(problem) = text::name_problem(name) {
        deny(conn, problem);
        return Ok(());
    }
    let registration = Command::Register { name: name.to_owned(), email, password };
    conn.ask(registration, move |conn, result| match result {
        Ok(_) => conn.say(format_args!("REGISTRATIONACCEPTED")),
        Err(Refusal::Invalid(problems)) => match problems.first() {
            Some((Field::Name, Problem::NotAllowed)) => deny(conn, "That name is not allowed here"),
            Some((Field::Name, _)) => deny(conn, "Username already taken"),
            _ => deny(conn, "invalid email"),
        },
        Err(other) => deny(conn, &other.to_string()),
    });
    Ok(())
}

/// `name password cpu localIP {client name}[\t{machine id}[\t{flags}]]`
fn log_in(conn: &mut Connection, arguments: &str) -> Handled {
    let words = &mut Words(arguments);
    let (name, password, _cpu, lan_address) =
        (words.word()?, password(words.word()?)?, words.word()?, words.word()?);
    let mut fields = words.rest()?.split('\t');
    if name.contains('@') && password.digest() == Password::from_plain(RESET_WORD).digest() {
        request_reset(conn, name.to_owned());
        return Ok(());
    }
    if conn.user().is_none() {
        conn.client.session.lan_address = lan_address.parse().ok();
    }
    let name = Word(&name[..name.floor_char_boundary(4 * NAME_BYTES_MAX)]).to_string();
    let [client, ids, flags] = [(); 3].map(|()| fields.next().unwrap_or_default());
    // The second id describes only the kind of computer, which many players share.
    let machine = Words(ids).word().ok().and_then(|id| Origin::of_machine(id).ok());
    let [has_channels, vets_joins] =
        ["u", "b"].map(|flag| flags.split(' ').any(|given| given == flag));
    let (credential, client) =
        (Credential::Password(text::key(&name), password), client_info(conn, client, machine));
    enter(conn, Login { credential, client, has_channels, vets_joins }, None);
    Ok(())
}

fn request_reset(conn: &mut Connection, email: String) {
    conn.ask(Command::Recovery(RecoveryCommand::RequestReset { email }), |conn, result| match result {
        Ok(_) => conn.say(format_args!(
            "DENIED If that address has an account, it gets an email with a code. Log in with your name, and the code as your password."
        )),
        Err(refusal) => conn.say(format_args!("DENIED {refusal}")),
    });
}

/// `token\t{client name}[\t...]`
fn log_in_by_token(conn: &mut Connection, arguments: &str) {
    let mut fields = arguments.split('\t');
    let credential = Credential::Token(Secret::new(fields.next().unwrap_or_default()));
    let client = client_info(conn, fields.next().unwrap_or_default(), None);
    enter(conn, Login { credential, client, has_channels: false, vets_joins: false }, None);
}

fn client_info(conn: &Connection, name: &str, machine: Option<Origin>) -> ClientInfo {
    let is_private = conn.client.link.is_encrypted(conn.context);
    ClientInfo {
        name: name.to_owned(),
        game: Game::Spring,
        machine,
        capabilities: Capabilities {
            enters_rooms: true,
            is_private,
            is_listed: true,
            lists_everyone: true,
        },
        is_exclusive: true,
        grace: Duration::ZERO,
    }
}

fn enter(conn: &mut Connection, login: Login, consent: Option<Consent>) {
    let (Login { credential, client, .. }, is_answer) = (login.clone(), consent.is_some());
    conn.ask(Command::LogIn { credential, client, consent }, move |conn, result| match result {
        Ok(Reply::LoggedIn(user)) => {
            let session = &mut conn.client.session;
            (session.has_channels, session.vets_joins) = (login.has_channels, login.vets_joins);
            (session.is_by_token, session.held_login) =
                (matches!(login.credential, Credential::Token(_)), None);
            write_burst(conn, user.person.id);
        }
        Ok(_) => {}
        Err(Refusal::NeedsConsent { terms, needs_code }) if !is_answer => {
            conn.client.session.held_login = Some(Box::new(login));
            ask_for_consent(conn, terms.as_deref(), needs_code);
        }
        Err(refusal) => conn.say(format_args!("DENIED {}", explain(refusal, &login.credential))),
    });
}

fn ask_for_consent(conn: &mut Connection, terms: Option<&str>, needs_code: bool) {
    let request = needs_code.then_some("Enter the verification code that was emailed to you.");
    for line in request.into_iter().chain(terms.unwrap_or_default().lines()) {
        match line.trim() {
            "" => conn.say(format_args!("AGREEMENT ")),
            _ => conn.say(format_args!("AGREEMENT {}", Sentence(line))),
        }
    }
    conn.say(format_args!("AGREEMENTEND"));
}

fn explain(refusal: Refusal, credential: &Credential) -> String {
    match (refusal, credential) {
        (Refusal::BadToken, _) => "token_login_failed".to_owned(),
        (Refusal::NoUser, Credential::Password(UserKey::Name(name), _)) => {
            format!("No user found for '{name}'")
        }
        (Refusal::NameCase(person), _) => {
            format!("Username is case sensitive, try '{}'", text::handle(&person))
        }
        (Refusal::TooManyAttempts, Credential::Password(..)) => {
            "Flood protection - Please wait 20 seconds and try again".to_owned()
        }
        (other, _) => other.to_string(),
    }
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
    if !conn.client.link.is_encrypted(conn.context) {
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
