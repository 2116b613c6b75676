//! `limits.buffer_megabytes`

use muster::matrix::Departure;
use muster_wire::matrix::{Channel, ClientState};

use crate::support::millis;
use crate::support::simulated::Simulated;

const CONFIG: &str = "limits.buffer_megabytes = 1";

#[test]
fn the_streams_that_hold_most_are_cut_off_and_the_rest_go_on() {
    let unfinished_request = "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 99999\r\n\r\n";
    for (listener, start) in [(0, ""), (4, unfinished_request)] {
        let mut simulated = Simulated::seeded(CONFIG, &["ada"]);
        let ada = simulated.log_in_by_token("ada");
        simulated.settle_in([ada]);
        simulated.server.write(ada, b"PI");
        let hoarders = [(); 80].map(|()| simulated.connect_to(listener));
        hoarders.iter().for_each(|&line| {
            simulated.server.write(line, &[start.as_bytes(), &[b'a'; 60_000]].concat())
        });
        let open_count = hoarders.iter().filter(|&&line| !simulated.server.is_closed(line)).count();
        assert!((20..40).contains(&open_count), "{open_count}");
        assert_eq!(simulated.ask(ada, "NG"), ["PONG"]);
    }
}

#[test]
fn so_are_matrix_connections() {
    let mut simulated = Simulated::new(CONFIG);
    let gamers = [(); 60].map(|()| simulated.enter(""));
    for &gamer in &gamers[1..] {
        let client = &mut simulated.network.gamers[gamer].client;
        // The server keeps the room that it needed to join the pieces.
        client.send(Channel::Reliable, &[0; 65_000]).unwrap();
    }
    simulated.wait(millis(1000));
    let state = |gamer: usize| simulated.network.gamers[gamer].client.state();
    let closed_count = gamers
        .into_iter()
        .filter(|&gamer| state(gamer) == ClientState::Ended(Departure::ClosedByPeer))
        .count();
    assert!((25..59).contains(&closed_count), "{closed_count}");
    assert_eq!(state(gamers[0]), ClientState::Welcomed { player_id: 0 });
}
