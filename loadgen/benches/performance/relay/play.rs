//! Plays the same traffic against any relay. The clients' flushes are spread evenly over their
//! interval.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use hdrhistogram::Histogram;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use super::servers::{Relay, Site, Started};
use super::{FLUSH_INTERVAL, ROOM_SIZE};
use crate::process::{TIMEOUT, Usage};
use crate::udp::Crowd;
use crate::veth::Veth;

const MESSAGE_BYTES: usize = 64;
/// Longer than any relay takes to begin resending.
const WARM_UP: Duration = Duration::from_millis(700);
const MEASURED: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Default)]
pub struct Load {
    /// Messages a second from each player.
    pub rate: u32,
    /// The share of datagrams that is lost, in each direction.
    pub loss: f64,
}

/// The error for an overloaded run, with the share of the messages that arrived in time.
#[derive(Debug)]
pub struct FellBehind(f64);

impl std::fmt::Display for FellBehind {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "only {:.0}% came in time", 100.0 * self.0)
    }
}

struct Player {
    /// How many messages are due.
    owed: f64,
    last_turn: u32,
}

pub struct Session<'a> {
    veth: Option<&'a Veth>,
    pub started: Started,
    crowd: Crowd,
    random: SmallRng,
    origin: Instant,
    /// The number of the next flush, counted over all players since `origin`.
    turn: u32,
    skipped_turns: u32,
    players: Vec<Player>,
    sent_count: usize,
    delivered_count: usize,
    datagram_count: usize,
    micros: Histogram<u64>,
}

impl<'a> Session<'a> {
    pub fn open(relay: &Relay, site: Site<'a>) -> Result<Self> {
        let (started, mut random) = (relay.start(site)?, SmallRng::seed_from_u64(1));
        let mut own = Self {
            crowd: Crowd::new(started.server.listener("matrix")?)?,
            veth: site.veth,
            started,
            players: (0..site.players)
                .map(|_| Player { owed: random.random::<f64>(), last_turn: 0 })
                .collect(),
            random,
            origin: Instant::now(),
            turn: 0,
            skipped_turns: 0,
            sent_count: 0,
            delivered_count: 0,
            datagram_count: 0,
            micros: Histogram::new(3)?,
        };
        own.idle_until(|own| own.started.links.iter().all(|link| link.is_connected()))?;
        own.play(Load::default(), 10 * FLUSH_INTERVAL).map(|()| own)
    }

    /// Returns thousands of deliveries per CPU second, the p50 and p99 in milliseconds, datagrams
    /// per delivery, the server's share of its CPU, and the percentage of the clients' flushes that
    /// were skipped. It fails unless every message arrives.
    pub fn measure(&mut self, load: Load) -> Result<[f64; 6]> {
        self.play(load, WARM_UP)?;
        self.micros.reset();
        let (start, datagrams_before) = (self.usage()?, self.datagram_count);
        let (turn_before, skipped_before) = (self.turn, self.skipped_turns);
        self.play(load, MEASURED)?;
        let skipped =
            f64::from(self.skipped_turns - skipped_before) / f64::from(self.turn - turn_before);
        let (end, deliveries) = (self.usage()?, self.micros.len() as f64);
        let [p50, p99] = [0.5, 0.99].map(|share| self.micros.value_at_quantile(share) as f64 / 1e3);
        let datagrams = (self.datagram_count - datagrams_before) as f64;
        self.idle_until(|own| own.delivered_count == own.sent_count * (ROOM_SIZE - 1))?;
        let offered = (self.players.len() * (ROOM_SIZE - 1)) as f64
            * f64::from(load.rate)
            * MEASURED.as_secs_f64();
        ensure!(deliveries > 0.8 * offered, FellBehind(deliveries / offered));
        Ok([
            deliveries / (end.cpu - start.cpu).as_secs_f64() / 1e3,
            p50,
            p99,
            datagrams / deliveries,
            end.load_since(start),
            100.0 * skipped,
        ])
    }

    /// Over veth, this includes the thread that receives the server's packets.
    fn usage(&self) -> Result<Usage> {
        let mut usage = self.started.server.usage()?;
        usage.cpu += self.veth.map(Veth::server_napi_time).transpose()?.unwrap_or_default();
        Ok(usage)
    }

    fn idle_until(&mut self, holds: impl Fn(&Self) -> bool) -> Result<()> {
        let began = Instant::now();
        while !holds(self) {
            ensure!(began.elapsed() < TIMEOUT, "{} left players waiting", self.started.server.name);
            self.play(Load::default(), FLUSH_INTERVAL)?;
        }
        Ok(())
    }

    fn play(&mut self, load: Load, duration: Duration) -> Result<()> {
        let (end, count) = (Instant::now() + duration, self.players.len());
        let Self {
            started,
            crowd,
            random,
            origin,
            players,
            micros,
            delivered_count,
            datagram_count,
            ..
        } = self;
        let mut deliver = |time: Instant, message: &[u8]| {
            let arrival = time - *origin;
            let sent_at = u64::from_le_bytes(*message.first_chunk().expect("it was sent whole"));
            micros.record((arrival.as_micros() as u64).saturating_sub(sent_at)).expect("it grows");
            *delivered_count += 1;
        };
        while let Some(now) = Some(Instant::now()).filter(|&now| now < end) {
            let due_turns =
                ((now - *origin).div_duration_f64(FLUSH_INTERVAL) * count as f64) as u32;
            // A generator that has fallen behind skips flushes, but still sends every message and
            // reads.
            let skipped = due_turns.saturating_sub(self.turn) / count as u32 * count as u32;
            (self.turn, self.skipped_turns) = (self.turn + skipped, self.skipped_turns + skipped);
            for turn in self.turn..due_turns.min(self.turn + 16) {
                let player = turn as usize % count;
                let (link, Player { owed, last_turn }) =
                    (&mut started.links[player], &mut players[player]);
                let intervals = f64::from(turn - std::mem::replace(last_turn, turn)) / count as f64;
                *owed += f64::from(load.rate) * FLUSH_INTERVAL.as_secs_f64() * intervals;
                while *owed >= 1.0 {
                    let (mut message, due) =
                        ([7; MESSAGE_BYTES], FLUSH_INTERVAL * turn / count as u32);
                    message[..8].copy_from_slice(&(due.as_micros() as u64).to_le_bytes());
                    link.send(&message)?;
                    (*owed, self.sent_count) = (*owed - 1.0, self.sent_count + 1);
                }
                link.flush(now, &mut deliver, &mut |datagram| {
                    *datagram_count += 1;
                    if random.random::<f64>() >= load.loss {
                        crowd.queue(player, |out| out.extend_from_slice(datagram));
                    }
                });
                self.turn = turn + 1;
            }
            let arrived = crowd.exchange()?;
            let now = Instant::now();
            for (player, datagram) in arrived {
                *datagram_count += 1;
                if random.random::<f64>() >= load.loss {
                    started.links[player].receive(now, datagram, &mut deliver)?;
                }
            }
        }
        Ok(())
    }
}
