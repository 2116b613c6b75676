//! Parses HTTP requests.

use std::mem::MaybeUninit;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::chunks::{self, Scanner};
use super::response::{Framing, Status};

const HEADERS_MAX: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The limit for the request line and the headers together.
    pub head_bytes: usize,
    pub body_bytes: usize,
}

#[derive(Debug)]
pub struct Request<'a> {
    pub head: Head<'a>,
    pub query: &'a mut [u8],
    pub body: &'a mut [u8],
}

#[derive(Clone, Copy, Debug)]
pub struct Head<'a> {
    pub method: &'a str,
    /// The path as it was sent, still percent-encoded.
    pub path: &'a str,
    pub framing: Framing,
    header_lines: &'a [u8],
}

#[derive(Debug)]
pub enum Parsed<'a> {
    /// Call `parse` again once more bytes have come. The client may be waiting for `100 Continue`.
    Partial { wants_continue: bool },
    /// The request, and how many bytes it took.
    Whole(Request<'a>, usize),
}

/// Remembers its progress through one request. After an error the connection must close.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Parser {
    /// The end of the head has been searched for up to this offset.
    searched: usize,
    layout: Option<Box<Layout>>,
}

/// The offsets of a request's parts.
#[derive(Debug, Serialize, Deserialize)]
struct Layout {
    method: Range<usize>,
    path: Range<usize>,
    /// The end of the query, or of the path if there is none.
    target_end: usize,
    head_end: usize,
    framing: Framing,
    expects_continue: bool,
    body: Body,
}

#[derive(Debug, Serialize, Deserialize)]
enum Body {
    Sized(usize),
    Chunked(Scanner),
}

impl Parser {
    /// Parses the request at the start of `bytes`.
    pub fn parse<'a>(&mut self, bytes: &'a mut [u8], limits: Limits) -> Result<Parsed<'a>, Status> {
        let mut layout = match self.layout.take() {
            Some(layout) => *layout,
            None => match self.find_head(bytes, limits)? {
                Some(length) => Layout::of(&bytes[..length], limits)?,
                None => return Ok(Parsed::Partial { wants_continue: false }),
            },
        };
        let body = &bytes[layout.head_end..];
        let length = match &mut layout.body {
            Body::Sized(length) => Some(*length).filter(|&length| length <= body.len()),
            Body::Chunked(scanner) => scanner.scan(body, limits.body_bytes)?,
        };
        let Some(length) = length.map(|length| layout.head_end + length) else {
            let wants_continue = std::mem::take(&mut layout.expects_continue);
            self.layout = Some(Box::new(layout));
            return Ok(Parsed::Partial { wants_continue });
        };
        self.searched = 0;
        Ok(Parsed::Whole(layout.split_request(&mut bytes[..length]), length))
    }

    /// The head of a request whose body has yet to come. `bytes` are those last given to `parse`.
    pub fn pending_head<'a>(&self, bytes: &'a [u8]) -> Option<Head<'a>> {
        let layout = self.layout.as_ref()?;
        let (line, header_lines) = bytes[..layout.head_end].split_at(layout.target_end);
        Some(layout.head(line, header_lines))
    }

    /// Returns the head's length, including any empty lines before it, once it is complete.
    fn find_head(&mut self, bytes: &[u8], limits: Limits) -> Result<Option<usize>, Status> {
        let allowed = &bytes[..bytes.len().min(limits.head_bytes)];
        // A reload may have lowered the limit.
        self.searched = self.searched.min(allowed.len());
        for end in memchr::memchr_iter(b'\n', &allowed[self.searched..]) {
            match allowed[..self.searched + end] {
                [.., last, b'\r', b'\n', b'\r'] if last != b'\n' => {
                    return Ok(Some(self.searched + end + 1));
                }
                [.., b'\r'] => {}
                _ => return Err(Status::BAD_REQUEST),
            }
        }
        self.searched = allowed.len();
        if allowed.len() == limits.head_bytes { Err(Status::HEADERS_TOO_LARGE) } else { Ok(None) }
    }
}

