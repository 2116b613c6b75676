//! Opens the players' TLS connections.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use muster_client::Trust;
use muster_client::parts::SecureStream;
use rustls::ClientConfig;
use rustls::client::Resumption;

use super::begin_connecting;
use super::reactor::{Reactor, Source};

/// Takes any certificate, since a server under test usually has a self-signed one. Resumption is
/// off, so every handshake is a full one.
pub fn trusting_config() -> Arc<ClientConfig> {
    let mut config = Trust::Anyone.config().expect("the client has a crypto provider of its own");
    config.resumption = Resumption::disabled();
    Arc::new(config)
}

/// `player` identifies it to the reactor, and `source` chooses its address.
pub fn connect_securely(
    reactor: &Reactor,
    config: Arc<ClientConfig>,
    server: SocketAddr,
    player: usize,
    source: usize,
) -> io::Result<SecureStream> {
    let socket = begin_connecting(server, source, None)?;
    reactor.watch(&socket, Source::Stream(player))?;
    SecureStream::new(socket, config, server.ip().into())
}
