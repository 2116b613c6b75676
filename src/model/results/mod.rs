//! From reports to results. The store decides and rates each in one transaction, so that a result
//! applies once whatever is repeated or interrupted. The world then follows what was committed.

mod case;
mod conduct;
mod outcome;
mod rosters;
mod teams;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::case::{Case, Participant, Report, ResultState};
pub use self::conduct::{Conduct, Incident, RecentConduct};
pub use self::outcome::{Claim, MatchOutcome};
pub(super) use self::rosters::Unsaved;
pub use self::rosters::{Attendance, AttendanceChange};
pub(super) use self::teams::fill_teams;
pub(super) use self::upkeep::Upkeep;
pub use self::upkeep::{Interruption, UpkeepStep};
use super::ids::{MatchId, UserId};
use super::input::{Caller, UserKey};
use super::lobbies::MatchRecord;
use super::operator::Mandate;
use super::output::{Push, Reply};
use super::ratings::Standing;
use super::records::{Request, StoreError};
use super::refusal::Refusal;
use super::timestamp::Timestamp;
use super::world::{DONE, Outcome, World};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum MatchKey {
    Id(MatchId),
    Number(u32),
}

impl MatchKey {
    pub fn number(self) -> u32 {
        match self {
            Self::Id(id) => id.number(),
            Self::Number(number) => number,
        }
    }
}

/// For moderators and the operator.
#[derive(Debug, Serialize, Deserialize)]
pub enum JudgeCommand {
    /// Disputes and appeals: the oldest whose match number is above this.
    ListDisputes {
        after: u32,
    },
    /// Also overrules or voids a result that nobody disputes.
    Rule(MatchKey, MatchOutcome),
    VoidMatchesOf(UserKey),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Testimony {
    pub key: MatchKey,
    /// Saved first, for a match that the store may not have.
    pub record: Option<MatchRecord>,
    pub by: UserId,
    pub claim: Claim,
    /// The match is played in a room, and that is still open.
    #[serde(default)]
    pub has_room: bool,
    pub now: Timestamp,
}

/// What waits on disk while the database is away. Its form is stored, and so must stay readable.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum KeptResult {
    Match(Box<MatchRecord>),
    Report(Box<Testimony>),
}

/// What a request has changed.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Docket {
    /// Those whose state or outcome is new.
    pub cases: Vec<Arc<Case>>,
    /// By ladder and user, the latest standing, if any is left.
    pub standings: Vec<(Arc<str>, UserId, Option<Standing>)>,
    /// The uptime at which the store next needs a step of upkeep.
    pub upkeep_at: Option<Duration>,
}

/// A request's answer, and its effects.
pub type Hearing = (Result<Arc<Case>, Refusal>, Docket);

impl World {
    pub(super) fn report(
        &mut self,
        from: Caller,
        user: UserId,
        key: MatchKey,
        claim: Claim,
    ) -> Outcome {
        let lobby = self.presence.get(user).and_then(|user| user.view.lobby);
        let record = lobby
            .and_then(|lobby| self.lobbies.ongoing_record(lobby))
            .or_else(|| self.advert_record(user));
        self.ask_for_hearing(from, self.testify(user, key, record, claim), |world, hearing| {
            hearing.map_or(DONE, |hearing| world.conclude(hearing))
        })
    }

    /// There is no hearing yet for a report that is kept on disk.
    pub(super) fn ask_for_hearing(
        &mut self,
        from: Caller,
        report: Request,
        then: impl FnOnce(&mut World, Option<Hearing>) -> Outcome + 'static,
    ) -> Outcome {
        self.try_asking(from, report, |world, result| match result {
            Ok(_) | Err(StoreError::Kept) => then(world, result.ok()),
            Err(_) => Err(Refusal::Storage),
        })
    }

    pub(super) fn redeliver(&mut self, from: Caller, results: Vec<KeptResult>) -> Outcome {
        self.try_asking(from, Request::Redeliver(results), |world, result| {
            world.follow(result.map_err(|error| match error {
                StoreError::Invalid => Refusal::NotAllowed,
                _ => Refusal::Storage,
            })?);
            DONE
        })
    }

    pub(super) fn testify(
        &self,
        by: UserId,
        key: MatchKey,
        record: Option<MatchRecord>,
        claim: impl Into<Claim>,
    ) -> Request {
        let unsaved = self.unsaved.record(key.number());
        let record = match record {
            Some(own) if own.id.number() == key.number() => Some(own),
            _ => unsaved,
        };
        let (has_room, now) = (self.relay_matches.has_number(key.number()), self.clock);
        Request::Report(Box::new(Testimony { key, record, by, claim: claim.into(), has_room, now }))
    }

    fn conclude(&mut self, (case, docket): Hearing) -> Outcome {
        self.follow(docket);
        Ok(Reply::Case(self.add_ranks(case?)).into())
    }

    fn add_ranks(&self, mut case: Arc<Case>) -> Arc<Case> {
        if let Some(ladder) = case.ladder.as_ref().and_then(|name| self.ladders.get(name).ok()) {
            let case = Arc::make_mut(&mut case);
            case.ranks =
                case.players.iter().map(|player| ladder.look_up(player.person.id)).collect();
            case.ranked_count = ladder.ranked_count();
        }
        case
    }

    pub(super) fn judge(&mut self, from: Caller, by: &Mandate, command: JudgeCommand) -> Outcome {
        let (moderator, now, by) = (by.user(), self.clock, by.clone());
        match command {
            JudgeCommand::ListDisputes { after } => {
                self.ask(from, Request::Disputes { after }, |_, cases| {
                    Ok(Reply::Cases(cases).into())
                })
            }
            JudgeCommand::Rule(key, outcome) => {
                self.audit(from, &by, "rule", None, format!("match {}: {outcome}", key.number()));
                self.ask(from, Request::Rule { key, moderator, outcome, now }, Self::conclude)
            }
            JudgeCommand::VoidMatchesOf(key) => {
                self.with_account(from, key, move |world, account| {
                    let person = &account.person;
                    Refusal::OwnMatch.unless(moderator != Some(person.id))?;
                    by.check_may_act_on(&account)?;
                    world.audit(from, &by, "void-player", Some(person.id), String::new());
                    let request = Request::VoidMatchesOf { user: person.id, moderator, now };
                    world.ask(from, request, |world, (count, docket): (u32, Docket)| {
                        world.follow(docket);
                        Ok(Reply::Count(count).into())
                    })
                })
            }
        }
    }

    pub(super) fn follow(&mut self, Docket { cases, standings, upkeep_at }: Docket) {
        for (ladder, user, latest) in standings {
            if let Some(ladder) = self.ladders.get_mut(&ladder) {
                ladder.set(user, latest);
            }
        }
        for case in cases {
            let case = self.add_ranks(case);
            let players = Vec::from_iter(case.players.iter().map(|player| player.person.id));
            self.push(players, Push::ResultChanged(case.clone()));
            self.note_room_result(&case);
            self.note_result(&case);
        }
        upkeep_at.into_iter().for_each(|uptime| self.plan_upkeep_at(uptime));
    }
}
