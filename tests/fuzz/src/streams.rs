//! The parsers of bytes as they come off the network.

use std::time::{Duration, Instant};

use muster::matrix::{Channel, Game, Login, PeerId, Peers};
use muster::protocols::lanes::{Audience, lane_codec};
use muster::protocols::{Preface, TrustedProxies};
use muster::server::cluster::Exchange;
use muster_engine::{Mailbox, Path, Simulation, Waker};
use muster_matrix::{Endpoint, EndpointConfig};
use muster_model::{Input, Node, NodeId};
use muster_wire::http::{ByteRange, Form, Limits, Parsed, Parser};
use muster_wire::lines::LineBuffer;
use muster_wire::matrix::{
    Client, Direction, Grant, Inbox, Observer, SENT_DATAGRAM_BYTES_MAX, Sequence, SocketId,
    SocketIds,
};
use muster_wire::room;
use muster_wire::websocket::{self, Opcode, Reader, masked};

use crate::fronts::UPGRADE;
use crate::{join, pieces};

const PATH: Path = Path {
    remote: std::net::SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 1),
    local: None,
};

struct Echo;

impl Game for Echo {
    fn login(&mut self, peers: &mut Peers, peer: PeerId, _: &Login) {
        peers.welcome(peer, 1);
    }

    fn message(&mut self, peers: &mut Peers, peer: PeerId, channel: Channel, message: &[u8]) {
        std::hint::black_box((
            room::Audience::parse(message),
            room::Report::parse(message),
            room::Notice::parse(message),
        ));
        let _ = peers.send(peer, channel, message);
    }
}

/// Its sequence numbers soon wrap.
fn matrix_server(now: Instant) -> Simulation<Endpoint<Echo>> {
    let (waker, settings) =
        (Waker::new().unwrap(), EndpointConfig::with_default_limits([0; 16], [0; 16], 1));
    let lane = Mailbox::lane(std::slice::from_ref(&waker)).remove(0);
    let mut endpoint = Endpoint::new(Echo, settings, lane, now);
    endpoint.ids =
        SocketIds::from_fn(now, move |_| Grant { id: SocketId(8), start: Sequence(65_533) });
    Simulation::new(now, [(endpoint, waker)])
}

/// A piece is a byte and a datagram. The byte says to which end it goes, and after how long.
pub fn matrix(input: &[u8]) {
    let mut server = matrix_server(Instant::now());
    let (mut client, mut observer) = (Client::new(b"ticket", server.now()), Observer::default());
    for (number, (&way, datagram)) in (0..).zip(pieces(input).filter_map(<[u8]>::split_first)) {
        server.advance(Duration::from_millis(u64::from(way / 2).pow(2)));
        let _ = observer.observe(
            number,
            [Direction::FromClient, Direction::FromServer][usize::from(way % 2)],
            datagram,
        );
        if way % 2 == 0 {
            server.send_datagram(0, PATH, datagram);
        } else {
            let _ = client.receive(server.now(), datagram, &mut Inbox::default());
        }
        while client.write_datagram(server.now(), &mut Vec::new()) {}
        assert!(
            server.take_datagrams().iter().all(|(_, bytes)| bytes.len() <= SENT_DATAGRAM_BYTES_MAX)
        );
    }
    observer.finish();
}

pub fn matrix_seeds() -> Vec<Vec<u8>> {
    let mut server = matrix_server(Instant::now());
    let (mut client, mut talk) = (Client::new(b"ticket", server.now()), Vec::new());
    for step in 0..12 {
        let message = if step == 9 { vec![0; 1500] } else { room::joined(1, 1, 1, "ada") };
        let _ = client.send([Channel::Reliable, Channel::Unreliable][step % 2], &message);
        let mut datagram = vec![0];
        while client.write_datagram(server.now(), &mut datagram) {
            server.send_datagram(0, PATH, &datagram[1..]);
            talk.push(std::mem::replace(&mut datagram, vec![0]));
        }
        for (_, datagram) in server.take_datagrams() {
            client.receive(server.now(), &datagram, &mut Inbox::default()).unwrap();
            talk.push([&[1], &datagram[..]].concat());
        }
    }
    vec![join(&talk), join(&talk[..talk.len() * 2 / 3])]
}

