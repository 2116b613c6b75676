//! Batches of datagrams for `recvmmsg` and `sendmmsg`.

use std::io;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd};

use socket2::SockRef;

use super::datagram::{Outbox, Path};
use super::msghdr::{self, CONTROL_BYTES, MessageBuffers, NAME_BYTES};
use super::sockets::set_option;

/// Longer datagrams are dropped. It covers the payload of an Ethernet frame.
pub(super) const RECEIVED_BYTES_MAX: usize = 1512;
const RECEIVE_BATCH: usize = 64;
/// Smaller datagrams are not joined into runs, since only the pieces of a long message gain from it.
const SEGMENT_BYTES_MIN: usize = 1000;
/// A run must fit in 64 KiB.
const SEGMENTS_MAX: usize = 32;

#[derive(Debug)]
pub struct ReceiveBatch {
    payloads: Vec<[u8; RECEIVED_BYTES_MAX]>,
    buffers: Vec<MessageBuffers>,
    headers: Vec<libc::mmsghdr>,
    received: usize,
}

impl Default for ReceiveBatch {
    fn default() -> Self {
        let mut payloads = vec![[0; RECEIVED_BYTES_MAX]; RECEIVE_BATCH];
        let mut buffers: Vec<_> = payloads
            .iter_mut()
            .map(|bytes| MessageBuffers::new(bytes.as_mut_ptr(), bytes.len()))
            .collect();
        let headers = buffers
            .iter_mut()
            .map(|buffers| libc::mmsghdr {
                msg_hdr: buffers.header(NAME_BYTES, CONTROL_BYTES),
                msg_len: 0,
            })
            .collect();
        Self { payloads, buffers, headers, received: 0 }
    }
}

impl ReceiveBatch {
    /// Replaces the batch with what the socket holds. A blocking socket waits for one datagram.
    /// Returns whether the socket may hold more.
    pub fn receive(&mut self, socket: impl AsFd) -> io::Result<bool> {
        for header in &mut self.headers[..std::mem::take(&mut self.received)] {
            header.msg_hdr.msg_namelen = NAME_BYTES as _;
            header.msg_hdr.msg_controllen = CONTROL_BYTES as _;
        }
        // SAFETY: the headers point into `buffers` and `payloads`, which are never resized, and
        // give their true sizes. The kernel is done with them when the call returns.
        let count = unsafe {
            libc::recvmmsg(
                socket.as_fd().as_raw_fd(),
                self.headers.as_mut_ptr(),
                RECEIVE_BATCH as _,
                libc::MSG_WAITFORONE as _,
                std::ptr::null_mut(),
            )
        };
        match usize::try_from(count).map_err(|_| io::Error::last_os_error()) {
            Ok(count) => self.received = count,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(true),
            Err(error) => return Err(error),
        }
        Ok(self.received == RECEIVE_BATCH)
    }

    /// Yields `None` for a datagram that was too long.
    pub fn datagrams(&self) -> impl Iterator<Item = Option<(Path, &[u8])>> {
        (0..self.received).map(|index| {
            let (header, buffers) = (&self.headers[index], &self.buffers[index]);
            let control = buffers.control.get(..header.msg_hdr.msg_controllen as _)?;
            let path = msghdr::parse_path(&buffers.name, control)?;
            let whole = header.msg_hdr.msg_flags & libc::MSG_TRUNC == 0;
            whole.then(|| (path, &self.payloads[index][..header.msg_len as usize]))
        })
    }
}

/// An outbox's datagrams, in the form that the kernel reads.
#[derive(Debug, Default)]
pub struct SendBatch {
    runs: Vec<Run>,
    buffers: Vec<MessageBuffers>,
    headers: Vec<libc::mmsghdr>,
    /// Whether the socket supports segmentation offload (GSO). The first send finds out.
    can_segment: Option<bool>,
}

/// Datagrams for one peer, all of one size except the last. The kernel handles them as one (GSO).
#[derive(Debug)]
struct Run {
    path: Path,
    bytes: Range<usize>,
    segment_bytes: usize,
}

impl Run {
    fn count(&self) -> usize {
        self.bytes.len().div_ceil(self.segment_bytes)
    }

    fn takes(&self, path: Path, length: usize) -> bool {
        self.segment_bytes >= SEGMENT_BYTES_MIN
            && self.path == path
            && length <= self.segment_bytes
            && self.bytes.len().is_multiple_of(self.segment_bytes)
            && self.count() < SEGMENTS_MAX
    }
}

