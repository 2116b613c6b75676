//! Party commands and messages: `c.party.*` and `s.party.*`.

use super::line::{Line, Words};
use super::roster::Roster;
use super::session::{Connection, Handled, Recipient};
use muster_model::{Command, PartyCommand, PartyEvent, PartyId, Push, Refusal, Reply, UserId};

pub fn command(conn: &mut Connection, line: &Line) -> Option<Handled> {
    let (name, word) = (line.command.strip_prefix("c.party.")?, Words(line.arguments).word());
    let user = word.map(|name| conn.spring.roster.key(name));
    // Text that is not a UUID becomes the nil UUID, which names no party.
    let party = word.map(|id| PartyId(id.parse().unwrap_or_default()));
    let (command, outside_a_party) = match name {
        "create_new_party" => (Ok(PartyCommand::Create), ""),
        "invite_to_party" => (user.map(PartyCommand::Invite), "cannot invite when not in party"),
        "cancel_invite_to_party" => {
            (user.map(PartyCommand::CancelInvitation), "cannot cancel invite when not in party")
        }
        "accept_invite_to_party" => (party.map(PartyCommand::Accept), ""),
        "decline_invite_to_party" => (party.map(PartyCommand::Decline), ""),
        "leave_current_party" => (Ok(PartyCommand::Leave), "not currently in a party"),
        _ => return None,
    };
    let name = line.command.to_owned();
    Some(command.map(|command| {
        conn.ask(Command::Party(command), move |conn, result| {
            let reason = match result {
                Ok(Reply::Party(party)) => {
                    return conn.say(format_args!("OK cmd={name}\tparty_id={}", party.id.0));
                }
                Ok(_) => return conn.say(format_args!("OK cmd={name}")),
                Err(Refusal::NoUser) => "no user found".to_owned(),
                Err(Refusal::Offline) => "user not connected".to_owned(),
                Err(Refusal::NotInParty) => outside_a_party.to_owned(),
                Err(other) => other.to_string(),
            };
            conn.say(format_args!("NO cmd={name}\tmsg={reason}"));
        });
    }))
}

/// The subject is the user whom the event is about.
pub fn render(roster: &Roster, push: &Push, recipient: Recipient) -> Option<String> {
    let Push::PartyChanged { party, event, user } = push else { return None };
    let line =
        |event, user: UserId| format!("s.party.{event} {} {}\n", party.id.0, roster.name(user));
    Some(match event {
        PartyEvent::Invited | PartyEvent::Repeated if recipient.is_subject => {
            let (to_recipient, others): (Vec<_>, Vec<_>) =
                party.invited.iter().map(|person| person.id).partition(|id| id == user);
            let invitations =
                |users: Vec<UserId>| users.into_iter().map(|user| line("invited_to_party", user));
            let members = party.members.iter().map(|member| line("joined_party", member.id));
            invitations(to_recipient).chain(members).chain(invitations(others)).collect()
        }
        PartyEvent::Invited | PartyEvent::Repeated => line("invited_to_party", *user),
        PartyEvent::Joined => line("joined_party", *user),
        PartyEvent::InvitationCancelled => line("invite_cancelled", *user),
        PartyEvent::Left { .. } => line("left_party", *user),
    })
}
