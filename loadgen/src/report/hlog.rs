//! The latencies in HdrHistogram's interval log format.

use hdrhistogram::serialization::V2DeflateSerializer;
use hdrhistogram::serialization::interval_log::{IntervalLogWriterBuilder, Tag};

use super::Report;
use crate::latencies::new_histogram;

const LEGEND: &str =
    r#""StartTimestamp","Interval_Length","Interval_Max","Interval_Compressed_Histogram""#;

/// HdrHistogram's tools expect values in nanoseconds, and each interval's maximum in milliseconds.
pub fn encode(report: &Report) -> anyhow::Result<Vec<u8>> {
    let (clock, mut log, mut serializer) = (report.clock, Vec::new(), V2DeflateSerializer::new());
    let mut writer = IntervalLogWriterBuilder::new()
        .add_comment(&format!("[Logged with muster-loadgen {}]", report.provenance.version))
        .add_comment("[Values are in nanoseconds]")
        .with_start_time(clock.origin_date)
        .with_base_time(clock.origin_date)
        .with_max_value_divisor(1e6)
        .begin_log_with(&mut log, &mut serializer)?;
    writer.write_comment(LEGEND)?;
    // The log is in the order of time, since readers stop at the first interval past their range.
    let rows = report.latencies.iter().map(|(name, all)| (name, all.intervals().peekable()));
    let mut rows = Vec::from_iter(rows);
    while let Some(number) = rows.iter_mut().filter_map(|row| Some(row.1.peek()?.0)).min() {
        for (name, intervals) in &mut rows {
            let Some((_, micros)) = intervals.next_if(|next| next.0 == number) else { continue };
            let mut nanos = new_histogram();
            for bucket in micros.iter_recorded() {
                nanos.record_n(bucket.value_iterated_to() * 1000, bucket.count_at_value())?;
            }
            writer.write_histogram(
                &nanos,
                clock.interval * number,
                clock.interval,
                Tag::new(name),
            )?;
        }
    }
    Ok(log)
}
