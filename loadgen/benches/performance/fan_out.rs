//! Measures one stream to 1,000 WebSockets, beside tokio-tungstenite.
//!
//! Muster reads each batch as JSON and encodes it. The peer gets it already encoded, and only
//! forwards it.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::{SinkExt, StreamExt};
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
const SPECTATORS: usize = 1000;
const BATCHES_PER_ROUND: u32 = 30;
const ROUNDS: usize = 21;
const INTERVAL: Duration = Duration::from_micros(16_667);

/// Forwards each message to every connection that has sent none.
pub fn serve_tungstenite() -> Result<()> {
    async fn serve(
        socket: tokio::net::TcpStream,
        sender: broadcast::Sender<Message>,
    ) -> Result<()> {
        socket.set_nodelay(true)?;
        // tungstenite zeroes its whole read buffer for each read, and the default size is 128 KiB.
        let config = WebSocketConfig::default().read_buffer_size(4096);
        let (mut sink, mut source) =
            tokio_tungstenite::accept_async_with_config(socket, Some(config)).await?.split();
        let mut batches = sender.subscribe();
        // The writer is a separate task, so that a batch does not wake the reader.
        let writer = tokio::spawn(async move {
            while let Ok(first) = batches.recv().await {
                sink.feed(first).await?;
                while let Ok(next) = batches.try_recv() {
                    sink.feed(next).await?;
                }
                sink.flush().await?;
            }
            anyhow::Ok(())
        });
        while let Some(message) = source.next().await {
            writer.abort();
            sender.send(message?)?;
        }
        Ok(())
    }
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
        let (listener, sender) =
            (tokio::net::TcpListener::bind("127.0.0.1:0").await?, broadcast::Sender::new(1024));
        announce(listener.local_addr()?)?;
        loop {
            tokio::spawn(serve(listener.accept().await?.0, sender.clone()));
        }
    })
}

struct Broadcast {
    server: Process,
    producer: TcpStream,
    /// One batch, as a WebSocket frame.
    batch: Vec<u8>,
    poll: Poll,
    /// Each spectator's socket, with the bytes that it has not parsed yet.
    spectators: Vec<(mio::net::TcpStream, Vec<u8>)>,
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
    let peer = Process::peer(TUNGSTENITE)?;
    let producer = connect(peer.listener("")?, |_| Vec::new(), false)?;
    let mut all =
        vec![Broadcast::fill(peer, producer, masked(Opcode::Binary, &encoded, [0; 4]), None)?];
    for muster in Muster::all() {
        all.push(open_lobby(&muster, masked(Opcode::Text, batch.join("\n").as_bytes(), [0; 4]))?);
    }
    let costs = table::alternate(ROUNDS, &mut all, |one| Ok([one.run_round(encoded.len())?]))?;
    table::head(&format!(
        "Batches of {} bytes | CPU per batch and spectator, µs | Times as many per CPU second",
        encoded.len()
    ));
    for (Broadcast { server, .. }, [cost]) in all.iter().zip(&costs) {
        println!("| {} | {cost} | {} |", server.name, costs[0][0].over(cost));
    }
    table::compare_drivers(all.iter().zip(costs).map(|(one, [cost])| (&one.server.name, cost)));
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
    let server = muster.start(&format!("liveview = {{ record = false, pong_seconds = 3600, producers = [{{ password = {PRODUCER_PASSWORD:?} }}] }}"))?;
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
            let (socket, _) =
                spectators.push_mut((mio::net::TcpStream::from_std(socket), Vec::new()));
            poll.registry().register(socket, Token(index), Interest::READABLE)?;
        }
        let (mut own, end) =
            (Self { server, producer, batch, poll, spectators }, Instant::now() + 30 * INTERVAL);
        while Instant::now() < end {
            read(&mut own.poll, &mut own.spectators, 0)?;
        }
        Ok(own)
    }

    /// Only one batch is in flight at a time, so that no server saves CPU by joining them.
    fn run_round(&mut self, batch_bytes: usize) -> Result<f64> {
        let (began, mut count) = (Instant::now(), 0);
        self.server.cost(|| {
            for number in 1..=BATCHES_PER_ROUND {
                self.producer.write_all(&self.batch)?;
                while count < number as usize * SPECTATORS || began.elapsed() < number * INTERVAL {
                    count += read(&mut self.poll, &mut self.spectators, batch_bytes)?;
                    ensure!(began.elapsed() < TIMEOUT, "only {count} batches came");
                }
            }
            Ok(count)
        })
    }
}

/// Returns, without waiting, how many binary messages of that size have arrived.
fn read(
    poll: &mut Poll,
    spectators: &mut [(mio::net::TcpStream, Vec<u8>)],
    size: usize,
) -> Result<usize> {
    let (mut events, mut buffer, mut count) = (Events::with_capacity(64), [0; 1 << 14], 0);
    poll.poll(&mut events, Some(Duration::ZERO))?;
    for event in &events {
        let (socket, unread) = &mut spectators[event.token().0];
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
            count += usize::from(
                matches!(message, Some(websocket::Message::Binary(bytes)) if bytes.len() == size),
            );
            unread.drain(..length);
        }
    }
    Ok(count)
}
