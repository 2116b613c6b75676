//! Which autohost gets a queue's match.

use muster_model::{AutohostRules, LobbyId, LobbyView, UserId, fold_case};

use super::Scope;
use crate::lobbies;

#[derive(Debug, thiserror::Error)]
pub enum NoHost {
    #[error("no bot has a battle that suits the queue")]
    NoneSuits,
    #[error("every autohost that suits the queue is busy or resting")]
    NoneFree,
    #[error("every autohost that suits the queue has lately failed with one of the players")]
    NoneFor(Vec<UserId>),
    #[error("the bots host several games, so the queue must name its `game` or its `hosts`")]
    SeveralGames,
}

pub fn choose(
    cx: &impl Scope,
    rules: &AutohostRules,
    players: &[UserId],
) -> Result<LobbyId, NoHost> {
    let battles = lobbies::autohost_battles(cx, players.len());
    let battles = Vec::from_iter(battles.filter(|battle| suits(battle, rules)));
    let game_name = &battles.first().ok_or(NoHost::NoneSuits)?.settings.game_name;
    let has_several_games = battles.iter().any(|battle| battle.settings.game_name != *game_name);
    if has_several_games && rules.names.is_empty() && rules.game_name.is_none() {
        return Err(NoHost::SeveralGames);
    }
    let is_resting = |host, player| cx.matchmaking().rests.get(&(host, player)) > Some(&cx.now());
    let is_unwanted = |&player: &UserId| {
        let mut hosts = battles.iter().filter_map(|battle| battle.host_id());
        hosts.all(|host| is_resting(host, Some(player)))
    };
    let unwanted = Vec::from_iter(players.iter().copied().filter(is_unwanted));
    if !unwanted.is_empty() {
        return Err(NoHost::NoneFor(unwanted));
    }
    let is_available = |host| {
        let mut subjects = players.iter().copied().map(Some).chain([None]);
        !cx.matchmaking().is_searching(host) && !subjects.any(|player| is_resting(host, player))
    };
    let mut idle = battles.iter().filter(|battle| lobbies::is_idle(cx, battle));
    idle.find(|one| one.host_id().is_some_and(is_available))
        .map(|one| one.id)
        .ok_or(NoHost::NoneFree)
}

/// Passes a host over for a while. With a `player`, it still gets the matches of others.
pub fn rest(cx: &mut impl Scope, host: UserId, player: Option<UserId>) {
    let (now, time) = (cx.now(), cx.rules().host_cooldown);
    cx.matchmaking_mut().rests.retain(|_, until| now < *until);
    cx.matchmaking_mut().rests.insert((host, player), now + time);
}

/// A host that the queue does not name offers only a battle that anyone could join.
fn suits(battle: &LobbyView, rules: &AutohostRules) -> bool {
    let settings = &battle.settings;
    let is_named = |name: &String| {
        battle.host.as_ref().is_some_and(|host| fold_case(&host.name) == fold_case(name))
    };
    // Autohosts lock a battle that a queue has filled.
    let is_open = settings.password.is_none() && (!settings.is_locked || battle.queue.is_some());
    let is_its_game = |wanted: &String| {
        let version = settings.game_name.as_ref().and_then(|name| name.strip_prefix(wanted));
        version.is_some_and(|version| version.is_empty() || version.starts_with(' '))
    };
    (if rules.names.is_empty() { is_open } else { rules.names.iter().any(is_named) })
        && rules.game_name.as_ref().is_none_or(is_its_game)
}
