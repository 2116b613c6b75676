//! Friends and ignores.

use super::line::Line;
use super::session::{Handled, Malformed, Talk, Viewer};
use crate::domain::{Command, Gesture, Person, Push, Relationships, Reply};

pub fn command(talk: &mut Talk, line: &Line) -> Option<Handled> {
    let gesture = match line.command {
        "IGNORELIST" => return Some(list(talk, "IGNORELIST", |lists| lists.ignored)),
        "FRIENDLIST" => return Some(list(talk, "FRIENDLIST", |lists| lists.friends)),
        "FRIENDREQUESTLIST" => {
            return Some(list(talk, "FRIENDREQUESTLIST", |lists| lists.incoming));
        }
        "IGNORE" => Gesture::Ignore,
        "UNIGNORE" => Gesture::Unignore,
        "FRIENDREQUEST" => Gesture::Request,
        "ACCEPTFRIENDREQUEST" => Gesture::Accept,
        "DECLINEFRIENDREQUEST" => Gesture::Decline,
        "UNFRIEND" => Gesture::Unfriend,
        _ => return None,
    };
    let name = line.arguments.split('\t').find_map(|tag| tag.strip_prefix("userName="));
    Some(name.ok_or(Malformed).map(|name| {
        talk.ask(Command::Relate(talk.spring.roster.key(name.trim()), gesture), |talk, result| {
            if let Err(refusal) = result {
                talk.complain(&refusal);
            }
        });
    }))
}

fn list(talk: &mut Talk, name: &'static str, choose: fn(Relationships) -> Vec<Person>) -> Handled {
    talk.ask(Command::ListRelationships, move |talk, result| match result {
        Ok(Reply::Relationships(lists)) => {
            talk.say(format_args!("{name}BEGIN"));
            for person in choose(lists) {
                let user = talk.spring.roster.name_of(&person);
                talk.say(format_args!("{name} userName={user}"));
            }
            talk.say(format_args!("{name}END"));
        }
        Ok(_) => {}
        Err(refusal) => talk.complain(&refusal),
    });
    Ok(())
}

/// The subject is the user at whom the gesture was aimed.
pub fn render(push: &Push, viewer: Viewer) -> Option<String> {
    let Push::Related { gesture, actor, target, .. } = push else { return None };
    let (event, other) = match (gesture, viewer.is_subject) {
        (Gesture::Request, true) => ("new_incoming_friend_request", actor),
        (Gesture::Accept, true) => ("friend_request_accepted", actor),
        (Gesture::Decline, true) => ("friend_request_declined", actor),
        (Gesture::Unfriend, true) => ("friend_deleted", actor),
        (Gesture::Unfriend, false) => ("friend_deleted", target),
        _ => return None,
    };
    Some(format!("s.user.{event} {}\n", other.id))
}
