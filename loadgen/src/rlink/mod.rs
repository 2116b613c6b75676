//! The `rlink` scenario. Each step is an async function, and all players finish it before the next
//! begins.

mod client;
mod login;
mod matches;
mod party;
mod results;
mod runner;
mod shared;

use std::time::Duration;

use self::client::Client;
use self::matches::Queue;
use self::shared::Shared;
use crate::arguments::Arguments;
use crate::report::{LoginCost, Report, Sample, Window};
use crate::target::Target;

/// A throwaway server ranks players after one game, or the ladder that they read would be empty.
pub const SERVER_CONFIG: &str = r#"ladders = [
    { name = "SOLO_RM_RANKED", system = "elo", start = 1000.0, placement_games = 1 },
    { name = "TEAM_RM_RANKED", system = "elo", start = 1000.0, placement_games = 1 },
]"#;
/// How many players are online when a login's cost is first measured.
const FEW: usize = 10;
/// A login's cost is the median of what this many extra players measure.
const PROBES: usize = 5;
const LOGINS_AT_ONCE: usize = 16;
const READERS_AT_ONCE: usize = 64;
const ALL: usize = usize::MAX;

pub fn run(arguments: &Arguments, target: &Target) -> anyhow::Result<Report> {
    let (party_size, size) = (arguments.party_size as usize, arguments.match_size() as usize);
    let count = (arguments.players as usize).next_multiple_of(size);
    if count > arguments.players as usize {
        eprintln!("muster-loadgen: using {count} players, to fill matches of {size}");
    }
    let shared = Shared::new(target.listener("rlink")?, arguments.patience)?;
    let mut clients = Vec::from_iter((0..count + PROBES).map(|index| Client::new(&shared, index)));
    let (clients, players, empty) = (&mut clients[..], 0..count, Sample::take(target));

    let (mut login_costs, few) = (Vec::new(), FEW.min(count));
    for wave in [0..few, few..count].into_iter().filter(|wave| !wave.is_empty()) {
        shared.run("logging in", clients, wave.clone(), LOGINS_AT_ONCE, login::arrive)?;
        login_costs.extend(measure_login(&shared, clients, target, wave.end)?);
    }
    // The request latencies are reset, since in a small run the probes' would outnumber the players'.
    shared.tally.borrow_mut().requests = Default::default();

    let (start, heard) = (Sample::take(target), shared.messages.get());
    let ids = Vec::from_iter(clients[players.clone()].iter().map(|client| client.id));
    let party_of = |client: &Client| {
        ids.chunks(party_size).nth(client.index / party_size).expect("every player is in a party")
    };
    shared.run("parties", clients, players.clone(), ALL, async |client| {
        party::form(client, party_of(client)).await
    })?;
    let queue = Queue::new(arguments.queue(), size);
    shared.run("playing", clients, players.clone(), ALL, async |client| {
        let game = queue.find_match(client, party_of(client)).await?;
        client.idle(Duration::from_secs(arguments.seconds.into())).await?;
        results::report(client, &game).await
    })?;
    shared.run("ladders", clients, players.clone(), READERS_AT_ONCE, results::read_ladder)?;
    let window =
        Window { empty, start, end: Sample::take(target), messages: shared.messages.get() - heard };
    shared.run("logging out", clients, players.clone(), READERS_AT_ONCE, login::depart)?;

    let mut tally = shared.tally.take();
    tally.completed = clients[players].iter().filter(|client| !client.has_failed).count() as u32;
    let mut report = Report::new(arguments.scenario, target, count as u32, tally, window);
    report.login_costs = login_costs;
    Ok(report)
}

/// Returns `None` unless the server is on this host. The last `PROBES` clients do the measuring.
fn measure_login<'a>(
    shared: &Shared,
    clients: &mut [Client<'a>],
    target: &Target,
    online: usize,
) -> anyhow::Result<Option<LoginCost>> {
    let (probes, costs) =
        (clients.len() - PROBES..clients.len(), std::cell::RefCell::new(Vec::new()));
    shared.run("timing logins", clients, probes, 1, async |client| {
        let cost = login::measure(client, target.ready.pid).await?;
        costs.borrow_mut().extend(cost);
        Ok(())
    })?;
    let median = |kind: usize| {
        let mut micros = Vec::from_iter(costs.borrow().iter().map(|cost| cost[kind]));
        micros.sort_by(f64::total_cmp);
        micros.get(micros.len() / 2).copied()
    };
    let medians = median(0).zip(median(1));
    Ok(medians.map(|(cpu_us, cpu_us_with_handshakes)| LoginCost {
        online,
        cpu_us,
        cpu_us_with_handshakes,
    }))
}
