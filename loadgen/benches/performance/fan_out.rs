//! Measures one stream to 1,000 WebSockets, beside tokio-tungstenite.
//!
//! Muster reads each batch as JSON and encodes it. The peer gets it already encoded, and only
//! forwards it.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::{SinkExt, StreamExt};
use hdrhistogram::Histogram;
use mio::{Events, Interest, Poll, Token};
use muster_wire::vtgr::{Encoder, Rpc};
use muster_wire::websocket::{self, Opcode, Reader, masked};
use serde_json::{Value, json};
use tokio::sync::broadcast;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};

use crate::lobby::Player;
use crate::process::{Muster, Process, TIMEOUT, announce};
use crate::scenarios::PRODUCER_PASSWORD;
use crate::table;

pub const TUNGSTENITE: &str = "tokio-tungstenite";
pub const JOINING_TUNGSTENITE: &str = "tokio-tungstenite, joining batches";
const SPECTATORS: usize = 1000;
const BATCHES_PER_ROUND: usize = 60;
/// Long enough for Muster to notice the load.
const BATCHES_TO_WARM_UP: usize = 18;
const ROUNDS: usize = 15;
const INTERVAL: Duration = Duration::from_micros(16_800);
/// Muster encodes the batches that it reads within a sixtieth of a second as one message.
const MERGED_BATCHES_MAX: usize = 32;
/// As long as Muster lets a frame wait under this load.
const JOINING_TIME: Duration = Duration::from_millis(18);

pub fn serve_tungstenite() -> Result<()> {
    serve_peer(Duration::ZERO)
}

pub fn serve_joining_tungstenite() -> Result<()> {
    serve_peer(JOINING_TIME)
}

/// Forwards each message to every connection that has sent none. Those that come within
/// `joining_time` of the first share a write.
fn serve_peer(joining_time: Duration) -> Result<()> {
    async fn serve(
        socket: tokio::net::TcpStream,
        sender: broadcast::Sender<Arc<[Message]>>,
        joining_time: Duration,
    ) -> Result<()> {
        socket.set_nodelay(true)?;
        // tungstenite zeroes its whole read buffer for each read, and the default size is 128 KiB.
        let config = WebSocketConfig::default().read_buffer_size(4096);
        let (mut sink, mut source) =
            tokio_tungstenite::accept_async_with_config(socket, Some(config)).await?.split();
        let mut groups = sender.subscribe();
        // The writer is a separate task, so that a batch does not wake the reader.
        let writer = tokio::spawn(async move {
            while let Ok(group) = groups.recv().await {
                for message in &*group {
                    sink.feed(message.clone()).await?;
                }
                sink.flush().await?;
            }
            anyhow::Ok(())
        });
        while let Some(first) = source.next().await {
            writer.abort();
            let (mut group, end) = (vec![first?], Instant::now() + joining_time);
            while !joining_time.is_zero()
                && let Ok(Some(next)) = tokio::time::timeout_at(end.into(), source.next()).await
            {
                group.push(next?);
            }
            sender.send(group.into())?;
        }
        Ok(())
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (listener, sender) =
            (tokio::net::TcpListener::bind("127.0.0.1:0").await?, broadcast::Sender::new(1024));
        announce(listener.local_addr()?)?;
        loop {
            tokio::spawn(serve(listener.accept().await?.0, sender.clone(), joining_time));
        }
    })
}

struct Spectator {
    socket: mio::net::TcpStream,
    /// The bytes that it has not parsed yet.
    unread: Vec<u8>,
    batch_count: usize,
}

struct Broadcast {
    server: Process,
    producer: TcpStream,
    /// One batch, as a WebSocket frame.
    batch: Vec<u8>,
    poll: Poll,
    spectators: Vec<Spectator>,
    /// When each batch was sent.
    sent_at: Vec<Instant>,
}

