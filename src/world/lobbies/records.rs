//! Saves lobbies, and restores them in another world.

use std::sync::Arc;

use muster_model::{
    Announcement, Cause, LobbyId, LobbyView, MatchRecord, Push, Secret, Setup, Slot, SlotEdit,
    UserId,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Lobbies, Lobby, Scope, lobby_of, membership, set_slot};
use crate::presence::Presence;
use crate::{presence, results};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LobbyRecord {
    pub view: Arc<LobbyView>,
    setup: Arc<Setup>,
    secrets: Vec<(UserId, Secret)>,
    ongoing: Option<MatchRecord>,
    assigned: Vec<(UserId, i32)>,
}

/// A battle that waits for its host after a restart. Its clients cannot be told that they are in it
/// already, so it is opened again when the host returns, and each member then joins it again.
#[derive(Debug, Serialize, Deserialize)]
pub struct Parked {
    record: LobbyRecord,
    /// The users who have yet to return.
    slots: Vec<(UserId, Slot)>,
}

impl LobbyRecord {
    /// The lobby, with only those users who stay in it.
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

    fn secret_of(&self, user: UserId) -> Option<Secret> {
        self.secrets.iter().find(|own| own.0 == user).map(|own| own.1.clone())
    }
}

impl Lobbies {
    pub fn record(&self, id: LobbyId) -> Option<LobbyRecord> {
        let Lobby { view, setup, secrets, ongoing, assigned, is_resumed: _ } = self.find(id)?;
        Some(LobbyRecord {
            view: view.clone(),
            setup: setup.clone(),
            secrets: secrets.iter().map(|(&user, secret)| (user, secret.clone())).collect(),
            ongoing: ongoing.clone(),
            assigned: assigned.clone(),
        })
    }
}

/// A membership counts only if the lobby's record and the user's agree on it.
pub fn restore(cx: &mut impl Scope, record: LobbyRecord) {
    let id = record.view.id;
    cx.lobbies_mut().last_number = cx.lobbies().last_number.max(id.number());
    results::skip_match_number(cx, record.view.match_id.number());
    let view_of =
        |user| cx.presence().get(user).map(|own| &own.view).filter(|own| own.lobby == Some(id));
    match record.view.host_id() {
        _ if cx.lobbies().by_number.contains_key(&id.number()) => {}
        Some(host) if view_of(host).is_none() => {}
        Some(host) if record.view.settings.is_battle() && !cx.presence().is_reachable(host) => {
            let slot = |user| Some((user, view_of(user)?.slot.clone()));
            let slots = Vec::from_iter(record.view.audience().filter_map(slot));
            cx.lobbies_mut().awaited.extend(slots.iter().map(|slot| (slot.0, id)));
            cx.lobbies_mut().parked.insert(id, Parked { record, slots });
        }
        _ => {
            let lobby = record.revive(|user| view_of(user).is_some());
            cx.lobbies_mut().by_number.insert(id.number(), lobby);
        }
    }
}

/// Gives each epoch its own range of numbers, since a node that is away may hold rooms whose lobbies
/// no mirror has shown.
pub fn skip_numbers_before(cx: &mut impl Scope, epoch: u32) {
    const NUMBERS_PER_EPOCH: u64 = 1_000_003;
    let first = u64::from(epoch.saturating_sub(1)) * NUMBERS_PER_EPOCH;
    cx.lobbies_mut().last_number = (first % u64::from(LobbyId::NUMBER_MAX)) as u32;
}

/// For a user's first login after a restart.
pub fn return_to_lobby(cx: &mut impl Scope, user: UserId) {
    if let Ok(lobby) = lobby_of(cx, user) {
        let entry = membership::entry(cx, lobby.id, user);
        return presence::push(cx, [user], Push::LobbyEntered { entry, was_asked: false });
    }
    let Lobbies { parked, awaited, .. } = cx.lobbies_mut();
    let Some((id, mut parked)) = awaited.get(&user).and_then(|id| parked.remove_entry(id)) else {
        return;
    };
    let Parked { record, slots } = &mut parked;
    let is_host = |user| record.view.host_id() == Some(user);
    let is_back = |presence: &Presence, user| {
        presence
            .get(user)
            .is_some_and(|own| own.can_play(record.view.game) && own.view.lobby.is_none())
    };
    if is_host(user) && is_back(cx.presence(), user) {
        reopen_battle(cx, record, user);
    }
    if cx.lobbies().find(id).is_some() {
        let back = slots.extract_if(.., |slot| is_host(slot.0) || is_back(cx.presence(), slot.0));
        for (user, slot) in Vec::from_iter(back) {
            cx.lobbies_mut().awaited.remove(&user);
            if !is_host(user) {
                membership::admit(cx, id, user, record.secret_of(user), false);
            }
            set_slot(cx, id, user, Cause::Server, SlotEdit::from(slot));
        }
    }
    cx.lobbies_mut().parked.insert(id, parked);
}

fn reopen_battle(cx: &mut impl Scope, record: &LobbyRecord, host: UserId) {
    let (id, mut lobby) = (record.view.id, record.revive(|user| user == host));
    // No launch outlasts a restart.
    if lobby.view.is_reserved() {
        Arc::make_mut(&mut lobby.view).queue = None;
        lobby.assigned.clear();
    }
    cx.announce(Announcement::LobbyOpened(lobby.view.clone()));
    cx.announce(Announcement::LobbyChanged(lobby.view.clone()));
    cx.lobbies_mut().by_number.insert(id.number(), lobby);
    presence::update_view(cx, host, Cause::OpenedLobby, |view| view.enter_lobby(id, true));
    membership::welcome(cx, id, host, record.secret_of(host), false);
}

/// For when the time to return after a restart is over.
pub fn forget_parked(cx: &mut impl Scope) {
    cx.lobbies_mut().awaited = FxHashMap::default();
    for Parked { record, slots } in std::mem::take(&mut cx.lobbies_mut().parked).into_values() {
        let has_no_host = slots.iter().any(|slot| record.view.host_id() == Some(slot.0));
        if let Some(ongoing) = record.ongoing.filter(|_| has_no_host) {
            results::save_end(cx, ongoing);
        }
    }
}
