use muster::matrix::Channel::Reliable;
use muster::server::{Control, HomeControl};
use serde_json::json;

use super::mesh;
use super::sharing::INSTANT;
use crate::rlink::client::{Backend, PARTY, Virtual};
use crate::spring::crowd;
use crate::spring::stand_ins::{Community, Conduct};
use crate::support::mesh::Mesh;
use crate::support::simulated::Simulated;
use crate::support::{millis, seconds, seed_count};

#[test]
fn a_hand_over_keeps_every_party_lobby_and_search_and_tells_nobody_anything() {
    let (mut mesh, mut simulated) = mesh("");
    let [ada, bob, cat] = [(0, "ada"), (1, "bob"), (2, "cat")]
        .map(|(node, name)| mesh.gamer(&mut simulated, node, name));
    simulated.form_party(&ada, &bob);
    let lobby = simulated.get(cat.line, "lobby/open", json!({ "name": "Cat's" }), "lobby/opened")["lobby_id"].take();
    simulated.get(bob.line, "lobby/join", json!({ "id": lobby }), "lobby/joined");
    simulated.ok(cat.line, "lobby/change", json!({ "tags": ["a"] }));
    simulated.queue(&ada, "doubles");
    let dan = simulated.log_in("dan");
    simulated.send(dan, "JOIN main\nOPENBATTLE 0 0 * 1 16 1 0 1 e\tv\tm\tt\tg");
    simulated.wait(seconds(30));
    let look = |simulated: &mut Simulated| {
        let lobby = simulated.get(bob.line, "lobby/get", json!({}), "lobby/joined");
        let waited =
            simulated.get(bob.line, "matchmaking/why", json!({}), "matchmaking/waits")["waits"][0]
                ["waited_seconds"]
                .take();
        (
            lobby,
            waited,
            [&ada, &bob, &cat].map(|gamer| simulated.client(gamer)),
            simulated.ask(dan, "SAY main hello"),
        )
    };
    simulated.read(dan);
    let before = look(&mut simulated);
    for node in [1, 2, 0] {
        mesh.hand_over(&mut simulated, node);
        assert_eq!(
            [ada.line, bob.line, cat.line, dan].map(|line| simulated.read(line)).concat(),
            [""; 0]
        );
        assert_eq!(look(&mut simulated), before);
    }
}

#[test]
fn a_hand_over_disconnects_nobody_who_plays_in_a_room_on_another_node() {
    let (mut mesh, mut simulated) = mesh(INSTANT);
    let gamers =
        [(1, "ada"), (2, "bob")].map(|(node, name)| mesh.gamer(&mut simulated, node, name));
    gamers.iter().for_each(|gamer| simulated.queue(gamer, "duel"));
    assert_eq!(gamers.each_ref().map(|gamer| mesh.enter_room(&mut simulated, gamer).1), [0, 0]);
    mesh.hand_over(&mut simulated, 1);
    assert!(gamers.iter().all(|gamer| !simulated.server.is_closed(gamer.line)));
}

#[test]
fn a_paused_homes_room_outlasts_the_lobbies_that_open_meanwhile() {
    let (mut mesh, mut simulated) = mesh(INSTANT);
    let gamers = ["ada", "bob"].map(|name| mesh.gamer(&mut simulated, 0, name));
    gamers.iter().for_each(|gamer| simulated.queue(gamer, "duel"));
    gamers.iter().for_each(|gamer| assert_eq!(mesh.enter_room(&mut simulated, gamer).1, 0));
    mesh.kill_home(&mut simulated);
    simulated.wait(seconds(4));
    mesh.elect(&mut simulated, 1);
    let cat = mesh.gamer(&mut simulated, 1, "cat");
    simulated.get(cat.line, "lobby/open", json!({ "name": "Cat's" }), "lobby/opened");
    mesh.freeze(&mut simulated, 0, false);
    simulated.wait(seconds(1));
    assert!(mesh.control(&mut simulated, 0, |control| control.has_rooms()));
}

