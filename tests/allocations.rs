//! Counts heap allocations. It has its own binary, because the count is for the whole process.

#[path = "suite/support/live.rs"]
#[expect(dead_code, reason = "the suite uses the rest")]
mod live;
#[path = "suite/support/namespaces.rs"]
#[expect(dead_code, reason = "the suite uses the rest")]
mod namespaces;
#[path = "suite/support/skips.rs"]
#[expect(dead_code, reason = "this binary needs no shared data")]
mod skips;

use std::alloc::System;

use live::{Launcher, LiveLobby, LiveMatrix, LiveServer};
use muster::matrix::Channel;
use namespaces::Hosts;
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const EXCHANGES: usize = 1000;

/// One test covers all cases, since tests would run at the same time and share the count.
#[test]
fn relaying_a_message_allocates_nothing_in_the_steady_state() {
    for io in skips::drivers() {
        assert_steady(&Launcher { io, ..Launcher::default() }.start());

        let Some(hosts) = Hosts::new(2) else { continue };
        let (bind, xdp) = ([192, 0, 2, 10].into(), Some("eth0".to_owned()));
        let server =
            hosts.server.enter(|| Launcher { io, bind, xdp, ..Launcher::default() }.start());
        hosts.client.enter(|| assert_steady(&server));
        assert!(server.server.stop().get("xdp_sent") > 5 * EXCHANGES as u64, "{io}");
    }
}

/// Buffers grow to fit the largest batch that they meet, which depends on timing. So the steady
/// state is the first long stretch with no allocation; one per packet would never give one.
fn assert_steady(server: &LiveServer) {
    let mut lobbies = ["ada", "bob"].map(|name| LiveLobby::sign_in(server, name));
    let [mut ada, mut bob] =
        LiveLobby::play(&mut lobbies).map(|key| LiveMatrix::join(server, &key));
    ada.wait_for(|message| message.ends_with(b"bob"));

    let mut allocations_in_a_stretch = || {
        let region = Region::new(ALLOCATOR);
        for number in 0..EXCHANGES {
            let channel = [Channel::Reliable, Channel::Unreliable][number % 2];
            ada.send(channel, b"\0\0ping");
            bob.wait_for(|message| message.ends_with(b"ping"));
            bob.send(channel, b"\0\0pong");
            ada.wait_for(|message| message.ends_with(b"pong"));
        }
        region.change().allocations + region.change().reallocations
    };
    let stretches = [(); 5].map(|()| allocations_in_a_stretch());
    assert!(stretches.contains(&0), "{}: {stretches:?}", server.server.ready.io);
}
