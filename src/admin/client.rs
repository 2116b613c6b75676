//! How `muster admin` reaches the API: through the socket in the data directory.

use std::io::{self, Cursor, Read, Write};
use std::path::Path;

use anyhow::Context;
use bytes::Bytes;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body, Frame, Incoming};
use hyper_util::rt::TokioIo;
use tokio::runtime::Runtime;

use super::http::Answer;
use super::{Call, socket_file};

/// The file of an import, with its length.
pub type Upload = (u64, Box<dyn Read + Send>);

pub struct Response {
    pub is_success: bool,
    /// Whether the body's length is unknown, so that it should be passed on as it comes.
    pub is_streamed: bool,
    body: Incoming,
    runtime: Runtime,
}

pub fn send(
    data_dir: &Path,
    call: &Call,
    reason: &str,
    upload: Option<Upload>,
    wants_json: bool,
) -> anyhow::Result<Response> {
    let (name, mut parameters) = call.parts();
    parameters.insert("reason".to_owned(), reason.into());
    let json = serde_json::to_vec(&parameters)?;
    parameters.retain(|_, value| !value.is_null());
    let (query, (length, mut source)): (_, Upload) = match upload {
        Some(upload) => (serde_urlencoded::to_string(&parameters)?, upload),
        None => (String::new(), (json.len() as u64, Box::new(Cursor::new(json)))),
    };
    let frames = std::iter::from_fn(move || {
        let mut chunk = Vec::new();
        let count = source.by_ref().take(64 << 10).read_to_end(&mut chunk);
        count.map(|count| (count > 0).then(|| Frame::data(Bytes::from(chunk)))).transpose()
    });
    let request = hyper::Request::post(format!("/api/{name}?{query}"))
        .header("Host", "muster")
        .header("Accept", if wants_json { Answer::JSON } else { "*/*" })
        .header("Content-Length", length)
        .body(StreamBody::new(futures_lite::stream::iter(frames)))?;

    let stream = socket_file::connect(data_dir)?;
    stream.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let response = runtime.block_on(async {
        let stream = TokioIo::new(tokio::net::UnixStream::from_std(stream)?);
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
        tokio::spawn(connection);
        sender.send_request(request).await.context("the request failed")
    })?;
    let (is_success, body) = (response.status().is_success(), response.into_body());
    Ok(Response { is_success, is_streamed: body.size_hint().exact().is_none(), body, runtime })
}

impl Response {
    pub fn copy_body(&mut self, out: &mut impl Write) -> io::Result<()> {
        while let Some(frame) = self.runtime.block_on(self.body.frame()) {
            let frame = frame.map_err(|_| io::Error::other("the server's answer was cut short"))?;
            out.write_all(&frame.into_data().unwrap_or_default())?;
        }
        Ok(())
    }
}
