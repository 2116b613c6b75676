//! A round trip at light load with `--cpus` and `--busy-poll`, beside a bare tokio echo.
//!
//! Each server is a process with one serving thread on the first CPU. The client spins on the last,
//! so only the server has to wake.

use std::io::ErrorKind;
use std::net::UdpSocket;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use muster::unstable::engine::CpuList;
use muster::unstable::server::Ready;
use muster::unstable::wire::matrix::{Channel, Client, ClientState, Inbox};
use rustix::thread::{CpuSet, sched_setaffinity};

const ROUNDS: usize = 7;
const MESSAGES_PER_ROUND: usize = 1000;
const MESSAGE: [u8; 64] = [7; 64];
const INTERVAL: Duration = Duration::from_millis(1);
const IDLE_TIME: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(5);
const COLUMNS: [&str; 4] = ["p50 us", "p99 us", "CPU %", "idle CPU %"];
/// The peer's name, and the argument that turns this program into it.
const TOKIO: &str = "tokio echo";
const READY_FILE: &str = "ready";

struct Server {
    process: Child,
    ready: Ready,
    _directory: tempfile::TempDir,
}

struct Caller {
    socket: UdpSocket,
    /// An echo needs none.
    matrix: Option<Client>,
}

fn main() {
    let allowed = CpuList::allowed().unwrap();
    let (first, last) = (allowed.iter().min().unwrap(), allowed.iter().max().unwrap());
    assert_ne!(first, last, "this benchmark needs two CPUs");
    if std::env::args().any(|argument| argument == TOKIO) {
        pin(first);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        return runtime.block_on(echo());
    }
    let mut settings = vec![TOKIO.to_owned()];
    for io in ["uring", "epoll"] {
        settings.push(format!("--io {io} --cores 1"));
        let spinning = |micros| format!("--io {io} --cpus {first} --busy-poll {micros}");
        settings.extend([0, 200, 2000].map(spinning));
    }
    let mut results = vec![Vec::new(); settings.len()];
    for _ in 0..ROUNDS {
        for (setting, rounds) in settings.iter().zip(&mut results) {
            let Some(server) = Server::start(setting) else { continue };
            let matrix = (setting != TOKIO).then(|| Client::new(&[], Instant::now()));
            // On a thread of its own, so that later servers do not inherit its CPU.
            rounds.push(std::thread::spawn(move || measure(&server, matrix, last)).join().unwrap());
        }
    }
    println!("median (lowest to highest) of {ROUNDS} alternating rounds: {}", COLUMNS.join(" | "));
    for (setting, rounds) in settings.iter().zip(results) {
        let spread = |column: usize| {
            let mut values = Vec::from_iter(rounds.iter().map(|round| round[column]));
            values.sort_by(f64::total_cmp);
            let [low, median, high] = [0, ROUNDS / 2, ROUNDS - 1].map(|index| values[index]);
            format!(" | {median:.2} ({low:.2} to {high:.2})")
        };
        match rounds.len() {
            ROUNDS => println!("{setting:37}{}", String::from_iter((0..COLUMNS.len()).map(spread))),
            _ => println!("{setting:37} | this host refuses it"),
        }
    }
}

fn pin(cpu: usize) {
    let mut set = CpuSet::new();
    set.set(cpu);
    sched_setaffinity(None, &set).unwrap();
}

async fn echo() {
    let socket = tokio::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let listeners = [("matrix".to_owned(), socket.local_addr().unwrap())].into();
    let ready = Ready { pid: std::process::id(), io: "tokio".to_owned(), cores: 1, listeners };
    ready.write(READY_FILE.as_ref()).unwrap();
    let mut buffer = [0; 1500];
    loop {
        let (count, peer) = socket.recv_from(&mut buffer).await.unwrap();
        socket.send_to(&buffer[..count], peer).await.unwrap();
    }
}

