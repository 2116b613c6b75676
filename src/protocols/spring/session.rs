use std::fmt::{Arguments, Write};
use std::net::IpAddr;

use super::dialect::Spring;
use super::matchmaking::Spellings;
use super::text::Sentence;
use crate::protocols::front::Context;
use crate::protocols::lines::Client;
use muster_model::{Command, LobbyView, Refusal, Reply, UserId};

type Continuation = Box<dyn FnOnce(&mut Talk, Result<Reply, Refusal>)>;

#[derive(Default)]
pub struct Session {
    /// The `#id` of the command being answered.
    pub tag: Option<u32>,
    /// That of a request to open or join a battle, which pushes answer.
    pub join_tag: Option<u32>,
    /// Flag `u`: battle chat goes through a channel.
    pub has_channels: bool,
    /// Flag `b`: as a founder, it is asked before each join.
    pub vets_joins: bool,
    /// What the client said at login of its address on its own network.
    pub lan_address: Option<IpAddr>,
    pub on_reply: Option<Continuation>,
    /// Set from the login burst on.
    pub bulletin_position: Option<u64>,
    pub spellings: Spellings,
    pub queue_style: QueueStyle,
}

/// How a client last dealt with the queues, and so how it is told of them and of results.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

/// What the form of a push may depend on.
#[derive(Clone, Copy, Debug)]
pub struct Viewer {
    pub has_channels: bool,
    /// The receiver is the user whom the push singles out.
    pub is_subject: bool,
}

/// Everything needed to speak with one client.
pub struct Talk<'a, 'b> {
    pub spring: &'a mut Spring,
    pub context: &'a mut Context<'b>,
    pub client: &'a mut Client<Session>,
}

impl Talk<'_, '_> {
    pub fn user(&self) -> Option<UserId> {
        self.client.link.user_id()
    }

    pub fn battle(&self) -> Option<&LobbyView> {
        self.spring.roster.battle_of(self.user()?)
    }

    /// For a refusal that has no line of its own.
    pub fn complain(&mut self, refusal: &Refusal) {
        self.say(format_args!("SERVERMSG {}", Sentence(&refusal.to_string())));
    }

    /// Marks the broadcasts so far as seen.
    pub fn skip_bulletin(&mut self) {
        let bulletin = &self.spring.bulletins[usize::from(self.client.session.has_channels)];
        self.client.session.bulletin_position = Some(bulletin.end());
    }

    /// One line of the direct reply.
    pub fn say(&mut self, line: Arguments) {
        match self.client.session.tag {
            Some(tag) => self.tell(format_args!("#{tag} {line}")),
            None => self.tell(line),
        }
    }

    /// One line that answers nothing.
    pub fn tell(&mut self, line: Arguments) {
        let mut text = std::mem::take(&mut self.spring.scratch);
        text.clear();
        _ = writeln!(text, "{line}");
        self.write(&text);
        self.spring.scratch = text;
    }

    /// Whole lines, after any broadcast that the client has yet to see.
    pub fn write(&mut self, lines: &str) {
        self.spring.bulletins[usize::from(self.client.session.has_channels)]
            .catch_up(self.context.io, self.client);
        self.context.io.streams.write(self.client.link.stream, &[lines.as_bytes()]);
    }

    pub fn ask(
        &mut self,
        command: Command,
        on_reply: impl FnOnce(&mut Talk, Result<Reply, Refusal>) + 'static,
    ) {
        self.client.session.on_reply = Some(Box::new(on_reply));
        self.client.link.submit(command);
    }

    /// For a command that has no reply on the wire, whatever comes of it.
    pub fn order(&mut self, command: Command) {
        self.client.link.submit(command);
    }
}