/// `read` takes what it can from the front, and says what that was. It must make the same of the
/// input whether that comes whole, or in steps of the size that its first byte gives.
fn read_both_ways<P>(
    input: &[u8],
    new: fn() -> P,
    read: impl Fn(&mut P, &mut [u8]) -> Result<Option<(usize, String)>, ()>,
) {
    let Some((&step, input)) = input.split_first() else { return };
    let run = |step: usize| {
        let (mut parser, mut unread, mut messages) = (new(), Vec::new(), Vec::new());
        for part in input.chunks(step.max(1)) {
            unread.extend_from_slice(part);
            loop {
                let Ok(message) = read(&mut parser, &mut unread) else { return messages };
                let Some((length, message)) = message else { break };
                unread.drain(..length);
                messages.push(message);
            }
        }
        messages
    };
    assert_eq!(run(input.len()), run(step.into()));
}

pub fn http(input: &[u8]) {
    read_both_ways(input, Parser::default, |parser, bytes| {
        let parsed =
            parser.parse(bytes, Limits { head_bytes: 1024, body_bytes: 1024 }).map_err(drop)?;
        let Parsed::Whole(request, length) = parsed else { return Ok(None) };
        let (head, mut form) = (request.head, Form::default());
        let range =
            head.header("range").and_then(ByteRange::parse).and_then(|range| range.within(1000));
        assert!(range.iter().all(|range| range.start < range.end && range.end <= 1000));
        let summary = format!(
            "{} {} {:?} {:?} {:?}",
            head.method,
            head.path,
            head.bearer_token(),
            websocket::accept(&head),
            request.body
        );
        let _ = (form.add(request.query), form.add(request.body));

        Ok(Some((length, format!("{summary} {:?}", &form[..]))))
    });
    let Some((&step, text)) = input.split_first() else { return };
    let (mut buffer, mut lines) = (LineBuffer::default(), text.split(|&byte| byte == b'\n'));
    for part in text.chunks(usize::from(step).max(1)) {
        buffer.extend(part);
        while let Some(line) = buffer.next_line(text.len()).unwrap() {
            assert_eq!(Some(line), lines.next());
        }
    }
    assert_eq!(lines.count(), 1, "only the unfinished line is left");
}

pub fn http_seeds() -> Vec<Vec<u8>> {
    let requests = [
        UPGRADE,
        "POST /a?b=%41+c HTTP/1.1\r\nHost: h\r\nExpect: 100-continue\r\nContent-Length: 7\r\n\r\nd=%e9&e",
        "PUT / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n3;x=y\r\na=b\r\n0\r\nT: u\r\n\r\n",
        "GET http://h/f HTTP/1.0\r\nRange: bytes=5-9\r\nAuthorization: Bearer t\r\nConnection: keep-alive\r\n\r\n",
    ];
    requests.map(|request| format!("\x03{request}{request}").into()).into()
}

pub fn websocket(input: &[u8]) {
    let read = |reader: &mut Reader, bytes: &mut [u8]| {
        let frame = reader.read(bytes).map_err(drop)?;
        Ok(frame.map(|(length, message)| (length, format!("{message:?}"))))
    };
    read_both_ways(input, || Reader::new(true, 300), read);
    read_both_ways(input, || Reader::new(false, 300), read);
}

pub fn websocket_seeds() -> Vec<Vec<u8>> {
    let mut first = masked(Opcode::Text, &"é".as_bytes()[..1], [0; 4]);
    first[0] &= 0x7F;
    let rest = [
        (Opcode::Ping, &b"p"[..]),
        (Opcode::Continuation, &"é".as_bytes()[1..]),
        (Opcode::Binary, &[7; 130]),
        (Opcode::Close, b"\x03\xE8"),
    ];
    let rest = rest.map(|(opcode, payload)| masked(opcode, payload, [1, 2, 3, 4])).concat();
    vec![[vec![3], first, rest].concat(), b"\x01\x81\x02hi".into()]
}

