//! The cost of each hot part alone, with no kernel in the way.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, criterion_group, criterion_main};
use muster_engine::{Mailbox, Timers, Waker};
use muster_wire::matrix::{
    Channel, Connection, Data, Datagram, Inbox, Limits, Mark, Sequence, SocketId,
};

fn matrix(criterion: &mut Criterion) {
    let now = Instant::now();
    let mut connection = Connection::new(SocketId(1), Sequence(0), Limits::default(), now);
    let (mut inbox, mut datagram, mut reply) = (Inbox::default(), Vec::new(), Vec::new());
    let mut sequence = Sequence(0);
    criterion.bench_function("matrix: parse, deliver and ack 64 bytes", |bencher| {
        bencher.iter(|| {
            datagram.clear();
            datagram.extend_from_slice(&[0, 0, 0, 1]);
            let (channel, mark) = (Channel::Reliable, Mark::ORIGINAL);
            Data { channel, sequence, mark, split: false, payload: &[7; 64] }.write(&mut datagram);
            sequence = sequence.plus(1);
            inbox.clear();
            reply.clear();
            if let Ok(Datagram::Game { packets, .. }) = Datagram::parse(black_box(&datagram)) {
                for packet in packets.flatten() {
                    connection.receive(now, packet, true, &mut inbox);
                }
            }
            assert!(connection.write_datagram(now, &mut reply));
        });
    });
}

fn timers(criterion: &mut Criterion) {
    for waiting in [100, 100_000] {
        let mut now = Instant::now();
        let mut timers = Timers::new(now);
        (1..=waiting).for_each(|key| timers.wake_by(key, now + Duration::from_hours(1_000_000)));
        criterion.bench_function(&format!("timers: one tick beside {waiting} idle"), |bencher| {
            bencher.iter(|| {
                timers.wake_by(0, now);
                now += Duration::from_millis(1);
                assert_eq!(timers.pop_due(now), Some(0));
            });
        });
    }
}

fn mailbox(criterion: &mut Criterion) {
    let (now, wakers) = (Instant::now(), [Waker::new().unwrap(), Waker::new().unwrap()]);
    let mut lane = Mailbox::lane(&wakers);
    criterion.bench_function("mailbox: a batch of 64 messages of 64 bytes", |bencher| {
        bencher.iter(|| {
            (0..64).for_each(|number| lane[0].send_with(1, number, &[&[7; 64]]));
            lane[0].flush(now);
            lane[1].incoming().read_all(|number, bytes| _ = black_box((number, bytes)));
        });
    });
}

criterion_group!(benches, matrix, timers, mailbox);
criterion_main!(benches);
