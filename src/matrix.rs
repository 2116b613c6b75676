//! A Matrix (Firefall reliable UDP) server with your own game logic behind it.
//!
//! ```no_run
#![doc = include_str!("../docs/matrix_chat.rs")]
//! ```

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroUsize;

pub use crate::engine::IoMode;
use crate::engine::{self, Cores, Mailbox, Options, ShardSockets};
use crate::protocols::matrix::{Endpoint, STEERING, Settings};
pub use crate::protocols::matrix::{Game, PeerId, Peers};
pub use crate::wire::matrix::{Build, Channel, Departure, Login, MessageKind, SendError};

/// How a server is to run. [`Server::on`] makes one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    address: SocketAddr,
    cores: NonZeroUsize,
    io: IoMode,
}

/// A running server. Dropping it closes every connection and ends its threads.
#[derive(Debug)]
#[must_use = "the server stops when this is dropped"]
pub struct Server {
    address: SocketAddr,
    running: engine::Running,
}

impl Server {
    /// Describes a server on one UDP port, which serves both handshakes and play.
    pub fn on(address: SocketAddr) -> Builder {
        Builder { address, cores: NonZeroUsize::MIN, io: IoMode::Auto }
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

    /// Binds the port and starts serving. `new_game` runs once on each core, given its number.
    pub fn start<G: Game>(
        self,
        new_game: impl Fn(usize) -> G + Clone + Send + 'static,
    ) -> io::Result<Server> {
        let cores = Cores::claim(Some(self.cores))?;
        let sockets = engine::bind_udp(self.address, cores.count(), Some(STEERING))?;
        let address = sockets[0].local_addr()?;
        let settings = Settings::with_default_limits(
            engine::random_bytes()?,
            engine::random_bytes()?,
            address.port(),
        );
        let shards = sockets.into_iter().zip(Mailbox::lane(cores.wakers())).map(|(udp, lane)| {
            let (new_game, settings) = (new_game.clone(), settings.clone());
            let sockets = ShardSockets { udp: Some(udp), listeners: Vec::new() };
            (sockets, move |now| Endpoint::new(new_game(lane.shard()), settings, lane, now))
        });
        let options = Options { io: self.io, ..Options::default() };
        let running = engine::start(&cores, options, shards).map_err(io::Error::other)?;
        Ok(Server { address, running })
    }
}
