//! What is gone after `erase`, and what holds.

use muster_model::{Moderation, PlayerOrder, Timestamp};
use serde_json::Value;

use super::Operated;
use crate::rlink::client::{Backend, Virtual, login_request};
use crate::support::postgres::named_url;
use crate::support::{seconds, until};

#[test]
fn the_name_leaves_the_audit_log_and_the_files_of_a_running_server() {
    let own = Operated::start("");
    for name in ["lovelace", "bob"] {
        own.admin_with(&["add-account", name], "long secret\n").unwrap();
    }
    own.admin_with(&["ban", "bob", "--reason", "insulted Lovelace, twice"], "").unwrap();
    own.admin_with(&["announce", "lovelace has won"], "").unwrap();
    let export = own.admin("export-accounts --hashes").unwrap();
    let row = export.lines().find(|row| row.contains("lovelace")).unwrap();
    let hash = &row.rsplit_once('$').unwrap().1[..20];
    let question = own.admin("erase lovelace").unwrap_err();
    assert!(question.contains("files of recordings") && question.contains("backups"), "{question}");

    // A reader, such as a backup, keeps the log from being emptied until it has finished.
    let is_on_sqlite = named_url(own.directory.path()).is_none();
    let reader = is_on_sqlite.then(|| {
        let reader = rusqlite::Connection::open(own.path("data/muster.db")).unwrap();
        reader.execute_batch("BEGIN; SELECT count(*) FROM accounts").unwrap();
        reader
    });
    own.admin_with(&["erase", "lovelace", "--confirm", "--reason", "lovelace asked"], "").unwrap();
    let audit = own.json("audit").to_string();
    for text in ["/erased/1 asked", "/erased/1 has won", "insulted /erased/1, twice"] {
        assert!(audit.contains(text), "{audit}");
    }
    drop(reader);
    let is_clean = |name: &&str| {
        let bytes = std::fs::read(own.path(name)).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        !text.contains("ovelace") && !text.contains(hash)
    };
    until(|| ["data/muster.db", "data/muster.db-wal"].iter().all(is_clean));
}

#[test]
fn an_erased_steam_id_stays_banned_until_its_ban_ends_or_is_lifted() {
    let (mut game, players) = Virtual::with_players::<3>("");
    let bans = [Timestamp::NEVER, Timestamp(100), Timestamp(0)];
    for (number, until) in (1..).zip(bans) {
        let name = format!("/steam/7656119000000000{number}");
        game.simulated.moderate(&name, Moderation::BanUntil(until));
        game.simulated.order(&name, PlayerOrder::Erase).unwrap();
        assert!(game.simulated.order(&name, PlayerOrder::Describe).is_err());
    }
    let are_let_in = |game: &mut Virtual| {
        [1, 2, 3].map(|number| {
            serde_json::from_str::<Value>(&game.send(&login_request(number, "")).1).unwrap()[0] == 0
        })
    };
    assert_eq!(are_let_in(&mut game), [false, false, true]);
    game.simulated.wait(seconds(101));
    assert_eq!(are_let_in(&mut game), [false, true, true]);
    game.simulated
        .moderate(&format!("/erased/{}", players[0].id), Moderation::BanUntil(Timestamp(0)));
    assert_eq!(are_let_in(&mut game), [true; 3]);
}
