//! Runs a scenario on several threads. Each has its own players, sockets and tally, and they meet
//! between the phases.

mod load;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};

pub use self::load::ThreadLoad;
use self::load::ThreadTimes;
use crate::latencies::Clock;
use crate::progress::Progress;
use crate::tally::Tally;
use crate::target::Target;
use crate::usage::Usage;

/// How long a thread that waits for the others may go without looking whether they have come.
pub const MEETING_STEP: Duration = Duration::from_millis(1);

/// The CPU time and memory of the server and of the load generator, at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub server: Option<Usage>,
    pub generator: Option<Usage>,
    pub at: Instant,
}

/// What all threads together have measured.
pub struct Measurement {
    pub clock: Clock,
    pub tally: Tally,
    /// The samples before the first player, and around the measured part of the run.
    pub samples: [Sample; 3],
    /// How many messages the clients received in the measured part.
    pub messages: u64,
    pub threads: Vec<ThreadLoad>,
}

/// One thread's part in a run. Every thread must call `meet`, `begin` and `end` in the same order.
pub struct Worker<'a> {
    pub index: usize,
    pub count: usize,
    pub clock: Clock,
    pub progress: Progress,
    /// The sample from before the first player.
    pub empty: Sample,
    common: &'a Common<'a>,
    meeting_count: usize,
    start: Option<(Sample, ThreadTimes)>,
    end: Option<(Sample, ThreadTimes, u64)>,
}

struct Common<'a> {
    target: &'a Target,
    /// Counts each thread once for each meeting.
    arrivals: AtomicUsize,
    /// The sample of each meeting that is over.
    samples: Mutex<Vec<Sample>>,
    /// The first error, which ends every thread.
    failure: OnceLock<anyhow::Error>,
}

/// Splits `total` players into at most `threads` ranges of about equal size, and never a `group`.
pub fn split(total: usize, group: usize, threads: usize) -> Vec<Range<usize>> {
    let groups = total.div_ceil(group);
    let threads = threads.min(groups).max(1);
    let edge = |index: usize| (index * (groups / threads) + index.min(groups % threads)) * group;
    (0..threads).map(|index| edge(index)..edge(index + 1).min(total)).collect()
}

/// Splits each kind of player among the threads, given its total and its group size. Returns each
/// thread's first player number, and how many it has of each kind.
pub fn split_kinds<const N: usize>(
    kinds: [(usize, usize); N],
    threads: usize,
) -> Vec<(usize, [usize; N])> {
    let ranges = kinds.map(|(total, group)| split(total, group, threads));
    let mut next = 0;
    let share = |index| {
        let counts = ranges.each_ref().map(|all| all.get(index).map_or(0, Range::len));
        let first = next;
        next += counts.iter().sum::<usize>();
        (first, counts)
    };
    (0..ranges.iter().map(Vec::len).max().unwrap_or(1)).map(share).collect()
}

pub fn run(
    target: &Target,
    interval: Duration,
    count: usize,
    play: impl Fn(&mut Worker) -> anyhow::Result<Tally> + Sync,
) -> anyhow::Result<Measurement> {
    let (arrivals, samples, failure) = Default::default();
    let common = Common { target, arrivals, samples, failure };
    let (clock, empty) = (Clock::start(interval), Sample::take(target));
    let work = |index, progress| {
        let (common, start, end) = (&common, None, None);
        let mut worker =
            Worker { index, count, clock, progress, empty, common, meeting_count: 0, start, end };
        let played = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| play(&mut worker)));
        let tally = played.unwrap_or_else(|_| Err(anyhow!("a thread panicked")));
        let outcome = tally.and_then(|tally| worker.into_measurement(tally));
        outcome.map_err(|error| _ = common.failure.set(error)).ok()
    };
    let parts = std::thread::scope(|scope| {
        let spawn = |(index, progress)| {
            let thread = std::thread::Builder::new().name(format!("players-{index}"));
            let handle = thread.spawn_scoped(scope, move || work(index, progress));
            handle.context("cannot start a thread").map_err(|error| _ = common.failure.set(error))
        };
        let all = Progress::for_threads(count).into_iter().enumerate();
        let handles = Vec::from_iter(all.flat_map(spawn));
        Vec::from_iter(handles.into_iter().filter_map(|handle| handle.join().ok()?))
    });
    if let Some(error) = common.failure.into_inner() {
        return Err(error);
    }
    parts.into_iter().reduce(Measurement::merge).context("no thread ran")
}

