//! The server's side of a sealed connection: its handshake, and following it to a new address.

use std::time::{Duration, Instant};

use muster_engine::{Io, Path};
use muster_wire::matrix::{
    Connection, Control, Packet, Packets, SealAnswer, SocketId, TicketHash, short_hash,
};

/// The least time between two challenges for one connection. With `CHALLENGES_PER_DATAGRAM`, it
/// bounds what a client can make the server send to an address that is not its own.
const CHALLENGE_INTERVAL: Duration = Duration::from_millis(50);
const CHALLENGES_PER_DATAGRAM: u8 = 2;

/// Makes values that never repeat, and that no client can predict.
#[derive(Debug, Default)]
pub(super) struct Nonces {
    count: u64,
}

impl Nonces {
    /// `key` is secret. All shards share it, so the socket ID keeps their values apart.
    pub fn next(&mut self, key: &[u8; 16], id: SocketId) -> [u8; 16] {
        self.count += 1;
        short_hash(&[key, &id.0.to_be_bytes(), &self.count.to_be_bytes()])
    }
}

/// Every flush asks whether there is a probe, so the answer takes no further load from memory.
#[derive(Debug)]
pub(super) struct Sealing {
    pub terms: Box<Terms>,
    probe: Option<Box<Probe>>,
}

#[derive(Debug)]
pub(super) struct Terms {
    /// The Login must hold the ticket whose secret made the key.
    pub ticket: TicketHash,
    /// Kept to repeat the HUGG.
    pub answer: SealAnswer,
}

/// Asks a new address to show that the client receives there.
#[derive(Clone, Copy, Debug)]
struct Probe {
    path: Path,
    token: [u8; 16],
    challenges_left: u8,
    due_at: Instant,
}

impl Sealing {
    pub fn new(ticket: TicketHash, answer: SealAnswer) -> Self {
        Self { terms: Box::new(Terms { ticket, answer }), probe: None }
    }

    /// Whether these packets, which came over `path`, answer the challenge that was sent there.
    pub fn proves(&mut self, path: Path, mut packets: Packets) -> bool {
        let is_answered = |probe: &mut Box<Probe>| {
            let response = Packet::Control(Control::PathResponse(probe.token));
            probe.path.remote == path.remote && packets.any(|packet| packet == Ok(response))
        };
        self.probe.take_if(is_answered).is_some()
    }

    pub fn probe(&mut self, path: Path, now: Instant, new_token: impl FnOnce() -> [u8; 16]) {
        let due_at = self.probe.as_ref().map_or(now, |probe| probe.due_at);
        let same = self.probe.as_ref().filter(|probe| probe.path.remote == path.remote);
        let token = same.map_or_else(new_token, |probe| probe.token);
        self.probe =
            Some(Box::new(Probe { path, token, challenges_left: CHALLENGES_PER_DATAGRAM, due_at }));
    }

    /// Sends a challenge if one is due, and returns when the next will be.
    pub fn challenge(&mut self, io: &mut Io, connection: &mut Connection) -> Option<Instant> {
        let probe = self.probe.as_mut().filter(|probe| probe.challenges_left > 0)?;
        if probe.due_at <= io.now {
            io.send_datagram(probe.path, |out| connection.write_challenge(probe.token, out));
            probe.challenges_left -= 1;
            probe.due_at = io.now + CHALLENGE_INTERVAL;
        }
        Some(probe.due_at)
    }
}
