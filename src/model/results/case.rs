//! What is known of one match's result, and the rules that decide it. The store loads a case,
//! applies one of these rules and saves it, all in the transaction that rates the match.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{AdvertDetails, Claim, MatchOutcome};
use crate::accounts::{Role, Roles};
use crate::ids::{MatchId, Person, UserId};
use crate::ratings::{Ranked, Standing};
use crate::refusal::Refusal;
use crate::timestamp::Timestamp;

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
    /// When the state was reached.
    pub decided_at: Timestamp,
    pub started_at: Timestamp,
    pub map: Option<String>,
    /// JSON that the match's game has stored.
    pub details: Option<String>,
    /// Its recordings, in order. Only a very long match has more than one.
    pub replays: Vec<uuid::Uuid>,
    /// Where its players now stand on its ladder, and among how many. The world adds these.
    pub ranks: Vec<Ranked>,
    pub ranked_count: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Participant {
    pub person: Person,
    pub team: Option<i32>,
    /// False for one who is distrusted, or who never came to this match.
    pub is_believed: bool,
    /// The rating before the match and the standing after it, if it is rated.
    pub change: Option<(f64, Standing)>,
}

impl Participant {
    /// Before and after.
    pub fn ratings(&self) -> Option<(f64, f64)> {
        self.change.map(|(before, after)| (before, after.rating))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub by: Person,
    /// The operator vouches for the reporter, whose word outweighs all who lack that.
    pub is_trusted: bool,
    /// It came after its reporter's window had closed, and so decides nothing.
    pub is_late: bool,
    pub outcome: MatchOutcome,
}

impl Report {
    pub fn contradicts(&self, outcome: &MatchOutcome) -> bool {
        !self.outcome.extends(outcome) && !outcome.extends(&self.outcome)
    }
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
        self.decision()?.places(self.players.iter().map(|player| player.team))
    }

    /// A late report that contradicts the result, and that no moderator has answered.
    pub fn is_appeal(&self, report: &Report) -> bool {
        report.is_late
            && self.state != ResultState::Ruled
            && self.outcome.as_ref().is_some_and(|outcome| report.contradicts(outcome))
    }

    /// Repeating a report changes nothing.
    pub fn hear(
        &mut self,
        (by, roles): (Person, Roles),
        claim: &Claim,
        is_window_open: bool,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let (is_player, is_host) = (self.player(by.id).is_some(), self.host == Some(by.id));
        let is_trusted =
            !is_player && (roles.has(Role::Service) || is_host && roles.has(Role::Bot));
        Refusal::NotYourMatch.unless(is_player || is_host || is_trusted)?;
        if let Claim::Winners { teams, .. } = claim {
            self.adopt_teams(teams);
        }
        let Some(outcome) = self.interpret(claim) else { return Ok(()) };
        let outcome = outcome.among(&self.teams())?;
        if let Some(earlier) = self.reports.iter().find(|report| report.by.id == by.id) {
            Refusal::AlreadyReported.unless(earlier.outcome == outcome)?;
            // Its reporter may be believed by now.
            if self.state == ResultState::Unreported {
                self.decide(now);
            }
            return Ok(());
        }
        if self.state == ResultState::Ruled {
            return Refusal::ResultFinal.unless(self.outcome == Some(outcome));
        }
        let is_late = !is_trusted && !is_window_open && self.state != ResultState::Unreported;
        self.reports.push(Report { by, is_trusted, is_late, outcome });
        if !is_late {
            self.decide(now);
        }
        Ok(())
    }

    /// Sets the state from the reports, for a match that has some and no ruling.
    pub fn decide(&mut self, now: Timestamp) {
        let outcome = self.consensus();
        let state = match &outcome {
            None => ResultState::Disputed,
            Some(_) if self.decision().is_some() => self.state,
            Some(outcome) if self.is_confirmed(outcome) => ResultState::Settled,
            Some(_) if !self.believed_reports().is_empty() => ResultState::Claimed,
            Some(_) => return,
        };
        if state != self.state {
            (self.state, self.decided_at) = (state, now);
        }
        self.outcome = outcome;
    }

