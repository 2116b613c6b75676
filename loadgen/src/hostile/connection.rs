//! A blocking connection that gives up when the run is over.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use muster_wire::websocket::{Opcode, masked};

use crate::net::begin_connecting;

const POLL_TIME: Duration = Duration::from_millis(100);

pub struct Connection<'a>(BufReader<Socket<'a>>);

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
        Ok(Self(BufReader::with_capacity(1 << 16, Socket { stream, is_over })))
    }

    pub fn send(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            bytes = &bytes[self.0.get_mut().retry(|stream| stream.write(bytes))?..];
        }
        Ok(())
    }

    pub fn read_line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        if self.0.read_line(&mut line)? == 0 {
            Err(ErrorKind::UnexpectedEof.into())
        } else {
            Ok(line)
        }
    }

    /// Sends an Angen command, and skips the pushes that come before its answer.
    pub fn call(&mut self, name: &str, command: &str) -> io::Result<String> {
        let frame =
            format!("{{\"name\":\"{name}\",\"command\":{command},\"message_id\":\"own\"}}\n");
        self.send(frame.as_bytes())?;
        loop {
            let line = self.read_line()?;
            if line.ends_with("\"message_id\":\"own\"}\n") {
                return Ok(line);
            }
        }
    }

    /// Skips lines until one has `marker`, and returns the text between that and the next quote.
    pub fn read_after(&mut self, marker: &str) -> io::Result<String> {
        loop {
            if let Some((_, rest)) = self.read_line()?.split_once(marker) {
                return Ok(rest.split('"').next().unwrap_or_default().to_owned());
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
        self.0.read_exact(&mut bytes).map(|()| bytes)
    }
}
