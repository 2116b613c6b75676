//! Players' reports about each other, and the orders of staff and of a channel's operators.
//!
//! Each order can be a message to `Coordinator`, and some are also commands that SpringLobby sends.

use std::time::Duration;

use super::coordinator::{ask, say};
use super::line::{Line, Words};
use super::session::{Connection, Handled, Malformed};
use super::text::{self, Sentence};
use muster_model::{
    Account, ChatCommand, Command, Origin, PlayerHistory, Reply, StaffCommand, Timestamp,
};

const ROWS_SHOWN: usize = 5;
pub const HELP: &[&str] = &[
    "For staff, over TLS. WHO is a name; for ban and unban also an address, a range or machine:ID.",
    "whois NAME: show an account's names, addresses and sanctions",
    "find TEXT: find accounts by part of a name, or by address or machine:ID",
    "kick NAME [REASON]",
    "mute NAME LENGTH [REASON], ban WHO LENGTH [REASON]: LENGTH is such as 30m, 6h, 7d or forever",
    "unmute NAME [REASON], unban WHO [REASON]",
    "For a channel's operators too: topic #CHANNEL [TEXT], kick #CHANNEL NAME",
];

pub fn command(conn: &mut Connection, line: &Line) -> Option<Handled> {
    let verb = match line.command {
        "c.moderation.report_user" => return Some(report_by_command(conn, line)),
        "KICK" | "KICKUSER" => "kick",
        "BAN" => "ban",
        "UNBAN" => "unban",
        "GETIP" | "GETLASTIP" => "whois",
        "FINDIP" => "find",
        _ => return None,
    };
    order(conn, verb, &mut Words(line.arguments))
}

/// `None` if the verb is no order.
pub fn order(conn: &mut Connection, verb: &str, words: &mut Words) -> Option<Handled> {
    Some(match verb {
        "topic" => set_topic(conn, words),
        "kick" if words.0.trim_start().starts_with('#') => kick_from_channel(conn, words),
        "whois" | "find" | "kick" | "mute" | "unmute" | "ban" | "unban" => {
            give_staff_order(conn, verb, words)
        }
        _ => return None,
    })
}

/// `name\tkind of place\tid of place\treason`
fn report_by_command(conn: &mut Connection, line: &Line) -> Handled {
    let refuse = |conn: &mut Connection, why: &str| {
        conn.say(format_args!("NO cmd=c.moderation.report_user\t{}", Sentence(why)))
    };
    let [name, _, _, comment] = Vec::from_iter(line.arguments.splitn(4, '\t'))[..] else {
        refuse(conn, "bad command format");
        return Ok(());
    };
    conn.ask(complaint(conn, name, comment), move |conn, result| match result {
        Ok(_) => conn.say(format_args!("OK cmd=c.moderation.report_user")),
        Err(refusal) => refuse(conn, &refusal.to_string()),
    });
    Ok(())
}

pub fn report_by_chat(conn: &mut Connection, name: &str, comment: &str) {
    ask(conn, complaint(conn, name, comment), |conn, _| {
        say(conn, "The moderators have your report, with the recent chat that you could see.")
    });
}

fn complaint(conn: &Connection, name: &str, comment: &str) -> Command {
    Command::Complain {
        about: conn.spring.roster.key(name),
        reason: 0,
        comment: comment.to_owned(),
    }
}

fn channel(words: &mut Words) -> Result<String, Malformed> {
    Ok(words.name()?.strip_prefix('#').ok_or(Malformed)?.to_owned())
}

fn set_topic(conn: &mut Connection, words: &mut Words) -> Handled {
    let (room, topic) = (channel(words)?, words.rest().unwrap_or_default().to_owned());
    ask(conn, Command::Chat(ChatCommand::SetTopic { room, topic }), |conn, _| say(conn, "Done."));
    Ok(())
}

fn kick_from_channel(conn: &mut Connection, words: &mut Words) -> Handled {
    let (room, user) = (channel(words)?, conn.spring.roster.key(words.word()?));
    ask(conn, Command::Chat(ChatCommand::KickFromRoom { room, user }), |conn, _| {
        say(conn, "Done.")
    });
    Ok(())
}