impl Layout {
    fn of(head: &[u8], limits: Limits) -> Result<Self, Status> {
        let (mut headers, mut request) =
            ([const { MaybeUninit::uninit() }; HEADERS_MAX], httparse::Request::new(&mut []));
        let (method, target) = match (
            request.parse_with_uninit_headers(head, &mut headers),
            request.method,
            request.path,
        ) {
            (Ok(httparse::Status::Complete(_)), Some(method), Some(target)) => (method, target),
            (Err(httparse::Error::TooManyHeaders), ..) => return Err(Status::HEADERS_TOO_LARGE),
            _ => return Err(Status::BAD_REQUEST),
        };
        let is_http_1_0 = request.version == Some(0);
        let values = |name: &'static str| {
            let named =
                request.headers.iter().filter(|header| header.name.eq_ignore_ascii_case(name));
            named.map(|header| header.value)
        };
        let only = |name| {
            let mut values = values(name);
            let first = values.next();
            values.next().map_or(Ok(first), |_| Err(Status::BAD_REQUEST))
        };
        if only("host")?.is_none() && !is_http_1_0 {
            return Err(Status::BAD_REQUEST);
        }
        let body = match (only("content-length")?, only("transfer-encoding")?) {
            (None, None) => Body::Sized(0),
            (Some(length), None) => Body::Sized(parse_length(length, limits.body_bytes)?),
            (None, Some(coding)) if !is_http_1_0 && coding.eq_ignore_ascii_case(b"chunked") => {
                Body::Chunked(Scanner::default())
            }
            _ => return Err(Status::BAD_REQUEST),
        };
        let expects_continue = match only("expect")? {
            Some(expect) if !expect.eq_ignore_ascii_case(b"100-continue") => {
                return Err(Status::EXPECTATION_FAILED);
            }
            expect => expect.is_some() && !is_http_1_0,
        };
        let says = |token| values("connection").any(|value| has_token(value, token));
        let keeps_alive = !says("close") && (!is_http_1_0 || says("keep-alive"));

        let range_of = |part: &str| {
            let start = part.as_ptr().addr() - head.as_ptr().addr();
            start..start + part.len()
        };
        Ok(Self {
            method: range_of(method),
            path: range_of(path_of(target)),
            target_end: range_of(target).end,
            head_end: head.len(),
            framing: Framing { is_head: method == "HEAD", is_http_1_0, keeps_alive },
            expects_continue,
            body,
        })
    }

    fn head<'a>(&self, line: &'a [u8], header_lines: &'a [u8]) -> Head<'a> {
        // The parser has already checked that both are UTF-8.
        let [method, path] = [&self.method, &self.path]
            .map(|part| str::from_utf8(&line[part.clone()]).unwrap_or_default());
        Head {
            method,
            path: if path.is_empty() { "/" } else { path },
            framing: self.framing,
            header_lines,
        }
    }

    fn split_request(self, bytes: &mut [u8]) -> Request<'_> {
        let (head, body) = bytes.split_at_mut(self.head_end);
        let (line, header_lines) = head.split_at_mut(self.target_end);
        let (line, query) = line.split_at_mut(self.path.end);
        Request {
            head: self.head(line, header_lines),
            query: query.get_mut(1..).unwrap_or_default(),
            body: if let Body::Chunked(_) = self.body { chunks::join(body) } else { body },
        }
    }
}

impl<'a> Head<'a> {
    /// The first value of that name, if it is UTF-8.
    pub fn header(&self, name: &str) -> Option<&'a str> {
        str::from_utf8(self.values(name).next()?).ok()
    }

    pub fn bearer_token(&self) -> Option<&'a str> {
        let (scheme, token) = self.header("authorization")?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
    }

    /// Whether a header that holds a list has this entry, whatever its case.
    pub fn lists(&self, name: &str, token: &str) -> bool {
        self.values(name).any(|value| has_token(value, token))
    }

    pub fn values(&self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        // The first line is the rest of the request line, and so is skipped.
        self.header_lines.split(|&byte| byte == b'\n').skip(1).filter_map(|line| {
            let (own, rest) = line.split_at_checked(name.len())?;
            Some(
                rest.strip_prefix(b":")
                    .filter(|_| own.eq_ignore_ascii_case(name.as_bytes()))?
                    .trim_ascii(),
            )
        })
    }
}

fn has_token(list: &[u8], token: &str) -> bool {
    list.split(|&byte| byte == b',')
        .any(|entry| entry.trim_ascii().eq_ignore_ascii_case(token.as_bytes()))
}

/// A target may also be a whole URL.
fn path_of(target: &str) -> &str {
    let target = target.split('?').next().unwrap_or(target);
    if target.starts_with('/') {
        return target;
    }
    target
        .split_once("://")
        .map_or(target, |(_, rest)| &rest[rest.find('/').unwrap_or(rest.len())..])
}

fn parse_length(digits: &[u8], length_max: usize) -> Result<usize, Status> {
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        return Err(Status::BAD_REQUEST);
    }
    let length = str::from_utf8(digits).ok().and_then(|text| text.parse().ok());
    length.filter(|&length| length <= length_max).ok_or(Status::CONTENT_TOO_LARGE)
}
