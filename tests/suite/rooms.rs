//! Relay rooms. The bytes are written out here as `docs/rooms.md` gives them.

use muster::matrix::Channel::{self, Reliable, Unreliable};
use muster::matrix::Departure;
use muster_engine::RingSizes;
use muster_wire::impairment::Faults;
use muster_wire::matrix::ClientState;

use crate::support::live::{Launcher, LiveLobby, LiveMatrix};
use crate::support::network::Network;
use crate::support::simulated::{Line, Simulated};
use crate::support::{millis, seconds, skips};

const TURNED_AWAY: ClientState = ClientState::Ended(Departure::ClosedByPeer);

impl Simulated {
    pub fn make_match<const N: usize>(&mut self, lines: [Line; N]) -> [String; N] {
        lines
            .iter()
            .for_each(|&line| self.send(line, &format!("c.matchmaking.join_queue {}", N / 2)));
        lines.iter().for_each(|&line| self.send(line, "c.matchmaking.ready"));
        lines.map(|line| self.new_ticket(line).unwrap())
    }

    pub fn new_ticket(&mut self, line: Line) -> Option<String> {
        let room = self
            .read(line)
            .into_iter()
            .rfind(|line| line.starts_with("s.matchmaking.match_room"))?;
        room.split('\t').nth(2).map(str::to_owned)
    }

    pub fn enter(&mut self, ticket: &str) -> usize {
        self.network.connect(&mut self.server, ticket.as_bytes())
    }

    fn state_after_entering(&mut self, ticket: &str) -> ClientState {
        let gamer = self.enter(ticket);
        self.state(gamer)
    }

    fn state(&self, gamer: usize) -> ClientState {
        self.network.gamers[gamer].client.state()
    }

    pub fn say(&mut self, gamer: usize, channel: Channel, message: &[u8]) {
        self.network.gamers[gamer].client.send(channel, message).unwrap();
    }

    pub fn heard(&mut self, gamer: usize) -> Vec<Vec<u8>> {
        self.wait(millis(50));
        self.network.gamers[gamer].received.drain(..).map(|(_, message)| message).collect()
    }
}

fn duel() -> (Simulated, [Line; 2], [String; 2]) {
    let mut simulated = Simulated::new("[spring]\nsilence_seconds = 1000");
    let lines = simulated.sign_in(["ada", "bob"]);
    let tickets = simulated.make_match(lines);
    (simulated, lines, tickets)
}

/// Both members speak. Returns the deliveries so far that stayed on a shard, and that crossed.
fn exchange(simulated: &mut Simulated, [first, second]: [usize; 2]) -> [u64; 2] {
    for (from, to) in [(first, second), (second, first)] {
        simulated.heard(to);
        simulated.say(from, Reliable, b"\x00\x00hello");
        assert!(simulated.heard(to).concat().ends_with(b"hello"));
    }
    let shards = simulated.server.settled_shards().unwrap();
    let counts = shards.iter().map(|shard| shard.matrix.game.deliveries());
    counts.fold([0; 2], |[local, crossed], own| [local + own.local, crossed + own.crossed])
}

#[test]
fn members_connect_to_their_rooms_shard_and_so_does_one_who_comes_back() {
    let (mut simulated, [ada, _], tickets) = duel();
    simulated.network.host = simulated.host;
    let [first, second] = tickets.map(|ticket| simulated.enter(&ticket));
    assert_eq!(exchange(&mut simulated, [first, second]), [2, 0]);
    // The two returns land on different shards.
    let mut gamer = first;
    for local in [4, 6] {
        simulated.network.gamers[gamer].is_cut_off = true;
        simulated.wait(seconds(35));
        let ticket = simulated.new_ticket(ada).unwrap();
        gamer = simulated.enter(&ticket);
        assert_eq!(exchange(&mut simulated, [gamer, second]), [local, 0]);
    }
}

#[test]
fn members_from_an_address_that_the_lobby_never_saw_are_served_across_shards() {
    let (mut simulated, _, tickets) = duel();
    let gamers = tickets.map(|ticket| simulated.enter(&ticket));
    assert_eq!(exchange(&mut simulated, gamers), [0, 2]);
}

