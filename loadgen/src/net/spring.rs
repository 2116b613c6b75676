use muster::unstable::domain::Password;

use super::lobby::{Identity, Notice, Request, RoomTicket};

pub fn encode(request: Request) -> String {
    let credentials = |Identity { name, password }: &Identity| {
        format!("{name} {}", Password::from_plain(password).digest())
    };
    match request {
        Request::Register(identity) => format!("REGISTER {}\n", credentials(identity)),
        Request::LogIn(identity) => {
            format!("LOGIN {} 0 * muster-loadgen\t0\tsp\n", credentials(identity))
        }
        Request::JoinQueue(queue) => format!("c.matchmaking.join_queue {queue}\n"),
        Request::Ready => "c.matchmaking.ready\n".to_owned(),
        Request::Ping => "PING\n".to_owned(),
        Request::Exit => "EXIT\n".to_owned(),
    }
}

/// `None` for a line that needs no reaction.
pub fn decode(line: &[u8]) -> Option<Notice> {
    let refused = || Notice::Refused(String::from_utf8_lossy(line).into_owned());
    let (command, arguments) = line.split_at(memchr::memchr(b' ', line).unwrap_or(line.len()));
    Some(match command {
        b"REGISTRATIONACCEPTED" => Notice::Registered,
        b"LOGININFOEND" => Notice::LoggedIn,
        b"s.matchmaking.ready_check" => Notice::ReadyCheck,
        b"s.matchmaking.match_room" => decode_room(arguments).map_or_else(refused, Notice::Room),
        b"REGISTRATIONDENIED" | b"DENIED" | b"NO" | b"SERVERMSG" | b"s.system.disconnect" => {
            refused()
        }
        _ => return None,
    })
}

fn decode_room(arguments: &[u8]) -> Option<RoomTicket> {
    let fields = Vec::from_iter(str::from_utf8(arguments).ok()?.split('\t'));
    let [_queue, _address, key, match_id, seat, seat_count, ..] = fields[..] else { return None };
    Some(RoomTicket {
        key: key.to_owned(),
        match_id: match_id.to_owned(),
        seat: seat.parse().ok()?,
        seat_count: seat_count.parse().ok()?,
    })
}
