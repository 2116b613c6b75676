//! Joins hyper's asynchronous bodies to the admin handlers, which block.

use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout_at;

/// The time for a head, with the idle time before it, and again for a small body.
pub const REQUEST_TIME: Duration = Duration::from_secs(15);
/// Allows scripts and styles only from this server, and forbids framing and caching.
const HEADERS: [(&str, &str); 4] = [
    (
        "Content-Security-Policy",
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
    ("Cache-Control", "no-store"),
];

/// Writes a body of unknown length. If it fails, the client sees that the body was cut short.
pub type Source<'a> = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + 'a>;

enum Body<'a> {
    Whole(Vec<u8>),
    Streamed(Source<'a>),
}

pub struct Answer<'a> {
    status: StatusCode,
    content_type: &'static str,
    pub extra_header: Option<(&'static str, &'static str)>,
    body: Body<'a>,
}

/// Reading it gives the body. All reads share one deadline, so a slow client cannot hold a thread.
pub struct Request {
    pub head: Parts,
    pub body: Incoming,
    /// `None` if the client has come through the data directory, and so is the operator.
    pub address: Option<IpAddr>,
    pub deadline: Instant,
    unread: Bytes,
}

/// Passes a streamed body to hyper. `None` marks its end; without that, hyper cuts the connection.
struct ChunkWriter(mpsc::Sender<Option<Bytes>>);

impl<'a> Answer<'a> {
    pub const JSON: &'static str = "application/json";

    pub fn whole(status: StatusCode, content_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self { status, content_type, extra_header: None, body: Body::Whole(body.into()) }
    }

    pub fn streamed(content_type: &'static str, source: Source<'a>) -> Self {
        Self {
            status: StatusCode::OK,
            content_type,
            extra_header: None,
            body: Body::Streamed(source),
        }
    }

    pub fn json(status: StatusCode, value: &impl serde::Serialize) -> Self {
        let text = serde_json::to_string(value).expect("every key is a string");
        Self::whole(status, Self::JSON, text + "\n")
    }

    /// Blocks until hyper has taken all of a streamed body, or the client has left.
    pub fn send(self, to: oneshot::Sender<Response<BoxBody<Bytes, io::Error>>>) -> io::Result<()> {
        let head =
            Response::builder().status(self.status).header("Content-Type", self.content_type);
        let head = HEADERS
            .iter()
            .chain(&self.extra_header)
            .fold(head, |head, &(name, value)| head.header(name, value));
        let respond = |body| drop(to.send(head.body(body).expect("the headers are constants")));
        match self.body {
            Body::Whole(bytes) => respond(Full::from(bytes).map_err(io::Error::other).boxed()),
            Body::Streamed(source) => {
                let (sender, mut chunks) = mpsc::channel(1);
                let frames = futures_lite::stream::poll_fn(move |context| {
                    chunks.poll_recv(context).map(|chunk: Option<Option<Bytes>>| match chunk {
                        Some(bytes) => bytes.map(Frame::data).map(Ok),
                        None => Some(Err(ErrorKind::UnexpectedEof.into())),
                    })
                });
                respond(StreamBody::new(frames).boxed());
                let mut out = BufWriter::with_capacity(32 << 10, ChunkWriter(sender));
                source(&mut out)?;
                out.into_inner()?.0.blocking_send(None).map_err(io::Error::other)?;
            }
        }
        Ok(())
    }
}

impl Request {
    pub fn new(request: hyper::Request<Incoming>, address: Option<IpAddr>) -> Self {
        let ((head, body), deadline) = (request.into_parts(), Instant::now() + REQUEST_TIME);
        Self { head, body, address, deadline, unread: Bytes::new() }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.head.headers.get(name)?.as_bytes()).ok()
    }
}

impl Read for Request {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread.is_empty() {
            let next = timeout_at(self.deadline.into(), self.body.frame());
            let Some(frame) = Handle::current().block_on(next)? else { break };
            self.unread = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
        }
        (&mut self.unread).reader().read(buffer)
    }
}

impl Write for ChunkWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Some(Bytes::copy_from_slice(bytes))).map_err(io::Error::other)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_whose_source_fails_does_not_look_complete() {
        for fails in [false, true] {
            let (respond, response) = oneshot::channel();
            std::thread::spawn(move || {
                let source: Source = Box::new(|out| {
                    out.write_all(&[b'x'; 100_000])?;
                    if fails { Err(ErrorKind::Other.into()) } else { Ok(()) }
                });
                Answer::streamed("", source).send(respond)
            });
            let body = futures_lite::future::block_on(response.blocking_recv().unwrap().collect());
            assert_eq!(body.ok().map(|body| body.to_bytes().len()), (!fails).then_some(100_000));
        }
    }
}
