//! The players' TCP connections, behind requests and notices that name no protocol.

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
    memory: CodecState,
}

pub struct LobbyClients {
    /// Spring's and Angen's, for each node.
    servers: Vec<[SocketAddr; 2]>,
    /// Added to a player's index, to give their address.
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
        let server = self.servers[(player + attempt) % self.servers.len()][protocol as usize];
        let socket = begin_connecting(server, self.first_source + player, None)?;
        reactor.watch(&socket, Source::Stream(player))?;
        let tls = (protocol == Protocol::Angen)
            .then(|| ClientConnection::new(self.tls.clone(), server.ip().into()));
        let (tls, (lines, memory)) =
            (tls.transpose().map_err(io::Error::other)?, Default::default());
        self.connections[player] =
            Some(Box::new(Connection { protocol, socket, tls, lines, memory }));
        Ok(())
    }

    pub fn send(&mut self, player: usize, request: Request) {
        if let Some(connection) = &mut self.connections[player] {
            match connection.protocol {
                Protocol::Spring => spring::encode(request, &mut connection.memory),
                Protocol::Angen => angen::encode(request, &mut connection.memory),
            }
            // An error here shows again as a hang-up, in `serve`.
            let _ = connection.flush();
        }
    }

    /// Cuts the connection with no goodbye and no further notice.
    pub fn cut(&mut self, player: usize) {
        self.connections[player] = None;
    }

    pub fn serve(&mut self, player: usize, has_hung_up: bool, mut on_notice: impl FnMut(Notice)) {
        let Some(connection) = &mut self.connections[player] else { return };
        let outcome = connection.read(&mut self.buffer, has_hung_up, &mut on_notice);
        if let Err(error) = outcome.and_then(|()| connection.flush()) {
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
                    Protocol::Spring => spring::decode(line, &mut self.memory),
                    Protocol::Angen => angen::decode(line, &mut self.memory),
                };
                notice.map(&mut *on_notice);
            }
            if count < buffer.len() && !has_hung_up {
                return Ok(());
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let unsent = &mut self.memory.unsent;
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
