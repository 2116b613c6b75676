//! Both drivers under shortage, with an echo as the shard.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream, UdpSocket};
use std::num::NonZeroUsize;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Instant;

use muster_engine::{
    self, CloseCause, Cores, Event, Io, IoMode, Mailbox, Options, Path, RingSizes, Running, Shard,
    ShardSockets,
};

use crate::support::live::PATIENCE;
use crate::support::{millis, skips};

/// Small enough that a burst exhausts the buffers and overflows both queues.
const TINY: RingSizes =
    RingSizes { submissions: 2, completions: 4, udp_buffers: 2, tcp_buffers: 2 };
const BACKLOG_BYTES: usize = 32 << 20;

/// Echoes bytes and mail. A datagram `later` is answered by a timer, after the shard has parked.
struct Echo {
    closes: Sender<CloseCause>,
    mail: Mailbox<Path>,
    later: Option<(Instant, Path)>,
}

impl Shard for Echo {
    fn handle(&mut self, io: &mut Io, event: Event) {
        match event {
            Event::Datagram { path, bytes: b"later" } => {
                self.later = Some((io.now + millis(250), path))
            }
            Event::Datagram { path, bytes: b"hold" } => {
                io.datagrams_due_at = Some(io.now + millis(50));
                self.later = io.datagrams_due_at.zip(Some(path));
                io.outbox.push_with(path, |out| out.extend(b"held"));
            }
            Event::Datagram { path, bytes } => {
                _ = io.outbox.push_with(path, |out| out.extend(bytes))
            }
            Event::Received { stream, bytes } => io.streams.write(stream, &[bytes]),
            Event::Finished { stream } => io.streams.close(stream, io.now),
            Event::Closed { cause, .. } => _ = self.closes.send(cause),
            Event::Accepted { .. } | Event::Drained { .. } => {}
        }
    }

    fn turn(&mut self, io: &mut Io) -> Option<Instant> {
        self.mail
            .incoming()
            .read_all(|path, _| _ = io.outbox.push_with(path, |out| out.extend(b"mail")));
        if let Some((_, path)) = self.later.take_if(|(time, _)| *time <= io.now) {
            io.datagrams_due_at = None;
            io.outbox.push_with(path, |out| out.extend(b"timer"));
        }
        self.later.map(|(time, _)| time)
    }
}

struct Rig {
    running: Running,
    tcp: SocketAddr,
    udp: UdpSocket,
    closes: Receiver<CloseCause>,
    mail: Mailbox<Path>,
}

impl Rig {
    fn start(io: IoMode, ring_sizes: RingSizes) -> Self {
        let address = ([127, 0, 0, 1], 0).into();
        let (udp, listeners) = (
            muster_engine::bind_udp(address, 1, None).unwrap().pop(),
            muster_engine::bind_tcp(address, 1).unwrap(),
        );
        let (tcp, client) = (listeners[0].local_addr().unwrap(), UdpSocket::bind(address).unwrap());
        client.connect(udp.as_ref().unwrap().local_addr().unwrap()).unwrap();
        client.set_read_timeout(Some(PATIENCE)).unwrap();
        let cores = Cores::claim(Some(NonZeroUsize::MIN)).unwrap();
        let lane =
            Mailbox::lane(&[cores.wakers()[0].clone(), muster_engine::Waker::new().unwrap()]);
        let ([own, mail], (sender, closes)) = (lane.try_into().unwrap(), channel());
        let shard =
            (ShardSockets { udp, listeners }, |_| Echo { closes: sender, mail: own, later: None });
        let options =
            Options { io, ring_sizes, stream_backlog_bytes: BACKLOG_BYTES, ..Options::default() };
        Self {
            running: muster_engine::start(&cores, options, [shard]).unwrap(),
            tcp,
            udp: client,
            closes,
            mail,
        }
    }

    fn connect(&self) -> TcpStream {
        let socket = TcpStream::connect(self.tcp).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket
    }

    fn receive(&self) -> Vec<u8> {
        let mut buffer = [0; 2000];
        self.udp.recv(&mut buffer).map(|count| buffer[..count].to_vec()).unwrap()
    }

    fn assert_serving(&self) {
        let mut socket = self.connect();
        socket.write_all(b"hello").unwrap();
        let mut echo = [0; 5];
        socket.read_exact(&mut echo).unwrap();
        assert_eq!(&echo, b"hello");
    }
}

