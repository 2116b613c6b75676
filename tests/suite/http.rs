//! HTTP/1.1 and WebSocket on the simulation, with a site that echoes what it was given.

use std::time::{Duration, Instant};

use muster::protocols::relay::Relay;
use muster::protocols::web::{Peer, Web, WebFront, WebHandler, WebLimits};
use muster::protocols::{AddressLimits, Context, Front};
use muster_engine::{
    AddressCounts, AddressKeys, AddressRates, Event, Io, Mailbox, Shard, Simulation, Waker,
};
use muster_model::{ConnectionId, Refusal, Reply};
use muster_wire::http::{Form, Limits, Parsed, Parser, Request, Response, Status};
use muster_wire::rate_limit::RateLimit;
use muster_wire::websocket::{Message, Opcode, masked};

use crate::support::simulated::Line;
use crate::support::{bytes, seconds};

pub const PART_BYTES: usize = 64 * 1024;

#[derive(Default)]
struct Echo {
    /// How many parts each stream has yet to send.
    streams: std::collections::HashMap<ConnectionId, usize>,
    held: Vec<ConnectionId>,
    paused: Vec<ConnectionId>,
}

impl WebHandler for Echo {
    fn request(
        &mut self,
        web: &mut Web,
        Peer { id, .. }: Peer,
        Request { head, query, body }: Request,
    ) {
        let mut form = Form::default();
        form.add(query).unwrap();
        match head.path {
            "/socket" => _ = web.upgrade(id, &head),
            "/hold" => self.held.push(id),
            "/resume" => self.paused.drain(..).for_each(|paused| web.set_paused(paused, false)),
            "/stream" if web.start_stream(id, &Response::text(Status::OK, "<"), None) => {
                self.streams.insert(id, form[0].1.parse().unwrap());
            }
            "/stream" => {}
            path => {
                self.held
                    .drain(..)
                    .for_each(|held| web.respond(held, &Response::text(Status::OK, "held")));
                let text = format!(
                    "{} {path} {:?} {}",
                    head.method,
                    &*form,
                    String::from_utf8_lossy(body)
                );
                let headers = &[("X-Echo", head.header("x-echo").unwrap_or("a\r\nb"))];
                web.respond(id, &Response { headers, ..Response::text(Status::OK, &text) });
            }
        }
    }

    fn message(&mut self, web: &mut Web, peer: Peer, message: Message) {
        match message {
            Message::Text("pause") => web.set_paused(*self.paused.push_mut(peer.id), true),
            Message::Text(text) => _ = web.send(peer.id, Opcode::Text, text.as_bytes()),
            Message::Binary(data) => _ = web.send(peer.id, Opcode::Binary, data),
            _ => {}
        }
    }

    fn drained(&mut self, web: &mut Web, id: ConnectionId) {
        let left = self.streams.get_mut(&id).unwrap();
        match left.checked_sub(1) {
            Some(fewer) => {
                *left = fewer;
                web.stream(id, &[b'x'; PART_BYTES]);
            }
            None => web.end_stream(id),
        }
    }

    fn closed(&mut self, _: &mut Web, _: Peer) {}

    fn reply(&mut self, _: &mut Web, _: ConnectionId, _: Result<Reply, Refusal>) {}
}

pub struct EchoShard(WebFront<Echo>, Relay);

impl EchoShard {
    pub fn new(now: Instant) -> Self {
        let limits = WebLimits {
            http: Limits { head_bytes: 512, body_bytes: 4000 },
            message_bytes: 70_000,
            request_time: seconds(10),
            idle_time: seconds(60),
        };
        let keys = AddressKeys::new([0; 16], &[]);
        let counts = || AddressCounts::new(keys.clone(), 100_000);
        let rates = || AddressRates::new(keys.clone(), 1_000_000, Duration::from_secs(1), now);
        let per_address = AddressLimits {
            connections: counts(),
            unauthenticated: counts(),
            registrations: rates(),
            requests: rates(),
            messages: rates(),
            proxies: Default::default(),
        };
        let wakers = [Waker::new().unwrap()];
        let (up, down) = (Mailbox::lane(&wakers).remove(0), Mailbox::lane(&wakers).remove(0));
        let relay = Relay::new(up, down, RateLimit::new(1, seconds(1)));
        Self(WebFront::with_limits(Echo::default(), per_address, limits, (0, 0), now), relay)
    }
}

impl Shard for EchoShard {
    fn handle(&mut self, io: &mut Io, event: Event) {
        self.0.handle(&mut Context { io, to_home: &mut Vec::new(), rooms: &mut self.1 }, event);
    }

