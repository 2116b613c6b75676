//! Sealed connections to rooms.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use muster::matrix::Channel::Reliable;
use muster::matrix::Departure;
use muster_engine::Path;
use muster_wire::impairment::Faults;
use muster_wire::matrix::{
    Client, ClientState, Connection, Datagram, Handshake, Inbox, Limits, Seal, SealSecret, Sequence,
};
use serde_json::{Value, json};

use crate::support::angen::Gamer;
use crate::support::network::Network;
use crate::support::simulated::Simulated;
use crate::support::{bytes, millis, seconds, seed_count};

const QUEUES: &str = "queues = [{ id = 1, name = 'duel', ready_seconds = 0 }, \
                      { id = 2, name = 'sealed', ready_seconds = 0, require_sealing = true }]";
const TURNED_AWAY: ClientState = ClientState::Ended(Departure::ClosedByPeer);

fn vector(name: &str) -> Vec<u8> {
    let page = include_str!("../../docs/sealing.md");
    let (_, rest) = page.split_once(&format!("\n| {name} | `")).unwrap();
    bytes(rest.split('`').next().unwrap())
}

fn written(write: impl FnOnce(&mut Vec<u8>) -> bool) -> Vec<u8> {
    let mut datagram = Vec::new();
    write(&mut datagram);
    datagram
}

#[test]
fn both_sides_write_the_test_vectors_and_the_client_takes_only_a_genuine_hugg() {
    let (now, inbox) = (Instant::now(), &mut Inbox::default());
    let secret = SealSecret(vector("secret").try_into().unwrap());
    let [client_random, server_random] =
        ["client random", "server random"].map(|name| vector(name).try_into().unwrap());
    let mut client =
        Client::sealed(b"00112233445566778899aabbccddeeff", secret, client_random, now);
    written(|out| client.write_datagram(now, out));
    client.receive(now, &vector("HEHE"), inbox).unwrap();
    let kiss = written(|out| client.write_datagram(now, out));
    assert_eq!(kiss, vector("KISS"));

    let Ok(Datagram::Handshake(Handshake::Kiss { id, seal: Some(offer), .. })) =
        Datagram::parse(&kiss)
    else {
        panic!("it is a sealed KISS")
    };
    let (start, game_port) = (Sequence(0x1000), 25000);
    let (seal, answer) = Seal::accept(&secret, id, &offer, (start, game_port), server_random);
    let mut hugg = Vec::new();
    Handshake::Hugg { start, game_port, seal: Some(answer) }.write(&mut hugg);
    assert_eq!(hugg, vector("HUGG"));

    let plain = [hugg[..12].to_vec(), bytes("00000000 41425254 01")];
    for forgery in alterations(&hugg).chain(plain) {
        let _ = client.receive(now, &forgery, inbox);
        assert!(client.connection().is_none() && client.state() == ClientState::Connecting);
    }
    client.receive(now, &hugg, inbox).unwrap();
    assert_eq!(written(|out| client.write_datagram(now, out)), vector("client's datagram"));

    let mut server = Connection::new(id, start, Limits::default(), now).with_seal(Some(seal));
    let mut packets = Vec::new();
    assert!(server.unseal(&vector("client's datagram"), &mut packets).is_some());
    assert_eq!(packets, vector("client's packets"));
    server.reply_time(0, 0x0102_0304_0506_0708);
    assert_eq!(written(|out| server.write_datagram(now, out)), vector("server's datagram"));
    let round_trip = client.receive(now, &vector("server's datagram"), inbox);
    assert_eq!(round_trip, Ok(Some(Duration::ZERO)));
}

/// Each change of one bit, and each truncation.
fn alterations(datagram: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let flipped = (0..8 * datagram.len()).map(|bit| {
        let mut altered = datagram.to_vec();
        altered[bit / 8] ^= 1 << (bit % 8);
        altered
    });
    flipped.chain((1..datagram.len()).map(|length| datagram[..length].to_vec()))
}

impl Simulated {
    /// The `room` of the gamer's newest ticket.
    pub fn room(&mut self, gamer: &Gamer) -> Value {
        self.pushes(gamer.line, "lobby/joined").pop().unwrap()["lobby"]["host_data"]["room"].take()
    }

    /// Returns the new gamer's index, once it is welcomed or turned away.
    pub fn enter_sealed(&mut self, room: &Value) -> usize {
        let [ticket, secret] = ["ticket", "secret"].map(|key| room[key].as_str().unwrap());
        let (secret, random) =
            (SealSecret(bytes(secret).try_into().unwrap()), self.network.gamers.len());
        let client =
            Client::sealed(ticket.as_bytes(), secret, [random as u8; 16], self.server.now());
        self.network.connect_with(&mut self.server, client)
    }

