use std::time::Instant;

use super::bulletin::Bulletin;
use super::line::Line;
use super::roster::Roster;
use super::session::{Handled, Session, Talk};
use super::text::Word;
use super::{accounts, matchmaking};
use crate::domain::{Announcement, ConnectionId, Push, Refusal, Reply};
use crate::protocols::front::Context;
use crate::protocols::lines::{Client, Clients, Dialect, Farewell};
use crate::protocols::room_address::RoomAddress;

/// How much of an unknown command is quoted back.
const QUOTED_CHARACTERS_MAX: usize = 64;

#[derive(Clone, Debug)]
pub struct Settings {
    pub motd: String,
    /// Lists queues as `duel teams` and not as `1:duel\t2:teams`.
    pub bare_queue_names: bool,
    pub room_address: RoomAddress,
}

pub struct Spring {
    pub(super) settings: Settings,
    pub(super) roster: Roster,
    pub(super) bulletin: Bulletin,
    pub(super) scratch: String,
}

impl Spring {
    pub fn new(settings: Settings, now: Instant) -> Self {
        let (roster, bulletin) = (Roster::default(), Bulletin::new(now));
        Self { settings, roster, bulletin, scratch: String::new() }
    }
}

impl Dialect for Spring {
    type Session = Session;

    fn greet(&mut self, context: &mut Context, client: &mut Client<Session>) {
        Talk { spring: self, context, client }.write("TASSERVER 0.38 * 8201 0\n");
    }

    fn line(&mut self, context: &mut Context, client: &mut Client<Session>, line: &[u8]) {
        let Some(line) = Line::parse(line) else { return };
        client.session.tag = line.tag;
        let talk = &mut Talk { spring: self, context, client };
        let problem = match dispatch(talk, &line) {
            Some(Ok(())) => return,
            Some(Err(_)) => "Bad arguments for",
            None => "Unknown command",
        };
        let quoted = String::from_iter(line.command.chars().take(QUOTED_CHARACTERS_MAX));
        talk.say(format_args!("SERVERMSG {problem} {}", Word(&quoted)));
    }

    fn flood(&mut self, context: &mut Context, client: &mut Client<Session>, _line: &[u8]) {
        self.part(context, client, Farewell::Flood);
        client.link.close(context, true);
    }

    fn part(&mut self, context: &mut Context, client: &mut Client<Session>, why: Farewell) {
        Talk { spring: self, context, client }.tell(format_args!("s.system.disconnect {why}"));
    }

    fn reply(
        &mut self,
        context: &mut Context,
        client: &mut Client<Session>,
        result: Result<Reply, Refusal>,
    ) {
        if let Some(on_reply) = client.session.on_reply.take() {
            on_reply(&mut Talk { spring: self, context, client }, result);
        }
    }

    fn push(
        &mut self,
        context: &mut Context,
        clients: &mut Clients<Session>,
        to: &[ConnectionId],
        push: &Push,
    ) {
        for &id in to {
            if let Some(client) = clients.get(id) {
                matchmaking::push(&mut Talk { spring: self, context, client }, push);
            }
        }
    }

    fn announce(&mut self, _: &mut Context, _: &mut Clients<Session>, announcement: &Announcement) {
        self.scratch.clear();
        self.roster.apply(announcement, &mut self.scratch);
        self.bulletin.post(&self.scratch);
    }

    fn turn(&mut self, context: &mut Context, clients: &mut Clients<Session>) -> Option<Instant> {
        self.bulletin.sweep(context.io, clients)
    }
}

/// `None` for an unknown command.
fn dispatch(talk: &mut Talk, line: &Line) -> Option<Handled> {
    match line.command {
        "PING" => talk.say(format_args!("PONG")),
        "EXIT" => talk.client.link.close(talk.context, true),
        "LISTCOMPFLAGS" => {
            talk.say(format_args!("COMPFLAGS sp teiserver matchmaking token-auth b u"))
        }
        "STLS" | "STARTTLS" => talk.say(format_args!("NO cmd=STLS\tTLS is not available")),
        "REGISTER" => return Some(accounts::register(talk, line.arguments)),
        "LOGIN" => accounts::log_in(talk, line.arguments),
        "c.user.get_token_by_email" | "c.user.get_token_by_name" => {
            let reason = "cannot get token over insecure connection";
            talk.say(format_args!("NO cmd={}\t{reason}", line.command));
        }
        "c.user.login" => talk.say(format_args!("DENIED token_login_failed")),
        telemetry if telemetry.starts_with("c.telemetry.") => {}
        _ if talk.client.link.user.is_none() => talk.say(format_args!("DENIED Unauthenticated")),
        // Clients show SERVERMSG to the player, so extensions that we lack pass in silence.
        extension if extension.starts_with("c.") => {
            return matchmaking::command(talk, line).or(Some(Ok(())));
        }
        _ => return None,
    }
    Some(Ok(()))
}
