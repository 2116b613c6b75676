//! Serves the two files that the game downloads at its start, behind signed links.

use std::hash::Hash;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest, Md5};
use siphasher::sip128::{Hasher128, SipHasher};

use super::params::{self, Params};
use super::route_context::{RouteContext, Step, answer};
use super::row::{NULL, row};
use super::settings::RlinkSettings;
use muster_model::{Secret, Timestamp};
use muster_wire::http::{Form, Response, Status};

pub const PATH_PREFIX: &str = "/cloudfiles/";
const LINK_LIFE: Duration = Duration::from_mins(5);
const API_VERSION: &str = "2019-02-02";
const FILES: [File; 2] = [
    File { id: 1, name: "_data.txt", text: "# LIVE SERVER\n# no data" },
    File { id: 2, name: "_resources.txt", text: "# LIVE SERVER\n# no resources" },
];

struct File {
    id: u32,
    name: &'static str,
    text: &'static str,
}

impl File {
    fn key(&self) -> String {
        format!("game/{}", hex::encode(Secret::new(self.text).hash()))
    }

    fn by_key(key: &str) -> Option<&'static Self> {
        FILES.iter().find(|file| file.key() == key)
    }

    fn signature(&self, settings: &RlinkSettings, expiry: &str) -> String {
        let mut hasher = SipHasher::new_with_key(&settings.cloud_key);
        (self.id, expiry).hash(&mut hasher);
        hex::encode(hasher.finish128().as_bytes())
    }
}

pub fn list(ctx: &mut RouteContext, params: &Params) -> Option<Step> {
    let names = params.list("names");
    let find = |name: &String| FILES.iter().find(|file| file.name == name);
    let files = Vec::from_iter(names.iter().take(FILES.len() * 8).map(find));
    let rows = files.iter().map(|file| match file {
        Some(file) => {
            let url = format!("https://{}{PATH_PREFIX}{}", ctx.host, file.key());
            serde_json::json!([file.name, file.text.len(), file.id, url, file.key()])
        }
        None => serde_json::json!([NULL]),
    });
    answer(row![if files.iter().all(Option::is_some) { 0 } else { 2 }, Vec::from_iter(rows)])
}

pub fn sign(ctx: &mut RouteContext, params: &Params) -> Option<Step> {
    let (key, expiry) = (params.get("key")?, ctx.clock + LINK_LIFE);
    let file = File::by_key(key.strip_prefix(PATH_PREFIX).unwrap_or(key))?;
    let time = expiry.to_string();
    let (signature, time) =
        (file.signature(ctx.recipient.settings, &time), time.replace(':', "%3A"));
    answer(row![0, expiry, format!("sig={signature}&se={time}&sv={API_VERSION}&sp=r&sr=b"), key])
}

pub fn download(
    settings: &RlinkSettings,
    key: &str,
    form: &Form,
    now: Timestamp,
    respond: impl FnOnce(&Response),
) -> Result<(), Status> {
    let file = File::by_key(key).ok_or(Status::NOT_FOUND)?;
    // Times in this form sort as text.
    let expiry = params::find(form, "se").filter(|&expiry| *now.to_string() <= *expiry);
    let signature =
        expiry.map(|expiry| file.signature(settings, expiry)).ok_or(Status::UNAUTHORIZED)?;
    if params::find(form, "sig") != Some(&signature) {
        return Err(Status::UNAUTHORIZED);
    }
    let digest = Md5::digest(file.text);
    let headers = &[
        ("Content-MD5", &*STANDARD.encode(digest)),
        ("ETag", &format!("\"{}\"", hex::encode(digest))),
        ("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT"),
        ("x-ms-version", API_VERSION),
        ("x-ms-blob-type", "BlockBlob"),
        ("x-ms-meta-filename", file.name),
        ("x-ms-meta-ContentLength", &file.text.len().to_string()),
    ];
    let text = Response::text(Status::OK, file.text);
    respond(&Response { content_type: "text/plain", headers, ..text });
    Ok(())
}
