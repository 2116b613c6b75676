//! The `journey` and `matrix` scenarios, and a trial of `capacity`. Everyone arrives, then plays or idles, then leaves.

mod ledger;
mod play;
mod player;

use std::ops::Range;
use std::time::{Duration, Instant};

use muster_engine::{Timers, earliest};

use self::ledger::Ledger;
use self::play::Traffic;
use self::player::{Player, Shared, Stage};
use crate::arguments::{Arguments, Scenario};
use crate::net::{LobbyClients, MatrixClients, MatrixEvent, Reactor, Source};
use crate::progress::Progress;
use crate::report::{Report, Sample, Window};
use crate::tally::Tally;
use crate::target::Target;

const SIGN_INS_AT_ONCE: usize = 32;
/// Idle players connect and close this far apart, which also spreads their heartbeats.
const IDLER_SPACING: Duration = Duration::from_micros(50);
pub const QUEUE_SPACING: Duration = Duration::from_micros(500);
const PACING_TICK: Duration = Duration::from_millis(1);
/// A run too short for a heartbeat would measure nothing.
const IDLE_TIME_MIN: Duration = Duration::from_secs(3);

struct Journey {
    shared: Shared,
    players: Vec<Player>,
    timers: Timers,
    woken: Vec<usize>,
    tally: Tally,
    progress: Progress,
}

pub fn run(arguments: &Arguments, target: &Target) -> anyhow::Result<Report> {
    let (in_rooms, total) = headcount(arguments);
    let mut journey = Journey::new(arguments, target, in_rooms, total)?;
    let (in_matches, idlers) = (0..in_rooms, in_rooms..total);
    let empty = Sample::take(target);

    journey.sign_in(in_matches.clone())?;
    journey.pace("connecting", idlers.clone(), |player, now, shared, tally| {
        player.arrive(now, shared, tally)
    })?;
    journey.wait_while("connecting", idlers.clone(), |stage| stage == Stage::Arriving)?;

    journey.tally.heartbeats = Default::default();
    let (start, began) = (Sample::take(target), Instant::now());
    let spacing = arguments.ramp.map_or(QUEUE_SPACING, |seconds| {
        Duration::from_secs(seconds.into()) / in_rooms.max(1) as u32
    });
    for index in in_matches
        .clone()
        .filter(|&index| journey.players[index].stage == Stage::Present)
        .collect::<Vec<_>>()
    {
        let leader = index as u32 / arguments.party_size * arguments.party_size;
        journey.players[index].enter(Stage::Starting(began + spacing * leader), began);
        journey.woken.push(index);
    }
    let mut duration = Duration::from_secs(arguments.seconds.into());
    if in_matches.is_empty() {
        duration = duration.max(IDLE_TIME_MIN);
    }
    while began.elapsed() < duration
        && journey.players.iter().any(|player| player.stage != Stage::Gone)
    {
        let progress = (began.elapsed().as_secs(), duration.as_secs());
        journey.step_until(
            "playing (s)",
            progress,
            (Instant::now() + Duration::from_millis(100)).min(began + duration),
        )?;
    }
    journey.finish(in_matches, arguments.match_size() as usize)?;
    let messages = journey.tally.relayed.count() + journey.tally.heartbeats.count();
    let window = Window { empty, start, end: Sample::take(target), messages };

    journey.pace("leaving", idlers.clone(), |player, now, shared, _| {
        if player.stage == Stage::Present {
            player.leave_room(now, shared);
        }
    })?;
    journey.wait_while("leaving", idlers, |stage| stage != Stage::Gone)?;
    Ok(Report::new(arguments.scenario, target, total as u32, journey.tally, window))
}

/// Returns how many players play in rooms, rounded to fill the rooms, and the total.
fn headcount(arguments: &Arguments) -> (usize, usize) {
    let (players, size) = (arguments.players, arguments.match_size());
    let in_rooms = match arguments.scenario {
        Scenario::Matrix => arguments.in_rooms.min(players) / size * size,
        _ => players.next_multiple_of(size),
    };
    if in_rooms > players {
        eprintln!("muster-loadgen: using {in_rooms} players, to fill matches of {size}");
    }
    (in_rooms as usize, in_rooms.max(players) as usize)
}

impl Journey {
    fn new(
        arguments: &Arguments,
        target: &Target,
        in_rooms: usize,
        total: usize,
    ) -> anyhow::Result<Self> {
        let (now, reactor) = (Instant::now(), Reactor::new()?);
        let (server, faults) = (target.listener("matrix")?, arguments.faults());
        let shared = Shared {
            matrix: MatrixClients::new(&reactor, server, total, faults, arguments.seed, now)?,
            lobbies: LobbyClients::new(target.lobby_listeners()?, total, 0),
            reactor,
            traffic: Traffic {
                origin: now,
                interval: Duration::from_secs(1) / arguments.rate,
                count: arguments.rate * arguments.seconds,
                bytes: arguments.bytes as usize,
                expects_faults: arguments.persevere,
            },
            queue: arguments.queue(),
            ledger: Ledger::create(arguments.ledger.as_deref())?,
            is_cluster: target.is_cluster(),
            is_seeded: target.is_seeded() && arguments.seeded_count() > 0,
            party_size: arguments.party_size as usize,
            party_places: Default::default(),
            accounts: target.accounts.clone(),
            patience: Duration::from_secs(arguments.patience.into()),
        };
        let player = |index| {
            Player::new(index, (index < in_rooms).then(|| arguments.protocol_of(index)), now)
        };
        Ok(Self {
            shared,
            players: (0..total).map(player).collect(),
            timers: Timers::new(now),
            woken: Vec::new(),
            tally: Tally::default(),
            progress: Progress::new(now),
        })
    }

    fn sign_in(&mut self, mut waiting: Range<usize>) -> anyhow::Result<()> {
        let (total, mut arriving) = (waiting.len(), Vec::new());
        while !waiting.is_empty() || !arriving.is_empty() {
            for index in waiting.by_ref().take(SIGN_INS_AT_ONCE - arriving.len()) {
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
    fn finish(&mut self, in_matches: Range<usize>, match_size: usize) -> anyhow::Result<()> {
        loop {
            let busy = Vec::from_iter(
                self.players[in_matches.clone()]
                    .iter_mut()
                    .filter(|player| player.stage != Stage::Gone),
            );
            let are_left_over = self.shared.traffic.expects_faults && busy.len() < match_size;
            if busy
                .iter()
                .all(|player| are_left_over && player.stage == Stage::Queued && !player.has_room())
            {
                self.tally.completed += busy.len() as u32;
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
        while !waiting.is_empty() {
            let now = Instant::now();
            for index in waiting.by_ref().take(PACING_TICK.div_duration_f32(IDLER_SPACING) as usize)
            {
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
