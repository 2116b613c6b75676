//! Finds out which of Age of Empires II's relays are down, by connecting to each.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, TcpStream, ToSocketAddrs};
use std::sync::{Arc, Weak};
use std::time::Duration;

use crossbeam_channel::{RecvTimeoutError, bounded};

use super::config::RlinkConfig;
use super::settings::Relay;
use crate::protocols::SharedSettings;
use crate::protocols::registration::{RunningServer, Task};
use muster_engine::spawn_essential;

const PROBE_PERIOD: Duration = Duration::from_secs(5);
/// Long enough for a lost SYN to be sent again.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

pub fn start(server: Weak<dyn RunningServer>, bind: IpAddr) -> std::io::Result<Task> {
    let (stop, stopped) = bounded::<()>(0);
    let local_address = if bind.is_unspecified() { Ipv4Addr::LOCALHOST.into() } else { bind };
    spawn_essential("relay-probes".to_owned(), move || {
        let mut known = BTreeSet::new();
        while let Some(settings) = server.upgrade().map(|server| server.settings()) {
            let silent = silent_regions(&settings, local_address);
            if let Some(server) = server.upgrade().filter(|_| silent != known) {
                server.avoid_relays(silent.clone());
                log_changes(&known, &silent);
                known = silent;
            }
            if stopped.recv_timeout(PROBE_PERIOD) != Err(RecvTimeoutError::Timeout) {
                break;
            }
        }
    })?;
    Ok(Box::new(stop))
}

fn log_changes(before: &BTreeSet<Arc<str>>, now: &BTreeSet<Arc<str>>) {
    for region in now.difference(before) {
        tracing::warn!(
            "rlink: relay {region:?} does not answer, so players are sent to another while one does; if only this server cannot reach it, give it check = false"
        );
    }
    for region in before.difference(now) {
        tracing::info!("rlink: relay {region:?} is in use again");
    }
}

fn silent_regions(settings: &SharedSettings, local_address: IpAddr) -> BTreeSet<Arc<str>> {
    let is_silent = |relay: &Relay| {
        // A router may lack hairpin NAT, so this machine's address is tried besides the public one.
        let public = settings.room_address.host.clone();
        let implied = || [local_address.to_string()].into_iter().chain(public).collect();
        let hosts = relay.host.clone().map_or_else(implied, |host| vec![host]);
        !hosts.iter().any(|host| answers(host, relay.ports[0]))
    };
    let relays = settings.section::<RlinkConfig>().checked_relays();
    relays.into_iter().filter(is_silent).map(|relay| relay.region).collect()
}

fn answers(host: &str, port: u16) -> bool {
    let mut addresses = (host, port).to_socket_addrs().into_iter().flatten();
    addresses.any(|address| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT).is_ok())
}