impl SendBatch {
    /// Sends and empties `outbox` without blocking. Returns how many datagrams the kernel refused:
    /// a full socket buffer drops them, as a full link would.
    pub fn send(&mut self, socket: impl AsFd, outbox: &mut Outbox) -> u64 {
        let (mut next, mut refused) = (0, 0);
        self.can_segment.get_or_insert_with(|| {
            set_option(&SockRef::from(&socket), libc::SOL_UDP, libc::UDP_SEGMENT, &0_i32).is_ok()
        });
        self.load(outbox, 0, self.can_segment == Some(true));
        while let Some(run) = self.runs.get(next) {
            let rest = &mut self.headers[next..];
            // SAFETY: `load` pointed the headers into `buffers` and `outbox`, and nothing has touched
            // those since. The kernel only reads the payloads, and is done when the call returns.
            let sent = unsafe {
                let socket = socket.as_fd().as_raw_fd();
                libc::sendmmsg(socket, rest.as_mut_ptr(), rest.len() as _, libc::MSG_DONTWAIT as _)
            };
            // An error concerns only the first run, whose address may be unreachable.
            match (sent <= 0).then(io::Error::last_os_error).and_then(|error| error.raw_os_error())
            {
                None => next += sent as usize,
                // The device cannot segment, or this path does not allow so large a segment.
                Some(code @ (libc::EIO | libc::EINVAL | libc::EMSGSIZE)) if run.count() > 1 => {
                    (self.can_segment, next) = (Some(code != libc::EIO), 0);
                    self.load(outbox, run.bytes.start, false);
                }
                Some(_) => (next, refused) = (next + 1, refused + run.count() as u64),
            }
        }
        outbox.clear();
        refused
    }

    /// Builds the headers for the outbox's datagrams from `first_byte` on. With `joins`, it makes
    /// runs.
    fn load(&mut self, outbox: &Outbox, first_byte: usize, joins: bool) {
        self.runs.clear();
        for (path, bytes) in outbox.ranges().filter(|(_, bytes)| bytes.start >= first_byte) {
            match self.runs.last_mut() {
                Some(run) if joins && run.takes(path, bytes.len()) => run.bytes.end = bytes.end,
                _ => self.runs.push(Run { path, segment_bytes: bytes.len(), bytes }),
            }
        }
        self.buffers.clear();
        let payloads = self.runs.iter().map(|run| &outbox.bytes()[run.bytes.clone()]);
        self.buffers.extend(
            payloads.map(|bytes| MessageBuffers::new(bytes.as_ptr().cast_mut(), bytes.len())),
        );
        self.headers.clear();
        self.headers.extend(self.buffers.iter_mut().zip(&self.runs).map(|(buffers, run)| {
            let segment_bytes =
                (run.bytes.len() > run.segment_bytes).then_some(run.segment_bytes as u16);
            libc::mmsghdr { msg_hdr: buffers.address(run.path, segment_bytes), msg_len: 0 }
        }));
    }
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;

    use super::*;

    #[test]
    fn runs_arrive_as_their_datagrams_whether_or_not_the_kernel_segments_them() {
        let lengths = [&[1400, 1400, 900, 1400, 1300, 1300, 20, 20][..], &[1200; 40]].concat();
        for is_refused in [false, true] {
            let [sender, receiver] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
            // The kernel segments nothing that goes without a checksum.
            set_option(
                &SockRef::from(&sender),
                libc::SOL_SOCKET,
                libc::SO_NO_CHECK,
                &i32::from(is_refused),
            )
            .unwrap();
            let path =
                Path { remote: receiver.local_addr().unwrap(), local: Some([127, 0, 0, 2].into()) };
            let (mut outbox, mut batch, mut buffer) =
                (Outbox::default(), SendBatch::default(), [0; 2000]);
            for (number, &length) in (0..).zip(&lengths) {
                outbox.push_with(path, |out| out.extend(vec![number; length]));
            }
            assert_eq!(batch.send(&sender, &mut outbox), 0);
            assert_eq!(
                batch.runs.len(),
                if batch.can_segment == Some(true) && !is_refused { 6 } else { lengths.len() }
            );

            for (number, &length) in (0..).zip(&lengths) {
                let (count, from) = receiver.recv_from(&mut buffer).unwrap();
                assert_eq!(
                    (&buffer[..count], Some(from.ip())),
                    (&vec![number; length][..], path.local)
                );
            }
        }
    }
}
