//! A blocking connection that gives up when the run is over.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use muster_wire::websocket::{Opcode, masked};

use crate::net::begin_connecting;

const POLL_TIME: Duration = Duration::from_millis(100);

const UPGRADE: &str = "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n\
                       Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n";

pub struct Connection<'a> {
    reader: BufReader<Socket<'a>>,
    /// On a WebSocket, each message stands for a line.
    is_websocket: bool,
}

struct Socket<'a> {
    stream: TcpStream,
    is_over: &'a AtomicBool,
}

impl Socket<'_> {
    fn retry(
        &mut self,
        mut call: impl FnMut(&mut TcpStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        while !self.is_over.load(Relaxed) {
            match call(&mut self.stream) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                result => return result,
            }
        }
        Err(ErrorKind::TimedOut.into())
    }
}

impl Read for Socket<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.retry(|stream| stream.read(buffer))
    }
}

impl<'a> Connection<'a> {
    /// `source` picks the client's address.
    pub fn open(server: SocketAddr, source: usize, is_over: &'a AtomicBool) -> io::Result<Self> {
        let stream = begin_connecting(server, source, None)?;
        stream.set_nonblocking(false)?;
        stream.set_read_timeout(Some(POLL_TIME))?;
        stream.set_write_timeout(Some(POLL_TIME))?;
        Ok(Self {
            reader: BufReader::with_capacity(1 << 16, Socket { stream, is_over }),
            is_websocket: false,
        })
    }

    pub fn upgrade(&mut self, path: &str) -> io::Result<()> {
        self.request("GET", path, UPGRADE, "").map(|_| self.is_websocket = true)
    }

    pub fn send(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[self.reader.get_mut().retry(|stream| stream.write(bytes))?..];
        }
        Ok(())
    }

    pub fn read_line(&mut self) -> io::Result<String> {
        if self.is_websocket {
            return Ok(format!("{}\n", String::from_utf8_lossy(&self.read_frame()?.1)));
        }
        let mut line = String::new();
        if self.reader.read_line(&mut line)? == 0 {
            Err(ErrorKind::UnexpectedEof.into())
        } else {
            Ok(line)
        }
    }

    /// Sends an Angen command, and skips the pushes that come before its answer.
    pub fn call(&mut self, name: &str, command: &str) -> io::Result<String> {
        let frame =
            format!("{{\"name\":\"{name}\",\"command\":{command},\"message_id\":\"own\"}}\n");
        match self.is_websocket {
            true => self.send_frame(Opcode::Text, frame.trim_end().as_bytes())?,
            false => self.send(frame.as_bytes())?,
        }
        loop {
            let line = self.read_line()?;
            if line.ends_with("\"message_id\":\"own\"}\n") {
                return Ok(line);
            }
        }
    }

    /// Skips lines until one has `marker`, and returns it.
    pub fn skip_to(&mut self, marker: &str) -> io::Result<String> {
        loop {
            let line = self.read_line()?;
            if line.contains(marker) {
                return Ok(line);
            }
        }
    }

    /// Returns the user's Angen id.
    pub fn log_in(&mut self, token: &str) -> anyhow::Result<String> {
        let answer =
            self.call("auth/login", &format!(r#"{{"token":"{token}","user_agent":"a"}}"#))?;
        let answer: serde_json::Value = serde_json::from_str(&answer)?;
        let id = answer["message"]["user"]["id"].as_str();
        Ok(id.ok_or_else(|| anyhow::anyhow!("{answer}"))?.to_owned())
    }

    /// Returns the body of the answer.
    pub fn request(
        &mut self,
        method: &str,
        path: &str,
        headers: &str,
        body: &str,
    ) -> io::Result<String> {
        let head = format!(
            "{method} {path} HTTP/1.1\r\nHost: h\r\n{headers}Content-Length: {}\r\n\r\n",
            body.len()
        );
        self.send([&head, body].concat().as_bytes())?;
        let (mut length, mut is_chunked) = (0, false);
        loop {
            let line = self.read_line()?.to_ascii_lowercase();
            match line.trim_end().split_once(": ") {
                Some(("content-length", value)) => {
                    length = value.parse().map_err(io::Error::other)?
                }
                Some(("transfer-encoding", _)) => is_chunked = true,
                None if line == "\r\n" => break,
                _ => {}
            }
        }
        let mut body = self.read_bytes(length)?;
        while is_chunked {
            let length = usize::from_str_radix(self.read_line()?.trim_end(), 16)
                .map_err(io::Error::other)?;
            body.extend(&self.read_bytes(length + 2)?[..length]);
            is_chunked = length > 0;
        }
        Ok(String::from_utf8_lossy(&body).into_owned())
    }

    pub fn send_frame(&mut self, opcode: Opcode, payload: &[u8]) -> io::Result<()> {
        self.send(&masked(opcode, payload, [0; 4]))
    }

    /// Returns a frame's opcode and payload.
    pub fn read_frame(&mut self) -> io::Result<(u8, Vec<u8>)> {
        let head = self.read_bytes(2)?;
        let length = match head[1] {
            126 => self.read_bytes(2)?,
            127 => self.read_bytes(8)?,
            short => vec![short],
        };
        let length = length.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        Ok((head[0] & 15, self.read_bytes(length)?))
    }

    fn read_bytes(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.reader.read_exact(&mut bytes).map(|()| bytes)
    }
}
