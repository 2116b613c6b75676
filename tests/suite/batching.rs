//! Output that waits under load, to share datagrams and writes.

use std::time::{Duration, Instant};

use muster::matrix::Channel::Unreliable;
use muster_engine::{Event, Io, Shard, Simulation, Waker};

use crate::support::millis;
use crate::support::simulated::Simulated;

/// One member of four sends `count` messages each millisecond. Returns the most milliseconds that the
/// server added to any, and in how many of the last 60 some arrived.
fn relay(config: &str, count: usize) -> (u8, usize) {
    let (config, names) =
        (format!("[rooms]\nbytes_per_second = 1_000_000_000\n{config}"), ["a", "b", "c", "d"]);
    let mut simulated = Simulated::seeded(&config, &names);
    let lines = names.map(|name| simulated.log_in_by_token(name));
    simulated.network.host = simulated.host;
    let [sender, receiver, ..] = simulated.make_match(lines).map(|ticket| simulated.enter(&ticket));
    simulated.heard(receiver);
    let (mut delay_max, mut arrivals) = (0, 0);
    for milli in 1..=250 {
        (0..count).for_each(|_| simulated.say(sender, Unreliable, &[0, 0, milli - 1]));
        simulated.wait(millis(1));
        let received = std::mem::take(&mut simulated.network.gamers[receiver].received);
        // The network takes 20 ms.
        let delays = received.iter().map(|(_, message)| milli - message[2] - 20);
        delay_max = delays.fold(delay_max, u8::max);
        arrivals += usize::from(milli > 190 && !received.is_empty());
    }
    (delay_max, arrivals)
}

#[test]
fn relayed_messages_wait_only_under_load_and_then_6_ms_at_most() {
    assert_eq!(relay("", 13), (0, 60), "39,000 deliveries a second");
    let (delay, arrivals) = relay("", 60);
    assert!((5..=6).contains(&delay) && arrivals == 10, "{delay} {arrivals}");
    assert_eq!(relay("flush_millis = 0", 60), (0, 60));
}

/// Sends each byte back: `!` at once, and others batched. `.` closes.
struct BatchingEcho;

impl Shard for BatchingEcho {
    fn handle(&mut self, io: &mut Io, event: Event) {
        let Event::Received { stream, bytes } = event else { return };
        for byte in bytes.chunks(1) {
            match byte {
                b"!" => io.streams.write(stream, &[byte]),
                b"." => io.streams.close(stream, io.now),
                _ => io.streams.write_batched(stream, &[byte]),
            }
        }
    }

    fn turn(&mut self, _: &mut Io) -> Option<Instant> {
        None
    }
}

#[test]
fn batched_writes_wait_only_under_load_and_leave_with_any_other_write_or_a_close() {
    let mut server = Simulation::new(Instant::now(), [(BatchingEcho, Waker::new().unwrap())]);
    let address = ([192, 0, 2, 1], 1).into();
    let line = server.connect(0, 0, address, address);
    let mut answer = |sent: &[u8], wait: Duration| {
        sent.chunks(5000).for_each(|bytes| server.write(line, bytes));
        server.advance(wait);
        server.read(line)
    };
    assert_eq!(answer(&[b'x'; 2500], Duration::ZERO).len(), 2500);
    answer(b"", millis(100));
    assert_eq!(answer(b"a", millis(17)), b"");
    assert_eq!(answer(b"b", millis(1)), b"ab");
    assert_eq!(answer(b"c!", Duration::ZERO), b"c!");
    answer(b"", millis(1000));
    assert_eq!(answer(b"d", Duration::ZERO), b"d");
    answer(&[b'x'; 2500], millis(100));
    assert_eq!([answer(b"e", Duration::ZERO), answer(b".", Duration::ZERO)], [&b""[..], b"e"]);
}
