//! Players who are known by a platform's id and have no password, and what is shown of them.

mod cache;
mod login;
mod tables;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(super) use self::cache::ProfileCache;
pub use self::login::{OpenedProfile, Platform, PlatformLogin, PlatformRules};
pub use self::tables::ProfileRow;
use super::ids::UserId;
use super::input::Caller;
use super::output::Reply;
use super::records::Request;
use super::refusal::Refusal;
use super::timestamp::Timestamp;
use super::world::{Outcome, World};

const METADATA_BYTES_MAX: usize = 1024;
const REPORT_BYTES_MAX: usize = 2048;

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

impl World {
    pub(super) fn run_profile(&mut self, from: Caller, command: ProfileCommand) -> Outcome {
        let (user, at) = (self.presence.user_behind(from), self.clock);
        match command {
            ProfileCommand::Find(query) => {
                self.with_profiles(from, query, |_, profiles| Ok(Reply::Profiles(profiles).into()))
            }
            ProfileCommand::Standings(query, ladders) => {
                self.with_profiles(from, query, move |world, profiles| {
                    world.list_standings(&profiles, &ladders)
                })
            }
            ProfileCommand::Page { ladder, skipped, count, by_wins } => {
                self.read_profile_page(from, &ladder, skipped, count, by_wins)
            }
            ProfileCommand::RecentMatches(query) => {
                self.with_profiles(from, query, move |world, profiles| {
                    world.read_history(from, &profiles, Vec::new())
                })
            }
            ProfileCommand::Matches(numbers) => self.read_history(from, &[], numbers),
            ProfileCommand::AvatarStats(query) => {
                self.with_profiles(from, query, move |world, profiles| {
                    let users =
                        profiles.iter().take(tables::DETAILED_MAX).map(|profile| profile.user);
                    world.ask(from, Request::AvatarStats(users.collect()), |_, stats| {
                        Ok(Reply::AvatarStats(stats).into())
                    })
                })
            }
            ProfileCommand::SetMetadata(metadata) => {
                Refusal::TooLarge.unless(metadata.len() <= METADATA_BYTES_MAX)?;
                self.ask(
                    from,
                    Request::SetMetadata(user?, metadata),
                    |world, profiles: Vec<Arc<Profile>>| {
                        profiles.iter().for_each(|profile| world.note_profile(profile));
                        Ok(Reply::Profiles(profiles).into())
                    },
                )
            }
            ProfileCommand::SetAvatarStats(values) => {
                Refusal::TooMany.unless(values.len() <= AvatarStat::PER_USER_MAX)?;
                let user = user?;
                let stats = Vec::from_iter(values.into_iter().map(|(id, value)| AvatarStat {
                    user,
                    id,
                    value,
                    at,
                }));
                self.ask(from, Request::SetAvatarStats(user, stats.clone()), move |_, fits| {
                    Refusal::TooMany.unless(fits).map(|()| Reply::AvatarStats(stats).into())
                })
            }
            ProfileCommand::Complain { about, reason, mut comment } => {
                comment.truncate(comment.floor_char_boundary(REPORT_BYTES_MAX));
                let complaint = Complaint { by: user?, about, reason, comment, at };
                self.ask(from, Request::Complain(complaint), |_, number: Result<u32, Refusal>| {
                    Ok(Reply::Count(number?).into())
                })
            }
        }
    }

    fn with_profiles(
        &mut self,
        from: Caller,
        query: ProfileQuery,
        then: impl FnOnce(&mut World, Vec<Arc<Profile>>) -> Outcome + 'static,
    ) -> Outcome {
        match query {
            ProfileQuery::Ids(mut users) => {
                let mut seen = rustc_hash::FxHashSet::default();
                users.retain(|&user| seen.len() < Profile::FOUND_MAX && seen.insert(user));
                self.with_profiles_of(from, users, then)
            }
            ProfileQuery::AliasPart(part) if part.is_empty() => Err(Refusal::NoName),
            query => self.ask(from, Request::FindProfiles(query), then),
        }
    }
}
