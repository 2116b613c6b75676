//! Lobbies that outlast the world that opened them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::membership::place;
use super::{Lobby, LobbyView, MatchRecord, Setup};
use crate::credentials::Secret;
use crate::ids::{LobbyId, UserId};
use crate::output::{Announcement, Push};
use crate::rules::Game;
use crate::user_view::{Cause, Slot, SlotEdit};
use crate::world::World;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LobbyRecord {
    pub view: Arc<LobbyView>,
    setup: Arc<Setup>,
    secrets: Vec<(UserId, Secret)>,
    ongoing: Option<MatchRecord>,
    assigned: Vec<(UserId, i32)>,
}

/// Spring has no way to tell a client that it is in a battle already. So the battle is opened again
/// when its founder returns, and each member then joins it again.
#[derive(Debug)]
pub(super) struct Parked {
    record: LobbyRecord,
    /// Those who have yet to return.
    slots: Vec<(UserId, Slot)>,
}

impl LobbyRecord {
    /// With only those who are still in it.
    fn revive(&self, stays: impl Fn(UserId) -> bool) -> Lobby {
        let (mut view, mut setup) = (LobbyView::clone(&self.view), self.setup.clone());
        view.members.retain(|member| stays(member.id));
        view.players.retain(|&player| stays(player));
        Arc::make_mut(&mut setup).ais.retain(|ai| stays(ai.owner));
        Lobby {
            view: Arc::new(view),
            setup,
            secrets: self.secrets.iter().filter(|own| stays(own.0)).cloned().collect(),
            ongoing: self.ongoing.clone(),
            assigned: self.assigned.iter().filter(|own| stays(own.0)).copied().collect(),
            is_resumed: true,
        }
    }
}

impl World {
    pub(crate) fn pack_lobby(&self, id: LobbyId) -> Option<LobbyRecord> {
        let Lobby { view, setup, secrets, ongoing, assigned, .. } = self.lobbies.find(id)?;
        Some(LobbyRecord {
            view: view.clone(),
            setup: setup.clone(),
            secrets: secrets.iter().map(|(&user, secret)| (user, secret.clone())).collect(),
            ongoing: ongoing.clone(),
            assigned: assigned.clone(),
        })
    }

    /// A membership counts if the lobby's record and the user's agree on it.
    pub(crate) fn unpack_lobby(&mut self, record: LobbyRecord) {
        let (id, host) = (record.view.id, record.view.host_id());
        let view_of = |user| {
            self.presence.get(user).map(|user| &user.view).filter(|view| view.lobby == Some(id))
        };
        self.lobbies.last_number = self.lobbies.last_number.max(id.number());
        self.last_match_number = self.last_match_number.max(record.view.match_id.number());
        match host {
            _ if self.lobbies.by_number.contains_key(&id.number()) => {}
            Some(host) if view_of(host).is_none() => {}
            Some(host) if record.view.game == Game::Spring && !self.presence.is_reachable(host) => {
                let slots = record
                    .view
                    .audience()
                    .filter_map(|user| Some((user, view_of(user)?.slot.clone())));
                let slots = Vec::from_iter(slots);
                self.lobbies.awaited.extend(slots.iter().map(|slot| (slot.0, id)));
                self.lobbies.parked.insert(id, Parked { record, slots });
            }
            _ => {
                _ = self
                    .lobbies
                    .by_number
                    .insert(id.number(), record.revive(|user| view_of(user).is_some()))
            }
        }
    }

    /// A node that is away may hold rooms whose lobbies no mirror has shown.
    pub(crate) fn number_lobbies_in(&mut self, epoch: u32) {
        const NUMBERS_PER_EPOCH: u64 = 1_000_003;
        let first = u64::from(epoch.saturating_sub(1)) * NUMBERS_PER_EPOCH;
        self.lobbies.last_number = (first % u64::from(LobbyId::NUMBER_MAX)) as u32;
    }

    pub(crate) fn is_in_lobby(&self, user: UserId, id: LobbyId) -> bool {
        self.lobbies.find(id).is_some_and(|lobby| lobby.secrets.contains_key(&user))
    }

    /// What a newcomer to all lobbies would be told.
    pub(crate) fn lobby_announcements(&self) -> impl Iterator<Item = Announcement> {
        self.lobbies.by_number.values().flat_map(|Lobby { view, secrets, .. }| {
            let joins = view.members.iter().map(|member| Announcement::LobbyJoined {
                lobby: view.id,
                user: member.id,
                secret: secrets[&member.id].clone(),
            });
            std::iter::once(Announcement::LobbyOpened(view.clone())).chain(joins)
        })
    }

    /// For a user's first login after a restart.
    pub(crate) fn return_to_lobby(&mut self, user: UserId) {
        if let Ok(lobby) = self.lobby_of(user) {
            let entry = self.entry(lobby.id, user);
            return self.push([user], Push::LobbyEntered { entry, was_asked: false });
        }
        let awaited = self.lobbies.awaited.get(&user).copied();
        let Some((id, mut parked)) = awaited.and_then(|id| self.lobbies.parked.remove_entry(&id))
        else {
            return;
        };
        let is_back = |world: &World, user| {
            world
                .presence
                .get(user)
                .is_some_and(|own| own.can_play(Game::Spring) && own.view.lobby.is_none())
        };
        if parked.record.view.host_id() == Some(user) && is_back(self, user) {
            self.reopen_battle(&parked.record, user);
        }
        if self.lobbies.find(id).is_some() {
            let is_host = |user| parked.record.view.host_id() == Some(user);
            for (user, slot) in Vec::from_iter(
                parked.slots.extract_if(.., |slot| is_host(slot.0) || is_back(self, slot.0)),
            ) {
                self.lobbies.awaited.remove(&user);
                self.rejoin_battle(&parked.record, user, slot);
            }
        }
        self.lobbies.parked.insert(id, parked);
    }

    fn reopen_battle(&mut self, record: &LobbyRecord, host: UserId) {
        let (id, mut lobby) = (record.view.id, record.revive(|user| user == host));
        // No launch outlasts a restart.
        if lobby.view.is_reserved() {
            Arc::make_mut(&mut lobby.view).queue = None;
            lobby.assigned.clear();
        }
        let secret = lobby.secrets.get(&host).cloned();
        self.announce(Announcement::LobbyOpened(lobby.view.clone()));
        self.announce(Announcement::LobbyChanged(lobby.view.clone()));
        self.lobbies.by_number.insert(id.number(), lobby);
        self.update_user(host, Cause::OpenedLobby, |view| place(view, Some(id), true));
        self.welcome(id, host, secret, false);
    }

    fn rejoin_battle(&mut self, record: &LobbyRecord, user: UserId, slot: Slot) {
        let id = record.view.id;
        if record.view.host_id() != Some(user) {
            let secret = record.secrets.iter().find(|own| own.0 == user).map(|own| own.1.clone());
            self.admit(id, user, secret, false);
        }
        self.set_slot(id, user, Cause::Server, SlotEdit::from(slot));
    }

    /// The time to return is over.
    pub(crate) fn forget_parked_lobbies(&mut self) {
        for Parked { record, slots } in std::mem::take(&mut self.lobbies.parked).into_values() {
            let has_no_host = slots.iter().any(|slot| record.view.host_id() == Some(slot.0));
            record
                .ongoing
                .filter(|_| has_no_host)
                .into_iter()
                .for_each(|record| self.save_end(record));
        }
        self.lobbies.awaited = Default::default();
    }
}
