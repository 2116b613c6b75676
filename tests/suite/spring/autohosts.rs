//! From a queue to a rated game on an autohost, and all that can go wrong on the way.

use super::stand_ins::{Community, Conduct};
use crate::support::seconds;

const HOST_FAILED: &str =
    "The match in q is cancelled: its host failed to start it. You keep your place.";

fn config(keys: &str) -> String {
    format!(
        "spring.silence_seconds = 10000
        [[queues]]
        id = 1
        name = \"q\"
        host = \"autohost\"
        maps = [\"Comet\"]
        dodge_penalty_seconds = 300
        pairing = {{ avoid_rematch_seconds = 0, good_enough_points = 1000 }}
        settings.speed = \"fast\"
        {keys}"
    )
}

fn community(keys: &str, hosts: &[Conduct]) -> Community {
    let mut community = Community::new(&config(keys));
    hosts.iter().for_each(|&conduct| community.add_host(conduct));
    community
}

#[track_caller]
fn assert_told(community: &mut Community, player: usize, part: &str) {
    let told = community.messages(player);
    assert!(told.iter().any(|message| message.contains(part)), "{told:#?}");
}

#[track_caller]
fn assert_unpenalised(community: &mut Community, player: usize) {
    assert!(community.ask(player, "join q")[0].starts_with("You are in the queue q."));
}

#[test]
fn one_host_runs_match_after_match_and_each_is_rated() {
    let community = &mut community("", &[Conduct::Obeys]);
    for (outcome, result) in [
        ("0", "you won. Your rating on q goes from 25.00 to 27.64."),
        ("draw", "it is a draw. Your rating on q goes from 27.64 to 27."),
        ("1", "you lost. Your rating on q goes from 27."),
    ] {
        community.hosts[0].heard.clear();
        community.queue("q", 2);
        let host = &community.hosts[0];
        assert_eq!(
            host.orders(),
            ["!autobalance off", "!map Comet", "!bset speed fast", "!forcestart"]
        );
        assert!(host.heard.contains(&"JOINBATTLEREQUEST ada 192.0.2.1".to_owned()));
        // Both are synced and ready players, with the numbers and teams 0 and 1.
        assert_eq!(Vec::from_iter(host.members.values().copied()), [4195330, 4195398]);
        assert!(community.ask(0, "why")[0].starts_with("You are in no queue"));
        community.finish(0, outcome);
        assert!(community.players[0].heard.iter().all(|line| !line.starts_with("s.")));
        assert_told(community, 0, result);
        assert!(community.hosts[0].members.is_empty());
    }
}

#[test]
fn the_start_waits_for_a_download_and_for_the_last_game_to_be_closed() {
    let community = &mut community("", &[Conduct::Obeys]);
    let [ada, bob] = [0, 1].map(|player| community.players[player].line);
    community.players[1].has_content = false;
    community.simulated.send(ada, "MYSTATUS 1");
    community.queue("q", 2);
    community.run(seconds(30));
    assert!(community.ask(0, "why")[0].contains("The game starts when everyone has"));
    community.simulated.send(bob, "MYBATTLESTATUS 4194304 0");
    community.run(seconds(5));
    assert!(!community.hosts[0].orders().contains(&"!forcestart"));
    community.simulated.send(ada, "MYSTATUS 0");
    community.run(seconds(1));
    community.finish(0, "0");
}

#[test]
fn the_order_to_start_is_repeated_until_the_game_runs() {
    let community = &mut community("", &[Conduct::MissesStarts(2)]);
    community.queue("q", 2);
    community.run(seconds(60));
    assert_eq!(community.hosts[0].orders()[3..], ["!forcestart"; 3]);
    community.finish(0, "0");
}

#[test]
fn only_the_player_who_never_syncs_has_dodged() {
    let community = &mut community("", &[Conduct::Obeys]);
    community.players[1].has_content = false;
    community.queue("q", 2);
    community.run(seconds(45));
    assert_told(community, 0, "another player did not take part. You keep your place.");
    assert_told(community, 1, "cannot queue for 300 s");
    assert!(community.hosts[0].members.is_empty());
    community.say(2, "join q");
    [0, 2].into_iter().for_each(|player| community.say(player, "ready"));
    community.run(seconds(1));
    community.finish(0, "0");
}

#[test]
fn leaving_the_battle_before_the_start_is_a_dodge() {
    for dodge in ["LEAVEBATTLE", "SAYPRIVATE Coordinator decline", "EXIT"] {
        let community = &mut community("", &[Conduct::MissesStarts(9)]);
        community.queue("q", 2);
        community.simulated.send(community.players[1].line, dodge);
        community.run(seconds(1));
        assert_told(community, 0, "another player did not take part. You keep your place.");
        assert!(community.hosts[0].members.is_empty());
        community.players[1].line = community.simulated.log_in_by_token("bob");
        assert!(community.ask(1, "join q")[0].starts_with("bob cannot queue until"), "{dodge}");
    }
}

#[test]
fn a_host_that_fails_in_any_way_rests_and_the_next_takes_the_match() {
    for (conduct, patience) in [
        (Conduct::RefusesOrders, 0),
        (Conduct::LacksMap, 0),
        (Conduct::Bans("bob"), 0),
        (Conduct::Kicks("bob"), 0),
        (Conduct::Hangs, 15),
        (Conduct::MissesStarts(99), 16),
    ] {
        let community = &mut community("", &[conduct, Conduct::Obeys]);
        community.queue("q", 2);
        community.run(seconds(patience));
        (0..2).for_each(|player| assert_told(community, player, HOST_FAILED));
        assert!(community.hosts[0].members.is_empty(), "{conduct:?}");
        community.ready(2);
        community.finish(1, "0");

        community.hosts[0].conduct = Conduct::Obeys;
        community.run(seconds(60));
        community.queue("q", 2);
        community.finish(0, "0");
    }
}

#[test]
fn the_log_names_a_host_that_refuses_and_quotes_it() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let logger = tracing_subscriber::fmt().with_ansi(false).with_writer(file.reopen().unwrap());
    tracing::subscriber::with_default(logger.finish(), || {
        community("", &[Conduct::RefusesOrders]).queue("q", 2);
    });
    let log = std::fs::read_to_string(file.path()).unwrap();
    let expected = "rests for 60 s: it refused its orders host=\"host1\" queue=\"q\" \
                    answers=\"Coordinator, you are not allowed to call command";
    assert!(log.contains(expected), "{log}");
}

