//! Opening, joining, leaving and closing.

use std::sync::Arc;
use std::time::Duration;

use super::Lobby;
use super::view::{LobbyEntry, LobbySettings, LobbyView};
use crate::alarms::{Alarm, AlarmKey};
use crate::credentials::Secret;
use crate::ids::{LobbyId, MatchId, QueueId, UserId};
use crate::output::{Announcement, Push, Reply};
use crate::refusal::Refusal;
use crate::rules::Game;
use crate::user_view::{Cause, Slot, UserView};
use crate::world::{DONE, Outcome, World};

const MEMBERS_MAX: usize = 255;
const SECRET_CHARACTERS: usize = 24;
const SECRET_BYTES_MAX: usize = 128;
/// How long a host that vets joins has to answer.
const APPLICATION_LIFE: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Application {
    lobby: LobbyId,
    secret: Secret,
    alarm: AlarmKey,
}

impl World {
    pub(super) fn open_own_lobby(
        &mut self,
        user: UserId,
        game: Game,
        settings: LobbySettings,
    ) -> Outcome {
        self.check_free(user, game)?;
        settings.check()?;
        let id = self.open_lobby(game, Some(user), settings, None);
        Ok(Reply::Lobby(self.welcome(id, user, None, true)).into())
    }

    /// A host leaves any other lobby first.
    pub(crate) fn open_lobby(
        &mut self,
        game: Game,
        host: Option<UserId>,
        settings: LobbySettings,
        fixture: Option<(QueueId, MatchId)>,
    ) -> LobbyId {
        host.into_iter().for_each(|host| self.leave_lobby(host));
        let lobbies = &mut self.lobbies;
        // There are fewer lobbies than users, so some number is free.
        let mut numbers = (lobbies.last_number + 1..=LobbyId::NUMBER_MAX).chain(1..);
        lobbies.last_number =
            numbers.find(|number| !lobbies.by_number.contains_key(number)).unwrap_or(0);
        let id = LobbyId::new(lobbies.last_number, self.random_bytes());
        let view = Arc::new(LobbyView {
            id,
            game,
            host: host.map(|host| self.presence.person(host)),
            members: Vec::new(),
            players: Vec::new(),
            match_id: fixture.map_or_else(|| self.new_match_id(), |(_, id)| id),
            is_playing: false,
            queue: fixture.map(|(queue, _)| queue),
            settings: Arc::new(settings),
            revision: 1,
        });
        let lobby = Lobby {
            view: view.clone(),
            setup: Arc::default(),
            secrets: Default::default(),
            ongoing: None,
            assigned: Vec::new(),
            is_resumed: false,
        };
        self.lobbies.by_number.insert(id.number(), lobby);
        self.announce(Announcement::LobbyOpened(view));
        if let Some(host) = host {
            self.update_user(host, Cause::OpenedLobby, |view| place(view, Some(id), true));
        }
        id
    }

    pub(super) fn ask_to_join(
        &mut self,
        user: UserId,
        lobby: &LobbyView,
        password: Option<Secret>,
        secret: Option<Secret>,
    ) -> Outcome {
        self.check_door(user, lobby, Some(password))?;
        Refusal::TooLarge
            .unless(secret.as_ref().is_none_or(|secret| secret.text().len() <= SECRET_BYTES_MAX))?;
        let (Some(host), true) = (lobby.host_id(), lobby.settings.vets_joins) else {
            return Ok(Reply::Lobby(self.admit(lobby.id, user, secret, true)).into());
        };
        self.withdraw_application(user);
        let secret = secret.unwrap_or_else(|| self.random_secret(SECRET_CHARACTERS));
        let alarm = self.alarms.set(self.now + APPLICATION_LIFE, Alarm::ApplicationExpired(user));
        self.lobbies.applications.insert(user, Application { lobby: lobby.id, secret, alarm });
        self.ask_host_about(host, user);
        DONE
    }

    pub(crate) fn ask_host_about(&mut self, host: UserId, user: UserId) {
        let address = self.presence.user(user).address();
        self.push([host], Push::JoinRequested { user, address });
    }

    /// With no `password` at all, it has been checked before.
    fn check_door(
        &self,
        user: UserId,
        lobby: &LobbyView,
        password: Option<Option<Secret>>,
    ) -> Result<(), Refusal> {
        Refusal::AlreadyAMember.unless(self.presence.user(user).view.lobby != Some(lobby.id))?;
        self.check_free(user, lobby.game)?;
        let needed = &lobby.settings.password;
        Refusal::WrongPassword
            .unless(needed.is_none() || password.is_none_or(|given| given == *needed))?;
        Refusal::LobbyLocked.unless(!lobby.settings.is_locked && !lobby.is_reserved())?;
        Refusal::LobbyFull.unless(lobby.members.len() < MEMBERS_MAX)
    }

    /// A lobby that the user's clients do not show cannot stand in their way. Spring's do not show
    /// that of a relay match, and may not show one that they were put back in after a restart.
    fn check_free(&self, user: UserId, game: Game) -> Result<(), Refusal> {
        let is_hidden = |lobby: Arc<LobbyView>| {
            lobby.game == Game::Relay && game == Game::Spring
                || !self.presence.user(user).can_play(lobby.game)
                || game == Game::Spring && self.lobbies.by_number[&lobby.id.number()].is_resumed
        };
        Refusal::AlreadyInLobby.unless(self.lobby_of(user).map_or(true, is_hidden))
    }

