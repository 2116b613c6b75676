//! Players' complaints about each other, which the docs call reports.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::ids::{Person, UserId};
use crate::timestamp::Timestamp;

/// `Who` is an id on the way to the store, and a `Person` on the way back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Complaint<Who = UserId> {
    pub by: Who,
    pub about: Who,
    /// The game's number for what the player chose in its form, or 0.
    pub reason: i32,
    pub comment: String,
    pub at: Timestamp,
}

/// A message that the author of a complaint could see.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QuotedLine<Who = UserId> {
    pub sender: Who,
    /// `#NAME` for a chat room, or `lobby`, `party` or `private`.
    pub place: String,
    pub text: String,
    pub at: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FiledComplaint {
    pub number: u32,
    pub complaint: Complaint<Person>,
    pub is_closed: bool,
    pub line_count: u32,
}

impl Complaint {
    pub const PER_USER_PER_DAY_MAX: u32 = 20;
    /// Older complaints are deleted.
    pub const KEPT_MAX: i64 = 100_000;
    /// Only the newest complaints keep their chat, and only for `CHAT_LIFE`.
    pub const KEPT_WITH_CHAT_MAX: i64 = 10_000;
    pub const CHAT_LIFE: Duration = Duration::from_hours(30 * 24);
}
