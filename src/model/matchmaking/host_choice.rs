//! Which autohost gets a queue's match.

use std::time::Instant;

use rustc_hash::FxHashMap;

use crate::accounts::fold_case;
use crate::ids::{LobbyId, UserId};
use crate::lobbies::LobbyView;
use crate::rules::{AutohostRules, QueueRules};
use crate::world::World;

/// Until when each host is passed over: for every match, or for those of one player.
#[derive(Debug, Default)]
pub(super) struct Rests(FxHashMap<(UserId, Option<UserId>), Instant>);

#[derive(Debug, thiserror::Error)]
pub(super) enum NoHost {
    #[error("no bot has a battle that suits the queue")]
    NoneSuits,
    #[error("every autohost that suits the queue is busy or resting")]
    NoneFree,
    #[error("every autohost that suits the queue has lately failed with one of the players")]
    NoneFor(Vec<UserId>),
    #[error("the bots host several games, so the queue must name its `game` or its `hosts`")]
    SeveralGames,
}

impl AutohostRules {
    /// A host that is not named offers only a battle that anyone could join.
    fn admits(&self, battle: &LobbyView) -> bool {
        let settings = &battle.settings;
        let is_named = |name: &String| {
            battle.host.as_ref().is_some_and(|host| fold_case(&host.name) == fold_case(name))
        };
        // Autohosts lock a battle that a queue has filled.
        let is_open =
            settings.password.is_none() && (!settings.is_locked || battle.queue.is_some());
        let is_its_game = |wanted: &String| {
            let version = settings.game_name.as_ref().and_then(|name| name.strip_prefix(wanted));
            version.is_some_and(|version| version.is_empty() || version.starts_with(' '))
        };
        (if self.names.is_empty() { is_open } else { self.names.iter().any(is_named) })
            && self.game_name.as_ref().is_none_or(is_its_game)
    }
}

impl World {
    pub(super) fn choose_autohost(
        &self,
        rules: &QueueRules,
        players: &[UserId],
    ) -> Result<LobbyId, NoHost> {
        let own = &rules.autohosts;
        let battles = Vec::from_iter(
            self.autohost_battles(players.len()).filter(|battle| own.admits(battle)),
        );
        let game_name = &battles.first().ok_or(NoHost::NoneSuits)?.settings.game_name;
        let has_several_games =
            battles.iter().any(|battle| battle.settings.game_name != *game_name);
        if has_several_games && own.names.is_empty() && own.game_name.is_none() {
            return Err(NoHost::SeveralGames);
        }
        let is_unwanted = |&player: &UserId| {
            let mut hosts = battles.iter().filter_map(|battle| battle.host_id());
            hosts.all(|host| self.is_resting(host, Some(player)))
        };
        let unwanted = Vec::from_iter(players.iter().copied().filter(is_unwanted));
        if !unwanted.is_empty() {
            return Err(NoHost::NoneFor(unwanted));
        }
        let is_available = |host| {
            let mut subjects = players.iter().copied().map(Some).chain([None]);
            self.matchmaking.search_of(host).is_none()
                && !subjects.any(|player| self.is_resting(host, player))
        };
        let is_free = |battle: &&LobbyView| {
            self.is_idle(battle) && battle.host_id().is_some_and(is_available)
        };
        battles.into_iter().find(is_free).map(|battle| battle.id).ok_or(NoHost::NoneFree)
    }

    /// With a `player`, the host still gets the matches of others.
    pub(super) fn rest_host(&mut self, host: UserId, player: Option<UserId>) {
        let Rests(rests) = &mut self.matchmaking.rests;
        rests.retain(|_, until| self.now < *until);
        rests.insert((host, player), self.now + self.rules.host_rest);
    }

    fn is_resting(&self, host: UserId, player: Option<UserId>) -> bool {
        self.matchmaking.rests.0.get(&(host, player)).is_some_and(|&until| self.now < until)
    }
}
