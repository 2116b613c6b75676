//! The server's log. A thread that logs only formats a line and queues it; another one writes.

mod line;
mod output;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::io;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use self::line::Format;
use self::output::{Output, PERIOD};
use muster_engine::{PANIC_EXIT_CODE, spawn_essential};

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
        let output = Output::start(arguments.log_format, io::stderr());
        // glommio warns when it cannot register its file buffers, which the server never uses.
        let levels = Targets::new()
            .with_default(arguments.log_level)
            .with_target("glommio_ng::sys::uring", LevelFilter::ERROR);
        tracing_subscriber::registry().with(levels).with(output.clone()).init();
        log_panics(output.clone());
        let reporter = output.clone();
        spawn_essential("log-summary".to_owned(), move || {
            loop {
                std::thread::sleep(PERIOD);
                reporter.report_suppressed();
            }
        })?;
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

/// Flushes the log on a panic, which ends the process without dropping [`Log`].
fn log_panics(output: Output) {
    std::panic::set_hook(Box::new(move |panic| {
        let trace = Backtrace::capture();
        let backtrace = (trace.status() == BacktraceStatus::Captured).then(|| trace.to_string());
        tracing::error!(thread = std::thread::current().name(), backtrace, "{panic}");
        if !output.flush() {
            // The thread's own exit message would block too, and leave the server with a dead shard.
            std::process::exit(PANIC_EXIT_CODE);
        }
    }));
}

#[cfg(test)]
mod tests;
