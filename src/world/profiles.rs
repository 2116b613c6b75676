//! The profiles of players who are known by a platform's id, with their ladders and past matches.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use muster_model::{
    AvatarStat, Caller, Ladder, PAGE_ROWS_MAX, Profile, ProfileCommand, ProfileQuery, ProfileRow,
    Ranked, Refusal, Reply, UserId, query,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::context::{Event, Outcome, reply};
use crate::{ratings, store};

/// One more profile pushes the oldest out of the cache, unless that player is on a ladder.
const RECENT_MAX: usize = 100_000;
/// How many players' histories or counters one command may read.
const DETAILED_MAX: usize = 10;
const MATCHES_MAX: usize = 50;
const METADATA_BYTES_MAX: usize = 1024;

pub trait Scope: ratings::Scope {
    fn profiles(&self) -> &ProfileCache;
    fn profiles_mut(&mut self) -> &mut ProfileCache;
}

/// The profiles in recent use and those of the players on ladders, so that a ladder's page need not
/// wait for the store.
#[derive(Debug, Default)]
pub struct ProfileCache {
    by_user: FxHashMap<UserId, Arc<Profile>>,
    oldest_first: VecDeque<UserId>,
    /// Players on ladders who are known to have none, such as imported ones who have yet to log in.
    absent: FxHashSet<UserId>,
}

pub fn run(cx: &mut impl Scope, from: Caller, command: ProfileCommand) -> Outcome {
    let (user, at) = (cx.presence().user_behind(from), cx.clock());
    match command {
        ProfileCommand::Find(search) => {
            find(cx, from, search, |_, all| reply(Reply::Profiles(all)))
        }
        ProfileCommand::Standings(search, ladders) => {
            find(cx, from, search, move |cx, all| list_standings(cx, &all, &ladders))
        }
        ProfileCommand::Page { ladder, skipped, count, by_wins } => {
            let (ladder, count) = (cx.ratings().ladder(&ladder)?, count.min(PAGE_ROWS_MAX));
            let read = if by_wins { Ladder::page_by_wins } else { Ladder::page };
            show_page(cx, from, read(ladder, skipped, count), ladder.ranked_count())
        }
        ProfileCommand::RecentMatches(search) => {
            find(cx, from, search, move |cx, all| read_history(cx, from, &all, Vec::new()))
        }
        ProfileCommand::Matches(numbers) => read_history(cx, from, &[], numbers),
        ProfileCommand::AvatarStats(search) => find(cx, from, search, move |cx, all| {
            let users = all.iter().take(DETAILED_MAX).map(|profile| profile.user);
            store::fetch(cx, from, query::AvatarStats(users.collect()), Reply::AvatarStats)
        }),
        ProfileCommand::SetMetadata(metadata) => {
            Refusal::TooLarge.unless(metadata.len() <= METADATA_BYTES_MAX)?;
            store::ask(cx, from, query::SetMetadata { user: user?, metadata }, |cx, changed| {
                changed.iter().for_each(|profile| remember(cx, profile));
                reply(Reply::Profiles(changed))
            })
        }
        ProfileCommand::SetAvatarStats(values) => {
            Refusal::TooMany.unless(values.len() <= AvatarStat::PER_USER_MAX)?;
            let user = user?;
            let stat = |(id, value)| AvatarStat { user, id, value, at };
            let stats = Vec::from_iter(values.into_iter().map(stat));
            store::ask(cx, from, query::SetAvatarStats { user, stats: stats.clone() }, |_, fits| {
                Refusal::TooMany.unless(fits).and(reply(Reply::AvatarStats(stats)))
            })
        }
    }
}

pub fn preload(cx: &mut impl Scope, ranked: Vec<Arc<Profile>>) {
    let by_user = FxHashMap::from_iter(ranked.into_iter().map(|one| (one.user, one)));
    let absent = cx.ratings().players().filter(|user| !by_user.contains_key(user)).collect();
    *cx.profiles_mut() = ProfileCache { by_user, oldest_first: VecDeque::new(), absent };
}

/// Every change to a profile must come through here.
pub fn remember(cx: &mut impl Scope, profile: &Arc<Profile>) {
    let ProfileCache { by_user, oldest_first, absent } = cx.profiles_mut();
    absent.remove(&profile.user);
    if by_user.insert(profile.user, profile.clone()).is_none() {
        oldest_first.push_back(profile.user);
    }
    if oldest_first.len() > RECENT_MAX
        && let Some(oldest) = oldest_first.pop_front()
        && !cx.ratings().has_played(oldest)
    {
        cx.profiles_mut().by_user.remove(&oldest);
    }
    cx.emit(Event::ProfileChanged(profile.clone()));
}

