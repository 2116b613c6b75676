//! Makes users' text safe in a line: it can end neither the line nor its field.

use std::fmt::{self, Display, Write};

use crate::domain::Identity;

pub const NAME_BYTES_MAX: usize = 20;

/// An argument that may hold spaces.
pub struct Sentence<'a>(pub &'a str);

/// An argument that may not.
pub struct Word<'a>(pub &'a str);

/// A user's name in this protocol.
pub struct Handle<'a>(pub &'a Identity);

fn is_separator(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}')
}

pub fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "[]_".contains(character)
}

impl Display for Sentence<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // Some clients count arguments, and would not see an empty last one.
        let text = match self.0.trim_end_matches(|last| last == ' ' || is_separator(last)) {
            "" => "-",
            text => text,
        };
        text.chars()
            .try_for_each(|next| formatter.write_char(if is_separator(next) { ' ' } else { next }))
    }
}

impl Display for Word<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let safe = |next: char| if is_separator(next) || next.is_whitespace() { '_' } else { next };
        self.0.chars().try_for_each(|next| formatter.write_char(safe(next)))
    }
}

impl Display for Handle<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0.name)
    }
}
