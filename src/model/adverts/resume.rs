//! Adverts that outlast the world that opened them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::attendance::{Attendance, JOIN_TIME};
use super::automatch::Polling;
use super::visitors::Visitor;
use super::{Advert, AdvertView, Automatch, VisitorPresence};
use crate::alarms::Alarm;
use crate::ids::{MatchId, PartyId, QueueId, UserId};
use crate::lobbies::MatchRecord;
use crate::world::World;

/// Its invitations are left out, since a client that is refused can be invited again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AdvertRecord {
    id: MatchId,
    pub view: Arc<AdvertView>,
    party: Option<PartyId>,
    automatch: Option<Arc<Automatch>>,
    joined: Vec<UserId>,
    record: Option<MatchRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct VisitorRecord {
    presence: VisitorPresence,
    party: Option<u32>,
    lobby: Option<u32>,
    is_polling: bool,
    races: Vec<(QueueId, i32)>,
    matched: Option<u32>,
    #[serde(default)]
    expected_in: Option<u32>,
}

impl VisitorRecord {
    pub fn adverts(&self) -> impl Iterator<Item = u32> + use<> {
        [self.party, self.lobby].into_iter().flatten()
    }
}

impl World {
    pub(crate) fn pack_visitor(&self, user: UserId) -> Option<VisitorRecord> {
        let Visitor { presence, party, lobby, polling, .. } = self.adverts.visitors.get(&user)?;
        Some(VisitorRecord {
            presence: presence.clone(),
            party: *party,
            lobby: *lobby,
            is_polling: polling.is_active,
            races: polling.races.clone(),
            matched: polling.matched,
            expected_in: polling.expected_in,
        })
    }

    pub(crate) fn pack_advert(&self, number: u32) -> Option<AdvertRecord> {
        let advert = self.adverts.by_number.get(&number)?;
        Some(AdvertRecord {
            id: advert.id,
            view: advert.view.clone(),
            party: advert.party,
            automatch: advert.automatch.clone(),
            joined: advert.view.users().filter(|&user| advert.attendance.has(user)).collect(),
            record: advert.record.clone(),
        })
    }

    /// After the parties. A membership counts if the advert's record and the visitor's agree on it.
    pub(crate) fn unpack_adverts(
        &mut self,
        visitors: Vec<VisitorRecord>,
        adverts: Vec<AdvertRecord>,
    ) {
        for record in visitors {
            let VisitorRecord { presence, party, lobby, is_polling, races, matched, expected_in } =
                record;
            let (user, polling) = (
                presence.profile.user,
                Polling {
                    is_active: is_polling,
                    races,
                    matched,
                    expected_in,
                    ..Polling::default()
                },
            );
            let visitor = Visitor {
                presence,
                party,
                lobby,
                observed: None,
                polling,
                invitations_paid_until: self.now,
            };
            self.adverts.visitors.insert(user, visitor);
            self.expect_next_poll(user);
        }
        adverts.into_iter().for_each(|record| self.unpack_advert(record));
        for (&user, visitor) in &mut self.adverts.visitors {
            for place in [&mut visitor.party, &mut visitor.lobby] {
                place.take_if(|number| {
                    self.adverts
                        .by_number
                        .get(number)
                        .is_none_or(|advert| advert.view.peer(user).is_none())
                });
            }
        }
    }

    fn unpack_advert(
        &mut self,
        AdvertRecord { id, mut view, party, automatch, joined, record }: AdvertRecord,
    ) {
        let (number, own) = (id.number(), Arc::make_mut(&mut view));
        self.last_match_number = self.last_match_number.max(number);
        own.observer_count = 0;
        own.peers.retain(|peer| {
            let (user, visitor) =
                (peer.profile.user, self.adverts.visitors.get(&peer.profile.user));
            visitor.is_some_and(|visitor| match party {
                Some(_) => {
                    visitor.party == Some(number) && self.presence.user(user).view.party == party
                }
                None => visitor.lobby == Some(number),
            })
        });
        for user in automatch.iter().filter(|_| record.is_none()).flat_map(|own| own.users()) {
            if let Ok(visitor) = self.adverts.visitor(user) {
                visitor.polling.unstarted = automatch.clone();
            }
        }
        if automatch.is_some() && record.is_none() {
            self.alarms.set(self.now + JOIN_TIME, Alarm::JoinTimeOver(id));
        }
        if !view.peers.is_empty() {
            let attendance = Attendance::new(joined, self.now);
            let advert =
                Advert { id, view, party, automatch, attendance, record, invitations: Vec::new() };
            self.adverts.by_number.insert(number, advert);
        }
    }
}
