//! Joins hyper's asynchronous bodies to the admin handlers, which block.

use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::net::IpAddr;
use std::time::{Duration, Instant};

use bytes::{Buf, BufMut, Bytes};
use futures_lite::future::Boxed;
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::StatusCode;
use hyper::body::{Frame, Incoming};
use hyper::http::request::Parts;
use serde::Serialize;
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

pub enum Answer<'a> {
    Whole(WholeAnswer),
    Streamed {
        content_type: &'static str,
        source: Source<'a>,
    },
    /// Holds no thread while it waits.
    Deferred(Boxed<WholeAnswer>),
}

pub struct WholeAnswer {
    status: StatusCode,
    content_type: &'static str,
    pub extra_header: Option<(&'static str, &'static str)>,
    body: Vec<u8>,
}

pub type Response = hyper::Response<BoxBody<Bytes, io::Error>>;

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
        Self::Whole(WholeAnswer { status, content_type, extra_header: None, body: body.into() })
    }

    pub fn streamed(content_type: &'static str, source: Source<'a>) -> Self {
        Self::Streamed { content_type, source }
    }

    pub fn json(status: StatusCode, value: &impl Serialize) -> Self {
        Self::Whole(WholeAnswer::json(status, value))
    }

    /// Blocks until hyper has taken all of a streamed body, or the client has left.
    pub fn send(self, to: oneshot::Sender<Response>) -> io::Result<()> {
        match self {
            Self::Whole(answer) => drop(to.send(answer.into_response())),
            Self::Deferred(answer) => {
                tokio::spawn(async { drop(to.send(answer.await.into_response())) });
            }
            Self::Streamed { content_type, source } => {
                let (sender, mut chunks) = mpsc::channel(1);
                let frames = futures_lite::stream::poll_fn(move |context| {
                    chunks.poll_recv(context).map(|chunk: Option<Option<Bytes>>| match chunk {
                        Some(bytes) => bytes.map(Frame::data).map(Ok),
                        None => Some(Err(ErrorKind::UnexpectedEof.into())),
                    })
                });
                let body = StreamBody::new(frames).boxed();
                drop(to.send(response(StatusCode::OK, content_type, None, body)));
                let mut out = BufWriter::with_capacity(32 << 10, ChunkWriter(sender));
                source(&mut out)?;
                out.into_inner()?.0.blocking_send(None).map_err(io::Error::other)?;
            }
        }
        Ok(())
    }
}

impl WholeAnswer {
    pub fn json(status: StatusCode, value: &impl Serialize) -> Self {
        let text = serde_json::to_string(value).expect("every key is a string") + "\n";
        Self { status, content_type: Answer::JSON, extra_header: None, body: text.into() }
    }

    pub fn into_response(self) -> Response {
        let body = Full::from(self.body).map_err(io::Error::other).boxed();
        response(self.status, self.content_type, self.extra_header, body)
    }
}

fn response(
    status: StatusCode,
    content_type: &str,
    extra_header: Option<(&str, &str)>,
    body: BoxBody<Bytes, io::Error>,
) -> Response {
    let head = hyper::Response::builder().status(status).header("Content-Type", content_type);
    let headers = HEADERS.into_iter().chain(extra_header);
    let head = headers.fold(head, |head, (name, value)| head.header(name, value));
    head.body(body).expect("the headers are constants")
}

impl Request {
    pub fn new(request: hyper::Request<Incoming>, address: Option<IpAddr>) -> Self {
        let ((head, body), deadline) = (request.into_parts(), Instant::now() + REQUEST_TIME);
        Self { head, body, address, deadline, unread: Bytes::new() }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.head.headers.get(name)?.as_bytes()).ok()
    }

    /// Appends to `body` until it has `length` bytes or the request ends, and holds no thread.
    pub async fn receive(&mut self, body: &mut Vec<u8>, length: usize) -> io::Result<()> {
        while body.len() < length && self.has_more().await? {
            body.put((&mut self.unread).take(length - body.len()));
        }
        Ok(())
    }

    async fn has_more(&mut self) -> io::Result<bool> {
        while self.unread.is_empty() {
            let Some(frame) = timeout_at(self.deadline.into(), self.body.frame()).await? else {
                return Ok(false);
            };
            self.unread = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
        }
        Ok(true)
    }
}

impl Read for Request {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Handle::current().block_on(self.has_more())?;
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
