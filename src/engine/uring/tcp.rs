//! Accepts, receives and sends on TCP sockets through io_uring.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::sync::Arc;
use std::time::Instant;

use io_uring::opcode;
use io_uring::types::Fd;

use super::buffers::BufferRing;
use super::ring::{Completion, Operation, OperationState, Ring};
use crate::driver::{self, ACCEPT_RETRY};
use crate::shard::{Activity, Io, Shard};
use crate::streams::{CloseCause, Output};

const GROUP: u16 = 1;
const BUFFER_BYTES: usize = 4096;

/// A stream stays in the table, with its socket and output, until no operation is in flight for it.
struct Stream {
    socket: Arc<TcpStream>,
    output: Output,
    receive: OperationState,
    send: OperationState,
    cancels_in_flight: u32,
    /// The socket's buffer was full, so the next send must wait for room.
    is_congested: bool,
}

struct Listener {
    socket: Fd,
    accept: OperationState,
    retry_at: Option<Instant>,
}

/// A shard's listeners and streams on the ring.
pub struct Tcp {
    buffers: BufferRing,
    listeners: Vec<Listener>,
    streams: Vec<Option<Stream>>,
}

impl Tcp {
    /// The driver must keep `listeners` open, and this value alive, until no operation is in flight.
    pub fn new(ring: &Ring, listeners: &[TcpListener], buffer_count: u16) -> io::Result<Self> {
        let listener = |socket: &TcpListener| Listener {
            socket: Fd(socket.as_raw_fd()),
            accept: OperationState::Idle,
            retry_at: None,
        };
        Ok(Self {
            buffers: BufferRing::register(&ring.uring, GROUP, buffer_count, BUFFER_BYTES)?,
            listeners: listeners.iter().map(listener).collect(),
            streams: Vec::new(),
        })
    }

    /// Submits the pending work. Returns the time at which a failed listener is next tried.
    pub fn flush(&mut self, ring: &mut Ring, io: &mut Io) -> Option<Instant> {
        self.buffers.publish();
        while let Some(index) = io.streams.next_changed() {
            self.sync_stream(ring, io, index);
        }
        for (index, listener) in self.listeners.iter_mut().enumerate() {
            listener.retry_at.take_if(|time| *time <= io.now);
            let is_wanted = io.activity() == Activity::Full;
            if listener.accept == OperationState::Active && !is_wanted {
                listener.accept = OperationState::Cancelling;
                ring.cancel(Operation::Accept, index, Operation::Cancel);
            } else if listener.accept == OperationState::Idle
                && listener.retry_at.is_none()
                && is_wanted
            {
                listener.accept = OperationState::Active;
                let accept = opcode::AcceptMulti::new(listener.socket).flags(libc::SOCK_CLOEXEC);
                // SAFETY: it names no memory, and the driver keeps the listener open.
                unsafe { ring.push(accept.build(), Operation::Accept, index) };
            }
        }
        self.listeners.iter().filter_map(|listener| listener.retry_at).min()
    }

    pub fn is_quiet(&self) -> bool {
        self.listeners.iter().all(|listener| listener.accept == OperationState::Idle)
            && self.streams.iter().flatten().all(Stream::is_quiet)
    }

    fn sync_stream(&mut self, ring: &mut Ring, io: &mut Io, index: usize) {
        if self.streams.get(index).is_none_or(Option::is_none) {
            crate::put_at(&mut self.streams, index, Stream::new(io.streams.socket(index)));
        }
        let is_dead = io.streams.death(index).is_some();
        if let Some(stream) = self.streams[index].take_if(|stream| is_dead && stream.is_quiet()) {
            return driver::dispose(io, index, &stream.socket);
        }
        let Some(stream) = &mut self.streams[index] else { return };
        let socket = Fd(stream.socket.as_raw_fd());

        if !io.streams.wants_input(index) || io.is_halted() {
            stream.cancel(ring, Operation::StreamReceive, index);
        } else if stream.receive == OperationState::Idle {
            stream.receive = OperationState::Active;
            let receive = opcode::RecvMulti::new(socket, GROUP).build();
            // SAFETY: the stream is kept until it is quiet, and the buffers as long as `self`.
            unsafe { ring.push(receive, Operation::StreamReceive, index) };
        }

        if stream.send != OperationState::Idle {
            if is_dead || io.is_halted() {
                stream.cancel(ring, Operation::StreamSend, index);
            }
        } else if !is_dead {
            if io.is_halted() {
                io.streams.take_back(index, &mut stream.output);
            } else if io.streams.refill(index, &mut stream.output) {
                stream.start_send(ring, index, io.streams.is_send_awaited(index));
            } else {
                driver::shut_down_if_due(io, index, &stream.socket);
            }
        }
    }

