//! The driver for hosts without io_uring: epoll, `recvmmsg` and `sendmmsg`.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};

use super::alarm::Alarm;
use super::batched_udp::BatchedUdp;
use super::driver::{self, ACCEPT_RETRY, Driver, Next, ShardLoop};
use super::shard::{Activity, Io, Shard};
use super::sockets::ShardSockets;
use super::streams::{CloseCause, Output};
use super::waker::Waker;

/// epoll tokens. A stream's token is its index, and listeners count up from `FIRST_LISTENER`.
const WAKER: usize = usize::MAX - 1;
const ALARM: usize = WAKER - 1;
const UDP: usize = ALARM - 1;
const FIRST_LISTENER: usize = usize::MAX / 2;

/// Each socket gets a limited share of a turn, so that none starves the others.
const ACCEPTS_PER_TURN: usize = 128;
const READ_BYTES_PER_TURN: usize = 32 * 1024;

struct Stream {
    socket: Arc<TcpStream>,
    output: Output,
    /// Events are edge-triggered, so readiness is remembered until a call would block.
    readable: bool,
    writable: bool,
    /// The peer has closed its side, so a short read does not mean that nothing is left to read.
    hung_up: bool,
    is_queued: bool,
}

pub struct Epoll {
    poll: Poll,
    events: Events,
    alarm: Alarm,
    sockets: Arc<ShardSockets>,
    udp: BatchedUdp,
    is_watching_udp: bool,
    /// For each listener, when to try it next.
    accept_at: Vec<Option<Instant>>,
    streams: Vec<Option<Stream>>,
    to_read: Vec<usize>,
    read_buffer: Vec<u8>,
}

impl Epoll {
    pub fn new(sockets: Arc<ShardSockets>, waker: &Waker) -> io::Result<Self> {
        let (poll, alarm) = (Poll::new()?, Alarm::new()?);
        watch(&poll, &alarm, ALARM, Interest::READABLE)?;
        watch(&poll, waker, WAKER, Interest::READABLE)?;
        if let Some(udp) = &sockets.udp {
            watch(&poll, udp, UDP, Interest::READABLE)?;
        }
        for (index, listener) in sockets.listeners.iter().enumerate() {
            watch(&poll, listener, FIRST_LISTENER + index, Interest::READABLE)?;
        }
        Ok(Self {
            poll,
            events: Events::with_capacity(1024),
            alarm,
            udp: BatchedUdp::default(),
            is_watching_udp: true,
            accept_at: vec![None; sockets.listeners.len()],
            sockets,
            streams: Vec::new(),
            to_read: Vec::new(),
            read_buffer: vec![0; READ_BYTES_PER_TURN],
        })
    }

    pub fn run(mut self, shard: &mut ShardLoop<impl Shard>) -> io::Result<()> {
        while let Next::Wait(deadline) = shard.before_wait(&mut self) {
            let has_events = self.wait(deadline)?;
            shard.after_wait(&mut self, has_events);
        }
        Ok(())
    }

    fn take_up(&mut self, io: &mut Io, index: usize) {
        let socket = &super::put_at(&mut self.streams, index, Stream::new(io, index)).socket;
        let interest = Interest::READABLE | Interest::WRITABLE;
        if socket.set_nonblocking(true).and(watch(&self.poll, socket, index, interest)).is_err() {
            io.counters.count("accept_failed");
            io.streams.kill(index, CloseCause::Broken);
        }
    }

    fn sync_stream(&mut self, io: &mut Io, index: usize) {
        if self.streams.get(index).is_none_or(Option::is_none) {
            self.take_up(io, index);
        }
        let dead = io.streams.death(index).is_some();
        if let Some(stream) = self.streams[index].take_if(|_| dead) {
            return driver::dispose(io, index, &stream.socket);
        }
        let Some(stream) = &mut self.streams[index] else { return };
        if io.is_halted() {
            return io.streams.take_back(index, &mut stream.output);
        }
        stream.queue_read(io, index, &mut self.to_read);
        while io.streams.refill(index, &mut stream.output) {
            if !stream.writable {
                return;
            }
            match (&*stream.socket).write(stream.output.unsent()) {
                Ok(count) => io.streams.note_sent(index, &mut stream.output, count),
                Err(error) if error.kind() == ErrorKind::WouldBlock => stream.writable = false,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(_) => return io.streams.kill(index, CloseCause::Broken),
            }
        }
        driver::shut_down_if_due(io, index, &stream.socket);
    }

