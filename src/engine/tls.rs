//! TLS between a driver and its shard, so that every driver has it and no protocol sees it.

use std::collections::VecDeque;
use std::io::{ErrorKind, Read, Write};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Instant;

use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::NoServerSessionStorage;
use rustls::{ServerConfig, ServerConnection};

use super::shard::{Io, Shard};
use super::streams::StreamId;

/// A step of a handshake can take 0.2 ms. A crowd of newcomers must not hold up everyone else.
const HANDSHAKE_STEPS_PER_TURN: usize = 6;
/// A stream that has this much waiting for its step is served at once.
const HELD_BYTES_MAX: usize = 16 * 1024;

pub fn crypto_provider() -> Arc<CryptoProvider> {
    // The others cost a shard far more for each handshake.
    let kx_groups = vec![aws_lc_rs::kx_group::X25519, aws_lc_rs::kx_group::SECP256R1];
    Arc::new(CryptoProvider { kx_groups, ..aws_lc_rs::default_provider() })
}

/// A certificate chain with its key. Clones share it, and only new connections take the lock.
#[derive(Clone, Debug)]
pub struct TlsIdentity(Arc<RwLock<Arc<ServerConfig>>>);

impl TlsIdentity {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, String> {
        let chain = Result::<Vec<_>, _>::from_iter(CertificateDer::pem_slice_iter(chain));
        let chain =
            chain.ok().filter(|chain| !chain.is_empty()).ok_or("no certificate in PEM form")?;
        let key =
            PrivateKeyDer::from_pem_slice(key).or(Err("no unencrypted private key in PEM form"))?;
        let config = ServerConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(|error| error.to_string())?;
        // Resumption would need a cache that all shards lock.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Self(Arc::new(RwLock::new(Arc::new(config)))))
    }

    /// Connections that are open keep the old one.
    pub fn replace(&self, new: &Self) {
        let config = new.config();
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = config;
    }

    pub fn config(&self) -> Arc<ServerConfig> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

#[derive(Debug)]
pub(super) struct Tls {
    connection: ServerConnection,
    /// Clear text, sealed together when the driver next sends.
    pub outgoing: Vec<u8>,
    /// Received, and waiting for its step of the handshake.
    held: Vec<u8>,
    /// All that the handshake has received, which rustls may still hold.
    handshake_bytes: usize,
    /// The peer has hung up behind what is held.
    ends_after_held: bool,
}

#[derive(Debug, Default)]
pub(super) struct Decryption {
    handshakes: VecDeque<StreamId>,
    clear_text: Vec<u8>,
}

impl Tls {
    pub fn accept(identity: &TlsIdentity) -> Option<Self> {
        let mut connection = ServerConnection::new(identity.config()).ok()?;
        // The stream's own limit on its backlog applies.
        connection.set_buffer_limit(None);
        Some(Self {
            connection,
            outgoing: Vec::new(),
            held: Vec::new(),
            handshake_bytes: 0,
            ends_after_held: false,
        })
    }

    pub fn seal(&mut self, is_closing: bool, wire: &mut Vec<u8>) {
        if !self.connection.is_handshaking() {
            // With no limit on its buffer, and a vector to write to, neither write can fail.
            let _ = self.connection.writer().write_all(&std::mem::take(&mut self.outgoing));
            if is_closing {
                self.connection.send_close_notify();
            }
        }
        while self.connection.wants_write() && self.connection.write_tls(wire).is_ok() {}
    }

    /// Appends the clear text. Returns whether the peer has ended its side, or `None` if it broke
    /// the protocol.
    fn unseal(&mut self, mut bytes: &[u8], clear_text: &mut Vec<u8>) -> Option<bool> {
        while !bytes.is_empty() {
            self.connection.read_tls(&mut bytes).ok()?;
            self.connection.process_new_packets().ok()?;
            match self.connection.reader().read_to_end(clear_text) {
                Ok(_) => return Some(true),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(_) => return None,
            }
        }
        Some(false)
    }
}

impl Io {
    /// No bytes mean the end of the peer's data.
    pub(super) fn deliver_encrypted(
        &mut self,
        shard: &mut impl Shard,
        stream: StreamId,
        bytes: &[u8],
    ) {
        let Some(tls) = self.streams.tls(stream) else { return };
        if bytes.is_empty() && tls.held.is_empty() {
            self.deliver_plain(shard, stream.index(), &mut []);
        } else if bytes.is_empty() {
            // Hanging up must not jump the queue of handshakes.
            tls.ends_after_held = true;
            self.streams.note_peer_finished(stream.index());
        } else if !tls.connection.is_handshaking() {
            self.decrypt(shard, stream, bytes);
        } else {
            if tls.held.is_empty() {
                self.decryption.handshakes.push_back(stream);
            }
            tls.held.extend_from_slice(bytes);
            tls.handshake_bytes += bytes.len();
            let (is_full, unread) = (tls.held.len() >= HELD_BYTES_MAX, tls.handshake_bytes);
            self.streams.note_unread(stream, unread);
            if is_full {
                self.release_held(shard, stream);
            }
        }
    }

    /// Returns when more steps wait.
    pub(super) fn advance_handshakes(&mut self, shard: &mut impl Shard) -> Option<Instant> {
        let mut steps = 0;
        while steps < HANDSHAKE_STEPS_PER_TURN {
            let stream = self.decryption.handshakes.pop_front()?;
            steps += usize::from(self.streams.tls(stream).is_some());
            self.release_held(shard, stream);
        }
        Some(self.now)
    }

    fn release_held(&mut self, shard: &mut impl Shard, stream: StreamId) {
        let Some(tls) = self.streams.tls(stream) else { return };
        let (held, ends) =
            (std::mem::take(&mut tls.held), std::mem::take(&mut tls.ends_after_held));
        if !self.decrypt(shard, stream, &held) && ends {
            self.deliver_plain(shard, stream.index(), &mut []);
        }
    }

    /// Returns whether the peer has ended its data.
    fn decrypt(&mut self, shard: &mut impl Shard, stream: StreamId, bytes: &[u8]) -> bool {
        let mut clear_text = std::mem::take(&mut self.decryption.clear_text);
        clear_text.clear();
        let outcome = self.streams.tls(stream).and_then(|tls| tls.unseal(bytes, &mut clear_text));
        if !clear_text.is_empty() {
            self.deliver_plain(shard, stream.index(), &mut clear_text);
        }
        self.decryption.clear_text = clear_text;
        match outcome {
            Some(true) => self.deliver_plain(shard, stream.index(), &mut []),
            Some(false) => {}
            None => {
                self.counters.count("tls_failed");
                self.streams.close(stream, self.now);
            }
        }
        outcome == Some(true)
    }
}
