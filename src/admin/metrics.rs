//! Renders `/metrics`. There is no registry: each scrape asks the shards for their numbers.

use std::collections::BTreeMap;

use prometheus::TextEncoder;
use prometheus::proto::{
    self, Bucket, Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType,
};

use super::{AdminState, Reading, health};
use crate::store::Spool;
use muster_model::{QueueStatistics, Statistics};

const HELP: &[(&str, &str)] = &[
    ("build_info", "The version and the I/O driver."),
    ("uptime_seconds", "Time since the start."),
    ("shard_up", "Whether the shard answered in time."),
    ("store_up", "Whether the store took a write."),
    ("shard_lag_seconds", "How long this scrape waited for the shard."),
    ("shard_cpu_seconds_total", "CPU time of the shard's thread."),
    ("traffic_bytes_total", "Payload of UDP and TCP."),
    ("datagrams_total", "UDP datagrams."),
    ("relay_deliveries_total", "Relayed messages, by whether they went through another core."),
    ("connections", "Open connections."),
    ("events_total", "Drops, refusals and other events."),
    ("store_failures_total", "Requests that the store refused."),
    ("queue_players", "Players who wait."),
    ("queue_matches_total", "Matches made."),
    ("queue_tickets_matched_total", "Players or parties matched."),
    ("queue_wait_seconds_total", "What the matched tickets had waited."),
    ("queue_time_to_match_seconds", "How long each matched ticket had waited."),
    ("auth_attempts_total", "Attempts to log in, register or reset a password."),
    ("disputes_total", "Matches whose reports disagreed."),
    ("spool_files", "Files of results that wait for PostgreSQL."),
    ("spool_bytes", "What counts against the spool's limit."),
    ("certificate_expiry_timestamp_seconds", "When a certificate in use expires."),
    ("players", "Players who are online."),
    ("parties", "Parties."),
    ("lobbies", "Lobbies other than those of rooms."),
    ("rooms", "Match rooms."),
    ("logins_waiting", "Passwords that wait to be hashed."),
    ("store_waiting", "Requests that wait for the store."),
    ("matchmaking_paused", "Whether the home lacks its lease or NATS."),
    ("draining", "Whether the server is stopping."),
    ("commands_throttled_total", "Commands whose account or address was over its allowance."),
    ("command_duration_seconds", "From sending a command to the home until its reply."),
];

type Labels<'a> = &'a [(&'a str, &'a str)];

