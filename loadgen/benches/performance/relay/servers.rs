//! The relays that are compared.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use muster_client::parts::Ticket;
use muster_wire::matrix::Inbox;

use super::clients::{Enet, Link, Matrix};
use super::renet::{ENCRYPTED_RENET, RENET, Renet};
use super::{FLUSH_INTERVAL, ROOM_SIZE};
use crate::lobby::{Player, fill_rooms, room_queue};
use crate::process::{Muster, Process};
use crate::veth::{SERVER_ADDRESS, Veth};

const ENET_PROGRAM: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/enet-relay");

#[derive(Clone)]
pub enum Relay {
    Enet { flush_millis: u64 },
    Renet { is_encrypted: bool },
    Muster { muster: Muster, flush_millis: Option<u64>, clients: Clients },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clients {
    Plain,
    AckingAtOnce,
    Sealed,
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
        Self::Muster { muster, flush_millis, clients: Clients::Plain }
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Enet { .. } => "ENet",
            Self::Renet { is_encrypted: false } => RENET,
            Self::Renet { is_encrypted: true } => ENCRYPTED_RENET,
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
            Self::Renet { .. } => format!("Every {} ms", FLUSH_INTERVAL.as_millis()),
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
            Self::Renet { is_encrypted } => {
                let encrypted_to = is_encrypted.then_some(server.listener("matrix")?);
                let link = |player| Ok(Box::new(Renet::new(player as u64, encrypted_to)?) as _);
                (Vec::new(), (0..players).map(link).collect::<Result<_>>()?)
            }
            Self::Muster { clients, .. } => {
                let (lobby, tickets) = fill_rooms(&server, players)?;
                let link = |ticket: &Ticket| {
                    let mut client = ticket.redeem(clients == Clients::Sealed, Instant::now())?;
                    if clients == Clients::AckingAtOnce {
                        client.ack_delay = Duration::ZERO;
                    }
                    Ok(Box::new(Matrix(client, Inbox::default())) as _)
                };
                (lobby, tickets.iter().map(link).collect::<Result<_>>()?)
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
            Self::Renet { .. } => Process::peer(self.name()),
            Self::Muster { muster, flush_millis, .. } => {
                let flush = flush_millis.map(|millis| format!("rooms.flush_millis = {millis}"));
                let muster =
                    muster.quietly_with(&format!("--bind {address} --protocols matrix,angen"));
                muster.start(&(room_queue(ROOM_SIZE) + &flush.unwrap_or_default()))
            }
        }
    }
}
