//! Measures a round trip at light load, beside a bare tokio echo. The client spins, so only the
//! server has to wake.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use muster_wire::matrix::{Channel, Client, Inbox};

use crate::process::{Muster, Process, TIMEOUT, announce};
use crate::table;
use crate::udp::Crowd;

pub const TOKIO_ECHO: &str = "tokio echo";
/// Rounds are short and many, since the machine's speed drifts.
const ROUNDS: usize = 51;
const MESSAGES_PER_ROUND: usize = 300;
const MESSAGES_TO_WARM_UP: usize = 10;
const MESSAGE: [u8; 64] = [7; 64];
const INTERVAL: Duration = Duration::from_millis(1);

pub fn serve_tokio_echo() -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_io().build()?.block_on(async {
        let (socket, mut buffer) = (tokio::net::UdpSocket::bind("127.0.0.1:0").await?, [0; 1500]);
        announce(socket.local_addr()?)?;
        loop {
            let (count, peer) = socket.recv_from(&mut buffer).await?;
            socket.send_to(&buffer[..count], peer).await?;
        }
    })
}

struct Contender {
    server: Process,
    crowd: Crowd,
    /// `None` for an echo.
    client: Option<Client>,
}

pub fn compare() -> Result<()> {
    let (musters, mut all) =
        (Muster::all(), vec![Contender::new(Process::peer(TOKIO_ECHO)?, false)?]);
    for muster in &musters {
        if muster.name.starts_with("Muster") {
            all.push(Contender::new(Process::peer(&format!("Bare echo, {}", muster.io))?, false)?);
        }
        all.push(Contender::new(muster.start("")?, true)?);
    }
    all.push(Contender::new(musters[0].with("--busy-poll 2000").start("")?, true)?);
    let results = table::alternate(ROUNDS, &mut all, Contender::run_round)?;
    table::head("| p50, µs | Times tokio | p99, µs | Times tokio | Share of one core, %");
    for (Contender { server, .. }, [p50, p99, share]) in all.iter().zip(&results) {
        let ratios = [p50.over(&results[0][0]), p99.over(&results[0][1])];
        println!("| {} | {p50} | {} | {p99} | {} | {share} |", server.name, ratios[0], ratios[1]);
    }
    Ok(())
}

impl Contender {
    fn new(server: Process, is_matrix: bool) -> Result<Self> {
        let mut crowd = Crowd::new(server.listener("matrix")?)?;
        let connected = crowd.connect(&[""][..is_matrix.into()])?.pop();
        Ok(Self { server, crowd, client: connected.map(|connected| connected.client) })
    }

    /// Returns the p50 and p99 in microseconds, and the server's share of its CPU in percent.
    fn run_round(&mut self) -> Result<[f64; 3]> {
        // The server has been idle, so the first answers are not those of a steady load.
        (0..MESSAGES_TO_WARM_UP).try_for_each(|_| self.time_message().map(drop))?;
        let start = self.server.usage()?;
        let mut times =
            Result::<Vec<_>>::from_iter((0..MESSAGES_PER_ROUND).map(|_| self.time_message()))?;
        let share = self.server.usage()?.load_since(start);
        times.sort();
        let micros = |percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1e6;
        Ok([micros(50), micros(99), 100.0 * share])
    }

    fn time_message(&mut self) -> Result<Duration> {
        let (Self { crowd, client, .. }, next) = (self, Instant::now() + INTERVAL);
        match client {
            Some(client) => {
                client.send(Channel::Reliable, &MESSAGE)?;
                while crowd.queue(0, |out| _ = client.write_datagram(Instant::now(), out)) {}
            }
            None => _ = crowd.queue(0, |out| out.extend(MESSAGE)),
        }
        let (began, mut time) = (Instant::now(), None);
        // Reading until the next send keeps a late datagram from being taken for the next answer.
        loop {
            for (_, bytes) in crowd.exchange()? {
                time.get_or_insert_with(|| began.elapsed());
                if let Some(client) = client {
                    client.receive(Instant::now(), bytes, &mut Inbox::default())?;
                }
            }
            match time {
                Some(time) if Instant::now() >= next => return Ok(time),
                _ => ensure!(began.elapsed() < TIMEOUT, "a datagram went unanswered"),
            }
        }
    }
}
