//! Carries on a TLS connection whose handshake another process has made.
//!
//! rustls gives up a connection's keys, for the kernel's TLS, but cannot take them back. This does
//! what the kernel would: it protects application data (RFC 8446 §5.2, RFC 5288, RFC 7905), and
//! takes any other record for the end of the connection.

use aws_lc_rs::aead::{self, Aad, LessSafeKey, Nonce, UnboundKey};
use rustls::{ConnectionTrafficSecrets, ProtocolVersion, ServerConnection};
use serde::{Deserialize, Serialize};

use super::{HEADER_BYTES, record_length};

const ALERT: u8 = 21;
const APPLICATION_DATA: u8 = 23;
const CLOSE_NOTIFY: [u8; 2] = [1, 0];
/// TLS 1.3 names this version in its records too.
const VERSION: [u8; 2] = [3, 3];
const TEXT_BYTES_MAX: usize = 1 << 14;
const RECORD_BYTES_MAX: usize = HEADER_BYTES + TEXT_BYTES_MAX + 2048;
const TAG_BYTES: usize = 16;
/// How many records one AES-GCM key may protect (RFC 8446 §5.5). No new key can be derived here.
const RECORDS_MAX: u64 = 1 << 24;
/// In a row. They cost time, and no limit on text counts them.
const EMPTY_RECORDS_MAX: u8 = 32;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
enum Cipher {
    Aes128Gcm,
    Aes256Gcm,
    ChaCha20Poly1305,
}

#[derive(Clone, Serialize, Deserialize)]
struct Direction {
    cipher: Cipher,
    key: Vec<u8>,
    iv: [u8; 12],
    sequence: u64,
}

/// Once a copy has sent anything, the original must never send again: it would use a nonce twice.
#[derive(Clone, Serialize, Deserialize)]
pub struct Records {
    is_tls_1_2: bool,
    sending: Direction,
    receiving: Direction,
    has_sent_close: bool,
    empty_records: u8,
}

impl std::fmt::Debug for Records {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Records")
    }
}

impl Direction {
    fn new((sequence, secrets): (u64, ConnectionTrafficSecrets)) -> Option<Self> {
        let (cipher, key, iv) = match secrets {
            ConnectionTrafficSecrets::Aes128Gcm { key, iv } => (Cipher::Aes128Gcm, key, iv),
            ConnectionTrafficSecrets::Aes256Gcm { key, iv } => (Cipher::Aes256Gcm, key, iv),
            ConnectionTrafficSecrets::Chacha20Poly1305 { key, iv } => {
                (Cipher::ChaCha20Poly1305, key, iv)
            }
            _ => return None,
        };
        Some(Self {
            cipher,
            key: key.as_ref().to_vec(),
            iv: iv.as_ref().try_into().ok()?,
            sequence,
        })
    }

    fn key(&self) -> Option<LessSafeKey> {
        let algorithm = match self.cipher {
            Cipher::Aes128Gcm => &aead::AES_128_GCM,
            Cipher::Aes256Gcm => &aead::AES_256_GCM,
            Cipher::ChaCha20Poly1305 => &aead::CHACHA20_POLY1305,
        };
        UnboundKey::new(algorithm, &self.key).map(LessSafeKey::new).ok()
    }

    /// Returns the next record's sequence number and nonce.
    fn advance(&mut self) -> ([u8; 8], [u8; 12]) {
        let (sequence, mut nonce) = (self.sequence.to_be_bytes(), self.iv);
        self.sequence += 1;
        nonce[4..].iter_mut().zip(sequence).for_each(|(byte, other)| *byte ^= other);
        (sequence, nonce)
    }
}

impl Records {
    /// The connection must have finished its handshake, and have nothing left to write.
    pub fn take_from(connection: ServerConnection) -> Option<Self> {
        let is_tls_1_2 = connection.protocol_version()? == ProtocolVersion::TLSv1_2;
        let secrets = connection.dangerous_extract_secrets().ok()?;
        let (sending, receiving) = (Direction::new(secrets.tx)?, Direction::new(secrets.rx)?);
        Some(Self { is_tls_1_2, sending, receiving, has_sent_close: false, empty_records: 0 })
    }

    /// `None` once the key is worn out.
    pub fn seal(&mut self, text: &[u8], is_closing: bool, wire: &mut Vec<u8>) -> Option<()> {
        let is_close_due = is_closing && !std::mem::replace(&mut self.has_sent_close, true);
        let data = text.chunks(TEXT_BYTES_MAX).map(|piece| (APPLICATION_DATA, piece));
        data.chain(is_close_due.then_some((ALERT, &CLOSE_NOTIFY[..])))
            .try_for_each(|(kind, text)| self.seal_record(kind, text, wire))
    }

