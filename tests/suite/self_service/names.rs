//! Renames, and the names that cannot be had.

use std::time::Duration;

use muster_model::{Moderation, PlayerOrder, Reply, Timestamp};

use super::{ask_as_stranger, try_login};
use crate::support::simulated::Simulated;

/// Returns why it was refused.
fn rename(simulated: &mut Simulated, old: &str, new: &str) -> Option<String> {
    let line = simulated.log_in(old);
    simulated.settle_in([line]);
    let answer = simulated.ask(line, &format!("RENAMEACCOUNT {new}")).remove(0);
    let refusal = answer.strip_prefix("SERVERMSG Failed to rename: ");
    assert_eq!(simulated.server.is_closed(line), refusal.is_none());
    refusal.map(str::to_owned)
}

fn register(simulated: &mut Simulated, name: &str) -> String {
    ask_as_stranger(simulated, &format!("REGISTER {name} secret"))
}

#[test]
fn an_old_name_and_its_lookalikes_are_held_for_its_owner_for_thirty_days() {
    let mut simulated = Simulated::seeded("", &["olga", "bob"]);
    assert_eq!(rename(&mut simulated, "olga", "anna"), None);
    assert_eq!(try_login(&mut simulated, "olga", "secret"), "DENIED No user found for 'olga'");
    assert!(rename(&mut simulated, "bob", "olga").unwrap().contains("taken"));
    assert_eq!(rename(&mut simulated, "anna", "olga"), None);
    assert_eq!(rename(&mut simulated, "olga", "vera"), None);
    let Ok(Reply::PlayerHistory(history)) = simulated.order("vera", PlayerOrder::History) else {
        panic!()
    };
    assert!(
        ["olga", "anna"].iter().all(|name| history.former_names.iter().any(|own| own.0 == *name))
    );

    simulated.wait(Duration::from_hours(29 * 24));
    assert_eq!(register(&mut simulated, "0lga"), "REGISTRATIONDENIED Username already taken");
    simulated.wait(Duration::from_hours(25));
    assert_eq!(register(&mut simulated, "olga"), "REGISTRATIONACCEPTED");
}

#[test]
fn a_player_renames_five_times_a_month_and_not_while_muted_but_staff_always_can() {
    let mut simulated = Simulated::seeded("", &["name2", "bob"]);
    for step in 2..7 {
        assert_eq!(
            rename(&mut simulated, &format!("name{step}"), &format!("name{}", step + 1)),
            None
        );
    }
    assert!(rename(&mut simulated, "name7", "name8").unwrap().contains("only 5 times"));
    simulated.moderate("bob", Moderation::MuteUntil(Timestamp::NEVER));
    assert!(rename(&mut simulated, "bob", "insult").unwrap().contains("muted"));
    for (old, new) in [("name7", "name8"), ("bob", "rob")] {
        simulated.order(old, PlayerOrder::Rename(new.to_owned())).unwrap();
        assert_eq!(try_login(&mut simulated, new, "secret"), format!("ACCEPTED {new}"));
    }
}

#[test]
fn reserved_names_and_denied_words_are_refused_in_any_disguise() {
    let mut simulated =
        Simulated::seeded("accounts.denied_words = ['troll']", &["ada", "troll_of_old"]);
    for name in ["Admin", "m0derator", "xXTR0LLXx"] {
        assert_eq!(
            register(&mut simulated, name),
            "REGISTRATIONDENIED That name is not allowed here"
        );
        assert!(rename(&mut simulated, "ada", name).unwrap().contains("not allowed"));
    }
    assert_eq!(register(&mut simulated, "badminton"), "REGISTRATIONACCEPTED");
    assert_eq!(try_login(&mut simulated, "troll_of_old", "secret"), "ACCEPTED troll_of_old");
}
