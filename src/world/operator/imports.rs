//! Accounts and ratings from elsewhere. An import takes every row or none.

use muster_model::{
    Caller, ImportedAccount, ImportedRating, Query, Refusal, Reply, ResultChanges, RowProblem,
    Rows, query,
};

use crate::context::{Outcome, reply};
use crate::results::Scope;
use crate::{results, store};

pub fn accounts(cx: &mut impl Scope, from: Caller, rows: Rows<ImportedAccount>) -> Outcome {
    import(cx, from, rows.len(), query::ImportAccounts { rows, at: cx.clock() })
}

pub fn ratings(cx: &mut impl Scope, from: Caller, mut rows: Rows<ImportedRating>) -> Outcome {
    let mut problems = Vec::new();
    for (row, own) in &mut rows {
        match cx.ratings().name_like(&own.ladder) {
            Some(name) => own.ladder = name,
            None => {
                let problem = format!("no ladder is named {:?}", own.ladder);
                problems.push(RowProblem { row: *row, problem });
            }
        }
    }
    if !problems.is_empty() {
        return Err(Refusal::BadRows(problems));
    }
    import(cx, from, rows.len(), query::ImportRatings { rows, at: cx.clock() })
}

fn import(
    cx: &mut impl Scope,
    from: Caller,
    count: usize,
    import: impl Query<Answer = Result<ResultChanges, Refusal>>,
) -> Outcome {
    store::ask(cx, from, import, move |cx, changes| {
        results::apply(cx, changes?);
        reply(Reply::Count(count as u32))
    })
}
