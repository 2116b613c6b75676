//! Lobbies: where a host and its members prepare a match. A user is in at most one.

mod applications;
mod commands;
mod matches;
mod membership;
mod queued;
mod records;

use std::sync::Arc;

use muster_model::{
    Announcement, Cause, LobbyId, LobbyView, MatchId, MatchRecord, Push, Refusal, Secret, Setup,
    SlotEdit, UserId, UserView,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use self::applications::Application;
use self::records::Parked;
use crate::context::{Changes, TrackedOrderedMap};
use crate::{parties, presence, results, throttle};

pub use self::applications::{ask_host_about, refuse};
pub use self::commands::{hosted_by_caller, run};
pub use self::matches::{begin_match, follow_host_status, report, start_running_match};
pub use self::membership::{close, leave, leave_lobbies_of};
pub use self::queued::{
    assign_place, autohost_battles, draft_queued_record, is_idle, open_for_queue, release_battle,
    release_reserved_battles, reserve_battle, seat_quietly, start_player_hosted_match, view_with,
};
pub use self::records::{
    LobbyRecord, forget_parked, restore, return_to_lobby, skip_numbers_before,
};

pub trait Scope: parties::Scope + results::Scope + throttle::Scope {
    fn lobbies(&self) -> &Lobbies;
    fn lobbies_mut(&mut self) -> &mut Lobbies;
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Lobbies {
    by_number: TrackedOrderedMap<u32, Lobby>,
    applications: FxHashMap<UserId, Application>,
    last_number: u32,
    parked: FxHashMap<LobbyId, Parked>,
    /// The users who have yet to return to a parked battle.
    awaited: FxHashMap<UserId, LobbyId>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Lobby {
    view: Arc<LobbyView>,
    setup: Arc<Setup>,
    /// One for the host and one for each member.
    secrets: FxHashMap<UserId, Secret>,
    ongoing: Option<MatchRecord>,
    /// The players whose team matchmaking chose. They cannot move until the match is over.
    assigned: Vec<(UserId, i32)>,
    /// The lobby has outlasted a restart, which its members' clients may not expect.
    is_resumed: bool,
}

impl Lobby {
    fn is_assigned(&self, user: UserId) -> bool {
        self.assigned.iter().any(|own| own.0 == user)
    }
}

impl Lobbies {
    pub fn count(&self) -> usize {
        self.by_number.len()
    }

    pub fn views(&self) -> impl Iterator<Item = &Arc<LobbyView>> {
        self.by_number.values().map(|lobby| &lobby.view)
    }

    /// Panics unless the lobby is open.
    pub fn view(&self, id: LobbyId) -> Arc<LobbyView> {
        self.get(id).view.clone()
    }

    pub fn audience(&self, id: Option<LobbyId>) -> Vec<UserId> {
        let lobby = id.and_then(|id| self.find(id));
        lobby.map_or_else(Vec::new, |lobby| lobby.view.audience().collect())
    }

    pub fn has_member(&self, id: LobbyId, user: UserId) -> bool {
        self.find(id).is_some_and(|lobby| lobby.secrets.contains_key(&user))
    }

    pub fn ongoing_match(&self, id: LobbyId) -> Option<&MatchRecord> {
        self.find(id)?.ongoing.as_ref()
    }

    pub fn is_playing(&self, id: LobbyId, match_id: MatchId) -> bool {
        self.ongoing_match(id).is_some_and(|record| record.id == match_id)
    }

    /// What a shard that knows of no lobby must be told.
    pub fn announcements(&self) -> impl Iterator<Item = Announcement> {
        self.by_number.values().flat_map(|Lobby { view, secrets, .. }| {
            let joins = view.members.iter().map(|member| Announcement::LobbyJoined {
                lobby: view.id,
                user: member.id,
                secret: secrets[&member.id].clone(),
            });
            std::iter::once(Announcement::LobbyOpened(view.clone())).chain(joins)
        })
    }

    pub fn take_changes(&mut self, changes: &mut Changes) {
        let changed = self.by_number.take_changed();
        for Lobby { view, .. } in changed.iter().filter_map(|number| self.by_number.get(number)) {
            changes.lobbies.insert(view.id);
            // A newcomer's shard may know none of the others.
            changes.users.extend(view.audience());
        }
    }

    fn find(&self, id: LobbyId) -> Option<&Lobby> {
        self.by_number.get(&id.number()).filter(|lobby| lobby.view.id == id)
    }

    fn get(&self, id: LobbyId) -> &Lobby {
        &self.by_number[&id.number()]
    }

    fn edit(&mut self, id: LobbyId) -> &mut Lobby {
        self.by_number.get_mut(&id.number()).expect("memberships end with their lobby")
    }
}

pub fn lobby_of(cx: &impl Scope, user: UserId) -> Result<Arc<LobbyView>, Refusal> {
    Ok(cx.lobbies().view(cx.presence().view(user).lobby.ok_or(Refusal::NotInLobby)?))
}

pub fn hosted_by(cx: &impl Scope, user: UserId) -> Result<Arc<LobbyView>, Refusal> {
    let lobby = lobby_of(cx, user)?;
    Refusal::NotHost.unless(lobby.host_id() == Some(user)).map(|()| lobby)
}

/// Putting such a user in another lobby would close theirs, and lose its result.
pub fn is_hosting_match(cx: &impl Scope, user: UserId) -> bool {
    hosted_by(cx, user).is_ok_and(|lobby| lobby.is_playing || lobby.is_reserved())
}

/// Tells a user, and the lobby that they are in or have just left, of a change to their view.
pub fn show_user_change(
    cx: &mut impl Scope,
    before: Arc<UserView>,
    after: Arc<UserView>,
    cause: Cause,
) {
    let mut audience = cx.lobbies().audience(after.lobby.or(before.lobby));
    if !audience.contains(&after.person.id) {
        audience.push(after.person.id);
    }
    presence::push(cx, audience, Push::UserChanged { before, after, cause });
}

/// Returns whether the slot has changed.
fn set_slot(cx: &mut impl Scope, id: LobbyId, user: UserId, cause: Cause, edit: SlotEdit) -> bool {
    let has_changed = presence::update_view(cx, user, cause, |view| edit.apply(&mut view.slot));
    let is_player = cx.presence().view(user).slot.is_player;
    update_view(cx, id, |view| {
        if !is_player {
            view.players.retain(|&player| player != user);
        } else if view.host_id() != Some(user) && !view.players.contains(&user) {
            view.players.push(user);
        }
    });
    has_changed
}

/// Tells the lobby, and everyone, if `change` changes anything.
fn update_view(cx: &mut impl Scope, id: LobbyId, change: impl FnOnce(&mut LobbyView)) {
    change_view(cx, id, change).into_iter().for_each(|before| tell_of_change(cx, before));
}

/// Tells nobody yet. Returns the view as it was, if `change` changes anything.
fn change_view(
    cx: &mut impl Scope,
    id: LobbyId,
    change: impl FnOnce(&mut LobbyView),
) -> Option<Arc<LobbyView>> {
    let before = cx.lobbies().view(id);
    let mut after = LobbyView::clone(&before);
    change(&mut after);
    (after != *before).then(|| {
        after.revision += 1;
        std::mem::replace(&mut cx.lobbies_mut().edit(id).view, Arc::new(after))
    })
}

fn tell_of_change(cx: &mut impl Scope, before: Arc<LobbyView>) {
    let after = cx.lobbies().view(before.id);
    if before.settings != after.settings {
        cx.announce(Announcement::LobbyChanged(after.clone()));
    }
    presence::push(cx, after.audience(), Push::LobbyChanged { before, after: after.clone() });
}
