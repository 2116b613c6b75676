//! Turns the world's pushes into Angen frames.

use serde_json::json;

use super::answers;
use super::config::ROOM_PATH;
use super::frame::encode;
use super::messages::{self, Body};
use super::types::{DirectMessage, Lobby, MatchMessage, client_changes, lobby_changes, queue_uuid};
use muster_model::{
    Cause, Channel, Game, JsonObject, Message, Push, QueueExit, RoomTicket, UserView,
};

fn frame(message: impl Body) -> Vec<u8> {
    encode(&message, None)
}

/// Returns the frame for all receivers. `None` for a push that this protocol does not show.
pub fn render(push: &Push) -> Option<Vec<u8>> {
    Some(match push {
        Push::UserChanged { before, after, cause } => frame(messages::ClientUpdated {
            user_id: after.person.uuid,
            changes: client_changes(before, after),
            reason: reason(*cause, before),
        }),
        Push::RelationChange { lists, .. } => frame(messages::Relationships::from(&**lists)),
        Push::Said { channel, message } => said(channel, message),
        Push::TopicChanged { room, topic, .. } => frame(messages::Topic {
            room: room.to_string(),
            topic: topic.as_deref().map(str::to_owned),
        }),
        Push::PartyChanged { party, .. } => frame(messages::PartyUpdated { party: party.into() }),
        // A relay match's lobby comes with its ticket.
        Push::LobbyEntered { entry, was_asked: false } if entry.lobby.game == Game::Angen => {
            frame(answers::joined(entry))
        }
        Push::LobbyChanged { before, after } => {
            frame(messages::LobbyUpdated { changes: lobby_changes(before, after) })
        }
        Push::LobbyClosed(lobby) => frame(messages::Closed { lobby_id: lobby.0 }),
        Push::MemberJoined { lobby, user, secret } => frame(messages::UserJoined {
            lobby_id: lobby.0,
            client: (&**user).into(),
            shared_secret: secret.as_ref().map(|secret| secret.text().to_owned()),
        }),
        Push::MemberLeft { lobby, user } => {
            frame(messages::UserLeft { lobby_id: lobby.0, user_id: user.uuid })
        }
        Push::MatchStarted { lobby, match_id, .. } => {
            frame(messages::MatchStart { lobby_id: lobby.0, match_id: match_id.0 })
        }
        Push::MatchEnded { lobby, match_id } => {
            frame(messages::MatchEnd { lobby_id: lobby.0, match_id: match_id.0 })
        }
        Push::MatchFound { queue, timeout } => frame(messages::MatchFound {
            queue_id: queue_uuid(queue.id),
            timeout_seconds: timeout.as_secs(),
        }),
        Push::MatchCancelled { queue, .. } => {
            frame(messages::MatchCancelled { queue_id: queue_uuid(queue.id) })
        }
        Push::QueuesLeft { left, reason, .. } => frame(messages::Removed {
            queue_ids: left.iter().map(|queue| queue_uuid(queue.id)).collect(),
            reason: if *reason == QueueExit::TimedOut { "timeout" } else { "party_changed" },
        }),
        Push::ServerTicket(own) => frame(messages::MatchServer {
            match_id: own.match_id.0,
            queue_id: queue_uuid(own.queue.id),
            address: own.server.address.clone(),
            ticket: own.ticket.text().to_owned(),
            data: own.server.data.clone(),
            seat: own.seat,
            seats: own.seat_count,
            team: own.team,
            map: own.map.to_string(),
            region: own.region.as_deref().map(str::to_owned),
            settings: (*own.settings).clone(),
        }),
        Push::Requeued(queue) => frame(messages::Requeued { queue_id: queue_uuid(queue.id) }),
        Push::Notice(text) => frame(messages::Notice { text: text.clone() }),
        Push::Hints(queues) => frame(answers::hints(queues)),
        Push::ResultChanged(case) => frame(messages::ResultChanged { result: (&**case).into() }),
        _ => return None,
    })
}

/// The server hosts this lobby, so the room's address goes in the host's connection details.
pub fn room_ticket(ticket: &RoomTicket, address: &str, secret: &str) -> Vec<u8> {
    let mut lobby = Lobby::from(&*ticket.lobby);
    let room = json!({
        "address": address,
        "region": ticket.region,
        "ticket": ticket.key.text(),
        "secret": secret,
        "websocket_url": ticket.url.as_deref().unwrap_or(ROOM_PATH),
        "seat": ticket.seat,
        "seats": ticket.seat_count,
        "team": ticket.team,
        "expires_at": ticket.expires_at.to_string(),
    });
    lobby.host_data = JsonObject::new(&json!({ "room": room }));
    frame(messages::Joined { lobby, shared_secret: ticket.key.text() })
}

fn said(channel: &Channel, message: &Message) -> Vec<u8> {
    let message = message.into();
    match channel {
        Channel::Room(room) => frame(messages::SaidInRoom { room: room.to_string(), message }),
        Channel::Party(party) => frame(messages::SaidInParty { party_id: party.0, message }),
        Channel::Lobby(lobby, match_id) => frame(messages::SaidInLobby {
            lobby_id: lobby.0,
            message: MatchMessage { message, match_id: match_id.0 },
        }),
        Channel::Direct(to) => frame(messages::SaidDirectly {
            message: DirectMessage { message, to_id: to.uuid, delivered: false, read: false },
        }),
    }
}

fn reason(cause: Cause, before: &UserView) -> &'static str {
    match cause {
        Cause::Own => "self_update",
        Cause::Host => "host_update",
        Cause::Server => "server_update",
        Cause::Connection => "connection_changed",
        Cause::Party => "party_changed",
        Cause::OpenedLobby => "opened lobby",
        Cause::JoinedLobby => "joined_lobby",
        Cause::LeftLobby => "left_lobby",
        Cause::LobbyClosed if before.is_host => "closed lobby",
        Cause::LobbyClosed => "lobby closed",
    }
}
