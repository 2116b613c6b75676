//! Chooses the address of a battle's host that a given guest can reach.

use std::net::IpAddr;

use crate::protocols::lines::Link;
use muster_model::EngineSetup;

pub fn seen_by(guest: &Link, engine: &EngineSetup) -> String {
    let (host, peer) = (engine.address.to_canonical(), guest.address.to_canonical());
    match (&engine.server_address, engine.lan_address) {
        (Some(server), _) if host.is_loopback() => server.clone(),
        (None, _) if host.is_loopback() => guest.local_address.to_canonical().to_string(),
        // Many routers cannot route from inside to their own public address (no hairpin NAT).
        (_, Some(lan)) if host == peer && is_private(lan) => lan.to_string(),
        // A host on the server's own network is behind the same router as the server.
        (Some(server), _) if is_private(host) && !is_private(peer) && !peer.is_loopback() => {
            server.clone()
        }
        _ => host.to_string(),
    }
}

fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_private() || address.is_link_local(),
        IpAddr::V6(address) => address.is_unique_local() || address.is_unicast_link_local(),
    }
}
