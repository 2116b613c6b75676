//! One socket for a crowd of clients, each with an address of its own.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use muster_engine::{Outbox, Path, ReceiveBatch, SendBatch, bind_udp};
use muster_wire::matrix::{Client, ClientState, Datagram, Handshake, Inbox, Sequence};

use crate::process::TIMEOUT;

/// Clients count from x.64.0.0, in the server's /8. The load generator's addresses lie below.
const FIRST_HOST: u32 = 0x40_0000;
/// Long enough for the last notices of a room to arrive and be acked.
const SETTLING_TIME: Duration = Duration::from_millis(100);

pub fn address_of(server: SocketAddr, client: usize) -> IpAddr {
    Ipv4Addr::from_bits(bits(server.ip()) & 0xFF00_0000 | (FIRST_HOST + client as u32)).into()
}

pub fn client_at(address: IpAddr) -> usize {
    ((bits(address) & 0xFF_FFFF) - FIRST_HOST) as usize
}

fn bits(address: IpAddr) -> u32 {
    let IpAddr::V4(address) = address else { unreachable!("the socket is IPv4") };
    address.to_bits()
}

/// A Matrix client that has been welcomed.
pub struct Connected {
    pub client: Client,
    /// Its first sequence number.
    pub start: Sequence,
    /// All that it has been sent.
    pub inbox: Inbox,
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
        self.outbox.push_with(
            Path { remote: self.server, local: Some(address_of(self.server, client)) },
            write,
        )
    }

    /// Sends what is queued, and returns a batch of received datagrams, each with its client's index.
    pub fn exchange(&mut self) -> Result<impl Iterator<Item = (usize, &[u8])>> {
        self.to_send.send(&self.socket, &mut self.outbox);
        self.received.receive(&self.socket)?;
        let datagrams = self.received.datagrams().flatten();
        Ok(datagrams.filter_map(|(path, bytes)| Some((client_at(path.local?), bytes))))
    }

    /// Opens a connection for each ticket. An empty one makes a connection test.
    pub fn connect(&mut self, tickets: &[impl AsRef<str>]) -> Result<Vec<Connected>> {
        let began = Instant::now();
        let mut all = Vec::from_iter(tickets.iter().map(|ticket| Connected {
            client: Client::new(ticket.as_ref().as_bytes(), began),
            start: Sequence(0),
            inbox: Inbox::default(),
        }));
        let mut busy_at = began;
        while busy_at.elapsed() < SETTLING_TIME {
            let now = Instant::now();
            for (index, Connected { client, .. }) in all.iter_mut().enumerate() {
                while self.queue(index, |out| _ = client.write_datagram(now, out)) {}
                if !matches!(client.state(), ClientState::Welcomed { .. }) {
                    busy_at = now;
                }
            }
            for (index, bytes) in self.exchange()? {
                let Connected { client, start, inbox } = &mut all[index];
                if let Ok(Datagram::Handshake(Handshake::Hugg { start: first, .. })) =
                    Datagram::parse(bytes)
                {
                    *start = first;
                }
                client.receive(now, bytes, inbox)?;
            }
            ensure!(began.elapsed() < TIMEOUT, "not all could connect");
        }
        Ok(all)
    }
}