impl Sample {
    fn take(target: &Target) -> Self {
        Self {
            server: target.local_pid().and_then(Usage::of),
            generator: Usage::of(std::process::id()),
            at: Instant::now(),
        }
    }
}

impl Measurement {
    fn merge(mut self, other: Self) -> Self {
        self.tally.merge(other.tally);
        self.messages += other.messages;
        self.threads.extend(other.threads);
        self
    }
}

impl Worker<'_> {
    /// Fails if another thread has failed.
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(self.common.failure.get().is_none(), "another thread failed");
        Ok(())
    }

    /// Whether the others have all reached the next meeting, or never will.
    pub fn is_last_to_meet(&self) -> bool {
        self.common.arrivals.load(SeqCst) + 1 == (self.meeting_count + 1) * self.count
            || self.check().is_err()
    }

    /// Calls `serve` until every thread has come this far, so that this thread's players stay
    /// connected. All get the same sample, which the last to come takes.
    pub fn meet(
        &mut self,
        mut serve: impl FnMut() -> anyhow::Result<()>,
    ) -> anyhow::Result<Sample> {
        let samples = || self.common.samples.lock().expect("nothing panics under this lock");
        self.progress.complete();
        self.meeting_count += 1;
        if self.common.arrivals.fetch_add(1, SeqCst) + 1 == self.meeting_count * self.count {
            let sample = Sample::take(self.common.target);
            samples().push(sample);
        }
        loop {
            if let Some(&sample) = samples().get(self.meeting_count - 1) {
                return Ok(sample);
            }
            self.check()?;
            serve()?;
        }
    }

    /// Meets the others to begin the measured part, and returns the time at which it began.
    pub fn begin(&mut self, serve: impl FnMut() -> anyhow::Result<()>) -> anyhow::Result<Instant> {
        let sample = self.meet(serve)?;
        self.start = Some((sample, ThreadTimes::now()));
        Ok(sample.at)
    }

    /// Meets the others to end the measured part. `state` is lent to `serve`, and then to `messages`,
    /// which counts what this thread's clients have received in that part.
    pub fn end<T>(
        &mut self,
        state: &mut T,
        serve: impl Fn(&mut T) -> anyhow::Result<()>,
        messages: impl FnOnce(&T) -> u64,
    ) -> anyhow::Result<()> {
        // The wait for the others is left out, or it would hide how busy this thread was.
        let times = ThreadTimes::now();
        let sample = self.meet(|| serve(state))?;
        self.end = Some((sample, times, messages(state)));
        Ok(())
    }

    fn into_measurement(self, tally: Tally) -> anyhow::Result<Measurement> {
        let ((start, times_before), (end, times_after, messages)) =
            self.start.zip(self.end).context("the scenario measured nothing")?;
        let load = ThreadLoad::new(times_before, times_after, tally.lateness.percentiles().p99);
        let samples = [self.empty, start, end];
        Ok(Measurement { clock: self.clock, tally, samples, messages, threads: vec![load] })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_covers_everyone_and_keeps_groups_whole() {
        assert_eq!(split(20, 4, 3), [0..8, 8..16, 16..20]);
        assert_eq!(split(7, 4, 9), [0..4, 4..7]);
        assert_eq!(split_kinds([(0, 1)], 3), [(0, [0])]);
        assert_eq!(split_kinds([(4, 2), (4, 1)], 3), [(0, [2, 2]), (4, [2, 1]), (7, [0, 1])]);
    }
}
