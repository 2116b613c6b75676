//! `muster serve`: starts the server or takes one over, obeys signals, and drains it at the end.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context;
use crossbeam_channel::select;
use socket2::{Domain, Socket, Type};

use super::logging::{self, Log};
use super::notify::{State, notify};
use super::signals::Orders;
use super::upgrade::upgrade;
use crate::server::{Config, Exposure, Launch, Order, Predecessor, Protocol, Server};
use muster_engine::{CpuList, IoMode, RingSizes};

#[derive(Debug, clap::Args)]
pub struct Arguments {
    /// A TOML file; every key is optional
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where the server keeps its files; created if missing
    #[arg(long, value_name = "DIR", default_value = super::DATA_DIR)]
    data_dir: PathBuf,
    /// The address to listen on; :: for all, or 0.0.0.0 for all of IPv4
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1")]
    bind: IpAddr,
    /// The protocols to serve, with commas between [default: all, but rlink only on loopback or if configured]
    #[arg(long, value_name = "LIST", value_delimiter = ',', ignore_case = true)]
    protocols: Option<Vec<Protocol>>,
    /// How many shards to run [default: one for each CPU that the process may use]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    cores: Option<u16>,
    /// Run one shard on each of these CPUs, such as 2,4-7, and other threads on the rest
    #[arg(long, value_name = "LIST", conflicts_with = "cores")]
    cpus: Option<CpuList>,
    /// Spin for this long after each event before sleeping, which trades CPU for latency
    #[arg(long, value_name = "MICROS", default_value_t, value_parser = clap::value_parser!(u64).range(..=100_000))]
    busy_poll: u64,
    /// The I/O driver: auto, uring or epoll
    #[arg(long, value_name = "DRIVER", default_value_t)]
    io: IoMode,
    /// Send Matrix datagrams through AF_XDP on this Ethernet interface; needs CAP_NET_RAW
    #[arg(long, value_name = "INTERFACE")]
    xdp: Option<String>,
    /// Let the kernel choose every port
    #[arg(long)]
    ephemeral_ports: bool,
    /// Write the process id and the listeners here, as JSON, once all accept traffic
    #[arg(long, value_name = "FILE")]
    ready_file: Option<PathBuf>,
    #[command(flatten)]
    log: logging::Arguments,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let mut orders = Orders::listen()?;
    let log = Log::start(&arguments.log)?;
    let launch = Launch {
        config_file: arguments.config.clone(),
        data_dir: arguments.data_dir.clone(),
        exposure: Exposure {
            bind: supported(arguments.bind),
            protocols: arguments.protocols.clone().map(FromIterator::from_iter),
        },
        cores: arguments.cores.and_then(|count| NonZeroUsize::new(count.into())),
        cpus: arguments.cpus.clone(),
        busy_poll: Duration::from_micros(arguments.busy_poll),
        io: arguments.io,
        xdp: arguments.xdp.clone(),
        ephemeral_ports: arguments.ephemeral_ports,
        ring_sizes: RingSizes::default(),
    };
    let mut predecessor = Predecessor::find()?;
    let (mut server, supervisor) = match &mut predecessor {
        Some(predecessor) => {
            let (server, supervisor) = predecessor.take_over(&launch)?;
            orders.follow(&supervisor)?;
            (server, Some(supervisor))
        }
        None => (Server::start(&Config::load(arguments.config.as_deref())?, &launch)?, None),
    };
    let ready = &server.ready;
    let listeners = ready.listeners.iter().map(|(name, address)| format!(" {name}={address}"));
    let listeners = String::from_iter(listeners);
    tracing::info!("serving: io={} cores={}{listeners}", ready.io, ready.cores);
    if let Some(address) = ready.listeners.get("admin") {
        let (scheme, data_dir) =
            (if server.admin_has_tls() { "https" } else { "http" }, arguments.data_dir.display());
        tracing::info!(
            "the console is at {scheme}://{address}/ and `muster admin add-account NAME --role admin --data-dir {data_dir}` makes a login for it"
        );
    }
    log.flush();
    let written = arguments.ready_file.iter().try_for_each(|path| {
        ready.write(path).with_context(|| format!("cannot write {}", path.display()))
    });
    match (predecessor, written) {
        (Some(predecessor), written) => {
            written.unwrap_or_else(|error| tracing::error!("{error:#}"));
            orders.add(predecessor.release());
        }
        (None, Ok(())) => notify(State::Ready),
        (None, Err(error)) => {
            // A clean stop saves the state that the server has just resumed, for the next start.
            server.stop();
            return Err(error);
        }
    }

    let stop = loop {
        let (order, request) = select! {
            recv(orders.received) -> order => (order?, None),
            recv(server.upgrade_requests) -> request => (Order::Upgrade, Some(request?)),
        };
        match order {
            Order::Reload => {
                notify(State::Reloading);
                server.reload();
                notify(State::Ready);
            }
            Order::Upgrade => {
                server = upgrade(server, request, supervisor.as_ref(), &mut orders, &log)
            }
            Order::Stop | Order::StopNow => break order,
        }
    };
    notify(State::Stopping);
    if stop == Order::Stop {
        drain(&server, &orders);
    }
    if let Some(path) = &arguments.ready_file {
        // Whoever started the server may have removed it already.
        let _ = std::fs::remove_file(path);
    }
    tracing::info!("stopped{}", server.stop());
    Ok(())
}

/// `::` means every address, also on a kernel without IPv6.
fn supported(bind: IpAddr) -> IpAddr {
    let lacks_ipv6 = || {
        let socket = Socket::new(Domain::IPV6, Type::DGRAM, None);
        socket.is_err_and(|error| error.raw_os_error() == Some(libc::EAFNOSUPPORT))
    };
    if bind == Ipv6Addr::UNSPECIFIED && lacks_ipv6() { Ipv4Addr::UNSPECIFIED.into() } else { bind }
}

/// Waits for the rooms to empty, for their deadline, or for a second signal.
fn drain(server: &Server, orders: &Orders) {
    let (control, began) = (server.control(), Instant::now());
    let time = server.drain();
    if control.has_rooms() {
        tracing::info!(
            "stopping within {} s, once the rooms are empty; signal again to stop now",
            time.as_secs()
        );
    }
    while began.elapsed() < time
        && control.has_rooms()
        && !orders.received.try_iter().any(|order| order == Order::StopNow)
    {
        std::thread::sleep(Duration::from_millis(50));
    }
}
