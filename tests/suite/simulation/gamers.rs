//! Spring and Angen players who queue, play in a Matrix room and report, again and again.

use std::collections::BTreeSet;
use std::hash::Hasher;

use muster::matrix::Channel;
use muster_wire::matrix::ClientState;
use muster_wire::room::{Audience, Notice, Receipt, Report};
use serde_json::{Value, json};

use super::stage::{STEPS_PER_SECOND, Shared, Socket, Stage, pause};
use crate::spring::mirror::Mirror;
use crate::support::listeners::{ANGEN_PLAIN, SPRING};

/// Long enough to outlast a stall that fills a mailbox.
const MESSAGES: u32 = 150;
/// For a new ticket, after the room's connection has ended.
const PATIENCE_STEPS: u32 = 5 * STEPS_PER_SECOND;

struct Gamer {
    index: usize,
    /// Unless the server has let them into a queue since their last match, none may come.
    may_be_matched: bool,
    /// The requests to queue since the connection last brought anything.
    unanswered_joins: u32,
    /// Those of the last connection. A stalled shard may still run them, and its answers are lost.
    stray_joins: u32,
    /// By the server's run, since a number that was never stored can come again.
    matches: BTreeSet<(u32, u32)>,
    seat: Option<Seat>,
}

#[derive(Default)]
struct Seat {
    run: u32,
    number: u32,
    ticket: Option<String>,
    /// In the network.
    client: Option<usize>,
    idle_steps: u32,
    sent: u32,
    expected: Option<u32>,
}

enum News {
    Queued,
    ReadyCheck,
    Ticket(u32, String),
}

pub async fn play(stage: Shared, index: usize) {
    let mut gamer = Gamer {
        index,
        may_be_matched: true,
        unanswered_joins: 0,
        stray_joins: 0,
        matches: BTreeSet::new(),
        seat: None,
    };
    loop {
        gamer.stay_connected(&stage).await;
        pause(3).await;
    }
}

impl Gamer {
    async fn stay_connected(&mut self, stage: &Shared) {
        let (is_spring, name) = (self.index.is_multiple_of(2), format!("p{}", self.index));
        let (socket, mut mirror) =
            (Socket::open(stage, if is_spring { SPRING } else { ANGEN_PLAIN }), Mirror::default());
        let say = |spring: String, name: &str, command: Value| {
            let line = if is_spring {
                spring
            } else {
                json!({ "name": name, "command": command }).to_string()
            };
            socket.write((line + "\n").as_bytes());
        };
        say(
            format!("c.user.login {name}\ttest"),
            "auth/login",
            json!({ "token": name, "user_agent": "" }),
        );
        // An answer may have been lost with the last connection.
        self.may_be_matched = true;
        self.stray_joins = std::mem::take(&mut self.unanswered_joins);
        for step in 0_u32.. {
            let Some(bytes) = socket.read() else { return };
            for line in String::from_utf8(bytes).unwrap().lines() {
                self.unanswered_joins = 0;
                assert!(!is_spring || mirror.apply(line).is_some(), "{name} cannot fit {line:?}");
                match if is_spring { read_spring(line) } else { read_angen(line) } {
                    Some(News::Queued) => self.may_be_matched = true,
                    Some(News::ReadyCheck) => {
                        say("c.matchmaking.ready".into(), "matchmaking/accept", json!({}))
                    }
                    Some(News::Ticket(number, ticket)) => {
                        self.take_ticket(stage.borrow().run, number, ticket)
                    }
                    None => {}
                }
            }
            if self.seat.is_none() && step.is_multiple_of(STEPS_PER_SECOND) {
                for queue in [2, 1] {
                    self.unanswered_joins += 1;
                    say(
                        format!("c.matchmaking.join_queue {queue}"),
                        "matchmaking/join_queue",
                        json!({ "queue_id": queue }),
                    );
                }
            }
            self.seat.take_if(|seat| !seat.go_on(&mut stage.borrow_mut(), self.index));
            pause(1).await;
        }
    }

    fn take_ticket(&mut self, run: u32, number: u32, ticket: String) {
        if self.matches.insert((run, number)) {
            if !std::mem::take(&mut self.may_be_matched) {
                assert!(self.stray_joins > 0, "p{} is in two matches", self.index);
                self.stray_joins -= 1;
            }
            self.seat = Some(Seat { run, number, ..Seat::default() });
        }
        if let Some(seat) = self.seat.as_mut().filter(|seat| seat.number == number) {
            seat.ticket = Some(ticket);
        }
    }
}