    fn turn(&mut self, io: &mut Io) -> Option<Instant> {
        self.0.turn(&mut Context { io, to_home: &mut Vec::new(), rooms: &mut self.1 })
    }
}

fn server() -> Simulation<EchoShard> {
    let now = Instant::now();
    Simulation::new(now, [(EchoShard::new(now), Waker::new().unwrap())])
}

fn connect(server: &mut Simulation<EchoShard>) -> Line {
    server.connect(0, 0, ([192, 0, 2, 1], 1).into(), ([192, 0, 2, 2], 80).into())
}

/// Sends `input` whole, cut at each byte, and byte by byte. All must give the same output, which
/// is returned with whether the server closed.
fn exchange(prelude: &[u8], input: &[u8]) -> (Vec<u8>, bool) {
    let mut server = server();
    let cuts = (1..input.len().min(600)).map(|cut| vec![&input[..cut], &input[cut..]]);
    let mut outcomes =
        [vec![input], input.chunks(1).collect()].into_iter().chain(cuts).map(|parts| {
            let line = connect(&mut server);
            if !prelude.is_empty() {
                server.write(line, prelude);
                server.read(line);
            }
            parts.into_iter().for_each(|part| server.write(line, part));
            (server.read(line), server.is_closed(line))
        });
    let whole = outcomes.next().unwrap();
    outcomes.for_each(|other| assert!(other == whole, "{}", String::from_utf8_lossy(&other.0)));
    whole
}

/// Line ends are written and returned as `|`, and the headers that never vary are left out.
fn http(input: &str) -> (String, bool) {
    let (output, is_closed) = exchange(b"", input.replace('|', "\r\n").as_bytes());
    let constant = "Date: Thu, 01 Jan 1970 00:00:00 GMT|Content-Type: text/plain;charset=utf-8|";
    (
        String::from_utf8(output)
            .unwrap()
            .replace("\r\n", "|")
            .replace(constant, "")
            .replace("HTTP/1.1 ", ""),
        is_closed,
    )
}

#[test]
fn requests_mean_the_same_wherever_they_are_cut() {
    for (input, output, is_closed) in [
        (
            "GET /a?x=%5B1%2c+2%5D&&y&z=%e6%97%a5%ff%4 HTTP/1.1|host: h|X-ECHO:  v ||",
            r#"200 OK|Content-Length: 53|X-Echo: v||GET /a [("x", "[1, 2]"), ("y", ""), ("z", "日?%4")] "#,
            false,
        ),
        (
            "POST /a HTTP/1.1|Host: h|Content-Length: 2||hi|HEAD http://h HTTP/1.1|Host: h||GET /c HTTP/1.1|Host: h|Connection: x, Close||GET /d HTTP/1.1|Host: h||",
            "200 OK|Content-Length: 13||POST /a [] hi200 OK|Content-Length: 10||200 OK|Content-Length: 10|Connection: close||GET /c [] ",
            true,
        ),
        (
            "POST / HTTP/1.1|Host: h|Transfer-Encoding: Chunked||2;x=y|hi|A|0123456789|0|Trailer: t||GET / HTTP/1.1|Host: h||",
            "200 OK|Content-Length: 22||POST / [] hi0123456789200 OK|Content-Length: 9||GET / [] ",
            false,
        ),
        ("GET / HTTP/1.0||", "200 OK|Content-Length: 9|Connection: close||GET / [] ", true),
        (
            "GET / HTTP/1.0|Connection: keep-alive||",
            "200 OK|Content-Length: 9|Connection: keep-alive||GET / [] ",
            false,
        ),
        (
            "GET /stream?n=0 HTTP/1.1|Host: h||HEAD /stream?n=0 HTTP/1.1|Host: h||",
            "200 OK|Transfer-Encoding: chunked||1|<|0||200 OK|Transfer-Encoding: chunked||",
            false,
        ),
        ("GET /stream?n=0 HTTP/1.0|Connection: keep-alive||", "200 OK|Connection: close||<", true),
    ] {
        assert_eq!(http(input), (output.to_owned(), is_closed));
    }
}

