//! What every area may use: the time, the operator's rules, timers, randomness and outputs.

mod events;
mod timers;
mod tracked;

use std::sync::Arc;
use std::time::{Duration, Instant};

use muster_model::{
    Announcement, Caller, Command, ConnectionId, ExportReader, ExportWriter, ImportError, Output,
    Push, Refusal, Reply, Rules, Secret, Timestamp,
};
use rand::distr::{Alphanumeric, SampleString};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use uuid::Uuid;

use self::timers::Timers;

pub use self::events::Event;
pub use self::timers::{Timer, TimerKey};
pub use self::tracked::{Changes, TrackedMap, TrackedOrderedMap};

/// How far a command has come. `None` means that it waits for a worker, whose answer continues it.
pub type Outcome = Result<Option<Reply>, Refusal>;

pub const DONE: Outcome = Ok(Some(Reply::Done));
pub const WAITING: Outcome = Ok(None);

pub fn reply(reply: Reply) -> Outcome {
    Ok(Some(reply))
}

/// The state behind [`Context`].
pub struct Runtime {
    pub rules: Rules,
    random: StdRng,
    pub outputs: Vec<Output>,
    /// The shards that are told of changes to the public state.
    pub listeners: Arc<[usize]>,
    pub timers: Timers,
    started_at: Instant,
    now: Instant,
    unix_time: Duration,
    serial: u64,
    /// The connection whose command is running.
    pub caller: Option<ConnectionId>,
    /// Where in `outputs` the running command's reply will go.
    pub reply_position: usize,
}

impl Runtime {
    pub fn new(rules: Rules, seed: [u8; 32], now: Instant) -> Self {
        Self {
            rules,
            random: StdRng::from_seed(seed),
            outputs: Vec::new(),
            listeners: Arc::default(),
            timers: Timers::default(),
            started_at: now,
            now,
            unix_time: Duration::ZERO,
            serial: 0,
            caller: None,
            reply_position: 0,
        }
    }

    pub fn set_time(&mut self, now: Instant, unix_time: Duration) {
        (self.now, self.unix_time) = (now, unix_time);
    }

    pub fn export(&self, out: &mut ExportWriter) {
        out.put("listeners", &self.listeners);
        out.put("timers", &self.timers);
        out.put("uptime", &(self.now - self.started_at));
        out.put("unix_time", &self.unix_time);
        out.put("serial", &self.serial);
    }

    pub fn import(&mut self, from: ExportReader) -> Result<(), ImportError> {
        (self.listeners, self.timers) = (from.get("listeners")?, from.get("timers")?);
        (self.started_at, self.now) = (from.now - from.get::<Duration>("uptime")?, from.now);
        (self.unix_time, self.serial) = (from.get("unix_time")?, from.get("serial")?);
        Ok(())
    }
}

/// The bottom of every area's `Scope`.
pub trait Context: Sized + 'static {
    fn runtime(&self) -> &Runtime;
    fn runtime_mut(&mut self) -> &mut Runtime;

    /// Passes a command to the area that handles it.
    fn run(&mut self, from: Caller, command: Command) -> Outcome;

    /// Runs one step of a command. Its reply goes out before the pushes that the step causes.
    fn answer(&mut self, from: Caller, step: impl FnOnce(&mut Self) -> Outcome);

    /// Tells the areas above. They have handled the event when this returns.
    fn emit(&mut self, event: Event);

    fn rules(&self) -> &Rules {
        &self.runtime().rules
    }

    fn now(&self) -> Instant {
        self.runtime().now
    }

    fn uptime(&self) -> Duration {
        self.now() - self.runtime().started_at
    }

    fn unix_time(&self) -> Duration {
        self.runtime().unix_time
    }

    fn clock(&self) -> Timestamp {
        Timestamp(self.unix_time().as_secs() as i64)
    }

    /// With no delay, the timer fires once the current input has been handled.
    fn after(&mut self, delay: Duration, timer: Timer) -> TimerKey {
        let time = self.now() + delay;
        self.runtime_mut().timers.set(time, timer)
    }

    fn cancel(&mut self, timer: Option<TimerKey>) {
        timer.into_iter().for_each(|key| self.runtime_mut().timers.cancel(key));
    }

    fn output(&mut self, output: Output) {
        self.runtime_mut().outputs.push(output);
    }

    fn push_to(&mut self, to: Vec<ConnectionId>, push: Push) {
        if !to.is_empty() {
            self.output(Output::Push { to, push: Arc::new(push) });
        }
    }

    fn announce(&mut self, announcement: Announcement) {
        let shards = announcement.is_of_public_state().then(|| self.runtime().listeners.clone());
        self.output(Output::Announce { shards, announcement: Arc::new(announcement) });
    }

    /// Lets the outputs so far go out before the running command's reply.
    fn place_reply_here(&mut self) {
        let runtime = self.runtime_mut();
        runtime.reply_position = runtime.outputs.len();
    }

    /// A number larger than any before it.
    fn next_serial(&mut self) -> u64 {
        self.runtime_mut().serial += 1;
        self.runtime().serial
    }

    /// Keeps later serials above one that an earlier world gave out.
    fn skip_serial(&mut self, serial: u64) {
        self.runtime_mut().serial = self.runtime().serial.max(serial);
    }

    fn random_secret(&mut self, characters: usize) -> Secret {
        Secret::new(Alphanumeric.sample_string(&mut self.runtime_mut().random, characters))
    }

    fn random_choice<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.choose(&mut self.runtime_mut().random)
    }

    fn random_uuid(&mut self) -> Uuid {
        uuid::Builder::from_random_bytes(self.random_bytes()).into_uuid()
    }

    fn random_bytes<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.runtime_mut().random.fill_bytes(&mut bytes);
        bytes
    }
}
