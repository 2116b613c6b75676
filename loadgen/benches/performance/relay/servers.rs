//! The relays that are compared.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use muster_engine::{Outbox, ReceiveBatch, SendBatch, bind_udp};
use muster_wire::matrix::{Client, Inbox};
use renet::{ChannelConfig, ConnectionConfig, RenetServer, SendType};

use super::clients::{Enet, Link, Matrix, Renet};
use super::{FLUSH_INTERVAL, PLAYERS, ROOM_SIZE};
use crate::lobby::{Player, fill_rooms, room_queue};
use crate::process::{Muster, Process, announce};
use crate::udp::client_at;
use crate::veth::{SERVER_ADDRESS, Veth};

pub const RENET: &str = "renet";
const ENET_PROGRAM: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/enet-relay");

#[derive(Clone)]
pub enum Relay {
    Enet { flush_millis: u64 },
    Renet,
    Muster { muster: Muster, flush_millis: Option<u64>, clients_ack_at_once: bool },
}

#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub players: usize,
    /// With `None`, the server is on loopback.
    pub veth: Option<&'a Veth>,
}

pub struct Started {
    pub server: Process,
    pub links: Vec<Box<dyn Link>>,
    _lobby: Vec<Player>,
}

impl Relay {
    pub fn enet(flush_millis: u64) -> Result<Self> {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/performance/relay/enet.c");
        let status =
            Command::new("cc").args(["-O2", source, "-lenet", "-o", ENET_PROGRAM]).status()?;
        ensure!(
            status.success(),
            "cannot build the ENet relay. On Debian: apt-get install libenet-dev"
        );
        Ok(Self::Enet { flush_millis })
    }

    pub fn muster(muster: Muster, flush_millis: Option<u64>) -> Self {
        Self::Muster { muster, flush_millis, clients_ack_at_once: false }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Enet { .. } => "ENet",
            Self::Renet => RENET,
            Self::Muster { muster, .. } => &muster.name,
        }
    }

    /// When it sends.
    pub fn flushes(&self) -> String {
        match *self {
            Self::Muster { flush_millis: None, .. } => "By default".to_owned(),
            Self::Muster { flush_millis: Some(0), .. } | Self::Enet { flush_millis: 0 } => {
                "At once".to_owned()
            }
            Self::Muster { flush_millis: Some(flush_millis), .. } | Self::Enet { flush_millis } => {
                format!("Every {flush_millis} ms")
            }
            Self::Renet => format!("Every {} ms", FLUSH_INTERVAL.as_millis()),
        }
    }

    pub fn start(&self, Site { players, veth }: Site) -> Result<Started> {
        let server = match veth {
            Some(veth) => veth.on_server(|| self.start_server(SERVER_ADDRESS, players)),
            None => self.start_server("127.0.0.1", players),
        }?;
        let (lobby, links): (_, Vec<Box<dyn Link>>) = match *self {
            Self::Enet { .. } => {
                (Vec::new(), (0..players).map(|player| Box::new(Enet::new(player)) as _).collect())
            }
            Self::Renet => {
                (Vec::new(), (0..players).map(|_| Box::new(Renet::new()) as _).collect())
            }
            Self::Muster { clients_ack_at_once, .. } => {
                let (lobby, tickets) = fill_rooms(&server, players)?;
                let link = |ticket: &String| {
                    let mut client = Client::new(ticket.as_bytes(), Instant::now());
                    if clients_ack_at_once {
                        client.ack_delay = Duration::ZERO;
                    }
                    Box::new(Matrix(client, Inbox::default())) as _
                };
                (lobby, tickets.iter().map(link).collect())
            }
        };
        Ok(Started { server, links, _lobby: lobby })
    }

    fn start_server(&self, address: &str, players: usize) -> Result<Process> {
        match self {
            Self::Enet { flush_millis } => {
                let mut command = Command::new(ENET_PROGRAM);
                command.args([address, &flush_millis.to_string(), &players.to_string()]);
                Process::start("ENet", &mut command, tempfile::tempdir()?)
            }
            Self::Renet => Process::peer(RENET),
            Self::Muster { muster, flush_millis, .. } => {
                let flush = flush_millis.map(|millis| format!("rooms.flush_millis = {millis}"));
                let muster =
                    muster.quietly_with(&format!("--bind {address} --protocols matrix,angen"));
                muster.start(&(room_queue(ROOM_SIZE) + &flush.unwrap_or_default()))
            }
        }
    }
}

/// One channel, with the resend time that renet gives its own reliable ones.
pub fn renet_config() -> ConnectionConfig {
    let send_type = SendType::ReliableOrdered { resend_time: Duration::from_millis(300) };
    let channels =
        vec![ChannelConfig { channel_id: 0, max_memory_usage_bytes: 1 << 20, send_type }];
    ConnectionConfig {
        server_channels_config: channels.clone(),
        client_channels_config: channels,
        ..ConnectionConfig::default()
    }
}

/// renet's own transport encrypts, which Matrix does not, and makes a system call for each packet.
/// For a fair comparison it gets a bare transport, with `recvmmsg` and `sendmmsg`.
pub fn serve_renet() -> Result<()> {
    let socket = bind_udp(([127, 0, 0, 1], 0).into(), 1, None)?.remove(0);
    let (mut server, mut paths) = (RenetServer::new(renet_config()), vec![None; PLAYERS]);
    let (mut received, mut outbox, mut to_send) =
        (ReceiveBatch::default(), Outbox::default(), SendBatch::default());
    (0..PLAYERS as u64).for_each(|player| server.add_connection(player));
    announce(socket.local_addr()?)?;
    let (mut updated_at, mut flush_at) = (Instant::now(), Instant::now());
    loop {
        flush_at = Instant::now().max(flush_at + FLUSH_INTERVAL);
        std::thread::sleep(flush_at - Instant::now());
        server.update(flush_at - std::mem::replace(&mut updated_at, flush_at));
        let mut has_more = true;
        while has_more {
            has_more = received.receive(&socket)?;
            for (path, bytes) in received.datagrams().flatten() {
                let player = client_at(path.remote.ip());
                paths[player] = Some(path);
                server.process_packet_from(bytes, player as u64)?;
                while let Some(message) = server.receive_message(player as u64, 0) {
                    let room = (player / ROOM_SIZE * ROOM_SIZE..).take(ROOM_SIZE);
                    room.filter(|&other| other != player)
                        .for_each(|other| server.send_message(other as u64, 0, message.clone()));
                }
            }
        }
        for (player, path) in
            (0..).zip(&paths).filter_map(|(player, path)| Some((player, (*path)?)))
        {
            for packet in server.get_packets_to_send(player)? {
                outbox.push_with(path, |out| out.extend(packet));
                if outbox.is_full() {
                    to_send.send(&socket, &mut outbox);
                }
            }
        }
        to_send.send(&socket, &mut outbox);
    }
}
