//! Spawns threads whose panic ends the process.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, Sender, bounded};

use super::cores::leave_reserved_cpus;

/// `EX_SOFTWARE` of sysexits.h.
pub const PANIC_EXIT_CODE: i32 = 70;

/// Spawns a thread whose panic ends the process, since a server that lacks one would strand its
/// players.
pub fn spawn_essential<T: Send + 'static>(
    name: String,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    std::thread::Builder::new().name(name.clone()).spawn(move || {
        leave_reserved_cpus();
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
            // Not `eprintln!`, which would panic in turn if standard error were closed.
            let message = format!("muster: thread {name} panicked, so the server is stopping\n");
            let _ = io::Write::write_all(&mut io::stderr(), message.as_bytes());
            std::process::exit(PANIC_EXIT_CODE)
        })
    })
}

/// An essential thread that is stopped and awaited when this is dropped.
#[derive(Debug)]
pub struct StoppableThread(Option<(Sender<()>, JoinHandle<()>)>);

impl StoppableThread {
    /// The channel that `work` is given closes when it must return.
    pub fn spawn(name: &str, work: impl FnOnce(Receiver<()>) + Send + 'static) -> io::Result<Self> {
        let (stop, stopped) = bounded(0);
        Ok(Self(Some((stop, spawn_essential(name.to_owned(), move || work(stopped))?))))
    }
}

impl Drop for StoppableThread {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
