//! Keeps a connection to the lobby open and logged in.

use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use muster_wire::lines::LineBuffer;
use rustls::pki_types::ServerName;

use crate::angen::{Failure, Incoming, Request, Session};
use crate::background::Background;
use crate::event::Event;
use crate::options::{Login, Options};
use crate::stream::SecureStream;
use crate::trust::Trust;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A ping goes after this much silence, and the connection is given up if it has no answer in time.
const PING_AFTER: Duration = Duration::from_secs(5);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const PAUSE_MAX: Duration = Duration::from_secs(10);
const LINE_BYTES_MAX: usize = 16 << 20;
/// The most that is kept of requests made while the lobby is out of reach.
const HELD_BYTES_MAX: usize = 64 << 10;
const REGISTER_TAG: &str = "register";
const LOGIN_TAG: &str = "login";

pub struct Lobby {
    options: Options,
    session: Session,
    link: Link,
    /// Requests that wait for the login, or for the next flush.
    held: Vec<u8>,
    /// The token to try before any password.
    token: Option<String>,
    has_logged_in: bool,
    attempts: usize,
    failures_in_a_row: u32,
    /// Whether the lobby was last reached over IPv4, which suggests how to reach a room.
    pub is_ipv4: bool,
}

enum Link {
    Waiting(Instant),
    Connecting(Background<(SecureStream, bool)>),
    Open(Box<Connection>),
    Closed,
}

struct Connection {
    stream: SecureStream,
    lines: LineBuffer,
    is_logged_in: bool,
    /// The login's own commands, which go before the held ones.
    unsent: Vec<u8>,
    heard_at: Instant,
    pinged_at: Option<Instant>,
    failed_registration: Option<Failure>,
    /// What the server said before it hung up.
    last_words: Option<String>,
}

/// Why a connection has ended.
struct Ending {
    reason: String,
    is_final: bool,
}

pub type Arrivals = Vec<(Incoming, Option<String>)>;

impl Lobby {
    pub fn new(options: Options, now: Instant) -> Self {
        Self {
            session: Session::new(&options.user_agent).accepting_terms(options.accepts_terms),
            link: Link::Waiting(now),
            held: Vec::new(),
            token: if let Login::Token(token) = &options.login {
                Some(token.clone())
            } else {
                None
            },
            has_logged_in: false,
            attempts: 0,
            failures_in_a_row: 0,
            is_ipv4: true,
            options,
        }
    }

    pub fn is_logged_in(&self) -> bool {
        matches!(&self.link, Link::Open(connection) if connection.is_logged_in)
    }

    /// Returns false if too much is held already.
    pub fn send(&mut self, request: Request, tag: Option<&str>) -> bool {
        let has_room = self.is_logged_in() || self.held.len() < HELD_BYTES_MAX;
        if has_room {
            self.session.send(request, tag, &mut self.held);
        }
        has_room
    }

    pub fn flush(&mut self) {
        if let Link::Open(connection) = &mut self.link {
            if connection.is_logged_in {
                connection.unsent.append(&mut self.held);
            }
            // A broken connection shows in the next read, after whatever the server said last.
            let _ = connection.stream.send(&std::mem::take(&mut connection.unsent));
        }
    }

    pub fn close(&mut self) {
        self.send(Request::Disconnect, None);
        self.flush();
        self.link = Link::Closed;
    }

    pub fn receive(&mut self, now: Instant, buffer: &mut [u8]) -> Arrivals {
        let mut arrivals = Arrivals::new();
        let outcome = match std::mem::replace(&mut self.link, Link::Closed) {
            Link::Waiting(until) if until <= now => self.dial().map(Link::Connecting),
            Link::Connecting(work) => match work.outcome() {
                None => Ok(Link::Connecting(work)),
                Some(Ok((stream, is_ipv4))) => Ok(self.open(stream, is_ipv4, now)),
                Some(Err(error)) => Err(self.ending(&error)),
            },
            Link::Open(mut connection) => {
                let outcome = self.serve(&mut connection, now, buffer, &mut arrivals);
                outcome.map(|()| Link::Open(connection))
            }
            idle => Ok(idle),
        };
        self.link = outcome.unwrap_or_else(|Ending { reason, is_final }| {
            let (event, link) = match is_final {
                true => (Event::Closed { reason: Some(reason) }, Link::Closed),
                false => (Event::Disconnected { reason }, Link::Waiting(now + self.pause())),
            };
            arrivals.push((Incoming::Event(event), None));
            link
        });
        arrivals
    }

    /// It is partly random, so that a restarted server's players do not all come at once.
    fn pause(&mut self) -> Duration {
        let longest = PAUSE_MAX.min(FIRST_PAUSE * (1 << self.failures_in_a_row.min(16)));
        self.failures_in_a_row += 1;
        let chance = f64::from(getrandom::u32().unwrap_or_default()) / f64::from(u32::MAX);
        longest.mul_f64(0.5 + chance / 2.0)
    }

    fn dial(&mut self) -> Result<Background<(SecureStream, bool)>, Ending> {
        let parse = |server: &str| {
            let wrong =
                || Ending { reason: format!("{server:?} is not host:port"), is_final: true };
            Ok((server.trim().to_owned(), server_name(server.trim()).ok_or_else(wrong)?))
        };
        let mut servers =
            self.options.servers.split(',').map(parse).collect::<Result<Vec<_>, _>>()?;
        let (server, name) = servers.swap_remove(self.attempts % servers.len());
        self.attempts += 1;
        let trust = self.options.trust;
        Ok(Background::start(move || connect(&server, name, trust)))
    }

