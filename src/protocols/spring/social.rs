//! Friends and ignores, in the commands of the Spring specification.

use super::line::Line;
use super::session::{Connection, Handled, Malformed};
use super::text::{Sentence, Word};
use muster_model::{Command, Person, RelationAction, Relationships, Reply};

/// A user, and the reason that they are on the list.
type Entry = (Person, Option<String>);

pub fn command(conn: &mut Connection, line: &Line) -> Option<Handled> {
    let action = match line.command {
        "IGNORELIST" => return Some(list(conn, "IGNORELIST", ignored)),
        "FRIENDLIST" => return Some(list(conn, "FRIENDLIST", |lists| entries(lists.friends))),
        "FRIENDREQUESTLIST" => {
            return Some(list(conn, "FRIENDREQUESTLIST", |lists| entries(lists.incoming)));
        }
        "IGNORE" => RelationAction::Ignore,
        "UNIGNORE" => RelationAction::Unignore,
        "FRIENDREQUEST" => RelationAction::Request,
        "ACCEPTFRIENDREQUEST" => RelationAction::Accept,
        "DECLINEFRIENDREQUEST" => RelationAction::Decline,
        "UNFRIEND" => RelationAction::Unfriend,
        _ => return None,
    };
    Some(relate(conn, line, action))
}

fn relate(conn: &mut Connection, line: &Line, action: RelationAction) -> Handled {
    let tag = |key| line.arguments.split('\t').find_map(|tag| tag.strip_prefix(key)).map(str::trim);
    let name = tag("userName=").ok_or(Malformed)?;
    let reason =
        tag("reason=").filter(|reason| action == RelationAction::Ignore && !reason.is_empty());
    // Clients change their own ignore list only when they hear the echo.
    let echo = matches!(action, RelationAction::Ignore | RelationAction::Unignore)
        .then(|| format!("{} {}", line.command, tags(name, reason)));
    let user = conn.spring.roster.key(name);
    let command = match reason {
        Some(reason) => Command::IgnoreWithReason(user, reason.to_owned()),
        None => Command::Relate(user, action),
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
