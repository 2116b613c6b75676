//! Progress on standard error: a bar on a terminal, and plain lines on anything else.

use std::io::{IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

const UPDATE_INTERVAL: Duration = Duration::from_millis(100);
const LINE_INTERVAL: Duration = Duration::from_secs(2);

/// One thread's access to the display, which adds up the threads' counts.
#[derive(Clone)]
pub struct Progress {
    display: Arc<Mutex<Display>>,
    thread: usize,
    update_at: Instant,
}

struct Display {
    bar: Option<ProgressBar>,
    /// The phases in the order in which they began, with each thread's count and total.
    phases: Vec<(&'static str, Vec<Option<[u64; 2]>>)>,
    thread_count: usize,
    line_at: Instant,
}

impl Progress {
    pub fn for_threads(thread_count: usize) -> Vec<Self> {
        let style = ProgressStyle::with_template("{msg:12} {wide_bar} {pos}/{len}");
        let style = style.expect("the template is valid");
        let bar = std::io::stderr().is_terminal().then(|| ProgressBar::new(1).with_style(style));
        let now = Instant::now();
        let display =
            Display { bar, phases: Vec::new(), thread_count, line_at: now + LINE_INTERVAL };
        let display = Arc::new(Mutex::new(display));
        let of_thread = |thread| Self { display: display.clone(), thread, update_at: now };
        (0..thread_count).map(of_thread).collect()
    }

    pub fn show(&mut self, now: Instant, phase: &'static str, done: u64, total: u64) {
        if self.update_at <= now {
            self.update_at = now + UPDATE_INTERVAL;
            self.lock().update(now, self.thread, phase, [done.min(total), total]);
        }
    }

    /// All threads play through the same seconds, so only the first one's are counted.
    pub fn show_play(&mut self, now: Instant, began: Instant, duration: Duration) {
        let total = if self.thread == 0 { duration.as_secs() } else { 0 };
        self.show(now, "playing (s)", (now - began).as_secs(), total);
    }

    /// Counts all that this thread has begun as done.
    pub fn complete(&self) {
        for (_, counts) in &mut self.lock().phases {
            counts[self.thread] = counts[self.thread].map(|[_, total]| [total; 2]);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Display> {
        self.display.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Display {
    fn update(&mut self, now: Instant, thread: usize, phase: &'static str, own: [u64; 2]) {
        let place = self.phases.iter().position(|known| known.0 == phase).unwrap_or_else(|| {
            self.phases.push((phase, vec![None; self.thread_count]));
            self.phases.len() - 1
        });
        let counts = &mut self.phases[place].1;
        // A phase's first line waits for the last thread, or its total would be too small.
        let has_begun = counts[thread].replace(own).is_none() && !counts.contains(&None);
        let [done, total] = [0, 1].map(|field| counts.iter().flatten().map(|one| one[field]).sum());
        if let Some(bar) = &self.bar {
            bar.set_message(phase);
            bar.set_length(total);
            bar.set_position(done);
        } else if has_begun || self.line_at <= now {
            self.line_at = now + LINE_INTERVAL;
            note(&format!("{phase}: {done} of {total}"));
        }
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

/// Writes a line to standard error. A reader that has gone away does not end the run.
pub fn note(text: &str) {
    let _ = std::io::stderr().write_all(format!("muster-loadgen: {text}\n").as_bytes());
}
