//! The `journey` and `matrix` scenarios, and a trial of `capacity`. Everyone arrives, then plays or idles, then leaves.

mod ledger;
mod play;
mod player;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use muster_engine::{Timers, earliest};

use self::ledger::Ledger;
use self::play::Traffic;
use self::player::{Player, Shared, Stage};
use crate::arguments::{Arguments, Scenario};
use crate::net::{LobbyClients, MatrixClients, MatrixEvent, Reactor, Source};
use crate::progress::{self, Progress};
use crate::report::Report;
use crate::tally::Tally;
use crate::target::Target;
use crate::threads::{self, MEETING_STEP, Worker};

const SIGN_INS_AT_ONCE: usize = 32;
/// Idle players connect and close this far apart, which also spreads their heartbeats.
const IDLER_SPACING: Duration = Duration::from_micros(50);
pub const QUEUE_SPACING: Duration = Duration::from_micros(500);
const PACING_TICK: Duration = Duration::from_millis(1);
/// A run too short for a heartbeat would measure nothing.
const IDLE_TIME_MIN: Duration = Duration::from_secs(3);

/// What all threads use.
struct Plan<'a> {
    arguments: &'a Arguments,
    target: &'a Target,
    ledger: Arc<Ledger>,
    /// For each thread, its first player's number, and how many players it has in rooms and idle.
    shares: Vec<(usize, [usize; 2])>,
    queue_spacing: Duration,
    play_time: Duration,
    /// For each thread, how many of its players are left in the queue. It is a whole match while any
    /// of them is doing something else.
    left_over: Vec<AtomicUsize>,
}

/// The players of one thread. A party is never split between threads, but a match may be.
struct Journey {
    shared: Shared,
    players: Vec<Player>,
    timers: Timers,
    woken: Vec<usize>,
    tally: Tally,
    progress: Progress,
    thread_count: usize,
}

pub fn run(arguments: &Arguments, target: &Target) -> anyhow::Result<Report> {
    let (in_rooms, total) = headcount(arguments);
    let kinds = [(in_rooms, arguments.party_size as usize), (total - in_rooms, 1)];
    let shares = threads::split_kinds(kinds, arguments.threads.into());
    let seconds = Duration::from_secs(arguments.seconds.into());
    let plan = Plan {
        arguments,
        target,
        ledger: Arc::new(Ledger::create(arguments.ledger.as_deref())?),
        queue_spacing: arguments.ramp.map_or(QUEUE_SPACING, |seconds| {
            Duration::from_secs(seconds.into()) / in_rooms.max(1) as u32
        }),
        play_time: if in_rooms == 0 { seconds.max(IDLE_TIME_MIN) } else { seconds },
        left_over: shares
            .iter()
            .map(|_| AtomicUsize::new(arguments.match_size() as usize))
            .collect(),
        shares,
    };
    let measured = threads::run(target, arguments.interval(), plan.shares.len(), |worker| {
        play(&plan, worker)
    })?;
    Ok(Report::new(arguments, target, total as u32, measured))
}

fn play(plan: &Plan, worker: &mut Worker) -> anyhow::Result<Tally> {
    let (_, [in_rooms, idle]) = plan.shares[worker.index];
    let (in_matches, idlers) = (0..in_rooms, in_rooms..in_rooms + idle);
    let mut journey = Journey::new(plan, worker)?;
    worker.meet(|| journey.serve())?;

    journey.sign_in(in_matches.clone())?;
    journey.pace("connecting", idlers.clone(), |player, now, shared, tally| {
        player.arrive(now, shared, tally)
    })?;
    journey.wait_while("connecting", idlers.clone(), |stage| stage == Stage::Arriving)?;

    let began = worker.begin(|| journey.serve())?;
    journey.tally.heartbeats.clear();
    let party_size = journey.shared.party_size;
    for (index, player) in journey.players[in_matches.clone()].iter_mut().enumerate() {
        if player.stage == Stage::Present {
            // The threads take turns, a party at a time.
            let place = (index / party_size * worker.count + worker.index) * party_size;
            player.enter(Stage::Starting(began + plan.queue_spacing * place as u32), began);
            journey.woken.push(index);
        }
    }
    let end = began + plan.play_time;
    while Instant::now() < end && journey.players.iter().any(|player| player.stage != Stage::Gone) {
        let now = Instant::now();
        journey.progress.show_play(now, began, plan.play_time);
        journey.serve_until(end.min(now + Duration::from_millis(100)))?;
    }
    journey.finish(in_matches, plan, worker)?;
    worker.end(&mut journey, Journey::serve, |Journey { tally, .. }| {
        tally.relayed.count() + tally.heartbeats.count()
    })?;

    journey.pace("leaving", idlers.clone(), |player, now, shared, _| {
        if player.stage == Stage::Present {
            player.leave_room(now, shared);
        }
    })?;
    journey.wait_while("leaving", idlers, |stage| stage != Stage::Gone)?;
    Ok(journey.tally)
}