    /// Takes the whole records off `bytes`, and appends their text. Returns whether the peer has
    /// ended its side, or `None` if the connection cannot go on.
    pub fn unseal(&mut self, bytes: &mut Vec<u8>, text: &mut Vec<u8>) -> Option<bool> {
        let mut used = 0;
        while let Some(length) = record_length(&bytes[used..]) {
            (length <= RECORD_BYTES_MAX).then_some(())?;
            let Some(record) = bytes.get_mut(used..used + length) else { break };
            used += length;
            match self.unseal_record(record)? {
                (APPLICATION_DATA, []) if self.empty_records < EMPTY_RECORDS_MAX => {
                    self.empty_records += 1
                }
                (APPLICATION_DATA, piece @ [_, ..]) => {
                    self.empty_records = 0;
                    text.extend_from_slice(piece);
                }
                (ALERT, alert) if alert == CLOSE_NOTIFY => return Some(true),
                _ => return None,
            }
        }
        bytes.drain(..used);
        Some(false)
    }

    /// With AES-GCM, TLS 1.2 sends the end of the nonce in each record.
    fn explicit_nonce_bytes(&self) -> usize {
        if self.is_tls_1_2 && self.sending.cipher != Cipher::ChaCha20Poly1305 { 8 } else { 0 }
    }

    fn seal_record(&mut self, kind: u8, text: &[u8], wire: &mut Vec<u8>) -> Option<()> {
        let Direction { cipher, sequence, .. } = self.sending;
        let key = self
            .sending
            .key()
            .filter(|_| cipher == Cipher::ChaCha20Poly1305 || sequence < RECORDS_MAX)?;
        let (sequence, nonce) = self.sending.advance();
        let explicit = &nonce[nonce.len() - self.explicit_nonce_bytes()..];
        let (outer_kind, hidden_kind) =
            if self.is_tls_1_2 { (kind, &[][..]) } else { (APPLICATION_DATA, &[kind][..]) };
        let head = header(outer_kind, explicit.len() + text.len() + hidden_kind.len() + TAG_BYTES);
        wire.extend(head.iter().chain(explicit));
        let start = wire.len();
        wire.extend_from_slice(text);
        wire.extend_from_slice(hidden_kind);
        let aad = self.additional_data(sequence, head, text.len());
        let nonce = Nonce::assume_unique_for_key(nonce);
        let tag = key.seal_in_place_separate_tag(nonce, aad, &mut wire[start..]).ok()?;
        wire.extend_from_slice(tag.as_ref());
        Some(())
    }

    /// Returns the record's kind and text.
    fn unseal_record<'a>(&mut self, record: &'a mut [u8]) -> Option<(u8, &'a [u8])> {
        let (&mut head, rest) = record.split_first_chunk_mut()?;
        let (explicit, body) = rest.split_at_mut_checked(self.explicit_nonce_bytes())?;
        let (sequence, mut nonce) = self.receiving.advance();
        nonce[aead::NONCE_LEN - explicit.len()..].copy_from_slice(explicit);
        let aad = self.additional_data(sequence, head, body.len().checked_sub(TAG_BYTES)?);
        let nonce = Nonce::assume_unique_for_key(nonce);
        let text = self.receiving.key()?.open_in_place(nonce, aad, body).ok()?;
        if self.is_tls_1_2 {
            return Some((head[0], text));
        }
        // Zeros may pad the record after its kind.
        let end = text.iter().rposition(|&byte| byte != 0)?;
        Some((text[end], &text[..end]))
    }

    fn additional_data(
        &self,
        sequence: [u8; 8],
        head: [u8; HEADER_BYTES],
        text_bytes: usize,
    ) -> Aad<Vec<u8>> {
        Aad::from(match self.is_tls_1_2 {
            true => [&sequence[..], &header(head[0], text_bytes)].concat(),
            false => head.to_vec(),
        })
    }
}

fn header(kind: u8, length: usize) -> [u8; HEADER_BYTES] {
    let [high, low] = (length as u16).to_be_bytes();
    [kind, VERSION[0], VERSION[1], high, low]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_of_empty_records_ends_the_connection() {
        let direction =
            Direction { cipher: Cipher::Aes128Gcm, key: vec![1; 16], iv: [2; 12], sequence: 0 };
        let (sending, receiving) = (direction.clone(), direction);
        let mut looped = Records {
            is_tls_1_2: false,
            sending,
            receiving,
            has_sent_close: false,
            empty_records: 0,
        };
        let mut pass = |text: &[u8]| {
            let mut wire = Vec::new();
            looped.seal_record(APPLICATION_DATA, text, &mut wire).unwrap();
            looped.unseal(&mut wire, &mut Vec::new())
        };
        for (text, outcome) in [(&b"x"[..], Some(false)), (b"", None)] {
            assert!((0..EMPTY_RECORDS_MAX).all(|_| pass(b"").is_some()));
            assert_eq!(pass(text), outcome);
        }
    }
}
