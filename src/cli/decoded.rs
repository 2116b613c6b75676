//! Decodes a stream of text to UTF-8, and refuses invalid bytes, which `encoding_rs_io` would replace.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use encoding_rs::{Decoder, DecoderResult};

use muster_wire::text::{Encoding, WrongEncoding};

struct Decoded<R> {
    source: R,
    decoder: Decoder,
    is_faulty: bool,
    has_ended: bool,
}

/// A byte-order mark overrides `encoding`. The reader returns the text before a bad byte, and then
/// fails.
pub fn decoded(source: impl BufRead, encoding: Encoding) -> impl BufRead {
    let decoder = encoding.0.new_decoder();
    // The decoder needs room for a whole character, which a `BufReader` always offers.
    BufReader::new(Decoded { source, decoder, is_faulty: false, has_ended: false })
}

impl<R: BufRead> Read for Decoded<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while !self.is_faulty && !self.has_ended {
            let bytes = self.source.fill_buf()?;
            self.has_ended = bytes.is_empty();
            let (result, read, written) =
                self.decoder.decode_to_utf8_without_replacement(bytes, out, self.has_ended);
            self.source.consume(read);
            let nul = memchr::memchr(0, &out[..written]);
            self.is_faulty = nul.is_some() || matches!(result, DecoderResult::Malformed(..));
            if let count @ 1.. = nul.unwrap_or(written) {
                return Ok(count);
            }
        }
        if self.is_faulty {
            let error = WrongEncoding(self.decoder.encoding().name());
            return Err(io::Error::new(ErrorKind::InvalidData, error));
        }
        Ok(0)
    }
}