/// Returns how many players play in rooms, rounded to fill the rooms, and the total.
fn headcount(arguments: &Arguments) -> (usize, usize) {
    let (players, size) = (arguments.players, arguments.match_size());
    let in_rooms = match arguments.scenario {
        Scenario::Matrix => arguments.in_rooms.min(players) / size * size,
        _ => players.next_multiple_of(size),
    };
    if in_rooms > players {
        progress::note(&format!("using {in_rooms} players, to fill matches of {size}"));
    }
    (in_rooms as usize, in_rooms.max(players) as usize)
}

impl Journey {
    fn new(plan: &Plan, worker: &Worker) -> anyhow::Result<Self> {
        let (Plan { arguments, target, .. }, (first, [in_rooms, idle])) =
            (plan, plan.shares[worker.index]);
        let (total, seed) = (in_rooms + idle, arguments.seed.wrapping_add(worker.index as u64));
        let (now, reactor) = (Instant::now(), Reactor::new()?);
        let (server, faults) = (target.listener("matrix")?, arguments.faults());
        let shared = Shared {
            first_account: first,
            matrix: MatrixClients::new(&reactor, server, total, first, faults, seed, now)?,
            lobbies: LobbyClients::new(target.lobby_listeners()?, total, first),
            reactor,
            traffic: Traffic {
                origin: worker.clock.origin,
                interval: Duration::from_secs(1) / arguments.rate,
                count: arguments.rate * arguments.seconds,
                bytes: arguments.bytes as usize,
                expects_faults: arguments.persevere,
            },
            queue: arguments.queue(),
            ledger: plan.ledger.clone(),
            is_cluster: target.is_cluster,
            host: target.host,
            is_seeded: target.is_throwaway() && arguments.seeded_count() > 0,
            party_size: arguments.party_size as usize,
            party_places: Default::default(),
            accounts: target.accounts.clone(),
            patience: Duration::from_secs(arguments.patience.into()),
        };
        let player = |index| {
            Player::new(
                index,
                (index < in_rooms).then(|| arguments.protocol_of(first + index)),
                now,
            )
        };
        Ok(Self {
            shared,
            players: (0..total).map(player).collect(),
            timers: Timers::new(now),
            woken: Vec::new(),
            tally: Tally::new(worker.clock),
            progress: worker.progress.clone(),
            thread_count: worker.count,
        })
    }

    fn sign_in(&mut self, mut waiting: Range<usize>) -> anyhow::Result<()> {
        let (total, mut arriving) = (waiting.len(), Vec::new());
        let at_once = SIGN_INS_AT_ONCE.div_ceil(self.thread_count);
        while !waiting.is_empty() || !arriving.is_empty() {
            for index in waiting.by_ref().take(at_once - arriving.len()) {
                self.players[index].arrive(Instant::now(), &mut self.shared, &mut self.tally);
                self.woken.push(index);
                arriving.push(index);
            }
            let done = total - waiting.len() - arriving.len();
            self.step_until(
                "signing in",
                (done as u64, total as u64),
                Instant::now() + PACING_TICK,
            )?;
            arriving.retain(|&index| self.players[index].stage == Stage::Arriving);
        }
        Ok(())
    }