pub fn forget(cx: &mut impl Scope, user: UserId) {
    if cx.profiles_mut().by_user.remove(&user).is_some() {
        cx.profiles_mut().oldest_first.retain(|&other| other != user);
    }
}

fn find<W: Scope>(
    cx: &mut W,
    from: Caller,
    search: ProfileQuery,
    then: impl FnOnce(&mut W, Vec<Arc<Profile>>) -> Outcome + 'static,
) -> Outcome {
    match search {
        ProfileQuery::Ids(mut users) => {
            let mut seen = FxHashSet::default();
            users.retain(|&user| seen.len() < Profile::FOUND_MAX && seen.insert(user));
            find_by_id(cx, from, users, then)
        }
        ProfileQuery::AliasPart(part) if part.is_empty() => Err(Refusal::NoName),
        search => store::ask(cx, from, query::FindProfiles(search), then),
    }
}

/// Goes on with the profiles that exist, in the same order.
fn find_by_id<W: Scope>(
    cx: &mut W,
    from: Caller,
    mut users: Vec<UserId>,
    then: impl FnOnce(&mut W, Vec<Arc<Profile>>) -> Outcome + 'static,
) -> Outcome {
    users.retain(|user| !cx.profiles().absent.contains(user));
    let mut cached = Vec::with_capacity(users.len());
    cached.extend(users.iter().map_while(|user| cx.profiles().by_user.get(user).cloned()));
    if cached.len() == users.len() {
        return then(cx, cached);
    }
    store::ask(
        cx,
        from,
        query::FindProfiles(ProfileQuery::Ids(users.clone())),
        move |cx, profiles| {
            users.retain(|&user| cx.ratings().has_played(user));
            cx.profiles_mut().absent.extend(users);
            profiles.iter().for_each(|profile| remember(cx, profile));
            then(cx, profiles)
        },
    )
}

fn list_standings(cx: &impl Scope, profiles: &[Arc<Profile>], names: &[Arc<str>]) -> Outcome {
    let ladders: Vec<_> =
        names.iter().map(|name| cx.ratings().ladder(name)).collect::<Result<_, _>>()?;
    let mut rows = Vec::new();
    for profile in profiles {
        let has_played = |ladder: &&Ladder| ladder.has_played(profile.user);
        let is_new = !ladders.iter().any(has_played);
        let is_shown =
            |&(index, ladder): &(usize, &&Ladder)| has_played(ladder) || is_new && index == 0;
        rows.extend(ladders.iter().enumerate().filter(is_shown).map(|(index, ladder)| {
            ProfileRow {
                profile: profile.clone(),
                ladder: index,
                ranked: ladder.look_up(profile.user),
                ranked_count: ladder.ranked_count(),
            }
        }));
    }
    reply(Reply::ProfileRows(rows))
}

fn show_page(cx: &mut impl Scope, from: Caller, page: Vec<Ranked>, ranked_count: usize) -> Outcome {
    find_by_id(cx, from, page.iter().map(|row| row.user).collect(), move |_, profiles| {
        let (mut rows, mut page) = (Vec::with_capacity(page.len()), page.into_iter());
        rows.extend(profiles.into_iter().filter_map(|profile| {
            let ranked = page.find(|row| row.user == profile.user)?;
            Some(ProfileRow { profile, ladder: 0, ranked, ranked_count })
        }));
        reply(Reply::ProfileRows(rows))
    })
}

/// Replies with the players' latest decided matches, and those with these numbers.
fn read_history(
    cx: &mut impl Scope,
    from: Caller,
    players: &[Arc<Profile>],
    mut numbers: Vec<u32>,
) -> Outcome {
    numbers.truncate(MATCHES_MAX);
    let users = players.iter().take(DETAILED_MAX).map(|profile| profile.user).collect();
    store::ask(cx, from, query::AdvertHistory { users, numbers }, move |cx, cases| {
        let players = cases.iter().flat_map(|case| &case.players).map(|one| one.person.id);
        let users = Vec::from_iter(BTreeSet::from_iter(players));
        find_by_id(cx, from, users, |_, profiles| reply(Reply::History(cases, profiles)))
    })
}
