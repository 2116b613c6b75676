//! HTTP and WebSocket on each driver, against clients that we did not write.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::num::NonZeroUsize;

use muster::matrix::IoMode;
use muster_engine::{Cores, Options, Running, ShardSockets};
use tungstenite::Message;
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{CloseCode, Data, OpCode};

use crate::http::{EchoShard, PART_BYTES};
use crate::support::skips;

/// A backlog far below the size of the streams shows that they wait for their reader.
fn start(io: IoMode) -> (Running, SocketAddr) {
    let listeners = muster_engine::bind_tcp(([127, 0, 0, 1], 0).into(), 1).unwrap();
    let (address, cores) =
        (listeners[0].local_addr().unwrap(), Cores::claim(Some(NonZeroUsize::MIN)).unwrap());
    let options = Options { io, stream_backlog_bytes: 4 * PART_BYTES, ..Options::default() };
    let sockets = ShardSockets { udp: None, listeners };
    (muster_engine::start(&cores, options, [(sockets, EchoShard::new)]).unwrap(), address)
}

#[test]
fn an_http_library_posts_in_chunks_and_reads_a_long_stream() {
    for io in skips::drivers() {
        let (_server, address) = start(io);
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        let body = ureq::SendBody::from_owned_reader(&b"in chunks"[..]);
        let mut answer =
            agent.post(format!("http://{address}/a")).query("k", "é &").send(body).unwrap();
        assert_eq!(
            answer.body_mut().read_to_string().unwrap(),
            r#"POST /a [("k", "é &")] in chunks"#
        );
        let stream = agent.get(format!("http://{address}/stream?n=400")).call().unwrap();
        let length = std::io::copy(&mut stream.into_body().into_reader(), &mut std::io::sink());
        assert_eq!(length.unwrap(), 1 + 400 * PART_BYTES as u64);
    }
}

#[test]
fn curl_waits_to_continue_and_reuses_its_connection() {
    for io in skips::drivers() {
        let (_server, address) = start(io);
        let (url, options) = (
            format!("http://{address}/"),
            ["-H", "Expect: 100-continue", "-d", "hi", "-w", " %{num_connects}|"],
        );
        let Some(output) =
            skips::curl(&[&options[..], &["--expect100-timeout", "100", &url, &url]].concat())
        else {
            return;
        };
        assert_eq!(output.unwrap(), "POST / [] hi 1|POST / [] hi 0|");
    }
}

#[test]
fn pipelined_requests_wait_for_a_reader_who_is_behind() {
    const COUNT: usize = 5000;
    for io in skips::drivers() {
        let (_server, address) = start(io);
        let mut socket = TcpStream::connect(address).unwrap();
        let request = format!(
            "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 3000\r\n\r\n{}!",
            "x".repeat(2999)
        );
        let mut sender = socket.try_clone().unwrap();
        std::thread::spawn(move || {
            sender.write_all(request.repeat(COUNT).as_bytes()).unwrap();
            sender.shutdown(std::net::Shutdown::Write).unwrap();
        });
        let mut answers = Vec::new();
        socket.read_to_end(&mut answers).unwrap();
        assert_eq!(answers.iter().filter(|&&byte| byte == b'!').count(), COUNT);
    }
}

#[test]
fn a_websocket_library_sends_fragments_pings_and_closes() {
    for io in skips::drivers() {
        let (_server, address) = start(io);
        let (mut socket, _) = tungstenite::client(
            format!("ws://{address}/socket"),
            TcpStream::connect(address).unwrap(),
        )
        .unwrap();
        let (large, part) =
            (Message::binary(vec![7; 69_999]), |text: &'static str, kind, is_last| {
                Message::Frame(Frame::message(text, OpCode::Data(kind), is_last))
            });
        for message in [
            part("a", Data::Text, false),
            Message::Ping("p".into()),
            part("é", Data::Continue, true),
            large.clone(),
        ] {
            socket.send(message).unwrap();
        }
        for expected in [Message::Pong("p".into()), Message::text("aé"), large] {
            assert_eq!(socket.read().unwrap(), expected);
        }
        socket.close(None).unwrap();
        assert!(
            matches!(socket.read(), Ok(Message::Close(Some(frame))) if frame.code == CloseCode::Normal)
        );
    }
}

#[test]
fn a_refusal_names_the_methods_or_the_credentials_that_would_do() {
    let own = crate::admin::Operated::start("ports.rlink_plain = 0");
    let agent =
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    for (listener, request, header, expected) in [
        ("admin", "GET /api/status", "www-authenticate", "Bearer"),
        ("admin", "POST /api/sign-in?name=a&password=b", "www-authenticate", "Bearer"),
        ("admin", "POST /healthz", "allow", "GET, HEAD"),
        ("admin", "GET /api/sign-in?name=a&password=b", "allow", "POST"),
        ("angen_http", "POST /api/ping", "www-authenticate", "Bearer"),
        ("angen_http", "PUT /api/ping", "allow", "GET, HEAD, POST"),
        ("liveview", "PUT /api/replay/recordings", "allow", "GET, HEAD, OPTIONS"),
        ("liveview", "GET /api/auth/token", "allow", "POST"),
        ("liveview", "POST /api/auth/token", "www-authenticate", "Bearer"),
        ("rlink_plain", "POST /game/login/logout?sessionID=x", "www-authenticate", "Bearer"),
        ("rlink_plain", "PUT /test", "allow", "GET, HEAD, POST"),
    ] {
        let (method, path) = request.split_once(' ').unwrap();
        let url = format!("http://{}{path}", own.server.listener(listener));
        let body = if listener == "liveview" { "name=a&password=b" } else { "" };
        let sent = ureq::http::Request::builder().method(method).uri(url).body(body).unwrap();
        let response = agent.run(sent).unwrap();
        let found = response.headers().get(header).map(|value| value.to_str().unwrap());
        assert_eq!(found, Some(expected), "{request}: {response:?}");
    }
}
