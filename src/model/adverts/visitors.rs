//! The players who use adverts, while they are online: their presence and their chat.

use std::sync::Arc;
use std::time::Instant;

use super::automatch::Polling;
use super::view::VisitorPresence;
use super::{AdvertChat, AdvertEvent};
use crate::ids::UserId;
use crate::profiles::Profile;
use crate::refusal::Refusal;
use crate::world::World;

const PROPERTIES_MAX: usize = 32;
const PROPERTY_BYTES_MAX: usize = 256;
const CHAT_METADATA_BYTES_MAX: usize = 1024;

/// Each number is an advert's.
#[derive(Debug)]
pub struct Visitor {
    pub presence: VisitorPresence,
    pub(super) party: Option<u32>,
    pub(super) lobby: Option<u32>,
    pub(super) observed: Option<u32>,
    pub(super) polling: Polling,
    pub(super) invitations_paid_until: Instant,
}

impl World {
    pub(crate) fn add_visitor(&mut self, profile: Arc<Profile>) {
        let (user, presence) =
            (profile.user, VisitorPresence { profile, state: 1, properties: Vec::new() });
        let visitor = Visitor {
            presence,
            party: None,
            lobby: None,
            observed: None,
            polling: Polling::default(),
            invitations_paid_until: self.now,
        };
        self.adverts.visitors.insert(user, visitor);
        self.show_presence(user);
    }

    /// For any user who goes offline.
    pub(crate) fn remove_visitor(&mut self, user: UserId) {
        self.judge_absentee(user);
        let Ok(visitor) = self.adverts.visitor(user) else { return };
        visitor.presence.state = 0;
        let adverts = [visitor.party, visitor.lobby];
        self.alarms.cancel(visitor.polling.alarm);
        self.show_presence(user);
        self.stop_observing(user, None);
        adverts.into_iter().flatten().for_each(|number| self.leave_advert(user, number));
        self.adverts.visitors.remove(&user);
    }

    pub(super) fn set_presence(&mut self, user: UserId, state: i32) -> Result<(), Refusal> {
        self.adverts.visitor(user)?.presence.state = state;
        self.show_presence(user);
        Ok(())
    }

    pub(super) fn set_presence_property(
        &mut self,
        user: UserId,
        id: i32,
        value: String,
    ) -> Result<(), Refusal> {
        Refusal::TooLarge.unless(value.len() <= PROPERTY_BYTES_MAX)?;
        let properties = &mut self.adverts.visitor(user)?.presence.properties;
        properties.retain(|property| property.0 != id);
        Refusal::TooMany.unless(properties.len() < PROPERTIES_MAX)?;
        properties.extend((!value.is_empty()).then_some((id, value)));
        self.show_presence(user);
        Ok(())
    }

    pub(super) fn list_mates(&self, user: UserId) -> Vec<VisitorPresence> {
        self.mates_of(user)
            .iter()
            .map(|mate| self.adverts.visitors[mate].presence.clone())
            .collect()
    }

    pub(crate) fn mates_of(&self, user: UserId) -> Vec<UserId> {
        let numbers =
            self.adverts.visitors.get(&user).into_iter().flat_map(|own| [own.party, own.lobby]);
        let peers = numbers
            .flatten()
            .filter_map(|number| self.adverts.by_number.get(&number))
            .flat_map(|advert| advert.view.users());
        let mut mates = Vec::from_iter(peers.filter(|&peer| peer != user));
        mates.sort_unstable();
        mates.dedup();
        mates
    }

    /// Only to those near, so that a login costs the same however many are online.
    fn show_presence(&mut self, user: UserId) {
        let event = AdvertEvent::Presence(self.adverts.visitors[&user].presence.clone());
        self.tell(self.mates_of(user).into_iter().chain([user]), event);
    }

    pub(super) fn say_in_advert(
        &mut self,
        user: UserId,
        chat: AdvertChat,
        to: Option<Vec<UserId>>,
    ) -> Result<(), Refusal> {
        let view = self.adverts.joined_by(user, chat.number)?.view.clone();
        self.check_speech(user, &chat.text)?;
        Refusal::TooLarge.unless(chat.metadata.len() <= CHAT_METADATA_BYTES_MAX)?;
        let is_addressed =
            |peer: &UserId| to.as_ref().map_or(*peer != user, |to| to.contains(peer));
        let audience =
            view.users().filter(|peer| is_addressed(peer) && !self.presence.ignores(*peer, user));
        self.tell(Vec::from_iter(audience), AdvertEvent::Said(user, chat));
        Ok(())
    }
}