    fn open(&mut self, stream: SecureStream, is_ipv4: bool, now: Instant) -> Link {
        self.is_ipv4 = is_ipv4;
        let mut unsent = Vec::new();
        match &self.options.login {
            Login::Register { name, password, email } if !self.has_logged_in => {
                let request = Request::Register { name, password, email };
                self.session.send(request, Some(REGISTER_TAG), &mut unsent)
            }
            _ => _ = self.log_in(&mut unsent),
        }
        Link::Open(Box::new(Connection {
            stream,
            lines: LineBuffer::default(),
            is_logged_in: false,
            unsent,
            heard_at: now,
            pinged_at: None,
            failed_registration: None,
            last_words: None,
        }))
    }

    /// Returns false if there is nothing left to log in with.
    fn log_in(&mut self, out: &mut Vec<u8>) -> bool {
        let request = match (&self.token, &self.options.login) {
            (Some(token), _) => Request::LogInByToken(token),
            (None, Login::Password { name, password } | Login::Register { name, password, .. }) => {
                Request::LogIn { name, password }
            }
            (None, Login::Token(_)) => return false,
        };
        self.session.send(request, Some(LOGIN_TAG), out);
        true
    }

    fn serve(
        &mut self,
        connection: &mut Connection,
        now: Instant,
        buffer: &mut [u8],
        arrivals: &mut Arrivals,
    ) -> Result<(), Ending> {
        let passing = |reason: &str| Ending { reason: reason.to_owned(), is_final: false };
        if connection.stream.receive(buffer).map_err(|error| self.ending(&error))? > 0 {
            (connection.heard_at, connection.pinged_at) = (now, None);
        }
        connection.lines.extend(&std::mem::take(&mut connection.stream.received));
        let too_long = |_| passing("the server sent too long a line");
        while let Some(line) = connection.lines.next_line(LINE_BYTES_MAX).map_err(too_long)? {
            let arrival = self.session.receive(line, &mut connection.unsent);
            let not_angen = |error| passing(&format!("the server does not speak Angen: {error}"));
            if let Some((incoming, tag)) = arrival.map_err(not_angen)? {
                let incoming = self.follow_login(connection, incoming, tag.as_deref())?;
                arrivals.extend(incoming.map(|incoming| (incoming, tag)));
            }
        }
        if connection.stream.has_ended {
            return Err(passing(
                connection.last_words.as_deref().unwrap_or("closed by the server"),
            ));
        }
        match connection.pinged_at {
            Some(time) if time + ANSWER_TIMEOUT <= now => {
                return Err(passing("the server is silent"));
            }
            None if connection.heard_at + PING_AFTER <= now => {
                connection.pinged_at = Some(now);
                self.session.send(Request::Ping, None, &mut connection.unsent);
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes the login's next step, and returns whatever is not just one of its steps.
    fn follow_login(
        &mut self,
        connection: &mut Connection,
        incoming: Incoming,
        tag: Option<&str>,
    ) -> Result<Option<Incoming>, Ending> {
        match (incoming, tag) {
            // The account may exist already, so the password is tried either way.
            (incoming, Some(REGISTER_TAG)) => {
                if let Incoming::Failure(failure) = incoming {
                    connection.failed_registration = Some(failure);
                }
                self.log_in(&mut connection.unsent);
            }
            (Incoming::Failure(failure), Some(LOGIN_TAG)) => {
                let was_token = !failure.is_transient && self.token.take().is_some();
                if !(was_token && self.log_in(&mut connection.unsent)) {
                    let failures = connection.failed_registration.iter().chain([&failure]);
                    let is_final = !failures.clone().any(|failure| failure.is_transient);
                    let reason = Vec::from_iter(failures.map(|one| &*one.reason)).join("; ");
                    return Err(Ending { reason, is_final });
                }
            }
            (Incoming::Failure(Failure { reason, is_final: true, .. }), _) => {
                return Err(Ending { reason, is_final: true });
            }
            (incoming, _) => {
                if let Incoming::Event(Event::LoggedIn { token, .. }) = &incoming {
                    (connection.is_logged_in, self.has_logged_in) = (true, true);
                    (self.token, self.failures_in_a_row) = (Some(token.clone()), 0);
                }
                connection.last_words = match &incoming {
                    Incoming::Failure(Failure { command: None, reason, .. }) => {
                        Some(reason.clone())
                    }
                    _ => None,
                };
                return Ok(Some(incoming));
            }
        }
        Ok(None)
    }

    /// A wrong certificate at the start is a wrong setting. Later, it may be a hotel's Wi-Fi.
    fn ending(&self, error: &io::Error) -> Ending {
        let is_final = error.kind() == ErrorKind::InvalidData && !self.has_logged_in;
        Ending { reason: error.to_string(), is_final }
    }
}

fn server_name(server: &str) -> Option<ServerName<'static>> {
    let (host, _) = server.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok())?;
    host.trim_matches(['[', ']']).to_owned().try_into().ok()
}

/// Blocks. Also returns whether the connection is over IPv4.
fn connect(
    server: &str,
    name: ServerName<'static>,
    trust: Trust,
) -> io::Result<(SecureStream, bool)> {
    let mut outcome = Err(io::Error::other("it has no address"));
    for address in server.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
    }
    let socket = outcome.map_err(|error| io::Error::other(format!("{server}: {error}")))?;
    socket.set_nodelay(true)?;
    socket.set_nonblocking(true)?;
    let is_ipv4 = socket.peer_addr()?.is_ipv4();
    Ok((SecureStream::new(socket, trust.config()?.into(), name)?, is_ipv4))
}
