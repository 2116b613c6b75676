//! Renders `/metrics`. There is no registry: each scrape asks the shards for their numbers.

use std::collections::BTreeMap;

use prometheus::TextEncoder;
use prometheus::proto::{
    self, Bucket, Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType,
};

use super::{AdminState, Histogram, Reading, health};
use muster_model::Census;

type Labels<'a> = &'a [(&'a str, &'a str)];

#[derive(Default)]
struct Families(BTreeMap<&'static str, MetricFamily>);

pub(super) fn render(admin: &AdminState) -> prometheus::Result<String> {
    let mut all = Families::default();
    let build = [("version", env!("CARGO_PKG_VERSION")), ("io", &*admin.io)];
    all.gauge("build_info", "The version and the I/O driver.", &build, 1.0);
    all.gauge(
        "uptime_seconds",
        "Time since the start.",
        &[],
        admin.started_at.elapsed().as_secs_f64(),
    );
    for (shard, reading) in admin.server.readings(health::TIMEOUT).iter().enumerate() {
        let shard = [("shard", &*shard.to_string())];
        all.gauge(
            "shard_up",
            "Whether the shard answered in time.",
            &shard,
            reading.is_some().into(),
        );
        reading.iter().for_each(|reading| all.add_shard(shard[0], reading));
    }
    let health = admin.health.run(&*admin.server);
    all.gauge("store_up", "Whether the store took a write.", &[], health.store.is_ok().into());
    health.census.iter().for_each(|census| all.add_world(census));
    TextEncoder::new().encode_to_string(&Vec::from_iter(all.0.into_values()))
}

impl Families {
    fn add_shard(&mut self, shard: (&str, &str), reading: &Reading) {
        let Reading { lag, cpu, traffic, connections, latency, counters } = reading;
        self.gauge(
            "shard_lag_seconds",
            "How long this scrape waited for the shard.",
            &[shard],
            lag.as_secs_f64(),
        );
        self.counter(
            "shard_cpu_seconds_total",
            "CPU time of the shard's thread.",
            &[shard],
            cpu.as_secs_f64(),
        );
        for (direction, bytes, datagrams) in [
            ("in", traffic.bytes_in, traffic.datagrams_in),
            ("out", traffic.bytes_out, traffic.datagrams_out),
        ] {
            let labels = [shard, ("direction", direction)];
            self.counter("traffic_bytes_total", "Payload of UDP and TCP.", &labels, bytes as f64);
            self.counter("datagrams_total", "UDP datagrams.", &labels, datagrams as f64);
        }
        for &(listener, count) in connections {
            self.gauge(
                "connections",
                "Open connections.",
                &[shard, ("listener", listener)],
                count as f64,
            );
        }
        for (event, count) in counters.iter() {
            self.counter(
                "events_total",
                "Drops, refusals and other rare events.",
                &[shard, ("event", event)],
                count as f64,
            );
        }
        self.histogram(
            "command_duration_seconds",
            "From sending a command to the home until its reply.",
            &[shard],
            latency,
        );
    }

    fn add_world(&mut self, census: &Census) {
        for (name, help, count) in [
            ("players", "Players who are online.", census.players),
            ("parties", "Parties.", census.parties),
            ("lobbies", "Lobbies other than those of rooms.", census.lobbies),
            ("rooms", "Match rooms.", census.rooms),
            ("logins_waiting", "Passwords that wait to be hashed.", census.logins_waiting),
            ("store_waiting", "Requests that wait for the store.", census.store_waiting),
            (
                "matchmaking_paused",
                "Whether the home lacks its lease or NATS.",
                census.is_paused.into(),
            ),
            ("draining", "Whether the server is stopping.", census.is_draining.into()),
        ] {
            self.gauge(name, help, &[], count as f64);
        }
        self.counter(
            "store_failures_total",
            "Requests that the store refused.",
            &[],
            census.store_failures as f64,
        );
        for (fate, count) in [("held", census.commands_held), ("refused", census.commands_refused)]
        {
            let help = "Commands whose account or address was over its allowance.";
            self.counter("commands_throttled_total", help, &[("fate", fate)], count as f64);
        }
        for queue in &census.queues {
            let labels = [("queue", &*queue.name)];
            self.gauge("queue_players", "Players who wait.", &labels, queue.players.into());
            self.counter("queue_matches_total", "Matches made.", &labels, queue.matches as f64);
            self.counter(
                "queue_tickets_matched_total",
                "Players or parties matched.",
                &labels,
                queue.tickets_matched as f64,
            );
            self.counter(
                "queue_wait_seconds_total",
                "What the matched tickets had waited.",
                &labels,
                queue.seconds_waited,
            );
        }
    }

    fn gauge(&mut self, name: &'static str, help: &str, labels: Labels, value: f64) {
        let mut gauge = Gauge::default();
        gauge.set_value(value);
        self.add(name, help, MetricType::GAUGE, labels).set_gauge(gauge);
    }

    fn counter(&mut self, name: &'static str, help: &str, labels: Labels, value: f64) {
        let mut counter = Counter::default();
        counter.set_value(value);
        self.add(name, help, MetricType::COUNTER, labels).set_counter(counter);
    }

    fn histogram(&mut self, name: &'static str, help: &str, labels: Labels, times: &Histogram) {
        let bucket = |(bound, count)| {
            let mut bucket = Bucket::default();
            bucket.set_upper_bound(bound);
            bucket.set_cumulative_count(count);
            bucket
        };
        let mut histogram = proto::Histogram::default();
        histogram.set_sample_count(times.count());
        histogram.set_sample_sum(times.sum.as_secs_f64());
        histogram.set_bucket(times.buckets().map(bucket).collect());
        self.add(name, help, MetricType::HISTOGRAM, labels).set_histogram(histogram);
    }

    fn add(
        &mut self,
        name: &'static str,
        help: &str,
        kind: MetricType,
        labels: Labels,
    ) -> &mut Metric {
        let family = self.0.entry(name).or_insert_with(|| {
            let mut family = MetricFamily::default();
            family.set_name(format!("muster_{name}"));
            family.set_help(help.to_owned());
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
