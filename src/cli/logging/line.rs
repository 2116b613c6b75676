//! One entry of the log, rendered as text or as JSON.

use std::fmt::{Debug, Write};

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use tracing::field::{Field, Visit};
use tracing::{Event, Level};

/// For the message and for each field.
const TEXT_BYTES_MAX: usize = 4096;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub struct Line {
    time: Timestamp,
    level: Level,
    target: &'static str,
    message: String,
    fields: Vec<(&'static str, Value)>,
}

impl Line {
    pub fn of(event: &Event) -> Self {
        let mut line = Self::new(*event.metadata().level(), event.metadata().target(), "");
        event.record(&mut line);
        line
    }

    pub fn new(level: Level, target: &'static str, message: &str) -> Self {
        let (time, message) = (Timestamp::now(), message.to_owned());
        Self { time, level, target, message, fields: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<Value>) -> Self {
        self.fields.push((name, value.into()));
        self
    }

    /// The result has exactly one newline, at its end.
    pub fn render(self, format: Format) -> String {
        let Self { time, level, target, message, fields } = self;
        let time = format!("{time:.6}");
        let text = match format {
            Format::Text => {
                let fields = fields.iter().map(|(name, value)| format!(" {name}={value}"));
                format!("{time} {level:>5} {message}{}", String::from_iter(fields))
            }
            Format::Json => {
                let fields = fields.into_iter().map(|(name, value)| (name.to_owned(), value));
                let (level, fields) = (level.as_str(), Map::from_iter(fields));
                json!({
                    "time": time, "level": level, "target": target, "message": message,
                    "fields": fields,
                })
                .to_string()
            }
        };
        escape(&text) + "\n"
    }
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        let kept = &value[..value.floor_char_boundary(TEXT_BYTES_MAX)];
        let text = [kept, if kept.len() < value.len() { "…" } else { "" }].concat();
        match field.name() {
            "message" => self.message = text,
            name => self.fields.push((name, text.into())),
        }
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.fields.push((field.name(), value.into()));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.fields.push((field.name(), value.into()));
    }
}

/// Escapes, as JSON does, whatever could end a line, control a terminal or reverse the text.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len() + 1);
    for character in text.chars() {
        match character {
            '\n' => escaped.push_str("\\n"),
            '\0'..' ' | '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                write!(escaped, "\\u{:04x}", u32::from(character)).expect("a string takes any text")
            }
            _ => escaped.push(character),
        }
    }
    escaped
}
