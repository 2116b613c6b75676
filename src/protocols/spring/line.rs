//! Splits a line into its tag, its command and its arguments.

use super::session::Malformed;
use super::text::Word;

/// `[#id ]COMMAND arguments`
#[derive(Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// Repeated on each line of the direct reply.
    pub tag: Option<u32>,
    pub command: &'a str,
    pub arguments: &'a str,
}

impl<'a> Line<'a> {
    /// `None` for a line that the protocol drops silently.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok()?.trim_ascii_end();
        let (tag, text) = match text.strip_prefix('#') {
            Some(rest) => {
                let (digits, rest) = rest.split_once(' ')?;
                (Some(parse_number(digits).filter(|&tag| tag <= i32::MAX as u32)?), rest)
            }
            None => (None, text),
        };
        if !text.starts_with(|first: char| first.is_ascii_alphanumeric() || "_.".contains(first)) {
            return None;
        }
        let (command, arguments) = text.split_once([' ', '\t']).unwrap_or((text, ""));
        Some(Self { tag, command, arguments: arguments.trim_ascii_start() })
    }
}

/// Takes arguments from the left.
pub struct Words<'a>(pub &'a str);

impl<'a> Words<'a> {
    pub fn word(&mut self) -> Result<&'a str, Malformed> {
        let text = self.rest()?;
        let (word, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
        self.0 = rest;
        Ok(word)
    }

    /// Returns a word as it will be sent on, so that escaping cannot later make two names equal.
    pub fn name(&mut self) -> Result<String, Malformed> {
        Ok(Word(self.word()?).to_string())
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Result<T, Malformed> {
        self.word()?.parse().or(Err(Malformed))
    }

    /// Parses 32 bits, written as a signed or an unsigned number.
    pub fn bits(&mut self) -> Result<u32, Malformed> {
        let number: i64 = self.number()?;
        u32::try_from(number).or(i32::try_from(number).map(i32::cast_unsigned)).or(Err(Malformed))
    }

    pub fn rest(&self) -> Result<&'a str, Malformed> {
        Some(self.0.trim_ascii_start()).filter(|rest| !rest.is_empty()).ok_or(Malformed)
    }
}

/// Digits only: no sign and no spaces.
pub fn parse_number(text: &str) -> Option<u32> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_commands_and_arguments_are_split_and_trimmed() {
        let line = |tag, command, arguments| Some(Line { tag, command, arguments });
        assert_eq!(Line::parse(b"PING\r"), line(None, "PING", ""));
        assert_eq!(Line::parse(b"#0 SAY a  b "), line(Some(0), "SAY", "a  b"));
        assert_eq!(
            Line::parse(b"#2147483647 c.x 1\t2"),
            line(Some(i32::MAX as u32), "c.x", "1\t2")
        );
        for dropped in [&b"#2147483648 PING"[..], b"#+1 PING", b"#1", b"# PING", b"!x", b"A \xFF"] {
            assert_eq!(Line::parse(dropped), None);
        }
    }
}
