//! HTTP on a blocking socket.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::time::{Duration, Instant};

use rustls::{ServerConnection, StreamOwned};
use socket2::Socket;

use muster_engine::TlsIdentity;
use muster_wire::http::{
    Dates, Framing, Head, Limits, Parsed, Parser, Request, Response, Status, write_chunk,
};

const LIMITS: Limits = Limits { head_bytes: 16 << 10, body_bytes: 32 << 20 };
/// The one request whose body is read as a stream, and never held in memory.
const STREAMED_REQUEST: &[u8] = b"POST /api/import-recordings";
const STREAMED_LIMITS: Limits = Limits { body_bytes: 1 << 30, ..LIMITS };
/// A request may be longer only if its sender is known.
const STRANGER_BYTES_MAX: usize = 32 << 10;
/// For a whole request, with the silence before it.
const REQUEST_TIME: Duration = Duration::from_secs(15);
const UPLOAD_TIME: Duration = Duration::from_mins(5);
/// For each write.
const WRITE_TIME: Duration = Duration::from_secs(30);
const LINGER_TIME: Duration = Duration::from_secs(1);

/// Scripts and styles only from here, and no framing.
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

pub enum Body<'a> {
    Whole(Vec<u8>),
    Streamed(Source<'a>),
}

pub struct Answer<'a> {
    pub status: Status,
    pub content_type: &'static str,
    pub body: Body<'a>,
}

/// All its reads share one deadline, so a trickle cannot hold it.
struct Timed(Socket, Instant);

pub struct Connection(Transport);

enum Transport {
    Clear(Timed),
    Tls(Box<StreamOwned<ServerConnection, Timed>>),
}

/// What is still to come of a request's body. Reading it fails if the client leaves early.
struct BodyTail<'a>(io::Take<&'a mut dyn Duplex>);

struct Chunked<'a>(&'a mut Connection);

impl Answer<'_> {
    pub const JSON: &'static str = "application/json";

    pub fn whole(status: Status, content_type: &'static str, body: impl Into<Vec<u8>>) -> Self {
        Self { status, content_type, body: Body::Whole(body.into()) }
    }

    pub fn json(status: Status, value: &impl serde::Serialize) -> Self {
        Self::whole(
            status,
            Self::JSON,
            serde_json::to_string(value).expect("every key is a string") + "\n",
        )
    }

    pub fn error(status: Status, text: &str) -> Self {
        Self::json(status, &serde_json::json!({ "error": text }))
    }
}

impl Connection {
    pub fn new(socket: Socket, tls: Option<&TlsIdentity>) -> io::Result<Self> {
        socket.set_write_timeout(Some(WRITE_TIME))?;
        // A socket in the data directory has no such option.
        let _ = socket.set_tcp_nodelay(true);
        let socket = Timed(socket, Instant::now());
        Ok(Self(match tls.map(|tls| ServerConnection::new(tls.config())) {
            Some(tls) => {
                Transport::Tls(Box::new(StreamOwned::new(tls.map_err(io::Error::other)?, socket)))
            }
            None => Transport::Clear(socket),
        }))
    }

