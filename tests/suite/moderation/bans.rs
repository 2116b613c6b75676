//! Bans of addresses and machines, what leads a moderator to them, and the bar after a kick.

use std::time::Duration;

use muster_model::{Moderation, OperatorCommand, PlayerOrder, Reply, Role, Timestamp};
use serde_json::json;

use super::{history, online, open_battle};
use crate::admin::Operated;
use crate::rlink::client::{Backend, Virtual, login_request};
use crate::support::listeners::SPRING;
use crate::support::seconds;
use crate::support::simulated::Simulated;

const BANNED: &str = "DENIED This address or machine is banned";

/// The first line of the answer.
fn log_in(simulated: &mut Simulated, name: &str, address: &str, machine: u32) -> String {
    let line = simulated.connect_from(address.parse().unwrap(), SPRING);
    simulated.ask(line, &format!("LOGIN {name} secret 0 * test\t{machine} 99")).remove(1)
}

/// Returns how many it has disconnected.
fn ban(simulated: &mut Simulated, origin: &str, until: Timestamp) -> usize {
    match simulated.operate(OperatorCommand::BanOrigin(origin.parse().unwrap(), until)) {
        Ok(Reply::OriginBanned { disconnected_count }) => disconnected_count,
        other => other.map(|_| 0).unwrap(),
    }
}

/// Each of the account's origins, with the others who have used it.
fn origins(simulated: &mut Simulated, name: &str) -> Vec<String> {
    let sightings = history(simulated, name).sightings.into_iter();
    let describe = |(other, until): &(muster_model::Person, _)| {
        format!(" {}{}", other.name, if *until == Timestamp::NEVER { "!" } else { "" })
    };
    sightings
        .map(|own| {
            own.origin.to_string() + &String::from_iter(own.shared_with.iter().map(describe))
        })
        .collect()
}

#[test]
fn an_evader_is_linked_to_the_banned_account_and_kept_out_by_machine_or_range() {
    let mut simulated = Simulated::seeded("", &["troll", "evader", "ada", "warden"]);
    simulated.moderate("warden", Moderation::Grant(Role::Moderator));
    log_in(&mut simulated, "troll", "203.0.113.5", 777);
    simulated.moderate("troll", Moderation::BanUntil(Timestamp::NEVER));
    log_in(&mut simulated, "evader", "203.0.113.5", 777);
    log_in(&mut simulated, "ada", "203.0.113.9", 0);
    assert_eq!(origins(&mut simulated, "evader"), ["203.0.113.5 troll!", "machine:777 troll!"]);
    assert_eq!(origins(&mut simulated, "ada"), ["203.0.113.9"]);

    for (range, count) in [("203.0.113.0/24", 3), ("203.0.113.8/29", 1), ("203.0.112.0/24", 0)] {
        let Ok(Reply::Players(found)) =
            simulated.operate(OperatorCommand::FindPlayers(range.to_owned()))
        else {
            panic!()
        };
        assert_eq!(found.len(), count, "{range}");
    }

    assert_eq!(ban(&mut simulated, "machine:777", Timestamp::NEVER), 1);
    assert_eq!(log_in(&mut simulated, "evader", "198.51.100.1", 777), BANNED);
    assert_eq!(ban(&mut simulated, "203.0.113.0/24", Timestamp::NEVER), 1);
    assert_eq!(log_in(&mut simulated, "ada", "::ffff:203.0.113.200", 0), BANNED);
    assert_eq!(log_in(&mut simulated, "warden", "203.0.113.5", 777), "ACCEPTED warden");
    assert_eq!(log_in(&mut simulated, "ada", "203.0.114.1", 0), "ACCEPTED ada");
    ban(&mut simulated, "203.0.113.0/24", Timestamp::default());
    assert_eq!(log_in(&mut simulated, "ada", "203.0.113.9", 0), "ACCEPTED ada");
}

#[test]
fn an_ipv6_address_is_banned_with_its_whole_network() {
    let mut simulated = Simulated::seeded("", &["ada"]);
    ban(&mut simulated, "2001:db8:0:1::5", Timestamp::NEVER);
    assert_eq!(log_in(&mut simulated, "ada", "2001:db8:0:1:ffff::9", 0), BANNED);
    assert_eq!(log_in(&mut simulated, "ada", "2001:db8:0:2::5", 0), "ACCEPTED ada");
}

#[test]
fn a_banned_address_neither_registers_nor_logs_in_on_any_protocol_after_a_restart() {
    let directory = tempfile::tempdir().unwrap();
    ban(
        &mut Simulated::lasting("", &["ada"], directory.path(), None),
        "192.0.2.1",
        Timestamp::NEVER,
    );
    let mut game = Virtual::on(Simulated::lasting("", &[], directory.path(), None));
    assert!(!game.send(&login_request(1, "")).1.starts_with("[0,"));
    let (simulated, reason) = (&mut game.simulated, BANNED.strip_prefix("DENIED ").unwrap());
    let [spring, angen] = [simulated.connect(), simulated.connect_angen()];
    assert_eq!(
        simulated.ask(spring, "REGISTER bob secret\nc.user.login ada\ttest")[1..],
        [&format!("REGISTRATION{BANNED}"), BANNED]
    );
    simulated.fails(angen, "auth/login", json!({ "token": "ada", "user_agent": "" }), reason);
    simulated.fails(
        angen,
        "account/register",
        json!({ "name": "bob", "email": "b@example.org", "password": "long enough" }),
        reason,
    );
    game.simulated.host = 2;
    game.log_in(1, "");
}

