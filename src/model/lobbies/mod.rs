//! Lobbies: where a host and its members prepare a match. A user is in one at most.

mod autohosts;
mod fixtures;
mod matches;
mod membership;
mod resume;
mod setup;
mod view;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

pub use self::matches::{MatchEnd, MatchRecord, MatchResult};
use self::membership::Application;
pub use self::resume::LobbyRecord;
use self::resume::Parked;
pub use self::setup::{Ai, Setup, SetupEdit};
pub use self::view::{EngineSetup, LobbyEdit, LobbyEntry, LobbyFilter, LobbySettings, LobbyView};
use super::allowance::Debts;
use super::credentials::Secret;
use super::ids::{LobbyId, MatchId, UserId};
use super::input::Caller;
use super::operator::{Gathering, GatheringMember};
use super::output::{Announcement, Push, Reply};
use super::records::Request;
use super::refusal::Refusal;
use super::social::Relationships;
use super::throttle::{Payer, costs};
use super::user_view::{Cause, SlotEdit};
use super::world::{DONE, Outcome, World};

const LISTED_MAX: usize = 1000;

#[derive(Debug, Serialize, Deserialize)]
pub enum LobbyCommand {
    Query {
        filter: Box<LobbyFilter>,
        limit: usize,
    },
    Open(Box<LobbySettings>),
    /// With no `secret`, the server makes one. The member shows it to the host's game.
    Join {
        number: u32,
        id: Option<LobbyId>,
        password: Option<Secret>,
        secret: Option<Secret>,
    },
    /// Repeats what the caller was told on entering, as it is now.
    Describe,
    /// A host's leaving closes the lobby.
    Leave,
    SetOwnSlot(SlotEdit),
    EditSetup(SetupEdit),
    // The rest are the host's.
    Edit(Box<LobbyEdit>),
    Close,
    AnswerApplication {
        user: UserId,
        refusal: Option<String>,
    },
    SetSlot(UserId, SlotEdit),
    Kick(UserId),
    StartMatch,
    EndMatch(MatchResult),
}

#[derive(Debug)]
struct Lobby {
    view: Arc<LobbyView>,
    setup: Arc<Setup>,
    /// Of the host and each member.
    secrets: FxHashMap<UserId, Secret>,
    ongoing: Option<MatchRecord>,
    /// Those whose team matchmaking chose. They cannot move until the match is over.
    assigned: Vec<(UserId, i32)>,
    /// It has outlasted a restart, which its members' clients may not expect.
    is_resumed: bool,
}

#[derive(Debug, Default)]
pub(super) struct Lobbies {
    by_number: BTreeMap<u32, Lobby>,
    applications: FxHashMap<UserId, Application>,
    last_number: u32,
    starts: Debts<Payer>,
    parked: FxHashMap<LobbyId, Parked>,
    /// Those who have yet to return to a parked one.
    awaited: FxHashMap<UserId, LobbyId>,
}

impl Lobbies {
    pub fn count(&self) -> usize {
        self.by_number.len()
    }

    pub fn ids(&self) -> impl Iterator<Item = LobbyId> {
        self.by_number.values().map(|lobby| lobby.view.id)
    }

    pub fn audience(&self, id: Option<LobbyId>) -> Vec<UserId> {
        id.and_then(|id| self.find(id))
            .map_or_else(Vec::new, |lobby| lobby.view.audience().collect())
    }

    pub fn ongoing_match(&self, id: Option<LobbyId>) -> Option<MatchId> {
        Some(self.find(id?)?.ongoing.as_ref()?.id)
    }

    pub fn ongoing_record(&self, id: LobbyId) -> Option<MatchRecord> {
        self.find(id)?.ongoing.clone()
    }

    pub fn view(&self, id: LobbyId) -> Arc<LobbyView> {
        self.by_number[&id.number()].view.clone()
    }

    fn find(&self, id: LobbyId) -> Option<&Lobby> {
        self.by_number.get(&id.number()).filter(|lobby| lobby.view.id == id)
    }

    fn get(&mut self, id: LobbyId) -> &mut Lobby {
        self.by_number.get_mut(&id.number()).expect("memberships end with their lobby")
    }
}

