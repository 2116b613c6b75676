//! What the RLink clients of one thread share.

use std::cell::{Cell, RefCell};
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use muster_client::parts::SecureStream;
use rustls::ClientConfig;

use crate::net::{Reactor, connect_securely, trusting_config};
use crate::progress::Progress;
use crate::tally::Tally;
use crate::threads::Worker;

pub struct Shared {
    pub patience: Duration,
    /// Added to a client's number, to give its Steam id. A second run gets new accounts.
    pub first_platform_id: u64,
    pub tally: RefCell<Tally>,
    /// Answers and pushes received.
    pub messages: Cell<u64>,
    pub buffer: RefCell<Vec<u8>>,
    pub progress: Progress,
    server: SocketAddr,
    tls: Arc<ClientConfig>,
    pub reactor: RefCell<Reactor>,
}

impl Shared {
    pub fn new(
        server: SocketAddr,
        patience_seconds: u32,
        first_platform_id: u64,
        worker: &Worker,
    ) -> io::Result<Self> {
        Ok(Self {
            patience: Duration::from_secs(patience_seconds.into()),
            first_platform_id,
            progress: worker.progress.clone(),
            tally: RefCell::new(Tally::new(worker.clock)),
            messages: Cell::new(0),
            buffer: RefCell::new(vec![0; 64 << 10]),
            server,
            tls: trusting_config(),
            reactor: RefCell::new(Reactor::new()?),
        })
    }

    pub fn connect(&self, client: usize, source: usize) -> io::Result<SecureStream> {
        connect_securely(&self.reactor.borrow(), self.tls.clone(), self.server, client, source)
    }
}
