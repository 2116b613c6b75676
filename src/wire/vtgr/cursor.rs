//! Checked reading of a chunk's bytes.

/// Why a chunk cannot be read, and the offset at which that was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{fault}, at byte {offset} of the chunk")]
pub struct DecodeError {
    pub offset: usize,
    pub fault: Fault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("unknown chunk version {0}")]
    Version(u8),
    #[error("the data ends too soon")]
    Truncated,
    #[error("a varint exceeds 32 bits")]
    Varint,
    #[error("a count is impossible")]
    Count,
    #[error("a string index lies outside the table")]
    StringIndex,
    #[error("a reference names no shared value")]
    SharedIndex,
    #[error("unknown value tag {0}")]
    Tag(u8),
    #[error("the arguments are not a JSON array")]
    Json,
    #[error("an RPC's arguments are too long")]
    BodyTooLong,
    #[error("the chunk expands too far")]
    Expansion,
}

pub struct Cursor<'a> {
    pub rest: &'a [u8],
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Fault> {
        self.rest.split_off(..length).ok_or(Fault::Truncated)
    }

    #[inline(always)]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or(Fault::Truncated)?;
        self.rest = rest;
        Ok(*bytes)
    }

    #[inline(always)]
    pub fn u8(&mut self) -> Result<u8, Fault> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline(always)]
    pub fn u16(&mut self) -> Result<u16, Fault> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline(always)]
    pub fn u32(&mut self) -> Result<u32, Fault> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline(always)]
    pub fn f16(&mut self) -> Result<f64, Fault> {
        self.u16().map(super::half::widen)
    }

    #[inline(always)]
    pub fn f32(&mut self) -> Result<f64, Fault> {
        self.array().map(f32::from_le_bytes).map(f64::from)
    }

    #[inline(always)]
    pub fn f64(&mut self) -> Result<f64, Fault> {
        self.array().map(f64::from_le_bytes)
    }

    /// Bytes that follow a one-byte length.
    pub fn short_bytes(&mut self) -> Result<&'a [u8], Fault> {
        let length = self.u8()?;
        self.take(length.into())
    }

    /// Unsigned LEB128.
    #[inline(always)]
    pub fn varint(&mut self) -> Result<u32, Fault> {
        let mut value = 0;
        for shift in [0, 7, 14, 21, 28] {
            let byte = self.u8()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return u32::try_from(value).map_err(|_| Fault::Varint);
            }
        }
        Err(Fault::Varint)
    }

    /// The integer of versions 1 to 3, whose second byte is its last and counts in full.
    pub fn two_byte_varint(&mut self) -> Result<u32, Fault> {
        match u32::from(self.u8()?) {
            low @ ..0x80 => Ok(low),
            low => Ok(low & 0x7f | u32::from(self.u8()?) << 7),
        }
    }
}

pub fn latin1(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) if text.is_ascii() => text.to_owned(),
        _ => bytes.iter().copied().map(char::from).collect(),
    }
}