#[test]
fn a_host_with_content_that_nobody_has_is_at_fault() {
    let community = &mut community("sync_seconds = 5", &[Conduct::Obeys]);
    community.players.iter_mut().for_each(|player| player.has_content = false);
    community.queue("q", 2);
    community.run(seconds(5));
    (0..2).for_each(|player| assert_told(community, player, HOST_FAILED));
    for player in 0..4 {
        community.players[player].has_content = true;
        community.say(player, if player < 2 { "leave" } else { "join q" });
    }
    [2, 3].into_iter().for_each(|player| community.say(player, "ready"));
    community.run(seconds(1));
    community.finish(0, "0");
}

#[test]
fn players_who_stay_in_another_game_have_dodged_even_if_all_do() {
    let community = &mut community("sync_seconds = 5", &[Conduct::Obeys]);
    (0..2)
        .for_each(|player| community.simulated.send(community.players[player].line, "MYSTATUS 1"));
    community.queue("q", 2);
    community.run(seconds(5));
    (0..2).for_each(|player| assert_told(community, player, "cannot queue for 300 s"));
}

#[test]
fn the_time_to_sync_begins_when_the_host_has_let_everyone_in() {
    let community = &mut community("sync_seconds = 5", &[Conduct::Hangs]);
    community.queue("q", 2);
    community.run(seconds(10));
    community.hosts[0].conduct = Conduct::Obeys;
    community.simulated.send(community.hosts[0].line, "JOINBATTLEACCEPT ada\nJOINBATTLEACCEPT bob");
    community.run(seconds(1));
    community.finish(0, "0");
}

#[test]
fn being_kicked_out_of_a_second_start_is_a_dodge() {
    let community = &mut community("", &[Conduct::Kicks("bob"); 2]);
    community.queue("q", 2);
    assert_told(community, 1, HOST_FAILED);
    community.ready(2);
    assert_told(community, 1, "cannot queue for 300 s");
    assert_unpenalised(community, 0);
}

#[test]
fn a_player_can_answer_a_false_claim_by_chat() {
    for (answer, result) in [("won", "the result is disputed"), ("lost", "you lost. Your rating")] {
        let community = &mut community("", &[Conduct::Obeys]);
        community.queue("q", 2);
        community.say(1, "report won");
        assert_told(community, 0, "a player reports that you lost. If not, say \"report\"");
        community.say(0, &format!("report {answer}"));
        assert_told(community, 0, result);
    }
}

