//! Server CPU for a reliable message received and acked, beside bare echoes, in one run.
//!
//! Each server has one thread on the first CPU, and the client runs on the last. Every connection
//! has its own source address and at most one message under way, so each datagram gets one ack.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use muster::unstable::engine::{
    self, Cores, Event, Io, IoMode, Options, Outbox, Path, ReceiveBatch, RingSizes, SendBatch,
    Shard, ShardSockets,
};
use muster::unstable::server::{Config, Launch, Server};
use muster::unstable::wire::matrix::{
    Channel, Client, ClientState, Data, Datagram, Handshake, Inbox, Mark, Sequence,
};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const CONNECTIONS: usize = 1000;
const UNDER_WAY: usize = 128;
const MESSAGES_PER_ROUND: usize = 100_000;
const ROUNDS: usize = 11;
const LOOPBACK: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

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

struct Contender {
    name: String,
    address: SocketAddr,
    threads: Vec<PathBuf>,
    /// The socket ID and next number of each connection.
    connections: Vec<(u32, Sequence)>,
    micros_per_message: Vec<f64>,
}

struct Generator {
    socket: UdpSocket,
    outbox: Outbox,
    to_send: SendBatch,
    received: ReceiveBatch,
}

fn main() {
    let allowed = sched_getaffinity(None).unwrap();
    let cpus = Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu)));
    let mut generator = Generator::new();
    let (mut contenders, directory) = (Vec::new(), tempfile::tempdir().unwrap());
    for io in [IoMode::Uring, IoMode::Epoll] {
        let Some(echo) = Contender::start(format!("bare echo, {io}"), || start_echo(io)) else {
            println!("skipping {io}, which this host refuses");
            continue;
        };
        let mut muster = Contender::start(format!("Muster, {io}"), || {
            start_muster(io, &directory.path().join(io.to_string()))
        })
        .unwrap();
        muster.connections =
            (0..CONNECTIONS).map(|index| generator.log_in(muster.address, index)).collect();
        contenders.extend([echo, muster]);
    }
    contenders
        .extend(Contender::start("bare recvmmsg echo".into(), || Some(start_recvmmsg(cpus[0]))));
    pin(cpus[cpus.len() - 1]);

    for _ in 0..ROUNDS {
        for contender in &mut contenders {
            let before = contender.cpu_nanos();
            generator.run_round(contender);
            let nanos = contender.cpu_nanos() - before;
            contender.micros_per_message.push(nanos as f64 / 1000.0 / MESSAGES_PER_ROUND as f64);
        }
    }
    println!("median (lowest to highest) of {ROUNDS} alternating rounds");
    for contender in &contenders {
        println!(
            "{:20} {} us of CPU per message",
            contender.name,
            spread(&contender.micros_per_message)
        );
    }
    for [echo, muster] in contenders.as_chunks().0 {
        let rounds = muster.micros_per_message.iter().zip(&echo.micros_per_message);
        let ratios = Vec::from_iter(rounds.map(|(muster, echo)| muster / echo));
        println!("{:20} {} times its bare echo", muster.name, spread(&ratios));
    }
}

fn spread(values: &[f64]) -> String {
    let mut values = values.to_vec();
    values.sort_by(f64::total_cmp);
    format!("{:.2} ({:.2} to {:.2})", values[values.len() / 2], values[0], values[values.len() - 1])
}

fn pin(cpu: usize) {
    let mut set = CpuSet::new();
    set.set(cpu);
    sched_setaffinity(None, &set).unwrap();
}

fn start_echo(io: IoMode) -> Option<SocketAddr> {
    let udp = engine::bind_udp(LOOPBACK, 1, None).unwrap().remove(0);
    let address = udp.local_addr().unwrap();
    let shard = (ShardSockets { udp: Some(udp), listeners: Vec::new() }, |_| Echo);
    let cores = Cores::claim(Some(NonZeroUsize::MIN)).unwrap();
    std::mem::forget(engine::start(&cores, Options { io, ..Options::default() }, [shard]).ok()?);
    Some(address)
}

fn start_muster(io: IoMode, data_dir: &std::path::Path) -> Option<SocketAddr> {
    let launch = Launch {
        config_file: None,
        data_dir: data_dir.to_owned(),
        bind: LOOPBACK.ip(),
        cores: Some(NonZeroUsize::MIN),
        cpus: None,
        busy_poll: Duration::ZERO,
        io,
        ephemeral_ports: true,
        ring_sizes: RingSizes::default(),
    };
    let server = Box::leak(Box::new(Server::start(&Config::default(), &launch).unwrap()));
    server.ready.listeners.get("matrix").copied()
}

