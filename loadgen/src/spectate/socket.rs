//! A WebSocket client that never blocks.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};

use muster_wire::websocket::{Message, Opcode, Reader, masked};

use crate::net::{Reactor, Source, begin_connecting};

const MESSAGE_BYTES_MAX: usize = 16 << 20;

pub struct WebSocket {
    stream: TcpStream,
    reader: Reader,
    is_upgraded: bool,
    /// The start of a frame that is not yet whole.
    unread: Vec<u8>,
    unsent: Vec<u8>,
}

impl WebSocket {
    /// `index` identifies it to the reactor, and `source` chooses its address.
    pub fn connect(
        reactor: &Reactor,
        server: SocketAddr,
        index: usize,
        source: usize,
        receive_buffer_bytes: Option<usize>,
    ) -> io::Result<Self> {
        let stream = begin_connecting(server, source, receive_buffer_bytes)?;
        reactor.watch(&stream, Source::Stream(index))?;
        let request = format!(
            "GET / HTTP/1.1\r\nHost: {server}\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
             Sec-WebSocket-Key: bXVzdGVyLWxvYWRnZW4hIQ==\r\nSec-WebSocket-Version: 13\r\n\r\n"
        );
        Ok(Self {
            stream,
            reader: Reader::new(false, MESSAGE_BYTES_MAX),
            is_upgraded: false,
            unread: Vec::new(),
            unsent: request.into_bytes(),
        })
    }

    pub fn is_upgraded(&self) -> bool {
        self.is_upgraded
    }

    /// Queues a text message for the next `flush`.
    pub fn queue(&mut self, text: &str) {
        self.unsent.extend(masked(Opcode::Text, text.as_bytes(), rand::random()));
    }

    pub fn flush(&mut self) -> io::Result<()> {
        while !self.unsent.is_empty() {
            match self.stream.write(&self.unsent) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                count => drop(self.unsent.drain(..count?)),
            }
        }
        Ok(())
    }

    /// Passes on every message that has arrived. An error ends the connection.
    pub fn read(
        &mut self,
        buffer: &mut [u8],
        has_hung_up: bool,
        mut on_message: impl FnMut(Message),
    ) -> io::Result<()> {
        loop {
            let count = match self.stream.read(buffer) {
                Ok(0) => return Err(io::Error::other("closed by the server")),
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                other => other?,
            };
            self.unread.extend_from_slice(&buffer[..count]);
            self.read_upgrade()?;
            if self.is_upgraded {
                self.read_frames(&mut on_message)?;
            }
            if count < buffer.len() && !has_hung_up {
                return Ok(());
            }
        }
    }

    fn read_upgrade(&mut self) -> io::Result<()> {
        if !self.is_upgraded
            && let Some(end) = memchr::memmem::find(&self.unread, b"\r\n\r\n")
        {
            if !self.unread.starts_with(b"HTTP/1.1 101 ") {
                let head = String::from_utf8_lossy(&self.unread[..end]);
                let status = head.lines().next().unwrap_or_default();
                return Err(io::Error::other(format!("upgrade refused: {status}")));
            }
            self.unread.drain(..end + 4);
            self.is_upgraded = true;
        }
        Ok(())
    }

    fn read_frames(&mut self, on_message: &mut impl FnMut(Message)) -> io::Result<()> {
        let malformed =
            |code| io::Error::new(ErrorKind::InvalidData, format!("a malformed frame: {code:?}"));
        let mut start = 0;
        while let Some((length, message)) =
            self.reader.read(&mut self.unread[start..]).map_err(malformed)?
        {
            start += length;
            match message {
                Some(Message::Close(code)) => {
                    return Err(io::Error::other(format!("closed by the server: {code:?}")));
                }
                Some(Message::Ping(data)) => self.unsent.extend(masked(Opcode::Pong, data, [1; 4])),
                Some(message) => on_message(message),
                None => {}
            }
        }
        self.unread.drain(..start);
        Ok(())
    }
}
