//! The calls behind the console's map.

use hyper::StatusCode;
use serde_json::Value;
use uuid::Uuid;

use super::{ApiCaller, Failure};
use crate::admin::http::{Answer, Source};
use crate::admin::scene;
use crate::protocols::liveview::TapRefusal;
use muster_model::Refusal;

const JSON_LINES: &str = "application/x-ndjson";

pub fn list(caller: &ApiCaller, skipped: usize) -> Result<Value, Failure> {
    Ok(scene::list_streams(&caller.admin.server.streams().ok_or(Refusal::Busy)?, skipped))
}

/// The caller must first find the recording in the catalogue, which hides it until its delay has
/// passed.
pub fn replay<'a>(caller: &ApiCaller, id: Uuid) -> Result<Answer<'a>, Failure> {
    let library = caller.admin.server.library().ok_or(Refusal::Storage)?;
    let data = library.open_entry(id, muster_wire::vtgr::DATA_NAME).map_err(|error| {
        Failure::new(StatusCode::CONFLICT, format!("The recording cannot be read: {error}"))
    })?;
    Ok(Answer::streamed(JSON_LINES, Box::new(|out| scene::replay(data, out))))
}

pub fn follow(caller: ApiCaller, lobby: String, joins: bool) -> Result<Answer, Failure> {
    let tap = caller.admin.server.tap(&lobby, joins).map_err(|refusal| match refusal {
        TapRefusal::NoLobby => Failure::new(StatusCode::NOT_FOUND, refusal),
        TapRefusal::Busy => Failure::new(StatusCode::SERVICE_UNAVAILABLE, refusal),
    })?;
    let source: Source =
        Box::new(move |out| scene::follow(&tap, &lobby, || is_still_staff(&caller), out));
    Ok(Answer::streamed(JSON_LINES, source))
}

/// Checks the token again, since a stream can outlast its reader's role. If the server is too busy
/// to check, the stream goes on.
fn is_still_staff(caller: &ApiCaller) -> bool {
    let Some(pass) = caller.pass.clone().filter(|_| caller.by.staff.is_some()) else {
        return true;
    };
    matches!(
        caller.admin.server.operator().identify(caller.address, pass),
        Ok(_) | Err(Refusal::Busy | Refusal::Storage)
    )
}
