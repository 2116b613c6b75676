//! The `capacity` scenario: journeys of ever more players, until the relay is too slow.

use std::collections::BTreeSet;

use crate::arguments::Arguments;
use crate::report::{Capacity, Obstacle, Report, Trial};
use crate::target::Target;
use crate::{journey, progress};

const PLAYERS_MAX: u32 = 1_000_000;

/// Returns the report of a journey that showed a fault, or else of the largest that passed, or else
/// of the first.
pub fn find(arguments: &Arguments) -> anyhow::Result<Report> {
    let (size, bound_us) = (arguments.match_size(), u64::from(arguments.p99_millis) * 1000);
    let (mut trials, mut best, mut faulty) = (Vec::new(), None, None);
    let mut advice = BTreeSet::new();
    let passes = |matches: u32| {
        let mut arguments = arguments.clone();
        arguments.players = matches * size;
        // The first player must still be playing when the last has joined.
        let ramp = (journey::QUEUE_SPACING * arguments.players).as_secs() as u32 + 1;
        arguments.seconds += arguments.ramp.unwrap_or(ramp);
        let report = journey::run(&arguments, &Target::open(&arguments, |_| String::new())?)?;
        let relay = report.latencies_us.iter().find(|(name, _)| *name == "relay");
        let p99_us = relay.map_or(0, |(_, percentiles)| percentiles.p99);
        let obstacle = match (report.is_clean(), p99_us <= bound_us) {
            (true, true) => None,
            _ if report.shows_a_fault() => Some(Obstacle::Failures),
            _ if report.generator.ran_short => Some(Obstacle::Generator),
            _ if !report.advice.is_empty() => Some(Obstacle::AddressLimit),
            _ if report.generator.was_bottleneck => Some(Obstacle::Generator),
            (true, false) => Some(Obstacle::Latency),
            (false, _) => Some(Obstacle::Failures),
        };
        let trial = Trial { players: arguments.players, p99_us, obstacle };
        progress::note(trial.to_string().trim_start());
        trials.push(trial);
        advice.extend(report.advice.clone());
        if report.shows_a_fault() {
            faulty = Some(report);
        } else if obstacle.is_none() || best.is_none() {
            best = Some(report);
        }
        Ok(obstacle.is_none())
    };
    let players = size * search(arguments.players.div_ceil(size), PLAYERS_MAX / size, passes)?;
    let mut report = faulty.or(best).expect("a search makes one trial at least");
    (report.capacity, report.advice) = (Some(Capacity::new(players, bound_us, trials)), advice);
    // The trial ran with options of its own.
    report.provenance.options = arguments.clone();
    Ok(report)
}

/// Finds the largest count that passes, to within a tenth, by doubling and then bisecting. Returns
/// 0 if `first` fails.
fn search(
    first: u32,
    most: u32,
    mut passes: impl FnMut(u32) -> anyhow::Result<bool>,
) -> anyhow::Result<u32> {
    let (mut good, mut bad, mut next) = (0, most + 1, first.min(most));
    loop {
        *(if passes(next)? { &mut good } else { &mut bad }) = next;
        if good == 0 || bad - good <= (good / 10).max(1) {
            return Ok(good);
        }
        next = (2 * good).min(good.midpoint(bad));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_ends_within_a_tenth_below_the_truth() {
        for truth in [3, 4, 100, 777, 5000] {
            let found = search(3, 5000, |count| Ok(count <= truth)).unwrap();
            assert!(found <= truth && found * 11 / 10 + 1 >= truth, "{found} for {truth}");
        }
        assert_eq!(search(3, 5000, |_| Ok(false)).unwrap(), 0);
    }
}
