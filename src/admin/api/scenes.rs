//! The calls behind the console's map.

use serde_json::Value;
use uuid::Uuid;

use super::{Failure, Visit};
use crate::admin::exchange::{Answer, Body, Source};
use crate::admin::scene;
use crate::protocols::liveview::TapRefusal;
use muster_model::Refusal;
use muster_wire::http::Status;

fn lines(source: Source) -> Answer {
    Answer {
        status: Status::OK,
        content_type: "application/x-ndjson",
        body: Body::Streamed(source),
    }
}

pub fn list(visit: &Visit, skipped: usize) -> Result<Value, Failure> {
    Ok(scene::list_streams(&visit.office.plant.streams().ok_or(Refusal::Busy)?, skipped))
}

/// The catalogue must have shown it, since that hides a recording until its delay has run out.
pub fn replay<'a>(visit: &Visit, id: Uuid) -> Result<Answer<'a>, Failure> {
    let library = visit.office.plant.library().ok_or(Refusal::Storage)?;
    let data = library.open_entry(id, muster_wire::vtgr::DATA_NAME).map_err(|error| {
        Failure::new(Status::CONFLICT, format!("The recording cannot be read: {error}"))
    })?;
    Ok(lines(Box::new(|out| scene::replay(data, out))))
}

pub fn follow(visit: Visit, lobby: String, joins: bool) -> Result<Answer, Failure> {
    let tap = visit.office.plant.tap(&lobby, joins).map_err(|refusal| match refusal {
        TapRefusal::NoLobby => Failure::new(Status::NOT_FOUND, refusal),
        TapRefusal::Busy => Failure::new(Status::SERVICE_UNAVAILABLE, refusal),
    })?;
    Ok(lines(Box::new(move |out| scene::follow(&tap, &lobby, || is_still_staff(&visit), out))))
}

/// A stream can outlast its reader's role or token. A server that cannot tell lets it go on.
fn is_still_staff(visit: &Visit) -> bool {
    let Some(pass) = visit.pass.clone().filter(|_| visit.by.staff.is_some()) else { return true };
    matches!(
        visit.office.plant.operator().identify(visit.address, pass),
        Ok(_) | Err(Refusal::Busy | Refusal::Storage)
    )
}
