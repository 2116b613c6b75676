//! Friends and ignores, as uberserver's and Teiserver's clients ask for them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::{Value, json};

use crate::support::simulated::{Line, Simulated};

/// Ada and Bob are online, and Dora is not.
fn pair() -> (Simulated, [Line; 2]) {
    let mut simulated = Simulated::seeded("", &["ada", "bob", "dora"]);
    let lines = ["ada", "bob"].map(|name| simulated.log_in_by_token(name));
    let lines = simulated.settle_in(lines);
    (simulated, lines)
}

/// Asks, and decodes the JSON that follows the reply's own copy of the question.
fn ask_for_json(simulated: &mut Simulated, line: Line, question: &str) -> Value {
    let reply = simulated.ask(line, &format!("c.user.{question}")).pop().unwrap();
    let encoded = reply.strip_prefix(&format!("s.user.{question} ")).unwrap();
    serde_json::from_slice(&STANDARD_NO_PAD.decode(encoded).unwrap()).unwrap()
}

#[test]
fn an_ignore_is_echoed_and_keeps_its_reason() {
    let (mut simulated, [ada, _]) = pair();
    let ignore = "IGNORE userName=dora\treason=spams = a lot";
    assert_eq!(simulated.ask(ada, ignore), [ignore]);
    simulated.send(ada, "c.user.block dora");
    let again = simulated.log_in_by_token("ada");
    simulated.read(again);
    assert_eq!(
        simulated.ask(again, "IGNORELIST")[1],
        "IGNORELIST userName=dora\treason=spams = a lot"
    );
    let long = format!("IGNORE userName=bob\treason={}", "x".repeat(129));
    assert_eq!(simulated.ask(again, &long), ["SERVERMSG Too large"]);
    simulated.ask(again, "UNIGNORE userName=dora\nIGNORE userName=dora");
    assert_eq!(simulated.ask(again, "IGNORELIST")[1], "IGNORELIST userName=dora");
}

#[test]
fn friend_requests_are_made_answered_and_withdrawn_by_id() {
    let (mut simulated, [ada, bob]) = pair();
    for (from, command, verdict, other_hears) in [
        (bob, "accept_friend_request 1", "failure\tno request", None),
        (ada, "add_friend 2", "success", Some("new_incoming_friend_request 1")),
        (bob, "rescind_friend_request 1", "failure\tno request", None),
        (ada, "rescind_friend_request 2", "success", Some("friend_request_rescinded 1")),
        (ada, "add_friend 2", "success", Some("new_incoming_friend_request 1")),
        (bob, "decline_friend_request 1", "success", Some("friend_request_declined 2")),
        (ada, "add_friend 2", "success", Some("new_incoming_friend_request 1")),
        (bob, "accept_friend_request 1", "success", Some("friend_request_accepted 2")),
        (ada, "rescind_friend_request 2", "failure\tno request", None),
        (ada, "remove_friend 2", "success", Some("friend_deleted 1")),
        (ada, "add_friend 1", "failure\tThat is you", None),
    ] {
        let reply = simulated.ask(from, &format!("c.user.{command}")).remove(0);
        assert_eq!(reply, format!("s.user.{command}\t{verdict}"));
        let heard = simulated.read(if from == ada { bob } else { ada });
        assert_eq!(heard, Vec::from_iter(other_hears.map(|event| format!("s.user.{event}"))));
    }
    assert_eq!(
        simulated.ask(ada, "#7 c.user.add_friend 99\t3\nPING"),
        [
            "#7 s.user.add_friend 99\tfailure\tno user of that id",
            "#7 s.user.add_friend 3\tsuccess",
            "PONG"
        ]
    );
    for ids in ["bob".to_owned(), ["2"; 17].join("\t")] {
        let reply = simulated.ask(ada, &format!("c.user.add_friend {ids}"));
        assert_eq!(reply, ["SERVERMSG Bad arguments for c.user.add_friend"]);
    }
    let lists = ask_for_json(&mut simulated, ada, "list_relationships");
    assert_eq!([&lists["friends"], &lists["outgoing_friend_requests"]], [&json!([]), &json!([3])]);
}

#[test]
fn each_level_of_ignoring_is_listed_and_silences_the_other() {
    let (mut simulated, [ada, bob]) = pair();
    for (level, command) in
        ["reset_relationship", "ignore", "avoid", "block"].iter().enumerate().rev()
    {
        let reply = simulated.ask(ada, &format!("c.user.{command} bob"));
        assert_eq!(reply, [format!("OK cmd=c.user.{command}\tuserName=bob")]);
        let from = |least| if level >= least { json!([2]) } else { json!([]) };
        let expected = json!({
            "friends": [], "follows": [], "incoming_friend_requests": [],
            "outgoing_friend_requests": [], "ignores": from(1), "avoids": from(2), "blocks": from(3),
        });
        assert_eq!(ask_for_json(&mut simulated, ada, "list_relationships"), expected);
        simulated.send(bob, "SAYPRIVATE ada hello");
        assert_eq!(simulated.read(ada).is_empty(), level > 0);
    }
    assert_eq!(simulated.ask(ada, "c.user.block nobody"), ["NO cmd=c.user.block\tuserName=nobody"]);
}

#[test]
fn a_user_is_looked_up_by_id_or_name_even_when_offline() {
    let (mut simulated, [ada, _]) = pair();
    let dora = json!({ "id": 3, "name": "dora", "country": "??", "icon": null, "colour": null });
    let unknown = json!({ "error": "user not found" });
    for (question, answer) in [
        ("whois 3", &dora),
        ("whoisName dora", &dora),
        ("whois 4000000000", &unknown),
        ("whoisName nobody", &unknown),
    ] {
        assert_eq!(ask_for_json(&mut simulated, ada, question), *answer);
    }
}

#[test]
fn nobody_waits_for_a_place_in_a_battle() {
    let (mut simulated, [ada, _]) = pair();
    assert_eq!(simulated.ask(ada, "c.battle.queue_status\nPING"), ["PONG"]);
    simulated.ask(ada, "OPENBATTLE 0 0 * 1 16 1 0 1 e\tv\tm\tt\tg");
    assert_eq!(simulated.ask(ada, "c.battle.queue_status"), ["s.battle.queue_status 1"]);
}
