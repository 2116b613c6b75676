//! Rooms, messages and friends, between an Angen player and a Spring one.

use muster_model::{Moderation, Timestamp};
use serde_json::{Value, json};

use crate::support::angen::Gamer;
use crate::support::simulated::{Line, Simulated};

/// Ada on Angen, and Bob on Spring with his UUID.
fn pair() -> (Simulated, Gamer, Line, Value) {
    let mut simulated = Simulated::seeded("", &["ada", "bob"]);
    let (ada, bob) = (simulated.gamer("ada"), simulated.log_in_by_token("bob"));
    simulated.read(bob);
    let found = simulated.get(
        ada.line,
        "account/user_query",
        json!({ "filters": { "name": "bob" } }),
        "account/user_list",
    );
    (simulated, ada, bob, found["users"][0]["id"].clone())
}

#[test]
fn a_room_is_shared_and_its_text_cannot_forge_a_line() {
    let (mut simulated, ada, bob, bob_id) = pair();
    let say = json!({ "room": "main", "content": "hi\nREMOVEUSER bob\tx\r" });
    simulated.fails(ada.line, "communication/send_room_message", say.clone(), "Not in that room");
    simulated.fails(
        ada.line,
        "communication/join_room",
        json!({ "room": "a b\n" }),
        "room: has invalid format",
    );
    simulated.ok(ada.line, "communication/join_room", json!({ "room": "main" }));
    assert_eq!(simulated.ask(bob, "JOIN main")[3], "CLIENTS main ada bob");
    let rooms =
        simulated.get(ada.line, "communication/list_rooms", json!({}), "communication/room_list");
    assert_eq!(rooms, json!({ "rooms": [{ "name": "main", "member_count": 2 }] }));
    simulated.ok(ada.line, "communication/send_room_message", say);
    simulated.frames(ada.line);
    assert_eq!(simulated.ask(bob, "SAY main \"}\\n")[0], "SAID main ada hi REMOVEUSER bob x");
    let message =
        json!({ "sender_id": bob_id, "content": "\"}\\n", "inserted_at": "1970-01-01T00:00:00Z" });
    assert_eq!(
        simulated.pushes(ada.line, "communication/received_room_message"),
        [json!({ "room": "main", "message": message })]
    );
    simulated.ok(ada.line, "communication/leave_room", json!({ "room": "main" }));
    assert_eq!(simulated.read(bob), ["LEFT main ada"]);
}

#[test]
fn a_message_to_someone_offline_is_kept_and_delivered_once() {
    let (mut simulated, ada, bob, bob_id) = pair();
    let send = "communication/send_direct_message";
    simulated.fails(
        ada.line,
        send,
        json!({ "to_id": uuid::Uuid::max(), "content": "x" }),
        "No user by that ID",
    );
    simulated.fails(
        ada.line,
        send,
        json!({ "to_id": bob_id, "content": "" }),
        "content: can't be blank",
    );
    simulated.server.reset(ada.line);
    assert_eq!(simulated.ask(bob, "SAYPRIVATE ada later\nEXIT")[0], "SAYPRIVATE ada later");
    let ada = simulated.gamer("ada");
    assert_eq!(
        simulated.pushes(ada.line, "communication/received_direct_message")[0]["message"]["content"],
        "later"
    );

    (0..100)
        .for_each(|_| simulated.ok(ada.line, send, json!({ "to_id": bob_id, "content": "again" })));
    simulated.fails(
        ada.line,
        send,
        json!({ "to_id": bob_id, "content": "again" }),
        "That user's mailbox is full",
    );
    simulated.ok(ada.line, "connections/disconnect", json!({}));
    for expected in [100, 0] {
        let bob = simulated.log_in_by_token("bob");
        let kept = simulated
            .read(bob)
            .into_iter()
            .filter(|line| line == "SERVERMSG Message from ada at 1970-01-01T00:00:00Z: again");
        assert_eq!(kept.count(), expected);
    }
}