    /// Anyone is believed who admits a loss. In a match that may never have started nobody else is,
    /// and not even they if it would rate players who have had no say.
    fn believed_reports(&self) -> Vec<&Report> {
        let has_started = !AdvertDetails::of(self).is_tentative;
        let is_believed = |report: &&Report| {
            self.player(report.by.id).is_none_or(|player| {
                let admits_loss = report.outcome.is_lost_by(player.team);
                if has_started {
                    player.is_believed || admits_loss
                } else {
                    admits_loss && self.players.len() == 2
                }
            })
        };
        self.admitted_reports().filter(is_believed).collect()
    }

    fn interpret(&self, claim: &Claim) -> Option<MatchOutcome> {
        let winners = match claim {
            Claim::Outcome(outcome) => return Some(outcome.clone()),
            Claim::Winners { winners, .. } => winners,
        };
        let mut teams = self.teams();
        teams.retain(|&team| {
            self.players
                .iter()
                .any(|one| one.team == Some(team) && winners.contains(&one.person.id))
        });
        (!teams.is_empty()).then_some(MatchOutcome::JointWin(teams))
    }

    /// Those that came in time. If any is trusted, only such.
    fn admitted_reports(&self) -> impl Iterator<Item = &Report> + Clone {
        let has_trusted = self.reports.iter().any(|report| report.is_trusted);
        self.reports.iter().filter(move |one| !one.is_late && one.is_trusted == has_trusted)
    }

    pub fn team_of(&self, report: &Report) -> Option<i32> {
        self.player(report.by.id)?.team
    }

    /// The reports that count, each with its reporter's team if they played. One that is not
    /// believed counts unless it contradicts one that is.
    fn testimony(&self) -> Vec<(Option<i32>, &MatchOutcome)> {
        let believed = self.believed_reports();
        let counts = |report: &&Report| {
            believed.iter().any(|other| other.by.id == report.by.id)
                || !believed.iter().any(|other| report.contradicts(&other.outcome))
        };
        let heard = self.admitted_reports().filter(counts);
        heard.map(|report| (self.team_of(report), &report.outcome)).collect()
    }

    /// What the reports agree on. Some may name fewer places than others.
    fn consensus(&self) -> Option<MatchOutcome> {
        let mut heard = self.testimony();
        heard.sort_by_key(|(_, outcome)| std::cmp::Reverse(outcome.named_places()));
        let (team, fullest) = *heard.first()?;
        if !heard.iter().all(|(_, outcome)| fullest.extends(outcome)) {
            return heard
                .iter()
                .find(|(_, outcome)| self.has_every_majority(outcome, &heard))
                .map(|one| one.1.clone());
        }
        // One team alone cannot award itself a place that the others are silent on.
        let second = heard.iter().find(|other| team.is_some() && other.0 != team);
        Some(second.map_or(fullest, |other| other.1).clone())
    }

    /// Then a sore loser cannot hold up everyone's rating.
    fn has_every_majority(
        &self,
        outcome: &MatchOutcome,
        heard: &[(Option<i32>, &MatchOutcome)],
    ) -> bool {
        let has_majority = |&team: &i32| {
            let votes = heard.iter().filter(|vote| vote.0 == Some(team) && vote.1.extends(outcome));
            2 * votes.count() > self.players.iter().filter(|one| one.team == Some(team)).count()
        };
        let teams = self.teams();
        teams.len() > 1 && teams.iter().all(has_majority)
    }

    /// Someone who did not play has spoken, or every team that did not win.
    pub fn is_confirmed(&self, outcome: &MatchOutcome) -> bool {
        let heard = Vec::from_iter(self.admitted_reports().map(|report| self.team_of(report)));
        let needs_no_answer = |team| outcome.winner() == Some(team) || heard.contains(&Some(team));
        heard.contains(&None) || self.teams().into_iter().all(needs_no_answer)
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
        Refusal::OwnMatch.unless(
            moderator.is_none_or(|id| self.player(id).is_none() && self.host != Some(id)),
        )?;
        self.outcome = Some(outcome.among(&self.teams())?);
        (self.state, self.decided_at) = (ResultState::Ruled, now);
        Ok(())
    }

    pub fn player(&self, user: UserId) -> Option<&Participant> {
        self.players.iter().find(|player| player.person.id == user)
    }
}
