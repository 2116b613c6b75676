//! Messages with descriptors, over a Unix socket between two builds.
//!
//! A frame has a header of three numbers: its format, the count of its descriptors and the length
//! of its body. Then come one byte for each batch of descriptors, and the body. A frame of format 0
//! holds the reason for a refusal, as text. No release may change this much.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::messages::FORMAT;

const REFUSAL: u64 = 0;
/// The kernel's `SCM_MAX_FD`.
const BATCH_MAX: usize = 253;
const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(BATCH_MAX));

const WATCH_INTERVAL: Duration = Duration::from_millis(20);

pub struct Channel(pub UnixStream);

#[derive(Debug, thiserror::Error)]
pub enum ChannelError {
    #[error("{0}")]
    Refused(String),
    #[error(
        "the two builds cannot exchange their state: one has format {0}, and the other {FORMAT}; restart the server instead"
    )]
    Format(u64),
    #[error("a message cannot be read: {0}")]
    Unreadable(#[from] rmp_serde::decode::Error),
    #[error("the other build took too long")]
    TimedOut,
    #[error("the other build has ended")]
    Ended,
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for ChannelError {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::*;
        match error.kind() {
            UnexpectedEof | BrokenPipe | ConnectionReset => Self::Ended,
            _ => Self::Io(error),
        }
    }
}

impl Channel {
    /// Sends a message and returns its answer, or shuts the channel once `must_end` says so. An
    /// answer is then either received all the same, or its write fails, so the two ends agree.
    pub fn ask<T: DeserializeOwned>(
        &self,
        message: &impl Serialize,
        descriptors: &[BorrowedFd],
        must_end: impl Fn() -> bool + Send,
    ) -> Result<T, ChannelError> {
        let (is_talking, finished) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            let has_shut = scope.spawn(move || {
                while finished.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    if must_end() {
                        return self.0.shutdown(Shutdown::Both).is_ok();
                    }
                }
                false
            });
            let outcome = self.send(message, descriptors).and_then(|()| Ok(self.receive()?.0));
            drop(is_talking);
            outcome.map_err(|error| match has_shut.join() {
                Ok(true) => ChannelError::TimedOut,
                _ => error,
            })
        })
    }

    pub fn send(
        &self,
        message: &impl Serialize,
        descriptors: &[BorrowedFd],
    ) -> Result<(), ChannelError> {
        let body = rmp_serde::to_vec_named(message).expect("a message is plain data");
        Ok(self.write_frame(FORMAT, descriptors, &body)?)
    }

    pub fn refuse(&self, reason: &str) {
        // The other end may have given up first.
        let _ = self.write_frame(REFUSAL, &[], reason.as_bytes());
    }

    pub fn receive<T: DeserializeOwned>(&self) -> Result<(T, Vec<OwnedFd>), ChannelError> {
        let mut header = [[0; 8]; 3];
        (&self.0).read_exact(header.as_flattened_mut())?;
        let [format, count, length] = header.map(u64::from_le_bytes);
        if ![FORMAT, REFUSAL].contains(&format) {
            return Err(ChannelError::Format(format));
        }
        let (mut descriptors, mut body) = (Vec::new(), Vec::new());
        while (descriptors.len() as u64) < count {
            let expected = BATCH_MAX.min(count as usize - descriptors.len());
            descriptors.extend(self.read_batch(expected)?);
        }
        if (&self.0).take(length).read_to_end(&mut body)? as u64 != length {
            return Err(ChannelError::Ended);
        } else if format == REFUSAL {
            return Err(ChannelError::Refused(String::from_utf8_lossy(&body).into_owned()));
        }
        Ok((rmp_serde::from_slice(&body)?, descriptors))
    }

    /// Returns once the other process has ended, or become another program.
    pub fn wait_for_close(&self) {
        let _ = io::copy(&mut &self.0, &mut io::sink());
    }

    fn write_frame(&self, format: u64, descriptors: &[BorrowedFd], body: &[u8]) -> io::Result<()> {
        let header = [format, descriptors.len() as u64, body.len() as u64].map(u64::to_le_bytes);
        if descriptors.is_empty() {
            // A short frame is one write, and so arrives whole or not at all.
            return (&self.0).write_all(&[header.as_flattened(), body].concat());
        }
        (&self.0).write_all(header.as_flattened())?;
        for batch in descriptors.chunks(BATCH_MAX) {
            let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
            let mut control = SendAncillaryBuffer::new(&mut space);
            control.push(SendAncillaryMessage::ScmRights(batch));
            let mut send =
                || sendmsg(&self.0, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL);
            rustix::io::retry_on_intr(&mut send)?;
        }
        (&self.0).write_all(body)
    }

    fn read_batch(&self, expected: usize) -> Result<Vec<OwnedFd>, ChannelError> {
        let (mut space, mut byte) = ([MaybeUninit::uninit(); CONTROL_BYTES], [0]);
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let receive = || {
            recvmsg(
                &self.0,
                &mut [IoSliceMut::new(&mut byte)],
                &mut control,
                RecvFlags::CMSG_CLOEXEC,
            )
        };
        if rustix::io::retry_on_intr(receive).map_err(io::Error::from)?.bytes == 0 {
            return Err(ChannelError::Ended);
        }
        let batch = Vec::from_iter(control.drain().flat_map(|message| match message {
            RecvAncillaryMessage::ScmRights(descriptors) => descriptors.collect(),
            _ => Vec::new(),
        }));
        let shortage = || ChannelError::Io(io::Error::from_raw_os_error(libc::EMFILE));
        (batch.len() == expected).then_some(batch).ok_or_else(shortage)
    }
}

#[cfg(test)]
mod tests {
    use std::os::fd::AsFd;

    use super::*;

    fn pair() -> [Channel; 2] {
        <[_; 2]>::from(UnixStream::pair().unwrap()).map(Channel)
    }

    #[test]
    fn descriptors_arrive_in_order_with_their_message() {
        let ([one, other], [near, far]) = (pair(), pair());
        let mut sent = vec![one.0.as_fd(); BATCH_MAX];
        sent.push(near.0.as_fd());
        one.send(&"first", &sent).unwrap();
        one.send(&"second", &[]).unwrap();
        let (message, mut received) = other.receive::<String>().unwrap();
        assert_eq!((&*message, received.len()), ("first", BATCH_MAX + 1));
        Channel(received.pop().unwrap().into()).send(&7, &[]).unwrap();
        assert_eq!(far.receive::<u8>().unwrap().0, 7);
        assert_eq!(other.receive::<String>().unwrap().0, "second");
    }

    #[test]
    fn another_format_is_refused_and_a_refusal_is_understood_in_any() {
        let [one, other] = pair();
        one.refuse("no");
        one.write_frame(FORMAT + 1, &[], b"anything").unwrap();
        assert_eq!(other.receive::<()>().unwrap_err().to_string(), "no");
        assert!(
            matches!(other.receive::<()>(), Err(ChannelError::Format(own)) if own == FORMAT + 1)
        );
    }

    #[test]
    fn a_message_is_either_received_or_known_to_its_sender_to_be_lost() {
        let [one, other] = pair();
        one.send(&1, &[]).unwrap();
        // Nobody reads it, and it is more than the socket holds.
        let stuck = other.ask::<u8>(&"x".repeat(8 << 20), &[], || true);
        assert!(matches!(stuck, Err(ChannelError::TimedOut)));
        assert!(matches!(one.send(&2, &[]), Err(ChannelError::Ended)));
        assert_eq!(other.receive::<u8>().unwrap().0, 1);
        assert!(matches!(other.receive::<u8>(), Err(ChannelError::Ended)));
    }
}
