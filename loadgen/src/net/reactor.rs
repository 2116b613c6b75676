//! Waits for sockets and deadlines.

use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};
use muster_engine::Alarm;

const TIMER: Token = Token(usize::MAX - 1);

#[derive(Clone, Copy, Debug)]
pub enum Source {
    Matrix {
        socket: usize,
    },
    /// Any TCP connection, by its number.
    Stream(usize),
}

/// epoll with an alarm. epoll's own timeout rounds up to a millisecond, which would count as latency.
pub struct Reactor {
    poll: Poll,
    events: Events,
    alarm: Alarm,
}

impl Reactor {
    pub fn new() -> io::Result<Self> {
        let (poll, alarm) = (Poll::new()?, Alarm::new()?);
        let timer = &mut SourceFd(&alarm.as_fd().as_raw_fd());
        poll.registry().register(timer, TIMER, Interest::READABLE)?;
        Ok(Self { poll, events: Events::with_capacity(256), alarm })
    }

    /// Readiness is edge-triggered.
    pub fn watch(&self, socket: impl AsFd, source: Source) -> io::Result<()> {
        let (token, interest) = match source {
            Source::Matrix { socket } => (2 * socket, Interest::READABLE),
            Source::Stream(player) => (2 * player + 1, Interest::READABLE | Interest::WRITABLE),
        };
        self.poll.registry().register(
            &mut SourceFd(&socket.as_fd().as_raw_fd()),
            Token(token),
            interest,
        )
    }

    /// Yields each source that is ready, and whether its peer has hung up.
    pub fn wait(&mut self, deadline: Instant) -> io::Result<impl Iterator<Item = (Source, bool)>> {
        let timeout = (!self.alarm.ring_by(Some(deadline))?).then_some(Duration::ZERO);
        match self.poll.poll(&mut self.events, timeout) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
        Ok(self.events.iter().filter(|event| event.token() != TIMER).map(|event| {
            let source = match event.token().0 {
                token if token % 2 == 0 => Source::Matrix { socket: token / 2 },
                token => Source::Stream(token / 2),
            };
            (source, event.is_read_closed() || event.is_error())
        }))
    }
}
