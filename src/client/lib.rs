//! A game's side of Muster: log in, form a party, queue, play in a room, report, and read ladders.
//!
//! [`Client`] never blocks and needs no runtime. Call [`Client::poll`] from the game's loop. It logs
//! in again after a lost connection, rejoins its queues, and takes its seat in the room again.
//!
//! ```no_run
//! use muster_client::{Audience, Client, Event, Login, Options};
//!
//! let login = Login::Token("from the studio's own service".into());
//! let mut client = Client::connect(Options::new("play.example.org:8202", login));
//! client.join_queue("duel");
//! loop {
//!     while let Some(event) = client.poll() {
//!         match event {
//!             Event::ReadyCheck { .. } => client.accept_match(),
//!             Event::Started => _ = client.send(Audience::Everyone, b"good luck"),
//!             Event::Message { seat, data, .. } => println!("{seat} sent {data:?}"),
//!             Event::Closed { reason } => return eprintln!("{reason:?}"),
//!             _ => {}
//!         }
//!     }
//!     // Draw a frame.
//! }
//! ```

#![warn(missing_docs)]

#[expect(missing_docs, reason = "only the hidden `parts` shows it")]
mod angen;
mod background;
mod c;
mod client;
mod event;
mod lobby;
mod options;
mod queues;
mod report;
mod room;
mod stream;
mod trust;

pub use client::Client;
pub use event::{
    Event, HostedMatch, Ladder, LadderRow, Match, MatchResult, Participant, Party, User,
};
pub use muster_wire::matrix::SendError;
pub use muster_wire::room::{Audience, Receipt, Report};
pub use options::{Login, Options};
pub use trust::{Trust, TrustError};

/// The parts of [`Client`], for a program that runs thousands of players on its own sockets.
#[doc(hidden)]
pub mod parts {
    pub use crate::angen::{Failure, Incoming, Queue, Request, Session, Ticket};
    pub use crate::stream::SecureStream;
}
