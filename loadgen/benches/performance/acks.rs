//! Measures the CPU to receive and ack a reliable message, beside a bare echo on the same driver.
//!
//! Every connection has at most one message in flight, so each datagram gets its own ack. The
//! players are in duels and write to their own team, so a room takes each message and sends none.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use muster_engine::{Cores, Event, Io, IoMode, Options, Shard, ShardSockets};
use muster_wire::matrix::{Channel, ClientState, Data, Mark, Sequence};
use muster_wire::room::{Audience, Notice};

use crate::lobby::{Player, fill_rooms, room_queue};
use crate::process::{Muster, Process, TIMEOUT, announce};
use crate::table;
use crate::udp::{Connected, Crowd};

pub const URING_ECHO: &str = "Bare echo, uring";
pub const EPOLL_ECHO: &str = "Bare echo, epoll";
const CONNECTIONS: usize = 1000;
const UNDER_WAY: usize = 128;
const MESSAGES_PER_ROUND: usize = 10_000;
/// Rounds are short and many, since the machine's speed drifts.
const ROUNDS: usize = 101;

struct Echo;

impl Shard for Echo {
    fn handle(&mut self, io: &mut Io, event: Event) {
        if let Event::Datagram { path, bytes } = event {
            io.outbox.push_with(path, |out| out.extend_from_slice(bytes));
        }
    }

    fn turn(&mut self, _: &mut Io) -> Option<Instant> {
        None
    }
}

pub fn serve_uring_echo() -> Result<()> {
    serve_echo(IoMode::Uring)
}

pub fn serve_epoll_echo() -> Result<()> {
    serve_echo(IoMode::Epoll)
}

fn serve_echo(io: IoMode) -> Result<()> {
    let udp = muster_engine::bind_udp(([127, 0, 0, 1], 0).into(), 1, None)?.remove(0);
    let address = udp.local_addr()?;
    let shard = (ShardSockets { udp: Some(udp), listeners: Vec::new() }, |_| Echo);
    let _running =
        muster_engine::start(&Cores::claim(None)?, Options { io, ..Options::default() }, [shard])?;
    announce(address)?;
    loop {
        std::thread::park();
    }
}

struct Contender {
    server: Process,
    /// The name of the contender that it is compared with.
    reference: String,
    crowd: Crowd,
    members: Vec<Member>,
    _lobby: Vec<Player>,
}

#[derive(Clone)]
struct Member {
    socket_id: u32,
    next: Sequence,
    team: u8,
}

impl Member {
    fn of(Connected { client, start, inbox }: Connected) -> Option<Self> {
        let own_team = |(_, message)| match (Notice::parse(message)?, client.state()) {
            (Notice::Joined { team, player_id, .. }, ClientState::Welcomed { player_id: own }) => {
                (u64::from(player_id) == own).then_some(team)
            }
            _ => None,
        };
        let team = inbox.messages().find_map(own_team)?;
        Some(Self { socket_id: client.connection()?.id().0, next: start, team })
    }
}

pub fn compare() -> Result<()> {
    let (musters, mut all) = (Muster::all(), Vec::<Contender>::new());
    let config = room_queue(2) + "rooms.bytes_per_second = 100_000_000";
    let mut add = |server: Process, reference: &str, is_echo: bool| {
        let mut crowd = Crowd::new(server.listener("matrix")?)?;
        let (mut members, mut lobby): (Vec<_>, _) =
            (vec![Member { socket_id: 1, next: Sequence(0), team: 0 }; CONNECTIONS], Vec::new());
        if !is_echo {
            let tickets: Vec<_>;
            (lobby, tickets) = fill_rooms(&server, CONNECTIONS)?;
            let seated = crowd
                .connect(&Vec::from_iter(tickets.iter().map(|one| &one.key)))?
                .into_iter()
                .map(Member::of);
            members = seated.collect::<Option<_>>().context("a player has no seat")?;
        }
        let reference = reference.to_owned();
        all.push(Contender { server, reference, crowd, members, _lobby: lobby });
        anyhow::Ok(())
    };
    for muster in &musters {
        let echo = format!("Bare echo, {}", muster.io);
        if muster.name.starts_with("Muster") {
            add(Process::peer(&echo)?, &echo, true)?;
        }
        add(muster.start(&config)?, &echo, false)?;
    }
    add(musters[0].with("--cores 2").start(&config)?, &musters[0].name, false)?;

    let costs = table::alternate(ROUNDS, &mut all, |one| Ok([one.run_round()?]))?;
    let cost_of =
        |name: &str| &costs[all.iter().position(|one| one.server.name == name).unwrap()][0];
    table::head("| CPU per message, µs | Ratio | To");
    for (Contender { server: Process { name, .. }, reference, .. }, [cost]) in
        all.iter().zip(&costs)
    {
        match name == reference {
            true => println!("| {name} | {cost} | | |"),
            false => {
                println!("| {name} | {cost} | {} | {reference} |", cost.over(cost_of(reference)))
            }
        }
    }
    table::compare_drivers(all.iter().zip(costs).map(|(one, [cost])| (&one.server.name, cost)));
    Ok(())
}

impl Contender {
    fn run_round(&mut self) -> Result<f64> {
        let (mut sent, mut answered, began) = (0, 0, Instant::now());
        self.server.cost(|| {
            while answered < MESSAGES_PER_ROUND {
                while sent < MESSAGES_PER_ROUND.min(answered + UNDER_WAY) {
                    let Member { socket_id, next, team } = &mut self.members[sent % CONNECTIONS];
                    let mut payload = [7; 64];
                    payload[..2].copy_from_slice(&Audience::Team(*team).header());
                    let sequence = std::mem::replace(next, next.plus(1));
                    self.crowd.queue(sent % CONNECTIONS, |out| {
                        out.extend_from_slice(&socket_id.to_be_bytes());
                        let (channel, mark) = (Channel::Reliable, Mark::ORIGINAL);
                        Data { channel, sequence, mark, split: false, payload: &payload }
                            .write(out);
                    });
                    sent += 1;
                }
                answered += self.crowd.exchange()?.count();
                ensure!(began.elapsed() < TIMEOUT, "a datagram went unanswered");
            }
            Ok(answered)
        })
    }
}
