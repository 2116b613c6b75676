//! Measures a round trip at light load, beside a bare tokio echo. The client spins, so only the
//! server has to wake.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use muster_wire::matrix::{Channel, Inbox};

use crate::process::{Muster, Process, TIMEOUT, announce};
use crate::table::{self, ROUNDS};
use crate::udp::Crowd;

pub const TOKIO_ECHO: &str = "tokio echo";
const MESSAGES_PER_ROUND: usize = 1000;
const MESSAGE: [u8; 64] = [7; 64];
const INTERVAL: Duration = Duration::from_millis(1);
const IDLE_TIME: Duration = Duration::from_millis(250);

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

pub fn compare() -> Result<()> {
    let spinning =
        |muster: Muster| [Some(muster.with("--busy-poll 2000")), Some(muster)].into_iter().rev();
    let mut all =
        Vec::from_iter([None].into_iter().chain(Muster::all().into_iter().flat_map(spinning)));
    // Each server is started for its own round, since one that spins would disturb the others.
    let results = table::alternate(ROUNDS, &mut all, |muster| match muster {
        Some(muster) => measure(&muster.start("")?, true),
        None => measure(&Process::peer(TOKIO_ECHO)?, false),
    })?;
    table::head("| p50, µs | p99, µs | Share of one core, % | When idle, %");
    for (muster, [p50, p99, busy, idle]) in all.iter().zip(results) {
        println!(
            "| {} | {p50} | {p99} | {busy} | {idle} |",
            muster.as_ref().map_or(TOKIO_ECHO, |own| &own.name)
        );
    }
    Ok(())
}

fn measure(server: &Process, is_matrix: bool) -> Result<[f64; 4]> {
    let mut crowd = Crowd::new(server.listener("matrix")?)?;
    let mut client = crowd.connect(is_matrix.into())?.pop().map(|(client, _)| client);
    let (start, mut times) = (server.usage()?, Vec::new());
    for _ in 0..MESSAGES_PER_ROUND {
        let next = Instant::now() + INTERVAL;
        match &mut client {
            Some(client) => {
                client.send(Channel::Reliable, &MESSAGE)?;
                while crowd.queue(0, |out| _ = client.write_datagram(Instant::now(), out)) {}
            }
            None => _ = crowd.queue(0, |out| out.extend(MESSAGE)),
        }
        let (began, mut time) = (Instant::now(), None);
        // Reading until the next send keeps a late datagram from being taken for the next answer.
        while time.is_none() || Instant::now() < next {
            for (_, bytes) in crowd.exchange()? {
                time.get_or_insert_with(|| began.elapsed());
                client
                    .as_mut()
                    .map(|client| client.receive(Instant::now(), bytes, &mut Inbox::default()))
                    .transpose()?;
            }
            ensure!(began.elapsed() < TIMEOUT, "a datagram went unanswered");
        }
        times.extend(time);
    }
    let busy = server.usage()?.load_since(start);
    // Lets a busy-polling server stop spinning before its idle CPU is measured.
    sleep(10 * INTERVAL);
    let start = server.usage()?;
    sleep(IDLE_TIME);
    times.sort();
    let micros = |percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1e6;
    Ok([micros(50), micros(99), 100.0 * busy, 100.0 * server.usage()?.load_since(start)])
}