#[derive(Default)]
struct Families(BTreeMap<&'static str, MetricFamily>);

pub(super) fn render(admin: &AdminState) -> prometheus::Result<String> {
    let mut all = Families::default();
    let build = [("version", env!("CARGO_PKG_VERSION")), ("io", &*admin.io)];
    all.set("build_info", &build, 1.0);
    all.set("uptime_seconds", &[], admin.started_at.elapsed().as_secs_f64());
    for (shard, reading) in admin.server.readings(health::TIMEOUT).iter().enumerate() {
        let shard = [("shard", &*shard.to_string())];
        all.set("shard_up", &shard, reading.is_some().into());
        reading.iter().for_each(|reading| all.add_shard(shard[0], reading));
    }
    for (name, expiry) in admin.server.certificate_expiries() {
        all.set("certificate_expiry_timestamp_seconds", &[("certificate", &name)], expiry as f64);
    }
    let spool = admin.server.spool();
    all.set("spool_files", &[], spool.map_or(0, Spool::waiting_file_count) as f64);
    all.set("spool_bytes", &[], spool.map_or(0, Spool::bytes) as f64);
    let health = admin.health.run(&*admin.server);
    all.set("store_up", &[], health.store.is_ok().into());
    health.statistics.iter().for_each(|statistics| all.add_world(statistics));
    TextEncoder::new().encode_to_string(&Vec::from_iter(all.0.into_values()))
}

impl Families {
    fn add_shard(&mut self, shard: (&str, &str), reading: &Reading) {
        let Reading { lag, cpu, traffic, connections, latency, counters, .. } = reading;
        self.set("shard_lag_seconds", &[shard], lag.as_secs_f64());
        self.set("shard_cpu_seconds_total", &[shard], cpu.as_secs_f64());
        for (direction, bytes, datagrams) in [
            ("in", traffic.bytes_in, traffic.datagrams_in),
            ("out", traffic.bytes_out, traffic.datagrams_out),
        ] {
            let labels = [shard, ("direction", direction)];
            self.set("traffic_bytes_total", &labels, bytes as f64);
            self.set("datagrams_total", &labels, datagrams as f64);
        }
        for (crossed, count) in
            [("no", reading.local_deliveries), ("yes", reading.crossed_deliveries)]
        {
            self.set("relay_deliveries_total", &[shard, ("crossed", crossed)], count as f64);
        }
        for &(listener, count) in connections {
            self.set("connections", &[shard, ("listener", listener)], count as f64);
        }
        for (event, count) in counters.iter() {
            self.set("events_total", &[shard, ("event", event)], count as f64);
        }
        let totals = (latency.count(), latency.sum.as_secs_f64());
        self.histogram("command_duration_seconds", &[shard], latency.buckets(), totals);
    }

    fn add_world(&mut self, statistics: &Statistics) {
        self.set("players", &[], statistics.players as f64);
        self.set("parties", &[], statistics.parties as f64);
        self.set("lobbies", &[], statistics.lobbies as f64);
        self.set("rooms", &[], statistics.rooms as f64);
        self.set("logins_waiting", &[], statistics.logins_waiting as f64);
        self.set("store_waiting", &[], statistics.store_waiting as f64);
        self.set("matchmaking_paused", &[], statistics.is_paused.into());
        self.set("draining", &[], statistics.is_draining.into());
        self.set("store_failures_total", &[], statistics.store_failures as f64);
        for (fate, count) in
            [("held", statistics.commands_deferred), ("refused", statistics.commands_refused)]
        {
            self.set("commands_throttled_total", &[("fate", fate)], count as f64);
        }
        self.set("disputes_total", &[], statistics.disputes as f64);
        for (kind, counts) in &statistics.attempts {
            for (outcome, &count) in ["accepted", "refused"].into_iter().zip(counts) {
                let labels = [("kind", &**kind), ("outcome", outcome)];
                self.set("auth_attempts_total", &labels, count as f64);
            }
        }
        for queue in &statistics.queues {
            let labels = [("queue", &*queue.name)];
            self.set("queue_players", &labels, queue.players.into());
            self.set("queue_matches_total", &labels, queue.matches as f64);
            self.set("queue_tickets_matched_total", &labels, queue.tickets_matched as f64);
            self.set("queue_wait_seconds_total", &labels, queue.seconds_waited);
            let buckets =
                QueueStatistics::WAIT_BOUNDS_SECONDS.into_iter().zip(queue.matched_within);
            let totals = (queue.tickets_matched, queue.seconds_waited);
            self.histogram("queue_time_to_match_seconds", &labels, buckets, totals);
        }
    }

    /// A name that ends in `_total` is a counter, and any other a gauge.
    fn set(&mut self, name: &'static str, labels: Labels, value: f64) {
        let (mut counter, mut gauge) = (Counter::default(), Gauge::default());
        if name.ends_with("_total") {
            counter.set_value(value);
            self.add(name, MetricType::COUNTER, labels).set_counter(counter);
        } else {
            gauge.set_value(value);
            self.add(name, MetricType::GAUGE, labels).set_gauge(gauge);
        }
    }

    /// Each bucket is a bound, and the count of the values up to it.
    fn histogram(
        &mut self,
        name: &'static str,
        labels: Labels,
        buckets: impl Iterator<Item = (f64, u64)>,
        (count, sum): (u64, f64),
    ) {
        let bucket = |(bound, count)| {
            let mut bucket = Bucket::default();
            bucket.set_upper_bound(bound);
            bucket.set_cumulative_count(count);
            bucket
        };
        let mut histogram = proto::Histogram::default();
        histogram.set_sample_count(count);
        histogram.set_sample_sum(sum);
        histogram.set_bucket(buckets.map(bucket).collect());
        self.add(name, MetricType::HISTOGRAM, labels).set_histogram(histogram);
    }

    fn add(&mut self, name: &'static str, kind: MetricType, labels: Labels) -> &mut Metric {
        let family = self.0.entry(name).or_insert_with(|| {
            let mut family = MetricFamily::default();
            family.set_name(format!("muster_{name}"));
            family
                .set_help(HELP.iter().find(|help| help.0 == name).expect("it is listed").1.into());
            family.set_field_type(kind);
            family
        });
        let pair = |&(name, value): &(&str, &str)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.to_owned());
            pair.set_value(value.to_owned());
            pair
        };
        family.mut_metric().push_mut(Metric::from_label(labels.iter().map(pair).collect()))
    }
}
