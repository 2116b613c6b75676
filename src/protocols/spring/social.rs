//! Friends and ignores, in the commands of the Spring specification.

use super::line::Line;
use super::session::{Connection, Handled, Malformed};
use super::text::{Sentence, Word};
use muster_model::{Command, Gesture, Person, Relationships, Reply};

/// A user, and the reason that they are on the list.
type Entry = (Person, Option<String>);

pub fn command(conn: &mut Connection, line: &Line) -> Option<Handled> {
    let gesture = match line.command {
        "IGNORELIST" => return Some(list(conn, "IGNORELIST", ignored)),
        "FRIENDLIST" => return Some(list(conn, "FRIENDLIST", |lists| entries(lists.friends))),
        "FRIENDREQUESTLIST" => {
            return Some(list(conn, "FRIENDREQUESTLIST", |lists| entries(lists.incoming)));
        }
        "IGNORE" => Gesture::Ignore,
        "UNIGNORE" => Gesture::Unignore,
        "FRIENDREQUEST" => Gesture::Request,
        "ACCEPTFRIENDREQUEST" => Gesture::Accept,
        "DECLINEFRIENDREQUEST" => Gesture::Decline,
        "UNFRIEND" => Gesture::Unfriend,
        _ => return None,
    };
    Some(relate(conn, line, gesture))
}

fn relate(conn: &mut Connection, line: &Line, gesture: Gesture) -> Handled {
    let tag = |key| line.arguments.split('\t').find_map(|tag| tag.strip_prefix(key)).map(str::trim);
    let name = tag("userName=").ok_or(Malformed)?;
    let reason = tag("reason=").filter(|reason| gesture == Gesture::Ignore && !reason.is_empty());
    // Clients change their own ignore list only when they hear the echo.
    let echo = matches!(gesture, Gesture::Ignore | Gesture::Unignore)
        .then(|| format!("{} {}", line.command, tags(name, reason)));
    let user = conn.spring.roster.key(name);
    let command = match reason {
        Some(reason) => Command::IgnoreWithReason(user, reason.to_owned()),
        None => Command::Relate(user, gesture),
    };
    conn.ask(command, move |conn, result| match (result, echo) {
        (Ok(_), Some(echo)) => conn.say(format_args!("{echo}")),
        (Ok(_), None) => {}
        (Err(refusal), _) => conn.complain(&refusal),
    });
    Ok(())
}

fn tags(name: &str, reason: Option<&str>) -> String {
    let reason = reason.map(|reason| format!("\treason={}", Sentence(reason)));
    format!("userName={}{}", Word(name), reason.unwrap_or_default())
}

fn entries(people: Vec<Person>) -> Vec<Entry> {
    people.into_iter().map(|person| (person, None)).collect()
}

fn ignored(lists: Relationships) -> Vec<Entry> {
    lists.ignored.into_iter().map(|(person, ignore)| (person, ignore.reason)).collect()
}

fn list(
    conn: &mut Connection,
    name: &'static str,
    choose: fn(Relationships) -> Vec<Entry>,
) -> Handled {
    conn.ask(Command::ListRelationships, move |conn, result| match result {
        Ok(Reply::Relationships(lists)) => {
            conn.say(format_args!("{name}BEGIN"));
            for (person, reason) in choose(lists) {
                let tags = tags(&conn.spring.roster.name_of(&person), reason.as_deref());
                conn.say(format_args!("{name} {tags}"));
            }
            conn.say(format_args!("{name}END"));
        }
        Ok(_) => {}
        Err(refusal) => conn.complain(&refusal),
    });
    Ok(())
}
