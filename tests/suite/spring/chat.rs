use muster_model::{Moderation, Role};

use crate::support::simulated::{Line, Simulated};

fn pair() -> (Simulated, [Line; 2]) {
    let mut simulated = Simulated::seeded("", &["ada", "bob"]);
    let lines = ["ada", "bob"].map(|name| simulated.log_in_by_token(name));
    let lines = simulated.settle_in(lines);
    (simulated, lines)
}

#[test]
fn only_two_status_bits_come_from_the_client_and_roles_add_theirs() {
    let (mut simulated, [ada, bob]) = pair();
    assert_eq!(simulated.ask(ada, "MYSTATUS 127\nMYSTATUS 3"), ["CLIENTSTATUS ada 3"]);
    simulated.moderate("ada", Moderation::Grant(Role::Bot));
    simulated.moderate("ada", Moderation::Grant(Role::Moderator));
    assert_eq!(
        simulated.read(bob),
        ["CLIENTSTATUS ada 3", "CLIENTSTATUS ada 67", "CLIENTSTATUS ada 99"]
    );
    simulated.send(ada, &"PING\n".repeat(500));
    assert_eq!(simulated.ask(ada, "RING ada bob").last().unwrap(), "RING bob");
    assert_eq!(simulated.ask(bob, "RING bob ada"), ["RING bob"]);
}

#[test]
fn channels_are_joined_spoken_in_and_left() {
    let (mut simulated, [ada, bob]) = pair();
    assert_eq!(
        simulated.ask(ada, "#1 JOIN main key"),
        ["#1 JOIN main", "#1 JOINED main ada", "#1 CHANNELTOPIC main ada", "#1 CLIENTS main ada"]
    );
    assert_eq!(
        simulated.ask(bob, "SAY main outsider\nJOIN __battle__1\nCHANNELS"),
        ["JOINFAILED __battle__1 room: has invalid format", "CHANNEL main 1", "ENDOFCHANNELS"]
    );
    simulated
        .send(bob, &format!("JOIN main\nSAYEX main waves\nSAY main {}\nEXIT", "é".repeat(300)));
    let long = format!("SAID main bob {}", "é".repeat(257));
    assert_eq!(
        simulated.read(ada),
        ["JOINED main bob", "SAIDEX main bob waves", &long, "LEFT main bob", "REMOVEUSER bob"]
    );
    assert_eq!(simulated.ask(ada, "LEAVE main\nCHANNELS"), ["LEFT main ada", "ENDOFCHANNELS"]);
}

#[test]
fn private_messages_ignores_and_user_info() {
    let (mut simulated, [ada, bob]) = pair();
    assert_eq!(
        simulated.ask(ada, "SAYPRIVATEEX bob a  b\nSAYPRIVATE nobody x"),
        ["SAYPRIVATEEX bob a  b", "SERVERMSG No such user"]
    );
    let ignoring = [
        "SAIDPRIVATEEX ada a  b",
        "IGNORE userName=ada",
        "IGNORELISTBEGIN",
        "IGNORELIST userName=ada",
        "IGNORELISTEND",
    ];
    assert_eq!(simulated.ask(bob, "IGNORE userName=ada\nIGNORELIST"), ignoring);
    simulated.send(ada, "SAYPRIVATE bob unheard\nRING bob");
    let info = [
        "UNIGNORE userName=ada",
        "SERVERMSG Registration date: 1970-01-01T00:00:00Z",
        "SERVERMSG Email address: none",
        "SERVERMSG Ingame time: 0 minutes",
    ];
    assert_eq!(
        simulated.ask(bob, "UNIGNORE userName=ada\nGETCHANNELMESSAGES main 0\nGETUSERINFO"),
        info
    );
}
