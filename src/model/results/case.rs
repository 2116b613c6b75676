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

/// The discriminants are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ResultState {
    Unreported = 0,
    /// Reported but unconfirmed. The claim settles unless someone contradicts it in time.
    Claimed = 1,
    Settled = 2,
    Disputed = 3,
    /// Decided by a moderator or the operator. No report changes a ruling.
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
    /// `None` while the match is unreported or disputed.
    pub outcome: Option<MatchOutcome>,
    /// When the state was reached.
    pub decided_at: Timestamp,
    pub started_at: Timestamp,
    pub map: Option<String>,
    /// JSON that the match's game has stored.
    pub details: Option<String>,
    /// The match's recordings, in order. Only a very long match has more than one.
    pub replays: Vec<uuid::Uuid>,
    /// The players' current ranks on the ladder. The world fills in this and `ranked_count`.
    pub ranks: Vec<Ranked>,
    pub ranked_count: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Participant {
    pub person: Person,
    pub team: Option<i32>,
    /// False if the player is distrusted, or never came to this match.
    pub is_believed: bool,
    /// In a rated match, the rating before it and the standing after it.
    pub change: Option<(f64, Standing)>,
}

impl Participant {
    /// The ratings before and after the match.
    pub fn ratings(&self) -> Option<(f64, f64)> {
        self.change.map(|(before, after)| (before, after.rating))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub by: Person,
    /// The reporter is a service or a hosting bot. Trusted reports override all others.
    pub is_trusted: bool,
    /// The report came after its reporter's window had closed, and so decides nothing.
    pub is_late: bool,
    pub outcome: MatchOutcome,
}

impl Report {
    pub fn contradicts(&self, outcome: &MatchOutcome) -> bool {
        !self.outcome.extends(outcome) && !outcome.extends(&self.outcome)
    }
}

impl Case {
    /// The defaults, for a match that was not played from an advert.
    pub fn advert_details(&self) -> AdvertDetails {
        self.details.as_deref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// The outcome, once it is settled or ruled. Ratings follow only such outcomes.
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

    /// Whether `report` is late and contradicts a result that no moderator has ruled on.
    pub fn is_appeal(&self, report: &Report) -> bool {
        report.is_late
            && self.state != ResultState::Ruled
            && self.outcome.as_ref().is_some_and(|outcome| report.contradicts(outcome))
    }

    /// Adds a report and updates the state. A repeated report is not added again.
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
            // The reporter may have become believed since the first report.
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

    /// The reports of believed players and of non-players, and any that admit a loss. If the match
    /// may never have started, a player's report must admit a loss, and there must be only two
    /// players, so that nobody is rated without a say.
    fn believed_reports(&self) -> Vec<&Report> {
        let has_started = !self.advert_details().is_tentative;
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
        self.timely_reports().filter(is_believed).collect()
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

    /// The reports that came in time. If any report is trusted, only the trusted ones.
    fn timely_reports(&self) -> impl Iterator<Item = &Report> + Clone {
        let has_trusted = self.reports.iter().any(|report| report.is_trusted);
        self.reports.iter().filter(move |one| !one.is_late && one.is_trusted == has_trusted)
    }

    pub fn team_of(&self, report: &Report) -> Option<i32> {
        self.player(report.by.id)?.team
    }

    /// The outcomes that count, each with its reporter's team if they played. A report that is not
    /// believed counts unless it contradicts a believed one.
    fn counted_outcomes(&self) -> Vec<(Option<i32>, &MatchOutcome)> {
        let believed = self.believed_reports();
        let counts = |report: &&Report| {
            believed.iter().any(|other| other.by.id == report.by.id)
                || !believed.iter().any(|other| report.contradicts(&other.outcome))
        };
        let heard = self.timely_reports().filter(counts);
        heard.map(|report| (self.team_of(report), &report.outcome)).collect()
    }

    /// The outcome that the reports agree on. Some reports may name fewer places than others.
    fn consensus(&self) -> Option<MatchOutcome> {
        let mut heard = self.counted_outcomes();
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

    /// Whether most of every team reported `outcome`. One sore loser then cannot block the result.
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

    /// Whether a non-player has reported, or else every team but the winner.
    pub fn is_confirmed(&self, outcome: &MatchOutcome) -> bool {
        let heard = Vec::from_iter(self.timely_reports().map(|report| self.team_of(report)));
        let needs_no_answer = |team| outcome.winner() == Some(team) || heard.contains(&Some(team));
        heard.contains(&None) || self.teams().into_iter().all(needs_no_answer)
    }

    /// Settles a claim that nobody has contradicted in time.
    pub fn settle_claim(&mut self, now: Timestamp) {
        (self.state, self.decided_at) = (ResultState::Settled, now);
    }

    /// Takes the word of the service that has hosted the match. It may repeat that, but not change it.
    pub fn settle_by_host(
        &mut self,
        outcome: &MatchOutcome,
        now: Timestamp,
    ) -> Result<(), Refusal> {
        let outcome = outcome.among(&self.teams())?;
        match self.decision() {
            Some(decision) if *decision == outcome => {}
            Some(_) if self.state == ResultState::Ruled => return Err(Refusal::ResultFinal),
            Some(_) => return Err(Refusal::AlreadyReported),
            None => {
                (self.state, self.outcome, self.decided_at) =
                    (ResultState::Settled, Some(outcome), now)
            }
        }
        Ok(())
    }

    /// Imposes an outcome. With no `moderator`, the operator rules.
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