#[test]
fn a_member_gets_in_on_another_shard_when_the_rooms_own_is_full() {
    let mut simulated = Simulated::new("[limits]\nmatrix_connections = 2");
    let lines = simulated.sign_in(["ada", "bob"]);
    let tickets = simulated.make_match(lines);
    simulated.network.host = simulated.host;
    // Both land on the shard that does not have the room.
    simulated.network.shards = Some(0..1);
    let gamers = tickets.map(|ticket| simulated.enter(&ticket));
    assert_eq!(exchange(&mut simulated, gamers), [0, 2]);
}

#[test]
fn members_report_the_result_in_the_room() {
    let (mut simulated, [ada, _], tickets) = duel();
    let [first, second] = tickets.map(|ticket| simulated.enter(&ticket));
    let mut report = |gamer, messages: &[&[u8]]| {
        simulated.heard(gamer);
        messages.iter().for_each(|message| simulated.say(gamer, Reliable, message));
        simulated.heard(gamer)
    };
    assert_eq!(report(first, &[b"\x03\x00\x07"]), [b"\x83\x00"], "there is no such team");
    assert_eq!(report(first, &[b"\x03\x09"]), [b"\x82\x03\x09"]);
    let claim = b"\x03\x00\x00";
    assert_eq!(report(first, &[claim, claim]), [b"\x83\x04", b"\x83\x01"]);
    assert_eq!(report(second, &[b"\x03\x00\x00\x01"]), [b"\x83\x02"]);
    assert_eq!(report(first, &[claim]), [b"\x83\x02"]);
    let settled = "s.rating.result 1\tsettled\t0\tduel\tada 0 25.00 27.64\tbob 1 25.00 22.36";
    assert_eq!(simulated.read(ada).last().unwrap(), settled);
}

#[test]
fn messages_reach_everyone_a_team_or_one_member_marked_with_the_sender() {
    let mut simulated = Simulated::new("");
    let [a, b, c, d] = simulated.sign_in(["a", "b", "c", "d"]);
    // Equal players are dealt to the teams in turn.
    let [a, c, b, d] = simulated.make_match([a, c, b, d]);
    let gamers = [a, b, c, d].map(|ticket| simulated.enter(&ticket));
    let outsider = simulated.enter("");
    let roster: [&[u8]; 4] = [
        b"\x80\0\0\x01\0\0\0a",
        b"\x80\x01\0\x02\0\0\0b",
        b"\x80\x02\x01\x03\0\0\0c",
        b"\x80\x03\x01\x04\0\0\0d",
    ];
    for gamer in gamers {
        assert_eq!(simulated.state(gamer), ClientState::Welcomed { player_id: gamer as u64 + 1 });
        assert_eq!(simulated.heard(gamer), roster);
    }

    simulated.say(outsider, Reliable, b"\0\0intruder");
    for message in [
        &b"\0\0all"[..],
        b"\x01\0mine",
        b"\x01\x01theirs",
        b"\x02\x03one",
        b"\x02\x04nobody",
        b"\x07",
    ] {
        simulated.say(1, Reliable, message);
    }
    assert_eq!(simulated.heard(0), [&b"\0\x01all"[..], b"\x01\x01mine"]);
    assert_eq!(simulated.heard(1), [&b"\x82\x02\x04"[..], b"\x82\x07"]);
    assert_eq!(simulated.heard(2), [&b"\0\x01all"[..], b"\x01\x01theirs"]);
    assert_eq!(simulated.heard(3), [&b"\0\x01all"[..], b"\x01\x01theirs", b"\x02\x01one"]);
    assert!(simulated.heard(outsider).is_empty());

    simulated.say(2, Unreliable, b"\0\0quick");
    simulated.wait(millis(50));
    assert_eq!(simulated.network.gamers[0].received, [(Unreliable, b"\0\x02quick".to_vec())]);
}

#[test]
fn a_wrong_used_or_expired_ticket_gets_a_close() {
    let (mut simulated, [_, bob], [first, second]) = duel();
    let ada = simulated.enter(&first);
    for ticket in ["nonsense", &"0".repeat(32), &first] {
        assert_eq!(simulated.state_after_entering(ticket), TURNED_AWAY);
    }
    assert_eq!(simulated.heard(ada).len(), 1);
    simulated.wait(seconds(60));
    assert_eq!(simulated.state_after_entering(&second), TURNED_AWAY);
    assert_eq!(simulated.heard(ada), [b"\x81\x01\x01"]);

    simulated.send(bob, "c.matchmaking.rejoin");
    let fresh = simulated.new_ticket(bob).unwrap();
    assert_eq!(simulated.state_after_entering(&fresh), ClientState::Welcomed { player_id: 2 });
}

