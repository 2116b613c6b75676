//! Each scenario against the generator's own throwaway server.

use crate::support::{assert_clean, refusal, run};

#[test]
fn a_journey_over_a_bad_network_delivers_every_reliable_message() {
    let faults = "--loss 0.1 --reordering 0.1 --duplication 0.1";
    let report = assert_clean(
        &format!("journey --players 7 --queue 2 --match-size 4 --seconds 1 {faults}"),
        8,
    );
    // Each of 8 players hears 10 reliable messages from each of 3 others.
    assert!(report["latency_us"]["count"].as_u64().unwrap() >= 240, "{report}");
}

#[test]
fn the_matrix_scenario_holds_connections_beside_rooms() {
    let report =
        assert_clean("matrix --players 300 --in-rooms 2 --seconds 1 --io epoll --cores 2", 300);
    assert!(report["io"] == "epoll" && report["cores"] == 2, "{report}");
}

#[test]
fn a_refusal_and_a_stuck_player_fail_the_run() {
    let (success, report) = run("journey --players 2 --queue 99");
    assert!(!success && report["errors"] == 2 && report["completed"] == 0, "{report}");
    let (success, report) = run("journey --players 1 --match-size 1 --patience 2");
    assert!(!success && report["violations_by_kind"]["stuck"] == 1, "{report}");
}

#[test]
fn parties_that_mix_the_protocols_play_on_one_team() {
    assert_clean("journey --players 12 --protocol mixed --party-size 2 --seconds 1", 12);
}

#[test]
fn a_crowd_drops_and_returns_while_others_stay() {
    let report = assert_clean("reconnect --players 30 --protocol mixed", 30);
    assert!(
        report["recovery_seconds"].is_number() && report["latencies_us"]["sign_in"]["count"] == 30,
        "{report}"
    );
    assert_clean("presence --players 200 --protocol mixed --seconds 1", 200);
}

#[test]
fn every_command_is_answered() {
    let report = assert_clean("commands --players 4 --seconds 1", 4);
    assert!(report["latency_us"]["count"].as_u64().unwrap() >= 4, "{report}");
}

#[test]
fn rlink_players_go_from_login_to_the_ladder_alone_and_in_parties() {
    let report = assert_clean("rlink --players 13 --seconds 1", 14);
    let costs = &report["login_costs"];
    assert!(costs[0]["online"] == 10 && costs[1]["online"] == 14, "{report}");
    assert_clean("rlink --players 12 --party-size 3 --seconds 1 --cores 2", 12);
}

#[test]
fn an_rlink_refusal_and_a_player_with_no_opponent_fail_the_run() {
    let (success, report) = run("rlink --players 2 --queue 99");
    assert!(!success && report["errors"] == 2 && report["completed"] == 0, "{report}");
    let (success, report) = run("rlink --players 1 --match-size 1 --patience 2");
    assert!(!success && report["violations_by_kind"]["stuck"] == 1, "{report}");
}

#[test]
fn punctual_late_and_stalled_spectators_get_the_whole_stream() {
    let report = assert_clean("spectate --players 40 --late 10 --stalled 4 --seconds 2", 40);
    // Each of the 26 punctual ones times all 120 batches, and each late one at least the last.
    let timed = report["latency_us"]["count"].as_u64().unwrap();
    assert!((26 * 120 + 10..36 * 120).contains(&timed), "{report}");
    assert!(report["stalled"]["count"] == 4, "{report}");
}

#[test]
fn a_capacity_that_no_crowd_meets_fails_the_run() {
    let (success, report) = run("capacity --players 4 --seconds 1 --p99-millis 0");
    assert!(!success && report["completed"] == 4, "{report}");
    let capacity = &report["capacity"];
    // On a busy machine the generator may fall behind even with four players.
    if report["generator"]["was_bottleneck"] == true {
        assert!(capacity["verdict"] == "inconclusive" && capacity["players"].is_null(), "{report}");
    } else {
        assert!(capacity["verdict"] == "fewer" && capacity["players"] == 0, "{report}");
    }
    assert_eq!(report["options"]["seconds"], 1);
}

#[test]
fn attackers_harm_nobody_and_are_let_loose_only_on_a_throwaway_server() {
    for more in ["", " --no-accounts --threads 2"] {
        let arguments =
            format!("hostile --players 4 --seconds 1 --attackers 2 --attacker-addresses 1{more}");
        let report = assert_clean(&arguments, 4);
        assert!(report["attack"]["commands_answered"].as_u64().unwrap() > 10, "{report}");
    }
    for server in ["--ready-file=ready.json", "--target=127.0.0.2"] {
        assert!(refusal(&format!("hostile {server}")).contains("only against its own throwaway"));
    }
}