#[test]
fn bursts_survive_running_out_of_buffers_and_queue_space() {
    for io in skips::drivers() {
        let mut rig = Rig::start(io, TINY);
        for _ in 0..20 {
            (0..100).for_each(|number| _ = rig.udp.send(&[number]).unwrap());
            assert!((0..100).all(|number| rig.receive() == [number]), "{io}");
        }
        let mut sockets =
            Vec::from_iter((0..50).map(|number| (rig.connect(), vec![number; 20_000])));
        sockets.iter_mut().for_each(|(socket, data)| socket.write_all(data).unwrap());
        for (socket, data) in &mut sockets {
            let mut echo = vec![0; data.len()];
            socket.read_exact(&mut echo).unwrap();
            assert!(echo == *data, "{io}");
        }
        let exhausted = rig.running.stop().get("receive_buffers_exhausted");
        assert_eq!(exhausted > 0, io == IoMode::Uring);
    }
}

#[test]
fn empty_and_oversized_datagrams_do_not_stop_the_socket() {
    for io in skips::drivers() {
        let mut rig = Rig::start(io, RingSizes::default());
        for datagram in [&[][..], &[1; 5000], b"alive"] {
            rig.udp.send(datagram).unwrap();
        }
        assert_eq!(rig.receive(), b"alive");
        assert_eq!(rig.running.stop().get("udp_oversized"), 1, "{io}");
    }
}

/// Nothing is read until all is written, so the kernel's buffers fill and writes come up short.
#[test]
fn short_writes_lose_nothing_and_a_close_delivers_the_rest() {
    let mut data = vec![0; BACKLOG_BYTES / 2];
    fastrand::Rng::with_seed(1).fill(&mut data);
    for io in skips::drivers() {
        let rig = Rig::start(io, RingSizes::default());
        let (mut socket, mut echo) = (rig.connect(), Vec::new());
        socket.write_all(&data).unwrap();
        socket.shutdown(Shutdown::Write).unwrap();
        socket.read_to_end(&mut echo).unwrap();
        assert!(echo == data, "{io}: {} bytes came back", echo.len());
        assert_eq!(rig.closes.recv_timeout(PATIENCE), Ok(CloseCause::Requested));
    }
}

#[test]
fn a_slow_reader_is_cut_off_and_delays_nobody() {
    for io in skips::drivers() {
        let rig = Rig::start(io, RingSizes::default());
        let (mut slow, mut written) = (rig.connect(), 0);
        while slow.write_all(&vec![0; 1 << 20]).is_ok() {
            written += 1 << 20;
            assert!(written < 4 * BACKLOG_BYTES, "{io}");
            rig.assert_serving();
        }
        assert!(written >= BACKLOG_BYTES);
        let mut closes = std::iter::from_fn(|| rig.closes.recv_timeout(PATIENCE).ok());
        assert!(closes.any(|cause| cause == CloseCause::Backlog), "{io}");
    }
}

#[test]
fn a_reset_with_operations_in_flight_closes_each_stream_once() {
    for io in skips::drivers() {
        let mut rig = Rig::start(io, TINY);
        for _ in 0..20 {
            let mut socket = rig.connect();
            socket.write_all(&vec![0; 1 << 20]).unwrap();
            socket.read_exact(&mut [0]).unwrap();
            // Closing with unread data sends a reset.
        }
        assert!((0..20).all(|_| rig.closes.recv_timeout(PATIENCE).is_ok()), "{io}");
        assert!(rig.closes.try_recv().is_err());
        let mut held = rig.connect();
        rig.assert_serving();
        rig.running.stop();
        assert!(matches!(
            held.read(&mut [0]).map_err(|error| error.kind()),
            Ok(0) | Err(ErrorKind::ConnectionReset)
        ));
    }
}

#[test]
fn an_idle_shard_wakes_for_a_timer_a_datagram_a_connection_and_mail() {
    for io in skips::drivers() {
        let mut rig = Rig::start(io, RingSizes::default());
        let path = Path { remote: rig.udp.local_addr().unwrap(), local: None };
        // A second shard's timer tells the test when the first has been idle long enough to park.
        let clock = Rig::start(io, RingSizes::default());
        let idle = || {
            clock.udp.send(b"later").unwrap();
            assert_eq!(clock.receive(), b"timer");
        };
        idle();
        rig.udp.send(b"now").unwrap();
        assert_eq!(rig.receive(), b"now");
        idle();
        rig.assert_serving();
        idle();
        rig.mail.send(0, path);
        rig.mail.flush(Instant::now());
        assert_eq!(rig.receive(), b"mail");
    }
}

#[test]
fn datagrams_that_were_told_to_wait_come_in_order_and_later_ones_wake_the_shard_again() {
    for io in skips::drivers() {
        let rig = Rig::start(io, RingSizes::default());
        for _ in 0..2 {
            rig.udp.send(b"hold").unwrap();
            assert_eq!(rig.receive(), b"held");
            (0..100).for_each(|number| _ = rig.udp.send(&[number]).unwrap());
            let answers = (0..101).map(|_| rig.receive()).filter(|answer| answer != b"timer");
            assert_eq!(Vec::from_iter(answers.flatten()), Vec::from_iter(0..100), "{io}");
        }
    }
}