#[test]
fn addresses_expire_and_go_with_an_erasure() {
    let mut simulated = Simulated::seeded("accounts.keep_addresses_days = 2", &["ada", "bob"]);
    ["ada", "bob"].into_iter().for_each(|name| _ = log_in(&mut simulated, name, "203.0.113.5", 0));
    assert_eq!(origins(&mut simulated, "ada"), ["203.0.113.5 bob"]);
    simulated.order("bob", PlayerOrder::Erase).unwrap();
    simulated.wait(Duration::from_hours(47));
    assert_eq!(origins(&mut simulated, "ada"), ["203.0.113.5"]);
    simulated.wait(Duration::from_hours(3));
    assert_eq!(origins(&mut simulated, "ada"), [""; 0]);
}

#[test]
fn bans_are_imported_listed_and_never_shortened() {
    let own = Operated::start("");
    let refusal = own
        .import(
            "bans",
            "origin,banned_until\n203.0.113.5,forever\nnonsense,forever\n0.0.0.0/0,forever",
        )
        .unwrap_err();
    assert!(refusal.contains("IP address") && refusal.contains("too wide"), "{refusal}");
    assert_eq!(own.json("bans")["total"], 0);
    own.import("bans", "origin,banned_until,reason\n203.0.113.5,forever,spam\nmachine:7,2999-01-01,\n198.51.100.0/24,2001-01-01,over").unwrap();
    let bans = own.json("bans");
    assert_eq!((&bans["total"], &bans["bans"][1]["reason"]), (&json!(2), &json!("spam")));
    assert!(
        own.admin("ban-address 203.0.113.5 --minutes 5").unwrap_err().contains("lift it first")
    );
    assert_eq!([(); 2].map(|()| own.json("unban-machine 7")["was_banned"].take()), [true, false]);
}

#[test]
fn a_kick_bars_for_a_minute_from_the_battle_or_the_server() {
    let (mut simulated, [host, ada, _]) = online("", ["host", "ada", "bob"]);
    let join = format!("JOINBATTLE {}", open_battle(&mut simulated, host));
    simulated.send(ada, &join);
    simulated.send(host, "KICKFROMBATTLE ada");
    simulated.order("bob", PlayerOrder::Kick).unwrap();
    simulated.wait(seconds(58));
    let barred = "You have been kicked, and may return in 2 seconds";
    assert_eq!(simulated.ask(ada, &join).pop().unwrap(), format!("JOINBATTLEFAILED {barred}"));
    assert_eq!(log_in(&mut simulated, "bob", "203.0.113.5", 0), format!("DENIED {barred}"));
    simulated.wait(seconds(3));
    assert!(simulated.ask(ada, &join)[0].starts_with("JOINBATTLE "));
    assert_eq!(log_in(&mut simulated, "bob", "203.0.113.5", 0), "ACCEPTED bob");
}

#[test]
fn a_player_who_is_banned_for_good_leaves_the_ladder_until_the_ban_is_lifted() {
    let mut own = Operated::start(
        "[[ladders]]\nname = 'duel'\nsystem = 'elo'\n[[queues]]\nid = 1\nname = 'duel'",
    );
    own.import("accounts", "name\nada\nbob").unwrap();
    own.import("ratings", "name,ladder,rating,wins\nada,duel,1900,20\nbob,duel,1500,20").unwrap();
    let leader = |own: &Operated| own.json("ladder duel")["rows"][0]["name"].take();
    own.admin("ban ada --minutes 10").unwrap();
    assert_eq!(leader(&own), "ada");
    own.admin("ban ada").unwrap();
    assert_eq!(leader(&own), "bob");
    own.restart();
    assert_eq!(leader(&own), "bob");
    assert_eq!([(); 2].map(|()| own.json("unban ada")["was_in_force"] == false), [false, true]);
    assert_eq!(leader(&own), "ada");
}

#[test]
fn many_addresses_and_made_up_machines_hide_neither_a_first_machine_nor_a_neighbour() {
    let (mut simulated, _) = online("limits.allowance_percent = 10000", ["ada", "bob"]);
    log_in(&mut simulated, "bob", "203.0.113.250", 1);
    log_in(&mut simulated, "ada", "203.0.113.250", 777);
    for number in 1..=110 {
        simulated.wait(seconds(1));
        log_in(&mut simulated, "ada", &format!("203.0.113.{number}"), number);
    }
    let kept = origins(&mut simulated, "ada");
    assert!(kept.len() == 200 && kept.contains(&"machine:777".to_owned()), "{kept:?}");
    let search = OperatorCommand::FindPlayers("203.0.113.0/24".to_owned());
    let Ok(Reply::Players(found)) = simulated.operate(search) else { panic!() };
    assert_eq!(found.len(), 2);
}
