use std::time::Instant;

use muster_engine::{Mailbox, Waker};

fn lane<const N: usize>() -> [Mailbox<u32>; N] {
    Mailbox::lane(&[(); N].map(|()| Waker::new().unwrap())).try_into().unwrap()
}

#[test]
fn a_full_queue_delays_and_congests_but_loses_nothing() {
    let now = Instant::now();
    let [mut sender, receiver] = lane();
    let mut sent = 0;
    while !sender.is_congested(1) {
        sender.send_with(1, sent, &[&sent.to_le_bytes(), &[0; 1000]]);
        sent += 1;
        assert_eq!(sender.flush(now).is_some(), sent > 32);
        assert_eq!(sender.full_count(), u64::from(sent).saturating_sub(32));
    }
    let mut received = Vec::new();
    for _ in 0..2 {
        receiver.incoming().read_all(|number, bytes| {
            assert_eq!((&bytes[..4], bytes.len()), (&number.to_le_bytes()[..], 1004));
            received.push(number);
        });
        assert_eq!(sender.flush(now), None);
    }
    assert_eq!(received, Vec::from_iter(0..sent));
    assert!(!sender.has_congestion());
}

#[test]
fn each_senders_order_holds_across_threads() {
    const COUNT: u32 = 20_000;
    let [receiver, senders @ ..] = lane::<3>();
    std::thread::scope(|scope| {
        for mut sender in senders {
            scope.spawn(move || {
                for number in 0..COUNT {
                    sender.send_with(0, number, &[&[sender.shard() as u8]]);
                    while sender.flush(Instant::now()).is_some() {
                        std::thread::yield_now();
                    }
                }
            });
        }
        let mut next = [COUNT, 0, 0];
        while next != [COUNT; 3] {
            receiver.incoming().read_all(|number, from| {
                assert_eq!(number, next[usize::from(from[0])]);
                next[usize::from(from[0])] += 1;
            });
            std::thread::yield_now();
        }
    });
}