pub fn compare() -> Result<()> {
    let entity = |id: u32| {
        let vector = |axis: u32| json!({ "x": f64::from(id * 977 + axis) / 8.0, "y": f64::from(id) + 0.5, "z": axis });
        call(
            "AIAirVehicle.UpdateData",
            &id.to_string(),
            Vec::from_iter((1..=4).map(vector)).into(),
            Some("7"),
        )
    };
    let (batch, mut encoded) = (Vec::from_iter((1..=25).map(entity)), Vec::new());
    let rpcs: Vec<Rpc> =
        batch.iter().map(|line| serde_json::from_str(line)).collect::<Result<_, _>>()?;
    Encoder::default().encode(&rpcs, false, &mut encoded);
    let sizes = Vec::from_iter((1..=MERGED_BATCHES_MAX).map(|count| {
        let mut merged = Vec::new();
        Encoder::default().encode(rpcs.iter().cycle().take(count * rpcs.len()), false, &mut merged);
        merged.len()
    }));
    let mut all = Vec::new();
    for name in [TUNGSTENITE, JOINING_TUNGSTENITE] {
        let (peer, frame) = (Process::peer(name)?, masked(Opcode::Binary, &encoded, [0; 4]));
        let producer = connect(peer.listener("")?, |_| Vec::new(), false)?;
        all.push(Broadcast::fill(peer, producer, frame, None)?);
    }
    for muster in Muster::all() {
        all.push(open_lobby(&muster, masked(Opcode::Text, batch.join("\n").as_bytes(), [0; 4]))?);
    }
    let results = table::alternate(ROUNDS, &mut all, |one| one.run_round(&sizes))?;
    table::head(&format!(
        "Batches of {} bytes | CPU per batch and spectator, µs | Speed, times the first | Times the second | p50, ms | p99, ms",
        encoded.len()
    ));
    for (Broadcast { server, .. }, [cost, p50, p99]) in all.iter().zip(&results) {
        let [first, second] = [0, 1].map(|peer| results[peer][0].over(cost));
        println!("| {} | {cost} | {first} | {second} | {p50} | {p99} |", server.name);
    }
    let costs = results.into_iter().map(|[cost, ..]| cost);
    table::compare_drivers(all.iter().map(|one| &one.server.name).zip(costs));
    Ok(())
}

fn call(name: &str, id: &str, args: Value, game: Option<&str>) -> String {
    let (class, method) = name.split_once('.').expect("it names both");
    json!({ "type": "rpcPacket", "className": class, "method": method, "id": id, "args": args, "gameId": game }).to_string()
}

/// `greeting` is given the id that Muster assigns.
fn connect(
    server: SocketAddr,
    greeting: impl Fn(&str) -> Vec<String>,
    gets_id: bool,
) -> Result<TcpStream> {
    let stream = TcpStream::connect(server)?;
    stream.set_nodelay(true)?;
    let (mut socket, _) = tungstenite::client(format!("ws://{server}/"), stream)?;
    let first: Value =
        if gets_id { serde_json::from_str(socket.read()?.to_text()?)? } else { Value::Null };
    for text in greeting(first["id"].as_str().unwrap_or_default()) {
        socket.send(text.into())?;
    }
    Ok(socket.into_inner())
}

fn open_lobby(muster: &Muster, batch: Vec<u8>) -> Result<Broadcast> {
    let server = muster.start(&format!("limits.http_idle_seconds = 3600\nliveview = {{ record = false, pong_seconds = 3600, producers = [{{ password = {PRODUCER_PASSWORD:?} }}] }}"))?;
    let (address, account) = (
        server.listener("liveview")?,
        json!({ "name": "ada", "password": "secret", "email": "a@b.c" }),
    );
    Player::log_in(&server, "bob")?.call("account/register", account)?;
    let (mut stream, mut answer) = (TcpStream::connect(address)?, String::new());
    stream.write_all(
        b"POST /api/auth/token HTTP/1.0\r\nContent-Length: 24\r\n\r\nname=ada&password=secret",
    )?;
    stream.read_to_string(&mut answer)?;
    let token = serde_json::from_str::<Value>(
        answer.split_once("\r\n\r\n").context("no answer")?.1,
    )?["token"]
        .take();
    let opening = |_: &str| {
        vec![
            PRODUCER_PASSWORD.to_owned(),
            call("Application.CreateLobby", "", json!(["7"]), None),
            call(
                "VTOLLobby.UpdateMissionInfo",
                "7",
                json!(["M", "m", "c", "built-in", "sea", true]),
                None,
            ),
            call(
                "VTOLLobby.UpdateLobbyInfo",
                "7",
                json!(["L", "M", 1, 8, false, true, [], "1", "h", true, ""]),
                None,
            ),
        ]
    };
    Broadcast::fill(server, connect(address, opening, true)?, batch, Some(token))
}

