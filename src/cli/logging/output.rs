//! The bounded queue of lines, and the thread that writes them.

use std::io::{self, Write};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender, bounded};
use tracing::{Level, Metadata};

use super::line::{Format, Line};
use super::rations::{PERIOD, Rations};
use muster_engine::spawn_essential;

pub const QUEUED_LINES_MAX: usize = 1024;
/// A reader that has stalled must not keep the server from starting or stopping.
const FLUSH_PATIENCE: Duration = Duration::from_secs(2);

enum Order {
    Write(Line),
    Flush(Sender<()>),
}

#[derive(Clone)]
pub struct Output {
    orders: Sender<Order>,
    losses: Arc<Losses>,
}

#[derive(Default)]
struct Losses {
    /// Never held while writing.
    rations: Mutex<Rations>,
    /// Lines that found the queue full, or whose write failed.
    unwritten: AtomicU64,
}

struct Writer<W> {
    sink: W,
    format: Format,
    losses: Arc<Losses>,
}

impl Output {
    pub fn start(format: Format, sink: impl Write + Send + 'static) -> io::Result<Self> {
        let ((orders, waiting), losses) = (bounded(QUEUED_LINES_MAX), Arc::<Losses>::default());
        let writer = Writer { sink, format, losses: Arc::clone(&losses) };
        spawn_essential("log".to_owned(), move || writer.run(&waiting))?;
        Ok(Self { orders, losses })
    }

    pub fn admits(&self, site: &'static Metadata<'static>, now: Instant) -> bool {
        self.losses.rations().admit(site, now)
    }

    pub fn send(&self, line: Line) {
        if self.orders.try_send(Order::Write(line)).is_err() {
            self.losses.unwritten.fetch_add(1, Relaxed);
        }
    }

    /// Returns false if the sink took too long.
    pub fn flush(&self) -> bool {
        let ((done, confirmation), deadline) = (bounded(1), Instant::now() + FLUSH_PATIENCE);
        self.orders.send_deadline(Order::Flush(done), deadline).is_ok()
            && confirmation.recv_deadline(deadline).is_ok()
    }
}

impl Losses {
    fn rations(&self) -> MutexGuard<'_, Rations> {
        self.rations.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<W: Write> Writer<W> {
    fn run(mut self, orders: &Receiver<Order>) {
        let mut report_at = Instant::now() + PERIOD;
        loop {
            match orders.recv_deadline(report_at) {
                Ok(Order::Write(line)) => self.write(line, 1),
                Ok(Order::Flush(done)) => {
                    self.report_losses();
                    // Whoever asked may have given up.
                    let _ = done.send(());
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            if Instant::now() >= report_at {
                self.report_losses();
                report_at = Instant::now() + PERIOD;
            }
        }
    }

    /// If it fails, `worth` lines count as unwritten.
    fn write(&mut self, line: Line, worth: u64) {
        if self.sink.write_all(line.spell(self.format).as_bytes()).is_err() {
            self.losses.unwritten.fetch_add(worth, Relaxed);
        }
    }

    fn report_losses(&mut self) {
        let summaries = self.losses.rations().take_summaries();
        summaries.into_iter().for_each(|line| self.write(line, 1));
        let count = self.losses.unwritten.swap(0, Relaxed);
        if count > 0 {
            let message = "left out lines that standard error did not take";
            let line = Line::new(Level::WARN, module_path!(), message);
            self.write(line.with("left_out", count), count);
        }
    }
}