fn measure(server: &Server, matrix: Option<Client>, cpu: usize) -> [f64; COLUMNS.len()] {
    pin(cpu);
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.connect(server.ready.listeners["matrix"]).unwrap();
    socket.set_nonblocking(true).unwrap();
    let mut caller = Caller { socket, matrix };
    let is_arriving = |client: &Client| !matches!(client.state(), ClientState::Welcomed { .. });
    while caller.matrix.as_ref().is_some_and(is_arriving) {
        caller.exchange();
    }
    let mut times = Vec::with_capacity(MESSAGES_PER_ROUND);
    let busy = server.cpu_percent_during(|| {
        for _ in 0..MESSAGES_PER_ROUND {
            let next = Instant::now() + INTERVAL;
            if let Some(client) = &mut caller.matrix {
                client.send(Channel::Reliable, &MESSAGE).unwrap();
            }
            times.push(caller.exchange());
            while Instant::now() < next {}
        }
    });
    times.sort();
    let micros = |percent: usize| times[times.len() * percent / 100].as_secs_f64() * 1e6;
    // The last spin is not idleness.
    sleep(10 * INTERVAL);
    [micros(50), micros(99), busy, server.cpu_percent_during(|| sleep(IDLE_TIME))]
}

impl Caller {
    /// Sends what is due, and returns how long the answer took.
    fn exchange(&mut self) -> Duration {
        // A leftover must not pass for the answer.
        while self.receive().is_some() {}
        let datagrams = match &mut self.matrix {
            None => vec![MESSAGE.to_vec()],
            Some(client) => Vec::from_iter(std::iter::from_fn(|| {
                let mut datagram = Vec::new();
                client.write_datagram(Instant::now(), &mut datagram).then_some(datagram)
            })),
        };
        let began = Instant::now();
        for datagram in &datagrams {
            self.socket.send(datagram).unwrap();
        }
        loop {
            if let Some(arrived) = self.receive() {
                return arrived - began;
            }
            assert!(began.elapsed() < PATIENCE, "a datagram went unanswered");
        }
    }

    /// When a datagram was read, if one was waiting.
    fn receive(&mut self) -> Option<Instant> {
        let mut buffer = [0; 1500];
        let count = match self.socket.recv(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return None,
            count => count.unwrap(),
        };
        let arrived = Instant::now();
        if let Some(client) = &mut self.matrix {
            client.receive(arrived, &buffer[..count], &mut Inbox::default()).unwrap();
        }
        Some(arrived)
    }
}

impl Server {
    fn start(setting: &str) -> Option<Self> {
        let directory = tempfile::tempdir().unwrap();
        let mut command;
        if setting == TOKIO {
            command = Command::new(std::env::current_exe().unwrap());
            command.arg(TOKIO);
        } else {
            command = Command::new(env!("CARGO_BIN_EXE_muster"));
            command.args(["serve", "--ephemeral-ports", "--ready-file", READY_FILE]);
            command.args(setting.split(' '));
        }
        let mut process = command.current_dir(&directory).stderr(Stdio::null()).spawn().unwrap();
        while process.try_wait().unwrap().is_none() {
            if let Ok(text) = std::fs::read(directory.path().join(READY_FILE)) {
                let ready = serde_json::from_slice(&text).unwrap();
                return Some(Self { process, ready, _directory: directory });
            }
            sleep(INTERVAL);
        }
        None
    }

    fn cpu_percent_during(&self, work: impl FnOnce()) -> f64 {
        let cpu_time = || {
            let threads = std::fs::read_dir(format!("/proc/{}/task", self.ready.pid)).unwrap();
            let nanos = threads.flatten().filter_map(|thread| {
                let text = std::fs::read_to_string(thread.path().join("schedstat")).ok()?;
                text.split(' ').next()?.parse::<u64>().ok()
            });
            Duration::from_nanos(nanos.sum())
        };
        let (before, began) = (cpu_time(), Instant::now());
        work();
        100.0 * cpu_time().saturating_sub(before).div_duration_f64(began.elapsed())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}
