//! The rules: accounts, presence, matchmaking and matches. It does no I/O and knows no protocol.
//!
//! The [`World`] lives on one shard, the home. It takes [`Input`]s and time, and leaves
//! [`Output`]s. Both are plain data, so they can cross a mailbox or a network.

mod accounts;
mod alarms;
mod credentials;
mod ids;
mod input;
mod jobs;
mod login_queue;
mod matchmaking;
mod output;
mod presence;
mod records;
mod refusal;
mod relay_matches;
mod rules;
mod timestamp;
mod world;

pub use accounts::fold_case;
pub use credentials::{HashJob, Hashed, Password, RoomKey};
pub use ids::{ConnectionId, Identity, JobId, MatchId, Person, QueueId, TicketId, UserId};
pub use input::{Caller, ClientInfo, Command, Input, QueueKey, UserKey};
pub use matchmaking::{Pool, PoolOrder, Proposal};
pub use output::{
    Announcement, Dismissal, Output, Push, QueueExit, QueueRef, QueueView, Reply, RoomOrder,
    RoomSeat, RoomTicket,
};
pub use records::{Account, Request, Response, StoreError};
pub use refusal::{Field, Problem, Refusal};
pub use rules::{MatchHost, QueueRules, Rules};
pub use timestamp::Timestamp;
pub use world::World;
