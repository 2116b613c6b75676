//! The keys that protect one direction of a TLS connection, and how TLS 1.3 renews them.

use std::sync::{Arc, OnceLock};

use aws_lc_rs::aead::{self, LessSafeKey, NONCE_LEN, UnboundKey};
use aws_lc_rs::hkdf::{self, KeyType, Prk};
use rustls::{ConnectionTrafficSecrets, KeyLog};
use serde::{Deserialize, Serialize};

/// How many records one AES-GCM key may protect (RFC 8446 §5.5).
const RECORDS_MAX: u64 = 1 << 24;
/// Bounds the search for a secret that rustls has renewed.
const RENEWALS_BY_RUSTLS_MAX: usize = 256;

/// One connection's first traffic secrets. rustls gives them up only to a key log.
#[derive(Default)]
pub struct FirstSecrets {
    pub client: OnceLock<Vec<u8>>,
    pub server: OnceLock<Vec<u8>>,
}

impl std::fmt::Debug for FirstSecrets {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("FirstSecrets")
    }
}

impl KeyLog for FirstSecrets {
    fn log(&self, label: &str, _client_random: &[u8], secret: &[u8]) {
        match label {
            "CLIENT_TRAFFIC_SECRET_0" => _ = self.client.set(secret.to_vec()),
            "SERVER_TRAFFIC_SECRET_0" => _ = self.server.set(secret.to_vec()),
            _ => {}
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cipher {
    Aes128Gcm,
    Aes256Gcm,
    ChaCha20Poly1305,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Keys {
    pub cipher: Cipher,
    key: Vec<u8>,
    iv: [u8; NONCE_LEN],
    sequence: u64,
    /// The traffic secret of these keys, or of earlier ones. TLS 1.2 has none.
    secret: Option<Vec<u8>>,
    /// Made at first use, to keep it out of an upgrade's pause.
    #[serde(skip)]
    expanded: Option<Arc<LessSafeKey>>,
}

impl Keys {
    pub fn new(
        (sequence, secrets): (u64, ConnectionTrafficSecrets),
        secret: Option<&Vec<u8>>,
    ) -> Option<Self> {
        let (cipher, key, iv) = match secrets {
            ConnectionTrafficSecrets::Aes128Gcm { key, iv } => (Cipher::Aes128Gcm, key, iv),
            ConnectionTrafficSecrets::Aes256Gcm { key, iv } => (Cipher::Aes256Gcm, key, iv),
            ConnectionTrafficSecrets::Chacha20Poly1305 { key, iv } => {
                (Cipher::ChaCha20Poly1305, key, iv)
            }
            _ => return None,
        };
        let (key, iv) = (key.as_ref().to_vec(), iv.as_ref().try_into().ok()?);
        Some(Self { cipher, key, iv, sequence, secret: secret.cloned(), expanded: None })
    }

    pub fn key(&mut self) -> Option<&LessSafeKey> {
        if self.expanded.is_none() {
            let algorithm = match self.cipher {
                Cipher::Aes128Gcm => &aead::AES_128_GCM,
                Cipher::Aes256Gcm => &aead::AES_256_GCM,
                Cipher::ChaCha20Poly1305 => &aead::CHACHA20_POLY1305,
            };
            let key = UnboundKey::new(algorithm, &self.key).ok()?;
            self.expanded = Some(Arc::new(LessSafeKey::new(key)));
        }
        self.expanded.as_deref()
    }

    /// Returns the next record's sequence number and nonce.
    pub fn advance(&mut self) -> ([u8; 8], [u8; NONCE_LEN]) {
        let (sequence, mut nonce) = (self.sequence.to_be_bytes(), self.iv);
        self.sequence += 1;
        nonce[4..].iter_mut().zip(sequence).for_each(|(byte, other)| *byte ^= other);
        (sequence, nonce)
    }

    /// Whether the only record left to send is the one that announces new keys.
    pub fn is_worn_out(&self) -> bool {
        self.cipher != Cipher::ChaCha20Poly1305 && self.sequence + 1 >= RECORDS_MAX
    }

    /// Moves on to the next keys (RFC 8446 §7.2).
    pub fn renew(&mut self) -> Option<()> {
        let next = |secret: &Vec<u8>| self.expand(secret, "traffic upd", secret.len());
        let current = std::iter::successors(self.secret.clone(), next)
            .take(1 + RENEWALS_BY_RUSTLS_MAX)
            .find(|secret| self.expand(secret, "iv", NONCE_LEN).is_some_and(|iv| iv == self.iv))?;
        let secret = next(&current)?;
        self.key = self.expand(&secret, "key", self.key.len())?;
        self.iv = self.expand(&secret, "iv", NONCE_LEN)?.try_into().ok()?;
        (self.secret, self.sequence, self.expanded) = (Some(secret), 0, None);
        Some(())
    }

    /// `HKDF-Expand-Label` (RFC 8446 §7.1), with no context.
    fn expand(&self, secret: &[u8], label: &str, length: usize) -> Option<Vec<u8>> {
        struct Length(usize);
        impl KeyType for Length {
            fn len(&self) -> usize {
                self.0
            }
        }
        let hash = match self.cipher {
            Cipher::Aes256Gcm => hkdf::HKDF_SHA384,
            Cipher::Aes128Gcm | Cipher::ChaCha20Poly1305 => hkdf::HKDF_SHA256,
        };
        let label = format!("tls13 {label}");
        let info = [&[0, length as u8, label.len() as u8][..], label.as_bytes(), &[0]];
        let mut output = vec![0; length];
        let secret = Prk::new_less_safe(hash, secret);
        secret.expand(&info, Length(length)).ok()?.fill(&mut output).ok()?;
        Some(output)
    }
}

#[cfg(test)]
impl Keys {
    pub fn with_records_left(count: u64) -> Self {
        let (cipher, secret) = (Cipher::Aes128Gcm, vec![3; 32]);
        let (key, sequence) = (vec![1; 16], RECORDS_MAX - count);
        let mut keys = Self { cipher, key, iv: [0; 12], sequence, secret: None, expanded: None };
        keys.iv = keys.expand(&secret, "iv", NONCE_LEN).unwrap().try_into().unwrap();
        Self { secret: Some(secret), ..keys }
    }
}
