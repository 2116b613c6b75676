//! What line-based protocols share: framing, limits, timeouts, and one command at a time.

mod clients;
mod frames;
mod front;

use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::clients::{Client, Clients, Link};
pub use self::front::LineFront;
use super::front::Context;
use super::shared_settings::SharedSettings;
use muster_model::{
    Announcement, ConnectionId, ExportReader, ExportWriter, ImportError, Push, Refusal, Reply,
};

/// The limits per connection that differ between dialects.
#[derive(Clone, Copy, Debug)]
pub struct DialectLimits {
    /// How long a client that has logged in may send nothing.
    pub silence: Option<Duration>,
    /// A whole minute's allowance may be used at once. Twice that ends the connection.
    /// Bots are exempt.
    pub lines_per_minute: NonZeroU32,
}

/// Why the server closes a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CloseReason {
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
    #[error("Renamed by a moderator; log in with the new name")]
    Renamed,
    #[error("Connection interrupted; log in again")]
    Interrupted,
    #[error("Server stopping")]
    Stopping,
}

/// The part that differs between line-based protocols.
pub trait Dialect: 'static {
    /// An upgrade exports it between commands.
    type Session: Default + Serialize + DeserializeOwned;

    fn limits(settings: &SharedSettings) -> DialectLimits;

    fn reconfigure(&mut self, _settings: &SharedSettings) {}

    /// Writes what the next build needs besides the sessions.
    fn export(&self, _out: &mut ExportWriter) {}

    fn import(&mut self, _from: ExportReader) -> Result<(), ImportError> {
        Ok(())
    }

    fn greet(&mut self, context: &mut Context, client: &mut Client<Self::Session>);

    /// Handles a line, without its `\n`. It is never blank.
    fn line(&mut self, context: &mut Context, client: &mut Client<Self::Session>, line: &[u8]);

    /// Called in place of `line` for a line that exceeds the rate limit.
    fn flood(&mut self, context: &mut Context, client: &mut Client<Self::Session>, line: &[u8]);

    /// Writes the last line before the server closes the connection.
    fn part(&mut self, context: &mut Context, client: &mut Client<Self::Session>, why: CloseReason);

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
