//! What is known of one match's result, and the rules that decide it. The store loads a case,
//! applies one of these rules and saves it, all in the transaction that rates the match.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::outcome::MatchOutcome;
use crate::domain::accounts::{Role, Roles};
use crate::domain::ids::{MatchId, Person, UserId};
use crate::domain::refusal::Refusal;
use crate::domain::timestamp::Timestamp;

/// The values are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ResultState {
    Unreported = 0,
    /// It will be settled unless someone contradicts it in time.
    Claimed = 1,
    Settled = 2,
    Disputed = 3,
    /// By a moderator. No report changes it.
    Ruled = 4,
}

impl ResultState {
    pub const ALL: [Self; 5] =
        [Self::Unreported, Self::Claimed, Self::Settled, Self::Disputed, Self::Ruled];

    pub fn name(self) -> &'static str {
        ["unreported", "claimed", "settled", "disputed", "ruled"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ResultRules {
    /// How long a claim that the losers have not confirmed waits.
    pub claim_wait: Duration,
    /// How long a settled result can be contradicted.
    pub dispute_time: Duration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    pub match_id: MatchId,
    pub ladder: Option<Arc<str>>,
    pub host: Option<UserId>,
    pub players: Vec<Participant>,
    pub reports: Vec<Report>,
    pub state: ResultState,
    /// Set unless it is unreported or disputed.
    pub outcome: Option<MatchOutcome>,
    /// When a claim will be settled, or when the result was.
    pub decided_at: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Participant {
    pub person: Person,
    pub team: Option<i32>,
    /// Before and after the match, if it is rated.
    pub ratings: Option<(f64, f64)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub by: Person,
    /// The operator vouches for the reporter, whose word outweighs all who lack that.
    pub is_trusted: bool,
    pub outcome: MatchOutcome,
}

impl Case {
    /// The outcome, if it is one that ratings follow.
    pub fn decision(&self) -> Option<&MatchOutcome> {
        let is_decided = matches!(self.state, ResultState::Settled | ResultState::Ruled);
        self.outcome.as_ref().filter(|_| is_decided)
    }

    pub fn teams(&self) -> Vec<i32> {
        let mut teams = Vec::from_iter(self.players.iter().filter_map(|player| player.team));
        teams.sort_unstable();
        teams.dedup();
        teams
    }

    /// Each team and its place, if the match is to be rated.
    pub fn places(&self) -> Option<Vec<(i32, usize)>> {
        let (outcome, teams) = (self.decision()?, self.teams());
        let is_contest = teams.len() > 1 && self.players.iter().all(|one| one.team.is_some());
        let places = teams.into_iter().map(|team| Some((team, outcome.place_of(team)?)));
        is_contest.then(|| places.collect())?
    }

    /// Repeating a report changes nothing.
    pub fn hear(
        &mut self,
        (by, roles): (Person, Roles),
        outcome: &MatchOutcome,
        rules: ResultRules,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let (is_player, is_host) = (self.player(by.id).is_some(), self.host == Some(by.id));
        let is_trusted =
            !is_player && (roles.has(Role::Service) || is_host && roles.has(Role::Bot));
        Refusal::NotYourMatch.unless(is_player || is_host || is_trusted)?;
        let outcome = outcome.among(&self.teams())?;
        if let Some(earlier) = self.reports.iter().find(|report| report.by.id == by.id) {
            return Refusal::AlreadyReported.unless(earlier.outcome == outcome);
        }
        let is_closed = match self.state {
            ResultState::Ruled => true,
            ResultState::Settled => !is_trusted && self.decided_at + rules.dispute_time < now,
            _ => false,
        };
        if is_closed {
            return Refusal::ResultFinal.unless(self.outcome == Some(outcome));
        }
        self.reports.push(Report { by, is_trusted, outcome });
        self.weigh_reports(now + rules.claim_wait, now);
        Ok(())
    }

    fn weigh_reports(&mut self, claim_due: Timestamp, now: Timestamp) {
        let has_trusted = self.reports.iter().any(|report| report.is_trusted);
        let heard = Vec::from_iter(self.reports.iter().filter(|one| one.is_trusted == has_trusted));
        let outcome = heard[0].outcome.clone();
        if heard.iter().any(|report| report.outcome != outcome) {
            (self.state, self.outcome) = (ResultState::Disputed, None);
            return;
        }
        let reporters = Vec::from_iter(heard.iter().map(|report| self.player(report.by.id)));
        let has_conceded = |team| reporters.iter().flatten().any(|one| one.team == Some(team));
        let is_certain = reporters.iter().any(Option::is_none)
            || self
                .teams()
                .into_iter()
                .all(|team| outcome.winner() == Some(team) || has_conceded(team));
        let was_settled_so = self.decision() == Some(&outcome);
        if is_certain && !was_settled_so {
            (self.state, self.decided_at) = (ResultState::Settled, now);
        } else if self.state == ResultState::Unreported {
            (self.state, self.decided_at) = (ResultState::Claimed, claim_due);
        }
        self.outcome = Some(outcome);
    }

    /// For a claim whose wait is over.
    pub fn uphold_claim(&mut self, now: Timestamp) {
        (self.state, self.decided_at) = (ResultState::Settled, now);
    }

    /// With no `moderator`, it is the operator who rules.
    pub fn rule(
        &mut self,
        moderator: Option<UserId>,
        outcome: &MatchOutcome,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        Refusal::OwnMatch.unless(moderator.and_then(|id| self.player(id)).is_none())?;
        self.outcome = Some(outcome.among(&self.teams())?);
        (self.state, self.decided_at) = (ResultState::Ruled, now);
        Ok(())
    }

    pub fn player(&self, user: UserId) -> Option<&Participant> {
        self.players.iter().find(|player| player.person.id == user)
    }
}