#[test]
fn a_room_plays_through_the_death_of_the_home_and_its_result_waits_for_the_next() {
    let (mut mesh, mut simulated) = mesh(INSTANT);
    let gamers = [(1, "ada"), (2, "bob"), (1, "cat"), (2, "dan")]
        .map(|(node, name)| mesh.gamer(&mut simulated, node, name));
    gamers.iter().for_each(|gamer| simulated.queue(gamer, "duel"));
    let [doomed, _, one, other] =
        gamers.each_ref().map(|gamer| mesh.enter_room(&mut simulated, gamer));
    assert_eq!([doomed.1, one.1], [0, 1]);

    mesh.kill_home(&mut simulated);
    simulated.say(one.0, Reliable, b"\0\0ping");
    [one.0, other.0].into_iter().for_each(|gamer| simulated.say(gamer, Reliable, &[3, 0, 0]));
    simulated.send(gamers[0].line, r#"{"name":"connections/whoami","command":{}}"#);
    simulated.wait(seconds(4));
    assert!(simulated.network.gamers[other.0].received.last().unwrap().1.ends_with(b"ping"));
    assert_eq!(simulated.names(gamers[0].line), ["system/failure"]);
    simulated.send(gamers[1].line, r#"{"name":"connections/whoami","command":{}}"#);

    mesh.elect(&mut simulated, 2);
    simulated.wait(millis(100));
    assert_eq!(simulated.network.gamers[other.0].received.last().unwrap().1, [0x83, 2]);
    let names = simulated.names(gamers[1].line);
    assert!(
        ["lobby/closed", "connections/youare"]
            .iter()
            .all(|name| names.contains(&(*name).to_owned())),
        "{names:?}"
    );
    gamers[..2].iter().for_each(|gamer| simulated.queue(gamer, "duel"));
    simulated.wait(seconds(40));
    assert_eq!(mesh.enter_room(&mut simulated, &gamers[0]).1, 2);

    // The old home's room comes back too late, since its players have seats elsewhere.
    mesh.freeze(&mut simulated, 0, false);
    simulated.wait(seconds(1));
    assert!(!mesh.control(&mut simulated, 0, |control| control.has_rooms()));
}

#[test]
fn a_lost_node_costs_nobody_a_penalty_and_its_players_keep_their_party() {
    for kills_home in [false, true] {
        let (mut mesh, mut simulated) =
            mesh("[[queues]]\nid = 1\nname = 'duel'\ndodge_penalty_seconds = 600");
        let lost = usize::from(!kills_home);
        let [ada, bob, cat, dan] = [(lost, "ada"), (2, "bob"), (lost, "cat"), (2, "dan")]
            .map(|(node, name)| mesh.gamer(&mut simulated, node, name));
        let party = simulated.form_party(&cat, &dan);
        [&ada, &bob].into_iter().for_each(|gamer| simulated.queue(gamer, "duel"));
        if kills_home {
            mesh.kill_home(&mut simulated)
        } else {
            mesh.freeze(&mut simulated, lost, true)
        }
        simulated.wait(seconds(4));
        if kills_home {
            mesh.elect(&mut simulated, 1);
        }
        assert_eq!(simulated.pushes(bob.line, "matchmaking/match_cancelled").len(), 1);
        assert!(simulated.is_queued(&bob));
        let [ada_again, cat_again] = ["ada", "cat"].map(|name| mesh.gamer(&mut simulated, 2, name));
        assert_eq!(simulated.pushes(cat_again.line, "party/updated")[0]["party"]["id"], party);
        simulated.queue(&ada_again, "duel");

        mesh.freeze(&mut simulated, lost, false);
        simulated.wait(seconds(1));
        assert!(
            simulated.server.is_closed(ada.line) && !simulated.server.is_closed(ada_again.line)
        );
    }
}

#[test]
fn a_failover_tells_a_party_that_waits_for_a_member_after_an_upgrade() {
    let (mut mesh, mut simulated) = mesh("");
    let [ada, bob, cat, dan] =
        ["ada", "bob", "cat", "dan"].map(|name| mesh.gamer(&mut simulated, 1, name));
    simulated.form_party(&ada, &bob);
    [&ada, &cat, &dan].into_iter().for_each(|gamer| simulated.queue(gamer, "doubles"));
    mesh.control(&mut simulated, 2, Control::hold_clients).unwrap();
    mesh.control(&mut simulated, 2, Control::release_clients);
    simulated.server.reset(bob.line);
    simulated.wait(seconds(1));
    assert_eq!(simulated.pushes(ada.line, "matchmaking/match_found").len(), 1);

    mesh.kill_home(&mut simulated);
    simulated.wait(seconds(4));
    mesh.elect(&mut simulated, 1);
    assert_eq!(simulated.names(ada.line), ["matchmaking/match_cancelled", "matchmaking/removed"]);
    mesh.gamer(&mut simulated, 1, "bob");
    assert_eq!(simulated.pushes(ada.line, "matchmaking/requeued").len(), 1);
}

#[test]
fn a_client_that_missed_the_last_words_of_the_home_must_log_in_again() {
    let (mut mesh, mut simulated) = mesh("");
    let [ada, bob, cat] = [(1, "ada"), (2, "bob"), (2, "cat")]
        .map(|(node, name)| mesh.gamer(&mut simulated, node, name));
    simulated.form_party(&ada, &bob);
    mesh.freeze(&mut simulated, 2, true);
    simulated.ok(ada.line, "party/kick", json!({ "user_id": bob.id }));
    mesh.kill_home(&mut simulated);
    mesh.freeze(&mut simulated, 2, false);
    simulated.wait(seconds(4));
    mesh.elect(&mut simulated, 1);
    assert_eq!(
        [ada.line, bob.line, cat.line].map(|line| simulated.server.is_closed(line)),
        [false, true, false]
    );
}

#[test]
fn with_no_lease_chat_goes_on_and_matchmaking_waits() {
    let (mesh, mut simulated) = mesh(INSTANT);
    let [ada, bob] =
        [(1, "ada"), (2, "bob")].map(|(node, name)| mesh.gamer(&mut simulated, node, name));
    let extend_lease = |simulated: &mut Simulated, time| {
        let until = simulated.server.now() + time;
        mesh.control(simulated, 0, |control| control.extend_lease(until))
    };
    simulated.queue(&ada, "duel");
    extend_lease(&mut simulated, seconds(0));
    let join = r#"{"name":"matchmaking/join_queue","command":{"queue_id":"duel"}}"#;
    simulated.send(bob.line, join);
    simulated.wait(seconds(14));
    assert_eq!(simulated.names(bob.line), [""; 0]);
    simulated.ok(
        ada.line,
        "communication/send_direct_message",
        json!({ "to_id": bob.id, "content": "hello" }),
    );
    simulated.wait(seconds(2));
    assert_eq!(
        simulated.names(bob.line),
        ["communication/received_direct_message", "system/failure"]
    );
    simulated.send(bob.line, join);
    extend_lease(&mut simulated, seconds(100));
    mesh.enter_room(&mut simulated, &ada);
}

#[test]
fn rlink_lobbies_and_parties_outlast_the_home() {
    let (mut mesh, simulated) = mesh("");
    let mut game = Virtual::on(simulated);
    let [host, guest, other] = [1, 2, 2]
        .into_iter()
        .zip(1..)
        .map(|(node, number)| {
            mesh.go_to(&mut game.simulated, node);
            game.log_in(number, "")
        })
        .collect::<Vec<_>>()
        .try_into()
        .unwrap();
    let (lobby, party) = (game.host(&host, ""), game.host(&other, PARTY));
    assert_eq!(game.join(&guest, &lobby, "")[0], 0);
    mesh.kill_home(&mut game.simulated);
    game.wait(4);
    mesh.elect(&mut game.simulated, 1);
    assert_eq!(game.start_match(&host, &lobby), 0);
    assert!(game.push(&guest, "MatchStartMessage").is_some());
    assert_eq!(game.invite(&other, &party, &guest), 0);
}

/// Any line that does not fit what a client was told before fails it.
#[test]
fn a_random_crowd_sees_one_consistent_world_through_hand_overs_and_deaths() {
    for seed in 0..seed_count(1) {
        let mesh = std::cell::OnceCell::new();
        let start = |names: &[&str]| {
            let (own, simulated) = Mesh::start(|_| crowd::CONFIG.to_owned(), names);
            mesh.get_or_init(|| std::cell::RefCell::new(own));
            simulated
        };
        crowd::run(seed, 3000, start, |simulated, random, step| {
            let mesh = &mut *mesh.get().unwrap().borrow_mut();
            let (old, heir) = (mesh.home, (mesh.home + random.usize(1..3)) % 3);
            match step % 500 {
                100 | 200 | 300 => mesh.hand_over(simulated, heir),
                400 if step < 2000 => {
                    mesh.kill_home(simulated);
                    simulated.wait(seconds(4));
                    mesh.elect(simulated, heir);
                    mesh.freeze(simulated, old, false);
                    simulated.wait(seconds(1));
                }
                _ => {}
            }
            mesh.go_to(simulated, random.usize(..3));
        });
    }
}

#[test]
fn a_new_home_frees_an_autohost_that_was_starting_a_match_and_keeps_one_that_is_playing() {
    let queue =
        "queues = [{ id = 1, name = \"q\", host = \"autohost\", dodge_penalty_seconds = 99 }]";
    let (mut mesh, simulated) =
        Mesh::start(|_| queue.to_owned(), &[&Community::PLAYERS[..], &Community::HOSTS].concat());
    let community = &mut Community::on(simulated);
    community.add_host(Conduct::MissesStarts(1));
    community.queue("q", 2);
    assert_eq!(community.hosts[0].members.len(), 2);
    mesh.hand_over(&mut community.simulated, 1);
    community.run(seconds(1));
    assert!(community.hosts[0].members.is_empty());
    assert!(community.messages(0).iter().any(|message| message.ends_with("You keep your place.")));
    community.ready(2);
    mesh.hand_over(&mut community.simulated, 2);
    community.finish(0, "0");
    let result = community.messages(0).pop().unwrap();
    assert!(result.contains("Your rating on q goes from 25.00"), "{result}");
    assert!(community.hosts[0].members.is_empty());
}

#[test]
fn a_node_serves_on_with_a_stalled_shard_and_starts_afresh_if_that_has_missed_mail() {
    let (mesh, mut simulated) = mesh(crate::shards::UNLIMITED);
    let [talker, awake, sleeper] =
        [(0, "ada"), (2, "bob"), (3, "eve")].map(|(shard, name)| simulated.log_in_on(shard, name));
    simulated.server.set_stalled(3, true);
    simulated.whisper(talker, "eve", 34_000);
    simulated.whisper(talker, "bob", 100);
    assert_eq!(simulated.read(awake).last().unwrap(), "SAIDPRIVATE ada hi");
    assert_eq!(mesh.wire.borrow().count("cluster_links_lost"), 0);

    simulated.server.set_stalled(3, false);
    simulated.wait(seconds(1));
    assert_eq!([talker, sleeper].map(|line| simulated.server.is_closed(line)), [false, true]);
    let again = simulated.log_in_on(3, "eve");
    assert!(simulated.read(again).iter().any(|line| line.starts_with("ADDUSER ada ")));
}
