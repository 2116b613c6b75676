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