#[test]
fn ambiguous_or_oversized_requests_are_refused_and_end_the_connection() {
    let post = |rest: &str| format!("POST / HTTP/1.1|Host: h|{rest}GET / HTTP/1.1|Host: h||");
    let chunked = |body: &str| post(&format!("Transfer-Encoding: chunked||{body}"));
    for (input, status) in [
        (post("Content-Length: 1|Transfer-Encoding: chunked||"), "400"),
        (post("Content-Length: 1|Content-Length: 1||"), "400"),
        (post("Content-Length: +1||"), "400"),
        (post("Content-Length: 1, 1||"), "400"),
        (post("Content-Length : 1||"), "400"),
        (post("Transfer-Encoding: gzip, chunked||"), "400"),
        (post("A: b| folded||"), "400"),
        (post("A: b\nContent-Length: 1||"), "400"),
        (post("Host: again||"), "400"),
        ("GET / HTTP/1.1||".to_owned(), "400"),
        ("POST / HTTP/1.0|Transfer-Encoding: chunked||0||".to_owned(), "400"),
        ("\x16\x03\x01 not HTTP||".to_owned(), "400"),
        (chunked("1|ab|0||"), "400"),
        (chunked("1\na|0||"), "400"),
        (chunked("0x1|a|0||"), "400"),
        (chunked("|"), "400"),
        (chunked("10000000000000000|"), "400"),
        (chunked("ffffffffffffffff|"), "413"),
        (post("Content-Length: 4001||"), "413"),
        (post("Content-Length: 99999999999999999999||"), "413"),
        (post("Expect: wonders||"), "417"),
        (post(&format!("A: {}||", "a".repeat(500))), "431"),
        ("|".repeat(300), "431"),
    ] {
        let (output, is_closed) = http(&input);
        assert!(
            output.starts_with(status) && is_closed && !output.contains("200"),
            "{input}: {output}"
        );
    }
}

#[test]
fn a_sender_who_waits_is_told_to_continue() {
    let server = &mut server();
    let line = connect(server);
    server.write(
        line,
        b"POST / HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n",
    );
    server.write(line, b"h");
    assert_eq!(server.read(line), b"HTTP/1.1 100 Continue\r\n\r\n");
    server.write(line, b"i");
    assert!(server.read(line).ends_with(b"hi"));
}

#[test]
fn slow_senders_and_idle_connections_time_out_but_a_long_poll_does_not() {
    let server = &mut server();
    let [slow, idle, poll] = [(); 3].map(|()| connect(server));
    server
        .write(poll, b"GET /hold HTTP/1.1\r\nHost: h\r\n\r\nGET /next HTTP/1.1\r\nHost: h\r\n\r\n");
    server.write(poll, b"");
    for _ in 0..10 {
        assert!(!server.is_closed(slow));
        server.write(slow, b"G");
        server.advance(seconds(1));
    }
    assert!(server.read(slow).starts_with(b"HTTP/1.1 408") && server.is_closed(slow));
    server.advance(seconds(49));
    assert!(!server.is_closed(idle));
    server.advance(seconds(500));
    assert!(server.is_closed(idle) && server.read(poll).is_empty());
    let other = connect(server);
    server.write(other, b"GET / HTTP/1.1\r\nHost: h\r\n\r\n");
    let answers = String::from_utf8(server.read(poll)).unwrap();
    assert!(
        answers.contains("heldHTTP/1.1 200")
            && answers.ends_with("/next [] ")
            && server.is_closed(poll)
    );
}

#[test]
fn a_socket_that_the_server_holds_is_not_idle_and_loses_nothing() {
    let (server, frame) =
        (&mut server(), |text: &str| masked(Opcode::Text, text.as_bytes(), [0; 4]));
    let socket = connect(server);
    server.write(socket, UPGRADE.replace('|', "\r\n").as_bytes());
    server.read(socket);
    server.write(socket, &frame("pause"));
    server.write(socket, &frame("hi"));
    server.advance(seconds(500));
    assert!(!server.is_closed(socket) && server.read(socket).is_empty());

    let other = connect(server);
    server.write(other, b"GET /resume HTTP/1.1\r\nHost: h\r\n\r\n");
    assert_eq!(server.read(socket), b"\x81\x02hi");
    server.advance(seconds(60));
    assert!(server.is_closed(socket));
}

#[test]
fn a_limit_that_is_lowered_under_an_unfinished_head_refuses_it() {
    let (mut parser, mut head) = (Parser::default(), [b'G'; 100]);
    let limits = |head_bytes| Limits { head_bytes, body_bytes: 0 };
    assert!(matches!(parser.parse(&mut head[..99], limits(200)), Ok(Parsed::Partial { .. })));
    assert_eq!(parser.parse(&mut head, limits(50)).err(), Some(Status::HEADERS_TOO_LARGE));
}

