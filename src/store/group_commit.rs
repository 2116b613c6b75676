//! Commits requests in groups, and decides each request's answer when a commit fails.

use std::cell::Cell;

use super::sql::{self, Sql};
use super::sqlite::truncate_log;
use super::{Commit, Database, SCAN_TIME, STATEMENT_TIME, Store};
use muster_model::{JobId, Query, Request, Response, SpooledResult, StoreError};

type Answer = Result<Response, StoreError>;

enum Outcome {
    Answered(Answer),
    InDoubt(Response),
}

impl Store {
    /// Like `answer_all`, for one query.
    pub fn ask<Q: Query>(&mut self, query: Q) -> Result<Q::Answer, StoreError> {
        Q::answer_in(self.answer_all(&[query.into()]).remove(0)?).ok_or(StoreError::Invalid)
    }

    /// Answers every request before returning. A commit in doubt counts as failed.
    pub fn answer_all(&mut self, requests: &[Request]) -> Vec<Answer> {
        let mut answers = Vec::from_iter(requests.iter().map(|_| Err(StoreError::Failed)));
        let jobs = Vec::from_iter((0..requests.len() as u64).map(JobId));
        self.doubt.iter_mut().for_each(Vec::clear);
        self.serve(&jobs, requests, |job, answer| answers[job.0 as usize] = answer);
        answers
    }

    /// Answers each request exactly once. If a commit is in doubt, a later call answers its
    /// requests, before any request that succeeds after them.
    pub fn serve(
        &mut self,
        jobs: &[JobId],
        requests: &[Request],
        mut answer: impl FnMut(JobId, Answer),
    ) {
        if let Database::Postgres { writer, .. } = &mut self.database
            && let Some(has_happened) = writer.settle()
        {
            for (job, response) in self.doubt.take().into_iter().flatten() {
                answer(job, has_happened.then_some(response).ok_or(StoreError::Failed));
            }
        }
        let outcomes = self.commit(requests);
        let is_erasure = |request: &Request| matches!(request.without_audit(), Request::Erase(_));
        self.truncate_log_after_erasure(requests.iter().any(is_erasure));
        let kept = self.keep(requests, &outcomes);
        for (index, outcome) in outcomes.into_iter().enumerate() {
            let job = jobs[index];
            match (outcome, &requests[index]) {
                (_, Request::SaveMatch(query)) if kept.contains(&index) => {
                    answer(job, Ok(query.respond(())));
                }
                _ if kept.contains(&index) => answer(job, Err(StoreError::Spooled)),
                (Outcome::Answered(result), _) => answer(job, result),
                (Outcome::InDoubt(response), _) => {
                    self.doubt.get_or_insert_default().push((job, response));
                }
            }
        }
    }

    /// Whether `serve` has work to do even with no new request.
    pub fn has_unfinished_work(&self) -> bool {
        self.is_in_doubt() || self.has_erased_data_in_log
    }

    /// Truncates SQLite's log after an erasure, since old pages in it still hold the erased data. A
    /// reader, such as a backup, can prevent that; the next call then tries again.
    fn truncate_log_after_erasure(&mut self, has_erased: bool) {
        if let Database::Sqlite { connection, .. } = &self.database
            && (has_erased || self.has_erased_data_in_log)
        {
            self.has_erased_data_in_log = !matches!(truncate_log(connection), Ok(true));
        }
    }

    /// Whether the outcome of a commit is still unknown, so that `serve` owes answers.
    pub fn is_in_doubt(&self) -> bool {
        self.doubt.is_some()
    }

    /// Commits the requests as one group. If that fails each is tried alone, so that reads still
    /// succeed and one bad write does not take the others with it.
    fn commit(&mut self, requests: &[Request]) -> Vec<Outcome> {
        if requests.is_empty() {
            return Vec::new();
        }
        let time = if requests.iter().any(scans_a_table) { SCAN_TIME } else { STATEMENT_TIME };
        let has_upkeep = requests.iter().any(|request| matches!(request, Request::Upkeep(_)));
        let is_retry = Cell::new(false);
        let answer = |sql: Sql| -> sql::Result<Vec<_>> {
            // PostgreSQL's writer tries again after a lost connection.
            if has_upkeep && is_retry.replace(true) {
                self.rerating.abandon_round();
            }
            requests.iter().map(|request| sql.answer(request, &self.rerating)).collect()
        };
        let commit = self.database.transact(time, answer);
        if has_upkeep && !matches!(commit, Commit::Done(_)) {
            self.rerating.abandon_round();
        }
        match commit {
            Commit::Done(all) => all.into_iter().map(|one| Outcome::Answered(Ok(one))).collect(),
            Commit::InDoubt(all) => {
                tracing::warn!("the database went away during a commit, whose answers must wait");
                self.doubt = Some(Vec::new());
                all.into_iter().map(Outcome::InDoubt).collect()
            }
            Commit::Failed(error) if requests.len() > 1 && !error.is_connection_lost() => {
                requests.chunks(1).flat_map(|one| self.commit(one)).collect()
            }
            Commit::Failed(error) => {
                self.failure_count += 1;
                // Log at powers of two only, so that a full disk cannot flood the log.
                if self.failure_count.is_power_of_two() {
                    tracing::error!(
                        "the database refused a request ({} so far): {error}",
                        self.failure_count
                    );
                }
                let error =
                    if error.is_bad_request() { StoreError::Invalid } else { StoreError::Failed };
                requests.iter().map(|_| Outcome::Answered(Err(error))).collect()
            }
        }
    }

    /// Spools the results that may not have been committed, and returns their indices.
    fn keep(&self, requests: &[Request], outcomes: &[Outcome]) -> Vec<usize> {
        let Some(spool) = self.spool() else { return Vec::new() };
        let unsure = |(index, outcome): (usize, &Outcome)| {
            let is_unsure =
                matches!(outcome, Outcome::InDoubt(_) | Outcome::Answered(Err(StoreError::Failed)));
            match &requests[index] {
                Request::SaveMatch(query) if is_unsure => {
                    Some((index, SpooledResult::Match(Box::new(query.0.clone()))))
                }
                Request::Report(query) if is_unsure => {
                    Some((index, SpooledResult::Report(query.0.clone())))
                }
                _ => None,
            }
        };
        spool.keep(outcomes.iter().enumerate().filter_map(unsure))
    }
}

fn scans_a_table(request: &Request) -> bool {
    use Request::{
        Erase, Expire, ExportAccount, OpenLadders, PastPage, ReadAudit, SearchAccounts,
        VoidMatchesOf,
    };
    matches!(
        request.without_audit(),
        Erase(_)
            | Expire(_)
            | ExportAccount(_)
            | OpenLadders(_)
            | ReadAudit(_)
            | SearchAccounts(_)
            | VoidMatchesOf(_)
            | PastPage(_)
    )
}
