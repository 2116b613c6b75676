//! The server under load: a running one, here or on another machine, or a throwaway one.

mod remote;
mod throwaway;

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use muster::server::Ready;

use self::throwaway::Throwaway;
pub use self::throwaway::{PASSWORD_VARIABLE, serve_if_asked};
use crate::arguments::Arguments;
use crate::net::source_address;
use crate::progress;
use crate::seeding::Accounts;

type Listeners = BTreeMap<String, SocketAddr>;

pub struct Target {
    /// The ready file of the node whose CPU and memory are measured, if there is one.
    pub ready: Option<Ready>,
    ready_file: Option<PathBuf>,
    /// The address of `--target`.
    pub host: Option<IpAddr>,
    pub is_cluster: bool,
    /// The nodes over which the players are spread.
    nodes: Vec<Listeners>,
    pub accounts: Accounts,
    /// The accounts of the attackers and bystanders in `hostile`.
    pub extras: Accounts,
    throwaway: Option<Throwaway>,
}

impl Target {
    /// `config` gives the configuration file of a throwaway server.
    pub fn open(
        arguments: &Arguments,
        config: impl Fn(&Accounts) -> String,
    ) -> anyhow::Result<Self> {
        let (accounts, extras) = (Accounts::new(), Accounts::new());
        let start = || Throwaway::start(arguments, &config(&accounts), &accounts, &extras);
        let throwaway = arguments.uses_throwaway_server().then(start).transpose()?;
        let paths = arguments.ready_file.iter().chain(throwaway.iter().map(|own| &own.ready_file));
        let files = Result::<Vec<_>, _>::from_iter(paths.map(|path| read_ready_file(path)))?;
        let host = arguments.target.as_deref().map(remote::resolve).transpose()?;
        let nodes = match host {
            Some(host) if files.is_empty() => vec![remote::listeners(host, &arguments.port)],
            _ => {
                let used = files.iter().skip(arguments.spare_first.into());
                used.map(|file| file.listeners.clone()).collect()
            }
        };
        ensure!(!nodes.is_empty(), "--spare-first needs a second --ready-file");
        let (is_cluster, ready) = (files.len() > 1, files.into_iter().next());
        let ready_file = arguments.ready_file.first().cloned();
        let target =
            Self { ready, ready_file, host, is_cluster, nodes, accounts, extras, throwaway };
        if let Some(name) = remote::first_listener(arguments).filter(|_| host.is_some()) {
            let address = target.listener(name)?;
            remote::probe(name, address)?;
            // An address that is over its allowance is slowed and not refused, so no error shows it.
            if source_address(address, 0).is_none() {
                progress::note(
                    "all players share one address, which the server slows unless it is in \
                     `limits.exempt_addresses`",
                );
            }
        }
        Ok(target)
    }

    pub fn is_throwaway(&self) -> bool {
        self.throwaway.is_some()
    }

    /// How long a throwaway server took to be ready.
    pub fn start_up(&self) -> Option<Duration> {
        self.throwaway.as_ref().map(|own| own.start_up)
    }

    /// Returns `None` if the server is on another host or in a container, where its process id is
    /// not ours to look up, or if an upgrade has put another process in its place.
    pub fn local_pid(&self) -> Option<u32> {
        let pid = self.ready.as_ref().filter(|_| self.host.is_none())?.pid;
        if self.ready_file.iter().flat_map(|path| read_ready_file(path)).any(|now| now.pid != pid) {
            return None;
        }
        let arguments = std::fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let is_server =
            self.is_throwaway() || arguments.split(|&byte| byte == 0).any(|word| word == b"serve");
        is_server.then_some(pid)
    }

    /// The Spring and Angen addresses of each node.
    pub fn lobby_listeners(&self) -> anyhow::Result<Vec<[SocketAddr; 2]>> {
        let of_node = |node| Ok([self.address(node, "spring")?, self.address(node, "angen")?]);
        self.nodes.iter().map(of_node).collect()
    }

    pub fn listener(&self, name: &str) -> anyhow::Result<SocketAddr> {
        self.address(&self.nodes[0], name)
    }

    fn address(&self, node: &Listeners, name: &str) -> anyhow::Result<SocketAddr> {
        let address =
            node.get(name).with_context(|| format!("the server has no {name} listener"))?;
        Ok(reachable(*address, self.host))
    }
}

/// Turns an address that the server gave for itself into one at which the generator can reach it.
pub fn reachable(address: SocketAddr, host: Option<IpAddr>) -> SocketAddr {
    let given = address.ip().to_canonical();
    match host {
        Some(host) if given.is_unspecified() || given.is_loopback() => {
            (host, address.port()).into()
        }
        None if given.is_unspecified() => (Ipv4Addr::LOCALHOST, address.port()).into(),
        _ => address,
    }
}

fn read_ready_file(path: &Path) -> anyhow::Result<Ready> {
    let read = || Ok::<_, anyhow::Error>(serde_json::from_slice(&std::fs::read(path)?)?);
    read().with_context(|| format!("cannot read the ready file {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_replaces_only_loopback_and_wildcard_addresses() {
        let with = |host: Option<&str>, address: &str| {
            reachable(address.parse().unwrap(), host.map(|host| host.parse().unwrap())).to_string()
        };
        for address in ["0.0.0.0:7", "[::]:7", "127.0.0.1:7", "[::1]:7", "[::ffff:127.0.0.1]:7"] {
            assert_eq!(with(Some("192.0.2.1"), address), "192.0.2.1:7");
        }
        assert_eq!(with(Some("192.0.2.1"), "192.0.2.9:7"), "192.0.2.9:7");
        assert_eq!(with(None, "0.0.0.0:7"), "127.0.0.1:7");
        assert_eq!(with(None, "127.0.0.2:7"), "127.0.0.2:7");
    }
}
