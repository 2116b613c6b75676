//! One socket for a crowd of clients, each with an address of its own on loopback.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::time::Instant;

use anyhow::{Result, ensure};
use muster_engine::{Outbox, Path, ReceiveBatch, SendBatch, bind_udp};
use muster_wire::matrix::{Client, ClientState, Datagram, Handshake, Inbox, Sequence};

use crate::process::TIMEOUT;

/// These addresses do not overlap the load generator's.
const FIRST_ADDRESS: u32 = 0x7F40_0000;

pub fn address_of(client: usize) -> IpAddr {
    Ipv4Addr::from_bits(FIRST_ADDRESS + client as u32).into()
}

pub fn client_at(address: IpAddr) -> usize {
    let IpAddr::V4(address) = address else { unreachable!("the socket is IPv4") };
    (address.to_bits() - FIRST_ADDRESS) as usize
}

/// It never blocks, so that no server pays for waking its clients.
pub struct Crowd {
    server: SocketAddr,
    socket: UdpSocket,
    outbox: Outbox,
    to_send: SendBatch,
    received: ReceiveBatch,
}

impl Crowd {
    pub fn new(server: SocketAddr) -> Result<Self> {
        let (socket, (outbox, to_send, received)) =
            (bind_udp((Ipv4Addr::UNSPECIFIED, 0).into(), 1, None)?.remove(0), Default::default());
        Ok(Self { server, socket, outbox, to_send, received })
    }

    /// Returns whether `write` wrote anything.
    pub fn queue(&mut self, client: usize, write: impl FnOnce(&mut Vec<u8>)) -> bool {
        if self.outbox.is_full() {
            self.to_send.send(&self.socket, &mut self.outbox);
        }
        self.outbox.push_with(Path { remote: self.server, local: Some(address_of(client)) }, write)
    }

    /// Sends what is queued, and returns a batch of received datagrams, each with its client's index.
    pub fn exchange(&mut self) -> Result<impl Iterator<Item = (usize, &[u8])>> {
        self.to_send.send(&self.socket, &mut self.outbox);
        self.received.receive(&self.socket)?;
        let datagrams = self.received.datagrams().flatten();
        Ok(datagrams.filter_map(|(path, bytes)| Some((client_at(path.local?), bytes))))
    }

    /// Opens `count` connection tests. Returns each client with its first sequence number.
    pub fn connect(&mut self, count: usize) -> Result<Vec<(Client, Sequence)>> {
        let began = Instant::now();
        let mut all = Vec::from_iter((0..count).map(|_| (Client::new(&[], began), Sequence(0))));
        loop {
            let (now, mut is_done) = (Instant::now(), true);
            for (index, (client, _)) in all.iter_mut().enumerate() {
                while self.queue(index, |out| _ = client.write_datagram(now, out)) {}
                is_done &= matches!(client.state(), ClientState::Welcomed { .. });
            }
            for (index, bytes) in self.exchange()? {
                if let Ok(Datagram::Handshake(Handshake::Hugg { start, .. })) =
                    Datagram::parse(bytes)
                {
                    all[index].1 = start;
                }
                all[index].0.receive(now, bytes, &mut Inbox::default())?;
            }
            if is_done {
                return Ok(all);
            }
            ensure!(began.elapsed() < TIMEOUT, "not all could connect");
        }
    }
}