#[test]
fn a_line_end_after_a_body_does_not_begin_a_request() {
    let server = &mut server();
    let [idle, busy] = [(); 2].map(|()| connect(server));
    for line in [idle, busy] {
        server.write(line, b"POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 1\r\n\r\na\r\n");
        server.read(line);
    }
    server.advance(seconds(30));
    server.write(busy, b"GET / HTTP/1.1\r\n");
    server.advance(seconds(9));
    server.write(busy, b"Host: h\r\n\r\n");
    assert!(server.read(busy).starts_with(b"HTTP/1.1 200") && !server.is_closed(idle));
    server.advance(seconds(21));
    assert!(server.is_closed(idle) && server.read(idle).is_empty());
}

/// The example of RFC 6455, section 1.3.
const UPGRADE: &str = "GET /socket HTTP/1.1|Host: h|Upgrade: WebSocket|Connection: keep-alive, Upgrade|Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==|Sec-WebSocket-Version: 13||";

#[test]
fn only_a_proper_handshake_is_upgraded() {
    assert!(http(UPGRADE).0.ends_with("|Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=||"));
    for (old, new, status) in [
        (": 13", ": 8", "426"),
        ("GET", "POST", "400"),
        ("ZQ==", "", "400"),
        (", Upgrade", "", "400"),
    ] {
        assert!(http(&UPGRADE.replace(old, new)).0.starts_with(status), "{new}");
    }
}

#[test]
fn frames_follow_the_standard_wherever_they_are_cut() {
    // `M` is the mask 0, which leaves a payload readable.
    let long = |header: &str, length: usize| format!("{header}{}", "61".repeat(length));
    let [protocol, not_text, too_big] = ["8802 03ea", "8802 03ef", "8802 03f1"];
    for (input, output) in [
        ("8185 37fa213d 7f9f4d5158", "8105 48656c6c6f"),
        ("8180 M 8280 M", "8100 8200"),
        ("0182 M 48e6 8981 M 07 0081 M 97 8a80 M 8081 M a5", "8a01 07 8104 48e697a5"),
        ("0281 M ff 8080 M 8181 M 61", "8201 ff 8101 61"),
        (&long("81fe 007e M", 126), &long("817e 007e", 126)),
        (&long("82ff 0000000000010000 M", 65536), &long("827f 0000000000010000", 65536)),
        ("8884 M 0fa0 6f6b 8181 M 61", "8802 0fa0"),
        ("8880 M", "8802 03e8"),
        ("8101 61", protocol),
        ("c180 M", protocol),
        ("8380 M", protocol),
        ("8080 M", protocol),
        ("0180 M 8180 M", protocol),
        ("0980 M", protocol),
        ("89fe 007e M", protocol),
        ("81fe 0001 M 61", protocol),
        ("82ff 8000000000000000 M", protocol),
        ("8881 M 03", protocol),
        ("8882 M 03ed", protocol),
        ("8882 M 03e7", protocol),
        ("8883 M 03e8 ff", not_text),
        ("8183 M eda080", not_text),
        ("0181 M e6 0081 M 41", not_text),
        ("0181 M e6 8080 M", not_text),
        ("82ff 0000000000011171 M", too_big),
        (&(long("02fe ffff M", 65535) + "80fe ffff M"), too_big),
    ] {
        let answer = exchange(
            UPGRADE.replace('|', "\r\n").as_bytes(),
            &bytes(&input.replace('M', "00000000")),
        );
        assert!(
            answer == (bytes(output), output.starts_with("88")),
            "{}",
            &input[..input.len().min(60)]
        );
    }
}

#[test]
fn damage_never_panics() {
    let (server, mut random) = (&mut server(), fastrand::Rng::with_seed(1));
    let upgraded = [
        UPGRADE.replace('|', "\r\n").as_bytes(),
        &bytes("0182 00000000 48e6 8981 00000000 07 8082 00000000 97a5"),
    ]
    .concat();
    let chunked = b"POST http://h/a?b=%41 HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nhi\r\n0\r\nT: t\r\n\r\n";
    let answered = (0..4000).filter(|round| {
        let (line, mut input) =
            (connect(server), if round % 2 == 0 { upgraded.clone() } else { chunked.to_vec() });
        let position = random.usize(..input.len());
        let any = random.u8(..);
        input[position] = random.choice([b'\r', b'\n', b' ', b'0', b'?', any]).unwrap();
        input.chunks(random.usize(1..40)).for_each(|part| server.write(line, part));
        !server.read(line).is_empty()
    });
    assert!(answered.count() > 3000);
}
