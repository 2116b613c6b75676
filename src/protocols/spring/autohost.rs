//! What Coordinator and an autohost say to each other, in the words of SPADS.

use super::roster::Roster;
use super::session::{Talk, Viewer};
use super::text::{COORDINATOR, Sentence};
use muster_model::{Command, Push, QueueCommand};

/// Parts of the answers after which the match cannot be played as the queue wants it.
const REFUSALS: &[&str] = &[
    "you are not allowed to call command",
    "Could not find matching map",
    "is not a valid battle setting",
    "for battle setting",
    "it must be defined in current battle preset",
];

pub fn render(_: &Roster, push: &Push, _: Viewer) -> Option<String> {
    let orders = match push {
        Push::HostReserved { map, settings } => {
            let settings = settings.iter().map(|(key, value)| format!("bset {key} {value}"));
            ["autobalance off".to_owned(), format!("map {map}")]
                .into_iter()
                .chain(settings)
                .collect()
        }
        Push::StartOrdered => vec!["forcestart".to_owned()],
        _ => return None,
    };
    Some(
        orders
            .iter()
            .map(|order| format!("SAIDPRIVATE {COORDINATOR} !{}\n", Sentence(order)))
            .collect(),
    )
}

pub fn hear(talk: &mut Talk, text: String) {
    let is_refusal = REFUSALS.iter().any(|part| text.contains(part));
    talk.order(Command::Queue(QueueCommand::AnswerOrders { text, is_refusal }));
}
