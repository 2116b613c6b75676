//! Decodes chunked request bodies.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::response::Status;

/// For a chunk's size line and for each trailer.
const LINE_BYTES_MAX: usize = 1024;

/// Finds the end of a chunked body. It resumes where it stopped, so each byte is scanned once.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Scanner {
    /// Where the next line starts.
    position: usize,
    is_in_trailers: bool,
}

impl Scanner {
    /// Returns the body's length on the wire once it is whole. `bytes_max` counts the framing too.
    pub fn scan(&mut self, body: &[u8], bytes_max: usize) -> Result<Option<usize>, Status> {
        while let Some(line) = line_at(body, self.position)? {
            let after = line.end + 2;
            let size = if self.is_in_trailers { 0 } else { size_of_chunk(&body[line.clone()])? };
            let end = after.saturating_add(size).saturating_add(if size > 0 { 2 } else { 0 });
            if end > bytes_max {
                return Err(Status::CONTENT_TOO_LARGE);
            } else if self.is_in_trailers && line.is_empty() {
                return Ok(Some(end));
            } else if end > body.len() {
                break;
            } else if !body[..end].ends_with(b"\r\n") {
                return Err(Status::BAD_REQUEST);
            }
            (self.position, self.is_in_trailers) = (end, size == 0);
        }
        Ok(None)
    }
}

/// Removes the framing from a scanned body in place, and returns the data.
pub fn join(body: &mut [u8]) -> &mut [u8] {
    let (mut position, mut length) = (0, 0);
    while let Ok(Some(line)) = line_at(body, position)
        && let Ok(size @ 1..) = size_of_chunk(&body[line.clone()])
    {
        let start = line.end + 2;
        body.copy_within(start..start + size, length);
        (position, length) = (start + size + 2, length + size);
    }
    &mut body[..length]
}

/// Finds the line at `start`, without its CRLF. A bare CR or LF is refused, since a proxy might end
/// the line there.
fn line_at(body: &[u8], start: usize) -> Result<Option<Range<usize>>, Status> {
    let rest = &body[start..];
    let length = memchr::memchr2(b'\r', b'\n', rest).unwrap_or(rest.len());
    match rest[length..] {
        _ if length > LINE_BYTES_MAX => Err(Status::BAD_REQUEST),
        [] | [b'\r'] => Ok(None),
        [b'\r', b'\n', ..] => Ok(Some(start..start + length)),
        _ => Err(Status::BAD_REQUEST),
    }
}

fn size_of_chunk(line: &[u8]) -> Result<usize, Status> {
    let (digits, rest) =
        line.split_at(line.iter().take_while(|byte| byte.is_ascii_hexdigit()).count());
    let is_well_formed = rest.is_empty() || rest.trim_ascii_start().starts_with(b";");
    let size = str::from_utf8(digits).ok().and_then(|text| usize::from_str_radix(text, 16).ok());
    size.filter(|_| is_well_formed).ok_or(Status::BAD_REQUEST)
}
