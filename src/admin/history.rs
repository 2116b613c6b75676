//! Samples the server once a second, and keeps the last minutes for the console's charts.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{RecvTimeoutError, Sender, bounded};
use parking_lot::Mutex;
use serde::Serialize;

use super::{AdminState, Reading, health};
use muster_engine::spawn_essential;
use muster_model::Statistics;

const PERIOD: Duration = Duration::from_secs(1);

/// The counts are missing while the home does not answer.
#[derive(Clone, Serialize)]
pub struct Sample {
    unix_millis: i64,
    players: Option<usize>,
    queued: Option<usize>,
    lobbies: Option<usize>,
    rooms: Option<usize>,
    /// `None` for a shard that has stalled.
    cores: Vec<Option<CoreSample>>,
}

/// One shard's figures. Bytes, datagrams and commands are per second.
#[derive(Clone, Serialize)]
struct CoreSample {
    lag_ms: f32,
    /// The share of a CPU that the shard used, from 0 to 1.
    cpu: f32,
    connections: usize,
    bytes_in: f32,
    bytes_out: f32,
    datagrams_in: f32,
    datagrams_out: f32,
    commands: f32,
    p50_ms: Option<f32>,
    p99_ms: Option<f32>,
}

pub struct History {
    samples: Mutex<VecDeque<Sample>>,
    capacity: usize,
}

impl History {
    pub fn new(length: Duration) -> Self {
        Self { samples: Mutex::default(), capacity: length.div_duration_f32(PERIOD) as usize }
    }

    pub fn length(&self) -> Duration {
        PERIOD * self.capacity as u32
    }

    pub fn after(&self, unix_millis: i64) -> Vec<Sample> {
        self.samples
            .lock()
            .iter()
            .filter(|sample| sample.unix_millis > unix_millis)
            .cloned()
            .collect()
    }

    fn add(&self, statistics: Option<&Statistics>, cores: Vec<Option<CoreSample>>) {
        let mut samples = self.samples.lock();
        if samples.len() == self.capacity {
            samples.pop_front();
        }
        samples.push_back(Sample {
            unix_millis: jiff::Timestamp::now().as_millisecond(),
            players: statistics.map(|statistics| statistics.players),
            queued: statistics.map(|statistics| statistics.queued),
            lobbies: statistics.map(|statistics| statistics.lobbies),
            rooms: statistics.map(|statistics| statistics.rooms),
            cores,
        });
    }
}

/// Dropping the result ends the thread.
pub(super) fn start_sampler(admin: Arc<AdminState>) -> io::Result<Sender<()>> {
    let (stop, stopped) = bounded(0);
    spawn_essential("sampler".to_owned(), move || {
        let mut last = Vec::new();
        while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
            let readings = admin.server.readings(PERIOD);
            last.resize(readings.len(), (admin.started_at, Reading::default()));
            let cores = readings.into_iter().zip(&mut last).map(|(reading, last)| {
                let (then, old) = std::mem::replace(last, (Instant::now(), reading?));
                Some(CoreSample::between(&old, &last.1, last.0 - then))
            });
            let cores = cores.collect();
            admin.history.add(health::statistics(&*admin.server).as_ref(), cores);
        }
    })?;
    Ok(stop)
}

impl CoreSample {
    fn between(old: &Reading, new: &Reading, time: Duration) -> Self {
        let rate = |count: u64| (count as f32 / time.as_secs_f32()).round();
        let latency = new.latency.since(&old.latency);
        let [p50_ms, p99_ms] =
            [0.5, 0.99].map(|share| latency.quantile(share).map(|time| (time * 1e3) as f32));
        Self {
            lag_ms: new.lag.as_secs_f32() * 1e3,
            cpu: (new.cpu - old.cpu).div_duration_f32(time),
            connections: new.connections.iter().map(|(_, count)| count).sum(),
            bytes_in: rate(new.traffic.bytes_in - old.traffic.bytes_in),
            bytes_out: rate(new.traffic.bytes_out - old.traffic.bytes_out),
            datagrams_in: rate(new.traffic.datagrams_in - old.traffic.datagrams_in),
            datagrams_out: rate(new.traffic.datagrams_out - old.traffic.datagrams_out),
            commands: rate(latency.count()),
            p50_ms,
            p99_ms,
        }
    }
}
