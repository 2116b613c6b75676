//! Connections that move from one endpoint to another, through their saved state.

use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use muster::matrix::Channel;
use muster_engine::{Mailbox, Path, Simulation, Waker};
use muster_matrix::{Endpoint, EndpointConfig, SavedPeer};
use muster_wire::impairment::Faults;
use muster_wire::matrix::{Client, ClientState, SealIssuer, TicketHash};

use super::raw::{Seen, Witness};
use crate::support::millis;
use crate::support::network::Network;

const TICKET: &[u8] = b"ticket";

type Server = Simulation<Endpoint<Witness>>;

fn issuer() -> SealIssuer {
    SealIssuer::new(b"master")
}

/// `saved` has the peers of each of two shards.
fn start(now: Instant, witness: &Sender<Seen>, key: u128, saved: [Vec<SavedPeer>; 2]) -> Server {
    let wakers = [Waker::new().unwrap(), Waker::new().unwrap()];
    let settings = EndpointConfig {
        seals: Some(issuer()),
        ..EndpointConfig::with_default_limits(key.to_le_bytes(), [0; 16], 25000)
    };
    let endpoint = |(lane, saved)| {
        let mut endpoint = Endpoint::new(Witness(witness.clone()), settings.clone(), lane, now);
        endpoint.restore(saved, now);
        endpoint
    };
    Simulation::new(now, Mailbox::lane(&wakers).into_iter().zip(saved).map(endpoint).zip(wakers))
}

/// What the old server has not sent by now is lost.
fn replace(server: &mut Server, witness: &Sender<Seen>, key: u128, pause: Duration) {
    let (now, shards) = (server.now(), server.settled_shards().unwrap());
    let bytes = rmp_serde::to_vec(&[0, 1].map(|shard| shards[shard].save(now))).unwrap();
    *server = start(now + pause, witness, key, rmp_serde::from_slice(&bytes).unwrap());
}

fn client(now: Instant, is_sealed: bool) -> Client {
    match is_sealed {
        true => Client::sealed(TICKET, issuer().secret(TicketHash::of(TICKET)), [7; 16], now),
        false => Client::new(TICKET, now),
    }
}

#[test]
fn no_message_is_lost_repeated_or_reordered_by_moves_at_random_moments() {
    for seed in 0..10 {
        let ((witness, seen), mut random) = (channel(), fastrand::Rng::with_seed(seed));
        let mut server = start(Instant::now(), &witness, 0, Default::default());
        let mut network = Network::new(Faults::default(), seed);
        for is_sealed in [false, true, true, false] {
            let client = client(server.now(), is_sealed);
            network.connect_with(&mut server, client);
        }
        let faults = Faults { loss: 0.15, reordering: 0.2, duplication: 0.2 };
        let (mut network, mut sent) = (network.with_faults(faults, seed), Vec::new());
        for number in 0..150u8 {
            let length = if number % 10 == 0 { random.usize(1300..6000) } else { 9 };
            let filler = std::iter::repeat_with(|| random.u8(..)).take(length);
            let message = sent.push_mut(Vec::from_iter([b'E', number].into_iter().chain(filler)));
            for gamer in &mut network.gamers {
                gamer.client.send(Channel::Reliable, message).unwrap();
            }
            network.run(&mut server, millis(random.u64(0..60)));
            if random.u8(..4) == 0 {
                replace(&mut server, &witness, random.u128(..), millis(random.u64(0..200)));
            }
        }
        network.run(&mut server, millis(20_000));

        for gamer in &network.gamers {
            assert!(gamer.received.iter().map(|(_, message)| message).eq(&sent), "seed {seed}");
        }
        assert!(seen.try_iter().all(|seen| matches!(seen, Seen::Message(..))), "seed {seed}");
    }
}

#[test]
fn a_sealed_connection_still_refuses_replays_and_follows_its_player() {
    let (witness, seen) = channel();
    let mut server = start(Instant::now(), &witness, 0, Default::default());
    let (mut network, client) = (Network::new(Faults::default(), 1), client(server.now(), true));
    network.connect_with(&mut server, client);
    network.tap = Some(Vec::new());
    network.gamers[0].client.send(Channel::Unreliable, b"once").unwrap();
    network.run(&mut server, millis(15));
    let (_, datagram) = network.tap.take().unwrap().pop().unwrap();

    replace(&mut server, &witness, 1, Duration::ZERO);
    server.send_datagram(0, Path { remote: network.gamers[0].address, local: None }, &datagram);
    assert_eq!(server.counters().get("matrix_seals_refused"), 1);
    network.gamers[0].address.set_port(Network::OTHER_PORT);
    network.gamers[0].client.send(Channel::Reliable, b"Echo").unwrap();
    network.run(&mut server, millis(500));
    assert_eq!(network.gamers[0].received, [(Channel::Reliable, b"Echo".to_vec())]);
    assert_eq!(seen.try_iter().count(), 2);
}

#[test]
fn a_client_gets_in_whichever_step_of_its_handshake_the_move_interrupts() {
    for (is_sealed, delay) in (0..24).map(|step| (step % 2 == 0, millis(5 + step / 2 * 10))) {
        let (witness, _seen) = channel();
        let mut server = start(Instant::now(), &witness, 0, Default::default());
        let mut network = Network::new(Faults::default(), 1);
        network.add_with(&server, client(server.now(), is_sealed));
        network.run(&mut server, delay);
        replace(&mut server, &witness, 1, millis(100));
        network.run(&mut server, millis(3000));
        let state = network.gamers[0].client.state();
        assert!(matches!(state, ClientState::Welcomed { .. }), "{delay:?}: {state:?}");
    }
}
