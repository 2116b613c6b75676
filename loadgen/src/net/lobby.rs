//! The players' TCP connections, behind requests and notices that name no protocol.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};

use muster::unstable::wire::lines::LineBuffer;
use socket2::{Domain, Socket, Type};

use super::reactor::{Reactor, Source};
use super::{source_address, spring};

const LINE_BYTES_MAX: usize = 1 << 20;

#[derive(Debug)]
pub struct Identity {
    pub name: String,
    pub password: String,
}

#[derive(Clone, Copy, Debug)]
pub enum Request<'a> {
    Register(&'a Identity),
    LogIn(&'a Identity),
    JoinQueue(u32),
    Ready,
    Ping,
    Exit,
}

#[derive(Debug)]
pub enum Notice {
    Registered,
    LoggedIn,
    ReadyCheck,
    Room(RoomTicket),
    Refused(String),
    /// The last notice of a connection.
    Closed(String),
}

#[derive(Debug)]
pub struct RoomTicket {
    pub key: String,
    pub match_id: String,
    pub seat: u8,
    pub seat_count: u8,
}

struct Connection {
    socket: TcpStream,
    lines: LineBuffer,
    unsent: Vec<u8>,
}

pub struct Lobbies {
    server: SocketAddr,
    connections: Vec<Option<Connection>>,
    buffer: Vec<u8>,
}

impl Lobbies {
    pub fn new(server: SocketAddr, players: usize) -> Self {
        Self {
            server,
            connections: (0..players).map(|_| None).collect(),
            buffer: vec![0; 256 << 10],
        }
    }

    pub fn connect(&mut self, reactor: &Reactor, player: usize) -> io::Result<()> {
        let socket =
            Socket::new(Domain::for_address(self.server), Type::STREAM.nonblocking(), None)?;
        socket.set_tcp_nodelay(true)?;
        if let Some(source) = source_address(self.server, player) {
            socket.bind(&SocketAddr::new(source, 0).into())?;
        }
        match socket.connect(&self.server.into()) {
            Err(error)
                if error.raw_os_error() != Some(rustix::io::Errno::INPROGRESS.raw_os_error()) =>
            {
                return Err(error);
            }
            _ => reactor.watch(&socket, Source::Lobby { player })?,
        }
        let (socket, lines) = (socket.into(), LineBuffer::default());
        self.connections[player] = Some(Connection { socket, lines, unsent: Vec::new() });
        Ok(())
    }

    pub fn send(&mut self, player: usize, request: Request) {
        if let Some(connection) = &mut self.connections[player] {
            connection.unsent.extend_from_slice(spring::encode(request).as_bytes());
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
            self.lines.extend(&buffer[..count]);
            let too_long = |_| io::Error::other("a line is too long");
            while let Some(line) = self.lines.next_line(LINE_BYTES_MAX).map_err(too_long)? {
                spring::decode(line).map(&mut *on_notice);
            }
            if count < buffer.len() && !has_hung_up {
                return Ok(());
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        while !self.unsent.is_empty() {
            match self.socket.write(&self.unsent) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                written => _ = self.unsent.drain(..written?),
            }
        }
        Ok(())
    }
}
