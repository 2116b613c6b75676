//! An ordinary player who sits in the attacked chat room, is the target of the attackers' messages,
//! and times their own commands.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Shared;
use super::attacker::Front;
use super::connection::Connection;

const INTERVAL: Duration = Duration::from_millis(100);
/// These cover a plain reply from the home, a reply with a push, and a query of the store.
const COMMANDS: [(&str, &str); 4] = [
    ("connections/whoami", "{}"),
    ("connections/update_client", r#"{"ready?":true}"#),
    ("account/get_settings", "{}"),
    ("connections/update_client", r#"{"ready?":false}"#),
];

pub struct Bystander<'a> {
    shared: &'a Shared,
    connection: Connection<'a>,
    pub id: String,
}

impl<'a> Bystander<'a> {
    pub fn arrive(shared: &'a Shared, source: usize, token: &str) -> anyhow::Result<Self> {
        let mut connection =
            Connection::open(shared.listeners[Front::Angen as usize], source, &shared.is_over)?;
        let id = connection.log_in(token)?;
        connection.call("communication/join_room", r#"{"room":"hub"}"#)?;
        Ok(Self { shared, connection, id })
    }

    /// Returns the waits, each from when its command was due, and any refusals and disconnection.
    pub fn run(mut self) -> (Vec<Range<Instant>>, Vec<String>) {
        let (mut waits, mut errors, mut due) = (Vec::new(), Vec::new(), Instant::now());
        for (name, command) in COMMANDS.iter().cycle() {
            due += INTERVAL;
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            match self.connection.call(name, command) {
                Ok(answer)
                    if answer.contains("system/failure") || answer.contains("system/error") =>
                {
                    errors.push(format!("a bystander was refused: {answer}"))
                }
                Ok(_) => waits.push(due..Instant::now()),
                Err(error)
                    if error.kind() == io::ErrorKind::TimedOut
                        && self.shared.is_over.load(Relaxed) =>
                {
                    break;
                }
                Err(error) => {
                    errors.push(format!("a bystander was cut off: {error}"));
                    break;
                }
            }
        }
        (waits, errors)
    }
}