impl Broadcast {
    fn fill(
        server: Process,
        producer: TcpStream,
        batch: Vec<u8>,
        token: Option<Value>,
    ) -> Result<Self> {
        let (poll, address, mut spectators) =
            (Poll::new()?, server.listener("liveview")?, Vec::new());
        let greeting = |id: &str| {
            let calls = token.iter().flat_map(|token| {
                [("Client.setUser", json!([token])), ("Client.subscribe", json!(["7"]))]
            });
            calls.map(|(name, args)| call(name, id, args, None)).collect()
        };
        for index in 0..SPECTATORS {
            let socket = connect(address, greeting, token.is_some())?;
            socket.set_nonblocking(true)?;
            let mut socket = mio::net::TcpStream::from_std(socket);
            poll.registry().register(&mut socket, Token(index), Interest::READABLE)?;
            spectators.push(Spectator { socket, unread: Vec::new(), batch_count: 0 });
        }
        let mut own = Self { server, producer, batch, poll, spectators, sent_at: Vec::new() };
        let end = Instant::now() + 30 * INTERVAL;
        while Instant::now() < end {
            own.read(&[], &mut Histogram::new(1)?)?;
        }
        Ok(own)
    }

    /// Returns the CPU microseconds for each batch and spectator, and the p50 and p99 delay in
    /// milliseconds.
    fn run_round(&mut self, sizes: &[usize]) -> Result<[f64; 3]> {
        let mut micros = Histogram::new(3)?;
        self.send(BATCHES_TO_WARM_UP, sizes, &mut micros)?;
        micros.reset();
        let before = self.server.usage()?.cpu;
        self.send(BATCHES_PER_ROUND, sizes, &mut micros)?;
        let cost = (self.server.usage()?.cpu - before).as_secs_f64() * 1e6 / micros.len() as f64;
        let [p50, p99] = [0.5, 0.99].map(|share| micros.value_at_quantile(share) as f64 / 1e3);
        Ok([cost, p50, p99])
    }

    /// Returns once every spectator has had every batch.
    fn send(&mut self, count: usize, sizes: &[usize], micros: &mut Histogram<u64>) -> Result<()> {
        let (began, total) = (Instant::now(), self.sent_at.len() + count);
        while micros.len() < (count * SPECTATORS) as u64 {
            let is_due = self.sent_at.last().is_none_or(|last| last.elapsed() >= INTERVAL);
            if is_due && self.sent_at.len() < total {
                self.sent_at.push(Instant::now());
                self.producer.write_all(&self.batch)?;
            }
            self.read(sizes, micros)?;
            ensure!(
                began.elapsed() < TIMEOUT,
                "{}: {} batches came",
                self.server.name,
                micros.len()
            );
        }
        Ok(())
    }

    /// Records, without waiting, the delay of each batch that has arrived. `sizes` are those of a
    /// message with one batch, with two, and so on.
    fn read(&mut self, sizes: &[usize], micros: &mut Histogram<u64>) -> Result<()> {
        let (mut events, mut buffer) = (Events::with_capacity(64), [0; 1 << 14]);
        self.poll.poll(&mut events, Some(Duration::ZERO))?;
        for event in &events {
            let Spectator { socket, unread, batch_count } = &mut self.spectators[event.token().0];
            let mut length = buffer.len();
            while length == buffer.len() {
                length = socket.read(&mut buffer).or_else(|error| {
                    if error.kind() == ErrorKind::WouldBlock { Ok(0) } else { Err(error) }
                })?;
                unread.extend_from_slice(&buffer[..length]);
            }
            let mut reader = Reader::new(false, usize::MAX);
            while let Some((length, message)) =
                reader.read(unread).ok().context("a frame is malformed")?
            {
                if let Some(websocket::Message::Binary(bytes)) = message
                    && let Some(index) = sizes.iter().position(|&size| size == bytes.len())
                {
                    for sent_at in &self.sent_at[*batch_count..][..=index] {
                        micros.record(sent_at.elapsed().as_micros() as u64)?;
                    }
                    *batch_count += index + 1;
                }
                unread.drain(..length);
            }
        }
        Ok(())
    }
}
