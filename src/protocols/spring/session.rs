use std::fmt::{Arguments, Write};

use super::dialect::Spring;
use super::matchmaking::Spellings;
use crate::domain::{Command, Refusal, Reply};
use crate::protocols::front::Context;
use crate::protocols::lines::Client;

type Continuation = Box<dyn FnOnce(&mut Talk, Result<Reply, Refusal>)>;

#[derive(Default)]
pub struct Session {
    /// The `#id` of the command being answered.
    pub tag: Option<u32>,
    pub on_reply: Option<Continuation>,
    /// Set from the login burst on.
    pub bulletin_position: Option<u64>,
    pub spellings: Spellings,
}

/// The command's arguments do not fit it.
pub struct Malformed;

pub type Handled = Result<(), Malformed>;

/// Everything needed to speak with one client.
pub struct Talk<'a, 'b> {
    pub spring: &'a mut Spring,
    pub context: &'a mut Context<'b>,
    pub client: &'a mut Client<Session>,
}

impl Talk<'_, '_> {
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
        self.spring.bulletin.catch_up(self.context.io, self.client);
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
