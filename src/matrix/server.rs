//! Starts a Matrix server on its own threads.

use std::io;
use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use muster_engine::{AddressCounts, AddressKeys, Cores, IoMode, Mailbox, Options, ShardSockets};
use muster_wire::matrix::DATAGRAM_BYTES_MAX;

use crate::{Endpoint, EndpointConfig, Game, STEERING};

/// How a server is to run. [`Server::on`] makes one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    address: SocketAddr,
    cores: NonZeroUsize,
    io: IoMode,
    connections_per_address: u32,
    /// `start` fills in the keys, the port and the table of addresses.
    settings: EndpointConfig,
}

/// A running server. Dropping it closes every connection and ends its threads.
#[derive(Debug)]
#[must_use = "the server stops when this is dropped"]
pub struct Server {
    address: SocketAddr,
    running: muster_engine::Running,
}

impl Server {
    /// Describes a server on one UDP port, which serves both handshakes and play.
    pub fn on(address: SocketAddr) -> Builder {
        Builder {
            address,
            cores: NonZeroUsize::MIN,
            io: IoMode::Auto,
            connections_per_address: EndpointConfig::DEFAULT_CONNECTIONS_PER_ADDRESS,
            settings: EndpointConfig::with_default_limits([0; 16], [0; 16], 0),
        }
    }

    /// The bound address, with the port that the kernel chose if it was 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The driver in use. It is never [`IoMode::Auto`].
    pub fn io(&self) -> IoMode {
        self.running.io()
    }

    /// Serves until the process ends.
    pub fn wait(self) -> ! {
        loop {
            std::thread::park();
        }
    }
}

impl Builder {
    /// Spreads the connections over this many cores. The default is one.
    pub fn cores(self, cores: NonZeroUsize) -> Self {
        Self { cores, ..self }
    }

    /// Chooses the I/O driver.
    pub fn io(self, io: IoMode) -> Self {
        Self { io, ..self }
    }

    /// Limits the connections, in equal shares for the cores. Further handshakes get no HUGG. The
    /// default is 100,000.
    pub fn max_connections(mut self, count: NonZeroU32) -> Self {
        self.settings.connections_max = count.get() as usize;
        self
    }

    /// Limits the connections from one address. The default is 1,024.
    pub fn max_connections_per_address(self, count: NonZeroU32) -> Self {
        Self { connections_per_address: count.get(), ..self }
    }

    /// A peer that sends a longer message is closed. The default is 64 KiB, and the least 1,400.
    pub fn max_message_bytes(mut self, message_bytes: usize) -> Self {
        self.settings.per_connection.message_bytes = message_bytes;
        self
    }

    /// A peer is closed when more reliable messages than this wait for its acks. The default is
    /// 1 MiB, and the least 1,400.
    pub fn max_backlog_bytes(mut self, backlog_bytes: usize) -> Self {
        self.settings.per_connection.backlog_bytes = backlog_bytes;
        self
    }

    /// When one core's connections hold more than this together, those that hold most are closed.
    /// The default is 512 MiB, and the least 1,400.
    pub fn max_buffer_bytes(mut self, buffer_bytes: usize) -> Self {
        self.settings.buffer_bytes_max = buffer_bytes;
        self
    }

    /// Sends no more often than this, so that more messages share a datagram. The most is 50 ms.
    /// By default the interval follows the load: it is zero at light load, and 6 ms at most.
    pub fn flush_interval(mut self, flush_interval: Duration) -> Self {
        self.settings.flush_interval = Some(flush_interval);
        self
    }

    fn check(&self) -> io::Result<()> {
        let refuse = |problem| Err(io::Error::new(io::ErrorKind::InvalidInput, problem));
        let sizes = [
            ("max_message_bytes", self.settings.per_connection.message_bytes),
            ("max_backlog_bytes", self.settings.per_connection.backlog_bytes),
            ("max_buffer_bytes", self.settings.buffer_bytes_max),
        ];
        let most = EndpointConfig::FLUSH_MILLIS_MAX;
        if let Some((name, _)) = sizes.iter().find(|size| size.1 < DATAGRAM_BYTES_MAX) {
            return refuse(format!("{name} must be at least {DATAGRAM_BYTES_MAX}"));
        } else if self.settings.flush_interval > Some(Duration::from_millis(most.into())) {
            return refuse(format!("flush_interval can be {most} ms at most"));
        }
        Ok(())
    }

    /// Binds the port and starts serving. `new_game` runs once on each core, given its number.
    pub fn start<G: Game>(
        self,
        new_game: impl Fn(usize) -> G + Clone + Send + 'static,
    ) -> io::Result<Server> {
        self.check()?;
        let cores = Cores::claim(Some(self.cores))?;
        let sockets = muster_engine::bind_udp(self.address, cores.count(), Some(STEERING))?;
        let address = sockets[0].local_addr()?;
        let address_keys = AddressKeys::new(muster_engine::random_bytes()?, &[]);
        let settings = EndpointConfig {
            key: muster_engine::random_bytes()?,
            game_port: address.port(),
            per_address: AddressCounts::new(address_keys, self.connections_per_address),
            ..self.settings
        };
        let shards = sockets.into_iter().zip(Mailbox::lane(cores.wakers())).map(|(udp, lane)| {
            let (new_game, settings) = (new_game.clone(), settings.clone());
            let sockets = ShardSockets { udp: Some(udp), listeners: Vec::new() };
            (sockets, move |now| Endpoint::new(new_game(lane.shard()), settings, lane, now))
        });
        let options = Options { io: self.io, ..Options::default() };
        let running = muster_engine::start(&cores, options, shards).map_err(io::Error::other)?;
        Ok(Server { address, running })
    }
}