/// The first bytes from a trusted proxy, and also a value of `X-Forwarded-For`.
pub fn proxy(input: &[u8]) {
    read_both_ways(input, bool::default, |has_ended, bytes| match Preface::parse(bytes) {
        _ if *has_ended => Err(()),
        Preface::Invalid => Err(()),
        Preface::Incomplete => Ok(None),
        Preface::Complete { length, client_and_server } => {
            *has_ended = true;
            Ok(Some((length, format!("{length} {client_and_server:?}"))))
        }
    });
    // Whatever a client puts before the address that its proxy adds, that address is believed.
    let proxies: TrustedProxies = serde_json::from_str(r#"["127.0.0.0/8"]"#).unwrap();
    std::hint::black_box(proxies.client(PATH.remote.ip(), [input].into_iter()));
    let forwarded = [input, b", 192.0.2.1"].concat();
    let client = proxies.client(PATH.remote.ip(), [&forwarded[..]].into_iter());
    assert_eq!(client.to_string(), "192.0.2.1");
}

pub fn proxy_seeds() -> Vec<Vec<u8>> {
    let seeds: [&[u8]; 4] = [
        b"\x03PROXY TCP4 192.0.2.1 192.0.2.2 258 772\r\nPING\n",
        b"\x01PROXY TCP6 2001:db8::1 ::1 258 772\r\n",
        b"\x05\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x10\xc0\0\x02\x01\xc0\0\x02\x02\x01\x02\x03\x04\x04\0\x01x",
        b"192.0.2.66, [2001:db8::1]:80,127.0.0.2",
    ];
    seeds.map(Vec::from).into()
}

fn cluster_node(id: u8, now: Instant) -> (Exchange, Mailbox<Option<Input>>) {
    let (node, waker) =
        (Node { id: NodeId(id), shard_count: 1, ..Node::default() }, Waker::new().unwrap());
    let mut lane = Mailbox::lane_from(node.id.first_shard(), std::slice::from_ref(&waker));
    let codec =
        lane_codec(Mailbox::open_gateway(&mut lane, &waker), Audience::EveryShard, |_, _| None);
    (Exchange::new(node, 1, vec![codec], waker, now), lane.remove(0))
}

/// Each piece is a message from NATS.
pub fn cluster(input: &[u8]) {
    let mut now = Instant::now();
    let (mut exchange, mailbox) = cluster_node(1, now);
    for message in pieces(input) {
        exchange.receive(message);
        now += Duration::from_millis(70);
        exchange.turn(now, true, 1024, &mut Vec::new());
        mailbox.incoming().read_all(|_, _| {});
    }
}

pub fn cluster_seeds() -> Vec<Vec<u8>> {
    let (mut now, mut heard) = (Instant::now(), Vec::new());
    let mut nodes = [1, 2].map(|id| cluster_node(id, now));
    for step in 0..12 {
        now += Duration::from_millis(70);
        let (exchange, mailbox) = &mut nodes[step % 2];
        let mail = Some(Input::Draining(NodeId(2), Duration::ZERO));
        mailbox.send_with(NodeId(1).first_shard(), mail, &[b"attached"]);
        mailbox.flush(now);
        let mut posts = Vec::new();
        exchange.turn(now, true, 1024, &mut posts);
        posts.iter().for_each(|(_, message)| nodes[1 - step % 2].0.receive(message));
        heard.extend(posts.into_iter().map(|(_, message)| message).filter(|_| step % 2 == 1));
    }
    vec![join(&heard)]
}

/// A request to the admin API, as far as its call.
pub fn admin(input: &[u8]) {
    let (mut bytes, mut parser) = (input.to_vec(), Parser::default());
    if let Ok(Parsed::Whole(request, _)) =
        parser.parse(&mut bytes, Limits { head_bytes: 1024, body_bytes: 1024 })
    {
        let name = request.head.path.trim_start_matches("/api/");
        drop(muster::admin::read_call(name, request.head.method, request.query, request.body));
    }
}

pub fn admin_seeds() -> Vec<Vec<u8>> {
    let manual = include_str!("../../../docs/admin.md").split('`');
    let names =
        manual.filter(|word| word.bytes().all(|one| one.is_ascii_lowercase() || one == b'-'));
    let seed = |name| {
        let body = match name {
            "start-match" => r#"{"queue":"a","teams":[["a","b"],"c,d"]}"#,
            _ => r#"{"name":"a","minutes":5,"confirm":true}"#,
        };
        let head =
            format!("POST /api/{name}?reason=%41 HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer x");
        format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).into()
    };
    std::collections::BTreeSet::from_iter(names).into_iter().map(seed).collect()
}
