//! The players' TCP connections to the Spring and Angen listeners.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use muster_wire::lines::LineBuffer;
use rustls::{ClientConfig, ClientConnection};

use super::messages::{CodecState, Notice, Request};
use super::reactor::{Reactor, Source};
use super::{angen, begin_connecting, spring, tls};

const LINE_BYTES_MAX: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Spring,
    /// Over TLS.
    Angen,
}

struct Connection {
    protocol: Protocol,
    socket: TcpStream,
    tls: Option<ClientConnection>,
    lines: LineBuffer,
    codec: CodecState,
}

pub struct LobbyClients {
    /// The Spring and Angen addresses of each node.
    servers: Vec<[SocketAddr; 2]>,
    /// A player's source address is chosen by this plus their index.
    first_source: usize,
    tls: Arc<ClientConfig>,
    connections: Vec<Option<Box<Connection>>>,
    buffer: Vec<u8>,
}

impl LobbyClients {
    pub fn new(servers: Vec<[SocketAddr; 2]>, players: usize, first_source: usize) -> Self {
        let connections = (0..players).map(|_| None).collect();
        Self {
            servers,
            first_source,
            tls: tls::trusting_config(),
            connections,
            buffer: vec![0; 256 << 10],
        }
    }

    /// Each further `attempt` goes to the next node.
    pub fn connect(
        &mut self,
        reactor: &Reactor,
        player: usize,
        protocol: Protocol,
        attempt: usize,
    ) -> io::Result<()> {
        let number = self.first_source + player;
        let server = self.servers[(number + attempt) % self.servers.len()][protocol as usize];
        let socket = begin_connecting(server, number, None)?;
        reactor.watch(&socket, Source::Stream(player))?;
        let tls = (protocol == Protocol::Angen)
            .then(|| ClientConnection::new(self.tls.clone(), server.ip().into()));
        let (tls, (lines, codec)) =
            (tls.transpose().map_err(io::Error::other)?, Default::default());
        self.connections[player] =
            Some(Box::new(Connection { protocol, socket, tls, lines, codec }));
        Ok(())
    }

    pub fn send(&mut self, player: usize, request: Request) {
        if let Some(connection) = &mut self.connections[player] {
            match connection.protocol {
                Protocol::Spring => spring::encode(request, &mut connection.codec),
                Protocol::Angen => angen::encode(request, &mut connection.codec),
            }
            // An error here shows up again in `serve`, as a closed connection.
            let _ = connection.flush();
        }
    }

    /// Drops the connection without a logout, and gives no notice of it.
    pub fn cut(&mut self, player: usize) {
        self.connections[player] = None;
    }

    pub fn serve(&mut self, player: usize, has_hung_up: bool, mut on_notice: impl FnMut(Notice)) {
        let Some(connection) = &mut self.connections[player] else { return };
        let outcome = connection.read(&mut self.buffer, has_hung_up, &mut on_notice);
        if let Err(error) = outcome.and_then(|()| connection.flush()) {
            let error = match &connection.tls {
                Some(tls) => tls::explain(tls, error),
                None => error,
            };
            self.connections[player] = None;
            on_notice(Notice::Closed(error.to_string()));
        }
    }
}

impl Connection {
    fn read(
        &mut self,
        buffer: &mut [u8],
        has_hung_up: bool,
        on_notice: &mut impl FnMut(Notice),
    ) -> io::Result<()> {
        loop {
            let count = match self.socket.read(buffer) {
                Ok(0) => return Err(io::Error::other("closed by the server")),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                other => other?,
            };
            match &mut self.tls {
                Some(tls) => self.lines.extend(&tls::decrypt(tls, &buffer[..count])?),
                None => self.lines.extend(&buffer[..count]),
            }
            let too_long = |_| io::Error::other("a line is too long");
            while let Some(line) = self.lines.next_line(LINE_BYTES_MAX).map_err(too_long)? {
                let notice = match self.protocol {
                    Protocol::Spring => spring::decode(line, &mut self.codec),
                    Protocol::Angen => angen::decode(line, &mut self.codec),
                };
                notice.map(&mut *on_notice);
            }
            if count < buffer.len() && !has_hung_up {
                return Ok(());
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let unsent = &mut self.codec.unsent;
        let mut write = || -> io::Result<()> {
            let Some(tls) = &mut self.tls else {
                while !unsent.is_empty() {
                    unsent.drain(..self.socket.write(unsent)?);
                }
                return Ok(());
            };
            tls.writer().write_all(&std::mem::take(unsent))?;
            while tls.wants_write() {
                tls.write_tls(&mut self.socket)?;
            }
            Ok(())
        };
        write().or_else(
            |error| if error.kind() == ErrorKind::WouldBlock { Ok(()) } else { Err(error) },
        )
    }
}
