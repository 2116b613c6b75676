//! Loads a match's case, lets the domain's rule change it, and saves it with its ratings.

use std::sync::Arc;

use rusqlite::types::ValueRef;

use super::Verdict;
use super::accounts::read_person;
use super::ladders::read_standing_at;
use super::sql::{Error, Result, Sql, parse_column};
use crate::domain::{
    Case, Docket, Game, Hearing, KeptResult, MatchId, MatchKey, MatchOutcome, Participant, Refusal,
    Report, ResultState, Testimony, Timestamp, UserId, UserKey,
};

const CLAIMS_PER_STEP: u32 = 32;
const DISPUTES_PER_PAGE: u32 = 50;
const RECENT_MATCHES: u32 = 10;
const MATCHES_PER_PLAYER: u32 = 10;

impl Sql<'_> {
    pub fn report(self, testimony: &Testimony) -> Result<Hearing> {
        let Testimony { key, record, by, claim, claim_wait, now } = testimony;
        record.iter().try_for_each(|record| self.save_match(record))?;
        let reporter = self.account(&UserKey::Id(*by))?.ok_or(Error::NoRow)?;
        self.amend(*key, |case| {
            case.hear((reporter.person, reporter.roles), claim, *claim_wait, *now)
        })
    }

    /// One of these may have been committed with nobody hearing of it. So the docket tells where
    /// each match and its players stand, whether or not that is new.
    pub fn redeliver(self, results: &[KeptResult]) -> Result<Docket> {
        let mut docket = Docket::default();
        for result in results {
            let testimony = match result {
                KeptResult::Match(record) => {
                    self.save_match(record)?;
                    continue;
                }
                KeptResult::Report(testimony) => testimony,
            };
            let (Ok(case), _) = self.report(testimony)? else { continue };
            if let Some(name) = &case.ladder {
                let ladder = self.ladder(name)?;
                for player in &case.players {
                    self.note_standing(&ladder, player.person.id, &mut docket)?;
                }
            }
            docket.cases.extend((case.state != ResultState::Unreported).then_some(case));
        }
        self.close_docket(docket)
    }

    pub fn amend(
        self,
        key: MatchKey,
        rule: impl FnOnce(&mut Case) -> std::result::Result<(), Refusal>,
    ) -> Result<Hearing> {
        let mut docket = Docket::default();
        let answer = match self.find_match(key)? {
            Some(number) => self.change_case(number, rule, &mut docket)?,
            None => Err(Refusal::UnknownMatch),
        };
        Ok((answer, self.close_docket(docket)?))
    }

    pub fn upkeep(self, now: Timestamp) -> Result<Docket> {
        let mut docket = Docket::default();
        let sql = "SELECT id FROM matches WHERE state = 1 AND decided_at <= ? ORDER BY decided_at, id LIMIT ?";
        for number in self.all(sql, (now.0, CLAIMS_PER_STEP), |row| row.get(0))? {
            let uphold = |case: &mut Case| {
                case.uphold_claim(now);
                Ok(())
            };
            // That rule refuses nothing.
            let _ = self.change_case(number, uphold, &mut docket)?;
        }
        self.rerate_some(&mut docket)?;
        self.close_docket(docket)
    }

    pub fn void_matches_of(
        self,
        user: UserId,
        moderator: Option<UserId>,
        now: Timestamp,
    ) -> Result<(u32, Docket)> {
        let voided: Vec<(Option<i64>, Option<i64>)> = self.all(
            "UPDATE matches SET state = ?4, outcome = ?5, decided_at = ?3
             WHERE id IN (SELECT match_id FROM match_players WHERE user_id = ?1)
                 AND NOT EXISTS (SELECT 1 FROM match_players WHERE match_id = id AND user_id = ?2)
                 AND (?2 IS NULL OR host_id IS DISTINCT FROM ?2) AND NOT (state = ?4 AND outcome = ?5)
             RETURNING ladder_id, position",
            (
                user.0,
                moderator.map(|id| id.0),
                now.0,
                ResultState::Ruled as u8,
                MatchOutcome::NoContest.to_string(),
            ),
            |row| Ok((row.get(0)?, row.get(1)?)),
        )?;
        for (ladder, position) in
            voided.iter().filter_map(|&(ladder, position)| ladder.zip(position))
        {
            self.rerate_from(ladder, position)?;
        }
        Ok((voided.len() as u32, self.close_docket(Docket::default())?))
    }

    pub fn disputes(self, after: u32) -> Result<Vec<Case>> {
        let sql = "SELECT id FROM matches WHERE state = 3 AND id > ? ORDER BY id LIMIT ?";
        self.all(sql, (after, DISPUTES_PER_PAGE), |row| self.case(row.get(0)?))
    }

    pub fn recent_matches(self, user: UserId) -> Result<Vec<Case>> {
        let sql =
            "SELECT match_id FROM match_players WHERE user_id = ? ORDER BY match_id DESC LIMIT ?";
        self.all(sql, (user.0, RECENT_MATCHES), |row| self.case(row.get(0)?))
    }

    /// Newest first.
    pub fn advert_history(self, users: &[UserId], numbers: &[u32]) -> Result<Vec<Case>> {
        const DECIDED: &str = "game = ? AND state IN (2, 4) AND outcome != 'none'";
        let (mut found, game): (Vec<u32>, _) = (Vec::new(), Game::Rlink as u8);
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

    fn change_case(
        self,
        number: u32,
        rule: impl FnOnce(&mut Case) -> std::result::Result<(), Refusal>,
        docket: &mut Docket,
    ) -> Verdict<Arc<Case>> {
        let old = self.case(number)?;
        let mut case = old.clone();
        if let Err(refusal) = rule(&mut case) {
            return Ok(Err(refusal));
        }
        for (player, _) in
            case.players.iter().zip(&old.players).filter(|(new, old)| new.team != old.team)
        {
            self.run(
                "UPDATE match_players SET team = ? WHERE match_id = ? AND user_id = ?",
                (player.team, number, player.person.id.0),
            )?;
        }
        for Report { by, is_trusted, outcome } in &case.reports[old.reports.len()..] {
            self.run(
                "INSERT INTO reports (match_id, user_id, is_trusted, outcome) VALUES (?, ?, ?, ?)",
                (number, by.id.0, is_trusted, outcome.to_string()),
            )?;
        }
        if (case.state, &case.outcome) == (old.state, &old.outcome) {
            return Ok(Ok(Arc::new(case)));
        }
        let outcome = case.outcome.as_ref().map(MatchOutcome::to_string);
        self.run(
            "UPDATE matches SET state = ?, outcome = ?, decided_at = ? WHERE id = ?",
            (case.state as u8, outcome, case.decided_at.0, number),
        )?;
        if case.decision() != old.decision() {
            self.apply_decision(&mut case, docket)?;
        }
        let case = Arc::new(case);
        docket.cases.push(case.clone());
        Ok(Ok(case))
    }

    pub fn close_docket(self, mut docket: Docket) -> Result<Docket> {
        let sql = "SELECT coalesce((SELECT 0 FROM ladders WHERE rerate_from IS NOT NULL LIMIT 1),
                       (SELECT min(decided_at) FROM matches WHERE state = 1))";
        let time = self.first(sql, (), |row| row.get::<Option<i64>>(0))?;
        docket.upkeep_at = time.flatten().map(Timestamp);
        Ok(docket)
    }

    pub fn case(self, number: u32) -> Result<Case> {
        let players = self.all(
            "SELECT accounts.id, accounts.uuid, accounts.name, team, rating_before, history.season, rating,
                 uncertainty, peak, wins, losses, draws, streak, best_streak, played_at
             FROM matches JOIN match_players ON match_id = matches.id
                 JOIN accounts ON accounts.id = match_players.user_id
                 LEFT JOIN rating_history AS history ON history.ladder_id = matches.ladder_id
                     AND history.user_id = accounts.id AND history.position = matches.position
             WHERE matches.id = ? ORDER BY team NULLS FIRST, accounts.id",
            [number],
            |row| {
                let before: Option<f64> = row.get(4)?;
                let change = before.zip(before.map(|_| read_standing_at(row, 5)).transpose()?);
                Ok(Participant { person: read_person(row)?, team: row.get(3)?, change })
            },
        )?;
        let reports = self.all(
            "SELECT id, uuid, name, is_trusted, outcome FROM reports JOIN accounts ON id = user_id
             WHERE match_id = ? ORDER BY user_id",
            [number],
            |row| {
                let outcome = parse_column(row, 4, str::parse)?;
                Ok(Report { by: read_person(row)?, is_trusted: row.get(3)?, outcome })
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
