//! Certificates that are read again for each handshake, so that a renewal needs no restart.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::SignatureScheme;
use rustls::client::ResolvesClientCert;
use rustls::sign::CertifiedKey;

pub struct Renewable<T> {
    read: Box<dyn Fn() -> anyhow::Result<T> + Send + Sync>,
    last: Mutex<Arc<T>>,
}

impl<T> Renewable<T> {
    pub fn new(
        read: impl Fn() -> anyhow::Result<T> + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        Ok(Self { last: Mutex::new(Arc::new(read()?)), read: Box::new(read) })
    }

    /// A file that has become unusable must not cut a running server off from its database.
    pub fn current(&self) -> Arc<T> {
        match (self.read)() {
            Ok(fresh) => *self.last.lock() = Arc::new(fresh),
            Err(error) => tracing::warn!("the last good certificate stays in use: {error:#}"),
        }
        self.last.lock().clone()
    }
}

impl<T> fmt::Debug for Renewable<T> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Renewable").finish_non_exhaustive()
    }
}

impl ResolvesClientCert for Renewable<CertifiedKey> {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        Some(self.current())
    }

    fn has_certs(&self) -> bool {
        true
    }
}
