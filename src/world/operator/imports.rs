//! Accounts, relationships and ratings from elsewhere. An import takes every row or none.

use muster_model::{
    Caller, Import, ImportedRating, ImportedRows, Refusal, Reply, RowProblem, Rows, query,
};

use super::origins;
use crate::context::{Outcome, reply};
use crate::sessions::Scope;
use crate::{ratings, results, social, store};

pub fn run(cx: &mut impl Scope, from: Caller, mut import: Import) -> Outcome {
    if let ImportedRows::Ratings(rows) = &mut import.rows {
        resolve_ladders(cx, rows)?;
    }
    let count = import.rows.count() as u32;
    store::ask(cx, from, query::StoreImport { import, at: cx.clock() }, move |cx, changes| {
        let changes = changes?;
        results::apply(cx, changes.results);
        changes.ignores.into_iter().for_each(|(user, other)| social::add_ignore(cx, user, other));
        changes.banned_for_good.into_iter().for_each(|user| ratings::set_banned(cx, user, true));
        origins::apply(cx, changes.origin_bans);
        reply(Reply::Count(count))
    })
}

/// Gives each row the configured name of its ladder.
fn resolve_ladders(cx: &impl Scope, rows: &mut Rows<ImportedRating>) -> Result<(), Refusal> {
    let mut problems = Vec::new();
    for (row, own) in rows {
        match cx.ratings().name_like(&own.ladder) {
            Some(name) => own.ladder = name,
            None => {
                let problem = format!("no ladder is named {:?}", own.ladder);
                problems.push(RowProblem { row: *row, problem });
            }
        }
    }
    if problems.is_empty() { Ok(()) } else { Err(Refusal::BadRows(problems)) }
}
