//! Players who are known by a platform's id and have no password, and what is shown of them.

mod platform;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::ids::UserId;
use crate::ratings::Ranked;
use crate::timestamp::Timestamp;

pub use self::platform::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub user: UserId,
    /// The account's, such as `/steam/76561190000000001`.
    pub name: String,
    pub platform: Platform,
    pub platform_id: String,
    /// The player's own choice. It need not be unique.
    pub alias: String,
    pub metadata: String,
    pub country: String,
    pub clan: String,
}

/// A counter that the game keeps on the server.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AvatarStat {
    pub user: UserId,
    pub id: i32,
    pub value: i64,
    pub at: Timestamp,
}

/// One player's complaint about another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Complaint {
    pub by: UserId,
    pub about: UserId,
    pub reason: i32,
    pub comment: String,
    pub at: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FiledComplaint {
    pub number: u32,
    pub complaint: Complaint,
    /// Of who made it, and whom it is about.
    pub profiles: [Arc<Profile>; 2],
    pub is_closed: bool,
}

/// Whoever is not found is left out.
#[derive(Debug, Serialize, Deserialize)]
pub enum ProfileQuery {
    Ids(Vec<UserId>),
    Names(Vec<String>),
    /// This and the next match whatever the case.
    Aliases(Vec<String>),
    AliasPart(String),
}

/// Those that only read need no login.
#[derive(Debug, Serialize, Deserialize)]
pub enum ProfileCommand {
    Find(ProfileQuery),
    /// On those of the ladders that each has played on, or else on the first.
    Standings(ProfileQuery, Arc<[Arc<str>]>),
    Page {
        ladder: Arc<str>,
        skipped: usize,
        count: usize,
        by_wins: bool,
    },
    RecentMatches(ProfileQuery),
    Matches(Vec<u32>),
    AvatarStats(ProfileQuery),
    SetMetadata(String),
    SetAvatarStats(Vec<(i32, i64)>),
    Complain {
        about: UserId,
        reason: i32,
        comment: String,
    },
}

impl Profile {
    pub const FOUND_MAX: usize = 100;
}

impl ProfileQuery {
    pub const NAMES_MAX: usize = 2 * Profile::FOUND_MAX;
}

impl AvatarStat {
    pub const PER_USER_MAX: usize = 1000;
}

impl Complaint {
    pub const PER_USER_PER_DAY_MAX: u32 = 20;
    /// Older ones are deleted.
    pub const KEPT_MAX: i64 = 100_000;
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ProfileRow {
    pub profile: Arc<Profile>,
    /// Its index among the ladders that were asked for.
    pub ladder: usize,
    pub ranked: Ranked,
    pub ranked_count: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OpenedProfile {
    pub profile: Arc<Profile>,
    pub stats: Vec<AvatarStat>,
    pub is_new: bool,
}
