//! How many lines each place in the code may log.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tracing::Metadata;
use tracing::callsite::Identifier;

use super::line::Line;

pub const PERIOD: Duration = Duration::from_secs(10);
pub const LINES_PER_PERIOD: u32 = 20;

#[derive(Default)]
pub struct Rations(HashMap<Identifier, Ration>);

struct Ration {
    site: &'static Metadata<'static>,
    renewed_at: Instant,
    used: u32,
    left_out: u64,
}

impl Rations {
    pub fn admit(&mut self, site: &'static Metadata<'static>, now: Instant) -> bool {
        let fresh = Ration { site, renewed_at: now, used: 0, left_out: 0 };
        let ration = self.0.entry(site.callsite()).or_insert(fresh);
        if now >= ration.renewed_at + PERIOD {
            (ration.renewed_at, ration.used) = (now, 0);
        }
        let is_admitted = ration.used < LINES_PER_PERIOD;
        ration.used += u32::from(is_admitted);
        ration.left_out += u64::from(!is_admitted);
        is_admitted
    }

    /// One line for each place that has lost some since the last call.
    pub fn take_summaries(&mut self) -> Vec<Line> {
        let summary = |Ration { site, left_out, .. }: &mut Ration| {
            let place = site.file().zip(site.line()).map(|(file, line)| format!("{file}:{line}"));
            Line::new(*site.level(), site.target(), "left out lines that came too often")
                .with("left_out", std::mem::take(left_out))
                .with("source", place)
        };
        self.0.values_mut().filter(|ration| ration.left_out > 0).map(summary).collect()
    }
}