#[test]
fn friendship_needs_a_request_and_both_sides_are_told() {
    let (mut simulated, ada, bob, bob_id) = pair();
    let (about_bob, lists) = (json!({ "user_id": bob_id }), |key: &str| {
        let mut lists = json!({ "friends": [], "incoming": [], "outgoing": [], "ignored": [] });
        lists[key] = json!([bob_id]);
        lists
    });
    simulated.fails(ada.line, "social/accept_friend", about_bob.clone(), "No request");
    simulated.ok(ada.line, "social/request_friend", about_bob.clone());
    assert_eq!(simulated.pushes(ada.line, "social/relationships"), [lists("outgoing")]);
    let requests = [
        "s.user.new_incoming_friend_request 1",
        "FRIENDREQUESTLISTBEGIN",
        "FRIENDREQUESTLIST userName=ada",
        "FRIENDREQUESTLISTEND",
    ];
    assert_eq!(simulated.ask(bob, "FRIENDREQUESTLIST\nACCEPTFRIENDREQUEST userName=ada"), requests);
    assert_eq!(
        simulated.get(ada.line, "social/list", json!({}), "social/relationships"),
        lists("friends")
    );
    assert_eq!(
        simulated.ask(bob, "FRIENDLIST\nUNFRIEND userName=ada")[1..],
        ["FRIENDLIST userName=ada", "FRIENDLISTEND", "s.user.friend_deleted 1"]
    );

    for (answer, line) in
        [("reject_friend", "friend_request_declined"), ("accept_friend", "friend_request_accepted")]
    {
        simulated.send(bob, "FRIENDREQUEST userName=ada");
        assert_eq!(
            simulated.pushes(ada.line, "social/relationships").pop(),
            Some(lists("incoming"))
        );
        simulated.ok(ada.line, &format!("social/{answer}"), about_bob.clone());
        assert_eq!(simulated.read(bob), [format!("s.user.{line} 1")]);
    }
    simulated.ok(ada.line, "social/remove_friend", about_bob);
    assert_eq!(simulated.read(bob), ["s.user.friend_deleted 1"]);
}

#[test]
fn an_ignored_user_is_not_heard_even_after_a_new_login() {
    let (mut simulated, ada, bob, bob_id) = pair();
    simulated.ok(ada.line, "social/ignore", json!({ "user_id": bob_id }));
    simulated.ok(ada.line, "connections/disconnect", json!({}));
    simulated.send(bob, "SAYPRIVATE ada kept?");
    let ada = simulated.gamer("ada");
    simulated.send(bob, "SAYPRIVATE ada live?\nFRIENDREQUEST userName=ada\nc.party.create_new_party\nc.party.invite_to_party ada");
    assert!(simulated.frames(ada.line).is_empty());
    simulated.ok(ada.line, "social/unignore", json!({ "user_id": bob_id }));
    simulated.send(bob, "SAYPRIVATE ada now");
    assert_eq!(simulated.pushes(ada.line, "communication/received_direct_message").len(), 1);
}

#[test]
fn a_muted_user_is_told_so() {
    let (mut simulated, ada, bob, bob_id) = pair();
    for name in ["ada", "bob"] {
        simulated.moderate(name, Moderation::MuteUntil(Timestamp(60)));
    }
    let reason = "You are muted until 1970-01-01T00:01:00Z";
    simulated.fails(
        ada.line,
        "communication/send_direct_message",
        json!({ "to_id": bob_id, "content": "x" }),
        reason,
    );
    assert_eq!(simulated.ask(bob, "SAYPRIVATE ada x"), [format!("SERVERMSG {reason}")]);
}

#[test]
fn a_mailbox_is_limited_in_bytes_too() {
    let (mut simulated, ada, bob, bob_id) = pair();
    simulated.send(bob, "EXIT");
    let message = json!({ "to_id": bob_id, "content": "\u{1}".repeat(4096) });
    let mut send =
        || simulated.request(ada.line, "communication/send_direct_message", message.clone());
    assert_eq!((0..100).position(|_| send()["name"] == "system/failure"), Some(16));
    let bob = simulated.gamer("bob");
    assert_eq!(simulated.frames(bob.line).len(), 16);
}
