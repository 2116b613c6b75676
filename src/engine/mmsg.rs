//! Batches of datagrams for `recvmmsg` and `sendmmsg`.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use super::datagram::{Outbox, Path};
use super::envelope::{self, CONTROL_BYTES, Envelope, NAME_BYTES};

/// Longer datagrams are dropped. It covers the payload of an Ethernet frame.
pub(super) const DATAGRAM_BYTES_MAX: usize = 1512;
const RECEIVE_BATCH: usize = 64;

#[derive(Debug)]
pub struct ReceiveBatch {
    payloads: Vec<[u8; DATAGRAM_BYTES_MAX]>,
    envelopes: Vec<Envelope>,
    headers: Vec<libc::mmsghdr>,
    received: usize,
}

impl Default for ReceiveBatch {
    fn default() -> Self {
        let mut payloads = vec![[0; DATAGRAM_BYTES_MAX]; RECEIVE_BATCH];
        let mut envelopes: Vec<_> = payloads
            .iter_mut()
            .map(|bytes| Envelope::new(bytes.as_mut_ptr(), bytes.len()))
            .collect();
        let headers = envelopes
            .iter_mut()
            .map(|envelope| libc::mmsghdr {
                msg_hdr: envelope.header(NAME_BYTES, CONTROL_BYTES),
                msg_len: 0,
            })
            .collect();
        Self { payloads, envelopes, headers, received: 0 }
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
        // SAFETY: the headers point into `envelopes` and `payloads`, which are never resized, and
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

    /// `None` stands for a datagram that was too long.
    pub fn datagrams(&self) -> impl Iterator<Item = Option<(Path, &[u8])>> {
        (0..self.received).map(|index| {
            let (header, envelope) = (&self.headers[index], &self.envelopes[index]);
            let control = envelope.control.get(..header.msg_hdr.msg_controllen as _)?;
            let path = envelope::parse_path(&envelope.name, control)?;
            let whole = header.msg_hdr.msg_flags & libc::MSG_TRUNC == 0;
            whole.then(|| (path, &self.payloads[index][..header.msg_len as usize]))
        })
    }
}

/// An outbox's datagrams, in the form that the kernel reads.
#[derive(Debug, Default)]
pub struct SendBatch {
    datagrams: Outbox,
    envelopes: Vec<Envelope>,
    headers: Vec<libc::mmsghdr>,
}

impl SendBatch {
    /// Takes everything out of `outbox`. The headers stay valid until the next call.
    pub(super) fn load(&mut self, outbox: &mut Outbox) -> &[libc::mmsghdr] {
        self.datagrams.clear();
        std::mem::swap(&mut self.datagrams, outbox);
        self.envelopes.clear();
        self.envelopes.extend(
            self.datagrams
                .iter()
                .map(|(_, bytes)| Envelope::new(bytes.as_ptr().cast_mut(), bytes.len())),
        );
        self.headers.clear();
        self.headers.extend(self.envelopes.iter_mut().zip(self.datagrams.iter()).map(
            |(envelope, (path, _))| libc::mmsghdr { msg_hdr: envelope.address(path), msg_len: 0 },
        ));
        &self.headers
    }

    /// Sends and empties `outbox` without blocking. Returns how many datagrams the kernel refused.
    pub fn send(&mut self, socket: impl AsFd, outbox: &mut Outbox) -> u64 {
        let total = self.load(outbox).len();
        let (mut next, mut refused) = (0, 0);
        while next < total {
            let rest = &mut self.headers[next..];
            // SAFETY: `load` pointed the headers into `envelopes` and `datagrams`, and nothing has
            // touched those since. The kernel is done with them when the call returns.
            let sent = unsafe {
                let socket = socket.as_fd().as_raw_fd();
                libc::sendmmsg(socket, rest.as_mut_ptr(), rest.len() as _, libc::MSG_DONTWAIT as _)
            };
            // An error is about the first datagram only, which may be for an unreachable address.
            refused += u64::from(sent <= 0);
            next += sent.max(1) as usize;
        }
        refused
    }
}
