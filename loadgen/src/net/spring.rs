//! Encodes requests as Spring lines, and decodes the answers as notices.

use muster_model::Password;

use super::messages::{CodecState, Identity, Notice, Request, RoomTicket};

pub fn encode(request: Request, codec: &mut CodecState) {
    let credentials = |Identity { name, password }: &Identity| {
        format!("{name} {}", Password::from_plain(password).digest())
    };
    let line = match request {
        Request::Register(identity) => format!("REGISTER {}", credentials(identity)),
        Request::LogIn(identity) => {
            format!("LOGIN {} 0 * muster-loadgen\t0\tsp", credentials(identity))
        }
        Request::LogInByToken(token) => format!("c.user.login {token}\tmuster-loadgen"),
        Request::CreateParty => "c.party.create_new_party".to_owned(),
        Request::Invite(name) => format!("c.party.invite_to_party {name}"),
        Request::JoinQueue(queue) => format!("c.matchmaking.join_queue {queue}"),
        Request::LeaveQueue(queue) => format!("c.matchmaking.leave_queue {queue}"),
        Request::Ready => "c.matchmaking.ready".to_owned(),
        Request::Ping | Request::SetReady(_) => "PING".to_owned(),
        Request::Exit => "EXIT".to_owned(),
    };
    codec.unsent.extend(line.bytes().chain([b'\n']));
}

/// `None` for a line that needs no reaction.
pub fn decode(line: &[u8], codec: &mut CodecState) -> Option<Notice> {
    let refused = || Notice::Refused(String::from_utf8_lossy(line).into_owned());
    let (command, arguments) = line.split_at(memchr::memchr(b' ', line).unwrap_or(line.len()));
    let text = || str::from_utf8(arguments).unwrap_or_default().trim_start();
    match command {
        b"REGISTRATIONACCEPTED" => return Some(Notice::Registered),
        b"ACCEPTED" => text().clone_into(&mut codec.own),
        b"LOGININFOEND" => return Some(Notice::LoggedIn(None)),
        b"PONG" => return Some(Notice::Pong),
        b"s.party.invited_to_party" => {
            let (party, _) = text().split_once(' ').filter(|(_, name)| *name == codec.own)?;
            codec.unsent.extend(format!("c.party.accept_invite_to_party {party}\n").bytes());
        }
        b"s.party.joined_party" => {
            codec.party_size += 1;
            return Some(Notice::PartySize(codec.party_size));
        }
        b"s.matchmaking.ready_check" => return Some(Notice::ReadyCheck),
        b"s.matchmaking.match_room" => {
            return Some(decode_room(text()).map_or_else(refused, Notice::Room));
        }
        b"REGISTRATIONDENIED" | b"DENIED" | b"NO" | b"SERVERMSG" | b"s.system.disconnect" => {
            return Some(refused());
        }
        _ => {}
    }
    None
}

fn decode_room(arguments: &str) -> Option<RoomTicket> {
    let fields = Vec::from_iter(arguments.split('\t'));
    let [_queue, address, key, match_id, seat, seat_count, team, ..] = fields[..] else {
        return None;
    };
    Some(RoomTicket {
        key: key.to_owned(),
        secret: None,
        address: address.to_owned(),
        match_id: match_id.parse().ok()?,
        seat: seat.parse().ok()?,
        seat_count: seat_count.parse().ok()?,
        team: team.parse().ok()?,
    })
}