#[test]
fn leaving_the_battle_abandons_its_match_unless_kicked_or_still_in_the_game() {
    for (command, has_left, is_dodge) in [
        ("LEAVEBATTLE", true, true),
        ("KICKFROMBATTLE bob", true, false),
        ("MYSTATUS 1\nLEAVEBATTLE", false, false),
    ] {
        let community = &mut community("leaving_is_dodge = true", &[Conduct::Obeys]);
        community.queue("q", 2);
        let is_hosts = command.starts_with("KICK");
        let line = if is_hosts { community.hosts[0].line } else { community.players[1].line };
        community.simulated.send(line, command);
        community.say(0, "report won");
        community.run(seconds(60));
        community.say(1, "report won");
        let conduct = community.simulated.conduct("bob");
        assert_eq!((conduct.appeals, conduct.leaves), (has_left.into(), is_dodge.into()));
        let is_refused = community.ask(1, "join q")[0].starts_with("bob cannot queue");
        assert_eq!(is_refused, is_dodge, "{command}");
    }
}

#[test]
fn after_a_host_is_killed_in_mid_start_giving_up_costs_nothing() {
    for answer in ["decline", "nothing", "ready"] {
        let community = &mut community("", &[Conduct::MissesStarts(9)]);
        community.queue("q", 2);
        community.simulated.server.reset(community.hosts.remove(0).line);
        community.run(seconds(1));
        assert_told(community, 1, HOST_FAILED);
        community.say(0, "ready");
        community.say(1, answer);
        community.run(seconds(60));
        (0..2).for_each(|player| assert_unpenalised(community, player));
    }
}

#[test]
fn players_wait_for_a_host_and_may_leave_meanwhile() {
    let community = &mut community("", &[]);
    community.queue("q", 2);
    assert!(community.ask(0, "why")[0].contains("no host is free yet"));
    community.run(seconds(30));
    assert_told(community, 0, "cancelled: no host is free. You keep your place.");
    community.ready(2);
    community.say(1, "leave");
    assert_unpenalised(community, 1);
    community.ready(2);
    community.add_host(Conduct::Obeys);
    community.run(seconds(2));
    community.finish(0, "0");
}

#[test]
fn a_player_whom_the_only_host_bans_holds_nobody_up_for_long() {
    let community = &mut community("", &[Conduct::Bans("bob")]);
    community.queue("q", 2);
    community.ready(2);
    community.run(seconds(30));
    assert_told(community, 1, "no host can start a match with you");
    community.say(2, "join q");
    [0, 2].into_iter().for_each(|player| community.say(player, "ready"));
    community.run(seconds(1));
    community.finish(0, "0");
    assert_unpenalised(community, 1);
}

#[test]
fn a_queue_uses_only_the_hosts_and_the_game_that_it_names() {
    for (keys, first, second, chosen) in [
        ("", ("secret", "Other 1"), ("*", "Tiny 1"), Some(1)),
        ("", ("*", "Other 1"), ("*", "Tiny 1"), None),
        ("game = \"Tiny\"", ("*", "Tinyworld 1"), ("*", "Tiny 2"), Some(1)),
        ("game = \"Tiny 1\"", ("*", "Tiny 10"), ("secret", "Tiny 1"), None),
        ("hosts = [\"HOST2\"]", ("*", "Tiny 1"), ("secret", "Tiny 1"), Some(1)),
        ("hosts = [\"host1\"]\ngame = \"Tiny\"", ("*", "Other 1"), ("*", "Tiny 1"), None),
    ] {
        let community = &mut community(keys, &[]);
        for (password, game) in [first, second] {
            community.add_host_of(password, game, Conduct::Obeys);
        }
        community.queue("q", 2);
        assert_eq!(
            community.hosts.iter().position(|host| host.is_in_game),
            chosen,
            "{keys} {first:?}"
        );
    }
    let community = &mut community("", &[Conduct::Obeys]);
    community.simulated.send(community.hosts[0].line, "UPDATEBATTLEINFO 1 1 1 Flat");
    community.queue("q", 2);
    assert_eq!(community.hosts[0].orders(), [""; 0], "a locked battle is left alone");
}

