//! Splits a byte stream into lines.

/// A line grew past the limit before its end arrived.
#[derive(Debug, PartialEq, Eq)]
pub struct LineTooLong;

/// Holds bytes until the caller takes them as lines. An empty buffer holds no memory.
#[derive(Debug, Default)]
#[cfg_attr(feature = "saving", derive(serde::Serialize, serde::Deserialize))]
pub struct LineBuffer {
    #[cfg_attr(feature = "saving", serde(with = "serde_with::As::<serde_with::Bytes>"))]
    bytes: Vec<u8>,
    start: usize,
    /// There is no line end in `start..searched`, so a line that arrives slowly is scanned only once.
    searched: usize,
}

impl LineBuffer {
    pub fn extend(&mut self, bytes: &[u8]) {
        self.bytes.drain(..self.start);
        self.searched -= self.start;
        self.start = 0;
        self.bytes.extend_from_slice(bytes);
    }

    pub fn held_bytes(&self) -> usize {
        self.bytes.capacity()
    }

    pub fn unread_bytes(&self) -> usize {
        self.bytes.len() - self.start
    }

    /// The next whole line, without its `\n`.
    pub fn next_line(&mut self, length_max: usize) -> Result<Option<&[u8]>, LineTooLong> {
        if self.unread_bytes() == 0 {
            *self = Self::default();
            return Ok(None);
        }
        let end = memchr::memchr(b'\n', &self.bytes[self.searched..]).map(|at| self.searched + at);
        self.searched = end.unwrap_or(self.bytes.len());
        if self.searched - self.start > length_max {
            return Err(LineTooLong);
        }
        Ok(end.map(|end| {
            self.searched = end + 1;
            &self.bytes[std::mem::replace(&mut self.start, end + 1)..end]
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_the_same_wherever_the_stream_is_cut() {
        let stream = b"PING\n\nSAY a b\r\npartial";
        for cut in 0..=stream.len() {
            let (mut buffer, mut lines) = (LineBuffer::default(), Vec::new());
            for part in [&stream[..cut], &stream[cut..]] {
                buffer.extend(part);
                while let Some(line) = buffer.next_line(8).unwrap() {
                    lines.push(line.to_vec());
                }
            }
            assert_eq!(lines, [&b"PING"[..], b"", b"SAY a b\r"]);
            assert_eq!(buffer.unread_bytes(), "partial".len());
        }
    }

    #[test]
    fn a_long_line_is_refused_with_or_without_its_end() {
        for stream in ["12345", "12345\n"] {
            let mut buffer = LineBuffer::default();
            buffer.extend(stream.as_bytes());
            assert_eq!(buffer.next_line(4), Err(LineTooLong));
        }
    }
}
