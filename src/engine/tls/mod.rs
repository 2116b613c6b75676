//! Encrypts streams between a driver and its shard, so that neither drivers nor protocols handle TLS.

mod keys;
mod records;

use std::io::{ErrorKind, Read, Write};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::NoServerSessionStorage;
use rustls::{ServerConfig, ServerConnection};
use serde::{Deserialize, Serialize};

use self::keys::FirstSecrets;
use self::records::Records;

const HEADER_BYTES: usize = 5;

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
        config.enable_secret_extraction = true;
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
    session: Session,
    /// The start of a record whose end has yet to come. rustls has its own copy, which it keeps.
    partial_record: Vec<u8>,
    /// Plain text, which is encrypted in one piece when the driver next sends.
    pub outgoing: Vec<u8>,
    /// Input that is waiting for its handshake step.
    pub held: Vec<u8>,
    /// The bytes that the handshake has received, all of which rustls may still be buffering.
    pub handshake_bytes: usize,
    /// The peer closed its side after sending the bytes in `held`.
    pub ends_after_held: bool,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "it is boxed, and nearly all are of the first kind")]
enum Session {
    Rustls(ServerConnection, Arc<FirstSecrets>),
    Detached(Records),
}

#[derive(Serialize, Deserialize)]
pub(super) struct ExportedTls {
    records: Records,
    #[serde(with = "serde_with::As::<serde_with::Bytes>")]
    partial_record: Vec<u8>,
    #[serde(with = "serde_with::As::<serde_with::Bytes>")]
    outgoing: Vec<u8>,
}

impl Tls {
    pub fn accept(identity: &TlsIdentity) -> Option<Self> {
        let secrets = Arc::new(FirstSecrets::default());
        let mut config = Arc::unwrap_or_clone(identity.config());
        config.key_log = secrets.clone();
        let mut connection = ServerConnection::new(Arc::new(config)).ok()?;
        // The stream's own limit on its backlog applies.
        connection.set_buffer_limit(None);
        Some(Self::new(Session::Rustls(connection, secrets)))
    }

    fn new(session: Session) -> Self {
        let (partial_record, outgoing, held, handshake_bytes, ends_after_held) = Default::default();
        Self { session, partial_record, outgoing, held, handshake_bytes, ends_after_held }
    }

    pub fn is_handshaking(&self) -> bool {
        matches!(&self.session, Session::Rustls(connection, _) if connection.is_handshaking())
    }

    /// `None` if the connection cannot go on.
    pub fn seal(&mut self, is_closing: bool, wire: &mut Vec<u8>) -> Option<()> {
        let connection = match &mut self.session {
            Session::Rustls(connection, _) => connection,
            Session::Detached(records) => {
                return records.seal(&std::mem::take(&mut self.outgoing), is_closing, wire);
            }
        };
        if !connection.is_handshaking() {
            // With no limit on its buffer it takes all. Even an empty write sends an answer that is
            // owed to a key update.
            let _ = connection.writer().write(&std::mem::take(&mut self.outgoing));
            if is_closing {
                connection.send_close_notify();
            }
        }
        while connection.wants_write() && connection.write_tls(wire).is_ok() {}
        Some(())
    }

    /// Appends the clear text. Returns whether the peer has ended its side, or `None` if it broke
    /// the protocol.
    pub fn unseal(&mut self, mut bytes: &[u8], clear_text: &mut Vec<u8>) -> Option<bool> {
        let connection = match &mut self.session {
            Session::Rustls(connection, _) => connection,
            Session::Detached(records) => {
                self.partial_record.extend_from_slice(bytes);
                let outcome = records.unseal(&mut self.partial_record, clear_text);
                self.partial_record.shrink_to(2 * self.partial_record.len());
                return outcome;
            }
        };
        keep_partial_record(&mut self.partial_record, bytes);
        while !bytes.is_empty() {
            connection.read_tls(&mut bytes).ok()?;
            connection.process_new_packets().ok()?;
            match connection.reader().read_to_end(clear_text) {
                Ok(_) => return Some(true),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(_) => return None,
            }
        }
        Some(false)
    }

    /// Goes on without rustls, whose last output is added to `wire`. `None` during the handshake.
    pub fn detach(mut self, wire: &mut Vec<u8>) -> Option<Self> {
        self.seal(false, wire)?;
        let Session::Rustls(connection, secrets) = self.session else { return Some(self) };
        Some(Self { session: Session::Detached(Records::take_from(connection, &secrets)?), ..self })
    }

    pub fn export(&self) -> ExportedTls {
        let Session::Detached(records) = &self.session else { panic!("`detach` must come first") };
        let (partial_record, outgoing) = (self.partial_record.clone(), self.outgoing.clone());
        ExportedTls { records: records.clone(), partial_record, outgoing }
    }

    pub fn import(ExportedTls { records, partial_record, outgoing }: ExportedTls) -> Self {
        Self { partial_record, outgoing, ..Self::new(Session::Detached(records)) }
    }
}

/// The length, with its header, of the record that `bytes` start with.
fn record_length(bytes: &[u8]) -> Option<usize> {
    let &[.., high, low] = bytes.first_chunk::<HEADER_BYTES>()?;
    Some(HEADER_BYTES + usize::from(u16::from_be_bytes([high, low])))
}

/// Leaves in `partial` what follows the last whole record, once `bytes` have been added to it.
fn keep_partial_record(partial: &mut Vec<u8>, bytes: &[u8]) {
    fn after_whole_records(mut bytes: &[u8]) -> &[u8] {
        while let Some(rest) = record_length(bytes).and_then(|length| bytes.get(length..)) {
            bytes = rest;
        }
        bytes
    }
    if partial.is_empty() {
        return partial.extend_from_slice(after_whole_records(bytes));
    }
    partial.extend_from_slice(bytes);
    let rest = after_whole_records(partial);
    if rest.len() < partial.len() {
        *partial = rest.to_vec();
    }
}
