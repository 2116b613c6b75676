//! The progress bar.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

const REDRAW_INTERVAL: Duration = Duration::from_millis(100);

/// A bar on standard error. It stays hidden unless that is a terminal.
pub struct Progress {
    bar: ProgressBar,
    redraw_at: Instant,
}

impl Progress {
    pub fn new(now: Instant) -> Self {
        let style = ProgressStyle::with_template("{msg:12} {wide_bar} {pos}/{len}");
        let style = style.expect("the template is valid");
        Self { bar: ProgressBar::new(1).with_style(style), redraw_at: now }
    }

    pub fn show(&mut self, now: Instant, phase: &'static str, done: u64, total: u64) {
        if self.redraw_at <= now {
            self.redraw_at = now + REDRAW_INTERVAL;
            self.bar.set_message(phase);
            self.bar.set_length(total);
            self.bar.set_position(done.min(total));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
