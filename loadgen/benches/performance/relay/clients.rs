//! The clients of each relay, with no sockets of their own.

use std::convert::Infallible;
use std::time::Instant;

use anyhow::Result;
use memchr::memmem;
use muster_wire::matrix::{Channel, Client, ClientState, Inbox};
use muster_wire::room::{Audience, Notice};
use rusty_enet::{Event, Host, HostSettings, Packet, PeerID, ReadWrite};

/// Takes a message, with the time at which it could first be read.
pub type Deliver<'a> = &'a mut dyn FnMut(Instant, &[u8]);

pub trait Link {
    fn is_connected(&self) -> bool;
    /// Sends reliably to the rest of the room.
    fn send(&mut self, message: &[u8]) -> Result<()>;
    fn receive(&mut self, now: Instant, datagram: &[u8], deliver: Deliver) -> Result<()>;
    fn flush(&mut self, now: Instant, deliver: Deliver, transmit: &mut dyn FnMut(&[u8]));
}

pub struct Matrix(pub Client, pub Inbox);

impl Link for Matrix {
    fn is_connected(&self) -> bool {
        matches!(self.0.state(), ClientState::Welcomed { .. })
    }

    fn send(&mut self, message: &[u8]) -> Result<()> {
        Ok(self.0.send(Channel::Reliable, &[&Audience::Everyone.header(), message].concat())?)
    }

    fn receive(&mut self, now: Instant, datagram: &[u8], deliver: Deliver) -> Result<()> {
        self.1.clear();
        self.0.receive(now, datagram, &mut self.1)?;
        for (channel, message) in self.1.messages() {
            if let (Channel::Reliable, Some(Notice::Relayed { body, .. })) =
                (channel, Notice::parse(message))
            {
                deliver(now, body);
            }
        }
        Ok(())
    }

    fn flush(&mut self, now: Instant, _: Deliver, transmit: &mut dyn FnMut(&[u8])) {
        let mut datagram = Vec::with_capacity(256);
        while self.0.write_datagram(now, &mut datagram) {
            transmit(&datagram);
            datagram.clear();
        }
    }
}

/// ENet's code as translated to Rust, since the C library would need a socket for each client.
pub struct Enet {
    host: Host<ReadWrite<(), Infallible>>,
    is_connected: bool,
    /// The datagrams since the last flush, with their times of arrival.
    arrivals: Vec<(Instant, Vec<u8>)>,
}

impl Enet {
    pub fn new(player: usize) -> Self {
        let settings = HostSettings { peer_limit: 1, channel_limit: 1, ..HostSettings::default() };
        let mut host = Host::new(ReadWrite::new(), settings).expect("the settings are sound");
        host.connect((), 1, player as u32).expect("its one peer is free");
        Self { host, is_connected: false, arrivals: Vec::new() }
    }
}

impl Link for Enet {
    fn is_connected(&self) -> bool {
        self.is_connected
    }

    fn send(&mut self, message: &[u8]) -> Result<()> {
        Ok(self.host.peer_mut(PeerID(0)).send(0, &Packet::reliable(message))?)
    }

    /// Reading would also send the acks, so it waits for the flush, as in a game's loop.
    fn receive(&mut self, now: Instant, datagram: &[u8], _: Deliver) -> Result<()> {
        self.arrivals.push((now, datagram.to_vec()));
        self.host.socket_mut().write((), datagram.to_vec());
        Ok(())
    }

    fn flush(&mut self, _: Instant, deliver: Deliver, transmit: &mut dyn FnMut(&[u8])) {
        // A message can be read once its own datagram and those of all before it have come.
        let mut latest = 0;
        while let Ok(Some(event)) = self.host.service() {
            self.is_connected = !matches!(event, Event::Disconnect { .. });
            if let Event::Receive { packet, .. } = event {
                let holds_it =
                    |(_, datagram): &(_, Vec<u8>)| memmem::find(datagram, packet.data()).is_some();
                latest = self.arrivals.iter().position(holds_it).unwrap_or(0).max(latest);
                deliver(self.arrivals[latest].0, packet.data());
            }
        }
        self.arrivals.clear();
        while let Some(((), datagram)) = self.host.socket_mut().read() {
            transmit(&datagram);
        }
    }
}
