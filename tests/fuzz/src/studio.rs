//! What a studio's game speaks: sealed Matrix, Angen and rooms over WebSocket, and the client's Angen.

use std::time::{Duration, Instant};

use muster::protocols::angen::schema;
use muster_client::Trust;
use muster_client::parts::{Incoming, Session, Ticket};
use muster_wire::matrix::{Channel, ClientState, Inbox};
use muster_wire::room::{Audience, Report};
use muster_wire::websocket::{Opcode, masked};
use serde_json::{Value, json};

use crate::fronts::{UPGRADE, example};
use crate::server::{Line, Listener, Server};
use crate::{join, pieces};

fn open_socket(server: &mut Server, path: &str) -> Line {
    let line = server.connect(Listener::AngenHttp);
    server.say(line, UPGRADE.replace("/wss/", path).as_bytes());
    line
}

fn text_frame(text: &str) -> Vec<u8> {
    masked(Opcode::Text, text.as_bytes(), [0; 4])
}

/// Matches two players, and returns the frames that hold their tickets.
fn make_match(server: &mut Server) -> [String; 2] {
    let lines = ["ada", "bob"].map(|name| {
        let line = server.connect(Listener::Angen);
        let login = json!({ "name": "auth/login", "command": { "token": name, "user_agent": "" } });
        server.say(line, format!("{login}\n").as_bytes());
        line
    });
    let join = json!({ "name": "matchmaking/join_queue", "command": { "queue_id": "quick" } });
    let answers = lines.map(|line| (line, server.say(line, format!("{join}\n").as_bytes())));
    answers.map(|(line, answer)| {
        let frames = String::from_utf8([answer, server.say(line, b"\n")].concat()).unwrap();
        frames.lines().rfind(|frame| frame.contains("\"ticket\"")).unwrap_or_default().to_owned()
    })
}

fn read_ticket(frame: &[u8]) -> Option<Ticket> {
    match Session::default().receive(frame, &mut Vec::new()) {
        Ok(Some((Incoming::Ticket(ticket), _))) => Some(ticket),
        _ => None,
    }
}

/// One member of a room is sealed, and the other is in a browser. A piece's first byte says what to do
/// with the rest.
pub fn room(input: &[u8]) {
    Server::with(|server| {
        let tickets = make_match(server).map(|frame| read_ticket(frame.as_bytes()));
        let [Some(sealed), Some(browser)] = tickets else { return assert!(!server.is_fresh()) };
        let sockets = ["/room", "/ws"].map(|path| open_socket(server, path));
        server.say(sockets[0], &text_frame(&browser.key));
        let mut client = sealed.redeem(true, server.now()).unwrap();
        // The last datagram in each direction.
        let (mut port, mut sent, mut received) = (1, Vec::new(), Vec::new());
        for piece in [&[0][..]; 5].into_iter().chain(pieces(input).take(64)) {
            let Some((&order, bytes)) = piece.split_first() else { continue };
            let altered = |datagram: &[u8]| {
                let padded = datagram.iter().chain(std::iter::repeat(&0));
                Vec::from_iter(padded.zip(bytes).map(|(own, change)| own ^ change))
            };
            match order % 10 {
                0 => server.advance(Duration::from_millis(u64::from(order).pow(2) / 8)),
                1 => port = order.into(),
                2 => _ = client.send(Channel::Reliable, bytes),
                3 => _ = client.send(Channel::Unreliable, bytes),
                4 => server.send_datagram(port, &altered(&sent)),
                5 => _ = client.receive(server.now(), &altered(&received), &mut Inbox::default()),
                6 => _ = server.say(sockets[0], &masked(Opcode::Binary, bytes, [0; 4])),
                7 => _ = server.say(sockets[0], bytes),
                8 => _ = server.say(sockets[1], &masked(Opcode::Text, bytes, [0; 4])),
                _ => _ = server.say(sockets[1], bytes),
            }
            let mut datagram = Vec::new();
            while client.write_datagram(server.now(), &mut datagram) {
                server.send_datagram(port, &datagram);
                sent = std::mem::take(&mut datagram);
            }
            for datagram in server.take_datagrams() {
                client
                    .receive(server.now(), &datagram, &mut Inbox::default())
                    .expect("it is sound");
                received = datagram;
            }
        }
        assert!(client.state() != ClientState::Connecting || !server.is_fresh());
    });
}

pub fn room_seeds() -> Vec<Vec<u8>> {
    let messages = [[&Audience::Everyone.header()[..], b"hello"].concat(), Report::Draw.encode()];
    let ping = json!({ "name": "system/ping", "command": {} }).to_string();
    let seed = |message: Vec<u8>| {
        let (ping, on_channel) = (ping.as_bytes(), [&[2], &message[..]].concat());
        let close = masked(Opcode::Close, &[3, 232], [0; 4]);
        let bodies: [&[u8]; 11] = [
            &[],
            &[],
            &message,
            &message,
            &[0; 40],
            &[0; 40],
            &on_channel,
            &close,
            ping,
            &close,
            &[],
        ];
        join(&Vec::from_iter((10..).zip(bodies).map(|(order, body)| [&[order], body].concat())))
    };
    messages.map(seed).into()
}

/// Lines from a server, and a certificate to pin.
pub fn client(input: &[u8]) {
    let mut session = Session::default();
    for line in input.split(|&byte| byte == b'\n') {
        if let Ok(Some((Incoming::Ticket(ticket), _))) = session.receive(line, &mut Vec::new()) {
            ticket.redeem(true, Instant::now()).unwrap();
        }
    }
    let _ = Trust::pin(&String::from_utf8_lossy(input));
}

pub fn client_seeds() -> Vec<Vec<u8>> {
    let mut seeds = vec![
        "ab:".repeat(32),
        "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----".into(),
    ];
    Server::with(|server| {
        seeds.extend(make_match(server).into_iter().filter(|frame| !frame.is_empty()))
    });
    let frame = |envelope: &Value| json!({ "name": envelope["title"], "message": example("", &envelope["properties"]["message"]) });
    let envelopes = schema()["definitions"]["Response"]["oneOf"].take();
    seeds.extend(envelopes.as_array().unwrap().iter().map(|one| frame(one).to_string()));
    seeds.into_iter().map(String::into_bytes).collect()
}
