//! Encodes requests as Angen frames, and decodes the answers as notices.

use serde_json::{Value, json};

use super::messages::{CodecState, Identity, Notice, Request, RoomTicket};

const AGENT: &str = "muster-loadgen";

fn send(codec: &mut CodecState, name: &str, command: &Value) {
    codec
        .unsent
        .extend(json!({ "name": name, "command": command }).to_string().bytes().chain([b'\n']));
}

/// A login by password and an invitation each take a second command, which `decode` sends.
pub fn encode(request: Request, codec: &mut CodecState) {
    let (name, command) = match request {
        Request::Register(Identity { name, password }) => (
            "account/register",
            json!({ "name": name, "password": password, "email": format!("{name}@example.org") }),
        ),
        Request::LogIn(Identity { name, password }) => {
            ("auth/get_token", json!({ "name": name, "password": password, "user_agent": AGENT }))
        }
        Request::LogInByToken(token) => {
            ("auth/login", json!({ "token": token, "user_agent": AGENT }))
        }
        Request::CreateParty => ("party/create", json!({})),
        Request::Invite(name) => ("account/user_query", json!({ "filters": { "name": name } })),
        Request::JoinQueue(queue) => ("matchmaking/join_queue", json!({ "queue_id": queue })),
        Request::LeaveQueue(queue) => ("matchmaking/leave_queue", json!({ "queue_id": queue })),
        Request::Ready => ("matchmaking/accept", json!({})),
        Request::Ping => ("system/ping", json!({})),
        Request::SetReady(is_ready) => ("connections/update_client", json!({ "ready?": is_ready })),
        Request::Exit => ("connections/disconnect", json!({})),
    };
    send(codec, name, &command);
}

/// `None` for a frame that needs no reaction.
pub fn decode(line: &[u8], codec: &mut CodecState) -> Option<Notice> {
    let refused = || Notice::Refused(String::from_utf8_lossy(line).into_owned());
    let Ok(frame) = serde_json::from_slice::<Value>(line) else { return Some(refused()) };
    let message = &frame["message"];
    match frame["name"].as_str()? {
        "account/registered" => return Some(Notice::Registered),
        "auth/token" => {
            let token = message["token"]["identifier_code"].as_str()?;
            encode(Request::LogInByToken(token), codec);
            codec.token = Some(token.to_owned());
        }
        "auth/logged_in" => {
            message["user"]["id"].as_str()?.clone_into(&mut codec.own);
            return Some(Notice::LoggedIn(codec.token.take()));
        }
        "system/pong" => return Some(Notice::Pong),
        "system/success" if message["command"] == "connections/update_client" => {
            return Some(Notice::Pong);
        }
        "account/user_list" => {
            send(codec, "party/invite", &json!({ "user_id": message["users"][0]["id"] }))
        }
        "party/updated" => {
            let party = &message["party"];
            let size = party["members"].as_array()?.len();
            let earlier_size = std::mem::replace(&mut codec.party_size, size);
            if earlier_size == 0 && party["invited"].as_array()?.iter().any(|id| *id == codec.own) {
                send(codec, "party/accept", &json!({ "party_id": party["id"] }));
            }
            return (size > earlier_size).then_some(Notice::PartySize(size));
        }
        "matchmaking/match_found" => return Some(Notice::ReadyCheck),
        "lobby/joined" => {
            return Some(decode_room(&message["lobby"]).map_or_else(refused, Notice::Room));
        }
        "system/failure" | "system/error" => return Some(refused()),
        _ => {}
    }
    None
}

fn decode_room(lobby: &Value) -> Option<RoomTicket> {
    let room = &lobby["host_data"]["room"];
    let number = |key| room[key].as_u64()?.try_into().ok();
    Some(RoomTicket {
        key: room["ticket"].as_str()?.to_owned(),
        address: room["address"].as_str()?.to_owned(),
        // A match's UUID ends in its number.
        match_id: u32::from_str_radix(lobby["match_id"].as_str()?.get(28..)?, 16).ok()?,
        seat: number("seat")?,
        seat_count: number("seats")?,
        team: number("team")?,
    })
}
