//! A TLS connection that never blocks.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection};

/// An error of the kind `InvalidData` means that TLS itself failed, as on a wrong certificate.
#[derive(Debug)]
pub struct SecureStream {
    socket: TcpStream,
    tls: ClientConnection,
    /// Decrypted input. The caller removes what it has used.
    pub received: Vec<u8>,
    /// Whether the server has hung up.
    pub has_ended: bool,
}

impl SecureStream {
    /// The socket must not block, and may still be connecting.
    pub fn new(
        socket: TcpStream,
        config: Arc<ClientConfig>,
        name: ServerName<'static>,
    ) -> io::Result<Self> {
        let mut tls = ClientConnection::new(config, name).map_err(io::Error::other)?;
        tls.set_buffer_limit(None);
        Ok(Self { socket, tls, received: Vec::new(), has_ended: false })
    }

    /// Writes as much as the socket takes, and keeps the rest for the next call.
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.tls.writer().write_all(bytes)?;
        while self.tls.wants_write() {
            match self.tls.write_tls(&mut self.socket) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                other => other.map_err(|error| self.explain(error))?,
            };
        }
        Ok(())
    }

    /// Reads the socket once, and returns how many bytes it had. `send` continues the handshake.
    pub fn receive(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match self.socket.read(buffer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(0),
            Ok(0) if self.tls.is_handshaking() => Err(io::Error::other("closed by the server")),
            other => other,
        };
        let count = count.map_err(|error| self.explain(error))?;
        self.has_ended = count == 0;
        let mut bytes = &buffer[..count];
        while !bytes.is_empty() && self.tls.read_tls(&mut bytes)? > 0 {
            let state = self.tls.process_new_packets();
            let state = state.map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
            let length = state.plaintext_bytes_to_read() as u64;
            self.tls.reader().take(length).read_to_end(&mut self.received)?;
        }
        Ok(count)
    }

    /// Reads all that has arrived, and writes what is waiting.
    pub fn serve(&mut self, buffer: &mut [u8]) -> io::Result<()> {
        while self.receive(buffer)? > 0 {}
        if self.has_ended { Ok(()) } else { self.send(&[]) }
    }

    /// Marks a hang-up during the handshake, which is how a server refuses a connection over TLS.
    fn explain(&self, error: io::Error) -> io::Error {
        if self.tls.is_handshaking() && error.kind() != ErrorKind::ConnectionRefused {
            return io::Error::new(error.kind(), format!("{error} during the TLS handshake"));
        }
        error
    }
}
