//! Makes requests through the client library's Angen session, and turns what it hears into notices.

use muster_client::Event;
use muster_client::parts::{self, Incoming, Session, Ticket};
use serde_json::json;

use super::messages::{CodecState, Identity, Notice, Request, RoomTicket};

const SET_READY: &str = "connections/update_client";

pub fn encode(request: Request, session: &mut Session, codec: &mut CodecState) {
    let request = match request {
        Request::Register(Identity { name, password }) => {
            parts::Request::Register { name, password, email: &format!("{name}@example.org") }
        }
        Request::LogIn(Identity { name, password }) => parts::Request::LogIn { name, password },
        Request::LogInByToken(token) => parts::Request::LogInByToken(token),
        Request::CreateParty => parts::Request::CreateParty,
        Request::Invite(name) => parts::Request::Invite(name),
        Request::JoinQueue(queue) => parts::Request::JoinQueue(&queue.to_string()),
        Request::LeaveQueue(queue) => parts::Request::LeaveQueue(Some(&queue.to_string())),
        Request::Ready => parts::Request::AcceptMatch,
        Request::Ping => parts::Request::Ping,
        Request::SetReady(is_ready) => {
            parts::Request::Other(SET_READY, &json!({ "ready?": is_ready }))
        }
        Request::Exit => parts::Request::Disconnect,
    };
    session.send(request, None, &mut codec.unsent);
}

/// `None` for a frame that needs no reaction.
pub fn decode(line: &[u8], session: &mut Session, codec: &mut CodecState) -> Option<Notice> {
    let refused = || Notice::Refused(String::from_utf8_lossy(line).into_owned());
    let Ok(arrival) = session.receive(line, &mut codec.unsent) else { return Some(refused()) };
    match arrival?.0 {
        Incoming::Registered => Some(Notice::Registered),
        Incoming::Pong => Some(Notice::Pong),
        Incoming::Done { command } if command == SET_READY => Some(Notice::Pong),
        Incoming::Ticket(ticket) => Some(room_ticket(ticket).map_or_else(refused, Notice::Room)),
        Incoming::Failure(_) => Some(refused()),
        Incoming::Event(Event::LoggedIn { token, .. }) => Some(Notice::LoggedIn(Some(token))),
        Incoming::Event(Event::ReadyCheck { .. }) => Some(Notice::ReadyCheck),
        Incoming::Event(Event::Invited(party)) => {
            if std::mem::replace(&mut codec.party_size, party.members.len()) == 0 {
                session.send(parts::Request::AcceptInvitation(&party.id), None, &mut codec.unsent);
            }
            None
        }
        Incoming::Event(Event::Party(party)) => {
            let size = party.members.len();
            (size > std::mem::replace(&mut codec.party_size, size))
                .then_some(Notice::PartySize(size))
        }
        _ => None,
    }
}

fn room_ticket(Ticket { place, address, key, secret }: Ticket) -> Option<RoomTicket> {
    Some(RoomTicket {
        key,
        secret: Some(secret),
        address,
        // A match's UUID ends in its number.
        match_id: u32::from_str_radix(place.match_id.get(28..)?, 16).ok()?,
        seat: place.seat,
        seat_count: place.seats,
        team: place.team,
    })
}
