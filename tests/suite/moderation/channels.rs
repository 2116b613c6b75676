//! Registered channels: their topics and operators.

use muster_model::{Moderation, OperatorCommand, Role, UserKey};
use serde_json::json;

use super::online;
use crate::support::seconds;
use crate::support::simulated::Simulated;

fn register(simulated: &mut Simulated, room: &str, operator: &str) {
    let (room, user) = (room.to_owned(), UserKey::Name(operator.to_owned()));
    simulated.operate(OperatorCommand::RegisterRoom { room: room.clone(), topic: None }).unwrap();
    simulated.operate(OperatorCommand::SetRoomOperator { room, user, is_operator: true }).unwrap();
}

#[test]
fn an_operator_sets_a_topic_that_both_protocols_see_and_that_outlasts_a_restart() {
    let directory = tempfile::tempdir().unwrap();
    let mut simulated = Simulated::lasting("", &["op", "ada", "bob"], directory.path(), None);
    register(&mut simulated, "main", "op");
    let ([op, ada], bob) =
        (["op", "ada"].map(|name| simulated.log_in(name)), simulated.gamer("bob").line);
    [op, ada].into_iter().for_each(|line| simulated.send(line, "JOIN main\nJOIN other"));
    simulated.ok(bob, "communication/join_room", json!({ "room": "main" }));
    let refusal = "Must be an operator of the channel";
    assert!(simulated.ask(ada, "CHANNELTOPIC main mine").pop().unwrap().ends_with(refusal));
    assert!(simulated.ask(op, "CHANNELTOPIC other mine").pop().unwrap().ends_with(refusal));
    simulated.send(op, "CHANNELTOPIC main Be kind");
    assert_eq!(simulated.read(ada), ["CHANNELTOPIC main op Be kind"]);
    assert_eq!(
        simulated.pushes(bob, "communication/topic"),
        [json!({ "room": "main", "topic": "Be kind" })]
    );

    drop(simulated);
    let mut simulated = Simulated::lasting("", &[], directory.path(), None);
    let (ada, op) = (simulated.log_in("ada"), simulated.gamer("op").line);
    assert!(
        simulated
            .ask(ada, "JOIN main")
            .contains(&"CHANNELTOPIC main Coordinator Be kind".to_owned())
    );
    simulated.ok(op, "communication/set_topic", json!({ "room": "main", "topic": "one\ntwo" }));
    assert_eq!(simulated.read(ada), ["CHANNELTOPIC main op one two"]);
}

#[test]
fn an_operator_kicks_a_player_for_a_minute_but_never_staff() {
    let (mut simulated, lines @ [op, ada, _]) = online("", ["op", "ada", "warden"]);
    register(&mut simulated, "main", "op");
    simulated.moderate("warden", Moderation::Grant(Role::Moderator));
    lines.into_iter().for_each(|line| simulated.send(line, "JOIN main"));
    assert!(
        simulated
            .ask(op, "SAYPRIVATE Coordinator kick #main warden")
            .pop()
            .unwrap()
            .contains("Must be an admin")
    );
    assert!(
        simulated
            .ask(op, "SAYPRIVATE Coordinator kick #main ada")
            .contains(&"LEFT main ada".to_owned())
    );
    assert!(
        simulated
            .ask(ada, "JOIN main")
            .pop()
            .unwrap()
            .starts_with("JOINFAILED main You have been kicked")
    );
    simulated.wait(seconds(61));
    assert_eq!(simulated.ask(ada, "JOIN main")[0], "JOIN main");
}

#[test]
fn an_erased_name_leaves_the_topic() {
    let (mut simulated, [ada, _]) = online("", ["ada", "bob"]);
    let topic = Some("Ask Bob, or bobby".to_owned());
    simulated.operate(OperatorCommand::RegisterRoom { room: "help".to_owned(), topic }).unwrap();
    simulated.ask(ada, "JOIN help");
    simulated.order("bob", muster_model::PlayerOrder::Erase).unwrap();
    let lines = simulated.read(ada);
    assert!(lines.iter().any(|line| line.ends_with("Ask /erased/2, or bobby")), "{lines:?}");
}

#[test]
fn the_commands_for_bridges_and_promotion_are_refused_by_name() {
    let (mut simulated, [ada]) = online("", ["ada"]);
    for command in
        ["BRIDGECLIENTFROM", "UNBRIDGECLIENTFROM", "JOINFROM", "LEAVEFROM", "SAYFROM", "PROMOTE"]
    {
        let answer = simulated.ask(ada, &format!("{command} a b c")).remove(0);
        assert!(answer.starts_with(&format!("FAILED cmd={command}\tmsg=This server")), "{answer}");
    }
}