impl World {
    pub(super) fn lobby_of(&self, user: UserId) -> Result<Arc<LobbyView>, Refusal> {
        Ok(self.lobbies.view(self.presence.user(user).view.lobby.ok_or(Refusal::NotInLobby)?))
    }

    pub(super) fn survey_lobbies(&self, skipped: usize) -> impl Iterator<Item = Gathering> {
        self.lobbies.by_number.values().skip(skipped).map(|Lobby { view, ongoing, .. }| {
            let member = |id| {
                let user = &self.presence.user(id).view;
                let (person, team, is_player) =
                    (user.person.clone(), user.slot.team, user.slot.is_player);
                GatheringMember { person, team, is_player, is_connected: user.is_connected }
            };
            Gathering {
                number: view.id.number(),
                game: view.game,
                name: view.settings.name.clone(),
                map: view.settings.map.clone(),
                host: view.host_id(),
                match_number: view.match_id.number(),
                started_at: ongoing.as_ref().map(|record| record.started_at),
                members: self
                    .survey_room(view.match_id)
                    .unwrap_or_else(|| view.audience().map(member).collect()),
            }
        })
    }

    /// Being put in another lobby would close this user's, and lose its result.
    pub(super) fn is_hosting_match(&self, user: UserId) -> bool {
        self.hosted_lobby(user).is_ok_and(|id| {
            let view = self.lobbies.view(id);
            view.is_playing || view.is_reserved()
        })
    }

    pub(super) fn hosted_lobby(&self, user: UserId) -> Result<LobbyId, Refusal> {
        let lobby = self.lobby_of(user)?;
        Refusal::NotHost.unless(lobby.host_id() == Some(user)).map(|()| lobby.id)
    }

    pub(super) fn run_lobby(&mut self, from: Caller, command: LobbyCommand) -> Outcome {
        let (user, game) = self.presence.login_of(from)?;
        if !matches!(
            command,
            LobbyCommand::Query { .. } | LobbyCommand::Open(_) | LobbyCommand::Join { .. }
        ) {
            Refusal::NotInLobby.unless(game.can_play(self.lobby_of(user)?.game))?;
        }
        match command {
            LobbyCommand::Query { filter, limit } => {
                filter.check()?;
                self.add_cost(
                    costs::SCANNED_ITEM * (self.lobbies.count() * (1 + filter.term_count())) as u32,
                );
                let views = self.lobbies.by_number.values().map(|lobby| &lobby.view);
                let fitting = views.filter(|view| {
                    view.game == game && self.is_shown_to(view, user) && filter.admits(view)
                });
                let listed = self.order_fairly(fitting, |view| view.host_id()).into_iter();
                return Ok(
                    Reply::Lobbies(listed.take(limit.min(LISTED_MAX)).cloned().collect()).into()
                );
            }
            LobbyCommand::Open(settings) => return self.open_own_lobby(user, game, *settings),
            LobbyCommand::Join { number, id, password, secret } => {
                let view = self.lobbies.by_number.get(&number).map(|lobby| lobby.view.clone());
                let view =
                    view.filter(|view| view.game == game && id.is_none_or(|id| id == view.id));
                let view = view.ok_or(Refusal::NoLobby)?;
                // A lobby is public until its host says otherwise, so its id is no secret.
                if self.is_shown_to(&view, user) || view.settings.password.is_some() {
                    return self.ask_to_join(user, &view, password, secret);
                }
                return self.join_as_friend(from, view.id, secret);
            }
            LobbyCommand::Describe => {
                return Ok(Reply::Lobby(self.entry(self.lobby_of(user)?.id, user)).into());
            }
            LobbyCommand::Leave => {
                let lobby = self.lobby_of(user)?;
                self.leave_lobby(user);
                if lobby.host.is_none() {
                    self.forfeit_seat(user);
                }
            }
            LobbyCommand::SetOwnSlot(edit) => return self.set_own_slot(user, edit),
            LobbyCommand::EditSetup(edit) => self.edit_setup(user, edit)?,
            LobbyCommand::Edit(edit) => {
                let id = self.hosted_lobby(user)?;
                let settings = edit.apply(&self.lobbies.view(id).settings)?;
                self.update_lobby(id, |view| view.settings = Arc::new(settings));
            }
            LobbyCommand::Close => self.close_lobby(self.hosted_lobby(user)?),
            LobbyCommand::AnswerApplication { user: applicant, refusal } => {
                let id = self.hosted_lobby(user)?;
                if !self.hear_admission(id, applicant, refusal.as_deref()) {
                    self.answer_application(id, applicant, refusal);
                }
            }
            LobbyCommand::SetSlot(member, mut edit) => {
                let id = self.lobby_shared_with(user, member)?;
                edit.check()?;
                if self.lobbies.view(id).is_reserved() {
                    edit = edit.keeping_place();
                }
                self.set_slot(id, member, Cause::Host, edit);
            }
            LobbyCommand::Kick(member) => {
                let id = self.lobby_shared_with(user, member)?;
                Refusal::Oneself.unless(member != user)?;
                self.push([member], Push::Kicked(id));
                self.note_kick(id, member);
                // So that it does not count as abandoning the match.
                self.lobbies.get(id).assigned.retain(|&(other, _)| other != member);
                self.leave_lobby(member);
            }
            LobbyCommand::StartMatch => {
                return self.start_hosted_match(from, self.hosted_lobby(user)?);
            }
            LobbyCommand::EndMatch(result) => {
                return self.end_hosted_match(from, self.hosted_lobby(user)?, &result);
            }
        }
        DONE
    }

