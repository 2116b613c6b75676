//! The routes that list and send recordings.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::protocols::liveview::downloads::Delivery;
use crate::protocols::liveview::files::Source;
use crate::protocols::liveview::responses::{ANY_ORIGIN, refuse};
use crate::protocols::liveview::services::Services;
use crate::protocols::recordings::shown_info;
use crate::protocols::web::{Peer, Web};
use muster_model::{FoundRecording, Reader, RecordingQuery};
use muster_wire::http::{ByteRange, Response, Status};
use muster_wire::vtgr::DATA_NAME;

#[derive(Debug, Serialize, Deserialize)]
pub enum Query {
    /// The whole file, or one entry of it.
    Download { id: Uuid, entry: Option<String>, range: Option<ByteRange> },
    /// The list, sent page by page. It holds the position at which the last page ended.
    List(Option<(i64, Uuid)>),
}

impl Query {
    pub fn query(&self, reader: Reader) -> RecordingQuery {
        let query = RecordingQuery { reader, ..Default::default() };
        match *self {
            Self::Download { id, .. } => RecordingQuery { id: Some(id), ..query },
            Self::List(before) => RecordingQuery { before, ..query },
        }
    }

    /// Sends what was `found`. Returns the request for the next page, if there is one.
    pub fn advance(
        self,
        web: &mut Web,
        peer: Peer,
        found: &[FoundRecording],
        services: &mut Services,
    ) -> Option<Self> {
        let Self::Download { id, entry, range } = self else {
            return send_page(web, peer, found, matches!(self, Self::List(None)));
        };
        match (services.settings.recordings.clone().filter(|_| !found.is_empty()), entry) {
            (None, None) => refuse(web, peer.id, Status::BAD_REQUEST),
            (None, Some(_)) => refuse(web, peer.id, Status::NOT_FOUND),
            (Some(recordings), entry) => {
                let is_paused = entry.as_deref() == Some(DATA_NAME) && range.is_none();
                let source = match entry {
                    Some(name) => Source::Entry(recordings, id, name),
                    None => Source::File(recordings, id),
                };
                let delivery = Delivery::Response { range, is_paused };
                services.downloads.start(web, peer, source, delivery);
            }
        }
        None
    }
}

fn send_page(web: &mut Web, peer: Peer, found: &[FoundRecording], is_first: bool) -> Option<Query> {
    let head = Response { headers: &[ANY_ORIGIN], ..Response::json(Status::OK, b"[") };
    if is_first && !web.start_stream(peer.id, &head, None) {
        return None;
    }
    let separator = if is_first || found.is_empty() { "" } else { "," };
    let infos = found.iter().map(|one| shown_info(one).unwrap_or_default().to_string());
    let page = separator.to_owned() + &Vec::from_iter(infos).join(",");
    web.allow(peer.id, page.len());
    web.stream(peer.id, page.as_bytes());
    let last = found.last().filter(|_| found.len() == RecordingQuery::RESULTS_MAX);
    if last.is_none() {
        web.stream(peer.id, b"]");
        web.end_stream(peer.id);
    }
    last.map(|last| Query::List(Some((last.started_millis, last.id))))
}