fn start_recvmmsg(cpu: usize) -> SocketAddr {
    let socket = engine::bind_udp(LOOPBACK, 1, None).unwrap().remove(0);
    socket.set_nonblocking(false).unwrap();
    let address = socket.local_addr().unwrap();
    std::thread::spawn(move || {
        pin(cpu);
        let (mut received, mut outbox) = (ReceiveBatch::default(), Outbox::default());
        let mut to_send = SendBatch::default();
        while received.receive(&socket).is_ok() {
            for (path, bytes) in received.datagrams().flatten() {
                outbox.push_with(path, |out| out.extend_from_slice(bytes));
            }
            to_send.send(&socket, &mut outbox);
        }
    });
    address
}

impl Contender {
    /// Its CPU time is that of the threads that `start` creates.
    fn start(name: String, start: impl FnOnce() -> Option<SocketAddr>) -> Option<Self> {
        let threads = || {
            let entries = std::fs::read_dir("/proc/self/task").unwrap();
            BTreeSet::from_iter(entries.map(|entry| entry.unwrap().path()))
        };
        let before = threads();
        let address = start()?;
        let threads = threads().difference(&before).cloned().collect();
        let connections = vec![(1, Sequence(0)); CONNECTIONS];
        Some(Self { name, address, threads, connections, micros_per_message: Vec::new() })
    }

    fn cpu_nanos(&self) -> u64 {
        let nanos = |thread: &PathBuf| {
            let text = std::fs::read_to_string(thread.join("schedstat")).ok()?;
            text.split(' ').next()?.parse::<u64>().ok()
        };
        self.threads.iter().filter_map(nanos).sum()
    }
}

impl Generator {
    fn new() -> Self {
        let socket =
            engine::bind_udp((Ipv4Addr::UNSPECIFIED, 0).into(), 1, None).unwrap().remove(0);
        socket.set_nonblocking(false).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(5))).unwrap();
        let (outbox, to_send, received) = Default::default();
        Self { socket, outbox, to_send, received }
    }

    fn path(server: SocketAddr, connection: usize) -> Path {
        Path {
            remote: server,
            local: Some(Ipv4Addr::from_bits(0x7F01_0000 + connection as u32).into()),
        }
    }

    /// Sends the outbox and waits for at least one datagram.
    fn exchange(&mut self) -> impl Iterator<Item = &[u8]> {
        assert_eq!(self.to_send.send(&self.socket, &mut self.outbox), 0);
        self.received.receive(&self.socket).unwrap();
        assert!(self.received.datagrams().next().is_some(), "a datagram went unanswered");
        self.received.datagrams().flatten().map(|(_, bytes)| bytes)
    }

    fn log_in(&mut self, server: SocketAddr, connection: usize) -> (u32, Sequence) {
        let now = Instant::now();
        let (mut client, mut first_number) = (Client::new(&[], now), Sequence(0));
        let path = Self::path(server, connection);
        loop {
            while self.outbox.push_with(path, |out| _ = client.write_datagram(now, out)) {}
            if let ClientState::Welcomed { .. } = client.state() {
                return (client.connection().unwrap().id().0, first_number);
            }
            for bytes in self.exchange() {
                if let Ok(Datagram::Handshake(Handshake::Hugg { start, .. })) =
                    Datagram::parse(bytes)
                {
                    first_number = start;
                }
                client.receive(now, bytes, &mut Inbox::default()).unwrap();
            }
        }
    }

    fn run_round(&mut self, contender: &mut Contender) {
        let (mut sent, mut answered) = (0, 0);
        while answered < MESSAGES_PER_ROUND {
            while sent < MESSAGES_PER_ROUND.min(answered + UNDER_WAY) {
                let (id, next) = &mut contender.connections[sent % CONNECTIONS];
                let sequence = std::mem::replace(next, next.plus(1));
                self.outbox.push_with(Self::path(contender.address, sent % CONNECTIONS), |out| {
                    out.extend_from_slice(&id.to_be_bytes());
                    let (channel, mark) = (Channel::Reliable, Mark::ORIGINAL);
                    Data { channel, sequence, mark, split: false, payload: &[7; 64] }.write(out);
                });
                sent += 1;
            }
            answered += self.exchange().count();
        }
    }
}