    /// Waits for the players to finish. After a fault, too few for a match may be left in the
    /// queue; they do not count as stuck.
    fn finish(
        &mut self,
        in_matches: Range<usize>,
        plan: &Plan,
        worker: &Worker,
    ) -> anyhow::Result<()> {
        let match_size = plan.arguments.match_size() as usize;
        loop {
            worker.check()?;
            let busy = Vec::from_iter(
                self.players[in_matches.clone()]
                    .iter_mut()
                    .filter(|player| player.stage != Stage::Gone),
            );
            let are_queued =
                busy.iter().all(|player| player.stage == Stage::Queued && !player.has_room());
            let own = if are_queued { busy.len() } else { match_size };
            plan.left_over[worker.index].store(own, Relaxed);
            let left_over = plan.left_over.iter().map(|count| count.load(Relaxed)).sum::<usize>();
            if busy.is_empty() || self.shared.traffic.expects_faults && left_over < match_size {
                self.tally.completed += busy.len() as u32;
                busy.into_iter().for_each(|player| player.enter(Stage::Gone, Instant::now()));
                return Ok(());
            }
            let progress = ((in_matches.len() - busy.len()) as u64, in_matches.len() as u64);
            self.step_until("finishing", progress, Instant::now() + Duration::from_millis(20))?;
        }
    }

    /// Calls `act` for each of the players, a few in each tick.
    fn pace(
        &mut self,
        phase: &'static str,
        mut waiting: Range<usize>,
        act: impl Fn(&mut Player, Instant, &mut Shared, &mut Tally),
    ) -> anyhow::Result<()> {
        let total = waiting.len() as u64;
        let per_tick =
            (PACING_TICK.div_duration_f32(IDLER_SPACING) as usize).div_ceil(self.thread_count);
        while !waiting.is_empty() {
            let now = Instant::now();
            for index in waiting.by_ref().take(per_tick) {
                act(&mut self.players[index], now, &mut self.shared, &mut self.tally);
                self.woken.push(index);
            }
            self.step_until(phase, (total - waiting.len() as u64, total), now + PACING_TICK)?;
        }
        Ok(())
    }

    fn wait_while(
        &mut self,
        phase: &'static str,
        players: Range<usize>,
        is_busy: impl Fn(Stage) -> bool,
    ) -> anyhow::Result<()> {
        loop {
            let busy =
                self.players[players.clone()].iter().filter(|player| is_busy(player.stage)).count();
            if busy == 0 {
                return Ok(());
            }
            let progress = ((players.len() - busy) as u64, players.len() as u64);
            self.step_until(phase, progress, Instant::now() + Duration::from_millis(20))?;
        }
    }

    fn step_until(
        &mut self,
        phase: &'static str,
        (done, total): (u64, u64),
        end: Instant,
    ) -> anyhow::Result<()> {
        self.progress.show(Instant::now(), phase, done, total);
        self.serve_until(end)
    }

    /// Keeps the players going while this thread waits for the others.
    fn serve(&mut self) -> anyhow::Result<()> {
        self.serve_until(Instant::now() + MEETING_STEP)
    }

    fn serve_until(&mut self, end: Instant) -> anyhow::Result<()> {
        loop {
            let deadline = self.act().map_or(end, |deadline| deadline.min(end));
            self.listen(deadline)?;
            if end <= Instant::now() {
                return Ok(());
            }
        }
    }

    /// Advances the players that are due, and returns the time at which it must run again.
    fn act(&mut self) -> Option<Instant> {
        let Self { shared, players, timers, woken, tally, .. } = self;
        let now = Instant::now();
        woken.extend(std::iter::from_fn(|| timers.pop_due(now)));
        for index in woken.drain(..) {
            if let Some(deadline) = players[index].advance(now, shared, tally) {
                timers.wake_by(index, deadline);
            }
        }
        let traffic = shared.traffic;
        let matrix_at = shared.matrix.flush(now, &mut observer(players, woken, &traffic, tally));
        earliest([matrix_at, timers.deadline(), (!woken.is_empty()).then_some(now)])
    }

    fn listen(&mut self, deadline: Instant) -> anyhow::Result<()> {
        let Self { shared, players, woken, tally, .. } = self;
        for (source, has_hung_up) in shared.reactor.wait(deadline)? {
            match source {
                Source::Matrix { socket } => {
                    shared
                        .matrix
                        .receive(socket, &mut observer(players, woken, &shared.traffic, tally))?;
                }
                Source::Stream(player) => shared.lobbies.serve(player, has_hung_up, |notice| {
                    players[player].notices.push(notice);
                    woken.push(player);
                }),
            }
        }
        Ok(())
    }
}

fn observer(
    players: &mut [Player],
    woken: &mut Vec<usize>,
    traffic: &Traffic,
    tally: &mut Tally,
) -> impl FnMut(usize, Instant, MatrixEvent) {
    |index, now, event| {
        players[index].observe(now, event, traffic, tally);
        woken.push(index);
    }
}
