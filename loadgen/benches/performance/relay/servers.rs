//! The relays that are compared.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use muster_engine::{Outbox, ReceiveBatch, SendBatch, bind_udp};
use muster_wire::matrix::{Client, Inbox};
use renet::{ChannelConfig, ConnectionConfig, RenetServer, SendType};
use serde_json::json;

use super::clients::{Enet, Link, Matrix, Renet};
use super::{FLUSH_INTERVAL, PLAYERS, ROOM_SIZE};
use crate::lobby::Player;
use crate::process::{Muster, Process, announce};
use crate::udp::client_at;

pub const RENET: &str = "renet";
const ENET_PROGRAM: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/enet-relay");

pub enum Relay {
    Enet,
    Renet,
    Muster(Muster, Duration),
}

pub struct Started {
    pub server: Process,
    pub links: Vec<Box<dyn Link>>,
    _lobby: Vec<Player>,
}

impl Relay {
    pub fn enet() -> Result<Self> {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/performance/relay/enet.c");
        let status =
            Command::new("cc").args(["-O2", source, "-lenet", "-o", ENET_PROGRAM]).status()?;
        ensure!(
            status.success(),
            "cannot build the ENet relay. On Debian: apt-get install libenet-dev"
        );
        Ok(Self::Enet)
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Enet => "ENet",
            Self::Renet => RENET,
            Self::Muster(muster, _) => &muster.name,
        }
    }

    pub fn start(&self) -> Result<Started> {
        let (mut links, mut lobby) = (Vec::<Box<dyn Link>>::new(), Vec::new());
        let server = match self {
            Self::Enet => {
                links.extend((0..PLAYERS).map(|player| Box::new(Enet::new(player)) as _));
                Process::start("ENet", &mut Command::new(ENET_PROGRAM), tempfile::tempdir()?)?
            }
            Self::Renet => {
                links.extend((0..PLAYERS).map(|_| Box::new(Renet::new()) as _));
                Process::peer(RENET)?
            }
            Self::Muster(muster, interval) => {
                let (millis, team_size) = (interval.as_millis(), ROOM_SIZE / 2);
                let server = muster.start(&format!(
                    "rooms.flush_millis = {millis}\nqueues = [{{ id = 1, name = 'room', team_size = {team_size}, ready_seconds = 0 }}]"
                ))?;
                for number in 0..PLAYERS {
                    let player =
                        lobby.push_mut(Player::log_in(&server, &format!("player{number}"))?);
                    player.call("matchmaking/join_queue", json!({ "queue_id": 1 }))?;
                }
                for player in &mut lobby {
                    let joined = player.next_push("lobby/joined")?;
                    let ticket = joined["lobby"]["host_data"]["room"]["ticket"]
                        .as_str()
                        .context("no ticket came")?;
                    links.push(Box::new(Matrix(
                        Client::new(ticket.as_bytes(), Instant::now()),
                        Inbox::default(),
                    )));
                }
                server
            }
        };
        Ok(Started { server, links, _lobby: lobby })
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
