//! Answers the ageLANServer launcher, and the game's requests for text moderation.

use serde_json::json;
use uuid::Uuid;

use super::settings::RlinkSettings;
use muster_model::JsonObject;
use muster_wire::http::{Response, Status};

const DISCOVERY_GREETING: &[u8] = b"ageLANServer";

/// Returns the reply, if the datagram is a discovery request.
pub fn answer_discovery(datagram: &[u8], server_id: Uuid) -> Option<Vec<u8>> {
    (datagram == DISCOVERY_GREETING).then(|| [DISCOVERY_GREETING, server_id.as_bytes()].concat())
}

pub fn serve(
    settings: &RlinkSettings,
    path: &str,
    body: &[u8],
    respond: impl FnOnce(&Response),
) -> Result<(), Status> {
    match &*path.to_ascii_lowercase() {
        "/test" => {
            let about = json!({ "GameTitle": "age2", "Version": concat!("Muster ", env!("CARGO_PKG_VERSION")) });
            let headers = &[("X-Id", &*settings.server_id.to_string()), ("X-Version", "2")];
            let body = about.to_string();
            respond(&Response { headers, ..Response::json(Status::OK, body.as_bytes()) });
        }
        "/cacert.pem" => respond(&Response {
            content_type: "application/x-pem-file",
            ..Response::text(Status::OK, &settings.root_certificate)
        }),
        "/textmoderation" => respond(&Response::json(Status::OK, moderate(body).as_bytes())),
        _ => return Err(Status::NOT_FOUND),
    }
    Ok(())
}

/// Answers a moderation request by allowing the text.
fn moderate(body: &[u8]) -> &'static str {
    let request: JsonObject = serde_json::from_slice(body).unwrap_or_default();
    if request.get::<String>("textType").as_deref() != Some("SanitisationUsername") {
        return "";
    }
    r#"{"filterResult":"Allow","familyFriendlyResult":"Allow","mediumResult":"Allow","matureResult":"Allow","maturePlusResult":"Allow","translationAvailable":false}"#
}
