//! Finds the server that `--target` names.

use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, ensure};
use muster::server::Config;

use super::Listeners;
use crate::arguments::{Arguments, LISTENERS, Scenario};
use crate::net::Protocol;

const PROBE_TIME: Duration = Duration::from_secs(10);

pub fn resolve(host: &str) -> anyhow::Result<IpAddr> {
    let bare = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host);
    if let Ok(address) = bare.parse() {
        return Ok(address);
    }
    ensure!(
        !host.is_empty() && !host.contains([':', '/']),
        "--target takes only a host's name or address. Give ports as in --port spring=8200"
    );
    let failure = || format!("cannot find the host {host:?}");
    // The server binds an IPv4 address unless it is told otherwise.
    let best = (host, 0).to_socket_addrs().with_context(failure)?.min_by_key(SocketAddr::is_ipv6);
    Ok(best.with_context(failure)?.ip())
}

/// The server's default ports, except for those given.
pub fn listeners(host: IpAddr, given: &[(&'static str, u16)]) -> Listeners {
    let config = Config::default();
    let defaults = LISTENERS.into_iter().filter_map(|name| Some((name, config.open_port(name)?)));
    let ports = defaults.chain(given.iter().copied());
    ports.map(|(name, port)| (name.to_owned(), SocketAddr::new(host, port))).collect()
}

/// The TCP listener that the scenario needs most, if it needs any.
pub fn first_listener(arguments: &Arguments) -> Option<&'static str> {
    Some(match (arguments.scenario, arguments.protocol_of(0)) {
        (Scenario::Matrix, _) if arguments.in_rooms == 0 => return None,
        (Scenario::Rlink, _) => "rlink",
        (Scenario::Spectate, _) => "liveview",
        (_, Protocol::Spring) => "spring",
        (_, Protocol::Angen) => "angen",
    })
}

/// Without this, a wrong host or port would make every player wait out `--patience` in turn.
pub fn probe(name: &str, address: SocketAddr) -> anyhow::Result<()> {
    TcpStream::connect_timeout(&address, PROBE_TIME).map(drop).with_context(|| {
        format!(
            "cannot reach the {name} listener at {address} (check the server's --bind and \
             --protocols, and give another port with --port {name}=PORT)"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_are_the_servers_defaults_unless_given() {
        let all = listeners(resolve("[2001:db8::1]").unwrap(), &[("angen", 9)]);
        let ports = LISTENERS.map(|name| all[name].port());
        assert_eq!(ports, [25000, 8200, 9, 443, 8010]);
        assert_eq!(all["angen"].to_string(), "[2001:db8::1]:9");
    }
}
