//! The `spectate` scenario: one producer streams a game to spectators who are punctual, late or
//! stalled.

mod audience;
mod batches;
mod checker;
mod frames;
mod producer;
mod script;
mod socket;
mod spectator;
mod token;

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

use self::audience::{Audience, Stream};
use self::batches::Batches;
use self::script::Script;
use crate::arguments::Arguments;
use crate::report::{Report, Stalled};
use crate::seeding::Accounts;
use crate::target::{PASSWORD_VARIABLE, Target};
use crate::threads::{self, Worker};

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
    let password = match target.is_throwaway() {
        true => throwaway_password(&target.accounts),
        false => std::env::var(PASSWORD_VARIABLE)
            .with_context(|| format!("{PASSWORD_VARIABLE} must hold a producer's password"))?,
    };
    let patience = Duration::from_secs(arguments.patience.into());
    let stream = Stream {
        server: target.listener("liveview")?,
        script: Script { lobby: format!("10977524{:010}", rand::random::<u32>()) },
        batches: Batches::default(),
        token: token::obtain(target, patience)?,
        password,
        spectator_count: count,
    };
    let kinds = [stalled_count, count - stalled_count - late_count, late_count];
    let shares = threads::split_kinds(kinds.map(|total| (total, 1)), arguments.threads.into());
    let dropped = AtomicU32::new(0);
    let measured = threads::run(target, arguments.interval(), shares.len(), |worker| {
        let (first, [stalled, punctual, late]) = shares[worker.index];
        let count = stalled + punctual + late;
        let (stalled, late) = (0..stalled, count - late..count);
        let mut audience = Audience::new(&stream, first..first + count, stalled.clone(), worker)?;
        gather(&mut audience, worker, 0..late.start, patience)?;
        let began = worker.begin(|| audience.serve_all())?;
        play(&mut audience, worker, began, arguments.seconds, late.clone())?;
        // The last batch waits for the late spectators, since their state is checked against the
        // next live RPC.
        wait_while(&mut audience, worker, Audience::is_joining, late, patience)?;
        worker.meet(|| audience.serve_all())?;
        audience.write_batch()?;
        worker.meet(|| audience.serve_all())?;
        wait_while(&mut audience, worker, Audience::is_behind, stalled.end..count, patience)?;
        worker.end(&mut audience, Audience::serve_all, |audience| audience.shared.frame_count)?;
        audience.wake_stalled();
        wait_while(&mut audience, worker, Audience::is_behind, stalled, patience)?;
        // The stream ends when the producer hangs up, so it stays until everyone has caught up.
        worker.meet(|| audience.serve_all())?;
        dropped.fetch_add(audience.dropped_count, Relaxed);
        Ok(audience.into_tally())
    })?;
    let mut report = Report::new(arguments, target, arguments.players, measured);
    report.stalled = Some(Stalled { count: stalled_count as u32, dropped: dropped.into_inner() });
    Ok(report)
}

fn gather(
    audience: &mut Audience,
    worker: &mut Worker,
    all: Range<usize>,
    patience: Duration,
) -> anyhow::Result<()> {
    let at_once = JOINS_AT_ONCE.div_ceil(worker.count);
    for first in all.clone().step_by(at_once) {
        worker.progress.show(Instant::now(), "joining", first as u64, all.end as u64);
        let group = first..all.end.min(first + at_once);
        group.clone().for_each(|index| audience.join(index));
        let stuck_count =
            wait_while(audience, worker, Audience::is_joining, group.clone(), patience)?;
        ensure!(stuck_count < group.len(), "the server answers no subscription");
    }
    Ok(())
}

/// Writes all batches but the last. The late spectators join evenly over the first half. A thread
/// without the producer keeps the same schedule, so its lateness shows whether it keeps up.
fn play(
    audience: &mut Audience,
    worker: &mut Worker,
    began: Instant,
    seconds: u32,
    mut late: Range<usize>,
) -> anyhow::Result<()> {
    let duration = Duration::from_secs(seconds.into());
    let join_spacing = duration / 2 / late.len().max(1) as u32;
    let mut join_at = began + join_spacing * (worker.index as u32 + 1) / worker.count as u32;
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
        audience.shared.tally.lateness.record(due, Instant::now());
        audience.write_batch()?;
        worker.check()?;
        worker.progress.show_play(due, began, duration);
    }
    Ok(())
}

/// Gives up on the spectators that are still waiting after `patience`, and returns their number.
fn wait_while(
    audience: &mut Audience,
    worker: &Worker,
    is_waiting: fn(&Audience, usize) -> bool,
    indices: Range<usize>,
    patience: Duration,
) -> anyhow::Result<usize> {
    let (mut waiting, deadline) = (Vec::from_iter(indices), Instant::now() + patience);
    while !waiting.is_empty() && Instant::now() < deadline {
        worker.check()?;
        audience.listen(Instant::now() + STEP)?;
        waiting.retain(|&index| is_waiting(audience, index));
    }
    waiting.iter().for_each(|&index| audience.give_up(index));
    Ok(waiting.len())
}
