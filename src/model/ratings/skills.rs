//! Ratings for a host's team balancer, which wants one scale whatever the ladder's system.

use serde::{Deserialize, Serialize};

use super::{Formula, Ladder, Skill, System};
use crate::ids::UserId;
use crate::input::Caller;
use crate::output::Reply;
use crate::refusal::Refusal;
use crate::rules::QueueRules;
use crate::world::{Outcome, World};

/// The scale is TrueSkill's customary one.
const NEWCOMER: Skill = Skill { rating: 25.0, uncertainty: 25.0 / 3.0 };
const BETA: f64 = 25.0 / 6.0;
const USERS_PER_QUERY_MAX: usize = 256;

/// A player's skill in each kind of contest.
#[derive(Debug, Serialize, Deserialize)]
pub struct Skills {
    pub duel: Skill,
    pub free_for_all: Skill,
    pub two_teams: Skill,
    pub more_teams: Skill,
}

impl Ladder {
    fn skill(&self, user: UserId) -> Skill {
        let (formula, standing) = (&self.rules.formula, self.standing(user));
        let lead = (formula.points(standing.rating) - Formula::START_POINTS) / Formula::LUCK_POINTS;
        let uncertainty = match formula.system {
            System::OpenSkill { beta, .. } => standing.uncertainty * BETA / beta,
            // Elo has none. The error of a mean falls with the root of the count.
            System::Elo { .. } => NEWCOMER.uncertainty / f64::from(standing.games() + 1).sqrt(),
        };
        Skill { rating: NEWCOMER.rating + lead * BETA, uncertainty }
    }
}

impl World {
    pub(super) fn estimate_skills(&self, from: Caller, users: &[UserId]) -> Outcome {
        Refusal::TooMany.unless(users.len() <= USERS_PER_QUERY_MAX)?;
        let (asker, game) = self.presence.login_of(from)?;
        let is_rated_host = self.is_rated_host(&self.presence.person(asker));
        // The ladders that say most about such a contest come first.
        let ladders_for = |has_teams: bool, has_more_sides: bool| {
            let is_alike = |queue: &QueueRules| {
                (queue.shape.team_size > 1, queue.shape.team_count > 2)
                    == (has_teams, has_more_sides)
            };
            let mut queues =
                Vec::from_iter(self.rules.queues.iter().filter(|queue| game.can_play(queue.game)));
            queues.sort_by_key(|queue| (queue.game != game, !is_alike(queue)));
            let custom = self.rules.custom_ladder.as_ref();
            let names = (custom.filter(|_| is_rated_host).into_iter())
                .chain(queues.into_iter().filter_map(|queue| queue.ladder.as_ref()))
                .chain(custom);
            Vec::from_iter(names.filter_map(|name| self.ladders.get(name).ok()))
        };
        let ladders = [(false, false), (false, true), (true, false), (true, true)]
            .map(|(has_teams, has_more_sides)| ladders_for(has_teams, has_more_sides));
        let skills = |&user: &UserId| {
            let [duel, free_for_all, two_teams, more_teams] = ladders.each_ref().map(|ladders| {
                let played = ladders.iter().find(|ladder| ladder.has_played(user));
                played.map_or(NEWCOMER, |ladder| ladder.skill(user))
            });
            (user, Skills { duel, free_for_all, two_teams, more_teams })
        };
        Ok(Reply::Skills(users.iter().map(skills).collect()).into())
    }
}
