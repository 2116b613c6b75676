//! Bots' battles, which queues borrow for one match at a time.

use super::view::LobbyView;
use crate::accounts::fold_case;
use crate::ids::{LobbyId, Person, QueueId, UserId};
use crate::world::World;

impl LobbyView {
    /// A queue's match is about to start here. Only its players are let in, on fixed teams.
    pub fn is_reserved(&self) -> bool {
        self.is_borrowed() && !self.is_playing
    }

    pub(super) fn is_borrowed(&self) -> bool {
        self.queue.is_some() && self.settings.engine.is_some()
    }
}

impl World {
    /// Those of bots that are online, with room for this many players.
    pub(crate) fn autohost_battles(&self, players: usize) -> impl Iterator<Item = &LobbyView> {
        self.lobbies.by_number.values().map(|lobby| &*lobby.view).filter(move |view| {
            let host = view.host_id().map(|host| &self.presence.user(host).view);
            let engine = view.settings.engine.as_ref();
            host.is_some_and(|host| host.is_connected && host.status.is_bot)
                && engine.is_some_and(|own| !own.is_replay && own.players_max as usize >= players)
        })
    }

    pub(crate) fn is_idle(&self, battle: &LobbyView) -> bool {
        let is_in_game = |host| self.presence.user(host).view.status.is_in_game;
        battle.queue.is_none()
            && battle.players.is_empty()
            && !battle.host_id().is_some_and(is_in_game)
            && self.lobbies.find(battle.id).is_some_and(|lobby| lobby.setup.ais.is_empty())
    }

    /// Spectators go too: an autohost waits for everyone in its battle to sync.
    pub(crate) fn reserve_battle(&mut self, id: LobbyId, queue: QueueId) {
        self.release_battle(id);
        self.update_lobby(id, |view| view.queue = Some(queue));
    }

    /// Empties the battle, or players who stayed would keep its host from the next match.
    pub(crate) fn release_battle(&mut self, id: LobbyId) {
        self.lobbies.get(id).assigned.clear();
        self.update_lobby(id, |view| view.queue = None);
        self.lobbies.view(id).members.iter().for_each(|member| self.leave_lobby(member.id));
    }

    /// For a new home. The launches that had reserved them ended with the last one.
    pub(crate) fn release_reserved_battles(&mut self) {
        let reserved = self.lobbies.ids().filter(|&id| self.lobbies.view(id).is_reserved());
        Vec::from_iter(reserved).into_iter().for_each(|id| self.release_battle(id));
    }

    pub(crate) fn is_rated_host(&self, host: &Person) -> bool {
        let is_named = |name: &String| fold_case(name) == fold_case(&host.name);
        self.presence.user(host.id).view.status.is_bot
            && self.rules.rated_hosts.iter().any(is_named)
    }

    /// People alone play, with no handicap.
    pub(super) fn is_unaided(
        &self,
        id: LobbyId,
        mut players: impl Iterator<Item = UserId>,
    ) -> bool {
        self.lobbies.find(id).is_some_and(|lobby| lobby.setup.ais.is_empty())
            && players.all(|player| self.presence.user(player).view.slot.handicap == 0)
    }
}
