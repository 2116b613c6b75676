//! The `presence`, `commands` and `reconnect` scenarios.

mod crowd;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use self::crowd::{Crowd, LoginMethod};
use crate::arguments::Arguments;
use crate::report::{Report, Sample, Window};
use crate::target::Target;

/// Lifts the rate limits, so that `commands` measures the server and not them.
pub const COMMANDS_CONFIG: &str =
    "angen.commands_per_minute = 100_000_000\nlimits.allowance_percent = 10_000_000";
const CALM_LOGINS_AT_ONCE: usize = 16;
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
    act: impl Fn(&mut Crowd, Instant) -> anyhow::Result<()>,
) -> anyhow::Result<Report> {
    let mut crowd = Crowd::new(arguments, target, 0..arguments.players as usize)?;
    let empty = Sample::take(target);
    crowd.enter(LoginMethod::Token, CALM_LOGINS_AT_ONCE)?;
    let start = Sample::take(target);
    act(&mut crowd, Instant::now() + Duration::from_secs(arguments.seconds.into()))?;
    let window =
        Window { empty, start, end: Sample::take(target), messages: crowd.tally.pings.count() };
    Ok(Report::new(arguments.scenario, target, arguments.players, crowd.into_tally(), window))
}

/// The players who stay get their own thread, so that the others' TLS handshakes do not delay their
/// pings on our side.
pub fn reconnect(arguments: &Arguments, target: &Target) -> anyhow::Result<Report> {
    let (players, total) = (arguments.players as usize, arguments.account_count());
    let mut stayers = Crowd::new(arguments, target, players..total)?;
    let mut droppers = Crowd::new(arguments, target, 0..players)?;
    let empty = Sample::take(target);
    droppers.enter(LoginMethod::Token, CALM_LOGINS_AT_ONCE)?;
    stayers.enter(LoginMethod::Token, CALM_LOGINS_AT_ONCE)?;

    let (start, is_over) = (Sample::take(target), AtomicBool::new(false));
    let (recovery, end, stayed) = std::thread::scope(|scope| {
        let pinging =
            scope.spawn(|| stayers.ping_until(STAYER_PING_INTERVAL, || is_over.load(Relaxed)));
        let began = Instant::now();
        droppers.drop_all();
        let recovery = droppers.enter(LoginMethod::Usual, usize::MAX).map(|()| began.elapsed());
        let end = Sample::take(target);
        is_over.store(true, Relaxed);
        (recovery, end, pinging.join().expect("a panic has been reported"))
    });
    let (recovery, ()) = (recovery?, stayed?);
    let (mut tally, stayed) = (droppers.into_tally(), stayers.into_tally());
    tally.add_failures(&stayed);
    (tally.pings, tally.lateness) = (stayed.pings, stayed.lateness);
    let window =
        Window { empty, start, end, messages: tally.pings.count() + tally.sign_ins.count() };
    let mut report = Report::new(arguments.scenario, target, arguments.players, tally, window);
    report.recovery_seconds = Some(recovery.as_secs_f64());
    Ok(report)
}
