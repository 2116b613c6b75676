//! Finds out which of Age of Empires II's relays are down, by connecting to each.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, Sender, bounded};

use super::config::{Config, Protocol};
use super::plant::Plant;
use crate::protocols::rlink::Relay;
use muster_engine::spawn_essential;

const PROBE_PERIOD: Duration = Duration::from_secs(5);
/// Long enough for a lost SYN to be sent again.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Dropping it ends its thread.
#[derive(Debug)]
pub struct RelayProbes {
    _stop: Sender<()>,
}

impl RelayProbes {
    pub fn start(plant: &Arc<Plant>, bind: IpAddr) -> std::io::Result<Self> {
        let ((stop, stopped), plant) = (bounded(0), Arc::downgrade(plant));
        let own_address = if bind.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { bind };
        spawn_essential("relay-probes".to_owned(), move || {
            let mut known = BTreeSet::new();
            while let Some(plan) = plant.upgrade().map(|plant| plant.control.plan()) {
                let silent = silent_regions(&plan.config, own_address);
                if let Some(plant) = plant.upgrade().filter(|_| silent != known) {
                    plant.control.avoid_relays(silent.clone());
                    log_changes(&known, &silent);
                    known = silent;
                }
                if stopped.recv_timeout(PROBE_PERIOD) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
        })?;
        Ok(Self { _stop: stop })
    }
}

fn log_changes(before: &BTreeSet<Arc<str>>, now: &BTreeSet<Arc<str>>) {
    for region in now.difference(before) {
        tracing::warn!(
            "rlink: relay {region:?} does not answer, so players are sent to another while one does; if only this server cannot reach it, give it check = false"
        );
    }
    before
        .difference(now)
        .for_each(|region| tracing::info!("rlink: relay {region:?} is in use again"));
}

fn silent_regions(config: &Config, own_address: IpAddr) -> BTreeSet<Arc<str>> {
    let is_silent = |relay: &Relay| {
        // A router may not lead back from the public address, so this machine's own is tried too.
        let public = config.public_address.iter().map(|address| address.host.clone());
        let implied = || [own_address.to_string()].into_iter().chain(public).collect();
        let hosts = relay.host.clone().map_or_else(implied, |host| vec![host]);
        !hosts.iter().any(|host| answers(host, relay.ports[0]))
    };
    let relays = config.is_on(Protocol::Rlink).then(|| config.rlink.checked_relays());
    relays.into_iter().flatten().filter(is_silent).map(|relay| relay.region).collect()
}

fn answers(host: &str, port: u16) -> bool {
    let mut addresses = (host, port).to_socket_addrs().into_iter().flatten();
    addresses.any(|address| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT).is_ok())
}