    /// Until the client leaves or breaks a limit. `answer` also gets a reader of whatever part of
    /// the body is not in the request.
    pub fn serve<'a>(
        mut self,
        permit_upload: impl Fn(&Head) -> Result<(), Status>,
        answer: impl Fn(Request, &mut dyn Read) -> Answer<'a>,
    ) -> io::Result<()> {
        let (mut bytes, mut parser, mut is_known) = (Vec::new(), Parser::default(), false);
        self.allow(REQUEST_TIME);
        let status = loop {
            let is_streamed = bytes.starts_with(STREAMED_REQUEST);
            match parser.parse(&mut bytes, if is_streamed { STREAMED_LIMITS } else { LIMITS }) {
                Ok(Parsed::Whole(request, length)) => {
                    let framing = request.head.framing;
                    if !self.send(answer(request, &mut io::empty()), framing)? {
                        return self.close();
                    }
                    (bytes, is_known) = (bytes.split_off(length), false);
                    self.allow(REQUEST_TIME);
                    continue;
                }
                Ok(Parsed::Partial { wants_continue: true }) => self.put(Response::CONTINUE)?,
                Ok(Parsed::Partial { .. }) => {}
                Err(status) => break status,
            }
            if is_streamed && let Some(unfinished) = parser.take_unfinished(&mut bytes) {
                let (request, missing) = match unfinished {
                    Ok(unfinished) => unfinished,
                    Err(status) => break status,
                };
                // A refusal leaves the body unread, so the connection cannot be used again.
                let framing = Framing { keeps_alive: false, ..request.head.framing };
                self.allow(UPLOAD_TIME);
                let answer = answer(request, &mut BodyTail(self.stream().take(missing as u64)));
                self.send(answer, framing)?;
                return self.close();
            }
            if !is_known && bytes.len() > STRANGER_BYTES_MAX {
                match parser
                    .head(&bytes)
                    .map_or(Err(Status::UNAUTHORIZED), |head| permit_upload(&head))
                {
                    Ok(()) => is_known = true,
                    Err(status) => break status,
                }
                self.allow(UPLOAD_TIME);
            }
            let mut piece = [0; 16 << 10];
            match self.stream().read(&mut piece)? {
                0 => return Ok(()),
                count => bytes.extend_from_slice(&piece[..count]),
            }
        };
        self.send(Answer::error(status, &status.0[4..]), Framing::default())?;
        self.close()
    }

    /// Returns whether the connection stays open.
    fn send(
        &mut self,
        Answer { status, content_type, body }: Answer,
        mut framing: Framing,
    ) -> io::Result<bool> {
        let length = if let Body::Whole(bytes) = &body { Some(bytes.len() as u64) } else { None };
        framing.fit_to(length);
        let (mut out, mut dates) = (Vec::new(), Dates::default());
        let head = Response { status, content_type, headers: &HEADERS, body: &[] };
        head.write_head(length, framing, dates.of(jiff::Timestamp::now().as_second()), &mut out);
        self.put(&out)?;
        match body {
            _ if framing.is_head => {}
            Body::Whole(bytes) => self.put(&bytes)?,
            Body::Streamed(source) if framing.is_http_1_0 => source(self.stream())?,
            Body::Streamed(source) => {
                let mut chunks = io::BufWriter::with_capacity(32 << 10, Chunked(self));
                source(&mut chunks)?;
                chunks.into_inner()?.write(&[]).map(drop)?;
            }
        }
        Ok(framing.keeps_alive)
    }

    /// Reads on for a moment, or a reset could overtake the answer.
    fn close(mut self) -> io::Result<()> {
        if let Transport::Tls(tls) = &mut self.0 {
            tls.conn.send_close_notify();
            tls.flush()?;
        }
        self.allow(LINGER_TIME);
        self.socket().0.shutdown(Shutdown::Write)?;
        io::copy(self.socket(), &mut io::sink()).map(drop)
    }

    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.stream().write_all(bytes)?;
        self.stream().flush()
    }

    fn allow(&mut self, time: Duration) {
        self.socket().1 = Instant::now() + time;
    }

    fn socket(&mut self) -> &mut Timed {
        match &mut self.0 {
            Transport::Clear(socket) => socket,
            Transport::Tls(tls) => &mut tls.sock,
        }
    }

    fn stream(&mut self) -> &mut dyn Duplex {
        match &mut self.0 {
            Transport::Clear(socket) => socket,
            Transport::Tls(tls) => tls,
        }
    }
}

trait Duplex: Read + Write {}

impl<T: Read + Write> Duplex for T {}

impl Read for Timed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Less would round to no limit at all.
        let left =
            self.1.checked_duration_since(Instant::now()).filter(|left| left.as_millis() > 0);
        self.0.set_read_timeout(Some(left.ok_or(ErrorKind::TimedOut)?))?;
        self.0.read(buffer)
    }
}

impl Read for BodyTail<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => Err(ErrorKind::UnexpectedEof.into()),
            count => Ok(count),
        }
    }
}

impl Write for Timed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Write for Chunked<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut chunk = Vec::new();
        write_chunk(bytes, |parts| chunk = parts.concat());
        self.0.put(&chunk).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
