//! What a player is told about entering a relay room: its address, and the secret that seals.

use std::net::IpAddr;
use std::sync::Arc;

use muster_model::RoomTicket;
use muster_wire::matrix::{SealIssuer, TicketHash};

/// The public address of the Matrix port.
#[derive(Clone, Debug)]
pub struct RoomAddress {
    /// With `None`, each player is told the address that they connected to.
    pub host: Option<String>,
    pub port: u16,
    /// Pairs of a region and the address that matches in that region are told instead.
    pub relays: Vec<(Arc<str>, Arc<str>)>,
    pub seals: SealIssuer,
}

impl RoomAddress {
    pub fn seen_from(&self, local: IpAddr, ticket: &RoomTicket) -> String {
        let relay = self.relays.iter().find(|(region, _)| Some(region) == ticket.region.as_ref());
        if let Some(address) = ticket.address.as_ref().or(relay.map(|(_, address)| address)) {
            return address.to_string();
        }
        let host = self.host.clone().unwrap_or_else(|| local.to_canonical().to_string());
        Self::join(&host, self.port)
    }

    /// In hexadecimal. It must not be sent where others could read it.
    pub fn secret_of(&self, ticket: &RoomTicket) -> String {
        hex::encode(self.seals.secret(TicketHash::of(ticket.key.text().as_bytes())).0)
    }

    /// `host:port`, with an IPv6 host in brackets.
    pub fn join(host: &str, port: u16) -> String {
        if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
    }
}
