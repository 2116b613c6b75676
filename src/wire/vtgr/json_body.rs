//! Arguments that have no binary form, as JavaScript's JSON in Latin-1.

use std::io::{self, Write};

use serde::Serialize;

use super::Value;
use super::cursor::{Fault, latin1};

/// How deep an argument may nest. The parser takes 127 levels, and the list is one of them.
pub const DEPTH_MAX: usize = 126;

pub fn read(body: &[u8]) -> Result<Vec<Value>, Fault> {
    let text = latin1(body);
    serde_json::from_str(&text)
        .or_else(|_| serde_json::from_str(&replace_lone_surrogates(&text)))
        .map_err(|_| Fault::Json)
}

/// JavaScript can write half of a surrogate pair, as in a name that was cut short. A Rust string
/// cannot hold that.
fn replace_lone_surrogates(mut text: &str) -> String {
    let escaped_unit =
        |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut mended = String::with_capacity(text.len());
    while let Some(backslash) = text.find('\\') {
        mended += &text[..backslash];
        text = &text[backslash..];
        let (replacement, length) = match (escaped_unit(text), text.get(6..).and_then(escaped_unit))
        {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (None, 12),
            (Some(0xd800..0xe000), _) => (Some("\\ufffd"), 6),
            _ => (None, if text.starts_with("\\\\") { 2 } else { 1 }),
        };
        mended += replacement.unwrap_or(&text[..length]);
        text = &text[length..];
    }
    mended + text
}

pub fn nests_within(value: &Value, depth: usize) -> bool {
    match value {
        Value::Array(items) => depth > 0 && items.iter().all(|item| nests_within(item, depth - 1)),
        Value::Object(fields) => {
            depth > 0 && fields.iter().all(|(_, field)| nests_within(field, depth - 1))
        }
        Value::Vector(_) => depth > 0,
        _ => true,
    }
}

pub fn write(args: &[Value], out: &mut Vec<u8>) {
    let mut serializer = serde_json::Serializer::with_formatter(out, JavaScriptInLatin1);
    args.serialize(&mut serializer).expect("writing to memory cannot fail");
}

struct JavaScriptInLatin1;

impl serde_json::ser::Formatter for JavaScriptInLatin1 {
    fn write_f64<W: Write + ?Sized>(&mut self, out: &mut W, number: f64) -> io::Result<()> {
        match number.abs() {
            ..1e-6 => write!(out, "{number:e}"),
            1e21.. => out.write_all(format!("{number:e}").replace('e', "e+").as_bytes()),
            _ => write!(out, "{number}"),
        }
    }

    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.is_ascii() {
            return out.write_all(text.as_bytes());
        }
        text.encode_utf16().try_for_each(|unit| match u8::try_from(unit) {
            Ok(byte) => out.write_all(&[byte]),
            Err(_) => write!(out, "\\u{unit:04x}"),
        })
    }
}