fn give_staff_order(conn: &mut Connection, verb: &str, words: &mut Words) -> Handled {
    let who = words.word()?;
    let (user, lifted) = (conn.spring.roster.key(who), Some(Duration::ZERO));
    // No name on Spring has either of these characters.
    let is_origin = who.contains(['.', ':']);
    let ban = |user, length| match is_origin {
        true => who.parse().map(|origin: Origin| StaffCommand::BanOrigin(origin, length)),
        false => Ok(StaffCommand::Ban(user, length)),
    };
    let command = match verb {
        "whois" => Ok(StaffCommand::LookUp(user)),
        "find" => Ok(StaffCommand::Search(who.to_owned())),
        "kick" => Ok(StaffCommand::Kick(user)),
        "mute" => Ok(StaffCommand::Mute(user, parse_length(words.word()?)?)),
        "unmute" => Ok(StaffCommand::Mute(user, lifted)),
        "ban" => ban(user, parse_length(words.word()?)?),
        _ => ban(user, lifted),
    };
    let reason = words.rest().unwrap_or_default().to_owned();
    let is_over_tls = conn.client.link.is_encrypted(conn.context);
    match command {
        Ok(command) => ask(conn, Command::Staff { command, reason, is_over_tls }, show_outcome),
        Err(refusal) => say(conn, format_args!("{refusal}.")),
    }
    Ok(())
}

/// A bare number counts days, as in uberserver's `BAN`.
fn parse_length(word: &str) -> Result<Option<Duration>, Malformed> {
    let word = word.to_ascii_lowercase();
    if word == "forever" {
        return Ok(None);
    }
    let (number, unit) =
        word.split_at(word.find(|one: char| !one.is_ascii_digit()).unwrap_or(word.len()));
    let minutes = match unit {
        "m" => 1,
        "h" => 60,
        "d" | "" => 24 * 60,
        _ => return Err(Malformed),
    };
    let number: std::num::NonZeroU32 = number.parse().or(Err(Malformed))?;
    Ok(Some(Duration::from_mins(minutes) * number.get()))
}

fn show_outcome(conn: &mut Connection, reply: Reply) {
    let now = Timestamp((conn.context.io.unix_micros() / 1_000_000) as i64);
    let lines = match reply {
        Reply::PlayerHistory(history) => describe_history(&history, now),
        Reply::Players(found) if found.is_empty() => vec!["No account matches.".to_owned()],
        Reply::Players(found) => {
            found.iter().map(|one| describe_account(&one.account, now)).collect()
        }
        Reply::Kicked { was_online: false } => vec!["That player was not online.".to_owned()],
        Reply::NothingToLift => vec!["That account had none to lift.".to_owned()],
        Reply::OriginUnbanned { was_banned: false } => {
            vec!["That had no ban of its own.".to_owned()]
        }
        Reply::OriginBanned { disconnected_count } => {
            vec![format!("Done. Players disconnected: {disconnected_count}.")]
        }
        _ => vec!["Done.".to_owned()],
    };
    lines.into_iter().for_each(|line| say(conn, line));
}

/// Empty if the sanction has ended.
fn describe_sanction(what: &str, until: Timestamp, now: Timestamp) -> String {
    if until > now { format!(", {what} {}", until.describe_as_end()) } else { String::new() }
}

fn describe_account(account: &Account, now: Timestamp) -> String {
    let banned = describe_sanction("banned", account.banned_until, now);
    let muted = describe_sanction("muted", account.muted_until, now);
    format!(
        "{}: id {}, created {}{banned}{muted}",
        text::handle(&account.person),
        account.person.id,
        account.created_at
    )
}

fn describe_history(history: &PlayerHistory, now: Timestamp) -> Vec<String> {
    let names = history.former_names.iter().map(|(name, at)| format!("Was {name} until {at}"));
    let sightings = history.sightings.iter().map(|own| {
        let others = own.shared_with.iter().map(|(other, until)| {
            format!("; also {}{}", text::handle(other), describe_sanction("banned", *until, now))
        });
        let banned = describe_sanction("banned", own.banned_until, now);
        format!(
            "From {}, last at {}{banned}{}",
            own.origin,
            own.last_at,
            String::from_iter(others.take(ROWS_SHOWN))
        )
    });
    let sanctions = history.sanctions.iter().map(|entry| {
        let (by, own) = (entry.by.as_ref().map_or("the operator", |by| &by.name), &entry.record);
        format!("{} {} {} by {by}: {}", own.at, own.action, own.details, own.reason)
    });
    let id = history.account.person.id;
    let report_count = history.complaints.iter().filter(|own| own.complaint.about.id == id).count();
    ([describe_account(&history.account, now)].into_iter())
        .chain(names.take(ROWS_SHOWN))
        .chain(sightings.take(ROWS_SHOWN))
        .chain(sanctions.take(ROWS_SHOWN))
        .chain([format!("Reports about them: {report_count}. The console has the rest.")])
        .collect()
}