    /// One that is not public is shown only to those who are in it, and to their parties.
    fn is_shown_to(&self, lobby: &LobbyView, user: UserId) -> bool {
        let is_inside = |mate: &UserId| self.presence.user(*mate).view.lobby == Some(lobby.id);
        lobby.settings.is_public || self.searchers_with(user).iter().any(is_inside)
    }

    fn join_as_friend(&mut self, from: Caller, id: LobbyId, secret: Option<Secret>) -> Outcome {
        let user = self.presence.user_behind(from)?;
        self.ask(from, Request::Relationships(user), move |world, lists: Relationships| {
            let view = world.lobbies.find(id).ok_or(Refusal::NoLobby)?.view.clone();
            Refusal::NoLobby
                .unless(lists.friends.iter().any(|one| Some(one.id) == view.host_id()))?;
            world.ask_to_join(world.presence.user_behind(from)?, &view, None, secret)
        })
    }

    fn lobby_shared_with(&self, host: UserId, member: UserId) -> Result<LobbyId, Refusal> {
        let id = self.hosted_lobby(host)?;
        let is_here = self.presence.get(member).is_some_and(|member| member.view.lobby == Some(id));
        Refusal::NotInLobby.unless(is_here).map(|()| id)
    }

    /// The reply shows the slot if nothing changed, since no push will.
    fn set_own_slot(&mut self, user: UserId, mut edit: SlotEdit) -> Outcome {
        let id = self.lobby_of(user)?.id;
        edit.check()?;
        edit.handicap = None;
        if self.lobbies.get(id).assigned.iter().any(|&(other, _)| other == user) {
            edit = edit.keeping_place();
        }
        if self.set_slot(id, user, Cause::Own, edit) {
            self.review_launch(id);
            return DONE;
        }
        Ok(Reply::User(self.presence.user(user).view.clone()).into())
    }

    fn set_slot(&mut self, id: LobbyId, user: UserId, cause: Cause, edit: SlotEdit) -> bool {
        let has_changed = self.update_user(user, cause, |view| edit.apply(&mut view.slot));
        let is_player = self.presence.user(user).view.slot.is_player;
        self.update_lobby(id, |view| {
            if !is_player {
                view.players.retain(|&player| player != user);
            } else if view.host_id() != Some(user) && !view.players.contains(&user) {
                view.players.push(user);
            }
        });
        has_changed
    }

    /// Tells the lobby, and everyone, if `change` changes anything.
    fn update_lobby(&mut self, id: LobbyId, change: impl FnOnce(&mut LobbyView)) {
        let lobby = self.lobbies.get(id);
        let mut after = LobbyView::clone(&lobby.view);
        change(&mut after);
        if after == *lobby.view {
            return;
        }
        after.revision += 1;
        let after = Arc::new(after);
        let before = std::mem::replace(&mut lobby.view, after.clone());
        if before.settings != after.settings {
            self.announce(Announcement::LobbyChanged(after.clone()));
        }
        self.push(Vec::from_iter(after.audience()), Push::LobbyChanged { before, after });
    }
}
