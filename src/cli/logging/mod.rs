//! The server's log. A thread that logs only formats a line and queues it; another one writes.

mod line;
mod output;
mod rations;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io;
use std::time::Instant;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::util::SubscriberInitExt;

use self::line::{Format, Line};
use self::output::Output;
use muster_engine::PANIC_EXIT_CODE;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// How log lines are written to standard error
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,
    /// The least severe level that is logged
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = levels())]
    log_level: LevelFilter,
}

fn levels() -> impl TypedValueParser<Value = LevelFilter> {
    PossibleValuesParser::new(["error", "warn", "info", "debug", "trace"])
        .try_map(|name| name.parse::<LevelFilter>())
}

/// Dropping it flushes the log.
pub struct Log(Output);

impl Log {
    pub fn start(arguments: &Arguments) -> io::Result<Self> {
        let output = Output::start(arguments.log_format, io::stderr())?;
        tracing_subscriber::registry().with(arguments.log_level).with(output.clone()).init();
        log_panics(output.clone());
        Ok(Self(output))
    }

    /// Waits, though not for long, until what has been logged is written.
    pub fn flush(&self) {
        self.0.flush();
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.flush();
    }
}

impl<S: Subscriber> Layer<S> for Output {
    fn on_event(&self, event: &Event, _: Context<S>) {
        if self.admits(event.metadata(), Instant::now()) {
            self.send(Line::of(event));
        }
    }
}

/// A panic ends the process without dropping the log.
fn log_panics(output: Output) {
    std::panic::set_hook(Box::new(move |panic| {
        let trace = Backtrace::capture();
        let backtrace = (trace.status() == BacktraceStatus::Captured).then(|| trace.to_string());
        tracing::error!(thread = std::thread::current().name(), backtrace, "{panic}");
        if !output.flush() {
            // The thread's last words would block too, and leave a server with a deaf core.
            std::process::exit(PANIC_EXIT_CODE);
        }
    }));
}

#[cfg(test)]
mod tests;
