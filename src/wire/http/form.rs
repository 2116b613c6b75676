//! Query strings and `application/x-www-form-urlencoded` bodies, decoded in place.

use std::ops::Deref;

use arrayvec::ArrayVec;

use super::response::Status;

const PAIRS_MAX: usize = 96;

/// Names and values, in order. Bytes that are not UTF-8 have become `?`.
#[derive(Debug, Default)]
pub struct Form<'a>(ArrayVec<(&'a str, &'a str), PAIRS_MAX>);

impl<'a> Form<'a> {
    pub fn add(&mut self, encoded: &'a mut [u8]) -> Result<(), Status> {
        for pair in encoded.split_mut(|&byte| byte == b'&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_at_mut(memchr::memchr(b'=', pair).unwrap_or(pair.len()));
            let value = value.get_mut(1..).unwrap_or_default();
            self.0.try_push((decode(name), decode(value))).or(Err(Status::BAD_REQUEST))?;
        }
        Ok(())
    }
}

impl<'a> Deref for Form<'a> {
    type Target = [(&'a str, &'a str)];

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A `%` without two hexadecimal digits stands for itself.
fn decode(bytes: &mut [u8]) -> &str {
    let mut length = memchr::memchr2(b'%', b'+', bytes).unwrap_or(bytes.len());
    let mut position = length;
    while position < bytes.len() {
        let digit = |offset| char::from(*bytes.get(position + offset)?).to_digit(16);
        let (byte, width) = match bytes[position] {
            b'+' => (b' ', 1),
            b'%' => {
                digit(1).zip(digit(2)).map_or((b'%', 1), |(high, low)| ((high << 4 | low) as u8, 3))
            }
            other => (other, 1),
        };
        bytes[length] = byte;
        (length, position) = (length + 1, position + width);
    }
    let (bytes, mut checked) = (&mut bytes[..length], 0);
    while let Err(error) = str::from_utf8(&bytes[checked..]) {
        checked += error.valid_up_to();
        bytes[checked] = b'?';
    }
    str::from_utf8(bytes).unwrap_or_default()
}
