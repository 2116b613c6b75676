//! The relay on renet, and its client.
//!
//! renet's own transport makes a system call for each packet. For a fair comparison it gets
//! `recvmmsg` and `sendmmsg`, either bare or under the same encryption, which is renetcode's.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::Result;
use muster_engine::{Outbox, ReceiveBatch, SendBatch, bind_udp};
use renet::{ChannelConfig, ConnectionConfig, RenetClient, RenetServer, SendType};
use renetcode::{
    ClientAuthentication, NetcodeClient, NetcodeServer, ServerAuthentication, ServerConfig,
    ServerResult,
};

use super::clients::{Deliver, Link};
use super::{FLUSH_INTERVAL, PLAYERS, ROOM_SIZE};
use crate::process::announce;
use crate::udp::client_at;

pub const RENET: &str = "renet";
pub const ENCRYPTED_RENET: &str = "renet, encrypted";

/// One channel, with the resend time that renet gives its own reliable ones.
fn config() -> ConnectionConfig {
    let send_type = SendType::ReliableOrdered { resend_time: Duration::from_millis(300) };
    let channels =
        vec![ChannelConfig { channel_id: 0, max_memory_usage_bytes: 1 << 20, send_type }];
    ConnectionConfig {
        server_channels_config: channels.clone(),
        client_channels_config: channels,
        ..ConnectionConfig::default()
    }
}

pub fn serve_renet(is_encrypted: bool) -> Result<()> {
    let socket = bind_udp(([127, 0, 0, 1], 0).into(), 1, None)?.remove(0);
    let (mut server, mut paths) = (RenetServer::new(config()), vec![None; PLAYERS]);
    let (mut received, mut outbox, mut to_send) =
        (ReceiveBatch::default(), Outbox::default(), SendBatch::default());
    (0..PLAYERS as u64).for_each(|player| server.add_connection(player));
    // "Unsecure" only means that the clients make their own tokens. Every packet is encrypted.
    let settings = ServerConfig {
        current_time: Duration::ZERO,
        max_clients: PLAYERS,
        protocol_id: 0,
        public_addresses: vec![socket.local_addr()?],
        authentication: ServerAuthentication::Unsecure,
    };
    let (mut netcode, mut datagram) =
        (is_encrypted.then(|| NetcodeServer::new(settings)), Vec::new());
    announce(socket.local_addr()?)?;
    let (mut updated_at, mut flush_at) = (Instant::now(), Instant::now());
    loop {
        flush_at = Instant::now().max(flush_at + FLUSH_INTERVAL);
        std::thread::sleep(flush_at - Instant::now());
        let elapsed = flush_at - std::mem::replace(&mut updated_at, flush_at);
        server.update(elapsed);
        netcode.iter_mut().for_each(|netcode| netcode.update(elapsed));
        let mut send = |path, bytes: &[u8]| {
            outbox.push_with(path, |out| out.extend(bytes));
            if outbox.is_full() {
                to_send.send(&socket, &mut outbox);
            }
        };
        let mut has_more = true;
        while has_more {
            has_more = received.receive(&socket)?;
            for (path, mut bytes) in received.datagrams().flatten() {
                if let Some(netcode) = &mut netcode {
                    bytes.clone_into(&mut datagram);
                    match netcode.process_packet(path.remote, &mut datagram) {
                        ServerResult::Payload { payload, .. } => bytes = payload,
                        ServerResult::PacketToSend { payload, .. }
                        | ServerResult::ClientConnected { payload, .. } => {
                            send(path, payload);
                            continue;
                        }
                        _ => continue,
                    }
                }
                let player = client_at(path.remote.ip());
                paths[player] = Some(path);
                relay(&mut server, player, bytes)?;
            }
        }
        for (player, path) in
            (0..).zip(&paths).filter_map(|(player, path)| Some((player, (*path)?)))
        {
            for packet in server.get_packets_to_send(player)? {
                match &mut netcode {
                    Some(netcode) => {
                        send(path, netcode.generate_payload_packet(player, &packet)?.1)
                    }
                    None => send(path, &packet),
                }
            }
        }
        to_send.send(&socket, &mut outbox);
    }
}

fn relay(server: &mut RenetServer, player: usize, packet: &[u8]) -> Result<()> {
    server.process_packet_from(packet, player as u64)?;
    while let Some(message) = server.receive_message(player as u64, 0) {
        let room = (player / ROOM_SIZE * ROOM_SIZE..).take(ROOM_SIZE);
        room.filter(|&other| other != player)
            .for_each(|other| server.send_message(other as u64, 0, message.clone()));
    }
    Ok(())
}

pub struct Renet {
    client: RenetClient,
    netcode: Option<NetcodeClient>,
    updated_at: Instant,
}

impl Renet {
    pub fn new(client_id: u64, encrypted_to: Option<SocketAddr>) -> Result<Self> {
        let mut client = RenetClient::new(config());
        client.set_connected();
        // An empty first message tells the server the client's address.
        client.send_message(0, Vec::new());
        let netcode = encrypted_to.map(|server_addr| {
            let token = ClientAuthentication::Unsecure {
                protocol_id: 0,
                client_id,
                server_addr,
                user_data: None,
            };
            NetcodeClient::new(Duration::ZERO, token)
        });
        Ok(Self { client, netcode: netcode.transpose()?, updated_at: Instant::now() })
    }
}

impl Link for Renet {
    fn is_connected(&self) -> bool {
        self.client.is_connected() && self.netcode.as_ref().is_none_or(NetcodeClient::is_connected)
    }

    fn send(&mut self, message: &[u8]) -> Result<()> {
        self.client.send_message(0, message.to_vec());
        Ok(())
    }

    fn receive(&mut self, now: Instant, datagram: &[u8], deliver: Deliver) -> Result<()> {
        match &mut self.netcode {
            Some(netcode) => {
                let mut datagram = datagram.to_vec();
                netcode
                    .process_packet(&mut datagram)
                    .inspect(|packet| self.client.process_packet(packet));
            }
            None => self.client.process_packet(datagram),
        }
        let messages = std::iter::from_fn(|| self.client.receive_message(0));
        messages.filter(|message| !message.is_empty()).for_each(|message| deliver(now, &message));
        Ok(())
    }

    fn flush(&mut self, now: Instant, _: Deliver, transmit: &mut dyn FnMut(&[u8])) {
        let elapsed = now - std::mem::replace(&mut self.updated_at, now);
        self.client.update(elapsed);
        if let Some((handshake, _)) = self.netcode.as_mut().and_then(|own| own.update(elapsed)) {
            transmit(handshake);
        }
        if !self.is_connected() {
            return;
        }
        for packet in self.client.get_packets_to_send() {
            match &mut self.netcode {
                Some(netcode) => {
                    transmit(netcode.generate_payload_packet(&packet).expect("it is connected").1)
                }
                None => transmit(&packet),
            }
        }
    }
}
