/// `[#id ]COMMAND arguments`
#[derive(Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// Repeated on each line of the direct reply.
    pub tag: Option<u32>,
    pub command: &'a str,
    pub arguments: &'a str,
}

impl<'a> Line<'a> {
    /// `None` for what the protocol drops silently.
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
