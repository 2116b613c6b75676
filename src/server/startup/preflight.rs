//! What would stop a start with a configuration that is sound in itself.

use std::path::Path;

use anyhow::bail;

use super::config::Config;
use super::{certificate, fronts};

/// Returns a warning if the certificate cannot be used here, which may be another machine.
pub fn rehearse(config: &Config) -> anyhow::Result<Option<anyhow::Error>> {
    let mut listeners = fronts::listeners(config);
    while let Some(last) = listeners.pop() {
        if let Some(twin) = listeners.iter().find(|one| one.port == last.port && one.port != 0) {
            bail!("ports.{} and ports.{} are both {}", twin.name, last.name, last.port);
        }
    }
    // With a certificate of its own, it needs no data directory.
    Ok(config.tls.certificate.as_ref().and_then(|_| certificate::load(config, Path::new("")).err()))
}
