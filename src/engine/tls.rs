//! Encrypts streams between a driver and its shard, so that neither drivers nor protocols handle TLS.

use std::io::{ErrorKind, Read, Write};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::NoServerSessionStorage;
use rustls::{ServerConfig, ServerConnection};

pub fn crypto_provider() -> Arc<CryptoProvider> {
    // Other key exchange groups cost a shard far more for each handshake.
    let kx_groups = vec![aws_lc_rs::kx_group::X25519, aws_lc_rs::kx_group::SECP256R1];
    Arc::new(CryptoProvider { kx_groups, ..aws_lc_rs::default_provider() })
}

/// A certificate chain with its key. Clones share it, and only new connections take the lock.
#[derive(Clone, Debug)]
pub struct TlsIdentity(Arc<RwLock<Current>>);

#[derive(Clone, Debug)]
struct Current {
    config: Arc<ServerConfig>,
    leaf: CertificateDer<'static>,
}

impl TlsIdentity {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, String> {
        let chain = Result::<Vec<_>, _>::from_iter(CertificateDer::pem_slice_iter(chain));
        let chain =
            chain.ok().filter(|chain| !chain.is_empty()).ok_or("no certificate in PEM form")?;
        let key =
            PrivateKeyDer::from_pem_slice(key).or(Err("no unencrypted private key in PEM form"))?;
        let leaf = chain[0].clone();
        let config = ServerConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key));
        let mut config = config.map_err(|error| error.to_string())?;
        // Resumption would need a cache that all shards lock.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Self(Arc::new(RwLock::new(Current { config: Arc::new(config), leaf }))))
    }

    /// Changes the certificate for new connections. Open ones keep the old certificate.
    pub fn replace(&self, new: &Self) {
        let current = new.current().clone();
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = current;
    }

    pub fn config(&self) -> Arc<ServerConfig> {
        self.current().config.clone()
    }

    pub fn leaf(&self) -> CertificateDer<'static> {
        self.current().leaf.clone()
    }

    fn current(&self) -> RwLockReadGuard<'_, Current> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug)]
pub(super) struct Tls {
    pub connection: ServerConnection,
    /// Plain text, which is encrypted in one piece when the driver next sends.
    pub outgoing: Vec<u8>,
    /// Input that is waiting for its handshake step.
    pub held: Vec<u8>,
    /// The bytes that the handshake has received, all of which rustls may still be buffering.
    pub handshake_bytes: usize,
    /// The peer closed its side after sending the bytes in `held`.
    pub ends_after_held: bool,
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
    pub fn unseal(&mut self, mut bytes: &[u8], clear_text: &mut Vec<u8>) -> Option<bool> {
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
