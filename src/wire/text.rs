//! Turns a file's bytes into text. The encoding is never guessed.

use std::borrow::Cow;
use std::str::FromStr;

/// The advice that follows a `WrongEncoding` error, in commands that have `--encoding`.
pub const ENCODING_ADVICE: &str = "name its encoding, such as --encoding windows-1252, windows-1251 or utf-16le, or save it as UTF-8";

/// The encoding to use for a file that has no byte-order mark.
#[derive(Clone, Copy, Debug)]
pub struct Encoding(pub &'static encoding_rs::Encoding);

#[derive(Debug, thiserror::Error)]
#[error("the text is not {0}")]
pub struct WrongEncoding(pub &'static str);

impl Encoding {
    pub const UTF_8: Self = Self(encoding_rs::UTF_8);

    /// Refuses NUL characters too, since UTF-16 without a byte-order mark would otherwise pass as
    /// UTF-8.
    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>, WrongEncoding> {
        let (text, used, is_faulty) = self.0.decode(bytes);
        let has_nul = text.trim_end_matches('\0').contains('\0');
        if is_faulty || has_nul { Err(WrongEncoding(used.name())) } else { Ok(text) }
    }
}

impl FromStr for Encoding {
    type Err = String;

    fn from_str(label: &str) -> Result<Self, String> {
        encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()).map(Self).ok_or_else(
            || {
                format!(
                    "no encoding is named {label:?}; use a label such as windows-1252 or utf-16le"
                )
            },
        )
    }
}

/// Decodes a configuration file, which must be UTF-8 or have a byte-order mark.
pub fn decode_unicode(bytes: &[u8]) -> Result<String, String> {
    let text = Encoding::UTF_8.decode(bytes);
    text.map(Cow::into_owned).map_err(|error| format!("{error}; save it as UTF-8"))
}

/// Never fails, since only the ASCII between PEM's markers counts, and comments may be in any
/// encoding.
pub fn decode_pem(bytes: &[u8]) -> Vec<u8> {
    encoding_rs::UTF_8.decode(bytes).0.into_owned().into_bytes()
}
