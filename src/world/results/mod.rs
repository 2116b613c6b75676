//! Numbers and stores matches, and takes reports of their results. The store decides and rates each
//! result in one transaction. This area then applies to the ladders in memory what was committed.

mod rosters;
mod upkeep;

use std::sync::Arc;

use muster_model::{
    ACCESS_LOG, Caller, Case, CaseUpdate, Claim, JudgeCommand, MatchId, MatchKey, MatchOutcome,
    MatchRecord, Principal, Push, Refusal, Reply, ResultChanges, ResultState, SeenRuling,
    SpooledResult, StoreError, Submission, UserId, query,
};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use self::rosters::Unsaved;
use self::upkeep::Upkeep;
use crate::context::{DONE, Event, Outcome, reply};
use crate::{auth, nodes, penalties, presence, ratings, store};

pub use self::rosters::{
    forget_unsaved, record_attendance, record_departure, record_lobby_departure, record_no_show,
    save_end, save_record,
};
pub use self::upkeep::{note_outage, plan_upkeep, run_upkeep};

pub trait Scope: auth::Scope + nodes::Scope + penalties::Scope + ratings::Scope {
    fn results(&self) -> &Results;
    fn results_mut(&mut self) -> &mut Results;
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Results {
    last_match_number: u32,
    /// The numbers of the matches whose room is still open.
    in_rooms: FxHashSet<u32>,
    unsaved: Unsaved,
    upkeep: Upkeep,
    pub dispute_count: u64,
}

pub fn new_match_id(cx: &mut impl Scope) -> MatchId {
    let number = cx.results().last_match_number % MatchId::NUMBER_MAX + 1;
    cx.results_mut().last_match_number = number;
    MatchId::new(number, cx.random_bytes())
}

pub fn last_match_number(cx: &impl Scope) -> u32 {
    cx.results().last_match_number
}

/// Keeps new matches' numbers above one that an earlier world gave out.
pub fn skip_match_number(cx: &mut impl Scope, number: u32) {
    cx.results_mut().last_match_number = cx.results().last_match_number.max(number);
}

pub fn set_has_room(cx: &mut impl Scope, id: MatchId, has_room: bool) {
    let numbers = &mut cx.results_mut().in_rooms;
    _ = if has_room { numbers.insert(id.number()) } else { numbers.remove(&id.number()) };
}

/// `ongoing` is the match that the reporter is in. If that is the one reported, or if the store has
/// refused the reported match so far, its record goes with the report.
pub fn draft_report(
    cx: &impl Scope,
    by: UserId,
    key: MatchKey,
    ongoing: Option<MatchRecord>,
    claim: Claim,
) -> query::Report {
    let (results, number, now) = (cx.results(), key.number(), cx.clock());
    let record = ongoing.filter(|own| own.id.number() == number);
    let record = record.or_else(|| results.unsaved.record(number));
    let has_room = results.in_rooms.contains(&number);
    query::Report(Box::new(Submission { key, record, by, claim, has_room, now }))
}

/// Replies with the match's case, unless the report has to wait in the spool.
pub fn report(cx: &mut impl Scope, from: Caller, report: query::Report) -> Outcome {
    submit_report(cx, from, report, |cx, hearing| hearing.map_or(DONE, |own| conclude(cx, own)))
}

/// `then` gets `None` for a report that waits in the spool.
pub fn submit_report<W: Scope>(
    cx: &mut W,
    from: Caller,
    report: query::Report,
    then: impl FnOnce(&mut W, Option<CaseUpdate>) -> Outcome + 'static,
) -> Outcome {
    store::try_ask(cx, from, report, |cx, result| match result {
        Ok(_) | Err(StoreError::Spooled) => then(cx, result.ok()),
        Err(_) => Err(Refusal::Storage),
    })
}

pub fn report_hosted(
    cx: &mut impl Scope,
    from: Caller,
    id: MatchId,
    outcome: MatchOutcome,
) -> Outcome {
    store::ask(cx, from, query::ReportHosted { id, outcome, now: cx.clock() }, move |cx, update| {
        conclude(cx, update)?;
        cx.emit(Event::MatchOver(id));
        reply(Reply::MatchCreated(id))
    })
}

pub fn redeliver(cx: &mut impl Scope, from: Caller, results: Vec<SpooledResult>) -> Outcome {
    store::try_ask(cx, from, query::Redeliver(results), |cx, result| {
        let changes = result.map_err(|error| match error {
            StoreError::Invalid => Refusal::Unstorable,
            _ => Refusal::Storage,
        });
        apply(cx, changes?);
        DONE
    })
}

pub fn judge(cx: &mut impl Scope, from: Caller, by: Principal, command: JudgeCommand) -> Outcome {
    let (moderator, now) = (by.user(), cx.clock());
    match command {
        JudgeCommand::ListDisputes { after } => {
            store::fetch(cx, from, query::Disputes { after }, Reply::Cases)
        }
        JudgeCommand::Rule(key, outcome) => rule(cx, from, &by, key, outcome, SeenRuling::Unstated),
        JudgeCommand::VoidMatchesOf(key) => {
            auth::with_account(cx, from, key, move |cx, account| {
                let user = account.person.id;
                Refusal::OwnMatch.unless(moderator != Some(user))?;
                by.check_may_act_on(&account)?;
                store::audit(cx, from, &by, "void-player", Some(user), String::new());
                let voiding = query::VoidMatchesOf { user, moderator, now };
                store::ask(cx, from, voiding, |cx, (voided, changes)| {
                    apply(cx, changes);
                    reply(Reply::Voided(voided))
                })
            })
        }
    }
}

pub fn rule(
    cx: &mut impl Scope,
    from: Caller,
    by: &Principal,
    key: MatchKey,
    outcome: MatchOutcome,
    seen: SeenRuling,
) -> Outcome {
    store::audit(cx, from, by, "rule", None, format!("match {}: {outcome}", key.number()));
    let ruling = query::Rule { key, moderator: by.user(), outcome, seen, now: cx.clock() };
    store::ask(cx, from, ruling, conclude)
}

/// Updates the ladders from what the store has committed, and tells the players.
pub fn apply(cx: &mut impl Scope, ResultChanges { cases, standings, upkeep_at }: ResultChanges) {
    for (ladder, user, latest) in standings {
        ratings::set_standing(cx, &ladder, user, latest);
    }
    for case in cases {
        let case = with_ranks(cx, case);
        if case.state == ResultState::Disputed {
            let reports =
                case.reports.iter().map(|one| format!("{} says {}", one.by.name, one.outcome));
            let (number, reports) = (case.match_id.number(), Vec::from_iter(reports).join(", "));
            tracing::info!(target: ACCESS_LOG, number, reports, "match disputed");
            cx.results_mut().dispute_count += 1;
        }
        let players = case.players.iter().map(|player| player.person.id);
        presence::push(cx, players, Push::ResultChanged(case.clone()));
        cx.emit(Event::ResultChanged(case));
    }
    upkeep_at.into_iter().for_each(|uptime| plan_upkeep(cx, uptime.saturating_sub(cx.uptime())));
}

fn conclude(cx: &mut impl Scope, (case, changes): CaseUpdate) -> Outcome {
    apply(cx, changes);
    reply(Reply::Case(with_ranks(cx, case?)))
}

fn with_ranks(cx: &impl Scope, mut case: Arc<Case>) -> Arc<Case> {
    if let Some(ladder) = case.ladder.as_ref().and_then(|name| cx.ratings().ladder(name).ok()) {
        let case = Arc::make_mut(&mut case);
        case.ranks = case.players.iter().map(|player| ladder.look_up(player.person.id)).collect();
        case.ranked_count = ladder.ranked_count();
    }
    case
}
