//! The `rlink` scenario. Each step is an async function, and all players finish it before the next
//! begins.

mod client;
mod login;
mod matches;
mod party;
mod results;
mod runner;
mod shared;

use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use self::client::Client;
use self::matches::Queue;
use self::shared::Shared;
use crate::arguments::Arguments;
use crate::progress;
use crate::report::{LoginCost, Report};
use crate::tally::Tally;
use crate::target::Target;
use crate::threads::{self, MEETING_STEP, Worker};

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

/// What all threads use.
struct Plan<'a> {
    arguments: &'a Arguments,
    target: &'a Target,
    player_count: usize,
    shares: Vec<Range<usize>>,
    first_platform_id: u64,
    queue: Queue,
    login_costs: Mutex<Vec<LoginCost>>,
}

pub fn run(arguments: &Arguments, target: &Target) -> anyhow::Result<Report> {
    let (party_size, size) = (arguments.party_size as usize, arguments.match_size() as usize);
    let count = (arguments.players as usize).next_multiple_of(size);
    if count > arguments.players as usize {
        progress::note(&format!("using {count} players, to fill matches of {size}"));
    }
    let plan = Plan {
        arguments,
        target,
        player_count: count,
        shares: threads::split(count, party_size, arguments.threads.into()),
        first_platform_id: u64::from(rand::random_range(1..=u32::MAX)) << 24,
        queue: Queue::new(arguments.queue(), size),
        login_costs: Mutex::default(),
    };
    let measured = threads::run(target, arguments.interval(), plan.shares.len(), |worker| {
        play(&plan, worker)
    })?;
    let mut report = Report::new(arguments, target, count as u32, measured);
    report.login_costs = plan.login_costs.into_inner()?;
    Ok(report)
}

fn play(plan: &Plan, worker: &mut Worker) -> anyhow::Result<Tally> {
    let (Plan { arguments, target, player_count, .. }, own) =
        (plan, plan.shares[worker.index].clone());
    let server = target.listener("rlink")?;
    let shared = Shared::new(server, arguments.patience, plan.first_platform_id, worker)?;
    let (players, party_size) = (0..own.len(), arguments.party_size as usize);
    // Only the first thread has probes, and only they are at work while they measure.
    let pid = target.local_pid().filter(|_| worker.index == 0);
    let numbers = own.chain((*player_count..).take(pid.map_or(0, |_| PROBES))).enumerate();
    let mut clients =
        Vec::from_iter(numbers.map(|(index, number)| Client::new(&shared, index, number)));
    let clients = &mut clients[..];
    let [logins_at_once, readers_at_once] =
        [LOGINS_AT_ONCE, READERS_AT_ONCE].map(|count| count.div_ceil(worker.count));

    let few = FEW.min(plan.shares[0].len());
    let early = if worker.index == 0 { few } else { 0 };
    let waves = [(0..early, few), (early..players.end, *player_count)];
    for (wave, online) in waves.into_iter().take(if few < *player_count { 2 } else { 1 }) {
        shared.run("logging in", clients, wave, logins_at_once, login::arrive)?;
        worker.meet(|| keep_alive(clients))?;
        if let Some(pid) = pid {
            let cost = measure_login(&shared, clients, pid, online)?;
            plan.login_costs.lock().expect("no other thread takes it").extend(cost);
        }
        worker.meet(|| keep_alive(clients))?;
    }
    // The request latencies are reset, since in a small run the probes' would outnumber the players'.
    shared.tally.borrow_mut().requests.clear();

    worker.begin(|| keep_alive(clients))?;
    let heard = shared.messages.get();
    let ids = Vec::from_iter(clients[players.clone()].iter().map(|client| client.id));
    let party_of = |client: &Client| {
        ids.chunks(party_size).nth(client.index / party_size).expect("every player is in a party")
    };
    shared.run("parties", clients, players.clone(), ALL, async |client| {
        party::form(client, party_of(client)).await
    })?;
    worker.meet(|| keep_alive(clients))?;
    shared.run("playing", clients, players.clone(), ALL, async |client| {
        let game = plan.queue.find_match(client, party_of(client)).await?;
        client.idle(Duration::from_secs(arguments.seconds.into())).await?;
        results::report(client, &game).await
    })?;
    worker.meet(|| keep_alive(clients))?;
    shared.run("ladders", clients, players.clone(), readers_at_once, results::read_ladder)?;
    worker.end(&mut &mut *clients, |all| keep_alive(all), |_| shared.messages.get() - heard)?;
    shared.run("logging out", clients, players.clone(), readers_at_once, login::depart)?;

    let mut tally = shared.tally.replace(Tally::new(worker.clock));
    tally.completed = clients[players].iter().filter(|client| !client.has_failed).count() as u32;
    Ok(tally)
}

/// Keeps the clients connected while their thread waits for the others.
fn keep_alive(clients: &mut [Client]) -> anyhow::Result<()> {
    for client in clients {
        client.keep_alive().unwrap_or_else(|failure| client.fail(failure));
    }
    // It visits every client, so a shorter pause would count as load.
    std::thread::sleep(5 * MEETING_STEP);
    Ok(())
}

/// The last `PROBES` clients do the measuring.
fn measure_login<'a>(
    shared: &Shared,
    clients: &mut [Client<'a>],
    pid: u32,
    online: usize,
) -> anyhow::Result<Option<LoginCost>> {
    let (probes, costs) =
        (clients.len() - PROBES..clients.len(), std::cell::RefCell::new(Vec::new()));
    shared.run("timing logins", clients, probes, 1, async |client| {
        let cost = login::measure(client, pid).await?;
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
