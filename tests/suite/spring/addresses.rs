//! Which address of a host each guest is given.

use crate::support::simulated::{Line, Simulated};
use crate::support::{listeners, seconds};

const OPEN: &str = "OPENBATTLE 0 0 * 8452 16 1 0 1 e\tv\tm\tt\tg";
const PUBLIC: &str = "public_address = \"play.example.org\"";

fn log_in(simulated: &mut Simulated, name: &str, from: &str, lan_address: &str) -> Line {
    let line = simulated.connect_from(from.parse().unwrap(), listeners::SPRING);
    simulated.send(line, &format!("LOGIN {name} secret 0 {lan_address} test"));
    line
}

fn addresses(lines: &[String]) -> Vec<&str> {
    let opened = lines.iter().filter(|line| line.starts_with("BATTLEOPENED"));
    opened.map(|line| line.split(' ').nth(5).unwrap()).collect()
}

#[test]
fn a_guest_is_given_an_address_that_they_can_reach() {
    for (config, host, lan, guest, expected) in [
        ("", "203.0.113.1", "192.168.1.5", "203.0.113.2", "203.0.113.1"),
        ("", "203.0.113.1", "192.168.1.5", "203.0.113.1", "192.168.1.5"),
        ("", "203.0.113.1", "127.0.0.1", "203.0.113.1", "203.0.113.1"),
        ("", "203.0.113.1", "*", "203.0.113.1", "203.0.113.1"),
        ("", "127.0.0.1", "192.168.1.5", "203.0.113.2", "198.51.100.7"),
        (PUBLIC, "127.0.0.1", "192.168.1.5", "203.0.113.2", "play.example.org"),
        (PUBLIC, "::1", "*", "203.0.113.2", "play.example.org"),
        (PUBLIC, "10.0.0.2", "*", "203.0.113.2", "play.example.org"),
        (PUBLIC, "10.0.0.2", "*", "10.0.0.3", "10.0.0.2"),
        (PUBLIC, "203.0.113.1", "*", "203.0.113.2", "203.0.113.1"),
    ] {
        let simulated = &mut Simulated::seeded(config, &["host", "early", "late"]);
        let early = log_in(simulated, "early", guest, "*");
        let founder = log_in(simulated, "host", host, lan);
        simulated.send(founder, &format!("{OPEN}\nLEAVEBATTLE\n{OPEN}"));
        let late = log_in(simulated, "late", guest, "*");
        simulated.wait(seconds(1));
        assert_eq!(addresses(&simulated.read(early)), [expected; 2], "{host} for {guest}");
        assert_eq!(addresses(&simulated.read(late)), [expected], "{host} for {guest}");
    }
}

#[test]
fn a_host_that_asks_for_help_with_nat_is_told_that_there_is_none() {
    let mut simulated = Simulated::seeded("", &["ada"]);
    let ada = simulated.log_in_by_token("ada");
    let told = simulated.ask(ada, &OPEN.replace("0 0 *", "0 1 *"));
    let notice = told.iter().find(|line| line.starts_with("SERVERMSG")).unwrap();
    assert!(notice.contains("does not help with NAT") && notice.contains("port 8452"), "{notice}");
    assert!(told.contains(&"OPENBATTLE 1".to_owned()));
}