    fn client_state(&self, gamer: usize) -> ClientState {
        self.network.gamers[gamer].client.state()
    }

    fn inject(&mut self, remote: SocketAddr, datagram: &[u8]) {
        self.server.send_datagram(0, Path { remote, local: None }, datagram);
    }

    fn event_count(&self, name: &str) -> u64 {
        self.server.counters().get(name)
    }
}

fn duel(queue: &str) -> (Simulated, [Gamer; 2], [Value; 2]) {
    let mut simulated = Simulated::seeded(QUEUES, &["ada", "bob"]);
    let gamers = ["ada", "bob"].map(|name| simulated.gamer(name));
    gamers.iter().for_each(|gamer| simulated.queue(gamer, queue));
    let rooms = gamers.each_ref().map(|gamer| simulated.room(gamer));
    (simulated, gamers, rooms)
}

#[test]
fn a_player_whose_address_changes_goes_on_within_a_second_and_loses_nothing() {
    let mut slowest = Duration::ZERO;
    for seed in 0..seed_count(20) {
        let (mut simulated, _, rooms) = duel("duel");
        simulated.network = Network::new(Faults { loss: 0.05, ..Faults::default() }, seed);
        let [ada, bob] = rooms.each_ref().map(|room| simulated.enter_sealed(room));
        simulated.wait(seconds(2));
        for gamer in [ada, bob] {
            simulated.heard(gamer);
        }
        // With an odd seed ada only listens, so that nothing but her keep-alives shows the change.
        let speakers = &[bob, ada][..2 - seed as usize % 2];
        let (mut moved_at, mut pause) = (None, None);
        for number in 0..100 {
            if number == 40 {
                let address = &mut simulated.network.gamers[ada].address;
                *address = match seed / 2 % 2 {
                    0 => ([203, 0, 113, 9], address.port()).into(),
                    _ => (address.ip(), address.port() | Network::OTHER_PORT).into(),
                };
                moved_at = Some(simulated.server.now());
            }
            speakers.iter().for_each(|&gamer| simulated.say(gamer, Reliable, &[0, 0, number]));
            simulated.wait(millis(25));
            if simulated.network.gamers[ada].received.len() > 40 {
                pause.get_or_insert(simulated.server.now() - moved_at.unwrap());
            }
        }
        simulated.wait(seconds(3));
        for &gamer in speakers {
            let heard = simulated.heard(ada + bob - gamer).into_iter().map(|message| message[2]);
            assert_eq!(Vec::from_iter(heard), Vec::from_iter(0..100), "seed {seed}");
        }
        assert_eq!(simulated.event_count("matrix_moves"), 1, "seed {seed}");
        slowest = slowest.max(pause.unwrap());
    }
    println!("the longest pause was {slowest:?}");
    assert!(slowest < seconds(1));
}

#[test]
fn altered_replayed_and_forged_datagrams_change_nothing() {
    let (mut simulated, gamers, rooms) = duel("duel");
    simulated.network.tap = Some(Vec::new());
    let [ada, bob] = rooms.each_ref().map(|room| simulated.enter_sealed(room));
    simulated.say(ada, Reliable, b"\0\0a plain secret");
    simulated.say(ada, muster::matrix::Channel::Unreliable, b"\0\0once");
    assert!(simulated.heard(bob).concat().ends_with(b"once"));
    simulated.heard(ada);

    let (tap, own) = (simulated.network.tap.take().unwrap(), simulated.network.gamers[ada].address);
    let (ticket, secret) =
        (rooms[0]["ticket"].as_str().unwrap(), rooms[0]["secret"].as_str().unwrap());
    for hidden in
        [ticket.as_bytes(), &bytes(ticket), secret.as_bytes(), &bytes(secret), b"plain secret"]
    {
        assert!(tap.iter().all(|(_, datagram)| memchr::memmem::find(datagram, hidden).is_none()));
    }
    // The tap holds both directions, so each side also gets its own datagrams back.
    let seen = Vec::from_iter(tap.into_iter().filter(|own| own.0 == ada).map(|own| own.1));
    let (id, stranger) = (&seen.last().unwrap()[..4], ([203, 0, 113, 9], 999).into());
    // In plain Matrix, these are a close and a report that ada has lost.
    let forged = (0..=u16::MAX).step_by(61).map(|number| format!("8007 {number:04x} 030001"));
    let forged =
        forged.chain(["0007 00 00000000".into()]).map(|packets| [id, &bytes(&packets)].concat());
    let sealed = seen.iter().filter(|datagram| datagram.starts_with(id));
    for datagram in sealed.flat_map(|one| alterations(one)).chain(seen.clone()).chain(forged) {
        for from in [own, stranger] {
            simulated.inject(from, &datagram);
        }
        let (client, mut inbox) = (&mut simulated.network.gamers[ada].client, Inbox::default());
        let _ = client.receive(simulated.server.now(), &datagram, &mut inbox);
        assert_eq!(inbox.messages().count(), 0);
    }
    let to_stranger =
        simulated.server.take_datagrams().into_iter().filter(|own| own.0.remote == stranger);
    assert!(to_stranger.into_iter().all(|(_, datagram)| !datagram.starts_with(id)));
    assert_eq!([ada, bob].map(|gamer| simulated.heard(gamer)), [[[0; 0]; 0]; 2]);
    assert!(simulated.event_count("matrix_seals_refused") > 1000);
    assert!(simulated.pushes(gamers[1].line, "rating/result").is_empty());
    simulated.say(bob, Reliable, b"\0\0still here");
    assert!(simulated.heard(ada).concat().ends_with(b"still here"));
}

