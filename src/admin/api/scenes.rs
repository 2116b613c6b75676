//! The calls behind the console's map.

use hyper::StatusCode;
use serde_json::Value;
use uuid::Uuid;

use super::{Failure, Requester};
use crate::admin::http::{Answer, Body, Source};
use crate::admin::scene;
use crate::protocols::liveview::TapRefusal;
use muster_model::Refusal;

fn lines(source: Source) -> Answer {
    Answer {
        status: StatusCode::OK,
        content_type: "application/x-ndjson",
        body: Body::Streamed(source),
    }
}

pub fn list(requester: &Requester, skipped: usize) -> Result<Value, Failure> {
    Ok(scene::list_streams(&requester.admin.server.streams().ok_or(Refusal::Busy)?, skipped))
}

/// The caller must first find the recording in the catalogue, which hides it until its delay has
/// passed.
pub fn replay<'a>(requester: &Requester, id: Uuid) -> Result<Answer<'a>, Failure> {
    let library = requester.admin.server.library().ok_or(Refusal::Storage)?;
    let data = library.open_entry(id, muster_wire::vtgr::DATA_NAME).map_err(|error| {
        Failure::new(StatusCode::CONFLICT, format!("The recording cannot be read: {error}"))
    })?;
    Ok(lines(Box::new(|out| scene::replay(data, out))))
}

pub fn follow(requester: Requester, lobby: String, joins: bool) -> Result<Answer, Failure> {
    let tap = requester.admin.server.tap(&lobby, joins).map_err(|refusal| match refusal {
        TapRefusal::NoLobby => Failure::new(StatusCode::NOT_FOUND, refusal),
        TapRefusal::Busy => Failure::new(StatusCode::SERVICE_UNAVAILABLE, refusal),
    })?;
    Ok(lines(Box::new(move |out| scene::follow(&tap, &lobby, || is_still_staff(&requester), out))))
}

/// Checks the token again, since a stream can outlast its reader's role. If the server is too busy
/// to check, the stream goes on.
fn is_still_staff(requester: &Requester) -> bool {
    let Some(pass) = requester.pass.clone().filter(|_| requester.by.staff.is_some()) else {
        return true;
    };
    matches!(
        requester.admin.server.operator().identify(requester.address, pass),
        Ok(_) | Err(Refusal::Busy | Refusal::Storage)
    )
}
