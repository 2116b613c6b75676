//! The catalogue of recordings, which the store holds.

use muster_model::{
    Caller, CatalogueChange, Output, Reader, Recording, RecordingQuery, Refusal, Reply, query,
};

use crate::context::{Outcome, reply};
use crate::store;
use crate::store::Scope;

pub fn find(cx: &mut impl Scope, from: Caller, query: RecordingQuery) -> Outcome {
    Refusal::Busy.unless(!cx.store().is_busy())?;
    let now_millis = cx.unix_time().as_millis() as i64;
    store::fetch(cx, from, query::FindRecordings { query, now_millis }, Reply::Recordings)
}

/// An entry with the same id stays as it is, and so keeps its match and its delay.
pub fn import(cx: &mut impl Scope, from: Caller, recording: Recording) -> Outcome {
    let query =
        RecordingQuery { id: Some(recording.id), reader: Reader::Staff, ..Default::default() };
    store::ask(cx, from, query::FindRecordings { query, now_millis: i64::MAX }, move |cx, found| {
        if !found.is_empty() {
            return reply(Reply::Count(0));
        }
        store::fetch(cx, from, query::Catalogue(CatalogueChange::Add(recording)), |()| {
            Reply::Count(1)
        })
    })
}

/// Confirms the change to the recorder of that shard's node once it is stored.
pub fn catalogue(cx: &mut impl Scope, shard: usize, change: CatalogueChange) {
    store::submit(cx, query::Catalogue(change.clone()), move |cx, result| {
        if result.is_ok() {
            cx.output(Output::Catalogued { shard, change });
        }
    });
}
