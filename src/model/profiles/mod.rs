//! Profiles of players who log in by a platform's id, and the commands on them.

mod platform;

use std::sync::Arc;

use compact_str::CompactString;
use serde::{Deserialize, Serialize};

use crate::ids::UserId;
use crate::ratings::Ranked;
use crate::timestamp::Timestamp;

pub use self::platform::*;

/// Its texts are stored inline, since the home keeps the profile of every player on a ladder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub user: UserId,
    /// The account's name, such as `/steam/76561190000000001`.
    pub name: CompactString,
    pub platform: Platform,
    pub platform_id: CompactString,
    /// The display name that the player chose. It need not be unique.
    pub alias: CompactString,
    pub metadata: CompactString,
    pub country: CompactString,
    pub clan: CompactString,
}

/// A counter that the game keeps on the server.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AvatarStat {
    pub user: UserId,
    pub id: i32,
    pub value: i64,
    pub at: Timestamp,
}

/// Selects profiles. Keys that match no profile are ignored.
#[derive(Debug, Serialize, Deserialize)]
pub enum ProfileQuery {
    Ids(Vec<UserId>),
    Names(Vec<String>),
    /// Aliases and parts of aliases are matched case-insensitively.
    Aliases(Vec<String>),
    AliasPart(String),
}

/// The commands that only read need no login.
#[derive(Debug, Serialize, Deserialize)]
pub enum ProfileCommand {
    Find(ProfileQuery),
    /// Each profile's standings on the given ladders that it has played on, or else on the first.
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
}

impl Profile {
    pub const FOUND_MAX: usize = 100;
    /// Replaces an alias that the operator does not allow, since a platform's name cannot be refused.
    pub const NEUTRAL_ALIAS: &str = "Player";
}

impl ProfileQuery {
    pub const NAMES_MAX: usize = 2 * Profile::FOUND_MAX;
}

impl AvatarStat {
    pub const PER_USER_MAX: usize = 1000;
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ProfileRow {
    pub profile: Arc<Profile>,
    /// An index into the ladders that were asked for.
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
