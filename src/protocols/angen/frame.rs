//! Parses and encodes the envelopes around Angen's commands and messages.

use serde::Serialize;
use simd_json::prelude::*;
use simd_json::{Buffers, ErrorType};

use super::commands::{Request, ShapeError};
use super::messages::Body;

const NESTING_MAX: usize = 32;
const QUOTED_BYTES_MAX: usize = 64;

pub struct Parser {
    /// A copy of the line, since simd-json parses in place.
    text: Vec<u8>,
    buffers: Buffers,
}

pub struct Parsed {
    pub message_id: Option<String>,
    /// The command with its name, or why the frame is unusable.
    pub request: Result<(&'static str, Request), String>,
}

impl Default for Parser {
    fn default() -> Self {
        Self { text: Vec::new(), buffers: Buffers::with_max_depth(1024, NESTING_MAX) }
    }
}

impl Parser {
    /// No error quotes a value, since the value might be a password.
    pub fn parse(&mut self, line: &[u8]) -> Parsed {
        self.text.clear();
        self.text.extend_from_slice(line.trim_ascii());
        let refuse = |reason: String| Parsed { message_id: None, request: Err(reason) };
        let tape = match simd_json::to_tape_with_buffers(&mut self.text, &mut self.buffers) {
            Ok(tape) => tape,
            Err(error) if matches!(error.error(), ErrorType::DepthLimitExceeded) => {
                return refuse(format!("Invalid JSON: nested more than {NESTING_MAX} deep"));
            }
            Err(error) if matches!(error.error(), ErrorType::InvalidUtf8) => {
                return refuse("Invalid JSON: not UTF-8".to_owned());
            }
            Err(_) => return refuse("Invalid JSON".to_owned()),
        };
        let Some(frame) = tape.as_value().as_object() else {
            return refuse("Invalid request schema: expected an object".to_owned());
        };
        let message_id = match frame.get("message_id").map(|id| id.into_string()) {
            Some(None) => {
                return refuse("Invalid request schema: message_id must be a string".to_owned());
            }
            id => id.flatten().map(str::to_owned),
        };
        let name = frame.get("name").and_then(|name| name.into_string());
        let request = match (name, frame.get("command").filter(|body| body.is_object())) {
            (Some(name), Some(body)) => match Request::parse(name, &body.encode()) {
                Some((name, Ok(request))) => Ok((name, request)),
                Some((_, Err(error))) => Err(explain(&error)),
                None => Err(format!(
                    "No command of name '{}'",
                    &name[..name.floor_char_boundary(QUOTED_BYTES_MAX)]
                )),
            },
            (Some(_), None) => Err("Invalid request schema: command must be an object".to_owned()),
            (None, _) => Err("Invalid request schema: name must be a string".to_owned()),
        };
        Parsed { message_id, request }
    }
}

fn explain(error: &ShapeError) -> String {
    let text = error.inner().to_string();
    // The position is in our own copy of the command, and so would mislead.
    let text = text.rsplit_once(" at line ").map_or(&*text, |(message, _)| message);
    match text.rsplit_once(", expected ") {
        Some((_, expected)) => {
            format!("Invalid command schema: {} must be {expected}", error.path())
        }
        None if text.starts_with("missing field") => format!("Invalid command schema: {text}"),
        None => format!("Invalid command schema: {} is not valid", error.path()),
    }
}

/// Returns one frame, with its line end.
pub fn encode<B: Body>(message: &B, message_id: Option<&str>) -> Vec<u8> {
    #[derive(Serialize)]
    struct Envelope<'a, B> {
        name: &'static str,
        message: &'a B,
        #[serde(skip_serializing_if = "Option::is_none")]
        message_id: Option<&'a str>,
    }

    let mut frame = serde_json::to_vec(&Envelope { name: B::NAME, message, message_id })
        .expect("messages have text keys");
    frame.push(b'\n');
    frame
}
