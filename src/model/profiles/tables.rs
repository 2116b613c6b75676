//! Ladders and past matches, with their players' profiles.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Profile;
use crate::input::Caller;
use crate::output::Reply;
use crate::ratings::{Ladder, PAGE_ROWS_MAX, Ranked};
use crate::records::Request;
use crate::results::Case;
use crate::world::{Outcome, World};

/// How many players' histories or counters one command may read.
pub(super) const DETAILED_MAX: usize = 10;
const MATCHES_MAX: usize = 50;

#[derive(Debug, Serialize, Deserialize)]
pub struct ProfileRow {
    pub profile: Arc<Profile>,
    /// Its index among the ladders that were asked for.
    pub ladder: usize,
    pub ranked: Ranked,
    pub ranked_count: usize,
}

impl World {
    pub(super) fn list_standings(&self, profiles: &[Arc<Profile>], names: &[Arc<str>]) -> Outcome {
        let ladders: Vec<&Ladder> =
            names.iter().map(|name| self.ladders.get(name)).collect::<Result<_, _>>()?;
        let mut rows = Vec::new();
        for profile in profiles {
            let has_played = |ladder: &&Ladder| ladder.has_played(profile.user);
            let is_new = !ladders.iter().any(has_played);
            let own = ladders
                .iter()
                .enumerate()
                .filter(|(index, ladder)| has_played(ladder) || is_new && *index == 0);
            rows.extend(own.map(|(index, ladder)| ProfileRow {
                profile: profile.clone(),
                ladder: index,
                ranked: ladder.look_up(profile.user),
                ranked_count: ladder.ranked_count(),
            }));
        }
        Ok(Reply::ProfileRows(rows).into())
    }

    pub(super) fn read_profile_page(
        &mut self,
        from: Caller,
        name: &str,
        skipped: usize,
        count: usize,
        by_wins: bool,
    ) -> Outcome {
        let (ladder, count) = (self.ladders.get(name)?, count.min(PAGE_ROWS_MAX));
        let page =
            if by_wins { ladder.page_by_wins(skipped, count) } else { ladder.page(skipped, count) };
        let (ranked_count, users) =
            (ladder.ranked_count(), page.iter().map(|row| row.user).collect());
        self.with_profiles_of(from, users, move |_, profiles| {
            let mut page = page.into_iter();
            let row = |profile: Arc<Profile>| {
                let ranked = page.find(|row| row.user == profile.user)?;
                Some(ProfileRow { profile, ladder: 0, ranked, ranked_count })
            };
            let mut rows = Vec::with_capacity(count);
            rows.extend(profiles.into_iter().filter_map(row));
            Ok(Reply::ProfileRows(rows).into())
        })
    }

    /// The players' latest decided matches, and those with these numbers.
    pub(super) fn read_history(
        &mut self,
        from: Caller,
        players: &[Arc<Profile>],
        mut numbers: Vec<u32>,
    ) -> Outcome {
        numbers.truncate(MATCHES_MAX);
        let users = players.iter().take(DETAILED_MAX).map(|profile| profile.user).collect();
        self.ask(from, Request::AdvertHistory { users, numbers }, move |world, cases: Vec<Case>| {
            let mut users = Vec::from_iter(
                cases.iter().flat_map(|case| &case.players).map(|one| one.person.id),
            );
            users.sort_unstable();
            users.dedup();
            world.with_profiles_of(from, users, |_, profiles| {
                Ok(Reply::History(cases, profiles).into())
            })
        })
    }
}