#[test]
fn a_dropped_player_is_sent_a_new_ticket_and_comes_back() {
    let (mut simulated, [_, lobby], tickets) = duel();
    let [ada, bob] = tickets.map(|ticket| simulated.enter(&ticket));
    simulated.heard(ada);
    simulated.network.gamers[bob].is_cut_off = true;
    simulated.wait(seconds(31));
    assert_eq!(simulated.heard(ada), [b"\x81\x01\x01"]);
    let ticket = simulated.new_ticket(lobby).unwrap();
    let bob = simulated.enter(&ticket);
    simulated.say(bob, Reliable, b"\0\0back");
    assert_eq!(simulated.heard(ada), [&b"\x80\x01\x01\x02\0\0\0bob"[..], b"\0\x01back"]);
}

#[test]
fn after_a_crash_a_new_login_takes_the_seat_from_the_old_connection() {
    let (mut simulated, [_, lobby], tickets) = duel();
    let [ada, old] = tickets.map(|ticket| simulated.enter(&ticket));
    simulated.heard(ada);
    simulated.server.reset(lobby);
    let lobby = simulated.log_in("bob");
    let ticket = simulated.new_ticket(lobby).unwrap();
    let new = simulated.enter(&ticket);
    assert_eq!(simulated.heard(ada), [&b"\x81\x01\x01"[..], b"\x80\x01\x01\x02\0\0\0bob"]);
    simulated.wait(seconds(1));
    assert_eq!(
        [old, new].map(|gamer| simulated.state(gamer)),
        [TURNED_AWAY, ClientState::Welcomed { player_id: 2 }]
    );
    assert_eq!(simulated.new_ticket(lobby), None);
}

#[test]
fn a_room_closes_when_all_have_left_or_nobody_comes() {
    let (mut simulated, lines, tickets) = duel();
    let gamers = tickets.map(|ticket| simulated.enter(&ticket));
    simulated.heard(gamers[1]);
    // The ticket that this login brings must not keep the room open.
    let lines = [lines[0], simulated.log_in("bob")];
    simulated.read(lines[0]);
    let leave = |simulated: &mut Simulated, gamer: usize| {
        simulated.network.gamers[gamer].client.close(simulated.server.now())
    };
    leave(&mut simulated, gamers[0]);
    assert_eq!(simulated.heard(gamers[1]), [b"\x81\0\0"]);
    leave(&mut simulated, gamers[1]);
    simulated.wait(millis(50));
    let no_match = ["NO cmd=c.matchmaking.rejoin\tNot in a match"];
    assert_eq!(simulated.ask(lines[0], "c.matchmaking.rejoin"), no_match);

    let stranger = simulated.sign_in(["cat"])[0];
    simulated.make_match([lines[0], stranger]);
    simulated.wait(seconds(120));
    assert_eq!(simulated.ask(lines[0], "c.matchmaking.rejoin"), no_match);
}

#[test]
fn a_new_match_takes_a_player_out_of_the_old_one() {
    let (mut simulated, [ada_lobby, _], tickets) = duel();
    let [ada, bob] = tickets.map(|ticket| simulated.enter(&ticket));
    simulated.heard(bob);
    let [cat_lobby] = simulated.sign_in(["cat"]);
    simulated.make_match([ada_lobby, cat_lobby]);
    assert_eq!(simulated.heard(bob), [b"\x81\0\0"]);
    assert_eq!(simulated.state(ada), TURNED_AWAY);
}

/// Each sends as fast as it may: more than the relay's rate, and through a stall of each shard.
#[test]
fn nothing_reliable_is_lost_to_a_bad_network_a_stalled_shard_or_the_rate_limit() {
    for seed in 0..crate::support::seed_count(4) {
        let (mut simulated, _, tickets) = duel();
        simulated.network =
            Network::new(Faults { loss: 0.2, reordering: 0.2, duplication: 0.2 }, seed);
        let gamers = tickets.map(|ticket| simulated.enter(&ticket));
        simulated.wait(seconds(5));
        let message = |seat: usize, number: u32| {
            [&[0, seat as u8][..], &number.to_le_bytes(), &[7; 900]].concat()
        };
        for gamer in gamers {
            simulated.heard(gamer);
        }
        for number in 0..800 {
            gamers.iter().for_each(|&gamer| simulated.say(gamer, Reliable, &message(0, number)));
        }
        for shard in [0, 1] {
            simulated.wait(millis(300));
            simulated.server.set_stalled(shard, true);
            simulated.wait(seconds(2));
            simulated.server.set_stalled(shard, false);
        }
        // Packets that the rate limit leaves unacked are resent ever more slowly.
        simulated.wait(seconds(180));
        for gamer in gamers {
            let expected = (0..800).map(|number| message(1 - gamer, number));
            // The other may have joined late, with a notice.
            let relayed = simulated.heard(gamer).into_iter().filter(|message| message[0] != 0x80);
            assert!(relayed.eq(expected), "seed {seed}");
        }
    }
}

