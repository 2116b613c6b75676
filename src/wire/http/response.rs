//! Writes HTTP responses.

use jiff::fmt::rfc2822::DateTimePrinter;
use serde::{Deserialize, Serialize};

/// The code and its phrase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status(pub &'static str);

impl Status {
    pub const OK: Self = Self("200 OK");
    pub const CREATED: Self = Self("201 Created");
    pub const PARTIAL_CONTENT: Self = Self("206 Partial Content");
    pub const SEE_OTHER: Self = Self("303 See Other");
    pub const NOT_MODIFIED: Self = Self("304 Not Modified");
    pub const BAD_REQUEST: Self = Self("400 Bad Request");
    pub const UNAUTHORIZED: Self = Self("401 Unauthorized");
    pub const FORBIDDEN: Self = Self("403 Forbidden");
    pub const NOT_FOUND: Self = Self("404 Not Found");
    pub const METHOD_NOT_ALLOWED: Self = Self("405 Method Not Allowed");
    pub const REQUEST_TIMEOUT: Self = Self("408 Request Timeout");
    pub const CONFLICT: Self = Self("409 Conflict");
    pub const CONTENT_TOO_LARGE: Self = Self("413 Content Too Large");
    pub const RANGE_NOT_SATISFIABLE: Self = Self("416 Range Not Satisfiable");
    pub const EXPECTATION_FAILED: Self = Self("417 Expectation Failed");
    pub const UPGRADE_REQUIRED: Self = Self("426 Upgrade Required");
    pub const TOO_MANY_REQUESTS: Self = Self("429 Too Many Requests");
    pub const HEADERS_TOO_LARGE: Self = Self("431 Request Header Fields Too Large");
    pub const INTERNAL_SERVER_ERROR: Self = Self("500 Internal Server Error");
    pub const SERVICE_UNAVAILABLE: Self = Self("503 Service Unavailable");
}

/// The properties of a request that decide how its response is framed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Framing {
    pub is_head: bool,
    /// HTTP/1.0, which has no chunks.
    pub is_http_1_0: bool,
    pub keeps_alive: bool,
}

impl Framing {
    /// In HTTP/1.0 only a close can end a body of unknown length.
    pub fn fit_to(&mut self, length: Option<u64>) {
        self.keeps_alive &= length.is_some() || !self.is_http_1_0;
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Response<'a> {
    pub status: Status,
    pub content_type: &'a str,
    pub headers: &'a [(&'a str, &'a str)],
    pub body: &'a [u8],
}

/// Caches the text of the `Date` header for a second.
#[derive(Debug, Default)]
pub struct Dates(i64, String);

impl Dates {
    pub fn of(&mut self, unix_seconds: i64) -> &str {
        if self.0 != unix_seconds || self.1.is_empty() {
            let time = jiff::Timestamp::from_second(unix_seconds).unwrap_or_default();
            let text = DateTimePrinter::new().timestamp_to_rfc9110_string(&time);
            *self = Self(unix_seconds, text.unwrap_or_default());
        }
        &self.1
    }
}

impl<'a> Response<'a> {
    pub const CONTINUE: &'static [u8] = b"HTTP/1.1 100 Continue\r\n\r\n";
    /// Every 401 must carry a challenge (RFC 9110 §15.5.2).
    pub const BEARER_CHALLENGE: (&'static str, &'static str) = ("WWW-Authenticate", "Bearer");

    pub fn json(status: Status, body: &'a [u8]) -> Self {
        Self { status, content_type: "application/json;charset=utf-8", headers: &[], body }
    }

    pub fn text(status: Status, body: &'a str) -> Self {
        Self {
            status,
            content_type: "text/plain;charset=utf-8",
            headers: &[],
            body: body.as_bytes(),
        }
    }

    /// A response whose body is the status's phrase.
    pub fn plain(status: Status) -> Self {
        Self::text(status, &status.0[4..])
    }

    /// Without a `length`, the body is chunked, or in HTTP/1.0 ends when the connection closes.
    pub fn write_head(&self, length: Option<u64>, framing: Framing, date: &str, out: &mut Vec<u8>) {
        let mut put =
            |parts: &[&str]| parts.iter().for_each(|part| out.extend_from_slice(part.as_bytes()));
        put(&[
            "HTTP/1.1 ",
            self.status.0,
            "\r\nDate: ",
            date,
            "\r\nContent-Type: ",
            self.content_type,
        ]);
        match length {
            // A 304 has no body, and a client would take a length for that of its cached copy.
            _ if self.status == Status::NOT_MODIFIED => {}
            Some(length) => put(&["\r\nContent-Length: ", itoa::Buffer::new().format(length)]),
            None if !framing.is_http_1_0 => put(&["\r\nTransfer-Encoding: chunked"]),
            None => {}
        }
        if !framing.keeps_alive {
            put(&["\r\nConnection: close"]);
        } else if framing.is_http_1_0 {
            put(&["\r\nConnection: keep-alive"]);
        }
        if self.status == Status::UNAUTHORIZED {
            let (name, scheme) = Self::BEARER_CHALLENGE;
            put(&["\r\n", name, ": ", scheme]);
        }
        // A value with a control character is left out, since it could inject a header.
        for (name, value) in
            self.headers.iter().filter(|(_, value)| !value.contains(char::is_control))
        {
            put(&["\r\n", name, ": ", value]);
        }
        put(&["\r\n\r\n"]);
    }
}

/// Writes one chunk of a body. An empty chunk ends the body.
pub fn write_chunk(data: &[u8], write: impl FnOnce(&[&[u8]])) {
    write(&[format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"]);
}
