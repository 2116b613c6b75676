//! The `journey` and `matrix` scenarios, and a trial of `capacity`. Everyone arrives, then plays or idles, then leaves.

mod play;
mod player;
mod seating;

use std::ops::Range;
use std::time::{Duration, Instant};

use muster_engine::{Timers, earliest};

use self::play::Traffic;
use self::player::{Commons, Player, Stage};
use self::seating::Ledger;
use crate::arguments::{Arguments, Scenario};
use crate::net::{LobbyClients, MatrixClients, MatrixEvent, Reactor, Source};
use crate::progress::Progress;
use crate::report::{Report, Sample, Window};
use crate::tally::Tally;
use crate::target::Target;

const SIGN_INS_AT_ONCE: usize = 32;
/// Idlers connect and close this far apart, which also spreads their heartbeats.
const IDLER_SPACING: Duration = Duration::from_micros(50);
pub const QUEUE_SPACING: Duration = Duration::from_micros(500);
const PACING_TICK: Duration = Duration::from_millis(1);
/// A run too short for a heartbeat would measure nothing.
const IDLE_TIME_MIN: Duration = Duration::from_secs(3);

struct Swarm {
    commons: Commons,
    players: Vec<Player>,
    timers: Timers,
    woken: Vec<usize>,
    tally: Tally,
    progress: Progress,
}

pub fn run(arguments: &Arguments, target: &Target) -> anyhow::Result<Report> {
    let (in_rooms, total) = headcount(arguments);
    let mut swarm = Swarm::new(arguments, target, in_rooms, total)?;
    let (gamers, idlers) = (0..in_rooms, in_rooms..total);
    let empty = Sample::take(target);

    swarm.sign_in(gamers.clone())?;
    swarm.pace("connecting", idlers.clone(), |player, now, commons, tally| {
        player.arrive(now, commons, tally)
    })?;
    swarm.wait_while("connecting", idlers.clone(), |stage| stage == Stage::Arriving)?;

    swarm.tally.heartbeats = Default::default();
    let (start, began) = (Sample::take(target), Instant::now());
    let spacing = arguments.ramp.map_or(QUEUE_SPACING, |seconds| {
        Duration::from_secs(seconds.into()) / in_rooms.max(1) as u32
    });
    for index in gamers
        .clone()
        .filter(|&index| swarm.players[index].stage == Stage::Present)
        .collect::<Vec<_>>()
    {
        let leader = index as u32 / arguments.party_size * arguments.party_size;
        swarm.players[index].enter(Stage::Starting(began + spacing * leader), began);
        swarm.woken.push(index);
    }
    let mut duration = Duration::from_secs(arguments.seconds.into());
    if gamers.is_empty() {
        duration = duration.max(IDLE_TIME_MIN);
    }
    while began.elapsed() < duration
        && swarm.players.iter().any(|player| player.stage != Stage::Gone)
    {
        let progress = (began.elapsed().as_secs(), duration.as_secs());
        swarm.step_until(
            "playing (s)",
            progress,
            (Instant::now() + Duration::from_millis(100)).min(began + duration),
        )?;
    }
    swarm.finish(gamers, arguments.match_size() as usize)?;
    let messages = swarm.tally.relayed.count() + swarm.tally.heartbeats.count();
    let window = Window { empty, start, end: Sample::take(target), messages };

    swarm.pace("leaving", idlers.clone(), |player, now, commons, _| {
        if player.stage == Stage::Present {
            player.leave_room(now, commons);
        }
    })?;
    swarm.wait_while("leaving", idlers, |stage| stage != Stage::Gone)?;
    Ok(Report::new(arguments.scenario, target, total as u32, swarm.tally, window))
}

/// Those who play in rooms, which they must fill, and all players.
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

impl Swarm {
    fn new(
        arguments: &Arguments,
        target: &Target,
        in_rooms: usize,
        total: usize,
    ) -> anyhow::Result<Self> {
        let (now, reactor) = (Instant::now(), Reactor::new()?);
        let (server, faults) = (target.listener("matrix")?, arguments.faults());
        let commons = Commons {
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
            commons,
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
                self.players[index].arrive(Instant::now(), &mut self.commons, &mut self.tally);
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

    /// After a fault, fewer than a match may be left in the queue. They are not stuck.
    fn finish(&mut self, gamers: Range<usize>, match_size: usize) -> anyhow::Result<()> {
        loop {
            let busy = Vec::from_iter(
                self.players[gamers.clone()]
                    .iter_mut()
                    .filter(|player| player.stage != Stage::Gone),
            );
            let are_left_over = self.commons.traffic.expects_faults && busy.len() < match_size;
            if busy
                .iter()
                .all(|player| are_left_over && player.stage == Stage::Queued && !player.has_room())
            {
                self.tally.completed += busy.len() as u32;
                return Ok(());
            }
            let progress = ((gamers.len() - busy.len()) as u64, gamers.len() as u64);
            self.step_until("finishing", progress, Instant::now() + Duration::from_millis(20))?;
        }
    }

    /// Lets a few players act in each tick.
    fn pace(
        &mut self,
        phase: &'static str,
        mut waiting: Range<usize>,
        act: impl Fn(&mut Player, Instant, &mut Commons, &mut Tally),
    ) -> anyhow::Result<()> {
        let total = waiting.len() as u64;
        while !waiting.is_empty() {
            let now = Instant::now();
            for index in waiting.by_ref().take(PACING_TICK.div_duration_f32(IDLER_SPACING) as usize)
            {
                act(&mut self.players[index], now, &mut self.commons, &mut self.tally);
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

    /// Returns when it must run again.
    fn act(&mut self) -> Option<Instant> {
        let Self { commons, players, timers, woken, tally, .. } = self;
        let now = Instant::now();
        woken.extend(std::iter::from_fn(|| timers.pop_due(now)));
        for index in woken.drain(..) {
            if let Some(deadline) = players[index].advance(now, commons, tally) {
                timers.wake_by(index, deadline);
            }
        }
        let traffic = commons.traffic;
        let matrix_at = commons.matrix.flush(now, &mut observer(players, woken, &traffic, tally));
        earliest([matrix_at, timers.deadline(), (!woken.is_empty()).then_some(now)])
    }

    fn listen(&mut self, deadline: Instant) -> anyhow::Result<()> {
        let Self { commons, players, woken, tally, .. } = self;
        for (source, has_hung_up) in commons.reactor.wait(deadline)? {
            match source {
                Source::Matrix { socket } => {
                    commons
                        .matrix
                        .receive(socket, &mut observer(players, woken, &commons.traffic, tally))?;
                }
                Source::Stream(player) => commons.lobbies.serve(player, has_hung_up, |notice| {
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