#[test]
fn a_member_that_floods_is_slowed_to_its_rate() {
    let mut simulated = Simulated::new("[rooms]\nbytes_per_second = 10000");
    let lines = simulated.sign_in(["ada", "bob"]);
    let [ada, bob] = simulated.make_match(lines).map(|ticket| simulated.enter(&ticket));
    simulated.heard(bob);
    (0..90).for_each(|_| simulated.say(ada, Reliable, &[0; 1000]));
    simulated.wait(seconds(2));
    let early = simulated.heard(bob).len();
    assert!((40..=62).contains(&early), "{early}");
    simulated.wait(seconds(20));
    assert_eq!(early + simulated.heard(bob).len(), 90);
}

#[test]
fn the_whole_journey_works_on_each_driver_even_with_tiny_rings() {
    for io in skips::drivers() {
        let ring_sizes =
            RingSizes { submissions: 2, completions: 4, udp_buffers: 2, tcp_buffers: 2 };
        let server = Launcher { io, ring_sizes, ..Launcher::default() }.start();
        let mut lobbies = ["ada", "bob"].map(|name| LiveLobby::sign_in(&server, name));
        let [mut ada, mut bob] =
            LiveLobby::play(&mut lobbies).map(|key| LiveMatrix::join(&server, &key));
        ada.wait_for(|message| message.ends_with(b"bob"));
        ada.send(Reliable, &[0; 20_000]);
        bob.wait_for(|message| message.len() == 20_000);
    }
}

#[test]
fn a_late_arrival_hears_of_a_player_who_has_gone_to_another_match() {
    let (mut simulated, [_, bob_lobby], [ticket, _]) = duel();
    let [cat_lobby] = simulated.sign_in(["cat"]);
    simulated.make_match([bob_lobby, cat_lobby]);
    let ada = simulated.enter(&ticket);
    assert_eq!(simulated.heard(ada), [&b"\x81\x01\0"[..], b"\x80\0\0\x01\0\0\0ada"]);
}

#[test]
fn with_a_flush_interval_messages_wait_for_it_and_none_is_lost() {
    let mut simulated = Simulated::new("rooms.flush_millis = 50");
    let lines = simulated.sign_in(["ada", "bob"]);
    let [ada, bob] = simulated.make_match(lines).map(|ticket| simulated.enter(&ticket));
    simulated.wait(seconds(1));
    simulated.heard(bob);
    let mut batches = Vec::new();
    for number in 0..12 {
        simulated.say(ada, Reliable, &[0, 0, number]);
        simulated.wait(millis(12));
        batches.push(simulated.network.gamers[bob].received.drain(..).map(|one| one.1).collect());
    }
    simulated.wait(millis(50));
    batches.push(simulated.heard(bob));
    assert!(batches.iter().filter(|batch| !batch.is_empty()).count() <= 5, "{batches:?}");
    assert_eq!(
        Vec::from_iter(batches.concat().iter().map(|message| message[2])),
        Vec::from_iter(0..12)
    );
}

#[test]
fn with_a_flush_interval_an_ack_waits_one_flush_for_a_message_and_no_longer() {
    let mut simulated = Simulated::new("rooms.flush_millis = 50");
    let lines = simulated.sign_in(["ada", "bob"]);
    let [ada, _] = simulated.make_match(lines).map(|ticket| simulated.enter(&ticket));
    simulated.wait(seconds(1));
    simulated.say(ada, Reliable, &[0, 0, 1]);
    let mut is_acked_after = |wait| {
        simulated.wait(millis(wait));
        simulated.network.gamers[ada].client.connection().unwrap().is_drained()
    };
    // Each way takes 10 ms.
    assert_eq!([is_acked_after(65), is_acked_after(10)], [false, true]);
}
