//! The `presence`, `commands` and `reconnect` scenarios.

mod crowd;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use self::crowd::{Crowd, LoginMethod};
use crate::arguments::Arguments;
use crate::report::Report;
use crate::target::Target;
use crate::threads;

/// Lifts the rate limits, so that `commands` measures the server and not them.
pub const COMMANDS_CONFIG: &str =
    "angen.commands_per_minute = 100_000_000\nlimits.allowance_percent = 10_000_000";
const IDLE_PING_INTERVAL: Duration = Duration::from_secs(10);
const STAYER_PING_INTERVAL: Duration = Duration::from_secs(1);

pub fn hold(arguments: &Arguments, target: &Target) -> anyhow::Result<Report> {
    stay(arguments, target, |crowd, end| {
        crowd.ping_until(IDLE_PING_INTERVAL, || end <= Instant::now())
    })
}

pub fn command(arguments: &Arguments, target: &Target) -> anyhow::Result<Report> {
    stay(arguments, target, |crowd, end| crowd.command_until(end))
}

fn stay(
    arguments: &Arguments,
    target: &Target,
    act: impl Fn(&mut Crowd, Instant) -> anyhow::Result<()> + Sync,
) -> anyhow::Result<Report> {
    let shares = threads::split(arguments.players as usize, 1, arguments.threads.into());
    let measured = threads::run(target, arguments.interval(), shares.len(), |worker| {
        let mut crowd = Crowd::gather(arguments, target, shares[worker.index].clone(), worker)?;
        let began = worker.begin(|| crowd.serve())?;
        let duration = Duration::from_secs(arguments.seconds.into());
        crowd.play = Some((began, duration));
        act(&mut crowd, began + duration)?;
        worker.end(&mut crowd, Crowd::serve, |crowd| crowd.tally.pings.count())?;
        Ok(crowd.into_tally())
    })?;
    Ok(Report::new(arguments, target, arguments.players, measured))
}

/// The players who stay get their own thread, so that the others' TLS handshakes do not delay their
/// pings on our side.
pub fn reconnect(arguments: &Arguments, target: &Target) -> anyhow::Result<Report> {
    let (players, total) = (arguments.players as usize, arguments.account_count());
    let mut shares = threads::split(players, 1, arguments.threads.into());
    shares.push(players..total);
    let recovery_micros = AtomicU64::new(0);
    let measured = threads::run(target, arguments.interval(), shares.len(), |worker| {
        let mut crowd = Crowd::gather(arguments, target, shares[worker.index].clone(), worker)?;
        let began = worker.begin(|| crowd.serve())?;
        let stays = worker.index + 1 == worker.count;
        if stays {
            crowd.tally.sign_ins.clear();
            crowd.ping_until(STAYER_PING_INTERVAL, || worker.is_last_to_meet())?;
        } else {
            crowd.drop_all();
            crowd.enter(LoginMethod::Usual, usize::MAX)?;
            recovery_micros.fetch_max(began.elapsed().as_micros() as u64, Relaxed);
        }
        worker.end(&mut crowd, Crowd::serve, |Crowd { tally, .. }| {
            if stays { tally.pings.count() } else { tally.sign_ins.count() }
        })?;
        let mut tally = crowd.into_tally();
        if stays {
            tally.completed = 0;
        } else {
            tally.pings.clear();
        }
        Ok(tally)
    })?;
    let mut report = Report::new(arguments, target, arguments.players, measured);
    report.recovery_seconds = Some(recovery_micros.into_inner() as f64 / 1e6);
    Ok(report)
}
