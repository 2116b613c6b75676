//! Friends, ignores and look-ups in Teiserver's form, `c.user.*`, which Beyond All Reason uses.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::{Value, json};

use super::line::{Line, Words, parse_number};
use super::session::{Connection, Handled, Malformed, Recipient};
use super::text::{COUNTRY, Sentence, Word};
use muster_model::{
    AccountCommand, Command, IgnoreLevel, Person, Push, Refusal, RelationAction, Relationships,
    Reply, UserId, UserKey,
};

/// Bounded, since each id causes a write to the store.
const IDS_PER_LINE_MAX: usize = 16;

pub fn command(conn: &mut Connection, line: &Line) -> Option<Handled> {
    let (name, word) = (line.command.strip_prefix("c.user.")?, Words(line.arguments).word());
    Some(match name {
        "add_friend" => befriend(conn, line, RelationAction::Request),
        "accept_friend_request" => befriend(conn, line, RelationAction::Accept),
        "decline_friend_request" => befriend(conn, line, RelationAction::Decline),
        "rescind_friend_request" => befriend(conn, line, RelationAction::Rescind),
        "remove_friend" => befriend(conn, line, RelationAction::Unfriend),
        "ignore" => word.map(|user| ignore(conn, name, user, RelationAction::Ignore)),
        "avoid" => word.map(|user| ignore(conn, name, user, RelationAction::Avoid)),
        "block" => word.map(|user| ignore(conn, name, user, RelationAction::Block)),
        "reset_relationship" => word.map(|user| ignore(conn, name, user, RelationAction::Unignore)),
        "whois" => word.and_then(parse_id).map(|id| describe(conn, name, id, UserKey::Id(id))),
        "whoisName" => word.map(|user| {
            let key = conn.spring.roster.key(user);
            describe(conn, name, Word(user), key)
        }),
        "list_relationships" => list(conn),
        _ => return None,
    })
}

/// The subject is the user who was befriended, ignored or the like.
pub fn render(push: &Push, recipient: Recipient) -> Option<String> {
    let Push::RelationChange { action, actor, target, .. } = push else { return None };
    let (event, other) = match (action, recipient.is_subject) {
        (RelationAction::Request, true) => ("new_incoming_friend_request", actor),
        (RelationAction::Accept, true) => ("friend_request_accepted", actor),
        (RelationAction::Decline, true) => ("friend_request_declined", actor),
        (RelationAction::Rescind, true) => ("friend_request_rescinded", actor),
        (RelationAction::Unfriend, true) => ("friend_deleted", actor),
        (RelationAction::Unfriend, false) => ("friend_deleted", target),
        _ => return None,
    };
    Some(format!("s.user.{event} {}\n", other.id))
}

fn parse_id(text: &str) -> Result<UserId, Malformed> {
    parse_number(text).map(UserId).ok_or(Malformed)
}

fn befriend(conn: &mut Connection, line: &Line, action: RelationAction) -> Handled {
    let ids = line.arguments.split('\t').map(parse_id).collect::<Result<Vec<_>, _>>()?;
    if ids.len() > IDS_PER_LINE_MAX {
        return Err(Malformed);
    }
    befriend_each(conn, line.command.replacen('c', "s", 1), ids.into_iter(), action);
    Ok(())
}

fn befriend_each(
    conn: &mut Connection,
    reply: String,
    mut ids: std::vec::IntoIter<UserId>,
    action: RelationAction,
) {
    let Some(id) = ids.next() else { return };
    conn.ask(Command::Relate(UserKey::Id(id), action), move |conn, result| {
        let verdict = match result {
            Ok(_) => "success".to_owned(),
            Err(Refusal::NoUser) => "failure\tno user of that id".to_owned(),
            Err(Refusal::NoRequest) => "failure\tno request".to_owned(),
            Err(other) => format!("failure\t{}", Sentence(&other.to_string())),
        };
        conn.say(format_args!("{reply} {id}\t{verdict}"));
        befriend_each(conn, reply, ids, action);
    });
}

fn ignore(conn: &mut Connection, name: &str, user: &str, action: RelationAction) {
    let tags = format!("cmd=c.user.{name}\tuserName={}", Word(user));
    let command = Command::Relate(conn.spring.roster.key(user), action);
    conn.ask(command, move |conn, result| match result {
        Ok(_) => conn.say(format_args!("OK {tags}")),
        Err(Refusal::NoUser | Refusal::TargetIsSelf) => conn.say(format_args!("NO {tags}")),
        Err(other) => conn.say(format_args!("NO {tags} {}", Sentence(&other.to_string()))),
    });
}

fn describe(conn: &mut Connection, name: &str, asked: impl std::fmt::Display, key: UserKey) {
    let reply = format!("s.user.{name} {asked}");
    conn.ask(Command::Account(AccountCommand::FindPeople(vec![key])), move |conn, result| {
        let found = match result {
            Ok(Reply::People(mut people)) => people.pop().ok_or("user not found".to_owned()),
            Ok(_) => return,
            Err(refusal) => Err(refusal.to_string()),
        };
        let details = match found {
            Ok(person) => json!({
                "id": person.id.0,
                "name": conn.spring.roster.name_of(&person),
                "country": COUNTRY,
                "icon": null,
                "colour": null,
            }),
            Err(error) => json!({ "error": error }),
        };
        conn.say(format_args!("{reply} {}", encode(&details)));
    });
}

fn list(conn: &mut Connection) -> Handled {
    conn.ask(Command::ListRelationships, |conn, result| match result {
        Ok(Reply::Relationships(lists)) => {
            conn.say(format_args!("s.user.list_relationships {}", encode(&by_id(&lists))))
        }
        Ok(_) => {}
        Err(refusal) => conn.complain(&refusal),
    });
    Ok(())
}

fn by_id(lists: &Relationships) -> Value {
    let ids = |people: &[Person]| Vec::from_iter(people.iter().map(|person| person.id.0));
    let at_least = |level| {
        let chosen = lists.ignored.iter().filter(|(_, ignore)| ignore.level >= level);
        Vec::from_iter(chosen.map(|(person, _)| person.id.0))
    };
    json!({
        "friends": ids(&lists.friends),
        "follows": [],
        "incoming_friend_requests": ids(&lists.incoming),
        "outgoing_friend_requests": ids(&lists.outgoing),
        "ignores": at_least(IgnoreLevel::Ignore),
        "avoids": at_least(IgnoreLevel::Avoid),
        "blocks": at_least(IgnoreLevel::Block),
    })
}

fn encode(value: &Value) -> String {
    STANDARD_NO_PAD.encode(value.to_string())
}
