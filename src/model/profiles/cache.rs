//! The profiles in recent use, so that a ladder's page need not wait for the store.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Profile, ProfileQuery};
use crate::ids::UserId;
use crate::input::Caller;
use crate::records::Request;
use crate::world::{Outcome, World};

/// One more pushes out another.
const PROFILES_MAX: usize = 100_000;

#[derive(Debug, Default)]
pub struct ProfileCache {
    profiles: FxHashMap<UserId, Arc<Profile>>,
    /// In order of arrival.
    order: std::collections::VecDeque<UserId>,
}

impl World {
    /// Every change of a profile must come through here.
    pub(crate) fn note_profile(&mut self, profile: &Arc<Profile>) {
        let ProfileCache { profiles, order } = &mut self.profiles;
        if profiles.insert(profile.user, profile.clone()).is_none() {
            order.push_back(profile.user);
        }
        if order.len() > PROFILES_MAX {
            order.pop_front().and_then(|oldest| profiles.remove(&oldest));
        }
        if let Some(visitor) = self.adverts.visitors.get_mut(&profile.user) {
            visitor.presence.profile = profile.clone();
        }
    }

    pub(crate) fn forget_profile(&mut self, user: UserId) {
        if self.profiles.profiles.remove(&user).is_some() {
            self.profiles.order.retain(|&other| other != user);
        }
    }

    /// Goes on with those that exist, in the same order.
    pub(super) fn with_profiles_of(
        &mut self,
        from: Caller,
        users: Vec<UserId>,
        then: impl FnOnce(&mut World, Vec<Arc<Profile>>) -> Outcome + 'static,
    ) -> Outcome {
        let mut cached = Vec::with_capacity(users.len());
        cached.extend(users.iter().map_while(|user| self.profiles.profiles.get(user).cloned()));
        if cached.len() == users.len() {
            return then(self, cached);
        }
        self.ask(
            from,
            Request::FindProfiles(ProfileQuery::Ids(users)),
            |world, profiles: Vec<Arc<Profile>>| {
                profiles.iter().for_each(|profile| world.note_profile(profile));
                then(world, profiles)
            },
        )
    }
}