impl Seat {
    /// Returns false once they have left.
    fn go_on(&mut self, stage: &mut Stage, player: usize) -> bool {
        if stage.run != self.run {
            return false;
        }
        let simulated = stage.simulated();
        let Some(index) = self.client else {
            self.client = self
                .ticket
                .take()
                .map(|ticket| simulated.network.add(&simulated.server, ticket.as_bytes()));
            (self.idle_steps, self.expected) = (self.idle_steps + 1, None);
            return self.idle_steps < PATIENCE_STEPS;
        };
        let (now, own) = (simulated.server.now(), &mut simulated.network.gamers[index]);
        let received = std::mem::take(&mut own.received);
        match own.client.state() {
            ClientState::Connecting => {}
            ClientState::Welcomed { .. } => self
                .next_message()
                .into_iter()
                .for_each(|message| _ = own.client.send(Channel::Reliable, &message)),
            _ => (self.client, self.idle_steps) = (None, 0),
        }
        for (_, message) in received {
            stage.digest.write(&message);
            stage.ledger.relayed_count += usize::from(message[0] == 0);
            if let Some(receipt) = self.hear(&message) {
                stage.ledger.reports.insert((self.number, player as u32 + 1));
                stage.ledger.decided.extend((receipt == Receipt::Decided).then_some(self.number));
                stage.ledger.finishers.insert(format!("p{player}"));
                stage.simulated().network.gamers[index].client.close(now);
                return false;
            }
        }
        true
    }

    /// After the play comes the report, twice a second.
    fn next_message(&mut self) -> Option<Vec<u8>> {
        self.sent += 1;
        if self.sent > MESSAGES {
            return (self.sent % 10 == 1)
                .then(|| Report::Ranking(&[self.number as u8 % 2]).encode());
        }
        let copies = if self.sent.is_multiple_of(8) { 700 } else { 1 };
        Some([&Audience::Everyone.header(), &self.sent.to_le_bytes().repeat(copies)[..]].concat())
    }

    /// Returns the receipt for a report that is stored.
    fn hear(&mut self, message: &[u8]) -> Option<Receipt> {
        match Notice::parse(message).unwrap() {
            Notice::Relayed { body, .. } => {
                let number = u32::from_le_bytes(*body.first_chunk().unwrap());
                assert!(
                    body.chunks(4).all(|copy| copy == number.to_le_bytes()),
                    "a message is corrupt"
                );
                let expected = self.expected.replace(number + 1).unwrap_or(number);
                assert_eq!(number, expected, "a relayed message is lost, repeated or out of order");
            }
            Notice::Joined { .. } => self.expected = None,
            Notice::Receipt(receipt @ (Receipt::Claimed | Receipt::Decided)) => {
                return Some(receipt);
            }
            Notice::Receipt(receipt) => {
                assert_eq!(receipt, Receipt::TryAgain, "match {}", self.number)
            }
            Notice::Left { .. } | Notice::Deadline { .. } => {}
            Notice::Undeliverable { .. } => panic!("a message to everyone came back"),
        }
        None
    }
}

fn read_spring(line: &str) -> Option<News> {
    let words = Vec::from_iter(line.split([' ', '\t']));
    Some(match words[..] {
        ["OK", "cmd=c.matchmaking.join_queue", ..] | ["s.matchmaking.requeued", ..] => News::Queued,
        ["s.matchmaking.ready_check", ..] => News::ReadyCheck,
        ["s.matchmaking.match_room", _, _, ticket, number, ..] => {
            News::Ticket(number.parse().unwrap(), ticket.into())
        }
        _ => return None,
    })
}

fn read_angen(line: &str) -> Option<News> {
    let frame: Value = serde_json::from_str(line).unwrap();
    let (body, lobby) = (&frame["message"], &frame["message"]["lobby"]);
    Some(match frame["name"].as_str().unwrap() {
        "system/success" if body["command"] == "matchmaking/join_queue" => News::Queued,
        "matchmaking/requeued" => News::Queued,
        "matchmaking/match_found" => News::ReadyCheck,
        "lobby/joined" => {
            let ticket = lobby["host_data"]["room"]["ticket"].as_str()?;
            let id: uuid::Uuid = lobby["match_id"].as_str()?.parse().unwrap();
            News::Ticket(id.as_u128() as u32, ticket.into())
        }
        _ => return None,
    })
}
