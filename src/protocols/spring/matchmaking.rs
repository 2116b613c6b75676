//! `c.matchmaking.*` and `s.matchmaking.*`, which name a queue by its id or its name.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::line::{Line, parse_number};
use super::queue_extensions::pairs;
use super::session::{Connection, Handled, Malformed};
use super::text::{Sentence, Word};
use muster_model::{
    Command, GameServer, Push, QueueCommand, QueueId, QueueKey, QueueRef, QueueView, Refusal,
    Reply, RoomTicket, ServerTicket,
};

const QUEUE_BYTES_MAX: usize = 128;

/// How a connection has named each queue. Only queues that exist are remembered.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Spellings(Vec<(QueueId, String)>);

impl Spellings {
    fn note(&mut self, queue: QueueId, spelling: &str) {
        self.0.retain(|(known, _)| *known != queue);
        self.0.push((queue, spelling.to_owned()));
    }

    pub fn of(&self, queue: &QueueRef) -> String {
        let known = self.0.iter().find(|(known, _)| *known == queue.id);
        known.map_or_else(|| queue.id.to_string(), |(_, spelling)| spelling.clone())
    }
}

pub fn command(conn: &mut Connection, line: &Line) -> Option<Handled> {
    let (name, queue) = (line.command.strip_prefix("c.matchmaking.")?, line.arguments);
    let has_queue = !queue.is_empty() && queue.len() <= QUEUE_BYTES_MAX;
    match name {
        "get_queue_info" | "join_queue" | "leave_queue" if !has_queue => {
            return Some(Err(Malformed));
        }
        "list_all_queues" => list(conn, "full_queue_list", |_| true),
        "list_my_queues" => list(conn, "your_queue_list", |view| view.is_joined),
        "get_queue_info" => {
            ask_about(conn, "get_queue_info", queue, QueueCommand::Describe, say_info)
        }
        "join_queue" => {
            ask_about(conn, "join_queue", queue, QueueCommand::Join, |conn, spelling, _| {
                conn.say(format_args!("OK cmd=c.matchmaking.join_queue{}", separated(spelling)));
            })
        }
        "leave_queue" => conn.order(Command::Queue(QueueCommand::Leave(Some(parse_queue(queue))))),
        "leave_all_queues" => conn.order(Command::Queue(QueueCommand::Leave(None))),
        "ready" => conn.order(Command::Queue(QueueCommand::Accept)),
        "decline" => conn.order(Command::Queue(QueueCommand::Decline)),
        _ => return None,
    }
    Some(Ok(()))
}

fn say_info(conn: &mut Connection, spelling: &str, view: QueueView) {
    let (name, wait, players) = (view.queue.name, view.mean_wait.as_secs(), view.players);
    conn.say(format_args!("s.matchmaking.queue_info {spelling}\t{name}\t{wait}\t{players}"));
}

