//! The `spectate` scenario: one producer streams a game to spectators who are punctual, late or
//! stalled.

mod audience;
mod checker;
mod frames;
mod producer;
mod script;
mod socket;
mod spectator;
mod token;

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

use self::audience::Audience;
use crate::arguments::Arguments;
use crate::progress::Progress;
use crate::report::{Report, Sample, Stalled, Window};
use crate::seeding::Accounts;
use crate::target::Target;

const PASSWORD_VARIABLE: &str = "MUSTER_PRODUCER_PASSWORD";
const BATCHES_PER_SECOND: u32 = 60;
const JOINS_AT_ONCE: usize = 64;
const STEP: Duration = Duration::from_millis(1);

/// What a throwaway server needs in order to accept the producer.
pub fn server_config(accounts: &Accounts) -> String {
    format!("[[liveview.producers]]\npassword = \"{}\"\n", throwaway_password(accounts))
}

fn throwaway_password(accounts: &Accounts) -> String {
    format!("producer-{:0>32}", accounts.identity(0).password)
}

pub fn run(arguments: &Arguments, target: &Target) -> anyhow::Result<Report> {
    let count = arguments.players as usize;
    let late_count = arguments.late.map_or(count / 5, |late| late as usize);
    let stalled_count = arguments.stalled.map_or(count / 20, |stalled| stalled as usize);
    ensure!(late_count + stalled_count <= count, "--late and --stalled exceed --players");
    let (stalled, late) = (0..stalled_count, count - late_count..count);
    let password = match arguments.ready_file.first() {
        None => throwaway_password(&target.accounts),
        Some(_) => std::env::var(PASSWORD_VARIABLE)
            .with_context(|| format!("{PASSWORD_VARIABLE} must hold a producer's password"))?,
    };
    let patience = Duration::from_secs(arguments.patience.into());
    let (server, token) = (target.listener("liveview")?, token::obtain(target, patience)?);

    let empty = Sample::take(target);
    let mut audience = Audience::new(server, count, stalled.clone(), token, password)?;
    gather(&mut audience, 0..late.start, patience)?;
    let start = Sample::take(target);
    stream(&mut audience, arguments.seconds, late.clone())?;
    // The last batch waits for the late spectators, since their state is checked against the next
    // live RPC.
    wait_while(&mut audience, Audience::is_joining, late, patience)?;
    audience.shared.producer.write_batch().context("the producer")?;
    wait_while(&mut audience, Audience::is_behind, stalled.end..count, patience)?;
    let (end, messages) = (Sample::take(target), audience.shared.frame_count);
    audience.wake_stalled();
    wait_while(&mut audience, Audience::is_behind, stalled, patience)?;

    let (window, dropped) = (Window { empty, start, end, messages }, audience.dropped_count);
    let tally = audience.into_tally();
    let mut report = Report::new(arguments.scenario, target, arguments.players, tally, window);
    report.stalled = Some(Stalled { count: stalled_count as u32, dropped });
    Ok(report)
}

fn gather(audience: &mut Audience, all: Range<usize>, patience: Duration) -> anyhow::Result<()> {
    let mut progress = Progress::new(Instant::now());
    for first in all.clone().step_by(JOINS_AT_ONCE) {
        progress.show(Instant::now(), "joining", first as u64, all.end as u64);
        let group = first..all.end.min(first + JOINS_AT_ONCE);
        group.clone().for_each(|index| audience.join(index));
        let stuck_count = wait_while(audience, Audience::is_joining, group.clone(), patience)?;
        ensure!(stuck_count < group.len(), "the server answers no subscription");
    }
    Ok(())
}

/// Writes all batches but the last. The late spectators join evenly over the first half.
fn stream(audience: &mut Audience, seconds: u32, mut late: Range<usize>) -> anyhow::Result<()> {
    let (began, duration) = (Instant::now(), Duration::from_secs(seconds.into()));
    let (join_spacing, mut progress) =
        (duration / 2 / late.len().max(1) as u32, Progress::new(began));
    let mut join_at = began + join_spacing;
    for batch in 1..seconds * BATCHES_PER_SECOND {
        let due = began + Duration::from_secs(batch.into()) / BATCHES_PER_SECOND;
        // This runs at least once, so that a generator that has fallen behind still reads.
        loop {
            while join_at <= Instant::now()
                && let Some(index) = late.next()
            {
                audience.join(index);
                join_at += join_spacing;
            }
            audience.listen(if late.is_empty() { due } else { due.min(join_at) })?;
            if due <= Instant::now() {
                break;
            }
        }
        audience.shared.tally.lateness.record(due.elapsed());
        audience.shared.producer.write_batch().context("the producer")?;
        progress.show(due, "playing (s)", (batch / BATCHES_PER_SECOND).into(), seconds.into());
    }
    Ok(())
}

/// Gives up on the spectators that are still waiting after `patience`, and returns their number.
fn wait_while(
    audience: &mut Audience,
    is_waiting: fn(&Audience, usize) -> bool,
    indices: Range<usize>,
    patience: Duration,
) -> anyhow::Result<usize> {
    let (mut waiting, deadline) = (Vec::from_iter(indices), Instant::now() + patience);
    while !waiting.is_empty() && Instant::now() < deadline {
        audience.listen(Instant::now() + STEP)?;
        waiting.retain(|&index| is_waiting(audience, index));
    }
    waiting.iter().for_each(|&index| audience.give_up(index));
    Ok(waiting.len())
}
