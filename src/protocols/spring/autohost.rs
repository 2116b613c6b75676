//! The SPADS commands that Coordinator sends an autohost, and the answers that it reads.

use super::roster::Roster;
use super::session::{Connection, Recipient};
use super::text::{COORDINATOR, Sentence};
use muster_model::{Command, Push, QueueCommand};

/// Parts of those answers which mean that the match cannot be played as the queue wants.
const REFUSALS: &[&str] = &[
    "you are not allowed to call command",
    "Could not find matching map",
    "is not a valid battle setting",
    "for battle setting",
    "it must be defined in current battle preset",
];

pub fn render(_: &Roster, push: &Push, _: Recipient) -> Option<String> {
    let orders = match push {
        Push::HostReserved { map, settings } => {
            let settings = settings.iter().map(|(key, value)| format!("bset {key} {value}"));
            let opening = ["autobalance off".to_owned(), format!("map {map}")];
            opening.into_iter().chain(settings).collect()
        }
        Push::StartOrdered => vec!["forcestart".to_owned()],
        _ => return None,
    };
    let line = |order: &String| format!("SAIDPRIVATE {COORDINATOR} !{}\n", Sentence(order));
    Some(orders.iter().map(line).collect())
}

pub fn receive_message(conn: &mut Connection, text: String) {
    let is_refusal = REFUSALS.iter().any(|part| text.contains(part));
    conn.order(Command::Queue(QueueCommand::AnswerOrders { text, is_refusal }));
}
