//! What staff may do to staff, and the audit log's part in a sanction.

use muster_model::{Moderation, Role};
use serde_json::json;

use super::Operated;
use crate::support::postgres::named_url;
use crate::support::simulated::Simulated;

#[test]
fn only_an_admin_voids_the_matches_of_staff_from_a_game_client() {
    let mut simulated = Simulated::seeded("", &["ada", "bob", "cat"]);
    simulated.moderate("ada", Moderation::Grant(Role::Admin));
    simulated.moderate("bob", Moderation::Grant(Role::Moderator));
    let [ada, bob] = ["ada", "bob"].map(|name| simulated.log_in_by_token(name));
    simulated.settle_in([ada, bob]);
    let refusal = simulated.ask(bob, "c.rating.void_player ada").remove(0);
    assert!(refusal.starts_with("NO ") && refusal.contains("admin"), "{refusal}");
    assert_eq!(simulated.ask(bob, "c.rating.void_player cat")[0], "s.rating.voided 0");
    assert_eq!(simulated.ask(ada, "c.rating.void_player bob")[0], "s.rating.voided 0");

    let [admin, moderator] = ["ada", "bob"].map(|name| simulated.gamer(name));
    let reason = refusal.split_once('\t').unwrap().1;
    simulated.fails(moderator.line, "rating/void_player", json!({ "user_id": admin.id }), reason);
}

#[test]
fn a_sanction_and_its_audit_entry_are_stored_together_or_not_at_all() {
    let own = Operated::start("");
    if named_url(own.directory.path()).is_some() {
        return;
    }
    let mut gamer = own.gamer("ada");
    let database = rusqlite::Connection::open(own.path("data/muster.db")).unwrap();
    let refuse = |what: &str| {
        let script = format!(
            "DROP TRIGGER IF EXISTS refuse;
             CREATE TRIGGER refuse BEFORE {what} BEGIN SELECT raise(ABORT, 'refused'); END"
        );
        database.execute_batch(&script).unwrap();
    };
    refuse("INSERT ON audit");
    for order in ["ban ada", "mute ada", "kick ada", "void-player ada", "erase ada --confirm"] {
        assert!(own.admin(order).unwrap_err().contains("could not store"), "{order}");
        if order.starts_with("kick") {
            assert!(gamer.try_call("connections/whoami", json!({})).is_some());
        }
    }
    let player = &own.json("players ada")[0];
    assert!(
        player["name"] == "ada"
            && player["banned_until"].is_null()
            && player["muted_until"].is_null()
    );

    refuse("UPDATE ON accounts");
    for order in ["ban ada", "rule 99 0", "close-report 99", "reset-device ada"] {
        own.admin(order).unwrap_err();
    }
    assert_eq!(own.json("audit"), json!([]));
}
