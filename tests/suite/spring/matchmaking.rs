use crate::support::seconds;
use crate::support::simulated::{Line, Simulated};

const QUEUES: &str = r#"
    [[queues]]
    id = 1
    name = "duel"
    maps = ["Black Forest"]
    dodge_penalty_seconds = 30
    pairing.avoid_rematch_seconds = 0
    [[queues]]
    id = 2
    name = "blitz"
"#;

/// Sends `c.matchmaking.` commands, and returns what has come since without its prefix.
fn ask(simulated: &mut Simulated, line: Line, commands: &[&str]) -> Vec<String> {
    commands.iter().for_each(|command| simulated.send(line, &format!("c.matchmaking.{command}")));
    let lines = simulated.read(line).into_iter().filter(|line| line.contains(".matchmaking."));
    lines.map(|line| line.replace("s.matchmaking.", "").replace("c.matchmaking.", "")).collect()
}

#[test]
fn queues_are_listed_joined_and_left_in_every_spelling() {
    let simulated = &mut Simulated::new(QUEUES);
    let [ada] = simulated.sign_in(["ada"]);
    for (command, answer) in [
        ("list_all_queues", "full_queue_list 1:duel\t2:blitz"),
        ("list_my_queues", "your_queue_list "),
        ("get_queue_info 1", "queue_info 1\tduel\t0\t0"),
        ("join_queue 1", "OK cmd=join_queue\t1"),
        ("join_queue duel", "OK cmd=join_queue duel"),
        ("join_queue 2:blitz", "OK cmd=join_queue 2:blitz"),
        ("join_queue 3", "NO cmd=join_queue\t3"),
        ("join_queue 1:blitz", "NO cmd=join_queue 1:blitz"),
        ("get_queue_info duel", "queue_info duel\tduel\t0\t1"),
        ("get_queue_info none", "NO cmd=get_queue_info none"),
        ("list_my_queues", "your_queue_list 1:duel\t2:blitz"),
        ("rejoin", "NO cmd=rejoin\tNot in a match"),
    ] {
        assert_eq!(ask(simulated, ada, &[command]), [answer]);
    }
    assert_eq!(
        ask(
            simulated,
            ada,
            &["ready", "decline", "leave_queue 9", "leave_queue duel", "list_my_queues"]
        ),
        ["your_queue_list 2:blitz"]
    );
    assert_eq!(ask(simulated, ada, &["leave_all_queues", "list_my_queues"]), ["your_queue_list "]);
}

#[test]
fn a_listener_can_list_bare_names() {
    let simulated = &mut Simulated::new(&format!("[spring]\nbare_queue_names = true\n{QUEUES}"));
    let [ada] = simulated.sign_in(["ada"]);
    assert_eq!(ask(simulated, ada, &["list_all_queues"]), ["full_queue_list duel blitz"]);
}

#[test]
fn players_on_different_shards_meet_and_each_gets_a_ticket() {
    for (setting, address) in [
        ("", "198.51.100.7:25000"),
        ("public_address = \"play.example.org\"", "play.example.org:25000"),
    ] {
        let simulated = &mut Simulated::new(&format!("{setting}{QUEUES}"));
        let [ada, bob] = simulated.sign_in(["ada", "bob"]);
        assert_ne!(ada.0, bob.0);
        ask(simulated, ada, &["join_queue duel", "join_queue blitz"]);
        simulated.wait(seconds(8));
        assert_eq!(ask(simulated, bob, &["join_queue 1"])[1], "ready_check 1");
        assert_eq!(ask(simulated, ada, &["ready", "ready"]), ["ready_check duel"]);
        let rooms = [ask(simulated, bob, &["ready"]), ask(simulated, ada, &[])].concat();
        let keys = [0, 1].map(|index| rooms[index].split('\t').nth(2).unwrap());
        assert_eq!(
            rooms[0],
            format!("match_room 1\t{address}\t{}\t1\t1\t2\t1\tBlack Forest\t68\t-", keys[0])
        );
        assert_eq!(
            rooms[1],
            format!("match_room duel\t{address}\t{}\t1\t0\t2\t0\tBlack Forest\t68\t-", keys[1])
        );
        assert!(keys[0] != keys[1] && keys[0].len() == 32);
        assert_eq!(
            ask(simulated, ada, &["list_my_queues", "get_queue_info 1"]),
            ["your_queue_list ", "queue_info 1\tduel\t7\t0"]
        );
    }
}

