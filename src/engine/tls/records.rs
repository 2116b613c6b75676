//! Carries on a TLS connection whose handshake another process has made.
//!
//! rustls gives up a connection's keys, for the kernel's TLS, but cannot take them back. This does
//! what the kernel would: it protects application data (RFC 8446 §5.2, RFC 5288, RFC 7905). It also
//! follows key updates, and takes any other record for the end of the connection.

use aws_lc_rs::aead::{self, Aad, Nonce};
use rustls::{ProtocolVersion, ServerConnection};
use serde::{Deserialize, Serialize};

use super::keys::{Cipher, FirstSecrets, Keys};
use super::{HEADER_BYTES, record_length};

const ALERT: u8 = 21;
const HANDSHAKE: u8 = 22;
const APPLICATION_DATA: u8 = 23;
const CLOSE_NOTIFY: &[u8] = &[1, 0];
const KEY_UPDATE: &[u8] = &[24, 0, 0, 1, 0];
/// It asks the peer for a key update of its own.
const KEY_UPDATE_WITH_REQUEST: &[u8] = &[24, 0, 0, 1, 1];
/// TLS 1.3 names this version in its records too.
const VERSION: [u8; 2] = [3, 3];
const TEXT_BYTES_MAX: usize = 1 << 14;
const RECORD_BYTES_MAX: usize = HEADER_BYTES + TEXT_BYTES_MAX + 2048;
const TAG_BYTES: usize = 16;
/// Records without text, in a row. They cost time, and no limit on text counts them.
const EMPTY_RECORDS_MAX: u8 = 32;

/// Once a copy has sent anything, the original must never send again: it would use a nonce twice.
#[derive(Clone, Serialize, Deserialize)]
pub struct Records {
    is_tls_1_2: bool,
    sending: Keys,
    receiving: Keys,
    owes_key_update: bool,
    has_sent_close: bool,
    empty_records: u8,
}

impl std::fmt::Debug for Records {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("Records")
    }
}

impl Records {
    /// The connection must have finished its handshake, and have nothing left to write.
    pub fn take_from(connection: ServerConnection, first: &FirstSecrets) -> Option<Self> {
        let is_tls_1_2 = connection.protocol_version()? == ProtocolVersion::TLSv1_2;
        let secrets = connection.dangerous_extract_secrets().ok()?;
        let sending = Keys::new(secrets.tx, first.server.get())?;
        Some(Self::new(is_tls_1_2, sending, Keys::new(secrets.rx, first.client.get())?))
    }

    fn new(is_tls_1_2: bool, sending: Keys, receiving: Keys) -> Self {
        let (owes_key_update, has_sent_close, empty_records) = Default::default();
        Self { is_tls_1_2, sending, receiving, owes_key_update, has_sent_close, empty_records }
    }

    /// `None` once the key is worn out and cannot be renewed.
    pub fn seal(&mut self, text: &[u8], is_closing: bool, wire: &mut Vec<u8>) -> Option<()> {
        let is_close_due = is_closing && !std::mem::replace(&mut self.has_sent_close, true);
        let data = text.chunks(TEXT_BYTES_MAX).map(|piece| (APPLICATION_DATA, piece));
        for (kind, text) in data.chain(is_close_due.then_some((ALERT, CLOSE_NOTIFY))) {
            if std::mem::take(&mut self.owes_key_update) || self.sending.is_worn_out() {
                (!self.is_tls_1_2).then_some(())?;
                self.seal_record(HANDSHAKE, KEY_UPDATE, wire)?;
                self.sending.renew()?;
            }
            self.seal_record(kind, text, wire)?;
        }
        Some(())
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
                (APPLICATION_DATA, piece @ [_, ..]) => {
                    self.empty_records = 0;
                    text.extend_from_slice(piece);
                }
                (ALERT, CLOSE_NOTIFY) => return Some(true),
                _ if self.empty_records == EMPTY_RECORDS_MAX => return None,
                (APPLICATION_DATA, []) => self.empty_records += 1,
                (HANDSHAKE, update @ (KEY_UPDATE | KEY_UPDATE_WITH_REQUEST)) => {
                    self.empty_records += 1;
                    self.owes_key_update |= update == KEY_UPDATE_WITH_REQUEST;
                    self.receiving.renew()?;
                }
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
        let tag =
            self.sending.key()?.seal_in_place_separate_tag(nonce, aad, &mut wire[start..]).ok()?;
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

    /// A connection that receives what it sends.
    fn looped(is_tls_1_2: bool, records_left: u64) -> Records {
        let keys = Keys::with_records_left(records_left);
        Records::new(is_tls_1_2, keys.clone(), keys)
    }

    #[test]
    fn a_run_of_records_without_text_ends_the_connection() {
        for (kind, empty) in [(APPLICATION_DATA, &[][..]), (HANDSHAKE, KEY_UPDATE)] {
            let mut looped = looped(false, 1000);
            let mut pass = |kind, text: &[u8]| {
                let mut wire = Vec::new();
                looped.seal_record(kind, text, &mut wire).unwrap();
                if kind == HANDSHAKE {
                    looped.sending.renew().unwrap();
                }
                looped.unseal(&mut wire, &mut Vec::new())
            };
            assert!((0..EMPTY_RECORDS_MAX).all(|_| pass(kind, empty).is_some()));
            assert_eq!(pass(APPLICATION_DATA, b"x"), Some(false));
            assert!((0..EMPTY_RECORDS_MAX).all(|_| pass(kind, empty).is_some()));
            assert_eq!(pass(kind, empty), None);
        }
    }

    #[test]
    fn a_worn_out_key_is_renewed_or_with_tls_1_2_ends_the_connection() {
        for (is_tls_1_2, expected) in [(false, "abcde"), (true, "ab")] {
            let (mut looped, mut wire, mut text) = (looped(is_tls_1_2, 3), Vec::new(), Vec::new());
            let sent = b"abcde".chunks(1).map_while(|piece| looped.seal(piece, false, &mut wire));
            assert_eq!(sent.count(), expected.len());
            assert_eq!(looped.unseal(&mut wire, &mut text), Some(false));
            assert_eq!(text, expected.as_bytes());
            assert_eq!(looped.sending.is_worn_out(), is_tls_1_2);
        }
    }
}
