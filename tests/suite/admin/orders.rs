//! An order says what happened, and overwrites nothing unseen. A count means what its name says.

use std::process::Command;
use std::time::Duration;

use muster_model::{OperatorCommand, Reply};
use serde_json::{Value, json};

use super::Operated;
use crate::support::live::LiveLobby;
use crate::support::process::{MUSTER, Process};
use crate::support::simulated::Simulated;
use crate::support::until;

const QUEUE: &str = "[[queues]]\nid = 1\nname = 'duel'\nready_seconds = 0\n";

fn column(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().map(|row| row.pointer(pointer).cloned()).collect()
}

/// Returns the match's number.
fn play(own: &Operated, gamers: &mut [LiveLobby; 2]) -> Value {
    for gamer in &mut *gamers {
        gamer.call("matchmaking/join_queue", json!({ "queue_id": "duel" }));
    }
    gamers.iter_mut().for_each(|gamer| _ = gamer.next_push("lobby/match_start"));
    until(|| own.json("matches")[0]["state"] == "unreported");
    own.json("matches")[0]["number"].clone()
}

#[test]
fn a_new_ban_or_mute_never_shortens_the_one_in_force() {
    let own = Operated::start("");
    own.import("accounts", "name\nada").unwrap();
    for (order, key) in [("ban", "banned_until"), ("mute", "muted_until")] {
        for length in [" --minutes 10", " --minutes 60", "", ""] {
            own.admin(&format!("{order} ada{length}")).unwrap();
        }
        let short = format!("{order} ada --minutes 10");
        assert!(own.admin(&short).unwrap_err().contains("in force, until lifted"));
        assert_eq!(own.json("player ada")[key], "forever");
        assert_eq!(own.json(&format!("audit --action {order}")).as_array().unwrap().len(), 4);
        own.admin(&format!("un{order} ada")).unwrap();
        own.admin(&short).unwrap();
    }
}

#[test]
fn a_ruling_or_a_season_is_refused_if_the_state_that_it_names_has_changed() {
    let own = Operated::start(QUEUE);
    let mut gamers = ["ada", "bob"].map(|name| own.gamer(name));
    let number = play(&own, &mut gamers);
    let rule = |outcome, seen| own.admin(&format!("rule {number} {outcome} --replaces {seen}"));
    rule("0", "unruled").unwrap();
    rule("0", "unruled").unwrap();
    for seen in ["unruled", "draw"] {
        assert!(rule("1", seen).unwrap_err().contains("ruled on this match meanwhile"));
    }
    assert_eq!(own.json("matches")[0]["outcome"], "0");
    rule("1", "0").unwrap();
    assert_eq!(own.json("matches")[0]["outcome"], "1");

    own.admin("new-season duel --ending 1").unwrap();
    assert!(own.admin("new-season duel --ending 1").unwrap_err().contains("is in season 2"));
    assert_eq!(column(&own.json("audit --action new-season"), "/details"), json!(["duel"]));
}

#[test]
fn a_voiding_and_a_kick_say_what_they_left_undone() {
    let own = Operated::start(QUEUE);
    let mut gamers = ["ada", "bob"].map(|name| own.gamer(name));
    play(&own, &mut gamers);
    own.admin("grant ada moderator").unwrap();
    own.admin_with(&["set-password", "ada"], "long secret").unwrap();
    let (_, pass) = own.call("", "sign-in", json!({ "name": "ada", "password": "long secret" }));
    let pass = pass["token"].as_str().unwrap();
    let order = |name| own.call(pass, name, json!({ "name": "bob" })).1;
    assert_eq!(order("void-player"), json!({ "count": 0, "skipped": 1 }));
    assert_eq!(own.json("void-player bob"), json!({ "count": 1, "skipped": 0 }));
    assert_eq!([(); 2].map(|()| order("kick")["was_online"].clone()), [true, false]);

    let actions = |filter: &str| column(&own.json(&format!("audit {filter}")), "/action");
    assert_eq!(actions("--by ADA"), json!(["kick", "kick", "void-player"]));
    assert_eq!(actions("--subject ada"), json!(["set-password", "grant"]));
    assert_eq!(actions("--by ada --subject bob --action void-player"), json!(["void-player"]));
    assert!(own.admin("audit --by nobody").unwrap_err().contains("No account is named"));
}

#[test]
fn a_search_lists_an_exact_match_and_then_those_who_are_online() {
    let own = Operated::start("");
    let names = String::from_iter((0..60).map(|number| format!("dark{number}\n")));
    own.import("accounts", format!("name\n{names}Dark")).unwrap();
    let _online = own.gamer("TheDarkOne");
    let found = column(&own.json("players dark"), "/name");
    assert_eq!(found.as_array().unwrap()[..3], ["Dark", "TheDarkOne", "dark0"]);
    assert_eq!(found.as_array().unwrap().len(), 50);
}

#[test]
fn a_player_counts_once_and_is_online_only_with_a_connection() {
    let config = format!("{QUEUE}[[queues]]\nid = 2\nname = 'blitz'\n");
    let mut simulated = Simulated::seeded(&config, &["ada", "bob"]);
    let counts = |simulated: &mut Simulated| match simulated.operate(OperatorCommand::Statistics) {
        Ok(Reply::Statistics(all)) => [all.players, all.players_away, all.queued],
        other => panic!("{other:?}"),
    };
    let [spring, angen, bob] =
        [simulated.log_in("ada"), simulated.gamer("ada").line, simulated.gamer("bob").line];
    simulated.send(spring, "c.matchmaking.join_queue duel\nc.matchmaking.join_queue blitz");
    assert_eq!(counts(&mut simulated), [2, 0, 1]);
    for line in [angen, bob] {
        simulated.server.reset(line);
    }
    simulated.wait(Duration::from_secs(1));
    assert_eq!(counts(&mut simulated), [1, 1, 1]);
    simulated.wait(Duration::from_hours(1));
    assert_eq!(counts(&mut simulated), [0, 0, 0]);
}

#[test]
fn a_reload_says_when_there_is_no_file() {
    let mut own = Operated::start("");
    assert_eq!(own.json("reload")["has_file"], true);
    own.server.terminate();
    own.server = Process::start(Command::new(MUSTER), own.directory.path(), &[]).unwrap();
    assert_eq!(own.json("reload")["has_file"], false);
}

#[test]
fn a_queues_tickets_are_paged() {
    let own = Operated::start("[[queues]]\nid = 1\nname = 'crowd'\nteam_size = 16");
    let mut gamers = Vec::from_iter((20..43).map(|number| own.gamer(&format!("p{number}"))));
    for gamer in &mut gamers {
        gamer.call("matchmaking/join_queue", json!({ "queue_id": "crowd" }));
    }
    let last = column(&own.json("queues --skip 20")[0]["longest_waiting"], "/members/0/name");
    assert_eq!(last, json!(["p40", "p41", "p42"]));
}