    /// # Safety
    ///
    /// As for [`accepted_socket`].
    pub unsafe fn complete_accept(
        &mut self,
        io: &mut Io,
        shard: &mut impl Shard,
        completion: Completion,
    ) {
        let listener = &mut self.listeners[completion.index];
        if completion.is_last {
            listener.accept = OperationState::Idle;
        }
        // SAFETY: the caller's promise.
        match unsafe { accepted_socket(completion) } {
            Ok(socket) => driver::admit(io, shard, completion.index, socket),
            Err(_) if completion.result == Err(libc::ECANCELED) => {}
            Err(error) => {
                driver::note_accept_failure(io, &error);
                listener.retry_at = Some(io.now + ACCEPT_RETRY);
            }
        }
    }

    pub fn complete_stream(&mut self, io: &mut Io, shard: &mut impl Shard, completion: Completion) {
        let Completion { operation, index, result, buffer, is_last } = completion;
        let stream = self.streams[index].as_mut().expect("a stream outlives its operations");
        if is_last {
            io.streams.revisit(index);
            match operation {
                Operation::StreamReceive => stream.receive = OperationState::Idle,
                Operation::StreamSend => stream.send = OperationState::Idle,
                _ => return stream.cancels_in_flight -= 1,
            }
        }
        if let Some(id) = buffer {
            let deliver = |bytes: &mut [u8]| {
                if !bytes.is_empty() {
                    io.deliver_read(shard, index, bytes);
                }
            };
            // SAFETY: both come from this completion.
            unsafe { self.buffers.consume(id, result.unwrap_or(0), deliver) };
        }
        match (operation, result) {
            (Operation::StreamSend, Ok(count)) => {
                io.streams.note_sent(index, &mut stream.output, count);
                stream.is_congested = !stream.output.unsent().is_empty();
            }
            (Operation::StreamSend, Err(libc::EAGAIN)) => stream.is_congested = true,
            (_, Ok(0)) => io.deliver_read(shard, index, &mut []),
            (_, Ok(_) | Err(libc::ECANCELED | libc::EINTR | libc::EAGAIN)) => {}
            (_, Err(libc::ENOBUFS)) => io.counters.count("receive_buffers_exhausted"),
            (_, Err(_)) => io.streams.kill(index, CloseCause::Broken),
        }
    }
}

/// Takes ownership of the descriptor in an accept's completion.
///
/// # Safety
///
/// The completion must come from the ring, and be passed here only once.
pub unsafe fn accepted_socket(completion: Completion) -> io::Result<TcpStream> {
    assert_eq!(completion.operation, Operation::Accept);
    let descriptor = completion.result.map_err(io::Error::from_raw_os_error)?;
    // SAFETY: the kernel has just opened it, and nothing else knows of it.
    Ok(unsafe { TcpStream::from_raw_fd(descriptor as RawFd) })
}

impl Stream {
    fn new(socket: Arc<TcpStream>) -> Self {
        Self {
            socket,
            output: Output::default(),
            receive: OperationState::Idle,
            send: OperationState::Idle,
            cancels_in_flight: 0,
            is_congested: false,
        }
    }

    fn is_quiet(&self) -> bool {
        self.receive == OperationState::Idle
            && self.send == OperationState::Idle
            && self.cancels_in_flight == 0
    }

    fn start_send(&mut self, ring: &mut Ring, index: usize, is_awaited: bool) {
        self.send = OperationState::Active;
        let bytes = self.output.unsent();
        let length = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
        let wait = if self.is_congested { 0 } else { libc::MSG_DONTWAIT };
        let send = opcode::Send::new(Fd(self.socket.as_raw_fd()), bytes.as_ptr(), length)
            .flags(libc::MSG_NOSIGNAL | wait);
        // SAFETY: the output's heap memory is not touched again until this send completes.
        unsafe { ring.push(send.build(), Operation::StreamSend, index) };
        // The loop need not wake for this completion, unless an event waits for it or the send may
        // be partial.
        if !self.is_congested && !is_awaited && bytes.len() <= BUFFER_BYTES {
            ring.expect_immediate_completion();
        }
    }

    fn cancel(&mut self, ring: &mut Ring, operation: Operation, index: usize) {
        let state =
            if operation == Operation::StreamSend { &mut self.send } else { &mut self.receive };
        if *state == OperationState::Active {
            *state = OperationState::Cancelling;
            self.cancels_in_flight += 1;
            ring.cancel(operation, index, Operation::StreamCancel);
        }
    }
}
