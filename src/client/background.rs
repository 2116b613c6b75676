//! Runs the calls that the system only offers in blocking form, such as looking up a name.

use std::io;
use std::sync::mpsc::{self, Receiver, TryRecvError};

/// One piece of work, on a thread that ends with it.
#[derive(Debug)]
pub struct Background<T>(Receiver<io::Result<T>>);

impl<T: Send + 'static> Background<T> {
    pub fn start(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel();
        // If there is no thread, the sender is dropped, and `outcome` reports that.
        let _ = std::thread::Builder::new().spawn(move || sender.send(work()));
        Self(receiver)
    }

    /// `None` while the work goes on.
    pub fn outcome(&self) -> Option<io::Result<T>> {
        match self.0.try_recv() {
            Ok(outcome) => Some(outcome),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => Some(Err(io::Error::other("cannot run a thread"))),
        }
    }
}