#[test]
fn whoever_dodges_is_penalised_and_the_other_keeps_their_place() {
    let simulated = &mut Simulated::new(QUEUES);
    let [bob, cat, dan] = simulated.sign_in(["bob", "cat", "dan"]);
    for dodge in [
        "c.matchmaking.decline",
        "c.matchmaking.leave_queue 1",
        "c.matchmaking.leave_all_queues",
        "EXIT",
    ] {
        let [ada] = simulated.sign_in([&format!("ada{}", dodge.len())]);
        for line in [ada, bob, cat] {
            ask(simulated, line, &["join_queue 1"]);
        }
        ask(simulated, ada, &["join_queue 2"]);
        simulated.send(ada, dodge);
        assert_eq!(ask(simulated, bob, &[]), ["match_cancelled 1", "ready_check 1"], "{dodge}");
        assert_eq!(ask(simulated, dan, &["get_queue_info 2"]), ["queue_info 2\tblitz\t0\t0"]);
        let again = simulated.log_in(&format!("ada{}", dodge.len()));
        let refusal = format!(
            "NO cmd=join_queue\t2\tada{} cannot queue until 1970-01-01T00:00:30Z",
            dodge.len()
        );
        assert_eq!(ask(simulated, again, &["join_queue 2"]), [refusal]);
        for line in [bob, cat] {
            ask(simulated, line, &["ready"]);
        }
    }
}

#[test]
fn a_timeout_drops_only_those_who_did_not_answer() {
    let simulated = &mut Simulated::new(QUEUES);
    let [ada, bob] = simulated.sign_in(["ada", "bob"]);
    ask(simulated, ada, &["join_queue 1", "join_queue 2"]);
    ask(simulated, bob, &["join_queue 1", "ready"]);
    simulated.wait(seconds(15));
    assert_eq!(ask(simulated, ada, &[]), ["ready_check 1", "your_queue_list "]);
    assert_eq!(
        ask(simulated, bob, &["list_my_queues"]),
        ["match_cancelled 1", "your_queue_list 1:duel"]
    );
    simulated.wait(seconds(30));
    assert_eq!(ask(simulated, ada, &["join_queue 1"]), ["OK cmd=join_queue\t1", "ready_check 1"]);
}

#[test]
fn after_a_cancellation_a_player_is_ahead_of_those_who_came_later() {
    let simulated = &mut Simulated::new("");
    let lines = simulated.sign_in(["a", "b", "c", "d", "e", "f", "g"]);
    for line in lines {
        ask(simulated, line, &["join_queue doubles"]);
        simulated.wait(seconds(1));
    }
    simulated.send(lines[0], "c.matchmaking.decline");
    let is_checked =
        lines.map(|line| ask(simulated, line, &[]).ends_with(&["ready_check doubles".to_owned()]));
    assert_eq!(is_checked[1..], [true, true, true, true, false, false]);
}

/// While the second pool's shard is stalled, both pools come to propose the same two players.
#[test]
fn nobody_is_in_two_ready_checks_and_a_stale_proposal_strands_nobody() {
    let simulated = &mut Simulated::new(QUEUES);
    let [_, ada, _, bob, _, cat] = simulated.sign_in(["u", "ada", "v", "bob", "w", "cat"]);
    simulated.server.set_stalled(1, true);
    for (line, queue) in [(ada, 1), (cat, 1), (ada, 2), (bob, 2)] {
        simulated.send(line, &format!("c.matchmaking.join_queue {queue}"));
    }
    simulated.server.set_stalled(1, false);
    assert_eq!(ask(simulated, ada, &[])[2..], ["ready_check 2"]);
    assert_eq!(ask(simulated, cat, &[]), ["OK cmd=join_queue\t1"]);
    simulated.send(bob, "c.matchmaking.decline");
    assert_eq!(ask(simulated, ada, &[]), ["match_cancelled 2", "ready_check 1"]);
    assert_eq!(ask(simulated, cat, &[]), ["ready_check 1"]);
}
