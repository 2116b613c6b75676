//! Bounds the text that a scene takes from RPCs.

use muster_wire::vtgr::Value;

/// The limit for a name. A log message may be four times as long.
pub const TEXT_BYTES_MAX: usize = 128;

/// Returns the value's text, cut to `bytes_max`. Any other value gives an empty string.
pub fn clip(value: Option<&Value>, bytes_max: usize) -> String {
    let text = value.and_then(Value::as_str).unwrap_or_default();
    text[..text.floor_char_boundary(bytes_max)].to_owned()
}
