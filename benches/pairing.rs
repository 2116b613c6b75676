//! How long a pool takes to look at every ticket once, and its longest slice.

use std::hint::black_box;
use std::time::Instant;

use muster::simulator::Synthetic;
use muster_model::pairing::{Entrant, Pool, Shape, Ticket, Tuning};
use muster_model::{TicketId, UserId};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const REPEATS: usize = 3;

type Twist = fn(&mut Ticket);

fn main() {
    let cases: [(&str, u8, u8, Twist); _] = [
        ("1v1", 2, 1, |_| ()),
        ("1v1, equal ratings", 2, 1, |ticket| ticket.players[0].points = 1500.0),
        ("1v1, 8 regions", 2, 1, |ticket| ticket.regions = 1 << (ticket.id.0 % 8)),
        ("1v1, stuck: versions", 2, 1, |ticket| ticket.version = ticket.id.0),
        ("1v1, stuck: ratings", 2, 1, spread_out),
        ("4v4", 2, 4, |_| ()),
        ("4v4, 8 regions", 2, 4, |ticket| ticket.regions = 1 << (ticket.id.0 % 8)),
        ("4v4, stuck: threes", 2, 4, |ticket| ticket.players.resize(3, ticket.players[0])),
        ("4v4, stuck: ratings", 2, 4, spread_out),
        ("4v4, 100 blocks each", 2, 4, block_many),
        ("8v8", 2, 8, |_| ()),
        ("3 teams of 64", 3, 64, |_| ()),
        ("3 of 64, any parties", 3, 64, any_size),
        ("free-for-all of 255", 255, 1, |_| ()),
    ];
    println!(
        "Milliseconds, each slice at its fastest of {REPEATS} runs. A pass removes the matched."
    );
    println!(
        "{:<22} {:>8} {:>8} {:>8} {:>8} {:>14} {:>8}",
        "", "tickets", "matched", "adding", "pass", "longest slice", "hint, us"
    );
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-')).unwrap_or_default();
    for (name, team_count, team_size, twist) in
        cases.into_iter().filter(|case| case.0.contains(&filter))
    {
        let counts: &[u32] = if team_count == 2 { &[10_000, 100_000] } else { &[2000] };
        for &count in counts {
            let shape = Shape { team_count, team_size, team_size_min: team_size };
            let tickets = tickets(count, team_size, twist);
            let runs = (0..REPEATS).map(|_| measure(shape, &tickets));
            let Run { matched, adding, hints, slices } = runs.reduce(Run::fastest).unwrap();
            let pass: f64 = slices.iter().sum();
            let slice = slices.into_iter().fold(0.0, f64::max);
            println!(
                "{name:<22} {count:>8} {matched:>8} {adding:>8.1} {pass:>8.1} {slice:>14.2} {hints:>8.1}"
            );
        }
    }
}

/// Twenty to a version and too far apart, so that every search is made in full and in vain.
fn spread_out(ticket: &mut Ticket) {
    ticket.version = ticket.id.0 / 20;
    let points = (ticket.id.0 % 20 * 300) as f64 - 800.0;
    ticket.players.iter_mut().for_each(|player| player.points = points);
}

fn block_many(ticket: &mut Ticket) {
    ticket.blocked = (0..100).map(|step| UserId(ticket.id.0 as u32 % 97 + step * 101)).collect();
}

fn any_size(ticket: &mut Ticket) {
    ticket.players.resize(1 + ticket.id.0 as usize % 64, ticket.players[0]);
}

fn tickets(count: u32, team_size: u8, twist: Twist) -> Vec<Ticket> {
    let arrivals = Synthetic::of(count, 20.0, 1..=team_size).draw(1).all;
    let mut users = (1..).map(UserId);
    Vec::from_iter((0..count.into()).zip(arrivals).map(|(id, arrival)| {
        let players = arrival.points.into_iter().map(|points| Entrant { user: UserId(0), points });
        let mut ticket = Ticket::new(TicketId(id), players.collect());
        twist(&mut ticket);
        ticket.players.iter_mut().zip(&mut users).for_each(|(player, user)| player.user = user);
        ticket
    }))
}

/// Times are in milliseconds.
struct Run {
    matched: usize,
    adding: f64,
    /// For a thousand.
    hints: f64,
    slices: Vec<f64>,
}

impl Run {
    /// Every run does the same work in each slice, so this leaves out only interruptions.
    fn fastest(self, other: Self) -> Self {
        let slices = self.slices.iter().zip(other.slices).map(|(a, b)| a.min(b)).collect();
        Self {
            adding: self.adding.min(other.adding),
            hints: self.hints.min(other.hints),
            slices,
            ..self
        }
    }
}

fn measure(shape: Shape, tickets: &[Ticket]) -> Run {
    let (now, copies) = (Instant::now(), tickets.to_vec());
    let mut pool = Pool::new(shape, &Tuning::default(), now);
    let adding = time(|| copies.into_iter().for_each(|ticket| pool.add(now, ticket)));
    let hint = |ticket| _ = black_box(pool.would_match(now, ticket));
    let hints = time(|| tickets[..1000].iter().for_each(hint));
    let (mut matches, mut matched, mut slices) = (Vec::new(), 0, Vec::new());
    while pool.deadline().is_some_and(|deadline| deadline <= now) {
        slices.push(time(|| pool.run(now, &mut matches)));
        matched += matches.drain(..).flatten().flatten().count();
    }
    Run { matched, adding, hints, slices }
}

fn time(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}