#[test]
fn a_copy_that_arrives_first_from_elsewhere_does_not_take_the_connection() {
    let (mut simulated, _, rooms) = duel("duel");
    let [ada, bob] = rooms.each_ref().map(|room| simulated.enter_sealed(room));
    simulated.heard(bob);
    simulated.say(ada, Reliable, b"\0\0hello");
    let (now, client) = (simulated.server.now(), &mut simulated.network.gamers[ada].client);
    let datagram = written(|out| client.write_datagram(now, out));
    simulated.inject(([203, 0, 113, 9], 999).into(), &datagram);
    simulated.wait(seconds(2));
    assert_eq!(simulated.heard(bob).len(), 1);
    simulated.say(bob, Reliable, b"\0\0welcome");
    assert!(simulated.heard(ada).concat().ends_with(b"welcome"));
    assert_eq!((simulated.event_count("matrix_moves"), simulated.network.stray_count), (0, 2));
}

#[test]
fn a_secret_opens_only_its_own_ticket() {
    let (mut simulated, _, [own, other]) = duel("duel");
    let borrowed = json!({ "ticket": other["ticket"], "secret": own["secret"] });
    let gamer = simulated.enter_sealed(&borrowed);
    assert_eq!(simulated.client_state(gamer), ClientState::Unreachable);
    let gamer = simulated.enter_sealed(&other);
    assert!(matches!(simulated.client_state(gamer), ClientState::Welcomed { .. }));
}

#[test]
fn sealed_and_plain_members_share_a_room_at_every_length() {
    let (mut simulated, _, rooms) = duel("duel");
    simulated.network.datagram_bytes_max = muster_wire::matrix::SENT_DATAGRAM_BYTES_MAX;
    let gamers =
        [simulated.enter_sealed(&rooms[0]), simulated.enter(rooms[1]["ticket"].as_str().unwrap())];
    for (from, to) in [(0, 1), (1, 0)] {
        simulated.heard(gamers[to]);
        for length in [1204, 1205, 1224, 1225, 5000] {
            for channel in [Reliable, muster::matrix::Channel::Unreliable] {
                simulated.say(gamers[from], channel, &vec![0; length]);
                simulated.wait(millis(200));
                assert_eq!(
                    Vec::from_iter(simulated.heard(gamers[to]).iter().map(Vec::len)),
                    [length]
                );
            }
        }
    }
}

#[test]
fn a_queue_that_requires_sealing_burns_a_ticket_shown_in_clear_and_refuses_spring_without_tls() {
    let (mut simulated, [ada, _], [room, _]) = duel("sealed");
    let plain = simulated.enter(room["ticket"].as_str().unwrap());
    let late = simulated.enter_sealed(&room);
    assert_eq!([plain, late].map(|gamer| simulated.client_state(gamer)), [TURNED_AWAY; 2]);
    simulated.ok(ada.line, "matchmaking/rejoin", json!({}));
    let room = simulated.room(&ada);
    let gamer = simulated.enter_sealed(&room);
    assert_eq!(simulated.client_state(gamer), ClientState::Welcomed { player_id: 1 });

    let lines = simulated.sign_in(["cat", "dan"]);
    let answer = simulated.ask(lines[0], "c.matchmaking.join_queue sealed").concat();
    assert!(answer.contains("needs a connection with TLS"), "{answer}");
    for line in lines {
        simulated.send(line, "c.matchmaking.join_queue duel");
    }
    let answer = simulated.read(lines[0]).concat();
    assert!(answer.contains("match_room") && !answer.contains("match_secret"), "{answer}");
}
