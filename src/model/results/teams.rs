//! Teams in games where the players choose their own.

use super::{Case, ResultState};
use crate::ids::UserId;

/// Replaces each negative team with a new team of one.
pub fn fill_teams(teams: Vec<i32>) -> Vec<i32> {
    let mut unused = (0..).filter(|team| !teams.contains(team));
    teams.iter().filter_map(|&team| if team < 0 { unused.next() } else { Some(team) }).collect()
}

impl Case {
    /// Takes a custom game's teams from a report that lists every player, since its lobby may not
    /// know them. Outcomes refer to teams, so the first outcome fixes the teams.
    pub fn adopt_teams(&mut self, reported: &[(UserId, i32)]) {
        let is_custom = self.ladder.is_none() && self.advert_details().queue.is_none();
        let team_of = |user| reported.iter().find(|one| one.0 == user).map(|one| one.1);
        let teams = self.players.iter().map(|player| team_of(player.person.id));
        if is_custom
            && self.state == ResultState::Unreported
            && let Some(teams) = teams.collect()
        {
            for (player, team) in self.players.iter_mut().zip(fill_teams(teams)) {
                player.team = Some(team);
            }
        }
    }
}