    pub(super) fn answer_application(
        &mut self,
        id: LobbyId,
        user: UserId,
        refusal: Option<String>,
    ) {
        let is_here =
            self.lobbies.applications.get(&user).is_some_and(|application| application.lobby == id);
        let Some(secret) = is_here.then(|| self.withdraw_application(user)).flatten() else {
            return;
        };
        let verdict = refusal.map_or(Ok(()), |reason| Err(Refusal::TurnedAway(reason)));
        match verdict.and_then(|()| self.check_door(user, &self.lobbies.view(id), None)) {
            Ok(()) => _ = self.admit(id, user, Some(secret), true),
            Err(refusal) => self.push([user], Push::JoinRefused(refusal)),
        }
    }

    pub(crate) fn refuse_application(&mut self, user: UserId, refusal: Refusal) {
        if self.withdraw_application(user).is_some() {
            self.push([user], Push::JoinRefused(refusal));
        }
    }

    fn withdraw_application(&mut self, user: UserId) -> Option<Secret> {
        let application = self.lobbies.applications.remove(&user)?;
        self.alarms.cancel(Some(application.alarm));
        Some(application.secret)
    }

    /// Adds a member as a spectator, taking them out of any other lobby.
    pub(crate) fn admit(
        &mut self,
        id: LobbyId,
        user: UserId,
        secret: Option<Secret>,
        was_asked: bool,
    ) -> Arc<LobbyEntry> {
        self.leave_lobby(user);
        let (earlier, person) = (self.lobbies.view(id), self.presence.person(user));
        let secret = secret.unwrap_or_else(|| self.random_secret(SECRET_CHARACTERS));
        self.announce(Announcement::LobbyJoined { lobby: id, user, secret: secret.clone() });
        // The newcomer must hear of the lobby before the changes that their joining makes.
        let position = self.outputs.len();
        self.update_lobby(id, |view| view.members.push(person));
        self.update_user(user, Cause::JoinedLobby, |view| place(view, Some(id), false));
        let changes = self.outputs.split_off(position);
        let view = self.presence.user(user).view.clone();
        let joined = |secret| Push::MemberJoined { lobby: id, user: view.clone(), secret };
        self.push(earlier.host_id(), joined(Some(secret.clone())));
        self.push(earlier.members.iter().map(|member| member.id), joined(None));
        let entry = self.welcome(id, user, Some(secret), was_asked);
        self.outputs.extend(changes);
        entry
    }

    pub(super) fn welcome(
        &mut self,
        id: LobbyId,
        user: UserId,
        secret: Option<Secret>,
        was_asked: bool,
    ) -> Arc<LobbyEntry> {
        let secret = secret.unwrap_or_else(|| self.random_secret(SECRET_CHARACTERS));
        self.lobbies.get(id).secrets.insert(user, secret);
        let entry = self.entry(id, user);
        self.push([user], Push::LobbyEntered { entry: entry.clone(), was_asked });
        entry
    }

    pub(super) fn entry(&mut self, id: LobbyId, user: UserId) -> Arc<LobbyEntry> {
        let Lobby { view, setup, secrets, .. } = self.lobbies.get(id);
        let users = view.audience().map(|id| self.presence.user(id).view.clone()).collect();
        Arc::new(LobbyEntry {
            lobby: view.clone(),
            users,
            setup: setup.clone(),
            secret: secrets[&user].clone(),
        })
    }

    pub(crate) fn leave_lobby_of(&mut self, user: UserId, game: Game) {
        let application = self.lobbies.applications.get(&user);
        if application.is_some_and(|application| self.lobbies.view(application.lobby).game == game)
        {
            self.withdraw_application(user);
        }
        if self.lobby_of(user).is_ok_and(|lobby| lobby.game == game) {
            self.leave_lobby(user);
        }
    }

    /// Also ends a request to join one.
    pub(crate) fn leave_lobby(&mut self, user: UserId) {
        self.refuse_application(user, Refusal::AlreadyInLobby);
        let Ok(lobby) = self.lobby_of(user) else { return };
        let id = lobby.id;
        if lobby.host_id() == Some(user) {
            return self.close_lobby(id);
        }
        if lobby.is_reserved() {
            // The match cannot start without them, so they have dodged it and everyone leaves.
            self.abandon_search(user);
            return self.release_battle(id);
        }
        self.note_player_leaving(id, user);
        self.remove_ais_of(id, user);
        self.lobbies.get(id).secrets.remove(&user);
        self.lobbies.get(id).assigned.retain(|&(other, _)| other != user);
        self.push(
            lobby.audience(),
            Push::MemberLeft { lobby: id, user: self.presence.person(user) },
        );
        self.announce(Announcement::LobbyLeft { lobby: id, user });
        self.update_user(user, Cause::LeftLobby, |view| place(view, None, false));
        self.update_lobby(id, |view| {
            view.members.retain(|member| member.id != user);
            view.players.retain(|&player| player != user);
        });
    }

    pub(crate) fn close_lobby(&mut self, id: LobbyId) {
        self.note_battle_closing(id);
        if let Some(host) = self.lobbies.view(id).host_id() {
            self.note_player_leaving(id, host);
        }
        self.end_match_without_result(id);
        let applicants =
            self.lobbies.applications.iter().filter(|(_, application)| application.lobby == id);
        for user in Vec::from_iter(applicants.map(|(&user, _)| user)) {
            self.refuse_application(user, Refusal::NoLobby);
        }
        let Some(Lobby { view, .. }) = self.lobbies.by_number.remove(&id.number()) else { return };
        self.note_match_over(view.match_id);
        self.push(view.audience(), Push::LobbyClosed(id));
        self.announce(Announcement::LobbyClosed(id));
        for user in view.audience() {
            self.update_user(user, Cause::LobbyClosed, |view| place(view, None, false));
        }
    }
}

pub(super) fn place(view: &mut UserView, lobby: Option<LobbyId>, is_host: bool) {
    (view.lobby, view.is_host, view.slot) = (lobby, is_host, Slot::default());
}
