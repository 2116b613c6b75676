//! Loads a match's case, applies a report or ruling to it, and saves it with its ratings.

use std::sync::Arc;

use rusqlite::types::ValueRef;

use super::accounts::read_person;
use super::feed::FeedEntry;
use super::ladders::read_standing_at;
use super::report_windows::millis;
use super::rerating::Rerating;
use crate::store::sql::{Error, Result, Sql, parse_column};
use muster_model::{
    AdvertView, Case, CaseUpdate, Incident, MatchId, MatchKey, MatchOutcome, Participant, Refusal,
    Report, ResultChanges, ResultState, Role, SpooledResult, Submission, Timestamp, UpkeepStep,
    UserId, UserKey, Voided, query,
};

const CLAIMS_PER_STEP: u32 = 32;
const DISPUTES_PER_PAGE: u32 = 50;
const RECENT_MATCHES: u32 = 10;
const MATCHES_PER_PLAYER: u32 = 10;

impl Sql<'_> {
    pub fn report(self, submission: &Submission) -> Result<CaseUpdate> {
        self.hear(submission, false)
    }

    /// Applies a report. A spooled one (`has_waited`) is in time if made before the decision.
    fn hear(self, submission: &Submission, has_waited: bool) -> Result<CaseUpdate> {
        let Submission { key, record, by, claim, has_room, now } = submission;
        record.iter().try_for_each(|record| self.save_match(record))?;
        let reporter = self.account(&UserKey::Id(*by))?.ok_or(Error::NoRow)?;
        let is_open = self.is_window_open(key.number(), *by)?
            || has_waited && self.precedes_decision(key.number(), *now)?;
        let may_report =
            reporter.roles.has(Role::Service) || !self.is_hosted_by_service(key.number())?;
        self.amend(*key, *now, *has_room, |case| {
            Refusal::HostedByService.unless(may_report)?;
            case.hear((reporter.person, reporter.roles), claim, is_open, *now)
        })
    }

    pub fn rule(self, ruling: &query::Rule) -> Result<CaseUpdate> {
        let query::Rule { key, moderator, ref outcome, ref seen, now } = *ruling;
        self.amend(key, now, false, |case| {
            seen.check(case, outcome)?;
            case.rule(moderator, outcome, now)
        })
    }

    /// Stores spooled results. One may already have been committed without the world learning of
    /// it, so the answer lists every reported case and its standings, changed or not.
    pub fn redeliver(self, results: &[SpooledResult]) -> Result<ResultChanges> {
        let mut changes = ResultChanges::default();
        for result in results {
            let submission = match result {
                SpooledResult::Match(record) => {
                    self.save_match(record)?;
                    continue;
                }
                SpooledResult::Report(submission) => submission,
            };
            let (Ok(case), _) = self.hear(submission, true)? else { continue };
            if let Some(name) = &case.ladder {
                let ladder = self.ladder(name)?;
                for player in &case.players {
                    self.add_standing_change(&ladder, player.person.id, &mut changes)?;
                }
            }
            changes.cases.extend((case.state != ResultState::Unreported).then_some(case));
        }
        self.with_next_upkeep(changes)
    }

    pub(super) fn amend(
        self,
        key: MatchKey,
        now: Timestamp,
        has_room: bool,
        rule: impl FnOnce(&mut Case) -> std::result::Result<(), Refusal>,
    ) -> Result<CaseUpdate> {
        let mut changes = ResultChanges::default();
        let Some(number) = self.find_match(key)? else {
            return Ok((Err(Refusal::UnknownMatch), self.with_next_upkeep(changes)?));
        };
        let old = self.case(number)?;
        let mut case = old.clone();
        if let Err(refusal) = rule(&mut case) {
            return Ok((Err(refusal), self.with_next_upkeep(changes)?));
        }
        if old.state == ResultState::Unreported && case.state != old.state {
            self.open_windows(&case, has_room)?;
        }
        let mut case = self.save_case(&old, case, now, &mut changes)?;
        self.review_reporters(&old, &case, now, &mut changes)?;
        if let Some(latest) = changes.cases.iter().rfind(|one| one.match_id == case.match_id) {
            case = latest.clone();
        }
        Ok((Ok(case), self.with_next_upkeep(changes)?))
    }

    /// Reviews each reporter's trust. If it has changed, their open disputes are decided again.
    fn review_reporters(
        self,
        old: &Case,
        new: &Case,
        now: Timestamp,
        changes: &mut ResultChanges,
    ) -> Result<()> {
        let (before, after) = (old.incidents(), new.incidents());
        let mut changed = Vec::new();
        for (index, report) in new.reports.iter().enumerate() {
            let user = report.by.id;
            let is_doubted = new.player(user).is_some_and(|player| !player.is_believed);
            let own = |all: &[(UserId, Incident, _)]| all.iter().find(|one| one.0 == user).copied();
            let has_news = own(&before) != own(&after) || is_doubted && index >= old.reports.len();
            if has_news && self.review_trust(user)? {
                changed.push(user);
            }
        }
        for user in changed {
            for number in self.open_disputes_of(user)? {
                let old = self.case(number)?;
                if old.state == ResultState::Disputed {
                    let mut case = old.clone();
                    case.decide(now);
                    self.save_case(&old, case, now, changes)?;
                }
            }
        }
        Ok(())
    }

    pub fn upkeep(self, step: &UpkeepStep, rerating: &Rerating) -> Result<ResultChanges> {
        let mut changes = ResultChanges::default();
        self.advance_deadlines(step)?;
        let sql = "SELECT id FROM matches WHERE state = 1 AND settles_at <= ? ORDER BY settles_at, id LIMIT ?";
        for number in self.all(sql, (millis(step.uptime), CLAIMS_PER_STEP), |row| row.get(0))? {
            let old = self.case(number)?;
            let mut case = old.clone();
            case.settle_claim(step.now);
            self.save_case(&old, case, step.now, &mut changes)?;
        }
        rerating.step(self, step.now, &mut changes)?;
        self.with_next_upkeep(changes)
    }

    pub fn void_matches_of(
        self,
        user: UserId,
        moderator: Option<UserId>,
        now: Timestamp,
    ) -> Result<(Voided, ResultChanges)> {
        let mut voided: Vec<(u32, Option<i64>, Option<i64>)> = self.all(
            "UPDATE matches SET state = ?4, outcome = ?5, decided_at = ?3
             WHERE id IN (SELECT match_id FROM match_players WHERE user_id = ?1)
                 AND NOT EXISTS (SELECT 1 FROM match_players WHERE match_id = id AND user_id = ?2)
                 AND (?2 IS NULL OR host_id IS DISTINCT FROM ?2) AND NOT (state = ?4 AND outcome = ?5)
             RETURNING id, ladder_id, position",
            (
                user.0,
                moderator.map(|id| id.0),
                now.0,
                ResultState::Ruled as u8,
                MatchOutcome::NoContest.to_string(),
            ),
            |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)),
        )?;
        voided.sort_unstable();
        for &(number, ladder, position) in &voided {
            let (state, outcome) = (ResultState::Ruled, Some(MatchOutcome::NoContest.to_string()));
            self.add_to_feed(
                now,
                &FeedEntry::Result { number, state, outcome, ratings: Vec::new() },
            )?;
            if let Some((ladder, position)) = ladder.zip(position) {
                self.rerate_from(ladder, position)?;
            }
        }
        self.drop_disputes_in_voided_matches(user)?;
        let skipped = self.number(
            "SELECT count(*) FROM match_players JOIN matches ON id = match_id
             WHERE user_id = ? AND NOT (state = ? AND outcome = ?)",
            (user.0, ResultState::Ruled as u8, MatchOutcome::NoContest.to_string()),
        )?;
        let voided = Voided { count: voided.len() as u32, skipped: skipped as u32 };
        Ok((voided, self.with_next_upkeep(ResultChanges::default())?))
    }

    /// One page of the matches that are disputed or have an appeal.
    pub fn disputes(self, after: u32) -> Result<Vec<Case>> {
        let sql = "SELECT id FROM matches WHERE state = 3 AND id > ?1
                   UNION SELECT match_id FROM incidents WHERE kind = 5 AND match_id > ?1
                   ORDER BY 1 LIMIT ?2";
        self.all(sql, (after, DISPUTES_PER_PAGE), |row| self.case(row.get(0)?))
    }

    pub fn recent_matches(self, user: UserId) -> Result<Vec<Case>> {
        let sql =
            "SELECT match_id FROM match_players WHERE user_id = ? ORDER BY match_id DESC LIMIT ?";
        self.all(sql, (user.0, RECENT_MATCHES), |row| self.case(row.get(0)?))
    }

    /// The users' latest decided advert matches, and those with the given numbers, newest first.
    pub fn advert_history(self, users: &[UserId], numbers: &[u32]) -> Result<Vec<Case>> {
        const DECIDED: &str = "game = ? AND state IN (2, 4) AND outcome != 'none'";
        let (mut found, game): (Vec<u32>, _) = (Vec::new(), AdvertView::GAME as u8);
        for user in users {
            let sql = format!(
                "SELECT id FROM match_players JOIN matches ON id = match_id
                 WHERE {DECIDED} AND user_id = ? ORDER BY match_id DESC LIMIT ?"
            );
            found.extend(
                self.all(&sql, (game, user.0, MATCHES_PER_PLAYER), |row| row.get::<u32>(0))?,
            );
        }
        for number in numbers {
            let sql = format!("SELECT id FROM matches WHERE {DECIDED} AND id = ?");
            found.extend(self.first(&sql, (game, number), |row| row.get::<u32>(0))?);
        }
        found.sort_unstable_by(|a, b| b.cmp(a));
        found.dedup();
        found.into_iter().map(|number| self.case(number)).collect()
    }

    fn find_match(self, key: MatchKey) -> Result<Option<u32>> {
        let (number, id) =
            (key.number(), if let MatchKey::Id(id) = key { Some(id.0) } else { None });
        let sql = "SELECT id FROM matches WHERE id = ?1 AND (?2 IS NULL OR uuid = ?2)";
        self.first(sql, (number, id), |row| row.get(0))
    }

    fn save_case(
        self,
        old: &Case,
        mut case: Case,
        now: Timestamp,
        changes: &mut ResultChanges,
    ) -> Result<Arc<Case>> {
        let number = case.match_id.number();
        for (player, _) in
            case.players.iter().zip(&old.players).filter(|(new, old)| new.team != old.team)
        {
            self.run(
                "UPDATE match_players SET team = ? WHERE match_id = ? AND user_id = ?",
                (player.team, number, player.person.id.0),
            )?;
        }
        for Report { by, is_trusted, is_late, outcome } in &case.reports[old.reports.len()..] {
            self.run(
                "INSERT INTO reports (match_id, user_id, is_trusted, is_late, outcome) VALUES (?, ?, ?, ?, ?)",
                (number, by.id.0, is_trusted, is_late, outcome.to_string()),
            )?;
            self.close_window(number, by.id)?;
        }
        self.revise_incidents(old, &case, now)?;
        if (case.state, &case.outcome) == (old.state, &old.outcome) {
            return Ok(Arc::new(case));
        }
        let outcome = case.outcome.as_ref().map(MatchOutcome::to_string);
        self.run(
            "UPDATE matches SET state = ?1, outcome = ?2, decided_at = ?3,
                 settles_at = CASE WHEN state = ?1 THEN settles_at END
             WHERE id = ?4",
            (case.state as u8, outcome, case.decided_at.0, number),
        )?;
        if case.decision() != old.decision() {
            self.apply_decision(&mut case, changes)?;
            self.release_server(&case, now)?;
            self.add_to_feed(now, &(&case).into())?;
        }
        let case = Arc::new(case);
        changes.cases.push(case.clone());
        Ok(case)
    }

    pub fn with_next_upkeep(self, changes: ResultChanges) -> Result<ResultChanges> {
        Ok(ResultChanges { upkeep_at: self.next_upkeep()?, ..changes })
    }

    pub fn case(self, number: u32) -> Result<Case> {
        let players = self.all(
            "SELECT accounts.id, accounts.uuid, accounts.name, team, rating_before, history.season, rating,
                 uncertainty, peak, wins, losses, draws, streak, best_streak, played_at,
                 is_distrusted = 0 AND NOT EXISTS (SELECT 1 FROM incidents
                     WHERE incidents.user_id = accounts.id AND incidents.match_id = matches.id AND kind = ?2)
             FROM matches JOIN match_players ON match_id = matches.id
                 JOIN accounts ON accounts.id = match_players.user_id
                 LEFT JOIN rating_history AS history ON history.ladder_id = matches.ladder_id
                     AND history.user_id = accounts.id AND history.position = matches.position
             WHERE matches.id = ?1 ORDER BY team NULLS FIRST, accounts.id",
            (number, Incident::NoShow as u8),
            |row| {
                let before: Option<f64> = row.get(4)?;
                let change = before.zip(before.map(|_| read_standing_at(row, 5)).transpose()?);
                Ok(Participant { person: read_person(row)?, team: row.get(3)?, is_believed: row.get(15)?, change })
            },
        )?;
        let reports = self.all(
            "SELECT id, uuid, name, is_trusted, outcome, is_late FROM reports JOIN accounts ON id = user_id
             WHERE match_id = ? ORDER BY user_id",
            [number],
            |row| {
                let outcome = parse_column(row, 4, str::parse)?;
                Ok(Report { by: read_person(row)?, is_trusted: row.get(3)?, is_late: row.get(5)?, outcome })
            },
        )?;
        let sql =
            "SELECT uuid, (SELECT name FROM ladders WHERE id = ladder_id), host_id, state, outcome,
                       decided_at, started_at, map, details
                   FROM matches WHERE id = ?";
        let case = self.first(sql, [number], |row| {
            let (state, has_outcome): (u8, _) =
                (row.get(3)?, row.read(4, |value| value != ValueRef::Null)?);
            let unknown = || Error::Invalid(format!("no result has the state {state}"));
            Ok(Case {
                match_id: MatchId(row.get(0)?),
                ladder: row.get(1)?,
                host: row.get::<Option<u32>>(2)?.map(UserId),
                players,
                reports,
                state: *ResultState::ALL.get(usize::from(state)).ok_or_else(unknown)?,
                outcome: has_outcome.then(|| parse_column(row, 4, str::parse)).transpose()?,
                decided_at: Timestamp(row.get(5)?),
                started_at: Timestamp(row.get(6)?),
                map: row.get(7)?,
                details: row.get(8)?,
                ranks: Vec::new(),
                ranked_count: 0,
                replays: self.replays_of(number)?,
            })
        })?;
        case.ok_or(Error::NoRow)
    }
}
