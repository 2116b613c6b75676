//! A TLS connection that never blocks.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use rustls::{ClientConfig, ClientConnection};

use super::reactor::{Reactor, Source};
use super::{begin_connecting, tls};

pub struct SecureStream {
    socket: TcpStream,
    tls: ClientConnection,
    /// Decrypted input. The caller removes what it has used.
    pub received: Vec<u8>,
    pub has_ended: bool,
}

impl SecureStream {
    /// `player` identifies it to the reactor, and `source` chooses its address.
    pub fn connect(
        reactor: &Reactor,
        config: Arc<ClientConfig>,
        server: SocketAddr,
        player: usize,
        source: usize,
    ) -> io::Result<Self> {
        let socket = begin_connecting(server, source, None)?;
        reactor.watch(&socket, Source::Stream(player))?;
        let tls = ClientConnection::new(config, server.ip().into()).map_err(io::Error::other)?;
        Ok(Self { socket, tls, received: Vec::new(), has_ended: false })
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.tls.writer().write_all(bytes)?;
        self.flush()
    }

    /// Reads all that has arrived, and continues the handshake.
    pub fn serve(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        while !self.has_ended {
            match self.socket.read(buffer) {
                Ok(0) if self.tls.is_handshaking() => {
                    return Err(tls::explain(&self.tls, io::Error::other("closed by the server")));
                }
                Ok(0) => self.has_ended = true,
                Ok(count) => self.received.extend(tls::decrypt(&mut self.tls, &buffer[..count])?),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return self.flush(),
                Err(error) => return Err(tls::explain(&self.tls, error)),
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        while self.tls.wants_write() {
            match self.tls.write_tls(&mut self.socket) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                other => other.map_err(|error| tls::explain(&self.tls, error))?,
            };
        }
        Ok(())
    }
}
