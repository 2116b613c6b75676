//! What line-based protocols share: framing, limits, timeouts, and one command at a time.

mod clients;
mod front;

use std::time::{Duration, Instant};

pub use self::clients::{Client, Clients, Link};
pub use self::front::LineFront;
use super::front::Context;
use muster_model::{Announcement, ConnectionId, Push, Refusal, Reply};

/// The limits per connection.
#[derive(Clone, Copy, Debug)]
pub struct LineLimits {
    pub line_bytes: usize,
    /// Time spent waiting for the server does not end a connection.
    pub login_time: Duration,
    pub silence: Option<Duration>,
    /// A whole minute's allowance may be used at once. Twice that ends the connection.
    /// Bots are exempt.
    pub lines_per_minute: u32,
}

/// Why the server closes a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Farewell {
    #[error("Too many connections from this address")]
    Crowded,
    #[error("Login timeout")]
    LoginTimeout,
    #[error("Heartbeat")]
    Silent,
    #[error("Flood protection")]
    Flood,
    #[error("Line too long")]
    LineTooLong,
    #[error("Logged in elsewhere")]
    Replaced,
    #[error("Credentials changed")]
    Revoked,
    #[error("Banned account")]
    Banned,
    #[error("Kicked by a moderator")]
    Kicked,
    #[error("Connection interrupted; log in again")]
    Interrupted,
    #[error("Server stopping")]
    Stopping,
}

/// The part that differs between line-based protocols.
pub trait Dialect {
    type Session: Default;

    fn greet(&mut self, context: &mut Context, client: &mut Client<Self::Session>);

    /// A line without its `\n`. It is never blank.
    fn line(&mut self, context: &mut Context, client: &mut Client<Self::Session>, line: &[u8]);

    /// Takes the place of `line` for one that is over the rate.
    fn flood(&mut self, context: &mut Context, client: &mut Client<Self::Session>, line: &[u8]);

    /// The last words before a close.
    fn part(&mut self, context: &mut Context, client: &mut Client<Self::Session>, why: Farewell);

    fn reply(
        &mut self,
        context: &mut Context,
        client: &mut Client<Self::Session>,
        result: Result<Reply, Refusal>,
    );

    fn push(
        &mut self,
        context: &mut Context,
        clients: &mut Clients<Self::Session>,
        to: &[ConnectionId],
        push: &Push,
    );

    fn announce(
        &mut self,
        _context: &mut Context,
        _clients: &mut Clients<Self::Session>,
        _announcement: &Announcement,
    ) {
    }

    fn turn(
        &mut self,
        _context: &mut Context,
        _clients: &mut Clients<Self::Session>,
    ) -> Option<Instant> {
        None
    }
}
