//! The players' TCP connections to the Spring and Angen listeners.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use muster_client::parts::{SecureStream, Session};
use muster_wire::lines::LineBuffer;
use rustls::ClientConfig;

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
    link: Link,
    lines: LineBuffer,
    codec: CodecState,
}

enum Link {
    Spring(TcpStream),
    Angen(Box<SecureStream>, Session),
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
        let link = match protocol {
            Protocol::Spring => {
                let socket = begin_connecting(server, number, None)?;
                reactor.watch(&socket, Source::Stream(player))?;
                Link::Spring(socket)
            }
            Protocol::Angen => {
                let stream =
                    tls::connect_securely(reactor, self.tls.clone(), server, player, number)?;
                Link::Angen(Box::new(stream), Session::new("muster-loadgen"))
            }
        };
        let (lines, codec) = Default::default();
        self.connections[player] = Some(Box::new(Connection { link, lines, codec }));
        Ok(())
    }

    pub fn send(&mut self, player: usize, request: Request) {
        if let Some(connection) = &mut self.connections[player] {
            match &mut connection.link {
                Link::Spring(_) => spring::encode(request, &mut connection.codec),
                Link::Angen(_, session) => angen::encode(request, session, &mut connection.codec),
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
            let count =
                self.read_once(buffer)?.ok_or_else(|| io::Error::other("closed by the server"))?;
            let too_long = |_| io::Error::other("a line is too long");
            while let Some(line) = self.lines.next_line(LINE_BYTES_MAX).map_err(too_long)? {
                let notice = match &mut self.link {
                    Link::Spring(_) => spring::decode(line, &mut self.codec),
                    Link::Angen(_, session) => angen::decode(line, session, &mut self.codec),
                };
                notice.map(&mut *on_notice);
            }
            if count == 0 || count < buffer.len() && !has_hung_up {
                return Ok(());
            }
        }
    }

    /// Returns how many bytes the socket had, or `None` at its end.
    fn read_once(&mut self, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        match &mut self.link {
            Link::Spring(socket) => match socket.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(Some(0)),
                other => other.map(|count| {
                    self.lines.extend(&buffer[..count]);
                    (count > 0).then_some(count)
                }),
            },
            Link::Angen(stream, _) => {
                let count = stream.receive(buffer)?;
                self.lines.extend(&std::mem::take(&mut stream.received));
                Ok((!stream.has_ended).then_some(count))
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let unsent = &mut self.codec.unsent;
        let socket = match &mut self.link {
            Link::Spring(socket) => socket,
            Link::Angen(stream, _) => return stream.send(&std::mem::take(unsent)),
        };
        while !unsent.is_empty() {
            match socket.write(unsent) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                other => unsent.drain(..other?),
            };
        }
        Ok(())
    }
}
