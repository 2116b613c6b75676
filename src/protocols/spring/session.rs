//! One Spring connection's state, and the calls that write to it.

use std::fmt::{Arguments, Write};
use std::net::IpAddr;

use serde::{Deserialize, Serialize};

use super::dialect::Spring;
use super::matchmaking::Spellings;
use super::text::Sentence;
use crate::protocols::Context;
use crate::protocols::lines::Client;
use muster_model::{ClientInfo, Command, Credential, LobbyView, Refusal, Reply, UserId};

type Continuation = Box<dyn FnOnce(&mut Connection, Result<Reply, Refusal>)>;

#[derive(Default, Serialize, Deserialize)]
pub struct Session {
    /// The `#id` of the command being answered.
    pub tag: Option<u32>,
    /// The `#id` of a request to open or join a battle. Pushes answer that request.
    pub join_tag: Option<u32>,
    /// Flag `u`: battle chat goes through a channel.
    pub has_channels: bool,
    /// Flag `b`: as a founder, it is asked before each join.
    pub vets_joins: bool,
    /// The address on its local network that the client gave at login.
    pub lan_address: Option<IpAddr>,
    pub is_by_token: bool,
    /// A login that waits for `CONFIRMAGREEMENT`.
    pub held_login: Option<Box<Login>>,
    #[serde(skip)]
    pub on_reply: Option<Continuation>,
    /// How far it has read in the broadcast log. Set from the login burst on.
    pub broadcast_position: Option<u64>,
    pub spellings: Spellings,
    pub queue_style: QueueStyle,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Login {
    pub credential: Credential,
    pub client: ClientInfo,
    pub has_channels: bool,
    pub vets_joins: bool,
}

/// How a client last used the queues, which decides how it is told of matches and results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum QueueStyle {
    /// Its party's leader may have queued it, so it is told both ways.
    #[default]
    Unknown,
    Commands,
    Chat,
}

/// The command's arguments do not fit it.
#[derive(Clone, Copy, Debug)]
pub struct Malformed;

pub type Handled = Result<(), Malformed>;

/// The facts about a receiver on which the form of a push depends.
#[derive(Clone, Copy, Debug)]
pub struct Recipient {
    pub has_channels: bool,
    /// The receiver is the user whom the push singles out.
    pub is_subject: bool,
}

/// One client, with all that is needed to answer it.
pub struct Connection<'a, 'b> {
    pub spring: &'a mut Spring,
    pub context: &'a mut Context<'b>,
    pub client: &'a mut Client<Session>,
}

impl Connection<'_, '_> {
    pub fn user(&self) -> Option<UserId> {
        self.client.link.user_id()
    }

    pub fn battle(&self) -> Option<&LobbyView> {
        self.spring.roster.battle_of(self.user()?)
    }

    /// Reports a refusal that has no message of its own in the protocol.
    pub fn complain(&mut self, refusal: &Refusal) {
        self.say(format_args!("SERVERMSG {}", Sentence(&refusal.to_string())));
    }

    /// Marks the broadcasts so far as seen.
    pub fn skip_broadcasts(&mut self) {
        let broadcast_log = &self.spring.broadcasts[usize::from(self.client.session.has_channels)];
        self.client.session.broadcast_position = Some(broadcast_log.end());
    }

    /// Writes one line of the reply, with the command's `#id`.
    pub fn say(&mut self, line: Arguments) {
        match self.client.session.tag {
            Some(tag) => self.tell(format_args!("#{tag} {line}")),
            None => self.tell(line),
        }
    }

    /// Writes one line with no `#id`.
    pub fn tell(&mut self, line: Arguments) {
        let mut text = std::mem::take(&mut self.spring.scratch);
        text.clear();
        _ = writeln!(text, "{line}");
        self.write(&text);
        self.spring.scratch = text;
    }

    /// Writes whole lines, after any broadcast that the client has yet to see.
    pub fn write(&mut self, lines: &str) {
        self.spring.broadcasts[usize::from(self.client.session.has_channels)]
            .catch_up(self.context.io, self.client);
        self.context.io.streams.write(self.client.link.stream, &[lines.as_bytes()]);
    }

    pub fn ask(
        &mut self,
        command: Command,
        on_reply: impl FnOnce(&mut Connection, Result<Reply, Refusal>) + 'static,
    ) {
        self.client.session.on_reply = Some(Box::new(on_reply));
        self.client.link.submit(command);
    }

    /// Sends a command to the home, and tells the client nothing of the outcome.
    pub fn order(&mut self, command: Command) {
        self.client.link.submit(command);
    }
}