/// Returns whether the push is about matchmaking.
pub fn push(conn: &mut Connection, push: &Push) -> bool {
    let spellings = &conn.client.session.spellings;
    let is_private = conn.client.link.is_encrypted(conn.context);
    let line = match push {
        Push::MatchFound { queue, .. } => format!("ready_check {}", spellings.of(queue)),
        Push::MatchCancelled { queue, .. } => format!("match_cancelled {}", spellings.of(queue)),
        Push::QueuesLeft { remaining, .. } => {
            format!("your_queue_list {}", entries(conn, remaining))
        }
        Push::Requeued(queue) => format!("requeued {}", spellings.of(queue)),
        Push::Hints(queues) => format!("hints {}", entries(conn, queues)),
        Push::RoomTicket(ticket) if ticket.requires_sealing && !is_private => return true,
        Push::RoomTicket(ticket) => {
            let RoomTicket {
                queue, match_id, key, seat, seat_count, team, map, expires_at, ..
            } = ticket;
            let address =
                conn.spring.room_address.seen_from(conn.client.link.local_address, ticket);
            let (queue, key, map, expiry) =
                (spellings.of(queue), key.text(), Sentence(map), expires_at.0);
            let place = format!("{match_id}\t{seat}\t{seat_count}\t{team}");
            let options = ticket.lobby.settings.options.text();
            let settings: BTreeMap<String, String> =
                serde_json::from_str(options).unwrap_or_default();
            let settings = pairs(settings);
            let region = ticket.region.as_deref().unwrap_or("-");
            if is_private {
                let secret = conn.spring.room_address.secret_of(ticket);
                conn.tell(format_args!("s.matchmaking.match_secret {secret}"));
            }
            format!(
                "match_room {queue}\t{address}\t{key}\t{place}\t{map}\t{expiry}\t{region}{settings}"
            )
        }
        Push::ServerTicket(own) => {
            let ServerTicket {
                queue, match_id, server, ticket, seat, seat_count, team, map, ..
            } = &**own;
            let (queue, GameServer { address, data }, ticket) =
                (spellings.of(queue), server, ticket.text());
            let place = format!("{match_id}\t{seat}\t{seat_count}\t{team}\t{}", Sentence(map));
            let (region, settings) = (own.region.as_deref().unwrap_or("-"), pairs(&*own.settings));
            format!(
                "match_server {queue}\t{address}\t{ticket}\t{place}\t{region}\t{data}{settings}"
            )
        }
        _ => return false,
    };
    conn.tell(format_args!("s.matchmaking.{line}"));
    true
}

fn list(conn: &mut Connection, reply: &'static str, is_listed: fn(&QueueView) -> bool) {
    conn.ask(Command::Queue(QueueCommand::List), move |conn, result| {
        let Ok(Reply::Queues(views)) = result else { return };
        let queues = Vec::from_iter(views.into_iter().filter(is_listed).map(|view| view.queue));
        let entries = entries(conn, &queues);
        conn.say(format_args!("s.matchmaking.{reply} {entries}"));
    });
}

pub fn entries(conn: &Connection, queues: &[QueueRef]) -> String {
    if conn.spring.config.bare_queue_names {
        Vec::from_iter(queues.iter().map(|queue| &*queue.name)).join(" ")
    } else {
        Vec::from_iter(queues.iter().map(|queue| format!("{}:{}", queue.id, queue.name))).join("\t")
    }
}

fn ask_about(
    conn: &mut Connection,
    name: &'static str,
    spelling: &str,
    command: fn(QueueKey) -> QueueCommand,
    on_success: fn(&mut Connection, &str, QueueView),
) {
    let (key, spelling) = (parse_queue(spelling), Word(spelling).to_string());
    conn.ask(Command::Queue(command(key)), move |conn, result| {
        let reason = match result {
            Ok(Reply::Queue(view)) => {
                conn.client.session.spellings.note(view.queue.id, &spelling);
                return on_success(conn, &spelling, view);
            }
            Ok(_) | Err(Refusal::NoQueue) => String::new(),
            Err(other) => format!("\t{}", Sentence(&other.to_string())),
        };
        conn.say(format_args!("NO cmd=c.matchmaking.{name}{}{reason}", separated(&spelling)));
    });
}

/// Teiserver puts a tab before an id. Its original proposal puts a space before a name.
fn separated(spelling: &str) -> String {
    let separator = if spelling.bytes().all(|byte| byte.is_ascii_digit()) { '\t' } else { ' ' };
    format!("{separator}{spelling}")
}

/// Parses `1`, `duel` or `1:duel`.
pub fn parse_queue(text: &str) -> QueueKey {
    let (id, name) = text.split_once(':').map_or((text, None), |(id, name)| (id, Some(name)));
    match (parse_number(id).map(QueueId), name) {
        (Some(id), None) => QueueKey::Id(id),
        (Some(id), Some(name)) => QueueKey::Both(id, name.to_owned()),
        (None, _) => QueueKey::Name(text.to_owned()),
    }
}