#[test]
fn nobody_can_change_who_plays_or_keep_the_host_afterwards() {
    let community = &mut community("", &[Conduct::MissesStarts(1)]);
    let [ada, _, cat, dan] = [0, 1, 2, 3].map(|player| community.players[player].line);
    community.simulated.send(cat, "JOINBATTLE 1");
    community.run(seconds(1));
    community.queue("q", 2);
    let refusal = community.simulated.ask(dan, "JOINBATTLE 1").pop().unwrap();
    assert_eq!(refusal, "JOINBATTLEFAILED Battle locked");
    community.simulated.send(ada, "ADDBOT helper 1026 0 lib\nMYBATTLESTATUS 4194368 0");
    let host = community.hosts[0].line;
    community.simulated.send(host, "FORCEALLYNO bob 0\nFORCESPECTATORMODE ada\nHANDICAP ada 50");
    community.run(seconds(3));
    assert_eq!(Vec::from_iter(community.hosts[0].members.values().copied()), [4195330, 4195398]);

    community.simulated.send(dan, "JOINBATTLE 1");
    community.run(seconds(1));
    community.simulated.send(dan, "MYBATTLESTATUS 1024 0");
    assert!(community.hosts[0].members.contains_key("dan"));
    community.finish(0, "1");
    assert_told(community, 0, "you lost. Your rating");
    assert!(community.hosts[0].members.is_empty());
}

#[test]
fn several_teams_are_rated_by_place_and_may_win_together() {
    for (outcome, order) in [("2,0", "2>0>1"), ("2", "2>0=1"), ("2+0", "0=2>1")] {
        let community = &mut community("team_count = 3", &[Conduct::Obeys]);
        community.queue("q", 3);
        let team_of = |status: &u32| (status >> 6 & 15).to_string();
        let teams = Vec::from_iter(community.hosts[0].members.values().map(team_of));
        community.finish(0, outcome);
        let mut ratings = Vec::from_iter((0..3).map(|player| {
            let rating = community.ask(player, "rating")[0].split(' ').nth(3).unwrap().to_owned();
            (rating, &*teams[player])
        }));
        ratings.sort_by(|a, b| b.0.cmp(&a.0).then(a.1.cmp(b.1)));
        let places = ratings.chunk_by(|a, b| a.0 == b.0);
        let places = places.map(|equal| Vec::from_iter(equal.iter().map(|one| one.1)).join("="));
        assert_eq!(Vec::from_iter(places).join(">"), order);
    }
}

#[test]
fn a_named_bots_own_battles_are_rated_if_they_are_fair() {
    const ON_TEAM: [&str; 2] = ["MYBATTLESTATUS 4195330 0", "MYBATTLESTATUS 4195398 0"];
    for (rated_host, teams, extra, is_rated) in [
        ("host1", &[0, 1][..], "PING", true),
        ("host1", &[0, 1, 1, 0], "PING", true),
        ("host2", &[0, 1], "PING", false),
        ("host1", &[0, 0], "PING", false),
        ("host1", &[0, 1, 1], "PING", false),
        ("host1", &[0, 1], "ADDBOT helper 1026 0 lib", false),
        ("host1", &[0, 1], "HANDICAP ada 10", false),
    ] {
        let community = &mut Community::new(&format!("results.rated_hosts = [\"{rated_host}\"]"));
        community.add_host(Conduct::Obeys);
        for (player, &team) in teams.iter().enumerate() {
            let line = community.players[player].line;
            community.simulated.send(line, "JOINBATTLE 1");
            community.run(seconds(0));
            community.simulated.send(line, ON_TEAM[team]);
        }
        community
            .simulated
            .send(community.hosts[0].line, &format!("{extra}\nMYSTATUS 1\nc.rating.report 1 0"));
        let told = community.messages(0).pop().unwrap();
        assert_eq!(told.contains("on custom"), is_rated, "{told}");
    }
}

#[test]
fn a_host_is_given_ratings_on_one_scale_for_its_balancer() {
    let ask = |community: &mut Community| {
        let question = "SAYPRIVATE SLDB !#getSkill 3 1|192.0.2.1 3";
        community.simulated.ask(community.hosts[0].line, question).split_off(1)
    };
    let answer =
        |id, skill: &str| format!("SAIDPRIVATE SLDB !#skill {id}|0|0|{}", [skill; 4].join("|"));
    for (ladder, skill) in
        [("", "27.64,8.07,0"), ("[[ladders]]\nname = \"q\"\nsystem = \"elo\"", "25.33,5.89,0")]
    {
        let community = &mut community(ladder, &[Conduct::Obeys]);
        assert!(community.hosts[0].heard.contains(&"ADDUSER SLDB ?? 16777216 Muster".to_owned()));
        community.queue("q", 2);
        community.finish(0, "0");
        assert_eq!(ask(community), [answer(1, skill), answer(3, "25.00,8.33,0")]);
    }
}