    fn note_readiness(&mut self, io: &mut Io) {
        for event in &self.events {
            match event.token().0 {
                WAKER | ALARM => {}
                UDP => self.udp.is_readable = true,
                token @ FIRST_LISTENER.. => {
                    self.accept_at[token - FIRST_LISTENER].get_or_insert(io.now);
                }
                index => {
                    let Some(stream) = &mut self.streams[index] else { continue };
                    stream.hung_up |= event.is_read_closed() || event.is_error();
                    stream.readable |= event.is_readable() || stream.hung_up;
                    stream.queue_read(io, index, &mut self.to_read);
                    if !stream.writable && (event.is_writable() || event.is_write_closed()) {
                        stream.writable = true;
                        io.streams.revisit(index);
                    }
                }
            }
        }
    }

    fn flush_datagrams(&mut self, io: &mut Io) {
        let Some(socket) = &self.sockets.udp else { return };
        self.udp.send(socket, io);
        let is_wanted = io.datagrams_due_at.is_none() && !io.is_halted();
        if self.is_watching_udp != is_wanted {
            // The socket is deregistered, because the kernel does epoll's work for each datagram
            // while it is registered.
            let outcome = if is_wanted {
                watch(&self.poll, socket, UDP, Interest::READABLE)
            } else {
                self.poll.registry().deregister(&mut SourceFd(&socket.as_raw_fd()))
            };
            self.is_watching_udp ^= outcome.is_ok();
        }
        // If the kernel had no memory to register the socket, it is read every turn until that
        // succeeds.
        self.udp.is_readable |= is_wanted && !self.is_watching_udp;
    }

    fn accept(&mut self, io: &mut Io, shard: &mut impl Shard, listener: usize) {
        for _ in 0..ACCEPTS_PER_TURN {
            match self.sockets.listeners[listener].accept() {
                Ok((socket, _)) => driver::admit(io, shard, listener, socket),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    return self.accept_at[listener] = None;
                }
                Err(error) => {
                    driver::note_accept_failure(io, &error);
                    return self.accept_at[listener] = Some(io.now + ACCEPT_RETRY);
                }
            }
        }
    }

    /// Reads once. Returns whether the stream should be read again in the next turn.
    fn read(&mut self, io: &mut Io, shard: &mut impl Shard, index: usize) -> bool {
        let Some(stream) = self.streams[index].as_mut().filter(|stream| stream.is_queued) else {
            return false;
        };
        if io.streams.wants_input(index) {
            match (&*stream.socket).read(&mut self.read_buffer) {
                Ok(count) => {
                    stream.readable = count == self.read_buffer.len() || stream.hung_up;
                    io.deliver_read(shard, index, &mut self.read_buffer[..count]);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => stream.readable = false,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(_) => io.streams.kill(index, CloseCause::Broken),
            }
        }
        stream.is_queued = stream.readable && io.streams.wants_input(index);
        stream.is_queued
    }
}

impl Stream {
    fn new(io: &Io, index: usize) -> Self {
        let (socket, output) = (io.streams.socket(index), Output::default());
        Self { socket, output, readable: false, writable: true, hung_up: false, is_queued: false }
    }

    fn queue_read(&mut self, io: &Io, index: usize, to_read: &mut Vec<usize>) {
        if self.readable && !self.is_queued && io.streams.wants_input(index) {
            self.is_queued = true;
            to_read.push(index);
        }
    }
}

impl Driver for Epoll {
    fn flush(&mut self, io: &mut Io) -> Option<Instant> {
        self.flush_datagrams(io);
        while let Some(index) = io.streams.next_changed() {
            self.sync_stream(io, index);
        }
        io.is_driver_busy = false;
        if !io.is_halted() && (self.udp.is_readable || !self.to_read.is_empty()) {
            return Some(io.now);
        }
        self.accept_at.iter().flatten().min().copied().filter(|_| io.activity() == Activity::Full)
    }

    fn wait(&mut self, deadline: Option<Instant>) -> io::Result<bool> {
        let timeout = (!self.alarm.ring_by(deadline)?).then_some(Duration::ZERO);
        match self.poll.poll(&mut self.events, timeout) {
            Err(error) if error.kind() != ErrorKind::Interrupted => Err(error),
            _ => Ok(self.events.iter().any(|event| event.token().0 != ALARM)),
        }
    }

    fn deliver(&mut self, io: &mut Io, shard: &mut impl Shard) {
        self.note_readiness(io);
        if io.is_halted() {
            return;
        }
        self.sockets.udp.iter().for_each(|socket| self.udp.receive(socket, io, shard));
        let mut to_read = std::mem::take(&mut self.to_read);
        to_read.retain(|&index| self.read(io, shard, index));
        self.to_read = to_read;
        for listener in 0..self.accept_at.len() {
            if self.accept_at[listener].is_some_and(|time| time <= io.now)
                && io.activity() == Activity::Full
            {
                self.accept(io, shard, listener);
            }
        }
    }
}

fn watch(poll: &Poll, source: impl AsFd, token: usize, interest: Interest) -> io::Result<()> {
    poll.registry().register(&mut SourceFd(&source.as_fd().as_raw_fd()), Token(token), interest)
}
