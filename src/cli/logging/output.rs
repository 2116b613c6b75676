//! Limits the rate of log lines, and queues them for `tracing-appender`'s writer thread.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::callsite::Identifier;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_appender::non_blocking::{ErrorCounter, NonBlocking, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::layer::{Context, Layer};

use super::line::{Format, Line};
use muster_model::ACCESS_LOG;
use muster_wire::rate_limit::RateLimit;

pub const PERIOD: Duration = Duration::from_secs(10);
/// For each place in the code that logs.
pub const LINES_PER_PERIOD: u32 = 20;
/// For logins, refusals and disputes, of which a busy server has many.
const ACCESS_LINES_PER_PERIOD: u32 = 10_000;
pub const QUEUED_LINES_MAX: usize = 1024;
/// A reader that has stalled must not keep the server from starting or stopping.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Output {
    format: Format,
    queue: NonBlocking,
    /// For each callsite: the state of its rate limit, and how many lines that has suppressed.
    callsites: Arc<Mutex<HashMap<Identifier, Callsite>>>,
    counts: Arc<LineCounts>,
    _writer_thread: Arc<WorkerGuard>,
}

type Callsite = (&'static Metadata<'static>, Instant, u64);

#[derive(Default)]
struct LineCounts {
    sent: AtomicUsize,
    /// Those that found the queue full.
    dropped: OnceLock<ErrorCounter>,
    /// Those that the writer had taken when it last emptied the queue.
    flushed: AtomicUsize,
}

/// Standard error, as the writer thread sees it. It reports lost lines once it has caught up.
struct Sink<W> {
    out: W,
    format: Format,
    counts: Arc<LineCounts>,
    taken: usize,
    failed: usize,
    reported: usize,
}

impl Output {
    pub fn start(format: Format, out: impl Write + Send + 'static) -> Self {
        let counts = Arc::<LineCounts>::default();
        let sink = Sink { out, format, counts: counts.clone(), taken: 0, failed: 0, reported: 0 };
        let builder = NonBlockingBuilder::default().buffered_lines_limit(QUEUED_LINES_MAX);
        let (queue, guard) = builder.thread_name("log").finish(sink);
        counts.dropped.get_or_init(|| queue.error_counter());
        Self { format, queue, callsites: Arc::default(), counts, _writer_thread: Arc::new(guard) }
    }

    pub fn admits(&self, site: &'static Metadata<'static>, now: Instant) -> bool {
        let mut callsites = self.callsites.lock();
        let (_, full_at, suppressed) = callsites.entry(site.callsite()).or_insert((site, now, 0));
        let limit =
            if site.target() == ACCESS_LOG { ACCESS_LINES_PER_PERIOD } else { LINES_PER_PERIOD };
        let is_admitted = RateLimit::new(limit, PERIOD).try_take(1, full_at, now);
        *suppressed += u64::from(!is_admitted);
        is_admitted
    }

    pub fn send(&self, line: Line) {
        self.counts.sent.fetch_add(1, SeqCst);
        // It neither blocks nor fails: a full queue drops the line and counts it.
        let _ = self.queue.clone().write_all(line.render(self.format).as_bytes());
    }

    /// Logs one line for each callsite that has had lines suppressed since the last call.
    pub fn report_suppressed(&self) {
        for (site, _, count) in self.callsites.lock().values_mut().filter(|site| site.2 > 0) {
            let source = site.file().zip(site.line()).map(|(file, line)| format!("{file}:{line}"));
            let line =
                Line::new(*site.level(), site.target(), "left out lines that came too often");
            self.send(line.with("left_out", std::mem::take(count)).with("source", source));
        }
    }

    /// Waits until all that has been logged is written. Returns false if that took too long.
    pub fn flush(&self) -> bool {
        self.report_suppressed();
        let (sent, began) = (self.counts.sent.load(SeqCst), Instant::now());
        let is_done = || self.counts.flushed.load(SeqCst) + self.counts.dropped() >= sent;
        while !is_done() && began.elapsed() < FLUSH_TIMEOUT {
            std::thread::sleep(Duration::from_millis(1));
        }
        is_done()
    }
}

impl<S: Subscriber> Layer<S> for Output {
    fn on_event(&self, event: &Event, _: Context<S>) {
        if self.admits(event.metadata(), Instant::now()) {
            self.send(Line::of(event));
        }
    }
}

impl LineCounts {
    fn dropped(&self) -> usize {
        self.dropped.get().map_or(0, ErrorCounter::dropped_lines)
    }
}

impl<W: Write> Write for Sink<W> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.taken += 1;
        self.failed += usize::from(self.out.write_all(line).is_err());
        Ok(line.len())
    }

    /// The writer thread calls this whenever it has emptied the queue.
    fn flush(&mut self) -> io::Result<()> {
        let lost = self.failed + self.counts.dropped() - self.reported;
        let message = "left out lines that standard error did not take";
        let report = || Line::new(Level::WARN, module_path!(), message).with("left_out", lost);
        if lost > 0 && self.out.write_all(report().render(self.format).as_bytes()).is_ok() {
            self.reported += lost;
        }
        self.counts.flushed.store(self.taken, SeqCst);
        Ok(())
    }
}
